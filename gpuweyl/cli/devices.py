"""The `--device` and `--threads` options, which commands share."""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

import typer

from gpuweyl._backend import cuda

DeviceChoice: TypeAlias = Literal["auto", "cpu", "cuda"]

DeviceOption = Annotated[
    DeviceChoice,
    typer.Option(
        help="Where to compute. auto takes a CUDA device for jobs that repay its start-up.",
        rich_help_panel="Hardware",
    ),
]
ThreadsOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="The most CPU threads to use.",
        show_default="all cores",
        rich_help_panel="Hardware",
    ),
]

# Loading CuPy and its kernels takes longer than the CPU needs for fewer values than this.
LARGE_JOB = 200_000_000


def choose_device(choice: DeviceChoice, values_searched: int) -> Literal["cpu", "cuda"]:
    if choice == "cpu" or (choice == "auto" and values_searched < LARGE_JOB):
        return "cpu"
    status = cuda.status()
    if choice == "cuda" and not status.devices:
        raise ValueError(f"--device cuda cannot be used: {status.reason}")
    return "cuda" if status.devices else "cpu"
