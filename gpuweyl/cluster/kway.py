"""A given number of clusters at once: k-means on the eigenvectors, and then local moves."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.cluster.eigensolver import FOR_CUTS
from gpuweyl.cluster.graphs import Graph, ncut_of
from gpuweyl.cluster.spectrum import components_of, solve_components

_STARTS, _FINALISTS, _MOST_ROUNDS = 10, 3, 30
_MOST_SEEDS = 500  # in all starts; among many clusters, luck evens out
_SAMPLES = 60  # for each cluster


def cut_into(graph: Graph, count: int, rng: np.random.Generator) -> Array:
    batches, labels = components_of(graph)
    spare = count - (int(labels.max()) + 1)
    if spare <= 0:  # any grouping of whole components has an Ncut of 0
        return np.minimum(labels, count - 1)
    first = 0
    for part in solve_components(batches, spare, FOR_CUTS):
        own = _round(part.graph, part.vectors, rng) if len(part.values) else 0
        labels[part.nodes] = first + own
        first += len(part.values) + 1
    return labels


def _round(graph: Graph, vectors: Array, rng: np.random.Generator) -> Array:
    """The clusters of a connected graph, one more than its eigenvectors."""
    count, points = vectors.shape[1] + 1, graph.heights(vectors)
    points *= np.sqrt(graph.degrees.sum())
    masses = graph.degrees / graph.degrees.sum()
    # Every cluster has about the same leverage, however few its nodes, so none is missed.
    leverage = masses + np.einsum("ij,ij->i", vectors, vectors)
    spacing = 1 / max(_SAMPLES, 1000 // count)
    chosen = np.flatnonzero(np.diff(np.cumsum(leverage) // spacing, prepend=0) > 0)
    weights = masses[chosen] / np.minimum(leverage[chosen] / spacing, 1)
    starts = min(max(_MOST_SEEDS // count, _FINALISTS), _STARTS)
    runs = dict(_k_means(points[chosen], weights, count, rng) for _ in range(starts))
    finalists = (_nearest(points, runs[error]) for error in sorted(runs)[:_FINALISTS])
    improved = (graph.improved(labels, count) for labels in finalists)
    return min(improved, key=lambda labels: ncut_of(graph, labels))


def _k_means(
    points: Array, weights: Array, count: int, rng: np.random.Generator
) -> tuple[float, Array]:
    """The squared error, and centres of which each is some point's nearest."""
    centres = _seeds(points, weights, count, rng)
    labels, weighted = _nearest(points, centres), points * weights[:, None]
    for _ in range(_MOST_ROUNDS):
        members = (labels == np.arange(count)[:, None]).astype(np.float64)
        moved = members @ weighted / (members @ weights)[:, None]
        nearest = _nearest(points, moved)
        if not np.bincount(nearest, minlength=count).all():
            break
        centres, labels, settled = moved, nearest, (nearest == labels).all()
        if settled:
            break
    return round(float(weights @ np.square(points - centres[labels]).sum(axis=1)), 9), centres


def _seeds(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++: of a few points drawn by their distance, the one that helps most."""
    squares = np.einsum("ij,ij->i", points, points)
    seeds: list[int] = []
    distances, chances = np.full(len(points), np.inf), weights
    for _ in range(count):
        totals = np.cumsum(chances)
        drawn: Array = np.searchsorted(totals, totals[-1] * (1 - rng.random(4 if seeds else 1)))
        trials = (squares[drawn, None] - 2 * points[drawn] @ points.T + squares).clip(0, distances)
        best = (trials @ weights).argmin()
        seeds.append(drawn[best])
        distances = trials[best]
        distances[drawn[best]] = 0
        chances = weights * distances
    return points[seeds]


def _nearest(points: Array, centres: Array) -> Array:
    closeness = points @ centres.T
    closeness -= np.einsum("ij,ij->i", centres, centres) / 2
    return closeness.argmax(axis=1)
