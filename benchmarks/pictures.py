"""Test pictures, made from the photographs that scikit-image bundles."""

import functools

import cv2
import numpy as np
import skimage.data

SQUARE = ("camera", "astronaut", "brick", "grass", "gravel", "moon", "immunohistochemistry")
OTHERS = ("coffee", "chelsea", "rocket", "coins", "hubble_deep_field")
SMALL, LARGE = (512, 512), (1080, 1920)
LABELS = {SMALL: "512²", LARGE: "1080p"}


@functools.cache
def photograph(name):
    return grey(getattr(skimage.data, name)())


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def scenes(shape):
    """Photographs of that shape. The large ones are mosaics and enlargements, in turn."""
    if shape == SMALL:
        return [photograph(name) for name in SQUARE]
    names = SQUARE + OTHERS
    tiles = [
        cv2.resize(photograph(name), (480, 360), interpolation=cv2.INTER_AREA) for name in names
    ]
    mosaics = [np.block([order[i : i + 4] for i in (0, 4, 8)]) for order in (tiles, tiles[::-1])]
    enlarged = [
        cv2.resize(photograph(name), shape[::-1], interpolation=cv2.INTER_CUBIC)
        for name in ("coffee", "rocket")
    ]
    return [mosaics[0], enlarged[0], mosaics[1], enlarged[1]]


def noisy(image, sigma, rng):
    return np.clip(np.rint(image + rng.normal(0, sigma, image.shape)), 0, 255).astype(np.uint8)


def patch(image, size, rng, least_deviation=1.0):
    """A random square that is not nearly constant, and its position."""
    while True:
        y, x = (int(rng.integers(0, length - size + 1)) for length in image.shape[:2])
        part = image[y : y + size, x : x + size]
        if part.std() >= least_deviation:
            return part.copy(), (y, x)
