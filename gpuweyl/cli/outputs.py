"""Check the files that a command will write, before it does its work."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gpuweyl._backend.extras import needing_extra
from gpuweyl.cli.options import flag, refusal
from gpuweyl.io.staging import require_replaceable, staged, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Taken = dict[object, str]  # who writes each file, by every mark that identifies it

_PLOT_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".pdf", ".svg")


def check(
    named: Mapping[str, Path | None],
    inputs: Iterable[Path | None],
    force: bool,
    *,
    folder: str | None = None,
) -> None:
    """`named` has the outputs by their options' keywords. That of `folder` is not a file."""
    sources = [path for path in inputs if path is not None and path.exists()]
    paths = {keyword: path for keyword, path in named.items() if path is not None}
    taken: Taken = {}
    for keyword, path in paths.items():
        (check_folder if keyword == folder else check_writable)(keyword, path, sources)
        if keyword == "plot":
            _check_plot(path)
        claim(taken, keyword, path)
    for path in paths.values():
        require_replaceable(path, force)


def claim(
    taken: Taken, keyword: str, path: Path, owner: str = "", remedy: str = "choose another name"
) -> None:
    """Refuse an output that is another one, or lies in it."""
    # Many disks ignore case, and a file may have several names.
    marks: list[object] = [real := os.path.realpath(path).casefold()]
    if path.exists() and (found := path.stat()).st_ino:
        marks.append((found.st_dev, found.st_ino))
    if other := next((taken[mark] for mark in marks if mark in taken), None):
        raise refusal(keyword, f"{path} is also {other}; {remedy}")
    if other := taken.get(os.path.dirname(real)):
        raise refusal(keyword, f"{path} is inside {other}; {remedy}")
    taken |= dict.fromkeys(marks, f"the {flag(keyword)}{owner and f' of {owner}'}")


def check_writable(
    keyword: str, path: Path, inputs: Iterable[Path], *, new_folder: bool = False
) -> None:
    """With `new_folder`, the caller will make the file's folder if only that one is missing."""
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise refusal(keyword, f"{path} is a folder; give a file name")
    if path.exists() and any(map(path.samefile, inputs)):
        raise refusal(keyword, f"{path} is one of the inputs; choose another name")
    _check_access(keyword, path, folder.parent if new_folder and not folder.exists() else folder)


def check_folder(keyword: str, path: Path, inputs: Iterable[Path]) -> None:
    real = Path(os.path.realpath(path))
    # An input that is a link lies in one folder, and its contents perhaps in another.
    places = (Path(os.path.realpath(p)) for source in inputs for p in (source, source.parent))
    if path.exists() and not path.is_dir():
        raise refusal(keyword, f"{path} is a file; give the folder another name")
    if path.exists() and any(place.is_relative_to(real) for place in places):
        raise refusal(keyword, f"{path} is or holds one of the inputs; choose another name")
    if real == Path.cwd():
        raise refusal(keyword, f"{path} is the current folder; give a new one")
    _check_access(keyword, path, real.parent)


def _check_access(keyword: str, path: Path, folder: Path) -> None:
    if not folder.is_dir():
        raise refusal(keyword, f"{path} is in a folder that does not exist")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise refusal(keyword, f"{path} cannot be written: permission denied")


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise refusal("plot", f"{path} must end in one of {', '.join(_PLOT_SUFFIXES)}")
    with needing_extra("--plot"):
        importlib.import_module("matplotlib")


def save_plot(figure: Figure, path: Path, force: bool) -> None:
    with staged(path, overwrite=force) as draft, writing(path):
        figure.savefig(draft)
