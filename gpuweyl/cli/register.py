"""`gpuweyl register`: its options, and what it prints."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

import gpuweyl as gw
from gpuweyl.cli import outputs, values
from gpuweyl.cli.devices import DeviceOption, ThreadsOption
from gpuweyl.cli.options import ForceOption, given, option, plot_option, refusal
from gpuweyl.cli.stack_job import Job
from gpuweyl.io.stacks import names_folder
from gpuweyl.plot.clusters_labels import counted

_MOST_LISTED = 10


def register(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A TIFF stack, a folder of pictures, a video or an .npy file."
        ),
    ],
    output: Annotated[
        str | None,
        option(
            "Output",
            "The aligned frames: .tif, .npy, .mkv, .avi, .mp4, .mov, .webm or a folder/.",
            "--output",
            "-o",
            metavar="OUT",
        ),
    ] = None,
    shifts: Annotated[
        Path | None, option("Output", "Save each frame's transform as CSV.", metavar="FILE")
    ] = None,
    plot_file: Annotated[Path | None, plot_option("the drift")] = None,
    interpolation: Annotated[
        Literal["cubic", "linear", "nearest"], option("Output", "nearest suits labels.")
    ] = "cubic",
    border: Annotated[
        Literal["constant", "nearest", "reflect"],
        option("Output", "What fills the edges that a frame uncovers. constant is 0."),
    ] = "constant",
    force: ForceOption = False,
    reference: Annotated[
        str | None,
        option(
            "Alignment",
            "A picture, or a frame's number from 0.",
            metavar="FILE|N",
            show_default="built from the stack",
        ),
    ] = None,
    model: Annotated[
        Literal["translation", "rigid", "similarity", "affine", "piecewise"] | None,
        option("Alignment", "How frames move.", show_default="translation"),
    ] = None,
    max_shift: Annotated[
        str | None,
        option(
            "Alignment",
            "The largest shift in pixels: 20, or one per axis as Y,X or Z,Y,X.",
            metavar="PIXELS",
            show_default="a quarter of the frame",
        ),
    ] = None,
    mask: Annotated[
        Path | None,
        option(
            "Alignment", "A picture of the reference's size, white where it counts.", metavar="FILE"
        ),
    ] = None,
    channel: Annotated[
        int | None,
        option(
            "Alignment",
            "The channel to follow, from 0. All are moved.",
            min=0,
            metavar="N",
            show_default="their mean",
        ),
    ] = None,
    axes: Annotated[
        str | None,
        option(
            "Alignment",
            "The axes of a TIFF or .npy that does not name them, such as TZYX or TCYX.",
            metavar="LETTERS",
        ),
    ] = None,
    saved: Annotated[
        Path | None,
        option(
            "Alignment",
            "Use the transforms that --shifts saved instead of finding any.",
            "--apply",
            metavar="FILE",
        ),
    ] = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Align the frames of INPUT, which may be larger than memory."""
    if not (output or shifts or plot_file):
        raise typer.BadParameter(
            "there is nothing to write; give -o OUT, --shifts FILE or --plot FILE"
        )
    finding = given(
        reference=reference,
        model=model,
        max_shift=max_shift,
        mask=mask,
        channel=channel,
        shifts=shifts,
    )
    if saved is not None and finding:
        raise refusal(next(iter(finding)), "--apply finds no transforms; leave one of them out")
    job = Job(
        source=source,
        axes=axes,
        output=output or None,
        shifts=shifts,
        plot=plot_file,
        force=force,
        reference=None if reference is None else values.frame_or_file(reference),
        model=model or "translation",
        max_shift=None if max_shift is None else values.max_shift(max_shift),
        mask=mask,
        channel=channel,
        saved=saved,
        interpolation=interpolation,
        border=border,
        device=device,
    )
    _check_outputs(job, job.inputs())
    _report(job, job.run(lambda files: _check_outputs(job, files)))


def _check_outputs(job: Job, inputs: list[Path]) -> None:
    try:
        folder = job.output is not None and names_folder(job.output)
    except ValueError as error:
        raise refusal("output", str(error)) from None
    output = None if job.output is None else Path(job.output)
    named = {"output": output, "shifts": job.shifts, "plot": job.plot}
    outputs.check(named, inputs, job.force, folder="output" if folder else None)


def _report(job: Job, result: gw.Registration) -> None:
    count, failed = len(result.ok), np.flatnonzero(~result.ok)
    kind = "volume" if len(result.shape) == 3 else "frame"
    total = f"{counted(count, kind)} of {job.source}"
    if job.saved is not None:
        print(f"Applied {job.saved} to {total}")
    else:
        print("Aligned", f"{count - failed.size:,} of " * bool(failed.size) + total)
    if failed.size < count:
        shifts = result.shift[result.ok].T
        for axis, shift in zip("zyx"[-len(shifts) :], shifts, strict=True):
            print(f"  shift {axis}   {shift.min():z.2f} to {shift.max():z.2f} pixels")
    if failed.size:
        listed = ", ".join(map(str, failed[:_MOST_LISTED])) + ", ..." * (failed.size > _MOST_LISTED)
        print(f"No match was found for {kind}{'s' * (failed.size > 1)} {listed}, left unmoved.")
    if 2 * failed.size > count and job.saved is None:
        print("Try another --model or --reference, or a larger --max-shift.")
    for label, path in ("Frames", job.output), ("Transforms", job.shifts), ("Plot", job.plot):
        if path is not None:
            print(f"{label} saved to {path}")
