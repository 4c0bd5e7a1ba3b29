"""`deconvolve` against dense normal equations, and against the scene that was blurred."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from gpuweyl.inverse import borders, deconvolve

SCENE = data.camera()[80:208, 170:309] / 255
RADII = np.hypot(*np.mgrid[-5:6, -5:6])
KERNELS = {
    "gaussian": np.exp(-(RADII**2) / 4.5),
    "disc": 1.0 * (RADII <= 4),
    "motion": np.ones((1, 9)),
    "asymmetric": np.tri(6, 8),
}
KERNELS = {name: kernel / kernel.sum() for name, kernel in KERNELS.items()}


def blurred(scene, psf, mode, noise):
    """The picture and its truth. "crop" blurs the surroundings in, as a lens does."""
    inner = (slice(6, -6),) * scene.ndim
    truth = scene[inner]
    if mode == "crop":
        picture = ndimage.convolve(scene, psf)[inner]
    else:
        picture = ndimage.convolve(truth, psf, mode=mode)
    return picture + np.random.default_rng(0).normal(0, noise, truth.shape), truth


def error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


def dense(picture, psf, alpha, shape, mode):
    """Tikhonov's solution on a grid of `shape`, of which the picture is the first corner."""
    seen = tuple(map(slice, picture.shape))
    basis = np.eye(np.prod(shape)).reshape(-1, *shape)
    blur = np.array([ndimage.convolve(unit, psf, mode=mode)[seen].ravel() for unit in basis]).T
    curvature = -np.array([ndimage.laplace(unit, mode=mode).ravel() for unit in basis])
    normal = blur.T @ blur + alpha * (curvature @ curvature + 0.02 * curvature)
    return np.linalg.solve(normal, blur.T @ picture.ravel()).reshape(shape)[seen]


@pytest.mark.parametrize(
    ("border", "shape", "size", "grid"),
    [
        ("wrap", (9, 10), (4, 3), (9, 10)),
        ("wrap", (4, 6, 5), (2, 3, 2), (4, 6, 5)),
        ("reflect", (9, 10), (3, 5), (9, 10)),
        ("reflect", (4, 6, 5), (3, 3, 1), (4, 6, 5)),
        ("open", (21,), (4,), (32,)),
        ("open", (9, 6), (4, 2), (20, 15)),
    ],
)
def test_a_given_alpha_solves_the_normal_equations(backend, monkeypatch, border, shape, size, grid):
    monkeypatch.setattr(borders, "_TOLERANCE", 1e-22)
    rng = np.random.default_rng(0)
    picture, psf = rng.random(shape), rng.random(size) + 0.1
    for axis in range(psf.ndim if border == "reflect" else 0):
        psf = psf + np.flip(psf, axis)
    psf /= psf.sum()
    options = {"alpha": 9e-7, "method": "tikhonov", "border": border, "ndim": len(shape)}
    found = backend.get(deconvolve(backend.put(picture), backend.put(psf), **options).solution)
    expected = dense(picture, psf, 9e-7, grid, "reflect" if border == "reflect" else "wrap")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_cutoff_keeps_or_drops_whole_frequencies():
    low, high = (np.cos(2 * np.pi * cycles * np.arange(64) / 64) for cycles in (3, 30))
    psf = np.array([0.25, 0.5, 0.25])
    signal = ndimage.convolve(low + high, psf, mode="wrap")
    found = deconvolve(signal, psf, alpha=0.1, method="cutoff", border="wrap", ndim=1).solution
    np.testing.assert_allclose(found, low, atol=1e-12)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("mode", ["crop", "wrap", "reflect"])
@pytest.mark.parametrize("noise", [0.001, 0.05])
def test_the_default_is_near_the_best_with_the_true_borders(name, mode, noise):
    psf = KERNELS[name]
    picture, truth = blurred(SCENE, psf, mode, noise)
    border = "open" if mode == "crop" or (mode, name) == ("reflect", "asymmetric") else mode
    best = min(
        error(deconvolve(picture, psf, alpha=a, method="tikhonov", border=border).solution, truth)
        for a in 1000 * noise**2 * np.logspace(-2, 1, 5)
    )
    assert error(deconvolve(picture, psf).solution, truth) < min(1.1 * best, error(picture, truth))


@pytest.mark.parametrize("name", KERNELS)
def test_borders_do_not_ring(name):
    picture, truth = blurred(SCENE, KERNELS[name], "crop", 0.002)
    frame = np.pad(np.zeros(np.subtract(truth.shape, 16), bool), 8, constant_values=True)
    found = deconvolve(picture, KERNELS[name]).solution
    assert error(found[frame], truth[frame]) < 0.85 * error(picture[frame], truth[frame])


def test_oblique_motion_with_little_noise_leaves_no_ripples(monkeypatch):
    psf = np.eye(12) / 12
    picture, truth = blurred(data.gravel()[:268, :268] / 255, psf, "crop", 0.001)
    found = deconvolve(picture, psf).solution
    monkeypatch.setattr(borders, "_TOLERANCE", 1e-6)
    assert error(found, truth) < 1.05 * error(deconvolve(picture, psf).solution, truth)


def test_periodic_texture_is_not_taken_for_noise():
    psf = np.ones((1, 11)) / 11
    picture, truth = blurred(data.brick()[104:308, 104:308] / 255, psf, "crop", 0.03)
    best = min(error(deconvolve(picture, psf, alpha=a).solution, truth) for a in (0.03, 0.1, 0.3))
    assert error(deconvolve(picture, psf).solution, truth) < 1.1 * best


def test_correlated_noise_does_not_explode():
    picture, truth = blurred(SCENE, KERNELS["gaussian"], "crop", 0)
    picture += ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.02, truth.shape), 0.6)
    assert error(deconvolve(picture, KERNELS["gaussian"]).solution, truth) < error(picture, truth)


@pytest.mark.parametrize("options", [{}, {"alpha": "gcv"}, {"method": "cutoff"}])
def test_volumes(backend, options):
    rng = np.random.default_rng(0)
    scene, psf = ndimage.gaussian_filter(rng.normal(size=(24, 27, 29)), 1.2), rng.random((3, 4, 5))
    volume, truth = blurred(scene, psf / psf.sum(), "crop", 0.001)
    result = deconvolve(backend.put(volume * psf.sum()), backend.put(psf), ndim=3, **options)
    assert error(backend.get(result.solution), truth) < 0.5 * error(volume, truth)


def test_batches_and_channels_are_solved_alone(backend):
    rng = np.random.default_rng(0)
    images, psf = rng.integers(0, 256, (2, 12, 13, 3), np.uint8), rng.random((3, 2))
    result = deconvolve(backend.put(images), backend.put(psf), channel_axis=-1)
    solution, alpha = backend.get(result.solution), backend.get(result.alpha)
    assert (solution.shape, solution.dtype, alpha.shape) == (images.shape, "f4", (2, 3))
    alone = deconvolve(images[1, ..., 2], psf)
    np.testing.assert_allclose(solution[1, ..., 2], alone.solution, atol=0.01)
    assert alpha[1, 2] == alone.alpha


def test_units_and_offsets_do_not_matter():
    psf = KERNELS["disc"]
    picture, _ = blurred(SCENE, psf, "crop", 0.01)
    moved = deconvolve(1e-30 * (picture + 1e7), 4 * psf).solution
    np.testing.assert_allclose(4e30 * moved - 1e7, deconvolve(picture, psf).solution, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (9, 8)])
def test_constants_stay(shape):
    found = deconvolve(np.full(shape, 7), np.ones(shape) / np.prod(shape)).solution
    np.testing.assert_allclose(found, 7)


def test_no_blur_changes_nothing():
    np.testing.assert_allclose(deconvolve(SCENE, [[0, 1, 0]]).solution, SCENE, atol=1e-5)


@pytest.mark.parametrize(
    ("image", "psf", "options", "message"),
    [
        (SCENE, np.zeros((3, 3)), {}, "psf is all zero"),
        (SCENE, [[1, -1]], {}, "psf sums to zero"),
        (SCENE, [[1, np.nan]], {}, "psf has nan"),
        (SCENE, [1, 1], {}, "psf has shape"),
        (np.ones((4, 4)), np.ones((5, 3)), {}, "larger than the image"),
        (np.full((4, 4), np.inf), [[1]], {}, "image has inf"),
        (np.ones((8, 8, 3)), [[1]], {}, "looks like colour"),
        (np.ones((8, 8, 8)), np.ones((3, 3, 3)), {}, "ndim=3"),
        (SCENE, [[1, 2]], {"border": "reflect"}, "not symmetric"),
        (SCENE, [[1]], {"border": "zero"}, "border is 'zero'"),
        (SCENE, [[1]], {"alpha": "best"}, "alpha is 'best'"),
        (SCENE, [[1]], {"alpha": 1e60}, "pass 1e-20 to 1e20"),
        (SCENE, [[1]], {"alpha": 0}, "alpha is 0"),
    ],
)
def test_bad_input(image, psf, options, message):
    with pytest.raises(ValueError, match=message):
        deconvolve(image, psf, **options)
