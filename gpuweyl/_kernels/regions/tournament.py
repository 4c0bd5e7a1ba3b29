"""Find the cheapest of a large region's many edges without looking at them all.

Each merge shifts the region's mean and size, and with them the cost of every edge. So the edges sit
in a kinetic tournament: a tree whose seats each know the winner below them, and how far the mean
may travel and the region may grow before that could change. Only expired seats play again.

The tree is a treap that keeps like neighbours together. Between those the lead rarely changes
hands, so a swing from one kind of neighbour to another replays only a few seats.
"""

from __future__ import annotations

import math
from typing import Any

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.portable import address
from gpuweyl._kernels.regions.tables import (
    HEAD,
    LENGTH,
    LENGTH_REWARD,
    MEAN,
    NEXT,
    NONE,
    SEAT,
    SIZE,
    TARGET,
    TOP,
    cost,
    distance,
    slope,
)

# `seats` and `limits` are int32 and float64 views of one table, with a cache line for each seat.
SEAT_COLUMNS = 16
# Of `seats`. The top seat has no edge. Row 0 is no seat: it has the pool's free list and extent.
LEFT, RIGHT, PARENT, EDGE, WINNER = range(5)
_POOL, _FREE, _USED = 0, WINNER, EDGE
# Of `limits`: the travel and size beyond which some match at or below a seat expires, the same for
# its own match, and its place in the treap's order. The top seat has the travel so far there.
MOST_TRAVEL, MOST_SIZE, OWN_TRAVEL, OWN_SIZE, ORDER = range(3, 8)
TRAVEL = ORDER
_EXPIRED = -1.0


def new_seat(seats: Array, limits: Array) -> int:
    seat: int = seats[_POOL, _FREE]
    if seat == _POOL:
        seats[_POOL, _USED] += 1
        seat = seats[_POOL, _USED]
    else:
        seats[_POOL, _FREE] = seats[seat, _FREE]
    for column in range(WINNER + 1):
        seats[seat, column] = NONE
    limits[seat, MOST_TRAVEL], limits[seat, TRAVEL] = _EXPIRED, 0.0
    return seat


def enter(regions: Array, edges: Array, seats: Array, limits: Array, top: int, edge: int) -> None:
    other = edges[edge, TARGET]
    order = math.pi * regions[other, SIZE] + math.e * edges[edge, LENGTH]
    for column in range(MEAN, regions.shape[1]):
        order += regions[other, column] / (column + math.pi)
    parent, side = top, LEFT
    limits[top, MOST_TRAVEL] = _EXPIRED
    while seats[parent, side] != NONE:
        parent = seats[parent, side]
        side, limits[parent, MOST_TRAVEL] = int(order >= limits[parent, ORDER]), _EXPIRED
    seat = seats[parent, side] = edges[edge, SEAT] = new_seat(seats, limits)
    seats[seat, PARENT], seats[seat, EDGE], limits[seat, ORDER] = parent, edge, order
    while seats[seat, PARENT] != top and _rank(seats, seat) > _rank(seats, seats[seat, PARENT]):
        _promote(seats, seat)


def leave(edges: Array, books: Array, seats: Array, limits: Array, edge: int) -> None:
    """Move a seated edge back to its region's list."""
    seat = above = edges[edge, SEAT]
    while above != NONE and limits[above, MOST_TRAVEL] != _EXPIRED:
        limits[above, MOST_TRAVEL], above = _EXPIRED, seats[above, PARENT]
    while seats[seat, LEFT] != NONE or seats[seat, RIGHT] != NONE:
        child, right = seats[seat, LEFT], seats[seat, RIGHT]
        if child == NONE or (right != NONE and _rank(seats, right) > _rank(seats, child)):
            child = right
        limits[child, MOST_TRAVEL] = _EXPIRED
        _promote(seats, child)
    _release(edges, books, seats, edges[edge ^ 1, TARGET], seat)


def dissolve(edges: Array, books: Array, seats: Array, region: int) -> None:
    """Move all the region's seated edges back to its list."""
    seat, books[region, TOP] = books[region, TOP], NONE
    while seat != NONE:
        child = max(seats[seat, LEFT], seats[seat, RIGHT])
        if child == NONE:
            _release(edges, books, seats, region, seat)
        seat = seats[seat, PARENT] if child == NONE else child


def _release(edges: Array, books: Array, seats: Array, region: int, seat: int) -> None:
    """For a seat without children."""
    edge, parent = seats[seat, EDGE], seats[seat, PARENT]
    if parent != NONE:
        seats[parent, int(seats[parent, RIGHT] == seat)] = edges[edge, SEAT] = NONE
        edges[edge, NEXT], books[region, HEAD] = books[region, HEAD], edge
    seats[seat, _FREE], seats[_POOL, _FREE] = seats[_POOL, _FREE], seat


def _rank(seats: Array, seat: int) -> Any:
    """A hash of the seat's edge, which keeps the treap shallow."""
    mixed = seats[seat, EDGE] * 0x61C88647 & 0x7FFFFFFF
    return (mixed ^ mixed >> 15) * 0x2C1B3C6D & 0x7FFFFFFF


def _promote(seats: Array, seat: int) -> None:
    """Rotate a seat above its parent."""
    parent = seats[seat, PARENT]
    above, side = seats[parent, PARENT], int(seats[parent, RIGHT] == seat)
    inner = seats[parent, side] = seats[seat, 1 - side]
    if inner != NONE:
        seats[inner, PARENT] = parent
    seats[above, int(seats[above, RIGHT] == parent)] = seats[parent, PARENT] = seat
    seats[seat, 1 - side], seats[seat, PARENT] = parent, above


def winner(
    rule: Any, regions: Array, edges: Array, seats: Array, limits: Array, region: int, top: int
) -> Any:
    """Replay the expired seats, children first. Returns the cheapest edge, or NONE."""
    travel, size, seat = limits[top, TRAVEL], regions[region, SIZE], top
    while seat != NONE:
        most_travel, most_size, overdue = math.inf, math.inf, NONE
        for side in range(2):
            child = address(seats, seat)[side]
            if child != NONE:
                below = address(limits, child)
                most_travel = min(most_travel, below[MOST_TRAVEL])
                most_size = min(most_size, below[MOST_SIZE])
                if (below[MOST_TRAVEL] < travel) | (below[MOST_SIZE] < size):
                    overdue = child
        if overdue != NONE:
            seat = overdue
            continue
        own = address(limits, seat)
        if own[MOST_TRAVEL] == _EXPIRED or own[OWN_TRAVEL] < travel or own[OWN_SIZE] < size:
            best, reach, growth = _match(rule, regions, edges, seats, region, seat)
            own[OWN_TRAVEL], own[OWN_SIZE] = travel + reach, size + growth
            if best != seats[seat, WINNER] and seat != top:
                limits[seats[seat, PARENT], OWN_TRAVEL] = _EXPIRED
            seats[seat, WINNER] = best
        own[MOST_TRAVEL] = min(most_travel, own[OWN_TRAVEL])
        own[MOST_SIZE] = min(most_size, own[OWN_SIZE])
        seat = seats[seat, PARENT]
    return seats[top, WINNER]


def _match(
    rule: Any, regions: Array, edges: Array, seats: Array, region: int, seat: int
) -> tuple[int, float, float]:
    """The cheapest of a seat's edge and its children's winners, and how long that will hold."""
    best, least, reach, growth = NONE, math.inf, math.inf, math.inf
    for player in range(3):
        edge = _player(seats, seat, player)
        price = math.inf if edge == NONE else cost(rule, regions, edges, region, edge)
        if price < least:
            best, least = edge, price
    for player in range(3):
        edge = _player(seats, seat, player)
        if edge != NONE and edge != best:
            step, gain = _lead(rule, regions, edges, region, best, edge)
            reach, growth = min(reach, step), min(growth, gain)
    return best, reach, growth


def _player(seats: Array, seat: int, which: int) -> Any:
    if which > RIGHT:
        return seats[seat, EDGE]
    return NONE if seats[seat, which] == NONE else seats[seats[seat, which], WINNER]


def _lead(
    rule: Any, regions: Array, edges: Array, region: int, best: int, rival: int
) -> tuple[float, float]:
    """How far the region's mean x may move, and by how much it may grow, with `best` still ahead.

    In units of the winner's slope, the lead is `ratio * |x - b|² - |x - a|² + offset`. Both ratio
    and offset are monotone in the size, so their worst values lie at the ends of a range of sizes.
    """
    a, b, size = edges[best, TARGET], edges[rival, TARGET], regions[region, SIZE]
    reward = rule[LENGTH_REWARD] * (edges[best, LENGTH] - edges[rival, LENGTH])
    near, far = distance(regions, region, regions, a), distance(regions, region, regions, b)
    ratio, lead, growth = 1.0, far - near, math.inf
    if regions[a, SIZE] != regions[b, SIZE] or edges[best, LENGTH] != edges[rival, LENGTH]:
        ratio_now, offset_now = _terms(rule, regions, edges, size, best, rival, reward)
        growth, lead_now = size, ratio_now * far - near + offset_now
        while True:
            ratio, offset = _terms(rule, regions, edges, size + growth, best, rival, reward)
            ratio = min(ratio, ratio_now)
            lead = ratio * far - near + min(offset, offset_now)
            if lead >= lead_now / 2 or growth < 1:
                break
            growth /= 8
    pull = 0.0
    for column in range(MEAN, regions.shape[1]):
        x = regions[region, column]
        pull += (ratio * (x - regions[b, column]) - (x - regions[a, column])) ** 2
    # A step of length d lowers the lead by at most 2 d sqrt(pull) + (1 - ratio) d².
    if lead >= 0 and pull == 0 and ratio >= 1:
        return math.inf, growth
    if lead <= 0:
        return 0.0, growth
    return lead / (math.sqrt(pull) + math.sqrt(pull + max(1 - ratio, 0.0) * lead)), growth


def _terms(
    rule: Any, regions: Array, edges: Array, size: float, best: int, rival: int, reward: float
) -> tuple[float, float]:
    unit = slope(rule, size, regions[edges[best, TARGET], SIZE], edges[best, LENGTH])
    rate = slope(rule, size, regions[edges[rival, TARGET], SIZE], edges[rival, LENGTH])
    return rate / unit, reward / unit
