"""Align frames with prepared references: vote, refine from coarse to fine, judge, and retry."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration import gaps, models, pyramids
from gpuweyl.registration.ballots import CLOSE, Ballot
from gpuweyl.registration.fitting import Candidates, Fitter
from gpuweyl.registration.indexing import merged, ranks, rows
from gpuweyl.registration.references import References, Settings
from gpuweyl.registration.turns import Patches
from gpuweyl.registration.verdicts import (
    correlates,
    distance,
    equals,
    fits_closely,
    fits_soft_shapes,
    fits_throughout,
    fits_what_shows,
)

_ANGLE_STEP = 15  # patches stand being turned by half of this and more
_FINALIST_PIXELS, _FEWEST_FINALISTS = 2**21, 4
_MOST_CHALLENGES = 4
# Unrelated photographs and noise reach about 5 by shifting, and over 7 if they may also turn.
_SIGNIFICANT, _BEYOND_DOUBT = {False: 6.0, True: 8.5}, 14.0
_TEXTURED = 4.8  # the same, without long edges and with no block counting for much
_MANY_STRAYS = 0.06  # of the blocks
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
        self._fitter = Fitter(place, references, self._frames, settings)
        self._top, self._ndim = len(references.steps), len(references.shape)

    def align(self, reference_of: Host, holes: Array | None = None) -> Aligned:
        """`holes` marks the frames' pixels that were not finite, and must be masked."""
        place, count = self._place, len(reference_of)
        choices = np.array([np.arange(count), reference_of]).T.copy()
        usable = to_host(self._frames.usable) & to_host(self._references.usable)[reference_of]
        found = self._search(choices[usable])
        good = ~found.contested
        if not (self._settings.unique or good.all()):  # any of a pattern's repeats will do
            top = range(self._top, self._top + 1)
            good |= found.best & self._fitter.judge(top, found, fits_throughout, math.inf)
        found = found.only(place, good)
        usable[found.choices[:, 0]] = False
        if usable.any():  # a copy of the reference is in place, however little shows it
            identities = models.translations(np.zeros((np.count_nonzero(usable), self._ndim)))
            rest = Candidates(choices[usable], place.upload(identities))
            copies = self._fitter.judge(range(1), rest, equals, math.inf)
            found = found.joined(place, rest.only(place, copies))
        if holes is not None and len(found.choices):
            found = found.only(place, gaps.masked(place, holes, *found, self._settings))
        good, ok = found.choices[:, 0], np.zeros(count, bool)
        matrices, ok[good] = found.matrices, True
        if len(good) < count:
            identities = place.upload(models.translations(np.zeros((count, self._ndim))))
            matrices = merged(place, identities, good, matrices)

        bends, level = None, self._top
        if self._settings.model == "piecewise":
            bends, level = self._fitter.bend(choices, matrices, good), min(level, 1)
        distances = distance(*self._fitter.measure(level, choices, matrices, bends))
        return Aligned(matrices, bends, distances, place.upload(ok))

    def _search(self, choices: Host) -> Candidates:
        """The transforms that are beyond chance and unbeaten. A frame may have none, or a tie.

        Fine textures need a second vote at twice the size. So does a background that moves nearly
        as a foreground does, which shows as blocks that do not fit.
        """
        place, settings = self._place, self._settings
        found = Candidates(choices[:0], place.empty((0, self._ndim + 1, self._ndim + 1), "float64"))
        if len(choices):
            found = self._attempt(choices, self._top, found)
        frames, again = found.choices[:, 0], np.ones(len(self._fitter.strays), bool)
        again[frames] = (self._fitter.strays[frames] > _MANY_STRAYS) & ~found.contested
        if (tied := found.contested).any():  # as the lines of a text are, if its letters are lost
            ties = found.only(place, tied)
            again[frames[tied]] = ~self._fitter.judge(range(1), ties, correlates, math.inf)
        again[frames] &= settings.unique and settings.model != "piecewise"
        if self._top and len(choices := choices[again[choices[:, 0]]]):
            second = self._attempt(choices, self._top - 1, found.only(place, again[frames]))
            found = found.only(place, ~np.isin(frames, second.choices[:, 0])).joined(place, second)
        if settings.max_shift is not None:
            found.matrices[:, :-1, -1] += place.upload(self._excess(found))
        return found

    def _attempt(self, choices: Host, start: int, held: Candidates) -> Candidates:
        place, fitter, settings = self._place, self._fitter, self._settings
        found, doubted = self._nominate(choices, start, None)
        found = self._narrow(start, held.joined(place, found))
        if settings.turning:
            found = self._search_turns(choices, start, found)
        for level in self._between(start):
            found = self._narrow(level, found)
        levels, least = range(start, 0 if start > 1 else -1, -1), _SIGNIFICANT[settings.turning]
        most = max(_FINALIST_PIXELS // math.prod(self._references.shape), _FEWEST_FINALISTS)
        good = fitter.judge(levels, found, correlates, least)
        found = found.only(place, good & (ranks(found.choices[:, 0]) < most))
        found = self._finish(found, doubted, _MOST_CHALLENGES)
        if settings.unique and (still := fitter.still(0, found).any(1) & ~found.contested).any():
            still &= self._references.edgy[found.choices[:, 1]]
            if still.any() and (plain := still & self._references.plain[found.choices[:, 1]]).any():
                shapes = found.only(place, plain)
                still[plain] = ~fitter.judge(levels, shapes, fits_what_shows, math.inf)
            freed = self._past_fixed_edges(found.only(place, still), levels)
            found = found.only(place, ~still).joined(place, freed)
        return found

    def _past_fixed_edges(self, still: Candidates, levels: range) -> Candidates:
        """A field stop or bars may have held these, so the texture alone gets a say."""
        place, fitter, loose = self._place, self._fitter, still
        if not len(still.choices):
            return still
        for level in levels[0], *self._between(levels[0]):
            loose, _ = fitter.refine(level, loose, last=False, wary=True)
        moved = abs(fitter.places(0, loose) - fitter.places(0, still)).max(axis=1) > 0.4
        freed = self._narrow(0, loose.only(place, moved), last=True, wary=True)
        if len(freed.choices):  # a smooth shape is only placed less well without its edges
            held = still.only(place, np.isin(still.choices[:, 0], freed.choices[:, 0]))
            freed = freed.only(place, fitter.fits_texture_better(freed, held))
        found = fitter.thin(0, still.joined(place, freed), last=True)
        good = ~fitter.still(0, found).any(1) | found.contested
        good[~good] = fitter.judge(
            levels, found.only(place, ~good), fits_throughout, _TEXTURED, wary=True
        )
        stayed = ~good & np.isin(found.choices[:, 0], still.choices[~moved, 0])
        good[stayed] = fitter.judge(levels, found.only(place, stayed), fits_what_shows, math.inf)
        top = range(self._top, self._top + 1)
        good[~good] = fitter.judge(top, found.only(place, ~good), fits_soft_shapes, math.inf)
        return found.only(place, good)

    def _search_turns(self, choices: Host, level: int, found: Candidates) -> Candidates:
        """Add candidates from ever further angles, until each frame's best is beyond doubt."""
        place, turns = self._place, round(self._settings.max_angle / _ANGLE_STEP - 0.25)
        done, least = found.only(place, np.arange(0)), math.inf
        here = range(level, level + 1)
        for angle in sorted(_ANGLE_STEP * np.arange(-turns, turns + 1), key=abs):
            sure = self._fitter.judge(here, found, fits_throughout, least)
            if not sure.all():  # any turn of a round spot fits, so the least is kept
                sure |= self._fitter.judge(here, found, fits_closely, math.inf)
            choices = choices[~np.isin(choices[:, 0], found.choices[sure, 0])]
            done, found = done.joined(place, found.only(place, sure)), found.only(place, ~sure)
            if not len(choices):
                break
            images, turn = self._normalised(choices, level), cmath.rect(1, math.radians(angle))
            images = self._turned(images, np.full(len(choices), turn))[0] if angle else images
            patches = self._references.voters(Patches, level)
            factors = turn * to_host(patches.factors(images, place.upload(choices[:, 1])))
            more, _ = self._nominate(choices, level, factors)
            found = self._narrow(level, found.joined(place, more))
            # The best may have the right turn in the wrong place.
            best, matrices = found.only(place, found.best)
            if len(best):
                (a, b), (c, d) = to_host(matrices)[:, :2, :2].transpose(1, 2, 0)
                more, _ = self._nominate(best, level, (a + d + 1j * (c - b)) / 2)
                found, least = self._narrow(level, found.joined(place, more)), _BEYOND_DOUBT
        return done.joined(place, found)

    def _narrow(
        self, level: int, found: Candidates, last: bool = False, wary: bool = False
    ) -> Candidates:
        """Refine the candidates, and keep those that are within the limit and unbeaten."""
        if not len(found.choices):
            return found
        refined, lengths = self._fitter.refine(level, found, last, wary)
        found = self._fitter.unless_spoilt(found, refined) if last and not wary else refined
        good = lengths < (_UNSETTLED if last else math.inf)
        if (limit := self._settings.max_shift) is not None:
            # A limit of 0 holds that axis still. Others forgive only the error of the estimate.
            forgiven = 0.5 * np.array(self._references.factors[level])
            good &= np.all((abs(self._excess(found)) <= forgiven) | (limit == 0), axis=1)
        if last and not good.all():  # only the best has been judged, so its rivals go with it
            good &= good[found.best][found.best.cumsum() - 1]
        return self._fitter.thin(level, found.only(self._place, good), last)

    def _finish(self, found: Candidates, doubted: Host, rounds: int) -> Candidates:
        """At full size. On a pattern, a winner must also beat the places a period away from it."""
        place, references, (frames, reference_of) = self._place, self._references, found.choices.T
        if not (self._settings.unique and self._top and len(frames)):
            return self._narrow(0, found, last=True)
        suspect = references.fine_grained[reference_of]
        suspect = (suspect | np.isin(frames, doubted) if len(doubted) else suspect) & found.best
        if not suspect.any() or not len(references.repeats[0]):
            return self._narrow(0, found, last=True)
        owners, shifts = references.repeats
        challenged, repeats = np.nonzero(suspect[:, None] & (reference_of[:, None] == owners))
        choices, matrices = holders = found.only(place, challenged)
        matrices = matrices @ place.upload(models.translations(shifts[repeats]))
        found = self._narrow(0, found.joined(place, Candidates(choices, matrices)), last=True)
        held = np.full((self._frames.usable.shape[0], 2 * self._ndim), np.nan)
        held[choices[:, 0]] = self._fitter.places(0, holders)
        moved = abs(self._fitter.places(0, found) - held[found.choices[:, 0]]).max(axis=1) > 1.5
        moved &= ~found.contested
        again = found.only(place, moved & (rounds > 1))
        return found.only(place, ~moved).joined(place, self._finish(again, doubted, rounds - 1))

    def _nominate(self, choices: Host, level: int, factors: Host | None) -> tuple[Candidates, Host]:
        """The shifts with many votes, and the frames whose vote is close.

        The frames may be turned and scaled by complex `factors`.
        """
        images, sizes = self._normalised(choices, level), self._references.factors[level]
        if factors is not None:
            images, turns = self._turned(images, factors)
        ballot = self._references.voters(Ballot, level)
        owners, shifts, shares = ballot.peaks(images, choices[:, 1])
        matrices = models.translations(shifts * sizes)
        if factors is not None:
            to_full = launch.to_full_size(sizes)
            matrices = to_full @ turns[owners] @ np.linalg.inv(to_full) @ matrices
        close = owners[1:][(shares[1:] > CLOSE) & (owners[1:] == owners[:-1])]
        return Candidates(choices[owners], self._place.upload(matrices)), choices[close, 0]

    def _between(self, start: int) -> Iterable[int]:
        """The levels after the start and before full size. Each serves one four times as fine."""
        if self._references.mostly_empty:  # a speck is lost if it is two pixels out
            return reversed(range(1, start))
        return reversed(range(1 + self._references.large, start, 2))

    def _normalised(self, choices: Host, level: int) -> Array:
        parts = self._frames.levels[level], self._frames.scalings
        return pyramids.normalised(
            self._place, *(rows(self._place, a, choices[:, 0]) for a in parts)
        )

    def _turned(self, images: Array, factors: Host) -> tuple[Array, Host]:
        """The images with turns and scales about their centre undone, and those as matrices."""
        place, shape = self._place, images.shape[1:]
        matrices = models.similarities(factors, (np.array(shape) - 1) / 2)
        transforms = Transforms(place.upload(matrices), None, False)
        choices = place.upload(np.arange(len(factors)).repeat(2).reshape(-1, 2))
        return launch.warp(place, images, transforms, choices, shape, taps=4), matrices

    def _excess(self, found: Candidates) -> Host:
        limit, centre = self._settings.max_shift, (np.array(self._references.shape) - 1) / 2
        assert limit is not None
        shifts = to_host(models.shifts_at(self._place, found.matrices, centre))
        return np.asarray(shifts - shifts.clip(-limit, limit))
