"""Depth scans beside plain NumPy and SciPy, and unwrapping beside scikit-image."""

from functools import partial

import numpy as np
import scipy.fft
from scipy import interpolate, ndimage, signal
from skimage import data
from skimage.restoration import unwrap_phase

from benchmarks.harness import Trial
from gpuweyl import oct
from gpuweyl._backend.arrays import to_host
from tests.oct.scenes import hill, spectra, wavelengths, wrap, wrong_turns

PIXELS = 2048
DISPERSION = 7.4168e-5, 1.164e-8
TAPE_CALIBRATION = 749.982, 0.0976439, -4.76162e-6, -2.45623e-10


def run(bench):
    rng, calibration = np.random.default_rng(0), wavelengths(PIXELS)
    depths = rng.uniform(70, 900, 1000)
    counts = rng.normal(spectra(depths[:, None], calibration, dispersion=DISPERSION), 10)
    counts, source = counts.astype(np.uint16), spectra([], calibration)
    bench.header()
    for peer, resampler in ("`np.interp`", linearly), ("`CubicSpline`", _cubic):
        _time_scans(bench, "1000 × 2048, resampled", counts, source, calibration, peer, resampler)
    if bench.data:
        tape, dark = (
            np.fromfile(bench.data / "oct" / name, "<u2").reshape(-1, PIXELS)
            for name in ("tape_0001.bin", "background.bin")
        )
        measured = np.polynomial.polynomial.polyval(np.arange(PIXELS), TAPE_CALIBRATION)
        dark = oct.resample(dark, wavelengths=measured).mean(axis=0)
        _time_scans(bench, "tape, 400 × 2048", tape, dark, None, "no resampling", None)
    for noise in 0.2, 0.7, 1.0:
        truth = rng.normal(hill((512, 512), 80), noise)
        phase = wrap(truth)
        calls = partial(oct.unwrap, bench.put(phase)), partial(unwrap_phase, phase)
        trial = Trial(*calls, partial(_no_more_wrong, truth))
        bench.compare(f"`unwrap`, 512², noise {noise}", "scikit-image", [trial])

    scans = oct.reconstruct(counts, wavelengths=calibration, dispersion=DISPERSION)
    error = np.abs(oct.surface(scans) - depths)
    print(f"\nDepth error in samples: median {np.median(error):.3f}, worst {error.max():.3f}\n")
    _unwrapping_errors(bench, rng)


def plain_scans(counts, background, calibration, resampler):
    pixels = counts.shape[1]
    fringes, f = counts - background.astype(float), np.arange(pixels) - pixels / 2
    if resampler:
        k = -1 / calibration
        fringes = resampler(k, fringes, np.linspace(k[0], k[-1], pixels))
    window = signal.get_window("hann", pixels)
    factors = np.exp(-1j * (DISPERSION[0] * f**2 + DISPERSION[1] * f**3)) * window
    return np.abs(scipy.fft.fft(fringes * (2 * factors / window.sum()))[:, : pixels // 2])


def _time_scans(bench, work, counts, background, calibration, peer, resampler):
    def check(ours, theirs):
        # The peers' interpolation dims the greater depths.
        ours, theirs = to_host(ours)[:, 64:400], theirs[:, 64:400]
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.98

    ours = partial(
        oct.reconstruct, bench.put(counts), wavelengths=calibration, dispersion=DISPERSION
    )
    plain = partial(plain_scans, counts, background, calibration, resampler)
    for name, given in ("recorded", bench.put(background)), ("default", "envelope"):
        trial = Trial(partial(ours, background=given), plain, check)
        bench.compare(
            f"`reconstruct`, {work}, {name} background", f"SciPy, {peer}", [trial], repeats=9
        )


def linearly(k, fringes, even):
    return np.array([np.interp(even, k, line) for line in fringes])


def _cubic(k, fringes, even):
    return interpolate.CubicSpline(k, fringes, axis=1)(even)


def _no_more_wrong(truth, ours, theirs):
    assert wrong_turns(to_host(ours), truth) <= wrong_turns(theirs, truth)


def _unwrapping_errors(bench, rng):
    shape, noises = (256, 256), (0.1, 0.3, 0.5, 0.7, 0.9, 1.1)
    row, column = np.indices(shape)
    surfaces = {
        "Hill": hill(shape, 40),
        "Steep hill": hill(shape, 160),
        "Rough": 35 * ndimage.gaussian_filter(rng.normal(size=shape), 3),
        "Crack": np.where(column > 128, 0.25 * np.maximum(row - 128, 0), 0),
        "Photograph with jumps over π": data.camera()[::2, ::2] / 255 * 6,
    }
    bench.row("Wrong pixels in %, gpuweyl / scikit-image, at noise", *noises)
    bench.row(*["---"] * (1 + len(noises)))
    for name, clean in surfaces.items():
        cells = []
        for noise in noises:
            truths = rng.normal(clean, noise, (1 if bench.quick else 5, *shape))
            ours, theirs = (
                100 * np.mean([wrong_turns(method(wrap(truth)), truth) for truth in truths])
                for method in (oct.unwrap, unwrap_phase)
            )
            cells.append(f"{ours:.2f} / {theirs:.2f}")
        bench.row(name, *cells)
