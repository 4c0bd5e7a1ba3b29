"""Sum the correlations of small tiles of the reference with a frame, at every whole shift.

Frames have a BORDER of zeros along rows and columns. Tiles and the frame's windows are taken less
their best plane, since any two slopes are alike. Here SOURCE is the frame without its border.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    fill,
    float32,
    load,
    minus_product,
    select,
    sqrt,
    store_first,
)
from gpuweyl._kernels.resampling.variant import BLOCKS, SOURCE, TARGET

TILE = 6
ROWS = 4  # of shifts in a run, whose sums do not wait for each other
BORDER_Y, BORDER_X = ROWS - 1, 16
FAINTEST = 1e-6 * TILE * TILE  # a window's energy, where the frame's variance is 1
_MIDDLE, _SPREAD = (TILE - 1) / 2, TILE * TILE * (TILE * TILE - 1) / 12


def contrast_run(frame: Buffer, sizes: Buffer, out: Buffer, z: int, y: int, x: int) -> None:
    """The inverse size of each window, at its first pixel."""
    at, row = _place(sizes, z, y, x), sizes[SOURCE + 2] + 2 * BORDER_X
    first, zero = load(frame, at), fill(float32(0))
    total, squares, down, across = zero, zero, zero, zero
    for i in range(TILE):
        line = zero
        for j in range(TILE):
            value = load(frame, at + i * row + j) - first
            line, squares = line + value, squares + value * value
            across = minus_product(across, value, float32(j - _MIDDLE))
        total, down = total + line, minus_product(down, line, float32(i - _MIDDLE))
    plane = total * total * float32(1 / (TILE * TILE))
    plane += (down * down + across * across) * float32(1 / _SPREAD)
    size = sqrt(max(squares - plane, float32(0)) + float32(FAINTEST))
    store_first(out, at, float32(1) / size, sizes[TARGET + 2] - x)


def vote_run(
    frame: Buffer,
    contrasts: Buffer,
    tiles: Buffer,
    lines: Buffer,
    sizes: Buffer,
    out: Buffer,
    z: int,
    y: int,
    x: int,
) -> None:
    """ROWS rows of votes, each divided by its standard deviation if tiles matched by chance.

    `lines` has the tiles' slices, rows and columns, so many as BLOCKS says, at the first shift.
    A tile is its pixels, column by column, and then their energy.
    """
    row, zero = sizes[SOURCE + 2] + 2 * BORDER_X, fill(float32(0))
    vote0, vote1, vote2, vote3 = zero, zero, zero, zero
    seen0, seen1, seen2, seen3 = zero, zero, zero, zero
    deep, high, wide = sizes[BLOCKS], sizes[BLOCKS + 1], sizes[BLOCKS + 2]
    for line in range(deep * high):
        plane, top = lines[line // high] + z, lines[deep + line % high] + y * ROWS
        if plane >= 0 and plane < sizes[SOURCE] and top > -ROWS and top <= sizes[SOURCE + 1] - TILE:
            for column in range(wide):
                left = lines[deep + high + column] + x
                if left > -LANES and left <= sizes[SOURCE + 2] - TILE:
                    at, tile = (
                        _place(sizes, plane, top, left),
                        (line * wide + column) * (TILE * TILE + 1),
                    )
                    sum0, sum1, sum2, sum3 = zero, zero, zero, zero
                    for j in range(TILE):
                        first, second = load(frame, at + j), load(frame, at + j + row)
                        third = load(frame, at + j + 2 * row)
                        for i in range(TILE):
                            fourth = load(frame, at + j + (i + 3) * row)
                            pixel = tiles[tile + j * TILE + i]
                            sum0, sum1 = (
                                minus_product(sum0, first, pixel),
                                minus_product(sum1, second, pixel),
                            )
                            sum2, sum3 = (
                                minus_product(sum2, third, pixel),
                                minus_product(sum3, fourth, pixel),
                            )
                            first, second, third = second, third, fourth
                    energy = tiles[tile + TILE * TILE]
                    vote0, seen0 = _count(vote0, seen0, sum0, load(contrasts, at), energy)
                    vote1, seen1 = _count(vote1, seen1, sum1, load(contrasts, at + row), energy)
                    vote2, seen2 = _count(vote2, seen2, sum2, load(contrasts, at + 2 * row), energy)
                    vote3, seen3 = _count(vote3, seen3, sum3, load(contrasts, at + 3 * row), energy)
    width = sizes[TARGET + 2]
    at = (z * sizes[TARGET + 1] + y) * ROWS * width + x
    store_first(out, at, vote0 / sqrt(seen0 + float32(1)), width - x)
    store_first(out, at + width, vote1 / sqrt(seen1 + float32(1)), width - x)
    store_first(out, at + 2 * width, vote2 / sqrt(seen2 + float32(1)), width - x)
    store_first(out, at + 3 * width, vote3 / sqrt(seen3 + float32(1)), width - x)


def _count(
    vote: Lanes, seen: Lanes, negated: Lanes, contrast: Lanes, energy: float
) -> tuple[Lanes, Lanes]:
    inside = select(contrast > float32(0), energy, float32(0))
    return minus_product(vote, negated, contrast), seen + inside


def _place(sizes: Buffer, z: int, y: int, x: int) -> Any:
    rows = z * (sizes[SOURCE + 1] + 2 * BORDER_Y) + y + BORDER_Y
    return rows * (sizes[SOURCE + 2] + 2 * BORDER_X) + x + BORDER_X
