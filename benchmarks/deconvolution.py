"""Deconvolution beside scikit-image's, and its parameter beside the best one."""

import itertools
from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.restoration import unsupervised_wiener

from benchmarks.harness import Trial
from benchmarks.pictures import SQUARE, photograph
from gpuweyl._backend.arrays import to_host
from gpuweyl.inverse import deconvolve, quasi_optimal, solve

RADII = np.hypot(*np.mgrid[-9:10, -9:10])
KERNELS = [
    kernel / kernel.sum()
    for kernel in (
        np.exp(-(RADII[5:-5, 5:-5] ** 2) / 2),
        np.exp(-(RADII**2) / 12.5),
        1.0 * (RADII[5:-5, 5:-5] <= 4),
        np.ones((1, 11)),
        np.eye(12),
        np.tri(6, 8),
    )
]
NOISES = 0.001, 0.01, 0.03, 0.1
MARGIN = 10


def run(bench):
    rng = np.random.default_rng(0)
    bench.header()
    for mode, dtype in itertools.product(("crop", "wrap"), ("float64", "float32")):
        trials = []
        for name, psf, noise in zip(SQUARE, KERNELS, itertools.cycle(NOISES), strict=False):
            scene = np.pad(photograph(name) / 255, MARGIN, "reflect", reflect_type="odd").clip(0, 1)
            image, truth = _blurred(scene, psf, mode, noise, rng)
            image = image.astype(dtype)
            ours = partial(deconvolve, bench.put(image), bench.put(psf))
            peer = partial(unsupervised_wiener, image, psf, rng=0)
            trials.append(Trial(ours, peer, partial(_no_worse, truth)))
        work = f"`deconvolve`, 512² {dtype}, {mode}"
        bench.compare(work, "`unsupervised_wiener`", trials, repeats=1)
    quality(bench, rng)
    small_problems(bench, rng)


def quality(bench, rng):
    """Errors over that of Tikhonov's method with the true borders and the best of 13 alphas."""
    scenes = [photograph(name) for name in SQUARE]
    if bench.data:
        paths = sorted(bench.data.glob("bsds/*.jpg"))[-12:]
        scenes = [np.asarray(Image.open(path).convert("L")) for path in paths]
    scenes = itertools.cycle([scene[50:262, 50:262] / 255 for scene in scenes[1:]])
    variants = {
        "Default": {},
        "Tikhonov": {"method": "tikhonov"},
        "Tikhonov, GCV": {"method": "tikhonov", "alpha": "gcv"},
        "Cut-off": {"method": "cutoff"},
    }
    print("\nError over the best parameter's (median, worst), and gain over the peer:\n")
    bench.row("Borders", *variants, "PSNR gain, dB (median, least)")
    bench.row(*["---"] * 6)
    for mode in ("crop", "reflect", "wrap"):
        ratios, gains = [], []
        for psf, noise in itertools.product(KERNELS[:: 5 if bench.quick else 1], NOISES):
            image, truth = _blurred(next(scenes), psf, mode, noise, rng)
            restore = partial(deconvolve, bench.put(image), bench.put(psf))
            errors = np.array([_error(restore(**options), truth) for options in variants.values()])
            mirrors = mode == "reflect" and np.array_equal(psf, psf[::-1])
            plain = partial(
                restore, method="tikhonov", border=mode if mode == "wrap" or mirrors else "open"
            )
            alphas = float(restore().alpha) * np.logspace(-1.5, 1.5, 13)
            ratios.append(errors / min(_error(plain(alpha=alpha), truth) for alpha in alphas))
            peer = np.linalg.norm(unsupervised_wiener(image, psf, rng=0)[0] - truth)
            gains.append(20 * np.log10(peer / errors[0]))
        cells = [f"{np.median(column):.2f}, {column.max():.2f}" for column in np.transpose(ratios)]
        bench.row(mode, *cells, f"{np.median(gains):+.2f}, {min(gains):+.2f}")


def small_problems(bench, rng):
    """Errors over the least of Tikhonov's solutions, for noise from 1e-8 to 0.1 of the data."""
    ratios = {"`solve`": [], "`solve`, GCV": [], "`quasi_optimal`": []}
    for count in 16, 40, 100:
        t = (np.arange(count) + 0.5) / count
        lags = t[:, None] - t
        matrices = lags >= 0, np.exp(-(lags**2) / 0.002), (0.06 + lags**2) ** -1.5, abs(lags) < 0.1
        truths = np.array([np.sin(3 * t), t, abs(t - 0.4) < 0.2, rng.normal(size=count).cumsum()])
        for matrix, noise in itertools.product(matrices, (1e-8, 1e-5, 1e-3, 1e-2, 0.1)):
            left, values, right = np.linalg.svd(matrix)
            exact = truths @ matrix.T
            data = rng.normal(exact, noise * np.sqrt(np.mean(exact**2, axis=1, keepdims=True)))
            alphas = values[0] ** 2 * np.logspace(1, -22, 70)[:, None]
            ladders = (data @ left)[:, None] * values / (values**2 + alphas) @ right
            least = np.linalg.norm(ladders - truths[:, None], axis=2).min(axis=1)
            given = bench.put(matrix), bench.put(data)
            found = [to_host(solve(*given, alpha=a).solution) for a in ("quasi-optimal", "gcv")]
            found.append([to_host(quasi_optimal(bench.put(x)).solution) for x in ladders])
            for own, solutions in zip(ratios.values(), found, strict=True):
                own.extend(np.linalg.norm(solutions - truths, axis=1) / least)
    print()
    bench.row("240 small problems: error over the least", "Median", "Over 2×", "Worst")
    bench.row(*["---"] * 4)
    for name, own in ratios.items():
        bench.row(name, f"{np.median(own):.2f}", sum(np.greater(own, 2)), f"{max(own):.3g}")


def _blurred(scene, psf, mode, noise, rng):
    inner = (slice(MARGIN, -MARGIN),) * 2
    truth = scene[inner]
    if mode == "crop":
        image = ndimage.convolve(scene, psf)[inner]
    else:
        image = ndimage.convolve(truth, psf, mode=mode)
    return image + rng.normal(0, noise, truth.shape), truth


def _error(result, truth):
    return np.linalg.norm(to_host(result.solution) - truth)


def _no_worse(truth, ours, theirs):
    assert _error(ours, truth) <= np.linalg.norm(theirs[0] - truth)
