"""`discrepancy_map` beside the peers' dense maps."""

from functools import partial

import numpy as np
from skimage.feature import match_template

import gpuweyl as gw
from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.pictures import noisy, photograph
from gpuweyl._backend.arrays import to_host
from tests import oracle


def run(bench):
    rng, scene = np.random.default_rng(0), photograph("camera")
    image = noisy(scene, 2, rng)

    def ours(size, pixels=image, **options):
        """The call, and a check of one corner of its result against the oracle."""
        template = scene[100 : 100 + size, 200 : 200 + size].astype(pixels.dtype)
        on_device = {k: bench.put(v) if k == "mask" else v for k, v in options.items()}

        def check(found, _):
            expected = oracle.discrepancy_map(
                pixels[-size - 3 :, -size - 20 :], template, **options
            )
            np.testing.assert_allclose(to_host(found)[-4:, -21:], expected, rtol=1e-5)

        call = partial(gw.discrepancy_map, bench.put(pixels), bench.put(template), **on_device)
        return call, check, template

    def compare(work, peer, size, pixels=image, repeats=15, **options):
        call, check, template = ours(size, pixels, **options)
        rival = {
            "scikit-image": partial(match_template, pixels, template),
            "OpenCV": partial(peers.opencv_map, pixels, template),
            '`"none"`': ours(size, pixels, normalize="none")[0],
            "uint8, no options": ours(size, pixels.astype(np.uint8))[0],
        }[peer]
        bench.compare(work, peer, [Trial(call, rival, check)], repeats=repeats)

    bench.header()
    for size in 32, 64:
        compare(f'`"none"`, {size}²', "scikit-image", size, normalize="none")
        compare(f'`"contrast"`, {size}²', '`"none"`', size)
    compare("`probe_step=8`, 64²", "OpenCV", 64, probe_step=8)
    compare("`probe_step=8`, 64², float32", "OpenCV", 64, image.astype(np.float32), probe_step=8)
    compare("uint16, 32²", "uint8, no options", 32, image.astype(np.uint16))
    compare("float32, 32²", "uint8, no options", 32, image.astype(np.float32))
    compare("Mask, 32²", "uint8, no options", 32, mask=np.hypot(*np.indices((32, 32)) - 15.5) < 16)
    compare('`kind="box"`, 32² in 128²', "uint8, no options", 32, image[:128, :128], 3, kind="box")


def cell_rate(bench):
    scene = photograph("camera")
    # One picture would leave a GPU mostly idle.
    frames = bench.put(np.stack([scene] * (64 if bench.device == "cuda" else 1)))
    call = partial(gw.discrepancy_map, frames, bench.put(scene[100:164, 200:264]), normalize="none")
    seconds = np.median([bench.seconds(call) for _ in range(7)])
    rate = frames.shape[0] * 449**2 * 64**2 / seconds / 1e9
    print(f'\nThe `"none"` map with 64² ran at {rate:,.1f} G cells/s.')
