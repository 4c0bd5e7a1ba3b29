"""The CPU's loops over rows and blocks."""

from typing import Any

from gpuweyl._kernels.portable import LANES, address, lane_sum, unchanging
from gpuweyl._kernels.resampling.runs import SUMS, block_sums, shrink_run, warp_run
from gpuweyl._kernels.resampling.variant import TARGET


def warp(
    images: Any,
    matrices: Any,
    fields: Any,
    choices: Any,
    sizes: Any,
    levels: Any,
    out: Any,
    start: int,
    stop: int,
) -> None:
    shape = unchanging(sizes)
    for line in range(start, stop):
        item, z, y = _line(shape, line)
        image, chosen = address(images, choices[item, 0]), choices[item, 1]
        matrix, field = unchanging(matrices, chosen), address(fields, chosen)
        for x in range(0, shape[TARGET + 2], LANES):
            warp_run(image, matrix, field, shape, unchanging(levels), address(out, item), z, y, x)


def shrink(images: Any, sizes: Any, out: Any, start: int, stop: int) -> None:
    shape = unchanging(sizes)
    for line in range(start, stop):
        item, z, y = _line(shape, line)
        for x in range(0, shape[TARGET + 2], LANES):
            shrink_run(address(images, item), shape, address(out, item), z, y, x)


def compare(
    images: Any,
    matrices: Any,
    fields: Any,
    choices: Any,
    sizes: Any,
    scalings: Any,
    sharp: Any,
    smooth: Any,
    mask: Any,
    out: Any,
    start: int,
    stop: int,
) -> None:
    for task in range(start, stop):
        item, block = task // out.shape[2], task % out.shape[2]
        image, reference = choices[item, 0], choices[item, 1]
        sums = block_sums(
            address(images, image),
            unchanging(matrices, item),
            address(fields, item),
            unchanging(sizes),
            scalings[image, 0],
            scalings[image, 1],
            address(sharp, reference),
            address(smooth, reference),
            address(mask),
            block,
            0,
            LANES,
        )
        out[0, item, block] = sums[0]
        values = sums[1:]
        for index in range(SUMS):
            out[index + 1, item, block] = lane_sum(values[index])


def _line(sizes: Any, line: int) -> tuple[int, int, int]:
    slices = line // sizes[TARGET + 1]
    return slices // sizes[TARGET], slices % sizes[TARGET], line % sizes[TARGET + 1]
