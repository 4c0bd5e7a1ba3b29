"""Axes in the package's style, and their titles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from gpuweyl.plot._canvas import FAINT, INK, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_axes(names: Sequence[str], height: float = 6.2) -> Axes:
    figure = new_figure(7.2, height)
    axes = figure.add_axes((0.12, 0.6 / height, 0.85, 1 - 1 / height))
    frame(axes, *names)
    return axes


def frame(axes: Axes, x_name: str = "", y_name: str = "") -> None:
    axes.set_xlabel(x_name, color=FAINT, size=9, parse_math=False)
    axes.set_ylabel(y_name, color=FAINT, size=9, parse_math=False)
    axes.tick_params(which="both", colors=FAINT, labelsize=8, length=2)
    axes.spines[:].set(color=FAINT, linewidth=0.5)


def finish(axes: Axes, title: str, size: int = 11) -> Figure:
    axes.set_title(title, loc="left", color=INK, size=size, parse_math=False)
    return cast("Figure", axes.figure)
