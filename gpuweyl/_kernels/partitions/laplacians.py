"""Write out the normalised Laplacians of a graph's small components."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.sparse import Csr
from gpuweyl._backend.specialise import on_cpu

_ASIDE = 3.0  # above every eigenvalue of a normalised Laplacian


def dense_blocks(graph: Csr, degrees: Array, firsts: Array, sizes: Array) -> Array:
    """Padded to one size. Each one's trivial eigenvalue and the padding's are moved to the end."""
    width = int(sizes.max())
    matrices = np.zeros((len(sizes), width, width))
    on_cpu(_fill)(*graph, degrees, firsts, sizes, np.empty(width), matrices)
    return matrices


def _fill(
    starts: Any,
    columns: Any,
    weights: Any,
    degrees: Any,
    firsts: Any,
    sizes: Any,
    roots: Any,
    matrices: Any,
) -> None:
    for item in range(len(sizes)):
        first, size, volume = firsts[item], sizes[item], 0.0
        for row in range(size):
            roots[row], volume = math.sqrt(degrees[first + row]), volume + degrees[first + row]
        scale = 1 / math.sqrt(volume)
        for row in range(size):
            for column in range(size):
                matrices[item, row, column] = (
                    _ASIDE * (roots[row] * scale) * (roots[column] * scale)
                )
            for entry in range(starts[first + row], starts[first + row + 1]):
                column, share = columns[entry] - first, weights[entry] / roots[row]
                matrices[item, row, column] -= share / roots[column]
                matrices[item, row, row] += share / roots[row]
        for row in range(size, len(roots)):
            matrices[item, row, row] = _ASIDE
