"""Textures beside local binary patterns, SciPy's distances and scikit-learn's neighbours."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, picture
from benchmarks.survey._table import Job
from benchmarks.textures import RINGS, cut, leave_one_out_errors, patterns
from gpuweyl import texture
from gpuweyl._backend.arrays import to_host

ROWS = {"20²": 20, "300²": 300, "950²": 950}
TILES = {"6×48²": 6, "24×48²": 24, "240×48²": 240}
PLATES = {"3×96²": 96, "3×192²": 192, "3×606²": 606}
LBP = "Uniform LBP, 2 radii"


def jobs(bench):
    for work, peer, sizes, make in (
        ("`texture.features`", LBP, SHAPES, _features),
        ("`learn_prototypes`", LBP, SHAPES, _prototypes),
        ("`texture.distances`, 256 columns", "`cdist`", ROWS, _distances),
        ("`classify_rows`, k = 5", "`KNeighborsClassifier`", ROWS, _rows),
        ("`texture.classify`", f"{LBP}, and `cdist`", TILES, _classify),
        ("`compare_metrics`", f"{LBP}, and one metric", PLATES, _compare),
    ):
        yield Job(work, peer, sizes, partial(make, bench))


def _patterns_of(image):
    return partial(patterns, [image], RINGS[:2]) if image.size < 1e6 else None


def _features(bench, shape):
    image = picture(shape)

    def check(ours, _):
        if image.size < 1e6:
            np.testing.assert_allclose(to_host(ours), texture.features(image / 7 + 3), atol=0.02)

    return Trial(partial(texture.features, bench.put(image)), _patterns_of(image), check)


def _prototypes(bench, shape):
    image = picture(shape)

    def check(ours, _):
        assert texture.features(image, kind="c2", prototypes=to_host(ours)[:5]).min() > 0.999

    return Trial(partial(texture.learn_prototypes, bench.put(image)), _patterns_of(image), check)


def _tables(count):
    return np.random.default_rng(0).random((2, count, 256), np.float32)


def _distances(bench, count):
    a, b = _tables(count)
    ours = partial(texture.distances, bench.put(a), bench.put(b))
    return Trial(ours, partial(cdist, a, b, "cityblock"), _same)


def _rows(bench, count):
    (train, test), labels = _tables(count), np.arange(count) % 2
    peer = KNeighborsClassifier(5, metric="manhattan")
    ours = partial(texture.classify_rows, bench.put(train), labels, bench.put(test), k=5)
    return Trial(ours, lambda: peer.fit(train, labels).predict(test), _same)


def _weaves(count, side):
    """Noisy textures of three kinds in turn."""
    noise = np.random.default_rng(0).integers(0, 128, (count, side, side), np.uint8)
    for kind, shift in enumerate([(0, 1), (1, 0), (1, 1)]):
        noise[kind::3] += np.roll(noise[kind::3], shift, (1, 2))
    return noise


def _classify(bench, count):
    (train, test), labels = np.split(_weaves(count, 48), 2), np.arange(count // 2) % 3

    def peer():
        return labels[cdist(*(patterns(x, RINGS[:2]) for x in (test, train))).argmin(axis=1)]

    ours = partial(texture.classify, bench.put(train), labels, bench.put(test))
    return Trial(ours, peer, lambda ours, _: _same(ours, labels))


def _compare(bench, side):
    plates = _weaves(3, side)

    def check(ours, _):
        assert ours.accuracies[ours.metrics.index("l1")] == 1

    def peer():
        return leave_one_out_errors(patterns(cut(plates, 3), RINGS[:2]), "chi2", 3)

    return Trial(partial(texture.compare_metrics, bench.put(plates)), peer, check)


def _same(ours, theirs):
    np.testing.assert_allclose(to_host(ours), theirs, rtol=1e-9)
