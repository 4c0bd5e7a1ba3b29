"""`gpuweyl cluster`: its options, and what it writes."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import typer

import gpuweyl as gw
from gpuweyl import io, plot
from gpuweyl._backend.arrays import to_host
from gpuweyl._backend.checks import as_positive
from gpuweyl.cli import outputs
from gpuweyl.cli.cluster_input import object_pixels, picture_in
from gpuweyl.cli.cluster_methods import choose, cluster_points
from gpuweyl.cli.devices import DeviceOption, ThreadsOption, choose_device, moved
from gpuweyl.cli.options import ForceOption, flag, given, option, plot_option, refusal
from gpuweyl.io.labels import require_label_format
from gpuweyl.plot.clusters_labels import counted, tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VALUES_PER_POINT = 400  # so that --device auto takes CUDA from 500,000 points or object pixels
_MOST_NAMED = 6


def cluster(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A table of points, a binary picture, or an .npy of either."
        ),
    ],
    output: Annotated[
        Path | None,
        option(
            "Output",
            "The labels: .csv, .tsv or .npy, and for a picture also .tif or .png.",
            "--output",
            "-o",
            metavar="OUT",
            show_default="standard output",
        ),
    ] = None,
    plot_file: Annotated[Path | None, plot_option("the result")] = None,
    show: Annotated[
        Literal["labels", "graph", "knee", "cuts"], option("Output", "What --plot draws.")
    ] = "labels",
    force: ForceOption = False,
    columns: Annotated[
        str | None,
        option("Input", "A table's coordinates, by name or from 1: x,y or 2-4.", metavar="LIST"),
    ] = None,
    threshold: Annotated[
        float | None,
        option("Input", "In a grey picture, objects are brighter than this.", metavar="LEVEL"),
    ] = None,
    invert: Annotated[
        bool | None, option("Input", "The objects are the dark pixels.", "--invert/--no-invert")
    ] = None,
    method: Annotated[
        Literal["snn", "chameleon", "delaunay", "ncut"] | None,
        option(
            "Method",
            "snn is shared nearest neighbours, and ncut the normalized cut.",
            show_default="snn; chameleon with --clusters; ncut for a picture",
        ),
    ] = None,
    clusters: Annotated[
        int | None,
        option(
            "Method", "How many clusters the points form.", "--clusters", "-n", min=1, metavar="N"
        ),
    ] = None,
    max_gap: Annotated[
        float | None,
        option(
            "Method",
            "The widest gap within an object of a picture.",
            metavar="PIXELS",
            show_default="from the dots' spacing",
        ),
    ] = None,
    max_ratio: Annotated[
        float | None,
        option(
            "Method",
            "delaunay drops the edges between points that have a larger ratio.",
            metavar="RATIO",
            show_default="the knee",
        ),
    ] = None,
    neighbors: Annotated[
        int | None,
        option(
            "Method",
            "How many neighbours snn and ncut give each point.",
            min=2,
            metavar="K",
            show_default="by the points' number for snn; 10 for ncut",
        ),
    ] = None,
    sigma: Annotated[
        float | None,
        option("Method", "ncut uses Gaussian affinities of this width.", metavar="DISTANCE"),
    ] = None,
    max_ncut: Annotated[
        float | None,
        option("Method", "ncut makes no costlier cut.", metavar="VALUE", show_default="0.01"),
    ] = None,
    split: Annotated[
        Literal["ncut", "zero", "median"] | None,
        option("Method", "Where ncut divides an eigenvector.", show_default="ncut"),
    ] = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Group the points of a table, or the pixels of a binary picture into objects."""
    options = given(
        clusters=clusters,
        max_gap=max_gap,
        max_ratio=max_ratio,
        neighbors=neighbors,
        sigma=sigma,
        max_ncut=max_ncut,
        split=split,
    )
    for keyword, value in options.items():
        if isinstance(value, float):
            as_positive(flag(keyword), value, or_zero=keyword in ("max_gap", "max_ncut"))
    if show != "labels" and plot_file is None:
        raise refusal("show", "it needs a file to draw in; give --plot")
    output = None if output == Path("-") else output
    source.stat()  # a missing input is the first thing to report
    outputs.check({"output": output, "plot": plot_file}, [source], force)

    for_picture = given(threshold=threshold, invert=invert, max_gap=max_gap)
    picture = picture_in(source, meant=False if columns else bool(for_picture) or None)
    if picture is None and for_picture:
        raise refusal(next(iter(for_picture)), "it has no effect on points; leave it out")
    if picture is not None and columns is not None:
        raise refusal("columns", "it has no effect on a picture; leave it out")
    if output is not None:
        require_label_format(output, picture=picture is not None)

    figure, identifiers = None, None
    if picture is not None:
        chosen: Any = choose(method, options, show, None)
        binary = object_pixels(source, picture, threshold, invert)
        count = int(np.count_nonzero(binary))
        binary = moved(binary, choose_device(device, count * _VALUES_PER_POINT))
        labels = to_host(gw.extract_objects(binary, method=chosen, **options))
        summary = f"{counted(int(labels.max()), 'object')} of {counted(count, 'pixel')} by {chosen}"
        if plot_file is not None:
            figure = plot.objects(labels)
    else:
        table = io.read_points(source, columns=None if columns is None else _columns(columns))
        points, identifiers = table.points, table.identifiers
        chosen = choose(method, options, show, points.shape[1])
        points = moved(points, choose_device(device, len(points) * _VALUES_PER_POINT))
        result, graph = cluster_points(points, chosen, options)
        labels = to_host(result.labels)
        named = table.columns if len(table.columns) <= _MOST_NAMED else []
        axes = ", ".join(named) or counted(len(table.columns), "column")
        summary = f"{tally(labels)}, by {chosen} on {axes}"
        if not getattr(result, "has_gap", True) and max_ratio is None:
            summary += "; the edges' ratios have no clear gap"
        if plot_file is not None:
            figure = _drawn(show, table, result, graph)

    io.write_labels(output, labels, identifiers=identifiers, overwrite=force)
    if figure is not None and plot_file is not None:
        outputs.save_plot(figure, plot_file, force)
    print(f"{source}: {summary}", file=sys.stderr)


def _columns(text: str) -> list[str | int]:
    columns: list[str | int] = []
    for item in filter(None, map(str.strip, re.split("[,;]", text))):
        span = re.fullmatch(r"([0-9]{1,5})\s*[-:]\s*([0-9]{1,5})", item)
        if span and int(span[1]) <= int(span[2]):
            columns += range(int(span[1]), int(span[2]) + 1)
        else:
            columns.append(item)
    return columns


def _drawn(show: str, table: io.Points, result: Any, graph: Any) -> Figure:
    if show == "knee":
        return plot.knee(result)
    if show == "cuts":
        return plot.cuts(result, table.points)
    if show == "graph":
        return plot.graph(table.points, graph, names=table.columns)
    return plot.clusters(table.points, result, names=table.columns)
