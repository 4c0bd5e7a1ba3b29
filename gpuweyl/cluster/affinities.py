"""Check an affinity, in any of its forms, and make a graph of it."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import HOST, Array, Shape, adopt, to_host
from gpuweyl._backend.sparse import as_matrix, from_dense, from_scipy, is_sparse, place_of_operator
from gpuweyl.cluster.graphs import Graph, from_matrix
from gpuweyl.cluster.matrix_free import OperatorGraph

_MOST_WEIGHT = 1e290  # leaves room for sums
_ASYMMETRY = 1e-5  # of a row's sum, which allows for weights that were computed in float32


def as_graph(affinity: Any) -> Graph:
    import scipy.sparse

    if hasattr(affinity, "matmat"):
        return _from_operator(affinity)
    if is_sparse(affinity):
        affinity = affinity.tocsr()
        place = adopt(affinity=affinity.data)[0]
        matrix = affinity if place is HOST else affinity.get()
    else:
        place, (dense,) = adopt(affinity=affinity)
        matrix = to_host(dense)
    _require_square(matrix.shape)
    if place.target is None:
        raise TypeError("affinity is of an array type that has no kernels; pass NumPy or CuPy")
    matrix = matrix.astype(np.float64, copy=False)
    matrix = scipy.sparse.csr_array(matrix) if is_sparse(matrix) else as_matrix(from_dense(matrix))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    _require_weights(matrix)
    return from_matrix(place, from_scipy(matrix))


def _from_operator(operator: Any) -> Graph:
    _require_square(operator.shape)
    graph = OperatorGraph(place_of_operator(operator), operator, np.arange(operator.shape[0]))
    probes = _probes(operator.shape[0])
    images = graph.times(probes)
    if not np.isfinite(images).all() or images.min(initial=0) < -_ASYMMETRY * images.max(initial=0):
        raise ValueError("affinity gives negative or non-finite products; pass similarities")
    forth, back = probes[:, 0] @ images[:, 1], probes[:, 1] @ images[:, 0]
    if abs(forth - back) > _ASYMMETRY * forth / np.sqrt(len(probes) + 1):
        raise ValueError("affinity is not symmetric; pass (affinity + affinity.T) / 2")
    return graph


def _require_square(shape: Shape) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"affinity has shape {tuple(shape)}; pass a square matrix, "
            "such as gpuweyl.graph.knn_graph(points)"
        )


def _require_weights(matrix: Any) -> None:
    weights = matrix.data
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < _MOST_WEIGHT):
        entry = np.argmin((weights >= 0) & (weights < _MOST_WEIGHT))
        row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
        kind = "the negative weight" if weights[entry] < 0 else "the weight"
        raise ValueError(
            f"affinity has {kind} {weights[entry]} at ({row}, {matrix.indices[entry]}); "
            f"pass similarities from 0 to {_MOST_WEIGHT:g}"
        )
    # Two products find an asymmetry far sooner than a transposed copy would.
    probe = _probes(matrix.shape[0])[:, 0].copy()
    forth, back = matrix @ probe, matrix.T @ probe
    if (faults := abs(forth - back) > _ASYMMETRY * forth).any():
        row = int(faults.argmax())
        column = int(abs(matrix[[row]] - matrix[:, [row]].T).argmax())
        raise ValueError(
            f"affinity is not symmetric: it has {matrix[row, column]:g} at ({row}, {column}) but "
            f"{matrix[column, row]:g} at ({column}, {row}); pass (affinity + affinity.T) / 2"
        )


def _probes(size: int) -> Array:
    return np.random.default_rng(0).uniform(1, 2, (size, 2))
