"""The geometry of one search, packed into an integer array that kernels index by name.

Every problem is treated as 3-D, with leading axes of length 1. A *region* is a box of the
template whose sum enters a bound. A *tap* is an offset into an integral image: the sum over the
used pixels of any region is the sum of its plus taps less that of its minus taps.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuweyl._kernels.portable import LANES

Triple: TypeAlias = tuple[int, ...]
Integers: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]

DEPTH, HEIGHT, WIDTH, USED = range(4)  # the template's size, and its pixels under the mask
ANCHOR_Z, ANCHOR_Y, ANCHOR_X = range(4, 7)  # the first used pixel
PLANE, SLICE, ROW = range(7, 10)  # strides of the integral images: channel, z, y
IMAGE_PLANE, IMAGE_SLICE, IMAGE_ROW = range(10, 13)
CELLS_Z, CELLS_Y, CELLS_X, UNIONS_Y, UNIONS_X = range(13, 18)
FIRST_CELL, FIRST_QUARTER, REGION_COUNT, LEVELS, PROBE_STEP = range(18, 23)
# Where the lists start. STEPS has a (y, x) probe step for each level, finest last.
EDGES_Z, EDGES_Y, EDGES_X, UNION_EDGES_Y, UNION_EDGES_X, STEPS, REGIONS = range(23, 30)
_HEADER = 30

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


def middle(start: int, stop: int) -> int:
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
    whole = _boxes([[0, size] for size in geometry.shape])
    if geometry.few_cells and needs_taps:
        unions = [_corner_boxes(cell, 2) for cell in _boxes(edges)]
        cells = [_corner_boxes(cell, 3) for cell in _boxes(edges)]
    else:
        unions, cells = [[box] for box in _boxes(union_edges)], [[box] for box in _boxes(edges)]

    quarters = []
    if not needs_taps and not geometry.few_cells:
        quarters = [_boxes([c[:2], _halves(*c[2:4]), _halves(*c[4:])]) for c in _boxes(edges)]

    records: list[list[Any]] = []
    taps: list[int] = []
    for group in [whole, whole, *unions, *cells, *quarters]:
        for box in group:
            inside = used[box[0] : box[1], box[2] : box[3], box[4] : box[5]]
            if len(records) == BOX_REGION:
                inside = np.ones_like(inside)
            first_tap = len(taps)
            if needs_taps:
                taps += _taps(inside, box[::2], table_strides)
            records.append([*box, np.count_nonzero(inside), box is group[-1], first_tap, len(taps)])

    steps = _probe_steps(geometry)
    lists = [*edges, *union_edges[1:], steps]
    starts = list(itertools.accumulate(map(len, lists), initial=_HEADER))
    regions = np.array(records, np.int64)
    regions[:, FIRST_TAP:] += starts[-1] + regions.size
    header = [
        *geometry.shape,
        np.count_nonzero(used),
        *np.unravel_index(np.argmax(used), used.shape),
        *table_strides,
        *image_strides,
        *geometry.cells,
        *geometry.unions[1:],
        FIRST_UNION + sum(map(len, unions)),
        len(regions) - 4 * len(quarters),
        len(regions),
        len(steps) // 2,
        geometry.probe_step,
        *starts,
    ]
    return np.concatenate(
        [np.array(part, np.int64) for part in (header, *lists, regions.flat, taps)]
    )


def _halves(start: int, stop: int) -> list[int]:
    return [start, middle(start, stop), stop]


def _boxes(edges: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    """The boxes of a grid in row-major order, as (z0, z1, y0, y1, x0, x1)."""
    return [sum(spans, ()) for spans in itertools.product(*map(itertools.pairwise, edges))]


def _corner_boxes(cell: tuple[int, ...], parts: int) -> list[tuple[int, ...]]:
    """Boxes from a cell's corners to a grid inside it. No sum of theirs exceeds the cell's norm."""
    spans = []
    for start, stop in zip(cell[::2], cell[1::2], strict=True):
        cuts = sorted({start + edge for edge in cell_edges(stop - start, parts)})[1:-1]
        spans.append([(start, stop), *((start, c) for c in cuts), *((c, stop) for c in cuts)])
    return [sum(box, ()) for box in itertools.product(*spans)]


def _taps(inside: np.ndarray[Any, Any], corner: Triple, strides: Triple) -> list[int]:
    """Alternating plus and minus taps: the mixed difference of the region's indicator."""
    weights = np.zeros([size + 2 for size in inside.shape], np.int8)
    weights[1:-1, 1:-1, 1:-1] = inside
    weights = weights[:, :-1] - weights[:, 1:]
    weights = weights[:, :, :-1] - weights[:, :, 1:]
    # The integral image of a flat picture has no leading zero slice.
    weights = weights[:-1] - weights[1:] if strides[1] else weights[1:-1]
    places = np.nonzero(weights)
    offsets = (np.transpose(places) + corner) @ (strides[1], strides[2], 1)
    signs = weights[places]
    plus, minus = (np.repeat(offsets, np.maximum(side, 0)) for side in (signs, -signs))
    return list(np.column_stack([plus, minus]).flat)


def _probe_steps(geometry: Geometry) -> list[int]:
    """Ever finer probe grids within a cell, each several times the work of the one before."""
    _, height, width = geometry.largest_cell
    steps: list[int] = []
    parts = 3 if geometry.few_cells else 4
    while 2 * parts <= max(height, width) or (geometry.few_cells and not steps):
        steps += [-(-height // parts), -(-width // parts)]
        parts *= 3
    return [*steps, geometry.probe_step, geometry.probe_step]
