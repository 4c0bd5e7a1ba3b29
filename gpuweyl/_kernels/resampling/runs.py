"""What is done with a run of pixels, on either device."""

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    fill,
    float32,
    gather,
    int64,
    lane_numbers,
    load,
    load_even,
    load_first,
    rint,
    select,
    store_first,
)
from gpuweyl._kernels.resampling.blocks import band_start
from gpuweyl._kernels.resampling.sampling import lands_inside, sample
from gpuweyl._kernels.resampling.variant import (
    BANDED,
    BLOCKS,
    GRID,
    INTEGER,
    SOURCE,
    STRIP,
    TARGET,
    VOLUME,
    Pixel,
    Real,
)

# `levels` for a warp: whether the outside is filled, with what, and the output's range.
FILLS, FILL, LOWEST, HIGHEST = range(4)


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
    value, clear = sample(image, matrix, field, sizes, z, y, x)
    if INTEGER:
        value = rint(min(max(value, Real(levels[LOWEST])), Real(levels[HIGHEST])))
    if levels[FILLS] > 0 and not clear:
        value = select(
            lands_inside(matrix, field, sizes, z, y, lane_numbers() + x), value, Real(levels[FILL])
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


def prepare_run(
    image: Buffer, sizes: Buffer, scaling: Buffer, out: Buffer, z: int, strip: int, x: int
) -> None:
    """STRIP rows of the scaled image with its edges repeated, and of a smoothed copy after it.

    GRID is the shape of either, margins included.
    """
    height, width, zero = sizes[GRID + 1], sizes[GRID + 2], fill(float32(0))
    deep, copy = (sizes[GRID] - sizes[SOURCE]) >> 1, int64(sizes[GRID] * height * width)
    gain, first, skipped = scaling[1] / float32(16 + 48 * deep), strip * STRIP, strip * 0
    if sizes[BANDED] > 0:
        skipped = band_start(strip, sizes[TARGET + 1], sizes[SOURCE + 1]) - first
    sharp, above, middle, below, next_sharp = zero, zero, zero, zero, zero
    for y in range(first + skipped - 2, min(first + STRIP, height) + skipped):
        sharp, above, middle = next_sharp, middle, below
        if x <= sizes[SOURCE + 2] + 1:
            next_sharp, below = _along_row(image, sizes, scaling, z - deep, y, x - 1)
            if VOLUME:
                below += below + _along_row(image, sizes, scaling, z - 2, y, x - 1)[1]
                below += _along_row(image, sizes, scaling, z, y, x - 1)[1]
        if y - skipped >= first:
            at = (z * height + y - skipped) * width + x
            store_first(out, at, sharp * scaling[1], width - x)
            store_first(out, at + copy, ((above + below) + (middle + middle)) * gain, width - x)


def _along_row(
    image: Buffer, sizes: Buffer, scaling: Buffer, z: int, y: int, x: int
) -> tuple[Lanes, Lanes]:
    """The values less the offset, and their sums with weights (1, 2, 1)."""
    last = sizes[SOURCE + 2] - 1
    plane = min(max(z, 0), sizes[SOURCE] - 1) * sizes[SOURCE + 1]
    at = (plane + min(max(y, 0), sizes[SOURCE + 1] - 1)) * (last + 1)
    left, here, right = fill(float32(0)), fill(float32(0)), fill(float32(0))
    if x > 0 and x + LANES <= last:
        left, right = float32(load(image, at + x - 1)), float32(load(image, at + x + 1))
        here = float32(load(image, at + x))
    else:
        left = float32(gather(image, min(max(lane_numbers() + (x - 1), 0), last) + at))
        here = float32(gather(image, min(max(lane_numbers() + x, 0), last) + at))
        right = float32(gather(image, min(lane_numbers() + (x + 1), last) + at))
    here -= scaling[0]
    return here, ((left - scaling[0]) + (right - scaling[0])) + (here + here)
