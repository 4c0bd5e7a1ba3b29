"""A spectrometer's calibration, and the matrix that makes its samples even in wavenumber."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl.oct.inputs import host_vector

_REACH = 8  # pixels on each side of an interpolated sample
_TAPER = 6.0
_BLOCK = 32


def depth_step(*, wavelengths: Any = None, wavenumbers: Any = None) -> float:
    """The optical depth between two samples of `reconstruct`, in the unit of the wavelengths.

    Wavenumbers are 2π / wavelength. Divide by a material's group index for its thickness.

    >>> round(depth_step(wavelengths=np.linspace(800, 900, 1024)))
    3596
    """
    k = checked_wavenumbers(wavelengths, wavenumbers, None)
    return float(np.pi * (k.size - 1) / (k.size * abs(k[-1] - k[0])))


def checked_wavenumbers(wavelengths: Any, wavenumbers: Any, length: int | None) -> Array:
    if (wavelengths is None) == (wavenumbers is None):
        given = "missing" if wavelengths is None else "given"
        raise ValueError(f"wavelengths and wavenumbers are both {given}; pass one of them")
    name = "wavenumbers" if wavelengths is None else "wavelengths"
    values = host_vector(
        name, wavenumbers if wavelengths is None else wavelengths, length, "pixel of a spectrum"
    )
    if values.size < 2:
        raise ValueError(f"{name} has shape {values.shape}; pass one value per pixel of a spectrum")
    steps = np.diff(values)
    if (wrong := np.flatnonzero(steps * np.sign(np.sign(steps).sum()) <= 0)).size:
        at = wrong[0]
        raise ValueError(
            f"{name} is not monotone: it has {values[at]} at {at} and then {values[at + 1]}; "
            "pass values that strictly rise or strictly fall"
        )
    if wavelengths is None:
        return values
    if values.min() <= 0:
        raise ValueError(f"wavelengths has {values.min()}; pass values above 0")
    return 2 * np.pi / values


class Resampler:
    """Windowed-sinc interpolation. Its banded matrix is cut into dense blocks for BLAS."""

    def __init__(self, place: Place, wavenumbers: Array) -> None:
        self._xp = place.xp
        self._blocks = [
            (pixels, place.upload(weights)) for pixels, weights in _blocks(wavenumbers.tobytes())
        ]

    def __call__(self, lines: Array) -> Array:
        parts = [lines[:, pixels] @ weights for pixels, weights in self._blocks]
        return self._xp.concat(parts, axis=1)


@functools.lru_cache(maxsize=4)
def _blocks(wavenumbers: bytes) -> list[tuple[slice, Array]]:
    k = np.frombuffer(wavenumbers)
    pixels = np.arange(k.size)
    positions = np.interp(pixels, (k - k[0]) / (k[-1] - k[0]) * (k.size - 1), pixels)
    taps = positions.astype(int)[:, None] + np.arange(1 - _REACH, 1 + _REACH)
    offsets = taps - positions[:, None]
    weights = np.sinc(offsets) * np.i0(_TAPER * np.sqrt(1 - (offsets / _REACH) ** 2))
    weights /= weights.sum(axis=1, keepdims=True)
    taps = taps.clip(0, k.size - 1)
    blocks = []
    for start in range(0, k.size, _BLOCK):
        own = taps[start : start + _BLOCK]
        first, stop = int(own[0, 0]), int(own[-1, -1]) + 1
        block = np.zeros((stop - first, len(own)), np.float32)
        np.add.at(block, (own - first, pixels[: len(own), None]), weights[start : start + _BLOCK])
        blocks.append((slice(first, stop), block))
    return blocks
