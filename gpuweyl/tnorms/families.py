"""The four basic t-norms, and three families."""

from __future__ import annotations

import math
import numbers
from functools import partial

from gpuweyl._backend.arrays import Array, Namespace
from gpuweyl._kernels.tnorms import formulas
from gpuweyl._kernels.tnorms.launch import Formula
from gpuweyl.tnorms.operation import Operation, in_float64


def hamacher(p: float) -> Operation:
    """The t-norm ``x y / (p + (1 - p) (x + y - x y))``, for p from 0 to infinity.

    It is `product` at 1, the Einstein product at 2 and `drastic` at infinity.

    >>> float(hamacher(2)(0.5, 0.5))
    0.2
    """
    return _member("hamacher", formulas.HAMACHER, p, {1: product, math.inf: drastic})


def frank(p: float) -> Operation:
    """The t-norm ``log(1 + (p**x - 1) (p**y - 1) / (p - 1)) / log(p)``, for p from 0 to infinity.

    It is `minimum` at 0, `product` at 1 and `lukasiewicz` at infinity.

    >>> round(float(frank(4)(0.5, 0.5)), 4)  # log(4 / 3) / log(4)
    0.2075
    """
    return _member("frank", formulas.FRANK, p, {0: minimum, 1: product, math.inf: lukasiewicz})


def yager(p: float) -> Operation:
    """The t-norm ``max(1 - ((1 - x)**p + (1 - y)**p)**(1 / p), 0)``, for p from 0 to infinity.

    It is `drastic` at 0, `lukasiewicz` at 1 and `minimum` at infinity. Between the two ends it
    is continuous and nilpotent.

    >>> round(float(yager(2)(0.7, 0.6)), 12)
    0.5
    """
    return _member("yager", formulas.YAGER, p, {0: drastic, 1: lukasiewicz, math.inf: minimum})


def _member(family: str, kind: int, p: float, limits: dict[float, Operation]) -> Operation:
    if not isinstance(p, numbers.Real) or isinstance(p, bool):
        raise TypeError(f"p is {p!r}; pass one number, as in {family}(2)(x, y)")
    if not (p := float(p)) >= 0:
        raise ValueError(f"p is {p}; pass a number from 0 to infinity")
    if p in limits:
        return limits[p]
    return _operation(f"{family}({p:.15g})", Formula(kind, p, math.log(p or 1)))


def _operation(name: str, formula: Formula) -> Operation:
    fold = partial(_pairwise, formula)
    if formula.is_moderate:
        return Operation(name, fold, formula)
    return Operation(name, partial(in_float64, fold))


def _pairwise(formula: Formula, xp: Namespace, stack: Array) -> Array:
    """Halve the stack until one row is left, so that many rows take few steps."""
    while (count := stack.shape[0]) > 1:
        half = count // 2
        merged = formula.of(xp, stack[:half, :], stack[half : 2 * half, :])
        stack = xp.concat([merged, stack[-1:, :]]) if count % 2 else merged
    return stack[0, :]


minimum = _operation("minimum", Formula(formulas.MINIMUM))
product = _operation("product", Formula(formulas.PRODUCT))
lukasiewicz = _operation("lukasiewicz", Formula(formulas.LUKASIEWICZ))
drastic = _operation("drastic", Formula(formulas.DRASTIC))
