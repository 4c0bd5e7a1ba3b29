"""Point sets and binary pictures of any size. They need NumPy alone, so memory can be measured."""

import numpy as np


def blobs(count):
    """Eight Gaussians that overlap a little, in random order."""
    rng = np.random.default_rng(0)
    centres = np.indices((2, 4)).reshape(2, -1).T * 5 + rng.normal(0, 0.4, (8, 2))
    return centres[rng.integers(0, 8, count)] + rng.normal(size=(count, 2))


def mixture(dimensions, count, spread=1.5):
    """Eight Gaussians at random places, whose points take turns."""
    rng = np.random.default_rng(7)
    centres = rng.normal(0, spread, (8, dimensions))
    return centres[np.arange(count) % 8] + rng.normal(size=(count, dimensions))


def counts(*sizes):
    """Labelled for the survey."""
    return {f"{size:,}": size for size in sizes}


def uniform(count):
    return np.random.default_rng(0).random((count, 2)) * (1.3, 1)


def speckles(count):
    """So many white pixels in 512², in four discs and a ring."""
    y, x = np.indices((512, 512))
    discs = np.hypot(abs(y - 256) - 175, abs(x - 256) - 175) < 70
    inside = np.flatnonzero(discs | (abs(np.hypot(y - 256, x - 256) - 70) < 25))
    image = np.zeros((512, 512), bool)
    image.flat[np.random.default_rng(0).choice(inside, count, replace=False)] = True
    return image
