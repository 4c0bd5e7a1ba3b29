"""Compile kernels with Numba."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from gpuweyl._backend import lanes, primitives
from gpuweyl._backend.specialise import PLAIN, Settings, Specialiser, settings_used

LANES = lanes.COUNT

# Kernels allocate nothing, so they need no reference counting.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@functools.cache
def compiled(kernel: Callable[..., Any], variant: NamedTuple = PLAIN) -> Any:
    """A plain Python `kernel` with the variant's fields as compile-time constants.

    It releases the GIL, compiles on first use and is cached on disk.
    """
    return _compile(kernel, settings_used(kernel, variant))


@functools.cache
def _compile(kernel: Callable[..., Any], settings: Settings) -> Any:
    constants = {
        name: primitives.cast_to(value) if isinstance(value, type) else value
        for name, value in settings
    }
    function = _specialiser().copy(kernel, constants)
    # Numba names cache files after the function, and knows nothing of its globals or helpers.
    identity = f"{settings}{LANES}{_digest(Path(kernel.__code__.co_filename).parent)}"
    function.__qualname__ += "_" + hashlib.sha256(identity.encode()).hexdigest()[:12]
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher._cache = _Cache(function)
    return dispatcher


def read_only(array: np.ndarray[Any, Any], dtype: Any) -> np.ndarray[Any, Any]:
    """Each item as a C-ordered, read-only row. Numba compiles anew for each set of flags."""
    rows = array.astype(dtype, "C", copy=False).reshape(len(array), -1)
    rows.setflags(write=False)
    return rows


@functools.cache
def _digest(folder: Path) -> str:
    """Of the sources that can go into the kernels of one folder."""
    compiler = map(Path, (lanes.__file__, primitives.__file__, __file__))
    sources = sorted({*folder.glob("*.py"), *folder.parent.glob("*.py"), *compiler})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@functools.cache
def _specialiser() -> Specialiser:
    return Specialiser(dict(primitives.PRIMITIVES), _compile_helper)


def _compile_helper(helper: FunctionType) -> Any:
    options = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _HelperCompiler}
    return numba.njit(**options, **_OPTIONS)(helper)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without importing Numba's whole library, which only compiling needs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever inlined.

    Numba would optimise each helper and make machine code of it, and then do so again in every
    caller up to the kernel, which takes most of the time of compiling.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if b"alwaysinline" in b" ".join(function.attributes) and not function.is_declaration:
                function.linkage = "available_externally"


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()
