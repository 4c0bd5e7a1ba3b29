"""Histograms on a GPU. Integer atomics give the same counts in any order."""

from cupyx import jit

from gpuweyl._kernels.cuda_warps import thread_index
from gpuweyl._kernels.portable import Buffer, int64, uint64


def count_keys(keys: Buffer, width: int, bins: int, run: int, counts: Buffer) -> None:
    """Each thread takes `run` neighbours and adds equal ones at once, which suits flat areas."""
    start = thread_index() * run
    stop, row = min(start + run, int64(keys.size)), start // width
    while start < stop:
        end = start + 1
        while end < min(stop, (row + 1) * width) and keys[end] == keys[start]:
            end += 1
        jit.atomic_add(counts, row * bins + int64(keys[start]), uint64(end - start))
        start, row = end, row + int64(end == (row + 1) * width)
