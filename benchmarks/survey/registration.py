"""`register`, `stabilize` and `Registration.apply` beside OpenCV, scikit-image and SciPy."""

from functools import cache, partial

import cv2
import numpy as np
from scipy import ndimage
from skimage.registration import optical_flow_ilk, phase_cross_correlation

import gpuweyl as gw
from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, as_dtype, picture
from benchmarks.survey._table import Job
from gpuweyl._backend.arrays import to_host

SHIFT = np.array([3.3, -5.6])
STACKS = {"500 of 61×67": (500, 61, 67), "20 of 487×541": (20, 487, 541)}
STACKS["200 of 487×541"] = (200, 487, 541)
VOLUMES = {"23×31×37": (23, 31, 37), "47×101×113": (47, 101, 113), "101×211×241": (101, 211, 241)}
_PHASE, _UPSAMPLED = "`cv2.phaseCorrelate`", "`phase_cross_correlation`, 100×"
_SLOW = 10**6  # pixels from which the slow peers are left out


def jobs(bench):
    for work, peer, sizes, make, *options in [
        ("`register`, uint8", _PHASE, SHAPES, _pair, "uint8", _opencv),
        ("`register`, float64", _UPSAMPLED, SHAPES, _pair, "float64", _upsampled),
        ("`register`, colour, a strided view", f"grey and {_PHASE}", SHAPES, _colour),
        ("`register`, masked", "masked `phase_cross_correlation`", SHAPES, _masked),
        ('`register`, `"rigid"`', "ECC", SHAPES, _turned, "rigid"),
        ('`register`, `"similarity"`', "affine ECC", SHAPES, _turned, "similarity"),
        ('`register`, `"piecewise"`', "`optical_flow_ilk`", SHAPES, _piecewise),
        ("`register`, volumes", _UPSAMPLED, VOLUMES, _volume),
        ("`register`, uint16 stack", f"{_PHASE} in a loop", STACKS, _stack),
        ("`stabilize`", f"{_PHASE} with a mean, 2 rounds", STACKS, _stabilize),
        ("`apply`, shift, uint16", "`cv2.warpAffine`, cubic", SHAPES, _apply, "uint16", 0, False),
        ("`apply`, turn, float32", "`cv2.warpAffine`, cubic", SHAPES, _apply, "float32", 7, False),
        ("`apply`, turn, colour", "`cv2.warpAffine`, cubic", SHAPES, _apply, "uint8", 7, True),
        ("`apply`, volumes, linear", "`ndimage.shift`", VOLUMES, _apply_volume),
    ]:
        yield Job(work, peer, sizes, partial(make, bench, *options))


def _matrix(shape, degrees=0, shift=SHIFT):
    cos, sin, centre = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.array(shape) / 2
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = centre - 0.5 - matrix[:2, :2] @ (centre - 0.5) - shift
    return matrix


def _warp(image, matrix, flags=cv2.INTER_CUBIC, border=cv2.BORDER_CONSTANT):
    columns_first, size = matrix[[1, 0]][:, [1, 0, 2]], image.shape[1::-1]
    return cv2.warpAffine(image, columns_first, size, None, flags | cv2.WARP_INVERSE_MAP, border)


def _moved(image, degrees=0, shift=SHIFT):
    inverse = np.linalg.inv(_matrix(image.shape[:2], degrees, shift))
    return _warp(image, inverse, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)


def _trial(bench, reference, moving, peer, truth=SHIFT, **options):
    def check(found, _):
        np.testing.assert_allclose(to_host(found.shift), truth, atol=0.1)

    return Trial(
        partial(gw.register, bench.put(reference), bench.put(moving), **options), peer, check
    )


def _opencv(reference, moving):
    return partial(cv2.phaseCorrelate, reference.astype("f4"), moving.astype("f4"))


def _upsampled(reference, moving):
    return partial(phase_cross_correlation, reference, moving, upsample_factor=100)


def _pair(bench, dtype, peer, shape):
    pair = [as_dtype(image, dtype) for image in (picture(shape), _moved(picture(shape)))]
    return _trial(bench, *pair, peer(*pair))


def _colour(bench, shape):
    scene = picture(shape, colour=True)
    pair = scene[:, 2:, ::-1], _moved(scene)[:, 2:, ::-1]

    def peer():
        return _opencv(*(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in pair))()

    return _trial(bench, *pair, peer, channel_axis=-1)


def _masked(bench, shape):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    pair, mask = (picture(shape), _moved(picture(shape))), np.hypot(y, x) < 0.45
    peer = partial(phase_cross_correlation, *pair, reference_mask=mask)
    return _trial(bench, *pair, peer if mask.size < _SLOW else None, mask=bench.put(mask))


def _turned(bench, model, shape):
    pair = picture(shape), _moved(picture(shape), 150 / shape[0] ** 0.8, SHIFT / 3)
    kind = cv2.MOTION_EUCLIDEAN if model == "rigid" else cv2.MOTION_AFFINE

    def peer():
        return cv2.findTransformECC(*pair, np.eye(2, 3, dtype="f4"), kind)

    return _trial(bench, *pair, peer if pair[0].size < _SLOW else None, SHIFT / 3, model=model)


def _piecewise(bench, shape):
    pair = picture(shape), _moved(picture(shape))
    peer = partial(optical_flow_ilk, *pair, num_warp=2) if pair[0].size < _SLOW else None
    return _trial(bench, *pair, peer, model="piecewise")


@cache
def _cloud(shape):
    noise = np.random.default_rng(0).standard_normal(np.add(shape, 8), np.float32)
    return ndimage.uniform_filter(noise, 3)


def _volume(bench, shape):
    pair = _cloud(shape)[4:-4, 4:-4, 4:-4].copy(), _cloud(shape)[6:-2, 1:-7, 8:].copy()
    return _trial(bench, *pair, _upsampled(*pair), (2, -3, 4), ndim=3)


@cache
def _drifting(size):
    shifts = np.random.default_rng(0).uniform(-6, 6, (10, 2))
    scene = as_dtype(picture(size[1:]), "uint16")
    frames = np.stack([_moved(scene, 0, shift) for shift in shifts])
    return scene, np.resize(frames, size), np.resize(shifts, (size[0], 2))


def _stack(bench, size):
    scene, frames, shifts = _drifting(size)
    peer = partial(peers.opencv_shifts, scene.astype("f4"), frames.astype("f4"))
    return _trial(bench, scene, frames, peer if len(frames) != 200 else None, shifts)


def _stabilize(bench, size):
    _, frames, shifts = _drifting(size)

    def peer():
        floats = frames.astype("f4")
        found = peers.opencv_shifts(floats[0], floats[:128])
        matrices = (_matrix(size[1:], 0, shift) for shift in found)
        return peers.opencv_shifts(np.mean(list(map(_warp, floats, matrices)), 0), floats)

    def check(found, _):
        assert np.ptp(to_host(found.shift) - shifts, axis=0).max() < 0.2

    return Trial(
        partial(gw.stabilize, bench.put(frames)), peer if len(frames) != 200 else None, check
    )


def _apply(bench, dtype, degrees, colour, shape):
    image, matrix = as_dtype(picture(shape, colour=colour), dtype), _matrix(shape, degrees)
    ours = partial(gw.Registration.from_matrices(bench.put(matrix), shape).apply, bench.put(image))

    def check(found, theirs):  # OpenCV's cubic is another, and blends the border
        assert np.median(abs(to_host(found) - theirs.astype(float))) < 0.01 * image.max()

    return Trial(ours, partial(_warp, image, matrix), check)


def _apply_volume(bench, shape):
    volume, matrix = _cloud(shape)[8:, 8:, 8:].copy(), np.eye(4)
    matrix[:3, 3] = -0.7, 2.2, -3.4
    registration = gw.Registration.from_matrices(bench.put(matrix), shape)
    ours = partial(registration.apply, bench.put(volume), interpolation="linear", border="nearest")

    def check(found, theirs):
        np.testing.assert_allclose(to_host(found), theirs, atol=1e-5)

    return Trial(
        ours, partial(ndimage.shift, volume, -matrix[:3, 3], order=1, mode="nearest"), check
    )
