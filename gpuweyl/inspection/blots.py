"""Turn deviating pixels into defects. They are few, so this runs on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.cluster.pieces import corners, group_pieces, pieces_of
from gpuweyl.cluster.recursion import MAX_NCUT
from gpuweyl.inspection import scratches
from gpuweyl.inspection.sheets import WEAK, Deviations
from gpuweyl.inspection.warps import Warp

_MAX_GAP, _MAX_LINE_GAP = 7, 16  # a scratch vanishes where it crosses its own shade
_FRAGMENT = 0.4  # the evidence that makes a piece worth grouping
_FRINGE = 0.1  # of a defect's score; less is its ringing
_HALO = 0.55  # of a neighbour's residual; smoothing spreads half of it at most
_AT_ONCE = 1 << 15  # pixels; it bounds the memory
_ENOUGH = 5.0  # the evidence that makes a defect of pixels that are all below the threshold


class Blots(NamedTuple):
    """Pixels as (2, n) rows and columns, each with its object's number, score and residual."""

    points: Array
    objects: Array
    scores: Array
    residuals: Array

    def where(self, kept: Array) -> Blots:
        return Blots(*(column.compress(kept, axis=-1) for column in self))

    def beside(self, other: Blots) -> Blots:
        other = other._replace(objects=other.objects + self.objects.max(initial=-1) + 1)
        return Blots(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))


def grouped(blots: Blots, max_gap: float | None = None, line_gap: float | None = None) -> Blots:
    """In the objects that `extract_objects` would give."""
    if not len(blots.objects):
        return blots
    pieces = pieces_of(blots.points.T.astype(np.int64))
    return blots._replace(objects=group_pieces(pieces, "ncut", max_gap, MAX_NCUT, line_gap))


def significant(
    found: Deviations, size: int = 1, scratched: Callable[[Array], Array] | None = None
) -> Blots:
    """The objects that noise cannot explain, less the halo that smoothing gave them.

    `scratched` tells from the pixels' pieces which of them lie in faint scratches.
    """
    pieces = scratches.piece_numbers(found.points)
    in_line: Array = np.zeros(len(pieces), bool) if scratched is None else scratched(pieces)
    scores: Array = np.where(in_line, found.line_scores, found.scores)
    kept = (scores > WEAK) & (in_line | (_evidence(pieces, scores)[pieces] >= _FRAGMENT))
    blots = Blots(found.points, pieces, scores, found.residuals).where(kept)
    blots = grouped(blots, _MAX_GAP / size, _MAX_LINE_GAP / size)
    peaks, objects = peaks_of(blots), blots.objects
    strong = (peaks >= 1) | (_evidence(objects, blots.scores) >= _ENOUGH)
    strong[objects[in_line[kept]]] = True
    strong &= np.bincount(objects, found.sure[kept]) > 0
    fringe = _is_halo(blots) | (blots.scores < (_FRINGE * peaks)[objects])
    return blots.where(strong[objects] & ~fringe)


def _evidence(groups: Array, scores: Array) -> Array:
    return np.bincount(groups, np.maximum(scores - WEAK, 0))


def peaks_of(blots: Blots) -> Array:
    peaks = np.zeros(blots.objects.max(initial=-1) + 1, blots.scores.dtype)
    np.maximum.at(peaks, blots.objects, blots.scores)
    return peaks


def _is_halo(blots: Blots) -> Array:
    (rows, columns), sizes = blots.points, abs(blots.residuals)
    halo = sizes < _HALO * sizes.max(initial=0)
    width = int(columns.max(initial=0)) + 2
    pixels, weak = rows * width + columns, np.flatnonzero(halo)
    own, greatest = pixels[weak], np.zeros(len(weak), sizes.dtype)
    for step in -width, -1, 1, width:
        places = np.searchsorted(pixels[:-1], own + step)
        greatest = np.maximum(greatest, sizes[places] * (pixels[places] == own + step))
    halo[weak] = sizes[weak] < _HALO * greatest
    return halo


def enlarged(coarse: Blots, size: int) -> Blots:
    """Each pixel of a shrunken picture as the square that it stands for."""
    points = coarse.points[:, :, None] * size + np.indices((size, size), np.int32).reshape(2, 1, -1)
    return Blots(points.reshape(2, -1), *(column.repeat(size * size) for column in coarse[1:]))


def in_test_image(blots: Blots, warp: Warp) -> Blots:
    """The test image's pixels that lie under those of the blots, so that none is skipped."""
    starts = range(0, len(blots.objects) + 1, _AT_ONCE)
    parts = (_covered(blots.points[:, i : i + _AT_ONCE], i, warp) for i in starts)
    pixels, sources = map(np.concatenate, zip(*parts, strict=True))
    pixels, first = np.unique(pixels, return_index=True)
    points, sources = np.stack(np.divmod(pixels, warp.moving_shape[1])), sources[first]
    return Blots(points, *(column[sources] for column in blots[1:]))


def _covered(points: Array, start: int, warp: Warp) -> tuple[Array, Array]:
    """Flat indices in the test image, and each one's point, counted from `start`."""
    places, reach = warp.forward(points), abs(warp.matrix[:2, :2]).sum(axis=1).max() * 0.505
    firsts = np.maximum(np.ceil(places - reach), 0).astype(np.int32)
    lasts = np.minimum(places + reach, np.array(warp.moving_shape)[:, None] - 1)
    rows, columns = lines = firsts[:, None] + np.arange(int(2 * reach) + 1, dtype=np.int32)[:, None]
    down, across = lines <= lasts[:, None]
    kept = np.flatnonzero(down[:, None] & across).astype(np.int32)
    pixels = (rows[:, None] * warp.moving_shape[1] + columns).take(kept)
    return pixels, kept % points.shape[1] + start


class Summary(NamedTuple):
    """`numbers` are the labels of `pixels`, which are flat indices."""

    pixels: Array
    numbers: Array
    boxes: Array
    areas: Array
    scores: Array
    polarities: Array


def summarised(blots: Blots, width: int, min_area: int) -> Summary:
    areas, scores = np.bincount(blots.objects), peaks_of(blots)
    order = np.argsort(-scores, kind="stable")
    order = order[areas[order] >= max(min_area, 1)]
    numbers = np.zeros(len(areas), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    points = blots.points[::-1].astype(np.int64)
    low, high = corners(blots.objects, len(areas), points, points)
    boxes = np.concatenate([low, high - low]).T[order]
    polarities = np.where(np.bincount(blots.objects, blots.residuals)[order] > 0, 1, -1)
    pixels = points[1] * width + points[0]
    return Summary(
        pixels,
        numbers[blots.objects],
        boxes,
        areas[order],
        scores[order].astype(np.float64),
        polarities.astype(np.int8),
    )
