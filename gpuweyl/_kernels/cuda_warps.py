"""Helpers for CUDA drivers. All 32 threads of a warp must call those that shuffle."""

from typing import Any

from cupyx import jit

from gpuweyl._kernels.portable import int32, int64, uint32

WARP = 32
_EVERY_LANE = 0xFFFFFFFF


def thread_index() -> Any:
    return int64(jit.blockIdx.x) * int64(jit.blockDim.x) + int64(jit.threadIdx.x)


def warp_lane() -> Any:
    return int32(jit.threadIdx.x) & (WARP - 1)


def warp_last(value: Any) -> Any:
    return jit.shfl_sync(_EVERY_LANE, value, WARP - 1)


def warp_min(value: Any) -> Any:
    for bit in jit.range(5, unroll=True):
        value = min(value, jit.shfl_xor_sync(_EVERY_LANE, value, 1 << bit))
    return value


def warp_running_sum(value: Any) -> Any:
    for bit in jit.range(5, unroll=True):
        before = jit.shfl_up_sync(_EVERY_LANE, value, uint32(1 << bit))
        if warp_lane() >= 1 << bit:
            value += before
    return value


def warp_sum(value: Any) -> Any:
    for bit in jit.range(5, unroll=True):
        value += jit.shfl_xor_sync(_EVERY_LANE, value, 1 << bit)
    return value
