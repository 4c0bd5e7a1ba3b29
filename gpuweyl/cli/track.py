"""`gpuweyl track`: its options, and what it prints."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer

from gpuweyl import io
from gpuweyl.cli import errors, track_files, values
from gpuweyl.cli.devices import DeviceOption, ThreadsOption, choose_device
from gpuweyl.cli.options import ForceOption, option, refusal
from gpuweyl.cli.progress import Interrupted
from gpuweyl.cli.track_job import Job, Settings
from gpuweyl.plot.clusters_labels import counted
from gpuweyl.plot.targets import tally


def track(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="VIDEO...", help="Videos, folders of pictures, TIFF stacks or .npy files."
        ),
    ],
    typed: Annotated[
        list[str] | None,
        option(
            "Targets",
            "A target's left, top, width and height in pixels, from 0. Repeat it for more.",
            "--box",
            metavar="X,Y,W,H",
        ),
    ] = None,
    tables: Annotated[
        list[str] | None,
        option(
            "Targets",
            "A table with a box on each row. For each video its own, repeat it or write "
            "{name} for the video's name.",
            "--boxes",
            metavar="FILE",
        ),
    ] = None,
    start: Annotated[
        int, option("Targets", "The frame that the boxes are on, from 0.", min=0, metavar="N")
    ] = 0,
    stop: Annotated[
        int | None,
        option("Targets", "Stop before this frame.", min=1, metavar="N", show_default="the end"),
    ] = None,
    preset: Annotated[
        Literal["accurate", "fast"], option("Tracking", "fast uses brightness alone.")
    ] = "accurate",
    channel: Annotated[
        int | None,
        option(
            "Tracking", "The one channel to follow, from 0.", min=0, metavar="N", show_default="all"
        ),
    ] = None,
    axes: Annotated[
        str | None,
        option(
            "Tracking",
            "The axes of a TIFF or .npy that does not name them, such as TCYX.",
            metavar="LETTERS",
        ),
    ] = None,
    output: Annotated[
        str | None,
        option(
            "Output",
            "A file for the rows. For several videos, a folder/ or a name with {name} in it.",
            "--output",
            "-o",
            metavar="OUT",
            show_default="standard output",
        ),
    ] = None,
    form: Annotated[
        Literal["csv", "mot"],
        option("Output", "mot is MOTChallenge's: from 1, and tracked targets only.", "--format"),
    ] = "csv",
    overlay: Annotated[
        str | None,
        option(
            "Output",
            "A video with the boxes drawn in: .mp4, .mov, .mkv, .webm, or a folder/.",
            metavar="OUT",
        ),
    ] = None,
    force: ForceOption = False,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Follow boxes through each VIDEO, writing their places as it goes."""
    if bool(typed) == bool(tables):
        raise typer.BadParameter("give the targets with either --box X,Y,W,H or --boxes FILE")
    if stop is not None and stop <= start:
        raise refusal(
            "stop", f"{stop} is not after --start {start}; it is the first frame left out"
        )
    boxes = [values.box(text) for text in typed or ()]
    plans = track_files.plan(
        sources, tables or [], output, overlay, ".txt" if form == "mot" else ".csv", force
    )
    choose_device(device, 0)  # a missing GPU is one error, not one for each video
    settings = Settings(
        boxes=io.Boxes(np.array(boxes), list(range(len(boxes)))),
        start=start,
        stop=stop,
        preset=preset,
        channel=channel,
        axes=axes,
        form=form,
        force=force,
        device=device,
    )
    succeeded = [_run(Job(files, settings)) for files in plans]
    if len(plans) > 1:
        print(f"Finished {sum(succeeded)} of {len(plans)} videos", file=sys.stderr)
    if not all(succeeded):
        raise typer.Exit(1)


def _run(job: Job) -> bool:
    try:
        job.run()
    except BrokenPipeError:  # as after `| head`, which Typer ends quietly
        raise
    except Interrupted:
        raise Interrupted(
            f"interrupted at frame {job.next_frame} of {job.files.source}{_kept(job)}"
        ) from None
    except Exception as error:  # the other videos go on
        message, source = errors.explain(error), str(job.files.source)
        errors.fail(f"{source}: " * (source not in message) + message + _kept(job))
        return False
    _report(job)
    return True


def _frames(job: Job) -> str:
    first, last = job.settings.start, job.next_frame - 1
    return f"frames {first} to {last}" if last > first else f"frame {first}"


def _kept(job: Job) -> str:
    if job.latest is None:
        return ""
    place = f"are in {job.files.rows}" if job.files.rows else "were written"
    return f"; the rows of {_frames(job)} {place}"


def _report(job: Job) -> None:
    assert job.latest is not None
    targets = counted(len(job.latest.ids), "target")
    lines = [
        f"Followed {targets} through {_frames(job)} of {job.files.source}"
        + (f", at {job.speed:,.1f} frames/s" if job.speed else ""),
        f"  in the last frame: {tally(job.latest)}",
    ]
    for label, path in ("Tracks", job.files.rows), ("Overlay", job.files.overlay):
        if path is not None:
            lines.append(f"{label} saved to {path}")
    print(*lines, sep="\n", file=sys.stderr)
