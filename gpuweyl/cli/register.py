"""`gpuweyl register`: its options, and what it prints."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

import gpuweyl as gw
from gpuweyl.cli import outputs, values
from gpuweyl.cli.devices import DeviceOption, ThreadsOption
from gpuweyl.cli.options import option
from gpuweyl.cli.stack_job import Job
from gpuweyl.io.stacks import names_folder
from gpuweyl.io.staging import require_replaceable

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
    plot_file: Annotated[
        Path | None,
        option("Output", "Draw the drift in a PNG, JPEG, PDF or SVG.", "--plot", metavar="FILE"),
    ] = None,
    interpolation: Annotated[
        Literal["cubic", "linear", "nearest"], option("Output", "nearest suits labels.")
    ] = "cubic",
    border: Annotated[
        Literal["constant", "nearest", "reflect"],
        option("Output", "What fills the edges that a frame uncovers. constant is 0."),
    ] = "constant",
    force: Annotated[bool, option("Output", "Replace existing outputs.", "--force", "-f")] = False,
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
    finding = {"--reference": reference, "--model": model, "--max-shift": max_shift}
    for name, value in (
        finding | {"--mask": mask, "--channel": channel, "--shifts": shifts}
    ).items():
        if saved is not None and value is not None:
            raise typer.BadParameter(
                "--apply finds no transforms; leave one of them out", param_hint=name
            )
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
    if threads is not None:
        gw.set_num_threads(threads)
    _report(job, job.run(lambda files: _check_outputs(job, files)))


def _check_outputs(job: Job, inputs: list[Path]) -> None:
    inputs = [path for path in inputs if path.exists()]
    try:
        folder = job.output is not None and names_folder(job.output)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--output") from None
    named = {
        "--output": job.output and Path(job.output),
        "--shifts": job.shifts,
        "--plot": job.plot,
    }
    taken: dict[Path, str] = {}
    for name, path in named.items():
        if not path:
            continue
        if name == "--plot":
            outputs.check_plot(path, inputs)
        elif name == "--output" and folder:
            outputs.check_folder(name, path, inputs)
        else:
            outputs.check_writable(name, path, inputs)
        real = Path(os.path.realpath(path))
        if other := taken.get(real) or taken.get(real.parent):
            raise typer.BadParameter(
                f"{path} is, or is inside, that of {other}; choose another name", param_hint=name
            )
        taken[real] = name
        require_replaceable(path, job.force)


def _report(job: Job, result: gw.Registration) -> None:
    count, failed = len(result.ok), np.flatnonzero(~result.ok)
    kind = "volume" if len(result.shape) == 3 else "frame"
    total = f"{count:,} {kind}{'s' * (count > 1)} of {job.source}"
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
