"""What the kernels are asked to do, and the preparation that both devices share."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, numpy_dtype, place_of
from gpuweyl._kernels.discrepancy.plan import Geometry, Triple
from gpuweyl._kernels.discrepancy.variant import Variant

MOST_TEMPLATE_PIXELS = 2**28  # a window's sum must fit 31 bits at a few levels of grey
_MOST_BITS = 20  # more would not survive the bounds' float32


@dataclass(frozen=True)
class Job:
    """Each image is compared with each of its row of `partners`, which index the templates.

    A *pair* is a flat index into `partners`, and a *placement* one into `placements`.
    """

    place: Place
    images: Array  # (images, channels, depth, height, width)
    templates: Array  # likewise, and finite also where they are masked
    partners: np.ndarray[Any, Any]
    extremes: tuple[Array, Array] | None  # each image's least and greatest value, if known
    geometry: Geometry
    ndim: int
    normalize: str
    kind: str
    result: np.dtype[Any]

    @property
    def placements(self) -> Triple:
        sizes = zip(self.images.shape[2:], self.geometry.shape, strict=True)
        return tuple(outer - inner + 1 for outer, inner in sizes)

    @property
    def image_strides(self) -> Triple:
        depth, height, width = self.images.shape[2:]
        return depth * height * width, height * width, width

    def variant(self) -> Variant:
        return _variant(
            numpy_dtype(self.images),
            numpy_dtype(self.templates),
            self.images.shape[1],
            self.images.shape[2] > 1,
            self.geometry,
            self.normalize,
            self.kind,
            self.result,
        )

    def pixels(self) -> Array:
        """The images in a dtype that the kernels read, one to a row."""
        images = self.place.cast(self.images, _stored(numpy_dtype(self.images)))
        return self.place.xp.reshape(images, (images.shape[0], -1))

    def quantisation(self) -> Array:
        """Each image's (offset, scale), which map it to as many levels as its sums can hold."""
        place, xp = self.place, self.place.xp
        low, high = self.extremes or extremes(place, self.images)
        if self.normalize == "none":
            low, span = xp.zeros_like(low), xp.maximum(high, -low)
        else:
            span = high - low
        bits = min(_MOST_BITS, 30 - (math.prod(self.geometry.shape) - 1).bit_length())
        return xp.stack([low, 2.0**bits / xp.where(span > 1e-290, span, 2.0**bits)], axis=1)


def extremes(place: Place, images: Array) -> tuple[Array, Array]:
    """The least and greatest value of each item, as float64."""
    xp, axes = place.xp, tuple(range(1, images.ndim))
    if numpy_dtype(images).kind == "b":
        images = place.cast(images, "uint8")
    low, high = xp.min(images, axis=axes), xp.max(images, axis=axes)
    return place.cast(low, "float64"), place.cast(high, "float64")


def listed(distances: Array, keep: Array) -> tuple[Array, Array]:
    """The ascending flat indices at which `keep` holds, and the distances there."""
    xp = place_of(distances).xp
    (flat,) = xp.nonzero(xp.reshape(keep, (-1,)))
    return flat, xp.take(xp.reshape(distances, (-1,)), flat)


@functools.lru_cache(maxsize=64)
def pixel_weights(geometry: Geometry) -> np.ndarray[Any, Any]:
    """Two flat rows: 1 at the used pixels, and 1 at those whose neighbours are all used too."""
    used = geometry.used_pixels()
    interior = used.copy()
    for axis, size in enumerate(used.shape):
        if size > 2:
            edged = np.moveaxis(interior, axis, 0)
            interior &= np.roll(used, 1, axis) & np.roll(used, -1, axis)
            edged[[0, -1]] = False
    return np.stack([used.ravel(), interior.ravel()]).astype(np.float64)


def kernel_weights(geometry: Geometry) -> np.ndarray[Any, Any]:
    return np.ones((2, 1)) if geometry.mask is None else pixel_weights(geometry)


def _stored(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Few dtypes are compiled for; the others widen to one of them."""
    kept = (np.uint8, np.uint16, np.int16, np.float32)
    return np.dtype(next((wide for wide in kept if np.can_cast(dtype, wide)), np.float64))


def _value_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@functools.lru_cache(maxsize=256)
def _variant(
    image: np.dtype[Any],
    template: np.dtype[Any],
    channels: int,
    volume: bool,
    geometry: Geometry,
    normalize: str,
    kind: str,
    result: np.dtype[Any],
) -> Variant:
    lows, highs = zip(_value_range(image), _value_range(template), strict=True)
    span, values = max(highs) - min(lows), channels * math.prod(geometry.shape)
    taps = volume or geometry.mask is not None
    # No sum of residuals, nor a sum plus its rest, can leave int32.
    exact = not taps and values * (span + 2) < 2**31
    # The squares about the nearest integer to the mean, which is all that is read from them.
    narrow = exact and values * (span**2 / 4 + 1) < 2**31
    return Variant(
        CHANNELS=channels,
        CENTRED=normalize != "none",
        CONTRAST=normalize == "contrast",
        CORNER=kind == "corner",
        MASKED=geometry.mask is not None,
        VOLUME=volume,
        EXACT=exact,
        WHOLE=exact and normalize == "none",
        TAPS=taps,
        FEW_CELLS=geometry.few_cells and not taps,
        SQUARE_UNIONS=geometry.unions[1:] == (3, 3) or taps or geometry.few_cells,
        PROBED=geometry.probe_step > 1 and not exact,
        Square=np.uint32 if narrow or normalize != "contrast" else np.uint64,
        Rounded=np.float32 if result == np.float32 else np.float64,
        Result=result.type,
    )
