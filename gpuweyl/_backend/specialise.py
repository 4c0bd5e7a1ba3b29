"""Give a kernel and every helper that it calls their own globals, for one compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any


class Specialiser:
    """Copies plain Python functions with some global names replaced.

    The replacements are a target's primitives and a variant's compile-time constants. Any other
    global that is a plain function is a helper: it is copied in turn, once, and compiled.
    """

    def __init__(
        self, replacements: Mapping[str, Any], compile_helper: Callable[[FunctionType], Any]
    ) -> None:
        self._replacements = replacements
        self._compile_helper = compile_helper
        self._helpers: dict[FunctionType, Any] = {}

    def copy(self, function: Any) -> FunctionType:
        scope = dict(function.__globals__)
        for name in function.__code__.co_names:
            if name in self._replacements:
                scope[name] = self._replacements[name]
            elif isinstance(helper := scope.get(name), FunctionType):
                if helper not in self._helpers:
                    self._helpers[helper] = self._compile_helper(self.copy(helper))
                scope[name] = self._helpers[helper]
        return FunctionType(function.__code__, scope)
