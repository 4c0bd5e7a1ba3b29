"""Depth scans and fringes beside plain NumPy and SciPy, and scikit-image."""

from functools import partial

import numpy as np
import scipy.fft
from scipy import signal
from skimage.feature import structure_tensor
from skimage.restoration import unwrap_phase

from benchmarks.harness import Trial
from benchmarks.oct import DISPERSION, linearly, plain_scans
from benchmarks.survey._inputs import SHAPES
from benchmarks.survey._table import Job
from gpuweyl import oct
from gpuweyl._backend.arrays import to_host
from tests.oct.scenes import hill, spectra, wavelengths, wrap, wrong_turns

LINES = {"16×1024": 16, "500×1024": 500, "5000×1024": 5000}
CALIBRATION = wavelengths(1024)
CARRIER = 0.07, 0.13


def jobs(bench):
    for work, peer, sizes, make in (
        ("`oct.reconstruct`, uint16", "`np.interp` and SciPy's FFT", LINES, _reconstruct),
        ("`oct.resample`, uint16", "`np.interp`", LINES, _resample),
        ("`oct.surface`, `depth_step`", "`find_peaks`", LINES, _surface),
        ("`oct.demodulate`, four uint8 frames", "NumPy formula", SHAPES, _shifted),
        ("`oct.demodulate`, carrier", "One filter by SciPy's FFT", SHAPES, _carrier),
        ("`oct.orientation`", "`structure_tensor`", SHAPES, _orientation),
        ("`oct.unwrap`, noise 0.6", "`unwrap_phase`", SHAPES, _unwrap),
    ):
        yield Job(work, peer, sizes, partial(make, bench))


def _counts(lines, dispersion=(0, 0)):
    """Spectra, and the depths of their reflectors."""
    rng = np.random.default_rng(0)
    depths = rng.uniform(60, 200, 50)
    counts = rng.normal(spectra(depths[:, None], CALIBRATION, dispersion=dispersion), 5)
    return np.resize(counts.astype(np.uint16), (lines, 1024)), np.resize(depths, lines)


def _reconstruct(bench, lines):
    counts, depths = _counts(lines, DISPERSION)

    def check(ours, theirs):
        for scans in to_host(ours), theirs:
            np.testing.assert_allclose(scans.argmax(axis=1), depths, atol=0.6)

    options = {"wavelengths": CALIBRATION, "dispersion": DISPERSION}
    peer = partial(plain_scans, counts, spectra([], CALIBRATION), CALIBRATION, linearly)
    return Trial(partial(oct.reconstruct, bench.put(counts), **options), peer, check)


def _resample(bench, lines):
    counts, k = _counts(lines)[0], -1 / CALIBRATION
    ours = partial(oct.resample, bench.put(counts), wavelengths=CALIBRATION)
    peer = partial(linearly, k, counts, np.linspace(k[0], k[-1], k.size))
    return Trial(ours, peer, lambda ours, theirs: _near(to_host(ours)[:50] - theirs[:50], 15))


def _surface(bench, lines):
    counts, depths = _counts(lines)
    scans = oct.reconstruct(counts, wavelengths=CALIBRATION)
    given, step = bench.put(scans), oct.depth_step(wavelengths=CALIBRATION)

    def first_peak(scan):
        at = signal.find_peaks(scan, height=scan.max() / 4)[0][0]
        before, here, after = np.log(scan[at - 1 : at + 2])
        return at + (after - before) / (2 * (2 * here - before - after))

    def check(ours, theirs):
        for heights in to_host(ours), theirs:
            np.testing.assert_allclose(heights / step, depths, atol=0.1)

    return Trial(
        lambda: oct.surface(given) * oct.depth_step(wavelengths=CALIBRATION),
        lambda: np.array([first_peak(scan) for scan in scans]) * step,
        check,
    )


def _fringes(phase):
    noise = 3 * np.random.default_rng(0).standard_normal(phase.shape, np.float32)
    return (120 + 80 * np.cos(phase.astype(np.float32)) + noise).astype(np.uint8)


def _tilt(shape):
    return (
        2 * np.pi * np.add.outer(CARRIER[0] * np.arange(shape[0]), CARRIER[1] * np.arange(shape[1]))
    )


def _shifted(bench, shape):
    phase = hill(shape, 9)
    frames = _fringes(phase + np.arange(4).reshape(4, 1, 1) * np.pi / 2)

    def formula():
        a, b, c, d = frames.astype(float)
        return np.arctan2(d - b, a - c), np.hypot(d - b, a - c) / 2, (a + b + c + d) / 4

    return Trial(partial(oct.demodulate, bench.put(frames)), formula, partial(_in_phase, phase))


def _carrier(bench, shape):
    phase, tilt = hill(shape, 2), _tilt(shape)
    image = _fringes(phase + tilt)

    def takeda():
        down, along = (np.fft.fftfreq(n) - f for n, f in zip(shape, CARRIER, strict=True))
        band = down[:, None] ** 2 + along**2 < 0.1**2
        field = scipy.fft.ifft2(scipy.fft.fft2(image) * band) * np.exp(-1j * tilt)
        return np.angle(field), 2 * np.abs(field)

    ours = partial(oct.demodulate, bench.put(image), carrier=CARRIER)
    return Trial(ours, takeda, partial(_in_phase, phase))


def _orientation(bench, shape):
    image = _fringes(_tilt(shape))

    def peer():
        down, mixed, along = structure_tensor(image, 3, mode="nearest")
        coherence = np.hypot(2 * mixed, down - along) / (down + along)
        return np.arctan2(-2 * mixed, down - along) / 2 % np.pi, coherence

    def check(ours, theirs):
        for angles in to_host(ours.angle), theirs[0]:
            _near(angles - np.arctan2(CARRIER[1], -CARRIER[0]), 0.05)

    return Trial(partial(oct.orientation, bench.put(image)), peer, check)


def _unwrap(bench, shape):
    truth = np.random.default_rng(0).normal(hill(shape, shape[0] / 5), 0.6)
    phase = wrap(truth)

    def check(ours, _):
        assert wrong_turns(to_host(ours), truth) < 1e-3

    peer = partial(unwrap_phase, phase) if phase.size < 1e6 else None
    return Trial(partial(oct.unwrap, bench.put(phase)), peer, check)


def _in_phase(phase, ours, theirs):
    for found in to_host(ours.phase), theirs[0]:
        _near(wrap((found - phase)[::3, ::3]), 0.2)


def _near(errors, most):
    assert np.abs(errors).mean() < most
