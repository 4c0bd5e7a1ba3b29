"""Stacks as video, through PyAV."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from gpuweyl.io.frames import CutShort, Frames, explained
from gpuweyl.io.layout import Layout, describe
from gpuweyl.io.picture import Pixels, Refused

# A fixed list, because FFmpeg's playlists would open other files and URLs.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,nut,gif,yuv4mpegpipe,h264,hevc"
_USUAL_RATE = Fraction(25)
_LOSSY = {
    ".mp4": ("libx264", {"crf": "15", "preset": "fast"}),
    ".mov": ("libx264", {"crf": "15", "preset": "fast"}),
    ".webm": ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "4"}),
}
_BT601 = 6  # the matrix with which RGB is converted, which players must be told


class VideoFrames(Frames):
    """Opening decodes the whole video once, because headers often miscount its frames.

    `stamps` are the frames' times in units of `time_base`.
    """

    def __init__(self, path: Path, resources: ExitStack) -> None:
        super().__init__(path, resources)
        self.rate, self.time_base, self.stamps = _USUAL_RATE, 1 / _USUAL_RATE, array("q")
        with closing(self._decode()) as frames:
            if (first := next(frames, None)) is None:
                raise CutShort(0)
            self.stamps.append(first.pts or 0)
            for index, frame in enumerate(frames, 1):
                if (frame.height, frame.width) != (first.height, first.width):
                    new, old = (describe((one.height, one.width)) for one in (frame, first))
                    raise Refused(f"changes at frame {index}, which is {new}; frame 0 is {old}")
                self.stamps.append(frame.pts or 0)
        depth = max(component.bits for component in first.format.components)
        grey = first.format.name.startswith(("gray", "ya", "mono"))
        self.bits = 8 if depth <= 8 else depth if grey and depth in (10, 12) else 16
        self._format, self._turns = _array_format(grey, self.bits), round(first.rotation / 90)
        pixels = self._pixels(first)
        self.dtype = pixels.dtype
        self.layout = Layout("TYXS"[: pixels.ndim + 1], (len(self.stamps), *pixels.shape))
        self._frames, self._next = self._decode(), 0
        resources.callback(lambda: self._frames.close())

    def _read(self, indices: Sequence[int]) -> Pixels:
        frames = np.empty((len(indices), *self.shape[1:]), self.dtype)
        for place in np.argsort(indices):
            if indices[place] < self._next:  # seeking is not exact to the frame
                self._frames.close()
                self._frames, self._next = self._decode(), 0
            while self._next <= indices[place]:
                if (frame := next(self._frames, None)) is None:
                    raise CutShort(self._next)
                self._next += 1
            assert frame is not None
            frames[place] = self._pixels(frame)
        return frames

    def _pixels(self, frame: av.VideoFrame) -> Pixels:
        return np.rot90(frame.to_ndarray(format=self._format), self._turns)

    def _decode(self) -> Generator[av.VideoFrame, None, None]:
        with self.path.open("rb") as file:
            try:
                container = av.open(file, "r", container_options={"format_whitelist": _CONTAINERS})
            except (av.FFmpegError, OSError):
                raise Refused(
                    "is not a TIFF stack, a video or an .npy file, or is cut short before frame 0"
                ) from None
            with container:
                if not container.streams.video:
                    raise Refused("holds no video")
                stream = container.streams.video[0]
                self.rate = stream.guessed_rate or stream.average_rate or _USUAL_RATE
                self.time_base = stream.time_base or 1 / self.rate
                count, end = 0, 0.0
                for packet in container.demux():
                    if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                        end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                    if packet.stream.index != stream.index:
                        continue
                    with explained(self.path, count):
                        frames = stream.decode(packet)
                    if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                        raise CutShort(count)
                    yield from frames
                    count += len(frames)
                # FFmpeg takes the end of what is left for the end of the video.
                declared = (container.duration or 0) / av.time_base
                if container.format.name == "avi":  # whose duration is scaled to what is left
                    declared = float(stream.frames * self.time_base)
                if container.format.name == "gif":  # which declares none, but has a last byte
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) not in b";\0":
                        raise CutShort(max(count - 1, 0))
                period = float(1 / self.rate)
                slack = period / 2 if len(container.streams) == 1 else max(0.5, 2 * period)
                if 0 < end < declared - slack - (0 if stream.frames else period):
                    raise CutShort(count)


def _array_format(grey: bool, bits: int) -> str:
    if bits == 8:
        return "gray" if grey else "rgb24"
    return f"gray{bits}le" if grey else "rgb48le"


@contextmanager
def writer(path: Path, like: Frames, layout: Layout) -> Iterator[Callable[[int, Pixels], None]]:
    grey, suffix = layout.channels == 1, path.suffix.lower()
    if like.dtype.char not in "BH" or len(layout.spatial) > 2 or layout.channels not in (1, 3):
        raise Refused("can hold only grey or RGB pictures of 8 or 16 bits; write a .tif or .npy")
    if suffix in _LOSSY and like.dtype != np.uint8:
        raise Refused("would lose all but 8 bits of each value; write a .mkv, .tif or .npy")
    bits = like.bits if like.bits in (10, 12) and grey else 8 * like.dtype.itemsize
    given = _array_format(grey, bits)
    codec, options = _LOSSY.get(suffix, ("ffv1", {}))
    rate = like.rate if isinstance(like, VideoFrames) else _USUAL_RATE
    time_base, stamps = 1 / rate, np.arange(len(like))
    # Phones vary their frame rate, which AVI cannot.
    if isinstance(like, VideoFrames) and suffix != ".avi" and (np.diff(like.stamps) > 0).all():
        time_base, stamps = like.time_base, np.subtract(like.stamps, like.stamps[0])

    container = av.open(f"file:{path}", "w")
    try:
        stream = container.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = layout.spatial
        encoder.time_base = time_base
        if suffix in _LOSSY:
            encoder.pix_fmt = "yuv444p" if encoder.height % 2 or encoder.width % 2 else "yuv420p"
            encoder.colorspace = _BT601
        else:
            encoder.pix_fmt = {"rgb24": "bgr0", "rgb48le": "gbrp16le"}.get(given, given)

        def write(index: int, pixels: Pixels) -> None:
            if grey and suffix in _LOSSY:  # from grey, FFmpeg would not narrow the range
                frame = av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")
            else:
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given)
            frame.pts, frame.time_base = int(stamps[index]), time_base
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))
    except BaseException:
        with suppress(av.FFmpegError):
            container.close()
        raise
    container.close()
