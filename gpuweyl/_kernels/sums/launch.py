"""The loops as functions of NumPy arrays, whose leading axes are a batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.sums import cpu_loops

_KINDS = {"integral": cpu_loops.INTEGRAL, "corner": cpu_loops.CORNER, "box": cpu_loops.BOX}
_STORED = np.uint8, np.uint16, np.float32  # the dtypes that are read as they are


def integrate(x: Array, ndim: int, dtype: Any) -> Array:
    """The integral image, as int64 or float64, of the last axes, at most three."""
    from gpuweyl._backend.cpu import read_only

    shape = x.shape[-ndim:]
    stored = np.uint8 if x.dtype == bool else x.dtype if x.dtype in _STORED else dtype
    pixels = read_only(x.reshape(-1, *shape), stored)
    sums = np.empty(x.shape[:-ndim] + tuple(size + 1 for size in shape), dtype)
    down, back = (sums.strides[-axis] // 8 if axis <= ndim else 0 for axis in (2, 3))
    arguments = (1, 1, *shape)[-3:], down, back, sums.reshape(len(pixels), -1)
    on_cpu(cpu_loops.integrate)(pixels, *arguments)
    return sums


def measure(sums: Array, kind: str) -> Array:
    """The norm behind each 2-D integral image."""
    from gpuweyl._backend.cpu import read_only

    if kind == "box" and sums.shape[-2] > sums.shape[-1]:
        sums = sums.mT  # it takes every pair of rows
    norms = np.empty(sums.shape[:-2], sums.dtype)
    tables = read_only(sums.reshape(-1, *sums.shape[-2:]), sums.dtype)
    on_cpu(cpu_loops.measure)(tables, sums.shape[-1], _KINDS[kind], norms.reshape(-1))
    return norms
