"""The `--device` and `--threads` options, which commands share."""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array
from gpuweyl._backend.threads import set_num_threads
from gpuweyl.cli.options import option

Device: TypeAlias = Literal["cpu", "cuda"]
DeviceChoice: TypeAlias = Literal["auto", "cpu", "cuda"]

DeviceOption = Annotated[
    DeviceChoice,
    option("Hardware", "Where to compute. auto takes CUDA for jobs that repay its start-up."),
]
# It takes effect when it is parsed, so a command only has to declare it.
ThreadsOption = Annotated[
    int | None,
    option(
        "Hardware",
        "The most CPU threads to use.",
        min=1,
        metavar="N",
        show_default="all cores",
        callback=lambda value: value and set_num_threads(value),
    ),
]

# Loading CuPy and its kernels takes longer than the CPU needs for fewer values than this.
LARGE_JOB = 200_000_000


def choose_device(choice: DeviceChoice, values_searched: int) -> Device:
    if choice == "cpu" or (choice == "auto" and values_searched < LARGE_JOB):
        return "cpu"
    status = cuda.status()
    if choice == "cuda" and not status.devices:
        raise ValueError(f"--device cuda cannot be used: {status.reason}")
    return "cuda" if status.devices else "cpu"


def moved(array: Array, device: Device) -> Array:
    """A host array on the device. None stays None."""
    return array if array is None or device == "cpu" else cuda.to_device(array)
