"""What the kernels are asked to do, and the preparation that both devices share."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, numpy_dtype, place_of
from gpuweyl._kernels.discrepancy.matches import REACH
from gpuweyl._kernels.discrepancy.plan import Geometry, Triple
from gpuweyl._kernels.discrepancy.variant import Variant

MOST_TEMPLATE_PIXELS = 2**28  # a window's sum must fit 31 bits at a few levels of grey
_MOST_BITS = 20  # more would not survive the bounds' float32
_NO_WEIGHTS = np.ones((2, 1))


class Form(NamedTuple):
    """All about a job but its pixels. What follows from it is worked out once and cached."""

    image_shape: Shape  # (channels, depth, height, width)
    image_dtype: np.dtype[Any]
    template_dtype: np.dtype[Any]
    geometry: Geometry
    ndim: int
    normalize: str
    kind: str
    result: np.dtype[Any]

    @property
    def placements(self) -> Triple:
        sizes = zip(self.image_shape[1:], self.geometry.shape, strict=True)
        return tuple(outer - inner + 1 for outer, inner in sizes)

    @property
    def image_strides(self) -> Triple:
        _, depth, height, width = self.image_shape
        return depth * height * width, height * width, width

    @property
    def template_values(self) -> int:
        return self.image_shape[0] * math.prod(self.geometry.shape)

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        """Kernels are compiled for few dtypes; the others widen to one of them."""
        kept = np.uint8, np.uint16, np.int16, np.float32, np.float64
        return next(np.dtype(wide) for wide in kept if np.can_cast(self.image_dtype, wide))

    @property
    def span(self) -> float:
        """The most by which two values of the dtypes can differ."""
        lows, highs = zip(*map(_value_range, (self.image_dtype, self.template_dtype)), strict=True)
        return float(max(highs) - min(lows))

    def variant(self) -> Variant:
        geometry, span, values = self.geometry, self.span, self.template_values
        volume = self.image_shape[1] > 1
        taps = volume or geometry.mask is not None
        # No sum of residuals, nor a sum plus its rest, can leave int32.
        exact = not taps and values * (span + 2) < 2**31
        whole = exact and self.normalize == "none"
        low, high = _value_range(self.image_dtype)
        quantised = math.prod(geometry.shape) * (high - low + 2) >= 2**31
        # The squares about the integer nearest to the mean, which is all that is read from them.
        narrow = values * ((high - low) ** 2 / 4 + 1) < 2**31 or self.normalize != "contrast"
        probed = geometry.probe_step > 1 and not exact
        return Variant(
            CHANNELS=self.image_shape[0],
            CENTRED=self.normalize != "none",
            CONTRAST=self.normalize == "contrast",
            CORNER=self.kind == "corner",
            MASKED=geometry.mask is not None,
            VOLUME=volume,
            QUANTISED=quantised,
            EXACT=exact,
            ROUGH=probed and not taps and self.result == np.float32,
            WHOLE=whole,
            LAZY=whole and geometry.shape[1] * self.image_shape[3] * span < 2**30,
            TAPS=taps,
            FEW_CELLS=geometry.few_cells and not taps,
            SQUARE_UNIONS=geometry.unions[1:] == (3, 3) or taps or geometry.few_cells,
            PROBED=probed,
            Square=np.uint32 if narrow else np.uint64,
            Spread=np.int32 if narrow else np.float64,
            Rounded=np.float32 if self.result == np.float32 else np.float64,
            Result=self.result.type,
        )


class Job(NamedTuple):
    """Each image is compared with each of its row of `partners`, which index the templates.

    A *pair* is a flat index into `partners`, and a *placement* one into `form.placements`.
    """

    place: Place
    form: Form
    images: Array  # (images, channels, depth, height, width)
    templates: Array  # likewise, and finite also where they are masked
    partners: np.ndarray[Any, Any]
    extremes: tuple[Array, Array] | None  # each image's least and greatest value, if known

    def quantisation(self) -> Array:
        """Each image's (offset, scale), which map it to as many levels as its sums can hold."""
        xp = self.place.xp
        low, high = self.extremes or extremes(self.place, self.images)
        if self.form.normalize == "none":
            low, high = xp.zeros_like(low), xp.maximum(high, -low)
        bits = min(_MOST_BITS, 30 - (math.prod(self.form.geometry.shape) - 1).bit_length())
        out = self.place.empty((low.shape[0], 2), np.float64)
        # Bounds must not see detail whose squares vanish in the distances. Without "contrast"
        # the scale itself is used in float32.
        least = 1e-140 if self.form.normalize == "contrast" else 1e-24
        out[:, 0], out[:, 1] = low, 2.0**bits / (high - low + least)
        return out


class Described(NamedTuple):
    """Matches, one to a row. The distance of one that was not found within its limit is huge."""

    position: Array
    subpixel: Array
    distance: Array
    score: Array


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
        if size > 2 * REACH:
            for step in range(-REACH, REACH + 1):
                interior &= np.roll(used, step, axis)
            np.moveaxis(interior, axis, 0)[np.r_[:REACH, -REACH:0]] = False
    return np.stack([used.ravel(), interior.ravel()]).astype(np.float64)


def kernel_weights(geometry: Geometry) -> np.ndarray[Any, Any]:
    return _NO_WEIGHTS if geometry.mask is None else pixel_weights(geometry)


def _value_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
