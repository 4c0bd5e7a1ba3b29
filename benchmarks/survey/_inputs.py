"""Pictures that no default or constant was tuned on."""

import functools

import cv2
import numpy as np
import skimage.data

from benchmarks.pictures import grey

# Awkward on purpose: odd, unequal, and no multiple of a vector's width.
SHAPES = {"61×67": (61, 67), "487×541": (487, 541), "1543×1709": (1543, 1709)}


@functools.cache
def picture(shape, *, colour=False):
    """A read-only uint8 photograph of a motorcycle, with a sensor's noise."""
    scene = skimage.data.stereo_motorcycle()[0]
    method = cv2.INTER_AREA if shape[1] < scene.shape[1] else cv2.INTER_CUBIC
    scene = cv2.resize(scene if colour else grey(scene), shape[::-1], interpolation=method)
    noise = 2 * np.random.default_rng(0).standard_normal(scene.shape, np.float32)
    scene = np.clip(np.rint(scene + noise), 0, 255).astype(np.uint8)
    scene.setflags(write=False)
    return scene


def as_dtype(image, dtype):
    """An 8-bit picture over the range that is usual for the dtype."""
    if np.dtype(dtype).kind == "f":
        return (image / 255).astype(dtype)
    return image.astype(dtype) * np.dtype(dtype).type(257 if dtype == "uint16" else 1)
