"""Share loops and sums among the threads that work on one target.

A team is one CPU thread with its vector lanes, or one GPU block. All its threads compute every
scalar, and reach every barrier.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    barrier,
    fill,
    float32,
    int32,
    lane_min,
    lane_numbers,
    lane_sum,
    scratch_start,
    store,
)
from gpuweyl._kernels.tracking import room
from gpuweyl._kernels.tracking.variant import ALONE, TEAM


def member() -> Any:
    return int32(scratch_start())


def runs(count: int) -> Any:
    """The vectors that cover so many values."""
    return (count + LANES - 1) // LANES


def run_of(task: int, width: int) -> tuple[Any, Any]:
    """The row and first column of a task, of which each row has `runs(width)`."""
    if runs(width) <= 2:  # spares the CPU a division
        return int32(task >> runs(width) - 1), int32((task & runs(width) - 1) * LANES)
    row = int32(task) // int32(runs(width))
    return int32(row), int32((task - row * runs(width)) * LANES)


def counting_from(first: Any) -> Lanes:
    return float32(lane_numbers()) + float32(first)


def clear(array: Buffer, start: int, count: int) -> None:
    for at in range(start + member() * LANES, start + count, TEAM * LANES):
        store(array, at, fill(float32(0)))
    barrier()


def clamp(value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    return min(max(value, low), high)


def team_sum(work: Buffer, value: Lanes) -> Any:
    return combine(work, lane_sum(value), False)


def team_min(work: Buffer, value: Lanes) -> Any:
    return combine(work, lane_min(value), True)


def combine(work: Buffer, value: Any, least: bool) -> Any:
    """The sum or the least of one number from each thread, always in the same order."""
    if ALONE:
        return float32(value)
    else:
        work[room.PARTS + member()] = value
        barrier()
        if member() < 16:
            work[room.PARTS + TEAM + member()] = _fold(work, member(), TEAM, 16, least)
        barrier()
        return _fold(work, TEAM, TEAM + 16, 1, least)


def _fold(work: Buffer, start: int, stop: int, step: int, least: bool) -> Any:
    result = work[room.PARTS + start]
    for at in range(room.PARTS + start + step, room.PARTS + stop, step):
        result = min(result, work[at]) if least else result + work[at]
    return result
