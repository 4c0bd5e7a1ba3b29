"""What each block of the reference says about a frame's alignment.

A frame's block is modelled as `gain * reference(x + shift) + offset`, with a gain and an offset of
its own. It is multiplied with the slopes of a *smoothed* reference, from which the parts that gain
and offset could explain are removed. That *pull* is zero at the right transform, whatever noise
either image has, and to first order it is `stiffness @ shift`.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, Shape
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.blocks import OVERHANG
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration.pyramids import with_margin


class Sums(NamedTuple):
    """The kernel's table, and its first rows: sums about each block's means, (frames, blocks)."""

    table: Array
    inside: Array  # 1 where the block lands on the frame, and 0 with zero sums elsewhere
    total: Array  # of the frame's values; not about the mean
    energy: Array  # frame × frame
    smooth: Array  # frame × smoothed reference
    curved: Array  # frame × its curvature
    sharp: Array  # frame × reference
    fit: Array  # the squared correlation, where that is positive


class Own(NamedTuple):
    """The same for the references themselves, as (references, blocks)."""

    table: Array
    pixels: Array
    total: Array
    energy: Array
    smooth: Array
    curved: Array
    smooth_energy: Array
    bend_size: Array  # the norm of the curvature
    pinning: Array  # from 0 for a straight edge, which also matches itself slid along, to 1
    texture: Array  # the same, but also near 0 for an edge that is slightly bent


class Blocks:
    """One level of the references, shrunk by `factors` and cut into blocks or their bands."""

    def __init__(
        self,
        place: Place,
        references: Array,
        scalings: Array,
        mask: Array | None,
        counts: Shape,
        factors: Shape,
        banded: bool,
    ) -> None:
        self.place, self.counts, self.factors = place, counts, factors
        margined = None if mask is None else with_margin(place, mask, 1, OVERHANG - 1)
        self.described = launch.describe(
            place, references, scalings, margined, counts, factors, banded
        )
        self.own = _named(Own, self.described.table)

    def measure(
        self, images: Array, scalings: Array, transforms: Transforms, choices: Array, taps: int
    ) -> Sums:
        """`transforms` are at full size, and `choices` holds each one's frame and reference."""
        arguments = images, scalings, transforms, choices, self.described, taps
        sums: Sums = _named(Sums, launch.compare(self.place, *arguments))
        return sums

    def of(self, references: Array) -> Own:
        """The rows of `own` that go with some frames."""
        table = self.own.table
        own: Own = self.own
        if table.shape[0] > 1:
            own = _named(Own, self.place.xp.take(table, references, axis=0))
        return own


@functools.lru_cache(32)
def centres(shape: Shape, counts: Shape, factors: Shape) -> Host:
    """(blocks, ndim), at full size."""
    edges = (np.arange(n + 1) * size // n for n, size in zip(counts, shape, strict=True))
    grid = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
    return np.asarray(np.stack(grid, -1).reshape(-1, len(shape)) * factors - 0.5)


def _named(kind: Any, table: Array) -> Any:
    return kind(table, *[table[:, row, :] for row in range(len(kind._fields) - 1)])
