"""Kharinov's extended model: segments also split, and take parts from their neighbours.

A refined partition is not nested in the others, and there is no room to keep one for each count.
So a few counts are refined, each result grows a hierarchy of its own by merging within and between
its segments, and every count is served by the hierarchy that has the least error there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpuweyl._backend.arrays import HOST, Array, Place
from gpuweyl._kernels.regions.graph import Graph
from gpuweyl._kernels.regions.greedy import Merges, Rule, merged
from gpuweyl._kernels.regions.moves import Mover
from gpuweyl._kernels.regions.tables import MEAN
from gpuweyl.approximation.partitions import Nested

_COUNTS = (10_000, 5000, 2000, 1000, 500, 200, 100, 50, 20, 10, 5, 3, 2)
_PIECES_PER_SEGMENT, _LEAST_PIECES, _LEAST_PIECE_SIZE = 16, 512, 4
_ROUNDS = 2
_SPLITS = (0.25, 1.0)  # how many segments are added before merging again, for each that there is
_PARTS = (3, 10)  # into how many parts a segment is cut for moving, on average


@dataclass(frozen=True)
class Staged:
    """Several hierarchies of the pixels, of which number `choices[g - 1]` serves g segments."""

    stages: dict[int, Nested]
    choices: Array

    def labels(self, count: int) -> Array:
        return self.stages[int(self.choices[count - 1])].labels(count)


def refined(place: Place, pixels: Graph, rule: Rule, merges: Merges) -> tuple[Staged, Array]:
    """The partitions and their errors, from the plain `merges` of the pixels."""
    plain, errors = Nested.from_merges(HOST, merges.pairs), merges.errors().copy()
    size, mover = len(errors), Mover(pixels)
    best = Staged({0: plain}, np.zeros(size, np.uint8))
    for stage, count in enumerate(_COUNTS, 1):
        if count >= size or errors[count - 1] == 0:
            continue
        wanted = max(min(_PIECES_PER_SEGMENT * count, size // _LEAST_PIECE_SIZE), 2 * count)
        fine = plain.labels(min(max(wanted, _LEAST_PIECES), size))
        pieces, graph, labels, _ = _overlay(pixels, best.labels(count), fine)
        labels = mover.moved(_rearranged(graph, rule, labels, count)[pieces], count)
        for cuts in (fine, np.arange(size)):  # single pixels reach an error of 0, so they do join
            nested, own = _spanning(pixels, rule, labels, count, cuts)
            # The error must not rise where a finer hierarchy takes over.
            joins = np.flatnonzero(own >= np.append(errors, 0.0)[1 : len(own) + 1])
            if len(joins) and joins[-1] >= count - 1:
                break
        better = np.flatnonzero(own[: joins[-1] + 1] < errors[: joins[-1] + 1])
        errors[better], best.choices[better], best.stages[stage] = own[better], stage, nested
    used = {
        stage: Nested(place, place.upload(nested.positions), place.upload(nested.births))
        for stage, nested in best.stages.items()
        if stage in best.choices
    }
    return Staged(used, best.choices), errors


def _overlay(pixels: Graph, labels: Array, cuts: Array) -> tuple[Array, Graph, Array, float]:
    """The connected pieces that two labellings leave: each pixel's, their graph, labels, error."""
    marks = np.empty((len(labels), MEAN + 1))
    marks[:, MEAN] = cuts * float(max(_COUNTS)) + labels
    pieces, firsts, _ = pixels.pieces(marks)
    graph, error = pixels.contracted(pieces, len(firsts))
    return pieces, graph, labels[firsts], error


def _spanning(
    pixels: Graph, rule: Rule, labels: Array, count: int, cuts: Array
) -> tuple[Nested, Array]:
    """A hierarchy that passes through the labelling, and its errors."""
    pieces, graph, owners, within = _overlay(pixels, labels, cuts)
    merges = _merged_through(graph, rule, owners, count)
    nested = Nested.from_merges(HOST, merges.pairs)
    return Nested(HOST, nested.positions.take(pieces), nested.births), merges.errors() + within


def _merged_through(graph: Graph, rule: Rule, labels: Array, count: int) -> Merges:
    """First within the segments, then between them."""
    inner = merged(graph.within(labels), rule)
    outer = merged(graph.contracted(labels, count)[0], rule)
    members = np.empty(count, np.int32)
    members[labels] = np.arange(len(labels))
    pairs = np.concatenate([inner.pairs, members[outer.pairs]])
    return Merges(pairs, np.concatenate([inner.increments, outer.increments]))


def _rearranged(graph: Graph, rule: Rule, labels: Array, count: int) -> Array:
    """Split some segments and merge others, and move parts from the largest to the smallest."""
    size, mover = len(labels), Mover(graph)

    def parts_of(tree: Nested, wanted: int) -> tuple[Array, Graph]:
        parts = tree.labels(min(wanted, size))
        return parts, graph.contracted(parts, min(wanted, size))[0]

    for _ in range(_ROUNDS):
        tree = Nested.from_merges(HOST, _merged_through(graph, rule, labels, count).pairs)
        options = [labels]
        for share in _SPLITS:
            parts, coarse = parts_of(tree, count + 1 + int(share * count))
            again = Nested.from_merges(HOST, merged(coarse, rule).pairs)
            options.append(again.labels(count)[parts])
        labels = min(options, key=lambda option: graph.united(option, count)[1])
        for each in _PARTS:  # finer than the splits, so every part lies in one segment
            parts, coarse = parts_of(tree, each * count)
            owners = np.empty(len(coarse.regions), np.int32)
            owners[parts] = labels
            labels = Mover(coarse).moved(owners, count)[parts]
        labels = mover.moved(labels, count)
    return labels
