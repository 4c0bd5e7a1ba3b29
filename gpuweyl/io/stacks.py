"""Read and write stacks of frames, a few at a time."""

from __future__ import annotations

import errno
import importlib
import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from gpuweyl._backend.extras import needing_extra
from gpuweyl.io import _folder, _npy
from gpuweyl.io.frames import Frames
from gpuweyl.io.images import TIFF_SIGNATURES
from gpuweyl.io.layout import Shape
from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import Refused, explained
from gpuweyl.io.staging import finishing, staged, writing

_WRITERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf"), "_tiff_writer"),
    ".npy": "_npy",
    **dict.fromkeys((".mkv", ".avi", ".mp4", ".mov", ".webm"), "_video_writer"),
}


def read_frames(path: str | os.PathLike[str], *, axes: str | None = None) -> Frames:
    """Open a TIFF stack, a folder of pictures, a video or an .npy file, without loading it.

    Parameters
    ----------
    path
        A local file or folder. A folder's pictures are sorted naturally: 2 comes before 10.
        TIFF stacks in a folder are joined end to end.
    axes
        For TIFF and .npy files, a letter of TZCYXS for each stored axis, such as "TCYX", where the
        file does not name them or names them wrongly.

    Returns
    -------
    Frames
        A sequence of `([D,] H, W[, C])` arrays in the file's dtype, with `.chunks(size)`.
        Iterating and `.stream(start, stop)` begin at once. A video's length, shape and indexing
        cost one pass of decoding, when first used, because headers often miscount frames.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        Now or when a frame is read, if the file is damaged or its frames differ in size or type.
    """
    path = Path(path)
    with explained(path), ExitStack() as guard:
        frames = _open(path, guard.enter_context(ExitStack()), axes)
        guard.pop_all()
    return frames


def _open(path: Path, resources: ExitStack, axes: str | None) -> Frames:
    folder = path.is_dir()
    files = _folder.pictures_in(path) if folder else [path]
    if files[0].exists() and not files[0].is_file():
        raise Refused("is a pipe or a device; frames are read twice, so save them in a file")
    with files[0].open("rb") as file:
        signature = file.read(4)
    if folder:
        if signature in TIFF_SIGNATURES:
            from gpuweyl.io import _tiff_folder

            if axes or _tiff_folder.is_stack(files[0]):
                return _tiff_folder.TiffFolderFrames(path, resources, files, axes)
    elif not signature:
        raise Refused("is empty")
    elif signature in TIFF_SIGNATURES:
        from gpuweyl.io._tiff_reader import TiffFrames

        return TiffFrames(path, resources, axes)
    elif signature == _npy.SIGNATURE:
        return _npy.NpyFrames(path, resources, axes)
    if axes:
        raise Refused("is not a TIFF or .npy file, so its axes cannot be named")
    if folder or (path.suffix.lower() in _folder.SUFFIXES and signature != b"GIF8"):
        return _folder.PictureFrames(path, resources, files)
    from gpuweyl.io._video import VideoFrames

    return VideoFrames(path, resources)


def names_folder(path: str | os.PathLike[str]) -> bool:
    """Whether `write_frames` would make a folder. It raises for a format that it cannot write."""
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    if name.endswith(("/", os.sep)) or not suffix:
        return True
    if suffix in _WRITERS or os.path.isdir(name):
        return suffix not in _WRITERS
    raise ValueError(f"{name} must end in one of {', '.join(_WRITERS)}, or in / for a folder")


@contextmanager
def write_frames(
    path: str | os.PathLike[str],
    like: Frames,
    *,
    shape: Shape | None = None,
    overwrite: bool = False,
) -> Iterator[Callable[[Pixels], None]]:
    """Write a stack with the length, dtype, axes and metadata of one that is open.

    The `with` statement gives a function to call with each chunk, `(n, *frame)`, in order. The
    output appears when the block ends, and only if every frame was written.

    Parameters
    ----------
    path
        Its ending chooses the format: .tif, .tiff, .btf, .npy, lossless .mkv or .avi, lossy .mp4,
        .mov or .webm, or none for a folder. It is never one of the files of `like`.
    like
        From `read_frames`.
    shape
        The frames' spatial shape, if it is not that of `like`.
    overwrite
        Whether to replace an existing file, or a folder that holds only pictures.
    """
    folder = names_folder(path)
    path = Path(path)
    if path.exists() and (path.is_dir() != folder):
        raise ValueError(f"{path} is {'not ' * folder}a folder; choose another name")
    if path.exists() and any(map(path.samefile, (like.path, like.files[0].parent, *like.files))):
        raise ValueError(f"{path} is or holds the input; choose another name")
    kind = "_folder" if folder else _WRITERS[path.suffix.lower()]
    with needing_extra(f"writing {path}"):
        writer = importlib.import_module(f"gpuweyl.io.{kind}").writer
    layout = like.layout.resized(shape or like.layout.spatial)
    # Interpolation overshoots, and 12-bit values must stay so in their 16-bit dtype.
    narrow = like.dtype.kind == "u" and like.bits < 8 * like.dtype.itemsize
    written = 0

    def write(chunk: Pixels) -> None:
        nonlocal written
        if chunk.shape[1:] != layout.frame_shape or chunk.dtype != like.dtype:
            raise ValueError(
                f"chunk is {chunk.shape} {chunk.dtype}, but {path} takes frames of "
                f"{layout.frame_shape} {like.dtype}; pass them with a leading axis"
            )
        if written + len(chunk) > len(like):
            raise ValueError(f"{path} takes only {len(like)} frames")
        for frame in chunk:
            with writing(path, written):
                put(written, np.minimum(frame, 2**like.bits - 1) if narrow else frame)
            written += 1

    with staged(path, overwrite=overwrite) as draft, ExitStack() as opened:
        if kind in ("_tiff_writer", "_npy"):
            _require_room(path, draft.parent, math.prod(layout.shape) * like.dtype.itemsize)
        try:
            put = opened.enter_context(finishing(path, writer(draft, like, layout), len(like)))
        except Refused as error:
            raise ValueError(f"{path} {error}") from None
        yield write
        if written < len(like):
            raise ValueError(f"{path} got {written} of its {len(like)} frames, so it was not kept")


def _require_room(path: Path, folder: Path, size: int) -> None:
    disk = shutil.disk_usage(folder)
    if disk.total and disk.free < size:  # some network disks report no sizes
        reason = f"needs {size / 1e6:,.0f} MB, and its disk has {disk.free / 1e6:,.0f} MB free"
        raise OSError(errno.ENOSPC, reason, str(path))
