"""The loops that take the helpers over templates, tiles and placements on the CPU.

The arrays come in three tuples:

    scene    images, quantisation, partners, plan, tiling
    models   facts, patterns, centred, weights
    tables   sums, squares, table scratch, pixel scratch; these belong to the calling thread

A *task* is one tile of one image with a group of that image's partners.
"""

from typing import Any

from gpuweyl._kernels.discrepancy.cascade import (
    bracket,
    distance_within,
    exact_table_distance,
    pixel_distance,
    template_norm,
    widened,
)
from gpuweyl._kernels.discrepancy.cpu_tiles import (
    PATCH_ROWS,
    TILE_COUNT,
    integrate,
    placement_index,
    tile_box,
)
from gpuweyl._kernels.discrepancy.plan import PLANE, ROW, pixel_index, table_index
from gpuweyl._kernels.discrepancy.subpixel import fit_shift
from gpuweyl._kernels.discrepancy.templates import prepare_template
from gpuweyl._kernels.discrepancy.variant import EXACT
from gpuweyl._kernels.discrepancy.windows import window_unit
from gpuweyl._kernels.portable import (
    INFINITY,
    LANES,
    Buffer,
    Lanes,
    address,
    all_lanes,
    fill,
    float32,
    float64,
    lane,
    lane_min,
    store,
)

SEEDS = 8  # the patches of each tile that a survey looks at more closely
DONE = float("nan")  # as a bound, it is within no limit

Box = tuple[int, int, int, int, int, int]


def prepare(pixels: Any, plan: Any, models: Any, work: Any, start: int, stop: int) -> None:
    for index in range(start, stop):
        facts, pattern, centred, weights = _model(models, index)
        template = address(pixels, index)
        prepare_template(
            template, weights, address(plan), address(work), centred, pattern, facts, 0, 1
        )


def measure_norms(
    blanks: Any, plan: Any, models: Any, scratch: Any, norms: Any, start: int, stop: int
) -> None:
    for index in range(start, stop):
        facts, pattern, centred, weights = _model(models, index)
        norm = template_norm(
            address(blanks[0]),
            address(blanks[1]),
            address(plan),
            facts,
            pattern,
            centred,
            weights,
            address(scratch[0]),
            address(scratch[1]),
        )
        norms[index] = lane(norm, 0)


def fit_shifts(
    scene: Any, models: Any, pairs: Any, placements: Any, matrices: Any, start: int, stop: int
) -> None:
    images, _, partners, plan, tiling = scene
    for index in range(start, stop):
        image, partner = divmod(pairs[index], partners.shape[1])
        rows, x = divmod(placements[index], tiling[2])
        at = pixel_index(address(plan), rows // tiling[1], rows % tiling[1], x)
        centred, interior = address(models[2], partners[image, partner]), address(models[3], 1)
        matrix = address(matrices, index)
        fit_shift(address(images, image), at, address(plan), centred, interior, matrix, 0, 1)


def fill_map(
    scene: Any, models: Any, tables: Any, group: int, out: Any, start: int, stop: int
) -> None:
    """Every placement's distance."""
    plan, tiling = address(scene[3]), address(scene[4])
    sums, squares, table_scratch, pixel_scratch = _addresses(tables)
    for task in range(start, stop):
        image, offset, scale, tile, first_pair, last_pair = _open_task(scene, group, task)
        box = tile_box(tiling, tile)
        if EXACT:
            integrate(image, plan, box, offset, scale, sums, squares)
        for pair in range(first_pair, last_pair):
            facts, pattern, centred, weights = _model(models, address(scene[2])[pair])
            for z in range(box[3]):
                # Downwards, neighbours share all but one row of what they read.
                for x in range(0, box[5], LANES):
                    for y in range(box[4]):
                        if EXACT:
                            at = table_index(plan, z, y, x)
                            unit, _, _ = window_unit(sums, squares, at, plan, facts, scale)
                            distance = exact_table_distance(
                                sums,
                                at,
                                plan[PLANE],
                                plan[ROW],
                                plan,
                                facts,
                                pattern,
                                table_scratch,
                                unit,
                            )
                        else:
                            at = pixel_index(plan, box[0] + z, box[1] + y, box[2] + x)
                            never = fill(float64(INFINITY))
                            distance = pixel_distance(
                                image, at, box[5] - x, plan, centred, weights, pixel_scratch, never
                            )
                        index = placement_index(tiling, box[0] + z, box[1] + y, box[2] + x)
                        _store_first(address(out, pair), index, distance, box[5] - x)


def fill_within(
    scene: Any, models: Any, tables: Any, group: int, limits: Any, out: Any, start: int, stop: int
) -> None:
    """The distances that are within their pair's limit, and infinity for the others."""
    plan, tiling = address(scene[3]), address(scene[4])
    sums, squares, table_scratch, _ = buffers = _addresses(tables)
    for task in range(start, stop):
        image, offset, scale, tile, first_pair, last_pair = _open_task(scene, group, task)
        box = tile_box(tiling, tile)
        integrate(image, plan, box, offset, scale, sums, squares)
        for pair in range(first_pair, last_pair):
            model = _model(models, address(scene[2])[pair])
            reach = float32(widened(limits[pair], plan))
            for z in range(box[0], box[0] + box[3]):
                for y in range(box[1], box[1] + box[4]):
                    hopeful = False
                    for x in range(box[2], box[2] + box[5], LANES):
                        at = table_index(plan, z - box[0], y - box[1], x - box[2])
                        count = box[2] + box[5] - x
                        lower, _ = bracket(
                            sums,
                            squares,
                            at,
                            count,
                            plan,
                            model[0],
                            model[1],
                            table_scratch,
                            scale,
                            False,
                        )
                        distance = fill(float64(INFINITY))
                        if not all_lanes(lower > reach):
                            pixel_at = pixel_index(plan, z, y, x)
                            distance = _distance_within(
                                image,
                                pixel_at,
                                buffers,
                                at,
                                count,
                                plan,
                                model,
                                scale,
                                limits[pair],
                                hopeful,
                            )
                        hopeful = not all_lanes(distance == INFINITY)
                        _store_first(
                            address(out, pair), placement_index(tiling, z, y, x), distance, count
                        )


def search(
    scene: Any,
    models: Any,
    tables: Any,
    group: int,
    surveying: bool,
    race: Any,
    queue: Any,
    start: int,
    stop: int,
) -> None:
    """Branch and bound, in two rounds over all tiles.

    The survey bounds every patch cheaply and examines each tile's most promising one, to get a
    good incumbent early. The second round examines what that incumbent has not ruled out.

    `race` holds the patches' bounds; each pair's incumbent distance and its first placement at
    distance 0; and each tile's best distance and placement. Threads share the incumbents without
    locks: any value written is a true one, and a stale one only prunes less.
    """
    plan, tiling = address(scene[3]), address(scene[4])
    buffers = _addresses(tables)
    all_bounds, limits, perfect, best_distances, best_placements = race
    patches, guesses = address(queue[0]), address(queue[1])
    for task in range(start, stop):
        image, offset, scale, tile, first_pair, last_pair = _open_task(scene, group, task)
        box = tile_box(tiling, tile)
        built = False
        for pair in range(first_pair, last_pair):
            # Nothing after a perfect match can beat it.
            if placement_index(tiling, box[0], box[1], box[2]) > perfect[pair]:
                continue
            model = _model(models, address(scene[2])[pair])
            bounds = address(all_bounds, pair * best_distances.shape[1] + tile)
            covered, queued = box, 1
            if not surveying:
                covered, queued = _survivors(box, bounds, widened(limits[pair], plan), patches)
            if queued == 0:
                continue
            if not built:
                integrate(image, plan, covered, offset, scale, buffers[0], buffers[1])
                built = surveying
            if surveying:
                queued = _survey(buffers, plan, model, scale, box, bounds, guesses, patches)

            first_row = _tighten(buffers, plan, model, scale, box, covered, bounds, patches, queued)
            hopeful = False
            for turn in range(1 if surveying else queued):
                patch = patches[turn]
                z, top, x, rows, count = _patch_box(box, patch)
                for row in range(first_row, first_row + rows):
                    y = top + row % rows
                    index = placement_index(tiling, z, y, x)
                    limit = limits[pair]
                    if bounds[patch] > widened(limit, plan) or index > perfect[pair]:
                        continue
                    at = table_index(plan, z - covered[0], y - covered[1], x - covered[2])
                    distances = _distance_within(
                        image,
                        pixel_index(plan, z, y, x),
                        buffers,
                        at,
                        count,
                        plan,
                        model,
                        scale,
                        limit,
                        hopeful,
                    )
                    distance = lane_min(distances)
                    hopeful = distance == limit
                    if distance < INFINITY:
                        winner = index + _first_equal(distances, distance)
                        held = best_distances[pair, tile]
                        if distance < held or (
                            distance == held and winner < best_placements[pair, tile]
                        ):
                            best_distances[pair, tile], best_placements[pair, tile] = (
                                distance,
                                winner,
                            )
                        limits[pair] = min(limits[pair], distance)
                        if distance == 0:
                            perfect[pair] = min(perfect[pair], winner)
                bounds[patch] = DONE
                first_row = 0


def _survey(
    buffers: Any,
    plan: Buffer,
    model: Any,
    scale: float,
    box: Box,
    bounds: Buffer,
    guesses: Buffer,
    patches: Buffer,
) -> int:
    """Bound each patch, and queue those with the best guesses."""
    patch, queued = 0, 0
    for z in range(box[3]):
        for top in range(0, box[4], PATCH_ROWS):
            for x in range(0, box[5], LANES):
                least = best = fill(float32(INFINITY))
                for y in range(top, min(top + PATCH_ROWS, box[4])):
                    at = table_index(plan, z, y, x)
                    lower, guess = bracket(
                        buffers[0],
                        buffers[1],
                        at,
                        box[5] - x,
                        plan,
                        model[0],
                        model[1],
                        buffers[2],
                        scale,
                        False,
                    )
                    least, best = min(least, lower), min(best, guess)
                bounds[patch] = lane_min(least)
                if queued < SEEDS or not all_lanes(best >= guesses[SEEDS - 1]):
                    queued = min(queued + 1, SEEDS)
                    _insert(guesses, patches, queued - 1, lane_min(best), patch)
                patch += 1
    return queued


def _insert(guesses: Buffer, patches: Buffer, slot: int, guess: float, patch: int) -> None:
    while slot > 0 and guess < guesses[slot - 1]:
        guesses[slot], patches[slot] = guesses[slot - 1], patches[slot - 1]
        slot -= 1
    guesses[slot], patches[slot] = guess, patch


def _survivors(box: Box, bounds: Buffer, reach: float, patches: Buffer) -> tuple[Box, int]:
    """Queue the patches that are still in the race, and return the box around them."""
    queued = 0
    z0, y0, x0, z1, y1, x1 = box[0] + box[3], box[1] + box[4], box[2] + box[5], 0, 0, 0
    for patch in range(box[3] * _patches_along(box[4], PATCH_ROWS) * _patches_along(box[5], LANES)):
        if bounds[patch] <= reach:
            patches[queued] = patch
            queued += 1
            z, y, x, rows, count = _patch_box(box, patch)
            z0, y0, x0 = min(z0, z), min(y0, y), min(x0, x)
            z1, y1, x1 = max(z1, z + 1), max(y1, y + rows), max(x1, x + count)
    return (z0, y0, x0, z1 - z0, y1 - y0, x1 - x0), queued


def _tighten(
    buffers: Any,
    plan: Buffer,
    model: Any,
    scale: float,
    box: Box,
    covered: Box,
    bounds: Buffer,
    patches: Buffer,
    queued: int,
) -> int:
    """Raise the queued patches' bounds, move the best to the front, and return its best row."""
    best_guess, best_turn, best_row = float32(INFINITY), 0, 0
    for turn in range(queued):
        z, top, x, rows, count = _patch_box(box, patches[turn])
        least = fill(float32(INFINITY))
        for row in range(rows):
            at = table_index(plan, z - covered[0], top + row - covered[1], x - covered[2])
            lower, guess = bracket(
                buffers[0], buffers[1], at, count, plan, model[0], model[1], buffers[2], scale, True
            )
            least = min(least, lower)
            if not all_lanes(guess >= best_guess):
                best_guess, best_turn, best_row = lane_min(guess), turn, row
        bounds[patches[turn]] = lane_min(least)
    patches[0], patches[best_turn] = patches[best_turn], patches[0]
    return best_row


def _patches_along(size: int, step: int) -> int:
    return (size + step - 1) // step


def _patch_box(box: Box, patch: int) -> tuple[int, int, int, int, int]:
    """A patch's first placement (z, y, x), and how many rows and lanes it has."""
    band, column = divmod(patch, _patches_along(box[5], LANES))
    z, row = divmod(band, _patches_along(box[4], PATCH_ROWS))
    y, x = row * PATCH_ROWS, column * LANES
    return box[0] + z, box[1] + y, box[2] + x, min(PATCH_ROWS, box[4] - y), min(LANES, box[5] - x)


def _first_equal(values: Lanes, value: float) -> int:
    index = 0
    while lane(values, index) != value:
        index += 1
    return index


def _open_task(scene: Any, group: int, task: int) -> tuple[Buffer, float, float, int, int, int]:
    """A task's image with its offset and scale, its tile, and its range of pairs."""
    images, quantisation, partners, _, tiling = scene
    rest, tile = divmod(task, tiling[TILE_COUNT] * tiling[TILE_COUNT + 1] * tiling[TILE_COUNT + 2])
    count = partners.shape[1]
    image, turn = divmod(rest, _patches_along(count, group))
    offset, scale = 0.0, 1.0
    if not EXACT:
        offset, scale = quantisation[image, 0], quantisation[image, 1]
    first, last = turn * group, min((turn + 1) * group, count)
    return address(images, image), offset, scale, tile, image * count + first, image * count + last


def _model(models: Any, index: int) -> tuple[Buffer, Buffer, Buffer, Buffer]:
    facts, patterns, centred, weights = models
    return (
        address(facts, index),
        address(patterns, index),
        address(centred, index),
        address(weights),
    )


def _addresses(tables: Any) -> tuple[Buffer, Buffer, Buffer, Buffer]:
    return address(tables[0]), address(tables[1]), address(tables[2]), address(tables[3])


def _distance_within(
    image: Buffer,
    pixel_at: int,
    buffers: Any,
    at: int,
    count: int,
    plan: Buffer,
    model: Any,
    scale: float,
    limit: float,
    hopeful: bool,
) -> Lanes:
    sums, squares, table_scratch, pixel_scratch = buffers
    facts, pattern, centred, weights = model
    return distance_within(
        image,
        pixel_at,
        sums,
        squares,
        at,
        count,
        plan,
        facts,
        pattern,
        centred,
        weights,
        table_scratch,
        pixel_scratch,
        scale,
        limit,
        hopeful,
    )


def _store_first(array: Buffer, at: int, values: Lanes, count: int) -> None:
    if count >= LANES:
        store(array, at, values)
    else:
        for index in range(count):
            array[at + index] = lane(values, index)
