"""Read and write one cell of a table: a number in any locale, or a label."""

from __future__ import annotations

import math
import re

PLAIN = re.compile(r"-?\d{1,15}(?:\.\d+)?(?:e[-+]\d\d)?")  # as programs write, so tried first
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*(?!\1)(?P<decimals>[.,]\d+)?")
_PLAIN_SIGNS = str.maketrans(",\uff0e−\uff0d", "..--")  # with the full-width forms
_TOTALS = ("total", "totals", "grand total", "sum")
_FORMULA = ("=", "+", "-", "@")


def as_label(text: str) -> str:
    """A cell that no spreadsheet runs as a formula. `Table.label` undoes it."""
    return "'" + text if text.lstrip().startswith(_FORMULA) else text


def plain_label(cell: str) -> str:
    text = " ".join(cell.split())
    return text[1:] if text[:1] == "'" and text[1:].lstrip().startswith(_FORMULA) else text


def is_total(cell: str) -> bool:
    return cell.lower().rstrip(":") in _TOTALS


def ungrouped(text: str) -> str:
    """Without the separators of thousands that cannot be decimal marks."""
    grouped = GROUPED.fullmatch(text)
    if grouped and (grouped[1] not in ".," or grouped[2] or grouped["decimals"]):
        return text.replace(grouped[1], "")
    return text


def to_float(text: str) -> float | None:
    try:
        value = float(text.translate(_PLAIN_SIGNS))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def is_number(cell: str) -> bool:
    return bool(PLAIN.fullmatch(cell)) or to_float(ungrouped(cell)) is not None
