"""Share work among threads.

Kernels release the GIL and run on a pool of ordinary threads. Unlike Numba's own threading
layers, that is safe both from several Python threads at once and after `fork`.
"""

from __future__ import annotations

import itertools
import operator
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

_MOST_THREADS = 1024
_MOST_KEPT_BYTES = 32 << 20
_CACHE_LINE = 64

_limit: int | None = None
_local = threading.local()


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MOST_THREADS, "gpuweyl")  # threads start on demand


_pool: ThreadPoolExecutor
_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)  # the parent's threads do not survive


def set_num_threads(count: int | None) -> None:
    """Limit the CPU threads that each later call may use; None restores the default."""
    global _limit
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"count is {count}; pass at least 1, or None for the default")
    _limit = count


def get_num_threads() -> int:
    """The most CPU threads that a call will use.

    Unless `set_num_threads` was called, this is `NUMBA_NUM_THREADS` or `OMP_NUM_THREADS` if one
    is set, and otherwise the number of cores that the process may run on.
    """
    if _limit is not None:
        return _limit
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if (value := os.environ.get(name, "")).isdecimal() and int(value) > 0:
            return int(value)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def share(work: Callable[[int, int], object], count: int, grain: int, threads: int) -> None:
    """Call `work(start, stop)` on pieces of `range(count)` that are `grain` long.

    The calling thread works too, so a slow start of the others costs nothing, and Ctrl-C is
    noticed between pieces.
    """
    starts = iter(range(0, count, grain))

    def drain() -> None:
        try:
            for start in starts:
                work(start, min(start + grain, count))
        finally:
            for _ in starts:  # after an error, leave nothing for the other threads
                pass

    helpers = [_pool.submit(drain) for _ in range(min(threads, -(-count // grain)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        if started:
            wait(started)
    for helper in started:
        helper.result()


class Workspace:
    """Uninitialised arrays, given as (shape, dtype), of which each thread gets its own.

    They are aligned to cache lines, and cut from memory that the thread keeps, because fresh
    pages cost more to fault in than a small search takes to run. So they hold their contents
    only until the thread asks another workspace for its arrays.
    """

    def __init__(self, *specs: tuple[Any, Any]) -> None:
        self._specs = specs
        sizes = (int(np.prod(shape)) * np.dtype(dtype).itemsize for shape, dtype in specs)
        *self._offsets, self.nbytes = itertools.accumulate(
            (size + -size % _CACHE_LINE for size in sizes), initial=0
        )

    def arrays(self) -> tuple[np.ndarray[Any, Any], ...]:
        owner, memory, arrays = getattr(_local, "kept", (None, None, ()))
        if owner is not self:
            if memory is None or memory.size < self.nbytes:
                memory = np.empty(self.nbytes + _CACHE_LINE, np.uint8)
                memory = memory[-memory.ctypes.data % _CACHE_LINE :]
            places = zip(self._specs, self._offsets, strict=True)
            arrays = tuple(np.ndarray(*spec, memory, offset) for spec, offset in places)
            if self.nbytes <= _MOST_KEPT_BYTES:
                _local.kept = self, memory, arrays
        return arrays
