"""Points of any dimension and number on a pair of axes, and a colour for each label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpuweyl._backend.arrays import Array, require_finite
from gpuweyl.plot._canvas import Pixels, host_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID = 640  # cells along the longer side, about one for each pixel of the axes

_MOST_MARKERS = 20_000
_MOST_FOR_AXES = 20_000  # points that the principal axes are found from
_NOISE = "#c3c7ce"
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22"),
    *("#17becf", "#393b79", "#f7b500", "#006d5b", "#ff9896", "#7b1f6a", "#8fd16a", "#7fb2ff"),
    "#b5651d",
)


def colours_of(labels: Pixels) -> Pixels:
    """RGBA bytes, grey for negative labels. The colours repeat."""
    palette = np.array([[*bytes.fromhex(code[1:]), 255] for code in (*_COLOURS, _NOISE)], np.uint8)
    colours: Pixels = palette[np.where(labels < 0, -1, labels % len(_COLOURS))]
    return colours


def in_plane(points: Array, names: Sequence[str] | None = None) -> tuple[Pixels, Sequence[str]]:
    """`(n, 2)` positions on the host, and the names of their axes."""
    values = host_array("points", points).astype(np.float64, copy=False)
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"points has shape {values.shape}; pass a row for each point, (n, d)")
    require_finite("points", values)
    count, width = values.shape
    if names is not None and len(names) != width:
        raise ValueError(f"names has {len(names)} entries; pass one for each of {width} columns")
    if width == 1:
        return np.column_stack([values, np.zeros(count)]), [*(names or [""]), ""]
    if width == 2 or count < 2:
        return values[:, :2], (names or ["", ""])[:2]
    sample = thinned(values, _MOST_FOR_AXES)
    directions = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False).Vh[:2]
    return values @ directions.T, ["first principal axis", "second principal axis"]


def thinned(rows: Pixels, most: int) -> Pixels:
    """A fixed random choice, because a stride would pick patterns out of a grid."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def cell_size(plane: Pixels) -> float:
    return float(max(np.ptp(values) for values in plane.T) or 1) / GRID if len(plane) else 1


def draw_points(axes: Axes, plane: Pixels, colours: Pixels, *, scale: float = 1) -> None:
    """Markers, or a picture of them if they are many. Later points cover earlier ones."""
    if len(plane) <= _MOST_MARKERS:
        area = scale * float(np.clip(25_000 / max(len(plane), 1), 3, 30))
        axes.scatter(plane[:, 0], plane[:, 1], area, colours / 255, linewidths=0, zorder=2)
    else:
        # Cells of two pixels, so that a lone point can be seen.
        low, step = plane.min(axis=0), 2 * cell_size(plane)
        x, y = np.rint((plane - low) / step).astype(np.intp).T
        cells = np.zeros((y.max() + 1, x.max() + 1, 4), np.uint8)
        cells[y, x] = colours
        (left, bottom), (right, top) = low - step / 2, low + step * np.add([x.max(), y.max()], 0.5)
        extent = (left, right, bottom, top)
        axes.imshow(cells, origin="lower", extent=extent, interpolation="nearest", zorder=2)
        axes.use_sticky_edges = False
    axes.set_aspect("equal", adjustable="datalim")
    axes.autoscale()
