"""Draw tracked boxes, and the paths that they took."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.plot._axes import finish
from gpuweyl.plot._canvas import host_picture, show
from gpuweyl.plot._scenes import MOST_LABELS, draw_label, draw_outline, lay_out
from gpuweyl.plot.targets import COLOURS, labels_of, on_host, tally
from gpuweyl.tracking import Status, Tracks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def tracks(
    frame: Array,
    result: Tracks | Iterable[Tracks],
    *,
    labels: Sequence[object] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Outline the targets on a frame: green if tracked, amber if lost, red if out of the frame.

    Parameters
    ----------
    frame
        Grey `(H, W)`, or colour `(H, W, 3)` or `(H, W, 4)`, on any device. Dtypes other than
        uint8 are stretched over their range of values.
    result
        The `Tracks` of that frame, or those of all frames up to it. Then each target's centre
        leaves a path, with gaps where it was not tracked.
    labels
        The text for each id, in place of the id. The first 30 targets are labelled.
    title
        By default, how many targets have each status.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        Write it with `.savefig(path)`. To see it in a window, pass `ax` from pyplot.
    """
    picture = host_picture("frame", frame, alpha=True)
    history = [on_host(one) for one in ([result] if isinstance(result, Tracks) else result)]
    if not history:
        raise ValueError("result is empty; pass the Tracks of at least one frame")
    last = history[-1]
    texts = labels_of(last.ids, labels)
    if ax is None:
        ax, _ = lay_out(picture)
    show(ax, picture)
    if len(history) > 1:
        _draw_paths(ax, history)
    for rank, (box, status) in enumerate(zip(last.boxes, map(Status, last.status), strict=True)):
        outline = box[:2] - 0.5 + _CORNERS * box[2:]  # pixels are centred on whole numbers
        draw_outline(ax, outline, COLOURS[status], dashed=status != Status.TRACKED)
        if rank < MOST_LABELS:
            draw_label(ax, outline, texts[rank], COLOURS[status], len(picture))
    return finish(ax, tally(last) if title is None else title)


def _draw_paths(axes: Axes, history: list[Tracks]) -> None:
    from matplotlib.collections import LineCollection

    paths = defaultdict(list)
    for one in history:
        centres = one.boxes[:, :2] - 0.5 + one.boxes[:, 2:] / 2
        centres[one.status != Status.TRACKED] = np.nan
        for target, centre in zip(one.ids.tolist(), centres.tolist(), strict=True):
            paths[target].append(centre)
    lines = [np.array(path) for path in paths.values()]
    for colour, width, alpha in ("black", 2.4, 0.55), (COLOURS[Status.TRACKED], 1.1, 1):
        drawn = LineCollection(lines, colors=colour, linewidths=width, alpha=alpha)
        axes.add_collection(drawn, autolim=False)
