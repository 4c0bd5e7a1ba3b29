"""Group the connected pieces of a binary picture. A piece itself is never cut.

Each piece has a *reach*: the distance, between pixel centres, that it bridges to another like it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import HOST, Array
from gpuweyl._backend.sparse import row_numbers
from gpuweyl._kernels.neighbors.rows import Edges, symmetric
from gpuweyl._kernels.partitions.pieces import Runs, gaps, label_runs
from gpuweyl._kernels.partitions.sets import components
from gpuweyl.cluster.graphs import from_matrix
from gpuweyl.cluster.recursion import cut_recursively
from gpuweyl.graph import delaunay_graph

SOLID_REACH = 4.5  # three missing pixels, along an axis or a diagonal
END_TO_END = 9.5  # between slender pieces that continue each other
MOST_SPACING = 9.0  # of the dots in one shape
_SPACINGS, _MOST_REACH = 2.2, 12.0  # a dot's reach
_IN_LINE = 0.78  # the extent of two pieces together, over the sum of theirs
# Ncut falls as objects grow, so a long dotted line would be cut. With this limit on the volume
# no chain is, while crowds of dots that a stray one joins still are.
_MOST_PIECES = 16


class Pieces(NamedTuple):
    runs: Runs
    of_runs: Array
    total: int


def pieces_of(points: Array) -> Pieces:
    """From the white pixels in row-major order."""
    rows, columns = points.T
    breaks = np.flatnonzero((np.diff(columns) != 1) | (np.diff(rows) != 0))
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(rows) - 1)
    runs = Runs(rows[firsts], columns[firsts], columns[lasts])
    return Pieces(runs, *label_runs(runs))


def group_pieces(
    pieces: Pieces,
    method: str,
    max_gap: float | None,
    max_ncut: float,
    end_to_end: float | None = None,
) -> Array:
    """An object's number for each white pixel. `end_to_end` overrules `max_gap` for lines."""
    runs, of_runs, count = pieces
    lengths = runs.lasts - runs.firsts + 1
    areas = np.bincount(of_runs, lengths)
    low, high = corners(of_runs, count, (runs.rows, runs.firsts), (runs.rows, runs.lasts))
    reaches = _reaches(pieces, areas) if max_gap is None else np.full(count, max_gap + 1.01)
    end_to_end = end_to_end or (END_TO_END if max_gap is None else 0)
    extents = np.hypot(*(high - low))
    slender = extents**2 >= 4 * areas
    near = gaps(runs, of_runs, radii := np.maximum(reaches, end_to_end * slender))
    if not len(near.columns):
        return np.repeat(of_runs, lengths)
    if method == "delaunay":
        chosen = np.diff(near.starts) > 0
        chosen[near.columns] = True
        own, other, distances = _delaunay_edges(pieces, chosen)
    else:
        own, other = row_numbers(HOST, near, 0, count).astype(np.int32), near.columns
        # The piece with the larger radius has surely found the pair.
        ranks = np.argsort(np.argsort(radii, kind="stable")).astype(np.int32)
        once = np.flatnonzero(ranks.take(own) > ranks.take(other))
        own, other, distances = own.take(once), other.take(once), near.weights.take(once)
    limits = np.sqrt(reaches[own] * reaches[other])
    if (pairs := np.flatnonzero(slender[own] & slender[other])).size:
        ends = np.stack([own[pairs], other[pairs]])
        together = np.hypot(*(high[:, ends].max(axis=1) - low[:, ends].min(axis=1)))
        in_line = pairs[together >= _IN_LINE * extents[ends].sum(axis=0)]
        limits[in_line] = np.maximum(limits[in_line], end_to_end)
    kept = distances <= limits
    if method == "ncut":
        weights = np.exp(-2 * np.square(distances[kept] / limits[kept]))
        graph = from_matrix(HOST, symmetric(HOST, count, [Edges(own[kept], other[kept], weights)]))
        objects = cut_recursively(graph, max_ncut, most_nodes=_MOST_PIECES)[0]
    else:
        objects = components(count, own[kept], other[kept])[0]
    return np.repeat(objects[of_runs], lengths)


def corners(
    groups: Array, count: int, firsts: Sequence[Array], lasts: Sequence[Array]
) -> tuple[Array, Array]:
    """Each group's first place along two axes, and those after its last, as (2, count)."""
    low, high = np.full((2, count), np.iinfo(np.int64).max), np.zeros((2, count), np.int64)
    for axis in range(2):
        np.minimum.at(low[axis], groups, firsts[axis])
        np.maximum.at(high[axis], groups, lasts[axis] + 1)
    return low, high


def _reaches(pieces: Pieces, areas: Array) -> Array:
    """A dot is a piece with two others nearby, and no larger than the square of their distance."""
    nearest, spacings = np.full((2, pieces.total), np.inf)
    for radius in MOST_SPACING / 2, MOST_SPACING, 2 * MOST_SPACING:
        sought = np.isinf(spacings) & (areas <= MOST_SPACING**2)
        sought &= (radius <= MOST_SPACING) | (nearest <= MOST_SPACING)
        if not sought.any():
            break
        near = gaps(pieces.runs, pieces.of_runs, radius * sought)
        own = row_numbers(HOST, near, 0, pieces.total)
        np.minimum.at(nearest, own, near.weights)
        least = np.flatnonzero(near.weights == nearest[own])
        near.weights[least[np.diff(own[least], prepend=-1) > 0]] = np.inf  # one for each piece
        np.minimum.at(spacings, own, near.weights)
    dots = np.isfinite(spacings) & (areas <= np.square(nearest) * 1.5 + 4)
    return np.where(dots, np.clip(_SPACINGS * spacings, SOLID_REACH, _MOST_REACH), SOLID_REACH)


def _delaunay_edges(pieces: Pieces, chosen: Array) -> tuple[Array, Array, Array]:
    """The two pieces and the length of each edge between the chosen pieces' pixels."""
    used = chosen[pieces.of_runs]
    runs = Runs(*(column[used] for column in pieces.runs))
    (rows, columns), width = runs.pixels(), runs.lasts.max() + 2
    keys = rows * width + columns
    white = np.zeros(keys[-1] + width + 1, bool)  # its black end also serves negative indices
    white[keys] = True
    # Only an outline can be near another piece.
    inner = np.all([white[keys + step] for step in (1, -1, width, -width)], axis=0)
    owners = np.repeat(pieces.of_runs[used], runs.lasts - runs.firsts + 1)[~inner]
    edges = delaunay_graph(np.c_[rows[~inner], columns[~inner]], weight="distance").tocoo()
    between = owners[edges.row] < owners[edges.col]
    return owners[edges.row[between]], owners[edges.col[between]], edges.data[between]
