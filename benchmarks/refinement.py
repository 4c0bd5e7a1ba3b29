"""`refine` beside k-means, from the 16-cluster level of a colour hierarchy."""

from functools import partial

import cv2
import numpy as np
import skimage.data
from sklearn.cluster import KMeans

from benchmarks.harness import Trial
from benchmarks.survey.approximation import error_of, means_of
from gpuweyl.approximation import hierarchical, refine
from gpuweyl.io import read_image

COUNT = 16
BUNDLED = ("astronaut", "immunohistochemistry", "coffee", "chelsea", "rocket", "hubble_deep_field")


def run(bench):
    pictures = [getattr(skimage.data, name)() for name in BUNDLED]
    if bench.data:
        pictures += map(read_image, sorted(bench.data.glob("bsds/*.jpg")))
    pictures = [_resized(picture, 512) for picture in pictures]
    starts = [_level(picture) for picture in pictures]
    bench.header()
    ratios = {"the same centres": []} | ({"k-means++": []} if bench.data else {})
    for start, found in ratios.items():
        trials = (
            _trial(bench, *pair, start == "k-means++", found)
            for pair in zip(pictures, starts, strict=True)
        )
        work = f"`refine`, {len(pictures)} photographs of 512²"
        bench.compare(work, f"`KMeans` from {start}", trials, repeats=1)
    print()
    for start, found in ratios.items():
        print(
            f"Error over that of `KMeans` from {start}: mean {np.mean(found):.4f}, "
            f"worst {max(found):.4f}, higher in {sum(ratio > 1 for ratio in found)}"
        )
    _growth(bench, pictures[0], starts[0])


def _trial(bench, picture, labels, own_start, ratios):
    rows = picture.reshape(-1, 3).astype(float)
    start = "k-means++" if own_start else means_of(rows, labels)

    def check(ours, peer):
        reached = error_of(rows, ours)
        assert reached <= error_of(rows, labels)
        ratios.append(reached / error_of(rows, peer.labels_))

    ours = partial(refine, bench.put(picture), bench.put(labels), channel_axis=-1)
    return Trial(ours, lambda: KMeans(COUNT, init=start, n_init=1, random_state=0).fit(rows), check)


def _growth(bench, picture, start):
    """The hardest case: noise makes every colour distinct."""
    rng, times = np.random.default_rng(0), []
    for side in 512, 1619:
        noise = 2 * rng.standard_normal((side, side, 3), np.float32)
        image = np.clip(_resized(picture, side) + noise, 0, 255)
        labels = cv2.resize(start, (side, side), interpolation=cv2.INTER_NEAREST)
        call = partial(refine, bench.put(image), bench.put(labels), channel_axis=-1)
        times.append(bench.seconds(call))
    print(f"Ten times the pixels in float32: {times[1] / times[0]:.1f}× the time")


def _resized(picture, side):
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_CUBIC)


def _level(picture):
    return hierarchical(picture, channel_axis=-1).labels(COUNT)
