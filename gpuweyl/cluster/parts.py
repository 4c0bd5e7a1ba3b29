"""Chameleon's first phase: weigh the k-nearest graph, and partition it into small parts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.cluster.linking import best_entries, summed
from gpuweyl.graph.neighbors import nearest

_NEIGHBORS, _SCALE_NEIGHBORS = 12, 5  # the latter's mean distance is a point's spacing
_ON_A_LINE = 32  # of both, where no edge can pass round the gaps that chance opens
_SAMPLE = 256  # points that tell how many dimensions are spanned
_DECAY = 0.7
_STRAY = 12.0  # the most that a denser end adds to the exponent, so that outliers stay attached
_ONE_SIDED = 0.4  # scales an edge that only one end has among its nearest
_LONGEST = 10.0  # in spacings; weights stop falling here, so that none is lost to underflow
_WIDEST = 1e30  # spacings further than this factor from the median count as equal
_CLOSENESS_POWER = 1.5
_SMALLEST_PART = 4
_LOOSE = 0.05  # a part with less of its weight on outer edges stays, however small
_PARTS_PER_CLUSTER = 3  # the fewest that leave the merging a choice


class Neighbors(NamedTuple):
    """Each point's edges to its k nearest. All are (n, k), on the host."""

    indices: Array
    weights: Array
    closeness: Array


class Parts(NamedTuple):
    """Each point's part, and the symmetric graph of parts with their inner edges on the diagonal.

    An entry is a sum over edges: weight + 1j * weight * closeness. So both are added up at once.
    """

    labels: Array
    graph: Any


def weighed_neighbors(
    place: Place, points: Array, copies: Array, n_clusters: int, k: int | None
) -> Neighbors:
    """Weights fall with an edge's length in local spacings, and with the spacing itself."""
    sample = to_host(points[:: max(len(copies) // _SAMPLE, 1), :])
    dimensions = max(int(np.linalg.matrix_rank(sample - sample[0])), 1)
    default, scale = (_ON_A_LINE, _ON_A_LINE) if dimensions == 1 else (_NEIGHBORS, _SCALE_NEIGHBORS)
    indices, distances = map(to_host, nearest(place, points, k or default))
    # Where clusters are tiny, further neighbours would measure the gaps between them.
    within = min(max(len(indices) // n_clusters // 2, 1), scale)
    spacings = distances[:, :within].mean(axis=1)
    unit = np.median(spacings) or 1.0
    spacings = np.clip(spacings, unit / _WIDEST, min(float(unit) * _WIDEST, 1e308)) / unit
    spans = np.sqrt(spacings[:, None] * spacings[indices])
    with np.errstate(over="ignore"):
        stretches = np.minimum(distances / unit / spans, _LONGEST)
        reaches = np.minimum(distances / (unit * spacings[:, None]), _LONGEST)
    spans *= np.sqrt(np.maximum(stretches, 1))
    if copies.max() > 1:  # copies make a place denser
        crowds = np.sqrt(copies[:, None] * copies[indices]) / np.median(copies)
        spans /= crowds ** (1 / dimensions)
    weights = np.exp(-np.minimum(_DECAY * stretches**2, _STRAY + _DECAY * reaches**2)) / spans
    weights[distances > distances[:, -1][indices]] *= _ONE_SIDED
    return Neighbors(indices, weights, spans**-_CLOSENESS_POWER)


def partitioned(neighbors: Neighbors, n_clusters: int) -> Parts:
    """Each point joins its nearest neighbour, and then each tiny part its best-connected one."""
    count, k = neighbors.indices.shape
    points, fewest = np.arange(count), _PARTS_PER_CLUSTER * n_clusters
    entries = (neighbors.weights * (1 + 1j * neighbors.closeness)).ravel()
    labels, n_parts = components(count, points, neighbors.indices[:, 0])
    if n_parts < fewest:
        labels, n_parts = points, count
    graph = summed(n_parts, np.repeat(labels, k), labels[neighbors.indices].ravel(), entries)
    graph = (graph + graph.T).tocoo()
    groups, n_groups = components(n_parts, *_attachments(graph, np.bincount(labels)))
    if n_groups < fewest:
        return Parts(labels, graph.tocsr())
    return Parts(groups[labels], summed(n_groups, groups[graph.row], groups[graph.col], graph.data))


def _attachments(graph: Any, sizes: Array) -> tuple[Array, Array]:
    volumes = np.bincount(graph.row, graph.data.real)
    loose = (graph.diagonal().real > (1 - _LOOSE) * volumes) & (sizes > 2)
    outer = (graph.row != graph.col) & ((sizes < _SMALLEST_PART) & ~loose)[graph.row]
    rows, columns = graph.row[outer], graph.col[outer]
    best = best_entries(len(sizes), rows, graph.data.real[outer] / np.sqrt(volumes[columns]))
    return rows[best], columns[best]
