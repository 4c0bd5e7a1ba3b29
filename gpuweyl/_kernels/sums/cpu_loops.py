"""The loops. NumPy's `cumsum` down the columns alone takes tens of times as long."""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    address,
    fill,
    first_lanes,
    lane_min,
    load,
    load_first,
    select,
)

INTEGRAL, CORNER, BOX = range(3)


def integrate(pixels: Any, shape: tuple[int, int, int], down: int, back: int, sums: Any) -> None:
    """A row of `sums` for each item, with those strides. An axis that is not summed has 0."""
    depth, height, width = shape
    for item in range(len(pixels)):
        source, table = address(pixels, item), address(sums, item)
        for at in range(back):
            table[at] = 0
        for z in range(depth):
            top = (z + 1) * back
            for at in range(top, top + width + 1):
                table[at] = 0
            for y in range(height):
                start, above, along_row = (z * height + y) * width, top + y * down, table[0]
                table[above + down] = along_row
                for x in range(width):
                    along_row += source[start + x]
                    table[above + down + x + 1] = table[above + x + 1] + along_row
            for at in range(top, top + back):
                table[at] += table[at - back]


def measure(sums: Any, row: int, kind: int, norms: Any) -> None:
    """The norm behind each item's integral image, whose lines are `row` long."""
    size = sums.shape[1]
    for item in range(len(sums)):
        table = address(sums, item)
        zero = norm = fill(table[0] - table[0])
        # A box may start on any line, and the sums from a corner on the first or the last.
        for base in range(0, size, row if kind == BOX else size - row):
            left_high = left_low = right_high = right_low = zero
            for line in range(base if kind == BOX else 0, size, row):
                high, low, first, last = _strip(table, line, base, row)
                if kind == BOX:
                    norm = max(norm, fill(_largest(high) - lane_min(low)))
                left_high, left_low = max(left_high, high - first), min(left_low, low - first)
                right_high, right_low = max(right_high, high - last), min(right_low, low - last)
            for high, low in (left_high, left_low), (right_high, right_low):
                norm = max(
                    norm, high - lane_min(low) if kind == INTEGRAL else max(high, zero - low)
                )
        norms[item] = _largest(norm)


def _strip(table: Buffer, line: int, base: int, row: int) -> tuple[Lanes, Lanes, Any, Any]:
    """Each lane's extremes of one line less another, and the two ends of that difference."""
    first, rest = table[line] - table[base], (row - 1) % LANES
    end = load_first(table, line + row - rest, rest) - load_first(table, base + row - rest, rest)
    high = low = select(first_lanes(rest), end, first)
    for x in range(1, row - rest, LANES):
        strip = load(table, line + x) - load(table, base + x)
        high, low = max(high, strip), min(low, strip)
    return high, low, first, table[line + row - 1] - table[base + row - 1]


def _largest(values: Lanes) -> Any:
    return 0 - lane_min(values - values - values)
