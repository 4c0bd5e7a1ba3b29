"""Read tables of numbers as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gpuweyl._backend.extras import needing_extra
from gpuweyl.io.table_cells import GROUPED, PLAIN, is_total, plain_label, to_float, ungrouped
from gpuweyl.io.table_headers import (
    Schema,
    column_name,
    find_any_columns,
    find_first_row,
    find_header,
    is_comment,
    rows_of,
)

# Latin-1 takes any bytes, so that a label in another code page cannot make the numbers unreadable.
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_LINES_BEFORE_HEADER = 20
_FIRST_ROWS = 500
_FEW_ROWS = 4  # after which the decimal mark is usually known
_OTHER_MARK = str.maketrans(",.", ".,")
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_EITHER_MARK = re.compile(r"[-+]?[1-9][.,]\d{3}")


@contextmanager
def open_table(path: str | os.PathLike[str], schema: Schema) -> Iterator[Table]:
    """The file's table. A ValueError within the block gets the file's name."""
    with needing_extra(f"reading {path}"):
        from bs4.dammit import UnicodeDammit

    data = Path(path).read_bytes()
    try:
        if data.startswith(_WORKBOOKS):
            raise ValueError("this is a workbook or an archive; save the sheet as CSV")
        text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
        # StringIO would take four bytes for each character.
        file = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
        del data, text
        yield Table(file, schema)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def _needs_a_look(cell: str) -> bool:
    """NumPy keeps the quotes around a cell if a space comes before them."""
    return is_total(cell) or cell.lstrip().startswith('"')


class Table:
    """The rows of a table, one at a time. Titles, empty rows and `# comments` are skipped.

    With `any_columns`, `titles` are the header's cells as written, and empty without a header.
    """

    def __init__(self, file: TextIO, schema: Schema) -> None:
        self._file = file
        top = self._peek(_LINES_BEFORE_HEADER)
        self.titles: list[str] = []
        if schema.any_columns:
            self._above, self._delimiter, width, self.titles = find_any_columns(top, schema)
            names = [column_name(title, schema) for title in self.titles] or [""] * width
            self.header = [name or f"column {index}" for index, name in enumerate(names, 1)]
            named = bool(self.titles)
        else:
            found = find_header(top, schema)
            self._above, self._delimiter, self.header = found or find_first_row(top, schema)
            named = bool(found)
        self._width = "the header" if named else "the first row"
        for _ in range(self._above):
            file.readline()
        self._reader = rows_of(iter(file.readline, ""), self._delimiter)
        self._columns = {name: index for index, name in enumerate(self.header)}
        self._repeated = {
            name for index, name in enumerate(self.header) if self._columns[name] != index
        }
        self._cells: list[str] = []
        self._marks: set[str] = set()
        self._mark_is_decimal = False
        self._doubt: ValueError | None = None

    def _peek(self, count: int) -> list[str]:
        start = self._file.tell()
        lines = list(itertools.islice(self._file, count))
        self._file.seek(start)
        return lines

    def next_row(self) -> bool:
        for cells in self._reader:
            self._cells = list(map(str.strip, cells))
            if not any(self._cells) or is_comment(self._cells, self._delimiter):
                continue
            if any(self._cells[len(self.header) :]):
                hint = "; is a decimal comma unquoted?" * (self._delimiter == ",")
                raise ValueError(f"{self.line} has more cells than {self._width}{hint}")
            if is_total(next(filter(None, self._cells))):
                raise ValueError(f"{self.line} is a row of totals; remove it")
            return True
        return False

    def preview(self) -> list[list[str]]:
        """For each column, its filled cells in the first rows. No row is used up."""
        rows = rows_of(self._peek(_FIRST_ROWS), self._delimiter)
        rows = [row for row in rows if row and not is_comment(row, self._delimiter)]
        columns = list(itertools.zip_longest(self.header, *rows, fillvalue=""))[: len(self.header)]
        return [list(filter(None, map(str.strip, column[1:]))) for column in columns]

    def columns(
        self, numeric: Sequence[str], labelled: Sequence[str]
    ) -> tuple[np.ndarray[Any, Any], list[list[str]]]:
        """All rows: their numbers as one array, and a list of labels for each other column."""
        rows: list[list[float]] = []
        labels: list[list[str]] = [[] for _ in labelled]
        rest = None
        while rest is None and self.next_row():
            rows.append(self.numbers(numeric))
            for column, name in zip(labels, labelled, strict=True):
                column.append(self.label(name))
            if len(rows) in (_FEW_ROWS, _FIRST_ROWS):
                rest = self._plain_rest(numeric)
        self.require_clear_marks()
        numbers = np.array(rows, np.float64).reshape(-1, len(numeric))
        if rest is not None:
            fields = dict(zip(self.header, rest, strict=True))
            numbers = np.concatenate([numbers, np.stack([fields[n] for n in numeric], axis=1)])
            for column, name in zip(labels, labelled, strict=True):
                column.extend(map(plain_label, fields[name]))
        return numbers, labels

    def _plain_rest(self, numeric: Sequence[str]) -> list[np.ndarray[Any, Any]] | None:
        """The remaining rows at NumPy's speed, by column. None if any needs a closer look."""
        commas = "," in self._marks
        if (commas and self._delimiter == ",") or (self._doubt and not self._mark_is_decimal):
            return None
        number = float if self._mark_is_decimal or self._delimiter in ", " else np.int64
        start = self._file.tell()
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of no more rows
            # Before NumPy 2.3, a fraction would be cut to an integer with only this warning.
            warnings.simplefilter("error", DeprecationWarning)
            fields = np.loadtxt(
                self._file.read().translate(_OTHER_MARK).split("\n") if commas else self._file,
                [("", number if name in numeric else object) for name in self.header],
                comments=None,
                delimiter=self._delimiter.strip(" ") or None,
                quotechar='"',
                unpack=True,
                ndmin=1,
            )
            texts = [cells for cells in fields if cells.dtype == object]
            finite = all(np.isfinite(cells).all() for cells in fields if cells.dtype != object)
            if finite and not any(any(map(_needs_a_look, cells)) for cells in texts):
                for cells in texts if commas else ():
                    cells[:] = [cell.translate(_OTHER_MARK) for cell in cells]
                return list(fields)
        self._file.seek(start)
        return None

    @property
    def line(self) -> str:
        return f"line {self._above + self._reader.line_num}"

    def text(self, name: str) -> str:
        if name not in self._columns:
            raise ValueError(f"the column {name} is missing")
        if name in self._repeated:
            raise ValueError(f"the column {name} appears twice; remove one")
        index = self._columns[name]
        return self._cells[index] if index < len(self._cells) else ""

    def label(self, name: str) -> str:
        """Text on one line. It is empty if there is no such column."""
        return plain_label(self.text(name)) if name in self._columns else ""

    def numbers(self, names: Iterable[str]) -> list[float]:
        return list(map(self._number, names))

    def count(self, name: str, least: int = 1, *, beside: str | None = None) -> int:
        """A whole number, perhaps as 1,024 or 1024.00 or 1.024E+03.

        `beside` is a column of fractions, whose decimal mark does not separate thousands.
        """
        if (text := self.text(name)).isdecimal() and int(text) >= least:
            return int(text)
        grouped = GROUPED.fullmatch(text)
        if grouped and not (beside and grouped[1] in self.text(beside)):
            text = text.replace(grouped[1], "")
        if (value := to_float(text)) is not None and value.is_integer() and value >= least:
            return int(value)
        raise self.error(name, f"a whole number from {least}")

    def flag(self, name: str, *, beside: str | None = None) -> bool:
        text = self.text(name).lower()
        return _TRUTHS[text] if text in _TRUTHS else self.count(name, 0, beside=beside) > 0

    def error(self, name: str, expected: str) -> ValueError:
        return ValueError(f"{self.line} has {self.text(name)!r} for {name}; write {expected}")

    def require_clear_marks(self) -> None:
        """Raise if the numbers read so far do not show whether 1,234 is over a thousand."""
        if self._doubt and not self._mark_is_decimal:
            raise self._doubt

    def _number(self, name: str) -> float:
        text = self.text(name)
        if self._mark_is_decimal and "." in self._marks and PLAIN.fullmatch(text):
            return float(text)
        if (value := to_float(text := ungrouped(text))) is None:
            raise self.error(name, "a plain number")
        if marks := {mark for mark in ".," if mark in text}:
            self._marks |= marks
            if len(self._marks) > 1:  # one of them would separate thousands
                raise self.error(name, "all numbers with a decimal point, or all with a comma")
            if not _EITHER_MARK.fullmatch(text) or ("." in marks and self._delimiter in ", "):
                self._mark_is_decimal = True
            elif self._doubt is None:
                self._doubt = self.error(name, f"{text[:-4]}{text[-3:]} or {text}0, to say which")
        return value
