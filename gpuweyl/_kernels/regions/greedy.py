"""Merge the cheapest pair of adjacent regions, again and again.

Of a border's two regions, the one that changed last answers for it. Each region waits in a queue
with its cheapest edge, and is scanned again if the neighbour has changed by the time its turn
comes. The queue is sorted a batch at a time, so the memory of later turns can be fetched early; a
small heap takes the keys that arise within the batch's range.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.portable import address, int64, prefetch
from gpuweyl._kernels.regions.borders import join, link, unlink
from gpuweyl._kernels.regions.graph import Graph
from gpuweyl._kernels.regions.tables import (
    BEST,
    BOOK_COLUMNS,
    CHANGED,
    HEAD,
    KEY,
    LENGTH,
    NEXT,
    NONE,
    SCANNED,
    SEAT,
    SIZE,
    SLOT,
    TARGET,
    TOP,
    absorb,
    cost,
    distance,
)
from gpuweyl._kernels.regions.tournament import (
    SEAT_COLUMNS,
    TRAVEL,
    enter,
    leave,
    new_seat,
    winner,
)

_CROWD, _PATIENCE = 64, 32  # a tournament pays after this many scans of so many neighbours
_BATCHES, _LEAST_BATCH = 24, 1024
_FIRST_KEY, _NO_KEY = -(2**63), 2**63 - 1


class Rule(NamedTuple):
    """A merge costs the rise in error, perhaps per length of border, less a reward per length."""

    per_length: float = 0.0
    length_reward: float = 0.0


class Merges(NamedTuple):
    pairs: Array  # (merges, 2): a member of each side; here the region that stays comes first
    increments: Array  # of the squared error

    def errors(self) -> Array:
        """What the merges have added, by the number of clusters from 1."""
        return np.cumulative_sum(self.increments, include_initial=True)[::-1]


def merged(graph: Graph, rule: Rule) -> Merges:
    """All merges in order, until no two regions are adjacent."""
    if not rule.length_reward:  # flat areas come first, and need no queue
        pieces, firsts, free = graph.pieces(graph.regions)
        if len(free):
            pairs, increments = _queued(graph.contracted(pieces, len(firsts))[0], rule)
            pairs = np.concatenate([free, firsts.take(pairs)])
            return Merges(pairs, np.concatenate([np.zeros(len(free)), increments]))
    return _queued(graph, rule)


def _queued(graph: Graph, rule: Rule) -> Merges:
    count, regions = len(graph.regions), _aligned(graph.regions.shape, np.float64)
    regions[:] = graph.regions
    edges = _aligned((2 * len(graph.ends), 4), np.int32)
    books = _aligned((count, BOOK_COLUMNS), np.int32)
    books.fill(NONE)
    books[:, CHANGED] = ~np.arange(count, dtype=np.int32)
    on_cpu(link)(graph.ends, graph.lengths, edges, books)
    room = len(graph.ends) + count + 1  # few of these pages are ever touched
    seats = _aligned((room, SEAT_COLUMNS), np.int32)
    seats[0], limits, keys = 0, seats.view(np.float64), books.view(np.int64)
    waiting = keys[:, KEY] = _FIRST_KEY + np.arange(count)  # first, every region is scanned
    heap, batch = np.empty(count + 1, np.int64), waiting.copy()
    pairs, increments, done = np.empty((count, 2), np.int32), np.empty(count), 0
    long_scans = np.zeros(count, np.uint8)
    tables = regions, edges, books, keys, seats, limits, long_scans, pairs, increments
    mask = (1 << count.bit_length()) - 1
    while True:
        done, free = on_cpu(_run)(tuple(rule), *tables, batch, heap, waiting, mask, done)
        waiting = waiting[free:]
        if not len(waiting):
            return Merges(pairs[:done], increments[:done])
        size = min(len(waiting) // _BATCHES + _LEAST_BATCH, len(waiting))
        waiting.partition(size - 1)
        batch = np.sort(waiting[:size])


def _aligned(shape: tuple[int, int], dtype: Any) -> Array:
    """Empty, and starting on a cache line, so that rows do not straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def _run(
    rule: Any,
    regions: Array,
    edges: Array,
    books: Array,
    keys: Array,
    seats: Array,
    limits: Array,
    long_scans: Array,
    pairs: Array,
    increments: Array,
    batch: Array,
    heap: Array,
    waiting: Array,
    mask: int,
    done: int,
) -> tuple[int, int]:
    """Serve one batch. Later keys refill its places in `waiting`, from the last one down."""
    turn, heaped, free = 0, 0, len(batch)
    while turn < len(batch) or heaped:
        if heaped and (turn == len(batch) or heap[1] < batch[turn]):
            key = _pop(heap, heaped)
            heaped -= 1
        else:
            key = batch[turn]
            turn += 1
            if turn + 12 < len(batch):
                _fetch_ahead(regions, edges, books, batch, turn, mask)
        region = key & mask
        if keys[region, KEY] != key:
            continue
        edge = books[region, BEST]
        if edge != NONE and books[edges[edge, TARGET], CHANGED] < books[region, SCANNED]:
            gone = int64(edges[edge, TARGET])
            if regions[gone, SIZE] > regions[region, SIZE]:
                region, gone = gone, region
            pairs[done, 0], pairs[done, 1] = region, gone
            if books[region, TOP] != NONE:
                share = regions[gone, SIZE] / (regions[region, SIZE] + regions[gone, SIZE])
                step = math.sqrt(distance(regions, region, regions, gone)) * share
                limits[books[region, TOP], TRAVEL] += step
            increments[done] = absorb(regions, region, regions, gone)
            join(edges, books, seats, limits, region, gone)
            books[region, CHANGED] = books[gone, CHANGED] = done
            keys[gone, KEY] = _NO_KEY
            done += 1
        least, listed = _scan(rule, regions, edges, books, seats, limits, region)
        if listed > _CROWD and books[region, TOP] == NONE:
            long_scans[region] += 1
            if long_scans[region] == _PATIENCE:
                books[region, TOP] = new_seat(seats, limits)
        books[region, SCANNED], keys[region, KEY] = done, _NO_KEY
        if books[region, BEST] != NONE:
            key = keys[region, KEY] = _ordered(least) & ~mask | region
            if key < batch[-1]:
                heaped += 1
                _push(heap, heaped, key)
            else:
                free -= 1
                waiting[free] = key
    return done, free


def _scan(
    rule: Any, regions: Array, edges: Array, books: Array, seats: Array, limits: Array, region: int
) -> tuple[float, int]:
    """Note the cheapest edge, and return its cost and the length of the list.

    A region with a tournament seats its smaller neighbours there.
    """
    best, least, last, listed = NONE, math.inf, NONE, 0
    top, following, changed = books[region, TOP], books[region, HEAD], books[region, CHANGED]
    while following != NONE:
        edge, following = following, edges[following, NEXT]
        if edges[edge, LENGTH] == 0:
            unlink(edges, books, region, last, edge)
            continue
        other = edges[edge, TARGET]
        books[other, SLOT] = NONE
        if top != NONE and regions[other, SIZE] < regions[region, SIZE]:
            if edges[edge ^ 1, SEAT] != NONE:
                leave(edges, books, seats, limits, edge ^ 1)
            unlink(edges, books, region, last, edge)
            enter(regions, edges, seats, limits, top, edge)
            continue
        last, listed = edge, listed + 1
        if books[other, CHANGED] < changed:
            price = cost(rule, regions, edges, region, edge)
            best, least = edge if price < least else best, min(price, least)
    if top != NONE:
        edge = winner(rule, regions, edges, seats, limits, region, top)
        price = math.inf if edge == NONE else cost(rule, regions, edges, region, edge)
        best, least = edge if price < least else best, min(price, least)
    books[region, BEST] = best
    return least, listed


def _fetch_ahead(
    regions: Array, edges: Array, books: Array, batch: Array, turn: int, mask: int
) -> None:
    """Each stage reads what the one before asked for, a few turns earlier."""
    _fetch(regions, books, batch[turn + 12] & mask)
    region = batch[turn + 9] & mask
    prefetch(address(edges, books[region, BEST]), 0)
    prefetch(address(edges, books[region, HEAD]), 0)
    for stage in range(1, 4):
        region = batch[turn + 9 - 2 * stage] & mask
        best = books[region, BEST]
        if best != NONE:
            _fetch_neighbors(regions, edges, books, region, stage)
            _fetch_neighbors(regions, edges, books, edges[best, TARGET], stage - 1)


def _fetch_neighbors(regions: Array, edges: Array, books: Array, region: int, count: int) -> None:
    _fetch(regions, books, region)
    if count:
        edge = books[region, HEAD]
        for _ in range(2 * count):
            if edge != NONE:
                _fetch(regions, books, edges[edge, TARGET])
                edge = edges[edge, NEXT]
                prefetch(address(edges, edge), 0)


def _fetch(regions: Array, books: Array, region: int) -> None:
    prefetch(address(regions, region), 0)
    prefetch(address(books, region), 0)


def _ordered(price: float) -> Any:
    """An integer that sorts as the float does."""
    bits = np.float64(price).view(np.int64)
    return bits ^ (bits >> 63 & _NO_KEY)


def _push(heap: Array, place: int, key: int) -> None:
    while place > 1 and key < heap[place >> 1]:
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = key


def _pop(heap: Array, count: int) -> Any:
    """The hole sinks to the bottom, which needs no guess at a branch, and takes the last key."""
    least, place = heap[1], 1
    while 2 * place < count:
        child = 2 * place + (heap[2 * place + 1] < heap[2 * place])
        heap[place], place = heap[child], child
    _push(heap, place, heap[count])
    return least
