"""How the CPU's drivers get their arrays, and the drivers that take a template at a time.

The arrays come in three tuples:

    scene    images, quantisation, partners, plan, tiling
    models   facts, patterns, centred, weights, norms
    tables   sums, squares, table scratch, pixel scratch, spare; the calling thread's own

A driver is compiled anew for each type of these, so it gets only the tables that it reads.
A *task* is one tile of one image with a group of that image's partners.
"""

from typing import Any

from gpuweyl._kernels.discrepancy.cascade import distance_within, template_norm
from gpuweyl._kernels.discrepancy.cpu_tiles import TILE_COUNT, pieces
from gpuweyl._kernels.discrepancy.matches import FAR, TINY, describe_match, score_of
from gpuweyl._kernels.discrepancy.templates import prepare_template
from gpuweyl._kernels.discrepancy.variant import QUANTISED
from gpuweyl._kernels.portable import Buffer, Lanes, address, lane, unchanging

Four = tuple[Buffer, Buffer, Buffer, Buffer]


def prepare(
    pixels: Any, blank: Any, plan: Any, models: Any, tables: Any, start: int, stop: int
) -> None:
    table_scratch, pixel_scratch, work = address(tables[0]), address(tables[1]), address(tables[2])
    for index in range(start, stop):
        facts, pattern = address(models[0], index), address(models[1], index)
        centred, weights = address(models[2], index), address(models[3])
        template = address(pixels, index)
        prepare_template(template, weights, unchanging(plan), work, centred, pattern, facts, 0, 1)
        norm = template_norm(
            address(blank),
            unchanging(plan),
            facts,
            pattern,
            centred,
            weights,
            table_scratch,
            pixel_scratch,
        )
        models[4][index] = lane(norm, 0)


def describe(
    scene: Any,
    models: Any,
    pairs: Any,
    placements: Any,
    distances: Any,
    out: Any,
    tables: Any,
    start: int,
    stop: int,
) -> None:
    """Describe the best of each row of `placements`; of equals, the first in the image."""
    (images, _, partners, plan, tiling), (centred, weights, norms) = scene, models
    positions, subpixels, least, scores = out
    for i in range(start, stop):
        distance, placement = distances[i, 0], placements[i, 0]
        for j in range(1, distances.shape[1]):
            if is_better(distances[i, j], placements[i, j], distance, placement):
                distance, placement = distances[i, j], placements[i, j]
        image, model = pairs[i] // partners.shape[1], address(partners)[pairs[i]]
        least[i] = min(distance, FAR)
        scores[i] = score_of(least[i], norms[model], TINY)
        describe_match(
            address(images, image),
            unchanging(plan),
            unchanging(tiling),
            address(centred, model),
            address(weights, 1),
            placement,
            positions.shape[1],
            address(tables[0]),
            address(positions, i),
            address(subpixels, i),
            0,
            1,
        )


def is_better(distance: float, placement: int, held: float, held_at: int) -> bool:
    return distance < held or (distance == held and placement < held_at)


def open_task(scene: Any, group: int, task: int) -> tuple[Buffer, float, float, int, int, int]:
    """A task's image with its offset and scale, its tile, and its range of pairs."""
    images, quantisation, partners, _, tiling = scene
    tiles, count = (
        tiling[TILE_COUNT] * tiling[TILE_COUNT + 1] * tiling[TILE_COUNT + 2],
        partners.shape[1],
    )
    image, turn = task // tiles // pieces(count, group), task // tiles % pieces(count, group)
    offset, scale = 0.0, 1.0
    if QUANTISED:
        offset, scale = quantisation[image, 0], quantisation[image, 1]
    first, last = image * count + turn * group, image * count + min((turn + 1) * group, count)
    return address(images, image), offset, scale, task % tiles, first, last


def model_of(models: Any, index: int) -> Four:
    """A template's facts, pattern, centred pixels and weights."""
    facts, patterns = unchanging(models[0], index), unchanging(models[1], index)
    return facts, patterns, unchanging(models[2], index), unchanging(models[3])


def buffers_of(tables: Any) -> Four:
    return address(tables[0]), address(tables[1]), address(tables[2]), address(tables[3])


def run_cascade(
    image: Buffer,
    pixel_at: int,
    buffers: Four,
    at: int,
    count: int,
    plan: Buffer,
    model: Four,
    scale: float,
    limit: float,
    wanted: Lanes,
    streak: int,
) -> tuple[Lanes, int]:
    """`distance_within`, and the count of calls in a row in which the coarse probes were in vain.

    After a few such calls they are skipped, though tried again now and then.
    """
    sums, squares, table_scratch, pixel_scratch = buffers
    facts, pattern, centred, weights = model
    hopeful = streak >= 6 and streak & 15 != 0
    distances, in_vain = distance_within(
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
        wanted,
        hopeful,
    )
    return distances, streak + 1 if in_vain else 0
