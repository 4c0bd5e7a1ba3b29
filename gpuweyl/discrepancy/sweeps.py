"""Distances between zero-padded patterns and their own copies, swept over every shift.

Each takes int64 or float64 of shape (items, channels, *pixels) and the largest shift per axis,
`reach`, and returns (items, shifts) with the shifts in row-major order.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Shape, place_of
from gpuweyl._backend.fourier import fast_length, fft_module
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
    place, (values, _) = place_of(values), _near_one(values)
    xp, fft, axes = place.xp, fft_module(place), tuple(range(2, values.ndim))
    # Padded so that no shift wraps round, and to at least a pair of samples.
    lengths = [fast_length(max(n + r, 2)) for n, r in zip(values.shape[2:], reach, strict=True)]
    spectrum = fft.rfftn(values, s=lengths, axes=axes)
    power = xp.sum(spectrum * xp.conj(spectrum), axis=1, keepdims=True)
    products = fft.irfftn(power, s=lengths, axes=axes)
    shifts = _flat_indices(
        products, (np.arange(-r, r + 1) % n for r, n in zip(reach, lengths, strict=True))
    )
    products = xp.reshape(products, (values.shape[0], -1))
    energy = products[:, :1]
    return xp.maximum(energy - xp.take(products, place.upload(shifts), axis=1), 0.0) / _divisor(
        energy
    )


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

    if p == 2:  # no shift's differences are all tiny, so one scale serves every shift
        values, scale = _near_one(values)
        squares = _over_differences(_pad(values, reach), reach, lambda d: xp.sum(d * d, axis=axes))
        return xp.sqrt(squares) * xp.reshape(scale, (-1, 1))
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
    count, rows = len(starts), (*lead, -1, math.prod(frame))
    fixed = xp.reshape(windows(starts[count // 2 : count // 2 + 1]), rows)
    result = place.empty((lead[0], count), "float64")
    for run in blocks(place, count, math.prod(lead) * max(math.prod(frame), bins)):
        result[:, run] = xp.mean(
            distance(fixed, xp.reshape(windows(starts[run]), rows), bins), axis=1
        )
    return result


def _over_differences(padded: Array, reach: Shape, norm: Callable[[Array], Array]) -> Array:
    """Apply `norm` to pattern minus copy, given as (items, channels, shifts, *window)."""
    place = place_of(padded)
    xp, lead = place.xp, padded.shape[:2]
    # The window starts with whichever of the two comes first, so it holds both at every shift.
    window = tuple(size - r for size, r in zip(padded.shape[2:], reach, strict=True))
    windows = _window_reader(padded, window)
    starts = _flat_indices(padded, (r - np.arange(-r, r + 1).clip(0) for r in reach))
    opposite = starts[::-1]
    # The opposite shift only swaps pattern and copy, so half of the shifts suffice.
    count = len(starts) // 2 + 1
    half = xp.concat(
        [
            norm(windows(opposite[run]) - windows(starts[run]))
            for run in blocks(place, count, math.prod(lead) * math.prod(window))
        ],
        axis=1,
    )
    return xp.concat([half, xp.flip(half[:, : count - 1], axis=1)], axis=1)


def _window_reader(padded: Array, window: Shape) -> Callable[[Array], Array]:
    """A function from flat starts on the host to an array of (items, channels, starts, *window)."""
    place, lead = place_of(padded), padded.shape[:2]
    xp, flat = place.xp, place.reshape(padded, (*lead, -1))
    pixels = functools.cache(lambda: place.upload(_flat_indices(padded, map(np.arange, window))))

    def read(starts: Array) -> Array:
        if len(starts) == 1:  # large windows come one at a time, and need no copy
            corner = map(int, np.unravel_index(starts[0], padded.shape[2:]))
            box = (slice(at, at + size) for at, size in zip(corner, window, strict=True))
            return padded[(slice(None), slice(None), None, *box)]
        indices = xp.reshape(place.upload(starts)[:, None] + pixels(), (-1,))
        return xp.reshape(xp.take(flat, indices, axis=2), (*lead, -1, *window))

    return read


def _flat_indices(padded: Array, lines: Iterable[Any]) -> np.ndarray[Any, Any]:
    """The flat index into one channel of every combination of per-axis indices."""
    return np.ravel(np.ravel_multi_index(np.ix_(*lines), padded.shape[2:]))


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


def _near_one(values: Array) -> tuple[Array, Array]:
    """Each item as float64 whose squares neither overflow nor vanish, and its divisor."""
    place = place_of(values)
    xp, values = place.xp, place.cast(values, "float64")
    scale = _divisor(xp.max(xp.abs(values), axis=tuple(range(1, values.ndim)), keepdims=True))
    return values / scale, scale


def _divisor(scale: Array) -> Array:
    xp = place_of(scale).xp
    return xp.where(scale > 0, scale, xp.ones_like(scale))
