"""Steps that the clusterings of points share. Labels are on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.graph.copies import with_copies


def summed(count: int, rows: Array, columns: Array, entries: Array) -> Any:
    """A `csr_array` in which the entries at one place are added up."""
    import scipy.sparse

    return scipy.sparse.csr_array((entries, (rows, columns)), shape=(count, count))


def chosen_points(place: Place, points: Array, indices: Array) -> Array:
    return place.xp.take(points, place.upload(indices), axis=0)


def without_copies(place: Place, points: Array) -> tuple[Array, Array]:
    """The distinct points in their order, and for each given point its index among them."""
    count = points.shape[0]
    copies = with_copies(lambda _: np.empty((2, 0), np.int64), to_host(points))
    if not copies.size:
        return points, np.arange(count)
    originals, _ = components(count, *copies)
    return chosen_points(place, points, np.unique(originals, return_index=True)[1]), originals


def best_entries(count: int, owners: Array, values: Array) -> Array:
    """For each of `count` owners that has entries, the index of its first greatest."""
    greatest, first = np.full(count, -np.inf), np.full(count, len(owners))
    np.maximum.at(greatest, owners, values.astype(np.float64, copy=False))
    tied = np.flatnonzero(values == greatest[owners])
    np.minimum.at(first, owners[tied], tied)
    return first[first < len(owners)]
