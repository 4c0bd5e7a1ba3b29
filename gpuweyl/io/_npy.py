"""Arrays, pictures and stacks in NumPy's .npy format."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from gpuweyl.io._raw import RawArray
from gpuweyl.io.frames import Frames
from gpuweyl.io.layout import Layout, Shape
from gpuweyl.io.picture import Picture, Pixels, assemble
from gpuweyl.io.refusals import CutShort, Refused, explained, require_size

SIGNATURE = b"\x93NUM"


def _header(file: BinaryIO) -> tuple[Shape, bool, np.dtype[Any]]:
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise Refused(f"has dtype {dtype}; save booleans, integers or floats")
    return shape, fortran, dtype


def _whole(file: BinaryIO) -> Pixels:
    """NumPy would take the memory that the header asks for before it found the file too short."""
    shape, _, dtype = _header(file)
    require_size(*shape, 1, 1)
    start = file.tell()
    if file.seek(0, os.SEEK_END) - start < math.prod(shape) * dtype.itemsize:
        raise CutShort
    file.seek(0)
    return npy.read_array(file)


def read_array(path: str | os.PathLike[str]) -> Pixels:
    with explained(path), Path(path).open("rb") as file:
        return _whole(file)


def decode(file: BinaryIO, all_bands: bool) -> Picture:
    array = _whole(file)
    if array.ndim not in (2, 3) or not array.size:
        raise Refused(f"has shape {array.shape}; save one picture, (H, W) or (H, W, channels)")
    if not all_bands and array.shape[2:] not in ((), (1,), (3,)):
        raise Refused(f"has shape {array.shape}; save one picture, (H, W) or RGB (H, W, 3)")
    pixels = array.view(np.uint8) if array.dtype == bool else array
    return assemble(np.atleast_3d(pixels), None, 8 * pixels.itemsize, None)


class NpyFrames(Frames):
    def __init__(self, path: Path, resources: ExitStack, axes: str | None) -> None:
        super().__init__(path, resources)
        file = resources.enter_context(path.open("rb"))
        shape, fortran, dtype = _header(file)
        self.layout = stored = Layout.named(axes, shape) if axes else Layout.of_array(shape)
        self.dtype, self.bits = dtype.newbyteorder("="), 8 * dtype.itemsize
        if fortran:
            stored = Layout(stored.axes[::-1], stored.shape[::-1])
        self._array = RawArray(file, file.tell(), stored, dtype)
        self._array.require_whole()

    def _read(self, indices: Sequence[int]) -> Pixels:
        return self._array.read(indices)


@contextmanager
def writer(path: Path, like: Frames, layout: Layout) -> Iterator[Callable[[int, Pixels], None]]:
    # Planes of colour are a way to store a TIFF, and would not be known for colour again.
    if layout.time > layout.axes.index("Y") or (
        layout.is_colour and not isinstance(like, NpyFrames)
    ):
        layout = layout.usual()
    header = {"descr": like.dtype.str, "fortran_order": False, "shape": layout.shape}
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        yield RawArray(file, file.tell(), layout, like.dtype).write
