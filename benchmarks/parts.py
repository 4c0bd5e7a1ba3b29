"""Parts to inspect, with the boxes of their defects, and how detections are counted."""

import io
from typing import NamedTuple

import numpy as np
import skimage.data
from PIL import Image
from scipy import ndimage
from skimage import draw

from gpuweyl.io import read_image

GREY = ("camera", "brick", "grass", "gravel", "coins", "moon", "text", "page")
COLOUR = ("astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry")


class Part(NamedTuple):
    master: np.ndarray
    test: np.ndarray
    boxes: np.ndarray  # x1, y1, x2, y2


def moved(image, rng, most_shift, most_degrees, order=3):
    angle = np.radians(rng.uniform(-most_degrees, most_degrees))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = (np.array(image.shape[:2]) - 1) / 2
    offset = centre - turn @ centre + rng.uniform(-most_shift, most_shift, 2)
    planes = np.moveaxis(np.atleast_3d(image).astype(np.float32), 2, 0)
    warped = [
        ndimage.affine_transform(p, turn, offset, order=order, mode="nearest") for p in planes
    ]
    return np.stack(warped, axis=2).reshape(image.shape)


def as_bytes(image):
    return np.rint(image).clip(0, 255).astype(np.uint8)


def as_jpeg(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def boards(folder, rng=None):
    """With `rng`, each master is moved by up to 10 pixels and 1°."""
    for path in sorted(folder.glob("*_test.jpg")):
        name = path.name.removesuffix("_test.jpg")
        master = read_image(folder / f"{name}_temp.jpg")
        master = master if rng is None else as_bytes(moved(master, rng, 10, 1, order=1))
        yield Part(master, read_image(path), np.loadtxt(folder / f"{name}.txt", ndmin=2)[:, :4])


def photographed(
    scene, rng, defects=4, noise=None, contrast=(40, 90), radius=(2, 6), scratches=0.5
):
    """The scene twice with noise; the second time moved, unevenly lit, and with defects."""
    height, width = scene.shape[:2]
    test, boxes = moved(scene, rng, 3, 0.3), []
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    light = rng.uniform(0.8, 1.1) + rng.uniform(-0.15, 0.15, 2) @ np.array(
        np.broadcast_arrays(y, x)
    ).swapaxes(0, 1)
    light -= rng.uniform(0, 0.12) * (y * y + x * x)
    test = (test.T * light.T).T + rng.uniform(-8, 8)
    cells = np.indices((height // 80, width // 80)).reshape(2, -1).T
    for row, column in rng.permutation(cells)[:defects] * 80 + rng.integers(
        32, 48, (min(defects, len(cells)), 2)
    ):
        if rng.random() < scratches:
            angle, half = rng.uniform(0, np.pi), rng.uniform(8, 25)
            dy, dx = int(half * np.sin(angle)), int(half * np.cos(angle))
            rows, columns = draw.line(row - dy, column - dx, row + dy, column + dx)
            if rng.random() < 0.5:  # two pixels wide
                rows, columns = (
                    np.append(rows, rows + (abs(dx) > dy)),
                    np.append(columns, columns + (abs(dx) <= dy)),
                )
        else:
            rows, columns = draw.disk((row, column), rng.uniform(*radius))
        sign = 1 if test[rows, columns].mean() < 128 else -1
        test[rows, columns] += sign * rng.uniform(*contrast)
        boxes.append((columns.min() - 2, rows.min() - 2, columns.max() + 3, rows.max() + 3))
    sigma = rng.uniform(1, 6) if noise is None else noise
    master, test = (
        as_bytes(image + sigma * rng.standard_normal(scene.shape, np.float32))
        for image in (scene, test)
    )
    return Part(master, test, np.reshape(boxes, (-1, 4)))


def photographs():
    return [getattr(skimage.data, name)() for name in GREY + COLOUR]


def counts(found, truth):
    """Hits, false alarms and misses of (x, y, width, height) boxes, by their centres."""
    free = np.ones(len(truth), bool)
    for centre in found[:, :2] + found[:, 2:] / 2:
        inside = free & ((truth[:, :2] <= centre) & (centre <= truth[:, 2:])).all(axis=1)
        free[np.flatnonzero(inside)[:1]] = False
    hits = len(truth) - free.sum()
    return np.array([hits, len(found) - hits, free.sum()])


def f1(hits, false_alarms, misses):
    return 2 * hits / (2 * hits + false_alarms + misses)
