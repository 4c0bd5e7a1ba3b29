"""Stacks in NumPy's .npy format."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from numpy.lib import format as npy

from gpuweyl.io._raw import RawArray
from gpuweyl.io.frames import Frames
from gpuweyl.io.layout import Layout
from gpuweyl.io.picture import Pixels, Refused


class NpyFrames(Frames):
    def __init__(self, path: Path, resources: ExitStack, axes: str | None) -> None:
        super().__init__(path, resources)
        file = resources.enter_context(path.open("rb"))
        old = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise Refused(f"has dtype {dtype}; save booleans, integers or floats")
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
    if layout.time > layout.axes.index("Y"):
        layout = layout.usual()
    header = {"descr": like.dtype.str, "fortran_order": False, "shape": layout.shape}
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        yield RawArray(file, file.tell(), layout, like.dtype).write
