"""Draw the result of a template search."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.plot._axes import finish
from gpuweyl.plot._canvas import DOUBTFUL, SURE, Pixels, host_array, host_picture, show
from gpuweyl.plot._scenes import MOST_LABELS, draw_label, draw_outline, lay_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuweyl.discrepancy.match import Match


def match(
    image: Array,
    match: Match,
    *,
    template: Array | None = None,
    mask: Array | None = None,
    min_score: float | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Outline the result of `find_template` or `find_all` on its image.

    Parameters
    ----------
    image
        Grey `(H, W)` or RGB `(H, W, 3)`, on any device. Dtypes other than uint8 are stretched
        over their range of values.
    match
        One match or several, in that image.
    template, mask
        With a template, it and a close-up of the best match are shown beside the image.
    min_score
        Matches that score less are drawn dashed and amber.
    title
        By default, the position of the match or the number of matches.
    ax
        Axes to draw on instead of a new figure. They leave no room for `template`.

    Returns
    -------
    matplotlib.figure.Figure
        Write it with `.savefig(path)`. To see it in a window, pass `ax` from pyplot.
    """
    image = host_picture("image", image)
    corners = host_array("match", match.corners)
    if corners.shape[-2:] != (4, 2) or corners.ndim > 3:
        raise ValueError("match has several batch axes or is not 2-D; pass one image's matches")
    if template is not None and ax is not None:
        raise ValueError("template needs a figure of its own; leave out template or ax")
    if template is None and mask is not None:
        raise ValueError("mask belongs to the template; pass template too")
    outlines = corners.reshape(-1, 4, 2)[..., ::-1]  # as (x, y)
    scores = host_array("match", match.score).reshape(-1)
    doubtful = scores < (-np.inf if min_score is None else min_score)
    colours = [DOUBTFUL if doubt else SURE for doubt in doubtful]

    if ax is None:
        template = None if template is None else host_picture("template", template)
        ax, side = lay_out(image, template)
        if template is not None:
            used = None if mask is None else host_array("mask", mask)
            show(side[0], template, mask=used)
            side[1].set_visible(len(scores) > 0)
        if side and len(scores):
            best = np.argmax(scores)
            _close_up(side[1], image, outlines[best])
            draw_outline(side[1], outlines[best], colours[best], dashed=doubtful[best])
    show(ax, image)
    for rank, outline in enumerate(outlines):
        draw_outline(ax, outline, colours[rank], dashed=doubtful[rank])
        if rank < MOST_LABELS:
            prefix = f"{rank + 1}: " if len(scores) > 1 else "score "
            draw_label(ax, outline, f"{prefix}{scores[rank]:z.2f}", colours[rank], len(image))
    return finish(ax, _summary(match) if title is None else title)


def _summary(match: Match) -> str:
    positions = host_array("match", match.position).reshape(-1, 2)
    if len(positions) != 1:
        return f"{len(positions) or 'No'} matches"
    row, column = positions[0]
    angle, scale = (float(host_array("match", f).item()) for f in (match.angle, match.scale))
    text = f"Match at x = {column}, y = {row}"
    return text + f", {angle:g}°" * (angle != 0) + f", × {scale:g}" * (scale != 1)


def _close_up(axes: Axes, image: Pixels, outline: Pixels) -> None:
    margin = 0.08 * np.ptp(outline, axis=0).max() + 1
    left, top = np.maximum(np.floor(outline.min(axis=0) - margin), 0).astype(int)
    right, bottom = np.ceil(outline.max(axis=0) + margin).astype(int) + 1
    if (crop := image[top:bottom, left:right]).size == 0:
        raise ValueError(f"match lies outside image {image.shape}; pass the image it was found in")
    show(axes, crop, origin=(top, left))
