"""Read a folder of TIFF stacks: the pieces of a recording, or its time points."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tifffile import TiffFile

from gpuweyl.io import _tiff
from gpuweyl.io._tiff_reader import TiffFrames
from gpuweyl.io.frames import Frames
from gpuweyl.io.layout import Layout, describe
from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import Refused, Unreadable, explained


def is_stack(path: Path) -> bool:
    with explained(path, 0), TiffFile(path) as tiff:
        return _tiff.is_stack(tiff)


class TiffFolderFrames(Frames):
    """The frames of all files, end to end. One file is open at a time."""

    def __init__(
        self, path: Path, resources: ExitStack, files: list[Path], axes: str | None
    ) -> None:
        super().__init__(path, resources)
        self.files, self._axes = files, axes
        self._held = resources.enter_context(ExitStack())
        self._current: TiffFrames | None = None
        first = self._open(0)
        if set(first.files) != {files[0]}:
            raise Refused(f"holds one stack in several files; give {files[0]} to read all of it")
        if (
            len(first) > 1
            and first.stored_axes.lstrip("C")[0] == "Z"
            and "Z" not in first.layout.axes
            and not axes
        ):
            flat = first.stored_axes.replace("Z", "T")
            raise Refused(
                f"holds files with slices, which may be depth or time; give --axes "
                f"{first.stored_axes} if each is a volume, or {flat} if each is part of a recording"
            )
        self.dtype, self.bits, self._starts = first.dtype, first.bits, [0]
        self.has_alpha = first.has_alpha
        for number, file in enumerate(files):
            piece = self._open(number)
            if _kind(piece) != _kind(first):
                raise Unreadable(
                    f"{file} (frame {self._starts[-1]}) is {_kind(piece)}, "
                    f"but {files[0].name} is {_kind(first)}"
                )
            self._starts.append(self._starts[-1] + len(piece))
        usual = first.layout.usual()
        self.layout = Layout(usual.axes, (self._starts[-1], *usual.shape[1:]))
        if len(self) == len(files):
            self.names = [file.name for file in files]

    def _read(self, indices: Sequence[int]) -> Pixels:
        pieces = []
        for after, group in itertools.groupby(
            indices, lambda index: bisect.bisect(self._starts, index)
        ):
            start = self._starts[after - 1]
            pieces.append(self._open(after - 1).take(index - start for index in group))
        return np.concatenate(pieces)

    def _open(self, number: int) -> TiffFrames:
        file = self.files[number]
        if self._current is None or self._current.path != file:
            self._held.close()
            self._current = None
            with explained(file):
                self._current = TiffFrames(file, self._held, self._axes)
        return self._current


def _kind(frames: Frames) -> str:
    return f"{describe(frames.layout.spatial, frames.layout.channels)}, {frames.dtype}"
