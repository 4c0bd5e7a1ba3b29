"""A GPU thread for each output pixel, and a warp for each block."""

from typing import Any

from gpuweyl._kernels.cuda_warps import WARP, thread_index, warp_lane, warp_sum
from gpuweyl._kernels.portable import Buffer, float32, int32, uint32
from gpuweyl._kernels.resampling.runs import block_sums, shrink_run, warp_run
from gpuweyl._kernels.resampling.variant import TARGET


def warp(
    images: Buffer,
    matrices: Buffer,
    fields: Buffer,
    choices: Buffer,
    sizes: Buffer,
    levels: Buffer,
    out: Buffer,
) -> None:
    if thread_index() < out.size:
        item, z, y, x = _pixel(sizes, out)
        image, chosen = images[choices[item, 0]], choices[item, 1]
        warp_run(image, matrices[chosen], fields[chosen], sizes, levels, out[item], z, y, x)


def shrink(images: Buffer, sizes: Buffer, out: Buffer) -> None:
    if thread_index() < out.size:
        item, z, y, x = _pixel(sizes, out)
        shrink_run(images[item], sizes, out[item], z, y, x)


def compare(
    images: Buffer,
    matrices: Buffer,
    fields: Buffer,
    choices: Buffer,
    sizes: Buffer,
    scalings: Buffer,
    sharp: Buffer,
    smooth: Buffer,
    mask: Buffer,
    out: Buffer,
) -> None:
    task, blocks = int32(thread_index() // WARP), int32(out.shape[2])
    item, block = task // blocks, task % blocks
    if item >= out.shape[1]:
        return
    image, reference = choices[item, 0], choices[item, 1]
    sums = block_sums(
        images[image],
        matrices[item],
        fields[item],
        sizes,
        scalings[image, 0],
        scalings[image, 1],
        sharp[reference],
        smooth[reference],
        mask[0],
        block,
        warp_lane(),
        WARP,
    )
    _put(out, 0, item, block, float32(sums[0]) / float32(WARP))
    _put(out, 1, item, block, sums[1])
    _put(out, 2, item, block, sums[2])
    _put(out, 3, item, block, sums[3])
    _put(out, 4, item, block, sums[4])
    _put(out, 5, item, block, sums[5])
    _put(out, 6, item, block, sums[6])
    _put(out, 7, item, block, sums[7])
    _put(out, 8, item, block, sums[8])
    _put(out, 9, item, block, sums[9])


def _put(out: Buffer, index: int, item: int, block: int, part: Any) -> None:
    total = warp_sum(part)
    if warp_lane() == 0:
        out[index, item, block] = total


def _pixel(sizes: Buffer, out: Buffer) -> tuple[int, int, int, int]:
    item = thread_index() // out.shape[1]
    pixel, width = uint32(thread_index() - item * out.shape[1]), uint32(sizes[TARGET + 2])
    rows = pixel // width
    z = rows // uint32(sizes[TARGET + 1])
    return (
        int32(item),
        int32(z),
        int32(rows) - int32(z) * sizes[TARGET + 1],
        int32(pixel - rows * width),
    )
