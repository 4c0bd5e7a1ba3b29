"""T-norms beside their textbook formulas in NumPy, which check no input."""

from functools import partial, reduce

import numpy as np

from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES
from benchmarks.survey._table import Job
from gpuweyl import tnorms
from gpuweyl._backend.arrays import to_host

TEXTBOOK = {
    tnorms.minimum: np.minimum,
    tnorms.lukasiewicz: lambda x, y: np.maximum(x + y - 1, 0),
    tnorms.hamacher(3): lambda x, y: x * y / (3 - 2 * (x + y - x * y)),
    tnorms.frank(4): lambda x, y: np.log2(1 + (4**x - 1) * (4**y - 1) / 3) / 2,
    tnorms.yager(3): lambda x, y: np.maximum(1 - ((1 - x) ** 3 + (1 - y) ** 3) ** (1 / 3), 0),
}


def jobs(bench):
    for tnorm in TEXTBOOK:
        yield Job(f"`{tnorm}`, four maps", "NumPy formula", SHAPES, partial(_reduce, bench, tnorm))


def _reduce(bench, tnorm, shape):
    maps = np.random.default_rng(0).random((4, *shape), np.float32) ** 0.25
    ours = partial(tnorm.reduce, bench.put(maps))
    return Trial(ours, partial(reduce, TEXTBOOK[tnorm], maps), _same)


def _same(ours, theirs):
    np.testing.assert_allclose(to_host(ours), theirs, atol=1e-5)
