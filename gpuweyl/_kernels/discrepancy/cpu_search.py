"""Branch and bound on the CPU, in rounds over all tiles.

SURVEY bounds every patch of placements cheaply, and examines each tile's most promising one to
get a good incumbent early. SIFT gives what that incumbent leaves a better bound, and again
examines the best, or all if they are few. FINISH examines the rest.

`race` holds the patches' bounds; each pair's incumbent distance and its first placement at
distance 0; and each tile's best distance, best placement and count of postponed patches. Threads
share the incumbents without locks: any value written is a true one, and a stale one only prunes
less.
"""

from typing import Any

from gpuweyl._kernels.discrepancy.bounds import keep_unions, kept_bound
from gpuweyl._kernels.discrepancy.cascade import around, bracket, bracket_at, rough_window, widened
from gpuweyl._kernels.discrepancy.cpu_tasks import (
    buffers_of,
    is_better,
    model_of,
    open_task,
    run_cascade,
)
from gpuweyl._kernels.discrepancy.cpu_tiles import (
    PATCH_ROWS,
    Box,
    integrate,
    pieces,
    placement_index,
    tile_box,
)
from gpuweyl._kernels.discrepancy.matches import unravel
from gpuweyl._kernels.discrepancy.plan import (
    DEPTH,
    FIRST_CELL,
    FIRST_UNION,
    HEIGHT,
    IMAGE_PLANE,
    ROW,
    WIDTH,
    pixel_index,
    table_index,
)
from gpuweyl._kernels.discrepancy.variant import CHANNELS, CONTRAST, SHARED, VOLUME
from gpuweyl._kernels.discrepancy.windows import FLAT, window_moments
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
    lane,
    lane_min,
    lane_numbers,
    load,
    load_first,
    opaque,
    select,
    store,
    unchanging,
)

SEEDS = 8  # the patches of each tile that a survey looks at more closely
BAND = 8  # patches side by side whose windows' units are worked out together
SURVEY, SIFT, FINISH = range(3)
_DONE = float("nan")  # as a bound, it is within no limit


def search(
    scene: Any,
    models: Any,
    group: int,
    round_: int,
    race: Any,
    tables: Any,
    start: int,
    stop: int,
) -> None:
    plan, tiling, buffers = unchanging(scene[3]), unchanging(scene[4]), buffers_of(tables)
    all_bounds, limits, perfect, best_distances, best_placements, postponed = race
    surveying = round_ == SURVEY
    queues, tiles = address(tables[5]), best_distances.shape[1]
    for task in range(start, stop):
        image, offset, scale, tile, first_pair, last_pair = open_task(scene, group, task)
        box = covered = tile_box(tiling, tile)
        queued, open_pairs = 0, 0
        for pair in range(first_pair, last_pair):
            # Nothing after a perfect match can beat it.
            open_pairs += placement_index(tiling, box[0], box[1], box[2]) < perfect[pair]
            bounds = address(all_bounds, pair * tiles + tile)
            if surveying:
                best_distances[pair, tile], best_placements[pair, tile] = INFINITY, 0
                postponed[pair, tile] = 0
                for patch in range(all_bounds.shape[1]):
                    bounds[patch] = _DONE
            elif open_pairs:
                reach = widened(
                    limits[pair], plan, unchanging(models[0], unchanging(scene[2])[pair])
                )
                covered, queued = _survivors(box, bounds, reach, queues)
        if not (open_pairs if surveying else queued):
            continue
        integrate(image, plan, covered, offset, scale, buffers[0], buffers[1])
        if surveying:
            queued = _survey(
                scene, models, tables, scale, box, first_pair, last_pair, all_bounds, tile, tiles
            )

        for pair in range(first_pair, last_pair):
            model = model_of(models, unchanging(scene[2])[pair])
            patches = address(tables[5], pair - first_pair)
            bounds = address(all_bounds, pair * tiles + tile)
            norm = models[4][unchanging(scene[2])[pair]]
            context = image, plan, tiling, buffers, model, scale, covered, norm
            first_row, turns, mood = 0, queued, (0, False)
            if round_ != FINISH:
                first_row = _tighten(context, box, bounds, patches, queued)
            if surveying:
                turns = 1
            elif round_ == SIFT and queued > 4 * SEEDS:
                turns, postponed[pair, tile] = 1, queued
            for turn in range(turns):
                if bounds[patches[turn]] <= widened(limits[pair], plan, model[0]):
                    z, top, x, rows, count = _patch_box(box, patches[turn])
                    for row in range(first_row, first_row + rows):
                        run = z, top + (row if row < rows else row - rows), x, count
                        mood = _examine(context, run, race, pair, tile, mood)
                    bounds[patches[turn]] = _DONE
                first_row = 0


def _examine(
    context: Any, run: Any, race: Any, pair: int, tile: int, mood: tuple[int, bool]
) -> tuple[int, bool]:
    """Take one run of placements through the cascade, and record it if it is the best so far.

    `mood` carries from run to run the cascade's streak, and whether any run has tied.
    """
    image, plan, tiling, buffers, model, scale, covered, norm = context
    _, limits, perfect, best_distances, best_placements, _ = race
    (z, y, x, count), (streak, tying) = run, mood
    held, held_at = best_distances[pair, tile], best_placements[pair, tile]
    index, pixel_at = placement_index(tiling, z, y, x), pixel_index(plan, z, y, x)
    if index > perfect[pair]:
        return mood
    at = table_index(plan, z - covered[0], y - covered[1], x - covered[2])
    wanted = first_lanes(count)
    if tying and held_at < index:  # in a periodic image, copies of an earlier window cannot win
        if CONTRAST and held <= norm:  # nor can flat windows, which are all at the template's norm
            unit_squared, _, _ = window_moments(buffers[0], buffers[1], at, plan)
            wanted = wanted & (unit_squared != float32(FLAT**2))
            if all_lanes(select(wanted, 0, 1) == 1):
                return mood
        held_z, held_y, held_x = unravel(held_at, tiling[1], tiling[2])
        held_pixel = pixel_index(plan, held_z, held_y, held_x)
        for k in range(count):
            if _is_copy(image, pixel_at + k, held_pixel, plan):
                wanted = wanted & (lane_numbers() != k)
    distances, streak = run_cascade(
        image, pixel_at, buffers, at, count, plan, model, scale, limits[pair], wanted, streak
    )
    distance = lane_min(distances)
    if distance == INFINITY:
        return streak, tying
    index += _first_equal(distances, distance)
    if is_better(distance, index, held, held_at):
        best_distances[pair, tile], best_placements[pair, tile] = distance, index
    limits[pair] = min(limits[pair], distance)
    if distance == 0:
        perfect[pair] = min(perfect[pair], index)
    return streak, tying or distance == held


def _survey(
    scene: Any,
    models: Any,
    tables: Any,
    scale: float,
    box: Box,
    first_pair: int,
    last_pair: int,
    all_bounds: Any,
    tile: int,
    tiles: int,
) -> int:
    """Bound each patch for each pair, and queue those with the best guesses."""
    plan, windows = unchanging(scene[3]), address(tables[7])
    sums, squares, scratch, _ = buffers_of(tables)
    shares = model_of(models, unchanging(scene[2])[first_pair])[0]  # alike in all templates
    seen, fields = 0, window_fields(plan, CHANNELS, SHARED)
    for z in range(box[3]):
        for top in range(0, box[4], PATCH_ROWS):
            rows = min(PATCH_ROWS, box[4] - top)
            for left in range(0, box[5], BAND * LANES):
                corner, width = table_index(plan, z, top, left), min(BAND * LANES, box[5] - left)
                _measure_windows(sums, squares, corner, rows, width, plan, shares, scale, windows)
                for pair in range(first_pair, last_pair):
                    facts, pattern, _, _ = model_of(models, unchanging(scene[2])[pair])
                    bounds = address(all_bounds, pair * tiles + tile)
                    patches, guesses = (
                        address(tables[5], pair - first_pair),
                        address(tables[6], pair - first_pair),
                    )
                    for column in range(pieces(width, LANES)):
                        at, slot = corner + column * LANES, column * rows * fields * LANES
                        least, best = _bound_patch(
                            sums, at, rows, plan, facts, pattern, scratch, windows, slot
                        )
                        inside, patch = first_lanes(width - column * LANES), seen + column
                        bounds[patch] = lane_min(select(inside, least, float32(INFINITY)))
                        best = select(inside, best, float32(INFINITY))
                        if patch < SEEDS or not all_lanes(best >= guesses[SEEDS - 1]):
                            _insert(guesses, patches, min(patch, SEEDS - 1), lane_min(best), patch)
                seen += pieces(width, LANES)
    return min(seen, SEEDS)


def window_fields(plan: Buffer, channels: int, shared: bool) -> int:
    """What `_measure_windows` keeps of each window."""
    return 1 + channels * (plan[FIRST_CELL] - FIRST_UNION) if shared else 3


def _measure_windows(
    sums: Buffer,
    squares: Buffer,
    corner: int,
    rows: int,
    width: int,
    plan: Buffer,
    facts: Buffer,
    scale: float,
    windows: Buffer,
) -> None:
    """A loop of its own serves all templates, and lets the long square roots overlap."""
    slot = 0
    for x in range(corner, corner + width, LANES):
        at = x
        for _ in range(rows):
            gain, whole, margin = rough_window(sums, squares, at, plan, scale)
            store(windows, slot, margin)
            if SHARED:
                keep_unions(sums, at, plan, facts, gain, windows, slot + LANES)
            else:
                store(windows, slot + LANES, gain)
                store(windows, slot + 2 * LANES, whole)
            at, slot = opaque(at + plan[ROW]), slot + window_fields(plan, CHANNELS, SHARED) * LANES


def _bound_patch(
    sums: Buffer,
    at: int,
    rows: int,
    plan: Buffer,
    facts: Buffer,
    pattern: Buffer,
    scratch: Buffer,
    windows: Buffer,
    slot: int,
) -> tuple[Lanes, Lanes]:
    least = best = fill(float32(INFINITY))
    for _ in range(rows):
        margin = load(windows, slot)
        if SHARED:
            lower, guess = around(kept_bound(plan, facts, windows, slot + LANES), margin)
        else:
            gain, whole = load(windows, slot + LANES), load(windows, slot + 2 * LANES)
            lower, guess = bracket(
                sums, at, plan, facts, pattern, scratch, gain, whole, margin, False
            )
        least, best = min(least, lower), min(best, guess)
        at, slot = (
            opaque(at + plan[ROW]),
            opaque(slot + window_fields(plan, CHANNELS, SHARED) * LANES),
        )
    return least, best


def _insert(guesses: Buffer, patches: Buffer, slot: int, guess: float, patch: int) -> None:
    while slot > 0 and guess < guesses[slot - 1]:
        guesses[slot], patches[slot] = guesses[slot - 1], patches[slot - 1]
        slot -= 1
    guesses[slot], patches[slot] = guess, patch


def _survivors(box: Box, bounds: Buffer, reach: float, patches: Buffer) -> tuple[Box, int]:
    """Queue the patches that are still in the race, and return the box around them."""
    queued = 0
    z0, y0, x0, z1, y1, x1 = box[0] + box[3], box[1] + box[4], box[2] + box[5], 0, 0, 0
    for patch in range(box[3] * pieces(box[4], PATCH_ROWS) * pieces(box[5], LANES)):
        if bounds[patch] <= reach:
            patches[queued] = patch
            queued += 1
            z, y, x, rows, count = _patch_box(box, patch)
            z0, y0, x0 = min(z0, z), min(y0, y), min(x0, x)
            z1, y1, x1 = max(z1, z + 1), max(y1, y + rows), max(x1, x + count)
    return (z0, y0, x0, z1 - z0, y1 - y0, x1 - x0), queued


def _tighten(context: Any, box: Box, bounds: Buffer, patches: Buffer, queued: int) -> int:
    """Raise the queued patches' bounds, move the best to the front, and return its best row."""
    _, plan, _, (sums, squares, scratch, _), model, scale, covered, _ = context
    best_guess, best_turn, best_row = float32(INFINITY), 0, 0
    for turn in range(queued):
        z, top, x, rows, count = _patch_box(box, patches[turn])
        least, inside = fill(float32(INFINITY)), first_lanes(count)
        for row in range(rows):
            at = table_index(plan, z - covered[0], top + row - covered[1], x - covered[2])
            lower, guess = bracket_at(
                sums, squares, at, plan, model[0], model[1], scratch, scale, True
            )
            least, guess = min(least, lower), select(inside, guess, float32(INFINITY))
            if not all_lanes(guess >= best_guess):
                best_guess, best_turn, best_row = lane_min(guess), turn, row
        bounds[patches[turn]] = lane_min(select(inside, least, float32(INFINITY)))
    patches[0], patches[best_turn] = patches[best_turn], patches[0]
    return best_row


def _patch_box(box: Box, patch: int) -> tuple[int, int, int, int, int]:
    """A patch's first placement (z, y, x), and how many rows and lanes it has."""
    across, down = pieces(box[5], LANES), pieces(box[4], PATCH_ROWS)
    line = patch // across
    z = line // down if VOLUME else 0
    y, x = (line - z * down) * PATCH_ROWS, (patch - line * across) * LANES
    return box[0] + z, box[1] + y, box[2] + x, min(PATCH_ROWS, box[4] - y), min(LANES, box[5] - x)


def _is_copy(image: Buffer, at: int, other: int, plan: Buffer) -> bool:
    for channel in range(CHANNELS):
        for z in range(plan[DEPTH]):
            for y in range(plan[HEIGHT]):
                start = channel * plan[IMAGE_PLANE] + pixel_index(plan, z, y, 0)
                for x in range(0, plan[WIDTH], LANES):
                    # A last vector that overlaps the one before is faster than a partial one.
                    i, count = start + max(min(x, plan[WIDTH] - LANES), 0), plan[WIDTH]
                    here = load_first(image, at + i, count)
                    if not all_lanes(here == load_first(image, other + i, count)):
                        return False
    return True


def _first_equal(values: Lanes, value: float) -> int:
    index = 0
    while lane(values, index) != value:
        index += 1
    return index
