"""The Delaunay triangulation in the plane, by Guibas and Stolfi's divide and conquer.

Half-edges e and e ^ 1 are the two directions of an edge. `mesh` has three numbers for each: its
origin, and the next half-edges around that, to the left and to the right. Half-edge 0 is no edge:
it holds the head of the list of free edges and the end of those ever used.
"""

from typing import Any

from gpuweyl._kernels.neighbors.cpu_predicates import exactly, inside, turn
from gpuweyl._kernels.portable import Buffer, address, int64, unchanging

_LEFT, _RIGHT = 1, 2
_FREE, _END = 1, 2


def triangulate(points: Any, half_edges: Any, hulls: Any, scratch: Any) -> None:
    """Join distinct points, sorted by x and then y. `half_edges` starts as -1, for unused.

    For each run of points, `hulls` has the hull's half-edge that leaves the first point
    anticlockwise, and the one that leaves the last point clockwise.
    """
    xy, mesh, room, count = unchanging(points), address(half_edges), address(scratch), len(points)
    mesh[_FREE], mesh[_END], runs = 0, 2, 0
    for pair in range(count // 2):
        edge = _make(mesh, 2 * pair, 2 * pair + 1)
        hulls[runs, 0], hulls[runs, 1] = edge, edge ^ 1
        if 2 * pair + 3 == count:
            third = _make(mesh, count - 2, count - 1)
            _splice(mesh, edge ^ 1, third)
            hulls[runs, 1] = third ^ 1
            side = _turn(xy, room, count - 3, count - 2, count - 1)
            if side != 0:
                closing = _connect(mesh, third, edge)
                if side < 0:
                    hulls[runs, 0], hulls[runs, 1] = closing ^ 1, closing
        runs += 1
        done = pair + 1  # merge as a binary counter carries, and everything at the end
        while runs > 1 and (done % 2 == 0 or pair + 1 == count // 2):
            runs, done = runs - 1, done // 2
            base = _lower_tangent(xy, mesh, room, hulls[runs - 1, 1], hulls[runs, 0])
            hulls[runs - 1, 1] = (
                base if mesh[3 * base] == mesh[3 * hulls[runs, 1]] else hulls[runs, 1]
            )
            if _target(mesh, base) == mesh[3 * hulls[runs - 1, 0]]:
                hulls[runs - 1, 0] = base ^ 1
            _stitch(xy, mesh, room, base)


def _lower_tangent(xy: Buffer, mesh: Buffer, room: Buffer, left: int, right: int) -> Any:
    """Add the lowest edge between two hulls, from the right one to the left."""
    while True:
        if _turn(xy, room, mesh[3 * right], mesh[3 * left], _target(mesh, left)) > 0:
            left = mesh[3 * (left ^ 1) + _RIGHT]
        elif _turn(xy, room, mesh[3 * left], _target(mesh, right), mesh[3 * right]) > 0:
            right = mesh[3 * (right ^ 1) + _LEFT]
        else:
            return _connect(mesh, right ^ 1, left)


def _stitch(xy: Buffer, mesh: Buffer, room: Buffer, base: int) -> None:
    while True:
        left = right = int64(0)
        for way in range(_LEFT, _RIGHT + 1):
            left, right = right, _candidate(xy, mesh, room, base, way)
        if left == 0 and right == 0:
            return
        if left == 0 or (
            right != 0
            and _in_circle(xy, mesh, room, base, _target(mesh, left), _target(mesh, right))
        ):
            base = _connect(mesh, right, base ^ 1)
        else:
            base = _connect(mesh, base ^ 1, left ^ 1)


def _candidate(xy: Buffer, mesh: Buffer, room: Buffer, base: int, way: int) -> Any:
    """The edge to one side's best point above the base, or 0. Edges in its way are deleted."""
    start = base ^ 1 if way == _LEFT else base
    edge = mesh[3 * start + way]
    if _turn(xy, room, _target(mesh, edge), _target(mesh, base), mesh[3 * base]) <= 0:
        return 0
    while True:
        after = mesh[3 * edge + way]
        if after == start or not _in_circle(
            xy, mesh, room, base, _target(mesh, edge), _target(mesh, after)
        ):
            return int64(edge)
        _delete(mesh, edge)
        edge = after


def _turn(xy: Buffer, room: Buffer, a: int, b: int, c: int) -> Any:
    side = turn(xy, a, b, c)
    return side if side != 0 else exactly(xy, room, a, b, c, c)


def _in_circle(xy: Buffer, mesh: Buffer, room: Buffer, base: int, third: int, point: int) -> Any:
    a, b = _target(mesh, base), mesh[3 * base]
    side = inside(xy, a, b, third, point)
    return (side if side != 0 else exactly(xy, room, a, b, third, point)) > 0


def _target(mesh: Buffer, edge: int) -> Any:
    return int64(mesh[3 * (edge ^ 1)])


def _make(mesh: Buffer, origin: int, target: int) -> Any:
    edge = int64(mesh[_FREE])
    if edge:
        mesh[_FREE] = mesh[3 * edge + _LEFT]
    else:
        edge = int64(mesh[_END])
        mesh[_END] = edge + 2
    for half in edge, edge ^ 1:
        mesh[3 * half] = origin if half == edge else target
        mesh[3 * half + _LEFT] = mesh[3 * half + _RIGHT] = half
    return edge


def _splice(mesh: Buffer, a: int, b: int) -> None:
    """Join two rings of half-edges, or part them if they are one."""
    after_a, after_b = mesh[3 * a + _LEFT], mesh[3 * b + _LEFT]
    mesh[3 * a + _LEFT], mesh[3 * b + _LEFT] = after_b, after_a
    mesh[3 * after_b + _RIGHT], mesh[3 * after_a + _RIGHT] = a, b


def _connect(mesh: Buffer, a: int, b: int) -> Any:
    """An edge from a's target to b's origin, across the face to their left."""
    edge = _make(mesh, _target(mesh, a), mesh[3 * b])
    _splice(mesh, edge, mesh[3 * (a ^ 1) + _RIGHT])
    _splice(mesh, edge ^ 1, b)
    return edge


def _delete(mesh: Buffer, edge: int) -> None:
    for half in edge, edge ^ 1:
        _splice(mesh, half, mesh[3 * half + _RIGHT])
        mesh[3 * half] = -1
    mesh[3 * edge + _LEFT], mesh[_FREE] = mesh[_FREE], edge
