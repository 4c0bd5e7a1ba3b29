"""Move larger parts: pieces of clusters, and whole clusters by a merge and a split."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gpuweyl._backend.arrays import HOST, Array
from gpuweyl._kernels.increments import merge_increment
from gpuweyl._kernels.reclassification.launch import Cloud, halve
from gpuweyl.approximation.refinement_descent import Partition, descend, measured

_PARTS, _PARTS_PER_CLUSTER, _PIXELS_PER_PART = 2048, 16, 4
_MOST_HALVINGS = 24
_TRIALS, _PATIENCE = 26, 12  # in all, and in vain in a row
_SEEDS = 48
_LEAST_GAIN = 1e-4  # less is the same minimum, found again


def move_parts(cloud: Cloud, start: Partition) -> Partition:
    """Search the labellings of a fixed number of parts, which takes no longer for more pixels.

    The search runs on the host, which gets only each part's weight and mean.
    """
    count, place = len(start.clusters), cloud.place
    if 2 * count > _PARTS:
        return start
    pixels = int(start.clusters[:, 0].sum())  # a small image is cut into fewer parts
    most = min(max(pixels // _PIXELS_PER_PART, _PARTS_PER_CLUSTER * count), _PARTS)
    parts, owners = _divide(cloud, start, most)
    points = parts.clusters[:, 1:]
    summary = Cloud.of(HOST, points, parts.clusters[:, 0])
    best = descend(summary, measured(summary, owners, start.clusters), reach=1)
    rng = np.random.default_rng(0)
    trials = _relocations(summary, points, best, rng)
    failures = 0
    for _ in range(_TRIALS):
        failures += 1
        if failures > _PATIENCE or best.error <= 0 or (trial := next(trials, None)) is None:
            break
        trial = descend(summary, trial, reach=1, to_beat=best.error)
        if trial.error < best.error * (1 - _LEAST_GAIN):
            best, trials, failures = trial, _relocations(summary, points, trial, rng), 0
    names = _closest_names(best.labels, owners, summary.weights, count)
    labels = place.xp.take(place.upload(names[best.labels], np.int32), parts.labels)
    found = measured(cloud, labels, best.clusters[np.argsort(names)])
    return found if found.error < start.error else start


def _divide(cloud: Cloud, start: Partition, most: int) -> tuple[Partition, Array]:
    """Cut the parts with the most error at the mean of their widest channel, again and again.

    Also returns the cluster of each part.
    """
    parts, owners = start, np.arange(len(start.clusters), dtype=np.int32)
    for _ in range(_MOST_HALVINGS):
        count, errors = len(owners), parts.errors.sum(axis=1)
        ranked = np.argsort(-errors, kind="stable")[: most - count]
        chosen = ranked[errors[ranked] > max(0, errors.sum() / (2 * most))]
        if not len(chosen):
            break
        channels, uppers = parts.errors.argmax(axis=1), np.arange(count)
        levels = parts.clusters[uppers, 1 + channels]
        uppers[chosen] = count + np.arange(len(chosen))
        labels = halve(cloud, parts.labels, channels, levels, uppers)
        halves = measured(cloud, labels, np.concatenate([parts.clusters, parts.clusters[chosen]]))
        if not halves.clusters[:, 0].all():  # a mean was rounded to an extreme
            break
        parts, owners = halves, np.concatenate([owners, owners[chosen]])
    return parts, owners


def _relocations(
    summary: Cloud, points: Array, now: Partition, rng: np.random.Generator
) -> Iterator[Partition]:
    """Merge a cluster into its cheapest partner, and give its label to one side of another.

    Sides are the parts nearer to a seed than to their means. Cheap merges with seeds that save
    much come first, roughly, and the same three clusters are not tried twice.
    """
    from scipy.spatial.distance import cdist

    weights, means = now.clusters[:, 0], now.clusters[:, 1:]
    from_own = ((points - means.take(now.labels, axis=0)) ** 2).sum(axis=1)
    bounds = np.cumsum(summary.weights * from_own)
    seeds = np.searchsorted(bounds, (np.arange(_SEEDS) + rng.random()) / _SEEDS * bounds[-1])
    nearer = from_own - cdist(points[seeds], points, "sqeuclidean")
    savings = np.maximum(nearer, 0) @ summary.weights
    costs = merge_increment(cdist(means, means, "sqeuclidean"), weights[:, None], weights)
    np.fill_diagonal(costs, np.inf)
    partners, cheapest = costs.argmin(axis=1), costs.min(axis=1)
    promise = savings / (cheapest[:, None] + 1e-9 * now.error)
    promise *= rng.lognormal(0, 0.3, promise.shape)
    tried = set()
    for pair in np.argsort(-promise.ravel(), kind="stable"):
        freed, seed = divmod(int(pair), _SEEDS)
        partner, divided = int(partners[freed]), int(now.labels[seeds[seed]])
        if (key := (min(freed, partner), max(freed, partner), divided)) in tried:
            continue
        tried.add(key)
        labels = np.where(now.labels == freed, np.int32(partner), now.labels)
        labels[nearer[seed] > 0] = freed
        trial = measured(summary, labels, now.clusters)
        if trial.clusters[:, 0].all():
            yield trial


def _closest_names(labels: Array, owners: Array, weights: Array, count: int) -> Array:
    """The label for each cluster that leaves the most pixels with the one they came with."""
    from scipy.optimize import linear_sum_assignment

    shared = np.bincount(labels * count + owners, weights, count * count).reshape(count, count)
    return linear_sum_assignment(shared, maximize=True)[1]
