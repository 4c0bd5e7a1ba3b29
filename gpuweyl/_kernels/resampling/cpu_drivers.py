"""The CPU's loops over rows, blocks and frames."""

from typing import Any

from gpuweyl._kernels.portable import LANES, address, unchanging
from gpuweyl._kernels.resampling.blocks import block_count, compare_block, describe_block
from gpuweyl._kernels.resampling.runs import prepare_run, shrink_run, warp_run
from gpuweyl._kernels.resampling.steps import gather_equations, solve, weigh
from gpuweyl._kernels.resampling.variant import TARGET
from gpuweyl._kernels.resampling.votes import contrast_run, vote_run


def warp(
    images: Any,
    matrices: Any,
    fields: Any,
    choices: Any,
    levels: Any,
    out: Any,
    sizes: Any,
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


def shrink(images: Any, out: Any, sizes: Any, start: int, stop: int) -> None:
    shape = unchanging(sizes)
    for line in range(start, stop):
        item, z, y = _line(shape, line)
        for x in range(0, shape[TARGET + 2], LANES):
            shrink_run(address(images, item), shape, address(out, item), z, y, x)


def prepare(images: Any, scalings: Any, out: Any, sizes: Any, start: int, stop: int) -> None:
    shape = unchanging(sizes)
    for line in range(start, stop):
        item, z, y = _line(shape, line)
        image, scaling = address(images, item), unchanging(scalings, item)
        for x in range(0, shape[TARGET + 2], LANES):
            prepare_run(image, shape, scaling, address(out, item), z, y, x)


def contrast(frames: Any, out: Any, sizes: Any, start: int, stop: int) -> None:
    shape = unchanging(sizes)
    for line in range(start, stop):
        item, z, y = _line(shape, line)
        for x in range(0, shape[TARGET + 2], LANES):
            contrast_run(address(frames, item), shape, address(out, item), z, y, x)


def vote(
    frames: Any,
    contrasts: Any,
    tiles: Any,
    references: Any,
    lines: Any,
    out: Any,
    sizes: Any,
    start: int,
    stop: int,
) -> None:
    shape = unchanging(sizes)
    for line in range(start, stop):
        item, z, y = _line(shape, line)
        frame, contrast = address(frames, item), address(contrasts, item)
        own, votes = address(tiles, references[item]), address(out, item)
        for x in range(0, shape[TARGET + 2], LANES):
            vote_run(frame, contrast, own, address(lines), shape, votes, z, y, x)


def describe(prepared: Any, mask: Any, out: Any, sizes: Any, start: int, stop: int) -> None:
    shape, masked = unchanging(sizes), mask.size > 1
    for task in range(start, stop):
        item, block = divmod(task, block_count(shape))
        reference, table = address(prepared, item), address(out, item)
        describe_block(shape, reference, address(mask), masked, table, block, 0)


def compare(
    images: Any,
    matrices: Any,
    fields: Any,
    choices: Any,
    scalings: Any,
    prepared: Any,
    mask: Any,
    own: Any,
    out: Any,
    sizes: Any,
    start: int,
    stop: int,
) -> None:
    for task in range(start, stop):
        item, block = divmod(task, block_count(unchanging(sizes)))
        image, reference = choices[item, 0], choices[item, 1]
        compare_block(
            address(images, image),
            unchanging(matrices, item),
            address(fields, item),
            unchanging(sizes),
            address(scalings, image),
            address(prepared, reference),
            address(mask),
            mask.size > 1,
            address(own, reference),
            address(out, item),
            block,
            0,
        )


def step(
    own: Any,
    sums: Any,
    references: Any,
    moves: Any,
    generators: Any,
    weights: Any,
    states: Any,
    out: Any,
    plan: Any,
    start: int,
    stop: int,
) -> None:
    for item in range(start, stop):
        table, found = address(own, references[item]), address(sums, item)
        weight, state = address(weights, item), address(states, item)
        weigh(table, found, unchanging(plan), weight, state, 0)
        gather_equations(table, found, unchanging(plan), address(moves), weight, state, 0)
        solve(unchanging(plan), address(moves), address(generators), state, address(out, item))


def _line(sizes: Any, line: int) -> tuple[int, int, int]:
    slices = line // sizes[TARGET + 1]
    return slices // sizes[TARGET], slices % sizes[TARGET], line % sizes[TARGET + 1]
