"""Frames with NaN or infinity where a mask excuses it."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, numpy_dtype, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration import pyramids
from gpuweyl.registration.references import Settings


def mended(place: Place, frames: Array) -> tuple[Array, Array | None]:
    """(count, channels, *spatial) with the holes filled in, and the holes as float32, if any."""
    xp, axes = place.xp, tuple(range(1, frames.ndim - 1))
    if numpy_dtype(frames).kind != "f" or xp.all(finite := xp.all(xp.isfinite(frames), axis=1)):
        return frames, None
    weight = place.cast(finite, "float32")
    grey = xp.where(finite, xp.sum(place.cast(frames, "float64"), axis=1), 0.0)
    grey -= xp.sum(grey, axis=axes, keepdims=True) / xp.sum(weight, axis=axes, keepdims=True)
    grey = grey * weight
    grey = place.cast(grey / xp.max(xp.abs(grey), axis=axes, keepdims=True), "float32")
    return pyramids.filled(place, grey, weight)[:, None, ...], 1 - weight


def masked(place: Place, holes: Array, choices: Host, matrices: Array, settings: Settings) -> Host:
    """Whether the mask excludes all of each frame's holes, as they lie or once it is aligned."""
    xp, mask, count = place.xp, place.upload(settings.mask), len(choices)
    pairs = place.upload(np.column_stack([choices[:, 0], np.arange(count)]))
    transforms = Transforms(matrices, None, not settings.turning)
    views = [launch.warp(place, holes, transforms, pairs, mask.shape, taps=1, fill=0)]
    if holes.shape[1:] == mask.shape:
        views.append(xp.take(holes, pairs[:, 0], axis=0))
    used = (place.reshape((view > 0) & mask, (count, -1)) for view in views)
    return np.asarray(~np.all([to_host(xp.any(each, axis=1)) for each in used], axis=0))
