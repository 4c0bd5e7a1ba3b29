"""Run a formula on two arrays."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Namespace
from gpuweyl._backend.specialise import Specialiser
from gpuweyl._kernels.tnorms import cpu_driver, elementary, formulas


class Formula(NamedTuple):
    kind: int
    p: float = 1.0
    log_p: float = 0.0

    @property
    def is_moderate(self) -> bool:
        """Otherwise the parameter needs float64's exponents, and array code."""
        return abs(self.log_p) < elementary.REACH - 1

    def of(self, xp: Namespace, first: Array, second: Array) -> Array:
        """Of two arrays of one shape and dtype, whose values are in [0, 1]."""
        if xp is not np or not self.is_moderate:
            return _array_code(xp)(*self, first, second)
        out = np.empty(first.shape, first.dtype)
        fused_loop(out.dtype)(*self, first.ravel(), second.ravel(), out.ravel())
        return out


class _Variant(NamedTuple):
    REAL: type
    EXP_TERMS: tuple[float, ...]
    ATANH_TERMS: tuple[float, ...]
    power_of_two: Any
    binary_exponent: Any


@functools.cache
def fused_loop(dtype: np.dtype[Any]) -> Any:
    """`cpu_driver.combine`, for contiguous rows of float32 or float64."""
    from gpuweyl._backend import cpu
    from gpuweyl._kernels.tnorms.float_bits import binary_exponent, power_of_two

    exp_count, atanh_count = (7, 5) if dtype == np.float32 else (13, 10)
    exp_terms = tuple(1 / math.factorial(n) for n in range(exp_count, 0, -1))
    atanh_terms = tuple(1 / (2 * n - 1) for n in range(atanh_count, 0, -1))
    variant = _Variant(dtype.type, exp_terms, atanh_terms, power_of_two, binary_exponent)
    kernel = cpu.compiled(cpu_driver.combine, variant)
    out = np.zeros((1, 1), dtype)
    kernel(*Formula(formulas.MINIMUM), *[cpu.read_only(out, dtype)[0]] * 2, out[0])
    kernel.disable_compile()  # writeable rows now pass for read-only ones
    return kernel


@functools.cache
def _array_code(xp: Namespace) -> Any:
    shared = {name: getattr(xp, name) for name in ("exp", "expm1", "floor", "log", "log1p", "sqrt")}
    primitives = shared | {"min": xp.minimum, "max": xp.maximum, "select": xp.where}
    return Specialiser(primitives, lambda helper: helper).copy(formulas.conjunction, {})
