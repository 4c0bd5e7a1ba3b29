"""Overlap reading, transfers and writing with computing."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import contiguous

Item = TypeVar("Item")


def prefetched(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The items, each made by another thread while the one before is in use. Close it after use."""
    source = ([item] for item in items)
    with ThreadPoolExecutor(1, "gpuweyl-read") as pool:
        coming = pool.submit(next, source, None)
        while ready := coming.result():
            coming = pool.submit(next, source, None)
            yield ready.pop()


@contextmanager
def in_background(consume: Callable[[Item], object]) -> Iterator[Callable[[Item], None]]:
    """A `consume` that waits only for its previous call, whose error it then raises."""
    last: Future[object] | None = None

    def submit(item: Item) -> None:
        nonlocal last
        if last is not None:
            last.result()
        last = pool.submit(consume, item)

    with ThreadPoolExecutor(1, "gpuweyl-write") as pool:
        yield submit
        if last is not None:
            last.result()


def uploaded(chunks: Iterable[np.ndarray[Any, Any]]) -> Generator[Any, None, None]:
    """Like `prefetched`, with the chunks copied to the current CUDA device.

    The copies go from pinned memory through a stream of their own, so they run beside the
    caller's kernels. Queue no work on a chunk after asking for the next one.
    """
    import cupyx

    cupy = cuda.import_cupy()
    device = cupy.cuda.Device().id
    stream = cupy.cuda.Stream(non_blocking=True)  # others wait for the default stream

    def upload(chunk: np.ndarray[Any, Any]) -> Any:
        with cupy.cuda.Device(device), stream:  # each thread has its own current ones
            pinned = cupyx.empty_pinned(chunk.shape, chunk.dtype)  # from CuPy's pool
            pinned[...] = chunk
            array = cupy.empty(chunk.shape, chunk.dtype)
            array.set(pinned, stream=stream)
            stream.synchronize()
        return array

    with closing(prefetched(map(upload, chunks))) as arrays:
        for array in arrays:
            try:
                yield array
            finally:
                # Once dropped, its memory may take another upload, so its kernels must be done.
                cupy.cuda.get_current_stream().synchronize()


@contextmanager
def downloading(
    consume: Callable[[np.ndarray[Any, Any]], object],
) -> Iterator[Callable[[Any], None]]:
    """Like `in_background`, for CUDA arrays that reach `consume` in pinned memory.

    Each copy waits only for the work that was queued before it, and runs beside later kernels.
    """
    import cupyx

    cupy = cuda.import_cupy()
    device = cupy.cuda.Device().id
    stream = cupy.cuda.Stream(non_blocking=True)

    def download(queued: tuple[Any, Any]) -> None:
        array, computed = queued
        with cupy.cuda.Device(device):
            stream.wait_event(computed)
            pinned = array.get(stream=stream, out=cupyx.empty_pinned(array.shape, array.dtype))
        consume(pinned)

    with in_background(download) as submit:
        yield lambda array: submit((contiguous(array), cupy.cuda.get_current_stream().record()))
