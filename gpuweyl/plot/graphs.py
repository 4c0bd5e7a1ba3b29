"""Draw a graph over its points, and the curve from which a reduced Delaunay graph is cut."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuweyl._backend.arrays import Array, to_host
from gpuweyl._backend.sparse import is_sparse
from gpuweyl.plot._axes import finish, new_axes
from gpuweyl.plot._canvas import FAINT, INK, Pixels, host_array
from gpuweyl.plot.clusters_labels import counted
from gpuweyl.plot.clusters_plane import (
    cell_size,
    colours_of,
    draw_points,
    in_plane,
    thinned,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_EDGES = 60_000
_EDGES_PER_PATH = 250  # Matplotlib is slow with a path for each, and overflows with one for all
_MOST_RANKS = 2000
_DROPPED = "#d62728"


def graph(
    points: Array,
    graph: Any,
    *,
    names: Sequence[str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw points and the edges between them.

    Of more than 60,000 edges, those that their own ends cover are left out. If that is not
    enough, the longest and a sample of the others are drawn, and the title says so.

    Parameters
    ----------
    points
        `(n, d)`, on any device. More than two dimensions are shown on their two principal axes.
    graph
        A symmetric `(n, n)` matrix on any device. Each entry that a sparse one stores is an edge.
    names
        The names of the d coordinates.
    title
        By default, how many points and edges there are.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    plane, names = in_plane(points, names)
    first, second = _edges(graph, len(plane))
    summary = f"{counted(len(plane), 'point')}, {counted(len(first), 'edge')}"
    if len(first) > _MOST_EDGES:
        positions = plane[:, 0] + 1j * plane[:, 1]
        lengths = np.abs(positions[first] - positions[second])
        drawn = np.flatnonzero(lengths > 2 * cell_size(plane))
        if len(drawn) > _MOST_EDGES:
            half = _MOST_EDGES // 2
            drawn = drawn[np.argpartition(-lengths[drawn], half)]
            drawn = np.concatenate([drawn[:half], thinned(drawn[half:], half)])
            summary += f" ({len(drawn):,} drawn)"
        first, second = first[drawn], second[drawn]
    strokes = np.stack([plane[first], plane[second], np.full((len(first), 2), np.nan)], axis=1)
    starts = range(0, len(strokes), _EDGES_PER_PATH)
    ax = ax or new_axes(names)
    from matplotlib.collections import LineCollection  # new_axes names the extra if it is missing

    lines = LineCollection(
        [strokes[start : start + _EDGES_PER_PATH].reshape(-1, 2) for start in starts],
        colors=FAINT,
        linewidths=0.7 if len(strokes) < 5000 else 0.35,
        rasterized=len(strokes) > 5000,
        zorder=1,
    )
    ax.add_collection(lines, autolim=False)
    draw_points(ax, plane, colours_of(np.zeros(len(plane), np.int64)), scale=0.4)
    return finish(ax, summary if title is None else title)


def knee(result: Any, *, title: str | None = None, ax: Axes | None = None) -> Figure:
    """Draw the edges' ratios in descending order, and the threshold above which they are dropped.

    Parameters
    ----------
    result
        What `reduced_delaunay` returned.
    title
        By default, how many edges are dropped, and whether the curve has a clear gap.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not hasattr(result, "ratios"):
        raise TypeError(f"result is a {type(result).__name__}; pass that of reduced_delaunay")
    ratios, threshold = host_array("result.ratios", result.ratios), float(result.threshold)
    dropped = np.count_nonzero(ratios > threshold)
    # The knee is among the first few of perhaps millions, so ranks are spaced by their logarithm.
    ranks = np.geomspace(1, max(len(ratios), 1), _MOST_RANKS).round().astype(np.int64)
    ranks = np.union1d(ranks, [dropped, dropped + 1])
    ranks = ranks[(ranks >= 1) & (ranks <= len(ratios))]
    ax = ax or new_axes(["edges, by descending ratio", "ratio"], height=4.4)
    ax.plot(ranks, ratios[ranks - 1], color=INK, linewidth=1.2)
    above = ranks[ranks <= dropped]
    ax.plot(above, ratios[above - 1], ".", color=_DROPPED, markersize=5)
    if np.isfinite(threshold):
        label = f"threshold {threshold:.3g}"
        ax.axhline(threshold, color=_DROPPED, linewidth=0.9, linestyle="--", label=label)
        ax.legend(loc="upper right", frameon=False, fontsize=9, labelcolor=INK)
    if len(ratios):
        ax.set_xscale("log")
    summary = f"{dropped:,} of {counted(len(ratios), 'edge')} above the threshold"
    summary += "" if result.has_gap else "; no clear gap"
    return finish(ax, summary if title is None else title)


def _edges(graph: Any, count: int) -> tuple[Pixels, Pixels]:
    """The ends of each edge, once."""
    matrix = graph.tocsr() if is_sparse(graph) else host_array("graph", graph)
    if matrix.shape != (count, count):
        raise ValueError(
            f"graph has shape {matrix.shape} but there are {count} points; pass their own graph"
        )
    if isinstance(matrix, np.ndarray):
        first, second = np.nonzero(matrix)
    else:
        second = to_host(matrix.indices)
        first = np.repeat(np.arange(count, dtype=second.dtype), np.diff(to_host(matrix.indptr)))
    once = first < second
    return first[once], second[once]
