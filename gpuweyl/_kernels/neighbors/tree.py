"""A k-d tree and its searches as functions of arrays, on either device."""

from __future__ import annotations

import math

import numpy as np

from gpuweyl._backend.arrays import Array, Place, contiguous
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.neighbors import cpu_tree
from gpuweyl._kernels.neighbors.launch import launch
from gpuweyl._kernels.neighbors.walks import LEAF, NO_POINT

_LARGEST_EXPONENT = 200  # of the tree's coordinates, so that squares neither overflow nor vanish


class Tree:
    """At least one point, halved along each node's longest axis. `walks` describes the layout.

    The last leaf is filled up with copies of the last point. Lengths in the tree are in `unit`s,
    a power of two.
    """

    def __init__(self, place: Place, points: Array) -> None:
        self.place, (self.count, dimensions) = place, points.shape
        self.pitch = self.count + -self.count % LEAF
        self.leaves = 1 << (self.pitch // LEAF - 1).bit_length()
        self.sizes = place.upload([self.count, dimensions, self.pitch, self.leaves], np.int64)
        self.unit = unit_of(place, points)
        build = self._sorted if place.target == "cuda" else self._selected
        coordinates, self.ids, self.boxes, self.axes, self.least_ids = build(points / self.unit)
        coordinates[:, self.count :] = coordinates[:, self.count - 1 : self.count]
        self.ids[self.count :] = self.ids[self.count - 1]
        self.coordinates = contiguous(place.reshape(coordinates, (-1,)))

    def nearest(self, k: int) -> tuple[Array, Array]:
        """Ids and squared distances, ascending, as (leaves, k, LEAF). Needs 0 < k < count."""
        place, shape = self.place, (self.pitch // LEAF, k, LEAF)
        found, squares = (place.empty(self.pitch * k, dtype) for dtype in (np.int32, np.float64))
        tree = self.coordinates, self.ids, self.boxes, self.axes, self.least_ids, self.sizes
        launch(place, "nearest", (*tree, k, found, squares), self.pitch // LEAF, LEAF)
        return place.reshape(found, shape), place.reshape(squares, shape)

    def within(
        self, reach: tuple[Array, ...], columns: Array, distances: Array, stride: int, slots: Array
    ) -> None:
        """For every `stride`th point, write its neighbours from its slot on, if not negative.

        Each slot is replaced by the count. `reach` comes from the method of that name.
        """
        tree = self.coordinates, self.ids, self.boxes, self.sizes
        arguments = *tree, *reach, columns, distances, stride, slots
        launch(self.place, "within", arguments, slots.shape[0])

    def reach(self, radius: float, scales: Array | None, multiple: float) -> tuple[Array, ...]:
        """Up to `radius`; with `scales` in units, to the larger or `multiple` geometric means."""
        place, xp = self.place, self.place.xp
        own = place.full(self.leaves * LEAF, 0 if scales is not None else math.inf, np.float64)
        if scales is not None:
            own[: self.pitch] = xp.take(scales, self.ids)
        levels = [xp.max(place.reshape(own, (-1, LEAF)), axis=1)]
        while levels[0].shape[0] > 1:
            levels.insert(0, xp.maximum(levels[0][::2], levels[0][1::2]))
        limits = [largest_square(radius / self.unit), multiple**2, self.unit]
        return own, xp.concat([levels[0], *levels]), place.upload(limits, np.float64)

    def by_id(self, values: Array) -> Array:
        """Rows for the tree's positions, in the caller's order."""
        xp, ids = self.place.xp, self.ids[: self.count]
        if self.place.target == "cuda":
            return xp.take(values, xp.argsort(ids), axis=0)
        result = np.empty((self.count, *values.shape[1:]), values.dtype)
        result[ids] = values[: self.count]
        return result

    def _selected(self, points: Array) -> tuple[Array, ...]:
        coordinates = np.zeros((points.shape[1], self.pitch))
        coordinates[:, : self.count] = points.T
        ids = np.arange(self.pitch, dtype=np.int32)
        boxes = np.empty(4 * self.leaves * points.shape[1])
        axes, least_ids = np.zeros((2, 2 * self.leaves), np.int32)
        on_cpu(cpu_tree.build)(coordinates.ravel(), ids, boxes, axes, least_ids, self.sizes)
        return coordinates, ids, boxes, axes, least_ids

    def _sorted(self, points: Array) -> tuple[Array, ...]:
        """One level at a time, with all of its nodes as the rows of an array."""
        place, xp, size = self.place, self.place.xp, self.leaves * LEAF
        positions, columns = place.arange(size), contiguous(points.T)
        real, ids = positions < self.count, xp.clip(positions, max=self.count - 1)
        levels = []
        for nodes in (1 << level for level in range(self.leaves.bit_length())):
            coordinates, shape = xp.take(columns, ids, axis=1), (-1, nodes, size // nodes)
            keys = place.reshape(xp.where(real, coordinates, math.inf), shape)
            low = xp.min(keys, axis=2)
            high = xp.max(place.reshape(xp.where(real, coordinates, -math.inf), shape), axis=2)
            axes = xp.argmax(high - low, axis=0)
            least = xp.min(place.reshape(xp.where(real, ids, NO_POINT), shape[1:]), axis=1)
            levels.append((place.reshape(xp.stack([low.T, high.T], axis=2), (-1,)), axes, least))
            if nodes < self.leaves:
                keys = xp.take_along_axis(keys, axes[None, :, None], axis=0)[0, ...]
                order = xp.argsort(keys, axis=1, stable=True)
                ids = xp.take_along_axis(place.reshape(ids, shape[1:]), order, axis=1)
                ids = place.reshape(ids, (-1,))
        boxes, axes, least = (xp.concat(parts) for parts in zip(levels[0], *levels, strict=True))
        ids, axes, least = (place.cast(x, np.int32) for x in (ids[: self.pitch], axes, least))
        return coordinates[:, : self.pitch], ids, boxes, axes, least


def unit_of(
    place: Place, points: Array, largest: int = _LARGEST_EXPONENT, least: int = -1000
) -> float:
    """A power of two in which the points' squared distances are safe to compute."""
    _, exponent = math.frexp(float(place.xp.max(place.xp.abs(points))))
    return math.ldexp(1, max(exponent - largest, least))


def largest_square(radius: float) -> float:
    """The largest number whose rounded root is within the radius, but never infinity."""
    square = min(radius * radius, 1e300)
    while square < 1e300 and math.sqrt(above := math.nextafter(square, math.inf)) <= radius:
        square = above
    return square
