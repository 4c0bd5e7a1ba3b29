"""Save a stack's transforms as CSV, and read them back. docs/register-command.md has the format."""

from __future__ import annotations

import csv
import itertools
import math
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import adopt, to_host
from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import Refused, require_size
from gpuweyl.io.staging import finishing, staged, writing
from gpuweyl.io.table_headers import Schema
from gpuweyl.io.tables import Table, open_table
from gpuweyl.registration import Registration

_SIDES = ("depth", "height", "width")
_LINEAR = ("matrix_yy", "matrix_yx", "matrix_xy", "matrix_xx")
_GRID = ("field_rows", "field_columns")
_SCHEMA = Schema(
    is_header=lambda names: "shift_x" in names,
    needs="has the column shift_x; give a file that --shifts wrote, saved as CSV",
)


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
        columns = _columns(result, count, linear)
        frames = range(written, written + len(columns["ok"]))
        labels: dict[str, Sequence[object]] = {"frame": frames}
        if names:
            labels["file"] = [_as_text(names[frame]) for frame in frames]
        with writing(path, written):
            if frames and not written:
                table.writerow([*labels, *columns])
            table.writerows(zip(*labels.values(), *columns.values(), strict=True))
        written = frames.stop

    with staged(path, overwrite=overwrite) as draft:
        with writing(path):
            file = draft.open("w", encoding="utf-8", errors="backslashreplace", newline="")
        with finishing(path, file, count):
            table = csv.writer(file)
            yield write
        if written != count:
            raise ValueError(f"{path} got {written} of its {count} frames, so it was not kept")


def _as_text(name: str) -> str:
    """A spreadsheet would take "=1.png" for a formula. "./=1.png" is the same file."""
    return name if name[:1].isalnum() else "./" + name


def _columns(result: Registration, count: int, linear: bool) -> dict[str, list[Any]]:
    ndim = len(result.shape)
    arrays = adopt(
        shift=result.shift,
        matrix=result.matrix,
        ok=result.ok,
        distance=result.distance,
        field=result.field,
    )[1]
    shift, matrix, ok, distance = (to_host(one) for one in arrays[:4])
    field = None if result.field is None else to_host(arrays[4])
    if ok.ndim > 1:
        raise ValueError(f"result has the batch shape {ok.shape}; pass one axis of frames")
    if not linear and (matrix[..., :ndim, :ndim] != np.eye(ndim)).any():
        raise ValueError("result does more than shift; pass linear=True")

    def named(titles: Iterable[str], values: Pixels) -> dict[str, list[Any]]:
        listed = list(titles)
        return dict(zip(listed, values.reshape(ok.size, len(listed)).T.tolist(), strict=True))

    def repeated(titles: Iterable[str], values: Sequence[int]) -> dict[str, list[Any]]:
        return {title: [str(size)] * ok.size for title, size in zip(titles, values, strict=True)}

    columns = named(_shift_columns(ndim), shift + 0.0) | named(["ok"], ok.astype(int))
    columns["distance"] = [x if math.isfinite(x) else "" for x in distance.ravel().tolist()]
    if linear and ndim == 2:
        columns |= named(_LINEAR, matrix[..., :2, :2])
    columns |= repeated(_size_columns(ndim), (count, *result.moving_shape, *result.shape))
    if field is not None:
        grid = field.shape[-3:-1]
        columns |= repeated(_GRID, grid) | named(_field_columns(grid), field)
    return columns


def read_transforms(path: str | os.PathLike[str]) -> Registration:
    """Read a file of `write_transforms` or `gpuweyl register --shifts`, even one saved again.

    Rows and columns may be in any order, separated by commas, semicolons or tabs, with decimal
    points or commas. Other columns, empty rows and lines above the header are skipped.

    Raises
    ------
    ValueError
        Naming the line and column, if a value or a frame is missing or is not a number.
    """
    with open_table(path, _SCHEMA) as table:
        return _registration(table)


def _registration(table: Table) -> Registration:
    ndim = 3 if {"shift_z", "depth"} & set(table.header) else 2
    linear = _LINEAR if set(_LINEAR) & set(table.header) else ()
    piecewise = any(name.startswith("field_") for name in table.header)
    size_columns = _size_columns(ndim) + list(_GRID * piecewise)
    if not table.next_row():
        raise ValueError("there are no rows under the header")
    sizes = {name: table.count(name, beside="shift_x") for name in size_columns}
    count, *sides = sizes.values()
    moving, shape, grid = sides[:ndim], sides[ndim : 2 * ndim], sides[2 * ndim :]
    try:
        require_size(*shape[::-1])
    except Refused as error:
        raise ValueError(f"{table.line} {error}") from None
    blocks = list(itertools.islice(_field_columns(grid), len(table.header))) if piecewise else []
    reach = [2 * sum(pair) for pair in zip(moving, shape, strict=True)]
    saved = _read_rows(table, sizes, [*_shift_columns(ndim), *linear, *blocks], reach)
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


def _read_rows(table: Table, sizes: dict[str, int], columns: list[str], reach: list[int]) -> Pixels:
    """From the present row on: each frame's ok, distance and `columns`, in the frames' order."""
    count, spelt = sizes["frames"], {name: table.text(name) for name in sizes}
    has_ok, has_distance = "ok" in table.header, "distance" in table.header
    places, values, more = dict[int, int](), array("d"), True
    while more:
        frame = table.count("frame", 0, beside="shift_x")
        if frame >= count or frame in places:
            raise table.error("frame", f"each of 0 to {count - 1} once")
        places[frame] = len(places)
        for name, text in spelt.items():
            if table.text(name) != text and table.count(name, beside="shift_x") != sizes[name]:
                raise table.error(name, f"{sizes[name]}, as in the first row")
        numbers = table.numbers(columns)
        for name, shift, most in zip(columns, numbers, reach, strict=False):
            if abs(shift) > most:  # what a lost decimal point leaves
                raise table.error(name, "a shift that keeps the frame in sight")
        known = has_distance and table.text("distance")
        distance = table.numbers(["distance"]) if known else [math.nan]
        values.fromlist([not has_ok or table.flag("ok", beside="shift_x"), *distance, *numbers])
        more = table.next_row()
    if len(places) < count:
        missing = next(frame for frame in range(count) if frame not in places)
        raise ValueError(
            f"frame {missing} is missing; there are rows for {len(places)} of {count} frames"
        )
    return np.reshape(values, (count, -1))[[places[frame] for frame in range(count)]]
