"""Write tracks as rows of text, a frame at a time. docs/track-command.md has the formats."""

from __future__ import annotations

import csv
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from io import StringIO
from pathlib import Path
from typing import Literal

import numpy as np

from gpuweyl._backend.arrays import adopt, to_host
from gpuweyl.io.picture import Pixels
from gpuweyl.io.staging import print_rows, require_replaceable, writing
from gpuweyl.io.table_cells import as_label
from gpuweyl.tracking import Status, Tracks

_HEADER = "frame,id,x,y,width,height,confidence,status"
_NUMBERS = "%d,%.2f,%.2f,%.2f,%.2f,%.3f"
_WORDS = np.array([status.name.lower() for status in Status], object)


@contextmanager
def write_tracks(
    path: str | os.PathLike[str] | None,
    *,
    format: Literal["csv", "mot"] = "csv",
    ids: Sequence[int] | None = None,
    names: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Iterator[Callable[[int, Tracks], None]]:
    """Write a row for each target in each frame.

    The `with` statement gives a function to call with a frame's number, from 0, and its `Tracks`.
    Each call writes its rows at once, and they stay however the block ends.

    Parameters
    ----------
    path
        A file, or None for standard output.
    format
        "csv" has a header and every target. "mot" is MOTChallenge's: it counts frames, ids and
        pixels from 1, and has only the targets whose status is tracked.
    ids, names
        What to write for the targets that the tracker numbers 0, 1 and so on.
    overwrite
        Whether to replace an existing file.
    """
    if format not in ("csv", "mot"):
        raise ValueError(f"format is {format!r}; pass 'csv' or 'mot'")
    own_ids = None if ids is None else np.array(ids, np.int64)
    first_id = 0 if own_ids is None else own_ids.min(initial=1)
    cells = None if names is None else np.array([_cell(name) for name in names], object)
    header = "" if format == "mot" else _HEADER + ",name" * (cells is not None) + "\n"

    def write(frame: int, tracks: Tracks) -> None:
        nonlocal header
        arrays = adopt(
            ids=tracks.ids, boxes=tracks.boxes, confidence=tracks.confidence, status=tracks.status
        )[1]
        numbers, boxes, confidence, status = map(to_host, arrays)
        for name, given in ("ids", own_ids), ("names", cells):
            if given is not None and numbers.max(initial=-1) >= len(given):
                raise ValueError(f"{name} has no entry for target {numbers.max()}; pass one each")
        shown = numbers if own_ids is None else own_ids[numbers]
        if format == "mot":
            columns = [shown + (1 - first_id), *_rounded(boxes, (1, 1, 0, 0)).T, confidence]
            kept = status == Status.TRACKED
            rows = _rows(f"{frame + 1},{_NUMBERS},-1,-1,-1", [column[kept] for column in columns])
        else:
            columns = [shown, *_rounded(boxes, (0, 0, 0, 0)).T, confidence, _WORDS[status]]
            columns += [] if cells is None else [cells[numbers]]
            rows = _rows(f"{frame},{_NUMBERS},%s" + ",%s" * (cells is not None), columns)
        put(header + rows, frame)
        header = ""

    with nullcontext(print_rows) if path is None else _file(Path(path), overwrite) as put:
        yield write


def _cell(name: str) -> str:
    text = StringIO()
    csv.writer(text).writerow([as_label(name)])
    return text.getvalue().removesuffix("\r\n")


def _rounded(boxes: Pixels, offset: tuple[int, ...]) -> Pixels:
    rounded: Pixels = np.round(boxes + np.array(offset, float), 2) + 0.0  # and never -0.00
    return rounded


def _rows(pattern: str, columns: list[Pixels]) -> str:
    """One formatting operation for all rows, which is several times quicker than one a cell."""
    cells = np.array(columns, object).T
    return (pattern + "\n") * len(cells) % tuple(cells.flat)


@contextmanager
def _file(path: Path, overwrite: bool) -> Iterator[Callable[[str, int], None]]:
    def put(text: str, frame: int) -> None:
        rows, whole = text.encode(errors="backslashreplace"), file.tell()
        try:
            with writing(path, frame):
                while rows:
                    rows = rows[file.write(rows) :]
        except BaseException:  # a disk that fills up takes part of a row
            with suppress(OSError):
                file.truncate(file.seek(whole))
            raise

    require_replaceable(path, overwrite)
    with path.open("wb", buffering=0) as file:
        yield put
