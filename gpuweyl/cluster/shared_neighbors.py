"""Density-based clustering on the graph of shared nearest neighbours."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, to_host
from gpuweyl._backend.checks import as_count, as_positive
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.cluster.linking import best_entries, summed, without_copies
from gpuweyl.cluster.result import Clustering, renumbered
from gpuweyl.graph.nearby import shared_neighbors
from gpuweyl.graph.neighbors import Nearest
from gpuweyl.graph.points import as_points
from gpuweyl.graph.weights import Weighting

_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 16, 64  # the work for each point grows with the square
_SIMILARITY, _DENSITY = 0.7, 0.85
_BORDER_STEPS = 2
_CONTACT = 1 / 800  # times k: the share of a cluster's links that a real border stays below
# On an even line a point's links add up to 0.74 k², and those across one place to 0.08 k³.
_CURVE_DENSITY, _FAINTEST_BREAK, _BROADEST_BREAK = 0.54, 0.02, 0.055
_EVEN = 0.1  # the logarithm of a change in spacing that is no sign of a border


@on_input_device
def shared_nearest_neighbors(
    points: Any,
    *,
    k: int | None = None,
    min_similarity: float = _SIMILARITY,
    min_density: float = _DENSITY,
) -> Clustering:
    """Find clusters of any shape and density, and noise, without being told how many there are.

    Two points are linked if each is among the `k` nearest of the other. The link's similarity is
    the number of neighbours that they share, and a point's density is the sum over its links.
    Dense points with strong links form the cores of clusters. Other points join the cluster that
    they are best linked to, within two links of a core, or are noise. Clusters in broad
    contact are then joined, and so are curves that continue each other.

    Parameters
    ----------
    points : array of shape (n, d)
        Copies of a point count once, and share its label.
    k : int, optional
        By default the square root of n, from 16 to 64, and at most n / 3. A core has at least
        ``k / 2`` points, so lower it to find many small clusters.
    min_similarity, min_density : float, optional
        What a core's links and points must reach, as a multiple of the median. Higher values
        split more, and what they split is not joined again.

    Returns
    -------
    Clustering
        Noise has the label -1.

    References
    ----------
    L. Ertöz, M. Steinbach and V. Kumar, Finding clusters of different sizes, shapes, and densities
    in noisy, high dimensional data, 2003.

    Examples
    --------
    >>> shared_nearest_neighbors([[x] for x in (0, 1, 2, 3, 20, 21, 22, 23, 99)]).labels
    array([ 0,  0,  0,  0,  1,  1,  1,  1, -1])
    """
    k = None if k is None else as_count("k", k, least=2)
    min_similarity = as_positive("min_similarity", min_similarity, or_zero=True)
    min_density = as_positive("min_density", min_density, or_zero=True)
    place, points = as_points(points)
    distinct, originals = without_copies(place, points)
    if (count := distinct.shape[0]) < 3:  # no third point to share
        labels = np.zeros(count, np.int64)
    else:
        k = min(k or _default_k(count), count - 1)
        nearest = Nearest.of(place, distinct, k)
        starts, columns, shared = shared_neighbors(
            nearest, k, True, Weighting("similarity")
        ).on_host()
        rows = np.repeat(np.arange(count, dtype=np.int32), np.diff(starts))
        strong = shared >= (min_similarity * np.median(shared) if len(shared) else 0)
        strong &= rows < columns
        densities = np.bincount(rows, shared, count)
        # Points along a curve share more neighbours than those in a blob, so a group of
        # strongly linked points need only reach its own median.
        groups, _ = components(count, rows[strong], columns[strong])
        usual = np.minimum(_medians(densities, groups), np.median(densities))
        dense = densities >= min_density * usual[groups]
        strong &= dense[rows] & dense[columns]
        labels, _ = components(count, rows[strong], columns[strong])
        labels[np.bincount(labels)[labels] < max(k / 2, 2)] = -1
        _attach_borders(labels, rows, columns, shared)
        if min_similarity <= _SIMILARITY and min_density <= _DENSITY:
            reaches = to_host(nearest.search.by_id(nearest.distances(k)))
            spacings = np.log(np.maximum(reaches, np.finfo(np.float64).tiny))
            labels = _rejoined(labels, rows, columns, shared * (1 + 1j * spacings[rows]), k)
    labels, n_clusters = renumbered(labels[originals])
    return Clustering(place.export(place.upload(labels)), n_clusters)


def _default_k(count: int) -> int:
    return max(min(max(math.isqrt(count), _FEWEST_NEIGHBORS), _MOST_NEIGHBORS, count // 3), 2)


def _medians(values: Array, groups: Array) -> Array:
    sizes = np.bincount(groups)
    return values[np.lexsort((values, groups))[np.cumsum(sizes) - sizes // 2 - 1]]


def _rejoined(labels: Array, rows: Array, columns: Array, links: Array, k: int) -> Array:
    """Chance breaks a small blob into cores that touch broadly, and a curve into lengths.

    A link's imaginary part is its weight times the logarithm of the spacing at its first end.
    """
    linked = (labels[rows] >= 0) & (labels[columns] >= 0)
    own, other, count = labels[rows[linked]], labels[columns[linked]], int(labels.max()) + 1
    links, joined, sizes = links[linked], np.arange(count), np.bincount(labels[labels >= 0])
    while (own != other).any():
        graph = summed(count, own, other, links)
        totals, (own, other), links = graph.sum(axis=1), graph.tocoo().coords, graph.data
        touching = links.real >= _CONTACT * k * totals.real[own]
        is_curve = (sizes >= 2 * k) & (totals.real >= _CURVE_DENSITY * k**2 * sizes)
        ends = np.stack([totals.imag[end] / totals.real[end] for end in (own, other)])
        valleys = (links + graph[other, own]).imag / (2 * links.real) - ends.max(axis=0)
        faint, broad = _FAINTEST_BREAK * k**3, _BROADEST_BREAK * k**3
        continuing = is_curve[own] & is_curve[other] & (links.real >= faint) & (links.real <= broad)
        continuing &= (valleys < _EVEN) & (np.ptp(ends, axis=0) < 2 * _EVEN)
        if not (wanted := np.flatnonzero((own != other) & (touching | continuing))).size:
            break
        best = wanted[best_entries(count, own[wanted], links.real[wanted])]
        groups, count = components(count, own[best], other[best])
        own, other, joined = groups[own], groups[other], groups[joined]
        sizes = np.bincount(groups, sizes)
    return np.append(joined, -1)[labels]


def _attach_borders(labels: Array, rows: Array, columns: Array, shared: Array) -> None:
    for _ in range(_BORDER_STEPS):
        free = labels < 0
        links = np.flatnonzero(free[rows] & ~free[columns])
        best = links[best_entries(len(labels), rows[links], shared[links])]
        labels[rows[best]] = labels[columns[best]]
