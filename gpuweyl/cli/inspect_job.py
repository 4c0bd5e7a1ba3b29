"""Carry out `gpuweyl inspect`: a thread reads, one checks, and one paints and writes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import gpuweyl as gw
from gpuweyl import io
from gpuweyl._backend import streams
from gpuweyl.cli.devices import DeviceChoice, choose_device, moved
from gpuweyl.cli.errors import explain
from gpuweyl.cli.masks import read_mask
from gpuweyl.io.picture import Pixels
from gpuweyl.io.reports import Record, Report
from gpuweyl.plot.defects_sheet import paint


class Job:
    """Reads and prepares the masters when it is made, so that a bad one leaves no report."""

    def __init__(
        self,
        masters: Sequence[Path],
        parts: Sequence[Path],
        mask: Path | None,
        options: dict[str, Any],
        device: DeviceChoice,
    ) -> None:
        pictures = [io.read_picture(path) for path in masters]
        if not all(picture.has_colour() for picture in pictures):
            pictures = [picture.grey() for picture in pictures]
        self._parts, ignored = parts, _ignored(pictures[0], mask)
        self._required_depth = pictures[0].depth if options["method"] == "difference" else None
        self.device = choose_device(device, pictures[0].pixels.size * len(parts))
        try:
            self._inspector = gw.Inspector(
                [moved(picture.pixels, self.device) for picture in pictures],
                ignore=moved(ignored, self.device),
                **options,
            )
        except ValueError as error:
            named = re.sub(r"masters\[(\d+)]", lambda i: str(masters[int(i[1])]), str(error))
            raise ValueError(named) from None

    def run(self, report: Report, tell: Callable[[Record], None]) -> None:
        # Ctrl-C never lands in the writer's thread, so it cannot cut a part's entry short.
        def write(result: tuple[Path, Pixels | str, gw.Defects | str]) -> None:
            path, part, outcome = result
            sheet = None if isinstance(outcome, str) else paint(part, outcome, str(path))
            tell(report.add(outcome, sheet))

        with (
            closing(streams.prefetched(map(self._read, self._parts))) as parts,
            streams.in_background(write) as send,
        ):
            for path, part in zip(self._parts, parts, strict=True):
                send((path, part, part if isinstance(part, str) else self._check(part)))

    def _read(self, path: Path) -> Pixels | str:
        """The part, or why it cannot be used."""
        try:
            picture = io.read_picture(path)
        except OSError as error:
            return f"the file cannot be read: {error.strerror or error}"
        except Exception as error:  # the other parts go on
            return re.sub(f"^{re.escape(str(path))}(?= )", "the file", explain(error))
        if self._required_depth not in (None, picture.depth):
            return (
                f"it is {picture.depth} but the master is {self._required_depth}, and --method "
                "difference compares their values; use --method tolerant"
            )
        return picture.pixels

    def _check(self, part: Pixels) -> gw.Defects | str:
        try:
            return self._inspector.check(moved(part, self.device))
        except Exception as error:
            return re.sub("^test ", "it ", explain(error))


def _ignored(master: io.Picture, mask: Path | None) -> Pixels | None:
    """Where the master is transparent, or the mask is bright and opaque."""
    shape = master.pixels.shape[:2]
    ignored = np.zeros(shape, bool) if master.mask is None else ~master.mask
    if mask is not None:
        ignored |= read_mask(mask, shape, "the first master")
    if ignored.all():
        raise ValueError(
            "nothing is left to check: every pixel of the master is transparent, or white in "
            "the mask; make the mask white only where it is to be ignored"
        )
    return ignored if ignored.any() else None
