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
from gpuweyl._kernels.resampling.sampling import lands_inside, sample
from gpuweyl._kernels.resampling.variant import BLOCKS, INTEGER, SOURCE, TARGET, Pixel, Real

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
    value = sample(image, matrix, field, sizes, z, y, x)
    if INTEGER:
        value = rint(min(max(value, Real(levels[LOWEST])), Real(levels[HIGHEST])))
    if levels[FILLS] > 0:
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
    image: Buffer, sizes: Buffer, scaling: Buffer, out: Buffer, z: int, y: int, x: int
) -> None:
    """The scaled image with its edges repeated as a margin, and after it a smoothed copy."""
    width, deep = sizes[SOURCE + 2], (sizes[TARGET] - sizes[SOURCE]) >> 1
    sharp, smooth = fill(float32(0)), fill(float32(0))
    if x <= width + 1:
        for k in range(z - 2 * deep, z + 1):
            plane = min(max(k, 0), sizes[SOURCE] - 1) * sizes[SOURCE + 1]
            _, above = _along_row(image, sizes, scaling, plane, y - 2, x - 1)
            centre, middle = _along_row(image, sizes, scaling, plane, y - 1, x - 1)
            _, below = _along_row(image, sizes, scaling, plane, y, x - 1)
            blurred = (above + below) + (middle + middle)
            smooth += blurred
            if k == z - deep:
                sharp = centre
                smooth += blurred * float32(deep)
    at, count = (z * sizes[TARGET + 1] + y) * sizes[TARGET + 2] + x, sizes[TARGET + 2] - x
    store_first(out, at, sharp * scaling[1], count)
    copy = int64(sizes[TARGET] * sizes[TARGET + 1] * sizes[TARGET + 2])
    store_first(out, at + copy, smooth * (scaling[1] / float32(16 + 48 * deep)), count)


def _along_row(
    image: Buffer, sizes: Buffer, scaling: Buffer, plane: int, y: int, x: int
) -> tuple[Lanes, Lanes]:
    """The values less the offset, and their sums with weights (1, 2, 1)."""
    last = sizes[SOURCE + 2] - 1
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
