"""Settle one picture's borders and parameter, and restore it."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape
from gpuweyl._backend.fourier import fast_length
from gpuweyl.inverse.blurs import Blur
from gpuweyl.inverse.borders import bridged, filled

_SLACK = 8  # pixels of gap beyond the blur's reach, over which opposite borders can meet
_CALM_ALPHA = 1e-2
_LEAST_SINGLE_ALPHA = 1e-6  # below it, float32's rounding would show in the gap
_SETTLED = 3.0  # a gap that was filled for an alpha within this factor is good enough
# Measured on photographs: true borders stay within these, and false ones that do harm exceed them.
_MIRROR_SHARE, _SHARP_ALPHA = 0.12, 5e-5
_SEAM_SHARE, _SMEARING_ALPHA = 1.15, 0.1


class Deblurrer:
    """What pictures with one psf share. `psf` is on the host, and the work is done in `dtype`."""

    def __init__(
        self,
        place: Place,
        psf: Array,
        shape: Shape,
        dtype: Any,
        rule: float | str,
        method: str,
        border: str,
    ) -> None:
        self._place, self._shape, self._rule, self._method = place, shape, rule, method
        self._total, self._dtype = float(psf.sum()), dtype
        kernel, self._symmetric = psf / self._total, _is_symmetric(psf)
        if border == "reflect" and not self._symmetric:
            raise ValueError(
                "border is 'reflect' but psf is not symmetric about its centre along each axis; "
                "pass border='auto'"
            )
        self._reaches = np.ptp(np.nonzero(np.abs(psf) > 1e-4 * np.abs(psf).max()), axis=1)
        self._open, self._closed = None, []
        if border in ("auto", "open"):
            padded = tuple(fast_length(int(least) + _SLACK) for least in self._reaches + shape)
            self._open = Blur(place, kernel, padded, dtype)
        if border in ("auto", "wrap"):
            self._closed.append(Blur(place, kernel, shape, dtype))
        if border in ("auto", "reflect") and self._symmetric:
            self._closed.append(Blur(place, kernel, shape, dtype, reflected=True))

    def run(self, picture: Array) -> tuple[Array, float]:
        """The solution and alpha."""
        xp = self._place.xp
        picture = self._place.cast(picture, self._dtype)
        low, high = float(xp.min(picture)), float(xp.max(picture))
        offset = min(max(low, 0.0), high)  # exact to subtract, unlike the mean
        scale = max(high - offset, offset - low) or 1.0
        picture = picture - offset
        picture /= scale
        mean = float(xp.mean(picture))
        picture -= mean
        blur, spectrum, alpha = self._fit(picture)
        solution = blur.restore(spectrum, alpha, self._method)[tuple(map(slice, self._shape))]
        return solution * (scale / self._total) + (offset + mean * scale) / self._total, alpha

    def _fit(self, picture: Array) -> tuple[Blur, Array, float]:
        """The blur with the borders that suit the picture, its spectrum there, and alpha."""
        if self._open is None:
            blur = self._closed[0]
            spectrum = blur.transform(picture)
            return blur, spectrum, self._choose(blur, spectrum)
        blur = self._open
        padded = bridged(self._place, picture, blur.shape)
        # The gap depends on alpha and alpha on the gap. A taper hides the gap for a start.
        alpha = self._choose(blur, blur.transform(self._tapered(padded)))
        if not self._symmetric and alpha < _CALM_ALPHA / 10:
            # Oblique motion carries ripples from one gap to the other, which are slow to settle.
            padded = self._filled(blur, padded, _CALM_ALPHA)[0]
        padded, cost = self._filled(blur, padded, alpha)
        for closed in self._closed:
            spectrum = closed.transform(picture)
            if closed.cost(spectrum, alpha) <= cost + self._allowance(
                closed, spectrum, alpha, cost
            ):
                return closed, spectrum, self._choose(closed, spectrum)
        spectrum, used = blur.transform(padded), alpha
        alpha = self._choose(blur, spectrum)
        if not 1 / _SETTLED < alpha / used < _SETTLED:
            spectrum = blur.transform(self._filled(blur, padded, alpha)[0])
        return blur, spectrum, alpha

    def _filled(self, blur: Blur, padded: Array, alpha: float) -> tuple[Array, float]:
        dtype = np.float32 if alpha >= _LEAST_SINGLE_ALPHA else np.float64
        return filled(self._place, padded, self._shape, blur.weights(alpha), dtype)

    def _allowance(self, closed: Blur, spectrum: Array, alpha: float, cost: float) -> float:
        """How much more than open borders the closed ones may cost, if they are the true ones."""
        if closed.reflected:
            # With little noise, a true mirror gains most and a false one costs far more than this.
            share = _MIRROR_SHARE * (3 if alpha < _SHARP_ALPHA else 1)
            return share * cost * float(np.sum(self._reaches / self._shape))
        # A wrapped scene has an edge at the seam. A large alpha would smear it, for no gain.
        lines = cost * sum(1 / length for length in self._shape)
        seam = lines + _SEAM_SHARE * closed.seam_cost(spectrum, alpha)
        return seam / (1 + alpha / _SMEARING_ALPHA)

    def _choose(self, blur: Blur, spectrum: Array) -> float:
        if isinstance(self._rule, str):
            return blur.choose(spectrum, self._rule, self._method)
        return self._rule

    def _tapered(self, padded: Array) -> Array:
        padded = self._place.cast(padded, np.float32)
        for axis, (seen, length) in enumerate(zip(self._shape, padded.shape, strict=True)):
            depth = np.minimum(np.arange(length) + 1, seen - np.arange(length)) / (seen / 4)
            window = np.sin(np.pi / 2 * depth.clip(0, 1)) ** 2
            window = window.reshape(-1, *[1] * (padded.ndim - 1 - axis))
            padded = padded * self._place.upload(window, np.float32)
        return padded


def _is_symmetric(psf: Array) -> bool:
    centred = np.pad(psf, [(0, 1 - size % 2) for size in psf.shape])
    tolerance = 1e-6 * np.abs(psf).max()
    return all(
        np.abs(centred - np.flip(centred, axis)).max() <= tolerance for axis in range(psf.ndim)
    )
