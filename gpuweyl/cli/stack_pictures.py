"""Read the reference and the mask of `gpuweyl register`."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import typer

from gpuweyl import io
from gpuweyl.io.layout import Shape, describe
from gpuweyl.io.picture import Pixels


def with_channels(chunk: Pixels, frames: io.Frames) -> Pixels:
    """Frames with a last axis of channels, even if they have only one."""
    return chunk if frames.layout.channels > 1 else chunk[..., None]


def read_reference(path: Path, ndim: int) -> Pixels:
    picture = _read_one("--reference", path, ndim)
    if picture.ndim <= ndim:
        raise typer.BadParameter(
            f"{path} is flat, but the frames are volumes", param_hint="--reference"
        )
    return picture


def read_mask(path: Path, shape: Shape) -> Pixels:
    """True where the picture is bright and opaque. A flat mask serves every slice of a volume."""
    picture = _read_one("--mask", path, len(shape))
    if picture.shape[:-1] not in (shape, shape[-2:]):
        raise ValueError(
            f"the mask {path} is {describe(picture.shape[:-1])} but the reference is "
            f"{describe(shape)}; they must be equal"
        )
    brightness = picture[..., :3].mean(axis=-1)
    used = brightness > brightness.max() / 2  # relative, so that 0 and 1 work like 0 and 255
    if (
        path.suffix.lower() in (".png", ".webp", ".gif")
        and (opaque := io.read_picture(path).mask) is not None
    ):
        used &= opaque
    if not used.any():
        raise ValueError(
            f"the mask {path} is all black or transparent; make it white where it counts"
        )
    return np.broadcast_to(used, shape).copy()


def _read_one(option: str, path: Path, ndim: int) -> Pixels:
    """One picture or, if volumes are wanted, all of a file's pictures as slices."""
    with io.read_frames(path) as frames:
        own = len(frames.layout.spatial)
        if own > ndim or (len(frames) > 1 and own == ndim):
            raise typer.BadParameter(
                f"{path} holds several pictures; save the one you want as a file of its own",
                param_hint=option,
            )
        return with_channels(frames[:] if len(frames) > 1 else frames[0], frames)
