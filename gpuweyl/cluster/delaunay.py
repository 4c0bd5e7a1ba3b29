"""The Reduced Delaunay Graph: cut the edges that are long for the points at their ends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, to_host
from gpuweyl._backend.checks import as_positive
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.sparse import Csr, as_matrix
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.cluster.result import Clustering
from gpuweyl.graph import delaunay_graph
from gpuweyl.graph.points import as_points

_LOWEST_KNEE = 1.5  # pixels that touch at a corner have a ratio of up to √2
# A gap is real if it is this many times the spacing on both sides. Chance sets a few points apart
# far more often than many, so a group of m points needs `_CHANCE / m` times more.
_CLEARANCE, _CHANCE = 1.5, 8.0


@dataclass(frozen=True, eq=False)
class ReducedDelaunay(Clustering):
    """The result of `reduced_delaunay`.

    Attributes
    ----------
    graph : csr_array of shape (n, n)
        The kept edges, symmetric. A weight is a similarity: 1 over the edge's ratio.
    ratios : (edges,) float64
        Of all Delaunay edges, descending: the curve whose knee is sought.
    threshold : float
        Edges with a greater ratio were cut.
    has_gap : bool
        Whether some cluster stands further from the rest than chance would put it.
    """

    graph: Any
    ratios: Array
    threshold: float
    has_gap: bool


@on_input_device
def reduced_delaunay(points: Any, *, threshold: float | None = None) -> ReducedDelaunay:
    """Group points by cutting the long edges of their Delaunay graph.

    An edge's ratio is its length over the geometric mean of its ends' distances to their nearest
    neighbours. This suits evenly spaced points, such as pixels. For scattered points or noise, use
    `shared_nearest_neighbors` or `chameleon`.

    Parameters
    ----------
    points : array of shape (n, d)
        Copies of a point share its label, through an edge with a ratio of 1.
    threshold : float, optional
        The greatest ratio that is kept. By default it is at the knee of the sorted ratios, and at
        least 1.5. If that cut opens no real gap, the steepest drop above the knee is tried. Failing
        that, nothing is cut and `has_gap` is false.

    Returns
    -------
    ReducedDelaunay

    References
    ----------
    S. Raiser, Object extraction from binary images with graph-based and spectral clustering, 2008.

    Examples
    --------
    >>> result = reduced_delaunay([[0], [1], [2], [10], [11], [12]])
    >>> result.labels, result.ratios, result.has_gap
    (array([0, 0, 0, 1, 1, 1]), array([8., 1., 1., 1., 1.]), True)
    """
    if threshold is not None:
        threshold = as_positive("threshold", threshold)
    place, points = as_points(points)
    count, graph = points.shape[0], delaunay_graph(to_host(points), weight="distance")
    rows, columns = np.repeat(np.arange(count), np.diff(graph.indptr)), graph.indices
    ratios = _ratios(count, rows, columns, graph.data)
    curve = -np.sort(-ratios[rows < columns])

    for limit in _limits(curve) if threshold is None else [threshold]:
        kept = ratios <= limit
        labels, n_clusters = components(count, rows[kept], columns[kept])
        has_gap = n_clusters > 1 and _has_gap(labels, rows, columns, graph.data, kept)
        if has_gap or n_clusters <= 1:
            break
    if threshold is None and n_clusters > 1 and not has_gap:
        limit, n_clusters = float(curve[0]), 1
        kept[:], labels[:] = True, 0

    starts = np.cumulative_sum(kept, dtype=np.int32, include_initial=True)[graph.indptr]
    reduced = as_matrix(Csr(starts, columns[kept], 1 / ratios[kept]).on(place))
    labels, curve = (place.export(place.upload(array)) for array in (labels, curve))
    return ReducedDelaunay(labels, n_clusters, reduced, curve, limit, has_gap)


def _ratios(count: int, rows: Array, columns: Array, lengths: Array) -> Array:
    """A point's nearest neighbour is always among its Delaunay neighbours."""
    closest = np.full(count, np.inf)
    np.minimum.at(closest, rows, np.where(lengths > 0, lengths, np.inf))
    return np.maximum(np.sqrt(lengths / closest[rows]) * np.sqrt(lengths / closest[columns]), 1)


def _limits(curve: Array) -> Iterator[float]:
    """The knee, and then the curve's steepest drop, since cuts by chance can hide a real gap."""
    yield (knee := _knee(curve))
    if len(upper := curve[curve >= knee]) > 1:
        yield float(upper[np.argmin(upper[1:] / upper[:-1]) + 1])


def _knee(curve: Array) -> float:
    """The ratio nearest the origin once both axes run from 0 to 1."""
    if not len(curve) or curve[0] <= _LOWEST_KNEE or curve[0] == curve[-1]:
        return _LOWEST_KNEE
    heights = (curve - curve[-1]) / (curve[0] - curve[-1])
    knee = np.argmin(np.hypot(np.linspace(0, 1, len(curve)), heights))
    return max(float(curve[knee]), _LOWEST_KNEE)


def _has_gap(labels: Array, rows: Array, columns: Array, lengths: Array, kept: Array) -> bool:
    """Whether every edge that leaves some cluster is long beside the kept edges at its ends."""
    inner, count = kept & (lengths > 0), len(labels)
    degrees = np.bincount(rows[inner], minlength=count)
    spacings = np.bincount(rows[inner], lengths[inner], count) / np.maximum(degrees, 1)
    if len(rows) == 2 * (count - 1) and inner.any():
        # On a line no edge can pass round a gap, and chance alone opens wide ones.
        spacings += 2 * np.log(count) * np.ptp(np.quantile(lengths[inner], [0.25, 0.75]))
    leaving = labels[rows] != labels[columns]
    ends, others = rows[leaving], columns[leaving]
    sizes = np.bincount(labels)
    crowding = np.zeros(len(sizes))
    spans = np.maximum(lengths[leaving], np.finfo(np.float64).tiny)
    np.maximum.at(crowding, labels[ends], np.maximum(spacings[ends], spacings[others]) / spans)
    needed = _CLEARANCE + _CHANCE / np.minimum(sizes, count - sizes)
    return bool(np.any(crowding * needed < 1))
