"""Read video as a stack, through PyAV."""

from __future__ import annotations

from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from gpuweyl._backend.threads import get_num_threads
from gpuweyl.io._video_decoder import as_fraction, decode, opened, rate_of
from gpuweyl.io.frames import Frame, Frames
from gpuweyl.io.layout import Layout, describe
from gpuweyl.io.picture import Pixels, upright
from gpuweyl.io.refusals import BadVideoSize, CutShort, Refused, Unreadable, explained

_MOST_THREADS = 8  # each holds a frame and its references
_ORIENTATIONS = (1, 8, 3, 6)  # EXIF's, for each number of quarter turns counter-clockwise
_PLANAR = ("yuv", "nv12", "nv21", "nv16", "nv24")


class VideoFrames(Frames):
    """Opening decodes one frame. `layout` and `stamps` decode all, as headers often miscount."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        super().__init__(path, resources)
        with opened(path) as container:
            stream, self.rate = container.streams.video[0], rate_of(container)
            self.time_base = as_fraction(stream.time_base or 1 / self.rate)
            seconds = (container.duration or 0) / av.time_base
            self._declared = stream.frames or round(seconds * self.rate) or None
            sized = stream.codec_context.width > 0  # FFmpeg forgets a size over its limit
        try:
            with closing(decode(path)) as frames:
                first = next(frames)
        except Unreadable:
            if sized:
                raise
            raise BadVideoSize from None
        depth = max(component.bits for component in first.format.components)
        grey = first.format.name.startswith(("gray", "ya", "mono"))
        self.bits = 8 if depth <= 8 else depth if grey and depth in (10, 12) else 16
        self._format, self._turns = array_format(grey, self.bits), round(first.rotation / 90)
        self._stored = first.height, first.width
        self._converter = VideoReformatter()  # kept, because setting one up outlasts a conversion
        pixels = self._pixels(first)
        self.dtype, self._frame_shape = pixels.dtype, pixels.shape
        self._frames, self._next = decode(path), 0
        resources.callback(lambda: self._frames.close())

    @cached_property
    def stamps(self) -> Sequence[int]:
        """The frames' times in units of `time_base`."""
        with explained(self.path):
            return array("q", (frame.pts or 0 for _, frame in self._numbered(0, 1)))

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return self._layout(len(self.stamps))

    @property
    def likely_count(self) -> int | None:
        return len(self) if "stamps" in vars(self) else self._declared

    @property
    def likely_layout(self) -> Layout:
        return self._layout(self.likely_count or 1)

    def __iter__(self) -> Iterator[Pixels]:
        with closing(self.stream()) as frames:
            yield from (np.ascontiguousarray(frame.pixels()) for frame in frames)

    def __repr__(self) -> str:
        return f"<Frames of {self.path}: about {self.likely_layout.shape} {self.dtype}>"

    def _layout(self, count: int) -> Layout:
        return Layout("TYXS"[: len(self._frame_shape) + 1], (count, *self._frame_shape))

    def _stream(self, start: int, stop: int | None) -> Generator[Frame, None, None]:
        threads = min(get_num_threads(), _MOST_THREADS)
        with explained(self.path), closing(self._numbered(start, threads)) as frames:
            for number, frame in frames:
                time = number / self.rate if frame.pts is None else frame.pts * self.time_base
                yield Frame(number, time, partial(self._pixels, frame), partial(self._luma, frame))
                if number + 1 == stop:
                    return

    def _numbered(
        self, start: int, threads: int
    ) -> Generator[tuple[int, av.VideoFrame], None, None]:
        with closing(decode(self.path, start, threads)) as frames:
            for number, frame in enumerate(frames, start):
                if (size := (frame.height, frame.width)) != self._stored:
                    new, old = describe(size), describe(self._stored)
                    raise Refused(f"changes at frame {number}, which is {new}; frame 0 is {old}")
                yield number, frame

    def _read(self, indices: Sequence[int]) -> Pixels:
        frames = np.empty((len(indices), *self._frame_shape), self.dtype)
        for place in np.argsort(indices):
            if indices[place] < self._next:
                self._frames.close()
                self._frames, self._next = decode(self.path), 0
            while self._next <= indices[place]:
                if (frame := next(self._frames, None)) is None:
                    raise CutShort(self._next)
                self._next += 1
            assert frame is not None
            frames[place] = self._pixels(frame)
        return frames

    def _pixels(self, frame: av.VideoFrame) -> Pixels:
        converted = self._converter.reformat(frame, format=self._format)
        pixels = converted.to_ndarray()
        # Unconverted pixels are the decoder's own, from which it makes later frames.
        return self._upright(pixels.copy() if converted is frame else pixels)

    def _luma(self, frame: av.VideoFrame) -> Pixels:
        form = frame.format
        if not form.name.startswith(_PLANAR) or form.is_big_endian:
            return self._pixels(frame)
        plane = frame.planes[0]
        dtype = np.dtype("u1" if form.components[0].bits <= 8 else "<u2")
        rows = np.frombuffer(memoryview(plane), dtype).reshape(frame.height, -1)
        return self._upright(rows[:, : frame.width])

    def _upright(self, stored: Pixels) -> Pixels:
        return upright(stored, _ORIENTATIONS[self._turns % 4]) if self._turns else stored


def array_format(grey: bool, bits: int) -> str:
    if bits == 8:
        return "gray" if grey else "rgb24"
    return f"gray{bits}le" if grey else "rgb48le"
