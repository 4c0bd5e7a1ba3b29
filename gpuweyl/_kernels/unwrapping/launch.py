"""The tree as a function of host arrays."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.unwrapping.tree import join_regions, read_turns

_FIRST_AREA = 10


def turns_along_tree(steps: Array, costs: Array) -> Array:
    """Sum int32 steps (items, 2, rows, columns) along the cheapest links of finite cost."""
    items, _, height, width = steps.shape
    # A float32's leading bits are a logarithm. Sorting by them takes linear time, and the many
    # ties keep the links in memory order.
    ranks = (costs.view(np.uint32) >> 21).astype(np.uint16).reshape(items, -1)
    counts = np.count_nonzero(np.isfinite(costs).reshape(items, -1), axis=1)
    steps = np.require(steps.reshape(items, -1), requirements=["C", "W"])
    out = np.empty((items, height * width), np.int32)
    for item, own in enumerate(out):
        links, area = np.argsort(ranks[item], kind="stable")[: counts[item]], _FIRST_AREA
        parents, turns = np.full_like(own, -1), np.zeros_like(own)
        while links.size:
            ballots = np.zeros((1 << (links.size // 16 + 255).bit_length(), 3), np.int64)
            waiting = on_cpu(join_regions)(links, steps[item], width, parents, turns, ballots, area)
            links, area = links[:waiting], 4 * area
        on_cpu(read_turns)(parents, turns, np.empty_like(turns), own)
    return out.reshape(items, height, width)
