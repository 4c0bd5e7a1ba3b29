"""The families of transforms, as small batched linear algebra."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place

MODELS = ("translation", "rigid", "similarity", "affine", "piecewise")
_TURN, _GROW = [[0, -1], [1, 0]], [[1, 0], [0, 1]]
_LINEAR: dict[str, Any] = {"rigid": [_TURN], "similarity": [_TURN, _GROW], "affine": np.eye(4)}


def generators(model: str, ndim: int) -> Host:
    """(parameters, ndim + 1, ndim + 1): how each parameter moves a point (position, 1)."""
    linear = np.reshape(_LINEAR.get(model, []), (-1, ndim, ndim))
    result = np.zeros((ndim + len(linear), ndim + 1, ndim + 1))
    result[:ndim, :ndim, ndim], result[ndim:, :ndim, :ndim] = np.eye(ndim), linear
    return result


def translations(shifts: Host) -> Host:
    count, ndim = shifts.shape
    matrices = np.zeros((count, ndim + 1, ndim + 1)) + np.eye(ndim + 1)
    matrices[:, :ndim, ndim] = shifts
    return matrices


def similarities(factors: Host, centre: Host) -> Host:
    """Turns and scales about a centre, from their complex factors."""
    linear = factors.real[:, None, None] * _GROW + factors.imag[:, None, None] * _TURN
    matrices = translations(centre - linear @ centre)
    matrices[:, :2, :2] = linear
    return matrices


def nearest(place: Place, matrices: Array, model: str, centre: Host) -> Array:
    """Rigid matrices lose the slight growth of linearised turns, about the centre."""
    if model != "rigid":
        return matrices
    xp, linear = place.xp, matrices[:, :2, :2]
    turn = linear / xp.sqrt(linear[:, :1, :1] ** 2 + linear[:, 1:, :1] ** 2 + 1e-300)
    result = xp.asarray(matrices, copy=True)
    result[:, :2, 2] += (linear - turn) @ place.upload(centre)
    result[:, :2, :2] = turn
    return result


def shifts_at(place: Place, matrices: Array, centre: Host) -> Array:
    """What `scipy.ndimage.shift` would need to move that point as the matrices do."""
    ndim = len(centre)
    point = place.upload(np.append(centre, 1))
    return point[:ndim] - matrices[..., :ndim, :] @ point
