"""Check frames, and lay them out for the kernel."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, adopt, contiguous, numpy_dtype
from gpuweyl._kernels.tracking.launch import READABLE, Frame

LEAST_SIDE = 16  # a vector of pixels
MOST_VALUES = 2**31 - 1  # which are indexed in 32 bits


class FrameReader:
    """Accepts frames that are like the first."""

    def __init__(self, first: Any, wants_colour: bool, copy: bool) -> None:
        self.place, (frame,) = adopt(frame=first)
        self.shape: Shape = tuple(frame.shape)
        _require_picture(self.place, self.shape)
        self.coloured = wants_colour and self.shape[2:] in ((3,), (4,))
        self._dtype = numpy_dtype(frame)
        self._copies = copy
        self._readable = set(map(np.dtype, READABLE[str(self.place.target)]))
        self._views: dict[tuple[int, ...], Array] = {}

    @functools.cached_property
    def _own(self) -> Array:
        whole = self._dtype in self._readable and self._dtype.kind == "u"
        return self.place.empty(self.shape, self._dtype if whole else np.float32)

    def read(self, given: Any) -> Frame:
        """Raises before it changes anything."""
        place, (frame,) = adopt(frame=given)
        if place.xp is not self.place.xp or place.device != self.place.device:
            raise ValueError(
                f"frame is on {place.device} but the first was on {self.place.device}; "
                "move it there"
            )
        if frame.shape != self.shape:
            raise ValueError(
                f"frame has shape {tuple(frame.shape)} but the first had {self.shape}; "
                "resize it, or start a new Tracker"
            )
        dtype = numpy_dtype(frame)
        if dtype != self._dtype and not dtype.kind == self._dtype.kind == "f":
            raise TypeError(
                f"frame has dtype {dtype} but the first had {self._dtype}; "
                "convert it to the same dtype and range"
            )
        # OpenCV's users turn BGR into RGB with a view, which would be slow to copy as it is.
        turned = place.target == "cpu" and self.shape[2:] == (3,) and frame.strides[2] < 0
        frame = frame[..., ::-1] if turned else frame
        if self._copies or dtype not in self._readable or not _has_whole_rows(place, frame):
            _copy(place, frame, self._own)
            frame = self._own
        pixels, row_stride = _flatten(place, frame)
        if (layout := (row_stride, turned, numpy_dtype(frame).itemsize)) not in self._views:
            numbers = *(*self.shape, 1)[:3], self.coloured, *layout
            self._views[layout] = place.upload(numbers, np.int32)
        return Frame(pixels, self._views[layout])


def _has_whole_rows(place: Place, frame: Array) -> bool:
    """Whether the kernel can read it where it lies, as it can a crop. A GPU copies in no time."""
    if place.target == "cuda" or frame.flags.c_contiguous:
        return True
    span = frame.strides[0] * len(frame) // frame.itemsize
    return bool(frame[0].flags.c_contiguous and frame.size < span <= MOST_VALUES)


def _copy(place: Place, frame: Array, to: Array) -> None:
    with np.errstate(over="ignore"):  # infinity is flagged where a target meets it
        if place.target == "cuda":
            to[...] = place.cast(frame, numpy_dtype(to))
        elif frame.ndim == 2 or frame[0].flags.c_contiguous:
            to[...] = frame
        else:  # NumPy would start its inner loop anew for each pixel
            for channel in range(frame.shape[2]):
                to[..., channel] = frame[..., channel]


def _flatten(place: Place, frame: Array) -> tuple[Array, int]:
    """The pixels as one row, and the step between the frame's rows."""
    length = frame.size // frame.shape[0]
    if place.target == "cuda":
        return place.reshape(contiguous(frame), (-1,)), length
    step = frame.strides[0] // frame.itemsize
    if step > length:
        span = step * (len(frame) - 1) + length
        frame = np.lib.stride_tricks.as_strided(frame, (span,), (frame.itemsize,))
    pixels = frame.ravel().view(np.uint8)
    pixels.setflags(write=False)  # Numba would compile again for writeable arrays
    return pixels, step


def _require_picture(place: Place, shape: Shape) -> None:
    if place.target is None:
        raise TypeError("frame is of an array type that has no kernels; pass NumPy or CuPy")
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"frame has shape {shape}; pass one picture as (height, width) or (height, width, 3)"
        )
    if min(shape[:2]) < LEAST_SIDE or math.prod(shape) > MOST_VALUES:
        raise ValueError(
            f"frame has shape {shape}; pass at least {LEAST_SIDE} × {LEAST_SIDE} pixels "
            f"and at most {MOST_VALUES:,} values"
        )
