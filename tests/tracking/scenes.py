"""Frames in which the targets' true places are known."""

import numpy as np
import skimage.data
from scipy import ndimage

SCENE = skimage.data.astronaut()
OTHER = skimage.data.coffee()
SHAPE = 200, 240
FACE, BADGE = (70, 50, 90, 100), (20, 150, 40, 30)
SPRITE = skimage.data.chelsea()[90:138, 145:193]


def view(x=0, y=0, zoom=1.0, scene=SCENE):
    """A camera under which the scene has grown about the frame's centre, and moved by (x, y)."""
    centre = np.array([SHAPE[0] - 1, SHAPE[1] - 1, 0]) / 2
    steps = np.array([1 / zoom, 1 / zoom, 1])
    offset = centre + np.array([20, 110, 0]) - steps * (centre + np.array([y, x, 0]))
    return ndimage.affine_transform(
        scene, np.diag(steps), offset, (*SHAPE, 3), order=1, mode="reflect"
    )


def with_sprite(x, y, sprite=SPRITE):
    frame = np.pad(OTHER[: SHAPE[0], : SHAPE[1]], ((200, 200), (200, 200), (0, 0)))
    frame[200 + y :, 200 + x :][: len(sprite), : len(sprite)] = sprite
    return frame[200:-200, 200:-200].copy()


def grey(frame):
    return frame[..., 1].copy()


def centres(boxes):
    boxes = np.asarray(boxes)
    return boxes[..., :2] + boxes[..., 2:] / 2
