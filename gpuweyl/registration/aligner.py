"""Align frames with prepared references: search, refine from coarse to fine, judge, and retry."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration import fields, models, pyramids, refinement
from gpuweyl.registration.basins import Basins, Patches
from gpuweyl.registration.blocks import Blocks, Sums
from gpuweyl.registration.pyramids import Frames

_BLOCK = {2: 32, 3: 16}  # pixels of any level, unless that would leave too few blocks
_FEWEST_BLOCKS = {2: 8, 3: 6}
_FEWEST_IN_MASK = 4  # along each axis; a verdict needs several blocks
_SMALLEST_BLOCK = 5
_ANGLE_STEP = 15  # patches stand being turned by half of this and more
_MOST_STEPS = 12
# A step shorter than this, in pixels of its level, is the level's last.
_COARSE_ENOUGH, _FINE_ENOUGH = 0.35, 0.04
_UNSETTLED = 1.0  # a frame still moving this far at the end has not been aligned


class Settings(NamedTuple):
    model: str
    max_shift: np.ndarray[Any, Any] | None
    max_angle: float
    block_size: int
    mask: np.ndarray[Any, Any] | None


class Aligned(NamedTuple):
    matrices: Array
    fields: Array | None
    distances: Array
    ok: Array


class Aligner:
    def __init__(
        self, place: Place, references: Array, moving_shape: Shape, settings: Settings
    ) -> None:
        self._place, self._settings, self._moving_shape = place, settings, moving_shape
        self._shape = shape = tuple(references.shape[1:])
        self._ndim, self._centre = len(shape), (np.array(shape) - 1) / 2
        self._model = "translation" if settings.model == "piecewise" else settings.model
        self._turning = self._model != "translation"
        used = shape if settings.mask is None else np.ptp(np.argwhere(settings.mask), axis=0) + 1
        self._used, common = used, tuple(np.minimum(used, moving_shape).tolist())
        least = 20 if self._ndim == 3 else 56 if self._turning else 40
        self._steps = pyramids.choose_steps(common, least, self._turning)
        self._factors = [
            tuple(f.tolist()) for f in np.cumprod([(1,) * self._ndim, *self._steps], axis=0)
        ]
        self._prepare(references)
        self._blocks = functools.cache(self._make_blocks)
        self._patches = functools.cache(self._make_patches)

    def align(self, grey: Array, references: np.ndarray[Any, Any]) -> Aligned:
        """Align each frame with the reference that `references` gives for it."""
        place, xp, count = self._place, self._place.xp, grey.shape[0]
        frames = pyramids.build_frames(place, grey, self._steps)
        choices = np.stack([np.arange(count), references], axis=1)
        matrices, ok = models.identities(place, count, self._ndim), place.full(count, False, bool)
        pending = np.flatnonzero(
            to_host(frames.usable & xp.take(self.usable, place.upload(references)))
        )
        for level, angle in self._attempts():
            if not pending.size:
                break
            found, good = self._attempt(frames, choices[pending], level, angle)
            matrices = _merge(
                place,
                matrices,
                pending,
                xp.where(good[:, None, None], found, models.identities(place, 1, self._ndim)),
            )
            ok = _merge(place, ok, pending, good)
            pending = pending[~to_host(good)]

        bends, level = None, len(self._steps)
        if self._settings.model == "piecewise":
            bends, level = (
                self._bend(frames, choices, matrices, np.flatnonzero(to_host(ok))),
                min(level, 1),
            )
        blocks, sums = self._measure(frames, level, matrices, choices, bends)
        return Aligned(
            matrices, bends, refinement.distance(blocks, sums, place.upload(references)), ok
        )

    def _attempts(self) -> list[tuple[int, float]]:
        """The smallest level first. Fine textures need larger ones, and far turns a head start."""
        top = len(self._steps)
        turns = round(self._settings.max_angle / _ANGLE_STEP - 0.25) if self._turning else 0
        angles = [sign * _ANGLE_STEP * i for i in range(1, turns + 1) for sign in (1, -1)]
        # Searching a whole large image again for every bad frame would cost too much.
        small = [
            level
            for level in range(top)
            if math.prod(self._shape) / math.prod(self._factors[level]) <= 2**19
        ]
        return [
            (top, 0),
            *itertools.product([top], angles),
            *itertools.product(reversed(small), [0]),
        ]

    def _attempt(
        self, frames: Frames, choices: np.ndarray[Any, Any], start: int, angle: float
    ) -> tuple[Array, Array]:
        place, xp = self._place, self._place.xp
        # A few patches settle most frames. A close vote is held again with more, and then on a
        # finer level, because shrinking can alias a pattern into a false match.
        polls = [(start, True), (start, False), (start - 1, False)][
            self._ndim - 2 : 2 + bool(start)
        ]
        contested, matrices = np.arange(len(choices)), None
        for level, few in polls:
            basins = self._locate(frames, level, few, choices[contested], angle)
            if matrices is not None:
                held = xp.take(matrices, place.upload(contested), axis=0)[None, ...]
                serious = np.concatenate([basins.serious[:1], basins.serious])
                basins = basins._replace(
                    matrices=xp.concat([held, basins.matrices]), serious=serious
                )
            best = self._best_basin(frames, level, choices[contested], basins)
            matrices, contested = (
                _merge(place, matrices, contested, best),
                contested[basins.contested],
            )
            if not contested.size:
                break
        for level in reversed(range(1, start, 2)):  # each is good for one four times as fine
            matrices, _ = self._refine(frames, level, choices, matrices, _MOST_STEPS)
        matrices, last_steps = self._refine(frames, 0, choices, matrices, _MOST_STEPS)

        good = self._judge(frames, choices, matrices, start) & place.upload(last_steps < _UNSETTLED)
        if (limit := self._settings.max_shift) is not None:
            shifts = xp.abs(models.shifts_at(place, matrices, self._centre))
            good &= xp.all(shifts <= place.upload(limit + 0.5), axis=1)
        return matrices, good

    def _locate(
        self, frames: Frames, level: int, few: bool, choices: np.ndarray[Any, Any], angle: float
    ) -> Basins:
        place, (items, references) = self._place, map(self._place.upload, choices.T)
        images, scalings = (
            place.xp.take(a, items, axis=0) for a in (frames.levels[level], frames.scalings)
        )
        return self._patches(level, few).locate(
            pyramids.normalised(place, images, scalings), references, angle
        )

    def _best_basin(
        self, frames: Frames, level: int, choices: np.ndarray[Any, Any], basins: Basins
    ) -> Array:
        """A bold foreground or a repeating pattern can win the patches' vote, so all blocks decide."""
        place, xp = self._place, self._place.xp
        entries = np.flatnonzero(basins.serious)
        chosen = choices[entries % len(choices)]
        matrices = place.reshape(basins.matrices, (-1, *basins.matrices.shape[2:]))
        matrices = xp.take(matrices, place.upload(entries), axis=0)
        matrices, _ = self._refine(frames, level, chosen, matrices, _MOST_STEPS // 2)
        if len(entries) == len(choices):
            return matrices
        blocks, sums = self._measure(frames, level, matrices, chosen)
        extents = np.full(basins.serious.shape, -np.inf)
        extents[basins.serious] = to_host(
            refinement.matching_extent(blocks, sums, place.upload(chosen[:, 1]))
        )
        winners = extents.argmax(axis=0) * len(choices) + np.arange(len(choices))
        return xp.take(matrices, place.upload(np.searchsorted(entries, winners)), axis=0)

    def _refine(
        self, frames: Frames, level: int, choices: np.ndarray[Any, Any], matrices: Array, steps: int
    ) -> tuple[Array, np.ndarray[Any, Any]]:
        """Step each frame until it has settled; also return the length of its last step."""
        place, active, lengths = self._place, np.arange(len(choices)), np.zeros(len(choices))
        matrices, memory = models.nearest(place, matrices, self._model, self._centre), None
        enough = _FINE_ENOUGH / (3 if self._turning else 1)  # turns converge more slowly
        for _ in range(steps):
            some = place.xp.take(matrices, place.upload(active), axis=0)
            blocks, sums = self._measure(frames, level, some, choices[active])
            references = place.upload(choices[active, 1])
            some, moved, memory = refinement.step(
                blocks, sums, references, some, self._model, memory
            )
            matrices, lengths[active] = _merge(place, matrices, active, some), to_host(moved)
            moving = np.flatnonzero(lengths[active] > (_COARSE_ENOUGH if level else enough))
            active, memory = active[moving], place.xp.take(memory, place.upload(moving), axis=0)
            if not active.size:
                break
        return matrices, lengths

    def _judge(
        self, frames: Frames, choices: np.ndarray[Any, Any], matrices: Array, start: int
    ) -> Array:
        """Whether any level vouches for it. Detail may have changed, or be all that there is."""
        place, doubtful = self._place, np.arange(len(choices))
        good = place.full(len(choices), False, bool)
        for level, by_decoys in itertools.product(range(start, -1, -1), (False, True)):
            some, chosen = (
                place.xp.take(matrices, place.upload(doubtful), axis=0),
                choices[doubtful],
            )
            (blocks, sums), references = (
                self._measure(frames, level, some, chosen),
                place.upload(chosen[:, 1]),
            )
            if by_decoys:
                decoys = [
                    self._measure(frames, level, some @ aside, chosen)[1]
                    for aside in self._asides(blocks)
                ]
                sure = refinement.beats_chance(blocks, sums, decoys, references, self._turning)
            else:
                sure = refinement.correlates(blocks, sums, references)
            good, doubtful = _merge(place, good, doubtful, sure), doubtful[~to_host(sure)]
            if not doubtful.size:
                break
        return good

    def _asides(self, blocks: Blocks) -> list[Array]:
        """Shifts of about half a block, within the plane since a volume may be thin."""
        asides = np.tile(np.eye(self._ndim + 1), (2, 1, 1))
        asides[:, -3:-1, -1] = np.divide(self._shape, blocks.counts)[-2:] * [
            (0.6, -0.5),
            (-0.45, -0.7),
        ]
        return [self._place.upload(aside) for aside in asides]

    def _bend(
        self,
        frames: Frames,
        choices: np.ndarray[Any, Any],
        matrices: Array,
        good: np.ndarray[Any, Any],
    ) -> Array:
        place, xp = self._place, self._place.xp
        grid = tuple(max(1, round(size / self._settings.block_size)) for size in self._shape)
        bends = place.full((len(choices), *grid, 2), 0, np.float64)
        for level in range(len(self._steps), -1, -1):
            if level and min(np.divide(self._shape, grid) / self._factors[level]) < _SMALLEST_BLOCK:
                continue
            active = good
            for _ in range(_MOST_STEPS // 2):
                if not active.size:
                    break
                shifts, some = (xp.take(a, place.upload(active), axis=0) for a in (matrices, bends))
                blocks, sums = self._measure(frames, level, shifts, choices[active], some)
                some, moved = fields.improve(blocks, sums, place.upload(choices[active, 1]), some)
                bends = _merge(place, bends, active, some)
                active = active[to_host(moved) > _FINE_ENOUGH]
        return bends

    def _measure(
        self,
        frames: Frames,
        level: int,
        matrices: Array,
        choices: np.ndarray[Any, Any],
        bends: Array | None = None,
    ) -> tuple[Blocks, Sums]:
        blocks = self._blocks(level, None if bends is None else bends.shape[1:3])
        transforms, taps = Transforms(matrices, bends, not self._turning), 2 if level else 4
        return blocks, blocks.measure(
            frames.levels[level], frames.scalings, transforms, self._place.upload(choices), taps
        )

    def _prepare(self, references: Array) -> None:
        """Each level of the references, normalised, with masked pixels filled from their neighbours."""
        place, xp, mask = self._place, self._place.xp, self._settings.mask
        self._masks: list[Array | None] = [None] * len(self._factors)
        frames = pyramids.build_frames(place, references, self._steps if mask is None else [])
        self.usable = frames.usable
        self._references = [
            pyramids.normalised(place, level, frames.scalings) for level in frames.levels
        ]
        if mask is not None:
            weight = place.upload(mask[None], "float32")
            weighted, self._references = self._references[0] * weight, []
            for level, step in enumerate([None, *self._steps]):
                if step:
                    weight, weighted = (
                        launch.shrink(place, array, step) for array in (weight, weighted)
                    )
                nearby = pyramids.smoothed(pyramids.with_margin(place, weighted)) / (
                    pyramids.smoothed(pyramids.with_margin(place, weight)) + 1e-6
                )
                self._references.append(xp.where(weight > 0, weighted / (weight + 1e-12), nearby))
                self._masks[level] = place.cast(weight >= xp.max(weight) * 0.4, "float32")

    def _make_blocks(self, level: int, grid: Shape | None) -> Blocks:
        references, ndim = self._references[level], self._ndim
        common = np.minimum(self._shape, self._moving_shape) / self._factors[level]
        used = np.divide(self._used, self._factors[level])
        sizes = np.clip(
            np.minimum(common / _FEWEST_BLOCKS[ndim], used / _FEWEST_IN_MASK),
            (1, _SMALLEST_BLOCK, _SMALLEST_BLOCK)[-ndim:],
            _BLOCK[ndim],
        )
        counts = grid or tuple(
            np.maximum(1, np.round(references.shape[1:] / sizes)).astype(int).tolist()
        )
        return Blocks(self._place, references, self._masks[level], counts, self._factors[level])

    def _make_patches(self, level: int, few: bool) -> Patches:
        shape, moving, limit = (
            np.array(self._shape),
            np.array(self._moving_shape),
            self._settings.max_shift,
        )
        if limit is None:
            spare = np.minimum(shape, moving) / 4 + 1
            reach = np.array(
                [np.minimum(moving - shape, 0) - spare, np.maximum(moving - shape, 0) + spare]
            )
        else:
            reach = np.array([-np.minimum(limit, shape), np.minimum(limit, moving)])
        if self._turning:
            reach += np.outer([-1, 1], 0.1 * shape[::-1])  # a turn moves the outer patches further
        mask, factors = self._masks[level], self._factors[level]
        coverage = None if mask is None else to_host(mask)[0]
        return Patches(
            self._place,
            self._references[level],
            coverage,
            tuple(moving // factors),
            factors,
            reach,
            self._turning,
            few,
        )


def _merge(place: Place, whole: Array, indices: np.ndarray[Any, Any], part: Array) -> Array:
    """`whole` with the rows at the ascending `indices` replaced; the array API has no scatter."""
    if whole is None or len(indices) == whole.shape[0]:
        return part
    count = whole.shape[0]
    order = np.arange(count)
    order[indices] = count + np.arange(len(indices))
    return place.xp.take(place.xp.concat([whole, part]), place.upload(order), axis=0)
