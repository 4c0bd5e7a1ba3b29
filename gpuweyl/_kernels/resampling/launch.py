"""The resampling kernels as functions of arrays, on either device.

Images are (count, *spatial) in one of `READABLE`. Matrices are (count, ndim + 1, ndim + 1) and
take target pixels to source pixels. Fields are None or (count, rows, columns, 2).
"""

from __future__ import annotations

import importlib
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import cuda, threads
from gpuweyl._backend.arrays import Array, Place, Shape, contiguous, numpy_dtype
from gpuweyl._kernels.resampling.runs import OVERHANG, SUMS
from gpuweyl._kernels.resampling.variant import Variant

READABLE = tuple(map(np.dtype, (np.uint8, np.uint16, np.int16, np.float32)))
MOST_PIXELS = 2**31 - 1  # of one image, which is indexed in 32 bits
_PIECE = 400_000  # pixels that are worth waking a thread for


class Transforms(NamedTuple):
    matrices: Array
    fields: Array | None
    shift: bool  # all are translations

    def flat(self, place: Place) -> tuple[Array, Array]:
        """As the kernels read them: 3 × 4 matrices, and fields as rows."""
        count, ndim = self.matrices.shape[0], self.matrices.shape[1] - 1
        matrices = place.full((count, 3, 4), 0, np.float64)
        matrices[:, 3 - ndim :, 3 - ndim :] = self.matrices[:, :ndim, :]
        fields = place.empty((count, 1), np.float64) if self.fields is None else self.fields
        return _rows(place, matrices), _rows(place, fields)

    @property
    def grid(self) -> Shape:
        return () if self.fields is None else self.fields.shape[1:3]

    def variant(self, **options: Any) -> Variant:
        field, volume = self.fields is not None, self.matrices.shape[1] == 4
        shift = self.shift and not field
        return Variant(
            SHIFT=shift, ROLLING=shift and not volume, FIELD=field, VOLUME=volume, **options
        )


def warp(
    place: Place,
    images: Array,
    transforms: Transforms,
    choices: Array,
    shape: Shape,
    *,
    taps: int,
    reflect: bool = False,
    fill: float | None = None,
) -> Array:
    """An image of `shape` for each row of `choices`: an image's index and a transform's.

    Any integer dtype, float32 or float64 is read and kept.
    """
    dtype = numpy_dtype(images)
    real = np.float32 if dtype in READABLE or dtype.itemsize == 1 else np.float64
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind != "f" else (0, 0)
    high = np.nextafter(high, 0) if high > 2**53 else high  # as a float it would round up
    levels = place.upload([fill is not None, fill or 0, low, high], np.float64)
    variant = transforms.variant(
        TAPS=taps, REFLECT=reflect, INTEGER=dtype.kind != "f", Real=real, Pixel=dtype.type
    )
    out = place.empty((choices.shape[0], math.prod(shape)), dtype)
    sizes = _sizes(place, images.shape[1:], shape, transforms.grid, ())
    arguments = (
        _pixels(place, images),
        *transforms.flat(place),
        contiguous(choices),
        sizes,
        levels,
        out,
    )
    _run(
        place,
        "warp",
        variant,
        arguments,
        out.shape[0] * math.prod(shape[:-1]),
        shape[-1],
        shape[-1],
    )
    return place.reshape(out, (-1, *shape))


def shrink(place: Place, images: Array, factors: Shape) -> Array:
    """Means over blocks of 1 or 2 pixels along each axis, as float32. An odd end is dropped."""
    shape = tuple(size // factor for size, factor in zip(images.shape[1:], factors, strict=True))
    out = place.empty((images.shape[0], math.prod(shape)), np.float32)
    arguments = _pixels(place, images), _sizes(place, images.shape[1:], shape, (), factors), out
    _run(
        place,
        "shrink",
        Variant(),
        arguments,
        out.shape[0] * math.prod(shape[:-1]),
        shape[-1],
        shape[-1],
    )
    return place.reshape(out, (-1, *shape))


def compare(
    place: Place,
    images: Array,
    scalings: Array,
    transforms: Transforms,
    choices: Array,
    padded: tuple[Array, Array, Array | None],
    blocks: Shape,
    taps: int,
) -> Array:
    """As (1 + SUMS, transforms, blocks): 1 where a block lands inside, and then its SUMS.

    `choices` holds each transform's image and reference, and `scalings` each image's float32
    (offset, gain). `padded` is the references, their smoothed copies and the mask, with margins.
    """
    sharp, smooth, mask = padded
    shape = *(size - 2 for size in sharp.shape[1:-1]), sharp.shape[-1] - 1 - OVERHANG
    out = place.empty((1 + SUMS, choices.shape[0], math.prod(blocks)), np.float32)
    arguments = (
        _pixels(place, images),
        *transforms.flat(place),
        contiguous(choices),
        _sizes(place, images.shape[1:], shape, transforms.grid, blocks),
        contiguous(scalings),
        *(_rows(place, array) for array in (sharp, smooth, sharp if mask is None else mask)),
        out,
    )
    variant = transforms.variant(TAPS=taps, MASKED=mask is not None)
    _run(
        place,
        "compare",
        variant,
        arguments,
        math.prod(out.shape[1:]),
        math.prod(shape) // out.shape[2],
        32,
    )
    return out


def _rows(place: Place, array: Array) -> Array:
    return contiguous(place.reshape(array, (array.shape[0], -1)))


def _pixels(place: Place, images: Array) -> Array:
    rows = _rows(place, images)
    if place.target == "cpu":  # Numba would compile again for the caller's read-only arrays
        rows = rows.view()
        rows.setflags(write=False)
    return rows


def _sizes(place: Place, *shapes: Shape) -> Array:
    triples = [size for shape in shapes for size in (1, 1, 1, *shape)[-3:]]
    return place.upload(triples, np.int32 if place.target == "cuda" else np.int64)


def _run(
    place: Place,
    name: str,
    variant: Variant,
    arguments: tuple[Array, ...],
    tasks: int,
    pixels: int,
    gpu_threads: int,
) -> None:
    """Run a device's driver of that name on tasks that each have so many pixels or threads."""
    driver = getattr(importlib.import_module(f"{__package__}.{place.target}_drivers"), name)
    if place.target == "cuda":
        cuda.launch(
            driver, variant, (-(-tasks * gpu_threads // cuda.BLOCK),), (cuda.BLOCK,), arguments
        )
        return
    from gpuweyl._backend import cpu

    compiled = cpu.compiled(driver, variant)
    grain = _PIECE // (pixels * (1 if variant.SHIFT else 8)) + 1
    threads.share(
        lambda *span: compiled(*arguments, *span), tasks, grain, threads.get_num_threads()
    )
