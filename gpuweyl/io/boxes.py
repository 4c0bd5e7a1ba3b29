"""Read boxes from a table. docs/track-command.md has the forms that it may take."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuweyl.io.picture import Pixels
from gpuweyl.io.table_headers import Schema
from gpuweyl.io.tables import Table, open_table

_SIZED = ("x", "y", "width", "height")
_CORNERS = ("x", "y", "x2", "y2")
_CENTRED = ("cx", "cy", "width", "height")
_SPELLINGS = {
    "x": "left x1 x_1 xmin x_min min_x xtl bx bb_left bbox_left bbox_x box_x",
    "y": "top y1 y_1 ymin y_min min_y ytl by bb_top bbox_top bbox_y box_y",
    "width": "w bb_width bbox_width bbox_w box_width box_w",
    "height": "h bb_height bbox_height bbox_h box_height box_h",
    "x2": "right x_2 xmax x_max max_x xbr",
    "y2": "bottom y_2 ymax y_max max_y ybr",
    "cx": "xc x_center x_centre center_x centre_x",
    "cy": "yc y_center y_centre center_y centre_y",
    "id": "track_id target_id object_id",
    "name": "label",
    "frame": "frame_id frame_number",
}
_ALIASES = {other: name for name, others in _SPELLINGS.items() for other in others.split()}
# 007 is a name, as is a number of more digits than a spreadsheet keeps.
_WHOLE = re.compile(r"(0|[1-9][0-9]{0,14})([.,]00?)?")


def _form(names: set[str]) -> tuple[str, ...]:
    # Corners come first, because a width beside them is often that of the whole picture.
    return next((form for form in (_CORNERS, _SIZED, _CENTRED) if names >= set(form)), ())


_SCHEMA = Schema(
    is_header=lambda names: bool(_form(names)),
    needs="has the columns x, y, width, height or x1, y1, x2, y2",
    aliases=_ALIASES,
    unnamed=_SIZED,
)


@dataclass(frozen=True)
class Boxes:
    """The contents of a file of boxes.

    Attributes
    ----------
    boxes
        `(n, 4)` float64: x, y, width and height, in the file's order.
    ids
        The file's ids if they are all whole numbers, and otherwise 0 to n - 1.
    names
        The file's names, after its ids if those are text. None if it has neither.
    """

    boxes: Pixels
    ids: list[int]
    names: list[str] | None = None


def read_boxes(
    path: str | os.PathLike[str],
    *,
    frame: int | None = None,
    video: str | os.PathLike[str] | None = None,
) -> Boxes:
    """Read a table with a box on each row, as it was typed or as a spreadsheet saved it.

    Without a header, the columns are x, y, width and height, perhaps with a name. A header may
    name them in any order, or name corners (x1, y1, x2, y2) or centres (cx, cy) instead.

    Parameters
    ----------
    path
        A text file. Commas, semicolons, tabs or spaces separate its cells.
    frame, video
        Which rows to take from a file that has a column of that name with several values. A
        video is found by its path, by its file name, or by that without the ending.

    Raises
    ------
    ValueError
        Naming the line and the cause, if a row is not a box or can be read in two ways.
    """
    with open_table(path, _SCHEMA) as table:
        form = _form(set(table.header))
        boxes, ids, names = [], dict[str, str](), []
        groups: dict[str, set[object]] = {"video": set(), "frame": set()}
        while table.next_row():
            if not _is_chosen(table, form, frame, video, groups):
                continue
            boxes.append(_box(table, form))
            label = table.label("id")
            label = whole[1] if (whole := _WHOLE.fullmatch(label)) else label
            if label in ids:
                raise table.error("id", f"one that {ids[label]} does not have")
            if label:
                ids[label] = table.line
            names.append((label, table.label("name")))
        table.require_clear_marks()
        if not boxes:
            asked = {"video": video, "frame": frame}
            missed = " and ".join(f"{name} {asked[name]}" for name in asked if groups[name])
            raise ValueError(f"there are no rows {f'for {missed}' if missed else 'of boxes'}")
    if len(ids) == len(boxes) and all(map(_WHOLE.fullmatch, ids)):
        numbers, texts = [int(label) for label in ids], [name for _, name in names]
    else:
        numbers, texts = list(range(len(boxes))), [" ".join(pair).strip() for pair in names]
    return Boxes(np.array(boxes), numbers, texts if any(texts) else None)


def _is_chosen(
    table: Table,
    form: tuple[str, ...],
    frame: int | None,
    video: str | os.PathLike[str] | None,
    groups: dict[str, set[object]],
) -> bool:
    """Whether the row is for this frame and video. `groups` collects those that rows are for."""
    chosen = True
    if "video" in table.header:
        named = Path(table.label("video").replace("\\", "/")).parts
        if not named:
            raise table.error("video", "its name on every row")
        groups["video"].add(named)
        if video is not None:
            whole = Path(os.path.abspath(video))
            chosen = any(p.parts[-len(named) :] == named for p in (whole, whole.with_suffix("")))
    if chosen and "frame" in table.header:
        groups["frame"].add(number := table.count("frame", 0, beside=form[0]))
        chosen = frame in (None, number)
    for name, value in ("video", video), ("frame", frame):
        if value is None and len(groups[name]) > 1:
            raise ValueError(f"the rows are for more than one {name}; choose one with {name}=")
    return chosen


def _box(table: Table, form: tuple[str, ...]) -> list[float]:
    x, y, width, height = table.numbers(form)
    if form is _CORNERS:
        width, height = width - x, height - y
    elif form is _CENTRED:
        x, y = x - width / 2, y - height / 2
    for start, name, side in zip(("x1", "y1"), form[2:], (width, height), strict=True):
        if side <= 0:
            table.require_clear_marks()
            raise table.error(name, f"more than {start if form is _CORNERS else 0}")
    return [x, y, width, height]
