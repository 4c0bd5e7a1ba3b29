"""The Euclidean minimum spanning tree, by Borůvka's rounds over a k-d tree."""

from typing import Any

from gpuweyl._kernels.neighbors.walks import (
    COUNT,
    LEAF,
    LEAVES,
    advance,
    descend,
    leaf_span,
    squared_distance,
    squared_gap,
)
from gpuweyl._kernels.portable import INFINITY, Buffer, int64, unchanging

_MIXED, _EMPTY = -1, -2


def label_nodes(parts: Any, sizes: Any, labels: Any) -> None:
    """Give each node the part that holds all of its points, if one does."""
    for node in range(2 * sizes[LEAVES] - 1, 0, -1):
        if node < sizes[LEAVES]:
            left, right = labels[2 * node], labels[2 * node + 1]
            labels[node] = left if (right == left) | (right == _EMPTY) else _MIXED
        else:
            start, stop = leaf_span(unchanging(sizes), node)
            labels[node] = parts[start] if start < stop else _EMPTY
            for point in range(start, stop):
                if parts[point] != parts[start]:
                    labels[node] = _MIXED


def shortest_exits(
    points: Any,
    ids: Any,
    node_boxes: Any,
    axes: Any,
    shape: Any,
    parts: Any,
    labels: Any,
    floors: Any,
    squares: Any,
    exits: Any,
) -> None:
    """Each part's shortest edge to another, with ties to the lowest ids so that no cycle forms.

    `floors` has a lower bound of each point's squared distance to other parts, which only grows.
    """
    coordinates, boxes, sizes = unchanging(points), unchanging(node_boxes), unchanging(shape)
    order = unchanging(ids)
    for part in range(len(squares)):
        squares[part] = INFINITY
    for point in range(sizes[COUNT]):
        part = parts[point]
        if floors[point] > squares[part]:
            continue
        node, trail = int64(sizes[LEAVES] + point // LEAF), int64(-1)
        while node > 0:
            if labels[node] == part or (
                squared_gap(coordinates, boxes, sizes, point, node) > min(squares[part], 1e300)
            ):
                node, trail = advance(node, trail)
            elif node < sizes[LEAVES]:
                node = descend(coordinates, boxes, unchanging(axes), sizes, point, node)
                trail = 2 * trail + 1
            else:
                start, stop = leaf_span(sizes, node)
                for other in range(start, stop):
                    square = squared_distance(coordinates, sizes, point, other)
                    if (square <= squares[part]) & (parts[other] != part):
                        held = int64(exits[part, 0]), int64(exits[part, 1])
                        if square < squares[part] or _rank(order, point, other) < _rank(
                            order, *held
                        ):
                            squares[part], exits[part, 0], exits[part, 1] = square, point, other
                node, trail = advance(node, trail)
        floors[point] = squares[part]


def _rank(ids: Buffer, first: int, second: int) -> Any:
    return (int64(min(ids[first], ids[second])) << 32) + max(ids[first], ids[second])
