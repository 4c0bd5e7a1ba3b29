"""A window's distance, or a bound on it, read from the integral image at a grid of probes.

Let P be a cell's residual summed from its top-left corner. The sums from the other corners are
P's last column less P, P's last row less P, and both. So the extremes of P and of (last row - P)
along each row give all four corners' extremes.
"""

from typing import Any

from gpuweyl._kernels.discrepancy.plan import (
    CELL_WIDTH,
    CELLS_X,
    CELLS_Y,
    EDGES_X,
    EDGES_Y,
    HEIGHT,
    STEPS,
    USED,
    WIDTH,
)
from gpuweyl._kernels.discrepancy.variant import (
    CENTRED,
    CHANNELS,
    CORNER,
    LAZY,
    REBASED,
    WHOLE,
    Entry,
    Signed,
)
from gpuweyl._kernels.discrepancy.windows import box_sum, split_mean
from gpuweyl._kernels.portable import (
    KEEPS_ROWS,
    LANES,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    float32,
    int32,
    load,
    minus_product,
    opaque,
    store,
)


def table_norm(
    sums: Buffer,
    at: int,
    plane: int,
    row: int,
    plan: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    stage: int,
    ratio: Lanes,
    unseen: Lanes,
    ceiling: Lanes,
    refining: bool,
) -> Lanes:
    """The sum of the cells' norms, in table units, with the probe step of `stage`.

    `pattern` holds the template's sums from each cell's corner, which `ratio` scales to the
    window. `unseen` is the sum of the sizes of the cells' sums, or less. If `refining`, it is the
    sum of the cells' bounds that `scratch` keeps, and their norms replace those. Once every lane
    is sure to exceed `ceiling`, the result is merely some value above it.
    """
    height, width = plan[HEIGHT], plan[WIDTH]
    step_y, step_x = plan[plan[STEPS] + 2 * stage], plan[plan[STEPS] + 2 * stage + 1]
    norm, kept = fill(_as_sum(0)), first_kept(plan)
    level, fraction = fill(int32(0)), fill(float32(0))
    for channel in range(CHANNELS):
        corner = at + channel * plane
        if CENTRED:
            level, rest = split_mean(int32(box_sum(sums, corner, height * row, width)), plan[USED])
            fraction = mean_fraction(rest, plan[USED])
        for i in range(plan[EDGES_Y], plan[EDGES_Y] + plan[CELLS_Y]):
            for j in range(plan[EDGES_X], plan[EDGES_X] + plan[CELLS_X]):
                y, x = plan[i], plan[j]
                cell_norm, cell_sum = _cell_norm(
                    sums,
                    corner + y * row + x,
                    row,
                    pattern,
                    scratch,
                    (channel * height + y - 1) * width + x - 1,
                    width,
                    plan[i + 1] - y,
                    plan[j + 1] - x,
                    step_y,
                    step_x,
                    level,
                    fraction,
                    ratio,
                )
                norm += cell_norm
                seen = abs(float32(cell_sum))
                if KEEPS_ROWS:
                    if refining:
                        seen = float32(load(scratch, kept))
                        store(scratch, kept, cell_norm)
                        kept += LANES
                unseen = max(unseen - seen, float32(0))
                if all_lanes(float32(norm) + unseen > ceiling):
                    return norm + _as_sum(unseen)
    return norm


def first_kept(plan: Buffer) -> Any:
    """Where a bound for each cell follows one row of a cell's sums in a CPU's `scratch`."""
    return plan[CELL_WIDTH] * LANES


def mean_fraction(rest: Lanes, used: int) -> Lanes:
    return float32(rest) * (float32(1) / float32(used))


def centred_sum(above_level: Lanes, y: int, x: Lanes, fraction: Lanes) -> Lanes:
    """A y × x box's sum about the mean. Templates share this, so a copy's residual is exactly 0."""
    if CENTRED:
        return minus_product(float32(above_level), fraction * float32(y), x)
    else:
        return _as_sum(above_level)


def side_norm(left_high: Lanes, left_low: Lanes, right_high: Lanes, right_low: Lanes) -> Lanes:
    """The larger of two corners' norms, from extremes that include the empty sum."""
    if CORNER:
        high = max(left_high, right_high)
        return max(high, (high - high) - min(left_low, right_low))
    else:
        return max(left_high - left_low, right_high - right_low)


def _as_sum(value: Lanes) -> Lanes:
    if WHOLE:
        return int32(value)
    else:
        return float32(value)


def _residual(
    above_level: Lanes, expected: float, y: int, x: Lanes, fraction: Lanes, ratio: Lanes
) -> Lanes:
    found = centred_sum(Signed(above_level), y, x, fraction)
    if WHOLE:
        return expected - found  # this way round the template is a plain broadcast operand
    else:
        return minus_product(found, ratio, expected)


def _top(sums: Buffer, at: int) -> Lanes:
    if REBASED:
        return fill(Entry(0))
    else:
        return load(sums, at)


def _less(value: Lanes, amount: Lanes, one: float) -> Lanes:
    """Float minima and maxima keep a CPU's adders busy, so its multipliers get this to do."""
    if WHOLE:
        return value - amount
    else:
        return minus_product(value, amount, one)


def _off_level(found: Lanes, level: Lanes, y: int, x: Lanes) -> Lanes:
    """Floats multiply the level off, exactly. Adding it up would take a register for each row."""
    if REBASED:
        if CENTRED:
            found = minus_product(found, float32(level) * float32(y), x)
    return found


def _deferred(skip: Lanes, zero: Lanes) -> tuple[Lanes, Lanes]:
    """A row's `skip` as the part to take off each sum, and the part to take off the extremes."""
    if LAZY:
        return skip - skip, zero - Signed(skip)
    else:
        return skip, zero


def _cell_norm(
    sums: Buffer,
    at: int,
    row: int,
    pattern: Buffer,
    scratch: Buffer,
    origin: int,
    pitch: int,
    height: int,
    width: int,
    step_y: int,
    step_x: int,
    level: Lanes,
    fraction: Lanes,
    ratio: Lanes,
) -> tuple[Lanes, Lanes]:
    """The norm and the sum of one cell's residual.

    `pattern[origin + y * pitch + x]` is the template's sum over the cell's first y × x pixels.
    A row's `skip` is what lies left of the cell, plus the window's level over the box so far.
    `high` and `low` are the extremes of the sums from above, `peak` and `dip` of those from below.
    """
    start, top_end = _top(sums, at), _top(sums, at + width)
    per_row, per_step = Entry(level * width), Entry(level * step_x)
    full, stride, one = float32(width), float32(step_x), float32(opaque(1))

    # The last row, z. Its extremes also stand for the first row as the lower corners see it.
    at_z, origin_z = at + height * row, origin + height * pitch
    left_z, gain_z = load(sums, at_z) - start, per_step * Entry(height)
    found_z = load(sums, at_z + width) - top_end - left_z - per_row * Entry(height)
    total = _residual(found_z, pattern[origin_z + width], height, full, fraction, ratio)
    zero = fill(_as_sum(0))
    high, low = max(total, zero), min(total, zero)
    skip_z, column, slot = left_z, fill(float32(0)), 0
    for x in range(step_x, width, step_x):
        skip_z, column = skip_z + gain_z, column + stride
        found_z = load(sums, at_z + x) - _top(sums, at + x) - skip_z
        last = _residual(found_z, pattern[origin_z + x], height, column, fraction, ratio)
        high, low = max(high, last), min(low, last)
        if KEEPS_ROWS:
            store(scratch, slot, last)
            slot = opaque(slot + LANES)
    left_high, left_low, right_high, right_low = high, low, total - low, total - high
    left_peak, left_dip, right_peak, right_dip = left_high, left_low, right_high, right_low

    # A register tile of rows a and b, which share the loads of the first and last rows. Centring
    # both overfills AVX2's registers, so there nothing reads row b and the compiler drops it.
    paired = LANES != 8 or not CENTRED
    for y_a in range(step_y, height, 2 * step_y if paired else step_y):
        y_b = min(y_a + step_y, height)
        at_a, at_b = at + y_a * row, at + y_b * row
        origin_a, origin_b = origin + y_a * pitch, origin + y_b * pitch
        skip_a, skip_b, skip_z = load(sums, at_a) - start, load(sums, at_b) - start, left_z
        gain_a, gain_b = per_step * Entry(y_a), per_step * Entry(y_b)
        found_a = load(sums, at_a + width) - top_end - skip_a - per_row * Entry(y_a)
        found_b = load(sums, at_b + width) - top_end - skip_b - per_row * Entry(y_b)
        end_a = _residual(found_a, pattern[origin_a + width], y_a, full, fraction, ratio)
        end_b = _residual(found_b, pattern[origin_b + width], y_b, full, fraction, ratio)

        skip_a, base_a = _deferred(skip_a, zero)
        skip_b, base_b = _deferred(skip_b, zero)
        under_a, under_b = zero - base_a, zero - base_b
        high_a, low_a, peak_a, dip_a = base_a, base_a, under_a, under_a
        high_b, low_b, peak_b, dip_b = base_b, base_b, under_b, under_b
        column, slot = fill(float32(0)), 0
        for x in range(step_x, width, step_x):
            if CENTRED:
                if not REBASED:
                    skip_a, skip_b, skip_z = skip_a + gain_a, skip_b + gain_b, skip_z + gain_z
            column += stride
            top = _top(sums, at + x)
            found_a = _off_level(load(sums, at_a + x) - top - skip_a, level, y_a, column)
            found_b = _off_level(load(sums, at_b + x) - top - skip_b, level, y_b, column)
            sum_a = _residual(found_a, pattern[origin_a + x], y_a, column, fraction, ratio)
            sum_b = _residual(found_b, pattern[origin_b + x], y_b, column, fraction, ratio)
            if KEEPS_ROWS:
                last = load(scratch, slot)
                slot = opaque(slot + LANES)
            else:
                found_z = load(sums, at_z + x) - top - skip_z
                last = _residual(found_z, pattern[origin_z + x], height, column, fraction, ratio)
            high_a, low_a = max(high_a, sum_a), min(low_a, sum_a)
            high_b, low_b = max(high_b, sum_b), min(low_b, sum_b)
            sum_a, sum_b = _less(last, sum_a, one), _less(last, sum_b, one)
            peak_a, dip_a = max(peak_a, sum_a), min(dip_a, sum_a)
            peak_b, dip_b = max(peak_b, sum_b), min(dip_b, sum_b)

        below_a, below_b = total - end_a, total - end_b
        high_a, low_a = max(high_a - base_a, end_a), min(low_a - base_a, end_a)
        high_b, low_b = max(high_b - base_b, end_b), min(low_b - base_b, end_b)
        peak_a, dip_a = max(peak_a - under_a, below_a), min(dip_a - under_a, below_a)
        peak_b, dip_b = max(peak_b - under_b, below_b), min(dip_b - under_b, below_b)
        if not paired:
            high_b, low_b, end_b = high_a, low_a, end_a
            peak_b, dip_b, below_b = peak_a, dip_a, below_a
        left_high = max(left_high, max(high_a, high_b))
        left_low = min(left_low, min(low_a, low_b))
        right_high = max(right_high, max(end_a - low_a, end_b - low_b))
        right_low = min(right_low, min(end_a - high_a, end_b - high_b))
        left_peak = max(left_peak, max(peak_a, peak_b))
        left_dip = min(left_dip, min(dip_a, dip_b))
        right_peak = max(right_peak, max(below_a - dip_a, below_b - dip_b))
        right_dip = min(right_dip, min(below_a - peak_a, below_b - peak_b))

    from_above = side_norm(left_high, left_low, right_high, right_low)
    return max(from_above, side_norm(left_peak, left_dip, right_peak, right_dip)), total
