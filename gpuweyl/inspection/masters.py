"""The master, prepared once for many comparisons."""

from __future__ import annotations

import copy
import functools
import math

import numpy as np

from gpuweyl._backend.arrays import HOST, Array, Place, to_host
from gpuweyl._kernels.comparison.launch import OVERHANG
from gpuweyl._kernels.comparison.pixels import PAD
from gpuweyl.inspection.features import Features
from gpuweyl.inspection.gratings import may_repeat
from gpuweyl.inspection.lighting import LightingFit
from gpuweyl.inspection.pictures import (
    COARSE,
    LEAST_SIDE,
    Picture,
    brightness,
    colour_detail,
    cropped,
    halved,
    halvings,
    values_around,
    whole_blocks,
)
from gpuweyl.inspection.regions import Region
from gpuweyl.inspection.result import Unchecked
from gpuweyl.inspection.sheets import Deviations, Sheet, View
from gpuweyl.inspection.tolerances import AT_WHITE
from gpuweyl.inspection.warps import Warp, smoothed
from gpuweyl.registration.pyramids import with_margin

_LIT_PIXELS = 8_000
_MOSTLY_WHITE = 0.954  # of white, in a block with many clipped pixels
_SMOOTHED_OVER = 5  # pixels from the middle of a coarse one
_NEAR_WHITE = 0.95  # a smoothed pixel that may hold clipped ones
_WITH_WHITE = 0.88  # of white; JPEG lowers a clipped channel so far where another is at white
_BLACK = 3  # steps of 8 bits above the darkest pixel
_MOST_CLIPPED = 0.55  # of the part
_MOST_CHANGE = 0.45  # of a plain master's brightness
_LEAST_GAIN = 4.0  # steps of 8 bits for the master's whole range
_EVEN = 0.1  # of the contrast within blocks, between them
_MOST_CAST = 1.6  # the greatest gain of a colour over the least


class Master:
    """Its `planes` are smoothed and padded, and scaled to a range of about 1."""

    def __init__(
        self, place: Place, picture: Picture, used: Array | None, features: Features, jitter: int
    ) -> None:
        self.place, self.shape, self.features = place, picture.shape, features
        self._used, self._jitter, scale = used, jitter, 1 / features.span
        self._times = max(halvings(self.shape, _LIT_PIXELS, 8), COARSE)
        self._lit = whole_blocks(self.shape, used, 2**self._times)
        self._centres = (np.argwhere(self._lit).T + 0.5) * 2**self._times - 0.5
        if not self._lit.any():
            raise ValueError(
                f"ignore leaves no whole square of {2**self._times} pixels; make more of it False"
            )
        self._is_constant = picture.low == picture.high
        self._white, self._unit = picture.white * scale, picture.unit / scale
        self._zero, self._clipped = picture.zero, None
        if picture.white < np.inf:
            at_white = place.xp.max(picture.planes, axis=0) >= math.ceil(AT_WHITE * picture.white)
            self._clipped = at_white & (picture.planes >= math.ceil(_WITH_WHITE * picture.white))
        (rows, columns), size = self._lit.shape, 2**self._times
        bands = place.reshape(picture.planes[:, : rows * size, :], (-1, rows, size, self.shape[1]))
        peaks = to_host(place.xp.max(bands, axis=2))[..., : columns * size]
        self._peaks = (
            functools.reduce(np.maximum, (peaks[..., i::size] for i in range(size))) * scale
        )
        self.replace(smoothed(place, picture.planes, scale), None)

    def replace(self, planes: Array, spread: Array | None) -> None:
        """Take these as the master's values, and as the extra tolerance of each."""
        self.planes, self._spread = planes, spread
        self._sheets: dict[int, Sheet] = {}
        self._coarse, self._small = self._shrunken(planes)
        extents = tuple(np.multiply(self._lit.shape, 2**self._times) / self.shape)
        # A fine grating looks plain to the fit, which sees only the means of blocks.
        patch = to_host(cropped(planes, (LEAST_SIDE, LEAST_SIDE)))
        between, within = (values.std(axis=(1, 2)).max() for values in (self._small, patch))
        self._is_even = self.features.is_plain or (
            between < _EVEN * within and may_repeat(cropped(planes, self.shape)[0, ...])
        )
        self._fit = LightingFit(self._small, self._peaks, extents, self._is_even)

    def _shrunken(self, planes: Array) -> tuple[Array, Array]:
        """For the second look, and on the host for the light."""
        coarse = cropped(halved(self.place, planes, COARSE), self.shape, COARSE)
        return coarse, to_host(halved(self.place, coarse, self._times - COARSE))

    @functools.cached_property
    def in_grey(self) -> Master:
        """For a test image without colour."""
        if self.planes.shape[0] == 1:
            return self
        grey, spread = copy.copy(self), self._spread
        grey._peaks = brightness(HOST, self._peaks)
        if self._clipped is not None:
            grey._clipped = self.place.xp.any(self._clipped, axis=0, keepdims=True)
        grey.replace(
            brightness(self.place, self.planes),
            None if spread is None else brightness(self.place, spread),
        )
        return grey

    def view(self, test: Picture, warp: Warp) -> View:
        """It raises `Unchecked` for a picture that no change of light explains."""
        if test.low == test.high and not self._is_constant:
            raise Unchecked("it is blank")
        planes = test.planes if self.planes.shape[0] > 1 else brightness(self.place, test.planes)
        coarse, small = self._shrunken(planes := warp.apply(self.place, planes))
        usable = self._lit.copy()
        usable[self._lit] = warp.in_view(self._centres, 2**self._times / 2 - 1, exact=False)
        if not usable.any():
            raise Unchecked("too little of the master is in view")
        white = small > test.white * _MOSTLY_WHITE
        own_white = self._small > self._white * _MOSTLY_WHITE
        black = (small < test.black + _BLACK) & (self._small > self._small.min() + 0.1)
        for name, lost in ("overexposed", white & ~own_white), ("underexposed", black):
            if self.features.has_tones and np.mean(lost.all(axis=0), where=usable) > _MOST_CLIPPED:
                raise Unchecked(f"it is {name}")
        hidden = (own_white.astype(np.float32) - white) * self.features.has_tones
        gain = self._plain_gain(test, small, usable) if self._is_even else 0
        top = test.white if self.features.has_tones else np.inf
        lighting = self._fit.fit(small, usable, hidden, gain, top)
        if len(small) > 1:
            self._require_same_colour(test, small, usable)
        if lighting.gain < _LEAST_GAIN and not self.features.is_plain:
            raise Unchecked("it is blank, or does not resemble the master")
        return View(test, warp, planes, coarse, lighting)

    def _as_given(self, test: Picture, small: Array, usable: Array) -> tuple[Array, Array]:
        """The master's and the part's (channels, blocks), in their own units."""
        own, theirs = (
            blocks.reshape(len(blocks), -1).compress(usable.ravel(), axis=1).astype(np.float64)
            for blocks in (self._small, small)
        )
        return own * self._unit + self._zero, theirs * test.unit + test.zero

    def _plain_gain(self, test: Picture, small: Array, usable: Array) -> float:
        """Without detail a gain cannot be told from an offset, and only brightness tells a part."""
        own, theirs = self._as_given(test, small, usable)
        level = abs(own.mean()) + 4 * test.unit
        if (abs(theirs - own) > _MOST_CHANGE * level).mean() > 0.05:
            raise Unchecked("it is far darker or brighter than the master")
        return float((abs(theirs.mean()) + 4 * test.unit) / level * self._unit / test.unit)

    def _require_same_colour(self, test: Picture, small: Array, usable: Array) -> None:
        own, theirs = self._as_given(test, small, usable)
        own, theirs = own.mean(axis=1) - min(self._zero, 0), theirs.mean(axis=1) - min(test.zero, 0)
        gains = (theirs + 0.1 * theirs.max()) / (own + 0.1 * own.max() + 1e-300)
        if gains.max() > _MOST_CAST * gains.min():
            raise Unchecked("it is of another colour than the master")

    def coarse_deviations(self, view: View) -> Deviations:
        place, size = self.place, 2**COARSE
        found = self.sheet(COARSE).compare(smoothed(place, view.coarse), view, None)[0]
        # The mean of partly clipped pixels is darker than the light would make it.
        centres, steps = (
            found.points * size + size // 2,
            np.arange(-_SMOOTHED_OVER, _SMOOTHED_OVER + 1),
        )
        kept = np.ones(len(found.scores), bool)
        for row in steps if len(kept) and view.test.white < np.inf else ():
            around = values_around(place, view.planes, centres, np.stack([0 * steps + row, steps]))
            peaks = around.max(axis=1)[found.channels, np.arange(len(kept))]
            kept &= peaks < view.test.white * _NEAR_WHITE
        return found.where(kept | (found.residuals > 0))

    def sheet(self, times: int) -> Sheet:
        """After so many halvings."""
        if times not in self._sheets:
            place, smooth, spread, clipped = self.place, self.planes, self._spread, self._clipped
            if times:
                smooth = smoothed(place, self._coarse)
            if spread is not None:
                spread = with_margin(place, halved(place, spread, times), PAD, OVERHANG)
            if smooth.shape[0] > 1:
                lost = colour_detail(place, smooth)
                spread = lost if spread is None else place.xp.maximum(spread, lost)
            if clipped is not None and times:
                clipped = halved(place, place.cast(clipped, np.uint8), times) > 0
            region, jitter = Region(self.shape, self._used, 2**times), -(-self._jitter // 2**times)
            has_edges = self.features.landmark is None
            may_be_fine = not times and not self.features.is_plain
            self._sheets[times] = Sheet(
                place, smooth, spread, clipped, self._white, region, jitter, has_edges, may_be_fine
            )
        return self._sheets[times]
