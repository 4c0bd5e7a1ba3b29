"""The smooth gain and offset, and the tone curve, that make the master look like the test image."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape
from gpuweyl._kernels.comparison.launch import padded_shape

Extents = tuple[float, ...]


class _Design(NamedTuple):
    counts: tuple[int, int]  # of splines along each axis, for the gain and for the offset
    rounds: tuple[float, ...]  # times the stiffness


_STIFF = _Design((7, 4), (100, 10, 1))
_SUPPLE = _Design((14, 4), (1, 0.3, 0.1))  # for light that the stiff one misses
_MISFIT, _MISFITS, _MENDED = 0.0125, 0.001, 0.15  # of the brightness, of the blocks, and of those
_STIFFNESS = 1e-4
_CLIPPED = 0.05  # of the range, beyond white
_CLIPPED_WEIGHT = 1e-5  # of a place that only one picture shows unclipped
_FEW_BLOCKS = 600  # with fewer, the splines would follow defects
_ROUGHNESS = (1, 0.001), (2, 0.05), (3, 1)  # the cost of each derivative; a vignette is cheap
_STIFFER_OFFSET = 30  # light multiplies, and adds little
_MOST_BANDS = 256  # of rows that share their light


class Lighting(NamedTuple):
    """Its arrays have a leading axis of channels."""

    splines: tuple[Array, Array]  # the coefficients of the gain and of the offset
    curves: Array
    gains: Array  # the typical ones
    weakest: float  # the strongest channel's gain where that is about least

    @property
    def gain(self) -> float:
        """What the master's range comes to in the test image."""
        return float(self.gains.max())

    def rows(self, place: Place, shape: Shape) -> tuple[Array, int]:
        """As the comparison reads it, and the binary logarithm of a band's height."""
        count, other = (splines.shape[1] for splines in self.splines)
        downs, across = _band_splines(shape, (count, other))
        rows = np.zeros((len(self.gains), len(downs[0]), 2, len(across)), np.float32)
        rows[:, :, 0, :count], rows[:, :, 1, count:] = map(np.matmul, downs, self.splines)
        return place.upload(rows.reshape(-1, len(across))) @ place.upload(across), _band(shape)

    def difference(self, place: Place, test: Array, master: Array) -> Array:
        """Of aligned planes, in the master's units."""
        fields = []
        for splines in self.splines:
            down, across = (_over(size, 1, splines.shape[1]) for size in master.shape[1:])
            fields.append(place.upload(down @ splines, "f4") @ place.upload(across.T, "f4"))
        gain, offset = fields
        curve, usual = (place.upload(a[:, None, None], "f4") for a in (self.curves, self.gains))
        residual = test - (master * curve + gain) * master - offset
        return residual / place.xp.maximum(gain + master * (2 * curve), 0.1 * usual)


def _band(shape: Shape) -> int:
    return (shape[0] // _MOST_BANDS).bit_length()


@functools.lru_cache(24)
def _band_splines(shape: Shape, counts: Shape) -> tuple[list[Array], Array]:
    """Down the bands for each count, and along a row for all."""
    bands, width = (shape[0] >> _band(shape)) + 1, padded_shape(shape)[1]
    downs = [_over(bands, (bands << _band(shape)) / shape[0], count) for count in counts]
    across = np.vstack([_over(width, width / shape[1], count).T for count in counts])
    return downs, np.ascontiguousarray(across, np.float32)


def quantile(values: Array, share: float) -> Array:
    """Along the last axis, and 0 if that is empty. NumPy's own takes several times as long."""
    if not values.shape[-1]:
        return values.sum(axis=-1)
    rank = int(share * values.shape[-1])
    return np.partition(values, rank)[..., rank]


def _over(size: int, extent: float, count: int) -> Array:
    """Cubic B-splines over 0 to 1, at the centres of pixels that cover 0 to `extent`."""
    places = ((np.arange(size) + 0.5) / size * extent).clip(0, 1)
    away = abs(places[:, None] * (count - 3) + 1 - np.arange(count))
    return ((2 - away).clip(0) ** 3 - 4 * (1 - away).clip(0) ** 3) / 6


class LightingFit:
    """For a master that has been shrunk to a few thousand pixels, on the host."""

    def __init__(self, master: Array, peaks: Array, extents: Extents, is_plain: bool) -> None:
        """`extents` are the shares of the picture's height and width that `master` covers.

        `peaks` has the brightest pixel of each of its blocks.
        """
        self._highlights = peaks - master
        self._master, self._extents, self._is_plain = master.astype(np.float64), extents, is_plain
        self._stiff = self._model(_STIFF)

    def _model(self, design: _Design) -> _Model:
        if self._is_plain:  # all is put down to the offset
            return _Model(
                0 * self._master, self._extents, design._replace(counts=design.counts[::-1]), 1
            )
        return _Model(self._master, self._extents, design, _STIFFER_OFFSET)

    @functools.cached_property
    def _supple(self) -> _Model:
        return self._model(_SUPPLE)

    def fit(
        self, test: Array, usable: Array, hidden: Array, plain_gain: float, white: float
    ) -> Lighting:
        """`test` clips at `white`. `hidden` is 1 where the master alone clips, -1 where it does."""
        best, known = usable & (hidden == 0), plain_gain * self._master
        best |= usable & ~best.any(axis=(1, 2), keepdims=True)
        few = _MISFITS * np.count_nonzero(best)
        rest, allowed = test - known, _MISFIT * abs(test)

        def fitted(model: _Model) -> tuple[_Fit, int]:
            """Reweighted, from stiff to supple so that defects are left out early."""
            weights, rounds = np.where(best, 1, _CLIPPED_WEIGHT * usable), list(model.rounds)
            while True:
                fit = model.solve(rest, weights, rounds.pop(0))
                gains, misses = fit.gains + plain_gain, rest - fit.values
                # A clipped block only bounds the light, so it counts where the fit oversteps that.
                counted, misses = best | (usable & (misses * hidden < 0)), abs(misses)
                gain = abs(gains.mean(axis=(1, 2), keepdims=True))
                # A block with a clipped highlight is darker than the light would make it.
                whole = fit.values + known + gains * self._highlights <= white + _CLIPPED * gain
                misfits = _patches((misses > allowed + _MISFIT * gain) & counted & whole)
                if not rounds:
                    return fit, misfits
                rounds = rounds if misfits > few else rounds[-1:]
                usual = [quantile(m[b], 0.5) for m, b in zip(misses, best, strict=True)]
                scale = 4 * np.reshape(usual, gain.shape) + 0.01 * gain + 1e-6
                trust = np.where(counted, whole + 1e-3, _CLIPPED_WEIGHT * usable)
                weights = trust / (1 + (misses / scale) ** 2) ** 2

        fit, misfits = fitted(self._stiff)
        if misfits > few:
            supple, left = fitted(self._supple)
            if left < _MENDED * misfits:  # a stain is only dented
                fit = supple
        means, shades = (a.mean(axis=(1, 2), where=best) for a in (fit.gains, self._master))
        typical = means + plain_gain + 2 * fit.curves * shades
        least = [quantile(gains[kept], 0.02) for gains, kept in zip(fit.gains, best, strict=True)]
        splines = fit.splines[0] + plain_gain, fit.splines[1]
        return Lighting(splines, fit.curves, typical, float((least + typical - means).max()))


def _patches(wrong: Array) -> int:
    """How many blocks are wrong with all their neighbours. Light is wrong in patches."""
    wrong = wrong[:, :-2] & wrong[:, 1:-1] & wrong[:, 2:]
    return int(np.count_nonzero(wrong[..., :-2] & wrong[..., 1:-1] & wrong[..., 2:]))


class _Fit(NamedTuple):
    splines: list[Array]
    curves: Array
    gains: Array
    values: Array


@functools.lru_cache(8)
def _bases(
    shape: Shape, extents: Extents, counts: Shape
) -> tuple[list[list[Array]], dict[Shape, list[Array]]]:
    """For the gain and the offset: the splines down and across, and their products in pairs."""
    bases = [[_over(*axis, count) for axis in zip(shape, extents, strict=True)] for count in counts]
    pairs: dict[Shape, list[Array]] = {
        (i, j): [
            (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)
            for a, b in zip(bases[i], bases[j], strict=True)
        ]
        for i, j in ((0, 0), (0, 1), (1, 1))
    }
    return bases, pairs


@functools.cache
def _roughness(count: int) -> Array:
    same = np.eye(count)
    rough = sum(share * (d := np.diff(same, order, axis=0)).T @ d for order, share in _ROUGHNESS)
    return np.kron(rough, same) + np.kron(same, rough)


class _Model:
    """The normal equations for some numbers of splines. They are separable, and so quick to sum."""

    def __init__(
        self, master: Array, extents: Extents, design: _Design, stiffer_offset: float
    ) -> None:
        self._counts, self.rounds = counts, _ = design
        self._powers = np.cumprod([np.ones_like(master), *[master] * 4], axis=0)
        self._bases, self._pairs = _bases(master.shape[1:], extents, counts)
        self._parts = slice(0, counts[0] ** 2), slice(counts[0] ** 2, -1)
        prior, blocks = np.eye(counts[0] ** 2 + counts[1] ** 2 + 1), master[0].size
        for part, count, cost in zip(self._parts, counts, (1, stiffer_offset), strict=True):
            prior[part, part] = cost * _roughness(count)
        stiffness = _STIFFNESS * (1 + (_FEW_BLOCKS / blocks) ** 3)
        self._prior = (prior * stiffness + 1e-9 * np.eye(len(prior))) * blocks

    def solve(self, test: Array, weights: Array, stiffness: float) -> _Fit:
        solution = np.linalg.solve(*self._equations(test, weights, stiffness))
        master, curves = self._powers[1], solution[:, -1:]
        splines = [
            solution[:, p].reshape(-1, n, n) for p, n in zip(self._parts, self._counts, strict=True)
        ]
        gains, offsets = (
            down @ s @ across.T for s, (down, across) in zip(splines, self._bases, strict=True)
        )
        return _Fit(splines, curves.ravel(), gains, (curves * master + gains) * master + offsets)

    def _equations(self, test: Array, weights: Array, stiffness: float) -> tuple[Array, Array]:
        """The unknowns multiply the master, 1, and the master's square."""
        weighted, parts, counts, count = (
            self._powers * weights,
            self._parts,
            self._counts,
            len(test),
        )
        normal = np.tile(stiffness * self._prior, (count, 1, 1))
        right, tested = np.empty((count, len(self._prior), 1)), weighted[:3] * test
        for (i, j), (down, across) in self._pairs.items():
            sums = (down.T @ weighted[2 - i - j] @ across).reshape(-1, *[counts[i], counts[j]] * 2)
            normal[:, parts[i], parts[j]] += sums.swapaxes(2, 3).reshape(count, counts[i] ** 2, -1)
        normal[:, parts[1], parts[0]] = normal[:, parts[0], parts[1]].mT
        for i, (down, across) in enumerate(self._bases):
            sums = (down.T @ weighted[3 - i] @ across).reshape(count, -1)
            normal[:, -1, parts[i]] = normal[:, parts[i], -1] = sums
            right[:, parts[i]] = (down.T @ tested[1 - i] @ across).reshape(count, -1, 1)
        normal[:, -1, -1] += weighted[4].sum(axis=(1, 2))
        right[:, -1, 0] = tested[2].sum(axis=(1, 2))
        return normal, right
