"""The direction of fringes, from the structure tensor."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, adopt, require_finite
from gpuweyl._backend.checks import as_positive
from gpuweyl.oct import planes
from gpuweyl.oct.inputs import map_images, require_images

_LEAST_SIGMA = 3.0
_FAINTEST = 1e-12  # squared gradient, over the squared range, that is more than rounding
_BLOCK = 32


@dataclass(frozen=True)
class Orientation:
    """Two float32 maps of the image's shape.

    `angle` is in radians from 0 to π, and the fringes run along (row, column) = (sin, cos) of it:
    0 is horizontal and π/2 vertical. `coherence` is 1 for parallel fringes and near 0 where there
    is no direction.
    """

    angle: Array
    coherence: Array


@cuda.on_input_device
def orientation(fringes: Array, *, sigma: float | None = None) -> Orientation:
    """The direction in which the fringes of images (..., rows, columns) run at each pixel.

    `sigma` is the Gaussian neighbourhood in pixels. By default it is a third of each image's
    typical fringe period, and at least 3. For a wrapped phase, pass its cosine.

    >>> upright = np.tile(np.cos(np.arange(32)), (32, 1))
    >>> round(math.degrees(orientation(upright).angle[16, 16]))
    90
    """
    place, (fringes,) = adopt(fringes=fringes)
    require_images("fringes", fringes, planes.LEAST_SIDE)
    require_finite("fringes", fringes)
    if sigma is not None and (sigma := as_positive("sigma", sigma)) < 1:
        raise ValueError(f"sigma is {sigma}; pass at least 1 pixel")
    return Orientation(*map_images(place, lambda image: _orient(place, image, sigma), fringes))


def _orient(place: Place, image: Array, sigma: float | None) -> tuple[Array, Array]:
    xp = place.xp
    image, _, _ = planes.standardised(place, image)
    sigma = sigma or _typical_sigma(place, image)
    blur = max(1.0, min(sigma / 4, min(image.shape) / 16))
    # Derivatives of a Gaussian favour no direction, unlike differences. Those that would see the
    # border are left out, and the neighbourhood fills in for them.
    margin = math.ceil(3.5 * blur)
    bell = _gaussian(blur, margin)
    slope = bell * np.arange(-margin, margin + 1)
    down, along = _correlated(place, image, slope, bell), _correlated(place, image, bell, slope)

    reaches = [min(max(math.ceil(3 * sigma), 2 * margin), length) for length in image.shape]
    tensor = place.full((3, *np.add(image.shape, 2 * np.array(reaches)).tolist()), 0, np.float32)
    inner = tuple(slice(reach + margin, -reach - margin) for reach in reaches)
    for k, product in enumerate((down * down, -2 * down * along, along * along)):
        tensor[(k, *inner)] = product
    windows = (_gaussian(sigma, reach) for reach in reaches)
    vertical, sine, horizontal = xp.unstack(_correlated(place, tensor, *windows))
    cosine, energy = vertical - horizontal, vertical + horizontal + _FAINTEST
    coherence = xp.sqrt((sine / energy) ** 2 + (cosine / energy) ** 2)
    angle = xp.atan2(-sine, -cosine) / 2 + math.pi / 2
    return xp.where(angle < math.pi, angle, 0.0), xp.clip(coherence, max=1.0)


def _gaussian(sigma: float, reach: int) -> Array:
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return bell / bell.sum()


def _correlated(place: Place, images: Array, down: Array, along: Array) -> Array:
    """Where the filters lie inside. Their banded matrices are cut into dense blocks for BLAS."""
    for taps in down, along:
        length = images.shape[-2] - len(taps) + 1
        size = min(length, _BLOCK if place.target == "cpu" else 16 * _BLOCK)
        lags = np.arange(size + len(taps) - 1)[:, None] - np.arange(size)
        band = place.upload(
            np.concatenate([[0], taps, [0]]).take(lags + 1, mode="clip"), np.float32
        )
        out = place.empty((*images.shape[:-2], images.shape[-1], length), np.float32)
        for start in range(0, length, size):
            start = min(start, length - size)
            out[..., start : start + size] = images[..., start : start + band.shape[0], :].mT @ band
        images = out
    return images


def _typical_sigma(place: Place, image: Array) -> float:
    xp, power = place.xp, planes.fringe_power(place, image)
    down, along = planes.frequencies(place, power.shape)
    square = float(xp.sum(power * (down**2 + along**2)) / (xp.sum(power) + planes.TINY))
    return max(_LEAST_SIGMA, min(1 / math.sqrt(9 * square + planes.TINY), min(image.shape) / 16))
