"""The comparison as functions of arrays, on either device."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuweyl._backend import drivers
from gpuweyl._backend.arrays import Array, Place, Shape, contiguous, to_host
from gpuweyl._backend.specialise import PLAIN
from gpuweyl._kernels.comparison.pixels import MEASURES, PAD

OVERHANG = 16  # lets the last run of a row load whole vectors
_SCREENED, _PROBED = 200_000, 12_000  # pixels that are worth waking a thread for


def padded_shape(shape: Shape) -> Shape:
    return shape[0] + 2 * PAD, shape[1] + 2 * PAD + OVERHANG


def smoothed(
    place: Place, planes: Array, shape: Shape, shifts: Array, variance: float, scale: float
) -> Array:
    """float32 planes of `padded_shape(shape)` from uint8 or float32 ones, whose edges repeat.

    `shifts` is (lines, 2, padded width), from the output's pixels to those of `planes`. Its two or
    more lines lie at the centres of equal bands of `shape`, and it is linear between and beyond.
    """
    (rows, stride), channels, lines = padded_shape(shape), planes.shape[0], len(shifts)
    source, per_row = place.reshape(contiguous(planes), (-1,)), lines / shape[0]
    if place.target == "cpu":  # Numba would compile again for the caller's read-only arrays
        source.setflags(write=False)
    out = place.xp.zeros(channels * rows * stride, dtype=place.xp.float32, device=place.device)
    levels = place.upload([per_row, (0.5 - PAD) * per_row - 0.5, variance, scale], np.float32)
    sizes = place.upload([*planes.shape, rows, stride - OVERHANG, stride, lines], np.int32)
    arguments = source, place.upload(shifts.ravel(), np.float32), levels, sizes, out
    work = {"tasks": rows, "grain": _SCREENED // stride + 1, "gpu_threads": stride}
    drivers.run(place, __package__, "smooth", PLAIN, arguments, **work)
    return place.reshape(out, (channels, rows, stride))


class Planes(NamedTuple):
    """Each is (channels, *padded_shape)."""

    master: Array  # both `smoothed`
    test: Array
    spread: Array | None  # a further tolerance, in the master's units
    clipped: Array | None  # uint8: 1 where the master may be brighter than it shows


class Levels(NamedTuple):
    """One number, or one for each channel, in the order of the kernel's items."""

    jitter: Array  # pixels
    curve: Array  # the tone curve's square term
    black: Array  # where the test image clips
    white: Array
    top: Array  # its greatest value
    hiding: Array  # the master's white if that may stand for anything up to `top`, or 0
    least: Array = np.inf  # the least excess that counts
    share: Array = 0  # of the jitter's extent, which needs no proof
    ringing: Array = 0  # the share of the contrast around that is allowed
    uneven: Array = 0  # and that of the brightness


class Measures(NamedTuple):
    """Each is (channels, pixels), on the host."""

    expected: Array  # the master in the part's light
    residuals: Array
    extents: Array  # what jitter could cause
    slacks: Array  # what is allowed anyway
    leeways: Array  # more, for uneven light; infinite if a shift of the master fits


class Comparison:
    def __init__(self, place: Place, shape: Shape, planes: Planes, light: Array, band: int) -> None:
        """`light` is (channels, bands, 2, padded width), and a band has 2 ** `band` rows."""
        master, test, spread, clipped = planes
        self._place, self._shape, self._channels = place, shape, master.shape[0]
        present = spread is not None, clipped is not None
        self._sizes = place.upload([*shape, master.shape[2], band, *present], np.int32)
        spread = master if spread is None else spread
        clipped = place.empty(self._channels, np.uint8) if clipped is None else clipped
        self._arrays = [
            place.reshape(contiguous(array), (self._channels, -1))
            for array in (master, test, spread, clipped, light)
        ]

    def screen(self, levels: Levels) -> Array:
        """The (2, n) rows and columns that are over the tolerance in any channel, on the host."""
        place, (height, width) = self._place, self._shape
        out = place.xp.zeros(height * width, dtype=place.xp.uint8, device=place.device)
        self._run("screen", levels, (out,), height, _SCREENED // width + 1, width)
        pixels = to_host(place.xp.nonzero(out.view(bool) if place.xp is np else out)[0])
        return np.stack(np.divmod(pixels.astype(np.int32), width))

    def probe(self, levels: Levels, points: Array) -> Measures:
        place, count = self._place, points.shape[1]
        out = place.empty((MEASURES, self._channels, count), np.float32)
        if count:
            self._run(
                "probe",
                levels,
                (place.upload(contiguous(points), np.int32), out),
                count,
                _PROBED,
                1,
            )
        return Measures(*to_host(out))

    def _run(
        self, name: str, levels: Levels, more: tuple[Array, ...], tasks: int, grain: int, each: int
    ) -> None:
        table = np.empty((self._channels, len(levels)), np.float32)
        for index, level in enumerate(levels):
            table[:, index] = level
        arguments = *self._arrays, self._place.upload(table), self._sizes, *more
        drivers.run(
            self._place,
            __package__,
            name,
            PLAIN,
            arguments,
            tasks=tasks,
            grain=grain,
            gpu_threads=each,
        )
