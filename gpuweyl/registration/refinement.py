"""Gauss-Newton steps that combine the blocks' evidence, and the verdict on the result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.registration import models
from gpuweyl.registration.blocks import Blocks, Sums
from gpuweyl.registration.pyramids import clip

_TINY = 1e-20
# Unrelated photographs and noise reach about 5 by shifting, and over 7 if they may also turn.
_LEAST_SIGNIFICANCE = {False: 6.0, True: 8.5}
_SURE_CORRELATION = 0.7  # unrelated photographs stay under 0.6
_FEWEST_BLOCKS = 6
_FAINT_DETAIL = 0.2


def evidence(blocks: Blocks, sums: Sums, references: Array) -> tuple[Array, Array]:
    """Each block's stiffness (ndim, ndim, frames, blocks) and pull (ndim, frames, blocks).

    They are for a shift in pixels of the level, and weighted as inverse variances, but less so
    where the block fits worse than most: something has moved there.
    """
    xp, own = blocks.place.xp, blocks.own
    pixels = xp.maximum(blocks.of(blocks.pixels, references), 1.0)
    fit, variance = _fit(blocks, sums, references), sums.energy / pixels
    misfit = variance * xp.maximum(1 - fit, 0.0)
    # The usual misfit is that of the blocks that match, not of empty background or of foreground.
    least = 1e-3 * _ratio(xp, variance * fit, fit) + 1e-9
    usual = xp.exp(_ratio(xp, xp.log(misfit + least) * fit, fit))
    weights = sums.inside * (usual / (misfit + usual)) ** 2 * 2 / usual

    # Noise in the reference adds to its own stiffness, but not to how a frame answers a shift.
    # The curvature measures that answer, gain included.
    answer = _ratio(xp, weights * sums.curved, weights * blocks.of(own.curved, references))
    gain = _ratio(xp, weights * sums.smooth, weights * blocks.of(own.smooth, references))
    gain = xp.maximum(gain, 1e-3)
    answer = xp.maximum(answer, 0.25 * gain)
    stiffness = blocks.of(blocks.stiffness, references) * (weights * gain * answer)
    return blocks.place.cast(stiffness, "float64"), blocks.place.cast(
        blocks.pulls(sums, references) * (weights * gain), "float64"
    )


def step(
    blocks: Blocks, sums: Sums, references: Array, matrices: Array, model: str, memory: Array | None
) -> tuple[Array, Array, Array]:
    """Better matrices, the furthest that they moved a block in pixels of the level, and `memory`.

    That holds the step as proposed and the share of it to take, for the next call.
    """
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

    share = xp.ones_like(change[:, :1])
    if memory is not None:
        # A step that undoes the last shows that one overshot, and by how much.
        last = memory[:, :-1]
        share = memory[:, -1:] / (
            1 + clip(place, -_ratio(xp, change * last, last * last), 0.0, 1.0)
        )
    memory, change = xp.concat([change, share], axis=1), change * share
    furthest = xp.max(xp.abs(change @ moves.T), axis=1)
    change = change / xp.maximum(furthest, 1.0)[:, None]  # the linear model holds for a pixel
    update = models.identities(place, count, ndim)
    update[:, :ndim, :] += place.reshape(
        change @ place.upload(generators.reshape(parameters, -1)), (count, ndim, -1)
    )
    return models.nearest(place, matrices @ update, model, centre), furthest, memory


def matching_extent(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """How many blocks match, each counted by its distance from their middle.

    A background lies all around, while a foreground is compact.
    """
    place, xp = blocks.place, blocks.place.xp
    agreement = place.cast(
        _agreement(blocks, sums, references) * _fit(blocks, sums, references) ** 2, "float64"
    )
    weights, centres = xp.maximum(agreement, 0.0), place.upload(blocks.centres)
    middle = weights @ centres / (xp.sum(weights, axis=1, keepdims=True) + _TINY)
    return xp.sum(
        agreement * xp.sqrt(xp.sum((centres - middle[:, None, :]) ** 2, axis=2) + 1), axis=1
    )


def correlates(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """Whether the blocks, each about its own mean, are too alike to be of different scenes."""
    xp = blocks.place.xp
    own = xp.sum(blocks.of(blocks.own.energy, references) * sums.inside, axis=1)
    correlation = xp.sum(sums.sharp, axis=1) / xp.sqrt(xp.sum(sums.energy, axis=1) * own + _TINY)
    return (correlation > _SURE_CORRELATION) & _overlaps(blocks, sums)


def beats_chance(
    blocks: Blocks, sums: Sums, decoys: list[Sums], references: Array, turning: bool
) -> Array:
    """Whether detail agrees far more than in the `decoys`, the same frames misaligned on purpose."""
    xp = blocks.place.xp
    by_chance = xp.concat([_agreement(blocks, decoy, references) for decoy in decoys], axis=1)
    tried = xp.concat([decoy.inside for decoy in decoys], axis=1)
    chance = xp.sqrt(_mean(xp, by_chance**2, tried)[:, 0] * xp.sum(sums.inside, axis=1))
    significance = xp.sum(_agreement(blocks, sums, references), axis=1) / (chance + 1e-3)
    well_tried = xp.sum(tried, axis=1) >= 2 * _FEWEST_BLOCKS
    return (significance > _LEAST_SIGNIFICANCE[turning]) & well_tried & _overlaps(blocks, sums)


def _overlaps(blocks: Blocks, sums: Sums) -> Array:
    return blocks.place.xp.sum(sums.inside, axis=1) >= min(
        _FEWEST_BLOCKS, math.prod(blocks.counts) / 4
    )


def _fit(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """Each block's squared correlation, where that is positive."""
    floor = 1e-7 * blocks.of(blocks.pixels, references) + _TINY
    energies = (blocks.of(blocks.own.energy, references) + floor) * (sums.energy + floor)
    return blocks.place.xp.maximum(sums.sharp, 0.0) ** 2 / (energies + _TINY)


def _agreement(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """About 1 for a block whose detail matches, and 0 give or take for one that has none or differs."""
    detail = blocks.of(blocks.detail, references)
    return blocks.curving(sums, references) * detail / (detail * detail + _FAINT_DETAIL**2)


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
