"""Axes for a picture, and labelled outlines on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpuweyl.plot._axes import finish, frame
from gpuweyl.plot._canvas import Pixels, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELS = 30


def lay_out(image: Pixels, template: Pixels | None = None) -> tuple[Axes, list[Axes]]:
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
    frame(main, "x (column)", "y (row)")
    main.locator_params(integer=True)
    for axes, name in zip(side, ("Template", "Best match"), strict=False):
        frame(axes)
        finish(axes, name, 10)
        axes.set(xticks=[], yticks=[])
    return main, side


def draw_outline(axes: Axes, outline: Pixels, colour: str, *, dashed: bool) -> None:
    from matplotlib.patches import Polygon

    # The dark line beneath keeps the bright one visible on any background.
    axes.add_patch(Polygon(outline, fill=False, color="black", linewidth=3.4, alpha=0.55))
    style = "--" if dashed else "-"
    axes.add_patch(Polygon(outline, fill=False, color=colour, linewidth=1.8, linestyle=style))


def draw_label(axes: Axes, outline: Pixels, text: str, colour: str, image_height: int) -> None:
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
        parse_math=False,
        bbox={"boxstyle": "round,pad=0.22", "color": colour},
    )
