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
)
from gpuweyl._kernels.discrepancy.variant import CENTRED, CHANNELS, SQUARE_UNIONS, TAPS
from gpuweyl._kernels.discrepancy.windows import region_sum, window_sum
from gpuweyl._kernels.portable import (
    Buffer,
    Lanes,
    fill,
    float32,
    int32,
    load,
    minus_product,
)


def region_bound(
    sums: Buffer, at: int, plan: Buffer, facts: Buffer, unit: Lanes, first_total: Lanes, fine: bool
) -> Lanes:
    """The bound from the cells if `fine`, and otherwise from their few unions."""
    bound = fill(float32(0))
    for channel in range(CHANNELS):
        corner = at + channel * plan[PLANE]
        total = first_total
        if channel > 0:
            total = float32(int32(window_sum(sums, corner, plan)))
        fact = 2 * channel * plan[REGION_COUNT]
        if TAPS:
            bound += _listed_regions(sums, corner, plan, facts, fact, unit, total, fine)
        else:
            bound += _grid_regions(sums, corner, plan, facts, fact, unit, total, fine)
    return bound


def _misfit(region: Lanes, facts: Buffer, fact: int, unit: Lanes, total: Lanes) -> Lanes:
    residual = minus_product(float32(int32(region)), unit, facts[fact])
    if CENTRED:
        residual = minus_product(residual, total, facts[fact + 1])
    return abs(residual)


def _grid_regions(
    sums: Buffer,
    at: int,
    plan: Buffer,
    facts: Buffer,
    fact: int,
    unit: Lanes,
    total: Lanes,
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
            along_row += _misfit(right - left, facts, fact + 2 * region, unit, total)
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
    unit: Lanes,
    total: Lanes,
    fine: bool,
) -> Lanes:
    first, last = FIRST_UNION, plan[FIRST_CELL]
    if fine:
        first, last = plan[FIRST_CELL], plan[REGION_COUNT]
    bound = fill(float32(0))
    largest = bound
    for region in range(first, last):
        found = region_sum(sums, at, plan, region)
        largest = max(largest, _misfit(found, facts, fact + 2 * region, unit, total))
        if plan[plan[REGIONS] + region * RECORD + ENDS_GROUP] != 0:
            bound += largest
            largest = fill(float32(0))
    return bound
