"""Write video, through PyAV."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from gpuweyl.io._video import VideoFrames, array_format
from gpuweyl.io.frames import Frames
from gpuweyl.io.layout import Layout, Shape
from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import Refused
from gpuweyl.io.staging import finishing, writing

Codec = tuple[str, dict[str, str]]

_LOSSLESS: Codec = "ffv1", {}
_LOSSY: dict[str, Codec] = {
    ".mp4": ("libx264", {"crf": "15", "preset": "fast"}),
    ".mov": ("libx264", {"crf": "15", "preset": "fast"}),
    ".webm": ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "4"}),
}
_QUICK_H264: Codec = "libx264", {"crf": "21", "preset": "superfast"}
_QUICK_VP9: Codec = "libvpx-vp9", {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "8"}
_BT601 = 6  # the matrix with which RGB is converted, which players must be told


@contextmanager
def writer(path: Path, like: Frames, layout: Layout) -> Iterator[Callable[[int, Pixels], None]]:
    grey, suffix = layout.channels == 1, path.suffix.lower()
    if like.dtype.char not in "BH" or len(layout.spatial) > 2 or layout.channels not in (1, 3):
        raise Refused("can hold only grey or RGB pictures of 8 or 16 bits; write a .tif or .npy")
    if suffix in _LOSSY and like.dtype != np.uint8:
        raise Refused("would lose all but 8 bits of each value; write a .mkv, .tif or .npy")
    bits = like.bits if like.bits in (10, 12) and grey else 8 * like.dtype.itemsize
    time_base, stamps = 1 / like.rate, np.arange(len(like))
    # Phones vary their frame rate, which AVI cannot.
    if isinstance(like, VideoFrames) and suffix != ".avi" and (np.diff(like.stamps) > 0).all():
        time_base, stamps = like.time_base, np.subtract(like.stamps, like.stamps[0])
    codec, given = _LOSSY.get(suffix, _LOSSLESS), array_format(grey, bits)
    with _encoder(path, codec, layout.spatial, given, like.rate, time_base) as encode:
        yield lambda index, pixels: encode(int(stamps[index]), pixels)


@contextmanager
def preview_writer(path: Path, like: Frames) -> Iterator[Callable[[Fraction, Pixels], None]]:
    """A quick, lossy video to watch, which is finished and kept however the block ends.

    The function takes a time in seconds, and an RGB uint8 picture the size of those of `like`.
    """
    codec = _QUICK_VP9 if path.suffix.lower() == ".webm" else _QUICK_H264
    time_base = like.time_base if isinstance(like, VideoFrames) else 1 / like.rate
    period = max(1, round(1 / like.rate / time_base))
    # Most players need even sides.
    height, width = like.likely_layout.spatial
    padding = (0, height % 2), (0, width % 2), (0, 0)
    size = height + height % 2, width + width % 2
    before: Fraction | None = None
    stamp = 0

    def write(time: Fraction, pixels: Pixels) -> None:
        nonlocal before, stamp
        if before is not None:
            step = round((time - before) / time_base)
            stamp += step if step > 0 else period
        before = time
        with writing(path):
            encode(stamp, pixels if size == (height, width) else np.pad(pixels, padding, "edge"))

    with finishing(path, _encoder(path, codec, size, "rgb24", like.rate, time_base)) as encode:
        yield write


@contextmanager
def _encoder(
    path: Path, codec: Codec, size: Shape, given: str, rate: Fraction, time_base: Fraction
) -> Iterator[Callable[[int, Pixels], None]]:
    """The function takes a time in units of `time_base`, and pixels in the `given` format."""
    lossy = codec is not _LOSSLESS
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec[0], rate, dict(codec[1]))
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = size
        encoder.time_base = time_base
        if lossy:
            encoder.pix_fmt = "yuv444p" if encoder.height % 2 or encoder.width % 2 else "yuv420p"
            encoder.colorspace = _BT601
        else:
            encoder.pix_fmt = {"rgb24": "bgr0", "rgb48le": "gbrp16le"}.get(given, given)

        def encode(stamp: int, pixels: Pixels) -> None:
            if lossy and pixels.ndim == 2:  # from grey, FFmpeg would not narrow the range
                frame = av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")
            else:
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given)
            frame.pts, frame.time_base = stamp, time_base
            container.mux(stream.encode(frame))

        yield encode
        container.mux(stream.encode(None))
