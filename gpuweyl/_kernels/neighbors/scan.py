"""Exact searches by matrix products, for points in too many dimensions for a tree.

A product gives a lower bound of every squared distance. The few pairs that it cannot rule out are
then measured as the tree would measure them, so both give the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpuweyl._backend import memory, threads
from gpuweyl._backend.arrays import Array, Place, contiguous
from gpuweyl._kernels.neighbors.launch import launch
from gpuweyl._kernels.neighbors.rows import Edges
from gpuweyl._kernels.neighbors.tree import Tree, largest_square, unit_of
from gpuweyl._kernels.neighbors.walks import LEAF

Result = TypeVar("Result")

_FEWEST_DIMENSIONS = 6
_TRIFLE = 1 << 20  # differences that a tree's lanes take before a scan is set up
_SAMPLE = 32  # points whose bounds decide between tree and scan
_TREE_REACH = 2.5  # a tree measures most points within this many times the distance sought
# For a pair and each byte of its floats, a scan costs 1 and this much for each dimension. A tree
# costs 1 for each, or 7 within a radius, where it has no lanes and a scan takes half of the pairs.
_SCAN_COST, _RADIUS_COST = 1 / 40, 7
_MEASURED_SHARE = 1 / 32  # of all pairs; beyond it the bounds are too blunt to pay
_GROUPS = 127  # a prime, so that periodic rows spread over them
_EXPONENT, _FAR, _VANISHING = 40, 2.0**120, 2.0**-100  # all within float32's range
_CACHED_BOUNDS, _BOUND_BYTES = 1 << 19, 32
_FEWEST_ROWS, _MOST_ROWS = 256, 2**15  # for a quick product, and for int16


def searcher(
    place: Place, points: Array, k: int = 1, radius: float | None = None, effort: float = 1
) -> Tree | Scan:
    """The quicker for finding the `k` nearest of each point, or all within a `radius`.

    `effort` multiplies the tree's cost, for walks that go further.
    """
    count, dimensions = points.shape
    if dimensions >= _FEWEST_DIMENSIONS and (radius is not None or count**2 * dimensions > _TRIFLE):
        # A GPU may be set to multiply float32 with fewer bits.
        for dtype in (np.float32, np.float64)[place.target == "cuda" :]:
            if (pays := (scan := Scan(place, points, dtype, k)).pays(radius, effort)) is not None:
                return scan if pays else Tree(place, points)
    return Tree(place, points)


class Scan:
    """It offers the `nearest` of a `Tree` whose points stay in their order."""

    def __init__(self, place: Place, points: Array, dtype: Any, k: int) -> None:
        xp, self.place, (self.count, self._dimensions) = place.xp, place, points.shape
        self.pitch, self.unit, self._k = self.count + -self.count % LEAF, unit_of(place, points), k
        self.ids = place.cast(xp.minimum(place.arange(self.pitch), self.count - 1), np.int32)
        self._points = place.reshape(points := contiguous(points / self.unit), (-1,))
        sample = xp.sort(points[:: self.count // 8 + 1, :], axis=0, stable=False)
        centred = points - sample[sample.shape[0] // 2, :]
        self._scale = unit_of(place, centred, _EXPONENT, least=-400)
        centred /= self._scale
        # A bound's rounding is below this share of its two points' squared lengths.
        self._error = 3 * (self._dimensions + 8) * float(np.finfo(dtype).eps)
        self._norms = xp.vecdot(centred, centred)
        self._groups = min(max(8 * k + 1, _GROUPS), self.count)
        shape = self.count + -self.count % self._groups, self._dimensions + 2
        left, right = place.full(shape, 1, dtype), place.full(shape, 1, dtype)
        norms = place.cast(self._norms * (1 - self._error) - _VANISHING, dtype)
        left[: self.count, 2:] = place.cast(centred, dtype)
        right[:, 2:] = -2 * left[:, 2:]
        left[: self.count, 0], right[: self.count, 1] = norms, norms
        right[self.count :, 1] = _FAR
        self._left, self._right, self._dtype = left[: self.count, :], right, dtype

    def pays(self, radius: float | None, effort: float) -> bool | None:
        """Whether a tree would be slower, or None if rounding or ties blunt the bounds."""
        xp, rows = self.place.xp, slice(0, self.count, self.count // _SAMPLE + 1)
        bounds, cost = (
            self._bounds(rows),
            effort * self._dimensions / np.dtype(self._dtype).itemsize,
        )
        if radius is None:
            limits = self._ceilings(bounds, rows, self._k)
        else:
            limits, cost = self._scaled(largest_square(radius / self.unit)), cost * _RADIUS_COST
        sure, possible, walked = (
            int(xp.count_nonzero(bounds <= limit)) / bounds.shape[0]
            for limit in (limits - 2 * self._slack(rows), limits, _TREE_REACH**2 * limits)
        )
        if possible - sure > self._k + 1 + _MEASURED_SHARE * self.count or self._error > 0.1:
            return None
        return bool(walked * cost > self.count * (1 + _SCAN_COST * self._dimensions))

    def nearest(self, k: int, parts: Array | None = None) -> tuple[Array, Array]:
        """As `Tree.nearest`. With `parts`, k is 1 and only other parts' points count."""
        place, xp = self.place, self.place.xp

        def search(rows: slice) -> tuple[Array, Array]:
            bounds = self._bounds(rows)
            if parts is not None:
                bounds[:, : self.count][parts[rows, None] == parts] = _FAR
            limits = self._ceilings(bounds, rows, k if parts is None else 0)
            own, other, squares = self._measured(bounds <= limits, rows.start, 0)
            order = xp.argsort(xp.where(own == other, math.inf, squares), stable=True)
            owners = place.cast(xp.take(own, order) - rows.start, np.int16)  # sorted by radix
            order = xp.take(order, xp.argsort(owners, stable=True))
            firsts = xp.searchsorted(own, place.arange(rows.start, rows.stop))
            best = xp.take(order, place.reshape(firsts[:, None] + place.arange(k), (-1,)))
            return place.cast(xp.take(other, best), np.int32), xp.take(squares, best)

        found, squares = (
            xp.take(place.reshape(xp.concat(blocks), (-1, k)), self.ids, axis=0)
            for blocks in zip(*self._in_blocks(search), strict=True)
        )
        return place.reshape(found, (-1, LEAF, k)).mT, place.reshape(squares, (-1, LEAF, k)).mT

    def within(self, reach: Callable[[Array, Array], Any]) -> list[Edges]:
        """The pairs whose squared distance, in `unit`s, is at most the `reach` of their indices."""
        place, xp = self.place, self.place.xp

        def search(rows: slice) -> Edges:
            possible = self._possible(reach, rows, rows.start)
            height = possible.shape[0]
            possible[:, :height] &= place.arange(height)[:, None] < place.arange(height)
            own, other, squares = self._measured(possible, rows.start, rows.start)
            near = squares <= reach(own, other)
            ends = (place.cast(end[near], np.int32) for end in (own, other))
            return Edges(next(ends), next(ends), xp.sqrt(squares[near]) * self.unit)

        return self._in_blocks(search)

    def entries(self, reach: Callable[[Array, Array], Any]) -> int:
        """About how many `within` will find, counting both directions."""
        stride = self.count // _SAMPLE + 1
        possible = self._possible(reach, slice(0, self.count, stride), 0)
        return int(self.place.xp.count_nonzero(possible) * stride)

    def by_id(self, values: Array) -> Array:
        return values[: self.count, ...]

    def _bounds(self, rows: slice) -> Array:
        return self._left[rows, :] @ self._right.T

    def _ceilings(self, bounds: Array, rows: slice, rank: int) -> Array:
        """A column that is no less than each row's squared distance of that rank, from 0.

        Among many groups of columns, few of the least bounds share one, so their minima will do.
        """
        place, xp = self.place, self.place.xp
        minima = xp.min(place.reshape(bounds, (bounds.shape[0], -1, self._groups)), axis=1)
        least = place.cast(xp.sort(minima, axis=1, stable=False)[:, rank, None], np.float64)
        return place.cast((least + self._slack(rows)) / (1 - 4 * self._error), self._dtype)

    def _slack(self, rows: slice) -> Array:
        """What rounding takes off a row's bounds, besides a share of each."""
        return 6 * self._error * self._norms[rows, None] + 4 * _VANISHING

    def _scaled(self, squares: Any) -> Array:
        """From the unit of the measured squares to that of the bounds."""
        xp, square = self.place.xp, self._scale**2
        squares = xp.asarray(squares, dtype=xp.float64, device=self.place.device)
        return self.place.cast(xp.minimum(squares, _FAR / 16 * square) / square, self._dtype)

    def _possible(self, reach: Callable[[Array, Array], Any], rows: slice, first: int) -> Array:
        """Which of the points from `first` on may be in reach of those rows."""
        indices = self.place.arange(self.count)
        bounds = self._left[rows, :] @ self._right[first : self.count, :].T
        return bounds <= self._scaled(reach(indices[rows, None], indices[first:]))

    def _measured(self, chosen: Array, row: int, column: int) -> tuple[Array, Array, Array]:
        """Both indices and the squared distance of the pairs in a block with that corner."""
        place, width = self.place, chosen.shape[1]
        (flat,) = place.xp.nonzero(place.reshape(chosen, (-1,)))
        own = flat // width
        own, other = own + row, flat - own * width + column
        squares = place.empty(flat.shape[0], np.float64)
        launch(
            place, "measure", (self._points, self._dimensions, own, other, squares), flat.shape[0]
        )
        return own, other, squares

    def _in_blocks(self, search: Callable[[slice], Result]) -> list[Result]:
        is_cpu, results = self.place.target == "cpu", {}
        workers = threads.get_num_threads() if is_cpu else 1
        step = min(
            max(_CACHED_BOUNDS // self.count, _FEWEST_ROWS) if is_cpu else _MOST_ROWS,
            memory.items_that_fit(self.place, _BOUND_BYTES * self.count),
        )

        def work(start: int, stop: int) -> None:
            results[start] = search(slice(start, stop))

        threads.share(work, self.count, step, workers)
        return [results[start] for start in sorted(results)]
