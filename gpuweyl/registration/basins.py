"""Find roughly where each frame lies: search for patches of the reference, and let them vote."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.discrepancy.search import find_template
from gpuweyl.registration.models import identities
from gpuweyl.registration.pyramids import clip, pad, to_full_size

_LEVELS_A_DEVIATION = 32  # patches are searched as uint8, which clips at four deviations
_LARGEST_PATCH = {2: 40, 3: 16}
_MOST_ALONG_AXIS = 12
_AGREEMENT = 1.5  # pixels of the level within which a patch supports a transform
_MOST_BASINS = 8
_RIVALRY = 0.08  # the share of the winner's votes that makes another basin serious
_MAJORITY = {False: 0.4, True: 0.6}  # of the votes; few patches must agree more
_MOST_CHANGE = 0.5  # of a proposed factor from 1: about 30°, or half the size


class Basins(NamedTuple):
    """Each frame's best supported matrix, and then the best among the patches that are left."""

    matrices: Array  # (ranks, frames, ndim + 1, ndim + 1)
    serious: np.ndarray[Any, Any]  # (ranks, frames): whether one deserves a closer look
    contested: np.ndarray[Any, Any]  # (frames,): the best has too few of the votes to be relied on


class Patches:
    """A grid of patches over one level of the references.

    `reach` holds the least and greatest displacement to look for along each axis, at full size.
    """

    def __init__(
        self,
        place: Place,
        references: Array,
        coverage: np.ndarray[Any, Any] | None,
        moving_shape: Shape,
        factors: Shape,
        reach: np.ndarray[Any, Any],
        turning: bool,
        few: bool,
    ) -> None:
        self._majority = _MAJORITY[few]
        self._place, self._factors, self._turning = place, np.array(factors, float), turning
        xp, ndim, shape = place.xp, len(factors), np.array(references.shape[1:])
        start, stop = np.zeros(ndim, int), shape
        if coverage is not None:
            used = np.argwhere(coverage > 0)
            start, stop = used.min(0), used.max(0) + 1
        span = np.minimum(stop - start, moving_shape)
        size = np.minimum(np.maximum(span * 0.25, 8), _LARGEST_PATCH[ndim])
        size = np.minimum(size.astype(int), np.maximum(span * 2 // 3, 1))
        along = (3 if few or ndim == 3 else 5) * (stop - start) / span
        counts = np.minimum(along.round().astype(int), _MOST_ALONG_AXIS)
        lines = (
            np.unique(np.linspace(*axis).round())
            for axis in zip(start, stop - size, counts, strict=True)
        )
        corners = np.array(list(itertools.product(*lines)), int)
        self._points = (corners + size / 2) * self._factors - 0.5

        low, high = (
            np.floor(reach[0] / self._factors).astype(int),
            np.ceil(reach[1] / self._factors).astype(int),
        )
        self._low, self._window = low, size + high - low
        self._corners = corners
        self._margins = tuple((-low).tolist()), tuple((shape + high - moving_shape).tolist())
        references = _as_bytes(place, references)
        patches = xp.stack([_box(references, corner, size) for corner in corners], axis=1)
        flat = place.reshape(patches, (*patches.shape[:2], -1))
        varies = xp.any(flat != flat[..., :1], axis=2)
        # A flat patch cannot be searched for; it gets a stand-in, and no vote.
        stand_in = place.upload(np.random.default_rng(0).integers(0, 256, flat.shape[2]), "u1")
        self._patches = place.reshape(xp.where(varies[..., None], flat, stand_in), patches.shape)
        self._say = place.cast(varies, "float64")
        if coverage is not None:
            covered = [_box(coverage[None], corner, size).mean() for corner in corners]
            self._say = self._say * place.upload(np.square(covered))
        self._cells = tuple(np.clip(size // 3, 1, 5 if ndim == 2 else 3).tolist())

    def locate(self, images: Array, references: Array, angle: float) -> Basins:
        """Full-size matrices for normalised frames of this level, if turned by about `angle`."""
        place, xp, ndim = self._place, self._place.xp, len(self._factors)
        count = images.shape[0]
        turn = np.eye(ndim + 1)
        if angle:
            turn = _turn_about((np.array(images.shape[1:]) - 1) / 2, angle)
            choices = place.upload(np.stack([np.arange(count), np.zeros(count, int)], 1))
            images = launch.warp(
                place,
                images,
                Transforms(place.upload(turn[None]), None, False),
                choices,
                images.shape[1:],
                taps=2,
            )
        padded = pad(place, _as_bytes(place, images), *self._margins)
        windows = xp.stack([_box(padded, corner, self._window) for corner in self._corners], axis=1)
        patches, say = (
            a if a.shape[0] == 1 else xp.take(a, references, axis=0)
            for a in (self._patches, self._say)
        )
        # The trailing axis keeps a patch 3 or 4 pixels wide from being taken for colour.
        found = find_template(
            windows[..., None], patches[..., None], cells=self._cells, ndim=ndim, channel_axis=-1
        )
        moves = (found.subpixel + place.upload(self._low, float)) * place.upload(self._factors)
        votes = say * xp.exp(3 * found.score) + 1e-30
        to_full = to_full_size(self._factors)
        turned = place.upload(to_full @ turn @ np.linalg.inv(to_full))
        turning = self._turning and len(self._points) > 1
        errors = self._pair_errors(moves) if turning else self._shift_errors(moves)
        agreement = xp.maximum(1 - errors / _AGREEMENT**2, 1e-9)
        matrices, supports, serious, majority = [], [], [], self._majority * xp.sum(votes, axis=1)
        for _ in range(_MOST_BASINS):
            winner = xp.argmax(agreement @ votes[..., None], axis=1, keepdims=True)
            agrees = xp.take_along_axis(
                agreement, xp.broadcast_to(winner, votes[:, None, :].shape), axis=1
            )[:, 0, :]
            supports.append(xp.sum(agrees * votes, axis=1))
            serious.append(to_host(supports[-1] > _RIVALRY * supports[0]))
            if not serious[-1].any():
                break
            weights = agrees * votes / supports[-1][:, None]
            matrices.append(turned @ (self._similarity if turning else self._shift)(moves, weights))
            votes = xp.where(agrees > 1e-6, 1e-30, votes)
        return Basins(
            xp.stack(matrices), np.array(serious[: len(matrices)]), to_host(supports[0] < majority)
        )

    def _shift_errors(self, moves: Array) -> Array:
        """Every patch proposes its own move. Squared errors are (frames, proposals, patches)."""
        scaled = moves / self._place.upload(self._factors)
        return sum(
            (scaled[:, :, None, i] - scaled[:, None, :, i]) ** 2 for i in range(moves.shape[2])
        )

    def _shift(self, moves: Array, weights: Array) -> Array:
        ndim = moves.shape[2]
        matrices = identities(self._place, moves.shape[0], ndim)
        matrices[:, :ndim, ndim] = self._place.xp.sum(moves * weights[..., None], axis=1)
        return matrices

    def _complex(self, moves: Array) -> tuple[np.ndarray[Any, Any], Array]:
        """The patches' places before and after, as complex numbers: a turn is then a factor."""
        points, moves = self._points @ [1, 1j], self._place.cast(moves, "complex128")
        return points, self._place.upload(points) + moves[..., 0] + 1j * moves[..., 1]

    def _pair_errors(self, moves: Array) -> Array:
        """Every two patches that are not close together propose a turn and scale."""
        place, xp, (points, target) = self._place, self._place.xp, self._complex(moves)
        first, second = np.triu_indices(len(points), 1)
        gaps = abs(points[first] - points[second])
        chosen = np.flatnonzero(gaps >= np.quantile(gaps, 0.25))
        first, second = (ends[chosen[:: 1 + len(chosen) // 400]] for ends in (first, second))
        start, end = (xp.take(target, place.upload(ends), axis=1) for ends in (first, second))
        factors = ((end - start) / place.upload(points[second] - points[first]))[..., None]
        wrong = (
            start[..., None]
            + factors * place.upload(points - points[first, None])
            - target[:, None, :]
        )
        errors = (xp.real(wrong) ** 2 + xp.imag(wrong) ** 2) / float(self._factors[0]) ** 2
        return xp.where(xp.abs(factors - 1) < _MOST_CHANGE, errors, math.inf)

    def _similarity(self, moves: Array, weights: Array) -> Array:
        place, xp, (points, target) = self._place, self._place.xp, self._complex(moves)
        source, weights = place.upload(points), place.cast(weights, "complex128")
        middle, landing = (xp.sum(weights * z, axis=1, keepdims=True) for z in (source, target))
        arms = source - middle
        slack = (
            float(self._factors[0]) ** 2
        )  # keeps the factor at 1 where the supporters are too close
        factor = (xp.sum(weights * xp.conj(arms) * (target - landing), axis=1) + slack) / (
            xp.sum(weights * xp.conj(arms) * arms, axis=1) + slack
        )
        offset = landing[:, 0] - factor * middle[:, 0]
        matrices = identities(place, moves.shape[0], 2)
        matrices[:, 0, :] = xp.stack([xp.real(factor), -xp.imag(factor), xp.real(offset)], axis=1)
        matrices[:, 1, :] = xp.stack([xp.imag(factor), xp.real(factor), xp.imag(offset)], axis=1)
        return matrices


def _as_bytes(place: Place, images: Array) -> Array:
    return place.cast(clip(place, images * _LEVELS_A_DEVIATION + 128.5, 0.0, 255.0), "uint8")


def _box(images: Array, corner: Any, size: Any) -> Array:
    return images[
        (slice(None), *(slice(int(a), int(a + n)) for a, n in zip(corner, size, strict=True)))
    ]


def _turn_about(centre: np.ndarray[Any, Any], degrees: float) -> np.ndarray[Any, Any]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = centre - matrix[:2, :2] @ centre
    return matrix
