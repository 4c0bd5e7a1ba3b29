"""Distances between rows of pixels that depend only on their histograms.

The array API has no bincount, and CuPy's stalls the host, so only NumPy counts without sorting.
"""

from __future__ import annotations

import math

import numpy as np

from gpuweyl._backend.arrays import Array, place_of

MAX_BINS = 2**15  # a pair of bins must fit int32


def quantise(values: Array, bins: int, ndim: int) -> Array:
    """Bin numbers, in equal steps over the smallest range that holds zero and a pattern."""
    place = place_of(values)
    xp, axes = place.xp, tuple(range(values.ndim - ndim, values.ndim))
    values = place.cast(values, "float64")
    low = xp.minimum(xp.min(values, axis=axes, keepdims=True), 0.0)
    span = xp.maximum(xp.max(values, axis=axes, keepdims=True), 0.0) - low
    steps = (values - low) / xp.where(span > 0, span, 1.0) * bins
    return place.cast(xp.minimum(steps, bins - 1.0), "int32")


def bhattacharyya_distance(fixed: Array, moved: Array, bins: int) -> Array:
    """One minus the Bhattacharyya coefficient, for bin numbers along the last axis."""
    xp = place_of(fixed).xp
    overlap = xp.sum(xp.sqrt(_histogram(fixed, bins) * _histogram(moved, bins)), axis=-1)
    return xp.maximum(1 - overlap / fixed.shape[-1], 0.0)


def information_distance(fixed: Array, moved: Array, bins: int) -> Array:
    """One minus the mutual information as a share of the entropy of `fixed`; 0 if it has none."""
    xp, size = place_of(fixed).xp, fixed.shape[-1]
    # Both are entropies times the pixel count; the second is that of fixed, given moved.
    whole = size * math.log(size) - _count_log_count(fixed, bins)
    unexplained = _count_log_count(moved, bins) - _count_log_count(moved * bins + fixed, bins**2)
    # Each is zero or at least 2 log 2, so anything under 1 is rounding.
    share = xp.minimum(unexplained / xp.maximum(whole, 1.0), 1.0)
    return xp.where(unexplained < 1, 0.0, share)


def _count_log_count(codes: Array, bins: int) -> Array:
    """The sum of c log c over the counts c of each row's histogram."""
    place = place_of(codes)
    xp = place.xp
    if bins <= 2 * codes.shape[-1]:
        counts = _histogram(codes, bins)
        return xp.sum(counts * xp.log(xp.maximum(counts, 1.0)), axis=-1)
    # Most bins are empty, so visit the pixels instead: each adds the log of its own bin's count.
    keys = _sorted_keys(codes, bins)
    counts = xp.searchsorted(keys, keys, side="right") - xp.searchsorted(keys, keys)
    return xp.sum(xp.reshape(xp.log(place.cast(counts, "float64")), codes.shape), axis=-1)


def _histogram(codes: Array, bins: int) -> Array:
    place = place_of(codes)
    xp, rows = place.xp, codes.shape[:-1]
    count = math.prod(rows) * bins
    if place.target == "cpu":
        counts = np.bincount(
            (codes + np.arange(0, count, bins).reshape(*rows, 1)).ravel(), None, count
        )
    else:
        counts = xp.diff(xp.searchsorted(_sorted_keys(codes, bins), place.arange(count + 1)))
    return xp.reshape(place.cast(counts, "float64"), (*rows, bins))


def _sorted_keys(codes: Array, bins: int) -> Array:
    """All rows as one ascending sequence, in which row r owns the keys from r * bins."""
    place = place_of(codes)
    xp = place.xp
    rows = xp.sort(xp.reshape(codes, (-1, codes.shape[-1])), axis=-1, stable=False)
    return xp.reshape(rows + place.arange(rows.shape[0])[:, None] * bins, (-1,))
