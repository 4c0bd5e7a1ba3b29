"""Check options. Each error names the argument, its value and the remedy."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np


def as_integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} is {value!r}; pass an integer")
    return int(value)


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; pass one of {', '.join(map(repr, choices))}")


def as_count(name: str, value: Any, least: int = 1) -> int:
    if (count := as_integer(name, value)) < least:
        raise ValueError(f"{name} is {count}; pass at least {least}")
    return count


def as_positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    """A finite number."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}; pass a number")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        least = "of at least 0" if or_zero else "above 0"
        raise ValueError(f"{name} is {value}; pass a finite number {least}")
    return number


def require_given(**arrays: Any) -> None:
    for name, value in arrays.items():
        if value is None:
            raise TypeError(f"{name} is None; pass an array (did reading its file fail?)")
