"""Grey, ever smaller copies of the frames, and the reference prepared for comparing with them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, numpy_dtype
from gpuweyl._kernels.resampling import launch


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


def to_full_size(factors: Array) -> Array:
    """The matrix from the pixels of a level, shrunk by these factors, to those of level 0."""
    matrix = np.diag([*factors, 1.0])
    matrix[:-1, -1] = (factors - 1) / 2
    return matrix


def to_grey(place: Place, values: Array) -> Array:
    """(count, channels, *spatial) as the channels' sum, in a dtype that the kernels read."""
    xp, dtype = place.xp, numpy_dtype(values)
    if dtype.itemsize > 4 or (dtype.itemsize == 4 and dtype.kind != "f"):
        # float32 has neither the digits for a large offset nor the range for tiny values.
        values, axes = place.cast(values, "float64"), tuple(range(1, values.ndim))
        low = xp.min(values, axis=axes, keepdims=True)
        values = (values - low) / (xp.max(values, axis=axes, keepdims=True) - low + 1e-300)
    if values.shape[1] == 1 and dtype in launch.READABLE:
        return values[:, 0, ...]
    total = place.cast(values[:, 0, ...], "float32")
    for channel in range(1, values.shape[1]):
        total = total + place.cast(values[:, channel, ...], "float32")
    return total


def build_frames(place: Place, grey: Array, steps: list[Shape]) -> Frames:
    xp, levels = place.xp, [grey]
    for step in steps:
        levels.append(launch.shrink(place, levels[-1], step))
    # Unlike the smallest level, a sample of the pixels keeps the contrast of fine textures.
    stride = 1 + 2 * (math.prod(grey.shape[1:]) // 2048)
    sample = place.reshape(grey, (grey.shape[0], -1))[:, ::stride]
    small = place.reshape(levels[-1], (grey.shape[0], -1))
    values = xp.concat([place.cast(part, "float64") for part in (sample, small)], axis=1)
    mean, deviation = xp.mean(values, axis=1), xp.std(values, axis=1)
    usable = deviation > 1e-30
    scalings = xp.stack([xp.where(usable, mean, 0.0), 1 / xp.where(usable, deviation, 1.0)], axis=1)
    return Frames(levels, place.cast(scalings, "float32"), usable)


def normalised(place: Place, images: Array, scalings: Array) -> Array:
    """With each one's offset and gain applied, as float32; zero where they are not finite."""
    offset, gain = (place.reshape(scalings[:, i], (-1, *[1] * (images.ndim - 1))) for i in (0, 1))
    result = place.xp.astype(images, place.xp.float32)
    result -= offset
    result *= gain
    return (
        place.xp.where(place.xp.isfinite(result), result, 0.0)
        if numpy_dtype(images).kind == "f"
        else result
    )


def clip(place: Place, values: Array, low: float, high: float) -> Array:
    """array-api-compat's own assigns through boolean masks, which makes CuPy wait for the GPU."""
    if place.xp is np:
        return values.clip(low, high)
    return place.xp.minimum(place.xp.maximum(values, low), high)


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
