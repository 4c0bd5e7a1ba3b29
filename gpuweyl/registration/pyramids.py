"""Grey, ever smaller copies of the frames, and the reference prepared for comparing with them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, Shape, contiguous, numpy_dtype
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.launch import to_full_size as to_full_size


class Frames(NamedTuple):
    levels: list[Array]  # (count, *spatial), finest first
    scalings: Array  # each frame's (offset, gain), which bring its values near to unit size
    usable: Array  # False for a frame that is constant or not finite


def choose_steps(shape: Shape, least: int, isotropic: bool) -> list[Shape]:
    """The halvings, along each axis, that leave at least `least` pixels."""
    steps: list[Shape] = []
    while True:
        step = tuple(1 + ((min(shape) if isotropic else size) >= 2 * least) for size in shape)
        if max(step) == 1:
            return steps
        steps.append(step)
        shape = tuple(size // factor for size, factor in zip(shape, step, strict=True))


def bounding_box(mask: Host) -> tuple[Shape, Shape]:
    """The starts and the stops."""
    axes = range(mask.ndim)
    used = [np.flatnonzero(mask.any(tuple(a for a in axes if a != axis))) for axis in axes]
    return tuple(int(line[0]) for line in used), tuple(int(line[-1]) + 1 for line in used)


def to_grey(place: Place, values: Array) -> Array:
    """(count, channels, *spatial) as the channels' sum, in a dtype that the kernels read."""
    xp, dtype = place.xp, numpy_dtype(values)
    if dtype.itemsize > 4 or (dtype.itemsize == 4 and dtype.kind != "f"):
        # float32 has neither the digits for a large offset nor the range for tiny values.
        values, axes = place.cast(values, "float64"), tuple(range(1, values.ndim))
        low = xp.min(values, axis=axes, keepdims=True)
        values = values - low
        values *= 1 / (xp.max(values, axis=axes, keepdims=True) + 1e-300)
    if values.shape[1] == 1 and dtype in launch.READABLE:
        return contiguous(values[:, 0, ...])
    total = place.cast(values[:, 0, ...], "float32")
    for channel in range(1, values.shape[1]):
        total = total + place.cast(values[:, channel, ...], "float32")
    return contiguous(total)


def build_frames(place: Place, grey: Array, steps: list[Shape]) -> Frames:
    xp, levels = place.xp, [grey]
    for step in steps:
        levels.append(launch.shrink(place, levels[-1], step))
    # Unlike the smallest level, a sample of the pixels keeps the contrast of fine textures.
    stride = 1 + 2 * (math.prod(grey.shape[1:]) // 2048)
    sample = place.reshape(grey, (grey.shape[0], -1))[:, ::stride]
    parts = sample, place.reshape(levels[-1], (grey.shape[0], -1))
    values = xp.concat([place.cast(part, "float64") for part in parts], axis=1)
    mean = xp.sum(values, axis=1) / values.shape[1]
    values -= mean[:, None]
    deviation = xp.sqrt(xp.vecdot(values, values) / values.shape[1])
    usable, scalings = deviation > 1e-30, place.empty((grey.shape[0], 2), np.float64)
    scalings[:, 0], scalings[:, 1] = (
        xp.where(usable, mean, 0.0),
        1 / xp.where(usable, deviation, 1.0),
    )
    return Frames(levels, place.cast(scalings, "float32"), usable)


def normalised(place: Place, images: Array, scalings: Array) -> Array:
    """With each one's offset and gain applied, as float32."""
    offset, gain = (place.reshape(scalings[:, i], (-1, *[1] * (images.ndim - 1))) for i in (0, 1))
    return (place.cast(images, "float32") - offset) * gain


def filled(place: Place, weighted: Array, weight: Array) -> Array:
    """Weighted values as means. Those with no weight get their neighbours', or else zero."""
    near, share = (smoothed(with_margin(place, part)) for part in (weighted, weight))
    return place.xp.where(weight > 0, weighted / (weight + 1e-12), near / (share + 1e-6))


def pad(place: Place, images: Array, before: Shape, after: Shape) -> Array:
    """Repeat the edges of (count, *spatial). Negative amounts crop."""
    for axis, (first, last) in enumerate(zip(before, after, strict=True), 1):
        size = images.shape[axis]
        images = place.xp.take(
            images, place.upload(np.arange(-first, size + last).clip(0, size - 1)), axis=axis
        )
    return images


def with_margin(place: Place, images: Array, width: int = 1, after_rows: int = 0) -> Array:
    """Repeat the edges `width` times, and add zeros after each row."""
    sizes = [size + 2 * width for size in images.shape[1:]]
    out = place.full((images.shape[0], *sizes[:-1], sizes[-1] + after_rows), 0, np.float32)
    out[(slice(None), *(slice(width, size - width) for size in sizes))] = images
    for axis, size in enumerate(sizes, 1):
        lead = (slice(None),) * axis
        out[(*lead, slice(0, width), ...)] = _along(out, axis, width, width + 1)
        out[(*lead, slice(size - width, size), ...)] = _along(
            out, axis, size - width - 1, size - width
        )
    return out


def smoothed(images: Array) -> Array:
    """The binomial filter (1, 2, 1) / 4 along each spatial axis, which loses a margin of 1."""
    for axis in range(1, images.ndim):
        middle = _along(images, axis, 1, -1)
        images = _along(images, axis, 0, -2) + _along(images, axis, 2, None)
        images += middle  # in place, because fresh memory costs more than the arithmetic
        images += middle
    images *= 0.25 ** (images.ndim - 1)
    return images


def _along(images: Array, axis: int, start: int, stop: int | None) -> Array:
    return images[(*[slice(None)] * axis, slice(start, stop), ...)]
