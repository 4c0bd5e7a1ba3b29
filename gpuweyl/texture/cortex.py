"""Serre's layers S1, C1, S2 and C2, on standardised images."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import HOST, Array, Place
from gpuweyl.texture.filters import (
    ORIENTATIONS,
    correlated,
    gabor_bank,
    halved,
    joined,
    paired,
    strips,
    window_sums,
    with_mean,
)
from gpuweyl.texture.pictures import SMALLEST, standardised

PROTOTYPE_SHAPE = ORIENTATIONS, 4, 4
_SIZE = 7
_MOST_BANDS = 3
_NOISE_VARIANCE = 0.01  # keeps S1 quiet where the image is flat


@functools.cache
def _bank() -> np.ndarray[Any, Any]:
    """The even filters, and one more that takes the window's mean."""
    even = gabor_bank(_SIZE, wavelength=3.5, sigma=2.8, aspect=0.3)[:ORIENTATIONS]
    return with_mean(even)


def s1(place: Place, images: Array) -> Array:
    """The size of each window's correlation with each filter: (items, 4, height, width)."""
    xp, planes = place.xp, images[:, None, ...]
    responses = correlated(place, planes, place.upload(_bank()))
    scatter = window_sums(place, planes * planes, _SIZE)
    scatter -= _SIZE**2 * responses[:, -1:, ...] ** 2
    sizes = xp.abs(responses[:, :-1, ...])
    sizes /= xp.sqrt(xp.abs(scatter) + _SIZE**2 * _NOISE_VARIANCE)
    return sizes


def c1(place: Place, images: Array) -> list[Array]:
    """For each band, maxima over two octaves and over 8 × 8 of the finer's pixels, 4 apart."""
    maximum, octaves, bands = place.xp.maximum, [s1(place, images)], []
    while min(images.shape[1:]) >= SMALLEST and len(octaves) <= _MOST_BANDS:
        images = halved(place, images)
        octaves.append(s1(place, images))
    margin = _SIZE // 2  # that the coarser filter loses beyond what the finer does
    for fine, coarse in itertools.pairwise(octaves):
        both = maximum(paired(maximum, fine[..., margin:-margin, margin:-margin]), coarse)
        bands.append(paired(maximum, paired(maximum, both), stride=1))
    return bands


def c2(place: Place, images: Array, prototypes: Array) -> Array:
    """Each prototype's strongest S2 response, a Gaussian of its distance to a patch of C1."""
    xp, size, nearest = place.xp, PROTOTYPE_SHAPE[-1], []
    for band in c1(place, images):
        for strip in strips(place, band, size):
            squares = window_sums(place, xp.sum(strip * strip, axis=1, keepdims=True), size)
            nearest.append(xp.min(squares - correlated(place, strip, 2 * prototypes), axis=(2, 3)))
    squared = functools.reduce(xp.minimum, nearest) + xp.sum(prototypes**2, axis=(1, 2, 3))
    return xp.exp(-xp.maximum(squared, 0.0))


def sampled_patches(place: Place, image: Array, count: int, rng: np.random.Generator) -> Array:
    """Patches of one image's C1 at random bands and places."""
    bands, size, patches = c1(place, image), PROTOTYPE_SHAPE[-1], []
    for index in rng.integers(len(bands), size=count):
        y, x = (int(rng.integers(length - size + 1)) for length in bands[index].shape[2:])
        patches.append(bands[index][:, :, y : y + size, x : x + size])
    return joined(place, patches, axis=0)


@functools.cache
def default_prototypes() -> np.ndarray[Any, Any]:
    """Patches from a drawing of overlapping ellipses, which has edges and corners of all kinds."""
    rng, side = np.random.default_rng(0), 128
    points, drawing = np.indices((side, side)).reshape(2, -1), np.zeros(side**2)
    for radius in np.geomspace(40, 3, 120):
        offsets = rng.normal(size=(2, 2)) @ (points - side * rng.random((2, 1)))
        drawing[np.sum(offsets**2, axis=0) < radius**2] = rng.random()
    image = standardised(HOST, drawing.reshape(1, 1, side, side))
    return np.asarray(sampled_patches(HOST, image, 64, rng))
