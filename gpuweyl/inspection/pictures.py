"""Check a picture, and lay it out as planes that the kernels read."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import (
    Array,
    Place,
    Shape,
    contiguous,
    numpy_dtype,
    require_finite,
    to_host,
)
from gpuweyl._kernels.comparison.pixels import PAD
from gpuweyl._kernels.resampling import launch
from gpuweyl.registration.pyramids import smoothed, with_margin

LEAST_SIDE, MOST_PIXELS = 16, 2**29
COARSE = 2  # halvings for the second look, at faint and wide defects
_DEPTHS = 8, 10, 12, 14, 16  # cameras' bits, which may be stored as the highest of more
_TOPS = 1, *(2**bits - 2 ** (bits - own) for bits in _DEPTHS for own in _DEPTHS if own <= bits)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_USUAL = 2.5  # times the median spread is noise, which the threshold allows for anyway
_MARGIN = 2.0  # a few parts do not show the whole range of good ones
_LOST = 0.85  # of the finest colour detail at half the size


class Picture(NamedTuple):
    """`planes` is (channels, H, W), uint8 or float32, and a step of 1 in it is `unit` as given."""

    planes: Array
    unit: float
    zero: float  # the given value that 0 stands for
    low: float
    high: float

    @property
    def black(self) -> float:
        """Where it clips below. Its darkest value is no limit unless that is 0."""
        return self.low if self.zero + self.low * self.unit == 0 else -math.inf

    @property
    def white(self) -> float:
        """Where it clips above. Its brightest value is no limit unless that tops a usual range."""
        top = self.zero + self.high * self.unit
        return self.high if any(math.isclose(top, t, rel_tol=1e-6) for t in _TOPS) else math.inf

    @property
    def shape(self) -> Shape:
        return tuple(self.planes.shape[1:])


def as_picture(place: Place, name: str, given: Array) -> Picture:
    shape, dtype, xp = tuple(given.shape), numpy_dtype(given), place.xp
    if place.target is None:
        raise TypeError(f"{name} is of an array type that has no kernels; pass NumPy or CuPy")
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"{name} has shape {shape}; pass one picture as (height, width) or (height, width, 3)"
        )
    if min(shape[:2]) < LEAST_SIDE or math.prod(shape[:2]) > MOST_PIXELS:
        raise ValueError(
            f"{name} has shape {shape}; pass at least {LEAST_SIDE} × {LEAST_SIDE} pixels, "
            f"and at most {MOST_PIXELS:,}"
        )
    planes = (
        given[None, ...] if len(shape) == 2 else xp.moveaxis(given[..., : min(shape[2], 3)], 2, 0)
    )
    if planes.shape[0] == 3 and _is_grey(place, planes[:, ::16, ::16]) and _is_grey(place, planes):
        planes = planes[:1, ...]
    if dtype.kind == "b":
        return Picture(contiguous(place.cast(planes, np.uint8) * 255), 1 / 255, 0, 0, 255)
    planes = contiguous(planes)
    low, high = float(xp.min(planes)), float(xp.max(planes))
    if dtype == np.uint8:
        return Picture(planes, 1, 0, low, high)
    if not math.isfinite(high - low):
        require_finite(name, given)
    # float32 has neither the digits for a large offset nor the range for tiny values.
    unit = (high - low or abs(high) or 1.0) / 255
    planes = place.cast(planes, np.float32 if dtype.itemsize <= 2 else np.float64) - low
    planes /= unit
    return Picture(place.cast(planes, np.float32), unit, low, 0, (high - low) / unit)


def _is_grey(place: Place, planes: Array) -> bool:
    return bool(place.xp.all(planes[1:, ...] == planes[:1, ...]))


def brightness(place: Place, planes: Array) -> Array:
    """One plane, in the same dtype."""
    if planes.shape[0] == 1:
        return planes
    grey = place.upload(LUMA[None]) @ place.reshape(place.cast(planes, np.float32), (3, -1))
    grey = place.reshape(grey, (1, *planes.shape[1:]))
    return place.cast(grey + 0.5, np.uint8) if numpy_dtype(planes) == np.uint8 else grey


def cropped(padded: Array, shape: Shape, times: int = 0) -> Array:
    """Without the margins, once they and `shape` have been halved so many times."""
    first, height, width = (size >> times for size in (PAD, *shape))
    return padded[:, first : first + height, first : first + width]


def colour_detail(place: Place, planes: Array) -> Array:
    """What a channel may lose, as cameras and JPEG keep colour at half the resolution."""
    half = halved(place, planes)
    tints = half - brightness(place, half)
    lost = unusual(place, abs(tints - smoothed(with_margin(place, tints))) * _LOST, 1)
    for axis in 2, 1:
        nearest = np.minimum(np.arange(planes.shape[axis]) // 2, half.shape[axis] - 1)
        lost = place.xp.take(lost, place.upload(nearest), axis=axis)
    return lost


def unusual(place: Place, spread: Array, reach: int = 2) -> Array:
    """The tolerance for a spread: what exceeds its noise, with a margin in size and in place."""
    usual = float(np.median(to_host(spread[:, ::7, ::7])))
    return widened(place, place.xp.maximum(spread - _USUAL * usual, 0.0) * _MARGIN, reach)


def widened(place: Place, planes: Array, reach: int) -> Array:
    """Give each pixel that is so far inside the greatest value within `reach`, in place."""
    wide, side = planes, 1
    while step := min(side, 2 * reach + 1 - side):  # the square's side doubles
        wide = place.xp.maximum(wide[:, step:, :], wide[:, :-step, :])
        wide, side = place.xp.maximum(wide[:, :, step:], wide[:, :, :-step]), side + step
    planes[:, reach:-reach, reach:-reach] = wide
    return planes


def values_around(place: Place, padded: Array, points: Array, steps: Array) -> Array:
    """(channels, k, n) on the host, for (2, n) points and (2, k) or (2, k, n) steps from them."""
    channels, _, stride = padded.shape
    offsets = (steps[0] + PAD) * stride + steps[1] + PAD
    pixels = offsets.reshape(len(offsets), -1) + (points[0] * stride + points[1])
    values = place.xp.take(
        place.reshape(padded, (channels, -1)), place.upload(pixels.ravel()), axis=1
    )
    return to_host(values).reshape(channels, *pixels.shape)


def halved(place: Place, planes: Array, times: int = 1) -> Array:
    for _ in range(times):
        planes = launch.shrink(place, planes, (2, 2))
    return planes


def halvings(shape: Shape, most_pixels: int, least_side: int) -> int:
    """How often to halve for at most so many pixels, unless that leaves too short a side."""
    needed = math.ceil(math.log2(math.prod(shape) / most_pixels) / 2)
    return max(min(needed, math.floor(math.log2(min(shape) / least_side))), 0)


def whole_blocks(shape: Shape, used: Array | None, size: int) -> Array:
    """Which squares of that size have nothing ignored."""
    rows, columns = shape[0] // size, shape[1] // size
    if used is None:
        return np.ones((rows, columns), bool)
    return used[: rows * size, : columns * size].reshape(rows, size, columns, size).all(axis=(1, 3))
