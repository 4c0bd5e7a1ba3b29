"""Thin a list of good placements down to distinct matches."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.discrepancy.cpu_overlaps import keep_distinct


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

    Centres and sizes have three axes. Overlap is the intersection over the smaller box.
    """
    kept = np.ones(len(items), bool)
    if len(items) > 1:
        # Boxes that meet are close along the longest axis, and items lie far apart along it.
        along = centres[:, np.ptp(centres, axis=0).argmax()]
        reach = float(np.linalg.norm(sizes, axis=1).max())
        keys = items * (along.max() + 2 * reach) + along
        order = np.argsort(keys)
        bands = np.searchsorted(keys[order], [keys - reach, keys + reach])
        room = np.full(items.max() + 1, min(max_matches or len(items), len(items)))
        boxes = np.ascontiguousarray(np.column_stack([centres, sizes, angles]))
        most = max_overlap + 1e-12  # turning rounds the offsets
        on_cpu(keep_distinct)(items, boxes, order, bands, most, room, kept)
    return np.flatnonzero(kept)
