"""Measure, refine and judge transforms of a chunk of frames, on any level.

Each stage works on the transforms that still need it. Those are listed on the host, as `choices`:
rows of a frame's index and its reference's, in the order of the frames.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, to_host
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl._kernels.resampling.steps import EVEN, LENGTH, PRECISE, STRAYS, WARY
from gpuweyl.registration import fields, models, pyramids, refinement, rivals, verdicts
from gpuweyl.registration.blocks import Blocks, Sums
from gpuweyl.registration.grids import SMALLEST_BLOCK
from gpuweyl.registration.indexing import merged, ranks, rows
from gpuweyl.registration.references import References, Settings

_MOST_STEPS = 12
# A step shorter than this, in pixels of its level, is the level's last.
_COARSE_ENOUGH, _FINE_ENOUGH = 0.35, 0.04
_SURE_ENOUGH = 0.01  # the doubt, in pixels, beyond which all rows are used
_FAR, _SPOILT = 0.5, 0.05  # a move in pixels, and a loss of correlation
_STILL = 0.5  # pixels of the level
# Shrinking aliases, so only at full size is a small difference between rivals real.
_SLACK, _ODDS = {False: 0.05, True: 0.003}, 8.0


class Candidates(NamedTuple):
    choices: Host
    matrices: Array

    def only(self, place: Place, indices: Host) -> Candidates:
        """Those at some indices, or where some flags are true."""
        if indices.dtype == bool:
            if np.count_nonzero(indices) == len(indices):
                return self
            (indices,) = indices.nonzero()
        return Candidates(self.choices[indices], rows(place, self.matrices, indices))

    def joined(self, place: Place, other: Candidates) -> Candidates:
        if not len(self.choices) or not len(other.choices):
            return self if len(self.choices) else other
        choices = np.concatenate([self.choices, other.choices])
        both = Candidates(choices, place.xp.concat([self.matrices, other.matrices]))
        return both.only(place, choices[:, 0].argsort(kind="stable"))

    @property
    def best(self) -> Host:
        """Whether each is the first of its frame."""
        return np.asarray(ranks(self.choices[:, 0]) == 0)

    @property
    def contested(self) -> Host:
        """Whether each has a rival."""
        frames = self.choices[:, 0]
        return np.bincount(frames)[frames] > 1


class Fitter:
    def __init__(
        self, place: Place, references: References, frames: pyramids.Frames, settings: Settings
    ) -> None:
        self._place, self._references, self._frames = place, references, frames
        self._settings, self._centre = settings, (np.array(references.shape) - 1) / 2
        self._model = settings.model if settings.turning else "translation"
        self.strays = np.zeros(frames.usable.shape[0])  # of each frame's latest fit at full size

    def measure(
        self,
        level: int,
        choices: Host,
        matrices: Array,
        bends: Array | None = None,
        banded: bool = False,
    ) -> tuple[Blocks, Sums, Array]:
        """The level's blocks, the frames' sums over them, and the index of each one's reference."""
        blocks = self._references.blocks(level, None if bends is None else bends.shape[1:3], banded)
        transforms = Transforms(matrices, bends, not self._settings.turning)
        images, chosen = self._frames.levels[level], self._place.upload(choices)
        taps = 2 if level and bends is not None else 4
        sums = blocks.measure(images, self._frames.scalings, transforms, chosen, taps)
        return blocks, sums, chosen[:, 1]

    def refine(
        self, level: int, found: Candidates, last: bool, wary: bool = False
    ) -> tuple[Candidates, Host]:
        """Step each until it has settled; also return the length of its last step."""
        place, (choices, matrices) = self._place, found
        manner = WARY if wary else PRECISE if last else EVEN
        matrices = models.nearest(place, matrices, self._model, self._centre)
        if not (last and self._references.large):
            matrices, (lengths, _) = self._settle(level, choices, matrices, manner, last, False)
            return Candidates(choices, matrices), lengths
        # A quarter of the rows places a clean frame as well as interpolation allows.
        rough, (lengths, doubts) = self._settle(0, choices, matrices, manner, last, True)
        (more,) = ((doubts > _SURE_ENOUGH) | self._settings.turning).nonzero()
        if more.size:
            starts = place.xp.where(place.upload(doubts[:, None, None] < 0.1), rough, matrices)
            starts = rows(place, starts, more)
            fine, (lengths[more], _) = self._settle(0, choices[more], starts, manner, last, False)
            rough = merged(place, rough, more, fine)
        return Candidates(choices, rough), lengths

    def _settle(
        self, level: int, choices: Host, matrices: Array, manner: int, last: bool, banded: bool
    ) -> tuple[Array, Host]:
        """The matrices, and the LENGTH and DOUBT of their last steps."""
        place, active, some, memory = self._place, np.arange(len(choices)), matrices, None
        enough = _FINE_ENOUGH if last else _COARSE_ENOUGH
        if last and self._settings.turning:  # turns converge more slowly
            enough *= 3 if banded else 0.15
        owners, outcomes = choices[:, 0], np.zeros((len(choices), STRAYS + 1))
        for _ in range(_MOST_STEPS if last and not banded else _MOST_STEPS // 2):
            measured = self.measure(level, choices, some, None, banded)
            some, _, memory = refinement.step(*measured, some, self._model, memory, manner)
            matrices, outcome = (
                merged(place, matrices, active, some),
                to_host(memory[:, : STRAYS + 1]),
            )
            outcomes[active], (moving,) = outcome, (outcome[:, LENGTH] > enough).nonzero()
            if not moving.size:
                break
            if moving.size < active.size:
                active, choices = active[moving], choices[moving]
                some, memory = rows(place, some, moving), rows(place, memory, moving)
        if last:
            self.strays[owners] = outcomes[:, STRAYS]
        return matrices, outcomes[:, :STRAYS].T

    def thin(self, level: int, found: Candidates, last: bool) -> Candidates:
        """Without the transforms that repeat or lose to another; each frame's best comes first."""
        place, frames = self._place, self._frames
        if found.contested.any():
            found = found.only(
                place, rivals.distinct(found.choices[:, 0], self.places(level, found))
            )
        if not (contested := found.contested).any():
            return found
        # Smoothing keeps the fraction of a pixel at which a rival lies from deciding.
        field = found.only(place, contested)
        items, owners = np.unique(field.choices[:, 0], return_inverse=True)
        images, scalings = (rows(place, a, items) for a in (frames.levels[level], frames.scalings))
        images = pyramids.smoothed(pyramids.with_margin(place, place.cast(images, "float32")))
        blocks = self._references.blocks(level)
        chosen = place.upload(np.column_stack([owners, field.choices[:, 1]]))
        transforms = Transforms(field.matrices, None, not self._settings.turning)
        sums = blocks.measure(images, scalings, transforms, chosen, 4)
        # Parts of a frame that bends move differently, and the field follows them.
        odds = 1.0 if last and self._settings.model == "piecewise" else _ODDS
        still = self._may_be_fixed(level, field)
        left = rivals.unbeaten(blocks, sums, chosen[:, 1], owners, still, _SLACK[level == 0], odds)
        return found.only(place, ~contested).joined(place, field.only(place, left))

    def judge(
        self,
        levels: range,
        found: Candidates,
        alike: Callable[[Blocks, Sums, Array], Array],
        least: float,
        wary: bool = False,
    ) -> Host:
        """Whether each frame's best is `alike` on the first level, or that significant on any.

        Detail may have changed, or be all that there is. If `wary`, long edges do not count.
        """
        if not len(found.choices):
            return np.zeros(0, bool)
        place, best = self._place, found.only(self._place, found.best)
        good = np.array(to_host(alike(*self.measure(levels[0], *best))))
        for level in levels:
            if good.all() or least == math.inf:
                break
            choices, matrices = best.only(place, ~good)
            # Decoys lie about half a block aside, within the plane since a volume may be thin.
            block = np.divide(self._references.shape, self._references.blocks(level).counts)[-2:]
            asides = np.tile(np.eye(matrices.shape[1]), (3, 1, 1, 1))
            asides[1:, 0, -3:-1, -1] = block * [(0.6, -0.5), (-0.45, -0.7)]
            matrices = place.reshape(matrices @ place.upload(asides), (-1, *matrices.shape[1:]))
            measured = self.measure(level, np.tile(choices, (3, 1)), matrices)
            good[~good] = to_host(verdicts.significance(*measured, wary)) > least
        return np.asarray(good[found.best.cumsum() - 1])

    def unless_spoilt(self, before: Candidates, after: Candidates) -> Candidates:
        """Undo a refinement in which an empty background's noise outweighed a few hard edges."""
        place, moved = self._place, abs(self.places(0, after) - self.places(0, before)).max(axis=1)
        if (far := moved > _FAR).any():
            far &= self._references.plain[after.choices[:, 1]]
        if not far.any():
            return after
        measured = (self.measure(0, *each.only(place, far)) for each in (before, after))
        was, now = (to_host(verdicts.correlation(*each)) for each in measured)
        far[far] = was > now + _SPOILT
        spoilt = place.upload(far[:, None, None])
        return Candidates(after.choices, place.xp.where(spoilt, before.matrices, after.matrices))

    def fits_texture_better(self, these: Candidates, others: Candidates) -> Host:
        """Whether each does, at full size and where both see it."""
        blocks, mine, references = self.measure(0, *these)
        theirs = self.measure(0, *others)[1]
        says = blocks.of(references).texture * mine.inside * theirs.inside
        return to_host(self._place.xp.vecdot(mine.fit - theirs.fit, says) > 0)

    def places(self, level: int, found: Candidates) -> Host:
        """How far each moves two points that lie well apart, in pixels of the level."""
        points = np.outer(self._centre, (0.5, 1.5))
        matrices = to_host(found.matrices)[:, :-1]
        moves = matrices[..., :-1] @ points + matrices[..., -1:] - points
        factors = np.array(self._references.factors[level])[:, None]
        return np.asarray(moves / factors).reshape(-1, points.size)

    def still(self, level: int, found: Candidates) -> Host:
        """(candidates, 2): whether each leaves the middle row, and column, where it is."""
        shifts = to_host(models.shifts_at(self._place, found.matrices, self._centre))
        least = np.multiply(self._references.factors[level], _STILL)
        return np.asarray(abs(shifts) < least)[:, -2:]

    def _may_be_fixed(self, level: int, found: Candidates) -> Host:
        """Whether each may match what is the camera's: specks, or edges around a scene."""
        still, references, own = self.still(level, found), self._references, found.choices[:, 1]
        if not still.any() or not references.edgy[own].any():
            return np.asarray(still.all(axis=1))
        framed = still.any(axis=1) & ~references.plain[own]
        return np.where(references.edgy[own], framed, still.all(axis=1))

    def bend(self, choices: Host, matrices: Array, good: Host) -> Array:
        """The fields of all frames, which are zero but for the `good` ones."""
        place, shape, factors = self._place, self._references.shape, self._references.factors
        grid = tuple(max(1, round(size / self._settings.block_size)) for size in shape)
        bends = place.full((len(choices), *grid, 2), 0, np.float64)
        for level in reversed(range(len(factors))):
            if level and min(np.divide(shape, grid) / factors[level]) < SMALLEST_BLOCK:
                continue
            active = good
            for _ in range(_MOST_STEPS // 2):
                if not active.size:
                    break
                shifts, some = rows(place, matrices, active), rows(place, bends, active)
                some, moved = fields.improve(
                    *self.measure(level, choices[active], shifts, some), some
                )
                bends = merged(place, bends, active, some)
                active = active[to_host(moved) > _FINE_ENOUGH]
        return bends
