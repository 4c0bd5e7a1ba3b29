"""`gpuweyl inspect`: its options, what it prints, and its exit status."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

import gpuweyl as gw
from gpuweyl import io
from gpuweyl._kernels.comparison.pixels import MOST_JITTER
from gpuweyl.cli import inspect_files, outputs
from gpuweyl.cli.devices import DeviceOption, ThreadsOption
from gpuweyl.cli.inspect_job import Job
from gpuweyl.cli.options import given, option, refusal
from gpuweyl.cli.progress import Interrupted, metered
from gpuweyl.inspection.inspector import MIN_AREA
from gpuweyl.io.reports import Record, earlier_report
from gpuweyl.plot.clusters_labels import counted

# Errors have 1 and 2, as in every command.
_DEFECTIVE, _UNCHECKED = 3, 4


class InspectCommand(TyperCommand):
    """Keeps the words in their order, which shows whether a shell has expanded the masters."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["words"] = list(args)
        return super().parse_args(ctx, args)


def inspect(
    context: typer.Context,
    tests: Annotated[
        list[str],
        typer.Argument(metavar="TESTS...", help="Pictures of the parts, or folders of them."),
    ],
    good: Annotated[
        list[str],
        option(
            "Masters",
            "A picture of a good part, a folder of them, or a pattern in quotes. Repeat it for "
            "more: several teach how much good parts vary.",
            "--master",
            "-m",
            metavar="GOOD",
        ),
    ],
    folder: Annotated[
        Path,
        option("Output", "A folder for JSON, CSV and pictures.", "--report", metavar="DIR"),
    ],
    force: Annotated[bool, option("Output", "Replace an earlier report.", "--force", "-f")] = False,
    ignore: Annotated[
        Path | None,
        option(
            "Masters",
            "A picture of the first master's size, white where nothing is to be checked.",
            metavar="MASK",
        ),
    ] = None,
    min_area: Annotated[
        int | None,
        option(
            "Check",
            "The fewest pixels that make a defect.",
            min=1,
            metavar="N",
            show_default=str(MIN_AREA),
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        option(
            "Check",
            "The least deviation that counts, in the parts' grey levels.",
            metavar="LEVELS",
            show_default="from each part",
        ),
    ] = None,
    jitter: Annotated[
        int | None,
        option(
            "Check",
            "How far an edge may stray.",
            min=0,
            max=MOST_JITTER,
            metavar="PIXELS",
            show_default="2",
        ),
    ] = None,
    method: Annotated[
        Literal["tolerant", "difference"],
        option("Check", "difference is the plain absolute difference, and needs --threshold."),
    ] = "tolerant",
    no_align: Annotated[
        bool, option("Check", "Compare the pictures as they lie.", "--no-align")
    ] = False,
    min_coverage: Annotated[
        float | None,
        option(
            "Check",
            "The share of the master that must be in view, from 0 to 1.",
            metavar="SHARE",
            show_default="0.8",
        ),
    ] = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Compare each part in TESTS with good ones, and report its defects.

    The exit status is 0 if all passed, 3 if some have defects, and 4 if some could not be checked.
    """
    _check_numbers(threshold, min_coverage, plain=method == "difference")
    options = given(
        method=method,
        align=not no_align,
        min_area=min_area,
        threshold=threshold,
        jitter=jitter,
        min_coverage=min_coverage,
    )
    inspect_files.require_clear_split(context.meta["words"], tests)
    mask = [] if ignore is None else [ignore]
    masters = inspect_files.masters(good, mask)
    if method == "difference" and (threshold is None or jitter or len(masters) > 1):
        raise refusal(
            "method",
            "difference needs a --threshold and a single master, and allows for no --jitter",
        )
    parts = inspect_files.parts(tests, masters + mask)
    outputs.check_folder("report", folder, masters + mask + parts)
    earlier_report(folder, force)

    report = None
    try:
        with metered(folder, quiet=True):  # each part's line shows the progress
            against = masters[0] if len(masters) == 1 else counted(len(masters), "master")
            job = Job(masters, parts, ignore, options, device)
            print(f"Checking {counted(len(parts), 'part')} against {against}", flush=True)
            details = {
                "version": gw.__version__,
                "masters": list(map(str, masters)),
                "ignore": ignore and str(ignore),
                "options": options,
                "device": job.device,
            }
            with io.write_report(folder, parts, details=details, overwrite=force) as report:
                job.run(report, _tell)
    except Interrupted:
        kept = "no report was written" if report is None else f"{folder} has what was checked"
        raise Interrupted(f"interrupted; {kept}") from None

    counts = report.summary
    print("{passed:,} passed, {defective:,} defective, {unchecked:,} unchecked".format(**counts))
    print(f"Report saved to {folder}")
    if counts["passed"] < len(parts):
        raise typer.Exit(_UNCHECKED if counts["unchecked"] else _DEFECTIVE)


def _check_numbers(threshold: float | None, min_coverage: float | None, *, plain: bool) -> None:
    if threshold is not None and not (0 < threshold < math.inf or (plain and threshold == 0)):
        raise refusal("threshold", f"{threshold:g} is not a number of grey levels above 0")
    if min_coverage is not None and not 0 <= min_coverage <= 1:
        raise refusal("min_coverage", f"{min_coverage:g} is not a share from 0 to 1, such as 0.8")


def _tell(part: Record) -> None:
    found = counted(len(part["defects"]), "defect") if part["defects"] else None
    remark = "; ".join(filter(None, (found, part["problem"])))
    print(f"  {part['status']:<11}{part['file']}{f': {remark}' if remark else ''}", flush=True)
