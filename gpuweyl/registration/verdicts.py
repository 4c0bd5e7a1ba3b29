"""How well the blocks say that a frame is aligned."""

from __future__ import annotations

import math

from gpuweyl._backend.arrays import Array
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.registration.blocks import Blocks, Own, Sums

_TINY = 1e-20
_SURE_CORRELATION = 0.7  # unrelated photographs stay under 0.6
_CLOSE, _EQUAL = 0.95, 0.99999
_SOFT = 0.2  # curvature for each unit of energy
_FEWEST_BLOCKS = 6
_FAINT_DETAIL = 0.2
_MATCHED, _NEARLY_ALL = 0.5, 0.9  # a block's correlation, and a share of the blocks


def correlates(
    blocks: Blocks, sums: Sums, references: Array, least: float = _SURE_CORRELATION
) -> Array:
    """Whether the blocks, each about its own mean, are too alike to be of different scenes."""
    return (correlation(blocks, sums, references) > least) & _overlaps(blocks, sums)


def correlation(blocks: Blocks, sums: Sums, references: Array) -> Array:
    xp = blocks.place.xp
    own = xp.vecdot(blocks.of(references).energy, sums.inside)
    return xp.sum(sums.sharp, axis=1) / xp.sqrt(xp.sum(sums.energy, axis=1) * own + _TINY)


def fits_throughout(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """The same, but faint blocks count as much as bold ones, and long edges hardly at all."""
    xp, own = blocks.place.xp, blocks.of(references)
    says = own.texture * xp.sign(own.energy) * sums.inside
    return (xp.vecdot(sums.fit - _SURE_CORRELATION**2, says) > 0) & _overlaps(blocks, sums)


def fits_what_shows(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """Whether nearly all of the reference's blocks that hold more than noise are matched."""
    xp, own = blocks.place.xp, blocks.of(references)
    shown = structured(blocks, own) * sums.inside
    matched = xp.where(smooth_correlation(blocks, sums, own) > _MATCHED, shown, 0.0)
    return xp.sum(matched, axis=1) > _NEARLY_ALL * xp.sum(shown, axis=1)


def fits_closely(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """The same, and little is left unexplained."""
    return fits_what_shows(blocks, sums, references) & correlates(blocks, sums, references, _CLOSE)


def fits_soft_shapes(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """Whether what shows is matched, and none of it is as sharp as a field stop's."""
    own = blocks.of(references)
    soft = blocks.place.xp.sum(own.curved - _SOFT * own.energy, axis=1) < 0
    return fits_what_shows(blocks, sums, references) & soft


def equals(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """Whether only gain, offset and rounding differ."""
    return correlates(blocks, sums, references, _EQUAL)


def structured(blocks: Blocks, own: Own) -> Array:
    """1 for the blocks that smoothing changes clearly less than it would change noise."""
    xp = blocks.place.xp
    lasting = own.smooth > own.energy * xp.maximum(0.25 + 2 / xp.sqrt(own.pixels + 1), 0.45)
    alike = own.smooth * own.smooth > 0.65 * own.energy * own.smooth_energy
    return blocks.place.cast(lasting & alike & (own.energy > 1e-5 * own.pixels), "float32")


def significance(blocks: Blocks, sums: Sums, references: Array, wary: bool) -> Array:
    """By how many deviations detail agrees more in the first third of the `sums` than by chance.

    The others are of the same frames, misaligned on purpose. If `wary`, long edges do not count.
    """
    place, xp, own = blocks.place, blocks.place.xp, blocks.of(references)
    detail = _curving(blocks, own, own)
    agreement = _curving(blocks, sums, own) * detail / (detail * detail + _FAINT_DETAIL**2)
    # Coarser likeness is what is left of a faint scene in heavy noise.
    others = [] if wary else [agreement, smooth_correlation(blocks, sums, own)]
    agreement = xp.stack([agreement * own.texture, *others])
    agreement = place.reshape(agreement, (agreement.shape[0], 3, -1, agreement.shape[2]))
    seen = place.reshape(xp.sum(sums.inside, axis=1), (3, -1))
    found, decoys, tried = agreement[:, 0, ...], agreement[:, 1:, ...], seen[1, :] + seen[2, :]
    chance = xp.sqrt(xp.sum(decoys * decoys, axis=(1, 3)) / (tried + _TINY))
    if wary:  # a few blocks that an edge only grazes must not decide
        found = xp.minimum(found, 1.5 * chance[..., None])
    deviations = xp.sum(found, axis=2) / (chance * xp.sqrt(seen[0, :]) + 1e-3)
    enough = (tried >= 2 * _FEWEST_BLOCKS) & (seen[0, :] >= _FEWEST_BLOCKS)
    return xp.where(enough, xp.max(deviations, axis=0), 0.0)


def distance(blocks: Blocks, sums: Sums, references: Array) -> Array:
    """The contrast-normalised discrepancy norm of frame less reference, at the blocks' corners."""
    place, xp, own = blocks.place, blocks.place.xp, blocks.of(references)
    pixels = own.pixels * sums.inside
    count = xp.sum(pixels, axis=1, keepdims=True) + 1e-6
    totals = xp.stack([sums.total, own.total * sums.inside])
    totals = totals - pixels * (xp.sum(totals, axis=2, keepdims=True) / count)
    energies = xp.stack([sums.energy, own.energy * sums.inside]) + totals**2 / (pixels + 1e-6)
    totals = totals / xp.sqrt(xp.sum(energies, axis=2, keepdims=True) * count + _TINY)
    residual, ndim = place.cast(totals[0, ...] - totals[1, ...], "float64"), len(blocks.counts)
    return norm_of_sums(
        partial_sums(place.reshape(residual, (-1, *blocks.counts)), ndim), "integral", ndim
    )


def smooth_correlation(blocks: Blocks, sums: Sums, own: Own) -> Array:
    """Each block's, with the smoothed reference."""
    floor = 1e-7 * own.pixels + 1e-12
    energies = (sums.energy + floor) * (abs(own.smooth_energy) + floor)
    return sums.smooth / blocks.place.xp.sqrt(energies)


def _overlaps(blocks: Blocks, sums: Sums) -> Array:
    return blocks.place.xp.sum(sums.inside, axis=1) >= min(
        _FEWEST_BLOCKS, math.prod(blocks.counts) / 4
    )


def _curving(blocks: Blocks, sums: Sums | Own, own: Own) -> Array:
    """Each block's correlation with the reference's curvature."""
    size = blocks.place.xp.sqrt(sums.energy + 1e-7 * own.pixels + 1e-12)
    return sums.curved / (size * own.bend_size)
