"""T-norms beside their textbook formulas in NumPy, which check no input."""

from functools import partial, reduce

import numpy as np

from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES
from benchmarks.survey._table import Job
from gpuweyl import tnorms
from gpuweyl._backend.arrays import to_host


def _lukasiewicz(x, y):
    return np.maximum(x + y - 1, 0)


def _yager(p, x, y):
    return np.maximum(1 - ((1 - x) ** p + (1 - y) ** p) ** (1 / p), 0)


def _ordinal(x, y):
    return np.where((x >= 0.5) & (y >= 0.5), 0.5 + 2 * (x - 0.5) * (y - 0.5), np.minimum(x, y))


FOUR_MAPS = {
    tnorms.minimum: np.minimum,
    tnorms.product: np.multiply,
    tnorms.lukasiewicz: _lukasiewicz,
    tnorms.drastic: lambda x, y: np.where((x == 1) | (y == 1), np.minimum(x, y), 0),
    tnorms.hamacher(3): lambda x, y: x * y / (3 - 2 * (x + y - x * y)),
    tnorms.frank(4): lambda x, y: np.log2(1 + (4**x - 1) * (4**y - 1) / 3) / 2,
    tnorms.yager(3): partial(_yager, 3),
}
TWO_MAPS = {
    "`yager(2)`, two float64 crops": (tnorms.yager(2), partial(_yager, 2)),
    "`from_generator`, two maps": (
        tnorms.from_generator(lambda x: (1 - x) ** 3, lambda total: 1 - total ** (1 / 3)),
        partial(_yager, 3),
    ),
    "`ordinal_sum`, two maps": (tnorms.ordinal_sum([(0.5, 1, tnorms.product)]), _ordinal),
    "`convex_combination`, two maps": (
        tnorms.convex_combination([tnorms.lukasiewicz, tnorms.yager(3)]),
        lambda x, y: (_lukasiewicz(x, y) + _yager(3, x, y)) / 2,
    ),
}
SAMPLES = {"1,000": 1000, "10,000": 10_000, "100,000": 100_000}


def jobs(bench):
    for tnorm in FOUR_MAPS:
        yield Job(f"`{tnorm}`, four maps", "NumPy formula", SHAPES, partial(_reduce, bench, tnorm))
    for work in TWO_MAPS:
        yield Job(work, "NumPy formula", SHAPES, partial(_call, bench, work))
    for check in tnorms.check_axioms, tnorms.check_reidemeister:
        work = f"`{check.__name__}` of `yager(3)`"
        yield Job(work, "The same, of the NumPy formula", SAMPLES, partial(_laws, check))


def _maps(count, shape):
    maps = np.random.default_rng(0).random((count, *shape), np.float32) ** 0.25
    maps[1:, ::7] = 1
    return maps


def _reduce(bench, tnorm, shape):
    maps = _maps(4, shape)
    ours = partial(tnorm.reduce, bench.put(maps))
    return Trial(ours, partial(reduce, FOUR_MAPS[tnorm], maps), _same)


def _call(bench, work, shape):
    (tnorm, textbook), maps = TWO_MAPS[work], _maps(2, shape)
    maps = maps.astype(float)[..., 1:] if "crops" in work else maps
    return Trial(partial(tnorm, *map(bench.put, maps)), partial(textbook, *maps), _same)


def _same(ours, theirs):
    assert abs(to_host(ours) - theirs).max() < 1e-5


def _laws(check, samples):
    def both_hold(ours, theirs):
        assert ours.ok
        assert ours.cases > samples

    calls = (partial(check, t, samples=samples) for t in (tnorms.yager(3), partial(_yager, 3)))
    return Trial(*calls, both_hold)
