"""Exact signs of the two determinants that a plane triangulation needs.

Floats decide wherever their error bound allows. Otherwise the determinant is summed without error,
as an expansion: floats that do not overlap, in ascending size (Shewchuk, 1997).
"""

from typing import Any

from gpuweyl._kernels.portable import Buffer, int64

# The parts of `room`: six differences as pairs of floats, the terms of one product, and the sum.
_TERMS, _SUM, ROOM = 12, 400, 4096
_ROUNDING = 2.0**-49  # above either determinant's error, relative to the size of its terms


def turn(xy: Buffer, a: int, b: int, c: int) -> Any:
    """Positive if the points turn left, negative if right, and 0 if floats cannot tell."""
    left = (xy[2 * a] - xy[2 * c]) * (xy[2 * b + 1] - xy[2 * c + 1])
    right = (xy[2 * a + 1] - xy[2 * c + 1]) * (xy[2 * b] - xy[2 * c])
    return left - right if abs(left - right) > _ROUNDING * (abs(left) + abs(right)) else 0.0


def inside(xy: Buffer, a: int, b: int, c: int, d: int) -> Any:
    """Positive if d is in the circle through a, b and c, which turn left; otherwise as `turn`."""
    ax, ay = xy[2 * a] - xy[2 * d], xy[2 * a + 1] - xy[2 * d + 1]
    bx, by = xy[2 * b] - xy[2 * d], xy[2 * b + 1] - xy[2 * d + 1]
    cx, cy = xy[2 * c] - xy[2 * d], xy[2 * c + 1] - xy[2 * d + 1]
    aa, bb, cc = ax * ax + ay * ay, bx * bx + by * by, cx * cx + cy * cy
    value = aa * (bx * cy - by * cx) + bb * (cx * ay - cy * ax) + cc * (ax * by - ay * bx)
    size = aa * (abs(bx * cy) + abs(by * cx)) + bb * (abs(cx * ay) + abs(cy * ax))
    size += cc * (abs(ax * by) + abs(ay * bx))
    return value if abs(value) > _ROUNDING * size else 0.0


def exactly(xy: Buffer, room: Buffer, a: int, b: int, c: int, d: int) -> Any:
    """A number with the true sign of `inside`, or of `turn` if d is c."""
    for part in range(6):
        point = a if part < 2 else (b if part < 4 else c)
        room[2 * part], room[2 * part + 1] = _sum(xy[2 * point + part % 2], -xy[2 * d + part % 2])
    length = int64(0)
    for product in range(2 if c == d else 12):
        # Products go by the point that is lifted (c, a, b), the squared axis, and the sign.
        first, negative = product // 4 * 2, product % 2
        lifted = (first + 4) % 6 + product // 2 % 2
        room[_TERMS], terms = 1.0 - 2 * negative, int64(1)
        for factor in range(2 if c == d else 4):
            crossed = first + negative if factor == 0 else (first + 3 - negative) % 6
            terms = _multiply(room, terms, crossed if factor < 2 else lifted)
        for term in range(terms):
            length = _grow(room, length, room[_TERMS + term])
    return room[_SUM + length - 1] if length else 0.0


def _multiply(room: Buffer, terms: int, difference: int) -> int:
    """Multiply the terms by a difference. Zeros are dropped, so grids stay cheap."""
    end = terms
    for pair in range(2 * terms):
        if room[2 * difference + pair % 2] != 0:
            high, low = _product(room[_TERMS + pair // 2], room[2 * difference + pair % 2])
            room[_TERMS + end], room[_TERMS + end + 1] = high, low
            end += 1 + (low != 0)
    for term in range(end - terms):
        room[_TERMS + term] = room[_TERMS + terms + term]
    return end - terms


def _grow(room: Buffer, length: int, value: float) -> int:
    kept = 0
    for part in range(length):
        value, room[_SUM + kept] = _sum(value, room[_SUM + part])
        kept += room[_SUM + kept] != 0
    room[_SUM + kept] = value
    return kept + (value != 0)


def _sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _product(a: float, b: float) -> tuple[float, float]:
    (a_high, a_low), (b_high, b_low), total = _halves(a), _halves(b), a * b
    return total, a_low * b_low - (((total - a_high * b_high) - a_low * b_high) - a_high * b_low)


def _halves(value: float) -> tuple[float, float]:
    shifted = value * (2.0**27 + 1)
    high = shifted - (shifted - value)
    return high, value - high
