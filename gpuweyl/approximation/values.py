"""List an image's distinct values or colours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._kernels.levels.cpu_groups import equal_rows
from gpuweyl.approximation.histograms import as_keys, histograms


@dataclass(frozen=True)
class Values:
    """The distinct rows of some pixels."""

    distinct: Array  # (values, channels) in the image's dtype, on the host
    counts: Array  # float64, on the host
    index: Array  # each pixel's row of `distinct`, flat on the device; None if it has its own


def centred(rows: Array) -> Array:
    """Host (rows, channels) as C-ordered float64, less a median, so that no offset cancels."""
    sample = np.sort(rows[:: len(rows) // 64 + 1], axis=0)
    return differences(rows, sample[len(sample) // 2])


def differences(values: Array, others: Array, out: Array = None) -> Array:
    """`values - others` as float64. 64-bit integers are subtracted before they are rounded."""
    if values.dtype.kind == "f" or values.dtype.itemsize < 8:
        return np.subtract(values, others, out, dtype=np.float64, order="C")
    sizes = np.maximum(values, others).view(np.uint64) - np.minimum(values, others).view(np.uint64)
    return np.multiply(np.where(values < others, -1.0, 1.0), sizes, out, order="C")


def distinct_values(place: Place, pixels: Array, *, any_order: bool = False) -> Values:
    """The values of (pixels, channels), rising by the first channel and then by the next.

    `any_order` spares the sorting. Only the distinct values and their counts come to the host.
    """
    if pixels.shape[1] == 1 and (keys := as_keys(place, pixels.T)) is not None:
        levels, counts, _ = histograms(place, pixels.T, keys)
        numbers = np.zeros(keys.span, np.int32)
        numbers[differences(levels, keys.least).astype(np.intp)] = np.arange(len(levels))
        index = place.xp.take(place.upload(numbers), keys.keys[0, :])
        return Values(levels[:, None], counts, index)
    if place.target == "cpu":
        return _hashed(pixels, any_order)
    return _searched(place, pixels) if pixels.shape[1] == 1 else _of_channels(place, pixels)


def _hashed(pixels: Array, any_order: bool) -> Values:
    distinct, counts, numbers = equal_rows(pixels)
    if any_order:
        return Values(distinct, counts, numbers)
    order = _rising(distinct)
    ranks = np.empty(len(order), numbers.dtype)
    ranks[order] = np.arange(len(order))
    return Values(distinct.take(order, axis=0), counts.take(order), ranks.take(numbers))


def _rising(rows: Array) -> Array:
    """The order of distinct rows. Later channels are sorted only where the earlier ones tie."""
    order, tied, width = np.argsort(rows[:, 0]), np.arange(len(rows)), 1
    heads = rows[:, :1].take(order, axis=0)
    while len(tied) and width < rows.shape[1]:
        equal = (heads[1:] == heads[:-1]).all(axis=1)
        tied, width = tied[np.append(equal, False) | np.append(False, equal)], 3 * width
        heads = rows.take(order[tied], axis=0)[:, :width]
        by_head = np.lexsort(heads.T[::-1])
        order[tied], heads = order[tied[by_head]], heads.take(by_head, axis=0)
    return order


def _searched(place: Place, pixels: Array) -> Values:
    levels, counts, _ = histograms(place, pixels.T, None)
    dtype = np.uint8 if levels.dtype == bool else levels.dtype
    index = place.xp.searchsorted(place.upload(levels, dtype), place.cast(pixels[:, 0], dtype))
    return Values(levels[:, None], counts, index)


def _of_channels(place: Place, pixels: Array) -> Values:
    """The channels' ranks are the digits of one key, which is ranked in turn when it is full."""
    keys, span = place.full(pixels.shape[0], 0, np.int64), 1
    for channel in range(pixels.shape[1]):
        digits = distinct_values(place, pixels[:, channel : channel + 1])
        if span * len(digits.counts) >= 2**63:
            keys = place.xp.unique_inverse(keys).inverse_indices  # NumPy and CuPy both sort them
            if (span := int(place.xp.max(keys)) + 1) == pixels.shape[0]:
                break  # all pixels differ already
        keys = keys * len(digits.counts) + place.cast(digits.index, np.int64)
        span *= len(digits.counts)
    _, firsts, numbers, counts = place.xp.unique_all(keys)
    distinct = to_host(place.xp.take(pixels, firsts, axis=0))
    return Values(distinct, to_host(counts).astype(np.float64), numbers)
