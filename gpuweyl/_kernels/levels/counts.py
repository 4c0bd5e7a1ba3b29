"""Histograms of 8- or 16-bit keys, on their device."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, contiguous, to_host
from gpuweyl._backend.specialise import PLAIN, on_cpu
from gpuweyl._kernels.portable import Buffer, address

_RUN = 16  # pixels for each GPU thread
_COPIES = 4
_BYTE_STRIDE = 264  # keeps a value's counters from lying a multiple of 4 KiB apart


def count_keys(place: Place, keys: Array, bins: int) -> Array:
    """Host (rows, bins), from rows of uint8 or uint16 `keys` that are below `bins`."""
    keys, (rows, width) = contiguous(keys), keys.shape
    if place.target == "cuda":
        from gpuweyl._kernels.levels import cuda_counts

        counts, grid = place.full(rows * bins, 0, np.uint64), -(-keys.size // (_RUN * cuda.BLOCK))
        arguments = place.reshape(keys, (-1,)), np.int64(width), bins, _RUN, counts
        cuda.launch(cuda_counts.count_keys, PLAIN, (grid,), (cuda.BLOCK,), arguments)
        return to_host(counts).reshape(rows, bins)
    keys, counts = keys.view(), np.zeros((rows, bins), np.int64)
    keys.setflags(write=False)  # Numba compiles anew for each set of flags
    if keys.itemsize == 1:
        on_cpu(_count_bytes)(keys, np.zeros(_COPIES * _BYTE_STRIDE, np.int64), counts)
    else:
        on_cpu(_count_words)(keys, counts)
    return counts


def _count_bytes(keys: Buffer, room: Buffer, counts: Buffer) -> None:
    """Neighbours are often equal, and would each wait for the last one's store in one table."""
    quads, tables = keys.shape[1] // _COPIES, address(room)
    for item in range(len(keys)):
        row, totals = address(keys, item), address(counts, item)
        for quad in range(quads):
            for copy in range(_COPIES):
                tables[copy * _BYTE_STRIDE + row[_COPIES * quad + copy]] += 1
        for at in range(quads * _COPIES, keys.shape[1]):
            totals[row[at]] += 1
        for key in range(counts.shape[1]):
            for copy in range(_COPIES):
                totals[key] += tables[copy * _BYTE_STRIDE + key]
                tables[copy * _BYTE_STRIDE + key] = 0


def _count_words(keys: Buffer, counts: Buffer) -> None:
    for item in range(len(keys)):
        row, totals = address(keys, item), address(counts, item)
        for at in range(keys.shape[1]):
            totals[row[at]] += 1
