"""`find_template` and `find_all` beside normalised cross-correlation."""

import itertools
from functools import partial

import numpy as np
import skimage.data
from scipy import ndimage
from skimage.feature import match_template, peak_local_max

import gpuweyl as gw
from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.pictures import LABELS, LARGE, SMALL, noisy, patch, photograph, scenes
from gpuweyl._backend.arrays import to_host

SIZES = (32, 48, 64, 96)
LIGHT_NOISE = 2


def run(bench):
    bench.header()
    for shape, label in LABELS.items():
        bench.compare(f"uint8, {label}", "OpenCV", _singles(bench, shape, LIGHT_NOISE))
        trials = _singles(bench, shape, 15, rounds=3)
        bench.compare(f"σ = 15, slowest tenth, {label}", "OpenCV", trials, percentile=90, repeats=3)
        bench.compare(f"32 templates, {label}", "OpenCV", _many(bench, shape), repeats=3)
        for dtype, gain in (np.uint16, 257), (np.float32, 1 / 255):
            trials = _singles(
                bench, shape, LIGHT_NOISE, lambda x, d=dtype, g=gain: x.astype(d) * d(g)
            )
            bench.compare(f"{dtype.__name__}, {label}", "OpenCV", trials)
    for work, peer, trials in _variations(bench):
        bench.compare(work, peer, trials, repeats=3)
    _batch(bench)


def _exactness(image, template, truth, **options):
    """The result must be at least as close as the true place and the peer's, by the map itself."""

    def check(match, rival):
        ndim = len(truth)

        def distance(position):
            box = tuple(slice(at, at + n) for at, n in zip(position, template.shape, strict=False))
            return gw.discrepancy_map(
                image[box], template, cells="auto", ndim=ndim, **options
            ).item()

        found = float(match.distance)
        np.testing.assert_allclose(found, distance(to_host(match.position)), rtol=1e-5, atol=1e-6)
        assert found <= min(distance(truth), distance(rival)) * (1 + 1e-5) + 1e-6

    return check


def _trial(bench, image, template, truth, mask=None, **options):
    on_device = {"mask": None if mask is None else bench.put(mask), **options}
    weights = None if mask is None else mask.astype(np.uint8)
    return Trial(
        partial(gw.find_template, bench.put(image), bench.put(template), **on_device),
        partial(peers.opencv_position, peers.as_opencv(image), peers.as_opencv(template), weights),
        _exactness(image, template, truth, mask=mask, **options),
    )


def _singles(bench, shape, sigma, convert=np.asarray, rounds=1, sizes=SIZES, **options):
    rng = np.random.default_rng(0)
    for _, scene, size in itertools.product(range(rounds), scenes(shape), sizes):
        template, truth = patch(scene, size, rng)
        yield _trial(bench, convert(noisy(scene, sigma, rng)), convert(template), truth, **options)


def _many(bench, shape):
    rng = np.random.default_rng(1)
    for scene, size in zip(scenes(shape), itertools.cycle(SIZES)):
        image, (parts, truths) = (
            noisy(scene, LIGHT_NOISE, rng),
            zip(*(patch(scene, size, rng) for _ in range(32)), strict=True),
        )

        def check(matches, rivals, image=image, parts=parts, truths=truths):
            for match, rival, part, truth in zip(matches, rivals, parts, truths, strict=True):
                _exactness(image, part, truth)(match, rival)

        yield Trial(
            partial(gw.find_template, bench.put(image), bench.put(np.stack(parts))),
            lambda image=image, parts=parts: [peers.opencv_position(image, part) for part in parts],
            check,
        )


def _variations(bench):
    rng = np.random.default_rng(2)

    def cut(pictures, size, **options):
        for picture in pictures:
            template, truth = patch(picture, size, rng, least_deviation=8)
            yield _trial(bench, noisy(picture, LIGHT_NOISE, rng), template, truth, **options)

    photographs = scenes(SMALL)
    colour = [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea()]
    disc = np.hypot(*np.indices((48, 48)) - 23.5) < 24
    absent = (
        _trial(bench, scene, patch(other, 48, rng, 8)[0], (0, 0))
        for scene, other in itertools.pairwise(photographs)
    )
    yield "16² in 64²", "OpenCV", cut([scene[200:264, 200:264] for scene in photographs[:5]], 16)
    yield "12², 512²", "OpenCV", cut(photographs, 12)
    yield "300², 1080p", "OpenCV", cut(scenes(LARGE), 300)
    yield "Colour, 48²", "OpenCV", cut(colour, 48, channel_axis=-1)
    yield "Round mask, 48²", "OpenCV", cut(photographs, 48, mask=disc)
    yield "Absent, 48²", "OpenCV", absent
    yield "32³ in 128³", "scikit-image", _volumes(bench, rng)
    yield "`find_all`, 16 copies of 48²", "scikit-image", _copies(bench, rng)
    yield "13 angles, 48²", "OpenCV", _angles(bench, rng)


def _volumes(bench, rng):
    volume = ndimage.gaussian_filter(rng.normal(size=(128, 128, 128)), 2)
    volume = noisy(volume * (40 / volume.std()) + 128, 0, rng)
    image, template = noisy(volume, LIGHT_NOISE, rng), volume[20:52, 70:102, 41:73].copy()

    def peer():
        scores = match_template(image, template)
        return np.unravel_index(scores.argmax(), scores.shape)

    ours = partial(gw.find_template, bench.put(image), bench.put(template), ndim=3)
    yield Trial(ours, peer, _exactness(image, template, (20, 70, 41)))


def _copies(bench, rng):
    template = photograph("astronaut")[90:138, 190:238]
    corners = [(y, x) for y in range(20, 460, 120) for x in range(30, 460, 120)]

    def check(matches, _):
        assert sorted(map(tuple, to_host(matches.position).tolist())) == corners

    for scene in scenes(SMALL)[2:]:
        image = scene.copy()
        for y, x in corners:
            image[y : y + 48, x : x + 48] = template
        image = noisy(image, LIGHT_NOISE, rng)
        yield Trial(
            partial(gw.find_all, bench.put(image), bench.put(template)),
            lambda image=image: peak_local_max(match_template(image, template), 24, 0.8),
            check,
        )


def _angles(bench, rng):
    angles = range(-30, 31, 5)

    def check(match, _):
        assert float(match.angle) == 15

    for scene in scenes(SMALL)[:4]:
        template, _ = patch(scene[130:380, 130:380], 48, rng, least_deviation=20)
        image = noisy(ndimage.rotate(scene.astype(float), 15, reshape=False), LIGHT_NOISE, rng)
        turned = [
            [ndimage.rotate(x, angle, order=1) for x in (template, np.ones_like(template))]
            for angle in angles
        ]
        yield Trial(
            partial(gw.find_template, bench.put(image), bench.put(template), angles=angles),
            lambda image=image, turned=turned: [
                peers.opencv_position(image, *pair) for pair in turned
            ],
            check,
        )


def _batch(bench):
    """A video's worth of frames: against FFTs on a GPU, and against one thread on a CPU."""
    rng, scene = np.random.default_rng(3), photograph("astronaut")
    count = 4 if bench.quick else 256
    frames = np.stack([noisy(np.roll(scene, i, axis=0), LIGHT_NOISE, rng) for i in range(count)])
    frames, template = bench.put(frames), bench.put(scene[90:154, 190:254].copy())

    def on_threads(threads):
        gw.set_num_threads(threads)
        positions = gw.find_template(frames, template).position
        gw.set_num_threads(bench.threads)
        return positions

    def check(*results):
        for positions in results:
            np.testing.assert_array_equal(to_host(positions), [(90 + i, 190) for i in range(count)])

    if bench.device == "cuda":
        peer, rival = "FFT NCC in CuPy", partial(peers.fft_positions, frames, template)
    else:
        peer, rival = "one thread", partial(on_threads, 1)
    work = f"{count} frames of 512²" + (", two threads" if bench.device == "cpu" else "")
    seconds = bench.compare(work, peer, [Trial(partial(on_threads, 2), rival, check)], repeats=9)
    print(f"\nThe batch ran at {count / seconds:,.0f} frames/s.")
