"""The resampling kernels as functions of arrays, on either device.

Images are (count, *spatial) in one of `READABLE`. Matrices are (count, ndim + 1, ndim + 1) and
take target pixels to source pixels. Fields are None or (count, rows, columns, 2). `scalings` holds
each image's float32 (offset, gain).
"""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import drivers
from gpuweyl._backend.arrays import Array, Host, Place, Shape, contiguous, numpy_dtype
from gpuweyl._kernels.resampling.blocks import FRAME_ROWS, OVERHANG, OWN_ROWS
from gpuweyl._kernels.resampling.teams import GPU_TEAM
from gpuweyl._kernels.resampling.variant import STRIP, Variant
from gpuweyl._kernels.resampling.votes import BORDER_X, BORDER_Y, ROWS, TILE

READABLE = tuple(map(np.dtype, (np.uint8, np.uint16, np.int16, np.float32)))
MOST_PIXELS = 2**31 - 1  # of one image, which is indexed in 32 bits
_PIECE = 400_000  # pixels that are worth waking a thread for
_PLAIN = Variant()


class Transforms(NamedTuple):
    matrices: Array
    fields: Array | None
    shift: bool  # all are translations

    def flat(self, place: Place, factors: Shape) -> tuple[Array, Array]:
        """As the kernels read them, for images shrunk by `factors`: 3 × 4 matrices, and rows."""
        matrices = _rows(place, self.matrices) @ place.upload(_flattening(factors))
        if self.fields is None:
            return matrices, matrices
        return matrices, _rows(place, self.fields / place.upload(factors, float))

    @property
    def grid(self) -> Shape:
        return () if self.fields is None else self.fields.shape[1:3]

    def variant(self, taps: int, **options: Any) -> Variant:
        field, volume = self.fields is not None, self.matrices.shape[1] == 4
        shift = self.shift and not field
        return Variant(taps, shift, shift and not volume, field, volume, **options)


class Described(NamedTuple):
    """References that are shrunk by `factors` and cut into blocks, as `blocks.py` reads them."""

    shape: Shape
    counts: Shape
    factors: Shape
    banded: bool
    prepared: Array
    mask: Array  # a single value if there is none
    table: Array  # (references, OWN_ROWS, blocks)


def to_full_size(factors: Any) -> Host:
    """The matrix from the pixels of a level, shrunk by these factors, to those of level 0."""
    matrix = np.diag([*factors, 1.0])
    matrix[:-1, -1] = np.subtract(factors, 1) / 2
    return matrix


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
        taps, REFLECT=reflect, INTEGER=dtype.kind != "f", Real=real, Pixel=dtype.type
    )
    out = place.empty((choices.shape[0], math.prod(shape)), dtype)
    flat = transforms.flat(place, (1,) * len(shape))
    arguments = _pixels(place, images), *flat, contiguous(choices), levels, out
    _run_rows(place, "warp", arguments, (images.shape[1:], shape, transforms.grid), variant)
    return place.reshape(out, (-1, *shape))


def shrink(place: Place, images: Array, factors: Shape) -> Array:
    """Means over blocks of 1 or 2 pixels along each axis, as float32. An odd end is dropped."""
    shape = tuple(size // factor for size, factor in zip(images.shape[1:], factors, strict=True))
    out = place.empty((images.shape[0], math.prod(shape)), np.float32)
    _run_rows(
        place, "shrink", (_pixels(place, images), out), (images.shape[1:], shape, (), factors)
    )
    return place.reshape(out, (-1, *shape))


def vote(
    place: Place, frames: Array, tiles: Array, references: Array, lines: list[Any], extent: Shape
) -> Array:
    """(frames, *extent) votes for normalised frames; `lines` is as in `vote_run`."""
    count, (*depth, height, width) = frames.shape[0], frames.shape[1:]
    padded = place.full((count, *depth, height + 2 * BORDER_Y, width + 2 * BORDER_X), 0, np.float32)
    padded[..., BORDER_Y:-BORDER_Y, BORDER_X:-BORDER_X] = frames
    padded = _rows(place, padded)
    contrasts, windows = (
        place.full(padded.shape, 0, np.float32),
        (height - TILE + 1, width - TILE + 1),
    )
    _run_rows(
        place, "contrast", (padded, contrasts), (frames.shape[1:], (*depth, *windows)), cost=4
    )
    runs = *extent[:-2], -(-extent[-2] // ROWS), extent[-1]
    out = place.empty((count, math.prod(runs) * ROWS), np.float32)
    places = place.upload(np.concatenate([[0]] * (not depth) + lines), np.int32)
    arguments = padded, contrasts, _rows(place, tiles), contiguous(references), places, out
    shapes = frames.shape[1:], runs, (), tuple(map(len, lines))
    _run_rows(place, "vote", arguments, shapes, cost=1000)
    return place.reshape(out, (count, *extent[:-2], -1, extent[-1]))[..., : extent[-2], :]


def describe(
    place: Place,
    images: Array,
    scalings: Array,
    mask: Array | None,
    counts: Shape,
    factors: Shape,
    banded: bool,
) -> Described:
    """`mask` is float32, with the margins of a prepared reference."""
    count, shape, blocks = images.shape[0], images.shape[1:], math.prod(counts)
    padded = *(size + 2 for size in shape[:-1]), shape[-1] + 1 + OVERHANG
    if banded:
        padded = counts[0] * STRIP, padded[1]
    prepared = place.empty((count, 2 * math.prod(padded)), np.float32)
    variant, strips = (
        Variant(VOLUME=len(shape) == 3),
        -(-padded[-2] // STRIP),
    )
    shapes = shape, (*padded[:-2], strips, padded[-1]), padded, (), (banded,)
    _run_rows(
        place, "prepare", (_pixels(place, images), scalings, prepared), shapes, variant, STRIP
    )
    mask = place.empty(1, np.float32) if mask is None else place.reshape(mask, (-1,))
    out = place.empty((count, OWN_ROWS * blocks), np.float32)
    sizes = _sizes(((), shape, (), counts, (banded,)))
    arguments = prepared, mask, out
    _run(place, "describe", variant, arguments, sizes, count * blocks, math.prod(shape) // blocks)
    table = place.reshape(out, (count, OWN_ROWS, blocks))
    return Described(shape, counts, factors, banded, prepared, mask, table)


def compare(
    place: Place,
    images: Array,
    scalings: Array,
    transforms: Transforms,
    choices: Array,
    references: Described,
    taps: int,
) -> Array:
    """(transforms, FRAME_ROWS, blocks), where `choices` holds each one's image and reference."""
    shape, counts, factors, banded, prepared, mask, table = references
    count, blocks, variant = choices.shape[0], table.shape[2], transforms.variant(taps)
    out = place.empty((count, FRAME_ROWS * blocks), np.float32)
    frames = _pixels(place, images), *transforms.flat(place, factors), contiguous(choices)
    arguments = *frames, contiguous(scalings), prepared, mask, _rows(place, table), out
    sizes = _sizes((images.shape[1:], shape, transforms.grid, counts, (banded,)))
    cost = math.prod(shape) // blocks * (1 if variant.SHIFT else 8) // (1 + 3 * banded)
    _run(place, "compare", variant, arguments, sizes, count * blocks, cost)
    return place.reshape(out, (count, FRAME_ROWS, blocks))


def step(
    place: Place,
    references: Described,
    sums: Array,
    chosen: Array,
    motions: Sequence[Host],
    states: Array,
    manner: int,
) -> tuple[Array, Array]:
    """The matrices by which to multiply the frames', and the blocks' weights. `states` changes.

    `motions` are on the host: the `moves` of `steps.py`, and each parameter's generator.
    """
    count, blocks, ndim = sums.shape[0], sums.shape[2], len(references.counts)
    weights = place.empty((count, blocks), np.float32)
    out = place.empty((count, (ndim + 1) ** 2), np.float64)
    arguments = _rows(place, references.table), _rows(place, sums), contiguous(chosen)
    arguments += *(place.upload(part.ravel()) for part in motions), weights, states, out
    plan = np.array([blocks, references.counts[-1], ndim, len(motions[1]), manner])
    _run(place, "step", _PLAIN, arguments, plan, count, 20 * blocks)
    return place.reshape(out, (count, ndim + 1, ndim + 1)), weights


@functools.lru_cache(64)
def _flattening(factors: Shape) -> Host:
    """The linear map from a flat full-size matrix to the flat 3 × 4 one of a level."""
    to_full, ndim = to_full_size(factors), len(factors)
    left, right = np.zeros((3, ndim + 1)), np.zeros((ndim + 1, 4))
    left[3 - ndim :], right[:, 3 - ndim :] = np.linalg.inv(to_full)[:ndim], to_full
    return np.kron(left.T, right)


def _rows(place: Place, array: Array) -> Array:
    return contiguous(place.reshape(array, (array.shape[0], -1)))


def _pixels(place: Place, images: Array) -> Array:
    return (
        _rows(place, images) if place.target == "cuda" else _cpu().read_only(images, images.dtype)
    )


@functools.lru_cache(256)
def _sizes(shapes: tuple[Shape, ...]) -> Host:
    return np.array([size for shape in shapes for size in (1, 1, 1, *shape)[-3:]])


def _run_rows(
    place: Place,
    name: str,
    arguments: tuple[Array, ...],
    shapes: tuple[Shape, ...],
    variant: Variant = _PLAIN,
    cost: int = 1,
) -> None:
    """Run a driver on each row of the target, whose shape is the second, for each output."""
    *rows, width = shapes[1]
    tasks, cost = arguments[-1].shape[0] * math.prod(rows), cost if variant.SHIFT else 8
    _run(place, name, variant, arguments, _sizes(shapes), tasks, width * cost, width)


def _run(
    place: Place,
    name: str,
    variant: Variant,
    arguments: tuple[Array, ...],
    sizes: Host,
    tasks: int,
    cost: int,
    gpu_threads: int = GPU_TEAM,
) -> None:
    """Run a device's driver of that name on tasks that each cost so many pixels or threads."""
    if place.target == "cuda":
        constants = importlib.import_module(f"{__package__}.cuda_drivers").CONSTANTS
        variant, sizes = variant._replace(**constants), place.upload(sizes, np.int32)
    work = {"tasks": tasks, "grain": _PIECE // max(cost, 1) + 1, "gpu_threads": gpu_threads}
    drivers.run(place, __package__, name, variant, (*arguments, sizes), **work)


@functools.cache
def _cpu() -> Any:
    """Numba is imported only now."""
    return importlib.import_module("gpuweyl._backend.cpu")
