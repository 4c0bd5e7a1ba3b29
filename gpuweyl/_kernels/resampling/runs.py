"""What is done with a run of pixels, or a block of them, on either device."""

from gpuweyl._kernels.portable import (
    Buffer,
    Lanes,
    all_lanes,
    fill,
    first_lanes,
    float32,
    float64,
    lane_numbers,
    load,
    load_even,
    load_first,
    minus_product,
    rint,
    select,
    store_first,
)
from gpuweyl._kernels.resampling.sampling import (
    blend_lines,
    is_inside,
    locate,
    sample,
    shifted_line,
)
from gpuweyl._kernels.resampling.variant import (
    BLOCKS,
    FIELD,
    INTEGER,
    MASKED,
    ROLLING,
    SOURCE,
    TAPS,
    TARGET,
    VOLUME,
    Pixel,
    Real,
)

# `levels` for a warp: whether the outside is filled, with what, and the output's range.
FILLS, FILL, LOWEST, HIGHEST = range(4)
# A block's sums of the sampled values w: alone, squared, and times the reference, its smoothed
# copy, and that copy's curvature and its slopes along z, y and x.
# BENDS alone leaves w out: it is the sum of the curvature's squares where w is not 0.
PLAIN, SQUARED, SHARP, SMOOTH, CURVED, BENDS, SLOPES, SUMS = 0, 1, 2, 3, 4, 5, 6, 9
OVERHANG = 17  # lets the last run of a row load whole vectors


def warp_run(
    image: Buffer,
    matrix: Buffer,
    field: Buffer,
    sizes: Buffer,
    levels: Buffer,
    out: Buffer,
    z: int,
    y: int,
    x: int,
) -> None:
    count = sizes[TARGET + 2] - x
    value = sample(image, matrix, field, sizes, z, y, x)
    if INTEGER:
        value = rint(min(max(value, Real(levels[LOWEST])), Real(levels[HIGHEST])))
    if levels[FILLS] > 0:
        value = select(
            _lands_inside(matrix, field, sizes, z, y, lane_numbers() + x), value, Real(levels[FILL])
        )
    store_first(out, (z * sizes[TARGET + 1] + y) * sizes[TARGET + 2] + x, Pixel(value), count)


def shrink_run(image: Buffer, sizes: Buffer, out: Buffer, z: int, y: int, x: int) -> None:
    """The means of blocks that are 1 or 2 pixels along each axis, as `sizes[BLOCKS:]` says."""
    deep, high, wide = sizes[BLOCKS], sizes[BLOCKS + 1], sizes[BLOCKS + 2]
    count, total = sizes[TARGET + 2] - x, fill(float32(0))
    for k in range(z * deep, (z + 1) * deep):
        for i in range(y * high, (y + 1) * high):
            at = (k * sizes[SOURCE + 1] + i) * sizes[SOURCE + 2] + x * wide
            if wide == 2:
                total += float32(load_even(image, at, count)) + float32(
                    load_even(image, at + 1, count)
                )
            else:
                total += float32(load_first(image, at, count))
    mean = total * (float32(1) / float32(deep * high * wide))
    store_first(out, (z * sizes[TARGET + 1] + y) * sizes[TARGET + 2] + x, mean, count)


def block_sums(
    image: Buffer,
    matrix: Buffer,
    field: Buffer,
    sizes: Buffer,
    offset: float,
    gain: float,
    sharp: Buffer,
    smooth: Buffer,
    mask: Buffer,
    block: int,
    member: int,
    span: int,
) -> tuple[bool, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Whether the block lands wholly on the image and, if so, its SUMS, spread over the lanes.

    A field needs its outer blocks too. There the middle suffices, and the reference stands in for
    what is outside.

    `sharp`, `smooth` and `mask` have a margin of one pixel, and of OVERHANG after each row.
    A thread takes every `span`-th run of a row, from its `member`-th pixel on.
    """
    across, down = sizes[BLOCKS + 2], sizes[BLOCKS + 1]
    z0, z1 = _edges(block // (across * down), sizes[BLOCKS], sizes[TARGET])
    y0, y1 = _edges(block // across % down, down, sizes[TARGET + 1])
    x0, x1 = _edges(block % across, across, sizes[TARGET + 2])
    inside = True
    for corner in range(4):
        z, y = z0 if corner < 2 else z1 - 1, y0 if corner < 2 else y1 - 1
        x = x0 if corner & 1 == 0 else x1 - 1
        if FIELD:
            y, x = (y0 + y1) >> 1, (x0 + x1) >> 1
        inside = inside and all_lanes(
            _lands_inside(matrix, field, sizes, z, y, lane_numbers() * 0 + x)
        )

    zero = fill(float32(0))
    plain, squared, on_sharp, on_smooth, curved = zero, zero, zero, zero, zero
    bends, on_z, on_y, on_x = zero, zero, zero, zero
    row = sizes[TARGET + 2] + 1 + OVERHANG
    slice_ = 0
    if VOLUME:
        slice_ = row * (sizes[TARGET + 1] + 2)
    for z in range(z0, z1 if inside else z0):
        for x in range(x0 + member, x1, span):
            count, first, second, third, fourth = x1 - x, zero, zero, zero, zero
            if ROLLING:
                for y in range(y0, y0 + TAPS - 1):
                    second, third = third, fourth
                    fourth = shifted_line(image, 0, matrix, sizes, y, x)
            for y in range(y0, y1):
                at = (z + 1) * slice_ + (y + 1) * row + x + 1
                if ROLLING:
                    first, second, third = second, third, fourth
                    fourth = shifted_line(image, 0, matrix, sizes, y + TAPS - 1, x)
                    w = blend_lines(matrix, first, second, third, fourth)
                else:
                    w = sample(image, matrix, field, sizes, z, y, x)
                w = (w - offset) * gain
                if FIELD:
                    w = select(
                        _lands_inside(matrix, field, sizes, z, y, lane_numbers() + x),
                        w,
                        load(sharp, at),
                    )
                w = select(first_lanes(count), w, float32(0))
                if MASKED:
                    w = select(load(mask, at) > float32(0), w, float32(0))
                here, less = load(smooth, at), zero - w
                above, below = (
                    load(smooth, at - row),
                    load(smooth, at + row),
                )
                left, right = load(smooth, at - 1), load(smooth, at + 1)
                bend = minus_product((above + below) + (left + right), here, float32(4))
                if VOLUME:
                    front, back = (
                        load(smooth, at - slice_),
                        load(smooth, at + slice_),
                    )
                    bend += minus_product(front + back, here, float32(2))
                    on_z = minus_product(on_z, back - front, less)
                bends += select(w == zero, zero, bend * bend)
                plain, squared = plain + w, minus_product(squared, w, less)
                on_sharp = minus_product(on_sharp, load(sharp, at), less)
                on_smooth, curved = (
                    minus_product(on_smooth, here, less),
                    minus_product(curved, bend, w),
                )
                on_y, on_x = (
                    minus_product(on_y, below - above, less),
                    minus_product(on_x, right - left, less),
                )
    return inside, plain, squared, on_sharp, on_smooth, curved, bends, on_z, on_y, on_x


def _edges(index: int, count: int, size: int) -> tuple[int, int]:
    return index * size // count, (index + 1) * size // count


def _lands_inside(matrix: Buffer, field: Buffer, sizes: Buffer, z: int, y: int, x: Lanes) -> Lanes:
    down, across = locate(matrix, field, sizes, y, x)
    inside = is_inside(down, sizes[SOURCE + 1]) & is_inside(across, sizes[SOURCE + 2])
    if VOLUME:
        inside = inside & is_inside(fill(float64(z) + matrix[3]), sizes[SOURCE])
    return inside
