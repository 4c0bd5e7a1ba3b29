"""Graphs that are known only by their product with vectors."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._backend.sparse import Csr, from_dense
from gpuweyl.cluster.graphs import SMALL, Batch, SparseGraph, from_matrix
from gpuweyl.cluster.operators import Laplacian, as_factor, picking

_CANDIDATES = 16  # thresholds that one product measures
_LEAST_SHARE = 1e-13  # of the largest degree; below it a product is rounding


class MatrixFree(abc.ABC):
    place: Place
    degrees: Array

    @abc.abstractmethod
    def times(self, x: Array) -> Array:
        """W @ x, from and to the host."""

    def heights(self, vectors: Array) -> Array:
        return vectors / np.sqrt(self.degrees)[:, None]

    def improved(self, labels: Array, count: int) -> Array:
        return labels

    def leaving(self, labels: Array) -> Array:
        weights = np.zeros(len(labels))
        for first in range(0, labels.max(initial=0) + 1, _CANDIDATES):
            inside = labels[:, None] == np.arange(first, min(first + _CANDIDATES, labels.max() + 1))
            weights += np.einsum("ij,ij->i", self.times(1.0 - inside), inside)
        return weights.clip(0)

    def sweep(self, order: Array, bounds: Array, heights: Array, most_nodes: float) -> Array:
        """Each threshold costs a product, so it tries a spread of them and then zooms in."""
        size, ranks = len(order), np.empty_like(order)
        ranks[order] = np.arange(size)
        ncuts, ascending = np.full(size, np.inf), heights[order]
        levels = np.linspace(ascending[0], ascending[-1], _CANDIDATES - 2)[1:-1]
        gaps = np.argpartition(np.diff(ascending), -4)[-4:]
        places = np.unique([*(np.searchsorted(ascending, levels) - 1).clip(0), *gaps])
        for _ in range(2):
            inside = (ranks[:, None] <= places).astype(np.float64)
            outside = 1 - inside
            cut = np.einsum("ij,ij->j", self.times(inside), outside).clip(0)
            ncuts[places] = cut / (self.degrees @ inside) + cut / (self.degrees @ outside)
            best = ncuts[places].argmin()
            low, high = np.concatenate([[0], places, [size - 2]])[[best, best + 2]]
            places = np.unique(np.linspace(low, high, _CANDIDATES // 2 + 2).astype(int)[1:-1])
        return ncuts


class OperatorGraph(MatrixFree):
    """Some nodes of any object that multiplies blocks of vectors with `@`."""

    def __init__(self, place: Place, operator: Any, nodes: Array) -> None:
        self.place, self._operator, self._nodes = place, operator, nodes
        places, present = np.zeros(operator.shape[0], np.int32), np.zeros(operator.shape[0])
        places[nodes], present[nodes] = np.arange(len(nodes)), 1
        self._embedding = picking(places, present)
        self.degrees = self.times(np.ones((len(nodes), 1)))[:, 0].clip(0)

    def times(self, x: Array) -> Array:
        whole = np.zeros((self._operator.shape[0], x.shape[1]))
        whole[self._nodes] = x
        return to_host(self._multiply(self.place.upload(whole)))[self._nodes]

    def _multiply(self, x: Array) -> Array:
        return self.place.cast(self._operator @ x, np.float64)

    def split(self, sides: Array) -> Iterator[Batch]:
        """Components cannot be seen, so they are left to the eigenvectors. Lone nodes can."""
        for side in range(sides.max(initial=-1) + 1):
            nodes = np.flatnonzero(sides == side)
            part = OperatorGraph(self.place, self._operator, self._nodes[nodes])
            lone = part.degrees <= _LEAST_SHARE * part.degrees.max()
            if len(nodes) <= SMALL:
                for batch in part.explicit().split(np.zeros(len(nodes), np.int32)):
                    yield batch._replace(nodes=nodes[batch.nodes])
            elif lone.any():
                count = int(lone.sum())
                edges = Csr(np.zeros(count + 1, np.int32), np.zeros(0, np.int32), np.zeros(0))
                yield Batch(from_matrix(self.place, edges), nodes[lone], np.arange(count + 1))
                for batch in part.split(np.where(lone, -1, 0)):
                    yield batch._replace(nodes=nodes[batch.nodes])
            else:
                yield Batch(part, nodes, np.array([0, len(nodes)]))

    def laplacian(self) -> Laplacian:
        factors, ones = 1 / np.sqrt(self.degrees), np.ones(len(self.degrees))
        columns, present = self._embedding.columns, self._embedding.weights
        embed = as_factor(self.place, picking(columns, present * factors[columns]))
        last = picking(self._nodes, factors).on(self.place)
        return Laplacian(self.place, self.degrees, ones, ones, last, (embed, self._multiply))

    def coarser(self) -> None:
        return None

    def explicit(self) -> SparseGraph:
        blocks = np.array_split(np.eye(len(self._nodes)), -(-len(self._nodes) // _CANDIDATES), 1)
        weights = np.hstack([self.times(block) for block in blocks])
        weights[weights < _LEAST_SHARE * weights.max()] = 0
        return from_matrix(self.place, from_dense((weights + weights.T) / 2)).whole()
