"""Draw points, or the pixels of objects, in the colours of their labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.cluster import Clustering
from gpuweyl.plot._axes import finish, new_axes
from gpuweyl.plot._canvas import INK, Pixels, host_array
from gpuweyl.plot._scenes import MOST_LABELS, lay_out
from gpuweyl.plot.clusters_plane import (
    colours_of,
    draw_points,
    in_plane,
    thinned,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_SHOWN = 600  # pixels along one side, so that the figure has room for each


def clusters(
    points: Array,
    result: Clustering | Array,
    *,
    names: Sequence[str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each cluster's points in a colour, and noise in grey. Up to 30 clusters are numbered.

    Parameters
    ----------
    points
        `(n, d)`, on any device. More than two dimensions are shown on their two principal axes.
    result
        A clustering of them, or its labels.
    names
        The names of the d coordinates.
    title
        By default, how many clusters and points there are.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    plane, names = in_plane(points, names)
    labels = labels_for(plane, result)
    ax = ax or new_axes(names)
    order = np.argsort(labels >= 0, kind="stable")  # noise lies beneath
    draw_points(ax, plane[order], colours_of(labels[order]))
    _number(ax, plane[labels >= 0], labels[labels >= 0])
    return finish(ax, tally(labels) if title is None else title)


def objects(labels: Array, *, title: str | None = None, ax: Axes | None = None) -> Figure:
    """Draw each object of a label image in a colour, on white. Up to 30 objects are numbered.

    Parameters
    ----------
    labels
        `(H, W)` integers, on any device. 0 is background. A large image is shrunk in a way that
        keeps single pixels visible.
    title
        By default, how many objects there are.
    ax
        Axes to draw on instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    image = host_array("labels", labels)
    if image.ndim != 2 or not image.size or image.dtype.kind not in "iu":
        raise ValueError(
            f"labels is {image.dtype} of shape {image.shape}; pass one image of integers, (H, W)"
        )
    height, width = image.shape
    step = -(-max(height, width) // _MOST_SHOWN)
    y, x = np.nonzero(image > 0)
    found = image[y, x].astype(np.int64)
    shown = np.full((-(-height // step), -(-width // step), 4), 255, np.uint8)
    shown[y // step, x // step] = colours_of(found - 1)
    if ax is None:
        ax, _ = lay_out(image)
    extent = (-0.5, step * shown.shape[1] - 0.5, step * shown.shape[0] - 0.5, -0.5)
    ax.imshow(shown, origin="upper", extent=extent, interpolation="nearest")
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    _number(ax, np.column_stack([x, y]), found)
    return finish(ax, counted(len(np.unique(found)), "object") if title is None else title)


def labels_for(plane: Pixels, result: Clustering | Array) -> Pixels:
    labels = host_array("result", getattr(result, "labels", result))
    if labels.shape != (len(plane),) or labels.dtype.kind not in "iu":
        raise ValueError(
            f"the labels are {labels.dtype} of shape {labels.shape}; "
            f"pass an integer for each of the {len(plane)} points"
        )
    return labels.astype(np.int64, copy=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def tally(labels: Pixels) -> str:
    members = labels[labels >= 0]
    text = f"{counted(len(np.unique(members)), 'cluster')} of {counted(len(members), 'point')}"
    noise = len(labels) - len(members)
    return f"{text}, and {counted(noise, 'point')} of noise" if noise else text


def _number(axes: Axes, plane: Pixels, labels: Pixels) -> None:
    """Put each label near its mean but among many members, which for a ring is on the ring."""
    from matplotlib.patheffects import withStroke

    present = np.unique(labels)
    for label in present if len(present) <= MOST_LABELS else ():
        members = plane[thinned(np.flatnonzero(labels == label), 300)]
        distances = np.square(members[:, None] - members).sum(axis=2)
        sparseness = np.sort(distances, axis=1)[:, :8].sum(axis=1)
        crowded = sparseness <= np.median(sparseness)
        x, y = members[crowded][distances[crowded].sum(axis=1).argmin()]
        axes.annotate(
            str(label),
            (x, y),
            (3, 3),
            textcoords="offset points",
            size=9,
            weight="bold",
            color=INK,
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
        )
