"""Four basic t-norms and three families, in forms that neither overflow nor cancel.

A formula gets the smaller and the larger operand, so it is commutative to the last bit.
"""

from gpuweyl._kernels.portable import Lanes, floor, select, sqrt
from gpuweyl._kernels.tnorms.elementary import exp, expm1, log, log1p

MINIMUM, PRODUCT, LUKASIEWICZ, DRASTIC, HAMACHER, FRANK, YAGER = range(7)


def conjunction(kind: int, p: float, log_p: float, first: Lanes, second: Lanes) -> Lanes:
    if kind == PRODUCT:
        return first * second
    low = min(first, second)
    if kind == MINIMUM:
        return low
    high = max(first, second)
    if kind == LUKASIEWICZ:
        return max(low - (1 - high), 0.0)  # 1 - high is exact wherever the result is positive
    if kind == DRASTIC:
        return low * floor(high)
    if kind == HAMACHER:
        return _hamacher(p, low, high)
    inner = _frank(p, log_p, low, high) if kind == FRANK else _yager(p, low, high)
    return select(high == 1, low, inner)


def _hamacher(p: float, low: Lanes, high: Lanes) -> Lanes:
    denominator = high + (1 - high) * (low + p * (1 - low))  # no term is negative
    return low * (high / select(high == 0, 1.0, denominator))


def _frank(p: float, rate: float, low: Lanes, high: Lanes) -> Lanes:
    rise = expm1(rate * low)
    excess, start = rise * (expm1(rate * high) / (p - 1)), 0.0 * low
    if p < 0.5:
        # Where 1 + excess would cancel, p**low is taken out of it as a factor.
        rest = rise * exp(rate * (high - low)) * (expm1(rate * (1 - high)) / (1 - p))
        cancels = excess < -0.5
        excess, start = select(cancels, rest, excess), select(cancels, low, start)
    return min(start + log1p(excess) / rate, low)


def _yager(p: float, low: Lanes, high: Lanes) -> Lanes:
    # Only the ratio of the two distances from 1 is raised to p, and it is at most 1.
    far = max(1 - low, 1e-30)
    ratio = (1 - high) / far
    if p == 2:
        growth = sqrt(1 + ratio * ratio) - 1
    else:
        growth = expm1(log1p(exp(p * log(ratio))) / p)
    return max(low - far * growth, 0.0)
