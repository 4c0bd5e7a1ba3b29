"""The kernels that take the helpers over templates and placements on a GPU.

A thread is one placement, and a warp a *run* of 32 neighbours in a row. Threads past the row's end
repeat its last placement, so that whole warps shuffle. `sizes` holds the placements along z, y and
x. Blocks stride over the work, so `scratch`, which has a row for each, stays small.
"""

from typing import Any

from cupyx import jit

from gpuweyl._backend.cuda import BLOCK
from gpuweyl._kernels.cuda_warps import WARP, thread_index, warp_lane, warp_min
from gpuweyl._kernels.discrepancy.cascade import (
    bracket_at,
    distance_anywhere,
    distance_within,
    exact_table_distance,
    template_norm,
    widened,
)
from gpuweyl._kernels.discrepancy.matches import FAR, FEATURES, TINY, describe_match, score_of
from gpuweyl._kernels.discrepancy.plan import HEIGHT, PLANE, WIDTH, pixel_index, table_index
from gpuweyl._kernels.discrepancy.templates import prepare_template
from gpuweyl._kernels.discrepancy.variant import CHANNELS, QUANTISED, VOLUME, Result
from gpuweyl._kernels.discrepancy.windows import MASS, window_moments
from gpuweyl._kernels.portable import (
    INFINITY,
    Buffer,
    float32,
    float64,
    int32,
    int64,
    uint32,
    uint64,
)

WARPS = BLOCK // WARP
NOWHERE = 2**31 - 1
NO_SEED = 2**62
_KEY_STEPS = 2.0**28  # turns a guess, squeezed into [0, 1], into an integer


def prepare(
    pixels: Buffer,
    plan: Buffer,
    work: Buffer,
    facts: Buffer,
    patterns: Buffer,
    centred: Buffer,
    weights: Buffer,
) -> None:
    """A block for each template."""
    i, member = int32(jit.blockIdx.x), int32(jit.threadIdx.x)
    prepare_template(
        pixels[i], weights[0], plan, work[i], centred[i], patterns[i], facts[i], member, BLOCK
    )


def measure_norms(
    blank: Buffer,
    plan: Buffer,
    facts: Buffer,
    patterns: Buffer,
    centred: Buffer,
    weights: Buffer,
    scratch: Buffer,
    norms: Buffer,
) -> None:
    own = scratch[jit.blockIdx.x]
    for i in range(thread_index(), norms.shape[0], int64(jit.gridsize(1))):
        norms[i] = template_norm(
            blank, plan, facts[i], patterns[i], centred[i], weights[0], own, own
        )


def describe(
    images: Buffer,
    partners: Buffer,
    plan: Buffer,
    sizes: Buffer,
    centred: Buffer,
    weights: Buffer,
    norms: Buffer,
    pairs: Buffer,
    placements: Buffer,
    distances: Buffer,
    positions: Buffer,
    subpixels: Buffer,
    least: Buffer,
    scores: Buffer,
) -> None:
    """A warp-sized block for each match."""
    matrix, i = jit.shared_memory(float64, FEATURES**2), jit.blockIdx.x
    item, model = _pair(partners, int32(pairs[i]))
    if warp_lane() == 0:
        least[i] = min(distances[i], float64(FAR))
        scores[i] = score_of(least[i], norms[model], float64(TINY))
    describe_match(
        images[item],
        plan,
        sizes,
        centred[model],
        weights[1],
        int32(placements[i]),
        int32(positions.shape[1]),
        matrix,
        positions[i],
        subpixels[i],
        warp_lane(),
        WARP,
    )


def fill_map(
    images: Buffer,
    sums: Buffer,
    squares: Buffer,
    quantisation: Buffer,
    partners: Buffer,
    plan: Buffer,
    sizes: Buffer,
    facts: Buffer,
    patterns: Buffer,
    centred: Buffer,
    weights: Buffer,
    scratch: Buffer,
    out: Buffer,
) -> None:
    """Every placement's distance, read through the cache."""
    own = scratch[jit.blockIdx.x]
    for index in range(thread_index(), out.size, int64(jit.gridsize(1))):
        pair, placement = int32(index // out.shape[1]), int32(index % out.shape[1])
        item, model = _pair(partners, pair)
        z, y, x = _placement(sizes, placement)
        distance = distance_anywhere(
            images[item],
            pixel_index(plan, z, y, x),
            sums[item],
            squares[item],
            table_index(plan, z, y, x),
            1,
            plan,
            facts[model],
            patterns[model],
            centred[model],
            weights[0],
            own,
            own,
            _scale(quantisation, item),
        )
        out[pair, placement] = Result(distance)


def fill_map_from_tiles(
    sums: Buffer,
    squares: Buffer,
    partners: Buffer,
    plan: Buffer,
    sizes: Buffer,
    facts: Buffer,
    patterns: Buffer,
    out: Buffer,
) -> None:
    """The same from exact tables, with a block's WARPS × WARP windows in shared memory."""
    tile = jit.shared_memory(uint32, None)
    across, down = (sizes[2] + WARP - 1) // WARP, (sizes[1] + WARPS - 1) // WARPS
    block = int32(jit.blockIdx.x)
    pair, top, left = (
        block // (across * down),
        block // across % down * WARPS,
        block % across * WARP,
    )
    item, model = _pair(partners, pair)
    rows = min(WARPS, sizes[1] - top) + plan[HEIGHT]
    columns = min(WARP, sizes[2] - left) + plan[WIDTH]
    y, x = int32(jit.threadIdx.x) // WARP, warp_lane()
    for channel in range(CHANNELS):
        for i in range(y, rows, WARPS):
            source = channel * plan[PLANE] + table_index(plan, 0, top + i, left)
            for j in range(x, columns, WARP):
                tile[(channel * rows + i) * columns + j] = sums[item, source + j]
    jit.syncthreads()
    if top + y < sizes[1] and left + x < sizes[2]:
        at = table_index(plan, 0, top + y, left + x)
        unit_squared, _slack, _total = window_moments(sums[item], squares[item], at, plan)
        distance = exact_table_distance(
            tile,
            y * columns + x,
            rows * columns,
            columns,
            plan,
            facts[model],
            patterns[model],
            tile,
            unit_squared,
            float64(1),
        )
        out[pair, (top + y) * sizes[2] + left + x] = Result(distance)


def survey(
    sums: Buffer,
    squares: Buffer,
    quantisation: Buffer,
    partners: Buffer,
    plan: Buffer,
    sizes: Buffer,
    facts: Buffer,
    patterns: Buffer,
    bounds: Buffer,
    seeds: Buffer,
) -> None:
    """Bound each run cheaply, and let the runs compete for their pair's seeds.

    A seed packs a guess above a placement, so that one atomic minimum keeps both.
    """
    warp = int32(thread_index() // WARP)
    if warp >= bounds.size:
        return
    pair, run = warp // int32(bounds.shape[1]), warp % int32(bounds.shape[1])
    item, model = _pair(partners, pair)
    placement = _placement_in_run(sizes, run)
    z, y, x = _placement(sizes, placement)
    at, scale = table_index(plan, z, y, x), _scale(quantisation, item)
    lower, guess = bracket_at(
        sums[item],
        squares[item],
        at,
        plan,
        facts[model],
        patterns[model],
        sums[item],
        scale,
        False,
    )
    lower, best = warp_min(lower), warp_min(guess)
    if warp_lane() == 0:
        bounds[pair, run] = lower
    if guess == best:
        share = min(guess / (facts[model, MASS] + best), float32(1))
        key = int64(share * float32(_KEY_STEPS)) << 32 | int64(placement)
        if key < int64(seeds[pair, run % BLOCK]):
            jit.atomic_min(seeds[pair], run % BLOCK, uint64(key))


def examine_seeds(
    images: Buffer,
    sums: Buffer,
    squares: Buffer,
    quantisation: Buffer,
    partners: Buffer,
    plan: Buffer,
    sizes: Buffer,
    facts: Buffer,
    patterns: Buffer,
    centred: Buffer,
    weights: Buffer,
    scratch: Buffer,
    seeds: Buffer,
    found: Buffer,
) -> None:
    """A block for each pair. Each warp measures the best of its seeds by the finer guess."""
    own, member = scratch[jit.blockIdx.x], int32(jit.threadIdx.x)
    for pair in range(int32(jit.blockIdx.x), int32(seeds.shape[0]), int32(jit.gridDim.x)):
        item, model = _pair(partners, pair)
        z, y, x = _placement(sizes, int32(seeds[pair, member] & uint64(NOWHERE)))
        at, scale = table_index(plan, z, y, x), _scale(quantisation, item)
        _lower, guess = bracket_at(
            sums[item], squares[item], at, plan, facts[model], patterns[model], own, scale, True
        )
        best = warp_min(guess)
        if warp_lane() == warp_min(warp_lane() if guess == best else WARP - 1):
            distance, _in_vain = distance_within(
                images[item],
                pixel_index(plan, z, y, x),
                sums[item],
                squares[item],
                at,
                1,
                plan,
                facts[model],
                patterns[model],
                centred[model],
                weights[0],
                own,
                own,
                scale,
                float64(INFINITY),
                True,
                True,
            )
            found[pair, member // WARP] = distance


def sweep(
    images: Buffer,
    sums: Buffer,
    squares: Buffer,
    quantisation: Buffer,
    partners: Buffer,
    plan: Buffer,
    sizes: Buffer,
    facts: Buffer,
    patterns: Buffer,
    centred: Buffer,
    weights: Buffer,
    scratch: Buffer,
    bounds: Buffer,
    limits: Buffer,
    least: Buffer,
    winners: Buffer,
    out: Buffer,
) -> None:
    """Examine the runs whose bound is within their pair's limit.

    Each reports its least distance and first placement at it and, if `out` has room, them all.
    """
    own, runs = scratch[jit.blockIdx.x], int32(bounds.shape[1])
    for warp in range(
        int32(thread_index() // WARP), int32(bounds.size), int32(jit.gridDim.x) * WARPS
    ):
        pair, run = warp // runs, warp % runs
        item, model = _pair(partners, pair)
        if float64(bounds[pair, run]) <= widened(limits[pair], plan, facts[model]):
            placement = _placement_in_run(sizes, run)
            z, y, x = _placement(sizes, placement)
            distance, _in_vain = distance_within(
                images[item],
                pixel_index(plan, z, y, x),
                sums[item],
                squares[item],
                table_index(plan, z, y, x),
                1,
                plan,
                facts[model],
                patterns[model],
                centred[model],
                weights[0],
                own,
                own,
                _scale(quantisation, item),
                limits[pair],
                True,
                False,
            )
            if placement < out.shape[1]:
                out[pair, placement] = distance
            best = warp_min(distance)
            first = warp_min(placement if distance == best else NOWHERE)
            if warp_lane() == 0:
                least[pair, run] = best
                winners[pair, run] = first


def _pair(partners: Buffer, pair: int) -> tuple[int, int]:
    """A pair's image and template."""
    count = uint32(partners.shape[1])
    item = int32(uint32(pair) // count)
    return item, partners[item, pair - item * int32(count)]


def _placement(sizes: Buffer, placement: int) -> tuple[int, int, int]:
    rows = int32(uint32(placement) // uint32(sizes[2]))
    z = 0
    if VOLUME:
        z = rows // sizes[1]
    return z, rows - z * sizes[1], placement - rows * sizes[2]


def _placement_in_run(sizes: Buffer, run: int) -> Any:
    across = (sizes[2] + WARP - 1) >> 5
    row = int32(uint32(run) // uint32(across))
    return row * sizes[2] + min((run - row * across) * WARP + warp_lane(), sizes[2] - 1)


def _scale(quantisation: Buffer, item: int) -> Any:
    if QUANTISED:
        return quantisation[item, 1]
    else:
        return float64(1)
