"""Convex hierarchies of weighted points, on the host."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.levels import convexity, nesting, splitting
from gpuweyl._kernels.regions.greedy import Merges
from gpuweyl.approximation.least_squares import best_runs, errors_of_runs

_MOST_ATOMS = 256  # groups of values between which the first thresholds are sought
# The weights of the levels of 2 to 16 clusters. The last six count enough not to be sacrificed.
_EMPHASIS = np.repeat([1, 0.1], [9, 6])


def tree_through(points: Array, counts: Array, cuts: Array) -> Merges:
    """The convex tree that grows from cutting the line of points before each of `cuts` in turn.

    Its merges come by rising cost. Points of one channel must be sorted between the cuts.
    """
    leaves, channels = points.shape
    nodes = 2 * leaves - 1
    means, sizes, costs = np.empty((nodes, channels)), np.empty(nodes), np.zeros(nodes)
    means[:leaves], sizes[:leaves] = points, counts
    names, ranks = np.arange(nodes), np.zeros(leaves + 1, np.int64)
    ranks[cuts], ranks[-1] = np.arange(1, len(cuts) + 1), 1
    room = np.empty((3, channels))
    on_cpu(splitting.split_all)(means[:leaves], sizes[:leaves], names, ranks, room)
    tree = means, sizes, costs, np.empty((nodes, 2), np.int64)
    pairs, stacks = np.empty((leaves - 1, 2), np.int64), np.empty((3, leaves), np.int64)
    on_cpu(convexity.convex_merges)(tree, names, ranks, stacks, pairs)
    order = _stable_order(sizes[: leaves - 1])
    return Merges(pairs.take(order, axis=0), sizes.take(order))


def _stable_order(costs: Array) -> Array:
    """A quick sort of their leading bits and places leaves the slow, stable one little to do."""
    places = (1 << len(costs).bit_length()) - 1
    order = np.sort(costs.view(np.int64) & ~places | np.arange(len(costs))) & places
    return order.take(np.argsort(costs.take(order), kind="stable"))


def best_tree(points: Array, counts: Array) -> Merges:
    """A convex tree with low errors. Points of one channel must be sorted."""
    no_cuts = np.empty(0, np.int64)
    if points.shape[1] > 1 or len(counts) < 3:
        return tree_through(points, counts, no_cuts)
    starts, within = np.arange(len(counts)), 0.0
    if len(counts) > _MOST_ATOMS:
        greedy = tree_through(points, counts, no_cuts)
        starts = np.union1d(0, greedy.pairs[1 - _MOST_ATOMS :].max(axis=1))
        within = greedy.errors()[_MOST_ATOMS - 1]
    sizes = np.add.reduceat(counts, starts)
    means = np.add.reduceat(points[:, 0] * counts, starts) / sizes
    return tree_through(points, counts, starts[_first_cuts(means, sizes, within)])


def _first_cuts(means: Array, sizes: Array, within: float) -> Array:
    """Nested thresholds whose errors are close, in proportion, to the optimal ones.

    A descent starts from each optimal level, and is judged once its tree is convex.
    """
    most = min(len(_EMPHASIS) + 1, len(sizes) - 1)
    gaps = np.diff(means, prepend=means[0])
    bounds = best_runs(gaps, sizes, 2, most)
    least = errors_of_runs(gaps, sizes, bounds)
    weights = _EMPHASIS[: most - 1] / np.maximum(least + within, 1e-200)
    table, room = np.zeros((len(sizes) + 1,) * 2), np.empty(len(sizes) + 1)
    on_cpu(nesting.fill_table)(means, sizes, table)
    candidates = np.tril(bounds[:, 1:-1])
    scores = []
    for given, cuts in enumerate(candidates, 1):
        on_cpu(nesting.improve_cuts)(table, weights, cuts, given, room)
        scores.append(weights @ tree_through(means[:, None], sizes, cuts).errors()[1:most])
    return candidates[np.argmin(scores)]
