"""How a pattern compares with a moved copy of itself, by discrepancy and by its rivals."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import (
    Array,
    Shape,
    adopt,
    broadcast_batches,
    first_true,
    numpy_dtype,
    place_of,
)
from gpuweyl._backend.checks import as_integer, require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl.discrepancy import histograms, sweeps
from gpuweyl.discrepancy.norms import KINDS, norm_of_sums, partial_sums
from gpuweyl.discrepancy.patterns import as_patterns, blocks

# Each measure, with the one option that it reads.
_OPTIONS = {
    "discrepancy": "kind",
    "correlation": None,
    "lp": "p",
    "mutual-information": "bins",
    "bhattacharyya": "bins",
}
MEASURES = tuple(_OPTIONS)


@on_input_device
def similarity(
    pattern: Array, other: Array, *, ndim: int | None = None, channel_axis: int | None = None
) -> Array:
    """Score how closely `other` lies on a non-negative pattern, from 0 to 1.

    This is equation (1) of [1]_: ``1 - discrepancy_norm(pattern - other, kind="corner") /
    pattern.sum()``, clipped at 0. It is 1 for equal patterns, and falls to 0 as a copy of
    `pattern` moves clear of it. Only `pattern` sets the scale, so the order matters.

    Parameters
    ----------
    pattern, other : arrays of shape (..., *spatial)
        Non-negative, with the same spatial shape. Leading axes are a batch and broadcast.
    ndim : int, optional
        The number of spatial axes: 2 by default, or 1 if `pattern` has only one axis.
    channel_axis : int, optional
        The axis of colour channels in both. The channels' norms are added, as are their sums.

    Returns
    -------
    array of shape (...), float64

    Raises
    ------
    ValueError
        If a value is negative or not finite, the shapes disagree, or a pattern is all zeros.

    References
    ----------
    .. [1] B. Moser and T. Hoch, "Misalignment Measure Based on Hermann Weyl's Discrepancy",
           Advances in Knowledge-Based Technologies, Hagenberg, 2008.

    Examples
    --------
    >>> moved = [[1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]
    >>> similarity([1, 1, 0, 0, 0], moved)
    array([1. , 0.5, 0. ])
    """
    place, (pattern, other) = adopt(pattern=pattern, other=other)
    xp = place.xp
    first = as_patterns("pattern", pattern, ndim, channel_axis)
    second = as_patterns("other", other, len(first.spatial), channel_axis)
    if first.values.shape[1:] != second.values.shape[1:]:
        raise ValueError(
            f"pattern has shape {pattern.shape} but other has shape {other.shape}; give them the "
            "same channels and spatial size, padding with zeros if need be"
        )
    batch = broadcast_batches(pattern=first.batch, other=second.batch)
    for name, array in (("pattern", pattern), ("other", other)):
        if _has_negatives(array):
            index = first_true(array < 0)
            raise ValueError(
                f"{name} has {float(array[index]):g} at {index}; similarity needs non-negative "
                "values, so compare signed patterns with discrepancy_norm"
            )
    item_axes = tuple(range(1, first.values.ndim))
    if xp.any(blank := ~xp.any(first.values, axis=item_axes)):
        which = list(first_true(xp.reshape(blank, first.batch))) if first.batch else ""
        raise ValueError(
            f"pattern{which} is all zeros, and similarity divides by its sum; "
            "pass a pattern with a positive value"
        )

    ndim, accumulator = len(first.spatial), np.result_type(first.accumulator, second.accumulator)
    # Pairs are gathered a block at a time, since broadcasting them all could take any memory.
    partners = [
        xp.reshape(xp.broadcast_to(xp.reshape(place.arange(side.count), side.batch), batch), (-1,))
        for side in (first, second)
    ]
    scores = place.empty(math.prod(batch), "float64")
    for pairs in blocks(place, math.prod(batch), first.item_size):
        left, right = (
            side.values if side.count == 1 else xp.take(side.values, items[pairs], axis=0)
            for side, items in zip((first, second), partners, strict=True)
        )
        own = place.cast(partial_sums(left, ndim), accumulator)
        sums = place.cast(partial_sums(right, ndim), accumulator) - own
        distance, total = (
            place.cast(xp.sum(channels, axis=1), "float64")
            for channels in (norm_of_sums(sums, "corner", ndim), own[(..., *[-1] * ndim)])
        )
        scores[pairs] = 1 - xp.minimum(distance, total) / total
    return place.export(xp.reshape(scores, batch))


@on_input_device
def misalignment(
    pattern: Array,
    max_shift: int | Sequence[int],
    *,
    measure: str = "discrepancy",
    kind: str | None = None,
    p: float | None = None,
    bins: int | None = None,
    ndim: int | None = None,
    channel_axis: int | None = None,
) -> Array:
    """Measure the distance between a pattern and its own copy, at every shift.

    The pattern is zero outside its frame, as in [1]_. If it is non-negative, the discrepancy
    never falls along a ray from the zero shift. The other measures are there for comparison.

    Parameters
    ----------
    pattern : array of shape (..., *spatial)
        Booleans, integers or floats. Leading axes are a batch.
    max_shift : int or sequence of int
        The largest shift in pixels, for all spatial axes or for each.
    measure : str, optional
        With f the pattern and g its shifted copy:

        - "discrepancy": the discrepancy norm of f - g.
        - "correlation": ``1 - sum(f * g) / sum(f * f)``.
        - "lp": the Lp norm of f - g.
        - "mutual-information": ``1 - I(f, g) / I(f, f)``.
        - "bhattacharyya": one minus the Bhattacharyya coefficient of their histograms.

        The first three cover all of f and g. Histograms cover the pattern's frame, which g
        leaves as zeros enter. Where a divisor is zero the result is 0.
    kind : {"integral", "corner", "box"}, optional
        The norm for "discrepancy", by default "integral"; see `discrepancy_norm`.
    p : float, optional
        The exponent for "lp", from 1 to infinity, by default 2.
    bins : int, optional
        The number of histogram bins, by default 32. They divide the smallest range that holds
        zero and the pattern's values.
    ndim : int, optional
        The number of spatial axes: 2 by default, or all of them if `pattern` has only one or
        `max_shift` lists a value for each.
    channel_axis : int, optional
        The axis of colour channels. "discrepancy" adds the channels' norms, "correlation" and
        "lp" sum over all channels, and the histogram measures take their mean.

    Returns
    -------
    array of shape (..., *(2 * max_shift + 1))
        The value for shift t is at index ``max_shift + t``, where a positive t moves the copy
        to higher indices. Exact int64 for the discrepancy of integers, otherwise float64.

    Raises
    ------
    ValueError
        If `pattern` is empty, not finite or large enough to overflow, or if an option is out of
        range or belongs to another measure.

    References
    ----------
    .. [1] B. Moser and T. Hoch, "Misalignment Measure Based on Hermann Weyl's Discrepancy",
           Advances in Knowledge-Based Technologies, Hagenberg, 2008.

    Examples
    --------
    Correlation takes a shift of two for better than a shift of one. Discrepancy does not.

    >>> misalignment([1, 0, 1], 3, measure="correlation")
    array([1. , 0.5, 1. , 0. , 1. , 0.5, 1. ])
    >>> misalignment([1, 0, 1], 3)
    array([2, 1, 1, 0, 1, 1, 2])
    """
    kind, p, bins = _checked_options(measure, kind, p, bins)
    place, (pattern,) = adopt(pattern=pattern)
    xp = place.xp
    limits = _checked_limits(max_shift)
    axes = pattern.ndim - (channel_axis is not None)
    if ndim is None and isinstance(limits, tuple) and len(limits) == axes:
        ndim = axes
    patterns = as_patterns("pattern", pattern, ndim, channel_axis, copies=2)
    ndim = len(patterns.spatial)
    limits = (limits,) * ndim if isinstance(limits, int) else limits
    if len(limits) != ndim:
        raise ValueError(f"max_shift is {limits} but ndim is {ndim}; pass one value per axis")
    if kind == "box" and not _has_negatives(pattern):
        kind = "corner"  # equal by Lemma 4 of the paper, and far cheaper

    # No measure changes once the copy is clear of the pattern, so further shifts are repeats.
    reach = tuple(map(min, limits, patterns.spatial))
    shifts = tuple(2 * r + 1 for r in reach)
    dtype = patterns.accumulator if measure == "discrepancy" else "float64"
    result = place.empty((patterns.count, math.prod(shifts)), dtype)
    for items in blocks(place, patterns.count, _item_cost(patterns.values, reach, bins)):
        values = place.cast(patterns.values[items, ...], patterns.accumulator)
        if measure == "discrepancy":
            result[items, :] = sweeps.discrepancies(values, reach, kind)
        elif measure == "correlation":
            result[items, :] = sweeps.correlation_distances(values, reach)
        elif measure == "lp":
            result[items, :] = sweeps.lp_distances(values, reach, p)
        else:
            result[items, :] = sweeps.histogram_distances(values, reach, measure, bins)
    result = xp.reshape(result, (patterns.count, *shifts))
    for axis, (limit, r) in enumerate(zip(limits, reach, strict=True), start=1):
        if limit > r:
            nearest = np.clip(np.arange(-limit, limit + 1), -r, r) + r
            result = xp.take(result, place.upload(nearest), axis=axis)
    return place.export(xp.reshape(result, (*patterns.batch, *result.shape[1:])))


def _checked_options(
    measure: str, kind: str | None, p: float | None, bins: int | None
) -> tuple[str, float, int]:
    require_choice("measure", measure, MEASURES)
    for name, value in (("kind", kind), ("p", p), ("bins", bins)):
        if value is not None and name != _OPTIONS[measure]:
            raise ValueError(f"{name}={value!r} has no effect with {measure=}; leave it out")
    kind = "integral" if kind is None else kind
    require_choice("kind", kind, KINDS)
    p = 2 if p is None else p
    if not isinstance(p, numbers.Real):
        raise TypeError(f"p is {p!r}; pass a number")
    if not float(p) >= 1:
        raise ValueError(f"p is {p}; pass a value from 1 to infinity")
    bins = 32 if bins is None else as_integer("bins", bins)
    if not 2 <= bins <= histograms.MAX_BINS:
        raise ValueError(f"bins is {bins}; pass 2 to {histograms.MAX_BINS}")
    return kind, float(p), bins


def _checked_limits(max_shift: Any) -> int | Shape:
    if isinstance(max_shift, tuple | list) or getattr(max_shift, "ndim", 0) > 0:
        return tuple(_checked_limit(limit) for limit in max_shift)
    return _checked_limit(max_shift)


def _checked_limit(limit: Any) -> int:
    if as_integer("max_shift", limit) < 0:
        raise ValueError(f"max_shift has the value {limit}; pass zero or more")
    return int(limit)


def _has_negatives(array: Array) -> bool:
    return numpy_dtype(array).kind in "if" and bool(place_of(array).xp.min(array) < 0)


def _item_cost(values: Array, reach: Shape, bins: int) -> int:
    """The elements in one padded pattern, or in its histograms if those are larger."""
    padded = math.prod(size + 2 * r for size, r in zip(values.shape[2:], reach, strict=True))
    return int(values.shape[1]) * max(padded, bins)
