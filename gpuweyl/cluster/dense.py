"""Eigenpairs of small graphs. The host solves them sooner than a GPU would."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.partitions.laplacians import dense_blocks
from gpuweyl.cluster.graphs import SparseGraph

_MOST_VALUES = 1 << 18  # in one batch of matrices
_FEW = 8  # nodes for each wanted pair, beyond which finding only those is the quicker


def dense_laplacian(graph: SparseGraph) -> Array:
    """Of a connected graph, with the trivial eigenvalue moved to the end."""
    return dense_blocks(graph.edges, graph.degrees, np.array([0]), np.array([graph.edges.rows]))[0]


def dense_pairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """The least eigenvalues, and their vectors."""
    from scipy.linalg.lapack import dsyevx

    if len(matrix) > _FEW * count > 0:
        values, vectors, found, _, failed = dsyevx(matrix, range="I", lower=1, iu=count)
        if found == count and not failed:  # bisection can lose count among equal eigenvalues
            return values[:count], vectors
    values, vectors = np.linalg.eigh(matrix)
    return values[:count], vectors[:, :count]


def fiedler_vectors(graph: SparseGraph, bounds: Array) -> Array:
    """For each block, the z of the least eigenvalue after the trivial one."""
    sizes, found = np.diff(bounds), np.zeros(len(graph.degrees))
    for blocks in _buckets(sizes):
        firsts, own = bounds[blocks], sizes[blocks]
        matrices = dense_blocks(graph.edges, graph.degrees, firsts, own)
        if own.max() <= _FEW:
            item, place = np.nonzero(np.arange(own.max()) < own[:, None])
            found[firsts[item] + place] = np.linalg.eigh(matrices)[1][item, place, 0]
        else:
            for matrix, first, size in zip(matrices, firsts, own, strict=True):
                found[first : first + size] = dense_pairs(matrix[:size, :size], 1)[1][:, 0]
    return found


def _buckets(sizes: Array) -> Iterator[Array]:
    """Blocks of about one size, which are padded to the largest."""
    classes = np.floor(np.log2(sizes - 0.5))
    for chosen in np.unique(classes[sizes > 1]):
        blocks = np.flatnonzero(classes == chosen)
        step = _MOST_VALUES // int(sizes[blocks].max()) ** 2
        yield from (blocks[start : start + step] for start in range(0, len(blocks), step))
