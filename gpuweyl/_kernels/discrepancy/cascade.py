"""From the cheapest bound to the distance itself, for as long as a placement stays in the race."""

from typing import Any

from gpuweyl._kernels.discrepancy.bounds import quarter_bound, region_bound
from gpuweyl._kernels.discrepancy.pixel_norm import pixel_norm
from gpuweyl._kernels.discrepancy.plan import (
    CELLS_X,
    CELLS_Y,
    CELLS_Z,
    FIRST_CELL,
    FIRST_QUARTER,
    IMAGE_PLANE,
    IMAGE_ROW,
    IMAGE_SLICE,
    LEVELS,
    PLANE,
    ROW,
    USED,
)
from gpuweyl._kernels.discrepancy.table_norm import table_norm
from gpuweyl._kernels.discrepancy.variant import (
    CHANNELS,
    EXACT,
    FEW_CELLS,
    ROUGH,
    TAPS,
    Rounded,
)
from gpuweyl._kernels.discrepancy.windows import (
    FLAT,
    MASS,
    ROUNDING,
    UNIT,
    rough_gain,
    scaling,
    window_moments,
)
from gpuweyl._kernels.portable import (
    INFINITY,
    KEEPS_ROWS,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    first_lanes,
    float32,
    float64,
    select,
    sqrt,
)

_ROUGHNESS = 2e-5  # the likely error allowed in a probed map, as a share of the template's mass


def rough_window(
    sums: Buffer, squares: Buffer, at: int, plan: Buffer, scale: float
) -> tuple[Lanes, Lanes, Lanes]:
    """What `bracket` needs to know of a window, whatever the template."""
    unit_squared, slack, first_total = window_moments(sums, squares, at, plan)
    gain = rough_gain(unit_squared, scale)
    return gain, first_total * gain, slack * gain


def bracket(
    sums: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    gain: Lanes,
    first_whole: Lanes,
    margin: Lanes,
    fine: bool,
) -> tuple[Lanes, Lanes]:
    """The first lower bound on the distance or, if `fine`, the second; and a guess at it.

    The guess errs upwards, so windows too faint to judge do not crowd out the real candidates.
    """
    if FEW_CELLS:
        stage = min(1, plan[LEVELS] - 2) if fine else 0
        zero, never = fill(float32(0)), fill(float32(INFINITY))
        ratio, plane, row = float32(1) / (gain * facts[UNIT]), plan[PLANE], plan[ROW]
        norm = table_norm(
            sums, at, plane, row, plan, pattern, scratch, stage, ratio, zero, never, False
        )
        bound = float32(norm) * gain
    else:
        bound = region_bound(sums, at, plan, facts, gain, first_whole, fine)
    return around(bound, margin)


def around(bound: Lanes, margin: Lanes) -> tuple[Lanes, Lanes]:
    guess = bound + margin
    if not EXACT:
        guess = min(guess, float32(3e38))
    return _finite(bound - margin), guess


def _finite(bound: Lanes) -> Lanes:
    """Values beyond float32's range leave infinity or NaN, and so bound nothing."""
    if EXACT:
        return bound
    else:
        return select(bound < float32(INFINITY), bound, float32(0))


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
    gain, first_whole, margin = rough_window(sums, squares, at, plan, scale)
    return bracket(sums, at, plan, facts, pattern, scratch, gain, first_whole, margin, fine)


def widened(limit: float, plan: Buffer, facts: Buffer) -> Any:
    """`limit` plus the rounding errors of a bound that is added up in float32."""
    rounding = float64(2e-6) + float64(1.2e-7) * float64(3 * plan[FIRST_QUARTER] * CHANNELS)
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
    wanted: Lanes,
    hopeful: bool,
) -> tuple[Lanes, bool]:
    """The distance where it is `wanted` and at most `limit`, and infinity elsewhere; and whether
    the coarse probes were in vain.

    `hopeful` skips the coarse probes, which only add work where the placement will pass them.
    """
    beaten, reach = fill(float64(INFINITY)), widened(limit, plan, facts)
    unit_squared, slack, first_total = window_moments(sums, squares, at, plan)
    ratio, unit = scaling(unit_squared, scale, facts)
    gain = float32(1) / unit
    allowed = select(wanted, slack * gain + float32(reach), float32(-1))
    cell_sums = _finite(region_bound(sums, at, plan, facts, gain, first_total * gain, True))
    allowed = select(cell_sums > allowed, float32(-1), allowed)
    unseen, refining = cell_sums, False
    if not TAPS:
        if not FEW_CELLS:
            if not all_lanes(allowed < float32(0)):
                quarters = _finite(
                    quarter_bound(
                        sums, at, plan, facts, table_scratch, gain, unit, cell_sums, allowed
                    )
                )
                allowed = select(quarters > allowed, float32(-1), allowed)
                if KEEPS_ROWS:
                    unseen, refining = quarters, True
    if all_lanes(allowed < float32(0)):
        return beaten, False

    # From here on in table units, with -1 in the lanes that are out.
    ceiling = select(allowed < float32(0), float32(-1), allowed * unit)
    distance, unseen = beaten, _finite(unseen * unit)
    if not TAPS:
        plane, row = plan[PLANE], plan[ROW]
        first_stage = plan[LEVELS] - 1 if hopeful else 0
        for stage in range(first_stage, plan[LEVELS]):
            norm = table_norm(
                sums,
                at,
                plane,
                row,
                plan,
                pattern,
                table_scratch,
                stage,
                ratio,
                unseen,
                ceiling,
                refining,
            )
            ceiling = select(float32(norm) > ceiling, float32(-1), ceiling)
            if all_lanes(ceiling < float32(0)):
                return beaten, stage == plan[LEVELS] - 1
            distance = table_distance(norm, unit)
            if refining:
                unseen = _finite(float32(norm))
    if not EXACT:
        limits = select(ceiling < float32(0), float64(-1), reach)
        unseen = max(cell_sums - slack * gain, float32(0))
        # Where cells are few, their bound was from boxes inside them, which exceed their sums.
        if plan[FIRST_QUARTER] - plan[FIRST_CELL] > plan[CELLS_Z] * plan[CELLS_Y] * plan[CELLS_X]:
            unseen = fill(float32(0))
        distance = pixel_distance(
            image, pixel_at, count, plan, centred, weights, pixel_scratch, float64(unseen), limits
        )
    return select((ceiling < float32(0)) | (distance > limit), beaten, distance), True


def distance_anywhere(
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
) -> Lanes:
    """The distance with no limit."""
    never = fill(float64(INFINITY))
    if EXACT:
        return _from_tables(sums, squares, at, plan, facts, pattern, table_scratch, scale)[0]
    else:
        distance = never
        if ROUGH:
            distance, gain = _from_tables(
                sums, squares, at, plan, facts, pattern, table_scratch, scale
            )
            # Rounding errors add up like a random walk in each cell.
            error = sqrt(float32(plan[USED]) * float32(CHANNELS * plan[CELLS_Y] * plan[CELLS_X]))
            distance = select(error * gain < facts[MASS] * float32(_ROUGHNESS), distance, never)
            if all_lanes(select(first_lanes(count), distance, float64(0)) < never):
                return distance
        summed = pixel_distance(
            image, pixel_at, count, plan, centred, weights, pixel_scratch, fill(float64(0)), never
        )
        return select(distance < never, distance, summed)


def _from_tables(
    sums: Buffer,
    squares: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    scale: float,
) -> tuple[Lanes, Lanes]:
    unit_squared, _slack, _total = window_moments(sums, squares, at, plan)
    plane, row = plan[PLANE], plan[ROW]
    distance = exact_table_distance(
        sums, at, plane, row, plan, facts, pattern, scratch, unit_squared, scale
    )
    return distance, rough_gain(unit_squared, scale)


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
    unseen: Lanes,
    limits: Lanes,
) -> Lanes:
    plane, slice_, row = plan[IMAGE_PLANE], plan[IMAGE_SLICE], plan[IMAGE_ROW]
    norm = pixel_norm(
        image, at, plane, slice_, row, count, plan, centred, weights, scratch, unseen, limits
    )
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
    unit_squared: Lanes,
    scale: float,
) -> Lanes:
    """The distance with no limit, from an integral image that may be a tile in shared memory."""
    ratio, unit = scaling(unit_squared, scale, facts)
    stage, zero, never = plan[LEVELS] - 1, fill(float32(0)), fill(float32(INFINITY))
    norm = table_norm(
        sums, at, plane, row, plan, pattern, scratch, stage, ratio, zero, never, False
    )
    return table_distance(norm, unit)


def template_norm(
    blank: Buffer,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    centred: Buffer,
    weights: Buffer,
    table_scratch: Buffer,
    pixel_scratch: Buffer,
) -> Lanes:
    """The distance of a window of zeros: one row of sums or pixels, repeated by strides of 0."""
    if EXACT:
        flat = fill(float32(FLAT**2))
        return exact_table_distance(
            blank, 0, 0, 0, plan, facts, pattern, table_scratch, flat, float64(1)
        )
    else:
        zero, never = fill(float64(0)), fill(float64(INFINITY))
        norm = pixel_norm(blank, 0, 0, 0, 0, 1, plan, centred, weights, pixel_scratch, zero, never)
        return float64(Rounded(norm))
