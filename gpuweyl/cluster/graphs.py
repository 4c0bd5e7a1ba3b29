"""What the cuts ask of a graph, and the graph that is a sparse matrix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl._backend.sparse import Csr, as_matrix
from gpuweyl._kernels.partitions import coarsening, cuts, traversal
from gpuweyl.cluster.operators import Laplacian

SMALL = 256  # nodes up to which a dense eigensolver is the quicker
_LIGHT, _NOISE = 1e-12, 1e-12  # of the largest degree, and in a unit vector


class Batch(NamedTuple):
    """One large connected graph, or small ones side by side in a `SparseGraph`.

    `nodes` are their numbers in the graph that they came from, and `bounds` says where each starts.
    """

    graph: Graph
    nodes: Array
    bounds: Array


class Graph(Protocol):
    """Its structure and all arguments are on the host. `place` is where it is solved."""

    place: Place

    @property
    def degrees(self) -> Array: ...

    def split(self, sides: Array) -> Iterator[Batch]:
        """The components that remain without the edges between sides, and without side -1."""

    def laplacian(self) -> Laplacian: ...

    def coarser(self) -> tuple[Array, SparseGraph] | None:
        """Each node's aggregate, and the graph between those."""

    def explicit(self) -> SparseGraph: ...

    def leaving(self, labels: Array) -> Array:
        """The weight of each node's edges to other clusters."""

    def heights(self, vectors: Array) -> Array:
        """y from columns of unit z."""

    def sweep(self, order: Array, bounds: Array, heights: Array, most_nodes: float) -> Array:
        """The Ncut after each place in the order of heights, or infinity where it is not tried."""

    def improved(self, labels: Array, count: int) -> Array:
        """Labels with an Ncut that is no higher."""


class SparseGraph:
    """`edges` has no diagonal, `links` are its row sums, and `loops` are the diagonal."""

    def __init__(self, place: Place, edges: Csr, links: Array, loops: Array) -> None:
        self.place, self.edges, self.links, self.loops = place, edges, links, loops
        self.degrees = links + loops

    def split(self, sides: Array) -> Iterator[Batch]:
        order, bounds, small = small_first(*traversal.components(self.edges, sides))
        edges, links, loops = traversal.blocks_of(self.edges, order, bounds)
        blocks = SparseGraph(self.place, edges, links, loops + self.loops[order])
        for batch in batch_bounds(bounds, small):
            first, stop = batch[0], batch[-1]
            yield Batch(blocks.block(first, stop), order[first:stop], batch - first)

    def block(self, first: int, stop: int) -> SparseGraph:
        nodes = slice(first, stop)
        return SparseGraph(
            self.place, self.edges.block(first, stop), self.links[nodes], self.loops[nodes]
        )

    def laplacian(self) -> Laplacian:
        share = self.links / self.degrees
        edges = traversal.scaled(self.edges, 1 / np.sqrt(self.degrees)).on(self.place)
        return Laplacian(self.place, self.degrees, share, share, edges)

    def coarser(self) -> tuple[Array, SparseGraph]:
        groups, count = coarsening.aggregate(self.edges)
        edges, links = coarsening.contract(self.edges, groups, count)
        return groups, with_degrees(
            self.place, edges, links, np.bincount(groups, self.degrees, count)
        )

    def explicit(self) -> SparseGraph:
        return self

    def leaving(self, labels: Array) -> Array:
        return cuts.leaving(self.edges, labels)

    def heights(self, vectors: Array) -> Array:
        """A node of tiny degree has a z that is all rounding, so it takes its neighbours' mean."""
        degrees = np.where(self.degrees > 0, self.degrees, 1)[:, None]
        heights = vectors / np.sqrt(degrees)
        if (light := np.flatnonzero(degrees < _LIGHT * degrees.max())).size:
            unsure = abs(vectors[light]) < _NOISE
            heights[light] *= ~unsure
            rows = as_matrix(self.edges)[light]
            for _ in range(3):
                heights[light] = np.where(unsure, rows @ heights / degrees[light], heights[light])
        return heights

    def sweep(self, order: Array, bounds: Array, heights: Array, most_nodes: float) -> Array:
        return cuts.sweep(self.edges, self.degrees, order, bounds, most_nodes)

    def improved(self, labels: Array, count: int) -> Array:
        return cuts.improve(self.edges, self.links, self.degrees, labels, count)

    def whole(self) -> SparseGraph:
        """The same graph, with its diagonal as loops."""
        nodes, bounds = np.arange(self.edges.rows, dtype=np.int32), np.array([0, self.edges.rows])
        return SparseGraph(self.place, *traversal.blocks_of(self.edges, nodes, bounds))


def from_matrix(place: Place, matrix: Csr) -> SparseGraph:
    """A diagonal stays among the edges until `split` or `whole` takes it out."""
    return SparseGraph(place, matrix, matrix.row_sums(), np.zeros(matrix.rows))


def with_degrees(place: Place, edges: Csr, links: Array, degrees: Array) -> SparseGraph:
    return SparseGraph(place, edges, links, np.maximum(degrees - links, 0))


def small_first(order: Array, bounds: Array) -> tuple[Array, Array, int]:
    """The same blocks with the small ones first, and the number of those."""
    sizes = np.diff(bounds)
    large = sizes > SMALL
    if large.any() and not large.all():
        in_large = np.repeat(large, sizes)
        order = np.concatenate([order[~in_large], order[in_large]])
        bounds = np.concatenate([[0], sizes[~large], sizes[large]]).cumsum()
    return order, bounds, len(sizes) - int(large.sum())


def batch_bounds(bounds: Array, small: int) -> Iterator[Array]:
    if small:
        yield bounds[: small + 1]
    for block in range(small, len(bounds) - 1):
        yield bounds[block : block + 2]


def ncut_of(graph: Graph, labels: Array) -> float:
    """A cluster without edges counts as 0."""
    cut, volumes = (
        np.bincount(labels, values) for values in (graph.leaving(labels), graph.degrees)
    )
    return float((cut[volumes > 0] / volumes[volumes > 0]).sum())
