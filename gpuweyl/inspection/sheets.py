"""The master at one scale, and how a test image deviates from it."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import Array, Place, Shape
from gpuweyl._kernels.comparison.launch import OVERHANG, Comparison, Levels, Planes
from gpuweyl._kernels.comparison.pixels import PAD
from gpuweyl.inspection.lighting import Lighting
from gpuweyl.inspection.pictures import LUMA, Picture, values_around, widened
from gpuweyl.inspection.regions import Region
from gpuweyl.inspection.tolerances import Samples, Tolerances
from gpuweyl.inspection.warps import Warp

WEAK = 0.6  # of the threshold; such pixels can add up to a defect
LEAST_CONTRAST = 0.025  # of the master's range
_LEAST_CONTRASTS = 0.05, LEAST_CONTRAST, 0.06  # JPEG keeps red and blue less exactly
_UNEVEN = 0.02  # of the brightness, and more at edges, for what the lighting's splines miss
_LESS_FOR_LINES = 0.05  # of the jitter's extent; errors of interpolation form lines only at edges
# A part's blur is counted in smoothings of the master, each of a variance of half a pixel.
_BLUR_STEP, _MOST_BLUR = 1 / 3, 1.0
_GROSS = 0.35  # of the master's range
_POINT_BYTES = 2000  # far more than one takes, so that a chunk stays near the cache


class Deviations(NamedTuple):
    """Pixels as (2, n) rows and columns, in the channel where each deviates most."""

    points: Array
    channels: Array
    residuals: Array
    scores: Array  # the excess over the tolerance, in thresholds
    line_scores: Array  # the same if it is part of a scratch, which no light or shift explains
    sure: Array  # a defect needs such a pixel

    def where(self, kept: Array) -> Deviations:
        return self if kept.all() else Deviations(*(each.compress(kept, axis=-1) for each in self))


class View(NamedTuple):
    """A test image on the master's pixels."""

    test: Picture
    warp: Warp
    planes: Array  # smoothed and padded
    coarse: Array  # those shrunk, without margins
    lighting: Lighting


class Sheet:
    def __init__(
        self,
        place: Place,
        smooth: Array,
        spread: Array | None,
        clipped: Array | None,
        white: float,
        region: Region,
        jitter: int,
        has_edges: bool,
        may_be_fine: bool,
    ) -> None:
        """`smooth` and `spread` are as in `Planes`. `clipped` marks the pixels at `white`."""
        self._place, self._region, self._jitter = place, region, jitter
        self._smooth, self._spread = smooth, spread
        self._clipped, self._white = None, 0 if clipped is None else white
        if clipped is not None:
            margined = place.full(self._smooth.shape, 0, np.uint8)
            margined[:, PAD:-PAD, PAD : -PAD - OVERHANG] = place.cast(clipped, np.uint8)
            self._clipped = widened(place, margined, max(jitter, 1) + 1)
        self._blurred = functools.lru_cache(2)(
            functools.partial(_blurred, place, smooth, region.shape)
        )
        self.read = functools.partial(values_around, place, self._smooth)
        self._samples = Samples(self.read, region, white, has_edges)
        self._is_fine = may_be_fine and self._samples.is_fine

    def compare(
        self, test: Array, view: View, threshold: float | None
    ) -> tuple[Deviations, float, float]:
        """Also the least threshold of any channel, and the blur. `test` is aligned and padded."""
        place, shape, samples = self._place, self._region.shape, self._samples
        lighting, white = view.lighting, view.test.white
        light = lighting.rows(place, shape)
        planes = Planes(self._smooth, test, self._spread, self._clipped)
        comparison = Comparison(place, shape, planes, *light)
        levels = Levels(
            self._jitter, lighting.curves, view.test.black, white, view.test.high, self._white
        )
        probed = comparison.probe(levels, samples.points)
        seen = self._region.depths(samples.points, view.warp, exact=False) > 0
        blur = samples.blur(probed.residuals, seen, lighting.gains)
        if softening := round(min(max(blur, -_MOST_BLUR), _MOST_BLUR) / _BLUR_STEP) * _BLUR_STEP:
            planes = planes._replace(master=self._blurred(softening))
            comparison = Comparison(place, shape, planes, *light)
            probed.residuals[...] -= softening * lighting.gains[:, None] * samples.bends
        shares = _LEAST_CONTRASTS if test.shape[0] > 1 else [LEAST_CONTRAST]
        least = np.array([threshold or share * lighting.gain for share in shares], np.float32)
        allowed = samples.tolerances(probed, seen, lighting.gain, least, bool(threshold), white)

        levels = levels._replace(
            ringing=allowed.ringing, hiding=allowed.hiding * self._white, uneven=_UNEVEN
        )
        points = comparison.screen(
            levels._replace(least=WEAK * allowed.for_lines, share=allowed.share - _LESS_FOR_LINES)
        )
        levels = levels._replace(least=WEAK * allowed.threshold, share=allowed.share)
        parts = [
            self._scored(comparison, levels, allowed, points[:, chunk], view)
            for chunk in memory.chunks(place, points.shape[1] + 1, _POINT_BYTES)
        ]
        found = Deviations(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
        return found, float(allowed.threshold.min()), blur

    def _scored(
        self, comparison: Comparison, levels: Levels, allowed: Tolerances, points: Array, view: View
    ) -> Deviations:
        threshold, for_lines, share, _, _, hue = (column[:, None] for column in allowed)
        depths, gain = self._region.depths(points, view.warp), view.lighting.gain
        _, residuals, extents, slacks, leeways = comparison.probe(levels, points)
        if self._is_fine:  # in a fine mesh some shift fits anything, even a blank
            leeways = np.minimum(leeways, _UNEVEN * (gain + extents))
        sizes = abs(residuals)
        if hue.min() < 1:
            sizes = np.minimum(sizes, abs(hue * residuals + (1 - hue) * (LUMA @ residuals)))
        excess = sizes - share * extents - slacks
        scores = np.maximum(excess - leeways, 0) / threshold
        line_scores = (excess + _LESS_FOR_LINES * extents) / for_lines
        sure = np.broadcast_to(depths > 1, sizes.shape)
        if share.max() == 1 and self._jitter:  # where all edges have moved, the alignment is unsure
            wider = levels._replace(
                jitter=self._jitter + 1, ringing=levels.ringing / 2, share=0, least=_GROSS * gain
            )
            further = comparison.probe(wider, points)
            beyond = sizes - further.slacks
            # All of a thin track is that near an edge, but no shift comes close if it is missing.
            missing = beyond - further.leeways > wider.least
            sure = sure & ((share < 1) | (beyond - leeways > further.extents) | missing)
        channels = np.where(scores.max(axis=0) > WEAK, scores, line_scores).argmax(axis=0)
        chosen = channels * len(channels) + np.arange(len(channels))
        columns = (column.take(chosen) for column in (residuals, scores, line_scores, sure))
        found = Deviations(points, channels.astype(np.uint8), *columns)
        return found.where((found.line_scores > WEAK) & (depths > 0))


def _blurred(place: Place, smooth: Array, shape: Shape, blur: float) -> Array:
    """With that share of one more smoothing; a negative one sharpens."""
    to_padded = np.array([[1.0, 0, PAD], [0, 1, PAD], [0, 0, 1]])
    return Warp(to_padded, None, shape, smooth.shape[1:]).apply(place, smooth, blur / 2)
