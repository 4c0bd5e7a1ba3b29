"""The least eigenpairs of a connected graph, by multilevel LOBPCG on either device.

Each graph of the ladder starts from the eigenvectors of the one below, and is preconditioned by it.
"""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl.cluster.dense import dense_laplacian, dense_pairs
from gpuweyl.cluster.graphs import SMALL, Graph
from gpuweyl.cluster.multigrid import Bottom, Level
from gpuweyl.cluster.operators import Laplacian

FOR_CUTS, FOR_VECTORS = 5e-3, 1e-12  # an eigenvalue's relative error, as the residuals estimate it
MOST_STEPS = 3000
SMALL_FOR_VECTORS = 400  # their tolerance takes more steps, so a dense solver pays for longer
_FOR_GUESSES = 3e-2
_JOLT = 1e-2  # the length of the noise in a unit vector
_ROUNDING = 1e-14  # of an eigenvalue
_DEPENDENT = 1e-11  # directions with less than this share of the basis are dropped


def least_pairs(graph: Graph, count: int, tolerance: float) -> tuple[Array, Array]:
    """`count` eigenvalues after the trivial one, ascending, and their unit z, on the host."""
    width = max(count + 1 + count // 8, 4)  # spare vectors speed up the last wanted ones
    if len(graph.degrees) <= max(SMALL if tolerance >= FOR_CUTS else SMALL_FOR_VECTORS, 6 * width):
        values, vectors = dense_pairs(dense_laplacian(graph.explicit()), count)
        return values.clip(0), vectors
    values, vectors = _converge(Level(graph, count, width), count, width, tolerance)
    return values[:count], to_host(vectors[:, :count])


def _converge(level: Level, count: int, width: int, tolerance: float) -> tuple[Array, Array]:
    place, laplacian = level.place, level.laplacian
    roots = np.sqrt(laplacian.masses / laplacian.masses.max())
    trivial = place.upload((roots / np.linalg.norm(roots))[:, None])
    x = _first_guess(level, count, width)
    if precise := tolerance < FOR_CUTS:
        # In a symmetric graph the guess can be exact eigenvectors, but not the least.
        x += place.upload(_noise(x.shape) * (roots * (_JOLT / np.linalg.norm(roots)))[:, None])
    values, x = _orthonormal(laplacian, x, trivial)
    directions: list[Array] = []
    for _ in range(MOST_STEPS):
        w = level.cycle(laplacian.mixed(level.residual_mix, x, x * place.upload(values)))
        w -= trivial * (trivial.T @ w)
        overlaps, energies = _grams(place, [x, w, *directions], laplacian)
        # Each residual's product with its own correction estimates the eigenvalue's error.
        errors = energies.diagonal(width)[:width] - values * overlaps.diagonal(width)[:width]
        if level.below is None:  # the diagonal alone knows nothing of smooth modes
            errors = errors / max(values[-1], _ROUNDING)
        settled = np.minimum(errors, values) <= tolerance * (values + level.shift) + _ROUNDING
        values, mixing = _ritz(overlaps, energies, width)
        of_x, of_w, *of_directions = map(place.upload, mixing.reshape(-1, width, width))
        step = w @ of_w
        if directions:
            step += directions[0] @ of_directions[0]
        x, directions = x @ of_x, [step]
        x += step
        if settled[:count].all():
            if precise:  # a nearly dependent basis leaves its rounding in x
                values, x = _orthonormal(laplacian, x, trivial)
            return values.clip(0), x
    raise np.linalg.LinAlgError(
        f"the eigenvectors did not converge in {MOST_STEPS} steps; "
        "pass the affinity as a sparse matrix, or one with wider neighbourhoods"
    )


def _first_guess(level: Level, count: int, width: int) -> Array:
    below, known = level.below, []
    if isinstance(below, Level) and below.laplacian.size > 4 * width:
        known = [level.spread(_converge(below, count, width, _FOR_GUESSES)[1])]
    elif isinstance(below, Bottom) and below.vectors.shape[1]:
        known = [level.spread(below.vectors)]
    if missing := width - sum(part.shape[1] for part in known):
        known.append(level.place.upload(_noise((level.laplacian.size, missing))))
        return level.place.xp.concat(known, axis=1)
    return known[0]


def _noise(shape: Shape) -> Array:
    return np.random.default_rng(0).standard_normal(shape)


def _orthonormal(laplacian: Laplacian, x: Array, trivial: Array) -> tuple[Array, Array]:
    """The Ritz pairs in the span of x, which is overwritten."""
    x -= trivial @ (trivial.T @ x)
    values, mixing = _ritz(*_grams(laplacian.place, [x], laplacian), x.shape[1])
    return values, x @ laplacian.place.upload(mixing)


def _grams(place: Place, blocks: list[Array], laplacian: Laplacian) -> tuple[Array, Array]:
    """The products of all the blocks' vectors, plain and through the Laplacian, on the host."""
    count, width, parts = len(blocks), blocks[0].shape[1], []
    for index, block in enumerate(blocks):
        image = laplacian(block)
        parts += [other.T @ side for other in blocks[: index + 1] for side in (block, image)]
    upper = to_host(place.xp.stack(parts)).reshape(-1, 2, width, width)
    grams = np.zeros((2, count, width, count, width))
    places = ((row, column) for column in range(count) for row in range(column + 1))
    for pair, (row, column) in zip(upper, places, strict=True):
        grams[:, row, :, column], grams[:, column, :, row] = pair, pair.mT
    overlaps, energies = grams.reshape(2, count * width, count * width)
    return overlaps, energies


def _ritz(overlaps: Array, energies: Array, width: int) -> tuple[Array, Array]:
    """The least Ritz values in a basis that may be nearly dependent, and their combinations."""
    lengths = np.sqrt(overlaps.diagonal()) + 1e-150
    shares, axes = np.linalg.eigh(overlaps / lengths / lengths[:, None])
    kept = shares > _DEPENDENT * shares[-1]
    orthonormal = axes[:, kept] / np.sqrt(shares[kept]) / lengths[:, None]
    values, vectors = np.linalg.eigh(orthonormal.T @ energies @ orthonormal)
    return values[:width], orthonormal @ vectors[:, :width]
