"""Check arguments, and take a batch through a function piece by piece."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuweyl._backend import memory, threads
from gpuweyl._backend.arrays import Array, Place, adopt, numpy_dtype, require_finite, to_host

_CPU_SAMPLES = 1 << 17  # a piece and its temporaries stay in the cache
_SAMPLE_BYTES = 48  # the most that a sample's temporaries take


def host_vector(name: str, value: Any, length: int | None = None, each: str = "") -> Array:
    """A short list of settings, which may come from any device."""
    _, (array,) = adopt(**{name: value})
    if array.ndim != 1 or length not in (None, array.shape[0]):
        wanted = "a 1-D list of numbers" if length is None else f"{length} values, one per {each}"
        raise ValueError(f"{name} has shape {array.shape}; pass {wanted}")
    require_finite(name, array)
    return to_host(array).astype(np.float64)


def require_lines(name: str, array: Array, least: int) -> None:
    if array.ndim < 1 or array.shape[-1] < least or 0 in array.shape:
        raise ValueError(
            f"{name} has shape {array.shape}; pass at least {least} samples along the last axis"
        )


def require_images(name: str, array: Array, least: int = 1) -> None:
    shape = array.shape
    if len(shape) > 2 and shape[-1] in (3, 4):
        raise ValueError(
            f"{name} has shape {shape}, which looks like colour; pass one channel, "
            "with rows and columns as the last two axes"
        )
    if len(shape) < 2 or min(shape[-2:]) < least or 0 in shape:
        raise ValueError(
            f"{name} has shape {shape}; pass images of at least {least} × {least} pixels"
        )


def exact_float(array: Array) -> np.dtype[Any]:
    """float32 if it holds all the values of the array's dtype, and otherwise float64."""
    return np.promote_types(numpy_dtype(array), np.float32)


def in_pieces(
    place: Place, work: Callable[[slice], None], count: int, samples: int, least: int = 1
) -> None:
    """Call `work` on runs of `count` items, each of that many samples, in bounded memory."""
    grain, workers = memory.items_that_fit(place, _SAMPLE_BYTES * samples), 1
    if place.target == "cpu":
        grain, workers = min(grain, _CPU_SAMPLES // samples), threads.get_num_threads()
    threads.share(lambda start, stop: work(slice(start, stop)), count, max(least, grain), workers)


def map_lines(
    place: Place, function: Callable[[Array], Array], array: Array, width: int, dtype: Any
) -> Array:
    """Apply a function of (lines, samples) that gives (lines, width)."""
    lines = place.reshape(array, (-1, array.shape[-1]))
    out = place.empty((lines.shape[0], width), dtype)

    def work(some: slice) -> None:
        out[some, :] = function(lines[some, :])

    in_pieces(place, work, lines.shape[0], max(width, lines.shape[1]))
    return place.reshape(out, (*array.shape[:-1], width))


def map_images(
    place: Place, function: Callable[[Array], tuple[Array, ...]], images: Array
) -> list[Array]:
    """Apply a function to each image of a batch, and batch each of its results."""
    batch = images.shape[:-2]
    indices = list(np.ndindex(batch))
    results: list[Any] = [None] * len(indices)

    def work(item: int, _: int) -> None:
        results[item] = function(images[(*indices[item], ...)])

    threads.share(work, len(results), 1, threads.get_num_threads() if place.target == "cpu" else 1)
    return [
        place.export(place.reshape(place.xp.stack(parts), (*batch, *parts[0].shape)))
        for parts in zip(*results, strict=True)
    ]
