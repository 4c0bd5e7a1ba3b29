"""A GPU thread for each output pixel, and a warp for each block or frame."""

from cupyx import jit

from gpuweyl._kernels.cuda_warps import WARP, thread_index, warp_lane
from gpuweyl._kernels.portable import Buffer, int32, int64, uint32
from gpuweyl._kernels.resampling.blocks import block_count, compare_block, describe_block
from gpuweyl._kernels.resampling.runs import prepare_run, shrink_run, warp_run
from gpuweyl._kernels.resampling.steps import gather_equations, solve, weigh
from gpuweyl._kernels.resampling.variant import TARGET
from gpuweyl._kernels.resampling.votes import contrast_run, vote_run

CONSTANTS = {"ON_GPU": True, "exchange": jit.shfl_xor_sync}


def warp(
    images: Buffer,
    matrices: Buffer,
    fields: Buffer,
    choices: Buffer,
    levels: Buffer,
    out: Buffer,
    sizes: Buffer,
) -> None:
    item, z, y, x = _pixel(sizes)
    if item < out.shape[0]:
        image, chosen = images[choices[item, 0]], choices[item, 1]
        warp_run(image, matrices[chosen], fields[chosen], sizes, levels, out[item], z, y, x)


def shrink(images: Buffer, out: Buffer, sizes: Buffer) -> None:
    item, z, y, x = _pixel(sizes)
    if item < out.shape[0]:
        shrink_run(images[item], sizes, out[item], z, y, x)


def prepare(images: Buffer, scalings: Buffer, out: Buffer, sizes: Buffer) -> None:
    item, z, y, x = _pixel(sizes)
    if item < out.shape[0]:
        prepare_run(images[item], sizes, scalings[item], out[item], z, y, x)


def contrast(frames: Buffer, out: Buffer, sizes: Buffer) -> None:
    item, z, y, x = _pixel(sizes)
    if item < out.shape[0]:
        contrast_run(frames[item], sizes, out[item], z, y, x)


def vote(
    frames: Buffer,
    contrasts: Buffer,
    tiles: Buffer,
    references: Buffer,
    lines: Buffer,
    out: Buffer,
    sizes: Buffer,
) -> None:
    item, z, y, x = _pixel(sizes)
    if item < out.shape[0]:
        own = tiles[references[item]]
        vote_run(frames[item], contrasts[item], own, lines, sizes, out[item], z, y, x)


def describe(prepared: Buffer, mask: Buffer, out: Buffer, sizes: Buffer) -> None:
    item, block = _block(sizes)
    if item < out.shape[0]:
        describe_block(sizes, prepared[item], mask, mask.size > 1, out[item], block, warp_lane())


def compare(
    images: Buffer,
    matrices: Buffer,
    fields: Buffer,
    choices: Buffer,
    scalings: Buffer,
    prepared: Buffer,
    mask: Buffer,
    own: Buffer,
    out: Buffer,
    sizes: Buffer,
) -> None:
    item, block = _block(sizes)
    if item < out.shape[0]:
        image, reference = choices[item, 0], choices[item, 1]
        compare_block(
            images[image],
            matrices[item],
            fields[item],
            sizes,
            scalings[image],
            prepared[reference],
            mask,
            mask.size > 1,
            own[reference],
            out[item],
            block,
            warp_lane(),
        )


def step(
    own: Buffer,
    sums: Buffer,
    references: Buffer,
    moves: Buffer,
    generators: Buffer,
    weights: Buffer,
    states: Buffer,
    out: Buffer,
    plan: Buffer,
) -> None:
    item = int32(thread_index() // WARP)
    if item < out.shape[0]:
        table, weight, state = own[references[item]], weights[item], states[item]
        weigh(table, sums[item], plan, weight, state, warp_lane())
        gather_equations(table, sums[item], plan, moves, weight, state, warp_lane())
        if warp_lane() == 0:
            solve(plan, moves, generators, state, out[item])


def _block(sizes: Buffer) -> tuple[int, int]:
    task = int32(thread_index() // WARP)
    return task // block_count(sizes), task % block_count(sizes)


def _pixel(sizes: Buffer) -> tuple[int, int, int, int]:
    pixels = int64(sizes[TARGET] * sizes[TARGET + 1] * sizes[TARGET + 2])
    item = thread_index() // pixels
    pixel, width = uint32(thread_index() - item * pixels), uint32(sizes[TARGET + 2])
    rows = pixel // width
    z = rows // uint32(sizes[TARGET + 1])
    return (
        int32(item),
        int32(z),
        int32(rows) - int32(z) * sizes[TARGET + 1],
        int32(pixel - rows * width),
    )
