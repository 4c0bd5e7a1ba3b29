"""Write the report of an inspection, a part at a time. docs/inspect-command.md has the formats."""

from __future__ import annotations

import csv
import errno
import json
import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from gpuweyl._backend.arrays import Array, adopt, to_host
from gpuweyl.inspection import Defects
from gpuweyl.io._folder import is_picture
from gpuweyl.io.picture import Pixels
from gpuweyl.io.staging import require_replaceable, staged, writing
from gpuweyl.io.table_cells import as_label

Record: TypeAlias = dict[str, Any]

STATUSES = ("passed", "defective", "unchecked")

_JSON, _CSV, _PICTURES = "report.json", "report.csv", "pictures"
_DEFECT = ("x", "y", "width", "height", "area", "score", "polarity")
_COLUMNS = ("file", "status", "defects", "defect", *_DEFECT, "coverage", "problem", "picture")
_LONGEST_STEM = 200  # bytes; most disks allow 255 for a name


class Report:
    """Takes the outcome of each part, in order. `parts` has the entries of the JSON so far."""

    def __init__(self, folder: Path, files: Sequence[Path], table: TextIO) -> None:
        self.parts: list[Record] = []
        self._folder, self._files, self._table = folder, files, table
        self._pictures = _picture_names(files)
        self._rows = csv.DictWriter(
            table, _COLUMNS, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC
        )
        table.write(",".join(_COLUMNS) + "\r\n")
        table.flush()

    def add(self, outcome: Defects | str, picture: Pixels | None = None) -> Record:
        """Record the next part's defects, or why it has no result, and its uint8 picture."""
        index = len(self.parts)
        if index == len(self._files):
            raise ValueError(f"the report has all its {index} parts; name more in files")
        record: Record = {"file": str(self._files[index])} | _described(outcome) | {"picture": None}
        if picture is not None:
            record["picture"] = f"{_PICTURES}/{self._pictures[index]}"
            with writing(path := self._folder / record["picture"]):
                from PIL import Image

                Image.fromarray(picture).save(path, quality=90, subsampling=0)
        self.parts.append(record)
        with writing(self._folder / _CSV):
            self._rows.writerows(_rows(record))
            self._table.flush()
        return record

    @property
    def summary(self) -> dict[str, int]:
        """How many parts have each status."""
        counts = Counter(part["status"] for part in self.parts)
        return {status: counts[status] for status in STATUSES}


@contextmanager
def write_report(
    folder: str | os.PathLike[str],
    files: Iterable[str | os.PathLike[str]],
    *,
    details: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Iterator[Report]:
    """Write `report.csv`, `report.json` and `pictures/` in a folder, which is made if need be.

    The `with` statement gives a `Report`. Call its `add` for each of `files` in turn. Rows and
    pictures are written at once, and the JSON when the block ends, however it ends. Files that
    were not reached are listed as unchecked.

    Parameters
    ----------
    files
        The names of all parts.
    details
        More entries for the JSON, such as the masters' names.
    overwrite
        Whether to remove an earlier report, with all its pictures.
    """
    folder, paths = Path(folder), [Path(file) for file in files]
    for old in earlier_report(folder, overwrite):
        old.unlink()
    folder.mkdir(exist_ok=True)
    with (folder / _CSV).open("x", encoding="utf-8", newline="") as table:
        report = Report(folder, paths, table)
        (folder / _PICTURES).mkdir(exist_ok=True)
        try:
            yield report
        finally:
            left = len(paths) - len(report.parts)
            for _ in range(left):
                report.add("the run stopped before this part")
            whole = {"complete": not left, "summary": report.summary, **(details or {})}
            text = json.dumps(whole | {"parts": report.parts}, indent=1, allow_nan=False)
            with staged(folder / _JSON, overwrite=False) as draft, writing(folder / _JSON):
                draft.write_text(text + "\n", "utf-8")


def earlier_report(folder: Path, overwrite: bool) -> list[Path]:
    """The files that must go before a report is written. It raises if they may not."""
    table, pictures = folder / _CSV, folder / _PICTURES
    old = [
        path for path in (folder / _JSON, *pictures.glob("*.jpg"), table) if os.path.lexists(path)
    ]
    if (
        pictures.is_symlink()
        or pictures.is_file()
        or (any(pictures.glob("*")) and not _ours(table))
    ):
        reason = "is not part of an earlier report; choose a new or empty folder"
        raise FileExistsError(errno.EEXIST, reason, str(pictures))
    for path in old:
        require_replaceable(path, overwrite)
    return old


def _ours(table: Path) -> bool:
    """Whether the table is a report's, even if a spreadsheet has saved it since."""
    if not table.is_file():
        return False
    with table.open(encoding="latin-1") as file:
        header = file.readline(1000)
    return all(column in header for column in _COLUMNS)


def _described(outcome: Defects | str) -> Record:
    if isinstance(outcome, str):
        unknown = dict.fromkeys(("coverage", "threshold", "matrix"))
        return {"status": "unchecked", "problem": outcome, **unknown, "defects": []}
    fields = map(_listed, (outcome.boxes, outcome.areas, outcome.scores, outcome.polarities))
    defects = [
        dict(zip(_DEFECT, (*box, area, _number(score), _polarity(sign)), strict=True))
        for box, area, score, sign in zip(*fields, strict=True)
    ]
    aligned = outcome.registration
    return {
        "status": "passed" if outcome.passed else "unchecked" if outcome.problem else "defective",
        "problem": outcome.problem,
        "coverage": _number(outcome.coverage),
        "threshold": _number(outcome.threshold),
        "matrix": _listed(aligned.matrix) if bool(aligned.ok) else None,
        "defects": defects,
    }


def _listed(array: Array) -> Any:
    return to_host(adopt(defects=array)[1][0]).tolist()


def _number(value: float) -> float | None:
    return float(f"{value:.5g}") if math.isfinite(value) else None


def _polarity(sign: int) -> str:
    return "brighter" if sign > 0 else "darker"


def _rows(record: Record) -> list[Record]:
    """One for each defect, and one for a part that has none."""
    name, defects = record["file"], record["defects"]
    # A spreadsheet would take 0012 for a number, MAR1 for a date, and drop a space before =.
    if name[:1].isspace() or not (is_picture(Path(name)) or Path(name).is_absolute()):
        name = os.path.join(os.curdir, name)
    texts = {"file": name, "problem": record["problem"], "picture": record["picture"]}
    part = record | {column: as_label(_printable(text or "")) for column, text in texts.items()}
    part["defects"] = None if record["problem"] and not defects else len(defects)
    return [part | {"defect": n} | defect for n, defect in enumerate(defects, 1)] or [part]


def _printable(text: str) -> str:
    """With escapes for control characters, and for bytes of a name that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def _picture_names(files: Sequence[Path]) -> list[str]:
    """The parts' own names, told apart by their folders, and failing that by a number."""

    def key(name: str) -> str:  # many disks ignore case, and how an accent is encoded
        return unicodedata.normalize("NFC", name).casefold()

    uses = Counter(key(file.stem) for file in files)
    names, taken = [], Counter[str]()
    for file in files:
        folder = Path(os.path.abspath(file)).parent.name
        stem = file.stem if uses[key(file.stem)] == 1 else f"{folder}_{file.stem}"
        name = stem = os.fsencode(stem)[-_LONGEST_STEM:].decode(errors="ignore").lstrip(".") or "_"
        while taken[key(name)]:
            taken[key(stem)] += 1
            name = f"{stem}_{taken[key(stem)]}"
        taken[key(name)] = 1
        names.append(name + ".jpg")
    return names
