"""Run a driver on either device."""

from __future__ import annotations

import importlib
from typing import Any

from gpuweyl._backend import cuda, threads
from gpuweyl._backend.arrays import Place
from gpuweyl._backend.specialise import PLAIN, on_cpu

_PIECE = 4096  # lanes that are worth waking a thread for


def launch(place: Place, name: str, arguments: tuple[Any, ...], tasks: int, lanes: int = 1) -> None:
    """Each task takes so many GPU threads."""
    driver = getattr(importlib.import_module(f"{__package__}.{place.target}_drivers"), name)
    if place.target == "cpu":
        kernel, most = on_cpu(driver), threads.get_num_threads()
        threads.share(lambda *span: kernel(*arguments, *span), tasks, _PIECE // lanes, most)
    elif tasks:
        cuda.launch(driver, PLAIN, (-(-tasks * lanes // cuda.BLOCK),), (cuda.BLOCK,), arguments)
