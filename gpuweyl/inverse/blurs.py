"""A blur with wrapped or reflected borders, which a Fourier or cosine transform makes diagonal."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, clip, to_host
from gpuweyl._backend.cosine import dctn, idctn
from gpuweyl._backend.fourier import fft_module
from gpuweyl.inverse.guards import PictureGuard
from gpuweyl.inverse.rules import STEPS_PER_DECADE, Ladder, candidates

_EIGENVALUES = candidates(-14, 12)
_SLOPE_WEIGHT = 0.02  # a little of the gradient in the penalty keeps the borders well conditioned
_LEEWAY = 5  # rungs
_BUSY, _FLAT = 1 / 8, 16  # the least and the most by which `adaptive` multiplies alpha
_NEIGHBOURHOOD = 3.2  # the standard deviation, in pixels, of the window in which it judges that


class Blur:
    """`psf` is on the host and sums to 1. It is symmetric along each axis if `reflected`."""

    def __init__(
        self, place: Place, psf: Array, shape: Shape, dtype: Any, *, reflected: bool = False
    ) -> None:
        xp, self.place, self.shape, self.reflected = place.xp, place, shape, reflected
        self._fft, self._axes = fft_module(place), tuple(range(len(shape)))
        lengths = shape if reflected else (*shape[:-1], shape[-1] // 2 + 1)
        kind = dtype if reflected else np.result_type(dtype, np.complex64)
        self._laplacian: Array = 0.0
        self._adjoint = place.upload(psf, kind)
        for axis in self._axes:  # by matrix products, as a psf is mostly far smaller than the grid
            angles = np.arange(lengths[axis]) * (np.pi if reflected else 2 * np.pi) / shape[axis]
            phases = (np.arange(psf.shape[axis])[:, None] - psf.shape[axis] // 2) * angles
            waves = place.upload(np.cos(phases) if reflected else np.exp(1j * phases), kind)
            self._adjoint = place.reshape(self._adjoint, (psf.shape[axis], -1)).T @ waves
            curvature = (2 - 2 * np.cos(angles)).reshape(-1, *[1] * (len(shape) - 1 - axis))
            self._laplacian = self._laplacian + place.upload(curvature, dtype)
        self._adjoint = place.reshape(self._adjoint, lengths)
        self._gain = xp.abs(self._adjoint) ** 2
        self._penalty = self._laplacian * (self._laplacian + _SLOPE_WEIGHT)
        # A real transform's coefficient stands for its conjugate too, unless that is itself there.
        paired = (2 * np.arange(lengths[-1]) % shape[-1] != 0) & (not reflected)
        self._copies = place.upload(1.0 + paired, dtype)

    def transform(self, picture: Array) -> Array:
        if self.reflected:
            return dctn(self.place, picture)
        return self._fft.rfftn(picture, norm="ortho")

    def weights(self, alpha: float) -> Array:
        """What a coefficient's power adds to the least value of Tikhonov's functional."""
        damping = alpha * self._penalty
        return damping / (self._gain + damping)

    def cost(self, spectrum: Array, alpha: float) -> float:
        return float(self.place.xp.sum(self._power(spectrum) * self.weights(alpha)))

    def seam_cost(self, spectrum: Array, alpha: float) -> float:
        """The part of `cost` that the solution's jump between opposite borders takes."""
        xp, solution = self.place.xp, self.restore(spectrum, alpha, "tikhonov")
        total = 0.0
        for axis in self._axes:
            lines = xp.moveaxis(solution, axis, 0)
            total += float(xp.sum((lines[0, ...] - lines[-1, ...]) ** 2))
        return alpha * (2 + _SLOPE_WEIGHT) * total

    def choose(self, spectrum: Array, rule: str, method: str) -> float:
        ladder, guard = _ladder()
        powers = self._without_mean(self._power(spectrum))
        power, counts = self._grouped(powers), self._counts
        if not power.any():
            return float(ladder.alphas[0])
        if rule == "gcv":
            return float(ladder.alphas[ladder.cross_validated(counts, power, method)])
        energy = self._grouped(powers / self._without_mean(self._penalty))
        start, validated = guard.start(counts, power), ladder.cross_validated(counts, power)
        rung = ladder.quasi_optimal(energy, start)
        # Cross-validation falls far short of the start if the noise is correlated. Otherwise it is
        # sound, and keeps fine or periodic texture from passing for noise.
        return float(ladder.alphas[min(rung, validated) if validated >= start - _LEEWAY else rung])

    def restore(self, spectrum: Array, alpha: float, method: str) -> Array:
        damping = alpha * self._penalty
        if method == "cutoff":
            inverse = 1 / self.place.xp.where(self._gain >= damping, self._gain, math.inf)
        else:
            inverse = 1 / (self._gain + damping)
        solution = spectrum * self._adjoint
        solution *= inverse
        picture = self._picture(solution)
        if method == "adaptive":
            self._adapt(picture, solution, damping * inverse)
        return picture

    def _adapt(self, picture: Array, spectrum: Array, weights: Array) -> None:
        """Move Tikhonov's solution towards those of other alphas, pixel by pixel.

        The best alpha goes inversely as the energy of the curvature, here taken around each pixel.
        """
        place, xp = self.place, self.place.xp
        spectrum = place.cast(spectrum, np.float32 if self.reflected else np.complex64)
        weights, laplacian = (place.cast(x, np.float32) for x in (weights, self._laplacian))
        energy = self.transform(self._picture(spectrum * laplacian) ** 2)
        energy = self._picture(energy * xp.exp(-(_NEIGHBOURHOOD**2) / 2 * laplacian))
        factor = xp.log((xp.mean(energy) + 1e-20) / (xp.abs(energy) + 1e-20))
        for limit in (_FLAT, _BUSY):
            excess = (limit - 1) * weights
            change = self._picture(spectrum * (excess / (1 + excess)))
            change *= clip(place, factor * (1 / math.log(limit)), 0.0, 1.0)
            picture -= change

    @functools.cached_property
    def _groups(self) -> Array:
        """For each frequency, the nearest of `_EIGENVALUES`."""
        place, xp = self.place, self.place.xp
        lowest, highest = float(_EIGENVALUES[0]), float(_EIGENVALUES[-1])
        ratio = self._without_mean(self._gain) / self._without_mean(self._penalty)
        ratio = place.cast(clip(place, ratio, lowest, highest) / lowest, np.float32)
        return place.cast(xp.log(ratio) * (STEPS_PER_DECADE / math.log(10)) + 0.5, np.int64)

    @functools.cached_property
    def _counts(self) -> Array:
        copies = self.place.xp.broadcast_to(self._copies, self._gain.shape)
        return self._grouped(self._without_mean(copies))

    def _grouped(self, values: Array) -> Array:
        """Each group's sum, on the host."""
        place, xp, count = self.place, self.place.xp, len(_EIGENVALUES)
        if place.target == "cpu":
            return np.bincount(self._groups, values, count)
        # The weak coefficients come first, so differences of running sums keep their digits.
        order = xp.argsort(self._groups, stable=True)
        ends = xp.searchsorted(xp.take(self._groups, order), place.arange(count + 1))
        sums = xp.cumulative_sum(xp.take(values, order), dtype=xp.float64, include_initial=True)
        return np.diff(to_host(xp.take(sums, ends)))

    def _without_mean(self, values: Array) -> Array:
        """The mean is not penalised, so it has no say in alpha."""
        return self.place.reshape(values, (-1,))[1:]

    def _power(self, spectrum: Array) -> Array:
        return self.place.xp.abs(spectrum) ** 2 * self._copies

    def _picture(self, spectrum: Array) -> Array:
        if self.reflected:
            return idctn(self.place, spectrum)
        return self._fft.irfftn(spectrum, s=self.shape, axes=self._axes, norm="ortho")


@functools.cache
def _ladder() -> tuple[Ladder, PictureGuard]:
    ladder = Ladder(_EIGENVALUES, candidates(-10, 6))
    return ladder, PictureGuard(ladder)
