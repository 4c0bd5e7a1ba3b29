"""Turn the names given to `gpuweyl inspect` into lists of masters and of parts."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpuweyl.cli.options import refusal
from gpuweyl.io._folder import is_picture, natural_key, pictures_in
from gpuweyl.io.refusals import Refused


def masters(names: Sequence[str], others: Iterable[Path]) -> list[Path]:
    files = _expanded("master", names, others)
    if missing := next((file for file in files if not file.exists()), None):
        raise refusal("master", f"{missing} does not exist, and matches no picture")
    return files


def parts(names: Sequence[str], others: Iterable[Path]) -> list[Path]:
    """A missing file stays, so that it is reported."""
    return _expanded("TESTS", names, others)


def _expanded(keyword: str, names: Sequence[str], others: Iterable[Path]) -> list[Path]:
    """Each file once. Folders and patterns leave out `others`."""
    left_out = {os.path.realpath(path) for path in others}
    files: dict[str, Path] = {}
    for name in names:
        if not name:  # an unset shell variable, which Path would take for the current folder
            raise refusal(keyword, "a name is empty")
        path = Path(name)
        try:
            found = pictures_in(path) if path.is_dir() else [] if path.exists() else _matches(name)
        except Refused as error:
            raise refusal(keyword, f"{name} {error}") from None
        kept = [file for file in found if os.path.realpath(file) not in left_out]
        if found and not kept:
            raise refusal(keyword, f"{name} holds only masters or the mask")
        for file in kept or [path]:
            files.setdefault(os.path.abspath(file), file)
    return list(files.values())


def _matches(pattern: str) -> list[Path]:
    """Folders that exist are taken as they are named, although `lot [2]` is also a pattern."""
    path = Path(os.path.expanduser(pattern))
    root = next(filter(os.path.isdir, path.parents), Path())
    names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    found = (root / name for name in names)
    return sorted(filter(is_picture, found), key=lambda file: (file.parent, natural_key(file)))


def require_clear_split(words: Sequence[str], tests: Sequence[str]) -> None:
    """Refuse a command line on which a shell may have expanded a pattern of masters.

    `--master good/*.png parts/*.png` arrives as one master and many parts. To guess the split
    could make a master of a defective part, so the user is asked to show it.
    """
    for index, word in enumerate(words[:-2]):
        master, following = words[index + 1 : index + 3]
        if word not in ("--master", "-m") or following not in tests or following == master:
            continue
        if not os.path.exists(master) or os.path.isdir(master) != os.path.isdir(following):
            continue
        parts_came_first = following != tests[0] and tests[0] in words[:index]
        if parts_came_first or _continues(master, following, tests):
            raise refusal(
                "master",
                f"it is not clear whether {following} is a master like {master}, or a part to "
                "check. For several masters, give their folder, put their pattern in quotes or "
                "repeat --master. For one, write --report DIR between it and the parts",
            )


def _continues(master: str, following: str, tests: Sequence[str]) -> bool:
    """Whether the name after the master's is more like it than some other part's is."""
    if len(tests) == 1:
        return False
    folder, words = _traits(master)
    traits = [_traits(test) for test in (following, *tests)]
    if traits[0][0] != folder and all(other == traits[0][0] for other, _ in traits):
        return False  # the parts have a folder of their own
    likeness = [
        (
            other == folder,
            bool(words) and own[:1] == words[:1],
            bool(words) and own[-1:] == words[-1:],
        )
        for other, own in traits
    ]
    numbered = traits[0] == (folder, words)  # as in 01.png and 02.png
    return numbered or any(shared[0] and not all(shared) for shared in zip(*likeness, strict=True))


def _traits(name: str) -> tuple[Path, list[str]]:
    """The folder, and the words of the name without its numbers and its ending."""
    path = Path(os.path.abspath(name))
    return path.parent, re.findall(r"[^\W\d_]+", path.stem)
