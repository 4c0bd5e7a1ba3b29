"""What a search returns."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import array_api_compat as compat

from gpuweyl._backend.arrays import Array


@dataclass(frozen=True, eq=False)
class Match:
    """Where a template lies in an image.

    Fields are arrays on the input's device. For a batch, or for `find_all`, they have leading
    axes, and the match can be indexed and iterated over.

    Attributes
    ----------
    position : int64 array of shape (..., ndim)
        The image's pixel under the template's first, as (row, column). With `angles`, that of
        the template before it is turned about its centre.
    subpixel : float64 array of shape (..., ndim)
        The position refined by least squares.
    distance : array of shape (...)
        The value of `discrepancy_map` there.
    score : float64 array of shape (...)
        1 - distance / (the template's own norm): 1 for a perfect match, 0 for a flat window, and
        near or below 0 for an unrelated one. It means the same for every template.
    angle : float64 array of shape (...)
        How far the template is turned, in degrees anticlockwise as `scipy.ndimage.rotate` does.
    scale : float64 array of shape (...)
        How much the template is enlarged.
    size : int64 array of shape (..., ndim)
        The shape of the scaled template.
    item : int64 array of shape (...)
        Which item of the flattened batch this is a match of.
    """

    position: Array
    subpixel: Array
    distance: Array
    score: Array
    angle: Array
    scale: Array
    size: Array
    item: Array

    @property
    def center(self) -> Array:
        """The sub-pixel (row, column) of the template's middle."""
        xp = compat.array_namespace(self.subpixel)
        return self.subpixel + (xp.astype(self.size, self.subpixel.dtype) - 1) / 2

    @property
    def box(self) -> Array:
        """The (x, y, width, height) of a 2-D match, before it is turned."""
        xp = self._planar_namespace("box")
        return xp.concat([xp.flip(self.position, axis=-1), xp.flip(self.size, axis=-1)], axis=-1)

    @property
    def corners(self) -> Array:
        """The (row, column) of a 2-D match's four corners, along the edges of its pixels."""
        xp = self._planar_namespace("corners")
        half = xp.astype(self.size, self.subpixel.dtype) / 2
        radians = self.angle * (math.pi / 180)
        cos, sin = xp.cos(radians), xp.sin(radians)
        down = xp.stack([cos, sin], axis=-1) * half[..., :1]
        across = xp.stack([-sin, cos], axis=-1) * half[..., 1:]
        offsets = [-down - across, across - down, down + across, down - across]
        return xp.stack([self.center + offset for offset in offsets], axis=-2)

    def __len__(self) -> int:
        if not self.score.shape:
            raise TypeError("a single match has no length")
        return int(self.score.shape[0])

    def __bool__(self) -> bool:
        return 0 not in self.score.shape

    def __getitem__(self, index: Any) -> Match:
        len(self)
        fields = (getattr(self, field.name) for field in dataclasses.fields(self))
        if getattr(index, "ndim", 0):  # booleans may span several axes
            return Match(*(array[index] for array in fields))
        index = index if isinstance(index, tuple) else (index,)
        picked = (array[(*index, *[slice(None)] * (array.ndim - len(index)))] for array in fields)
        return Match(*picked)

    def __iter__(self) -> Iterator[Match]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        if self.score.shape:
            return f"Match(position={self.position!r}, score={self.score!r})"
        axes = range(self.position.shape[0])
        position = tuple(int(self.position[axis]) for axis in axes)
        subpixel = tuple(round(float(self.subpixel[axis]), 2) for axis in axes)
        angle, scale = float(self.angle), float(self.scale)
        pose = f", {angle=:g}, {scale=:g}" if (angle, scale) != (0, 1) else ""
        return f"Match({position=}, {subpixel=}, score={float(self.score):.3f}{pose})"

    def _planar_namespace(self, name: str) -> Any:
        if self.position.shape[-1] != 2:
            raise ValueError(
                f"{name} is for ndim=2, not {self.position.shape[-1]}; use position and size"
            )
        return compat.array_namespace(self.position)
