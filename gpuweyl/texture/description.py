"""One row of features for each image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend import memory, threads
from gpuweyl._backend.arrays import Array, Place, adopt, require_finite
from gpuweyl._backend.checks import as_count, require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl.discrepancy.patterns import blocks
from gpuweyl.texture import cortex
from gpuweyl.texture.filters import PLANES, joined
from gpuweyl.texture.pictures import Pictures, as_pictures, standardised
from gpuweyl.texture.statistics import statistics

# What a unit of each group of columns counts in a distance.
_WEIGHTS = {
    "all": 1.0,
    "smooth": 0.8,
    "edges": 0.4,
    "dark": 0.4,
    "light": 0.2,
    "contrasts": 3.0,
    "contrast steps": 3.0,
    "grey steps": 0.3,
    "variogram": 10.0,
}
_C2_WEIGHT = 16.0  # shared by the prototypes
_PIXEL_BYTES = 600  # on a GPU, where each filter's windows are copied


@on_input_device
def features(
    images: Array,
    *,
    kind: str = "full",
    prototypes: Array | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Array:
    """Describe each image by one row, which depends on that image alone.

    Rows do not change with brightness or contrast. They do with rotation and magnification.

    Parameters
    ----------
    images : (..., H, W) array, or a list of images of several sizes
        At least 32 pixels on each side. Colour needs `channel_axis`, and is turned to grey.
    kind : {"full", "c2"}
        "c2" gives Serre's C2 alone: for each prototype, its best match in (0, 1]. "full" appends
        statistics of Gabor responses, and weighs all columns for `distances`.
    prototypes : (n, 4, 4, 4) array, optional
        From `learn_prototypes`. The default is a fixed set of 64.

    Returns
    -------
    (..., columns) float32
        Non-negative, so that every metric applies.

    Examples
    --------
    >>> import numpy as np
    >>> features(np.random.default_rng(0).random((5, 40, 48)), kind="c2").shape
    (5, 64)
    """
    pictures = as_pictures("images", images, ndim, channel_axis)
    rows = describe(pictures, kind, prototypes)
    return pictures.place.export(pictures.place.reshape(rows, (*pictures.batch, -1)))


@on_input_device
def learn_prototypes(
    images: Array, count: int = 64, *, rng: Any = 0, ndim: int = 2, channel_axis: int | None = None
) -> Array:
    """Sample prototypes for `features` as Serre does: patches of C1 at random places of `images`.

    Returns (count, 4, 4, 4) float32: prototypes, orientations, rows and columns.
    """
    place, stacks, _ = as_pictures("images", images, ndim, channel_axis)
    rng = np.random.default_rng(rng)
    sources = [(stack, i) for stack in stacks for i in range(stack.shape[0])]
    shares = np.bincount(rng.integers(len(sources), size=as_count("count", count)))
    patches = [
        cortex.sampled_patches(place, standardised(place, stack[i : i + 1, ...]), share, rng)
        for (stack, i), share in zip(sources, shares, strict=False)
        if share
    ]
    return place.export(joined(place, patches, axis=0))


def describe(pictures: Pictures, kind: str, prototypes: Array | None) -> Array:
    """The rows of `features`, with the batch flattened."""
    require_choice("kind", kind, ("full", "c2"))
    place, prototypes = pictures.place, _checked_prototypes(pictures, prototypes)
    weight = 1 if place.target == "cpu" else PLANES  # kernels need no copies of the windows
    pieces = []
    for stack in pictures.stacks:
        pixels = math.prod(stack.shape[2:])
        for run in blocks(place, stack.shape[0], weight * pixels):
            fitting = memory.chunks(place, run.stop - run.start, _PIXEL_BYTES * pixels)
            pieces += [stack[run, ...][part, ...] for part in fitting]
    rows: list[Array] = [None] * len(pieces)

    def work(index: int, _: int) -> None:
        rows[index] = _rows(place, standardised(place, pieces[index]), kind, prototypes)

    threads.share(work, len(pieces), 1, threads.get_num_threads() if place.target == "cpu" else 1)
    return joined(place, rows, axis=0)


def _rows(place: Place, images: Array, kind: str, prototypes: Array) -> Array:
    matches = cortex.c2(place, images, prototypes)
    if kind == "c2":
        return matches
    groups = [_WEIGHTS[name] * group for name, group in statistics(place, images).items()]
    groups = [matches * (_C2_WEIGHT / matches.shape[1]), *groups]
    return place.xp.concat([place.cast(group, "float32") for group in groups], axis=1)


def _checked_prototypes(pictures: Pictures, prototypes: Array | None) -> Array:
    if prototypes is None:
        return pictures.place.upload(cortex.default_prototypes())
    place, (_, prototypes) = adopt(images=pictures.stacks[0], prototypes=prototypes)
    if tuple(prototypes.shape[1:]) != cortex.PROTOTYPE_SHAPE or prototypes.shape[0] == 0:
        raise ValueError(
            f"prototypes has shape {prototypes.shape}; pass (n, 4, 4, 4), as learn_prototypes gives"
        )
    require_finite("prototypes", prototypes)
    if (peak := float(place.xp.max(place.xp.abs(place.cast(prototypes, "float64"))))) > 1.001:
        raise ValueError(f"prototypes reaches {peak:.3g}; pass patches of C1, which lie in [0, 1]")
    return place.cast(prototypes, "float32")
