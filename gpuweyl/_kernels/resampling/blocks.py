"""Describe a block of the reference, and compare a frame with it.

A prepared reference is a sharp copy and then a smoothed one, with a margin of one pixel and of
OVERHANG after each row; a mask has the same margins. Of bands, only their strips are kept.
A *table* has a row of each quantity below, with a value for each block.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    Buffer,
    Lanes,
    all_lanes,
    fill,
    first_lanes,
    float32,
    int32,
    int64,
    lane_numbers,
    load,
    minus_product,
    select,
    sqrt,
)
from gpuweyl._kernels.resampling.sampling import blend_lines, lands_inside, sample, shifted_line
from gpuweyl._kernels.resampling.teams import team_span, team_total
from gpuweyl._kernels.resampling.variant import (
    BAND,
    BANDED,
    BLOCKS,
    FIELD,
    ROLLING,
    STRIP,
    TAPS,
    TARGET,
    VOLUME,
)

OVERHANG = 17  # lets the last run of a row load whole vectors
# A frame's table; see `registration.blocks`. Those in the plural have three rows, for z, y and x.
INSIDE, TOTAL, ENERGY, SMOOTH, CURVED, SHARP, FIT, PULLS, FRAME_ROWS = 0, 1, 2, 3, 4, 5, 6, 7, 10
# The reference's has its own TOTAL, ENERGY, SMOOTH and CURVED, and these.
PIXELS, SMOOTH_ENERGY, BEND_SIZE, PINNING, TEXTURE, MEAN_SMOOTH, MEAN_BEND = 0, 5, 6, 7, 8, 9, 10
MEAN_SLOPES, LEAKS, STIFFNESS, OWN_ROWS = 11, 14, 17, 26


def describe_block(
    sizes: Buffer,
    prepared: Buffer,
    mask: Buffer,
    masked: bool,
    own: Buffer,
    block: int,
    member: int,
) -> None:
    """Slopes are the smoothed copy's, and rises the sharp one's, both over two pixels."""
    z0, z1, y0, y1, x0, x1 = _bounds(sizes, block)
    row, slice_, copy, skipped = _strides(sizes, block, y0)
    zero = fill(float32(0))
    pixels, plain, smooth, bend = zero, zero, zero, zero
    squared, smooth_squared, bend_squared, on_smooth, on_bend = zero, zero, zero, zero, zero
    slope_z, rise_z, on_z, leak_z, zz, zy, zx = zero, zero, zero, zero, zero, zero, zero
    slope_y, rise_y, on_y, leak_y, yy, yx = zero, zero, zero, zero, zero, zero
    slope_x, rise_x, on_x, leak_x, xx = zero, zero, zero, zero, zero
    for z in range(z0, z1):
        for x in range(x0 + member, x1, team_span()):
            for y in range(y0, y1):
                at = (z + 1) * slice_ + (y + 1) * row + x + 1 - skipped
                used = _used(mask, masked, at + skipped, x1 - x)
                m, b, gz, gy, gx = _shape(prepared, at + copy, row, slice_)
                s, m, b, gy, gx = (
                    load(prepared, at) * used,
                    m * used,
                    b * used,
                    gy * used,
                    gx * used,
                )
                hy, hx = _across(prepared, at, row) * used, _across(prepared, at, 1) * used
                pixels, plain, smooth, bend = pixels + used, plain + s, smooth + m, bend + b
                squared, on_smooth = _add(squared, s, s), _add(on_smooth, s, m)
                smooth_squared, on_bend = _add(smooth_squared, m, m), _add(on_bend, s, b)
                bend_squared, yx = _add(bend_squared, b, b), _add(_add(yx, gy, hx), gx, hy)
                slope_y, rise_y, yy = slope_y + gy, rise_y + hy, _add(yy, gy, hy)
                slope_x, rise_x, xx = slope_x + gx, rise_x + hx, _add(xx, gx, hx)
                on_y, leak_y = _add(on_y, s, gy), _add(leak_y, m, hy)
                on_x, leak_x = _add(on_x, s, gx), _add(leak_x, m, hx)
                if VOLUME:
                    gz, hz = gz * used, _across(prepared, at, slice_) * used
                    slope_z, rise_z, zz = slope_z + gz, rise_z + hz, _add(zz, gz, hz)
                    on_z, leak_z = _add(on_z, s, gz), _add(leak_z, m, hz)
                    zy, zx = _add(_add(zy, gz, hy), gy, hz), _add(_add(zx, gz, hx), gx, hz)

    count, total = team_total(pixels), team_total(plain)
    share = float32(1) / max(count, float32(1))
    mean_smooth, mean_bend = team_total(smooth) * share, team_total(bend) * share
    answer = team_total(on_smooth) - total * mean_smooth
    bends = team_total(bend_squared) - count * mean_bend * mean_bend
    n = block_count(sizes)
    own[PIXELS * n + block], own[TOTAL * n + block] = count, total
    own[ENERGY * n + block] = max(team_total(squared) - total * total * share, float32(0))
    own[SMOOTH * n + block] = answer
    own[CURVED * n + block] = total * mean_bend - team_total(on_bend)
    own[SMOOTH_ENERGY * n + block] = team_total(smooth_squared) - count * mean_smooth * mean_smooth
    own[BEND_SIZE * n + block] = sqrt(max(bends, float32(0)) + float32(1e-9) * count + 1e-12)
    own[MEAN_SMOOTH * n + block], own[MEAN_BEND * n + block] = mean_smooth, mean_bend

    answer = max(answer, float32(0)) + float32(1e-5) * count + float32(1e-12)
    az, bz, cz, dz = _axis(slope_z, rise_z, on_z, leak_z, share, total, mean_smooth, answer)
    ay, by, cy, dy = _axis(slope_y, rise_y, on_y, leak_y, share, total, mean_smooth, answer)
    ax, bx, cx, dx = _axis(slope_x, rise_x, on_x, leak_x, share, total, mean_smooth, answer)
    _put_three(own, MEAN_SLOPES, n, block, az, ay, ax)
    _put_three(own, LEAKS, n, block, cz, cy, cx)
    deep = (team_total(zz) - az * bz - cz * dz) * 0.5
    down = (team_total(yy) - ay * by - cy * dy) * 0.5
    across = (team_total(xx) - ax * bx - cx * dx) * 0.5
    deep_down = (team_total(zy) - az * by - ay * bz - cz * dy - cy * dz) * 0.25
    deep_across = (team_total(zx) - az * bx - ax * bz - cz * dx - cx * dz) * 0.25
    both = (team_total(yx) - ay * bx - ax * by - cy * dx - cx * dy) * 0.25
    _put_three(own, STIFFNESS, n, block, deep, deep_down, deep_across)
    _put_three(own, STIFFNESS + 3, n, block, deep_down, down, both)
    _put_three(own, STIFFNESS + 6, n, block, deep_across, both, across)
    # The determinant is 0 for a straight edge, and small for a field stop's arc.
    size = abs(down) + abs(across) + 1e-6
    roundness = max((down * across - both * both) * 4.0, 0.0) / (size * size)
    texture = min(roundness * 1.75, 1.0)
    own[PINNING * n + block] = roundness + 0.01
    own[TEXTURE * n + block] = texture * texture * texture + 0.003


def compare_block(
    image: Buffer,
    matrix: Buffer,
    field: Buffer,
    sizes: Buffer,
    scaling: Buffer,
    prepared: Buffer,
    mask: Buffer,
    masked: bool,
    own: Buffer,
    out: Buffer,
    block: int,
    member: int,
) -> None:
    """All is zero unless the block lands wholly on the image, and on finite values.

    A field needs its outer blocks too. There the middle suffices, and the reference stands in for
    what is outside.
    """
    z0, z1, y0, y1, x0, x1 = _bounds(sizes, block)
    row, slice_, copy, skipped = _strides(sizes, block, y0)
    n, offset, gain = block_count(sizes), scaling[0], scaling[1]
    pixels = own[PIXELS * n + block]
    inside = pixels > 3
    for corner in range(4):
        z, y = z0 if corner < 2 else z1 - 1, y0 if corner < 2 else y1 - 1
        x = x0 if corner & 1 == 0 else x1 - 1
        if FIELD:
            y, x = (y0 + y1) >> 1, (x0 + x1) >> 1
        inside = inside and all_lanes(lands_inside(matrix, field, sizes, z, y, fill(x)))

    zero = fill(float32(0))
    plain, squared, on_sharp, on_smooth = zero, zero, zero, zero
    on_bend, on_z, on_y, on_x = zero, zero, zero, zero
    for z in range(z0, z1 if inside else z0):
        for x in range(x0 + member, x1, team_span()):
            first, second, third, fourth = zero, zero, zero, zero
            if ROLLING:
                for y in range(y0, y0 + TAPS - 1):
                    second, third = third, fourth
                    fourth = shifted_line(image, 0, matrix, sizes, y, x)
            for y in range(y0, y1):
                at = (z + 1) * slice_ + (y + 1) * row + x + 1 - skipped
                if ROLLING:
                    first, second, third = second, third, fourth
                    fourth = shifted_line(image, 0, matrix, sizes, y + TAPS - 1, x)
                    w = blend_lines(matrix, first, second, third, fourth)
                else:
                    w = sample(image, matrix, field, sizes, z, y, x)[0]
                w = (w - offset) * gain
                if FIELD:
                    seen = lands_inside(matrix, field, sizes, z, y, lane_numbers() + x)
                    w = select(seen, w, load(prepared, at))
                w *= _used(mask, masked, at + skipped, x1 - x)
                m, b, gz, gy, gx = _shape(prepared, at + copy, row, slice_)
                plain, squared = plain + w, _add(squared, w, w)
                on_sharp, on_smooth = _add(on_sharp, load(prepared, at), w), _add(on_smooth, m, w)
                on_bend, on_y, on_x = _add(on_bend, b, w), _add(on_y, gy, w), _add(on_x, gx, w)
                if VOLUME:
                    on_z = _add(on_z, gz, w)

    total = team_total(plain)
    mean = total / max(pixels, float32(1))
    energy = team_total(squared) - total * mean
    sharp = team_total(on_sharp) - mean * own[TOTAL * n + block]
    smooth = team_total(on_smooth) - total * own[MEAN_SMOOTH * n + block]
    curved = total * own[MEAN_BEND * n + block] - team_total(on_bend)
    deep = _pull(own, n, block, on_z, total, smooth)
    down = _pull(own, n, block + n, on_y, total, smooth)
    across = _pull(own, n, block + 2 * n, on_x, total, smooth)
    if inside and energy < 1e30:
        energy, floor = max(energy, float32(0)), pixels * float32(1e-7)
        positive = max(sharp, float32(0))
        fit = positive * positive / ((own[ENERGY * n + block] + floor) * (energy + floor))
        _put_three(out, INSIDE, n, block, float32(1), total, energy)
        _put_three(out, SMOOTH, n, block, smooth, curved, sharp)
        _put_three(out, PULLS, n, block, deep, down, across)
        out[FIT * n + block] = min(fit, float32(1))
    else:
        for index in range(FRAME_ROWS):
            out[index * n + block] = 0


def block_count(sizes: Buffer) -> Any:
    return sizes[BLOCKS] * sizes[BLOCKS + 1] * sizes[BLOCKS + 2]


def band_start(index: int, count: int, size: int) -> Any:
    return int32((int64(2 * index + 1) * size // count - BAND) >> 1)


def _bounds(sizes: Buffer, block: int) -> tuple[int, int, int, int, int, int]:
    across, down = sizes[BLOCKS + 2], sizes[BLOCKS + 1]
    z0, z1 = _edges(block // (across * down), sizes[BLOCKS], sizes[TARGET])
    y0, y1 = _edges(block // across % down, down, sizes[TARGET + 1])
    if sizes[BANDED] > 0:
        y0 = band_start(block // across, down, sizes[TARGET + 1])
        y1 = y0 + BAND
    x0, x1 = _edges(block % across, across, sizes[TARGET + 2])
    return z0, z1, y0, y1, x0, x1


def _edges(index: int, count: int, size: int) -> tuple[Any, Any]:
    return int32(int64(index) * size // count), int32(int64(index + 1) * size // count)


def _strides(sizes: Buffer, block: int, y0: int) -> tuple[int, int, int, int]:
    """To the next row, the next slice and the smoothed copy; and what is left out before a band."""
    row = sizes[TARGET + 2] + 1 + OVERHANG
    plane, skipped = row * (sizes[TARGET + 1] + 2), row * 0
    if sizes[BANDED] > 0:
        plane = row * STRIP * sizes[BLOCKS + 1]
        skipped = row * (y0 - block // sizes[BLOCKS + 2] * STRIP)
    if VOLUME:
        return row, plane, int64(plane) * (sizes[TARGET] + 2), skipped
    else:
        return row, plane * 0, int64(plane), skipped


def _used(mask: Buffer, masked: bool, at: int, count: int) -> Lanes:
    used = select(first_lanes(count), float32(1), float32(0))
    if masked:
        used *= load(mask, at)
    return used


def _shape(image: Buffer, at: int, row: int, slice_: int) -> tuple[Any, Any, Any, Any, Any]:
    """The value, the curvature, and the slopes along z, y and x."""
    here, above, below = load(image, at), load(image, at - row), load(image, at + row)
    left, right = load(image, at - 1), load(image, at + 1)
    bend, deeper = minus_product((above + below) + (left + right), here, float32(4)), here
    if VOLUME:
        front, back = load(image, at - slice_), load(image, at + slice_)
        bend, deeper = bend + minus_product(front + back, here, float32(2)), back - front
    return here, bend, deeper, below - above, right - left


def _across(image: Buffer, at: int, stride: int) -> Lanes:
    return load(image, at + stride) - load(image, at - stride)


def _add(total: Lanes, left: Lanes, right: Lanes) -> Lanes:
    return minus_product(total, left * float32(-1), right)


def _axis(
    slope: Lanes,
    rise: Lanes,
    on_slope: Lanes,
    on_rise: Lanes,
    share: float,
    total: float,
    mean_smooth: float,
    answer: float,
) -> tuple[Any, Any, Any, Any]:
    """The mean slope and the total rise; then the parts of each that a gain could explain."""
    mean, rises = team_total(slope) * share, team_total(rise)
    leak = (team_total(on_slope) - total * mean) / answer
    return mean, rises, leak, team_total(on_rise) - mean_smooth * rises


def _pull(own: Buffer, n: int, at: int, on_slope: Lanes, total: float, smooth: float) -> Any:
    return team_total(on_slope) - own[MEAN_SLOPES * n + at] * total - own[LEAKS * n + at] * smooth


def _put_three(table: Buffer, first: int, n: int, block: int, a: Any, b: Any, c: Any) -> None:
    at = first * n + block
    table[at], table[at + n], table[at + 2 * n] = a, b, c
