"""Thin a list of good placements down to distinct matches."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape


def local_minima(
    place: Place, flat: Array, distances: Array, placements: Shape
) -> tuple[Array, Array]:
    """Keep the listed placements that no listed neighbour beats; unlisted ones are worse anyway.

    Without this, the flanks of one broad minimum would count as further matches.
    """
    xp, listed, known = place.xp, flat, distances
    strides = [math.prod(placements[axis + 1 :]) for axis in range(3)]
    moves = itertools.product(*((0, -1, 1) if size > 1 else (0,) for size in placements))
    for move in itertools.islice(moves, 1, None):
        if flat.shape[0] == 0:
            break
        neighbour = flat + sum(step * stride for step, stride in zip(move, strides, strict=True))
        slot = xp.minimum(xp.searchsorted(listed, neighbour), listed.shape[0] - 1)
        beaten = (xp.take(listed, slot) == neighbour) & (xp.take(known, slot) < distances)
        for step, stride, size in zip(move, strides, placements, strict=True):
            if step:
                beaten &= flat // stride % size != (size - 1 if step > 0 else 0)
        flat, distances = flat[~beaten], distances[~beaten]
    return flat, distances


def distinct(
    items: np.ndarray[Any, Any],
    centres: np.ndarray[Any, Any],
    sizes: np.ndarray[Any, Any],
    angles: np.ndarray[Any, Any],
    max_overlap: float,
    max_matches: int | None,
) -> np.ndarray[Any, Any]:
    """Go through boxes, best first, and keep those that overlap no kept one of their item too much.

    Overlap is the intersection over the smaller box. Being sequential, this runs on the host.
    """
    reach = float(np.linalg.norm(sizes, axis=1).max(initial=1))
    # Items lie too far apart along an extra axis to meet.
    points = np.column_stack([items * (2 * reach + 1), centres])
    neighbours = _neighbour_finder(points, reach)
    free, kept = np.ones(len(items), bool), []
    room = np.full(items.max(initial=0) + 1, len(items) if max_matches is None else max_matches)
    by_item = np.argsort(items, kind="stable")
    starts = np.searchsorted(items[by_item], np.arange(len(room) + 1))
    for index in _indices_while_free(free):
        kept.append(index)
        item = items[index]
        room[item] -= 1
        if room[item] == 0:
            free[by_item[starts[item] : starts[item + 1]]] = False
        elif max_overlap < 1:
            near = neighbours(index)
            near = near[free[near]]
            shared = _overlap(
                centres[near] - centres[index],
                sizes[index],
                angles[index],
                sizes[near],
                angles[near],
            )
            free[near[shared > max_overlap + 1e-12]] = False  # turning rounds the offsets
    return np.array(kept, np.int64)


def _indices_while_free(free: np.ndarray[Any, Any]) -> Any:
    index = 0
    while index < len(free) and free[index := index + int(free[index:].argmax())]:
        free[index] = False
        yield index


def _neighbour_finder(points: np.ndarray[Any, Any], reach: float) -> Any:
    if len(points) < 2000:  # importing SciPy takes longer than comparing with all
        return lambda index: np.flatnonzero(np.abs(points - points[index]).max(axis=1) <= reach)
    from scipy.spatial import KDTree

    tree = KDTree(points)
    return lambda index: np.array(tree.query_ball_point(points[index], reach), np.int64)


def _overlap(
    offsets: np.ndarray[Any, Any],
    size: np.ndarray[Any, Any],
    angle: float,
    sizes: np.ndarray[Any, Any],
    angles: np.ndarray[Any, Any],
) -> np.ndarray[Any, Any]:
    """The share of the smaller box that one box has in common with each of the others.

    It is measured along the first box's own axes, and is exact between boxes that are parallel
    or at right angles. Others count as turned to the nearer of those two.
    """
    if size.size == 2:
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        offsets = offsets @ np.array([[cos, -sin], [sin, cos]])
        crosswise = np.abs((angles - angle) % 180 - 90) < 45
        sizes = np.where(crosswise[:, None], sizes[:, ::-1], sizes)
    common = np.clip((size + sizes) / 2 - np.abs(offsets), 0, np.minimum(size, sizes))
    return np.asarray(common.prod(axis=1) / np.minimum(size.prod(), sizes.prod(axis=1)))
