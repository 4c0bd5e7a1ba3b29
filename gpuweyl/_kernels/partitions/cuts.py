"""Measure cuts, and improve them node by node."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.sparse import Csr
from gpuweyl._backend.specialise import on_cpu

_MOST_PASSES = 60
_LEAST_GAIN = 1e-9  # of the two clusters' value; less could be rounding


def sweep(graph: Csr, degrees: Array, order: Array, bounds: Array, most_nodes: float) -> Array:
    """The Ncut of each block if it is cut after each place in the order; infinity for the last.

    A side of more than `most_nodes` counts with the volume of only so many.
    """
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    ncuts, scratch = np.empty(len(order)), np.empty((3, len(order)))
    on_cpu(_sweep)(*graph, degrees, ranks, bounds, float(most_nodes), *scratch, ncuts)
    return ncuts


def _sweep(
    starts: Any,
    columns: Any,
    weights: Any,
    degrees: Any,
    ranks: Any,
    bounds: Any,
    most_nodes: float,
    changes: Any,
    masses: Any,
    beyond: Any,
    ncuts: Any,
) -> None:
    for node in range(len(ranks)):
        change = 0.0
        for entry in range(starts[node], starts[node + 1]):
            change += weights[entry] * (2 * (ranks[columns[entry]] > ranks[node]) - 1)
        changes[ranks[node]], masses[ranks[node]] = change, degrees[node]
    for block in range(len(bounds) - 1):
        first, stop = bounds[block], bounds[block + 1]
        cut = volume = 0.0
        for place in range(stop - 1, first - 1, -1):
            ncuts[place], beyond[place] = cut, volume
            cut, volume = cut - changes[place], volume + masses[place]
        cut = volume = 0.0
        for place in range(first, stop - 1):
            cut, volume = cut + changes[place], volume + masses[place]
            # The sum from the lighter end has not cancelled.
            weight = max(cut if volume <= beyond[place] else ncuts[place], 0.0)
            near = weight / volume * max((place + 1 - first) / most_nodes, 1.0)
            ncuts[place] = near + weight / beyond[place] * max((stop - 1 - place) / most_nodes, 1.0)
        ncuts[stop - 1] = np.inf


def leaving(graph: Csr, labels: Array) -> Array:
    """The weight of each node's edges to other clusters."""
    weights = np.empty(graph.rows)
    on_cpu(_leaving)(*graph, labels.astype(np.int32, copy=False), weights)
    return weights


def _leaving(starts: Any, columns: Any, weights: Any, labels: Any, out: Any) -> None:
    for node in range(len(labels)):
        total = 0.0
        for entry in range(starts[node], starts[node + 1]):
            total += weights[entry] * (labels[columns[entry]] != labels[node])
        out[node] = total


def improve(graph: Csr, links: Array, degrees: Array, labels: Array, count: int) -> Array:
    """Move nodes to neighbouring clusters while that lowers the Ncut. No cluster is emptied."""
    labels = labels.astype(np.int32)
    outward = leaving(graph, labels)
    sums = (np.bincount(labels, values, count) for values in (outward, degrees))
    sizes = np.bincount(labels, minlength=count)
    on_cpu(_improve)(*graph, links, degrees, labels, outward, *sums, sizes, np.zeros(count))
    return labels


def _improve(
    starts: Any,
    columns: Any,
    weights: Any,
    all_links: Any,
    degrees: Any,
    labels: Any,
    outward: Any,
    cuts: Any,
    volumes: Any,
    sizes: Any,
    pulls: Any,
) -> None:
    for _ in range(_MOST_PASSES):
        moved, loosest = False, 0.0
        for cluster in range(len(cuts)):
            loosest = max(loosest, cuts[cluster] / volumes[cluster])
        for node in range(len(labels)):
            own, degree, links = labels[node], degrees[node], all_links[node]
            if links - 2 * outward[node] >= degree * loosest:  # no cluster would gain by it
                continue
            if sizes[own] == 1 or volumes[own] - degree < _LEAST_GAIN * volumes[own]:
                continue
            for entry in range(starts[node], starts[node + 1]):
                pulls[labels[columns[entry]]] += weights[entry]
            left = cuts[own] + 2 * pulls[own] - links
            relief = cuts[own] / volumes[own] - left / (volumes[own] - degree)
            best, best_gain, best_cut = own, 0.0, 0.0
            is_dense = starts[node + 1] - starts[node] > len(pulls)
            for index in range(min(starts[node + 1] - starts[node], len(pulls))):
                other = index if is_dense else labels[columns[starts[node] + index]]
                if other != own and pulls[other] > 0:
                    cut = cuts[other] + links - 2 * pulls[other]
                    before = cuts[other] / volumes[other]
                    gain = relief + before - cut / (volumes[other] + degree)
                    if gain > max(best_gain, _LEAST_GAIN * (before + cuts[own] / volumes[own])):
                        best, best_gain, best_cut = other, gain, cut
                pulls[other] = 0.0
            if best != own:
                labels[node], cuts[own], cuts[best], moved = best, left, best_cut, True
                volumes[own], volumes[best] = volumes[own] - degree, volumes[best] + degree
                sizes[own], sizes[best] = sizes[own] - 1, sizes[best] + 1
                outward[node] = 0.0
                for entry in range(starts[node], starts[node + 1]):
                    other, weight = labels[columns[entry]], weights[entry]
                    outward[columns[entry]] += weight * (int(other == own) - int(other == best))
                    outward[node] += weight * (other != best)
        if not moved:
            return
