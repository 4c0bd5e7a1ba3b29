"""The tables that describe regions and their borders while they merge.

A border is two neighbouring rows of `edges`, one for each direction, so an edge's twin is
`edge ^ 1`. Every live edge is either in its region's linked list or seated in its tournament.
"""

from __future__ import annotations

from typing import Any

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.increments import merge_increment
from gpuweyl._kernels.portable import address, opaque

NONE = -1

SIZE, MEAN = 0, 1  # of `regions`; the mean has a column for each channel
TARGET, NEXT, LENGTH, SEAT = range(4)  # of `edges`; a length of 0 marks a dead edge
# Of `books`: a region's list, its cheapest edge, when it last changed and was last scanned (counted
# in merges), the edge that leads to it from the region being joined, and its tournament's top seat.
HEAD, BEST, CHANGED, SCANNED, SLOT, TOP = range(6)
BOOK_COLUMNS, KEY = 8, 3  # the last two columns are one int64, the region's key in the queue

PER_LENGTH, LENGTH_REWARD = range(2)  # of `rule`


def distance(regions: Array, one: int, others: Array, other: int) -> Any:
    """The squared distance between two means."""
    total, first, second = 0.0, address(regions, one), address(others, other)
    for column in range(MEAN, regions.shape[1]):
        total += (first[opaque(column)] - second[column]) ** 2
    return total


def add_pixels(regions: Array, region: int, parts: Array, part: int, count: float) -> None:
    """A negative `count` takes them out. Equal means stay exactly as they are."""
    row, added = address(regions, region), address(parts, part)
    row[SIZE] += count
    share = count / row[SIZE]
    for column in range(MEAN, regions.shape[1]):
        row[column] += share * (added[opaque(column)] - row[column])


def absorb(regions: Array, region: int, parts: Array, part: int) -> Any:
    """Add a whole part, and return the rise in error."""
    size, added = regions[region, SIZE], parts[part, SIZE]
    rise = merge_increment(distance(regions, region, parts, part), size, added)
    add_pixels(regions, region, parts, part, added)
    return rise


def slope(rule: Any, size: float, other_size: float, length: int) -> Any:
    """What each unit of squared distance adds to the cost of a merge."""
    return merge_increment(1.0 / length if rule[PER_LENGTH] else 1.0, size, other_size)


def cost(rule: Any, regions: Array, edges: Array, region: int, edge: int) -> Any:
    other, length = edges[edge, TARGET], edges[edge, LENGTH]
    rate = slope(rule, regions[region, SIZE], regions[other, SIZE], length)
    return rate * distance(regions, region, regions, other) - rule[LENGTH_REWARD] * length
