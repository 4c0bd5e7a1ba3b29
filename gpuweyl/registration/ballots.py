"""Find roughly where each frame may lie: tiles of the reference vote on every whole shift.

Each tile has one vote, so that a bold foreground has no more than its area's worth. Only tiles
that are far bolder than nearly all others have several: they may be all that there is. Unlike a
search for the best place, the whole map of votes also shows the rivals of that place.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, Shape, clip, to_host
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.votes import FAINTEST, TILE
from gpuweyl.registration.indexing import ranks

_LINES = {2: (10, 16), 3: (4, 10)}  # of tiles along an axis: the usual and the most
_DENSE_LINES = 26, 26
_FEW_BOLDER, _MOST_VOTES = 0.85, 8.0
# Shares of the winner's votes: for a rival that stands out, for any, and for a pattern's repeat.
_FEWEST, _SERIOUS, CLOSE = 0.15, 0.35, 0.6
_OUTSTANDING = 5.0  # times the mean size of the votes: four deviations
_STRONG = 0.4  # a mean correlation of the tiles that chance does not give
_MOST_PEAKS = {False: 8, True: 64}  # of a weak and of a strong vote


class Peaks(NamedTuple):
    """Sorted by frame, and the highest first. They are on the host."""

    frames: Host
    shifts: Host  # (peaks, ndim), from the reference to the frame, in pixels of the level
    shares: Host  # of the winner's votes


class Ballot:
    """The tiles of normalised references, within a `box` (starts, stops) and a mask's `coverage`.

    `reach` holds the least and the greatest shift along each axis. If `dense`, the tiles of a
    picture overlap, so that no edge or speck falls between them.
    """

    def __init__(
        self,
        place: Place,
        references: Array,
        coverage: Array | None,
        box: tuple[Shape, Shape],
        moving_shape: Shape,
        reach: tuple[Shape, Shape],
        dense: bool = False,
    ) -> None:
        xp, count = place.xp, references.shape[0]
        self._place, self._low = place, reach[0]
        self._extent = tuple(high - low + 1 for low, high in zip(*reach, strict=True))
        pixels, self._lines = _layout(references.shape[1:], box, moving_shape, reach[0], dense)

        def cut(images: Array) -> Array:
            taken = xp.take(
                place.reshape(images, (images.shape[0], -1)), place.upload(pixels), axis=1
            )
            return place.reshape(taken, (images.shape[0], -1, TILE * TILE))

        tiles, weights = cut(references), 1.0
        if coverage is not None:
            used = cut(coverage)
            weights = xp.mean(used, axis=2)
            tiles = (tiles - (xp.mean(tiles * used, axis=2) / (weights + 1e-6))[..., None]) * used
        tiles = tiles @ place.upload(_without_plane())
        energies = xp.vecdot(tiles, tiles)
        sizes = xp.sqrt(energies + FAINTEST)
        ample = xp.sort(sizes, axis=1)[:, int(sizes.shape[1] * _FEW_BOLDER), None]
        gains = weights * clip(place, xp.square(sizes / (2 * ample)), 1.0, _MOST_VOTES) / sizes
        self._tiles = place.empty((count, tiles.shape[1], TILE * TILE + 1), np.float32)
        self._tiles[..., :-1] = tiles * gains[..., None]
        self._tiles[..., -1] = energies * gains * gains
        self._strong = _STRONG * np.sqrt(to_host(xp.sum(self._tiles[..., -1], axis=1)))

    def peaks(self, frames: Array, references: Host) -> Peaks:
        """The shifts of normalised frames that come near the winner, or stand out from chance."""
        place, count = self._place, len(references)
        votes = launch.vote(
            place, frames, self._tiles, place.upload(references), self._lines, self._extent
        )
        votes = to_host(votes).reshape(count, -1)
        best = votes.max(axis=1)
        least = np.minimum(
            np.maximum(abs(votes).mean(axis=1) * _OUTSTANDING, best * _FEWEST), best * _SERIOUS
        )
        owners, cells = np.nonzero(votes >= np.maximum(least, 1e-3)[:, None])
        places = np.array(np.unravel_index(cells, self._extent))
        around = places[:, None] + _neighbours(len(places))
        around = votes[owners, np.ravel_multi_index(tuple(around), self._extent, "clip")]
        kept = np.flatnonzero(around[0] == around.max(axis=0))
        kept = kept[np.lexsort((-around[0, kept], owners[kept]))]
        most = np.where(best > self._strong[references], _MOST_PEAKS[True], _MOST_PEAKS[False])
        kept = kept[ranks(owners[kept]) < most[owners[kept]]]
        drops = (around[0, kept] - around[1 : 2 * len(places) + 1, kept]).reshape(
            2, len(places), -1
        )
        fractions = (drops[0] - drops[1]) / (2 * (drops[0] + drops[1]) + 1e-9)  # of a parabola
        shifts = (places[:, kept] + fractions).T + self._low
        return Peaks(owners[kept], shifts, around[0, kept] / best[owners[kept]])


@functools.lru_cache(32)
def _layout(
    shape: Shape, box: tuple[Shape, Shape], moving_shape: Shape, low: Shape, dense: bool
) -> tuple[Host, list[Host]]:
    """The tiles' pixels, column by column, and where their lines fall at the least shift."""
    sides, lines = (1, TILE, TILE)[-len(shape) :], []
    for start, stop, size, side, seen in zip(*box, shape, sides, moving_shape, strict=True):
        start = min(start, size - side)
        room = max(stop - side - start, 0)
        # They overlap by half at most, and leave gaps of over a pixel only if there are too many.
        limits = _DENSE_LINES if dense and len(shape) == 2 else _LINES[len(shape)]
        count = np.clip(room / (side + 1) + 1, *np.multiply(limits, max(1, room / seen)))
        count = min(math.ceil(count), math.ceil(room * 2 / side) + 1, room + 1)
        lines.append(np.linspace(start, start + room, count).round().astype(int))
    corners = np.ravel_multi_index(np.ix_(*lines), shape).reshape(-1, 1)
    within = np.add.outer(np.arange(TILE), np.arange(TILE) * shape[-1]).ravel()
    return (corners + within).ravel(), [line + at for line, at in zip(lines, low, strict=True)]


@functools.cache
def _without_plane() -> Any:
    planes = np.vstack([np.ones(TILE * TILE), *np.indices((TILE, TILE)).reshape(2, -1)])
    return (np.eye(TILE * TILE) - np.linalg.pinv(planes) @ planes).astype(np.float32)


@functools.cache
def _neighbours(ndim: int) -> Host:
    """(ndim, neighbours, 1): no step, one back along each axis, one on, and the diagonals."""
    diagonals = [s for s in itertools.product((-1, 0, 1), repeat=ndim) if np.count_nonzero(s) > 1]
    straight = np.eye(ndim, dtype=int)
    return np.vstack([straight[0] * 0, -straight, straight, *diagonals]).T[..., None]
