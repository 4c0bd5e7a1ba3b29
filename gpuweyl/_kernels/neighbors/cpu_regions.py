"""Pairs of points with an empty lune or ball between them, in any number of dimensions.

A walk from each point gathers candidates, and skips whatever lies in the shadow of those it has.
A second walk then looks for a point in each candidate's region.
"""

from typing import Any

from gpuweyl._kernels.neighbors.walks import (
    COUNT,
    DIMENSIONS,
    LEAF,
    LEAVES,
    PITCH,
    advance,
    box_at,
    descend,
    leaf_span,
    squared_gap,
)
from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    address,
    all_lanes,
    fill,
    float64,
    int32,
    int64,
    lane,
    lane_numbers,
    load,
    select,
    unchanging,
)

_TIE = 1e-9  # the cosine below which an angle counts as right, so that rounding breaks no lattice
_SHADOWS = 32  # only so many of the first and of the latest candidates cast shadows
_ENDS, _THIRDS = int64(0), int64(1)  # Numba would compile a helper again for each plain number


def empty_pairs(
    points: Any,
    node_boxes: Any,
    node_axes: Any,
    shape: Any,
    ball: bool,
    found: Any,
    pairs: Any,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Write the pairs of points from `start` on, until one point's might not fit.

    Returns the next point and the number of pairs.
    """
    coordinates, boxes, axes = unchanging(points), unchanging(node_boxes), unchanging(node_axes)
    sizes, candidates, used = unchanging(shape), address(found), 0
    for point in range(start, stop):
        count = _gather(coordinates, boxes, axes, sizes, ball, candidates, point)
        if used + count > len(pairs):
            return point, used
        for index in range(count):
            other = int64(candidates[index])
            if other > point and _is_empty(coordinates, boxes, axes, sizes, ball, point, other):
                pairs[used, 0], pairs[used, 1] = point, other
                used += 1
    return stop, used


def tabled_pairs(points: Any, shape: Any, squares: Any, ball: bool, joined: Any, a: int) -> None:
    """Mark the later points that a is joined to, where a tree would prune nothing.

    `squares` has all squared distances, and infinity on its diagonal. It rules most points out.
    """
    coordinates, sizes, own = unchanging(points), unchanging(shape), unchanging(squares, a)
    for b in range(a + 1, sizes[COUNT]):
        others, limit, group = unchanging(squares, b), own[b] * (1 + 8 * _TIE), a - a % LANES
        joined[b] = True
        for _ in range(sizes[PITCH] // LANES):  # from a's own, which are the likeliest
            ac, bc = load(own, group), load(others, group)
            if not all_lanes((ac + bc if ball else max(ac, bc)) > limit) and _holds_any(
                coordinates, sizes, ball, a, b, group
            ):
                joined[b] = False
                break
            group = group + LANES if group + LANES < sizes[PITCH] else 0


def _gather(
    coordinates: Buffer,
    boxes: Buffer,
    axes: Buffer,
    sizes: Buffer,
    ball: bool,
    candidates: Buffer,
    point: int,
) -> Any:
    count, node, trail = int64(0), int64(sizes[LEAVES] + point // LEAF), int64(-1)
    while node > 0:
        gap = squared_gap(coordinates, boxes, sizes, point, node)
        hidden, index = gap > 1e300, int64(0)  # an empty node is infinitely far
        while index < count and not hidden:
            hidden = _hides(coordinates, boxes, sizes, ball, point, candidates[index], node, gap)
            index = _next_shadow(index, count)
        if not hidden and node < sizes[LEAVES]:
            node, trail = descend(coordinates, boxes, axes, sizes, point, node), 2 * trail + 1
            continue
        if not hidden:
            start, stop = leaf_span(sizes, node)
            for group in range(start, stop, LANES):
                count = _add_lit(coordinates, sizes, ball, candidates, count, point, group, stop)
        node, trail = advance(node, trail)
    return count


def _add_lit(
    coordinates: Buffer,
    sizes: Buffer,
    ball: bool,
    candidates: Buffer,
    count: int,
    point: int,
    group: int,
    stop: int,
) -> int:
    """Append the group's points that lie in no shadow, counting those that they cast themselves."""
    others = lane_numbers() + int32(group)
    waiting = select((others < int32(stop)) & (others != int32(point)), int32(1), int32(0))
    index = int64(0)
    while not all_lanes(waiting == int32(0)):
        if index == count:
            other = 0
            while lane(waiting, other) == 0:
                other += 1
            candidates[count], count = group + other, count + 1
            waiting = select(others == int32(group + other), int32(0), waiting)
        caster = int64(candidates[index])
        hidden = _is_between(coordinates, sizes, ball, point, group, caster, _ENDS)
        waiting, index = select(hidden, int32(0), waiting), _next_shadow(index, count)
    return count


def _next_shadow(index: int, count: int) -> int:
    return max(index + 1, count - _SHADOWS) if index + 1 == _SHADOWS else index + 1


def _is_empty(
    coordinates: Buffer, boxes: Buffer, axes: Buffer, sizes: Buffer, ball: bool, a: int, b: int
) -> bool:
    node, trail = int64(sizes[LEAVES] + a // LEAF), int64(-1)
    while node > 0:
        if _misses(coordinates, boxes, sizes, ball, a, b, node):
            node, trail = advance(node, trail)
        elif node < sizes[LEAVES]:
            node, trail = descend(coordinates, boxes, axes, sizes, a, node), 2 * trail + 1
        else:
            start, stop = leaf_span(sizes, node)
            for group in range(start, stop, LANES):
                if _holds_any(coordinates, sizes, ball, a, b, group):
                    return False
            node, trail = advance(node, trail)
    return True


def _holds_any(coordinates: Buffer, sizes: Buffer, ball: bool, a: int, b: int, group: int) -> bool:
    inside = _is_between(coordinates, sizes, ball, a, group, b, _THIRDS)
    return not all_lanes(select(inside, int32(1), int32(0)) == int32(0))


def _is_between(
    coordinates: Buffer, sizes: Buffer, ball: bool, a: int, group: int, one: int, role: Any
) -> Lanes:
    """Whether c is in the open lune of a and b, and if asked in their closed ball.

    The group's points are b or c, as their `role` says, and `one` is the other. Differences of
    squares are formed as products, which stay accurate where c is next to an end.
    """
    ab = ac = bc = nearer_a = nearer_b = corner = fill(float64(0))
    for axis in range(sizes[DIMENSIONS]):
        run = axis * sizes[PITCH]
        many, single = load(coordinates, run + group), fill(coordinates[run + one])
        b, c = (many, single) if role == _ENDS else (single, many)
        along, out, on = b - coordinates[run + a], c - coordinates[run + a], b - c
        ab, ac, bc = ab + along * along, ac + out * out, bc + on * on
        nearer_a, nearer_b = nearer_a + on * (along + out), nearer_b + out * (along + on)
        corner -= out * on
    tie = _TIE * _TIE
    in_lune = (nearer_a * abs(nearer_a) > tie * bc * ab) & (
        nearer_b * abs(nearer_b) > tie * ac * ab
    )
    return in_lune & (corner * abs(corner) <= tie * ac * bc) if ball else in_lune


def _hides(
    coordinates: Buffer,
    boxes: Buffer,
    sizes: Buffer,
    ball: bool,
    a: int,
    c: int,
    node: int,
    gap: Any,
) -> Any:
    """Whether c is between a and every place in the node's box."""
    ac = least = 0.0
    for axis in range(sizes[DIMENSIONS]):
        own, at = coordinates[axis * sizes[PITCH] + a], box_at(sizes, node, axis)
        out = coordinates[axis * sizes[PITCH] + c] - own
        ac += out * out
        least += min(out * (boxes[at] - own), out * (boxes[at + 1] - own))
    return least >= ac if ball else min(2 * least, gap) > 1.001 * ac


def _misses(
    coordinates: Buffer, boxes: Buffer, sizes: Buffer, ball: bool, a: int, b: int, node: int
) -> Any:
    """Whether the node's box is clear of the region between a and b."""
    ab = corner = 0.0
    for axis in range(sizes[DIMENSIONS]):
        one, other = coordinates[axis * sizes[PITCH] + a], coordinates[axis * sizes[PITCH] + b]
        at, along = box_at(sizes, node, axis), other - one
        central = min(max(along / 2, boxes[at] - one), boxes[at + 1] - one)
        ab, corner = ab + along * along, corner + central * (central - along)
    if ball:
        return corner > _TIE * ab
    from_a = squared_gap(coordinates, boxes, sizes, a, node)
    return max(from_a, squared_gap(coordinates, boxes, sizes, b, node)) > ab
