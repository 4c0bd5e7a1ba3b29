"""Pairs of pictures whose true alignment is known."""

import numpy as np
import skimage.data
from scipy import ndimage

CAMERA = skimage.data.camera().astype(float)
CAT = skimage.data.chelsea()[..., 1].astype(float)


def counts(image, sigma=2, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return np.clip(np.rint((image + noise) * 100 + 5000), 0, 65535).astype(np.uint16)


def view(scene, shift=(0, 0), shape=(160, 176), corner=(70, 130), **noise):
    """A crop that `shift` aligns with the unshifted one."""
    return seen_through(scene, translation(shift), shape, corner, **noise)


def seen_through(scene, matrix, shape=(160, 176), corner=(70, 130), **noise):
    """A crop that `matrix` aligns with the plain one."""
    inverse = translation(np.negative(corner)) @ np.linalg.inv(matrix)
    return counts(
        ndimage.affine_transform(scene, inverse, output_shape=shape, mode="reflect"), **noise
    )


def translation(shift):
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, -1] = np.negative(shift)
    return matrix


def about_centre(degrees, linear=((1, 0), (0, 1)), shift=(0, 0), shape=(160, 176)):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix, centre = np.eye(3), (np.array(shape) - 1) / 2
    matrix[:2, :2] = np.array([[cos, -sin], [sin, cos]]) @ linear
    matrix[:2, 2] = centre - matrix[:2, :2] @ centre - shift
    return matrix
