"""Read a source image where a transform takes a run of target pixels.

A transform is a flat 3 × 4 matrix over (z, y, x, 1), in which z is only ever shifted. A field is a
flat (rows, columns, 2) grid of displacements at the centres of equal blocks of the target.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    float64,
    floor,
    gather,
    gather_of_four,
    int32,
    lane_min,
    lane_numbers,
    load,
    minus_product,
)
from gpuweyl._kernels.resampling.variant import (
    FIELD,
    GRID,
    REFLECT,
    SHIFT,
    SOURCE,
    TAPS,
    TARGET,
    VOLUME,
    Real,
)

_FAR, _STEEP = 2.0**29, 2.0**24  # coordinates are kept where int32 holds them


def _locate(matrix: Buffer, field: Buffer, sizes: Buffer, y: int, x: Lanes) -> tuple[Lanes, Lanes]:
    """The source's row and column for the target's."""
    row, column = float64(y), float64(x)
    down = column * matrix[6] + (row * matrix[5] + matrix[7])
    across = column * matrix[10] + (row * matrix[9] + matrix[11])
    if FIELD:
        rows, columns = sizes[GRID + 1], sizes[GRID + 2]
        top, lower = _between_centres(row, rows, sizes[TARGET + 1])
        left, righter = _between_centres(column, columns, sizes[TARGET + 2])
        at = (left + top * columns) * 2
        below, beside = 2 * columns * min(rows - 1, 1), 2 * min(columns - 1, 1)
        first = lane_min(at)
        if all_lanes(at == first):  # mostly so, and then the lanes need no gathers
            down += _bilinear(field, first, below, beside, lower, righter)
            across += _bilinear(field, first + 1, below, beside, lower, righter)
        else:
            down += _bilinear(field, at, below, beside, lower, righter)
            across += _bilinear(field, at + 1, below, beside, lower, righter)
    return down, across


def _is_inside(position: Lanes, size: int) -> Lanes:
    """Whether it falls on the image's pixels, which reach half a step past their centres."""
    return (position >= float64(-0.5001)) & (position <= float64(size) - float64(0.4999))


def lands_inside(matrix: Buffer, field: Buffer, sizes: Buffer, z: int, y: int, x: Lanes) -> Lanes:
    down, across = _locate(matrix, field, sizes, y, x)
    inside = _is_inside(down, sizes[SOURCE + 1]) & _is_inside(across, sizes[SOURCE + 2])
    if VOLUME:
        inside = inside & _is_inside(fill(float64(z) + matrix[3]), sizes[SOURCE])
    return inside


def sample(
    image: Buffer, matrix: Buffer, field: Buffer, sizes: Buffer, z: int, y: int, x: int
) -> tuple[Lanes, bool]:
    """The source's values for the run from (z, y, x) on; and whether all are known to be inside."""
    if VOLUME:
        first, fraction = _split(float64(z) + matrix[3])
        total, plane = fill(Real(0)), sizes[SOURCE + 1] * sizes[SOURCE + 2]
        for tap in range(TAPS):
            start = _border(first + tap, sizes[SOURCE]) * plane
            total += _shifted(image, start, matrix, sizes, y, x) * _weight(tap, fraction)
        return total, False
    elif SHIFT:
        return _shifted(image, 0, matrix, sizes, y, x), False
    else:
        return _warped(image, matrix, field, sizes, y, x)


def shifted_line(image: Buffer, start: int, matrix: Buffer, sizes: Buffer, y: int, x: int) -> Lanes:
    """For a translation: the first source row that row `y` reads, interpolated and negated."""
    width, line = sizes[SOURCE + 2], fill(Real(0))
    rows_down, _lower = _split(matrix[7])
    columns_right, righter = _split(matrix[11])
    at, left = start + _border(y + rows_down, sizes[SOURCE + 1]) * width, x + columns_right
    if left >= 0 and left + LANES + TAPS - 1 <= width:
        for j in range(TAPS):
            line = minus_product(line, Real(load(image, at + left + j)), _weight(j, righter))
    else:
        for j in range(TAPS):
            pixels = gather(image, _border(lane_numbers() + (left + j), width) + at)
            line = minus_product(line, Real(pixels), _weight(j, righter))
    return line


def blend_lines(matrix: Buffer, first: Lanes, second: Lanes, third: Lanes, fourth: Lanes) -> Lanes:
    """The value from the last TAPS of four successive `shifted_line`s."""
    _rows_down, lower = _split(matrix[7])
    total = fourth * (Real(0) - _weight(TAPS - 1, lower))
    if TAPS > 1:
        total = minus_product(total, third, _weight(TAPS - 2, lower))
    if TAPS > 2:
        total = minus_product(total, second, _weight(1, lower))
        total = minus_product(total, first, _weight(0, lower))
    return total


def _shifted(image: Buffer, start: int, matrix: Buffer, sizes: Buffer, y: int, x: int) -> Lanes:
    zero = fill(Real(0))
    first, second, third, fourth = zero, zero, zero, zero
    for i in range(TAPS):
        first, second, third = second, third, fourth
        fourth = shifted_line(image, start, matrix, sizes, y + i, x)
    return blend_lines(matrix, first, second, third, fourth)


def _warped(
    image: Buffer, matrix: Buffer, field: Buffer, sizes: Buffer, y: int, x: int
) -> tuple[Lanes, bool]:
    height, width, total = sizes[SOURCE + 1], sizes[SOURCE + 2], fill(Real(0))
    if FIELD:
        down, across = _locate(matrix, field, sizes, y, lane_numbers() + x)
        tops, lowers = _split(down)
        lefts, righters = _split(across)
        top, left = lane_min(tops), lane_min(lefts)
    else:
        row, column = float64(y), float64(x)
        top, tops, lowers = _along_run(
            column * matrix[6] + (row * matrix[5] + matrix[7]), matrix[6]
        )
        left, lefts, righters = _along_run(
            column * matrix[10] + (row * matrix[9] + matrix[11]), matrix[10]
        )
    clear = all_lanes((min(tops, lefts) >= 0) & (tops <= height - TAPS) & (lefts < width - 3))
    if not clear:
        for i in range(TAPS):
            rows, line = _border(tops + i, height) * width, fill(Real(0))
            for j in range(TAPS):
                pixels = Real(gather(image, rows + _border(lefts + j, width)))
                line = minus_product(line, pixels, _weight(j, righters))
            total = minus_product(total, line, _weight(i, lowers))
    elif all_lanes((tops == top) & (lefts - lane_numbers() == left)):
        # A slight turn or stretch leaves most runs on one row, pixel after pixel.
        for i in range(TAPS):
            at, line = (top + i) * width + left, fill(Real(0))
            for j in range(TAPS):
                line = minus_product(line, Real(load(image, at + j)), _weight(j, righters))
            total = minus_product(total, line, _weight(i, lowers))
    else:
        starts = tops * width + lefts
        for i in range(TAPS):
            line = fill(Real(0))
            for j in range(TAPS):
                pixels = Real(gather_of_four(image, starts + i * width, j))
                line = minus_product(line, pixels, _weight(j, righters))
            total = minus_product(total, line, _weight(i, lowers))
    return total, clear


def _along_run(position: float, slope: float) -> tuple[Any, Lanes, Lanes]:
    """`_split` for the first lane and for all. Steps from the first need no float64."""
    first, fraction = _split(position)
    steps = Real(lane_numbers()) * Real(min(max(slope, -_STEEP), _STEEP)) + fraction
    whole = floor(steps)
    return first, int32(whole) + first, steps - whole


def _split(position: Any) -> tuple[Any, Any]:
    """The first tap's index, and how far past a pixel the position is."""
    position = min(max(position, float64(-_FAR)), float64(_FAR))
    if TAPS == 1:
        position += float64(0.5)
    below = floor(position)
    return int32(int32(below) - (TAPS - 1) // 2), Real(position - below)


def _weight(tap: int, t: Any) -> Any:
    """Nearest, linear, or Keys' cubic with a = -1/2, which reproduces quadratics."""
    one, half = Real(1), Real(0.5)
    if TAPS == 1:
        return t * Real(0) + one
    if TAPS == 2:
        return t if tap == 1 else one - t
    near = t if tap < 2 else one - t
    if tap == 0 or tap == 3:
        return near * (near - one) * (one - near) * half
    return one + near * near * (near * Real(1.5) - Real(2.5))


def _border(index: Any, size: int) -> Any:
    if REFLECT:
        period = float64(2 * size)
        index = int32(float64(index) - floor((float64(index) + float64(0.5)) / period) * period)
        index = int32(min(index, 2 * size - 1 - index))
    return int32(min(max(index, 0), size - 1))


def _between_centres(position: Any, count: int, size: int) -> tuple[Any, Any]:
    """The block centre before a pixel and how far on it is; past the outer ones, beyond 0 or 1."""
    place = (position + float64(0.5)) * (float64(count) / float64(size)) - float64(0.5)
    before = max(min(floor(place), float64(count - 2)), float64(0))
    return int32(before), place - before


def _bilinear(
    field: Buffer, at: Lanes, below: int, beside: int, lower: Any, righter: Lanes
) -> Lanes:
    left, right = gather(field, at), gather(field, at + beside)
    left += (gather(field, at + below) - left) * lower
    right += (gather(field, at + (below + beside)) - right) * lower
    return left + (right - left) * righter
