"""An approximate inverse of the Laplacian, from a ladder of ever coarser graphs."""

from __future__ import annotations

import math

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.sparse import Csr
from gpuweyl._kernels.partitions.coarsening import members_of
from gpuweyl._kernels.products.launch import as_mix, product
from gpuweyl.cluster.dense import dense_laplacian, dense_pairs
from gpuweyl.cluster.graphs import Graph, SparseGraph
from gpuweyl.cluster.operators import picking

_DAMPING = 0.9  # of a Jacobi step
_BOOST = 1.8  # a piecewise-constant correction is too stiff, so it falls short
_SPREAD = 6.0  # the condition number that the two Chebyshev steps on a coarse graph allow for
_ROOTS = [_BOOST * (1 + 1 / _SPREAD + x * (1 - 1 / _SPREAD)) / 2 for x in (0.5**0.5, -(0.5**0.5))]
# No mode may be overshot, or the level above could diverge.
_SAFETY = 1 / (1 + math.prod(abs(1 - _BOOST / root) for root in _ROOTS))
_COARSEST = 96  # nodes
_SHIFT, _LEAST_SHIFT = 0.01, 1e-13  # keeps nearly separate parts from swamping a correction


class Level:
    """One graph of the ladder. A graph without a coarser one has only its diagonal."""

    def __init__(self, graph: Graph, count: int, width: int) -> None:
        """`count` eigenpairs are wanted, and `width` are iterated."""
        self.place, self.laplacian = graph.place, graph.laplacian()
        self.below: Level | Bottom | None = None
        self.shift = _LEAST_SHIFT
        if (coarser := graph.coarser()) is not None:
            groups, coarse = coarser
            size = len(coarse.degrees)
            self.below = (Bottom if size <= max(_COARSEST, 6 * count) else Level)(
                coarse, count, width
            )
            self.shift = self.below.shift
            shares = np.sqrt(graph.degrees / coarse.degrees[groups])
            starts, members = members_of(groups, size)
            self._down = Csr(starts, members, shares[members]).on(self.place)
            self._up = picking(groups, shares).on(self.place)
        laplacian, own = self.laplacian, self.laplacian.own + self.shift
        self.step = step = _DAMPING / (laplacian.diagonal + self.shift)
        self.residual_mix = laplacian.mix(-step, step * laplacian.own, -step)
        self._remainder = laplacian.mix(1, 1 / step - own)
        self._smoothing = laplacian.mix(step, 1 - step * own, 1)
        self._correction, self._copy = laplacian.mix(_BOOST, 1), laplacian.mix(1, 0)
        self._stepped_remainder = laplacian.mix(step, -step * own, 1)
        if self.below is not None:
            self._gathering = as_mix(self.place, len(self.below.step), self.below.step)

    def spread(self, coarse: Array) -> Array:
        """Vectors of the level below, on this one."""
        return product(self.place, self._up, coarse, self._copy)

    def cycle(self, stepped: Array) -> Array:
        """The approximate solution for a right-hand side that has been multiplied by `step`."""
        if self.below is None:
            return stepped
        remainder = self.laplacian.mixed(self._remainder, stepped)
        coarse = self.below.solve(product(self.place, self._down, remainder, self._gathering))
        corrected = product(self.place, self._up, coarse, self._correction, stepped)
        return self.laplacian.mixed(self._smoothing, corrected, stepped)

    def solve(self, stepped: Array) -> Array:
        """Two cycles with Chebyshev's weights, so that the levels' errors do not multiply."""
        x = self.cycle(stepped) * (1 / _ROOTS[0])
        for root in _ROOTS[1:]:
            x += self.cycle(self.laplacian.mixed(self._stepped_remainder, x, stepped)) * (1 / root)
        return x * _SAFETY


class Bottom:
    """The coarsest graph, which is solved exactly."""

    def __init__(self, graph: SparseGraph, count: int, width: int) -> None:
        from scipy.linalg.lapack import dtrtri

        matrix, size = dense_laplacian(graph), len(graph.degrees)
        values, vectors = dense_pairs(matrix, min(width, size - 1))
        self.step, self.vectors = np.ones(size), graph.place.upload(vectors)
        self.shift = _SHIFT * float(values[:count].max(initial=0)) + _LEAST_SHIFT
        # The asymmetry that an affinity may have can put an eigenvalue below 0.
        matrix.flat[:: size + 1] += self.shift - 2 * values.min(initial=0)
        root = dtrtri(np.linalg.cholesky(matrix), lower=1)[0]
        self._inverse = graph.place.upload(root.T @ root)

    def solve(self, stepped: Array) -> Array:
        return self._inverse @ stepped
