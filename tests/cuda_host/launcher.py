"""Do what CuPy and the driver do at a launch: transpile, compile, check the limits, and run."""

import ctypes
import inspect
import math
import operator
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from unittest import mock

import cupy
import numpy as np
from cupyx.jit import _compile, _cuda_typerules, _cuda_types

from tests.cuda_host import KernelError, device, gxx, nvrtc

_MOST_BLOCKS = (2**31 - 1, 65535, 65535)
_MOST_THREADS = (1024, 1024, 64)
_MOST_THREADS_IN_ALL = 1024
_MOST_SHARED_BYTES = 48 * 1024
_MOST_REGISTERS = 65536


@dataclass(frozen=True)
class Compiled:
    """One kernel for one set of constants and argument types."""

    name: str
    source: str
    resources: dict[str, nvrtc.Resources]  # by architecture
    entry_point: Any
    synchronises: bool


class Launcher:
    """Runs kernels on the host. `compiled` holds every specialisation that it has met."""

    def __init__(self, folder):
        self.compiled = {}
        self._folder = folder
        self._run = gxx.scheduler(folder)
        self._lock = threading.Lock()  # the scheduler's state is global

    def named(self, name):
        return [compiled for compiled in self.compiled.values() if compiled.name == name]

    def launch(self, kernel, grid, block, arguments, shared_mem=0):
        try:
            with self._lock:
                self._launch(kernel, grid, block, arguments, operator.index(shared_mem))
        except KernelError as error:
            raise KernelError(f"{kernel.__name__}: {error}") from None

    def _launch(self, kernel, grid, block, arguments, shared_bytes):
        names = kernel._func.__code__.co_varnames[: kernel._func.__code__.co_argcount]
        if len(names) != len(arguments):
            raise KernelError(f"takes {inspect.signature(kernel)}, but got {len(arguments)} values")
        grid, block = _extents("grid", grid, _MOST_BLOCKS), _extents("block", block, _MOST_THREADS)
        marshalled = [_marshal(*named) for named in zip(names, arguments, strict=True)]
        types = tuple(ctype for ctype, _ in marshalled)
        key = (kernel, tuple(map(str, types)))
        if key not in self.compiled:
            self.compiled[key] = self._compile(kernel, types)
        compiled = self.compiled[key]
        _check_resources(compiled, math.prod(block), shared_bytes)
        addresses = (ctypes.c_void_p * len(types))(*(ctypes.addressof(v) for _, v in marshalled))
        if failure := self._run(
            compiled.entry_point, addresses, grid, block, shared_bytes, compiled.synchronises
        ):
            raise KernelError(failure.decode())

    def _compile(self, kernel, types):
        # To transpile a shuffle, CuPy would ask the driver for these two.
        with mock.patch.multiple(
            cupy._core, _full_mask=lambda: 0xFFFFFFFF, _get_warpsize=lambda: 32
        ):
            transpiled = _compile.transpile(
                kernel._func, ['extern "C"', "__global__"], kernel._mode, types, _cuda_types.void
            )
        with ThreadPoolExecutor() as pool:
            entry_point = pool.submit(gxx.entry_point, transpiled, types, self._folder)
            reports = {
                architecture: pool.submit(nvrtc.resources, transpiled, architecture, self._folder)
                for architecture in nvrtc.ARCHITECTURES
            }
        return Compiled(
            kernel.__name__,
            transpiled.code,
            {architecture: report.result() for architecture, report in reports.items()},
            entry_point.result(),
            synchronises=bool(re.search("__sync|__shfl", transpiled.code)),
        )


class _CArray(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("lengths", ctypes.POINTER(ctypes.c_longlong)),
    )


def _marshal(name, value):
    """An argument's type as CuPy would infer it, and its value as the C++ expects it."""
    if np.isscalar(value):
        ctype = _cuda_typerules.get_ctype_from_scalar("cuda", value)
        scalar = np.array(value, np.float32 if ctype.dtype == np.float16 else ctype.dtype)
        return ctype, ctypes.create_string_buffer(scalar.tobytes())
    if not device.holds(value):
        raise KernelError(f"{name} is neither a scalar nor an array on the CUDA device")
    memory = value._array
    if not memory.flags.c_contiguous:
        raise KernelError(f"{name} is not C-contiguous")
    lengths = (ctypes.c_longlong * memory.ndim)(*memory.shape)
    ctype = _cuda_types.CArray(memory.dtype, memory.ndim, True, memory.nbytes <= 2**31)
    return ctype, _CArray(memory.ctypes.data, name.encode(), lengths)


def _extents(name, given, limits):
    if type(given) is not tuple or not 1 <= len(given) <= 3:
        raise KernelError(f"{name} is {given!r}, not a tuple of one to three lengths")
    extents = (*map(operator.index, given), 1, 1)[:3]
    if not all(1 <= extent <= limit for extent, limit in zip(extents, limits, strict=True)):
        raise KernelError(f"{name} {given} is empty or exceeds {limits}")
    return (ctypes.c_uint * 3)(*extents)


def _check_resources(compiled, threads, dynamic_bytes):
    if threads > _MOST_THREADS_IN_ALL:
        raise KernelError(f"a block of {threads} threads exceeds {_MOST_THREADS_IN_ALL}")
    for architecture, used in compiled.resources.items():
        if not 0 <= dynamic_bytes <= _MOST_SHARED_BYTES - used.static_shared_bytes:
            raise KernelError(
                f"{used.static_shared_bytes} static and {dynamic_bytes} dynamic bytes "
                f"of shared memory do not fit in {_MOST_SHARED_BYTES}"
            )
        if used.spilled_bytes:
            raise KernelError(f"spills registers on {architecture}: {used}")
        # Registers are handed out in eights, to warps in fours.
        if math.ceil(used.registers / 8) * 8 * math.ceil(threads / 128) * 128 > _MOST_REGISTERS:
            raise KernelError(
                f"{threads} threads of {used.registers} registers do not fit on {architecture}"
            )
