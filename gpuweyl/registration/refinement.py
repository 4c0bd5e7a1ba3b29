"""Gauss-Newton steps that combine the blocks' evidence, and the verdict on the result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.registration import models
from gpuweyl.registration.blocks import Blocks, Sums

_TINY = 1e-20
_LEAST_SIGNIFICANCE = 6.0
_SURE_CORRELATION = 0.9


def evidence(blocks: Blocks, sums: Sums, references: Array) -> tuple[Array, Array]:
    """Each block's stiffness (ndim, ndim, frames, blocks) and pull (ndim, frames, blocks).

    They are for a shift in pixels of the level, and weighted as inverse variances, but less so
    where the block fits worse than most: something has moved there.
    """
    xp, own = blocks.place.xp, blocks.own
    pixels = xp.maximum(blocks.of(blocks.pixels, references), 1.0)
    explained = xp.maximum(sums.sharp, 0.0) ** 2 / (
        blocks.of(own.energy, references) + 1e-9 * pixels
    )
    misfit = xp.maximum(sums.energy - explained, 0.0) / pixels
    usual = (
        _median(blocks.place, misfit, sums.inside)
        + 1e-3 * _mean(xp, sums.energy / pixels, sums.inside)
        + 1e-9
    )
    weights = sums.inside * (usual / (misfit + usual)) ** 2 * 2 / usual

    # Noise in the reference adds to its own stiffness, but not to how a frame answers a shift.
    # The curvature measures that answer, gain included.
    curved = blocks.of(own.curved, references)
    answer = _ratio(xp, weights * sums.curved, weights * curved)
    gain = _ratio(xp, weights * sums.smooth, weights * blocks.of(own.smooth, references))
    gain = xp.maximum(gain, 1e-3)
    answer = xp.maximum(answer, 0.25 * gain)
    stiffness = blocks.of(blocks.stiffness, references) * (weights * gain * answer)
    return blocks.place.cast(stiffness, "float64"), blocks.place.cast(
        blocks.pulls(sums, references) * (weights * gain), "float64"
    )


def step(
    blocks: Blocks, sums: Sums, references: Array, matrices: Array, model: str
) -> tuple[Array, Array]:
    """Better matrices, and the furthest that they moved a block, in pixels of the level."""
    place, xp, ndim = blocks.place, blocks.place.xp, len(blocks.counts)
    stiffness, pulls = evidence(blocks, sums, references)
    centre, radius = blocks.centres.mean(0), max(float(np.ptp(blocks.centres)), 1.0) / 2
    to_unit = np.diag([*[1 / radius] * ndim, 1.0])
    to_unit[:ndim, ndim] = -centre / radius
    generators = models.generators(model, ndim) @ to_unit
    points = np.column_stack([blocks.centres, np.ones(len(blocks.centres))])
    # How each parameter moves each block, as (ndim × blocks, parameters).
    moves = np.einsum("pij,bj->ibp", generators, points) / blocks.factors[:, None, None]
    count, parameters = matrices.shape[0], len(generators)
    products = np.einsum("ibp,jbq->ijbpq", moves, moves).reshape(-1, parameters**2)
    normal = place.reshape(xp.moveaxis(stiffness, 2, 0), (count, -1)) @ place.upload(products)
    moves = place.upload(moves.reshape(-1, parameters))
    right = place.reshape(xp.moveaxis(pulls, 1, 0), (count, -1)) @ moves
    change = -models.solve(place, place.reshape(normal, (count, parameters, parameters)), right)

    furthest = xp.max(xp.abs(change @ moves.T), axis=1)
    change = change / xp.maximum(furthest, 1.0)[:, None]  # the linear model holds for a pixel
    update = models.identities(place, count, ndim)
    update[:, :ndim, :] += place.reshape(
        change @ place.upload(generators.reshape(parameters, -1)), (count, ndim, -1)
    )
    return models.nearest(place, matrices @ update, model, centre), furthest


def verdict(blocks: Blocks, sums: Sums, decoy: Sums, references: Array) -> Array:
    """How far the frames' agreement is beyond chance; at least 1 means aligned.

    Either the blocks correlate almost perfectly, or their fine detail agrees far more often than
    that of the `decoy`, the same frames deliberately misaligned.
    """
    xp, own = blocks.place.xp, blocks.own
    energy, pixels = blocks.of(own.energy, references), blocks.of(blocks.pixels, references)
    floor = 1e-6 * pixels + _TINY
    typical = xp.maximum(blocks.of(own.curved, references), 0.0) / xp.sqrt(energy + floor)

    def agreement(some: Sums) -> Array:
        return some.curved / xp.sqrt((some.energy + floor) * (typical * xp.sqrt(energy) + floor))

    count = xp.sum(sums.inside, axis=1)
    chance = xp.sqrt(_mean(xp, agreement(decoy) ** 2, decoy.inside)[:, 0] * count + _TINY)
    enough = (count >= 6) & (xp.sum(decoy.inside, axis=1) >= 6)
    significance = xp.where(enough, xp.sum(agreement(sums), axis=1) / (chance + 1e-3), 0.0)
    energies = xp.sum(sums.energy, axis=1) * xp.sum(energy * sums.inside, axis=1)
    correlation = xp.sum(sums.sharp, axis=1) / xp.sqrt(energies + _TINY)
    correlation = xp.where(count >= min(4, math.prod(blocks.counts)), correlation, 0.0)
    sure = (1 - _SURE_CORRELATION) / xp.maximum(1 - correlation, 1e-6)
    return xp.maximum(significance / _LEAST_SIGNIFICANCE, sure)


def distance(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """The contrast-normalised discrepancy norm of frame less reference, at the blocks' corners."""
    place, xp = blocks.place, blocks.place.xp
    pixels = blocks.of(blocks.pixels, references) * sums.inside
    count = xp.maximum(xp.sum(pixels, axis=1, keepdims=True), 1.0)

    def normalise(total: Array, energy: Array) -> Array:
        total = total * sums.inside
        total = total - pixels * xp.sum(total, axis=1, keepdims=True) / count
        spread = xp.sum(
            energy * sums.inside + total**2 / xp.maximum(pixels, 1.0), axis=1, keepdims=True
        )
        return total / xp.sqrt(spread * count + _TINY)

    own = (blocks.of(part, references) for part in (blocks.own.total, blocks.own.energy))
    residual = place.cast(normalise(sums.total, sums.energy) - normalise(*own), "float64")
    ndim = len(blocks.counts)
    return norm_of_sums(
        partial_sums(place.reshape(residual, (-1, *blocks.counts)), ndim), "integral", ndim
    )


def _ratio(xp: Any, above: Array, below: Array) -> Array:
    return xp.sum(above, axis=1, keepdims=True) / (
        xp.abs(xp.sum(below, axis=1, keepdims=True)) + _TINY
    )


def _mean(xp: Any, values: Array, inside: Array) -> Array:
    return _ratio(xp, values * inside, inside)


def _median(place: Place, values: Array, inside: Array) -> Array:
    xp = place.xp
    ordered = xp.sort(xp.where(inside > 0, values, -1.0), axis=1, stable=False)
    middle = values.shape[1] - 1 - place.cast(xp.sum(inside, axis=1, keepdims=True), "int64") // 2
    return xp.maximum(xp.take_along_axis(ordered, middle, axis=1), 0.0)
