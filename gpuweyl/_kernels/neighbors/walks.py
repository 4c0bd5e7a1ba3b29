"""Exact searches of a k-d tree, for both devices.

The root is node 1 and node i has children 2i and 2i + 1, so a walk needs no stack. Its `trail` has
a bit for each level above the node, which is set while that level's sibling is still to be visited.
Points are named by their *position* in the tree; `ids` holds their indices in the caller's array.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    INFINITY,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    float32,
    float64,
    int32,
    int64,
    lane_sum,
    load,
    select,
    sqrt,
    store,
)

LEAF = 16  # points in a leaf; a whole number of CPU vectors
NO_POINT = 2**31 - 1
_STRIDE = 5
# The fields of `sizes`. PITCH is the length of one axis's run of `coordinates`.
COUNT, DIMENSIONS, PITCH, LEAVES = range(4)


def advance(node: Any, trail: Any) -> tuple[Any, Any]:
    """The next sibling that is waiting, or node 0 at the end of the walk."""
    while node > 1 and (trail & 1) == 0:
        node, trail = node >> 1, trail >> 1
    return int64(node ^ 1), int64(trail ^ 1)


def descend(
    coordinates: Buffer, boxes: Buffer, axes: Buffer, sizes: Buffer, point: Any, node: Any
) -> Any:
    """The child on the point's side."""
    split = boxes[box_at(sizes, 2 * node, int64(axes[node])) + 1]
    return 2 * node + (coordinates[axes[node] * sizes[PITCH] + point] > split)


def leaf_span(sizes: Buffer, node: Any) -> tuple[Any, Any]:
    start = int64((node - sizes[LEAVES]) * LEAF)
    return start, int64(min(start + LEAF, sizes[COUNT]))


def squared_distance(coordinates: Buffer, sizes: Buffer, first: Any, second: Any) -> Any:
    total = float64(0)
    for axis in range(sizes[DIMENSIONS]):
        step = coordinates[axis * sizes[PITCH] + first] - coordinates[axis * sizes[PITCH] + second]
        total += step * step
    return total


def pair_square(points: Buffer, dimensions: int, first: Any, second: Any) -> Any:
    """As `squared_distance`, for points that are rows."""
    total = float64(0)
    for axis in range(dimensions):
        step = points[first * dimensions + axis] - points[second * dimensions + axis]
        total += step * step
    return total


def squared_gap(coordinates: Buffer, boxes: Buffer, sizes: Buffer, point: Any, node: Any) -> Any:
    """To the node's box. Rounding is monotonic, so no point of the node comes out nearer."""
    total = float64(0)
    for axis in range(sizes[DIMENSIONS]):
        total += _squared_excess(coordinates[axis * sizes[PITCH] + point], boxes, sizes, node, axis)
    return total


def box_at(sizes: Buffer, node: Any, axis: Any) -> Any:
    """Where `boxes` has the node's least coordinate. Its greatest comes next."""
    return 2 * (node * sizes[DIMENSIONS] + axis)


def nearest_of(
    coordinates: Buffer,
    ids: Buffer,
    boxes: Buffer,
    axes: Buffer,
    least_ids: Buffer,
    sizes: Buffer,
    k: int,
    found: Buffer,
    squares: Buffer,
    point: Any,
) -> None:
    """Each lane's k nearest, into arrays laid out as (leaves, k, LEAF).

    The lanes are neighbours and walk together, outwards from their own leaf.
    """
    best = (point // LEAF) * LEAF * k + point % LEAF
    worst = best + (k - 1) * LEAF
    for slot in range(k):
        store(squares, best + slot * LEAF, fill(float64(INFINITY)))
        store(found, best + slot * LEAF, fill(int32(NO_POINT)))
    node, trail = int64(sizes[LEAVES] + point // LEAF), int64(-1)
    while node > 0:
        gap = fill(float64(0))
        for axis in range(sizes[DIMENSIONS]):
            own = load(coordinates, axis * sizes[PITCH] + point)
            gap += _squared_excess(own, boxes, sizes, node, axis)
        # The least id spares a walk through all of a point's copies.
        beaten = _beaten(gap, least_ids[node], found, squares, worst)
        if all_lanes(beaten):
            node, trail = advance(node, trail)
        elif node < sizes[LEAVES]:
            split = boxes[box_at(sizes, 2 * node, int64(axes[node])) + 1]
            beyond = load(coordinates, axes[node] * sizes[PITCH] + point) > split
            votes = lane_sum(select(beaten, float32(0), select(beyond, float32(1), float32(-1))))
            node, trail = 2 * node + int64(1 if votes > 0 else 0), 2 * trail + 1
        else:
            start, stop = leaf_span(sizes, node)
            for group in range(start, stop, 4):
                first, second, third, fourth = _four_squares(coordinates, sizes, point, group)
                if all_lanes(load(squares, worst) < min(min(first, second), min(third, fourth))):
                    continue
                for other in range(group, min(group + 4, stop)):
                    square = select(load(ids, point) == ids[other], float64(INFINITY), first)
                    _insert(square, ids[other], found, squares, best, worst)
                    first, second, third = second, third, fourth
            node, trail = advance(node, trail)


def within_of(
    coordinates: Buffer,
    ids: Buffer,
    boxes: Buffer,
    sizes: Buffer,
    scales: Buffer,
    widest: Buffer,
    limits: Buffer,
    columns: Buffer,
    distances: Buffer,
    at: Any,
    point: Any,
) -> Any:
    """Count the points in reach of one, and write them from `at` on unless that is negative.

    `widest` has the greatest of the `scales` in each node.
    """
    count, node, trail = int64(0), int64(1), int64(0)
    while node > 0:
        gap = squared_gap(coordinates, boxes, sizes, point, node)
        if gap > _reach(limits, scales[point], widest[node]):
            node, trail = advance(node, trail)
        elif node < sizes[LEAVES]:
            node, trail = 2 * node, 2 * trail + 1
        else:
            start, stop = leaf_span(sizes, node)
            for other in range(start, stop):
                square = squared_distance(coordinates, sizes, point, other)
                near = (square <= _reach(limits, scales[point], scales[other])) & (other != point)
                if at >= 0 and near:
                    columns[at + count] = ids[other]
                    distances[at + count] = sqrt(square) * limits[2]
                count += int64(1 if near else 0)
            node, trail = advance(node, trail)
    return count


def _reach(limits: Buffer, first: Any, second: Any) -> Any:
    """A squared distance: the larger scale or a multiple of their mean, up to a radius."""
    larger = max(first, second)
    return min(limits[0], max(limits[1] * (first * second), larger * larger))


def _four_squares(coordinates: Buffer, sizes: Buffer, point: Any, group: Any) -> tuple[Lanes, ...]:
    """The squared distances to four points in a row, whose sums do not wait for each other."""
    first = fill(float64(0))
    second, third, fourth = first, first, first
    for axis in range(sizes[DIMENSIONS]):
        own, at = load(coordinates, axis * sizes[PITCH] + point), axis * sizes[PITCH] + group
        a, b = own - coordinates[at], own - coordinates[at + 1]
        c, d = own - coordinates[at + 2], own - coordinates[at + 3]
        first, second, third, fourth = first + a * a, second + b * b, third + c * c, fourth + d * d
    return first, second, third, fourth


def _squared_excess(own: Lanes, boxes: Buffer, sizes: Buffer, node: Any, axis: Any) -> Lanes:
    at = box_at(sizes, node, axis)
    step = own - min(max(own, boxes[at]), boxes[at + 1])
    return step * step


def _beaten(square: Lanes, index: Any, found: Buffer, squares: Buffer, at: Any) -> Lanes:
    held = load(squares, at)
    return (held < square) | ((held == square) & (load(found, at) <= index))


def _insert(
    square: Lanes, index: Any, found: Buffer, squares: Buffer, best: Any, worst: Any
) -> None:
    """A step of insertion sort: each slot keeps the lesser entry and passes the other on."""
    if all_lanes(load(squares, worst) < square):
        return
    at = worst  # rise, a few slots at a time, to one that no lane needs to change
    while at > best and not all_lanes(load(squares, at) < square):
        at = max(at - _STRIDE * LEAF, best)
    carried = fill(index)
    while at <= worst:
        held, held_index = load(squares, at), load(found, at)
        first = select(held == square, min(held_index, carried), carried)
        first = select(held < square, held_index, first)
        store(squares, at, min(held, square))
        store(found, at, first)
        square, carried, at = max(held, square), (held_index - first) + carried, at + LEAF
