"""Read the reference and the mask of `gpuweyl register`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpuweyl import io
from gpuweyl.cli import masks
from gpuweyl.cli.options import refusal
from gpuweyl.io.layout import Shape
from gpuweyl.io.picture import Pixels


def with_channels(chunk: Pixels, frames: io.Frames) -> Pixels:
    """Frames with a last axis of channels, even if they have only one."""
    return chunk if frames.layout.channels > 1 else chunk[..., None]


def read_reference(path: Path, ndim: int) -> tuple[Pixels, Pixels | None]:
    """Its values, which are read as the frames' are, and where it is opaque."""
    picture, opaque = _read_one("reference", path, ndim)
    if picture.ndim <= ndim:
        raise refusal("reference", f"{path} is flat, but the frames are volumes")
    return picture, opaque


def read_mask(path: Path, shape: Shape) -> Pixels:
    """True where the picture is bright and opaque. A flat mask serves every slice of a volume."""
    if len(shape) == 3 and (slices := _read_one("mask", path, 3)[0]).ndim == 4:
        used = masks.bright(path, slices[..., :3].mean(axis=-1), shape, "the reference")
    else:
        used = masks.read_mask(path, shape[-2:], "the reference")
    if not used.any():
        raise ValueError(
            f"the mask {path} is all black or transparent; make it white where it counts"
        )
    return np.broadcast_to(used, shape).copy()


def _read_one(keyword: str, path: Path, ndim: int) -> tuple[Pixels, Pixels | None]:
    """One picture and its mask or, if volumes are wanted, all of a file's pictures as slices."""
    with io.read_frames(path) as frames:
        own = len(frames.layout.spatial)
        if own > ndim or (len(frames) > 1 and own == ndim):
            raise refusal(
                keyword,
                f"{path} holds several pictures; save the one you want as a file of its own",
            )
        pixels = with_channels(frames[:] if len(frames) > 1 else frames[0], frames)
        return pixels[..., : -1 if frames.has_alpha else None], frames.mask if ndim == 2 else None
