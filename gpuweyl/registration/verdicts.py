"""How well the blocks say that a frame is aligned."""

from __future__ import annotations

import math

from gpuweyl._backend.arrays import Array
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.registration.blocks import Blocks, Sums
from gpuweyl.registration.refinement import ratio_of_sums, squared_correlation

_TINY = 1e-20
# Unrelated photographs and noise reach about 5 by shifting, and over 7 if they may also turn.
_LEAST_SIGNIFICANCE = {False: 6.0, True: 8.5}
_SURE_CORRELATION = 0.7  # unrelated photographs stay under 0.6
_FEWEST_BLOCKS = 6
_FAINT_DETAIL = 0.2


def matching_extent(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """How many blocks match, each counted by its distance from their middle.

    A background lies all around, while a foreground is compact.
    """
    place, xp = blocks.place, blocks.place.xp
    agreement = place.cast(
        _agreement(blocks, sums, references) * squared_correlation(blocks, sums, references) ** 2,
        "float64",
    )
    agreement *= place.cast(blocks.of(blocks.pinning, references), "float64")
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
    blocks: Blocks, sums: Sums, references: Array, decoys: list[Sums], turning: bool
) -> Array:
    """Whether detail agrees far more than in the `decoys`, which are misaligned on purpose."""
    xp = blocks.place.xp
    by_chance = xp.concat([_agreement(blocks, decoy, references) for decoy in decoys], axis=1)
    tried = xp.concat([decoy.inside for decoy in decoys], axis=1)
    chance = xp.sqrt(
        ratio_of_sums(xp, by_chance**2 * tried, tried)[:, 0] * xp.sum(sums.inside, axis=1)
    )
    significance = xp.sum(_agreement(blocks, sums, references), axis=1) / (chance + 1e-3)
    well_tried = xp.sum(tried, axis=1) >= 2 * _FEWEST_BLOCKS
    return (significance > _LEAST_SIGNIFICANCE[turning]) & well_tried & _overlaps(blocks, sums)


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


def _overlaps(blocks: Blocks, sums: Sums) -> Array:
    return blocks.place.xp.sum(sums.inside, axis=1) >= min(
        _FEWEST_BLOCKS, math.prod(blocks.counts) / 4
    )


def _agreement(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """About 1 for a block whose detail matches, and about 0 if it has none or differs."""
    detail = blocks.of(blocks.detail, references)
    return blocks.curving(sums, references) * detail / (detail * detail + _FAINT_DETAIL**2)
