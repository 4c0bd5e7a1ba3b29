"""Which axes of a stored array are time, space and channels."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import Refused, require_size

Shape = tuple[int, ...]

_CHANNELS = "CSEH"  # tifffile's letters for channel, sample, wavelength and lifetime


@dataclass(frozen=True)
class Layout:
    """The axes of a file's array, named by the letters T, Z, Y, X, C (channel) and S (colour).

    A file with one frame gets a T of length 1. Other axes of length 1 are named "-".
    """

    axes: str
    shape: Shape

    @classmethod
    def guess(cls, axes: str, shape: Shape) -> Layout:
        """From the file's own letters, in which Q and I stand for an unnamed axis."""
        roles = [
            "-" if length == 1 and axis not in "YX" else axis
            for axis, length in zip(axes, shape, strict=True)
        ]
        others = [i for i, axis in enumerate(roles) if axis not in "YX-" + _CHANNELS]
        # A lone Z is time too: ImageJ calls the frames of any plain stack slices.
        if len(others) == 2:
            others = [i for i in others if roles[i] != "Z"]
        if len(others) > 1 or not axes.count("Y") == axes.count("X") == 1:
            raise Refused(
                f"has shape {shape} and does not say which axis is time; "
                "name its axes, such as --axes TZYX for volumes or TCYX for channels"
            )
        for i in others:
            roles[i] = "T"
        return cls._with_time("".join(roles).replace("E", "C").replace("H", "C"), shape)

    @classmethod
    def of_array(cls, shape: Shape) -> Layout:
        """For an array without names, in which a last axis of 1, 3 or 4 is colour."""
        last = "YXS" if len(shape) > 2 and shape[-1] in (1, 3, 4) else "YX"
        if len(shape) < 2:
            raise Refused(f"has shape {shape}, which is not that of pictures")
        return cls.guess(last.rjust(len(shape), "Q"), shape)

    @classmethod
    def named(cls, axes: str, shape: Shape) -> Layout:
        """From letters that the user chose."""
        letters = set(axes := axes.upper())
        if not (len(letters) == len(axes) == len(shape) and set("YX") <= letters <= set("TZYXCS")):
            raise Refused(
                f"has shape {shape}, which the axes {axes!r} do not fit; "
                f"give {len(shape)} different letters of TZCYXS, with Y and X among them"
            )
        return cls._with_time(axes, shape)

    @classmethod
    def _with_time(cls, axes: str, shape: Shape) -> Layout:
        if min(shape) < 1:
            raise Refused(f"has shape {shape}, so it holds no pixels")
        layout = cls(axes, shape) if "T" in axes else cls("T" + axes, (1, *shape))
        require_size(*layout.spatial[::-1], layout.channels)
        return layout

    @cached_property
    def time(self) -> int:
        return self.axes.index("T")

    @cached_property
    def count(self) -> int:
        return self.shape[self.time]

    @cached_property
    def spatial(self) -> Shape:
        return tuple(self.shape[self.axes.index(axis)] for axis in "ZYX" if axis in self.axes)

    @cached_property
    def channels(self) -> int:
        return math.prod(self.shape) // (self.count * math.prod(self.spatial))

    @cached_property
    def frame_shape(self) -> Shape:
        return self.spatial + (self.channels,) * (self.channels > 1)

    @cached_property
    def is_colour(self) -> bool:
        return "S" in self.axes and self.shape[self.axes.index("S")] == self.channels in (3, 4)

    @cached_property
    def runs(self) -> tuple[int, int]:
        """How many runs of neighbouring values hold a frame in the file, and their length."""
        return math.prod(self.shape[: self.time]), math.prod(self.shape[self.time + 1 :])

    def resized(self, spatial: Shape) -> Layout:
        lengths = dict(zip("XYZ", spatial[::-1], strict=False))
        return replace(self, shape=tuple(map(lengths.get, self.axes, self.shape)))

    def usual(self) -> Layout:
        """The same frames in the order that most programs expect, TZCYX or TZYXS."""
        lengths = dict(zip("XYZ", self.spatial[::-1], strict=False)) | {"T": self.count}
        if self.channels > 1:
            lengths["S" if self.is_colour else "C"] = self.channels
        axes = "".join(axis for axis in "TZCYXS" if axis in lengths)
        return Layout(axes, tuple(lengths[axis] for axis in axes))

    def to_frames(self, stored: Pixels) -> Pixels:
        """Some frames' values, in the file's order, as `(n, *frame_shape)`."""
        return (
            stored.reshape(self._open_shape).transpose(self._order).reshape(-1, *self.frame_shape)
        )

    def to_stored(self, frames: Pixels) -> Pixels:
        """The inverse of `to_frames`."""
        shape, order = self._open_shape, self._order
        return frames.reshape([shape[i] for i in order]).transpose(np.array(order).argsort())

    @cached_property
    def _open_shape(self) -> Shape:
        return (*self.shape[: self.time], -1, *self.shape[self.time + 1 :])

    @cached_property
    def _order(self) -> list[int]:
        return sorted(range(len(self.axes)), key=lambda i: "TZYXCS-".index(self.axes[i]))


def describe(spatial: Shape, channels: int = 1) -> str:
    """A frame's size in words."""
    words = [
        f"{n} {side}" for n, side in zip(spatial[::-1], ("wide", "high", "deep"), strict=False)
    ]
    return ", ".join(words + [f"{channels} channels"] * (channels > 1))
