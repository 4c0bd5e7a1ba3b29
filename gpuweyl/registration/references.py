"""The references, prepared level by level for voting and for comparing."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, Shape, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.blocks import ENERGY, PIXELS
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration import grids, models, pyramids, verdicts
from gpuweyl.registration.ballots import CLOSE, Ballot
from gpuweyl.registration.blocks import Blocks
from gpuweyl.registration.indexing import ranks

_LARGE = 320
_EMPTY = 0.005  # a block's variance, as a share of the picture's
_FEW_CORNERS = 0.14  # of the blocks
_REPEAT_REACH, _MOST_REPEATS = 10, 8


class Settings(NamedTuple):
    model: str
    max_shift: Host | None
    max_angle: float
    block_size: int
    mask: Host | None
    unique: bool = False  # a frame that fits two places equally well is not ok

    @property
    def turning(self) -> bool:
        return self.model not in ("translation", "piecewise")


class References:
    """Level 0 is full size. What belongs to a level is made when it is first needed."""

    def __init__(self, place: Place, grey: Array, moving_shape: Shape, settings: Settings) -> None:
        self._place, self._moving_shape, self._settings = place, moving_shape, settings
        self.shape, mask = tuple(grey.shape[1:]), settings.mask
        ndim = len(self.shape)
        self._box = ((0,) * ndim, self.shape) if mask is None else pyramids.bounding_box(mask)
        self._used = tuple(stop - start for start, stop in zip(*self._box, strict=True))
        common = tuple(map(min, self._used, moving_shape))
        least = 20 if ndim == 3 else 56 if settings.turning else 40
        self.steps = pyramids.choose_steps(common, least, settings.turning)
        # Whether a band of each block's rows may be enough at full size.
        self.large = ndim == 2 and min(common) >= _LARGE
        self.factors = [(1,) * ndim]
        for step in self.steps:
            self.factors.append(tuple(map(int.__mul__, self.factors[-1], step)))

        frames = pyramids.build_frames(place, grey, self.steps if mask is None else [])
        self._levels, self._scalings, self.usable = frames
        self._masks: list[Array | None] = [None] * len(self.factors)
        if mask is not None:
            self._shrink_under(mask)
        self._made: dict[tuple[Any, ...], Any] = {}

    def blocks(self, level: int, grid: Shape | None = None, banded: bool = False) -> Blocks:
        factors = self.factors[level]
        grid = grid or self._grids[level]
        if (key := (level, grid, banded)) not in self._made:
            images, mask = self._levels[level], self._masks[level]
            made = Blocks(self._place, images, self._scalings, mask, grid, factors, banded)
            self._made[key] = made
        blocks: Blocks = self._made[key]
        return blocks

    def voters(self, kind: Any, level: int) -> Any:
        """The level's `Ballot` or `Patches`."""
        if (kind, level) not in self._made:
            factors = self.factors[level]
            self._made[kind, level] = kind(
                self._place,
                pyramids.normalised(self._place, self._levels[level], self._scalings),
                self._masks[level],
                tuple(_shrunk(corner, factors) for corner in self._box),
                _shrunk(self._moving_shape, factors),
                self._reach(factors),
                **{"dense": self.mostly_empty} if kind is Ballot else {},
            )
        return self._made[kind, level]

    @functools.cached_property
    def fine_grained(self) -> Host:
        """Whether most of each one's contrast is too fine for the smallest level."""
        xp, tables = (
            self._place.xp,
            (self.blocks(len(self.steps)), self.blocks(0, banded=self.large)),
        )
        coarse, fine = (xp.sum(each.own.table[:, : ENERGY + 1, :], axis=2) for each in tables)
        return to_host(
            coarse[:, ENERGY] * fine[:, PIXELS] < 0.5 * fine[:, ENERGY] * coarse[:, PIXELS]
        )

    @functools.cached_property
    def edgy(self) -> Host:
        """Whether much of each one's contrast is in long edges, as a field stop's would be."""
        # On one level the edges may run between the blocks.
        xp, tables = self._place.xp, map(self.blocks, range(len(self.steps), -1, -1)[:2])
        leanings = [xp.vecdot(each.own.energy, each.own.texture - 0.4) for each in tables]
        return to_host(xp.any(xp.stack(leanings) < 0, axis=0))

    @functools.cached_property
    def plain(self) -> Host:
        """Whether each has no texture but a few corners, as drawn shapes or a few spots have."""
        plain = np.ones(self._scalings.shape[0], bool)
        for level in range(len(self.steps), -1, -1)[:3]:
            if plain.any():
                blocks = self.blocks(level)
                textured = verdicts.structured(blocks, blocks.own) * blocks.own.texture
                plain &= to_host(textured).mean(axis=1) < _FEW_CORNERS
        return plain

    @functools.cached_property
    def repeats(self) -> tuple[Host, Host]:
        """References, and the shortest full-size shifts at which they repeat, on any level."""
        place, xp, count = self._place, self._place.xp, self._scalings.shape[0]
        shape = tuple(min(size, 48) for size in _shrunk(self._used, self.factors[-1]))

        def middles(levels: list[Array]) -> Array:
            parts = []
            for images, factors in zip(levels, self.factors, strict=True):
                starts = ((np.add(*self._box) // factors - shape) // 2).clip(0).tolist()
                window = (slice(at, at + size) for at, size in zip(starts, shape, strict=True))
                parts.append(place.cast(images[(slice(None), *window)], "float32"))
            return xp.stack(parts, axis=1)

        crops = pyramids.normalised(place, middles(self._levels), self._scalings)
        crops, coverage = place.reshape(crops, (-1, *shape)), None
        if self._settings.mask is not None:
            coverage = xp.tile(middles(self._masks)[0, ...], (count, *[1] * len(shape)))
        high = tuple(min(_REPEAT_REACH, size // 2) for size in shape)
        box, reach = ((0,) * len(shape), shape), (tuple(-far for far in high), high)
        ballot = Ballot(place, crops, coverage, box, shape, reach)
        owners, shifts, shares = ballot.peaks(crops, np.arange(crops.shape[0]))
        apart = np.flatnonzero((abs(shifts).max(axis=1) > 1.5) & (shares > CLOSE))
        apart = apart[np.lexsort((np.square(shifts[apart]).sum(axis=1), owners[apart]))]
        (references, levels), shifts = np.divmod(owners[apart], len(self.factors)), shifts[apart]
        # The shortest, on the finest level that has any: the coarser ones alias them.
        kept = levels == levels[references.searchsorted(references)]
        kept &= ranks(references) < _MOST_REPEATS
        shifts = shifts * np.array(self.factors)[levels]
        for level in set(levels[kept].tolist()):  # only if the whole picture repeats
            these, blocks = kept & (levels == level), self.blocks(level)
            moves = Transforms(place.upload(models.translations(shifts[these])), None, True)
            chosen = place.upload(references[these].repeat(2).reshape(-1, 2))
            sums = blocks.measure(self._levels[level], self._scalings, moves, chosen, 4)
            kept[these] = to_host(verdicts.fits_throughout(blocks, sums, chosen[:, 1]))
        return references[kept], shifts[kept]

    @functools.cached_property
    def layouts(self) -> Host:
        """Whether each is mostly empty, and then its counts of blocks on each level.

        All are treated as the first, so only those that agree may be prepared together.
        """
        usual = [
            grids.usual_counts(self.shape, self._moving_shape, self._used, factors)
            for factors in self.factors
        ]
        own = self.blocks(len(self.steps), usual[-1]).own
        empty = to_host(own.energy < _EMPTY * own.pixels).mean(axis=1) > 0.5
        layouts = np.tile([0, *itertools.chain(*usual)], (len(empty), 1))
        if empty.any():  # a few edges may be all that there is to align by
            pairs = zip(self._levels, usual, strict=True)
            clear = [grids.clear_of_edges(self._place, *pair) for pair in pairs]
            layouts[empty] = np.column_stack([empty, *clear])[empty]
        return layouts

    @property
    def mostly_empty(self) -> bool:
        return bool(self.layouts[0, 0])

    @functools.cached_property
    def _grids(self) -> list[Shape]:
        return list(map(tuple, self.layouts[0, 1:].reshape(len(self.factors), -1).tolist()))

    def _shrink_under(self, mask: Host) -> None:
        """Levels made of the used pixels alone, with the others filled from their neighbours."""
        place, xp = self._place, self._place.xp
        weight = place.upload(mask[None], "float32")
        weighted = pyramids.normalised(place, self._levels.pop(), self._scalings) * weight
        self._scalings = place.upload([(0, 1)] * weighted.shape[0], "float32")
        for level, step in enumerate([None, *self.steps]):
            if step:
                weight, weighted = (launch.shrink(place, a, step) for a in (weight, weighted))
            self._levels.append(pyramids.filled(place, weighted, weight))
            self._masks[level] = place.cast(weight >= xp.max(weight) * 0.4, "float32")

    def _reach(self, factors: Shape) -> tuple[Shape, Shape]:
        """The least and the greatest shift to look for along each axis, in pixels of a level."""
        lows, highs, limit = [], [], self._settings.max_shift
        for axis, (size, moving) in enumerate(zip(self.shape, self._moving_shape, strict=True)):
            if limit is None:
                spare = min(size, moving) / 4 + 1
                low, high = min(moving - size, 0) - spare, max(moving - size, 0) + spare
            else:
                low, high = -limit[axis], limit[axis]
            lows.append(math.floor(max(low, 1 - size) / factors[axis]))
            highs.append(math.ceil(min(high, moving - 1) / factors[axis]))
        return tuple(lows), tuple(highs)


def _shrunk(sizes: Shape, factors: Shape) -> Shape:
    return tuple(map(int.__floordiv__, sizes, factors))
