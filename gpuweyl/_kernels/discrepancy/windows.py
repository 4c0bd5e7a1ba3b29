"""The integral images' entries, and what they tell of a whole window.

Integral images are unsigned and wrap. Every difference that is used fits a signed integer, so it
is exact and depends on the window's pixels alone, never on where the window lies.

Bounds are in *table units*: a distance times the window's `unit`. That saves dividing.
"""

from gpuweyl._kernels.discrepancy.plan import (
    BOX_REGION,
    DEPTH,
    FIRST_TAP,
    HEIGHT,
    LAST_TAP,
    MASK_REGION,
    PLANE,
    RECORD,
    REGIONS,
    ROW,
    USED,
    WIDTH,
    X0,
    X1,
    Y0,
    Y1,
)
from gpuweyl._kernels.discrepancy.variant import (
    CHANNELS,
    CONTRAST,
    MASKED,
    QUANTISED,
    TAPS,
    VOLUME,
    Spread,
    Square,
)
from gpuweyl._kernels.portable import (
    Buffer,
    Lanes,
    fill,
    first_lanes,
    float32,
    float64,
    floor,
    int32,
    int64,
    inverse_sqrt,
    load,
    load_first,
    minus_product,
    select,
    sqrt,
)

# A template's `facts`: these two, then (sum, minus its share of the pixels) by channel and region.
UNIT, MASS = 0, 1

# A flat window counts as zeros whatever its unit. A huge power of two rounds nothing, and
# makes the slack vanish beside it.
FLAT = 2.0**56
# Quantising moves a pixel by under 3/4 of a level, and so the deviation too; marking changes
# adds at most 1 to the deviation.
_QUANTISATION = 2.5
ROUNDING = 1e-6


def level_at(image: Buffer, at: int, count: int, offset: float, scale: float) -> Lanes:
    """What a pixel adds to its channel's integral image."""
    pixel = load_first(image, at, count)
    if QUANTISED:
        return int32((float64(pixel) - offset) * scale + float64(0.5))
    else:
        return int32(pixel)


def square_at(
    image: Buffer,
    at: int,
    count: int,
    level: Lanes,
    plane: int,
    down: int,
    behind: int,
    offset: float,
    scale: float,
) -> Lanes:
    """What a pixel adds to the integral image of squares, given its first channel's level.

    A quantised pixel adds 1 more if it differs from the next along any axis. That tells truly
    flat windows from those that only quantise to flat. Its row has `count - 1` more pixels, and
    a stride is 0 where there is no next.
    """
    total = fill(Square(0))
    for channel in range(CHANNELS):
        here = at + channel * plane
        if channel > 0:
            level = level_at(image, here, count, offset, scale)
        total += Square(int64(level) * int64(level))
        if QUANTISED:
            pixel, right = load_first(image, here, count), min(count - 1, 1)
            differs = pixel != load_first(image, here + right, count - right)
            differs = differs & first_lanes(count - 1)
            differs = differs | (pixel != load_first(image, here + down, count))
            if VOLUME:
                differs = differs | (pixel != load_first(image, here + behind, count))
            total += select(differs, Square(1), Square(0))
    return total


def box_sum(table: Buffer, at: int, down: int, across: int) -> Lanes:
    lower = load(table, at + down + across) - load(table, at + down)
    return lower - (load(table, at + across) - load(table, at))


def region_sum(table: Buffer, at: int, plan: Buffer, region: int) -> Lanes:
    record = plan[REGIONS] + region * RECORD
    total = load(table, at) - load(table, at)
    for tap in range(plan[record + FIRST_TAP], plan[record + LAST_TAP], 2):
        total += load(table, at + plan[tap]) - load(table, at + plan[tap + 1])
    return total


def any_region_sum(table: Buffer, at: int, plan: Buffer, region: int) -> Lanes:
    if TAPS:
        return region_sum(table, at, plan, region)
    else:
        record = plan[REGIONS] + region * RECORD
        y, x = plan[record + Y0], plan[record + X0]
        down, across = (plan[record + Y1] - y) * plan[ROW], plan[record + X1] - x
        return box_sum(table, at + y * plan[ROW] + x, down, across)


def window_sum(table: Buffer, at: int, plan: Buffer) -> Lanes:
    if TAPS:
        return region_sum(table, at, plan, MASK_REGION)
    else:
        return box_sum(table, at, plan[HEIGHT] * plan[ROW], plan[WIDTH])


def split_mean(total: Lanes, used: int) -> tuple[Lanes, Lanes]:
    """A sum as `level * used + rest`. Taking the level off in integers leaves nothing to cancel."""
    level = int32(floor(minus_product(float32(0.5), float32(total), float32(-1) / float32(used))))
    return level, int32(total - level * used)


def contrast_unit_squared(spread: Lanes, rest_squared: Lanes, used: int) -> Lanes:
    """(Deviation × pixel count)², from the sum of squares about the integer levels."""
    about_mean = minus_product(spread, rest_squared, float32(1) / float32(used))
    return about_mean * (float32(used) / float32(CHANNELS))


def window_moments(
    sums: Buffer, squares: Buffer, at: int, plan: Buffer
) -> tuple[Lanes, Lanes, Lanes]:
    """The window's squared unit for "contrast", its slack, and its first channel's sum.

    The slack is the most by which rounding and quantising can put a bound off, in table units.
    """
    used = plan[USED]
    first_total = int32(window_sum(sums, at, plan))
    level, rest = split_mean(first_total, used)
    magnitude, rest_squared = abs(float32(first_total)), float32(rest) * float32(rest)
    at_level = Square(level) * Square(first_total + rest)
    for channel in range(1, CHANNELS):
        total = int32(window_sum(sums, at + channel * plan[PLANE], plan))
        level, rest = split_mean(total, used)
        magnitude += abs(float32(total))
        rest_squared += float32(rest) * float32(rest)
        at_level += Square(level) * Square(total + rest)

    unit_squared = magnitude
    if CONTRAST:
        spread = window_sum(squares, at, plan) - at_level
        if MASKED:
            if QUANTISED:
                spread = select(spread == Square(0), _box_varies(sums, squares, at, plan), spread)
        unit_squared = contrast_unit_squared(float32(Spread(spread)), rest_squared, used)
        unit_squared = select(spread == Square(0), float32(FLAT**2), unit_squared)

    per_value = float32(ROUNDING)
    if QUANTISED:
        per_value = float32(_QUANTISATION)
    slack = minus_product(per_value * float32(used * CHANNELS), magnitude, float32(-ROUNDING))
    return unit_squared, slack, float32(first_total)


def rough_gain(unit_squared: Lanes, scale: float) -> Lanes:
    """1 / unit, near enough for bounds."""
    if CONTRAST:
        return inverse_sqrt(unit_squared)
    else:
        return fill(float32(float64(1) / scale))


def scaling(unit_squared: Lanes, scale: float, facts: Buffer) -> tuple[Lanes, Lanes]:
    """The factor from a template's sums to the window's, and the window's unit."""
    unit = fill(float32(scale))
    if CONTRAST:
        flat = unit_squared == float32(FLAT**2)
        unit = select(flat, facts[UNIT] * float32(FLAT), sqrt(unit_squared))
    return unit / facts[UNIT], unit


def _box_varies(sums: Buffer, squares: Buffer, at: int, plan: Buffer) -> Lanes:
    """1 unless the whole box is flat. Changes cannot be seen across a mask's gaps."""
    pixels = plan[DEPTH] * plan[HEIGHT] * plan[WIDTH]
    spread = region_sum(squares, at, plan, BOX_REGION)
    for channel in range(CHANNELS):
        total = int32(region_sum(sums, at + channel * plan[PLANE], plan, BOX_REGION))
        level, rest = split_mean(total, pixels)
        spread -= Square(level) * Square(total + rest)
    return min(spread, Square(1))
