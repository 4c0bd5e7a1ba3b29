"""A window's distance, or a bound on it, read from the integral image at a grid of probes.

Let P be a cell's residual summed from its top-left corner. The sums from the other corners are
P's last column less P, P's last row less P, and both. So the extremes of P and of (last row - P)
along each row give all four corners' extremes.
"""

from gpuweyl._kernels.discrepancy.plan import (
    CELLS_X,
    CELLS_Y,
    EDGES_X,
    EDGES_Y,
    HEIGHT,
    STEPS,
    USED,
    WIDTH,
)
from gpuweyl._kernels.discrepancy.variant import CENTRED, CHANNELS, CORNER, WHOLE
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
    store,
    uint32,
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
) -> Lanes:
    """The sum of the cells' norms, in table units, with the probe step of `stage`.

    `pattern` holds the template's sums from each cell's corner, which `ratio` scales to the
    window. `unseen` is the sum of the sizes of the cells' sums, or less. Once every lane is sure
    to exceed `ceiling`, the result is merely some value above it.
    """
    height, width = plan[HEIGHT], plan[WIDTH]
    step_y, step_x = plan[plan[STEPS] + 2 * stage], plan[plan[STEPS] + 2 * stage + 1]
    norm = fill(pattern[0]) - fill(pattern[0])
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
                unseen = max(unseen - abs(float32(cell_sum)), float32(0))
                if all_lanes(float32(norm) + unseen > ceiling):
                    return norm + _as_sum(unseen)
    return norm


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
    found = centred_sum(int32(above_level), y, x, fraction)
    if WHOLE:
        return expected - found  # this way round the template is a plain broadcast operand
    else:
        return minus_product(found, ratio, expected)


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
    A row's `skip` is what lies left of the cell plus the window's level over the box so far.
    """
    start, top_end = load(sums, at), load(sums, at + width)
    per_row, per_step = uint32(level * width), uint32(level * step_x)
    full, stride = float32(width), float32(step_x)

    # The last row, z. Its extremes also stand for the first row as the lower corners see it.
    at_z, origin_z = at + height * row, origin + height * pitch
    left_z, gain_z = load(sums, at_z) - start, per_step * uint32(height)
    found_z = load(sums, at_z + width) - top_end - left_z - per_row * uint32(height)
    total = _residual(found_z, pattern[origin_z + width], height, full, fraction, ratio)
    zero = total - total
    high, low = max(total, zero), min(total, zero)
    skip_z, column, slot = left_z, fill(float32(0)), 0
    for x in range(step_x, width, step_x):
        skip_z, column = skip_z + gain_z, column + stride
        found_z = load(sums, at_z + x) - load(sums, at + x) - skip_z
        last = _residual(found_z, pattern[origin_z + x], height, column, fraction, ratio)
        high, low = max(high, last), min(low, last)
        if KEEPS_ROWS:
            store(scratch, slot, last)
            slot += LANES
    top_left_high, top_left_low, top_right_high, top_right_low = (
        high,
        low,
        total - low,
        total - high,
    )
    low_left_high, low_left_low, low_right_high, low_right_low = (
        high,
        low,
        total - low,
        total - high,
    )

    # A register tile of rows a and b, which share the loads of the first and last rows.
    for y_a in range(step_y, height, 2 * step_y):
        y_b = min(y_a + step_y, height)
        at_a, at_b = at + y_a * row, at + y_b * row
        origin_a, origin_b = origin + y_a * pitch, origin + y_b * pitch
        skip_a, skip_b, skip_z = load(sums, at_a) - start, load(sums, at_b) - start, left_z
        gain_a, gain_b = per_step * uint32(y_a), per_step * uint32(y_b)

        found_a = load(sums, at_a + width) - top_end - skip_a - per_row * uint32(y_a)
        found_b = load(sums, at_b + width) - top_end - skip_b - per_row * uint32(y_b)
        end_a = _residual(found_a, pattern[origin_a + width], y_a, full, fraction, ratio)
        end_b = _residual(found_b, pattern[origin_b + width], y_b, full, fraction, ratio)
        below_a, below_b = total - end_a, total - end_b
        high_a, low_a, high_b, low_b = (
            max(end_a, zero),
            min(end_a, zero),
            max(end_b, zero),
            min(end_b, zero),
        )
        peak_a, dip_a, peak_b, dip_b = (
            max(below_a, zero),
            min(below_a, zero),
            max(below_b, zero),
            min(below_b, zero),
        )

        column, slot = fill(float32(0)), 0
        for x in range(step_x, width, step_x):
            if CENTRED:
                skip_a, skip_b, skip_z = skip_a + gain_a, skip_b + gain_b, skip_z + gain_z
            column += stride
            top = load(sums, at + x)
            found_a = load(sums, at_a + x) - top - skip_a
            found_b = load(sums, at_b + x) - top - skip_b
            sum_a = _residual(found_a, pattern[origin_a + x], y_a, column, fraction, ratio)
            sum_b = _residual(found_b, pattern[origin_b + x], y_b, column, fraction, ratio)
            if KEEPS_ROWS:
                last = load(scratch, slot)
                slot += LANES
            else:
                found_z = load(sums, at_z + x) - top - skip_z
                last = _residual(found_z, pattern[origin_z + x], height, column, fraction, ratio)
            high_a, low_a = max(high_a, sum_a), min(low_a, sum_a)
            high_b, low_b = max(high_b, sum_b), min(low_b, sum_b)
            peak_a, dip_a = max(peak_a, last - sum_a), min(dip_a, last - sum_a)
            peak_b, dip_b = max(peak_b, last - sum_b), min(dip_b, last - sum_b)

        top_left_high = max(top_left_high, max(high_a, high_b))
        top_left_low = min(top_left_low, min(low_a, low_b))
        top_right_high = max(top_right_high, max(end_a - low_a, end_b - low_b))
        top_right_low = min(top_right_low, min(end_a - high_a, end_b - high_b))
        low_left_high = max(low_left_high, max(peak_a, peak_b))
        low_left_low = min(low_left_low, min(dip_a, dip_b))
        low_right_high = max(low_right_high, max(below_a - dip_a, below_b - dip_b))
        low_right_low = min(low_right_low, min(below_a - peak_a, below_b - peak_b))

    top_norm = side_norm(top_left_high, top_left_low, top_right_high, top_right_low)
    low_norm = side_norm(low_left_high, low_left_low, low_right_high, low_right_low)
    return max(top_norm, low_norm), total
