"""The references, prepared level by level for searching and for comparing."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl.registration import pyramids
from gpuweyl.registration.basins import Patches
from gpuweyl.registration.blocks import Blocks

SMALLEST_BLOCK = 5
_BLOCK = {2: 32, 3: 16}  # pixels of any level, unless that would leave too few blocks
_FEWEST_BLOCKS = {2: 8, 3: 6}  # along each axis
_FEWEST_IN_MASK = 4  # a verdict needs several


class Settings(NamedTuple):
    model: str
    max_shift: np.ndarray[Any, Any] | None
    max_angle: float
    block_size: int
    mask: np.ndarray[Any, Any] | None

    @property
    def turning(self) -> bool:
        return self.model not in ("translation", "piecewise")


class References:
    """Level 0 is full size. Blocks and patches are made when they are first needed."""

    def __init__(self, place: Place, grey: Array, moving_shape: Shape, settings: Settings) -> None:
        self._place, self._moving_shape, self._settings = place, moving_shape, settings
        self.shape, mask = tuple(grey.shape[1:]), settings.mask
        ndim = len(self.shape)
        self._used = self.shape if mask is None else np.ptp(np.argwhere(mask), axis=0) + 1
        common = tuple(np.minimum(self._used, moving_shape).tolist())
        least = 20 if ndim == 3 else 56 if settings.turning else 40
        self.steps = pyramids.choose_steps(common, least, settings.turning)
        self.factors = [tuple(f.tolist()) for f in np.cumprod([(1,) * ndim, *self.steps], axis=0)]

        frames = pyramids.build_frames(place, grey, self.steps if mask is None else [])
        self.usable = frames.usable
        self._levels = [pyramids.normalised(place, each, frames.scalings) for each in frames.levels]
        self._masks: list[Array | None] = [None] * len(self.factors)
        if mask is not None:
            self._shrink_under(mask)
        self._blocks: dict[tuple[int, Shape | None], Blocks] = {}
        self._patches: dict[tuple[int, bool], Patches] = {}

    def blocks(self, level: int, grid: Shape | None = None) -> Blocks:
        if (level, grid) not in self._blocks:
            counts, mask = grid or self._block_counts(level), self._masks[level]
            made = Blocks(self._place, self._levels[level], mask, counts, self.factors[level])
            self._blocks[level, grid] = made
        return self._blocks[level, grid]

    def patches(self, level: int, few: bool) -> Patches:
        if (level, few) not in self._patches:
            mask, factors = self._masks[level], self.factors[level]
            self._patches[level, few] = Patches(
                self._place,
                self._levels[level],
                None if mask is None else to_host(mask)[0],
                tuple(np.floor_divide(self._moving_shape, factors)),
                factors,
                self._reach(),
                self._settings.turning,
                few,
            )
        return self._patches[level, few]

    def _shrink_under(self, mask: np.ndarray[Any, Any]) -> None:
        """Levels made of the used pixels alone, with the others filled from their neighbours."""
        place, xp = self._place, self._place.xp
        weight = place.upload(mask[None], "float32")
        weighted = self._levels.pop() * weight
        for level, step in enumerate([None, *self.steps]):
            if step:
                weight, weighted = (launch.shrink(place, a, step) for a in (weight, weighted))
            near, share = (
                pyramids.smoothed(pyramids.with_margin(place, a)) for a in (weighted, weight)
            )
            self._levels.append(
                xp.where(weight > 0, weighted / (weight + 1e-12), near / (share + 1e-6))
            )
            self._masks[level] = place.cast(weight >= xp.max(weight) * 0.4, "float32")

    def _block_counts(self, level: int) -> Shape:
        ndim, common = len(self.shape), np.minimum(self.shape, self._moving_shape)
        sizes = np.minimum(common / _FEWEST_BLOCKS[ndim], np.divide(self._used, _FEWEST_IN_MASK))
        smallest = (1, SMALLEST_BLOCK, SMALLEST_BLOCK)[-ndim:]  # a volume may be thin
        sizes = np.clip(sizes / self.factors[level], smallest, _BLOCK[ndim])
        return tuple(max(1, round(count)) for count in self._levels[level].shape[1:] / sizes)

    def _reach(self) -> np.ndarray[Any, Any]:
        """The least and greatest displacement that a patch is searched at, along each axis."""
        shape, moving = np.array(self.shape), np.array(self._moving_shape)
        if (limit := self._settings.max_shift) is None:
            spare, extra = np.minimum(shape, moving) / 4 + 1, moving - shape
            reach = np.array([np.minimum(extra, 0) - spare, np.maximum(extra, 0) + spare])
        else:
            reach = np.array([-limit, limit])
        if self._settings.turning:
            reach += np.outer([-1, 1], 0.1 * shape[::-1])  # a turn moves the outer patches further
        return np.asarray(reach.clip(1 - shape, moving - 1))
