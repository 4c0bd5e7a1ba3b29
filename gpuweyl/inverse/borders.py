"""Continue a blurred picture across the gap that makes it periodic.

The gap's values are unknowns of the Tikhonov problem, so nothing is assumed about the scene
outside the picture. With the solution eliminated, the cost is `sum(weights * |spectrum|²)`, which
conjugate gradients minimise over the gap. The gap is one slab for each axis. A Fourier transform
along a slab leaves small Toeplitz systems across it, and solving those is the preconditioner.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, numpy_dtype
from gpuweyl._backend.fourier import fast_length, fft_module

_MOST_ITERATIONS = 200
_TOLERANCE = 3e-3  # of the variance that noise leaves in the gap anyway
_RIDGE = 1e-10  # keeps Levinson's recursion positive definite in rounding


def bridged(place: Place, picture: Array, shape: Shape) -> Array:
    """The picture, grown to `shape` by straight lines from each last pixel to the first."""
    xp = place.xp
    for axis, length in enumerate(shape):
        lines = xp.moveaxis(picture, axis, -1)
        share = place.upload(
            np.linspace(0, 1, length - lines.shape[-1] + 2)[1:-1], numpy_dtype(picture)
        )
        bridge = lines[..., -1:] * (1 - share) + lines[..., :1] * share
        picture = xp.concat([picture, xp.moveaxis(bridge, -1, axis)], axis=axis)
    return picture


def filled(
    place: Place, padded: Array, seen: Shape, weights: Array, dtype: Any
) -> tuple[Array, float]:
    """`padded` with the cheapest values beyond its first `seen` pixels, and their cost.

    The iterations run in `dtype`.
    """
    xp, fft, shape = place.xp, fft_module(place), padded.shape
    axes = tuple(range(len(shape)))

    def weigh(values: Array) -> Array:
        spectrum = fft.rfftn(values)
        spectrum *= weights
        return fft.irfftn(spectrum, s=shape, axes=axes)

    kernel = fft.irfftn(place.cast(weights, np.complex128), s=shape, axes=axes)
    slabs = [_Slab(place, kernel, axis, seen[axis]) for axis in axes]
    ends = list(itertools.accumulate((math.prod(slab.shape) for slab in slabs), initial=0))

    # The iterations' vectors hold one slab after another. Where slabs overlap, their values add.
    def joined(parts: Iterable[Array]) -> Array:
        return xp.concat([place.reshape(place.cast(part, np.float64), (-1,)) for part in parts])

    def parts(vector: Array) -> Iterator[tuple[_Slab, Array]]:
        for slab, (start, stop) in zip(slabs, itertools.pairwise(ends), strict=True):
            yield slab, place.reshape(vector[start:stop], slab.shape)

    def added(grid: Array, vector: Array) -> Array:
        for slab, part in parts(vector):
            grid[slab.where] += place.cast(part, numpy_dtype(grid))
        return grid

    tolerance = _TOLERANCE * (math.prod(shape) / math.prod(seen) - 1)
    weights, start = place.cast(weights, dtype), place.cast(padded, dtype)
    response = weigh(start)
    cost = float(place.reshape(start, (-1,)) @ place.reshape(response, (-1,)))
    residual = -joined(response[slab.where] for slab in slabs)
    change, direction, previous = xp.zeros_like(residual), xp.zeros_like(residual), math.inf
    for _ in range(_MOST_ITERATIONS):
        correction = joined(slab.solve(part) for slab, part in parts(residual))
        progress = float(residual @ correction)
        if progress <= tolerance * abs(cost):
            break
        direction = correction + progress / previous * direction
        response = weigh(added(xp.zeros_like(start), direction))
        response = joined(response[slab.where] for slab in slabs)
        step = progress / float(direction @ response)
        change += step * direction
        residual -= step * response
        cost, previous = cost - step * progress, progress
    return added(xp.asarray(padded, copy=True), change), cost


class _Slab:
    """The inverse of a periodic convolution that is confined to `start:` along one axis.

    Levinson's recursion gives each system's first column, and the Gohberg-Semencul formula the
    rest as products of triangular Toeplitz matrices, so memory stays that of the slab.
    """

    def __init__(self, place: Place, kernel: Array, axis: int, start: int) -> None:
        xp = place.xp
        self._place, self._fft, self._axis = place, fft_module(place), axis
        self._others = tuple(range(1, kernel.ndim))
        self._lengths = kernel.shape[:axis] + kernel.shape[axis + 1 :]
        self._width = kernel.shape[axis] - start
        self._length = fast_length(2 * self._width - 1)
        self.where = (*[slice(None)] * axis, slice(start, None), ...)
        near = kernel[(*self.where[:axis], slice(self._width), ...)]
        self.shape, lags = near.shape, self._along(near)
        error = xp.real(lags[:1, ...]) * (1 + _RIDGE) + 1e-15 * xp.max(kernel)
        column = xp.zeros_like(lags)
        column[0, ...] = 1
        for order in range(1, self._width):
            backwards = column[order - 1 :: -1, ...]
            reflection = -xp.sum(backwards * lags[1 : order + 1, ...], axis=0) / error
            column[1 : order + 1, ...] += reflection * xp.conj(backwards)
            error = error * (1 - xp.abs(reflection) ** 2)
        mirrored = xp.concat([xp.zeros_like(lags[:1, ...]), xp.conj(column[:0:-1, ...])])
        self._factors = self._across(xp.stack([column, mirrored]))
        self._adjoints, self._error = xp.conj(self._factors), error

    def solve(self, values: Array) -> Array:
        spectrum = self._across(self._along(values)[None, ...])
        both = self._factors * self._across(self._back(self._adjoints * spectrum))
        result = self._back(both[:1, ...] - both[1:, ...])[0, ...] / self._error
        if not self._others:
            return self._place.xp.real(result)
        result = self._fft.irfftn(result, s=self._lengths, axes=self._others)
        return self._place.xp.moveaxis(result, 0, self._axis)

    def _along(self, values: Array) -> Array:
        values = self._place.cast(self._place.xp.moveaxis(values, self._axis, 0), np.float64)
        if not self._others:
            return self._place.cast(values, np.complex128)
        return self._fft.rfftn(values, axes=self._others)

    def _across(self, values: Array) -> Array:
        return self._fft.fft(values, n=self._length, axis=1)

    def _back(self, spectrum: Array) -> Array:
        return self._fft.ifft(spectrum, axis=1)[:, : self._width, ...]
