"""Read a table of points. docs/cluster-command.md has the formats."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpuweyl._backend.arrays import require_finite
from gpuweyl.io._npy import read_array
from gpuweyl.io.picture import Pixels
from gpuweyl.io.table_cells import is_number
from gpuweyl.io.table_headers import Schema
from gpuweyl.io.tables import Table, open_table

_IDENTIFIER = re.compile(
    r"(?P<qualifier>.*_)?(id|idx|index|name|labels?|class|cluster|group|category|target|no|nr)_?"
    r"|id_.*|#|unnamed:_\d+"
)
_AXIS = re.compile(r"([xyz])(_?[(\[].*[)\]])?")  # perhaps with a unit
# A number with a unit or a bracket is a mistake to report, and not a name.
_NEARLY_A_NUMBER = re.compile(r"[^\w#]{0,3}\d[\d.,]*\s*\D{0,4}")
_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "inf", "-inf")
_CELLS_JUDGED = 50

_SCHEMA = Schema(
    is_header=lambda names: names >= {"x", "y"} or bool(names & {"id", "name", "index"}),
    needs="of numbers",
    any_columns=True,
)


@dataclass(frozen=True)
class Points:
    """The contents of a file of points.

    Attributes
    ----------
    points
        `(n, d)` float64, in the file's order.
    columns
        The names of the d coordinates: the header's, or "column 1" and so on.
    identifiers
        The text of each column that identifies the rows, such as an id or a name, by its title.
    """

    points: Pixels
    columns: list[str]
    identifiers: dict[str, list[str]] = field(default_factory=dict)


def read_points(
    path: str | os.PathLike[str], *, columns: Sequence[str | int] | None = None
) -> Points:
    """Read a table with a point on each row, as it was typed or as a spreadsheet saved it.

    Parameters
    ----------
    path
        A text file whose cells are separated by commas, semicolons, tabs or spaces, with or
        without a header; or an `.npy` file of shape `(n, d)`.
    columns
        The coordinates, by name or by position from 1. By default they are x, y and z if the
        header has the first two, and otherwise the numeric columns not named as ids or labels.

    Raises
    ------
    ValueError
        Naming the line and the cause, if a row is not a point. Also if `columns` is not given
        and one of the numeric columns looks like an index or a label.
    """
    if isinstance(columns, str):
        raise TypeError(f"columns is {columns!r}; pass a list, such as ['x', 'y']")
    if Path(path).suffix.lower() == ".npy":
        array = read_array(path)
        try:
            return _from_array(array, columns)
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None
    with open_table(path, _SCHEMA) as table:
        return _from_table(table, columns)


def _from_array(array: Pixels, columns: Sequence[str | int] | None) -> Points:
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"the array has shape {array.shape}; save a row for each point")
    array = array.reshape(len(array), -1)
    titles = [f"column {index + 1}" for index in range(array.shape[1])]
    chosen = list(range(len(titles))) if columns is None else _positions(columns, titles)
    points = array[:, chosen].astype(np.float64, order="C")
    require_finite("the array", points)
    if columns is None:
        _require_coordinates(points, titles, chosen)
    return Points(points, [titles[index] for index in chosen])


def _from_table(table: Table, columns: Sequence[str | int] | None) -> Points:
    names, preview = table.header, table.preview()
    written = table.titles or [""] * len(names)
    titles = [title or name for title, name in zip(written, names, strict=True)]
    filled = [index for index, cells in enumerate(preview) if cells]
    identifying = {
        index
        for index in filled
        if _is_text(preview[index])
        or (index == 0 and table.titles[:1] == [""])  # the index of pandas, R or ImageJ
        or _is_identifier(titles[index], preview[index])
    }
    axes = sorted((found[1], i) for i, name in enumerate(names) if (found := _AXIS.fullmatch(name)))
    has_axes = {axis for axis, _ in axes} >= {"x", "y"}
    if columns is not None:
        chosen = _positions(columns, titles)
    elif has_axes:
        chosen = [index for axis, index in axes if axis != "z" or preview[index]]
    elif not (chosen := [index for index in filled if index not in identifying]):
        raise ValueError("no column looks like a coordinate; choose some with --columns")
    identifying |= {i for i in filled if not written[i] and all(map(str.isdecimal, preview[i]))}
    kept = sorted(identifying - set(chosen))
    points, texts = table.columns([names[i] for i in chosen], [names[i] for i in kept])
    if columns is None and not has_axes:
        _require_coordinates(points, titles, chosen)
    identifiers = {titles[index]: text for index, text in zip(kept, texts, strict=True)}
    return Points(points, [titles[index] for index in chosen], identifiers)


def _is_identifier(title: str, cells: list[str]) -> bool:
    """A cell_id or a CustomerID is one. A refractive index is not, since it has fractions."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.-]+", "_", title).lower()
    if not (found := _IDENTIFIER.fullmatch(words)):
        return False
    return not (found["qualifier"] and any(re.fullmatch(r".*[.,]0*[1-9]\d*", c) for c in cells))


def _is_text(cells: list[str]) -> bool:
    sample = cells[:: 1 + len(cells) // _CELLS_JUDGED]
    present = [cell for cell in sample if cell.lower() not in _MISSING]
    numbers = sum(bool(is_number(cell) or _NEARLY_A_NUMBER.fullmatch(cell)) for cell in present)
    return 2 * numbers < len(present)


def _positions(columns: Sequence[str | int], titles: list[str]) -> list[int]:
    folded = [title.casefold() for title in titles]
    # Where titles are numbers too, all of a list are titles or all are positions.
    by_title = all(isinstance(one, str) and one.casefold() in folded for one in columns)
    positions: list[int] = []
    for column in columns:
        text = str(column)
        if text.isdecimal() and not by_title and 1 <= int(text) <= len(titles):
            position = int(text) - 1
        elif text.casefold() in folded:
            position = titles.index(text) if text in titles else folded.index(text.casefold())
        else:
            raise ValueError(
                f"there is no column {text!r}; choose from {_listed(titles, ', ')}, "
                f"or count from 1 to {len(titles)}"
            )
        if position in positions:
            raise ValueError(f"{titles[position]} is chosen twice; list each column once")
        positions.append(position)
    if not positions:
        raise ValueError("columns is empty; list at least one")
    return positions


def _require_coordinates(points: Pixels, titles: list[str], chosen: list[int]) -> None:
    """Raise if a column may be an index or a label, which would decide the clusters unseen."""
    whole = (points == np.rint(points)).all(axis=0)
    count, width = points.shape
    if count < 3 or width < 2 or not whole.any():
        return
    distinct = [len(np.unique(values)) for values in points.T]
    for axis in np.flatnonzero(whole):
        values = points[:, axis]
        counts_rows = distinct[axis] == count == np.ptp(values) + 1
        ascends = axis == 0 and count > 4 and (np.diff(values) > 0).all()
        few = 4 * distinct[axis] <= max(distinct)
        mixed = not whole.all()
        odd_one = (ascends or few or mixed) if width > 2 else (few and mixed)
        if distinct[axis] > 1 and (counts_rows or odd_one):
            others = [str(index + 1) for index in chosen if index != chosen[axis]]
            raise ValueError(
                f"{titles[chosen[axis]]} has whole numbers that may be an index or a label; list "
                f"the coordinates, as in --columns {_listed(others, ',')} (columns= in Python)"
            )


def _listed(items: list[str], separator: str) -> str:
    return separator.join(items if len(items) <= 12 else [*items[:10], "...", items[-1]])
