"""Distances between zero-padded patterns and their own copies, swept over every shift.

Each takes int64 or float64 of shape (items, channels, *pixels) and the largest shift per axis,
`reach`, and returns (items, shifts) with the shifts in row-major order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Shape, place_of
from gpuweyl.discrepancy import histograms
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.discrepancy.patterns import blocks


def discrepancies(values: Array, reach: Shape, kind: str) -> Array:
    xp, ndim = place_of(values).xp, len(reach)
    # Summing commutes with shifting, so one integral image serves every shift. It is constant
    # beyond the frame.
    sums = _pad(partial_sums(values, ndim), reach, repeat_edge=True)
    return _over_differences(sums, reach, lambda d: xp.sum(norm_of_sums(d, kind, ndim), axis=1))


def correlation_distances(values: Array, reach: Shape) -> Array:
    place = place_of(values)
    xp, item_axes = place.xp, tuple(range(1, values.ndim))
    values = place.cast(values, "float64")
    # Scaled so that the squares neither overflow nor vanish.
    values = values / _divisor(xp.max(xp.abs(values), axis=item_axes, keepdims=True))
    axes = (1, *range(3, values.ndim + 1))
    # 1 - <f, g> / <f, f> equals |f - g|² / (2 <f, f>), which does not cancel.
    squares = _over_differences(_pad(values, reach), reach, lambda d: xp.sum(d * d, axis=axes))
    return squares / _divisor(2 * xp.sum(values * values, axis=item_axes))[:, None]


def lp_distances(values: Array, reach: Shape, p: float) -> Array:
    place = place_of(values)
    xp, axes = place.xp, (1, *range(3, values.ndim + 1))

    def norm(difference: Array) -> Array:
        sizes = xp.abs(place.cast(difference, "float64"))
        if p == 1:
            return xp.sum(sizes, axis=axes)
        peak = xp.max(sizes, axis=axes, keepdims=True)
        if p == math.inf:
            return xp.squeeze(peak, axis=axes)
        # Scaled so that the powers neither overflow nor vanish.
        powers = xp.sum((sizes / _divisor(peak)) ** p, axis=axes)
        return xp.squeeze(peak, axis=axes) * powers ** (1 / p)

    return _over_differences(_pad(values, reach), reach, norm)


def histogram_distances(values: Array, reach: Shape, measure: str, bins: int) -> Array:
    place = place_of(values)
    xp, lead, frame = place.xp, values.shape[:2], values.shape[2:]
    distance = (
        histograms.bhattacharyya_distance
        if measure == "bhattacharyya"
        else histograms.information_distance
    )
    codes = histograms.quantise(_pad(values, reach), bins, len(reach))
    windows = _window_reader(codes, frame)
    starts = _flat_indices(codes, (np.arange(2 * r, -1, -1) for r in reach))
    count = starts.shape[0]
    fixed = windows(starts[count // 2 : count // 2 + 1])
    result = place.empty((lead[0], count), "float64")
    for run in blocks(place, count, math.prod(lead) * max(math.prod(frame), bins)):
        result[:, run] = xp.mean(distance(fixed, windows(starts[run]), bins), axis=1)
    return result


def _over_differences(padded: Array, reach: Shape, norm: Callable[[Array], Array]) -> Array:
    """Apply `norm` to pattern minus copy, given as (items, channels, shifts, *window)."""
    place = place_of(padded)
    xp, lead = place.xp, padded.shape[:2]
    # The window starts with whichever of the two comes first, so it holds both at every shift.
    window = tuple(size - r for size, r in zip(padded.shape[2:], reach, strict=True))
    windows = _window_reader(padded, window)
    starts = _flat_indices(padded, (r - np.arange(-r, r + 1).clip(0) for r in reach))
    opposite = xp.flip(starts)
    # The opposite shift only swaps pattern and copy, so half of the shifts suffice.
    count = starts.shape[0] // 2 + 1
    half = xp.concat(
        [
            norm(xp.reshape(windows(opposite[run]) - windows(starts[run]), (*lead, -1, *window)))
            for run in blocks(place, count, math.prod(lead) * math.prod(window))
        ],
        axis=1,
    )
    return xp.concat([half, xp.flip(half[:, : count - 1], axis=1)], axis=1)


def _window_reader(padded: Array, window: Shape) -> Callable[[Array], Array]:
    """A function from flat start indices to an array of (items, channels, starts, pixels)."""
    xp, lead = place_of(padded).xp, padded.shape[:2]
    flat = xp.reshape(padded, (*lead, -1))
    pixels = _flat_indices(padded, map(np.arange, window))

    def read(starts: Array) -> Array:
        indices = xp.reshape(starts[:, None] + pixels, (-1,))
        return xp.reshape(xp.take(flat, indices, axis=2), (*lead, starts.shape[0], -1))

    return read


def _flat_indices(padded: Array, lines: Iterable[Any]) -> Array:
    """The flat index into one channel of every combination of per-axis indices."""
    flat = np.ravel_multi_index(np.ix_(*lines), padded.shape[2:])
    return place_of(padded).upload(np.ravel(flat), "int64")


def _pad(array: Array, reach: Shape, *, repeat_edge: bool = False) -> Array:
    xp = place_of(array).xp
    for axis, width in enumerate(reach, start=2):
        shape = (*array.shape[:axis], width, *array.shape[axis + 1 :])
        last = array[(*[slice(None)] * axis, slice(-1, None), ...)]
        # An integral image starts with zeros, so only its far edge needs repeating.
        before = xp.broadcast_to(xp.zeros_like(last), shape)
        after = xp.broadcast_to(last, shape) if repeat_edge else before
        array = xp.concat([before, array, after], axis=axis)
    return array


def _divisor(scale: Array) -> Array:
    xp = place_of(scale).xp
    return xp.where(scale > 0, scale, xp.ones_like(scale))
