"""Exponentials and logarithms of whole vectors, of which Numba has only scalar ones."""

import math
from typing import Any

from gpuweyl._kernels.portable import Lanes, fill, minus_product, rint

REACH = 42.0  # an exponent beyond this counts as this, which keeps results finite and normal

# A variant gives these.
REAL: Any = None
EXP_TERMS: Any = None  # of expm1(x) / x, highest first
ATANH_TERMS: Any = None  # of atanh(x) / x in x², highest first
power_of_two: Any = None
binary_exponent: Any = None

_LOG_2 = math.log(2)
_LOG_2_HEAD, _LOG_2_TAIL = 0.693359375, -2.1219444005469057e-4  # multiples of the head are exact
_ROOT_2 = math.sqrt(2)


def exp(x: Lanes) -> Lanes:
    scale, excess = _split(x)
    return scale + scale * excess


def expm1(x: Lanes) -> Lanes:
    scale, excess = _split(x)
    return (scale - 1) + scale * excess


def log(x: Lanes) -> Lanes:
    return _log_of_sum(0.0, x)


def log1p(x: Lanes) -> Lanes:
    return _log_of_sum(1.0, x)


def _split(x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(x) is a power of two times 1 and a small excess."""
    x = min(max(x, -REACH), REACH)
    doublings = rint(x * (1 / _LOG_2))
    rest = minus_product(minus_product(x, doublings, _LOG_2_HEAD), doublings, _LOG_2_TAIL)
    return power_of_two(doublings), rest * _polynomial(EXP_TERMS, rest)


def _log_of_sum(offset: float, x: Lanes) -> Lanes:
    doublings = binary_exponent((offset + x) * _ROOT_2)
    scale = power_of_two(0 - doublings)
    excess = x * scale + (offset * scale - 1)
    twice = excess / (1 + 0.5 * excess)  # log(1 + excess) is 2 atanh(twice / 2)
    return doublings * _LOG_2 + twice * _polynomial(ATANH_TERMS, 0.25 * twice * twice)


def _polynomial(terms: Any, x: Lanes) -> Lanes:
    total = fill(REAL(terms[0]))
    for term in terms[1:]:
        total = minus_product(term, total, 0 - x)
    return total
