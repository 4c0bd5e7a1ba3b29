"""Chameleon: split the k-nearest graph into small parts, and merge those that belong together."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl._backend.checks import as_count
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.partitions.merging import merged
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.cluster.clumps import without_clumps
from gpuweyl.cluster.islands import joined_islands
from gpuweyl.cluster.linking import without_copies
from gpuweyl.cluster.parts import partitioned, weighed_neighbors
from gpuweyl.cluster.result import Clustering, renumbered
from gpuweyl.graph.points import as_points


@on_input_device
def chameleon(points: Any, *, n_clusters: int, k: int | None = None) -> Clustering:
    """Group points into a given number of clusters of any shape, size and density.

    Two parts are merged early if the edges between them are as many (relative interconnectivity)
    and as short (relative closeness) as those within them.

    Parameters
    ----------
    points : array of shape (n, d)
        Copies of a point share its label.
    n_clusters : int
        Exactly this many are returned. Noise and outliers join a cluster nearby.
    k : int, optional
        The neighbours of each point in the graph: by default 12, or 32 for points on a line.

    Returns
    -------
    Clustering

    References
    ----------
    G. Karypis, E.-H. Han and V. Kumar, Chameleon: hierarchical clustering using dynamic modeling,
    1999.

    Examples
    --------
    >>> chameleon([[0], [1], [2], [10], [11], [12]], n_clusters=2).labels
    array([0, 0, 0, 1, 1, 1])
    """
    n_clusters = as_count("n_clusters", n_clusters)
    k = None if k is None else as_count("k", k)
    place, points = as_points(points)
    distinct, originals = without_copies(place, points)
    if n_clusters > (count := distinct.shape[0]):
        raise ValueError(
            f"n_clusters is {n_clusters} but points has {count} distinct rows; "
            "pass fewer clusters or more points"
        )
    if n_clusters in (1, count):
        labels = np.arange(count) % n_clusters
    else:
        labels = _clusters(place, distinct, np.bincount(originals), n_clusters, k)
    return Clustering(place.export(place.upload(renumbered(labels[originals])[0])), n_clusters)


def _clusters(place: Place, points: Array, copies: Array, n_clusters: int, k: int | None) -> Array:
    neighbors = weighed_neighbors(place, points, copies, n_clusters, k)
    labels, graph = parts = partitioned(neighbors, n_clusters)

    def group(count: int) -> Array:
        sums = np.stack([graph.data.real, graph.data.imag], axis=1)
        parents = merged(graph.indptr, graph.indices, sums, np.bincount(labels), count)
        clusters = components(len(parents), np.arange(len(parents)), parents)[0]
        return joined_islands(place, points, clusters[labels], count)

    return without_clumps(points, parts, group, n_clusters)
