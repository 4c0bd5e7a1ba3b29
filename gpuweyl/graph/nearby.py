"""Graphs that join each point to those nearest to it, or within a radius."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import contiguous
from gpuweyl._backend.checks import as_count, as_positive
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.sparse import Csr, as_matrix
from gpuweyl._kernels.neighbors.rows import Edges, no_edges, symmetric
from gpuweyl._kernels.neighbors.walks import LEAF
from gpuweyl.graph.neighbors import Nearest, within
from gpuweyl.graph.points import as_points
from gpuweyl.graph.weights import SCALE_NEIGHBOR, Weighting, block_size

_SIGMAS = 4.0  # where a Gaussian is cut off; it has fallen to exp(-8)
_ONE_SIDED = 0.02  # such edges are the ones that cross gaps and changes of density


@on_input_device
def gaussian_affinity(
    points: Any, sigma: float | None = None, *, radius: float | None = None
) -> Any:
    """The Gaussian similarity ``exp(-d² / (2 sigma²))`` of all pairs where it is not negligible.

    Parameters
    ----------
    points : array of shape (n, d)
    sigma : float, optional
        Without it the similarity is ``exp(-d² / (s_i s_j))``, where a point's scale ``s`` is the
        distance to its seventh neighbour.
    radius : float, optional
        Pairs further apart are left out; ``math.inf`` gives the full graph. By default it is where
        the similarity falls to ``exp(-8)``, which is ``4 * sigma``. With local scales, each point
        also keeps its seven nearest.

    Returns
    -------
    csr_array of shape (n, n)
        Symmetric, with an empty diagonal, on the device of `points`.

    Raises
    ------
    MemoryError
        At once, if the graph cannot fit in memory.

    Examples
    --------
    >>> gaussian_affinity([[0], [1], [9]], 1).toarray().round(2)
    array([[0.  , 0.61, 0.  ],
           [0.61, 0.  , 0.  ],
           [0.  , 0.  , 0.  ]])
    """
    weighting = Weighting("similarity", sigma)
    if radius is not None:
        return radius_graph(points, radius, sigma=sigma)
    if sigma is not None:
        return radius_graph(points, _SIGMAS * float(sigma), sigma=sigma)
    place, points = as_points(points)
    scales = weighting.scales(place, points)
    lengths = within(place, points, math.inf, scales, _SIGMAS / math.sqrt(2))
    return as_matrix(weighting.of_rows(place, lengths, scales))


@on_input_device
def radius_graph(
    points: Any, radius: float, *, weight: str = "similarity", sigma: float | None = None
) -> Any:
    """Join all points that are no further apart than `radius`.

    The other arguments and the result are those of `knn_graph`.

    Examples
    --------
    >>> radius_graph([[0], [1], [3]], 2, weight="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 2.],
           [0., 2., 0.]])
    """
    weighting = Weighting(weight, sigma)
    if not (isinstance(radius, float | np.floating) and radius == math.inf):
        as_positive("radius", radius, or_zero=True)
    place, points = as_points(points)
    lengths = within(place, points, float(radius))
    return as_matrix(weighting.of_rows(place, lengths, weighting.scales(place, points)))


@on_input_device
def knn_graph(
    points: Any,
    k: int = 10,
    *,
    mutual: bool = False,
    weight: str = "similarity",
    sigma: float | None = None,
) -> Any:
    """Join two points if either is among the `k` nearest of the other.

    Parameters
    ----------
    points : array of shape (n, d)
    k : int, optional
        Equal distances go to the lower index. With no more than `k` other points, all are joined.
    mutual : bool, optional
        Join them only if each is among the nearest of the other.
    weight : {"similarity", "distance", "connectivity"}, optional
        A Gaussian of the distance, the distance itself, or 1. Between copies of a point, a
        distance is a stored zero.
    sigma : float, optional
        The similarity is ``exp(-d² / (2 sigma²))``. Without `sigma` it is ``exp(-d² / (s_i s_j))``,
        where a point's scale ``s`` is the distance to its seventh neighbour. If only ``i`` has
        ``j`` among its nearest, it is ``exp(-d² / s_i²) / 50``.

    Returns
    -------
    csr_array of shape (n, n)
        Symmetric, with an empty diagonal, on the device of `points`.

    Examples
    --------
    >>> knn_graph([[0], [1], [3]], 1, mutual=True, weight="connectivity").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    weighting, k = Weighting(weight, sigma), as_count("k", k)
    place, points = as_points(points)
    if points.shape[0] < 2:
        return as_matrix(no_edges(place, points.shape[0]))
    nearest = Nearest.of(place, points, k, SCALE_NEIGHBOR if weighting.is_local else 1)
    parts = _knn_edges(nearest, k, mutual, weighting)
    return as_matrix(symmetric(place, points.shape[0], parts))


@on_input_device
def shared_neighbor_graph(
    points: Any, k: int = 10, *, mutual: bool = False, weight: str = "similarity"
) -> Any:
    """The edges of `knn_graph` whose ends have some of their `k` nearest in common.

    The similarity is the number that they share, from 1 to ``k - 1``. The other arguments and
    the result are those of `knn_graph`.

    Examples
    --------
    >>> shared_neighbor_graph([[0], [1], [2], [3], [9]], 3).toarray()[0]
    array([0., 2., 2., 2., 0.])
    """
    weighting, k = Weighting(weight), as_count("k", k, least=2)
    place, points = as_points(points)
    if points.shape[0] < 2:
        return as_matrix(no_edges(place, points.shape[0]))
    return as_matrix(shared_neighbors(Nearest.of(place, points, k), k, mutual, weighting))


def shared_neighbors(nearest: Nearest, k: int, mutual: bool, weighting: Weighting) -> Csr:
    place, lists, parts = nearest.search.place, nearest.by_point(nearest.found), []
    xp, step = place.xp, max(8 * block_size(place) // k, 1)
    for part in _knn_edges(nearest, k, mutual, Weighting("distance")):
        for start in range(0, size := part.first.shape[0], step):
            first, second, lengths = (x[start : min(start + step, size)] for x in part)
            both = xp.concat([xp.take(lists, end, axis=0) for end in (first, second)], axis=1)
            both = xp.sort(both, axis=1, stable=False)
            shared = place.cast(xp.count_nonzero(both[:, 1:] == both[:, :-1], axis=1), np.float64)
            values = shared if weighting.is_local else weighting.plain(place, lengths)
            parts.append(Edges(*(x[shared > 0] for x in (first, second, values))))
    return symmetric(place, nearest.search.count, parts)


def _knn_edges(nearest: Nearest, k: int, mutual: bool, weighting: Weighting) -> list[Edges]:
    """Worked out by positions in the search, where a neighbour's entries are likely in cache."""
    search, found, squares = nearest
    place, xp, count, k = search.place, search.place.xp, search.count, min(k, search.count - 1)
    scales = nearest.distances(SCALE_NEIGHBOR) if weighting.is_local else None
    last, limits = (contiguous(place.reshape(x[:, k - 1, :], (-1,))) for x in (found, squares))
    positions = place.arange(search.pitch)
    position_of = search.by_id(place.cast(positions, np.int32))
    positions, ids = (place.reshape(x, (-1, 1, LEAF)) for x in (positions, search.ids))
    parts, step = [], max(block_size(place) // (k * LEAF), 1)
    for start in range(0, found.shape[0], step):
        block = slice(start, min(start + step, found.shape[0]))
        own, square = positions[block, ...], squares[block, :k, :]
        other = xp.take(position_of, place.reshape(found[block, :k, :], (-1,)))
        other = place.cast(other, np.int64)
        limit, final = (place.reshape(xp.take(x, other), square.shape) for x in (limits, last))
        returned = (square < limit) | ((square == limit) & (ids[block, ...] <= final))
        leads = ids[block, ...] < found[block, :k, :]
        wanted = (returned & leads if mutual else ~returned | leads) & (own < count)
        (kept,) = xp.nonzero(place.reshape(wanted, (-1,)))
        own, other, square = (
            xp.take(place.reshape(x, (-1,)), kept)
            for x in (xp.broadcast_to(own, square.shape), other, square)
        )
        both = xp.take(place.reshape(returned, (-1,)), kept)
        # Only its own scale counts for a point that is not chosen back, so outliers stay attached.
        lengths, partner = xp.sqrt(square) * search.unit, xp.where(both, other, own)
        weights = weighting.of_edges(place, own, partner, lengths, scales)
        if weighting.is_local:
            weights = xp.where(both, weights, _ONE_SIDED * weights)
        parts.append(Edges(xp.take(search.ids, own), xp.take(search.ids, other), weights))
    return parts
