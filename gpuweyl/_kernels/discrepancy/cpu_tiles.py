"""Cut an image's placements into tiles, and build a tile's integral images on the CPU.

A tile's tables stay in cache, bound the memory, and are what threads share out.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import cpu
from gpuweyl._kernels.discrepancy.plan import (
    DEPTH,
    HEIGHT,
    IMAGE_PLANE,
    IMAGE_ROW,
    IMAGE_SLICE,
    PLANE,
    ROW,
    SLICE,
    WIDTH,
    Triple,
    pixel_index,
    table_index,
)
from gpuweyl._kernels.discrepancy.variant import CHANNELS, CONTRAST, VOLUME, Square
from gpuweyl._kernels.discrepancy.windows import level_at, square_at
from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    fill,
    lane,
    load,
    running_sum,
    store,
    uint32,
)

PATCH_ROWS = 4  # a search keeps one bound for each patch of PATCH_ROWS × LANES placements

# `Tiling.fields`: three values each, for z, y and x.
PLACEMENTS, TILE_SIZE, TILE_COUNT = 0, 3, 6

# Work is counted in table entries, which take about 0.15 ns each.
_CACHED_ENTRIES = 150_000
_MOST_OVERLAP = 1.25  # what one halving of the tiles may add to the work


Box = tuple[int, int, int, int, int, int]  # a first placement and a size, each as (z, y, x)


class Tiling(NamedTuple):
    fields: np.ndarray[Any, Any]
    tiles: int
    patches: int  # in each tile
    work: float  # of each tile
    strides: Triple


@functools.lru_cache(maxsize=256)
def choose_tiling(
    placements: Triple, shape: Triple, volume: bool, cost: float, most_work: float
) -> Tiling:
    """Halve tiles while they are too large, and their overlap stays cheap beside `cost`.

    `cost` is the work for one placement.
    """

    def entries(size: list[int]) -> int:
        return math.prod(
            tile + extent for tile, extent in zip(size[1:], shape[1:], strict=True)
        ) * (size[0] + shape[0] - 1)

    def work(size: list[int]) -> float:
        return entries(size) + cost * math.prod(size)

    def halved(size: list[int], axis: int) -> list[int]:
        grain = (1, PATCH_ROWS, cpu.LANES)[axis]
        return [-(-n // (2 * grain)) * grain if i == axis else n for i, n in enumerate(size)]

    size = list(placements)
    while entries(size) > _CACHED_ENTRIES or work(size) > most_work:
        # Long rows prefetch best, so halving x has to save a little more.
        options = [
            (work(new) * (1 + 0.05 * (axis == 2)), new)
            for axis in range(3)
            if (new := halved(size, axis))[axis] < size[axis]
        ]
        if not options or 2 * work(best := min(options)[1]) > _MOST_OVERLAP * work(size):
            break
        size = best

    counts = [-(-total // tile) for total, tile in zip(placements, size, strict=True)]
    vectors = -(-size[2] // cpu.LANES)
    # An odd number of vectors keeps the rows of a window in different cache sets.
    row = (vectors + -(-shape[2] // cpu.LANES) + 1 | 1) * cpu.LANES
    slice_ = (size[1] + shape[1]) * row
    plane = slice_ * (size[0] + shape[0] if volume else 1)
    return Tiling(
        np.array([*placements, *size, *counts], np.int64),
        math.prod(counts),
        size[0] * -(-size[1] // PATCH_ROWS) * vectors,
        work(size),
        (plane, slice_ * volume, row),
    )


def pieces(size: int, step: int) -> int:
    return (size + step - 1) // step


def tile_box(tiling: Buffer, tile: int) -> Box:
    across, down = tiling[TILE_COUNT + 2], tiling[TILE_COUNT + 1]
    z = tile // (across * down) * tiling[TILE_SIZE]
    y = tile // across % down * tiling[TILE_SIZE + 1]
    x = tile % across * tiling[TILE_SIZE + 2]
    depth = min(tiling[TILE_SIZE], tiling[PLACEMENTS] - z)
    height = min(tiling[TILE_SIZE + 1], tiling[PLACEMENTS + 1] - y)
    return z, y, x, depth, height, min(tiling[TILE_SIZE + 2], tiling[PLACEMENTS + 2] - x)


def placement_index(tiling: Buffer, z: int, y: int, x: int) -> Any:
    return (z * tiling[PLACEMENTS + 1] + y) * tiling[PLACEMENTS + 2] + x


def integrate(
    image: Buffer,
    plan: Buffer,
    box: Box,
    offset: float,
    scale: float,
    sums: Buffer,
    squares: Buffer,
) -> None:
    """The integral images of the pixels under a box of placements."""
    origin = pixel_index(plan, box[0], box[1], box[2])
    depth, height = box[3] + plan[DEPTH] - 1, box[4] + plan[HEIGHT] - 1
    width, plane = box[5] + plan[WIDTH] - 1, plan[IMAGE_PLANE]
    row, slice_ = plan[ROW], plan[SLICE]
    first_slice = 1 if VOLUME else 0
    for z in range(depth + first_slice):
        for y in range(height + 1):
            at = table_index(plan, z, y, 1)
            source = origin + pixel_index(plan, z - first_slice, y - 1, 0)
            leading = y == 0 or z < first_slice
            down = plan[IMAGE_ROW] if y < height else 0
            behind = plan[IMAGE_SLICE] if z < depth else 0
            for channel in range(CHANNELS):
                start = at + channel * plan[PLANE]
                carry, total = _open_row(sums, start, width, leading), fill(Square(0))
                if CONTRAST and channel == 0:
                    _open_row(squares, at, width, leading)
                for x in range(0, 0 if leading else width, LANES):
                    level = level_at(image, source + channel * plane + x, width - x, offset, scale)
                    if CONTRAST and channel == 0:
                        square = square_at(
                            image, source + x, width - x, level, plane, down, behind, offset, scale
                        )
                        total = _accumulate(squares, at + x, row, slice_, square, total)
                    carry = _accumulate(sums, start + x, row, slice_, uint32(level), carry)


def _open_row(table: Buffer, at: int, width: int, leading: bool) -> Lanes:
    """Write the row's leading zero, or all of a leading row; return zeros of the table's type."""
    table[at - 1] = 0
    zero = fill(table[at - 1])
    if leading:
        for x in range(0, width, LANES):
            store(table, at + x, zero)
    return zero


def _accumulate(
    table: Buffer, at: int, row: int, slice_: int, values: Lanes, carry: Lanes
) -> Lanes:
    along_row = running_sum(values)
    before = load(table, at - row)
    if VOLUME:
        before += load(table, at - slice_) - load(table, at - slice_ - row)
    store(table, at, along_row + carry + before)
    return carry + lane(along_row, LANES - 1)
