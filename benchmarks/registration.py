"""`register` beside phase correlation, pystackreg and OpenCV's ECC."""

import importlib.util
import itertools
from functools import partial

import cv2
import numpy as np
import tifffile
from scipy import ndimage
from skimage.registration import phase_cross_correlation

import gpuweyl as gw
from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.pictures import OTHERS, SMALL, SQUARE, grey, noisy, photograph, scenes
from gpuweyl._backend.arrays import to_host

CROP = 256


def run(bench):
    _shift_errors(bench)
    print()
    _matrix_errors(bench)
    print()
    _pairs(bench)
    if bench.data:
        print()
        _real_data(bench)


def _register(bench, reference, moving, **options):
    return gw.register(bench.put(reference), bench.put(moving), **options)


def _phase(reference, moving):
    return phase_cross_correlation(reference, moving, upsample_factor=100)[0]


def _shift_errors(bench):
    bench.row(
        "256² crops, shifts up to 20 px",
        "Median error, px",
        "scikit-image",
        "Within 1 px, %",
        "scikit-image",
    )
    bench.row(*["---"] * 5)
    for sigma in 2, 10, 30:
        rng, errors = np.random.default_rng(0), []
        for name in (SQUARE + OTHERS) * (1 if bench.quick else 15):
            scene, shift = photograph(name).astype(float), rng.uniform(-20, 20, 2)
            y, x = (rng.integers(0, size - CROP - 39) for size in scene.shape)
            wide, inner = scene[y : y + CROP + 40, x : x + CROP + 40], np.s_[20:-20, 20:-20]
            reference = noisy(wide[inner], sigma, rng)
            moving = noisy(ndimage.shift(wide, -shift, mode="reflect")[inner], sigma, rng)
            found = to_host(_register(bench, reference, moving).shift), _phase(reference, moving)
            errors.append(np.linalg.norm(found - shift, axis=1))
        medians, within = np.median(errors, axis=0), 100 * np.mean(np.less(errors, 1), axis=0)
        bench.row(f"σ = {sigma}", *(f"{m:.3f}" for m in medians), *(f"{w:.1f}" for w in within))


def _warped_pairs(model, sigma, rounds=1):
    """Photographs turned by up to 3° and moved by up to 5 px, which the peers can still follow."""
    rng = np.random.default_rng(1)
    for _, scene in itertools.product(range(rounds), scenes(SMALL)):
        angle, matrix = np.radians(rng.uniform(-3, 3)), np.eye(3)
        matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        if model == "affine":
            matrix[:2, :2] += rng.uniform(-0.02, 0.02, (2, 2))
        matrix[:2, 2] = 255.5 - matrix[:2, :2].sum(axis=1) * 255.5 + rng.uniform(-5, 5, 2)
        moving = ndimage.affine_transform(
            scene.astype(float), np.linalg.inv(matrix), mode="reflect"
        )
        yield noisy(scene, sigma, rng), noisy(moving, sigma, rng), matrix


def _from_xy(matrix):
    return np.vstack([matrix[:2], [0, 0, 1]])[[1, 0, 2]][:, [1, 0, 2]]


def _stackreg(model, reference, moving):
    from pystackreg import StackReg

    kind = StackReg.RIGID_BODY if model == "rigid" else StackReg.AFFINE
    return _from_xy(StackReg(kind).register(reference, moving))


def _ecc(model, reference, moving):
    kind = cv2.MOTION_EUCLIDEAN if model == "rigid" else cv2.MOTION_AFFINE
    try:
        return _from_xy(cv2.findTransformECC(reference, moving, np.eye(2, 3, dtype="f4"), kind)[1])
    except cv2.error:  # it did not converge
        return np.eye(3)


def _matrix_peers():
    installed = importlib.util.find_spec("pystackreg")
    return ({"pystackreg": _stackreg} if installed else {}) | {"ECC": _ecc}


def _corner_error(found, truth, shape=SMALL):
    corners = np.array([(*corner, 1) for corner in itertools.product(*((0, n - 1) for n in shape))])
    return np.linalg.norm(corners @ (found - truth)[:2].T, axis=1).mean()


def _matrix_errors(bench):
    bench.row("Median error at the corners, px", "gpuweyl", *_matrix_peers())
    bench.row(*["---"] * (2 + len(_matrix_peers())))
    for model, sigma in itertools.product(["rigid", "affine"], [2, 10]):
        errors = []
        for reference, moving, truth in _warped_pairs(model, sigma, 1 if bench.quick else 2):
            ours = to_host(_register(bench, reference, moving, model=model).matrix)
            found = ours, *(peer(model, reference, moving) for peer in _matrix_peers().values())
            errors.append([_corner_error(matrix, truth) for matrix in found])
        bench.row(f"{model}, σ = {sigma}", *(f"{e:.4f}" for e in np.median(errors, axis=0)))


def batch(bench):
    bench.header()
    count = 4 if bench.quick else 128 if bench.device == "cpu" else 512
    seconds = bench.compare(f"{count} frames of 512²", *_drifting(bench, count))
    print(f"\nThe batch ran at {count / seconds:,.0f} frames/s.")


def _pairs(bench):
    bench.header()
    bench.compare("One frame of 512²", *_drifting(bench, 1))
    for model, (name, peer) in itertools.product(["rigid", "affine"], _matrix_peers().items()):

        def check(found, _, truth):
            assert _corner_error(to_host(found.matrix), truth) < 0.2

        trials = (
            Trial(
                partial(gw.register, bench.put(reference), bench.put(moving), model=model),
                partial(peer, model, reference, moving),
                partial(check, truth=truth),
            )
            for reference, moving, truth in _warped_pairs(model, 2)
        )
        bench.compare(f'One pair of 512², `"{model}"`', name, trials, repeats=3)


def _drifting(bench, count):
    def trials():
        rng = np.random.default_rng(2)
        for scene in scenes(SMALL)[:4]:
            shifts = rng.uniform(-20, 20, (min(count, 16), 2))
            moved = [ndimage.shift(scene.astype(float), -shift, mode="reflect") for shift in shifts]
            frames = np.stack([noisy(moved[i % len(moved)], 5, rng) for i in range(count)])
            truth = np.resize(shifts, (count, 2))

            def check(found, _, truth=truth):
                np.testing.assert_allclose(to_host(found.shift), truth, atol=0.1)

            arguments = bench.put(scene), bench.put(frames)
            if bench.device == "cuda":
                peer = partial(peers.fft_shifts, *arguments)
            else:
                peer = partial(peers.opencv_shifts, scene.astype("f4"), frames.astype("f4"))
            yield Trial(partial(gw.register, *arguments), peer, check)

    return "phase correlation in " + ("CuPy" if bench.device == "cuda" else "OpenCV"), trials()


def _real_data(bench):
    bench.row("Real data", "gpuweyl", "Peer")
    bench.row(*["---"] * 3)
    if "pystackreg" in _matrix_peers():
        from pystackreg import StackReg

        cell = tifffile.imread(bench.data / "stacks/pc12.tif")
        ours = -to_host(_register(bench, cell[0], cell).shift)
        theirs = StackReg(StackReg.TRANSLATION).register_stack(cell, reference="first")
        gap = abs(ours - theirs[:, 1::-1, 2]).max()
        bench.row("pc12: largest difference from StackReg, px", f"{gap:.2f}", "")

    stack = tifffile.imread(bench.data / "stacks/two_photon.tif")
    steady = gw.stabilize(bench.put(stack))
    mean = stack.mean(axis=0)
    for _ in range(3):
        shifts = [_phase(mean, frame) for frame in stack]
        mean = np.mean(
            [
                ndimage.shift(f.astype(float), s, mode="nearest")
                for f, s in zip(stack, shifts, strict=True)
            ],
            0,
        )
    gains = [
        _sharpness(stack, s) / _sharpness(stack, np.zeros((len(stack), 2)))
        for s in (to_host(steady.shift), shifts)
    ]
    bench.row(
        "two_photon: gain in sharpness; phase correlation", *(f"{gain:.2f}×" for gain in gains)
    )

    folder = bench.data / "oxford/leuven"
    first = grey(gw.io.read_image(folder / "img1.png"))
    points = np.array([(x, y, 1) for y in range(0, 600, 50) for x in range(0, 900, 50)], float)
    for number in 2, 4, 6:
        darker = grey(gw.io.read_image(folder / f"img{number}.png"))
        storage = cv2.FileStorage(folder / f"H1to{number}p.xml", cv2.FILE_STORAGE_READ)
        truth = points @ storage.getFirstTopLevelNode().mat().T
        found = (
            to_host(_register(bench, first, darker, model="affine").matrix),
            _ecc("affine", first, darker),
        )
        errors = (
            np.linalg.norm(points @ _from_xy(m).T - truth / truth[:, 2:], axis=1).mean()
            for m in found
        )
        bench.row(
            f"leuven 1 to {number}: affine against the homography, px; ECC",
            *(f"{e:.2f}" for e in errors),
        )

    volume, shift = np.load(bench.data / "volumes/stent.npz")["arr_0"], np.array([11.3, -7.6, 4.45])
    moved = ndimage.shift(volume.astype("f4"), -shift)
    found = to_host(_register(bench, volume, moved, ndim=3).shift), _phase(volume, moved)
    bench.row(
        "stent, shifted in 3-D: error, px; phase correlation",
        *(f"{np.linalg.norm(f - shift):.3f}" for f in found),
    )


def _sharpness(stack, shifts):
    """The gradients that the means of the even and odd frames share, so that noise adds none."""
    moved = [
        ndimage.shift(f.astype(float), s, mode="nearest")
        for f, s in zip(stack, shifts, strict=True)
    ]
    even, odd = (
        np.array(np.gradient(np.mean(moved[i::2], axis=0)[12:-12, 12:-12])) for i in (0, 1)
    )
    return np.mean(even * odd)
