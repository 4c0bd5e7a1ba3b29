"""Pick and replace the items of a batch, by indices that are on the host."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place


def rows(place: Place, array: Array, indices: Host) -> Array:
    if place.xp is np:
        return array.take(indices, 0)
    return place.xp.take(array, place.upload(indices), axis=0)


def merged(place: Place, whole: Array, indices: Host, part: Array) -> Array:
    """`whole` with the rows at the ascending `indices` replaced; the API has no scatter."""
    count = whole.shape[0]
    if len(indices) == count:
        return part
    order = np.arange(count)
    order[indices] = count + np.arange(len(indices))
    return rows(place, place.xp.concat([whole, part]), order)


def picked(place: Place, items: Array, indices: list[int]) -> Array:
    """Those items, as a view where they are in a row."""
    if indices == list(range(indices[0], indices[-1] + 1)):
        return items[indices[0] : indices[-1] + 1, ...]
    return place.xp.take(items, place.upload(indices), axis=0)


def ranks(owners: Host) -> Host:
    """Each one's place among its equals in a sorted array."""
    return np.arange(len(owners)) - owners.searchsorted(owners)
