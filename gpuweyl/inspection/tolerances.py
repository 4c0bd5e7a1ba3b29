"""How much a good part may deviate, as a sample of this part's own pixels shows. On the host."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.comparison.launch import Measures
from gpuweyl._kernels.comparison.pixels import AROUND
from gpuweyl.inspection.lighting import quantile
from gpuweyl.inspection.pictures import LUMA
from gpuweyl.inspection.regions import Region

_DEVIATIONS, _FOR_LINES = 6.0, 5.0  # of the noise, in the thresholds
_SPARSER, _FEWEST, _MOST = 24, 1 << 13, 1 << 15  # pixels for each candidate, and candidates
_TONES, _PER_TONE, _STEEP, _TINTED, _WHITE = 4, 256, 1024, 512, 128  # sampled pixels
_APART = 3  # columns between pixels whose noise is independent
_TAIL, _BEYOND_TAIL = 0.9, 2.75  # the worst pixel is taken to be so many times this quantile
_ONE_PLACE = 5  # pixels each way
_LEAST_SHARE = 0.1  # of the jitter's extent, for the errors of interpolation
_BEYOND_MEDIAN, _GUESSED_SHARE = 30, 0.5
_RAGGED = 0.25  # of an edge's contrast; edges that use all their jitter also overstep it
_MOST_RINGING = 0.3
_LEAST_BEND = 0.002  # of the master's range
_BEYOND_HUE_TAIL, _LEAST_HUE = 4.0, 1 / 3
AT_WHITE = 0.97  # of white; noise and JPEG lower a clipped pixel so far
_FINE = 0.4  # the correlation of pixels with those around them in the cross
_CROSS = np.array([[0, 0, 0, -2, 2], [0, -2, 2, 0, 0]])


class Tolerances(NamedTuple):
    """For each channel."""

    threshold: Array
    for_lines: Array  # a lower threshold, as noise forms no lines
    share: Array  # of the jitter's extent
    ringing: Array  # the share of an edge's contrast
    hiding: Array  # whether the part shows more than the master where that is clipped
    hue: Array  # how much a deviation counts that leaves the brightness as it is


class Samples:
    """`points` has (2, n) rows and columns of several kinds, so that they are probed at once."""

    def __init__(
        self, read: Callable[[Array, Array], Array], region: Region, white: float, has_edges: bool
    ) -> None:
        """`read(points, steps)` gives the smoothed master as (channels, steps, points).

        Without `has_edges`, they are too few for a sample to tell how they blur and wander.
        """
        (height, width), rng = region.shape, np.random.default_rng(0)
        span = height * (width - _APART)
        count = min(max(span // _SPARSER, _FEWEST), _MOST, span)
        chosen = ((np.arange(count) + rng.random(count)) * (span / count)).astype(np.int64)
        points, apart = np.stack(np.divmod(chosen, width - _APART)), np.array([[0], [_APART]])
        kept = region.is_used(points) & region.is_used(points + apart)
        points = points.compress(kept, axis=1) if kept.sum() >= 2 * _TONES else points
        values = read(points, _CROSS)
        contrasts, shades = np.ptp(values, axis=1), values[:, 0]
        steepness = contrasts.max(axis=0)
        own = shades - shades.mean(axis=1, keepdims=True)
        self.is_fine = np.vdot(own, values[:, 1:].mean(axis=1)) < _FINE * np.vdot(own, own)

        # Clipped areas are flat and free of noise, so every tone has its own flatter half.
        tones = shades.sum(axis=0).argsort()[: len(steepness) // _TONES * _TONES]
        tones, half = tones.reshape(_TONES, -1), len(tones) // _TONES // 2
        tones = np.take_along_axis(tones, steepness[tones].argsort(1), 1)
        flat = points[:, tones[:, : half : half // _PER_TONE + 1].ravel()]
        steep = _drawn(steepness, _STEEP)
        whites = np.flatnonzero(shades.max(axis=0) >= AT_WHITE * white)
        whites = whites[:: len(whites) // _WHITE + 1]
        tinted = steep[:0]
        if len(values) > 1:
            tinted = _drawn(np.ptp(values[::2] - values[1], axis=1).max(axis=0), _TINTED)

        def near(chosen: Array) -> Array:
            steps = rng.integers(-AROUND, AROUND + 1, (2, len(chosen)))
            return (points[:, chosen] + steps).clip(0, [[height - 1], [width - 1]])

        kinds = (
            np.stack([flat, flat + apart], axis=2).reshape(2, -1),  # pairs, which tell the noise
            points[:, steep],  # they tell the jitter and the blur
            near(steep[::2]),  # they tell the ringing
            near(tinted),  # they tell how much colour JPEG has lost
            points[:, whites],
        )
        ends = itertools.accumulate((kind.shape[1] for kind in kinds), initial=0)
        self._flat, self._steep, self._beside, self._tinted, self._white = itertools.starmap(
            slice, itertools.pairwise(ends)
        )
        self.points, self._has_edges = np.concatenate(kinds, axis=1, dtype=np.int32), has_edges
        self._is_white = shades[:, whites] >= AT_WHITE * white
        self._edge_contrast = contrasts[:, steep].mean(axis=1) + 1e-6
        around = read(self.points, np.indices((3, 3)).reshape(2, -1) - 1)
        self.bends = np.float32(np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16) @ around - around[:, 4]

    def blur(self, residuals: Array, seen: Array, gains: Array) -> float:
        """How much softer the part is, as interpolation and focus make it, in smoothings."""
        bends = (self.bends[:, self._steep] * seen[self._steep] * gains[:, None]).ravel()
        telling = abs(bends) > max(quantile(abs(bends), 0.5), _LEAST_BEND * gains.max())
        if not self._has_edges or np.count_nonzero(telling) < _STEEP / 16:
            return 0
        # Blur shows on both sides of an edge, while a moved edge gives them opposite ratios.
        ratios, hollow = (
            residuals[:, self._steep].ravel()[telling] / bends[telling],
            bends[telling] > 0,
        )
        sides = (quantile(side, 0.5) for side in (ratios[hollow], ratios[~hollow]))
        return float(sorted([0, *sides])[1])

    def tolerances(
        self, probed: Measures, seen: Array, gain: float, least: Array, fixed: bool, white: float
    ) -> Tolerances:
        """The thresholds are `least` if that is `fixed`, and otherwise follow the noise."""
        expected, residuals, extents, slacks, _ = probed
        sizes = np.maximum(abs(residuals) - slacks, 0)
        noise = _noise(sizes[:, self._flat], residuals[:, self._flat], seen[self._flat][::2])
        threshold, for_lines = (
            np.maximum(count * noise * (not fixed), least) for count in (_DEVIATIONS, _FOR_LINES)
        )
        # White may be a level like any other. That shows where the part has room to be brighter.
        room = (expected[:, self._white] < (white - threshold)[:, None]) & self._is_white
        room &= seen[self._white]
        over = room & (residuals[:, self._white] > threshold[:, None] / 2)
        hiding = over.sum(axis=1) + 1 > (1 - _TAIL) * room.sum(axis=1)
        if not self._has_edges:
            ones = np.ones_like(noise)
            return Tolerances(threshold, for_lines, _GUESSED_SHARE * ones, 0 * ones, hiding, ones)

        excess, reach = sizes - 2 * noise[:, None], extents + threshold[:, None]
        # Where edges are few, one defect beside them would pass for the way that they wander.
        worst = ((excess / reach).max(axis=0) * seen)[self._steep].argmax() + self._steep.start
        seen = seen & (np.maximum(*abs(self.points - self.points[:, worst, None])) > _ONE_PLACE)
        steep, beside, tinted = (
            np.flatnonzero(seen[kind]) + kind.start
            for kind in (self._steep, self._beside, self._tinted)
        )
        moved = quantile((excess / reach).take(steep, axis=1), _TAIL)
        # Where features are few, a missing one must not count as the wandering of all.
        typical = quantile((sizes / reach).take(steep, axis=1), 0.5)
        share = np.minimum(_BEYOND_TAIL * moved, _BEYOND_MEDIAN * typical).clip(_LEAST_SHARE, 1)
        rings = quantile((excess - extents).take(beside, axis=1), _TAIL)
        ringing = _BEYOND_TAIL * rings / (gain * self._edge_contrast)
        ringing = ringing.clip(_RAGGED * share**2, _MOST_RINGING)
        hue = np.ones_like(noise)
        if len(hue) > 1 and not fixed:  # JPEG keeps colour far less exactly, above all near detail
            tints = abs(residuals - LUMA @ residuals)
            tints = np.minimum(tints, abs(residuals) - share[:, None] * extents)
            worst = _BEYOND_HUE_TAIL * quantile(tints.take(tinted, axis=1), _TAIL)
            hue *= max((threshold / np.maximum(worst, threshold)).min(), _LEAST_HUE)
        return Tolerances(threshold, for_lines, share, ringing, hiding, hue)


def _drawn(contrasts: Array, count: int) -> Array:
    """Indices, each about as often as its contrast's square says."""
    totals = np.cumsum(np.square(contrasts, dtype=np.float64))
    return np.searchsorted(totals, np.arange(count) * (totals[-1] / count))


def _noise(sizes: Array, residuals: Array, seen: Array) -> Array:
    """The deviation in the noisiest tone. A large defect raises the sizes, but not the pairs."""
    kept = np.flatnonzero(seen)
    firsts = 2 * kept[: len(kept) // _TONES * _TONES].reshape(_TONES, -1)
    pairs = abs(residuals.take(firsts, axis=1) - residuals.take(firsts + 1, axis=1))
    by_size, by_pairs = quantile(sizes.take(firsts, axis=1), 0.683), 2 * quantile(pairs, 0.52)
    return np.minimum(by_size, by_pairs).max(axis=1)
