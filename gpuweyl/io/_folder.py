"""Stacks as folders with a picture for each frame."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np

from gpuweyl.io._lossless import as_png
from gpuweyl.io.frames import Frames
from gpuweyl.io.images import read_picture
from gpuweyl.io.layout import Layout, describe
from gpuweyl.io.picture import Picture, Pixels
from gpuweyl.io.refusals import Refused, Unreadable

TIFF_SUFFIXES = (".tif", ".tiff")
_PNM_SUFFIXES = (".pgm", ".ppm", ".pbm", ".pnm")
SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", *_PNM_SUFFIXES)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10, whatever the case."""
    pieces = re.split(r"(\d+)", path.stem.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path.name


def pictures_in(folder: Path) -> list[Path]:
    if not (files := sorted(filter(is_picture, folder.iterdir()), key=natural_key)):
        raise Refused("holds no PNG, JPEG, TIFF, BMP, GIF, WebP or PNM files")
    return files


class PictureFrames(Frames):
    """The pictures of a folder, or a single one."""

    def __init__(self, path: Path, resources: ExitStack, files: list[Path]) -> None:
        super().__init__(path, resources)
        self.files = files
        self.names = [file.name for file in self.files]
        first = self._picture(0)
        self.dtype, self.bits, self._first = first.pixels.dtype, first.bits, _kind(first)
        self.mask = first.mask
        self.layout = Layout(
            "TYXS"[: first.pixels.ndim + 1], (len(self.files), *first.pixels.shape)
        )

    def _read(self, indices: Sequence[int]) -> Pixels:
        frames = np.empty((len(indices), *self.shape[1:]), self.dtype)
        for frame, index in zip(frames, indices, strict=True):
            picture = self._picture(index)
            if _kind(picture) != self._first:
                raise Unreadable(
                    f"{self.files[index]} (frame {index}) is {_kind(picture)}, "
                    f"but {self.files[0].name} is {self._first}"
                )
            frame[...] = picture.pixels
        return frames

    def _picture(self, index: int) -> Picture:
        try:
            return read_picture(self.files[index])
        except ValueError as error:
            raise Unreadable(f"frame {index}: {error}") from None


def _kind(picture: Picture) -> str:
    colour = "colour" if picture.pixels.ndim == 3 else "grey"
    return f"{describe(picture.pixels.shape[:2])}, {picture.depth} {colour}"


@contextmanager
def writer(path: Path, like: Frames, layout: Layout) -> Iterator[Callable[[int, Pixels], None]]:
    import tifffile

    from gpuweyl.io._tiff_writer import resolution

    names, layout, tags = _names(like), layout.usual(), resolution(like)
    photometric = "rgb" if layout.is_colour else "minisblack"

    def write(index: int, frame: Pixels) -> None:
        stored, data = np.ascontiguousarray(layout.to_stored(frame)[0]), BytesIO()
        if names[index].lower().endswith(TIFF_SUFFIXES):
            metadata = {"axes": layout.axes[1:]}
            tifffile.imwrite(data, stored, photometric=photometric, metadata=metadata, **tags)
        else:
            data.write(as_png(stored))
        (path / names[index]).write_bytes(data.getvalue())

    path.mkdir()
    yield write


def _names(like: Frames) -> list[str]:
    """The source's names. Formats that would lose something become PNG, or TIFF if they must."""
    if like.names is None:
        return [f"frame{index:0{len(str(len(like) - 1))}}.tif" for index in range(len(like))]
    kept = (*TIFF_SUFFIXES, ".png") if like.dtype.char in "BH" else TIFF_SUFFIXES
    suffix = ".png" if ".png" in kept else ".tif"
    names = [
        name if name.lower().endswith(kept) else Path(name).stem + suffix for name in like.names
    ]
    if len({name.casefold() for name in names}) < len(set(like.names)):  # a.jpg beside a.png
        return [name + suffix for name in like.names]
    return names
