"""Align frames with prepared references: search, refine from coarse to fine, judge, and retry.

Each stage works on the frames that still need it. Those are listed on the host, as `choices`:
rows of a frame's index and its reference's.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration import fields, models, pyramids, refinement, verdicts
from gpuweyl.registration.basins import Basins
from gpuweyl.registration.blocks import Blocks, Sums
from gpuweyl.registration.references import SMALLEST_BLOCK, References, Settings

Host: TypeAlias = np.ndarray[Any, Any]

_ANGLE_STEP = 15  # patches stand being turned by half of this and more
_LARGEST_RETRY = 2**19  # pixels; searching more for every bad frame would cost too much
_MOST_STEPS = 12
# A step shorter than this, in pixels of its level, is the level's last.
_COARSE_ENOUGH, _FINE_ENOUGH = 0.35, 0.04
_UNSETTLED = 1.0  # a frame still moving this far at the end has not been aligned


class Aligned(NamedTuple):
    matrices: Array
    fields: Array | None
    distances: Array
    ok: Array


class Aligner:
    """For one chunk of grey frames."""

    def __init__(
        self, place: Place, references: References, grey: Array, settings: Settings
    ) -> None:
        self._place, self._references, self._settings = place, references, settings
        self._frames = pyramids.build_frames(place, grey, references.steps)
        self._top, self._ndim = len(references.steps), len(references.shape)
        self._centre = (np.array(references.shape) - 1) / 2
        self._model = settings.model if settings.turning else "translation"

    def align(self, reference_of: Host) -> Aligned:
        place, count = self._place, len(reference_of)
        choices = np.stack([np.arange(count), reference_of], axis=1)
        matrices, ok = models.identities(place, count, self._ndim), np.zeros(count, bool)
        usable = to_host(self._frames.usable & self._rows(self._references.usable, reference_of))
        for level, angle in self._attempts():
            if not (pending := np.flatnonzero(usable & ~ok)).size:
                break
            found, ok[pending] = self._attempt(choices[pending], level, angle)
            good = np.flatnonzero(ok[pending])
            matrices = self._merge(matrices, pending[good], self._rows(found, good))

        bends, level = None, self._top
        if self._settings.model == "piecewise":
            bends, level = self._bend(choices, matrices, np.flatnonzero(ok)), min(level, 1)
        distances = verdicts.distance(*self._measure(level, matrices, choices, bends))
        return Aligned(matrices, bends, distances, place.upload(ok))

    def _attempts(self) -> list[tuple[int, int]]:
        """The smallest level first. Far turns need a head start, and fine textures larger ones."""
        settings, references = self._settings, self._references
        turns = round(settings.max_angle / _ANGLE_STEP - 0.25) if settings.turning else 0
        angles = [sign * _ANGLE_STEP * i for i in range(1, turns + 1) for sign in (1, -1)]
        pixels = [math.prod(references.shape) / math.prod(f) for f in references.factors]
        larger = [level for level in reversed(range(self._top)) if pixels[level] <= _LARGEST_RETRY]
        return [(self._top, angle) for angle in (0, *angles)] + [(level, 0) for level in larger]

    def _attempt(self, choices: Host, start: int, angle: float) -> tuple[Array, Host]:
        matrices = self._find_basins(choices, start, angle)
        for level in reversed(range(1, start, 2)):  # each is good for one four times as fine
            matrices, _ = self._refine(level, choices, matrices, _MOST_STEPS)
        matrices, last_steps = self._refine(0, choices, matrices, _MOST_STEPS)
        good = last_steps < _UNSETTLED
        if (limit := self._settings.max_shift) is not None:
            # A limit of 0 holds that axis still. Others forgive only the error of the estimate.
            shifts = to_host(models.shifts_at(self._place, matrices, self._centre))
            excess = shifts - shifts.clip(-limit, limit)
            good &= np.all((abs(excess) <= 0.5) | (limit == 0), axis=1)
            matrices[:, :-1, -1] += self._place.upload(excess)
        return matrices, good & self._judge(choices, matrices, start)

    def _find_basins(self, choices: Host, start: int, angle: float) -> Array:
        """A few patches settle most frames, and a close vote is held again with more.

        Then it is held on a finer level, because shrinking can alias a pattern into a false match.
        """
        polls = (
            [(start, True)] * (self._ndim == 2)
            + [(start, False)]
            + [(start - 1, False)] * bool(start)
        )
        contested, matrices = np.arange(len(choices)), None
        for level, few in polls:
            items, references = choices[contested].T
            images, scalings = self._frames.levels[level], self._frames.scalings
            images = pyramids.normalised(
                self._place, *(self._rows(a, items) for a in (images, scalings))
            )
            basins = self._references.patches(level, few).locate(
                images, self._place.upload(references), angle
            )
            if matrices is None:
                matrices = self._best_basin(level, choices, basins)
            else:
                held = self._rows(matrices, contested)[None, ...]
                serious = np.concatenate([basins.serious[:1], basins.serious])
                basins = basins._replace(
                    matrices=self._place.xp.concat([held, basins.matrices]), serious=serious
                )
                matrices = self._merge(
                    matrices, contested, self._best_basin(level, choices[contested], basins)
                )
            if not (contested := contested[basins.contested]).size:
                break
        return matrices

    def _best_basin(self, level: int, choices: Host, basins: Basins) -> Array:
        """A bold foreground or a repeating pattern can win the vote, so all blocks decide."""
        entries = np.flatnonzero(basins.serious)
        chosen = choices[entries % len(choices)]
        matrices = self._place.reshape(basins.matrices, (-1, *basins.matrices.shape[2:]))
        matrices, _ = self._refine(level, chosen, self._rows(matrices, entries), _MOST_STEPS // 2)
        if len(entries) == len(choices):
            return matrices
        extents = np.full(basins.serious.shape, -np.inf)
        extents[basins.serious] = to_host(
            verdicts.matching_extent(*self._measure(level, matrices, chosen))
        )
        winners = extents.argmax(axis=0) * len(choices) + np.arange(len(choices))
        return self._rows(matrices, np.searchsorted(entries, winners))

    def _refine(self, level: int, choices: Host, matrices: Array, steps: int) -> tuple[Array, Host]:
        """Step each frame until it has settled; also return the length of its last step."""
        active, lengths, memory = np.arange(len(choices)), np.zeros(len(choices)), None
        matrices = models.nearest(self._place, matrices, self._model, self._centre)
        finest = _FINE_ENOUGH / (3 if self._settings.turning else 1)  # turns converge more slowly
        for _ in range(steps):
            some = self._rows(matrices, active)
            measured = self._measure(level, some, choices[active])
            some, moved, memory = refinement.step(*measured, some, self._model, memory)
            matrices, lengths[active] = self._merge(matrices, active, some), to_host(moved)
            moving = np.flatnonzero(lengths[active] > (_COARSE_ENOUGH if level else finest))
            if not moving.size:
                break
            active, memory = active[moving], self._rows(memory, moving)
        return matrices, lengths

    def _judge(self, choices: Host, matrices: Array, start: int) -> Host:
        """Whether any level vouches for it. Detail may have changed, or be all that there is."""
        good = np.zeros(len(choices), bool)
        for level, by_decoys in itertools.product(range(start, -1, -1), (False, True)):
            if not (doubtful := np.flatnonzero(~good)).size:
                break
            some, chosen = self._rows(matrices, doubtful), choices[doubtful]
            measured = self._measure(level, some, chosen)
            if by_decoys:
                decoys = [
                    self._measure(level, some @ aside, chosen)[1] for aside in self._asides(level)
                ]
                sure = verdicts.beats_chance(*measured, decoys, self._settings.turning)
            else:
                sure = verdicts.correlates(*measured)
            good[doubtful] = to_host(sure)
        return good

    def _asides(self, level: int) -> list[Array]:
        """Shifts of about half a block, within the plane since a volume may be thin."""
        block = np.divide(self._references.shape, self._references.blocks(level).counts)[-2:]
        asides = np.tile(np.eye(self._ndim + 1), (2, 1, 1))
        asides[:, -3:-1, -1] = block * [(0.6, -0.5), (-0.45, -0.7)]
        return [self._place.upload(aside) for aside in asides]

    def _bend(self, choices: Host, matrices: Array, good: Host) -> Array:
        shape, factors = self._references.shape, self._references.factors
        grid = tuple(max(1, round(size / self._settings.block_size)) for size in shape)
        bends = self._place.full((len(choices), *grid, 2), 0, np.float64)
        for level in range(self._top, -1, -1):
            if level and min(np.divide(shape, grid) / factors[level]) < SMALLEST_BLOCK:
                continue
            active = good
            for _ in range(_MOST_STEPS // 2):
                if not active.size:
                    break
                shifts, some = self._rows(matrices, active), self._rows(bends, active)
                some, moved = fields.improve(
                    *self._measure(level, shifts, choices[active], some), some
                )
                bends = self._merge(bends, active, some)
                active = active[to_host(moved) > _FINE_ENOUGH]
        return bends

    def _measure(
        self, level: int, matrices: Array, choices: Host, bends: Array | None = None
    ) -> tuple[Blocks, Sums, Array]:
        """The level's blocks, the frames' sums over them, and the index of each one's reference."""
        blocks = self._references.blocks(level, None if bends is None else bends.shape[1:3])
        transforms = Transforms(matrices, bends, not self._settings.turning)
        images, chosen = self._frames.levels[level], self._place.upload(choices)
        sums = blocks.measure(images, self._frames.scalings, transforms, chosen, 2 if level else 4)
        return blocks, sums, chosen[:, 1]

    def _rows(self, array: Array, indices: Host) -> Array:
        return self._place.xp.take(array, self._place.upload(indices), axis=0)

    def _merge(self, whole: Array, indices: Host, part: Array) -> Array:
        """`whole` with the rows at the ascending `indices` replaced; the API has no scatter."""
        count = whole.shape[0]
        if len(indices) == count:
            return part
        order = np.arange(count)
        order[indices] = count + np.arange(len(indices))
        return self._rows(self._place.xp.concat([whole, part]), order)
