"""The two ways to compare an aligned part with its master."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl.inspection import blots, scratches
from gpuweyl.inspection.blots import Blots
from gpuweyl.inspection.masters import Master
from gpuweyl.inspection.pictures import COARSE, Picture, brightness, cropped
from gpuweyl.inspection.regions import Region
from gpuweyl.inspection.result import Unchecked
from gpuweyl.inspection.sheets import LEAST_CONTRAST, Deviations
from gpuweyl.inspection.warps import Warp

_BLIND = 0.5  # of the master's range; with a higher threshold, passing would mean nothing
_DEFOCUSED = 2.5  # smoothings; a Gaussian blur of about 1.5 pixels
_NOISY = 1.3 * LEAST_CONTRAST  # with a higher threshold, a coarser look can see more
_WASHED_OUT = 0.2  # of the typical gain; less erases the master's detail
_PLAINLY = 1000  # pixels of a defect that accounts for a washed-out place
_ROUNDING = 1e-4  # of the planes, so that "more than" is exact
_OUTLINED = 1.5  # a score at which the fine look sees all that the coarse one does


class Outcome(NamedTuple):
    found: Blots  # on the master's pixels
    threshold: float  # in the test image's units
    doubt: str | None = None  # why defects may have been missed


def tolerant(master: Master, threshold: float | None, test: Picture, warp: Warp) -> Outcome:
    master = master if test.planes.shape[0] > 1 else master.in_grey
    view, sheet = master.view(test, warp), master.sheet(0)
    fine, least, blur = sheet.compare(view.planes, view, threshold and threshold / test.unit)
    gain, doubt = view.lighting.gain, None
    if threshold is None and least > _BLIND * gain:
        raise Unchecked("it differs from the master all over, by noise or as another product")
    found = blots.significant(fine, 1, functools.partial(scratches.faint, fine, sheet, gain))
    if threshold is None and least > _NOISY * gain and min(master.shape) >= 64:
        found = _with_faint(found, master.coarse_deviations(view), master.shape)
    if view.lighting.weakest < _WASHED_OUT * gain:
        if np.bincount(found.objects).max(initial=0) < _PLAINLY:
            doubt = "it is blank or washed out in places"
    elif blur > _DEFOCUSED and not master.features.is_plain:
        doubt = "it is out of focus"
    found = found._replace(objects=scratches.joined(found.points, found.objects))
    return Outcome(found, least * test.unit, doubt)


def _with_faint(fine: Blots, deviations: Deviations, shape: Shape) -> Blots:
    """Add the defects that show only when noise is averaged out. They replace their fragments."""
    coarse = blots.significant(deviations, 2**COARSE)
    if not len(coarse.objects):
        return fine
    width = (shape[1] >> COARSE) + 3
    cells, below = (
        (points[0] + 1) * width + points[1] + 1 for points in (coarse.points, fine.points >> COARSE)
    )

    def among(wanted: Array, chosen: Array) -> Array:
        marks = np.zeros(((shape[0] >> COARSE) + 3) * width, bool)
        marks[chosen] = True
        return marks[wanted]

    clear = (blots.peaks_of(fine) >= _OUTLINED)[fine.objects]
    near = cells + np.add.outer([-width, 0, width], [-1, 0, 1]).reshape(-1, 1)
    faint = ~_whole(coarse.objects, among(near, below[clear]).any(axis=0))
    if not faint.any():
        return fine
    fragments = _whole(fine.objects, among(below, cells[faint]))
    return fine.where(~fragments).beside(blots.enlarged(coarse.where(faint), 2**COARSE))


def _whole(objects: Array, chosen: Array) -> Array:
    """All pixels of the objects that have a chosen one."""
    return (np.bincount(objects, chosen) > 0)[objects]


def difference(
    place: Place, master: Picture, region: Region, threshold: float, test: Picture, warp: Warp
) -> Outcome:
    """The pixels at which any channel differs by more than the threshold."""
    xp, width, own, theirs = place.xp, master.shape[1], master.planes, test.planes
    if own.shape[0] != theirs.shape[0]:
        own, theirs = brightness(place, own), brightness(place, theirs)
    if warp.field is not None:  # only a part that is left in place has none
        theirs = cropped(warp.apply(place, theirs, 0), master.shape)
    if own.dtype == theirs.dtype == xp.uint8 and master.unit == test.unit:
        limit = min(math.floor(threshold / test.unit + _ROUNDING), 255)
        differs = xp.maximum(own, theirs) - xp.minimum(own, theirs) > limit
    else:
        change = _change(place, own, theirs, master, test)
        differs = xp.abs(change) > threshold + _ROUNDING * max(test.unit, master.unit)
    pixels = xp.nonzero(place.reshape(xp.any(differs, axis=0), (-1,)))[0]
    own, theirs = (
        xp.take(place.reshape(a, (a.shape[0], -1)), pixels, axis=1) for a in (own, theirs)
    )
    values, pixels = to_host(_change(place, own, theirs, master, test)), to_host(pixels)
    points, scores = np.stack(np.divmod(pixels, width)), abs(values).max(axis=0) / (threshold or 1)
    found = Blots(points, np.zeros_like(pixels), scores, values.sum(axis=0))
    seen = region.is_used(points) & warp.in_view(points, -0.5)
    return Outcome(blots.grouped(found.where(seen)), threshold)


def _change(place: Place, own: Array, theirs: Array, master: Picture, test: Picture) -> Array:
    """In the units that the pictures were given in."""
    change = place.cast(theirs, np.float32) * test.unit + (test.zero - master.zero)
    return change - place.cast(own, np.float32) * master.unit
