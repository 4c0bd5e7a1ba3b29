"""The loops as functions of NumPy arrays."""

from __future__ import annotations

import functools

import numpy as np

from gpuweyl._backend import threads
from gpuweyl._backend.arrays import Array, Shape
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.texture import cpu_filters, cpu_pairs

_ROWS = 64  # that share one pass over the other table
_SCRATCH = threads.Workspace(((cpu_filters.ENTRIES + 3, cpu_filters.RUN), np.float32))


def reduce_pairs(reduction: int, a: Array, b: Array) -> Array:
    """One float64 for each row of `a` and each of `b`."""
    from gpuweyl._backend.cpu import LANES, read_only

    if len(a) <= LANES < len(b):  # interleaving `b` would take longer than the distances
        return np.ascontiguousarray(reduce_pairs(reduction, b, a).T)
    panels = b.take(np.arange(len(b) + -len(b) % LANES).reshape(-1, LANES), axis=0, mode="clip").mT
    out = np.empty((len(a), len(b)))
    arguments = reduction, read_only(a, np.float64), read_only(panels, np.float64), out
    work = functools.partial(on_cpu(cpu_pairs.reduce_pairs), *arguments)
    threads.share(work, len(a), _ROWS, threads.get_num_threads())
    return out


def correlate(images: Array, bank: Array) -> Array:
    """(items, filters, rows, columns) from (items, planes, H, W) and (filters, planes, n, n)."""
    from gpuweyl._backend.cpu import LANES, read_only

    count, size, group = len(bank), bank.shape[-1], cpu_filters.GROUP
    rows, columns = (length - size + 1 for length in images.shape[2:])
    if columns < LANES:
        margin = np.zeros((*images.shape[:3], LANES - columns), np.float32)
        return correlate(np.concatenate([images, margin], axis=3), bank)[..., :columns]
    groups = np.arange(count + -count % group).reshape(-1, group)
    taps = read_only(-bank.reshape(count, -1).take(groups, axis=0, mode="clip").mT, np.float32)
    offsets = _offsets(images.shape[1:], size)
    out = np.empty((len(images), count * rows * columns), np.float32)
    on_cpu(cpu_filters.correlate)(
        read_only(images, np.float32), taps, offsets, out, images.shape[3], rows, columns
    )
    return out.reshape(len(images), -1, rows, columns)


@functools.lru_cache(64)
def _offsets(shape: Shape, size: int) -> Array:
    return np.ravel_multi_index(tuple(np.indices((shape[0], size, size))), shape).ravel()


def sum_products(filtered: Array, scalars: Array, levels: Array) -> Array:
    """`statistics._products`, of which only the lower triangles are valid."""
    from gpuweyl._backend.cpu import read_only

    size = cpu_filters.ENTRIES
    out = np.zeros((len(filtered), size * (size + 1) * 4))
    inputs = (read_only(array, np.float32) for array in (filtered, scalars, levels))
    on_cpu(cpu_filters.add_products)(*inputs, *_SCRATCH.arrays(), out)
    return out.reshape(-1, size, size + 1, 4).transpose(0, 3, 1, 2)[..., :size]
