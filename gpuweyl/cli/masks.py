"""Read the masks that people draw."""

from __future__ import annotations

from pathlib import Path

from gpuweyl import io
from gpuweyl.io.layout import Shape, describe
from gpuweyl.io.picture import Pixels


def read_mask(path: Path, shape: Shape, owner: str) -> Pixels:
    """True where the picture is bright and opaque. It must have the shape of `owner`."""
    drawn = io.read_picture(path).grey()
    return both(bright(path, drawn.pixels, shape, owner), drawn.mask)


def bright(path: Path, grey: Pixels, shape: Shape, owner: str) -> Pixels:
    if grey.shape != shape:
        raise ValueError(
            f"the mask {path} is {describe(grey.shape)} but {owner} is {describe(shape)}; "
            "they must be equal"
        )
    chosen: Pixels = grey > grey.max() / 2  # relative, so that 0 and 1 work like 0 and 255
    return chosen


def both(mask: Pixels, other: Pixels | None) -> Pixels:
    return mask if other is None else mask & other
