"""Frames of an uncompressed array somewhere in a file.

These use plain reads and writes, because the pages of a memory map count as resident memory, and
a file that is cut short or a disk that fills up under a map kills the process.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from gpuweyl.io.layout import Layout
from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import CutShort

_SHORTEST_RUN = 64  # values; shorter runs are not worth a call each
_SLAB_VALUES = 2**22


@dataclass(frozen=True)
class RawArray:
    file: IO[bytes]
    offset: int
    layout: Layout
    dtype: np.dtype[Any]

    def require_whole(self) -> None:
        runs, length = self.layout.runs
        present = (self.file.seek(0, os.SEEK_END) - self.offset) // (length * self.dtype.itemsize)
        if present < runs * self.layout.count:
            raise CutShort(max(0, present - (runs - 1) * self.layout.count))

    def read(self, indices: Sequence[int]) -> Pixels:
        (runs, length), count = self.layout.runs, self.layout.count
        stored = np.empty((runs, len(indices), length), self.dtype)
        if runs > 1 and length < _SHORTEST_RUN:  # time is about the fastest axis: sift the file
            step = max(1, _SLAB_VALUES // (count * length))
            for run in range(0, runs, step):
                slab = np.empty((min(step, runs - run), count, length), self.dtype)
                self._fill(slab, run, 0)
                stored[run : run + step] = slab[:, indices]
        elif list(indices) == list(range(indices[0], indices[0] + len(indices))):
            for run in range(runs):
                self._fill(stored[run], run, indices[0])
        else:
            for run, place in np.ndindex(runs, len(indices)):
                self._fill(stored[run, place], run, indices[place])
        return self.layout.to_frames(stored.astype(self.dtype.newbyteorder("="), copy=False))

    def write(self, index: int, frame: Pixels) -> None:
        stored = np.ascontiguousarray(self.layout.to_stored(frame), self.dtype)
        for run, values in enumerate(stored.reshape(self.layout.runs)):
            self._seek(run, index)
            self.file.write(values.data)

    def _fill(self, values: Pixels, run: int, index: int) -> None:
        self._seek(run, index)
        if self.file.readinto(values.data) != values.nbytes:  # type: ignore[attr-defined]
            raise CutShort(index)

    def _seek(self, run: int, index: int) -> None:
        values = (run * self.layout.count + index) * self.layout.runs[1]
        self.file.seek(self.offset + values * self.dtype.itemsize)
