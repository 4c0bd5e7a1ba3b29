"""The sequential constructions. Each takes distinct points and returns (2, edges) indices."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend import threads
from gpuweyl._backend.arrays import HOST, Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.neighbors import cpu_delaunay, cpu_predicates, cpu_regions, cpu_spanning
from gpuweyl._kernels.neighbors.scan import Scan, searcher
from gpuweyl._kernels.neighbors.tree import Tree, unit_of

_PIECE = 1024  # points that are worth waking a thread for
_FEWEST_TABLED = 8  # dimensions
_MOST_TABLED = 8192  # points, whose table of distances then takes up to 800 MB
# A spanning tree's walks cost as much as those for 10 neighbours in 20 dimensions, and more beyond.
_LIKE_NEIGHBORS, _LIKE_DIMENSIONS = 10, 20


def plane_delaunay(points: Array) -> Array:
    sample = np.sort(points[:: len(points) // 64 + 1], axis=0)
    spans = sample[3 * len(sample) // 4] - sample[len(sample) // 4]
    points = points[:, ::-1] if spans[1] > spans[0] else points  # cuts across the length are short
    order = np.lexsort(points.T[::-1])
    ordered = np.ascontiguousarray(points[order]) / unit_of(HOST, points)
    mesh = np.full((3 * len(points) + 1, 2, 3), -1, np.int64)
    hulls, room = np.empty((64, 2), np.int64), np.empty(cpu_predicates.ROOM)
    on_cpu(cpu_delaunay.triangulate)(ordered, mesh, hulls, room)
    ends = mesh[1:, :, 0].T
    return order[ends.compress(ends[0] >= 0, axis=1)]


def empty_regions(points: Array, *, ball: bool) -> Array:
    """Pairs with no third point in their open lune, or else in their closed ball."""
    tree, kernel, parts = Tree(HOST, points), on_cpu(cpu_regions.empty_pairs), []
    if points.shape[1] >= _FEWEST_TABLED and tree.count <= _MOST_TABLED:
        return _tabled_regions(tree, ball)
    layout = tree.coordinates, tree.boxes, tree.axes, tree.sizes

    def search(start: int, stop: int) -> None:
        found, pairs = np.empty(tree.count, np.int32), np.empty((tree.count, 2), np.int32)
        while start < stop:
            start, used = kernel(*layout, ball, found, pairs, start, stop)
            parts.append(tree.ids[pairs[:used]])

    threads.share(search, tree.count, _PIECE, threads.get_num_threads())
    return np.concatenate(parts).T


def _tabled_regions(tree: Tree, ball: bool) -> Array:
    from scipy.spatial.distance import pdist, squareform

    squares = squareform(pdist(tree.coordinates.reshape(-1, tree.pitch).T.copy(), "sqeuclidean"))
    np.fill_diagonal(squares, np.inf)
    kernel, joined = on_cpu(cpu_regions.tabled_pairs), np.zeros((tree.count,) * 2, bool)

    def search(point: int, _: int) -> None:
        kernel(tree.coordinates, tree.sizes, squares, ball, joined[point], point)

    threads.share(search, tree.count, 1, threads.get_num_threads())
    return tree.ids[np.stack(np.divmod(np.flatnonzero(joined), tree.count))]


def spanning_tree(points: Array) -> Array:
    """Each of Borůvka's rounds joins every part to its nearest."""
    count, effort, edges = len(points), points.shape[1] / _LIKE_DIMENSIONS, []
    search = searcher(HOST, points, min(_LIKE_NEIGHBORS, count - 1), effort=effort)
    parts, floors = np.arange(count, dtype=np.int32), np.zeros(count)
    while count > 1:
        if isinstance(search, Scan):
            exits = _scanned_exits(search, parts)
        else:
            exits, labels = np.empty((count, 2), np.int32), np.empty(2 * search.leaves, np.int32)
            layout = search.coordinates, search.ids, search.boxes, search.axes, search.sizes
            on_cpu(cpu_spanning.label_nodes)(parts, search.sizes, labels)
            kernel = on_cpu(cpu_spanning.shortest_exits)
            kernel(*layout, parts, labels, floors, np.empty(count), exits)
        own, chosen = np.arange(count), parts[exits[:, 1]]
        roots = (chosen[chosen] == own) & (own < chosen)  # of two parts that chose each other
        edges.append(exits[~roots])
        chosen[roots] = own[roots]
        while not roots[chosen].all():
            chosen = chosen[chosen]
        parts, count = (np.cumsum(roots, dtype=np.int32) - 1)[chosen][parts], int(roots.sum())
    return search.ids[np.concatenate(edges).T]


def _scanned_exits(scan: Scan, parts: Array) -> Array:
    found, squares = (scan.by_id(part.ravel()) for part in scan.nearest(1, parts))
    own = np.arange(len(parts))
    order = np.lexsort((np.maximum(own, found), np.minimum(own, found), squares, parts))
    best = order[np.diff(parts[order], prepend=-1) > 0]
    return np.stack([best, found[best]], axis=1)
