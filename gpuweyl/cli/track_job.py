"""Carry out `gpuweyl track` on one video: a thread decodes, one tracks and one writes."""

from __future__ import annotations

import itertools
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

import gpuweyl as gw
from gpuweyl import io
from gpuweyl._backend import streams
from gpuweyl._backend.arrays import Array
from gpuweyl.cli.devices import DeviceChoice, choose_device
from gpuweyl.cli.progress import metered
from gpuweyl.cli.track_files import Files
from gpuweyl.io.picture import Pixels
from gpuweyl.plot.clusters_labels import counted
from gpuweyl.plot.overlays import Overlay
from gpuweyl.plot.targets import on_host

# The CPU's work on a target, and what a GPU spends on any frame, in the units of `choose_device`.
_TARGET_VALUES = {"fast": 2_000, "accurate": 40_000}
_FRAME_VALUES = 200_000
_UNKNOWN_LENGTH = 10_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What all videos share."""

    boxes: io.Boxes  # for those without a file of boxes
    start: int
    stop: int | None
    preset: Literal["accurate", "fast"]
    channel: int | None
    axes: str | None
    form: Literal["csv", "mot"]
    force: bool
    device: DeviceChoice


class _Shot(NamedTuple):
    number: int
    time: Fraction
    followed: Array  # what the tracker sees
    shown: Pixels | None  # what the overlay shows


class Job:
    """`next_frame` and `latest` tell how far the written rows go, however `run` ends."""

    def __init__(self, files: Files, settings: Settings) -> None:
        self.files, self.settings = files, settings
        self.next_frame = settings.start
        self.latest: gw.Tracks | None = None
        self.speed = 0.0  # frames a second, without the start-up

    def run(self) -> None:
        files, settings = self.files, self.settings
        quiet = files.rows is None and sys.stdout.isatty()  # the rows themselves show progress
        with metered(files.source, quiet=quiet, logged=True) as meter, ExitStack() as stack:
            frames = stack.enter_context(io.read_frames(files.source, axes=settings.axes))
            self._check(frames)
            targets = settings.boxes
            if files.boxes is not None:
                targets = io.read_boxes(files.boxes, frame=settings.start, video=files.source)
            ends = [end for end in (frames.likely_count, settings.stop) if end is not None]
            total = max(min(ends) - settings.start, 1) if ends else None
            gain = len(targets.boxes) * _TARGET_VALUES[settings.preset] - _FRAME_VALUES
            device = choose_device(settings.device, gain * (total or _UNKNOWN_LENGTH))

            stream = stack.enter_context(closing(frames.stream(settings.start, settings.stop)))
            # The way to the first frame may be long, and only this thread hears Ctrl-C.
            ahead = itertools.chain([next(stream)], stream)
            feed = _uploaded if device == "cuda" else streams.prefetched
            shots = stack.enter_context(closing(feed(self._shot(one, frames) for one in ahead)))
            first = next(shots)
            meter.stage("Preparing the tracker")
            # An uploaded frame's memory is used again once the next has been asked for.
            tracker = gw.Tracker(
                first.followed, targets.boxes, preset=settings.preset, copy=device == "cuda"
            )

            # Ctrl-C never lands in the writer's thread, so it cannot cut a frame's rows short.
            write = self._writer(stack, frames, targets, first)
            send = stack.enter_context(streams.in_background(write))
            send((first, on_host(tracker.tracks)))
            meter.stage(files.source.name, total)
            meter.advance(1)
            began = None
            for count, shot in enumerate(shots):
                send((shot, on_host(tracker.update(shot.followed))))
                meter.advance(1)
                if began is None:  # the first update may compile
                    began = time.perf_counter()
                elif (seconds := time.perf_counter() - began) > 0:
                    self.speed = count / seconds

    def _check(self, frames: io.Frames) -> None:
        layout, channel = frames.likely_layout, self.settings.channel
        if len(layout.spatial) > 2:
            raise ValueError(f"{frames.path} holds volumes; if its Z is channels, give --axes")
        if channel is not None and channel >= layout.channels:
            raise ValueError(
                f"{frames.path} has {counted(layout.channels, 'channel')}, counted from 0, "
                f"so --channel cannot be {channel}"
            )
        for path in self.files.outputs.values():
            if path.exists() and any(map(path.samefile, frames.files)):
                raise ValueError(f"{path} holds frames of {frames.path}; choose another name")

    def _shot(self, frame: io.Frame, frames: io.Frames) -> _Shot:
        channels = frames.likely_layout.channels - frames.has_alpha
        colour = frames.likely_layout.is_colour or channels == 3

        def picture() -> Pixels:
            pixels = frame.pixels()
            if self.settings.channel is not None and pixels.ndim == 3:
                return np.ascontiguousarray(pixels[..., self.settings.channel])
            if colour or pixels.ndim == 2:
                return pixels
            return np.asarray(pixels[..., :channels].mean(-1, np.float32))

        luma = self.settings.preset == "fast" and self.settings.channel is None and colour
        followed = frame.luma() if luma else picture()
        shown = None if self.files.overlay is None else picture() if luma else followed
        return _Shot(frame.number, frame.time, followed, shown)

    def _writer(
        self, stack: ExitStack, frames: io.Frames, targets: io.Boxes, first: _Shot
    ) -> Callable[[tuple[_Shot, gw.Tracks]], None]:
        """Open the outputs. This comes last, so that a wrong box leaves earlier ones alone."""
        for path in self.files.outputs.values():
            path.parent.mkdir(exist_ok=True)
        table = io.write_tracks(
            self.files.rows,
            format=self.settings.form,
            ids=targets.ids,
            names=targets.names,
            overwrite=self.settings.force,
        )
        if self.files.overlay is not None and first.shown is not None:
            from gpuweyl.io._video_writer import preview_writer

            names = targets.names or [""] * len(targets.ids)
            labels = [name or number for name, number in zip(names, targets.ids, strict=True)]
            overlay = Overlay(first.shown, labels)
            write_picture = stack.enter_context(preview_writer(self.files.overlay, frames))
        write_rows = stack.enter_context(table)

        def write(result: tuple[_Shot, gw.Tracks]) -> None:
            shot, tracks = result
            write_rows(shot.number, tracks)
            self.next_frame, self.latest = shot.number + 1, tracks
            if shot.shown is not None:
                write_picture(shot.time, overlay.paint(shot.shown, tracks))

        return write


def _uploaded(shots: Iterator[_Shot]) -> Generator[_Shot, None, None]:
    waiting: deque[_Shot] = deque()

    def pictures() -> Iterator[Pixels]:
        for shot in shots:
            waiting.append(shot)
            yield shot.followed

    with closing(streams.uploaded(pictures())) as arrays:
        for array in arrays:
            yield waiting.popleft()._replace(followed=array)
