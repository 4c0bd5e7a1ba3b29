"""Draw the result of a template search."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.plot._canvas import FAINT, INK, Pixels, host_array, host_picture, new_figure, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuweyl.discrepancy.match import Match

_SURE = "#2ee6a6"
_DOUBTFUL = "#ffc233"
_MOST_LABELS = 30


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

    if ax is None:
        template = None if template is None else host_picture("template", template)
        ax, side = _lay_out(image, template)
        if template is not None:
            used = None if mask is None else host_array("mask", mask)
            show(side[0], template, mask=used)
            side[1].set_visible(len(scores) > 0)
        if side and len(scores):
            best = np.argmax(scores)
            _close_up(side[1], image, outlines[best])
            _outline(side[1], outlines[best], doubtful[best])
    show(ax, image)
    for rank, outline in enumerate(outlines):
        _outline(ax, outline, doubtful[rank])
        if rank < _MOST_LABELS:
            prefix = f"{rank + 1}: " if len(scores) > 1 else "score "
            _label(ax, outline, f"{prefix}{scores[rank]:z.2f}", doubtful[rank], len(image))
    title = _summary(match) if title is None else title
    ax.set_title(title, loc="left", color=INK, size=11, parse_math=False)
    return cast("Figure", ax.figure)


def _summary(match: Match) -> str:
    positions = host_array("match", match.position).reshape(-1, 2)
    if len(positions) != 1:
        return f"{len(positions) or 'No'} matches"
    row, column = positions[0]
    angle, scale = (float(host_array("match", f).item()) for f in (match.angle, match.scale))
    text = f"Match at x = {column}, y = {row}"
    return text + f", {angle:g}°" * (angle != 0) + f", × {scale:g}" * (scale != 1)


def _lay_out(image: Pixels, template: Pixels | None) -> tuple[Axes, list[Axes]]:
    """Axes for the image and, beside it, for the template and the close-up."""
    # In inches, because the layout engines cut labels off axes of a fixed aspect.
    left, bottom, gap, heading = 0.75, 0.55, 0.2, 0.38
    aspect = float(np.clip(image.shape[1] / image.shape[0], 0.7, 2.5))
    height = min(5.4, 6.6 / aspect)
    right = left + height * aspect + gap
    boxes = [(left, bottom, height * aspect, height)]
    if template is not None:
        tall = (height - heading) / 2
        wide = tall * float(np.clip(template.shape[1] / template.shape[0], 0.6, 1))
        boxes += [(right, bottom + tall + heading, wide, tall), (right, bottom, wide, tall)]
        right += wide + gap
    top = bottom + height + heading
    figure = new_figure(right, top)
    main, *side = (
        figure.add_axes((x / right, y / top, w / right, h / top), anchor="NW")
        for x, y, w, h in boxes
    )
    main.set_xlabel("x (column)", color=FAINT, size=9)
    main.set_ylabel("y (row)", color=FAINT, size=9)
    main.tick_params(colors=FAINT, labelsize=8, length=2)
    main.locator_params(integer=True)
    for axes, name in zip(side, ("Template", "Best match"), strict=False):
        axes.set_title(name, loc="left", color=INK, size=10)
        axes.set(xticks=[], yticks=[])
    for axes in (main, *side):
        axes.spines[:].set(color=FAINT, linewidth=0.5)
    return main, side


def _close_up(axes: Axes, image: Pixels, outline: Pixels) -> None:
    margin = 0.08 * np.ptp(outline, axis=0).max() + 1
    left, top = np.maximum(np.floor(outline.min(axis=0) - margin), 0).astype(int)
    right, bottom = np.ceil(outline.max(axis=0) + margin).astype(int) + 1
    if (crop := image[top:bottom, left:right]).size == 0:
        raise ValueError(f"match lies outside image {image.shape}; pass the image it was found in")
    show(axes, crop, origin=(top, left))


def _outline(axes: Axes, outline: Pixels, doubtful: bool) -> None:
    from matplotlib.patches import Polygon

    # The dark line beneath keeps the bright one visible on any background.
    axes.add_patch(Polygon(outline, fill=False, color="black", linewidth=3.4, alpha=0.55))
    colour, style = (_DOUBTFUL, "--") if doubtful else (_SURE, "-")
    axes.add_patch(Polygon(outline, fill=False, color=colour, linewidth=1.8, linestyle=style))


def _label(axes: Axes, outline: Pixels, text: str, doubtful: bool, image_height: int) -> None:
    low, high = outline.min(axis=0), outline.max(axis=0)
    above = low[1] > 0.07 * image_height
    axes.annotate(
        text,
        ((low[0] + high[0]) / 2, max(low[1], 0) if above else min(high[1], image_height - 1)),
        (0, 5 if above else -5),
        textcoords="offset points",
        ha="center",
        va="bottom" if above else "top",
        size=9,
        color="black",
        bbox={"boxstyle": "round,pad=0.22", "color": _DOUBTFUL if doubtful else _SURE},
    )
