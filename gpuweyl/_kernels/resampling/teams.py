"""A team shares a loop: one CPU thread with its lanes, or the 32 *members* of a GPU's warp.

All members reach every total, and then compute and store the same scalars.
"""

from typing import Any

from gpuweyl._kernels.portable import LANES, Lanes, lane_sum
from gpuweyl._kernels.resampling.variant import ON_GPU, exchange

GPU_TEAM = 32
_EVERY_MEMBER = 0xFFFFFFFF


def team_span() -> int:
    if ON_GPU:
        return GPU_TEAM
    else:
        return LANES


def team_total(value: Lanes) -> Any:
    total = lane_sum(value)
    if ON_GPU:
        for bit in range(5):
            total += exchange(_EVERY_MEMBER, total, 1 << bit)
    return total
