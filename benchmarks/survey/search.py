"""Searches, maps and the measures beside OpenCV, scikit-image, SciPy or plain NumPy."""

import itertools
from functools import partial

import cv2
import numpy as np
from scipy import ndimage, signal
from skimage.feature import match_template, peak_local_max

import gpuweyl as gw
from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.pictures import noisy
from benchmarks.search import exactness, trial
from benchmarks.survey._inputs import SHAPES, as_dtype, picture
from benchmarks.survey._table import Job
from gpuweyl._backend.arrays import to_host
from tests import oracle

VOLUMES = {f"{side}³": side for side in (23, 61, 131)}
BATCHES = {f"{count:,}": count for count in (10, 1000, 10_000)}
PATTERNS = {"19×23": (19, 23), "61×67": (61, 67), "193×211": (193, 211)}
ANGLES = range(-30, 31, 5)
REACH = 8


def jobs(bench):
    for work, peer, sizes, make in (
        ("`find_template`", "OpenCV", SHAPES, _search),
        ("`find_template`, float32 in Fortran order", "OpenCV", SHAPES, _floats),
        ("`find_template`, colour", "OpenCV", SHAPES, _colour),
        ("`find_template`, round mask", "OpenCV", SHAPES, _masked),
        ("`find_template`, absent", "OpenCV", SHAPES, _absent),
        ("`find_template`, 13 angles", "OpenCV", SHAPES, _angles),
        ("`find_template`, volume", "scikit-image", VOLUMES, _volume),
        ("`find_template`, pairs of 15² in 31²", "OpenCV", BATCHES, _pairs),
        ("`find_all`", "scikit-image", SHAPES, _copies),
        ("`discrepancy_map`, 23×29", "scikit-image", SHAPES, _map),
        ("`integral_image`", "OpenCV, to float64", SHAPES, _integral),
        ("`discrepancy_norm`", "NumPy `cumsum`", SHAPES, _norm),
        ("`similarity`", "NumPy `cumsum`", SHAPES, _similarity),
        (f"`misalignment`, ±{REACH}", "NumPy `cumsum`", PATTERNS, _misalignment),
        (f"`misalignment`, correlation, ±{REACH}", "SciPy FFT", SHAPES, _correlation),
    ):
        yield Job(work, peer, sizes, partial(make, bench))


def _noisy(scene):
    return noisy(scene, 2, np.random.default_rng(1))


def _cut(shape, **options):
    """A noisy scene, a clean part of it, and the part's place."""
    scene, (y, x) = picture(shape, **options), (shape[0] // 2, shape[1] // 2)
    height, width = (15, 17) if shape[0] < 100 else (47, 53)
    return _noisy(scene), scene[y : y + height, x : x + width].copy(), (y, x)


def _search(bench, shape):
    return trial(bench, *_cut(shape))


def _floats(bench, shape):
    image, template, truth = _cut(shape)
    image, template = (np.asfortranarray(as_dtype(x, "float32")) for x in (image, template))
    return trial(bench, image, template, truth)


def _colour(bench, shape):
    return trial(bench, *_cut(shape, colour=True), channel_axis=-1)


def _masked(bench, shape):
    image, template, truth = _cut(shape)
    y, x = (np.linspace(-1, 1, size) for size in template.shape)
    return trial(bench, image, template, truth, mask=np.hypot(y[:, None], x) <= 1)


def _absent(bench, shape):
    image, template, truth = _cut(shape)
    return trial(bench, image, template.T.copy(), truth)


def _angles(bench, shape):
    _, template, (y, x) = _cut(shape)
    centre = np.add((x, y), np.subtract(template.shape[::-1], 1) / 2)
    turn = cv2.getRotationMatrix2D(centre, 15, 1)
    image = _noisy(cv2.warpAffine(picture(shape), turn, shape[::-1], flags=cv2.INTER_CUBIC))

    def peer():
        for angle in ANGLES:
            turned = (ndimage.rotate(a, angle, order=1) for a in (template, np.ones_like(template)))
            peers.opencv_position(image, *turned)

    def check(match, _):
        assert (float(match.angle), *to_host(match.position)) == (15, y, x)

    ours = partial(gw.find_template, bench.put(image), bench.put(template), angles=ANGLES)
    return Trial(ours, peer if shape[0] < 1000 else None, check)


def _volume(bench, side):
    volume = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(side,) * 3), 2)
    volume = volume * (40 / volume.std()) + 128
    truth, size = (side // 2, side // 3, side // 5), max(9, side // 4)
    image, template = _noisy(volume), volume[tuple(slice(at, at + size) for at in truth)]
    template = template.clip(0, 255).astype(np.uint8)

    def peer():
        scores = match_template(image, template)
        return np.unravel_index(scores.argmax(), scores.shape)

    ours = partial(gw.find_template, bench.put(image), bench.put(template), ndim=3)
    return Trial(ours, peer, exactness(image, template, truth))


def _pairs(bench, count):
    scene, rng = picture(SHAPES["487×541"]), np.random.default_rng(0)
    corners = tuple(rng.integers(0, 450, (2, count)))
    view = partial(np.lib.stride_tricks.sliding_window_view, window_shape=(31, 31))
    images, templates = view(_noisy(scene))[corners], view(scene)[corners][:, 5:20, 9:24].copy()

    def check(matches, rivals):
        hits = [
            np.all(np.equal(at, (5, 9)), axis=1).mean()
            for at in (to_host(matches.position), rivals)
        ]
        assert hits[0] >= hits[1] - 0.1

    return Trial(
        partial(gw.find_template, bench.put(images), bench.put(templates)),
        lambda: list(map(peers.opencv_position, images, templates)),
        check,
    )


def _copies(bench, shape):
    image, template, _ = _cut(shape)
    (height, width), image = template.shape, image[::-1].copy()
    corners = list(
        itertools.product(
            range(3, shape[0] - height, 2 * height), range(5, shape[1] - width, 2 * width)
        )
    )
    for y, x in corners:
        image[y : y + height, x : x + width] = template
    image = _noisy(image)

    def check(matches, _):
        assert sorted(map(tuple, to_host(matches.position).tolist())) == corners

    return Trial(
        partial(gw.find_all, bench.put(image), bench.put(template), min_score=0.8),
        lambda: peak_local_max(match_template(image, template), height // 2, 0.9, exclude_border=0),
        check,
    )


def _map(bench, shape):
    image, template = _noisy(picture(shape)), picture(shape)[30:53, 30:59].copy()

    def check(found, _):
        expected = oracle.discrepancy_map(image[-26:, -49:], template)
        np.testing.assert_allclose(to_host(found)[-4:, -21:], expected, rtol=1e-5)

    ours = partial(gw.discrepancy_map, bench.put(image), bench.put(template))
    return Trial(ours, partial(match_template, image, template), check)


def _same(ours, theirs):
    np.testing.assert_allclose(to_host(ours), theirs, rtol=1e-12, atol=1e-12)


def _from_corners(x):
    for down, across in itertools.product((1, -1), repeat=2):
        sums = x[::down, ::across].cumsum(1).cumsum(0)
        yield max(sums.max(), 0), min(sums.min(), 0)


def _plain_norm(x):
    return max(high - low for high, low in _from_corners(x))


def _integral(bench, shape):
    image = picture(shape)
    peer = partial(cv2.integral, image, sdepth=cv2.CV_64F)
    return Trial(partial(gw.integral_image, bench.put(image)), peer, _same)


def _norm(bench, shape):
    x = as_dtype(picture(shape), "float64") - 0.5
    return Trial(partial(gw.discrepancy_norm, bench.put(x)), partial(_plain_norm, x), _same)


def _similarity(bench, shape):
    pattern, other = picture(shape), np.roll(picture(shape), 9, axis=0)

    def peer():
        extremes = _from_corners(pattern.astype(np.int64) - other)
        return 1 - max(max(high, -low) for high, low in extremes) / pattern.sum()

    return Trial(partial(gw.similarity, bench.put(pattern), bench.put(other)), peer, _same)


def _misalignment(bench, shape):
    pattern, shifts = picture(shape), range(-REACH, REACH + 1)

    def peer():
        padded = np.pad(pattern.astype(np.int64), REACH)
        return [
            [_plain_norm(padded - np.roll(padded, (y, x), (0, 1))) for x in shifts] for y in shifts
        ]

    return Trial(partial(gw.misalignment, bench.put(pattern), REACH), peer, _same)


def _correlation(bench, shape):
    pattern = picture(shape)

    def peer():
        values = pattern.astype(float)
        products = signal.correlate(np.pad(values, REACH), values, "valid", "fft")
        return 1 - products / products[REACH, REACH]

    ours = partial(gw.misalignment, bench.put(pattern), REACH, measure="correlation")
    return Trial(ours, peer, _same)
