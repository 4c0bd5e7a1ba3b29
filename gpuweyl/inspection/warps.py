"""Where the master's pixels lie in a test image, and bringing that onto them."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape
from gpuweyl._kernels.comparison import launch
from gpuweyl._kernels.comparison.pixels import PAD
from gpuweyl.registration import Registration


class Warp(NamedTuple):
    """From the master's pixels to the test image's. The arrays are on the host."""

    matrix: Array
    field: Array | None
    shape: Shape
    moving_shape: Shape
    distance: float = math.nan
    ok: bool = True

    def forward(self, points: Array) -> Array:
        """Of (2, n) rows and columns."""
        places = self.matrix[:2, :2] @ points + self.matrix[:2, 2:]
        if self.field is None:
            return places
        (rows, columns), cells = self.field.shape[:2], self.field.reshape(-1, 2).T
        (top, lower), (left, righter) = map(_between, points, self.shape, (rows, columns))
        first, below, beside = top * columns + left, columns * (rows > 1), int(columns > 1)
        for at, share in (first, 1 - lower), (first + below, lower):
            shifts = cells.take(at, axis=1)
            places += (shifts + (cells.take(at + beside, axis=1) - shifts) * righter) * share
        return places

    def in_view(self, points: Array, margin: float, exact: bool = True) -> Array:
        """Unless `exact`, points that the field might move out count as outside."""
        half = (np.array(self.moving_shape)[:, None] - 1) / 2
        places = self.matrix[:2, :2] @ points + (self.matrix[:2, 2:] - half)
        beyond = np.maximum(*abs(places) - half) + margin
        # The field goes on beyond its outer centres, and matters only near the border.
        doubt = 0 if self.field is None else 2 * abs(self.field).max()
        if not exact:
            return beyond <= -doubt
        if (near := np.flatnonzero(abs(beyond) < 2 * doubt)).size:
            beyond[near] = np.maximum(*abs(self.forward(points[:, near]) - half) - half) + margin
        return beyond <= 0

    def apply(self, place: Place, planes: Array, variance: float = 0.5, scale: float = 1) -> Array:
        """The planes on the master's pixels, smoothed, and with the comparison's margins."""
        grid = (2, 2) if self.field is None else tuple(max(n, 2) for n in self.field.shape[:2])
        centres, across = _grid(self.shape, grid)
        shifts = (self.forward(centres) - centres - PAD).reshape(2, *grid).swapaxes(0, 1)
        return launch.smoothed(place, planes, self.shape, shifts @ across, variance, scale)

    def registration(self, place: Place) -> Registration:
        matrix, ok, distance = (
            place.export(place.upload(a)) for a in (self.matrix, self.ok, self.distance)
        )
        field = None if self.field is None else place.export(place.upload(self.field))
        return Registration.from_matrices(
            matrix,
            self.shape,
            moving_shape=self.moving_shape,
            field=field,
            ok=ok,
            distance=distance,
        )


def _between(places: Array, size: int, count: int) -> tuple[Array, Array]:
    """The centre of equal blocks before each place, and how far on it is; beyond 0 or 1 outside."""
    spots = (places + 0.5) * (count / size) - 0.5
    first = np.maximum(np.minimum(spots, count - 2), 0).astype(np.intp)
    return first, (spots - first) * (count > 1)


@functools.lru_cache(16)
def _grid(shape: Shape, grid: Shape) -> tuple[Array, Array]:
    """The (2, n) centres of equal blocks, and the weights from their columns to padded ones."""
    centres = (np.indices(grid).reshape(2, -1).T + 0.5) * shape / grid - 0.5
    first, share = _between(np.arange(launch.padded_shape(shape)[1]) - PAD, shape[1], grid[1])
    same = np.eye(grid[1])
    return centres.T, same[:, first] * (1 - share) + same[:, first + 1] * share


def smoothed(place: Place, planes: Array, scale: float = 1) -> Array:
    """As `Warp.apply` gives them if they are in place."""
    shape = tuple(planes.shape[1:])
    return Warp(np.eye(3), None, shape, shape).apply(place, planes, scale=scale)
