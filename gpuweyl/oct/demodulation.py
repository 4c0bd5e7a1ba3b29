"""The phase of phase-shifted or carrier fringes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, adopt, require_finite, to_host
from gpuweyl._backend.checks import as_positive, require_choice
from gpuweyl.oct import planes
from gpuweyl.oct.inputs import exact_float, host_vector, in_pieces, map_images, require_images

_BANDWIDTH = 0.7
_PASSES = 3
_LEAST_FRINGES = 3
_LEAST_SHARE = 0.7  # of the power, for the two sidebands; square fringes have 0.81


@dataclass(frozen=True)
class Fringes:
    """The terms of `background + amplitude * cos(phase + reference)`, each (..., rows, columns).

    The phase is wrapped to [−π, π], and means nothing where the amplitude is near 0. The reference
    is a frame's shift, or 2π (row, column) · `carrier`. The carrier (..., 2) is in cycles per
    pixel, and None for shifted frames.
    """

    phase: Array
    amplitude: Array
    background: Array
    carrier: Array | None = None


@cuda.on_input_device
def demodulate(
    fringes: Array, *, shifts: Any = None, carrier: Any = None, bandwidth: float | None = None
) -> Fringes:
    """Recover the phase of frames (..., k, rows, columns), or of one image with carrier fringes.

    Parameters
    ----------
    shifts
        The k phase shifts in radians, at least three. By default frame j has 2πj / k.
    carrier
        Cycles per pixel (down the rows, along the columns), or "auto", which a 2-D image implies.
        With it, leading axes are a batch. "auto" takes the mean tilt of the phase for part of the
        carrier, and makes the larger component positive, which decides the phase's sign.
    bandwidth
        How far the local frequency may stray from the carrier, as a fraction of it, 0.7 by
        default. Less removes more noise.

    Examples
    --------
    >>> frames = 5 + 2 * np.cos(1 + np.arange(4) * np.pi / 2).reshape(4, 1, 1)
    >>> demodulate(frames).phase.round(6)
    array([[1.]])
    """
    place, (fringes,) = adopt(fringes=fringes)
    if carrier is not None and shifts is not None:
        raise ValueError("shifts and carrier are both given; pass one of them")
    shifted = carrier is None and (shifts is not None or fringes.ndim > 2)
    require_images("fringes", fringes, 1 if shifted else planes.LEAST_SIDE)
    require_finite("fringes", fringes)
    if shifted:
        if bandwidth is not None:
            raise ValueError(f"bandwidth is {bandwidth}, which needs a carrier; pass one too")
        return _from_shifts(place, fringes, shifts)
    width = _BANDWIDTH if bandwidth is None else as_positive("bandwidth", bandwidth)
    if width > 1:
        raise ValueError(f"bandwidth is {width}; pass a fraction of the carrier, at most 1")
    if isinstance(carrier, str):
        require_choice("carrier", carrier, ("auto",))
        carrier = None
    elif carrier is not None:
        carrier = host_vector("carrier", carrier, 2, "axis")
        if np.abs(carrier).max() >= 0.5 or not _separable(carrier, fringes.shape[-2:]):
            raise ValueError(
                f"carrier is {carrier.tolist()}; pass cycles per pixel between -0.5 and 0.5 "
                f"that put at least {_LEAST_FRINGES} fringes across the image"
            )
    results = map_images(place, lambda image: _from_carrier(place, image, carrier, width), fringes)
    return Fringes(*results)


def _from_shifts(place: Place, frames: Array, shifts: Any) -> Fringes:
    xp, dtype = place.xp, exact_float(frames)
    if frames.ndim < 3 or (count := frames.shape[-3]) < 3:
        raise ValueError(
            f"fringes has shape {frames.shape}; pass at least 3 phase-shifted frames, "
            "or carrier='auto' for images with carrier fringes"
        )
    if shifts is not None:
        shifts = tuple(host_vector("shifts", shifts, count, "frame").tolist())
    fit = place.upload(_least_squares(count, shifts), dtype)
    *batch, _, height, width = frames.shape
    pixels = place.reshape(frames, (-1, count, height * width))
    out = place.empty((3, pixels.shape[0], height * width), dtype)

    def work(items: slice, run: slice) -> None:
        values = place.cast(pixels[items, :, run], dtype)
        mean, cosine, sine = xp.unstack(fit @ (values - values[:, :1, :]), axis=1)
        out[0, items, run], out[1, items, run] = xp.atan2(sine, cosine), xp.hypot(sine, cosine)
        out[2, items, run] = mean + values[:, 0, :]

    def across(items: slice) -> None:
        in_pieces(place, partial(work, items), height * width, count * (items.stop - items.start))

    in_pieces(place, across, pixels.shape[0], count * height * width)
    return Fringes(*map(place.export, xp.unstack(place.reshape(out, (3, *batch, height, width)))))


@lru_cache(maxsize=4)
def _least_squares(count: int, shifts: tuple[float, ...] | None) -> Array:
    """The matrix from a pixel's values to its mean and the cosine and sine of its phase."""
    angles = 2 * np.pi * np.arange(count) / count if shifts is None else np.array(shifts)
    model = np.stack([np.ones(count), np.cos(angles), -np.sin(angles)], axis=1)
    if np.linalg.cond(model) > 1e5:
        raise ValueError(
            f"shifts is {angles.tolist()}; pass radians, at least 3 of them distinct modulo 2π"
        )
    return np.linalg.pinv(model)


def _from_carrier(place: Place, image: Array, carrier: Any, bandwidth: float) -> tuple[Array, ...]:
    xp, dtype = place.xp, exact_float(image)
    image, offset, scale = planes.standardised(place, image)
    if carrier is None:
        carrier = _find_carrier(place, image)
    rows, columns = (
        place.upload(np.exp(2j * np.pi * frequency * np.arange(n)), np.complex64)
        for frequency, n in zip(carrier, image.shape, strict=True)
    )
    wave = rows[:, None] * columns
    gap = min(math.hypot(*carrier), math.hypot(*_to_alias(carrier)) / 2 / _BANDWIDTH)
    shape = planes.padded_shape(image.shape, 2 / (gap * bandwidth))
    down, along = planes.frequencies(place, shape)
    radii = xp.clip((down**2 + along**2) / (gap * bandwidth) ** 2, max=3.0)
    sideband = xp.exp(-math.log(2) * radii * radii * radii)
    lighting = planes.gaussian_response(place, shape, 0.8 / gap)
    lighting *= 2 - lighting  # flatter at the top, so that it follows curved lighting
    ones = xp.ones_like(image)
    light_gain, band_gain = (1 / planes.filtered(place, ones, x) for x in (lighting, sideband))
    back = xp.conj(wave)

    # At the borders the background and both sidebands leak into each other. Each pass takes the
    # estimates of the others out before it filters.
    signal = xp.zeros_like(wave)
    for _ in range(_PASSES):
        background = planes.filtered(place, image - 2 * xp.real(signal), lighting) * light_gain
        rest = image - background - xp.conj(signal)
        rest *= back
        field = planes.filtered(place, rest, sideband) * band_gain
        signal = field * wave
    phase = place.cast(xp.atan2(xp.imag(field), xp.real(field)), dtype)
    return phase, 2 * scale * xp.abs(field), offset + scale * background, place.upload(carrier)


def _find_carrier(place: Place, image: Array) -> Array:
    """The centre of the sideband. Its peak may lie at its rim, so it serves only as a start."""
    xp, power = place.xp, planes.fringe_power(place, image)
    peak = np.unravel_index(int(xp.argmax(power)), power.shape)
    carrier = np.array([np.fft.fftfreq(n)[at] for n, at in zip(power.shape, peak, strict=True)])
    down, along = planes.frequencies(place, power.shape)
    for _ in range(_PASSES):
        radius = min(0.8 * math.hypot(*carrier), math.hypot(*_to_alias(carrier)) / 2)
        dy, dx = (
            (f - float(c) + 0.5) % 1 - 0.5 for f, c in zip((down, along), carrier, strict=True)
        )
        near = xp.where(dy**2 + dx**2 <= radius**2, power, 0.0)
        total, *moments = to_host(xp.stack([xp.sum(m) for m in (near, near * dy, near * dx)]))
        carrier = (carrier + np.array(moments) / (total + planes.TINY) + 0.5) % 1 - 0.5
    if not _separable(carrier, image.shape):
        raise ValueError(
            f"fringes has no carrier of at least {_LEAST_FRINGES} fringes across the image and "
            "over 2 pixels a fringe; pass carrier, or phase-shifted frames"
        )
    above_lighting = xp.where(down**2 + along**2 > float(carrier @ carrier) / 16, power, 0.0)
    if 2 * total < _LEAST_SHARE * float(xp.sum(above_lighting)):
        raise ValueError(
            "fringes has no single carrier: they are closed, crossed or too strongly bent; "
            "pass phase-shifted frames, or carrier to pick one"
        )
    return carrier * np.sign(carrier[np.abs(carrier).argmax()])


def _to_alias(carrier: Array) -> Array:
    """From a sideband to the nearest copy of its mirror image."""
    return (2 * carrier + 0.5) % 1 - 0.5


def _separable(carrier: Array, shape: tuple[int, ...]) -> bool:
    return min(math.hypot(*(f * shape)) for f in (carrier, _to_alias(carrier))) >= _LEAST_FRINGES
