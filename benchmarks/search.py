"""`find_template` beside normalised cross-correlation."""

import itertools
from functools import partial

import numpy as np

import gpuweyl as gw
from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.pictures import LABELS, noisy, patch, photograph, scenes
from gpuweyl._backend.arrays import to_host

SIZES = (32, 48, 64, 96)
LIGHT_NOISE = 2


def run(bench):
    bench.header()
    for shape, label in LABELS.items():
        bench.compare(f"uint8, {label}", "OpenCV", _singles(bench, shape, LIGHT_NOISE))
        trials = _singles(bench, shape, 15, rounds=3)
        bench.compare(f"σ = 15, slowest tenth, {label}", "OpenCV", trials, percentile=90, repeats=3)
        bench.compare(f"32 templates, {label}", "OpenCV", _many(bench, shape), repeats=1)
        for dtype, gain in (np.uint16, 257), (np.float32, 1 / 255):
            trials = _singles(
                bench, shape, LIGHT_NOISE, lambda x, d=dtype, g=gain: x.astype(d) * d(g)
            )
            bench.compare(f"{dtype.__name__}, {label}", "OpenCV", trials)


def exactness(image, template, truth, **options):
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


def trial(bench, image, template, truth, mask=None, **options):
    on_device = {"mask": None if mask is None else bench.put(mask), **options}
    weights = None if mask is None else mask.astype(np.uint8)
    return Trial(
        partial(gw.find_template, bench.put(image), bench.put(template), **on_device),
        partial(peers.opencv_position, peers.as_opencv(image), peers.as_opencv(template), weights),
        exactness(image, template, truth, mask=mask, **options),
    )


def _singles(bench, shape, sigma, convert=np.asarray, rounds=1):
    rng = np.random.default_rng(0)
    for _, scene, size in itertools.product(range(rounds), scenes(shape), SIZES):
        template, truth = patch(scene, size, rng)
        yield trial(bench, convert(noisy(scene, sigma, rng)), convert(template), truth)


def _many(bench, shape):
    rng = np.random.default_rng(1)
    for scene, size in zip(scenes(shape), itertools.cycle(SIZES)):
        image, (parts, truths) = (
            noisy(scene, LIGHT_NOISE, rng),
            zip(*(patch(scene, size, rng) for _ in range(32)), strict=True),
        )

        def check(matches, rivals, image=image, parts=parts, truths=truths):
            for match, rival, part, truth in zip(matches, rivals, parts, truths, strict=True):
                exactness(image, part, truth)(match, rival)

        yield Trial(
            partial(gw.find_template, bench.put(image), bench.put(np.stack(parts))),
            lambda image=image, parts=parts: [peers.opencv_position(image, part) for part in parts],
            check,
        )


def batch(bench):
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
