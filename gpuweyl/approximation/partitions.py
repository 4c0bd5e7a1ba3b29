"""Store a partition of the leaves for each number of clusters.

A leaf is a set of pixels that always stay together: one value, or one pixel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.levels.chains import line_up


class Partitions(Protocol):
    def labels(self, count: int) -> Array:
        """Each leaf's cluster, from 0 to `count - 1`, as int32 on the image's device."""


@dataclass(frozen=True)
class Nested:
    """A hierarchy, with its leaves lined up so that every cluster is a run.

    `positions` has each leaf's place in the line, and `births` the least count at which a cluster
    starts at each place: 1 for the first. Both are on the device.
    """

    place: Place
    positions: Array
    births: Array

    @classmethod
    def from_merges(cls, place: Place, pairs: Array) -> Nested:
        """From host (leaves - 1, 2), in the order of merging: any leaf of each of two clusters."""
        leaves = len(pairs) + 1
        positions, births = np.empty((2, leaves), np.int32)
        pairs = np.array(pairs, np.int32, order="C").reshape(-1, 2)
        on_cpu(line_up)(pairs, np.empty((leaves, 2), np.int32), positions, births)
        return cls(place, place.upload(positions), place.upload(births))

    def labels(self, count: int) -> Array:
        xp = self.place.xp
        starts = self.place.cast(self.births <= count, np.int32)
        return xp.take(xp.cumulative_sum(starts, dtype=xp.int32) - 1, self.positions)


@dataclass(frozen=True)
class Runs:
    """Sorted leaves, cut anew for each count. `cuts[g - 1]` has the g - 1 later runs' starts."""

    place: Place
    leaves: int
    cuts: Sequence[Array]

    def labels(self, count: int) -> Array:
        lengths = np.diff(self.cuts[count - 1], prepend=0, append=self.leaves)
        return self.place.upload(np.repeat(np.arange(count, dtype=np.int32), lengths))
