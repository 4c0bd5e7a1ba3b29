"""Give a kernel and every helper that it calls their own globals, for one compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

Settings: TypeAlias = tuple[tuple[str, Any], ...]


class _NoConstants(NamedTuple):
    pass


PLAIN = _NoConstants()  # the variant of a kernel that has only one


@functools.cache
def on_cpu(kernel: Callable[..., Any]) -> Any:
    """The kernel compiled for the host. Numba is imported only now."""
    from gpuweyl._backend import cpu

    return cpu.compiled(kernel, PLAIN)


class Specialiser:
    """Copies plain Python functions with some global names replaced.

    The replacements are a target's primitives and a variant's compile-time constants. Any other
    global that is a plain function is a helper: it is copied in turn, and compiled. Variants
    share a helper unless it depends on a constant in which they differ.
    """

    def __init__(
        self, primitives: Mapping[str, Any], compile_helper: Callable[[FunctionType], Any]
    ) -> None:
        self._primitives = primitives
        self._compile_helper = compile_helper
        self._helpers: dict[Hashable, Any] = {}

    def copy(self, function: Any, constants: Mapping[str, Hashable]) -> FunctionType:
        return _with_globals(function, self._replaced(function, constants))

    def _replaced(self, function: Any, constants: Mapping[str, Hashable]) -> dict[str, Any]:
        replaced = {}
        for name in function.__code__.co_names:
            if name in constants:
                replaced[name] = constants[name]
            elif name in self._primitives:
                replaced[name] = self._primitives[name]
            elif isinstance(helper := function.__globals__.get(name), FunctionType):
                inner = self._replaced(helper, constants)
                key = helper, *((type(value), value) for value in inner.values())
                if key not in self._helpers:
                    self._helpers[key] = self._compile_helper(_with_globals(helper, inner))
                replaced[name] = self._helpers[key]
        return replaced


def settings_used(kernel: Callable[..., Any], variant: NamedTuple) -> Settings:
    """The constants that the kernel reads. Variants that differ in no other share their code."""
    used = _names_used(kernel)
    return tuple(item for item in variant._asdict().items() if item[0] in used)


@functools.cache
def _names_used(function: Any) -> frozenset[str]:
    """By the function and all its helpers."""
    names = function.__code__.co_names
    found = (function.__globals__.get(name) for name in names)
    return frozenset(names).union(*(_names_used(f) for f in found if isinstance(f, FunctionType)))


def _with_globals(function: Any, replaced: dict[str, Any]) -> FunctionType:
    return FunctionType(function.__code__, function.__globals__ | replaced)
