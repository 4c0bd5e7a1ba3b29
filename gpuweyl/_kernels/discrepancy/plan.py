"""The geometry of one search, packed into an integer array that kernels index by name.

Every problem is treated as 3-D, with leading axes of length 1. A *region* is a box of the
template whose sum enters a bound. A *tap* is an offset into an integral image: the sum over the
used pixels of any region is the sum of its plus taps less that of its minus taps. A *grid* of
regions is the product of its spans along each axis, which are (groups, members, start and stop).
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuweyl._kernels.portable import LANES

Triple: TypeAlias = tuple[int, ...]
Integers: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]

DEPTH, HEIGHT, WIDTH, USED = range(4)  # the template's size, and its pixels under the mask
ANCHOR_Z, ANCHOR_Y, ANCHOR_X = range(4, 7)  # the first used pixel
PLANE, SLICE, ROW = range(7, 10)  # strides of the integral images: channel, z, y
IMAGE_PLANE, IMAGE_SLICE, IMAGE_ROW = range(10, 13)
CELLS_Z, CELLS_Y, CELLS_X, CELL_WIDTH, UNIONS_Y, UNIONS_X = range(13, 19)
FIRST_CELL, FIRST_QUARTER, REGION_COUNT, LEVELS, PROBE_STEP = range(19, 24)
# Where the lists start. STEPS has a (y, x) probe step for each level, finest last.
EDGES_Z, EDGES_Y, EDGES_X, UNION_EDGES_Y, UNION_EDGES_X, STEPS, REGIONS = range(24, 31)
_HEADER = 31

# One record of REGIONS. A bound adds up groups of regions, taking the largest of each group.
Z0, Z1, Y0, Y1, X0, X1, PIXELS, ENDS_GROUP, FIRST_TAP, LAST_TAP = range(10)
RECORD = 10
MASK_REGION, BOX_REGION, FIRST_UNION = range(3)  # then the unions, the cells and their quarters

FEWEST_USEFUL_CELLS = 6


class Geometry(NamedTuple):
    shape: Triple
    cells: Triple
    probe_step: int
    mask: bytes | None

    @property
    def few_cells(self) -> bool:
        return math.prod(self.cells) < FEWEST_USEFUL_CELLS

    @property
    def unions(self) -> Triple:
        """How many unions of cells the first bound uses along each axis."""
        most = 3 if sum(count > 1 for count in self.cells) > 1 else 8
        return tuple(min(count, most) for count in self.cells)

    @property
    def largest_cell(self) -> Triple:
        return tuple(-(-n // count) for n, count in zip(self.shape, self.cells, strict=True))

    def used_pixels(self) -> np.ndarray[Any, Any]:
        if self.mask is None:
            return np.ones(self.shape, bool)
        return np.frombuffer(self.mask, bool).reshape(self.shape)


def pixel_index(plan: Any, z: int, y: int, x: int) -> Any:
    return z * plan[IMAGE_SLICE] + y * plan[IMAGE_ROW] + x


def table_index(plan: Any, z: int, y: int, x: int) -> Any:
    """On a CPU the leading zero column ends a vector, so that rows are stored aligned."""
    return z * plan[SLICE] + y * plan[ROW] + x + (LANES - 1)


def middle(start: Any, stop: Any) -> Any:
    return (start + stop) >> 1


def cell_edges(size: int, count: int) -> list[int]:
    return [i * size // count for i in range(count + 1)]


@functools.lru_cache(maxsize=64)
def build_plan(geometry: Geometry, table_strides: Triple, image_strides: Triple) -> Integers:
    """The strides are by channel, z and y. A flat picture's integral image has a z stride of 0."""
    used = geometry.used_pixels()
    needs_taps = geometry.mask is not None or table_strides[1] > 0
    edges = [cell_edges(*axis) for axis in zip(geometry.shape, geometry.cells, strict=True)]
    union_edges = [
        [along[i] for i in cell_edges(len(along) - 1, count)]
        for along, count in zip(edges, geometry.unions, strict=True)
    ]
    whole = [_spans([0, size]) for size in geometry.shape]
    if geometry.few_cells and needs_taps:
        unions, cells = ([_corner_spans(along, parts) for along in edges] for parts in (2, 3))
    else:
        unions, cells = [*map(_spans, union_edges)], [*map(_spans, edges)]
    grids = [whole, whole, unions, cells]
    if not needs_taps and not geometry.few_cells:
        grids.append([cells[0], *map(_halves, cells[1:])])

    steps = _probe_steps(geometry)
    lists = [*edges, *union_edges[1:], steps]
    starts = list(itertools.accumulate(map(len, lists), initial=_HEADER))
    records, taps = [*map(_records, grids)], []
    firsts = list(itertools.accumulate(map(len, records), initial=0))
    if needs_taps:
        first_tap = starts[-1] + firsts[-1] * RECORD
        for number, (grid, own) in enumerate(zip(grids, records, strict=True)):
            inside = used | (number == BOX_REGION)
            offsets, counts, own[:, PIXELS] = _taps(inside, grid, table_strides, len(own))
            own[:, LAST_TAP] = first_tap + counts.cumsum()
            own[:, FIRST_TAP] = own[:, LAST_TAP] - counts
            first_tap += offsets.size
            taps.append(offsets)
    header: list[Any] = [
        *geometry.shape,
        np.count_nonzero(used),
        *np.unravel_index(np.argmax(used), used.shape),
        *table_strides,
        *image_strides,
        *geometry.cells,
        geometry.largest_cell[2],
        *geometry.unions[1:],
        *firsts[3:5],
        firsts[-1],
        len(steps) // 2,
        geometry.probe_step,
        *starts,
    ]
    return np.concatenate([header, *lists, *records, *taps], axis=None, dtype=np.int64)


def _spans(edges: list[int]) -> Integers:
    return np.column_stack([edges[:-1], edges[1:]])[:, None]


def _halves(spans: Integers) -> Integers:
    start, stop = spans[:, 0].T
    return np.array([[start, middle(start, stop)], [middle(start, stop), stop]]).transpose(2, 0, 1)


def _corner_spans(edges: list[int], parts: int) -> Integers:
    """From each cell's ends to a grid inside it. No such box's sum exceeds the cell's norm."""
    start, stop = _spans(edges)[:, 0].T
    parts = min(parts, max(stop - start))
    cuts = [start + i * (stop - start) // parts for i in range(1, parts)]
    spans = [(start, stop), *((start, cut) for cut in cuts), *((cut, stop) for cut in cuts)]
    return np.array(spans).transpose(2, 0, 1)


def _region_axes(grid: list[Integers]) -> tuple[int, ...]:
    """Regions are in row-major order of their group along z, y and x, and then of its members."""
    return tuple(spans.shape[axis] for axis in (0, 1) for spans in grid)


def _records(grid: list[Integers]) -> Integers:
    """Those of a grid's regions, as if there were no mask."""
    axes = _region_axes(grid)
    index = np.indices(axes).reshape(2, 3, -1)
    boxes = np.hstack([spans[tuple(index[:, axis])] for axis, spans in enumerate(grid)])
    records, members = np.zeros((len(boxes), RECORD), np.int64), math.prod(axes[3:])
    records[:, :PIXELS], records[:, PIXELS] = boxes, (boxes[:, 1::2] - boxes[:, ::2]).prod(axis=1)
    records[members - 1 :: members, ENDS_GROUP] = 1
    return records


def _taps(
    inside: np.ndarray[Any, Any], grid: list[Integers], strides: Triple, count: int
) -> tuple[Integers, ...]:
    """A grid's (plus, minus) pairs of taps, and the taps and pixels in each of its regions.

    The taps are the mixed difference of a region's indicator. All regions are laid side by side,
    each followed by a line of zeros, so that one difference serves them all.
    """
    weights, axes = inside.astype(np.int8), []
    for axis, spans in enumerate(grid):
        start, stop = spans.reshape(-1, 2).T
        owner = np.repeat(np.arange(len(start)), stop - start + 1)
        line = np.arange(len(owner)) - np.searchsorted(owner, owner) + start[owner]
        weights = weights.take(line, axis, mode="clip")
        np.moveaxis(weights, axis, 0)[line == stop[owner]] = 0
        if axis or strides[1]:
            weights = np.roll(weights, 1, axis) - weights
        else:  # the integral image of a flat picture has no leading zero slice
            line += 1
        axes.append(np.array([line, *np.divmod(owner, spans.shape[1])]))
    places = np.nonzero(weights)
    lines, groups, members = np.stack([a[:, at] for a, at in zip(axes, places, strict=True)], 1)
    regions, signs = np.ravel_multi_index((*groups, *members), _region_axes(grid)), weights[places]
    order = np.argsort(regions, kind="stable")
    offsets = (np.array([strides[1], strides[2], 1]) @ lines)[order]
    pairs = [np.repeat(offsets, np.maximum(side, 0)) for side in (signs[order], -signs[order])]
    # The integral image of ones is the product of the coordinates.
    totals = (
        np.bincount(regions, each, count) for each in (abs(signs), signs * lines.prod(axis=0))
    )
    return np.column_stack(pairs), *(total.astype(np.int64) for total in totals)


def _probe_steps(geometry: Geometry) -> list[int]:
    """Ever finer probe grids within a cell, each several times the work of the one before."""
    _, height, width = geometry.largest_cell
    steps: list[int] = []
    parts = 3 if geometry.few_cells else 4
    while 2 * parts <= max(height, width) or (geometry.few_cells and not steps):
        steps += [-(-height // parts), -(-width // parts)]
        parts *= 3
    return [*steps, geometry.probe_step, geometry.probe_step]
