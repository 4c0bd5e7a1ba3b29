"""Gauss-Newton steps that combine the blocks' evidence."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Shape
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.blocks import PULLS, STIFFNESS
from gpuweyl._kernels.resampling.steps import ANSWER, GAIN, LENGTH, PRECISE, STATE
from gpuweyl.registration import models
from gpuweyl.registration.blocks import Blocks, Sums, centres


def step(
    blocks: Blocks,
    sums: Sums,
    references: Array,
    matrices: Array,
    model: str,
    memory: Array | None,
    manner: int = PRECISE,
) -> tuple[Array, Array, Array]:
    """Better matrices, the furthest that they moved a block in pixels of the level, and `memory`.

    That is None at first, and then for the next call. A direction that the picture does not pin
    is held. The `manner` is one of the kernel's.
    """
    place, described = blocks.place, blocks.described
    if memory is None:
        memory = place.full((matrices.shape[0], STATE), 0, np.float64)
    centre, *motions = _motions(*described[:3], model)
    update, _ = launch.step(place, described, sums.table, references, motions, memory, manner)
    return models.nearest(place, matrices @ update, model, centre), memory[:, LENGTH], memory


def evidence(blocks: Blocks, sums: Sums, references: Array) -> tuple[Array, Array]:
    """Each block's stiffness (2, 2, frames, blocks) and pull (2, frames, blocks), in a picture.

    They are for a shift in pixels of the level, and weighted as in `step`.
    """
    place, xp, described = blocks.place, blocks.place.xp, blocks.described
    state = place.full((sums.table.shape[0], STATE), 0, np.float64)
    motions = _motions(*described[:3], "translation")[1:]
    _, weights = launch.step(place, described, sums.table, references, motions, state, PRECISE)
    weights = weights * state[:, GAIN, None]
    stiffness = place.reshape(
        blocks.of(references).table[:, STIFFNESS:, :], (-1, 3, 3, weights.shape[1])
    )
    stiffness = xp.moveaxis(stiffness[:, 1:, 1:, :], 0, 2) * (weights * state[:, ANSWER, None])
    return stiffness, xp.moveaxis(sums.table[:, PULLS + 1 :, :], 0, 1) * weights


@functools.lru_cache(32)
def _motions(shape: Shape, counts: Shape, factors: Shape, model: str) -> tuple[Any, Any, Any]:
    """The centre; how each parameter moves each block, by about a pixel; and the generators."""
    points, ndim = centres(shape, counts, factors), len(shape)
    about_centre = np.eye(ndim + 1)
    about_centre[:ndim, ndim] = -points.mean(0)
    generators = models.generators(model, ndim) @ about_centre
    moves = np.zeros((len(generators), 3, len(points)))
    moves[:, 3 - ndim :] = generators[:, :ndim] @ np.vstack([points.T, np.ones(len(points))])
    moves[:, 3 - ndim :] /= np.array(factors)[:, None]
    sizes = np.sqrt(np.square(moves).sum(1, keepdims=True).mean(2, keepdims=True)) + 1e-3
    return points.mean(0), (moves / sizes).astype(np.float32), generators / sizes
