"""Statistics of the finest Gabor responses, which tell textures apart where maxima cannot.

Each pixel has a vector: the direction of its eight responses, that direction's absolute values,
its contrast and its brightness. The vectors' covariance is taken over several kinds of pixel, so
that tiles with the same materials in other proportions still agree.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, clip
from gpuweyl._kernels.texture import launch
from gpuweyl._kernels.texture.cpu_filters import ENTRIES, LEAST_ENERGY, RAMP, RESPONSES, SCALAR_GAIN
from gpuweyl.discrepancy.patterns import blocks
from gpuweyl.texture.filters import PLANES, correlated, gabor_bank, with_mean
from gpuweyl.texture.pictures import quantiles

_SIZE = 3
_SHARES = 0.002, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.998
_MEDIAN, _TOP_TENTH = _SHARES.index(0.5), _SHARES.index(0.9)
_LAGS = 1, 2, 4, 8, 16
_SPACING = 3  # of the rows that the variogram samples
_FAINTEST = 0.01  # contrast, in standard deviations of the image
_LEAST_VARIANCE = 1e-4
_UPPER = np.flatnonzero(np.tri(ENTRIES - 1).T)
_LOG_BOUND = -math.log(_LEAST_VARIANCE)  # of the entries of a covariance's logarithm


@functools.cache
def _bank() -> np.ndarray[Any, Any]:
    """Filters mixed to be uncorrelated on natural images, and one more that takes the mean."""
    bank = gabor_bank(_SIZE, wavelength=3, sigma=1, aspect=0.6)
    points = np.indices((_SIZE, _SIZE)).reshape(2, -1, 1)
    # In photographs the variance of a difference grows as a power of the distance.
    variogram = np.linalg.norm(points - points.mT, axis=0) ** 1.3
    variances, axes = np.linalg.eigh(-bank @ variogram @ bank.T)
    bank = (axes / np.sqrt(variances)) @ axes.T @ bank
    bank /= np.linalg.norm(bank, axis=1).mean()
    return with_mean(bank)


def statistics(place: Place, images: Array) -> dict[str, Array]:
    """Named groups of non-negative columns."""
    xp, filtered = place.xp, correlated(place, images[:, None, ...], place.upload(_bank()))
    filtered = place.reshape(filtered, (*filtered.shape[:2], -1))
    scalars = place.empty((filtered.shape[0], 3, filtered.shape[2]), np.float32)
    squares = filtered[:, 0, :] ** 2
    for k in range(1, RESPONSES):  # plane by plane, which keeps the temporaries small
        squares += filtered[:, k, :] ** 2
    scalars[:, 0, :] = xp.sqrt(squares)
    scalars[:, 1, :] = xp.log(scalars[:, 0, :] + _FAINTEST)
    scalars[:, 2, :] = place.reshape(images[:, 1:-1, 1:-1], squares.shape)
    del squares
    contrasts, greys = (quantiles(place, scalars[:, k, :], _SHARES) for k in (1, 2))
    levels = xp.stack([contrasts[:, _MEDIAN], contrasts[:, _TOP_TENTH], greys[:, _MEDIAN]], axis=1)
    sums = _products(place, filtered, scalars, levels)
    del filtered, scalars
    sums = xp.concat([sums, sums[:, :1, ...] - sums[:, 3:, ...]], axis=1)
    logarithms = _log_covariances(place, sums)
    kinds = "all", "smooth", "edges", "dark", "light"
    groups = {name: logarithms[:, i, :] for i, name in enumerate(kinds)}

    span = greys[:, -1:] - greys[:, :1] + _FAINTEST
    groups["contrasts"] = xp.log1p(xp.exp(contrasts[:, 1:]) / (0.001 * span))
    groups["contrast steps"] = contrasts[:, 2:] - contrasts[:, 1:-1]
    groups["grey steps"] = xp.log1p((greys[:, 1:] - greys[:, :-1]) / (2 * _FAINTEST))
    groups["variogram"] = _variogram(place, images)
    return groups


def _products(place: Place, filtered: Array, scalars: Array, levels: Array) -> Array:
    """The sums of the vectors' outer products: plain, and over the smooth, edge and dark pixels.

    `scalars` are the energy, contrast and brightness, and `levels` bound those kinds of pixel.
    """
    if place.target == "cpu":
        return launch.sum_products(filtered, scalars, levels)
    xp, sums = place.xp, place.full((), 0, "float64")
    smooth, edge, dark = (levels[:, k : k + 1, None] for k in range(3))
    for run in blocks(place, filtered.shape[2], PLANES):
        energy, contrast, mean = scalars[:, :1, run], scalars[:, 1:2, run], filtered[:, -1:, run]
        directions, ones = filtered[:, :-1, run] / (energy + LEAST_ENERGY), xp.ones_like(energy)
        planes = [directions, xp.abs(directions), SCALAR_GAIN * scalars[:, 1:, run], ones]
        # On a GPU the runs are far too long for float32 sums.
        vectors = place.cast(xp.concat(planes, axis=1), "float64")
        margins = smooth - contrast, contrast - edge, dark - mean
        weights = ones, *(clip(place, margin / RAMP + 0.5, 0.0, 1.0) for margin in margins)
        sums = sums + xp.stack([(vectors * weight) @ vectors.mT for weight in weights], axis=1)
    return sums


def _log_covariances(place: Place, sums: Array) -> Array:
    """Upper triangles of matrix logarithms, from sums of products of vectors that end in 1."""
    xp = place.xp
    moments = sums / xp.maximum(sums[..., -1:, -1:], 1.0)
    means = moments[..., -1:, :-1]
    variances, axes = xp.linalg.eigh(moments[..., :-1, :-1] - means.mT * means)  # the lower half
    logs = xp.log(xp.maximum(variances, 0.0) + _LEAST_VARIANCE)
    matrices = place.reshape((axes * logs[..., None, :]) @ axes.mT, (*sums.shape[:2], -1))
    entries = xp.take(matrices, place.upload(_UPPER), axis=2)
    # A signed square root, straight near zero, keeps a few large entries from deciding.
    return entries / xp.sqrt(xp.abs(entries) + 0.01) + math.sqrt(_LOG_BOUND)


def _variogram(place: Place, images: Array) -> Array:
    """How differences grow with distance along each axis, whatever their overall size."""
    xp, means, images = place.xp, [], images * (0.5 / _FAINTEST)
    for lag in _LAGS:
        down = images[:, lag::_SPACING, :] - images[:, :-lag:_SPACING, :]
        right = images[:, ::_SPACING, lag:] - images[:, ::_SPACING, :-lag]
        for steps in down, right:
            sizes = place.reshape(xp.log(xp.abs(steps) + 1.0), (images.shape[0], -1))
            means.append(xp.sum(sizes, axis=1) / sizes.shape[1])
    growth = xp.stack(means, axis=1) + 0.001
    return growth / xp.mean(growth, axis=1, keepdims=True)
