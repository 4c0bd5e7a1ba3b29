"""Regions and the borders between them, as arrays."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Shape
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.disjoint_sets import root_of
from gpuweyl._kernels.portable import address, int64
from gpuweyl._kernels.regions.tables import MEAN, NONE, absorb, distance


class Graph(NamedTuple):
    regions: Array  # float64 (regions, 1 + channels): the size, then the mean
    ends: Array  # int32 (borders, 2), no pair twice
    lengths: Array  # int32: how many pairs of pixels face each other

    @classmethod
    def of_pixels(cls, values: Array, shape: Shape) -> Graph:
        """Pixels that share a face. `values` is (pixels, channels) in row-major order."""
        regions = np.ones((len(values), MEAN + values.shape[1]))
        regions[:, MEAN:] = values
        inside = np.ones((*shape, len(shape)), bool)
        ends = np.empty((len(values), len(shape), 2), np.int32)
        pixels = np.arange(len(values), dtype=np.int32)
        for axis in range(len(shape)):
            np.moveaxis(inside[..., axis], axis, 0)[-1, ...] = False
            ends[:, axis, 0], ends[:, axis, 1] = pixels, pixels + math.prod(shape[axis + 1 :])
        ends = ends.reshape(-1, 2).compress(inside.ravel(), axis=0)
        return cls(regions, ends, np.ones(len(ends), np.int32))

    def within(self, labels: Array) -> Graph:
        """Without the borders between different labels."""
        inner = labels.take(self.ends[:, 0]) == labels.take(self.ends[:, 1])
        return Graph(self.regions, self.ends.compress(inner, axis=0), self.lengths[inner])

    def united(self, labels: Array, count: int) -> tuple[Array, float]:
        """The size and mean of each label's regions together, and the error that this adds."""
        united = np.zeros((count, self.regions.shape[1]))
        return united, on_cpu(_unite)(self.regions, labels, united)

    def contracted(self, labels: Array, count: int) -> tuple[Graph, float]:
        """With one region for each label, and the error that this adds."""
        ends, lengths = np.empty_like(self.ends), np.empty_like(self.lengths)
        heads, following = np.full((count, 2), NONE, np.int32), np.empty_like(self.lengths)
        found = on_cpu(_contract)(self.ends, self.lengths, labels, heads, following, ends, lengths)
        regions, error = self.united(labels, count)
        return Graph(regions, ends[:found], lengths[:found]), error

    def pieces(self, marks: Array) -> tuple[Array, Array, Array]:
        """The connected pieces in which `marks`, a table like `regions`, has one mean.

        Returns each region's piece, each piece's first region, and merges that make the pieces.
        """
        pieces, firsts = np.empty((2, len(marks)), np.int32)
        pairs = np.empty((len(marks), 2), np.int32)
        count = on_cpu(_connect)(self.ends, marks, pieces, firsts, pairs)
        return pieces, firsts[:count], pairs[: len(marks) - count]


def _unite(regions: Array, labels: Array, united: Array) -> float:
    error = 0.0
    for region in range(len(regions)):
        error += absorb(united, labels[region], regions, region)
    return error


def _contract(
    ends: Array,
    lengths: Array,
    labels: Array,
    heads: Array,
    following: Array,
    new_ends: Array,
    new_lengths: Array,
) -> int:
    """Borders are listed under their lower label. `heads` has its list, and its last new border."""
    label = address(labels)
    for border in range(len(ends)):
        one, other = label[ends[border, 0]], label[ends[border, 1]]
        if one != other:
            head = address(heads, min(one, other))
            following[border], head[0] = head[0], border
    found = 0
    for lower in range(len(heads)):
        first, border = found, int64(heads[lower, 0])
        while border != NONE:
            pair = address(ends, border)
            other = max(label[pair[0]], label[pair[1]])
            head = address(heads, other)
            if head[1] < first:
                new_ends[found, 0], new_ends[found, 1], new_lengths[found] = lower, other, 0
                head[1], found = found, found + 1
            address(new_lengths)[head[1]] += address(lengths)[border]
            border = address(following)[border]
    return found


def _connect(ends: Array, marks: Array, pieces: Array, firsts: Array, pairs: Array) -> int:
    """`pieces` first holds parents, each of which comes before its child."""
    count, merges, parents = 0, 0, address(pieces)
    for region in range(len(pieces)):
        pieces[region] = region
    for border in range(len(ends)):
        if distance(marks, ends[border, 0], marks, ends[border, 1]) == 0:
            one, other = root_of(parents, ends[border, 0]), root_of(parents, ends[border, 1])
            if one != other:
                kept, gone = min(one, other), max(one, other)
                pairs[merges, 0], pairs[merges, 1], parents[gone] = kept, gone, kept
                merges += 1
    for region in range(len(pieces)):
        if pieces[region] == region:
            pieces[region], firsts[count], count = count, region, count + 1
        else:
            pieces[region] = pieces[pieces[region]]
    return count
