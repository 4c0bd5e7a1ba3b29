"""Name each video's files for `gpuweyl track`, and check them before any is written."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gpuweyl.cli import outputs
from gpuweyl.cli.options import refusal
from gpuweyl.io._folder import SUFFIXES as PICTURE_SUFFIXES
from gpuweyl.io.staging import require_replaceable

_OVERLAY_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm")
_FRAME_SUFFIXES = (*_OVERLAY_SUFFIXES, *PICTURE_SUFFIXES, ".avi", ".btf", ".npy")


@dataclass(frozen=True)
class Files:
    source: Path
    boxes: Path | None
    rows: Path | None  # None for standard output
    overlay: Path | None

    @property
    def outputs(self) -> dict[str, Path]:
        named = {"output": self.rows, "overlay": self.overlay}
        return {keyword: path for keyword, path in named.items() if path is not None}


def plan(
    sources: list[Path],
    tables: list[str],
    rows: str | None,
    overlay: str | None,
    suffix: str,
    force: bool,
) -> list[Files]:
    if len(tables) not in (0, 1, len(sources)):
        raise refusal("boxes", f"give it once, or once for each video, not {len(tables)} times")
    rows = None if rows == "-" else rows
    if len(sources) > 1 and not rows:
        raise refusal(
            "output", "several videos need an output each; give a folder, as in -o tracks/"
        )
    plans = [
        Files(
            source,
            _filled("boxes", tables[index % len(tables)], source) if tables else None,
            _output("output", rows, source, suffix),
            _output("overlay", overlay, source, ".mp4"),
        )
        for index, source in enumerate(sources)
    ]
    _check(plans, force)
    return plans


def _output(keyword: str, pattern: str | None, source: Path, suffix: str) -> Path | None:
    if not pattern:
        return None
    path = _filled(keyword, pattern, source)
    if pattern.endswith(("/", os.sep)) or path.is_dir():
        return path / (_fields(source)["name"] + suffix)
    return path


def _fields(source: Path) -> dict[str, str]:
    whole = Path(os.path.abspath(source))
    return {
        "name": whole.name if whole.is_dir() else whole.stem,
        "parent": whole.parent.name,
        "dir": str(whole.parent if source.name in ("", "..") else source.parent),
    }


def _filled(keyword: str, pattern: str, source: Path) -> Path:
    fields = _fields(source)

    def fill(found: re.Match[str]) -> str:
        if found[1] not in fields:
            raise refusal(keyword, f"{found[0]} is none of {{name}}, {{parent}} and {{dir}}")
        return fields[found[1]]

    return Path(pattern if os.path.exists(pattern) else re.sub(r"\{(\w*)\}", fill, pattern))


def _check(plans: list[Files], force: bool) -> None:
    named = (path for files in plans for path in (files.source, files.boxes))
    inputs = list({path for path in named if path is not None and path.exists()})
    taken: outputs.Taken = {}
    apart = "give a folder/, or tell them apart with {name} or {parent}"
    for files in plans:
        for keyword, path in files.outputs.items():
            outputs.check_writable(keyword, path, inputs, new_folder=True)
            remedy = apart if len(plans) > 1 else "choose another name"
            outputs.claim(taken, keyword, path, str(files.source), remedy)
            if keyword == "overlay" and path.suffix.lower() not in _OVERLAY_SUFFIXES:
                endings = ", ".join(_OVERLAY_SUFFIXES)
                raise refusal(keyword, f"{path} must end in one of {endings}, or in / for a folder")
            if keyword == "output" and path.suffix.lower() in _FRAME_SUFFIXES:
                remedy = "end it in .csv, and give a video to --overlay"
                raise refusal(keyword, f"{path} would hold rows of text; {remedy}")
    for files in plans:
        for path in files.outputs.values():
            require_replaceable(path, force)
