"""Save a stack's transforms as CSV, and read them back. docs/register-command.md has the format."""

from __future__ import annotations

import csv
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

import numpy as np

from gpuweyl._backend.arrays import adopt, to_host
from gpuweyl.io.picture import Pixels
from gpuweyl.io.staging import staged, writing
from gpuweyl.registration import Registration

_SIDES = ("depth", "height", "width")
_LINEAR = ("matrix_yy", "matrix_yx", "matrix_xy", "matrix_xx")
_GRID = ("field_rows", "field_columns")
_LINES_BEFORE_HEADER = 20
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}


def _shift_columns(ndim: int) -> list[str]:
    return [f"shift_{axis}" for axis in "zyx"[-ndim:]]


def _size_columns(ndim: int) -> list[str]:
    sides = _SIDES[-ndim:]
    return ["frames", *sides, *(f"reference_{side}" for side in sides)]


def _field_columns(grid: Sequence[int]) -> Iterator[str]:
    return (
        f"field_{r}_{c}_{axis}" for r in range(grid[0]) for c in range(grid[1]) for axis in "yx"
    )


@contextmanager
def write_transforms(
    path: str | os.PathLike[str],
    count: int,
    *,
    linear: bool = True,
    names: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Iterator[Callable[[Registration], None]]:
    """Write a CSV file with a row for each of `count` frames.

    The `with` statement gives a function to call with the `Registration` of each chunk, in order.
    The file appears when the block ends, and only if every frame was written.

    Parameters
    ----------
    linear
        False leaves out the columns of rotation and scale, for transforms that have none.
    names
        The name of each frame's file.
    overwrite
        Whether to replace an existing file.
    """
    path, written = Path(path), 0

    def write(result: Registration) -> None:
        nonlocal written
        for row in _rows(result, count, linear):
            label = {"frame": written} | ({"file": _as_text(names[written])} if names else {})
            with writing(path, written):
                if not written:
                    table.writerow([*label, *row])
                table.writerow([*label.values(), *row.values()])
            written += 1

    with staged(path, overwrite=overwrite) as draft, ExitStack() as opened:
        with writing(path):
            file = draft.open("w", encoding="utf-8", errors="backslashreplace", newline="")
        opened.callback(_abandon, file)
        table = csv.writer(file)
        yield write
        if written != count:
            raise ValueError(f"{path} got {written} of its {count} frames, so it was not kept")
        with writing(path, written - 1):
            file.close()


def _abandon(file: TextIO) -> None:
    with suppress(OSError):  # closing fails again on a full disk
        file.close()


def _as_text(name: str) -> str:
    """A spreadsheet would take "=1.png" for a formula. "./=1.png" is the same file."""
    return name if name[:1].isalnum() else "./" + name


def _rows(result: Registration, count: int, linear: bool) -> Iterator[dict[str, object]]:
    ndim = len(result.shape)
    arrays = adopt(
        shift=result.shift,
        matrix=result.matrix,
        ok=result.ok,
        distance=result.distance,
        field=result.field,
    )[1]
    shift, matrix, ok, distance = (to_host(array) for array in arrays[:4])
    field = None if result.field is None else to_host(arrays[4])
    if ok.ndim > 1:
        raise ValueError(f"result has the batch shape {ok.shape}; pass one axis of frames")
    if not linear and (matrix[..., :ndim, :ndim] != np.eye(ndim)).any():
        raise ValueError("result does more than shift; pass linear=True")
    sizes = dict(
        zip(_size_columns(ndim), (count, *result.moving_shape, *result.shape), strict=True)
    )
    blocks = [] if field is None else list(_field_columns(field.shape[-3:-1]))
    for i in np.ndindex(ok.shape):
        row: dict[str, object] = dict(
            zip(_shift_columns(ndim), (shift[i] + 0.0).tolist(), strict=True)
        )
        row |= {
            "ok": int(ok[i]),
            "distance": float(distance[i]) if np.isfinite(distance[i]) else "",
        }
        if linear and ndim == 2:
            row |= zip(_LINEAR, matrix[i][:2, :2].ravel().tolist(), strict=True)
        row |= sizes
        if field is not None:
            row |= zip(_GRID, field.shape[-3:-1], strict=True)
            row |= zip(blocks, field[i].ravel().tolist(), strict=True)
        yield row


def read_transforms(path: str | os.PathLike[str]) -> Registration:
    """Read a file of `write_transforms` or `gpuweyl register --shifts`, even one saved again.

    Rows and columns may be in any order, separated by commas, semicolons or tabs, with decimal
    points or commas. Other columns, empty rows and lines above the header are skipped.

    Raises
    ------
    ValueError
        Naming the line and column, if a value or a frame is missing or is not a number.
    """
    with open(os.fspath(path), encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return _registration(_Table(file))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None


class _Table:
    """The rows under the header, one at a time."""

    def __init__(self, file: TextIO) -> None:
        lines = enumerate(itertools.islice(file, _LINES_BEFORE_HEADER), 1)
        for (number, line), delimiter in ((line, mark) for line in lines for mark in ",;\t"):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            self.header = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            if "shift_x" in self.header:
                self._above = number
                break
        else:
            raise ValueError(
                "no header has the column shift_x; give a file that --shifts wrote, "
                "and from a spreadsheet save it as CSV UTF-8"
            )
        self._reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        self._columns = {name: index for index, name in enumerate(self.header)}
        for index, name in enumerate(self.header):
            if name and self._columns[name] != index:
                raise ValueError(f"the column {name} appears twice; remove one")
        self._cells: list[str] = []
        self._marks: set[str] = set()

    def next_row(self) -> bool:
        for cells in self._reader:
            self._cells = [cell.strip() for cell in cells]
            if any(self._cells[len(self.header) :]):
                raise ValueError(
                    f"{self.line} has more cells than the header; is a decimal comma unquoted?"
                )
            if any(self._cells):
                return True
        return False

    @property
    def line(self) -> str:
        return f"line {self._above + self._reader.line_num}"

    def text(self, name: str) -> str:
        if name not in self._columns:
            raise ValueError(f"the column {name} is missing")
        index = self._columns[name]
        return self._cells[index] if index < len(self._cells) else ""

    def numbers(self, names: Iterable[str]) -> list[float]:
        return [self._number(name) for name in names]

    def count(self, name: str, least: int = 1) -> int:
        """A whole number, perhaps as 1,024 or 1024.00 or 1.024E+03."""
        text = self.text(name)
        grouped = re.fullmatch(r"[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*([.,]0+)?", text)
        if grouped and grouped[1] not in self.text("shift_x"):  # so it is not the decimal mark
            text = text.replace(grouped[1], "")
        with suppress(ValueError):
            if (value := float(text.replace(",", "."))).is_integer() and value >= least:
                return int(value)
        raise self.error(name, f"a whole number from {least}")

    def flag(self, name: str) -> bool:
        text = self.text(name).lower()
        return _TRUTHS[text] if text in _TRUTHS else self.count(name, 0) > 0

    def error(self, name: str, expected: str) -> ValueError:
        return ValueError(f"{self.line} has {self.text(name)!r} for {name}; write {expected}")

    def _number(self, name: str) -> float:
        text = self.text(name)
        self._marks.update(mark for mark in ".," if mark in text)
        if len(self._marks) > 1:  # one of them would separate thousands
            raise self.error(name, "all numbers with a decimal point, or all with a comma")
        with suppress(ValueError):
            if math.isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
                return value
        raise self.error(name, "a plain number")


def _registration(table: _Table) -> Registration:
    ndim = 3 if {"shift_z", "depth"} & set(table.header) else 2
    linear = _LINEAR if set(_LINEAR) & set(table.header) else ()
    piecewise = any(name.startswith("field_") for name in table.header)
    size_columns = _size_columns(ndim) + list(_GRID * piecewise)
    if not table.next_row():
        raise ValueError("there are no rows under the header")
    sizes = [table.count(name) for name in size_columns]
    count, moving, shape, grid = (
        sizes[0],
        sizes[1 : ndim + 1],
        sizes[ndim + 1 : 2 * ndim + 1],
        sizes[2 * ndim + 1 :],
    )
    blocks = list(itertools.islice(_field_columns(grid), len(table.header))) if piecewise else []
    columns = [*_shift_columns(ndim), *linear, *blocks]

    rows: dict[int, Pixels] = {}
    more = True
    while more:
        frame = table.count("frame", 0)
        if frame >= count or frame in rows:
            raise table.error("frame", f"each of 0 to {count - 1} once")
        for name, size in zip(size_columns, sizes, strict=True):
            if table.count(name) != size:
                raise table.error(name, f"{size}, as in the first row")
        values = table.numbers(columns)
        for name, value, *sides in zip(columns, values, moving, shape, strict=False):
            if abs(value) > 2 * sum(sides):  # what a lost decimal point leaves
                raise table.error(name, "a shift that keeps the frame in sight")
        known = "distance" in table.header and table.text("distance")
        distance = table.numbers(["distance"]) if known else [math.nan]
        rows[frame] = np.array(["ok" not in table.header or table.flag("ok"), *distance, *values])
        more = table.next_row()
    if len(rows) < count:
        missing = next(frame for frame in range(count) if frame not in rows)
        raise ValueError(
            f"frame {missing} is missing; there are rows for {len(rows)} of {count} frames"
        )

    saved = np.stack([rows.pop(frame) for frame in range(count)])
    ok, distances, shift, entries, field = np.split(
        saved, np.cumsum([1, 1, ndim, len(linear)]), axis=1
    )
    matrix = np.tile(np.eye(ndim + 1), (count, 1, 1))
    if linear:
        matrix[:, ndim - 2 : ndim, ndim - 2 : ndim] = entries.reshape(-1, 2, 2)
    centre = (np.array(shape) - 1) / 2
    matrix[:, :ndim, ndim] = (centre - matrix[:, :ndim, :ndim] @ centre) - shift
    return Registration.from_matrices(
        matrix,
        tuple(shape),
        moving_shape=tuple(moving),
        field=field.reshape(count, *grid, 2) if piecewise else None,
        ok=ok[:, 0] != 0,
        distance=distances[:, 0],
    )
