"""Decode a video in order from any frame, and notice where it is damaged."""

from __future__ import annotations

import itertools
import os
from array import array
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from gpuweyl.io.frames import USUAL_RATE
from gpuweyl.io.refusals import BadVideoSize, CutShort, Refused, TooFew, Unreadable, explained

Decoded = Generator[av.VideoFrame, None, None]

# A fixed list, because FFmpeg's playlists would open other files and URLs.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,nut,gif,yuv4mpegpipe,h264,hevc"
# Packets can be counted in place of frames where each shows one frame and carries its time. VP8
# has hidden frames, MPEG-4 part 2 has empty packets, and interlaced video may have two to a frame.
_TIMED_CONTAINERS = ("mov", "matroska")
_ONE_FRAME_A_PACKET = ("h264", "hevc", "vp9", "av1", "mjpeg", "prores", "ffv1", "rawvideo")
_Y4M = b"YUV4MPEG2"
_MOST_REORDERED = 32
_FRAMES_CHECKED = 8


class Landmark(NamedTuple):
    """The times of a frame, and of the key frame from which it can be decoded."""

    stamp: int
    key: int


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options={"format_whitelist": _CONTAINERS})
        except (av.FFmpegError, OSError):
            file.seek(0)
            if file.read(len(_Y4M)) == _Y4M:  # whose size FFmpeg checks as it opens the file
                raise BadVideoSize from None
            raise Refused(
                "is not a TIFF stack, a video or an .npy file, or is cut short before frame 0"
            ) from None
        with container:
            if not container.streams.video:
                raise Refused("holds no video")
            yield container


def rate_of(container: InputContainer) -> Fraction:
    stream = container.streams.video[0]
    return as_fraction(stream.guessed_rate or stream.average_rate or USUAL_RATE)


def as_fraction(ratio: Any) -> Fraction:
    """PyAV has a rational type of its own."""
    return Fraction(ratio.numerator, ratio.denominator)


def decode(path: Path, start: int = 0, threads: int = 1) -> Decoded:
    """The frames from number `start`, which is the same frame however it is reached."""
    if start > _MOST_REORDERED and (landmark := find_landmark(path, start)):
        with closing(_decode(path, threads, start, landmark)) as frames:
            first = None
            with suppress(Refused, Unreadable, av.FFmpegError):
                first = next(frames, None)
            if first is not None and first.pts == landmark.stamp:
                yield first
                yield from frames
                return
    count = 0
    with closing(_decode(path, threads)) as frames:
        for count, frame in enumerate(frames, 1):
            if count > start:
                yield frame
    if count <= start:
        raise TooFew(count, start) if count else CutShort(0)


def find_landmark(path: Path, number: int) -> Landmark | None:
    """Find a frame by counting packets, without decoding them. None if that may be inexact."""
    stamps, keys = array("q"), array("q")
    with opened(path) as container, explained(path):
        stream = container.streams.video[0]
        if not _is_countable(container):
            return None
        for packet in container.demux(stream):
            if not packet.size or len(stamps) > number + _MOST_REORDERED:
                break
            if packet.pts is None or packet.is_corrupt:
                return None
            if not packet.is_discard:  # as an edit list marks what was trimmed off
                stamps.append(packet.pts)
                if packet.is_keyframe:
                    keys.append(packet.pts)
    order = np.argsort(stamps)
    shown = np.asarray(stamps)[order]
    if len(shown) <= number or not np.diff(shown).all():
        return None
    if abs(order - np.arange(len(order))).max() > _MOST_REORDERED:  # the clock jumps back
        return None
    key = max((key for key in keys if key <= shown[number]), default=None)
    if key is None or key == shown[0]:
        return None
    # A recording that begins between key frames has packets that show nothing.
    with closing(_decode(path, 1)) as frames:
        for frame, stamp in zip(itertools.islice(frames, _FRAMES_CHECKED), shown, strict=False):
            if frame.pts != stamp or frame.interlaced_frame:
                return None
    return Landmark(int(shown[number]), key)


def _is_countable(container: InputContainer) -> bool:
    codec = container.streams.video[0].codec_context.codec.canonical_name
    return container.format.name.split(",")[0] in _TIMED_CONTAINERS and codec in _ONE_FRAME_A_PACKET


def _decode(path: Path, threads: int, count: int = 0, landmark: Landmark | None = None) -> Decoded:
    """From the beginning, or from a landmark that has the number `count`."""
    with opened(path) as container:
        stream = container.streams.video[0]
        threads = threads if _is_countable(container) else 1  # see _Tail
        if threads > 1:
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = threads
        if landmark:
            container.seek(landmark.key, stream=stream)
        frames = _whole_frames(path, container, _Tail(threads))
        while True:
            with explained(path, count):
                try:
                    frame = next(frames, None)
                except _Damage:
                    raise CutShort(count) from None
            if frame is None:
                return
            if landmark is None or frame.pts is None or frame.pts >= landmark.stamp:
                landmark = None
                yield frame
                count += 1


class _Damage(Exception):
    """The next frame is missing or spoilt."""


class _Tail:
    """Notices frames that are lost at the very end, where threads hide the decoder's errors."""

    def __init__(self, threads: int) -> None:
        self._sent: deque[int] = deque(maxlen=threads if threads > 1 else 0)
        self._seen: deque[int] = deque(maxlen=threads + _MOST_REORDERED)
        self._interlaced = False

    def note(self, packet: av.Packet[Any] | None, frames: list[av.VideoFrame]) -> None:
        if packet is not None and packet.pts is not None and not packet.is_discard:
            self._sent.append(packet.pts)
        self._seen.extend(frame.pts for frame in frames if frame.pts is not None)
        self._interlaced |= any(frame.interlaced_frame for frame in frames)

    def first_lost(self) -> int | None:
        if self._interlaced or not self._seen:
            return None
        lost = (stamp for stamp in set(self._sent) - set(self._seen) if stamp > self._seen[0])
        return min(lost, default=None)


def _whole_frames(path: Path, container: InputContainer, tail: _Tail) -> Decoded:
    stream = container.streams.video[0]
    gif = container.format.name == "gif"  # which declares no length, but has a last byte
    cut, end, reached = gif and _last_byte(path) not in b";\0", 0.0, None
    held: list[av.VideoFrame] = []
    for packet in container.demux():
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream_index != stream.index or not packet.size:
            continue
        yield from _intact(held)
        held = []
        if packet.is_corrupt:
            cut = True
            break
        held, reached = stream.decode(packet), packet.dts
        tail.note(packet, held)
        if not cut:  # otherwise any frame may be the partial one, until another follows
            yield from _intact(held)
            held = []
    cut = cut or _ends_early(container, end)
    tail.note(None, last := stream.decode(None))
    if not cut and (lost := tail.first_lost()) is not None:
        cut, reached = True, lost
    for frame in _intact(last):
        # A frame that shows later than this may have lost some that show before it.
        if cut and (gif or frame.pts is None or reached is None or frame.pts > reached):
            break
        yield frame
    if cut:
        raise _Damage


def _intact(frames: list[av.VideoFrame]) -> Decoded:
    for frame in frames:
        if frame.is_corrupt:
            raise _Damage
        yield frame


def _last_byte(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read(1)


def _ends_early(container: InputContainer, end: float) -> bool:
    """FFmpeg takes the end of what is left for the end of the video."""
    stream, period = container.streams.video[0], float(1 / rate_of(container))
    declared = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # whose duration is scaled to what is left
        declared = stream.frames * float(stream.time_base or period)
    slack = period / 2 if len(container.streams) == 1 else max(0.5, 2 * period)
    return 0 < end < declared - slack - (0 if stream.frames else period)
