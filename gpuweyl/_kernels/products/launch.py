"""The product as a function of arrays."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gpuweyl._backend import cuda, threads
from gpuweyl._backend.arrays import Array, Place, contiguous
from gpuweyl._backend.sparse import Csr
from gpuweyl._backend.specialise import PLAIN, on_cpu
from gpuweyl._kernels.products import cpu_driver

_PIECE = 200_000  # entries that are worth waking a thread for


def as_mix(place: Place, rows: int, gain: Any = 1, of_y: Any = 0, of_z: Any = 0) -> Array:
    """The coefficients of `product`, from numbers or host vectors."""
    mix = np.empty((rows, 3))
    mix[:, 0], mix[:, 1], mix[:, 2] = gain, of_y, of_z
    return place.upload(mix.ravel())


def product(
    place: Place, matrix: Csr, x: Array, mix: Array, y: Array | None = None, z: Array | None = None
) -> Array:
    """`gain * (matrix @ x) + of_y * y + of_z * z`, with coefficients for each row.

    Blocks are float64. One pass over memory serves a residual or a whole smoothing step.
    """
    rows, width = matrix.rows, x.shape[1]
    out = place.empty(rows * width, np.float64)
    if y is None:  # any finite numbers will do, for their coefficients are zero
        y = x if x.shape[0] >= rows else place.full(rows * width, 0, np.float64)
    x, y = _flat(place, x), _flat(place, y)
    arguments = *matrix, x, mix, y, y if z is None else _flat(place, z), out, width
    if place.target == "cuda":
        from gpuweyl._kernels.products import cuda_driver

        grid = -(-rows * width // cuda.BLOCK)
        cuda.launch(cuda_driver.multiply, PLAIN, (grid,), (cuda.BLOCK,), arguments)
    elif matrix.weights.size < 2 * _PIECE:
        on_cpu(cpu_driver.multiply)(*arguments, 0, rows)
    else:
        work = functools.partial(on_cpu(cpu_driver.multiply), *arguments)
        threads.share(
            work, rows, rows * _PIECE // matrix.weights.size + 1, threads.get_num_threads()
        )
    return place.reshape(out, (rows, width))


def _flat(place: Place, block: Array) -> Array:
    return block.ravel() if place.xp is np else place.reshape(contiguous(block), (-1,))
