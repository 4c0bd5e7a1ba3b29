"""Fit a smooth field of shifts to the blocks' evidence."""

from __future__ import annotations

import functools

import numpy as np

from gpuweyl._backend.arrays import Array, Place, clip
from gpuweyl.registration.blocks import Blocks, Sums
from gpuweyl.registration.refinement import evidence

# How much neighbouring blocks are expected to differ, and their differences to, in pixels. The
# evidence is weighted by its noise, so a clean image overrules these and a noisy one does not.
_USUAL_STEP, _USUAL_BEND = 1.0, 0.25
_ITERATIONS = 30


def improve(
    blocks: Blocks,
    sums: Sums,
    references: Array,
    fields: Array,
    iterations: int = _ITERATIONS,
    trust: float = 1,
) -> tuple[Array, Array]:
    """Better (frames, rows, columns, 2) fields, and how far they moved in pixels of the level.

    A `trust` below 1 in the evidence gives smoother ones.
    """
    place, xp = blocks.place, blocks.place.xp
    stiffness, pulls = (part * trust for part in evidence(blocks, sums, references))
    factors = place.upload(blocks.factors, float)[:, None, None, None]
    stiffness = place.reshape(stiffness, (2, 2, -1, *blocks.counts)) / (
        factors[:, None, ...] * factors
    )
    pulls = place.reshape(pulls, (2, -1, *blocks.counts)) / factors
    down, across = (_roughness(count) for count in blocks.counts)
    diagonal = place.upload(np.add.outer(down.diagonal(), across.diagonal()) + 1e-3)
    scale = 1 / (diagonal + xp.abs(xp.stack([stiffness[0, 0, ...], stiffness[1, 1, ...]])))
    down, across = place.upload(down + 1e-3 * np.eye(len(down))), place.upload(across)
    of_down, of_across = xp.unstack(stiffness, axis=1)

    def prior(shifts: Array) -> Array:
        return down @ shifts + shifts @ across

    def system(shifts: Array) -> Array:
        return prior(shifts) + of_down * shifts[0, ...] + of_across * shifts[1, ...]

    # Conjugate gradients, preconditioned by the diagonal.
    residual = -pulls - prior(xp.moveaxis(fields, 3, 0))
    change, direction = xp.zeros_like(residual), residual * scale
    size = _dot(place, residual, direction)
    for _ in range(iterations):
        answer = system(direction)
        length = size / (xp.abs(_dot(place, direction, answer)) + 1e-300)
        change, residual = change + length * direction, residual - length * answer
        scaled = residual * scale
        size, before = _dot(place, residual, scaled), size
        direction = scaled + size / (before + 1e-300) * direction
    change = clip(place, change / factors, -1.0, 1.0)  # the linear model holds for a pixel
    return fields + xp.moveaxis(change * factors, 0, 3), xp.mean(xp.abs(change), axis=(0, 2, 3))


@functools.cache
def _roughness(count: int) -> Array:
    steps, bends = (np.diff(np.eye(count), order, axis=0) for order in (1, 2))
    return steps.T @ steps / _USUAL_STEP**2 + bends.T @ bends / _USUAL_BEND**2


def _dot(place: Place, first: Array, second: Array) -> Array:
    return place.xp.sum(first * second, axis=(0, 2, 3), keepdims=True)
