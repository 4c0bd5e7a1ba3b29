"""Turn a template into the arrays that the other kernels read.

A *team* of threads shares one template: a GPU block, or a single CPU thread.
"""

from typing import Any

from gpuweyl._kernels.discrepancy.pixel_norm import add_moments, add_spread, float_unit
from gpuweyl._kernels.discrepancy.plan import (
    ANCHOR_X,
    ANCHOR_Y,
    ANCHOR_Z,
    CELLS_X,
    CELLS_Y,
    DEPTH,
    EDGES_X,
    EDGES_Y,
    FIRST_UNION,
    HEIGHT,
    PIXELS,
    RECORD,
    REGION_COUNT,
    REGIONS,
    USED,
    WIDTH,
    X0,
    X1,
    Y0,
    Y1,
    Z0,
    Z1,
)
from gpuweyl._kernels.discrepancy.table_norm import centred_sum, mean_fraction
from gpuweyl._kernels.discrepancy.variant import (
    CENTRED,
    CHANNELS,
    CONTRAST,
    EXACT,
    MASKED,
    TAPS,
)
from gpuweyl._kernels.discrepancy.windows import MASS, UNIT, contrast_unit_squared, split_mean
from gpuweyl._kernels.portable import Buffer, barrier, float32, float64, int32, sqrt


def work_size(shape: tuple[int, ...]) -> int:
    """Room for one channel's integral image, or before that for two moments of each row."""
    depth, height, width = shape
    return depth * (height + 1) * (width + 1)


def prepare_template(
    pixels: Buffer,
    weights: Buffer,
    plan: Buffer,
    work: Buffer,
    centred: Buffer,
    pattern: Buffer,
    facts: Buffer,
    member: int,
    team: int,
) -> None:
    """Fill `centred` for `pixel_norm`, `pattern` for `table_norm` and `facts` for the bounds.

    Sums are taken in the order that the windows' are, so a copy of the template is at exactly 0.
    """
    rows, width, used = plan[DEPTH] * plan[HEIGHT], plan[WIDTH], plan[USED]
    anchor = (plan[ANCHOR_Z] * plan[HEIGHT] + plan[ANCHOR_Y]) * width + plan[ANCHOR_X]
    spread, whole_spread, rest_squared = float64(0), float64(0), float32(0)
    for channel in range(CHANNELS):
        start = channel * rows * width
        first = float64(0)
        if CENTRED:
            first = pixels[start + anchor]
        total, squares = _moments(pixels, start, first, weights, work, rows, width, member, team)
        mean = float64(0)
        if CENTRED:
            mean, spread = add_spread(spread, total, squares, used)
        else:
            spread += squares
        for i in range(member, rows * width, team):
            centred[start + i] = (pixels[start + i] - first) - mean
            if MASKED:
                centred[start + i] *= weights[i]
        if EXACT:
            level, rest = split_mean(int32(total + first * float64(used)), used)
            moved = float64(level) - first
            whole_spread += squares - moved * (total + float64(rest))
            rest_squared += float32(rest) * float32(rest)

    unit, table_unit = float64(1), float32(1)
    if CONTRAST:
        unit = float_unit(spread, used)
        if EXACT:
            table_unit = sqrt(contrast_unit_squared(float32(whole_spread), rest_squared, used))
    if member == 0:
        centred[CHANNELS * rows * width] = unit
        facts[UNIT] = table_unit
        facts[MASS] = float32(sqrt(spread) * sqrt(float64(used * CHANNELS)) / unit)

    for channel in range(CHANNELS):
        # Exact patterns come from the integers themselves, the others from the centred values.
        barrier()
        if EXACT:
            _integrate(pixels, channel * rows * width, plan, work, member, team)
        else:
            _integrate(centred, channel * rows * width, plan, work, member, team)
        _fill_facts(work, plan, facts, channel, unit, member, team)
        if not TAPS:
            _fill_pattern(work, plan, pattern, channel, unit, member, team)


def _moments(
    pixels: Buffer,
    start: int,
    first: float,
    weights: Buffer,
    work: Buffer,
    rows: int,
    width: int,
    member: int,
    team: int,
) -> tuple[float, float]:
    barrier()
    for y in range(member, rows, team):
        total, squares = float64(0), float64(0)
        for i in range(y * width, (y + 1) * width):
            total, squares = add_moments(total, squares, pixels[start + i] - first, weights, i)
        work[2 * y] = total
        work[2 * y + 1] = squares
    barrier()
    total, squares = float64(0), float64(0)
    for y in range(rows):
        total, squares = total + work[2 * y], squares + work[2 * y + 1]
    return total, squares


def _integrate(
    values: Buffer, start: int, plan: Buffer, work: Buffer, member: int, team: int
) -> None:
    """Each slice's integral image: down the columns, then along the rows."""
    height, width = plan[HEIGHT], plan[WIDTH]
    for z in range(plan[DEPTH]):
        top = z * (height + 1) * (width + 1) + 1
        for x in range(member, width, team):
            work[top + x] = float64(0)
        for y in range(height):
            source, above = start + (z * height + y) * width, top + y * (width + 1)
            for x in range(member, width, team):
                work[above + width + 1 + x] = work[above + x] + values[source + x]
    barrier()
    for y in range(member, plan[DEPTH] * (height + 1), team):
        along_row = float64(0)
        work[y * (width + 1)] = along_row
        for i in range(y * (width + 1) + 1, (y + 1) * (width + 1)):
            along_row += work[i]
            work[i] = along_row
    barrier()


def _rectangle(work: Buffer, top: int, bottom: int, left: int, right: int) -> Any:
    lower = work[bottom + right] - work[bottom + left]
    return lower - (work[top + right] - work[top + left])


def _fill_facts(
    work: Buffer, plan: Buffer, facts: Buffer, channel: int, unit: float, member: int, team: int
) -> None:
    height, pitch = plan[HEIGHT], plan[WIDTH] + 1
    for region in range(FIRST_UNION + member, plan[REGION_COUNT], team):
        record = plan[REGIONS] + region * RECORD
        share = float64(plan[record + PIXELS]) / float64(plan[USED])
        total = float64(0)
        for z in range(plan[record + Z0], plan[record + Z1]):
            top, bottom = z * (height + 1) + plan[record + Y0], z * (height + 1) + plan[record + Y1]
            total += _rectangle(
                work, top * pitch, bottom * pitch, plan[record + X0], plan[record + X1]
            )
        if EXACT:
            if CENTRED:
                total -= share * work[(height + 1) * pitch - 1]
        fact = 2 * (channel * plan[REGION_COUNT] + region)
        facts[fact] = float32(total / unit)
        facts[fact + 1] = float32(-share)


def _fill_pattern(
    work: Buffer, plan: Buffer, pattern: Buffer, channel: int, unit: float, member: int, team: int
) -> None:
    height, width = plan[HEIGHT], plan[WIDTH]
    level, fraction, inverse = int32(0), float32(0), float64(1) / unit
    if EXACT:
        if CENTRED:
            level, rest = split_mean(int32(work[(height + 1) * (width + 1) - 1]), plan[USED])
            fraction = mean_fraction(rest, plan[USED])
    for i in range(plan[EDGES_Y], plan[EDGES_Y] + plan[CELLS_Y]):
        top = plan[i]
        for y in range(top + 1 + member, plan[i + 1] + 1, team):
            line = (channel * height + y - 1) * width - 1
            for j in range(plan[EDGES_X], plan[EDGES_X] + plan[CELLS_X]):
                left = plan[j]
                for x in range(left + 1, plan[j + 1] + 1):
                    total = _rectangle(work, top * (width + 1), y * (width + 1), left, x)
                    if EXACT:
                        above = int32(int32(total) - level * (y - top) * (x - left))
                        pattern[line + x] = centred_sum(above, y - top, float32(x - left), fraction)
                    else:
                        pattern[line + x] = float32(total * inverse)
