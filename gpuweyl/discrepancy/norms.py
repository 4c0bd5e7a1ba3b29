"""Integral images, and the three discrepancy norms that are read from them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

from gpuweyl._backend.arrays import Array, Namespace, Shape, adopt, numpy_dtype, place_of
from gpuweyl._backend.checks import require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.sums import launch
from gpuweyl.discrepancy.patterns import Patterns, as_patterns, blocks

KINDS = ("integral", "corner", "box")


@on_input_device
def integral_image(x: Array, *, ndim: int | None = None, channel_axis: int | None = None) -> Array:
    """Sum the pixels before each grid point.

    In 2-D, ``result[i, j]`` is ``x[:i, :j].sum()``, so the first row and column are zero.

    Parameters
    ----------
    x : array of shape (..., *spatial)
        Booleans, integers or floats. Leading axes are a batch.
    ndim : int, optional
        The number of spatial axes. Required when `x` has more than two, channels aside.
    channel_axis : int, optional
        The axis of colour channels. Each is summed apart, and the axis stays where it is.

    Returns
    -------
    array
        One longer than `x` along each spatial axis: exact int64 for booleans and integers,
        float64 for floats.

    Raises
    ------
    ValueError
        If `x` is empty, is not finite, or is large enough to overflow the result's dtype.

    Examples
    --------
    >>> integral_image([[1, 2], [3, 4]])
    array([[ 0,  0,  0],
           [ 0,  1,  3],
           [ 0,  4, 10]])
    """
    place, (x,) = adopt(x=x)
    xp, patterns = place.xp, _explicit_patterns(x, ndim, channel_axis)
    values, ndim = patterns.values, len(patterns.spatial)
    if place.target == "cpu" and ndim <= 3:  # the kernel needs no temporaries
        sums = partial_sums(values, ndim)
    else:
        grid = (size + 1 for size in patterns.spatial)
        sums = place.empty((*values.shape[:2], *grid), patterns.accumulator)
        for items in blocks(place, patterns.count, patterns.item_size):
            sums[items, ...] = partial_sums(values[items, ...], ndim)
    if channel_axis is None:
        return place.export(xp.reshape(sums, (*patterns.batch, *sums.shape[2:])))
    sums = xp.reshape(sums, (*patterns.batch, *sums.shape[1:]))
    return place.export(xp.moveaxis(sums, len(patterns.batch), int(channel_axis)))


@on_input_device
def discrepancy_norm(
    x: Array, *, kind: str = "integral", ndim: int | None = None, channel_axis: int | None = None
) -> Array:
    """Measure how far the partial sums of an array stray from zero.

    In 1-D this is Weyl's discrepancy, the largest absolute sum over any interval. It is small
    where signs alternate and large where they cluster.

    Parameters
    ----------
    x : array of shape (..., *spatial)
        Booleans, integers or floats. Leading axes are a batch.
    kind : {"integral", "corner", "box"}, optional
        With P the integral image taken from any one corner of `x`, "integral" is the largest
        ``P.max() - P.min()`` and "corner" the largest ``abs(P).max()``. "box" is the largest
        absolute sum over any box; in 2-D it costs O(h²w) where the others cost O(hw). They are
        equations (18), (16) and (15) of [1]_.
    ndim : int, optional
        The number of spatial axes. Required when `x` has more than two, channels aside.
    channel_axis : int, optional
        The axis of colour channels, whose norms are added.

    Returns
    -------
    array of shape (...)
        Exact int64 for booleans and integers, float64 for floats.

    Raises
    ------
    ValueError
        If `x` is empty, is not finite, or is large enough to overflow the result's dtype.

    References
    ----------
    .. [1] B. Moser and T. Hoch, "Misalignment Measure Based on Hermann Weyl's Discrepancy",
           Advances in Knowledge-Based Technologies, Hagenberg, 2008.

    Examples
    --------
    >>> discrepancy_norm([[1, -1, 1, -1, 1, -1], [1, 1, 1, -1, -1, -1]], ndim=1)
    array([1, 3])
    >>> x = [[-1, -1, -1, -1], [-1, 3, 3, -1], [-1, 3, 3, -1], [-1, -1, -1, -1]]
    >>> [int(discrepancy_norm(x, kind=kind)) for kind in ("integral", "corner", "box")]
    [11, 7, 12]
    """
    require_choice("kind", kind, KINDS)
    place, (x,) = adopt(x=x)
    patterns = _explicit_patterns(x, ndim, channel_axis)
    ndim, norms = len(patterns.spatial), place.empty(patterns.count, patterns.accumulator)
    for items in blocks(place, patterns.count, patterns.item_size):
        sums = partial_sums(patterns.values[items, ...], ndim)
        norms[items] = place.xp.sum(norm_of_sums(sums, kind, ndim), axis=1)
    return place.export(place.xp.reshape(norms, patterns.batch))


def partial_sums(x: Array, ndim: int) -> Array:
    """The integral image, with leading zeros, of the last `ndim` axes: int64 or float64."""
    place, axes = place_of(x), range(x.ndim - ndim, x.ndim)
    dtype = "float64" if numpy_dtype(x).kind == "f" else "int64"
    if place.target == "cpu":
        x, axes = launch.integrate(x, min(ndim, 3), dtype), axes[:-3]
    for axis in axes:
        x = place.xp.cumulative_sum(place.cast(x, dtype), axis=axis, include_initial=True)
    return x


def norm_of_sums(sums: Array, kind: str, ndim: int) -> Array:
    """The norm of the pixels behind an integral image; leading axes are a batch.

    Entries are only differenced, so the first lines need not be zero: a block cut from a larger
    integral image gives that block's norm. Any subset of the grid lines that keeps the first and
    the last gives a lower bound.
    """
    place = place_of(sums)
    if place.target == "cpu" and ndim == 2:
        return launch.measure(sums, kind)
    xp, batch, grid = place.xp, sums.shape[:-ndim], sums.shape[-ndim:]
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


def _explicit_patterns(x: Array, ndim: int | None, channel_axis: int | None) -> Patterns:
    axes = x.ndim - (channel_axis is not None)
    if ndim is None and axes > 2:
        colour = channel_axis is None and x.shape[-1] in (3, 4)
        raise ValueError(
            f"x has shape {x.shape}; pass ndim={axes} for a volume or ndim=2 for a batch of images"
            + (", or channel_axis=-1 for colour" if colour else "")
        )
    return as_patterns("x", x, ndim, channel_axis)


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
