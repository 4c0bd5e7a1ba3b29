"""From the cheapest bound to the distance itself, for as long as a placement stays in the race."""

from typing import Any

from gpuweyl._kernels.discrepancy.bounds import region_bound
from gpuweyl._kernels.discrepancy.pixel_norm import pixel_norm
from gpuweyl._kernels.discrepancy.plan import (
    IMAGE_PLANE,
    IMAGE_ROW,
    IMAGE_SLICE,
    LEVELS,
    PLANE,
    REGION_COUNT,
    ROW,
)
from gpuweyl._kernels.discrepancy.table_norm import table_norm
from gpuweyl._kernels.discrepancy.variant import (
    CHANNELS,
    EXACT,
    FEW_CELLS,
    TAPS,
    Rounded,
)
from gpuweyl._kernels.discrepancy.windows import MASS, ROUNDING, UNIT, scaling, window_unit
from gpuweyl._kernels.portable import (
    INFINITY,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    first_lanes,
    float32,
    float64,
    select,
)


def cheap_bound(
    sums: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    unit: Lanes,
    first_total: Lanes,
    fine: bool,
) -> Lanes:
    """The first bound in table units or, if `fine`, the second."""
    if FEW_CELLS:
        stage = min(1, plan[LEVELS] - 2) if fine else 0
        zero, never = fill(float32(0)), fill(float32(INFINITY))
        ratio, plane, row = unit / facts[UNIT], plan[PLANE], plan[ROW]
        return float32(
            table_norm(sums, at, plane, row, plan, pattern, scratch, stage, ratio, zero, never)
        )
    else:
        return region_bound(sums, at, plan, facts, unit, first_total, fine)


def bracket(bound: Lanes, inverse_unit: Lanes, margin: Lanes) -> tuple[Lanes, Lanes]:
    """A lower bound on the distance, and a guess that ranks placements.

    The guess errs upwards, so windows too faint to judge do not crowd out the real candidates.
    """
    lower, guess = bound * inverse_unit - margin, bound * inverse_unit + margin
    if not EXACT:  # values beyond float32's range leave NaN
        lower, guess = select(lower > float32(0), lower, float32(0)), min(guess, float32(3e38))
    return lower, guess


def bracket_at(
    sums: Buffer,
    squares: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    scale: float,
    fine: bool,
) -> tuple[Lanes, Lanes]:
    unit, slack, first_total = window_unit(sums, squares, at, plan, scale)
    bound = cheap_bound(sums, at, plan, facts, pattern, scratch, unit, first_total, fine)
    inverse_unit = float32(1) / unit
    return bracket(bound, inverse_unit, slack * inverse_unit)


def widened(limit: float, plan: Buffer, facts: Buffer) -> Any:
    """`limit` plus the rounding errors of a bound that is added up in float32."""
    rounding = float64(2e-6) + float64(1.2e-7) * float64(plan[REGION_COUNT] * CHANNELS)
    return (limit + float64(ROUNDING) * float64(facts[MASS])) * (float64(1) + rounding)


def distance_within(
    image: Buffer,
    pixel_at: int,
    sums: Buffer,
    squares: Buffer,
    at: int,
    count: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    centred: Buffer,
    weights: Buffer,
    table_scratch: Buffer,
    pixel_scratch: Buffer,
    scale: float,
    limit: float,
    hopeful: bool,
) -> Lanes:
    """The distance where it is at most `limit`, and infinity elsewhere.

    `hopeful` skips the middle bounds, which only add work where the placement will pass them.
    """
    beaten, reach = fill(float64(INFINITY)), widened(limit, plan, facts)
    unit, slack, first_total = window_unit(sums, squares, at, plan, scale)
    ratio, unit = scaling(unit, facts)
    ceiling = select(first_lanes(count), unit * float32(reach) + slack, float32(-1))
    cell_sums = region_bound(sums, at, plan, facts, unit, first_total, True)
    ceiling = select(cell_sums > ceiling, float32(-1), ceiling)
    if all_lanes(ceiling < float32(0)):
        return beaten

    distance = beaten
    if not TAPS:
        plane, row = plan[PLANE], plan[ROW]
        for stage in range(plan[LEVELS] - 1 if hopeful else 0, plan[LEVELS]):
            norm = table_norm(
                sums, at, plane, row, plan, pattern, table_scratch, stage, ratio, cell_sums, ceiling
            )
            ceiling = select(float32(norm) > ceiling, float32(-1), ceiling)
            if all_lanes(ceiling < float32(0)):
                return beaten
            distance = table_distance(norm, unit)
    if not EXACT:
        limits = select(ceiling < float32(0), float64(-1), reach)
        distance = pixel_distance(
            image, pixel_at, count, plan, centred, weights, pixel_scratch, limits
        )
    return select((ceiling < float32(0)) | (distance > limit), beaten, distance)


def table_distance(norm: Lanes, unit: Lanes) -> Lanes:
    return float64(Rounded(Rounded(norm) / Rounded(unit)))


def pixel_distance(
    image: Buffer,
    at: int,
    count: int,
    plan: Buffer,
    centred: Buffer,
    weights: Buffer,
    scratch: Buffer,
    limits: Lanes,
) -> Lanes:
    plane, slice_, row = plan[IMAGE_PLANE], plan[IMAGE_SLICE], plan[IMAGE_ROW]
    norm = pixel_norm(image, at, plane, slice_, row, count, plan, centred, weights, scratch, limits)
    return float64(Rounded(norm))


def exact_table_distance(
    sums: Buffer,
    at: int,
    plane: int,
    row: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    unit: Lanes,
) -> Lanes:
    """The distance with no limit, from an integral image that may be a tile in shared memory."""
    ratio, unit = scaling(unit, facts)
    stage, zero, never = plan[LEVELS] - 1, fill(float32(0)), fill(float32(INFINITY))
    norm = table_norm(sums, at, plane, row, plan, pattern, scratch, stage, ratio, zero, never)
    return table_distance(norm, unit)


def template_norm(
    blank_image: Buffer,
    blank_sums: Buffer,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    centred: Buffer,
    weights: Buffer,
    table_scratch: Buffer,
    pixel_scratch: Buffer,
) -> Lanes:
    """The distance of a window of zeros: one blank row, repeated by strides of 0."""
    if EXACT:
        unit = fill(facts[UNIT])
        return exact_table_distance(blank_sums, 0, 0, 0, plan, facts, pattern, table_scratch, unit)
    else:
        never = fill(float64(INFINITY))
        norm = pixel_norm(blank_image, 0, 0, 0, 0, 1, plan, centred, weights, pixel_scratch, never)
        return float64(Rounded(norm))
