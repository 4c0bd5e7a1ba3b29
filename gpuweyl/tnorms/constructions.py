"""Build operations from additive generators, as ordinal sums, and as convex combinations."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gpuweyl._backend.arrays import Array, Namespace
from gpuweyl._backend.checks import as_positive
from gpuweyl.tnorms.operation import Operation, evaluate, in_float64

Function: TypeAlias = Callable[[Array], Array]
Summand: TypeAlias = tuple[float, float, Operation]

_SAMPLES = 257
_ROUNDING = 1e-12


def from_generator(generator: Function, inverse: Function | None = None) -> Operation:
    """The t-norm ``inverse(min(generator(x) + generator(y), generator(0)))``.

    It is nilpotent if ``generator(0)`` is finite, and strict otherwise.

    Parameters
    ----------
    generator
        Continuous and strictly decreasing on [0, 1], and 0 at 1. It is tried here on 257 NumPy
        values, which cannot show continuity, and later gets float64 arrays on the maps' device.
        Operators and NumPy's ufuncs serve both NumPy and CuPy.
    inverse
        Its inverse. Without it, each result takes 53 steps of bisection.

    Examples
    --------
    >>> round(float(from_generator(lambda x: (1 - x) ** 2)(0.7, 0.6)), 12)  # yager(2)
    0.5
    """
    x = np.linspace(0, 1, _SAMPLES)
    heights = evaluate("generator", generator, x)
    if not abs(heights[-1]) <= _ROUNDING * min(heights[-2], 1) and heights[-1] != 0:
        raise ValueError(f"generator(1) is {heights[-1]}; pass a function that falls to 0 at 1")
    falls = heights[:-1] > heights[1:]
    # A generator such as 1 - x**10 starts to fall by less than float64 can show, which is harmless.
    summit = (heights >= heights[0] * (1 - 1e-8)) & (heights <= heights[0])
    if np.any(heights[summit] < heights[0]):
        falls |= summit[:-1] & summit[1:]
    if not np.all(falls):
        i = np.argmin(falls)
        raise ValueError(
            f"generator is {heights[i]} at {x[i]} and {heights[i + 1]} at {x[i + 1]}; "
            "pass a function that is strictly decreasing in float64"
        )
    if inverse is not None:
        back = evaluate("inverse", inverse, heights[1:-1])
        if not np.all(undone := (np.abs(back - x[1:-1]) < 1e-6) | summit[1:-1]):
            i = np.argmin(undone)
            raise ValueError(
                f"inverse(generator({x[i + 1]})) is {back[i]}; "
                "pass the generator's inverse, or none to have it found by bisection"
            )
    fold = partial(_generated, generator, inverse, float(heights[0]))
    name = getattr(generator, "__name__", "generator")
    return Operation(f"from_generator({name})", partial(in_float64, fold))


def ordinal_sum(summands: Iterable[Summand]) -> Operation:
    """Scaled copies of t-norms on squares along the diagonal, and `minimum` elsewhere.

    Parameters
    ----------
    summands
        Triples ``(start, stop, tnorm)`` with ``0 <= start < stop <= 1``, in any order. The
        intervals may touch but not overlap.

    Examples
    --------
    >>> from gpuweyl.tnorms import product
    >>> ordinal_sum([(0.5, 1, product)])([0.75, 0.25], 0.75)
    array([0.625, 0.25 ])
    """
    parts = sorted(
        (_summand(f"summands[{i}]", item) for i, item in enumerate(_listed("summands", summands))),
        key=lambda part: part[0],
    )
    for first, second in itertools.pairwise(parts):
        if second[0] < first[1]:
            raise ValueError(f"summands {first} and {second} overlap; pass disjoint intervals")
    return Operation(f"ordinal_sum({parts})", partial(in_float64, partial(_ordinal, parts)))


def convex_combination(
    tnorms: Iterable[Operation], weights: Iterable[float] | None = None
) -> Operation:
    """A weighted mean of t-norms, which as a rule is not associative and so not a t-norm.

    Of three or more maps it is the weighted mean of what each t-norm makes of them all, so their
    order does not matter.

    Parameters
    ----------
    tnorms
        The operations to mix.
    weights
        One for each, at least 0, with a sum of 1. They are equal by default.

    Examples
    --------
    >>> from gpuweyl.tnorms import minimum, product
    >>> float(convex_combination([minimum, product], [0.5, 0.5])(0.5, 0.5))
    0.375
    """
    parts = [_operation(f"tnorms[{i}]", item) for i, item in enumerate(_listed("tnorms", tnorms))]
    if not parts:
        raise ValueError("tnorms is empty; pass at least one t-norm")
    given = [1 / len(parts)] * len(parts) if weights is None else _listed("weights", weights)
    shares = [as_positive(f"weights[{i}]", weight, or_zero=True) for i, weight in enumerate(given)]
    if len(shares) != len(parts):
        raise ValueError(
            f"weights has {len(shares)} values; pass {len(parts)}, one for each t-norm"
        )
    if abs((total := math.fsum(shares)) - 1) > 1e-6:
        raise ValueError(f"weights add up to {total}; divide them by their sum")
    terms = [(share / total, part) for share, part in zip(shares, parts, strict=True)]
    return Operation(f"convex_combination({parts}, {shares})", partial(_mixed, terms))


def bisect(xp: Namespace, short: Function, limit: Array) -> Array:
    """The last point of [0, limit] at which `short` holds, or 0. It must not hold after failing."""
    point, step = xp.zeros_like(limit), limit
    for _ in range(53):
        step = step / 2
        trial = xp.minimum(point + step, limit)
        point = xp.where(short(trial), trial, point)
    return point


def _generated(
    generator: Function, inverse: Function | None, top: float, xp: Namespace, stack: Array
) -> Array:
    heights = xp.where(stack == 1, 0.0, generator(xp.asarray(stack, copy=True)))
    total, low = xp.sum(heights, axis=0), xp.min(stack, axis=0)
    if inverse is None:
        result = bisect(xp, lambda x: generator(x) > total, low)
    else:
        result = xp.minimum(xp.maximum(inverse(xp.minimum(total, top)), 0.0), low)
    result = xp.where(total >= top, 0.0, result)
    result = xp.where(total == xp.max(heights, axis=0), low, result)  # keeps 1 exactly neutral
    if xp.any(xp.isnan(total) | xp.isnan(result)):
        raise ValueError("generator or inverse gave NaN; define both over their whole range")
    return result


def _ordinal(parts: list[Summand], xp: Namespace, stack: Array) -> Array:
    result = xp.min(stack, axis=0)
    for start, stop, part in parts:
        scaled = (xp.clip(stack, start, stop) - start) / (stop - start)
        inner = part._fold(xp, scaled)
        # Where the part is the minimum, as it is outside its square, 1 more rules it out.
        unchanged = xp.astype(inner >= xp.min(scaled, axis=0), xp.float64)
        result = xp.minimum(result, start + (stop - start) * inner + unchanged)
    return result


def _mixed(terms: list[tuple[float, Operation]], xp: Namespace, stack: Array) -> Array:
    values = xp.stack([part._fold(xp, stack) for _, part in terms])
    least = xp.min(values, axis=0)
    # Weighing only the excess keeps the value exact where all agree, as they do beside a 1.
    mean = least + sum(weight * (values[i, :] - least) for i, (weight, _) in enumerate(terms))
    return xp.minimum(mean, xp.max(values, axis=0))


def _listed(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} is {values!r}; pass a list")
    return list(values)


def _operation(name: str, value: Any) -> Operation:
    if not isinstance(value, Operation):
        raise TypeError(f"{name} is {value!r}; pass a t-norm, such as product or yager(2)")
    return value


def _summand(name: str, value: Any) -> Summand:
    if not isinstance(value, tuple | list) or len(value) != 3:
        raise TypeError(f"{name} is {value!r}; pass a triple (start, stop, tnorm)")
    start, stop = (as_positive(f"{name}[{i}]", value[i], or_zero=True) for i in range(2))
    if not start < stop <= 1:
        raise ValueError(f"{name} runs from {start} to {stop}; pass 0 <= start < stop <= 1")
    return start, stop, _operation(f"{name}[2]", value[2])
