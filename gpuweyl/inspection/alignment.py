"""Align test images with one master: by a shift, turn and scale, and then locally."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.inspection.features import Features, is_compact
from gpuweyl.inspection.gratings import Grating, may_repeat, turned
from gpuweyl.inspection.pictures import halved, halvings, whole_blocks
from gpuweyl.inspection.warps import Warp
from gpuweyl.registration import fields, pyramids, refinement, verdicts
from gpuweyl.registration.aligner import Aligner
from gpuweyl.registration.blocks import Blocks
from gpuweyl.registration.references import References, Settings

_SEARCHED, _BENT = 300_000, 1_000_000  # the most pixels for the global and the local step
_MAX_ANGLE = 10
_BLOCK, _MOST_BLOCKS = 64, 16  # a block's least side, and the blocks along an axis
_MOST_STEPS = 8
_SETTLED = 0.45  # a mean step of the field, in pixels, after which little is left
_NEAR_ENOUGH = 0.35  # a global step, in pixels of its level
_LAST_LEVEL = 1  # the field does the rest
_ITERATIONS = 10
_TRUST = 0.03  # the field must not follow one edge that has moved
_LIKE, _SAME = 0.6, 0.9  # shares of the master's energy that an alignment explains
_CLEARLY_MORE, _HARDLY_MORE = 1.02, 1.002
_EMPTY = 0.02  # of a picture's variance, within its blocks
_ONE_WAY = 0.03  # of the slopes' energy, along straight edges
_TRIES = 12  # shifts across them, each way


def _bendable(place: Place, matrices: Array) -> Transforms:
    """With a field, even one of zeros, the blocks at the border count too."""
    return Transforms(matrices, place.full((matrices.shape[0], 1, 1, 2), 0, np.float64), False)


def _telling_channels(planes: Array) -> slice:
    """All of them, unless they cancel in their sum, as red on green does."""
    step = min(planes.shape[1:]) // 32 | 1
    sample = to_host(planes[:, ::step, ::step]).astype(np.float32)
    best = int((contrasts := sample.std(axis=(1, 2))).argmax())
    return slice(best, best + 1) if sample.sum(axis=0).std() < contrasts[best] else slice(None)


def _slopes(grey: Array) -> Array:
    """Down the rows, with Scharr's weights. Plain differences misjudge a thin line's direction."""
    down = grey[2:] - grey[:-2]
    return 3 * (down[:, :-2] + down[:, 2:]) + 10 * down[:, 1:-1]


def _across_edges(place: Place, grey: Array, used: Array | None) -> tuple[Array, bool]:
    """The direction across most edges, and whether all are straight and parallel."""
    times = halvings(grey.shape[1:], 10_000, 16)
    small = to_host(pyramids.smoothed(halved(place, grey, times)))[0]
    slopes = np.stack([_slopes(small), _slopes(small.T).T])
    if used is not None:
        slopes *= whole_blocks(used.shape, used, 2**times)[2:-2, 2:-2]
    energies, directions = np.linalg.eigh(np.tensordot(slopes, slopes, ((1, 2), (1, 2))))
    return directions[:, 1], bool(energies[0] < _ONE_WAY * energies[1])


def _best_shift(master: Array, test: Array, used: Array) -> Array:
    """At which the used pixels, less their mean, correlate most. All on the host."""
    shape = np.maximum(master.shape, test.shape)
    own, theirs = (master - master[used].mean()) * used, test - test.mean()
    spectra = [np.fft.rfft2(image, tuple(shape)) for image in (own, theirs)]
    products = np.fft.irfft2(spectra[0].conj() * spectra[1], tuple(shape))
    return (np.unravel_index(products.argmax(), products.shape) + shape // 2) % shape - shape // 2


class _Fit(NamedTuple):
    ok: bool
    clear: bool  # so good that no search could better it
    explained: float  # of the master's energy
    share: float  # the same, of what is in view
    distance: float


class Alignment:
    """All steps work on shrunken copies, which place a large picture well enough.

    A part is first taken to be about in place, which is quick, and right on a repeating pattern.
    Only if that fits poorly is it searched for.
    """

    def __init__(self, place: Place, planes: Array, used: Array | None, features: Features) -> None:
        """`used` is on the host."""
        model, self._is_plain = "similarity", features.is_plain
        if (landmark := features.landmark) is not None:
            model = "translation" if is_compact(landmark) else model
            used = landmark if used is None else landmark & used
        self._place, self._shape = place, tuple(planes.shape[1:])
        self._coarse = halvings(self._shape, _SEARCHED, 100)
        self._fine = min(max(halvings(self._shape, _BENT, 100), 1), self._coarse)
        self._grid = tuple(min(max(round(size / _BLOCK), 1), _MOST_BLOCKS) for size in self._shape)
        self._channels = _telling_channels(planes)
        self._greys = self._shrunken(planes)
        self._masks: list[Array] = [None, None]
        if used is not None:
            shares = self._shrunken(place.upload(used[None], np.uint8))
            self._masks = [to_host(share[0, ...] == 1) for share in shares]
        across, parallel = _across_edges(place, self._greys[1], self._masks[1])
        self._across = across if parallel else None
        self._may_repeat = parallel or may_repeat(self._greys[1][0, ...])
        self._model = model if self._across is None else "rigid"
        self._prepared: tuple[Shape, References, References] | None = None

    def find(self, planes: Array) -> Warp:
        place, moving_shape = self._place, tuple(planes.shape[1:])
        fine, coarse = self._shrunken(planes)
        bent, searched = self._references(moving_shape)
        frames = pyramids.build_frames(place, coarse, searched.steps)
        matrix, fit = self._settle(searched, frames, self._in_place(moving_shape))
        doubtful = not fit.clear or self._may_repeat
        if not fit.clear and (start := self._search(searched, frames)) is not None:
            other, its = self._settle(searched, frames, *start)
            if not fit.ok or its.explained > _CLEARLY_MORE * fit.explained:
                matrix, fit = other, its._replace(ok=its.ok or start[1] is not None)
        if doubtful and self._grating.waves:
            matrix, fit = self._by_waves(searched, frames, matrix, fit)
        if not fit.ok:
            # A plain master may be too faint to align by. What has moved or gone is then a defect.
            stays = self._is_plain and moving_shape == self._shape
            return Warp(np.eye(3), None, self._shape, moving_shape, fit.distance, stays)
        to_full = pyramids.to_full_size(np.full(2, 2.0**self._coarse))
        matrix = to_full @ to_host(matrix)[0] @ np.linalg.inv(to_full)
        field = self._bend(bent, fine, frames.scalings, matrix)
        return Warp(matrix, field, self._shape, moving_shape, fit.distance)

    @functools.cached_property
    def _grating(self) -> Grating:
        return Grating(to_host(self._greys[1])[0], self._masks[1])

    def _by_waves(
        self, references: References, frames: pyramids.Frames, matrix: Array, fit: _Fit
    ) -> tuple[Array, _Fit]:
        """The better of that alignment and the grating's own, both refined without shrinking."""
        placed = self._grating.placed_in(to_host(frames.levels[0])[0])
        other, its = self._settle(references, frames, self._place.upload(placed[None]), 0)
        if its.ok and fit.ok:
            matrix, fit = self._settle(references, frames, matrix, 0)
            if fit.ok and fit.share > _HARDLY_MORE * its.share:
                return matrix, fit
        return (other, its) if its.ok else (matrix, fit)

    def _search(
        self, references: References, frames: pyramids.Frames
    ) -> tuple[Array, int | None] | None:
        """Where the part seems to be and, if that is beyond chance, the level to refine it from."""
        place, top = self._place, len(references.steps)
        if self._model == "translation":  # one small feature, too little for a search to vouch for
            own, theirs = to_host(self._greys[1])[0], to_host(frames.levels[0])[0]
            shift = _best_shift(own, theirs, self._masks[1])
            return place.upload([[[1.0, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]]]), None
        if self._across is None:
            aligner = Aligner(place, references, frames.levels[0], self._settings(1))
            found = aligner.align(np.zeros(1, np.intp))
            return (found.matrices, _LAST_LEVEL) if bool(found.ok[0]) else None
        # Straight edges match wherever they slide along, so only shifts across them are tried.
        # The refinement holds their turn, which their direction tells.
        across, _ = _across_edges(place, frames.levels[0], None)
        turn = np.sqrt((complex(*across) / complex(*self._across)) ** 2)  # either way is across
        centres = (
            (np.array(grey.shape[1:]) - 1) / 2 for grey in (self._greys[1], frames.levels[0])
        )
        start = turned(turn if abs(np.angle(turn, deg=True)) < _MAX_ANGLE else 1, *centres)
        steps = np.linspace(-1, 1, 2 * _TRIES + 1)
        shifts = np.zeros((len(steps), 3, 3))
        shifts[:, :2, 2] = np.outer(steps, self._across) * min(references.shape) / 6
        blocks, choices = self._blocks(references, top), place.full((len(steps), 2), 0, np.int64)
        tried = place.upload(start + shifts)
        sums = blocks.measure(
            frames.levels[top], frames.scalings, _bendable(place, tried), choices, 2
        )
        fits = sums.fit * blocks.own.energy
        best = int(np.argmax(to_host(fits).sum(axis=1) * (1 - abs(steps) / 5)))
        return tried[best : best + 1, ...], None

    def _blocks(self, references: References, level: int, grid: Shape | None = None) -> Blocks:
        """No block sees an edge that runs between them, as in a drawn picture; others then may."""
        xp, blocks = self._place.xp, references.blocks(level, grid)
        energy, whole = xp.sum(blocks.own.energy), math.prod(references.shape) / 4**level
        if self._across is None and energy > _EMPTY * whole:
            return blocks
        others = references.blocks(level, tuple(max(count - 1, 1) for count in blocks.counts))
        return others if xp.sum(others.own.energy) > energy else blocks

    def _in_place(self, moving_shape: Shape) -> Array:
        """Centre on centre."""
        matrix = np.eye(3)
        matrix[:2, 2] = np.subtract(moving_shape, self._shape) / 2 ** (self._coarse + 1)
        return self._place.upload(matrix[None])

    def _settle(
        self,
        references: References,
        frames: pyramids.Frames,
        matrices: Array,
        start: int | None = None,
    ) -> tuple[Array, _Fit]:
        """Refine from the smallest level on, or from `start`."""
        place, xp, top = self._place, self._place.xp, len(references.steps)
        choices = place.upload([(0, 0)], np.int64)
        first = top if start is None else min(start, top)
        for level in range(first, min(_LAST_LEVEL, first) - 1, -1):
            blocks, memory = self._blocks(references, level), None
            for _ in range(_MOST_STEPS):
                sums = blocks.measure(
                    frames.levels[level], frames.scalings, _bendable(place, matrices), choices, 2
                )
                measured = blocks, sums, choices[:, 1]
                matrices, moved, memory = refinement.step(*measured, matrices, self._model, memory)
                if settled := float(moved[0]) < _NEAR_ENOUGH:
                    break
        explained = float(xp.sum(sums.fit * blocks.own.energy))
        share = explained / (float(xp.sum(blocks.own.energy * sums.inside)) + 1e-30)
        ok = settled and share > _LIKE and bool(verdicts.correlates(*measured)[0])
        return matrices, _Fit(
            ok, ok and share > _SAME, explained, share, float(verdicts.distance(*measured)[0])
        )

    def _bend(self, references: References, grey: Array, scalings: Array, matrix: Array) -> Array:
        place, to_full = self._place, pyramids.to_full_size(np.full(2, 2.0**self._fine))
        blocks, choices = self._blocks(references, 0, self._grid), place.upload([(0, 0)], np.int64)
        matrices = place.upload((np.linalg.inv(to_full) @ matrix @ to_full)[None])
        field = place.full((1, *blocks.counts, 2), 0, np.float64)
        for _ in range(_MOST_STEPS):
            sums = blocks.measure(grey, scalings, Transforms(matrices, field, False), choices, 2)
            field, moved = fields.improve(blocks, sums, choices[:, 1], field, _ITERATIONS, _TRUST)
            if float(moved[0]) * 2**self._fine < _SETTLED:
                break
        return to_host(field)[0] * 2**self._fine

    def _shrunken(self, planes: Array) -> tuple[Array, Array]:
        place = self._place
        planes = planes[self._channels, ...] if planes.shape[0] > 1 else planes
        fine = pyramids.to_grey(
            place, place.cast(halved(place, planes, self._fine), np.float32)[None, ...]
        )
        return fine, halved(place, fine, self._coarse - self._fine)

    def _settings(self, level: int) -> Settings:
        return Settings(self._model, None, _MAX_ANGLE, _BLOCK, self._masks[level])

    def _references(self, moving_shape: Shape) -> tuple[References, References]:
        prepared = self._prepared
        if prepared is None or prepared[0] != moving_shape:
            fine, coarse = (
                References(
                    self._place,
                    self._greys[level],
                    tuple(size >> times for size in moving_shape),
                    self._settings(level),
                )
                for level, times in enumerate((self._fine, self._coarse))
            )
            self._prepared = prepared = moving_shape, fine, coarse
        return prepared[1:]
