"""Check images, and bring each to a standard brightness and contrast."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, adopt, numpy_dtype, require_finite
from gpuweyl._backend.layout import require_layout

SMALLEST = 32  # pixels on a side that one S2 unit sees
_LUMA = 0.299, 0.587, 0.114
_EXTREMES = 0.002, 0.998


class Pictures(NamedTuple):
    """Stacks of (items, channels, height, width), whose items in turn fill `batch`."""

    place: Place
    stacks: list[Array]
    batch: Shape


def as_pictures(name: str, images: Any, ndim: int, channel_axis: int | None) -> Pictures:
    if ndim != 2:
        raise ValueError(f"ndim is {ndim!r}, but the filters are two-dimensional; pass 2")
    listed = isinstance(images, list | tuple) and _stay_apart(images)
    named = {f"{name}[{i}]": image for i, image in enumerate(images)} if listed else {name: images}
    place, arrays = adopt(**named)
    stacks = []
    for label, array in zip(named, arrays, strict=True):
        if array.ndim < 2:
            raise ValueError(f"{label} has shape {array.shape}; pass images with two axes each")
        layout = require_layout(label, tuple(array.shape), 2, channel_axis)
        if listed and layout.batch:
            raise ValueError(f"{label} has shape {array.shape}; list single images")
        if layout.channels not in (1, 3, 4):
            raise ValueError(f"{label} has {layout.channels} channels; pass grey, RGB or RGBA")
        if min(layout.spatial) < SMALLEST:
            raise ValueError(
                f"{label} has {layout.spatial} pixels, which is smaller than the filters; "
                f"pass at least {SMALLEST} on each side"
            )
        require_finite(label, array)
        stacks.append(layout.arrange(place, array))
    return Pictures(place, stacks, (len(stacks),) if listed else layout.batch)


def _stay_apart(images: Sequence[Any]) -> bool:
    """Whether NumPy cannot stack them: they differ in size, or are another library's arrays."""
    foreign = any(hasattr(one, "__dlpack__") and not isinstance(one, np.ndarray) for one in images)
    return foreign or len({tuple(getattr(one, "shape", ())) for one in images}) > 1


def standardised(place: Place, stack: Array) -> Array:
    """Grey float32 images with mean 0 and, unless they are flat, variance 1."""
    xp = place.xp
    values = _from_zero_to_one(place, stack[:, : min(3, stack.shape[1]), ...])
    grey = values[:, 0, ...]
    if values.shape[1] == 3:
        grey = sum(values[:, i, ...] * share for i, share in enumerate(_LUMA))
    grey = place.reshape(grey, (grey.shape[0], -1))
    # A few hot pixels must not set the contrast.
    ends = quantiles(place, grey, _EXTREMES)
    low, high = ends[:, :1], ends[:, 1:]
    reach = xp.where(high > low, high - low, 1.0)
    grey = xp.minimum(xp.maximum(grey, low - reach), high + reach)
    grey = place.cast((grey - low) / reach, "float32")
    grey -= xp.mean(grey, axis=1, keepdims=True)
    spread = xp.sqrt(xp.mean(grey * grey, axis=1, keepdims=True))
    grey /= xp.where(spread > 0, spread, 1.0)
    return place.reshape(grey, (-1, *stack.shape[2:]))


def _from_zero_to_one(place: Place, stack: Array) -> Array:
    xp, axes, dtype = place.xp, (1, 2, 3), numpy_dtype(stack)
    if dtype.kind in "iu" and dtype.itemsize == 8:
        # float64 would round away the detail on a large offset. Wrapping subtraction is exact.
        least = xp.min(stack, axis=axes, keepdims=True)
        stack = place.cast(stack, "uint64") - place.cast(least, "uint64")
    exact = "float32" if dtype.itemsize <= 2 else "float64"
    values = place.cast(stack, exact) * 0.5  # so that no difference overflows
    values -= xp.min(values, axis=axes, keepdims=True)
    span = xp.max(values, axis=axes, keepdims=True)
    return values / xp.where(span > 0, span, 1.0)


def quantiles(place: Place, rows: Array, shares: Sequence[float]) -> Array:
    ranks = place.upload(np.multiply(shares, rows.shape[1]), np.int64)
    return place.xp.take(place.xp.sort(rows, axis=1, stable=False), ranks, axis=1)
