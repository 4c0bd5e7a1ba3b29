"""Draw the level sets of an operation on [0, 1], and a witness against it."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from gpuweyl._backend.checks import as_count
from gpuweyl.plot._axes import finish, new_axes
from gpuweyl.plot._canvas import FAINT, INK
from gpuweyl.tnorms.result import Witness
from gpuweyl.tnorms.search import Binary, Surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIDE = 401
_HELD, _BROKEN = "#1f77b4", "#d62728"


def level_sets(
    operation: Binary,
    *,
    levels: int = 9,
    witness: Witness | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the curves on which a t-norm is constant, and shade the region where it is 0.

    Parameters
    ----------
    operation
        A t-norm, or any element-wise function of two NumPy arrays with values in [0, 1].
    levels
        How many curves, evenly spaced between 0 and 1.
    witness
        A verdict's witness, whose points are marked. Of a Reidemeister figure, the rectangles and
        the level sets through their corners are drawn too, the two that fail to meet in red.
    title
        By default, the operation's name.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    heights = np.linspace(0, 1, as_count("levels", levels) + 2)[1:-1]
    if not isinstance(witness, Witness | None):
        raise TypeError(f"witness is a {type(witness).__name__}; pass a verdict's .witness")
    x, y = np.meshgrid(*[np.linspace(0, 1, _SIDE)] * 2)
    values = Surface(operation, 1e-6)(x, y)
    ax = ax or new_axes(["x", "y"])
    ax.contourf(x, y, values, [-1, np.finfo(float).tiny], colors=["#eceef1"])
    curves = ax.contour(x, y, values, heights, colors=FAINT, linewidths=0.7)
    ax.clabel(curves, fmt="%.2g", fontsize=7)
    if witness is not None:
        points = np.array(witness.points)
        colours = [_BROKEN] * len(points)
        if witness.law == "reidemeister":
            colours[:6] = [_HELD] * 6
            for corners in (points[0::2], points[1::2]):
                ax.plot(*corners[[0, 1, 3, 2, 0]].T, color=INK, linewidth=1.1, clip_on=False)
            for i in (0, 2, 4, 6, 7):
                ax.contour(x, y, values, [witness.values[i]], colors=colours[i], linewidths=1)
        ax.scatter(points[:, 0], points[:, 1], s=18, c=colours, zorder=3, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    name = textwrap.shorten(getattr(operation, "__name__", repr(operation)), 70)
    return finish(ax, name if title is None else title)
