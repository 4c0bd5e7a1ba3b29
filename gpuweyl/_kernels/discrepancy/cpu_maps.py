"""The CPU's drivers that write a distance for every placement."""

from typing import Any

from gpuweyl._kernels.discrepancy.cascade import (
    bracket_at,
    distance_anywhere,
    exact_table_distance,
    widened,
)
from gpuweyl._kernels.discrepancy.cpu_tasks import (
    Four,
    buffers_of,
    model_of,
    open_task,
    run_cascade,
)
from gpuweyl._kernels.discrepancy.cpu_tiles import integrate, pieces, placement_index, tile_box
from gpuweyl._kernels.discrepancy.plan import (
    HEIGHT,
    PLANE,
    PROBE_STEP,
    ROW,
    WIDTH,
    pixel_index,
    table_index,
)
from gpuweyl._kernels.discrepancy.variant import CHANNELS, EXACT, REBASED, ROUGH, Entry
from gpuweyl._kernels.discrepancy.windows import window_moments
from gpuweyl._kernels.portable import (
    INFINITY,
    LANES,
    Buffer,
    Lanes,
    address,
    all_lanes,
    fill,
    first_lanes,
    float32,
    float64,
    int32,
    load,
    opaque,
    store,
    store_first,
    uint32,
    unchanging,
)

STRIP = 128  # placements side by side whose windows stay in the first-level cache together


def fill_map(
    scene: Any, models: Any, group: int, out: Any, tables: Any, start: int, stop: int
) -> None:
    plan, tiling, buffers = unchanging(scene[3]), unchanging(scene[4]), buffers_of(tables)
    (sums, squares, table_scratch, pixel_scratch), strip = buffers, address(tables[4])
    for task in range(start, stop):
        image, offset, scale, tile, first_pair, last_pair = open_task(scene, group, task)
        z0, y0, x0, depth, height, width = box = tile_box(tiling, tile)
        if EXACT or ROUGH:
            integrate(image, plan, box, offset, scale, sums, squares)
        for pair in range(first_pair, last_pair):
            facts, pattern, centred, weights = model = model_of(models, unchanging(scene[2])[pair])
            # Downwards, neighbours share all but one row of what they read.
            for left in range(0, width, STRIP):
                for line in range(depth * height):
                    z, y = line // height, line % height
                    if REBASED:
                        _rebase(sums, table_index(plan, 0, y, left), width - left, plan, strip)
                    for x in range(left, min(left + STRIP, width), LANES):
                        at, pixel_at = (
                            table_index(plan, z, y, x),
                            pixel_index(plan, z0 + z, y0 + y, x0 + x),
                        )
                        if REBASED:
                            distance = _from_strip(buffers, at, strip, x - left, plan, model)
                        else:
                            distance = distance_anywhere(
                                image,
                                pixel_at,
                                sums,
                                squares,
                                at,
                                width - x,
                                plan,
                                facts,
                                pattern,
                                centred,
                                weights,
                                table_scratch,
                                pixel_scratch,
                                scale,
                            )
                        index = placement_index(tiling, z0 + z, y0 + y, x0 + x)
                        store_first(address(out, pair), index, distance, width - x)


def fill_within(
    scene: Any, models: Any, group: int, limits: Any, out: Any, tables: Any, start: int, stop: int
) -> None:
    """The distances that are within their pair's limit, and infinity for the others."""
    plan, tiling, buffers = unchanging(scene[3]), unchanging(scene[4]), buffers_of(tables)
    sums, squares, scratch, _ = buffers
    for task in range(start, stop):
        image, offset, scale, tile, first_pair, last_pair = open_task(scene, group, task)
        z0, y0, x0, depth, height, width = box = tile_box(tiling, tile)
        integrate(image, plan, box, offset, scale, sums, squares)
        for pair in range(first_pair, last_pair):
            model, limit = model_of(models, unchanging(scene[2])[pair]), limits[pair]
            reach = float32(widened(limit, plan, model[0]))
            for line in range(depth * height):
                z, y, streak = line // height, line % height, 0
                for x in range(0, width, LANES):
                    at, distance = table_index(plan, z, y, x), fill(float64(INFINITY))
                    lower, _ = bracket_at(
                        sums, squares, at, plan, model[0], model[1], scratch, scale, False
                    )
                    if not all_lanes(lower > reach):
                        pixel_at = pixel_index(plan, z0 + z, y0 + y, x0 + x)
                        distance, streak = run_cascade(
                            image,
                            pixel_at,
                            buffers,
                            at,
                            width - x,
                            plan,
                            model,
                            scale,
                            limit,
                            first_lanes(width - x),
                            streak,
                        )
                    index = placement_index(tiling, z0 + z, y0 + y, x0 + x)
                    store_first(address(out, pair), index, distance, width - x)


def strip_row(width: int, lanes: int) -> int:
    """An odd number of vectors, as for the tiles."""
    return (pieces(STRIP + width + 1, lanes) | 1) * lanes


def _rebase(sums: Buffer, at: int, count: int, plan: Buffer, strip: Buffer) -> None:
    """The integral image of a strip of windows alone.

    Its first row is zero and its entries are small enough for float32, which spares each probe a
    subtraction and a conversion.
    """
    row = strip_row(plan[WIDTH], LANES)
    for channel in range(CHANNELS):
        top = at + channel * plan[PLANE]
        for line in range(0, plan[HEIGHT] + plan[PROBE_STEP], plan[PROBE_STEP]):
            y = min(line, plan[HEIGHT])
            source, target = top + y * plan[ROW], (channel * (plan[HEIGHT] + 1) + y) * row
            left = uint32(sums[source] - sums[top])
            for x in range(0, min(count, STRIP) + plan[WIDTH], LANES):
                entry = load(sums, source + x) - load(sums, top + x) - left
                store(strip, target + opaque(x), Entry(int32(entry)))


def _from_strip(buffers: Four, at: int, strip: Buffer, x: int, plan: Buffer, model: Four) -> Lanes:
    sums, squares, scratch, _ = buffers
    unit_squared, _, _ = window_moments(sums, squares, at, plan)
    row = strip_row(plan[WIDTH], LANES)
    plane = row * (plan[HEIGHT] + 1)
    return exact_table_distance(
        strip, x, plane, row, plan, model[0], model[1], scratch, unit_squared, 1.0
    )
