"""Find a table's delimiter, header and first row."""

from __future__ import annotations

import csv
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpuweyl.io.table_cells import is_number

_DELIMITERS = "\t;,| "  # the comma is late because it may be a decimal mark
_PIXELS = re.compile(r"[\s_]*[(\[]?(?<![a-z])(px|pixels?)[)\]]?$")


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What one kind of table looks like.

    Attributes
    ----------
    is_header
        Whether a line with these column names is the header. Names are in lower case, with
        underscores between words and without a unit of pixels.
    needs
        What the message asks for if no line is.
    aliases
        The name to use in place of each other spelling.
    unnamed
        The numeric columns of a table without a header, which may have a column `name` before
        or after them. Empty if a header is required.
    any_columns
        Whether the table may have any number of columns, with any names or none. `is_header`
        then only tells the header from a title, and a column without a name is `column N`.
    """

    is_header: Callable[[set[str]], bool]
    needs: str
    aliases: Mapping[str, str] = field(default_factory=dict)
    unnamed: Sequence[str] = ()
    any_columns: bool = False


def is_comment(cells: list[str], delimiter: str) -> bool:
    """A row with a label such as #1 is not one."""
    if delimiter == " " and cells[0] == "#":
        return True
    return cells[0].startswith(("#", "```")) and not any(map(is_number, cells))


def rows_of(lines: Iterable[str], delimiter: str) -> Any:
    """A CSV reader, for which any run of white space is one space."""
    if delimiter == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(rows_of([line], delimiter), [])]


def column_name(cell: str, schema: Schema) -> str:
    name = re.sub(r"[\s.-]+", "_", _PIXELS.sub("", cell.lower()))
    return schema.aliases.get(name, name)


def find_header(top: list[str], schema: Schema) -> tuple[int, str, list[str]] | None:
    """The number of lines above the rows, the delimiter and the columns' names."""
    # Spaces come last, because a title may well have the columns' names among its words.
    for delimiters in _DELIMITERS[:-1], " ":
        for (number, line), delimiter in itertools.product(enumerate(top, 1), delimiters):
            cells = split(line.removeprefix("#"), delimiter)
            names = [column_name(cell, schema) for cell in cells]
            below = (line for line in top[number:] if line.strip())
            if schema.is_header(set(names)) and len(split(next(below, line), delimiter)) > 1:
                return number, delimiter, names
    return None


def find_first_row(top: list[str], schema: Schema) -> tuple[int, str, list[str]]:
    """The same for a table without a header, which begins where numbers are in the majority."""
    if not schema.unnamed:
        raise ValueError(f"no header {schema.needs}")
    wanted = len(schema.unnamed)
    for above, line in enumerate(top):
        splits = {delimiter: split(line, delimiter) for delimiter in _DELIMITERS}
        counts = {delimiter: sum(map(is_number, cells)) for delimiter, cells in splits.items()}
        fitting = [delimiter for delimiter in _DELIMITERS if counts[delimiter] == wanted]
        delimiter = fitting[0] if fitting else max(counts, key=counts.__getitem__)
        cells = [cell for cell in splits[delimiter] if cell]
        if counts[delimiter] < max(2, len(cells) / 2) or is_comment(cells, delimiter):
            continue
        # To skip a header with other names, such as those of centres, would misread the table.
        before = next((line for line in top[:above][::-1] if any(split(line, delimiter))), "")
        names = [cell for cell in split(before, delimiter) if cell]
        if len(names) in (wanted, len(cells)) or (len(names) > 2 and delimiter != " "):
            raise ValueError(f"no header {schema.needs}; it has {', '.join(names)}")
        kinds = "".join("n" if is_number(cell) else "t" for cell in cells)
        if not re.fullmatch(f"t?n{{{wanted}}}|n{{{wanted}}}t", kinds):
            raise ValueError(
                f"line {above + 1} is {line.strip()[:60]!r}; write the {wanted} numbers "
                f"{', '.join(schema.unnamed)}, or name the columns in a header"
            )
        numeric = iter(schema.unnamed)
        header = [
            cell and (next(numeric) if is_number(cell) else "name") for cell in splits[delimiter]
        ]
        while not header[-1]:
            header.pop()
        return above, delimiter, header
    raise ValueError(f"there are no rows of numbers, and no header {schema.needs}")


def find_any_columns(top: list[str], schema: Schema) -> tuple[int, str, int, list[str]]:
    """The number of lines above the rows, the delimiter, the rows' width and the header's cells."""
    votes = [vote for line in top[::-1] if (vote := _delimiter_of(line))]
    if not votes:
        raise ValueError(f"there are no rows {schema.needs}")
    delimiter = statistics.mode(votes)
    rows = [split(line, delimiter) for line in top]
    for cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    counts = [0 if _names_columns(c, schema) else sum(map(is_number, c)) for c in rows]
    if delimiter == " ":
        counts = [count * (cells[:1] != ["#"]) for count, cells in zip(counts, rows, strict=True)]
    usual = statistics.mode([count for count in counts[::-1] if count] or [1])
    first = next((index for index, count in enumerate(counts) if count >= usual), None)
    if first is None:
        raise ValueError(f"there are no rows {schema.needs}")
    width = len(rows[first])

    headers = []
    for index in range(first):
        remark = top[index].startswith("#")
        cells = split(top[index].removeprefix("#"), delimiter) if remark else rows[index]
        known = _names_columns(cells, schema)
        # A header that is too short must fail later, and not pass for a title.
        fits = len(cells) == width or (len(cells) > 1 and delimiter != " " and not remark)
        if (known or not any(map(is_number, cells))) and (fits or (known and len(cells) < width)):
            gaps = sum(not row for row in rows[index:first])
            headers.append(((not known, remark, len(cells) != width, gaps), index, cells))
    if headers:
        _, index, cells = min(headers)
        return index + 1, delimiter, width, cells

    below = [cell for cells in rows[first + 1 :] for cell in cells]
    if _is_counting(rows[first]) and below and all("." in cell for cell in below):
        raise ValueError(
            f"line {first + 1} is {top[first].strip()[:60]!r}, which may be a header or a row; "
            "name the columns, or write 0.0 for 0"
        )
    # A row with a gap is a row too. Only what starts with a word and is not as wide is a title.
    for index, cells in enumerate(rows[:first]):
        if counts[index] and (len(cells) == width or is_number(cells[0])):
            return index, delimiter, width, []
    return first, delimiter, width, []


def _delimiter_of(line: str) -> str | None:
    """The first that sets a number apart and leaves no two in one cell."""
    for delimiter in _DELIMITERS:
        cells = split(line, delimiter)
        others = [cell.split() for cell in cells if not is_number(cell)]
        joined = any(len(words) > 1 and all(map(is_number, words)) for words in others)
        if len(others) < len(cells) and not joined and (len(cells) > 1 or delimiter == " "):
            return delimiter
    return None


def _names_columns(cells: list[str], schema: Schema) -> bool:
    from_pandas = cells[:1] == [""] and _is_counting(cells[1:])
    return from_pandas or schema.is_header({column_name(cell, schema) for cell in cells})


def _is_counting(cells: list[str]) -> bool:
    return len(cells) > 1 and cells == [str(index) for index in range(len(cells))]
