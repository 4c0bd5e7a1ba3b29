"""Place a grating or a mesh by its strongest waves, since shrunken copies alias it. On the host."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array, to_host

_FEWEST_PERIODS = 4  # along the shorter side
_DOMINANT = 0.02  # of the energy, in one frequency
_GLIMPSE = 64  # pixels
_ACROSS, _RIVAL = 0.5, 0.1  # the least sine between two waves, and the second's least energy
_CUT, _BEYOND_CHANCE = 4e-4, 10  # of the greatest energy, and in deviations
_NEAR = 0.2  # of a frequency; a turn of about 10°


def may_repeat(grey: Array) -> bool:
    """A quick look at the middle, which spares most masters their whole spectrum."""
    top, left = (max(size - _GLIMPSE, 0) // 2 for size in grey.shape)
    middle = to_host(grey[top : grey.shape[0] - top, left : grey.shape[1] - left])
    energies = abs(np.fft.rfft2(middle - middle.mean())) ** 2
    total, slow = energies.sum(), _FEWEST_PERIODS
    energies[:slow, :slow] = energies[1 - slow :, :slow] = 0
    return bool(energies.max() > 2 * _DOMINANT * total)


class _Spectrum:
    """Frequencies are in cycles for each pixel, as complex numbers: down + i * across."""

    def __init__(self, grey: Array, used: Array | None = None) -> None:
        weights = np.outer(*map(np.hanning, grey.shape)) * (1 if used is None else used)
        self._values = (grey - np.sum(grey * weights) / (weights.sum() or 1)) * weights
        self._transform = np.fft.fft2(self._values)
        self.energies = abs(self._transform) ** 2
        down, across = map(np.fft.fftfreq, grey.shape)
        self.frequencies = down[:, None] + 1j * across
        self.centre = (np.array(grey.shape) - 1) / 2

    def strongest(self, among: Array) -> tuple[complex, float, float]:
        """That wave's frequency, its phase at the centre in cycles, and its energy."""
        energies, shape = self.energies, self.energies.shape
        y, x = np.unravel_index((energies * among).argmax(), shape)
        waves, exact = [], []
        for line, at, size in zip((energies[:, x], energies[y]), (y, x), shape, strict=True):
            before, peak, after = np.log(line.take([at - 1, at, at + 1], mode="wrap") + 1e-30)
            step = np.clip((after - before) / max(4 * peak - 2 * (before + after), 1e-9), -1, 1)
            exact.append(np.fft.fftfreq(size)[at] + step / size)
            waves.append(np.exp(-2j * np.pi * exact[-1] * (np.arange(size) - (size - 1) / 2)))
        phase = np.angle(waves[0] @ self._values @ waves[1]) / (2 * np.pi)
        return complex(*exact), phase, float(energies[y, x])

    def shift_of_marks(self, other: _Spectrum) -> Array:
        """They tell one period from the next, once the waves are cut down. Without any it is 0."""
        shape = np.array(self.energies.shape)
        if other.energies.shape != self.energies.shape:
            return np.zeros(2)
        products = self._transform.conj() * other._transform
        products /= np.maximum(abs(products), _CUT * self.energies.max())
        likeness = np.fft.ifft2(products).real
        best = (
            np.unravel_index(likeness.argmax(), likeness.shape) + shape // 2
        ) % shape - shape // 2
        return best * (likeness.max() > _BEYOND_CHANCE * likeness.std())


class Grating:
    """`waves` has one for a grating, two for a mesh, and none for any other master."""

    def __init__(self, master: Array, used: Array | None) -> None:
        self._spectrum = spectrum = _Spectrum(master, used)
        frequencies = spectrum.frequencies
        fine = abs(frequencies) * min(master.shape) >= _FEWEST_PERIODS
        frequency, _, energy = first = spectrum.strongest(fine)
        self.waves = []
        if energy > _DOMINANT * spectrum.energies.sum():
            across = abs(np.sin(np.angle(frequencies / frequency))) > _ACROSS
            second = spectrum.strongest(fine & across)
            self.waves = [first, second] if second[2] > _RIVAL * energy else [first]

    def placed_in(self, test: Array) -> Array:
        """The matrix that takes the waves to the test image's nearest ones."""
        spectrum, normals, lags, turns = _Spectrum(test), [], [], []
        shift = self._spectrum.shift_of_marks(spectrum)
        for own, phase, _ in self.waves:
            theirs, other, _ = spectrum.strongest(abs(spectrum.frequencies / own - 1) < _NEAR)
            normals.append((theirs.real, theirs.imag))
            lags.append((phase - other - shift @ normals[-1] + 0.5) % 1 - 0.5)
            turns.append(theirs / own)
        target = spectrum.centre + shift + np.linalg.pinv(normals) @ lags
        return turned(sum(turns), self._spectrum.centre, target)


def turned(turn: complex, centre: Array, target: Array) -> Array:
    """The matrix that turns by the angle of `turn`, and takes `centre` to `target`."""
    angle, matrix = np.angle(turn), np.eye(3)
    matrix[:2, :2] = (np.cos(angle), -np.sin(angle)), (np.sin(angle), np.cos(angle))
    matrix[:2, 2] = target - matrix[:2, :2] @ centre
    return matrix
