"""Compile and launch `cupyx.jit` kernels, and say whether CUDA can be used."""

from __future__ import annotations

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import array_api_compat as compat
import numpy as np

from gpuweyl._backend.specialise import Settings, Specialiser, settings_used

BLOCK = 256  # threads in a block, wherever each has slots in a block's scratch

Function = TypeVar("Function", bound=Callable[..., Any])
DLPACK_DEVICES = (2, 13)  # device and managed memory
_MOST_HELPERS = 1000  # CuPy stops at 100, taking more for runaway recursion
_warning_filters = threading.Lock()


@dataclass(frozen=True)
class Status:
    """The CUDA devices that can be used, or the reason why there are none."""

    devices: tuple[str, ...]
    reason: str
    cupy_version: str | None = None


def status() -> Status:
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            return Status((), "CuPy is not installed; install the cuda12 or cuda13 extra")
        return Status((), f"CuPy failed to load: {' '.join(str(error).split())}")
    runtime = cupy.cuda.runtime
    try:
        found = [runtime.getDeviceProperties(i) for i in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        return Status((), f"CuPy found no usable driver or device: {error}", cupy.__version__)
    names = tuple(f"{d['name'].decode()}, {d['totalGlobalMem'] / 2**30:.0f} GiB" for d in found)
    return Status(names, "CuPy and a CUDA device are available", cupy.__version__)


def to_device(host: Any) -> Any:
    """Copy a NumPy array to the current CUDA device."""
    return import_cupy().asarray(host)


def free_bytes() -> int:
    """What the current device can still give, counting blocks that CuPy's pool holds unused."""
    cupy = import_cupy()
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    return int(min(free, limit - pool.used_bytes()) if (limit := pool.get_limit()) else free)


def holds(array: Any) -> bool:
    """Whether CUDA kernels can read the array."""
    return bool(compat.is_cupy_array(array))


def device_of(*values: Any) -> contextlib.AbstractContextManager[Any]:
    """Makes the first CUDA array's device current; CuPy works on no other."""
    for value in values:
        if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__"):
            kind, index = value.__dlpack_device__()
            if kind in DLPACK_DEVICES:
                return cast(
                    contextlib.AbstractContextManager[Any], import_cupy().cuda.Device(index)
                )
    return contextlib.nullcontext()


def on_input_device(function: Function) -> Function:
    """Run the function on the device of its arguments."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with device_of(*args, *kwargs.values()):
            return function(*args, **kwargs)

    return cast(Function, wrapper)


def import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        error.add_note("CUDA arrays need CuPy: install gpuweyl's cuda12 or cuda13 extra")
        raise
    return cupy


def sparse_module() -> Any:
    import cupyx.scipy.sparse

    return cupyx.scipy.sparse


def launch(
    kernel: Callable[..., None],
    variant: NamedTuple,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    arguments: tuple[Any, ...],
    shared_bytes: int = 0,
) -> None:
    """Queue a plain Python `kernel`, with the variant's fields as compile-time constants.

    Arrays must be C-contiguous. Python ints arrive as int32; pass NumPy scalars for other types.
    """
    _compiled(kernel, variant)(grid, block, arguments, shared_mem=shared_bytes)


@functools.cache
def _compiled(kernel: Callable[..., None], variant: NamedTuple) -> Any:
    return _compile(kernel, settings_used(kernel, variant))


@functools.cache
def _compile(kernel: Callable[..., None], settings: Settings) -> Any:
    import cupy
    from cupyx import jit

    jit._n_functions_upperlimit = _MOST_HELPERS
    # The built-in min and max would test for NaN at every step; abs is not known to the compiler.
    primitives = {"max": cupy.fmax, "min": cupy.fmin, "abs": cupy.absolute, "sqrt": cupy.sqrt}
    primitives |= {
        "floor": cupy.floor,
        "rint": cupy.rint,
        "barrier": jit.syncthreads,
        "add_at": jit.atomic_add,
        "SCRATCH_STRIDE": BLOCK,
    }

    def scratch_start() -> Any:
        return cupy.int32(jit.threadIdx.x)

    with _warning_filters, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
        primitives["scratch_start"] = jit.rawkernel(device=True)(scratch_start)
        specialiser = Specialiser(primitives, jit.rawkernel(device=True))
        return jit.rawkernel()(specialiser.copy(kernel, dict(settings)))
