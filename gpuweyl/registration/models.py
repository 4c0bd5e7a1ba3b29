"""The families of transforms, as small batched linear algebra."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place

MODELS = ("translation", "rigid", "similarity", "affine", "piecewise")
_TURN, _GROW = [[0, -1], [1, 0]], [[1, 0], [0, 1]]


@functools.cache
def generators(model: str, ndim: int) -> np.ndarray[Any, Any]:
    """(parameters, ndim, ndim + 1): how each parameter moves a point (position, 1)."""
    linear: Any = {"rigid": [_TURN], "similarity": [_TURN, _GROW], "affine": np.eye(4)}.get(
        model, []
    )
    linear = np.reshape(linear, (-1, ndim, ndim))
    result = np.zeros((ndim + len(linear), ndim, ndim + 1))
    result[:ndim, :, ndim], result[ndim:, :, :ndim] = np.eye(ndim), linear
    return result


def identities(place: Place, count: int, ndim: int) -> Array:
    return place.upload(np.tile(np.eye(ndim + 1), (count, 1, 1)))


def solve(place: Place, matrices: Array, vectors: Array) -> Array:
    """Solve positive systems, leaving at zero what they do not determine."""
    xp, size = place.xp, vectors.shape[-1]
    eye = place.upload(np.eye(size))
    ridge = xp.sum(xp.abs(matrices * eye), axis=(-2, -1), keepdims=True) * 1e-5 + 1e-30
    return xp.linalg.solve(matrices + ridge * eye, vectors[..., None])[..., 0]


def nearest(place: Place, matrices: Array, model: str, centre: np.ndarray[Any, Any]) -> Array:
    """Rigid matrices lose the slight growth of linearised turns, about the centre."""
    if model != "rigid":
        return matrices
    xp, linear = place.xp, matrices[:, :2, :2]
    turn = linear / xp.sqrt(linear[:, :1, :1] ** 2 + linear[:, 1:, :1] ** 2 + 1e-300)
    result = xp.asarray(matrices, copy=True)
    result[:, :2, 2] += (linear - turn) @ place.upload(centre)
    result[:, :2, :2] = turn
    return result


def shifts_at(place: Place, matrices: Array, centre: np.ndarray[Any, Any]) -> Array:
    """What `scipy.ndimage.shift` would need to move that point as the matrices do."""
    ndim = len(centre)
    deviation = place.upload(np.eye(ndim + 1)) - matrices
    return deviation[..., :ndim, :] @ place.upload([*centre, 1.0])
