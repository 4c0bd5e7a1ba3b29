"""Lower bounds on a window's distance from the sums of its residual over regions.

A cell's norm is at least the size of its sum, and so the norms of a union of cells add up to at
least the size of the union's sum.
"""

from gpuweyl._kernels.discrepancy.plan import (
    CELLS_X,
    CELLS_Y,
    EDGES_X,
    EDGES_Y,
    ENDS_GROUP,
    FIRST_CELL,
    FIRST_QUARTER,
    FIRST_UNION,
    PLANE,
    RECORD,
    REGION_COUNT,
    REGIONS,
    ROW,
    UNION_EDGES_X,
    UNION_EDGES_Y,
    UNIONS_X,
    UNIONS_Y,
    middle,
)
from gpuweyl._kernels.discrepancy.table_norm import first_kept, side_norm
from gpuweyl._kernels.discrepancy.variant import CENTRED, CHANNELS, SQUARE_UNIONS, TAPS
from gpuweyl._kernels.discrepancy.windows import any_region_sum, region_sum, window_sum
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
)


def region_bound(
    sums: Buffer, at: int, plan: Buffer, facts: Buffer, gain: Lanes, first_whole: Lanes, fine: bool
) -> Lanes:
    """The bound from the cells if `fine`, and otherwise from their few unions.

    `first_whole` is the first channel's sum over the whole window, times `gain`.
    """
    bound = fill(float32(0))
    for channel in range(CHANNELS):
        corner = at + channel * plan[PLANE]
        whole = first_whole
        if channel > 0:
            whole = float32(int32(window_sum(sums, corner, plan))) * gain
        fact = 2 * channel * plan[REGION_COUNT]
        if TAPS:
            bound += _listed_regions(sums, corner, plan, facts, fact, gain, whole, fine)
        else:
            bound += _grid_regions(sums, corner, plan, facts, fact, gain, whole, fine)
    return bound


def keep_unions(
    sums: Buffer, at: int, plan: Buffer, facts: Buffer, gain: Lanes, kept: Buffer, slot: int
) -> None:
    """Store a window's side of the first bound, for `kept_bound` to compare with many templates."""
    for channel in range(CHANNELS):
        corner = at + channel * plan[PLANE]
        whole = float32(int32(window_sum(sums, corner, plan))) * gain
        for region in range(FIRST_UNION, plan[FIRST_CELL]):
            value = float32(int32(any_region_sum(sums, corner, plan, region))) * gain
            if CENTRED:
                value += whole * facts[2 * region + 1]
            store(kept, slot, value)
            slot += LANES


def kept_bound(plan: Buffer, facts: Buffer, kept: Buffer, slot: int) -> Lanes:
    count = plan[FIRST_CELL] - FIRST_UNION
    if SQUARE_UNIONS:
        if not TAPS:
            count = 9
    bound = fill(float32(0))
    for channel in range(CHANNELS):
        for i in range(count):
            expected = facts[2 * (channel * plan[REGION_COUNT] + FIRST_UNION + i)]
            bound += abs(load(kept, slot + (channel * count + i) * LANES) - expected)
    return bound


def quarter_bound(
    sums: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    scratch: Buffer,
    gain: Lanes,
    unit: Lanes,
    unseen: Lanes,
    allowed: Lanes,
) -> Lanes:
    """The sum of the cells' norms as 2 × 2 arrays, or once all lanes exceed `allowed`, a part.

    `unseen` is the bound from the cells' sums. This is `table_norm` at its coarsest step, spelt
    out because so small a loop would be mostly overhead. A CPU keeps each cell's norm for it.
    """
    bound, zero, row, kept = unseen, fill(float32(0)), plan[ROW], first_kept(plan)
    for channel in range(CHANNELS):
        corner = at + channel * plan[PLANE]
        whole = float32(int32(window_sum(sums, corner, plan))) * gain
        fact = 2 * (channel * plan[REGION_COUNT] + plan[FIRST_QUARTER])
        for i in range(plan[EDGES_Y], plan[EDGES_Y] + plan[CELLS_Y]):
            top, bottom = corner + plan[i] * row, corner + plan[i + 1] * row
            between = corner + middle(plan[i], plan[i + 1]) * row
            upper_left, lower_left = _bands(sums, top, between, bottom, 0)
            for j in range(plan[EDGES_X], plan[EDGES_X] + plan[CELLS_X]):
                upper, lower = _bands(sums, top, between, bottom, middle(plan[j], plan[j + 1]))
                upper_right, lower_right = _bands(sums, top, between, bottom, plan[j + 1])
                a = _residual(upper - upper_left, facts, fact, gain, whole)
                b = _residual(upper_right - upper, facts, fact + 2, gain, whole)
                c = _residual(lower - lower_left, facts, fact + 4, gain, whole)
                d = _residual(lower_right - lower, facts, fact + 6, gain, whole)
                total = (a + b) + (c + d)
                high, low = max(total, zero), min(total, zero)
                above = _side(a, b, a + b, a + c, b + d, high, low)
                norm = max(above, _side(c, d, c + d, a + c, b + d, high, low))
                bound += norm - abs(total)
                if KEEPS_ROWS:
                    store(scratch, kept, norm * unit)
                    kept += LANES
                upper_left, lower_left, fact = upper_right, lower_right, fact + 8
            if all_lanes(bound > allowed):
                return bound
    return bound


def _bands(sums: Buffer, top: int, between: int, bottom: int, x: int) -> tuple[Lanes, Lanes]:
    shared = load(sums, between + x)
    return shared - load(sums, top + x), load(sums, bottom + x) - shared


def _side(
    left: Lanes,
    right: Lanes,
    both: Lanes,
    left_half: Lanes,
    right_half: Lanes,
    high: Lanes,
    low: Lanes,
) -> Lanes:
    high, low = max(high, both), min(low, both)
    return side_norm(
        max(high, max(left, left_half)),
        min(low, min(left, left_half)),
        max(high, max(right, right_half)),
        min(low, min(right, right_half)),
    )


def _residual(region: Lanes, facts: Buffer, fact: int, gain: Lanes, whole: Lanes) -> Lanes:
    residual = minus_product(facts[fact], float32(int32(region)), gain)
    if CENTRED:
        residual = minus_product(residual, whole, facts[fact + 1])
    return residual


def _grid_regions(
    sums: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    fact: int,
    gain: Lanes,
    whole: Lanes,
    fine: bool,
) -> Lanes:
    rows, columns = plan[UNIONS_Y], plan[UNIONS_X]
    if SQUARE_UNIONS:
        rows, columns = 3, 3
    edges_y, edges_x, region = plan[UNION_EDGES_Y], plan[UNION_EDGES_X], FIRST_UNION
    if fine:
        rows, columns = plan[CELLS_Y], plan[CELLS_X]
        edges_y, edges_x, region = plan[EDGES_Y], plan[EDGES_X], plan[FIRST_CELL]
    bound = fill(float32(0))
    for i in range(rows):
        top = at + plan[edges_y + i] * plan[ROW]
        bottom = at + plan[edges_y + i + 1] * plan[ROW]
        left = load(sums, bottom) - load(sums, top)
        along_row = fill(float32(0))
        for j in range(columns):
            x = plan[edges_x + j + 1]
            right = load(sums, bottom + x) - load(sums, top + x)
            along_row += abs(_residual(right - left, facts, fact + 2 * region, gain, whole))
            left = right
            region += 1
        bound += along_row
    return bound


def _listed_regions(
    sums: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    fact: int,
    gain: Lanes,
    whole: Lanes,
    fine: bool,
) -> Lanes:
    first, last = FIRST_UNION, plan[FIRST_CELL]
    if fine:
        first, last = plan[FIRST_CELL], plan[FIRST_QUARTER]
    bound = fill(float32(0))
    largest = bound
    for region in range(first, last):
        found = region_sum(sums, at, plan, region)
        largest = max(largest, abs(_residual(found, facts, fact + 2 * region, gain, whole)))
        if plan[plan[REGIONS] + region * RECORD + ENDS_GROUP] != 0:
            bound += largest
            largest = fill(float32(0))
    return bound
