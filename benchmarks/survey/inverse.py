"""Regularisation beside scikit-image, scikit-learn and plain NumPy."""

from functools import partial

import numpy as np
from scipy import signal
from skimage.restoration import richardson_lucy, unsupervised_wiener
from sklearn.linear_model import RidgeCV

from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, as_dtype, picture
from benchmarks.survey._table import Job
from gpuweyl import inverse
from gpuweyl._backend.arrays import to_host

VOLUMES = {"17×21×23": (17, 21, 23), "41×53×59": (41, 53, 59), "89×113×127": (89, 113, 127)}
UNKNOWNS = {"30²": 30, "250²": 250, "790²": 790}


def jobs(bench):
    for work, peer, sizes, make in (
        ("`deconvolve`, float32", "`unsupervised_wiener`", SHAPES, _picture),
        ("`deconvolve`, float64 volume", "`richardson_lucy`, 10 steps", VOLUMES, _volume),
        ("`inverse.solve`", "`RidgeCV`, 30 alphas", UNKNOWNS, _solve),
        ("`quasi_optimal`, 12 pictures", "NumPy's least difference", SHAPES, _sequence),
    ):
        yield Job(work, peer, sizes, partial(make, bench))


def _deblurring(bench, scene, peer):
    offsets = np.indices((7,) * scene.ndim) - 3
    psf = np.exp(-np.sum(offsets**2, axis=0) / 4)
    psf, truth = (psf / psf.sum()).astype(scene.dtype), scene[(slice(3, -3),) * scene.ndim]
    image = signal.fftconvolve(scene, psf, "valid")
    image += 0.005 * np.random.default_rng(0).standard_normal(image.shape, np.float32)

    def check(ours, theirs):
        others = [image] if theirs is None else [image, theirs]
        assert np.std(to_host(ours.solution) - truth) < min(np.std(x - truth) for x in others)

    ours = partial(inverse.deconvolve, bench.put(image), bench.put(psf), ndim=scene.ndim)
    return Trial(ours, partial(peer, image, psf) if image.size < 1e6 else None, check)


def _picture(bench, shape):
    scene = as_dtype(picture((shape[0] + 6, shape[1] + 6)), "float32")
    return _deblurring(bench, scene, lambda *given: unsupervised_wiener(*given, rng=0)[0])


def _volume(bench, shape):
    depth, height, width = (length + 6 for length in shape)
    plane = picture((height + depth, width)) / 255
    scene = np.stack([plane[z : z + height] for z in range(depth)])
    return _deblurring(bench, scene, partial(richardson_lucy, num_iter=10))


def _solve(bench, count):
    t = np.linspace(0, 1, count)
    matrix, truth = np.exp(-12 * np.abs(t[:, None] - t**1.2)) / count, np.sin(5 * t) ** 2
    data = np.random.default_rng(0).normal(matrix @ truth, 1e-3)
    ridge = RidgeCV(np.logspace(-12, 0, 30), fit_intercept=False)

    def check(ours, theirs):
        assert np.std(to_host(ours.solution) - truth) < 1.5 * np.std(theirs - truth)

    ours = partial(inverse.solve, bench.put(matrix), bench.put(data))
    return Trial(ours, lambda: ridge.fit(matrix, data).coef_, check)


def _sequence(bench, shape):
    """The bias halves and the noise doubles from one solution to the next."""
    truth = as_dtype(picture(shape), "float32")
    noise = np.random.default_rng(0).standard_normal(shape, np.float32) / 4096
    solutions = np.stack([truth * (1 - 0.5 ** (i + 1)) + noise * 2**i for i in range(12)])
    best = np.argmin([np.linalg.norm(solution - truth) for solution in solutions])

    def check(ours, theirs):
        assert max(abs(ours.index - best), abs(theirs - best)) <= 1

    def peer():
        return np.linalg.norm(np.diff(solutions, axis=0), axis=(1, 2)).argmin()

    return Trial(partial(inverse.quasi_optimal, bench.put(solutions)), peer, check)
