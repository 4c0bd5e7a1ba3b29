"""Carry out `gpuweyl register`: stream chunks from reader to library to writers."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import gpuweyl as gw
from gpuweyl import io, plot
from gpuweyl._backend import memory, streams
from gpuweyl._backend.arrays import Array, Shape, place_of, to_host
from gpuweyl.cli.devices import Device, DeviceChoice, choose_device, moved
from gpuweyl.cli.masks import both
from gpuweyl.cli.options import refusal
from gpuweyl.cli.progress import Meter, metered
from gpuweyl.cli.stack_pictures import read_mask, read_reference, with_channels
from gpuweyl.io.layout import describe
from gpuweyl.io.staging import staged, writing
from gpuweyl.plot.clusters_labels import counted
from gpuweyl.registration import build_reference, sample_indices

# Values in a chunk: enough to repay a call's set-up. About five chunks are in memory at once.
_CHUNK_VALUES = {"cpu": 2**24, "cuda": 2**26}
_MOST_FRAMES = 2048
_CHUNKS_HELD = 4  # on a device: the one that is arriving, the one at work, and two results

Align = Callable[[Array, int], gw.Registration]  # from a chunk and the number of its first frame


@dataclass(frozen=True, kw_only=True)
class Job:
    source: Path
    axes: str | None
    output: str | None  # as typed, because a final slash means a folder
    shifts: Path | None
    plot: Path | None
    force: bool
    reference: Path | int | None
    model: str
    max_shift: list[float] | None
    mask: Path | None
    channel: int | None
    saved: Path | None
    interpolation: str
    border: str
    device: DeviceChoice

    def inputs(self) -> list[Path]:
        named = self.source, self.reference, self.mask, self.saved
        return [path for path in named if isinstance(path, Path)]

    def run(self, check_inputs: Callable[[list[Path]], None]) -> gw.Registration:
        """Write the outputs, and return all transforms, on the host and without their fields.

        `check_inputs` gets the files that hold the frames, before anything is written.
        """
        with metered(self.source) as meter, ExitStack() as stack:
            frames = stack.enter_context(io.read_frames(self.source, axes=self.axes))
            check_inputs(frames.files)
            device = choose_device(self.device, math.prod(frames.shape))
            if self.saved is None:
                shape, align = self._finder(frames, device, meter)
            else:
                shape, align = _replayer(self.saved, frames, device)

            # Outputs appear in the opposite order, the likeliest to fail first.
            draft = self.plot and stack.enter_context(staged(self.plot, overwrite=self.force))
            write_rows = write_frames = None
            if self.shifts is not None:
                linear = self.model not in ("translation", "piecewise")
                table = io.write_transforms(
                    self.shifts,
                    len(frames),
                    linear=linear,
                    names=frames.names,
                    overwrite=self.force,
                )
                write_rows = stack.enter_context(table)
            if self.output is not None:
                write_frames = self._frame_writer(stack, frames, shape, device)

            size = _chunk_size(frames, shape, device)
            feed = streams.uploaded if device == "cuda" else streams.prefetched
            chunks = feed(with_channels(chunk, frames) for chunk in frames.chunks(size))
            meter.stage("Aligning", len(frames))
            warping: dict[str, Any] = {"interpolation": self.interpolation, "border": self.border}
            parts = []
            for chunk in stack.enter_context(closing(chunks)):
                found = align(chunk, meter.done)
                parts.append([to_host(part) for part in (found.matrix, found.ok, found.distance)])
                if write_rows:
                    write_rows(found)
                if write_frames:
                    write_frames(found.apply(chunk, channel_axis=-1, **warping))
                meter.advance(chunk.shape[0])

            matrix, ok, distance = map(np.concatenate, zip(*parts, strict=True))
            result = gw.Registration.from_matrices(matrix, shape, ok=ok, distance=distance)
            if self.plot and draft:
                with writing(self.plot):
                    plot.registration(result).savefig(draft)
            return result

    def _frame_writer(
        self, stack: ExitStack, frames: io.Frames, shape: Shape, device: Device
    ) -> Callable[[Array], None]:
        """Another thread fetches each chunk from the device, and writes it."""
        assert self.output is not None
        writer = io.write_frames(self.output, frames, shape=shape, overwrite=self.force)
        write = stack.enter_context(writer)
        consumer = streams.downloading if device == "cuda" else streams.in_background
        channels = slice(None) if frames.layout.channels > 1 else 0
        return stack.enter_context(consumer(lambda chunk: write(chunk[..., channels])))

    def _finder(self, frames: io.Frames, device: Device, meter: Meter) -> tuple[Shape, Align]:
        """The reference's shape, and what registers a chunk with it."""
        self._check_options(frames)
        ndim, reference, used = len(frames.layout.spatial), None, None
        if isinstance(self.reference, Path):
            reference, used = read_reference(self.reference, ndim)
        elif self.reference is not None:
            reference = with_channels(frames[self.reference], frames)
        shape = frames.layout.spatial if reference is None else reference.shape[:-1]
        if self.mask is not None:
            used = both(read_mask(self.mask, shape), used)
        options: dict[str, Any] = {
            "model": self.model,
            "max_shift": self.max_shift and np.broadcast_to(self.max_shift, ndim).tolist(),
            "mask": moved(used, device),
            "ndim": ndim,
            "channel_axis": -1,
        }

        def followed(images: Array) -> Array:
            if images.shape[-1] != frames.layout.channels:
                return images
            if self.channel is not None:
                return images[..., self.channel : self.channel + 1]
            return images[..., :-1] if frames.has_alpha else images

        def explained(function: Callable[..., Any], *arrays: Array) -> Any:
            try:
                return function(*map(followed, arrays), **options)
            except ValueError as error:
                raise ValueError(f"{self.source} cannot be aligned: {error}") from None

        if reference is None:
            meter.stage("Building the reference")
            sample = frames.take(sample_indices(len(frames), math.prod(frames.shape[1:])))
            fixed = explained(build_reference, moved(with_channels(sample, frames), device))
        else:
            fixed = moved(reference, device)
        return shape, lambda chunk, start: explained(gw.register, fixed, chunk)

    def _check_options(self, frames: io.Frames) -> None:
        count, ndim, channels = len(frames), len(frames.layout.spatial), frames.layout.channels
        if count == 1 and not isinstance(self.reference, Path):
            raise ValueError(
                f"{self.source} holds one frame ({describe(frames.layout.spatial, channels)}); "
                "give a --reference picture, or --axes if one of its axes is time"
            )
        if isinstance(self.reference, int) and not -count <= self.reference < count:
            name, problem = "reference", f"has frames 0 to {count - 1}, not {self.reference}"
        elif self.channel is not None and self.channel >= channels:
            name, problem = "channel", f"has {counted(channels, 'channel')}, counted from 0"
        elif ndim == 3 and self.model != "translation":
            name, problem = "model", "holds volumes, which can only be translated"
        elif self.max_shift and len(self.max_shift) not in (1, ndim):
            name, problem = "max_shift", f"needs one distance, or {','.join('ZYX'[-ndim:])}"
        else:
            return
        raise refusal(name, f"{self.source} {problem}")


def _chunk_size(frames: io.Frames, shape: Shape, device: Device) -> int:
    values = max(math.prod(frames.shape[1:]), math.prod(shape) * frames.layout.channels)
    size = min(max(1, _CHUNK_VALUES[device] // values), _MOST_FRAMES)
    place = place_of(moved(np.empty(0), device))
    return min(size, memory.items_that_fit(place, _CHUNKS_HELD * values * frames.dtype.itemsize))


def _replayer(path: Path, frames: io.Frames, device: Device) -> tuple[Shape, Align]:
    """The reference's shape, and what gives a chunk its saved transforms."""
    saved = io.read_transforms(path)
    if (len(saved.ok), saved.moving_shape) != (len(frames), frames.layout.spatial):
        raise ValueError(
            f"{path} is for {len(saved.ok)} frames, {describe(saved.moving_shape)}, but "
            f"{frames.path} has {len(frames)}, {describe(frames.layout.spatial)}"
        )

    def align(chunk: Array, start: int) -> gw.Registration:
        rows = slice(start, start + chunk.shape[0])
        return gw.Registration.from_matrices(
            moved(saved.matrix[rows], device),
            saved.shape,
            moving_shape=saved.moving_shape,
            field=None if saved.field is None else moved(saved.field[rows], device),
            ok=moved(saved.ok[rows], device),
            distance=moved(saved.distance[rows], device),
        )

    return saved.shape, align
