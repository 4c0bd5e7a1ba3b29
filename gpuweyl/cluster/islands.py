"""Join groups of points that no edge of the neighbour graph connects."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.cluster.linking import best_entries, chosen_points
from gpuweyl.graph.neighbors import nearest

_SAMPLE = 48  # points that stand for a group


def joined_islands(place: Place, points: Array, labels: Array, wanted: int) -> Array:
    """Join groups to their nearest until `wanted` are left. Small and close ones go first."""
    while (count := int(labels.max()) + 1) > wanted:
        sizes = np.bincount(labels)
        islands, partners, gaps = _nearest_islands(place, points, labels, sizes)
        costs = gaps * np.sqrt(np.minimum(sizes[islands], sizes[partners]))
        # Half of the surplus at a time, so that later choices see the grown groups.
        first = np.argsort(costs, kind="stable")[: (count - wanted + 1) // 2]
        labels = components(count, islands[first], partners[first])[0][labels]
    return labels


def _nearest_islands(
    place: Place, points: Array, labels: Array, sizes: Array
) -> tuple[Array, Array, Array]:
    """A sample has fewer companions than neighbours, so at least one is of another group."""
    order = np.argsort(labels, kind="stable")
    ranks = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    sample = order[ranks % np.repeat(-(-sizes // _SAMPLE), sizes) == 0]
    owners, sampled = labels[sample], chosen_points(place, points, sample)
    found, distances = map(to_host, nearest(place, sampled, int(np.bincount(owners).max())))
    foreign = np.arange(len(sample)), np.argmax(owners[found] != owners[:, None], axis=1)
    best = best_entries(len(sizes), owners, -distances[foreign])
    return owners[best], owners[found[foreign][best]], distances[foreign][best]
