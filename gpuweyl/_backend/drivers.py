"""Run a kernel that has a driver for each device."""

from __future__ import annotations

import functools
import importlib
from typing import NamedTuple

from gpuweyl._backend import cuda, threads
from gpuweyl._backend.arrays import Array, Place


def run(
    place: Place,
    package: str | None,
    name: str,
    variant: NamedTuple,
    arguments: tuple[Array, ...],
    *,
    tasks: int,
    grain: int,
    gpu_threads: int,
) -> None:
    """The function of that name in the package's `cpu_drivers` or `cuda_drivers`.

    On the CPU it also gets a range of at most `grain` tasks. A GPU gives each task `gpu_threads`.
    """
    driver = getattr(importlib.import_module(f"{package}.{place.target}_drivers"), name)
    if place.target == "cuda":
        blocks = -(-tasks * gpu_threads // cuda.BLOCK)
        cuda.launch(driver, variant, (blocks,), (cuda.BLOCK,), arguments)
        return
    from gpuweyl._backend import cpu

    work = functools.partial(cpu.compiled(driver, variant), *arguments)
    threads.share(work, tasks, grain, threads.get_num_threads())
