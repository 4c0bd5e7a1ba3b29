"""`gpuweyl segment`: its options, and what it writes."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from gpuweyl import approximation, io, plot
from gpuweyl._backend.arrays import HOST, to_host
from gpuweyl._backend.checks import as_positive
from gpuweyl.approximation.values import distinct_values
from gpuweyl.cli import outputs, segment_files
from gpuweyl.cli.devices import DeviceOption, ThreadsOption, choose_device, moved
from gpuweyl.cli.options import ForceOption, flag, given, option, plot_option, refusal
from gpuweyl.cli.segment_methods import CLUSTERINGS, Method, averaged, choose, sequence
from gpuweyl.io.labels import require_label_format
from gpuweyl.io.layout import describe
from gpuweyl.io.picture import Pixels
from gpuweyl.io.staging import staged, writing
from gpuweyl.plot.clusters_labels import counted

_SHORTEST_CURVE = 32  # of optimal levels, each of which costs a pass over the values
_PLOTTED = 1000
_LISTED = (*range(1, 11), 12, 16, 20, 32, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)


def segment(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A picture, or a TIFF or .npy of any bands.")
    ],
    clusters: Annotated[
        int | None,
        option("Size", "How many clusters or segments.", "--clusters", "-n", min=1, metavar="N"),
    ] = None,
    sigma: Annotated[
        float | None,
        option("Size", "Take the fewest whose RMS error is at most this.", metavar="LEVELS"),
    ] = None,
    output: Annotated[
        Path | None,
        option("Output", "The approximation: .png, .tif or .npy.", "--output", "-o", metavar="OUT"),
    ] = None,
    labels_file: Annotated[
        Path | None,
        option("Output", "Labels from 1: .png, .tif, .npy or .csv.", "--labels", metavar="FILE"),
    ] = None,
    plot_file: Annotated[Path | None, plot_option("σ against count")] = None,
    force: ForceOption = False,
    method: Annotated[
        Method | None,
        option(
            "Method",
            "The first two cluster values; the others make connected segments.",
            show_default="optimal for grey; hierarchical for colour",
        ),
    ] = None,
    refine: Annotated[
        bool, option("Method", "Lower the error further by moving pixels.", "--refine")
    ] = False,
    grey: Annotated[bool, option("Method", "Use a colour picture's luma.", "--grey")] = False,
    bins: Annotated[
        int | None,
        option("Method", "optimal cuts only between this many equal bins.", min=1, metavar="N"),
    ] = None,
    initial: Annotated[
        Path | None,
        option("Method", "hierarchical starts from these labels or colours.", metavar="FILE"),
    ] = None,
    boundary_weight: Annotated[
        float | None,
        option(
            "Method",
            "What additive charges for a pixel of boundary, in squared levels.",
            metavar="WEIGHT",
            show_default="from the picture",
        ),
    ] = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Approximate a picture by a few grey levels, colours or connected segments."""
    options = given(bins=bins, initial=initial, boundary_weight=boundary_weight)
    for name, number in ("sigma", sigma), ("boundary_weight", boundary_weight):
        if number is not None:
            as_positive(flag(name), number, or_zero=True)
    sized = clusters is not None or sigma is not None
    if clusters is not None and sigma is not None:
        raise refusal("sigma", "--clusters sets the count already; give one of them")
    for name, path in ("output", output), ("labels", labels_file):
        if path is not None and not sized:
            raise refusal(name, "it needs a count; give --clusters or --sigma")
    source.stat()  # a missing input is the first thing to report
    named = {"output": output, "labels": labels_file, "plot": plot_file}
    outputs.check(named, (source, initial), force)
    if labels_file is not None:
        require_label_format(labels_file, picture=True)

    picture = segment_files.read(source, grey=grey)
    method = choose(method, options | ({"refine": True} if refine else {}), picture)
    if output is not None:
        segment_files.require_format(output, picture)
    if refine and method not in CLUSTERINGS:
        options["refine"] = True
    elif refine and not sized:
        raise refusal("refine", "hierarchical refines one level; give --clusters or --sigma")

    used = ... if picture.mask is None else picture.mask
    pixels = picture.pixels[used]
    chosen = choose_device(device, pixels.size)
    axes: dict[str, Any] = {
        "ndim": 2 if picture.mask is None else 1,
        "channel_axis": -1 if picture.pixels.ndim == 3 else None,
    }
    if initial is not None:
        options["initial"] = moved(_initial_labels(initial, picture)[used], chosen)
    image, noun = moved(pixels, chosen), "cluster" if method in CLUSTERINGS else "segment"
    reach = clusters if clusters and plot_file is None else max(clusters or 1, _SHORTEST_CURVE)
    result = sequence(image, method, options | axes, reach, sigma)
    sigmas = to_host(result.sigmas)
    if clusters is not None and clusters > len(result):
        raise ValueError(
            f"--clusters is {clusters:,} but {source} can be divided into only "
            f"{counted(len(result), noun)}; give at most that"
        )
    count = clusters if sigma is None else result.count_for(sigma=sigma)
    way = method + " and refined" * refine
    summary = f"{noun}s by {way}"

    with ExitStack() as drafts:  # a failure leaves none of the files
        if count is not None:
            labels, means, reached = result.labels(count), None, sigmas[count - 1]
            if refine and method in CLUSTERINGS:
                labels = approximation.refine(image, labels, **axes)
                means, reached = averaged(pixels, to_host(labels))
            summary = f"{counted(count, noun)} by {way}, σ = {reached:.4g}"
            if output is not None:
                means = to_host(result.image(count)) if means is None else means
                draft = drafts.enter_context(staged(output, overwrite=force))
                with writing(output):
                    segment_files.write(draft, picture, means)
        if plot_file is not None:
            end = max(_PLOTTED, 2 * (count or 1))
            figure = plot.approximations(result, count=count, max_count=end, title=summary)
            draft = drafts.enter_context(staged(plot_file, overwrite=force))
            with writing(plot_file):
                figure.savefig(draft)
        if labels_file is not None:
            numbered = np.zeros(picture.pixels.shape[:2], np.int32)
            numbered[used] = to_host(labels) + 1
            io.write_labels(labels_file, numbered, overwrite=force)
    print(f"{source}: {summary}")
    if count is None:
        print(f"{noun + 's':>8}  σ")
        for listed in (g for g in _LISTED if g <= len(sigmas)):
            print(f"{listed:8}  {sigmas[listed - 1]:.4g}")


def _initial_labels(path: Path, picture: io.Picture) -> Pixels:
    labels = segment_files.read(path).pixels
    shape, wanted = labels.shape[:2], picture.pixels.shape[:2]
    if shape != wanted:
        raise ValueError(
            f"{path} is {describe(shape)} but the picture is {describe(wanted)}; they must be equal"
        )
    if labels.ndim == 2:
        return labels
    return np.reshape(distinct_values(HOST, labels.reshape(-1, labels.shape[2])).index, wanted)
