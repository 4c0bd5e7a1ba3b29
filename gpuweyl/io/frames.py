"""What every reader of stacks returns, whatever the file's format."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np

from gpuweyl.io.layout import Layout, Shape
from gpuweyl.io.picture import Pixels
from gpuweyl.io.refusals import TooFew, Unreadable, explained

USUAL_RATE = Fraction(25)

_ITERATION_VALUES = 2**22


@dataclass(frozen=True)
class Frame:
    """One frame of `Frames.stream`. A video's colours are converted only if they are asked for.

    Attributes
    ----------
    number
        From 0 at the file's first frame.
    time
        In seconds, from an origin of the file's choosing.
    pixels
        Call it for the frame as an array.
    luma
        Call it for the cheapest array that holds the frame's brightness: the luma plane of a
        video that has one, in its stored range and read in place, and otherwise `pixels()`.
        Do not write to it.
    """

    number: int
    time: Fraction
    pixels: Callable[[], Pixels]
    luma: Callable[[], Pixels]


class Frames(ABC):
    """A sequence of frames that stay in their file until they are asked for.

    A frame is `(H, W)`, or `(D, H, W)` for volumes, with a further last axis if there are several
    channels. Use it in a `with` statement, and from one thread at a time.

    Attributes
    ----------
    path
        The file or folder.
    files
        Every file that holds some of the frames.
    names
        For a folder with a file for each frame, their names. Otherwise None.
    layout
        The axes as they are stored, with `.spatial` and `.channels`.
    dtype, bits
        The type of the values, and how many of its bits the file stores.
    has_alpha
        Whether the last channel is transparency, as it may be in a TIFF stack.
    mask
        The `Picture.mask` of the first frame, if its transparency is not a channel.
    rate
        Frames a second: a video's own, and otherwise 25.
    """

    layout: Layout
    dtype: np.dtype[Any]
    bits: int
    has_alpha = False
    mask: Pixels | None = None

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self.files = [path]
        self.names: list[str] | None = None
        self.rate = USUAL_RATE
        self._resources = resources

    @abstractmethod
    def _read(self, indices: Sequence[int]) -> Pixels:
        """The frames with these valid numbers, of which there is at least one."""

    @property
    def shape(self) -> Shape:
        """The shape of the whole stack as an array."""
        return (len(self), *self.layout.frame_shape)

    @property
    def likely_count(self) -> int | None:
        """The number of frames, known at once. A video's header may be wrong or silent."""
        return len(self)

    @property
    def likely_layout(self) -> Layout:
        """`layout`, known at once and exact in all but the number of frames."""
        return self.layout

    def stream(self, start: int = 0, stop: int | None = None) -> Generator[Frame, None, None]:
        """The frames from `start` to just before `stop` or to the end, each read in its turn.

        A video is not counted first. Damage raises ValueError after the frames before it, and so
        does a `start` past the end.
        """
        if start < 0 or (stop is not None and stop <= start):
            raise ValueError(f"start is {start} and stop is {stop}; pass 0 <= start < stop")
        return self._stream(start, stop)

    def _stream(self, start: int, stop: int | None) -> Generator[Frame, None, None]:
        if start >= len(self):
            raise Unreadable(f"{self.path} {TooFew(len(self), start)}")
        for number in range(len(self))[start:stop]:
            pixels = self[number].view
            yield Frame(number, number / self.rate, pixels, pixels)

    def take(self, indices: Iterable[int]) -> Pixels:
        """Some frames as one array. A video is quickest in rising order."""
        count, wanted = len(self), [operator.index(index) for index in indices]
        for index in wanted:
            if not -count <= index < count:
                raise IndexError(f"{self.path} {TooFew(count, index)}")
        if not wanted:
            return np.empty((0, *self.shape[1:]), self.dtype)
        with explained(self.path):
            return self._read([index % count for index in wanted])

    def chunks(self, size: int) -> Iterator[Pixels]:
        """All frames in order, as arrays of `size` frames or, at the end, fewer."""
        if size < 1:
            raise ValueError(f"size is {size}; pass at least 1")
        return (self[start : start + size] for start in range(0, len(self), size))

    def close(self) -> None:
        self._resources.close()

    def __len__(self) -> int:
        return self.layout.count

    def __getitem__(self, key: int | slice) -> Pixels:
        if isinstance(key, slice):
            return self.take(range(len(self))[key])
        return self.take([key])[0, ...]

    def __iter__(self) -> Iterator[Pixels]:
        for chunk in self.chunks(max(1, _ITERATION_VALUES // math.prod(self.shape[1:]))):
            yield from chunk

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return np.asarray(self[:], dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Frames of {self.path}: {self.shape} {self.dtype}>"
