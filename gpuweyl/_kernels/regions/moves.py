"""Move regions to adjacent segments while that lowers the error and leaves segments connected."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.disjoint_sets import root_of
from gpuweyl._kernels.increments import correction_increment
from gpuweyl._kernels.portable import Buffer, address, opaque
from gpuweyl._kernels.regions.graph import Graph
from gpuweyl._kernels.regions.tables import NONE, SIZE, add_pixels, distance

_VISITS = 8  # the sweep ends at the latest after this many visits for each region
_SEARCH, _SEARCH_PER_NEIGHBOR = 64, 32  # edges to follow in looking for a way round
_ROUNDING = 1e-9  # of the moving region's own error


class Mover:
    """Improves labellings of one graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._starts = np.zeros(len(graph.regions) + 2, np.int32)
        self._neighbors = np.empty(graph.ends.size, np.int32)
        on_cpu(_list_neighbors)(graph.ends, self._starts, self._neighbors)

    def moved(self, labels: Array, count: int) -> Array:
        labels, regions = labels.astype(np.int32), self._graph.regions
        room = np.full((4, len(regions)), NONE, np.int32)
        segments = self._graph.united(labels, count)[0]
        on_cpu(_sweep)(regions, segments, labels, self._starts, self._neighbors, room)
        return labels


def _list_neighbors(ends: Array, starts: Array, neighbors: Array) -> None:
    """A region's neighbours lie between its entry of `starts` and the next."""
    both = address(ends)
    for edge in range(len(neighbors)):
        starts[both[edge] + 2] += 1
    for region in range(2, len(starts)):
        starts[region] += starts[region - 1]
    for edge in range(len(neighbors)):
        neighbors[starts[both[edge] + 1]] = both[edge ^ 1]
        starts[both[edge] + 1] += 1


def _sweep(
    regions: Array, segments: Array, labelling: Array, bounds: Array, lists: Array, room: Array
) -> None:
    """Visit every region on a border, and again the neighbours of each that moves."""
    labels, starts, neighbors = address(labelling), address(bounds), address(lists)
    ring, queued = address(room), address(room, 1)
    found, parents = address(room, 2), address(room, 3)
    count, turn, stop = len(regions), 0, 0
    for region in range(count):
        foreign = 0
        for edge in range(starts[region], starts[region + 1]):
            foreign |= labels[neighbors[opaque(edge)]] != labels[region]
        ring[stop], queued[region] = region, foreign
        stop += foreign
    while turn < min(stop, _VISITS * count):
        region = ring[turn % count]
        turn, queued[region] = turn + 1, False
        source, size = labels[region], regions[region, SIZE]
        if segments[source, SIZE] == size:
            continue
        own = distance(regions, region, segments, source)
        best, least = source, -_ROUNDING * own * size
        for edge in range(starts[region], starts[region + 1]):
            target = labels[neighbors[edge]]
            if target != source:
                apart = distance(regions, region, segments, target)
                change = correction_increment(
                    own, apart, size, segments[source, SIZE], segments[target, SIZE]
                )
                if change < least:
                    best, least = target, change
        if best == source or not _has_way_round(labels, starts, neighbors, found, parents, region):
            continue
        add_pixels(segments, source, regions, region, -size)
        add_pixels(segments, best, regions, region, size)
        labels[region] = best
        for edge in range(starts[region], starts[region + 1]):
            if not queued[neighbors[edge]]:
                ring[stop % count], queued[neighbors[edge]] = neighbors[edge], True
                stop += 1


def _has_way_round(
    labels: Buffer, starts: Buffer, neighbors: Buffer, found: Buffer, parents: Buffer, region: int
) -> bool:
    """Whether short searches from the region's neighbours in its segment all meet without it."""
    found[0], parents[region] = region, region
    turn, stop, apart = 0, 1, 0
    steps = _SEARCH + _SEARCH_PER_NEIGHBOR * (starts[region + 1] - starts[region])
    while turn < stop and (turn == 0 or (apart > 1 and steps > 0)):
        here = found[turn]
        for edge in range(starts[here], min(starts[here + 1], starts[here] + steps)):
            other, steps = neighbors[edge], steps - 1
            if labels[other] != labels[region] or other == region:
                continue
            if parents[other] == NONE:
                found[stop], parents[other] = other, here if turn else other
                stop, apart = stop + 1, apart + (turn == 0)
            else:
                one, another = root_of(parents, here), root_of(parents, other)
                parents[one], apart = another, apart - (one != another)
        turn += 1
    for turn in range(stop):
        parents[found[turn]] = NONE
    return apart == 1
