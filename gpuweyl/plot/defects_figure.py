"""Draw the result of an inspection."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from gpuweyl._backend.arrays import Array
from gpuweyl.inspection import Defects
from gpuweyl.plot import defects_marks as marks
from gpuweyl.plot._axes import finish
from gpuweyl.plot._canvas import host_array, show
from gpuweyl.plot._scenes import MOST_LABELS, draw_label, lay_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def defects(
    test: Array, defects: Defects, *, title: str | None = None, ax: Axes | None = None
) -> Figure:
    """Frame the result of `find_defects` or `Inspector.check` on its test image.

    Defects that are darker than the master are red, and brighter ones blue. Each frame stands a
    little clear of its defect. The first 30 have their rank and score.

    Parameters
    ----------
    test
        The picture that was checked, on any device. It is shown as `plot.match` shows its image.
    defects
        What was found in it.
    title
        By default, the number of defects, "Passed", or why the part was not checked.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        Write it with `.savefig(path)`. To see it in a window, pass `ax` from pyplot.
    """
    picture = marks.inspected(test, defects)
    axes = lay_out(picture)[0] if ax is None else ax
    from matplotlib.collections import PolyCollection  # lay_out names the extra if it is missing

    show(axes, picture)
    # Pixels are centred on whole numbers here.
    edges = marks.frames(defects, max(picture.shape[:2]) / 120) - 0.5
    outlines, colours = edges[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], marks.colours(defects)
    for colour, width in ("#0000008c", 3.0), (colours, 1.5):
        lines = PolyCollection(list(outlines), facecolors="none", edgecolors=colour, lw=width)
        axes.add_collection(lines, autolim=False)
    for rank, score in enumerate(host_array("defects", defects.scores)[:MOST_LABELS]):
        draw_label(axes, outlines[rank], f"{rank + 1}: {score:.1f}", colours[rank], len(picture))
    size = 11
    if title is None:
        title = marks.verdict(defects)
        if defects.problem is not None:
            letters = max(20, int(16 * axes.bbox.width / axes.figure.dpi))
            title, size = textwrap.fill(title, letters, max_lines=2, placeholder=" ..."), 8
    return finish(axes, title, size)
