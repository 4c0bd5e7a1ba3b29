"""Which of the master's pixels are inspected. On the host."""

from __future__ import annotations

import functools

import numpy as np

from gpuweyl._backend.arrays import Array, Shape
from gpuweyl.inspection.pictures import whole_blocks
from gpuweyl.inspection.warps import Warp

_BLEED = 2  # pixels that interpolation and smoothing mix with what lies beside them
_GOLDEN = 0.6180339887
_LATTICE = 2000  # points that tell the coverage


class Region:
    """The inspected pixels of the master, shrunk by `size`."""

    def __init__(self, shape: Shape, used: Array | None, size: int = 1) -> None:
        self.shape, self._size = (shape[0] // size, shape[1] // size), size
        self._bleed = -(-_BLEED // size)
        self._depths = None
        if used is not None:
            from scipy import ndimage

            whole = whole_blocks(shape, used, size)
            inner = ndimage.minimum_filter(whole, 2 * self._bleed + 1)
            self._depths = whole.astype(np.int8) + inner + ndimage.minimum_filter(inner, 3) - 1

    def is_used(self, points: Array) -> Array:
        """Of (2, n) rows and columns."""
        if self._depths is None:
            return np.ones(points.shape[1], bool)
        return self._depths[tuple(points)] >= 0

    def coverage(self, warp: Warp) -> float:
        """The share of them that is in view."""
        return float(warp._replace(field=None).in_view(self._lattice, -0.5).mean())

    @functools.cached_property
    def _lattice(self) -> Array:
        """Points that are spread evenly over them."""
        rank = np.arange(_LATTICE) + 0.5
        if self._depths is not None:
            used = np.flatnonzero(self._depths >= 0)
            chosen = used[(rank * _GOLDEN % 1 * len(used)).astype(np.intp)]
            return np.stack(np.divmod(chosen, self.shape[1])).astype(np.float64)
        return np.stack([rank / _LATTICE, rank * _GOLDEN % 1]) * np.array(self.shape)[:, None] - 0.5

    def depths(self, points: Array, warp: Warp, exact: bool = True) -> Array:
        """Positive where nothing ignored or out of view bleeds in, and over 1 further in."""
        depths = np.minimum(*np.minimum(points + 1, np.array(self.shape)[:, None] - points))
        depths -= self._bleed
        if self._depths is not None:
            depths = np.minimum(depths, self._depths[tuple(points)])
        centres = points * float(self._size) + (self._size - 1) / 2
        return depths * warp.in_view(centres, 1.5 * self._size, exact)
