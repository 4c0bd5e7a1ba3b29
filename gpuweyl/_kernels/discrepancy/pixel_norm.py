"""A window's distance summed from its own pixels, in float64.

This serves what an integer integral image cannot give exactly: floats, masks and volumes. Nothing
outside the window enters, so no range of values in the image can cancel it away.
"""

from gpuweyl._kernels.discrepancy.plan import (
    ANCHOR_X,
    ANCHOR_Y,
    ANCHOR_Z,
    CELLS_X,
    CELLS_Y,
    CELLS_Z,
    DEPTH,
    EDGES_X,
    EDGES_Y,
    EDGES_Z,
    HEIGHT,
    PROBE_STEP,
    USED,
    WIDTH,
)
from gpuweyl._kernels.discrepancy.table_norm import side_norm
from gpuweyl._kernels.discrepancy.variant import (
    CENTRED,
    CHANNELS,
    CONTRAST,
    MASKED,
    PROBED,
    VOLUME,
)
from gpuweyl._kernels.portable import (
    SCRATCH_STRIDE,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    float64,
    load,
    load_first,
    minus_product,
    scratch_start,
    select,
    sqrt,
    store,
)


def scratch_slots(cell: tuple[int, ...], channels: int, volume: bool) -> int:
    """Values kept for each lane: the channels' means, a row of sums and, in 3-D, a slice."""
    return channels + cell[2] * (1 + cell[1] * volume)


def pixel_norm(
    image: Buffer,
    at: int,
    plane: int,
    slice_: int,
    row: int,
    count: int,
    plan: Buffer,
    centred: Buffer,
    weights: Buffer,
    scratch: Buffer,
    unseen: Lanes,
    limit: Lanes,
) -> Lanes:
    """The distance of the first `count` lanes, or some value above `limit` if all exceed it.

    `centred` is the template less its means, followed by its unit. `unseen` is the sum of the
    sizes of the cells' sums, or less.
    """
    depth, height, width = plan[DEPTH], plan[HEIGHT], plan[WIDTH]
    anchor = plan[ANCHOR_Z] * slice_ + plan[ANCHOR_Y] * row + plan[ANCHOR_X]
    zero = fill(float64(0))
    spread = zero
    if CENTRED:
        for channel in range(CHANNELS):
            corner = at + channel * plane
            first = float64(load_first(image, corner + anchor, count))
            total, squares = zero, zero
            for z in range(depth):
                for y in range(height):
                    row_total, row_squares = zero, zero
                    start, weight = corner + z * slice_ + y * row, (z * height + y) * width
                    for x in range(width):
                        pixel = float64(load_first(image, start + x, count))
                        row_total, row_squares = add_moments(
                            row_total, row_squares, pixel - first, weights, weight + x
                        )
                    total, squares = total + row_total, squares + row_squares
            mean, spread = add_spread(spread, total, squares, plan[USED])
            store(scratch, _slot(channel), mean)

    template_unit = centred[CHANNELS * depth * height * width]
    unit = fill(template_unit)
    if CONTRAST:
        unit = select(spread > zero, float_unit(spread, plan[USED]), unit)
    ratio, unseen, ceiling = unit / template_unit, unseen * unit, limit * unit

    norm, first, mean = zero, zero, zero
    for channel in range(CHANNELS):
        if CENTRED:
            first = float64(load_first(image, at + channel * plane + anchor, count))
            mean = load(scratch, _slot(channel))
        for k in range(plan[EDGES_Z], plan[EDGES_Z] + plan[CELLS_Z]):
            for i in range(plan[EDGES_Y], plan[EDGES_Y] + plan[CELLS_Y]):
                for j in range(plan[EDGES_X], plan[EDGES_X] + plan[CELLS_X]):
                    cell_norm, cell_sum = _cell_norm(
                        image,
                        at + channel * plane + plan[k] * slice_ + plan[i] * row + plan[j],
                        slice_,
                        row,
                        count,
                        plan,
                        centred,
                        channel * depth * height * width,
                        weights,
                        (plan[k] * height + plan[i]) * width + plan[j],
                        scratch,
                        plan[k + 1] - plan[k],
                        plan[i + 1] - plan[i],
                        plan[j + 1] - plan[j],
                        first,
                        mean,
                        ratio,
                    )
                    norm, unseen = norm + cell_norm, max(unseen - abs(cell_sum), zero)
                    if all_lanes(norm + unseen > ceiling):
                        return (norm + unseen) / unit
    return norm / unit


def add_moments(
    total: Lanes, squares: Lanes, difference: Lanes, weights: Buffer, at: int
) -> tuple[Lanes, Lanes]:
    """Moments about one of the window's own pixels cannot cancel, and are 0 if it is flat."""
    if MASKED:
        difference = difference * weights[at]
    return total + difference, squares + difference * difference


def add_spread(spread: Lanes, total: Lanes, squares: Lanes, used: int) -> tuple[Lanes, Lanes]:
    """A channel's mean, and `spread` plus the channel's squares about that mean."""
    mean = total / float64(used)
    return mean, spread + minus_product(squares, total, mean)


def float_unit(spread: Lanes, used: int) -> Lanes:
    return sqrt(spread) * sqrt(float64(used) / float64(CHANNELS))


def _slot(index: int) -> int:
    return scratch_start() + index * SCRATCH_STRIDE


def _block_size(remaining: int, step: int) -> int:
    if PROBED:
        return min(remaining, step)
    else:
        return 1


def _cell_norm(
    image: Buffer,
    at: int,
    slice_: int,
    row: int,
    count: int,
    plan: Buffer,
    centred: Buffer,
    channel_start: int,
    weights: Buffer,
    origin: int,
    scratch: Buffer,
    depth: int,
    height: int,
    width: int,
    first: Lanes,
    mean: Lanes,
    ratio: Lanes,
) -> tuple[Lanes, Lanes]:
    """The norm and the sum of one cell's residual.

    It is integrated once from each left corner, and the right corners follow by subtraction. It
    is taken a *block* at a time: the pixels between neighbouring probes.
    """
    step, passes = 1, 2
    if PROBED:
        step = plan[PROBE_STEP]
    if VOLUME:
        passes = 4
    blocks_z, blocks_y = (depth + step - 1) // step, (height + step - 1) // step
    blocks_x = (width + step - 1) // step
    if height == 1 and depth == 1:
        passes = 1
    zero = fill(float64(0))
    norm, partial = zero, zero
    for corner in range(passes):
        left_high, left_low, right_high, right_low = zero, zero, zero, zero
        for k in range(blocks_z):
            z = step * (k if corner < 2 else blocks_z - 1 - k)
            for j in range(blocks_x):
                store(scratch, _slot(CHANNELS + j), zero)
            for i in range(blocks_y):
                y = step * (i if corner & 1 == 0 else blocks_y - 1 - i)
                along_row, partial, high, low = zero, zero, zero, zero
                for j in range(blocks_x):
                    for dz in range(_block_size(depth - z, step)):
                        for dy in range(_block_size(height - y, step)):
                            pixel_at = at + (z + dz) * slice_ + (y + dy) * row + j * step
                            index = (
                                origin + ((z + dz) * plan[HEIGHT] + y + dy) * plan[WIDTH] + j * step
                            )
                            for dx in range(_block_size(width - j * step, step)):
                                value = float64(load_first(image, pixel_at + dx, count))
                                if CENTRED:
                                    value = (value - first) - mean
                                value = minus_product(
                                    value, ratio, centred[channel_start + index + dx]
                                )
                                if MASKED:
                                    value = value * weights[index + dx]
                                along_row += value
                    partial = load(scratch, _slot(CHANNELS + j)) + along_row
                    store(scratch, _slot(CHANNELS + j), partial)
                    if VOLUME:
                        behind = _slot(CHANNELS + (i + 1) * blocks_x + j)
                        if k > 0:
                            partial += load(scratch, behind)
                        store(scratch, behind, partial)
                    high, low = max(high, partial), min(low, partial)
                left_high, left_low = max(left_high, high), min(left_low, low)
                right_high = max(right_high, partial - low)
                right_low = min(right_low, partial - high)
        norm = max(norm, side_norm(left_high, left_low, right_high, right_low))
    return norm, partial
