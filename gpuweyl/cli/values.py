"""Turn the text of options into numbers."""

from __future__ import annotations

import re
from decimal import Decimal
from pathlib import Path
from typing import Literal

from gpuweyl.cli.options import refusal

_MOST_VALUES = 3600

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)[%°]?"
_ITEM = re.compile(rf"({_NUMBER})(?:(?::|\.\.\.?|-)({_NUMBER})(?::({_NUMBER}))?)?")
_PLUS_MINUS = re.compile(rf"^(?:±|\+/?-)({_NUMBER})")


def angles(text: str) -> list[float]:
    """Degrees. Those that repeat an earlier direction, as 360 repeats 0, are dropped."""
    directions: dict[Decimal, float] = {}
    for angle in _series("angles", text, Decimal(5), "0,90,180 or -10:10:2"):
        directions.setdefault((angle % 360 + 360) % 360, float(angle))
    return list(directions.values())


def scales(text: str) -> list[float]:
    factors = _series("scales", text, Decimal("0.05"), "0.5,1,2 or 0.8:1.2:0.1")
    if min(factors) <= 0:
        raise refusal("scales", f"{min(factors)} is not above 0; 1 is the part's own size")
    return [float(factor) for factor in dict.fromkeys(factors)]


def cells(text: str) -> int | Literal["auto"]:
    if text == "auto":
        return "auto"
    if not text.isdecimal() or int(text) < 1:
        raise refusal("cells", f"{text!r} is neither auto nor a whole number from 1")
    return int(text)


def frame_or_file(text: str) -> int | Path:
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else Path(text)


def max_shift(text: str) -> list[float]:
    items = re.split(r"[,;x×\s]+", text.strip("[](), "))
    if len(items) > 3 or not all(re.fullmatch(r"[0-9]*\.?[0-9]+", item) for item in items):
        raise refusal(
            "max_shift", f"{text!r} is not a distance in pixels; write, say, 20, or 5,40 for Y,X"
        )
    return [float(item) for item in items]


def box(text: str) -> list[float]:
    tidy = text.replace("−", "-").strip("[](), ")
    items = re.split(r"\s*;\s*" if ";" in tidy else r"\s*,\s*|\s+", tidy)
    numbers = [item.replace(",", ".") for item in items]
    if len(items) != 4 or not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", n) for n in numbers):
        problem = "is not four numbers; write left, top, width and height, as in 120,80,40,60"
    elif min(float(side) for side in numbers[2:]) <= 0:
        problem = "is empty; its width and height, the last two numbers, must be above 0"
    else:
        return [float(number) for number in numbers]
    raise refusal("box", f"{text!r} {problem}")


def _series(keyword: str, text: str, usual_step: Decimal, examples: str) -> list[Decimal]:
    """Numbers and ranges FIRST:LAST[:STEP]. Decimals make 0.8 + 4 × 0.1 reach 1.2 exactly."""
    values: list[Decimal] = []
    tidy = re.sub(r"\s*(:|\.\.\.?)\s*", r"\1", text.replace("−", "-").strip("[](), "))
    for item in re.split(r"[,;\s]+", tidy):
        if not (found := _ITEM.fullmatch(_PLUS_MINUS.sub(r"-\1:\1", item))):
            raise refusal(
                keyword,
                f"{item!r} is not a number or a range FIRST:LAST:STEP; write, say, {examples}",
            )
        first, last = _number(found[1]), _number(found[2] or found[1])
        step = abs(_number(found[3])) if found[3] else _even_step(first, last, usual_step)
        if step == 0 or (step > abs(last - first) > 0):
            raise refusal(
                keyword,
                f"the step of {item!r} does not fit its range; the order is FIRST:LAST:STEP",
            )
        count = int(abs(last - first) / step + Decimal("1e-9")) + 1
        if len(values) + count > _MOST_VALUES:
            raise refusal(
                keyword, f"{text!r} makes more than {_MOST_VALUES} values; take a larger step"
            )
        values += [first + index * step.copy_sign(last - first) for index in range(count)]
    return values


def _even_step(first: Decimal, last: Decimal, usual: Decimal) -> Decimal:
    """The usual step, shortened if need be to reach the range's end and to visit its middle."""
    span = abs(last - first)
    if span == 0 or (span >= 2 * usual and span % usual == 0):
        return usual
    return span / (2 * (int(span / usual / 2) + 1))


def _number(text: str) -> Decimal:
    return Decimal(text.rstrip("%°")) / (100 if text.endswith("%") else 1)
