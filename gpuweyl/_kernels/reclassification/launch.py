"""The kernels as functions of arrays. What is known of each cluster is kept on the host."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import cuda, threads
from gpuweyl._backend.arrays import HOST, Array, Place, contiguous, to_host
from gpuweyl._backend.specialise import PLAIN, on_cpu
from gpuweyl._kernels.reclassification import cpu_drivers
from gpuweyl._kernels.reclassification.moves import NO_RIVAL

_MOST_LANES = 16
_POINTS_PER_WARP = 4096
_NOTICEABLE = 1e-20  # of a variance
_PIECE = 2_000_000  # differences that are worth waking a thread for


class Cloud(NamedTuple):
    """Weighted points in float64, one channel after another in a flat array."""

    place: Place
    points: Array
    weights: Array

    @classmethod
    def of(cls, place: Place, rows: Array, weights: Array) -> Cloud:
        """From (points, channels) on the host, where they stay if no kernel can read `place`."""
        place = place if place.target else HOST
        points = np.zeros(rows.size + _MOST_LANES)
        points[: rows.size].reshape(rows.T.shape)[:] = rows.T
        return cls(place, place.upload(points), place.upload(np.array(weights, np.float64)))

    @property
    def size(self) -> int:
        return int(self.weights.shape[0])


def power_sums(cloud: Cloud, labels: Array, origins: Array) -> Array:
    """The weighted sums of the offsets from `origins` and of their squares, on a last axis.

    `origins` has a row for each label, whose first column is unused. The sum there is the weight.
    """
    place, (count, width) = cloud.place, origins.shape
    flat = place.upload(origins.ravel())
    if place.target != "cuda":
        out = np.zeros((count, width, 2))
        on_cpu(cpu_drivers.tally)(cloud.points, cloud.weights, labels, flat, width, out)
        return out
    from gpuweyl._kernels.cuda_warps import WARP
    from gpuweyl._kernels.reclassification import cuda_drivers as drivers

    order = place.xp.argsort(labels, stable=True)
    ascending = place.cast(place.xp.take(labels, order), np.int64)
    starts = place.xp.searchsorted(ascending, place.arange(count + 1))
    warps = cloud.size // (count * _POINTS_PER_WARP) + 1  # for each entry
    out = place.empty(2 * origins.size * warps, np.float64)
    arguments = cloud.points, cloud.weights, order, starts, flat, width, warps, out
    _launch(drivers.tally, origins.size * warps * WARP, *arguments)
    return to_host(out).reshape(count, width, warps, 2).sum(axis=2)


def means_of(cloud: Cloud, labels: Array, count: int) -> Array:
    """Host (count, channels). The mean of equal points is exactly their value."""
    width = 1 + (cloud.points.shape[0] - _MOST_LANES) // cloud.size
    sums = power_sums(cloud, labels, np.zeros((count, width)))[..., 0]
    weights = sums[:, :1]
    means = sums / weights
    # Summing again around the means shows their rounding, unless the spread drowns it.
    shifts, squares = np.moveaxis(power_sums(cloud, labels, means), -1, 0) / weights
    return np.where(shifts * shifts >= _NOTICEABLE * squares, means + shifts, means)[:, 1:]


def reclassify(
    cloud: Cloud, labels: Array, clusters: Array, reach: float, sweeps: int
) -> tuple[Array, Array]:
    """New int32 labels, and about what `clusters` (rows of weight and mean) has become.

    Every point is compared with every cluster once. Only those with a rival within `reach`, which
    lie in a band along the borders, are then swept for moves, one after another.
    """
    place, (count, width) = cloud.place, clusters.shape
    labels, rows = place.xp.asarray(labels, copy=True), place.upload(clusters.flatten())
    rivals = place.empty(cloud.size, np.int32)
    asked = cloud.points, cloud.weights, labels, rows, count, width, np.float64(reach), rivals
    given = cloud.points, cloud.weights, labels, rivals, rows
    if place.target == "cuda":
        from gpuweyl._kernels.cuda_warps import WARP
        from gpuweyl._kernels.reclassification import cuda_drivers as drivers

        _launch(drivers.survey, cloud.size, *asked)
        if (band := place.xp.nonzero(rivals != NO_RIVAL)[0]).shape[0]:
            _launch(drivers.transfer, WARP, *given, width, contiguous(band), sweeps)
    else:
        survey, grain = on_cpu(cpu_drivers.survey), _PIECE // clusters.size + 1
        if cloud.size <= grain:
            survey(*asked, 0, cloud.size)
        else:
            work = functools.partial(survey, *asked)
            threads.share(work, cloud.size, grain, threads.get_num_threads())
        (band,) = (rivals != NO_RIVAL).nonzero()
        room, pairs = np.empty((width, len(band))), np.empty((2, len(band)), np.int32)
        on_cpu(cpu_drivers.transfer)(given, band, room, pairs, sweeps)
    return labels, to_host(rows).reshape(count, width)


def halve(cloud: Cloud, labels: Array, channels: Array, levels: Array, uppers: Array) -> Array:
    """A label becomes its entry of `uppers` where the point's channel is above the level."""
    cuts = cloud.place.upload(np.column_stack([channels, levels, uppers]).ravel(), np.float64)
    out = cloud.place.empty(cloud.size, np.int32)
    if cloud.place.target == "cuda":
        from gpuweyl._kernels.reclassification import cuda_drivers as drivers

        _launch(drivers.halve, cloud.size, cloud.points, labels, cuts, out)
    else:
        on_cpu(cpu_drivers.halve)(cloud.points, labels, cuts, out)
    return out


def _launch(kernel: Any, lanes: int, *arguments: Any) -> None:
    block = min(lanes, cuda.BLOCK)
    cuda.launch(kernel, PLAIN, (-(-lanes // block),), (block,), arguments)
