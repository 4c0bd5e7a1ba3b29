"""Make an output appear only when it is whole, and its errors name it."""

from __future__ import annotations

import errno
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from gpuweyl._backend.extras import needing_extra
from gpuweyl.io._folder import is_picture

Writer = TypeVar("Writer")

_CLUTTER = (".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def staged(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """A hidden place for a file or folder, which becomes `path` if the block succeeds."""
    require_replaceable(path, overwrite)
    target = Path(os.path.realpath(path))  # a link stays, and what it points to is replaced
    with writing(path):
        hidden = tempfile.TemporaryDirectory(".partial", ".gpuweyl-", target.parent)
    with hidden:
        draft = Path(hidden.name, Path(os.path.abspath(path)).name)
        yield draft
        require_replaceable(path, overwrite)
        old = draft.with_name(".old" if draft.name != ".old" else ".older")
        with writing(path):
            try:
                if draft.is_dir() and target.is_dir():
                    target.rename(old)
                draft.replace(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)


def require_replaceable(path: Path, overwrite: bool) -> None:
    """An empty folder is always free. One with more than pictures in it never is."""
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if entry.name not in _CLUTTER]
        if other := next((entry for entry in entries if not is_picture(entry)), None):
            reason = f"holds {other.name}, which is no frame; choose a new or empty folder"
            raise FileExistsError(errno.EEXIST, reason, str(path))
        if not entries:
            return
    elif path.exists() and not path.is_file():
        raise FileExistsError(errno.EEXIST, "is not an ordinary file", str(path))
    if path.exists() and not overwrite:
        reason = "exists already; replace it with --force (overwrite=True in Python)"
        raise FileExistsError(errno.EEXIST, reason, str(path))


@contextmanager
def writing(path: Path, frame: int | None = None) -> Iterator[None]:
    """Make the system's errors name the output and the frame, instead of a hidden file."""
    try:
        with needing_extra(f"writing {path}"):
            yield
    except OSError as error:
        if error.filename == str(path):
            raise
        place = "" if frame is None else f" at frame {frame}"
        raise OSError(error.errno, f"{error.strerror or error}{place}", str(path)) from error


@contextmanager
def finishing(
    path: Path, writer: AbstractContextManager[Writer], count: int | None = None
) -> Iterator[Writer]:
    """Open a writer of `count` frames, and let it finish however the block ends."""
    opened = ExitStack()
    with writing(path, count and 0):
        entered = opened.enter_context(writer)
    try:
        yield entered
    except BaseException:
        with suppress(Exception):  # closing fails again on a full disk
            opened.close()
        raise
    with writing(path, count and count - 1):
        opened.close()


def print_rows(rows: str, frame: int | None = None) -> None:
    with writing(Path("standard output"), frame):
        sys.stdout.write(rows)
        sys.stdout.flush()
