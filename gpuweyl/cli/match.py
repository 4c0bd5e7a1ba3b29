"""`gpuweyl match`."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import typer

import gpuweyl as gw
from gpuweyl import io, plot
from gpuweyl._backend.arrays import to_host
from gpuweyl.cli import masks, outputs, values
from gpuweyl.cli.devices import DeviceOption, ThreadsOption, choose_device, moved
from gpuweyl.cli.options import option, plot_option, refusal
from gpuweyl.io.layout import describe
from gpuweyl.plot.clusters_labels import counted

if TYPE_CHECKING:
    from gpuweyl.discrepancy.match import Match

Record = dict[str, Any]

_MIN_SCORE = 0.6
_CLEAR_SCORE = 0.75  # unrelated photographs seldom hold a look-alike this good


def match(
    scene: Annotated[Path, typer.Argument(metavar="SCENE", help="The picture to search.")],
    part: Annotated[
        Path,
        typer.Argument(metavar="PART", help="The picture to find. Transparent pixels are ignored."),
    ],
    as_json: Annotated[bool, option("Output", "Print JSON instead of text.", "--json")] = False,
    plot_file: Annotated[Path | None, plot_option("the result")] = None,
    every: Annotated[bool, option("Output", "List every match, best first.", "--all")] = False,
    min_score: Annotated[
        float,
        option("Output", "The least score that counts as found. 1 is perfect.", metavar="SCORE"),
    ] = _MIN_SCORE,
    max_matches: Annotated[
        int | None, option("Output", "List at most so many. Implies --all.", min=1, metavar="N")
    ] = None,
    angles: Annotated[
        str | None,
        option("Search", "Degrees counter-clockwise: 0,90,180 or -10:10:2.", metavar="LIST"),
    ] = None,
    scales: Annotated[
        str | None, option("Search", "Sizes of the part: 0.5,1,2 or 0.8:1.2:0.1.", metavar="LIST")
    ] = None,
    mask: Annotated[
        Path | None,
        option("Search", "A picture of the part's size, white where it counts.", metavar="FILE"),
    ] = None,
    cells: Annotated[
        str, option("Search", "Pieces per axis whose norms are added.", metavar="N|auto")
    ] = "auto",
    normalize: Annotated[
        Literal["contrast", "mean", "none"],
        option("Search", "contrast ignores gain and offset; mean ignores only offset."),
    ] = "contrast",
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Find the picture PART in the picture SCENE."""
    options: dict[str, Any] = {
        "normalize": normalize,
        "cells": values.cells(cells),
        "angles": None if angles is None else values.angles(angles),
        "scales": None if scales is None else values.scales(scales),
    }
    if not (math.isfinite(min_score) and min_score <= 1):
        raise refusal("min_score", f"{min_score:g} is not a score; 1 is perfect, 0 unrelated")
    outputs.check({"plot": plot_file}, (scene, part, mask), force=True)

    whole, piece = io.read_picture(scene), io.read_picture(part)
    if mask is not None:
        used = masks.both(masks.read_mask(mask, piece.pixels.shape[:2], "the part"), piece.mask)
        piece = replace(piece, mask=None if used.all() else used)
    _check_pair(whole, piece, options)
    in_colour = piece.has_colour() and whole.has_colour()
    image, template = (p.pixels if in_colour else p.grey().pixels for p in (whole, piece))
    poses = len(options["angles"] or [0]) * len(options["scales"] or [1])
    chosen = choose_device(device, image.size * poses)
    options["mask"] = moved(piece.mask, chosen)
    options["channel_axis"] = -1 if in_colour else None

    if every := every or max_matches is not None:
        options |= {"min_score": min_score, "max_matches": max_matches}
    find = gw.find_all if every else gw.find_template
    result = find(moved(image, chosen), moved(template, chosen), **options)

    records = _records(result)
    found = bool(records) and (every or float(result.score) >= min_score)
    if plot_file is not None:
        figure = plot.match(
            whole.pixels,
            result,
            template=piece.pixels,
            mask=piece.mask,
            min_score=min_score,
            title=None if found else "The part is probably absent",
        )
        outputs.save_plot(figure, plot_file, force=True)
    if as_json:
        answer = {"matches": records} if every else records[0]
        inputs = {"scene": str(scene), "part": str(part), "device": chosen}
        print(json.dumps({"found": found} | answer | inputs, allow_nan=False))
        return
    posed = angles is not None or scales is not None
    if not found:
        print(f"{part} is probably not in {scene}: no place scores {min_score:g} or more.")
    elif every:
        print(f"Found {part} in {scene} at {counted(len(records), 'place')}")
    else:
        print(f"Found {part} in {scene}")
    if records:
        print(*(_table(records, posed) if every else _details(records[0], found, posed)), sep="\n")
    if found and records[0]["score"] < _CLEAR_SCORE:
        print(f"A score under {_CLEAR_SCORE} is weak: this may be only a look-alike.")
    if plot_file is not None:
        print(f"Plot saved to {plot_file}")


def _check_pair(scene: io.Picture, part: io.Picture, options: dict[str, Any]) -> None:
    """Catch the usual mistakes, and describe them in terms of files and options."""
    if part.mask is not None and not part.mask.any():
        raise ValueError("every pixel of the part is transparent, or black in the mask")
    used = part.pixels if part.mask is None else part.pixels[part.mask][None]
    if options["normalize"] == "contrast" and (used == used[0, 0]).all():
        raise ValueError(
            "the part is all one colour; choose a part with some detail, or use --normalize none"
        )
    if options["normalize"] != "contrast" and scene.depth != part.depth:
        raise ValueError(
            f"the scene is {scene.depth} but the part is {part.depth}, and --normalize "
            f"{options['normalize']} compares their values; use --normalize contrast"
        )
    spare = np.subtract(scene.pixels.shape[:2], part.pixels.shape[:2])
    if spare.min() < 0 and not (options["angles"] or options["scales"]):
        raise ValueError(
            f"the part ({describe(part.pixels.shape[:2])}) does not fit in the scene "
            f"({describe(scene.pixels.shape[:2])}); name the scene first, "
            "or shrink the part with --scales"
        )


def _records(result: Match) -> list[Record]:
    """A dictionary of plain numbers for each match."""

    def listed(field: Any, *shape: int) -> Any:
        return to_host(field).reshape(-1, *shape).tolist()

    positions = listed(result.position, 2)
    fields = {
        "x": [column for _, column in positions],
        "y": [row for row, _ in positions],
        "position": positions,
        "subpixel": listed(result.subpixel, 2),
        "score": listed(result.score),
        "distance": listed(result.distance),
        "angle": listed(result.angle),
        "scale": listed(result.scale),
        "box": listed(result.box, 4),
        "center": listed(result.center, 2),
        "corners": listed(result.corners, 4, 2),
    }
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _details(record: Record, found: bool, posed: bool) -> list[str]:
    x, y, width, height = record["box"]
    corner = "the part's top-left pixel" + " before it is turned" * (record["angle"] != 0)
    rows = {
        "position" if found else "closest": f"x = {x}, y = {y}  (row {y}, column {x}), {corner}",
        "size": f"{width} wide, {height} high",
    }
    if posed:
        rows["centre"] = "x = {1:.1f}, y = {0:.1f}".format(*record["center"])
        rows["angle"] = f"{record['angle']:g} degrees counter-clockwise"
        rows["scale"] = f"{record['scale']:g}"
    rows["score"] = f"{record['score']:z.3f}  (1 is perfect, 0 or below unrelated)"
    return [f"  {label:<10}{text}" for label, text in rows.items()]


def _table(records: list[Record], posed: bool) -> list[str]:
    columns = {"x (column)": "{x}", "y (row)": "{y}", "score": "{score:z.3f}"}
    if posed:
        columns |= {"angle": "{angle:g}", "scale": "{scale:g}"}
    rows = [["", *columns]]
    for rank, record in enumerate(records, 1):
        rows.append([str(rank), *(cell.format(**record) for cell in columns.values())])
    return [f"{rank:>4}" + "".join(f"{cell:>12}" for cell in cells) for rank, *cells in rows]
