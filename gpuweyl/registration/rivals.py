"""Decide between transforms of one frame, block by block.

A transform wins the blocks that it matches significantly better than another. It beats the other
if those are more and lie further apart: a background lies all around, while a foreground is
compact. The repeats of a pattern win no blocks from each other, and so they tie.
"""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array, Host, clip, to_host
from gpuweyl.registration.blocks import Blocks, Sums, centres
from gpuweyl.registration.indexing import ranks
from gpuweyl.registration.verdicts import smooth_correlation

_NOISE = 3.0  # of a block's difference in Fisher's z, times the root of its pixels
_BY_PHASE = 0.08  # what interpolating at another fraction of a pixel may add to that difference
_CHANCE, _CERTAIN = 1.5, 4.5  # deviations from which a block is won in part, and wholly
_COMPACT, _WIDE = 0.72, 0.92  # the spread of some blocks, as a share of that of all
_ALL_AROUND, _OUTERMOST = 40, 12  # the worth of such blocks, beside ones in a central clump
_LEAST_LEAD = 0.4  # blocks
_LEANING = 3.0  # deviations
_POOR = 0.9  # in Fisher's z
_CLEAR, _FAR_WORSE = 0.5, 0.75  # a correlation of all blocks together, and a share of it
_MOST_ROUNDS = 3


def line_up(owners: Host) -> tuple[Host, Host]:
    """Indices of sorted owners as a row for each, filled up with its first; and which are real."""
    _, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
    real = np.arange(counts.max()) < counts[:, None]
    return firsts[:, None] + np.arange(counts.max()) * real, real


def distinct(owners: Host, places: Host) -> Host:
    """The indices of those that are well away from every earlier one of their owner."""
    new, rank = np.ones(len(owners), bool), ranks(owners)
    for back in range(1, rank.max() + 1):
        near = abs(places[back:] - places[:-back]).max(axis=1) < 0.75
        new[back:] &= ~(near & (rank[back:] >= back))
    return np.flatnonzero(new)


def unbeaten(
    blocks: Blocks,
    sums: Sums,
    references: Array,
    owners: Host,
    still: Host,
    slack: float,
    odds: float,
) -> Host:
    """The indices of each owner's leader, and then of those that it does not beat by these odds.

    The `sums` are of smoothed frames. A misfit below `slack`, as a share of the energy, is noise.
    A `still` transform gets little for long edges and scattered specks, which may be the camera's.
    """
    place, xp, own = blocks.place, blocks.place.xp, blocks.of(references)
    table, real = line_up(owners)
    likeness = clip(place, smooth_correlation(blocks, sums, own), 0.0, 1.0) * (1 - slack / 2)
    strength = xp.atanh(likeness)
    seen = xp.sum(sums.inside, axis=1, keepdims=True)
    usual = xp.sum(strength, axis=1, keepdims=True) / (seen + 1e-6)
    precision = xp.broadcast_to(xp.sqrt(own.pixels) / _NOISE, strength.shape)
    says = xp.where(place.upload(still[:, None]), own.texture, own.pinning * 0.8 + 0.2)
    rows = xp.stack([xp.where(sums.inside > 0, strength, usual), sums.inside, says, precision])

    def lined_up(indices: Host, count: int) -> Array:
        taken = xp.take(rows[:count, ...], place.upload(indices.ravel()), axis=1)
        return xp.unstack(place.reshape(taken, (count, *indices.shape, -1)))

    points = centres(*blocks.described[:3])
    points = (points - points.mean(0)) / (np.sqrt(points.var(0).sum()) + 1e-9)
    moments = np.column_stack([np.ones(len(points)), np.square(points).sum(1), points])

    def extent(wins: Array, still: Host) -> Host:
        count, squares, *middle = np.moveaxis(to_host(wins @ place.upload(moments, "f4")), 2, 0)
        spread = abs(count * squares - np.square(middle).sum(0)) / (count * count + 1e-9)
        outer = np.sqrt(squares / (count + 1e-9))
        count = count * np.where(still, 0.3, 1)
        several = ((count * min(1, 64 / len(points)) - 1) / 2).clip(0, 1)
        around, outer = ((np.array([np.sqrt(spread), outer]) - _COMPACT) / (_WIDE - _COMPACT)).clip(
            0, 1
        )
        return np.asarray(count * (1 + (_ALL_AROUND * around + _OUTERMOST * outer) * several))

    theirs, their_view, their_says = lined_up(table, 3)
    poor = xp.reshape(xp.take(usual[:, 0], place.upload(table.ravel())), (*table.shape, 1)) < _POOR
    frames, leaders = np.arange(len(table)), np.zeros(len(table), int)
    for round_ in range(_MOST_ROUNDS):
        its, its_view, its_says, precision = lined_up(table[frames, leaders, None], 4)
        # Where two hardly see the same blocks, or one is poor, the usual strength stands in.
        common, either = its_view * their_view, xp.maximum(its_view, their_view)
        apart = (xp.sum(4 * common - either, axis=2, keepdims=True) < 0) | poor
        gaps = its - theirs
        sure = (xp.abs(gaps) - _BY_PHASE * xp.tanh(xp.minimum(its, theirs)) ** 2) * precision
        wins = clip(place, (sure - _CHANCE) / (_CERTAIN - _CHANCE), 0.0, 1.0) ** 2
        compared = xp.where(apart, either, common)
        # Beside a block that does not match at all, even a chance likeness is better.
        quality = xp.tanh(xp.maximum(its, theirs))
        quality = quality / (xp.max(quality, axis=2, keepdims=True) + 1e-9)
        wins = wins * compared * xp.square(quality * quality)
        won = extent(xp.where(gaps > 0, wins * its_says, 0.0), still[table[frames, leaders, None]])
        lost = extent(xp.where(gaps < 0, wins * their_says, 0.0), still[table])
        lead = won - lost
        lead[frames, leaders] = -1e-9
        if round_ == _MOST_ROUNDS - 1 or np.array_equal(lead.argmin(axis=1), leaders):
            break
        leaders = lead.argmin(axis=1)
    lead[frames, leaders] = -np.inf
    order = lead.argsort(axis=1, kind="stable")
    # Small or noisy blocks may each prove nothing, and yet all lean one way.
    says = its_says * compared
    leaning = xp.sum(xp.sign(gaps) * xp.maximum(sure, 0.0) * says, axis=2)
    leaning = to_host(leaning / xp.sqrt(xp.vecdot(says, says) + 0.1))
    left = real & (won <= odds * lost + _LEAST_LEAD) & ((leaning < _LEANING) | (lost > _LEAST_LEAD))
    # Nor does a rival tie by pushing the few things that there are out of view.
    energies = xp.sum(sums.energy, axis=1) * xp.vecdot(xp.abs(own.smooth_energy), sums.inside)
    overall = to_host(xp.sum(sums.smooth, axis=1) / xp.sqrt(energies + 1e-20))[table]
    leading = overall[frames, leaders, None]
    left &= (overall > _FAR_WORSE * leading) | (leading < _CLEAR) | (lost > _LEAST_LEAD)
    left[frames, leaders] = True
    return np.take_along_axis(table, order, 1)[np.take_along_axis(left, order, 1)]
