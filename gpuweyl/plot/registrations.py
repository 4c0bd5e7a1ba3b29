"""Draw the drift of a stack."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpuweyl.plot._axes import finish, frame
from gpuweyl.plot._canvas import FAINT, INK, Pixels, host_array, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuweyl.registration import Registration

_AXES = {"z (slice)": "#009e73", "y (row)": "#0072b2", "x (column)": "#e69f00"}
_FAILED = "#d1342f"
_MOST_DOTS = 100


def registration(
    result: Registration, *, title: str | None = None, ax: Axes | None = None
) -> Figure:
    """Plot the shift of each frame, with any rotation and scale, and the distance that is left.

    Frames that are not `ok` are gaps in the curves, marked in red.

    Parameters
    ----------
    result
        From `register` or `stabilize`, with at most one batch axis, on any device.
    title
        By default, how many frames were aligned.
    ax
        Axes on which to draw the shifts alone, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        Write it with `.savefig(path)`. To see it in a window, pass `ax` from pyplot.
    """
    ok = host_array("result", result.ok)
    if ok.ndim > 1:
        raise ValueError(f"result has the batch shape {ok.shape}; pass one stack's registration")
    ok, panels = ok.reshape(-1), _panels(result)
    if ax is None:
        figure = new_figure(8, 1.9 + 1.3 * len(panels))
        figure.set_layout_engine("constrained")
        heights = [2] + [1] * (len(panels) - 1)
        column = list(
            figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        )
    else:
        column = [ax]

    failed = np.flatnonzero(~ok)
    # A frame between two gaps has no line to show it.
    alone = ok & ~np.append(ok[1:], False) & ~np.append(False, ok[:-1])
    dots = (alone | (len(ok) <= _MOST_DOTS)).tolist()
    for axes, (label, curves) in zip(column, panels.items(), strict=False):
        for name, values in curves.items():
            style = {"color": _AXES.get(name, INK), "linewidth": 1.1, "markersize": 4}
            axes.plot(np.where(ok, values, np.nan), ".-", label=name, markevery=dots, **style)
        if failed.size:
            edge = axes.get_xaxis_transform()
            axes.vlines(failed, 0, 0.07, colors=_FAILED, transform=edge, label="not aligned")
        frame(axes, "frame" if axes is column[-1] else "", label)
        axes.grid(color=FAINT, alpha=0.2, linewidth=0.5)
    column[0].legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=4,
        frameon=False,
        fontsize=8,
        borderaxespad=0,
    )
    if title is None:
        title = f"{ok.sum():,} of {len(ok):,} frames aligned"
    column[-1].locator_params("x", integer=True, min_n_ticks=1)
    return finish(column[0], title)


def _panels(result: Registration) -> dict[str, dict[str, Pixels]]:
    """The curves of each panel, by its label."""
    ndim = len(result.shape)
    shifts = host_array("result", result.shift).reshape(-1, ndim).T
    panels = {"shift, pixels": dict(zip(list(_AXES)[-ndim:], shifts, strict=True))}
    if ndim == 2:
        (yy, yx), (xy, xx) = (
            host_array("result", result.matrix).reshape(-1, 3, 3)[:, :2, :2].transpose(1, 2, 0)
        )
        angle, scale = np.degrees(np.arctan2(xy - yx, yy + xx)), np.sqrt(abs(yy * xx - yx * xy))
        if not np.allclose(angle, 0):
            panels["rotation, degrees"] = {"rotation": angle}
        if not np.allclose(scale, 1):
            panels["scale"] = {"scale": scale}
    distance = host_array("result", result.distance).reshape(-1)
    if np.isfinite(distance).any():
        panels["distance"] = {"distance": distance}
    return panels
