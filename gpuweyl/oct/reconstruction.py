"""From spectra to depth scans."""

from __future__ import annotations

import functools
from typing import Any, Literal

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, adopt, require_finite
from gpuweyl._backend.checks import as_count, require_choice
from gpuweyl._backend.fourier import fft_module
from gpuweyl.oct.calibration import Resampler, checked_wavenumbers
from gpuweyl.oct.inputs import exact_float, host_vector, map_lines, require_lines

_LEAST_PIXELS = 16
_ENVELOPE_TERMS = 24  # these follow about 8 cycles across the spectrum
_MOST_COEFFICIENTS = 8
_WINDOWS = {"hann": (0.5, 0.5), "hamming": (0.54, 0.46), "blackman": (0.42, 0.5, 0.08)}


@cuda.on_input_device
def reconstruct(
    spectra: Array,
    *,
    wavelengths: Any = None,
    wavenumbers: Any = None,
    background: Any = "envelope",
    dispersion: Any = None,
    window: Any = "hann",
    oversample: int = 1,
    output: Literal["amplitude", "complex"] = "amplitude",
) -> Array:
    """Turn spectra (..., n) into A-scans (..., oversample * n // 2), in single precision.

    A fringe of amplitude a with z cycles in n evenly spaced samples gives a peak of height a
    at index z * oversample.

    Parameters
    ----------
    wavelengths, wavenumbers
        One of them, with a value for each pixel. Without either, pixels are even in wavenumber.
    background
        "envelope" removes each spectrum's own smooth part, and much of the first 12 depths.
        A recording (n,) or (m, n) from the same pixels is averaged and subtracted. "mean"
        subtracts the mean of all the spectra, which erases flat layers too. None keeps everything.
    dispersion
        The excess phase of the fringes in radians: one value for each resampled pixel p, or the
        coefficients (a2, a3, ...) of a2 f² + a3 f³ + ... with f = p − n / 2.
    window
        "hann", "hamming", "blackman", None or n weights.
    oversample
        Pads with zeros for this many samples per depth step.
    output
        "complex" keeps the phase.

    Examples
    --------
    >>> scan = reconstruct(100 + 3 * np.cos(2 * np.pi * 40 * np.arange(256) / 256))
    >>> int(scan.argmax()), round(float(scan.max()), 2)
    (40, 3.0)
    """
    named = isinstance(background, str)
    place, (spectra, recording) = adopt(spectra=spectra, background=None if named else background)
    xp, fft = place.xp, fft_module(place)
    require_lines("spectra", spectra, _LEAST_PIXELS)
    require_choice("output", output, ("amplitude", "complex"))
    if named:
        require_choice("background", background, ("envelope", "mean"))
    n = spectra.shape[-1]
    size = n * as_count("oversample", oversample)
    resampler = None
    if wavelengths is not None or wavenumbers is not None:
        resampler = Resampler(place, checked_wavenumbers(wavelengths, wavenumbers, n))
    if window is not None and not isinstance(window, str):
        window = host_vector("window", window, n, "pixel of a spectrum").tobytes()
    phase = None if dispersion is None else host_vector("dispersion", dispersion).tobytes()
    factors = place.upload(_factors(n, window, phase))
    transform = fft.rfft if dispersion is None else fft.fft
    in_place = {"overwrite_x": True} if place.target == "cpu" else {}
    require_finite("spectra", spectra)

    wide, envelope, common = exact_float(spectra), None, None
    if named and background == "envelope":
        envelope = [place.upload(matrix) for matrix in _envelope_fit(n, window)]
    elif named:
        common = place.cast(_mean_of_spectra(place, spectra), wide)
    elif recording is not None:
        common = place.cast(_mean_of_recording(place, recording, n), wide)

    def scans(lines: Array) -> Array:
        middle = lines[:, n // 2 : n // 2 + 1]
        lines = xp.astype(lines, place.dtype(wide))
        if common is not None:
            lines -= common
        elif envelope is not None:  # an offset must go before the precision does
            lines -= place.cast(middle, wide)
        lines = place.cast(lines, np.float32)
        if resampler is not None:
            lines = resampler(lines)
        if envelope is not None:
            lines -= (lines @ envelope[0]) @ envelope[1]
        # The inverse transform is the conjugate of this one, which is quicker for real input.
        field = transform(lines * factors, n=size, **in_place)[:, : size // 2]
        return xp.abs(field) if output == "amplitude" else xp.conj(field)

    dtype = np.float32 if output == "amplitude" else np.complex64
    return place.export(map_lines(place, scans, spectra, size // 2, dtype))


@cuda.on_input_device
def resample(spectra: Array, *, wavelengths: Any = None, wavenumbers: Any = None) -> Array:
    """Spectra (..., n) at n even wavenumbers from the first pixel's to the last's, as float32."""
    place, (spectra,) = adopt(spectra=spectra)
    require_lines("spectra", spectra, _LEAST_PIXELS)
    n = spectra.shape[-1]
    resampler = Resampler(place, checked_wavenumbers(wavelengths, wavenumbers, n))
    require_finite("spectra", spectra)
    return place.export(
        map_lines(place, lambda lines: resampler(place.cast(lines, "f4")), spectra, n, "f4")
    )


@functools.lru_cache(maxsize=4)
def _factors(n: int, window: str | bytes | None, dispersion: bytes | None) -> Array:
    """The window times the correction of dispersion. Arrays come as bytes, to be remembered."""
    weights = _window(n, window)
    weights = weights * (2 / weights.sum())
    if dispersion is None:
        return weights.astype(np.float32)
    phase = np.frombuffer(dispersion)
    if phase.size != n:
        if phase.size > _MOST_COEFFICIENTS:
            raise ValueError(
                f"dispersion has {phase.size} values; pass a phase for each of the {n} pixels, "
                f"or up to {_MOST_COEFFICIENTS} coefficients (a2, a3, ...)"
            )
        phase = np.polynomial.polynomial.polyval(np.arange(n) - n / 2, [0, 0, *phase])
    return (weights * np.exp(-1j * phase)).astype(np.complex64)


def _window(n: int, window: str | bytes | None) -> Array:
    if window is None:
        return np.ones(n)
    if isinstance(window, str):
        require_choice("window", window, tuple(_WINDOWS))
        angles = np.linspace(-np.pi, np.pi, n + 2)[1:-1]
        return sum(a * np.cos(order * angles) for order, a in enumerate(_WINDOWS[window]))
    weights = np.frombuffer(window)
    if weights.sum() <= 0:
        raise ValueError(f"window sums to {weights.sum()}; pass weights with a positive sum")
    return weights


@functools.lru_cache(maxsize=4)
def _envelope_fit(n: int, window: str | bytes | None) -> tuple[Array, Array]:
    """Matrices to and from the coefficients of the polynomial that fits best under the window."""
    weights = _window(n, window)
    # The floor keeps the polynomial small where the window is zero, for float32's sake.
    weights = np.maximum(weights / weights.max(), 1e-2)[:, None]
    terms = min(_ENVELOPE_TERMS, weights.size // 4)
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, weights.size), terms - 1)
    orthonormal = np.linalg.qr(basis * weights).Q
    return (orthonormal * weights).astype("f4", "C"), (orthonormal / weights).T.astype("f4", "C")


def _mean_of_spectra(place: Place, spectra: Array) -> Array:
    if spectra.size == spectra.shape[-1]:
        raise ValueError(
            "background is 'mean', which would erase a single spectrum; "
            "pass 'envelope' or a recorded background"
        )
    return _mean_line(place, spectra)


def _mean_of_recording(place: Place, recording: Array, n: int) -> Array:
    if recording.ndim not in (1, 2) or recording.shape[-1] != n or recording.size == 0:
        raise ValueError(
            f"background has shape {recording.shape}; pass ({n},) or (m, {n}), like the spectra"
        )
    require_finite("background", recording)
    return _mean_line(place, recording)


def _mean_line(place: Place, array: Array) -> Array:
    lines = place.reshape(array, (-1, array.shape[-1]))
    return place.xp.sum(lines, axis=0, dtype=place.xp.float64) / lines.shape[0]
