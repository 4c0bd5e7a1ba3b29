"""Move points until no move lowers the error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.reclassification.launch import Cloud, power_sums, reclassify

_MOST_RECENTRINGS = 24  # each brings an origin 15 digits closer
_SWEEPS = 40
_TRIAL_SWEEPS = 8


class Partition(NamedTuple):
    """Labels on the cloud's device, and on the host a row for each cluster.

    `clusters` has the weight and then the mean, and `errors` the squared error of each channel.
    """

    labels: Array
    clusters: Array
    errors: Array
    error: float


def measured(cloud: Cloud, labels: Array, guess: Array) -> Partition:
    """Sums are taken around `guess`, and again around the means if it was too far to be exact."""
    clusters = guess.copy()
    for _ in range(_MOST_RECENTRINGS):
        sums = power_sums(cloud, labels, clusters)
        weights, offsets, squares = sums[:, :1, 0], sums[:, 1:, 0], sums[:, 1:, 1]
        shifts = offsets / np.maximum(weights, 1)
        clusters[:, :1] = weights
        clusters[:, 1:] += shifts
        errors = squares - shifts * offsets
        if (error := float(errors.sum())) >= 1e-3 * squares.sum():
            break
    return Partition(labels, clusters, errors, error)


def descend(cloud: Cloud, start: Partition, *, reach: float, to_beat: float = np.inf) -> Partition:
    """The local minimum below `start`, unless it plainly will not get under `to_beat`.

    `reach` is the greatest width of a band, as a share of what a point's leaving saves.
    A round counts only if the error, summed afresh, is lower. So rounding cannot make it cycle.
    """
    best, widest, sweeps = start, reach, _SWEEPS if to_beat == np.inf else _TRIAL_SWEEPS
    while True:
        labels, clusters = reclassify(cloud, best.labels, best.clusters, 1 + reach, sweeps)
        if (clusters == best.clusters).all():
            return best
        found = measured(cloud, labels, clusters)
        if not found.error < best.error:
            return best
        gain, best = best.error - found.error, found
        if best.error - 2 * gain > to_beat or best.error <= 0:
            return best
        # Borders move about as far as the means do, and the error falls by the square of that.
        reach = min(widest, 0.05 + 8 * (gain / best.error) ** 0.5)
