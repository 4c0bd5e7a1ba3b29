"""What the functions on fringe images share: spectra and filters."""

from __future__ import annotations

import math

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape
from gpuweyl._backend.fourier import fast_length, fft_module
from gpuweyl.oct.inputs import exact_float

LEAST_SIDE = 16
TINY = 1e-30
_SLOWEST = 4  # cycles across the image; what is much slower counts as lighting


def standardised(place: Place, image: Array) -> tuple[Array, Array, Array]:
    """A float32 image in [-1, 1] with mean 0, and the offset and scale that restore it."""
    xp = place.xp
    image = place.cast(image, exact_float(image))
    corner = image[0, 0]
    image = image - corner  # so that a flat image becomes exactly 0
    mean = xp.mean(image)
    image -= mean
    scale = xp.max(xp.abs(image))
    return place.cast(image / xp.where(scale > 0, scale, 1.0), np.float32), corner + mean, scale


def frequencies(place: Place, shape: Shape) -> tuple[Array, Array]:
    """Cycles per pixel down the rows and along the columns, ready to broadcast."""
    down, along = (place.upload(np.fft.fftfreq(n), np.float32) for n in shape)
    return down[:, None], along[None, :]


def fringe_power(place: Place, image: Array) -> Array:
    """The power spectrum of a padded, standardised image, without its lighting and its noise."""
    xp, (height, width) = place.xp, image.shape
    rows, columns = (place.upload(np.hanning(n + 2)[1:-1], np.float32) for n in image.shape)
    window = rows[:, None] * columns
    image = (image - xp.sum(image * window) / xp.sum(window)) * window
    image, shape = place.cast(image, np.complex64), padded_shape(image.shape, 0)
    power = xp.abs(fft_module(place).fftn(image, s=shape, axes=(0, 1))) ** 2
    ranked = xp.sort(place.reshape(power[::3, ::3], (-1,)), stable=False)
    power = xp.clip(power - 20 * ranked[ranked.shape[0] // 2], min=0.0)
    down, along = frequencies(place, shape)
    fast = ((down * height) ** 2 + (along * width) ** 2) / _SLOWEST**2
    fast = (fast * fast) ** 2
    return power * (fast / (1 + fast))


def padded_shape(shape: Shape, reach: float) -> Shape:
    """With room for a filter of that reach, so that it does not wrap around."""
    return tuple(fast_length(n + min(n, math.ceil(reach))) for n in shape)


def filtered(place: Place, image: Array, response: Array) -> Array:
    """Convolve, with zeros outside. The even `response` is given on the padded shape."""
    fft, shape, axes = fft_module(place), response.shape, (0, 1)
    if place.xp.isdtype(image.dtype, "complex floating"):
        out = fft.ifftn(fft.fftn(image, s=shape, axes=axes) * response)
    else:
        half = fft.rfftn(image, s=shape, axes=axes) * response[:, : shape[1] // 2 + 1]
        out = fft.irfftn(half, s=shape, axes=axes)
    return out[: image.shape[0], : image.shape[1]]


def gaussian_response(place: Place, shape: Shape, sigma: float) -> Array:
    down, along = (np.exp(-2 * (np.pi * sigma * np.fft.fftfreq(n)) ** 2) for n in shape)
    # Subnormal numbers would slow the transforms down.
    down, along = (place.upload(gain * (gain > 1e-15), np.float32) for gain in (down, along))
    return down[:, None] * along
