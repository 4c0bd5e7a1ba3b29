"""Graphs with awkward spectra, and the definitions to check them against."""

import itertools

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist


def gaussian(points, sigma, least=1e-9):
    weights = np.exp(-cdist(points, points, "sqeuclidean") / (2 * sigma**2))
    np.fill_diagonal(weights, 0)
    return weights * (weights >= least)


def path(size):
    return np.eye(size, k=1) + np.eye(size, k=-1)


def clique(size):
    return 1 - np.eye(size)


def grid(side, rng=None):
    """With `rng`, the weights range over ten orders of magnitude."""
    upper = np.triu(np.kron(path(side), np.eye(side)) + np.kron(np.eye(side), path(side)))
    upper *= 10 ** rng.uniform(-10, 0, upper.shape) if rng else 1
    return upper + upper.T


def star(size):
    weights = np.zeros((size, size))
    weights[0, 1:] = weights[1:, 0] = 1
    return weights


def expander(size, rng):
    upper = np.triu(rng.random((size, size)) < 8 / size, 1) * 1.0
    return upper + upper.T + path(size)


def blobs(rng, count=4, each=100, apart=6):
    centres = apart * np.indices((2, count))[:, :, : (count + 1) // 2].reshape(2, -1).T[:count]
    labels = np.repeat(np.arange(count), each)
    return centres[labels] + rng.normal(size=(len(labels), 2)), labels


FAMILIES = {
    "path": lambda rng: path(500),
    "grid": lambda rng: grid(22),
    "rough grid": lambda rng: grid(22, rng),
    "star": lambda rng: star(300),
    "clique": lambda rng: clique(260),
    "expander": lambda rng: expander(400, rng),
    "blobs": lambda rng: gaussian(blobs(rng)[0], 0.5),
    "outliers": lambda rng: gaussian(rng.standard_t(2, (400, 2)), 1, 1e-200),
    "loops": lambda rng: grid(17) + np.diag(rng.uniform(0, 50, 289)),
    "disjoint": lambda rng: scipy.linalg.block_diag(path(260), clique(5), [[0]], grid(12)),
    "tiny": lambda rng: 1e-200 * grid(17),
}


def eigenvalues(weights):
    degrees = weights.sum(axis=1)
    roots = np.sqrt(np.where(degrees > 0, degrees, 1))
    return np.linalg.eigvalsh((np.diag(degrees) - weights) / roots / roots[:, None])


def ncut(weights, labels):
    parts = [(labels == label) for label in np.unique(labels)]
    return sum(weights[p][:, ~p].sum() / (weights[p].sum() or 1) for p in parts)


def least_ncut(weights, count):
    labellings = itertools.product(range(count), repeat=len(weights) - 1)
    full = (np.array([0, *labels]) for labels in labellings)
    return min(ncut(weights, labels) for labels in full if len(set(labels)) == count)


def same_partition(labels, other):
    return len(set(zip(labels, other, strict=True))) == len(set(labels)) == len(set(other))
