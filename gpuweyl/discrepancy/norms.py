"""Integral images, and the three discrepancy norms that are read from them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

from gpuweyl._backend.arrays import Array, Namespace, Shape, place_of

KINDS = ("integral", "corner", "box")


def partial_sums(x: Array, ndim: int) -> Array:
    """The integral image, with leading zeros, of the last `ndim` axes of int64 or float64 `x`."""
    xp = place_of(x).xp
    for axis in range(x.ndim - ndim, x.ndim):
        x = xp.cumulative_sum(x, axis=axis, include_initial=True)
    return x


def norm_of_sums(sums: Array, kind: str, ndim: int) -> Array:
    """The norm of the pixels behind an integral image; leading axes are a batch.

    Entries are only differenced, so the first lines need not be zero: a block cut from a larger
    integral image gives that block's norm. Any subset of the grid lines that keeps the first and
    the last gives a lower bound.
    """
    xp = place_of(sums).xp
    batch, grid = sums.shape[:-ndim], sums.shape[-ndim:]
    count = math.prod(batch)
    if count > max(grid):
        # Reductions along short rows are slow, so let the batch be the contiguous axis.
        moved = xp.permute_dims(sums, (*range(len(batch), sums.ndim), *range(len(batch))))
        sums = xp.reshape(xp.reshape(moved, (-1,)), (*grid, count))
        axes = tuple(range(ndim))
    else:
        axes = tuple(range(len(batch), sums.ndim))
    # Both methods are cheapest along their last axis, so that should be the longest.
    axes = tuple(sorted(axes, key=lambda axis: sums.shape[axis]))
    if kind == "box":
        return xp.reshape(_largest_box(xp, sums, axes), batch)
    extremes = _corner_extremes(xp, sums, axes)
    norms = (high - low if kind == "integral" else xp.maximum(high, -low) for low, high in extremes)
    return xp.reshape(functools.reduce(xp.maximum, norms), batch)


def _corner_extremes(xp: Namespace, sums: Array, axes: Shape) -> Iterator[tuple[Array, Array]]:
    """The least and greatest partial sum from each corner, up to a common sign."""
    *outer, inner = axes
    for strips in _from_both_ends(sums, tuple(outer)):
        # The two corners on a row differ by a constant along it, so one scan serves both.
        low = xp.min(strips, axis=inner, keepdims=True)
        high = xp.max(strips, axis=inner, keepdims=True)
        for end in _ends(strips, inner):
            yield (
                xp.min(low - end, axis=axes, keepdims=True),
                xp.max(high - end, axis=axes, keepdims=True),
            )


def _from_both_ends(sums: Array, axes: Shape) -> Iterator[Array]:
    """The sums measured from the first or the last line of each axis, in every combination."""
    if not axes:
        yield sums
        return
    for end in _ends(sums, axes[0]):
        yield from _from_both_ends(sums - end, axes[1:])


def _largest_box(xp: Namespace, sums: Array, axes: Shape) -> Array:
    axis, rest = axes[0], axes[1:]
    if not rest:
        return xp.max(sums, axis=axis, keepdims=True) - xp.min(sums, axis=axis, keepdims=True)
    # Taking the slabs one first line at a time keeps every temporary within the input's size.
    stop = sums.shape[axis]
    slabs = (
        _lines(sums, axis, first + 1, stop) - _lines(sums, axis, first, first + 1)
        for first in range(stop - 1)
    )
    norms = (xp.max(_largest_box(xp, slab, rest), axis=axis, keepdims=True) for slab in slabs)
    return functools.reduce(xp.maximum, norms)


def _ends(array: Array, axis: int) -> tuple[Array, Array]:
    size = array.shape[axis]
    return _lines(array, axis, 0, 1), _lines(array, axis, size - 1, size)


def _lines(array: Array, axis: int, start: int, stop: int) -> Array:
    return array[(*[slice(None)] * axis, slice(start, stop), ...)]
