"""Read TIFF stacks: plain pages, ImageJ hyperstacks, OME, and what else tifffile gives axes."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from gpuweyl.io import _tiff
from gpuweyl.io._raw import RawArray
from gpuweyl.io.frames import Frames
from gpuweyl.io.layout import Layout, describe
from gpuweyl.io.picture import Picture, Pixels
from gpuweyl.io.refusals import CutShort, Refused, explained

_DESCRIPTION = 270
_WITH_AXES = {"imagej", "ome", "lsm", "mmstack", "stk", "fluoview", "scanimage", "sis", "nih"}


class TiffFrames(Frames):
    """Pictures come as `read_picture` gives them, and `converted` says if that changes them.

    Measurements come as stored: a microscope's palette is a way to view them, which a writer
    copies. So do arrays of booleans, and files whose axes the user names.

    `series` is None where the pages are simply the frames.
    """

    def __init__(self, path: Path, resources: ExitStack, axes: str | None) -> None:
        super().__init__(path, resources)
        self.tiff = tiff = resources.enter_context(TiffFile(path))
        if not tiff.pages:
            raise CutShort(0)
        _tiff.require_readable(tiff.pages.first)
        _require_whole(tiff)

        self.first = first = tiff.pages.first
        self._page: Callable[[int], TiffPage | TiffFrame | None]
        self.series = series = _only_series(tiff)
        if series is None:
            numbers = _frame_pages(tiff, path)
            self.first = first = tiff.pages[numbers[0]].aspage()
            self._page = lambda number: tiff.pages[numbers[number]]
            self.stored_axes, self.stored_shape = first.axes, first.shape
            if len(numbers) > 1:
                self.stored_axes, self.stored_shape = "I" + first.axes, (len(numbers), *first.shape)
        else:
            self._page = series.__getitem__
            self.stored_axes, self.stored_shape = series.axes, series.shape
            if series.is_multifile:
                self.files += {Path(page.parent.filehandle.path) for page in series if page}
        self.layout = (Layout.named if axes else Layout.guess)(
            axes or self.stored_axes, self.stored_shape
        )

        self.dtype, self.bits = np.dtype(first.dtype).newbyteorder("="), first.bitspersample
        self.has_alpha = not axes and first.extrasamples[-1:] not in (
            (),
            (EXTRASAMPLE.UNSPECIFIED,),
        )
        self.converted, self._array = not axes and self._needs_converting(), None
        if self.converted:
            picture = self._picture(0)
            pixels, self.bits, self.mask = picture.pixels, picture.bits, picture.mask
            self.layout = Layout("TYXS"[: pixels.ndim + 1], (len(self), *pixels.shape))
            self.dtype, self.has_alpha = pixels.dtype, False
        elif series is not None and not series.is_multifile and series.dataoffset is not None:
            file = resources.enter_context(path.open("rb"))
            dtype = self.dtype.newbyteorder(tiff.byteorder)
            self._array = RawArray(file, series.dataoffset, self.layout, dtype)
            self._array.require_whole()

    def _needs_converting(self) -> bool:
        first, series = self.first, self.series
        page_a_frame = math.prod(self.layout.frame_shape) == first.size and first.imagedepth == 1
        if first.flags & _WITH_AXES or not page_a_frame or (series and series.is_truncated):
            return False
        if len(self) == 1:
            return self.has_alpha or not _tiff.is_shown_as_stored(first)
        return not (_tiff.is_shown_as_stored(first) or (first.is_shaped and self.dtype == bool))

    def _picture(self, index: int) -> Picture:
        with explained(self.path, index):
            return _tiff.decode_page(self._whole_page(index, index).aspage(), all_bands=True)

    def _read(self, indices: Sequence[int]) -> Pixels:
        if self.converted:
            frames = np.empty((len(indices), *self.shape[1:]), self.dtype)
            for frame, index in zip(frames, indices, strict=True):
                pixels = self._picture(index).pixels  # whose palette may be of another kind
                if pixels.ndim > frame.ndim or pixels.dtype != frame.dtype:
                    raise Refused(f"changes its kind of palette at frame {index}; save it as RGB")
                np.atleast_3d(frame)[...] = np.atleast_3d(pixels)
            return frames
        if self._array is not None:
            return self._array.read(indices)
        (runs, length), size = self.layout.runs, self.first.size
        stored = np.empty((runs, len(indices), length), self.dtype)
        for run, place in np.ndindex(runs, len(indices)):
            page, skip = divmod((run * len(self) + indices[place]) * length, size)
            with explained(self.path, indices[place]):
                pages = range(page, page - (skip + length) // -size)
                values = np.concatenate([self._decode(number, indices[place]) for number in pages])
            stored[run, place] = values[skip : skip + length]
        return self.layout.to_frames(stored)

    def _whole_page(self, number: int, frame: int) -> TiffPage | TiffFrame:
        page = self._page(number)
        if page is None:
            raise Refused(f"lacks frame {frame}; it is cut short, or one of its files is missing")
        if not _tiff.has_data(page):
            raise CutShort(frame)
        return page

    def _decode(self, number: int, frame: int) -> Pixels:
        page = self._whole_page(number, frame)
        handle = page.parent.filehandle
        elsewhere = handle.closed  # another file of an OME set
        handle.open()
        with closing(handle) if elsewhere else nullcontext():
            return page.asarray(maxworkers=1).ravel()


def _require_whole(tiff: TiffFile) -> None:
    """tifffile takes what is left of a file for a shorter stack."""
    first, handle, listed = tiff.pages.first, tiff.filehandle, len(tiff.pages)
    handle.seek(tiff.pages.next_page_offset or 0)
    link = handle.read(tiff.tiff.offsetsize)
    # ScanImage links to a next page before it knows whether there will be one.
    ends = link == struct.pack(tiff.tiff.offsetformat, 0) or first.is_scanimage
    declared, per_frame = _declared_pages(tiff)
    present = listed
    if first.is_final and declared > listed:  # the other pages' tags follow all pixels, if any do
        room = (handle.size - first.dataoffsets[0]) // first.nbytes
        present = room if listed == 1 or room >= declared else listed
    if ends and present >= declared:
        if _lost_description(tiff):
            raise Refused(f"is cut short or damaged after its {listed} pages, in their description")
        return
    if present == listed:
        whole = False
        with suppress(Exception):
            whole = _tiff.has_data(tiff.pages[listed - 1])
        present -= not whole
    elif present >= declared:
        raise Refused(f"is cut short or damaged after its last frame, {declared // per_frame - 1}")
    if listed == 1 and declared == 1 and first.is_final:
        present = (handle.size - first.dataoffsets[0]) // first.nbytes
    raise CutShort(max(present, 0) // per_frame)


def _lost_description(tiff: TiffFile) -> bool:
    """tifffile skips a tag that is cut off. Without OME's, channels would pass for frames."""
    first, handle, form = tiff.pages.first, tiff.filehandle, tiff.tiff
    handle.seek(first.offset)
    (count,) = struct.unpack(form.tagnoformat, handle.read(form.tagnosize))
    entries = np.frombuffer(handle.read(count * form.tagsize), f"{form.byteorder}u2")
    return _DESCRIPTION in entries[:: form.tagsize // 2] and _DESCRIPTION not in first.tags


def _declared_pages(tiff: TiffFile) -> tuple[int, int]:
    """How many pages the first one announces for the stack, and for a frame."""
    first = tiff.pages.first
    if first.shaped_description and first.shaped_description.startswith("{"):
        shape = json.loads(first.shaped_description)["shape"]
        pages = max(1, math.prod(shape) // first.size)
        return pages, max(1, pages // max(1, shape[0]))
    if first.is_imagej and not first.is_ome and first.samplesperpixel in (1, 3):
        counts: dict[str, Any] = tiff.imagej_metadata or {}
        frames, slices = counts.get("frames", 1), counts.get("slices", 1)
        channels = counts.get("channels", 1) if first.samplesperpixel == 1 else 1
        return frames * slices * channels, channels * (slices if frames > 1 else 1)
    return 1, 1


def _only_series(tiff: TiffFile) -> TiffPageSeries | None:
    first = tiff.pages.first
    if not (first.flags & _WITH_AXES or _declared_pages(tiff)[0] > 1 or len(tiff.pages) == 1):
        return None
    series = [
        one
        for one in _tiff.series_of(tiff)
        if not one.keyframe.is_reduced and one.keyframe.imagewidth >= first.imagewidth
    ]
    if len(series) == 1 and (series[0].kind == "ome" or len(series[0]) >= len(tiff.pages)):
        return series[0]
    # A program that appends to a file a few frames at a time leaves a series for each few.
    appended = "TIQZ" if first.is_shaped else ""
    if all(
        one.axes.lstrip(appended) == first.axes
        and one.ndim <= first.ndim + 1
        and not one.is_truncated
        for one in series
    ):
        tiff.pages.useframes = False
        return None
    if len(series) == 1:
        return series[0]
    raise Refused(
        f"holds {len(series)} separate stacks; save the one you want as a file of its own"
    )


def _frame_pages(tiff: TiffFile, path: Path) -> list[int]:
    """The numbers of the pages that are not previews, all checked to be like the first."""
    with explained(path, 1):
        first, several = next(_tiff.full_pages(tiff), tiff.pages.first), _tiff.is_stack(tiff)
    numbers: list[int] = []
    for number in range(first.index, len(tiff.pages) if several else first.index + 1):
        with explained(path, len(numbers)):
            page = tiff.pages[number].aspage()
            if numbers and (page.is_reduced or page.is_mask):
                continue
            if not _tiff.has_data(page):
                raise CutShort(len(numbers))
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                raise Refused(
                    f"changes at frame {len(numbers)}, which is {_kind(page)}; "
                    f"frame 0 is {_kind(first)}"
                )
        numbers.append(number)
    return numbers


def _kind(page: TiffPage) -> str:
    return f"{describe((page.imagelength, page.imagewidth), page.samplesperpixel)}, {page.dtype}"
