"""Find roughly how each frame is turned and scaled: search for patches, and let pairs vote."""

from __future__ import annotations

import itertools
import math

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, Shape, clip
from gpuweyl.discrepancy.search import find_template
from gpuweyl.registration.pyramids import pad

_LEVELS_A_DEVIATION = 32  # patches are searched as uint8, which clips at four deviations
_LARGEST_PATCH = 40
_MOST_ALONG_AXIS = 12
_AGREEMENT = 1.5  # pixels of the level within which a patch supports a transform
_MOST_CHANGE = 0.5  # of a proposed factor from 1: about 30°, or half the size


class Patches:
    """A grid of patches over normalised references; the arguments are those of `Ballot`.

    Places are complex numbers, so that a turn and scale is a factor.
    """

    def __init__(
        self,
        place: Place,
        references: Array,
        coverage: Array | None,
        box: tuple[Shape, Shape],
        moving_shape: Shape,
        reach: tuple[Shape, Shape],
    ) -> None:
        xp, shape, (start, stop) = place.xp, np.array(references.shape[1:]), np.array(box)
        span = np.minimum(stop - start, moving_shape)
        size = np.minimum((span // 4).clip(8, _LARGEST_PATCH), np.maximum(span * 2 // 3, 1))
        counts = np.minimum((5 * (stop - start) / span).round().astype(int), _MOST_ALONG_AXIS)
        lines = (
            np.unique(np.linspace(*axis).round())
            for axis in zip(start, stop - size, counts, strict=True)
        )
        self._place, self._corners = place, np.array(list(itertools.product(*lines)), int)
        # A turn moves the outer patches further.
        low, high = np.array(reach) + np.outer([-1, 1], shape[::-1] // 10)
        self._window, self._cells = size + high - low, tuple(np.clip(size // 3, 1, 5).tolist())
        self._margins = tuple((-low).tolist()), tuple((shape + high - moving_shape).tolist())
        patches = self._cut(_as_bytes(place, references), size)
        varies = xp.any(patches != patches[..., :1, :1], axis=(2, 3))
        # A flat patch cannot be searched for; it gets a stand-in, and no vote.
        stand_in = place.upload(np.random.default_rng(0).integers(0, 256, size), "u1")
        self._patches = xp.where(varies[..., None, None], patches, stand_in)
        self._say = place.cast(varies, "float64")
        if coverage is not None:
            self._say = self._say * xp.mean(self._cut(coverage, size), axis=(2, 3)) ** 2

    def factors(self, frames: Array, references: Array) -> Array:
        """How normalised frames are turned and scaled, from the reference to the frame."""
        place, xp = self._place, self._place.xp
        windows = self._cut(pad(place, _as_bytes(place, frames), *self._margins), self._window)
        patches, say = (xp.take(a, references, axis=0) for a in (self._patches, self._say))
        # The trailing axis keeps a patch 3 or 4 pixels wide from being taken for colour.
        found = find_template(
            windows[..., None], patches[..., None], cells=self._cells, channel_axis=-1
        )
        votes, points = say * xp.exp(3 * found.score) + 1e-30, self._corners @ [1, 1j]
        moves = place.cast(found.subpixel, "complex128")
        source = place.upload(points)
        target = source + moves[..., 0] + 1j * moves[..., 1]
        if len(points) > 1:
            agreement = xp.maximum(1 - self._pair_errors(points, target) / _AGREEMENT**2, 1e-9)
            winner = xp.argmax(agreement @ votes[..., None], axis=1, keepdims=True)
            winner = xp.broadcast_to(winner, votes[:, None, :].shape)
            votes = votes * xp.take_along_axis(agreement, winner, axis=1)[:, 0, :]
        weights = place.cast(votes / xp.sum(votes, axis=1, keepdims=True), "complex128")
        arms = source - xp.sum(weights * source, axis=1, keepdims=True)
        # The ones keep the factor at 1 where the supporters are too close.
        return (xp.vecdot(arms, weights * target) + 1) / (xp.vecdot(arms, weights * arms) + 1)

    def _pair_errors(self, points: Host, target: Array) -> Array:
        """Any two patches that are not close propose a factor; (frames, proposals, patches)."""
        place, xp = self._place, self._place.xp
        first, second = np.triu_indices(len(points), 1)
        gaps = abs(points[first] - points[second])
        chosen = np.flatnonzero(gaps >= np.quantile(gaps, 0.25))
        first, second = (ends[chosen[:: 1 + len(chosen) // 400]] for ends in (first, second))
        start, end = (xp.take(target, place.upload(ends), axis=1) for ends in (first, second))
        factors = ((end - start) / place.upload(points[second] - points[first]))[..., None]
        wrong = start[..., None] + factors * place.upload(points - points[first, None])
        wrong = wrong - target[:, None, :]
        errors = xp.real(wrong) ** 2 + xp.imag(wrong) ** 2
        return xp.where(xp.abs(factors - 1) < _MOST_CHANGE, errors, math.inf)

    def _cut(self, images: Array, size: Host) -> Array:
        height, width = size.tolist()
        boxes = [images[:, y : y + height, x : x + width] for y, x in self._corners.tolist()]
        return self._place.xp.stack(boxes, axis=1)


def _as_bytes(place: Place, images: Array) -> Array:
    return place.cast(clip(place, images * _LEVELS_A_DEVIATION + 128.5, 0.0, 255.0), "uint8")
