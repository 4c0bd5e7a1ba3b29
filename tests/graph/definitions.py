"""Brute-force graphs as dense arrays, and points that are hard on the fast ones."""

import numpy as np
from scipy.spatial.distance import cdist

_rng = np.random.default_rng(0)
_grid = np.indices((9, 11)).reshape(2, -1).T.astype(float)
_angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)

SCATTERED = {
    "plane": _rng.random((131, 2)),
    "space": _rng.normal(size=(90, 3)),
    "five dimensions": _rng.random((40, 5)),
    "offset": _rng.random((70, 2)) + 1e9,
    "uneven": np.vstack([_rng.random((50, 2)) * 1e-9, _rng.normal(size=(30, 2))]),
    "uneven space": np.vstack([_rng.random((40, 3)) * 1e-9, _rng.normal(size=(30, 3))]),
    "outlier": np.vstack([_rng.random((50, 2)), [[3e12, 4e12]]]),
    "values": _rng.random((40, 1)),
    "two": np.array([[0.0, 1], [2, 3]]),
}
TIED = {
    "grid": _rng.permutation(_grid),
    "sparse grid": _grid[_rng.random(99) < 0.5],
    "cubes": np.indices((4, 4, 4)).reshape(3, -1).T.astype(float),
    "line": _rng.permutation(40)[:, None] * np.array([1.0, 2]),
}
ROUNDED = {
    "turned grid": _grid @ [[0.6, 0.8], [-0.8, 0.6]],
    "hexagons": _grid @ [[1, 0], [0.5, 0.75**0.5]],
    "circle": np.vstack([np.column_stack([np.cos(_angles), np.sin(_angles)]), [[0, 0]]]),
    "tilted plane": _rng.random((60, 2)) @ _rng.normal(size=(2, 3)) + 5,
}
COPIES = {
    "copies": _rng.integers(0, 3, (100, 2)).astype(float),
    "all the same": np.ones((37, 3)),
}
ALL = SCATTERED | TIED | ROUNDED | COPIES


def distances(points):
    """With infinity on the diagonal."""
    return cdist(points, points) + np.diag(np.full(len(points), np.inf))


def nearest(points, k):
    squares = cdist(points, points, "sqeuclidean") + np.diag(np.full(len(points), np.inf))
    return np.argsort(squares, axis=1, kind="stable")[:, : min(k, len(points) - 1)]


def chosen(points, k):
    """Row i is True at the k nearest of point i."""
    result = np.zeros((len(points),) * 2, bool)
    np.put_along_axis(result, nearest(points, k), True, axis=1)
    return result


def scales(points):
    return np.sort(distances(points), axis=1)[:, min(7, len(points) - 1) - 1]


def local_similarity(points):
    exponents = distances(points) ** 2 / np.outer(scales(points), scales(points))
    return np.exp(-np.minimum(exponents, 25))


def empty_regions(points, ball):
    """Exactly, in Python's integers."""
    exact = np.array([[int(value * 2.0**120) for value in row] for row in points], object)
    squares = ((exact[:, None] - exact) ** 2).sum(axis=2)
    result = np.zeros(squares.shape, bool)
    for a, b in zip(*np.triu_indices(len(points), 1), strict=True):
        thirds = zip(squares[a], squares[b], strict=True)
        if ball:
            result[a, b] = not any(p and q and p + q <= squares[a, b] for p, q in thirds)
        else:
            result[a, b] = not any(max(p, q) < squares[a, b] for p, q in thirds)
    return result | result.T


def checked(matrix):
    """The stored entries as (pattern, weights), after checking what every graph promises."""
    assert type(matrix).__name__ == "csr_array"
    assert (matrix.dtype, matrix.indices.dtype, matrix.indptr.dtype) == ("f8", "i4", "i4")
    assert matrix.has_canonical_format
    pattern, weights = np.zeros(matrix.shape, bool), matrix.toarray()
    pattern[matrix.tocoo().coords] = True
    assert np.array_equal(pattern, pattern.T)
    assert np.array_equal(weights, weights.T)
    assert np.isfinite(weights).all()
    assert not pattern.diagonal().any()
    return pattern, weights
