"""Exact neighbour searches among checked points, on their device."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl._backend.sparse import Csr, most_entries
from gpuweyl._kernels.neighbors.rows import no_edges, sort_rows, symmetric
from gpuweyl._kernels.neighbors.scan import Scan, searcher
from gpuweyl._kernels.neighbors.tree import Tree, largest_square
from gpuweyl.graph.size import require_room, too_large

_SAMPLE = 256  # points whose neighbours are counted to foresee a graph's size
_SPARSER = "pass a smaller radius or sigma for a sparse graph, or use knn_graph"


class Nearest(NamedTuple):
    """A search among two or more points, with the results of its `nearest`."""

    search: Tree | Scan
    found: Array
    squares: Array

    @staticmethod
    def of(place: Place, points: Array, k: int, least: int = 1) -> Nearest:
        """The larger of `k` and `least` for each point, or all if there are no more."""
        count = points.shape[0]
        require_room(place, 2 * count * min(k, count - 1), f"pass a smaller k than {k}")
        search = searcher(place, points, k := min(max(k, least), count - 1))
        return Nearest(search, *search.nearest(k))

    def by_point(self, part: Array) -> Array:
        """`found`, `squares` or some of their ranks, with a row for each of the caller's points."""
        return self.search.by_id(self.search.place.reshape(part.mT, (-1, part.shape[1])))

    def distances(self, rank: int) -> Array:
        """To each position's neighbour of that rank from 1, or to its last."""
        place, squares = self.search.place, self.squares[:, min(rank, self.found.shape[1]) - 1, :]
        return place.reshape(place.xp.sqrt(squares) * self.search.unit, (-1,))


def nearest(place: Place, points: Array, k: int) -> tuple[Array, Array]:
    """Indices and distances of each point's k nearest others, ascending, with ties to the lower.

    Both are (n, k), or (n, n - 1) if there are no more. n is at least 2.
    """
    search, found, squares = near = Nearest.of(place, points, k)
    return near.by_point(found), place.xp.sqrt(near.by_point(squares)) * search.unit


def within(
    place: Place, points: Array, radius: float, scales: Array | None = None, multiple: float = 1
) -> Csr:
    """The distances to all other points that are no further than `radius`, columns ascending.

    With `scales`, a pair must also be within the larger of its two scales, or within `multiple`
    times their geometric mean.
    """
    if (count := points.shape[0]) < 2:
        return no_edges(place, count)
    if radius == math.inf and scales is None:
        require_room(place, count * (count - 1), _SPARSER)
    usual = radius if scales is None else multiple * float(place.xp.sort(scales)[count // 2])
    search = searcher(place, points, radius=usual)
    if scales is not None:  # a little more, as a root may square to less than it came from
        scales = scales * ((1 + 2**-50) / search.unit)
    if isinstance(search, Scan):
        return _scanned(search, radius, scales, multiple)
    return _walked(search, search.reach(radius, scales, multiple))


def _scanned(scan: Scan, radius: float, scales: Array | None, multiple: float) -> Csr:
    place, xp, limit = scan.place, scan.place.xp, largest_square(radius / scan.unit)

    def reach(first: Array, second: Array) -> Any:
        if scales is None:
            return limit
        one, other = scales[first], scales[second]
        larger = xp.maximum(one, other)
        return xp.minimum(xp.maximum(multiple**2 * (one * other), larger * larger), limit)

    if scan.count**2 > most_entries(place):
        require_room(place, scan.entries(reach), _SPARSER)
    parts = scan.within(reach)
    require_room(place, 2 * sum(part.first.shape[0] for part in parts), _SPARSER)
    return symmetric(place, scan.count, parts)


def _walked(tree: Tree, reach: tuple[Array, ...]) -> Csr:
    place, xp, count, nothing = tree.place, tree.place.xp, tree.count, no_edges(tree.place, 0)

    def counted(stride: int) -> Array:
        counts = place.full(-(-count // stride), -1, np.int64)
        tree.within(reach, nothing.columns, nothing.weights, stride, counts)
        return counts

    if count * count > most_entries(place):  # even counting them all could take hours
        stride = max(count // _SAMPLE, 1)
        if (estimate := int(xp.sum(counted(stride))) * stride) > 2 * most_entries(place):
            raise too_large(estimate, _SPARSER)
    starts = xp.cumulative_sum(tree.by_id(counted(1)), include_initial=True)
    require_room(place, entries := int(starts[-1]), _SPARSER)
    try:
        columns, distances = place.empty(entries, np.int32), place.empty(entries, np.float64)
        tree.within(reach, columns, distances, 1, xp.take(starts, tree.ids[:count]))
        return sort_rows(place, Csr(place.cast(starts, np.int32), columns, distances))
    except MemoryError as error:
        raise too_large(entries, _SPARSER) from error
