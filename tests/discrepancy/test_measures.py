import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpuweyl.discrepancy.measures import MEASURES, misalignment, similarity
from tests import oracle
from tests.discrepancy.test_norms import every_kind, integers, quick, shapes

every_measure = pytest.mark.parametrize("measure", MEASURES)
OPTIONS = [
    *({"kind": kind} for kind in ("integral", "corner", "box")),
    *({"measure": "lp", "p": p} for p in (1, 2, 3.5, np.inf)),
    {"measure": "correlation"},
    *({"measure": "mutual-information", "bins": bins} for bins in (2, 32)),
    {"measure": "bhattacharyya", "bins": 4},
]


def sweep(backend, pattern, max_shift, **options):
    return backend.get(misalignment(backend.put(pattern), max_shift, **options))


def score(backend, pattern, other, **options):
    return backend.get(similarity(backend.put(pattern), backend.put(other), **options))


def by_definition(pattern, limits, measure="discrepancy", kind="integral", p=2, bins=32):
    f = np.pad(pattern, [(limit, limit) for limit in limits])
    frame = tuple(slice(m, m + size) for m, size in zip(limits, pattern.shape, strict=True))
    low, high = min(f.min(), 0), max(f.max(), 0)

    def levels(x):
        return np.minimum((x[frame].ravel() - low) / (high - low) * bins, bins - 1).astype(int)

    def information(a, b):
        joint, first, second = Counter(zip(a, b, strict=True)), Counter(a), Counter(b)
        return sum(c * np.log(c * a.size / (first[i] * second[j])) for (i, j), c in joint.items())

    def distance(g):
        if measure == "discrepancy":
            return oracle.norm(f - g, kind)
        if measure == "correlation":
            return 1 - (f * g).sum() / (f * f).sum()
        if measure == "lp":
            return np.linalg.norm((f - g).ravel(), p)
        a, b = levels(f), levels(g)
        if measure == "mutual-information":
            return 1 - information(a, b) / information(a, a)
        return 1 - np.sqrt(np.bincount(a, None, bins) * np.bincount(b, None, bins)).sum() / a.size

    shape = tuple(2 * limit + 1 for limit in limits)
    copies = (np.roll(f, np.subtract(i, limits), range(f.ndim)) for i in np.ndindex(shape))
    return np.reshape([distance(g) for g in copies], shape)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("shape", "limits"),
    [((7,), (9,)), ((4, 5), (5, 2)), ((1, 6), (0, 3)), ((3, 2, 3), (1, 3, 1)), ((5, 5), (0, 0))],
)
def test_misalignment_equals_its_definition(backend, options, shape, limits):
    x = np.random.default_rng(1).normal(0, 50, shape)
    for pattern in (x, x.astype(int)):
        result = sweep(backend, pattern, limits, **options)
        assert_allclose(result, by_definition(pattern, limits, **options), atol=1e-11, strict=True)
        assert result[limits] == 0


@every_measure
def test_shifts_that_span_several_blocks(backend, measure):
    pattern = np.random.default_rng(0).integers(0, 256, (40, 50))
    expected = by_definition(pattern, (5, 4), measure)
    assert_allclose(sweep(backend, pattern, (5, 4), measure=measure), expected, atol=1e-11)


@every_measure
def test_each_item_of_a_batch_stands_alone(backend, measure):
    rng = np.random.default_rng(0)
    patterns = rng.random((2, 3, 110, 120)) * rng.integers(1, 1000, (2, 3, 1, 1))
    expected = [[misalignment(one, 1, measure=measure) for one in row] for row in patterns]
    assert_allclose(sweep(backend, patterns, 1, measure=measure), expected, atol=1e-12)


@every_measure
def test_channels(backend, measure):
    pattern = np.random.default_rng(0).random((5, 6, 3))
    result = sweep(backend, pattern, 2, measure=measure, channel_axis=-1)
    if measure in ("correlation", "lp"):
        expected = by_definition(pattern, (2, 2, 0), measure)[..., 0]
    else:
        total = sum(by_definition(pattern[..., c], (2, 2), measure) for c in range(3))
        expected = total if measure == "discrepancy" else total / 3
    assert_allclose(result, expected, atol=1e-12)


@every_kind
@quick
@given(pattern=integers(shapes, low=0), direction=st.tuples(*[st.integers(-2, 2)] * 3))
def test_discrepancy_is_definite_and_never_falls_along_a_ray(backend, kind, pattern, direction):
    result = sweep(backend, pattern, 4, kind=kind, ndim=pattern.ndim)
    assert np.count_nonzero(result) == (result.size - 1 if pattern.any() else 0)
    step = np.array(direction[: pattern.ndim])
    ray = [result[tuple(4 + k * step)] for k in range(4 // max(1, *abs(step)) + 1)]
    assert ray == sorted(ray)


@quick
@given(pattern=integers(shapes, low=0))
def test_lemma_4(backend, pattern):
    limits = (1,) * pattern.ndim if pattern.ndim == 3 else (3,) * pattern.ndim
    expected = by_definition(pattern, limits, kind="box")
    for kind in ("corner", "box"):
        assert_array_equal(sweep(backend, pattern, limits, kind=kind), expected)


def test_monotonicity_needs_a_non_negative_pattern(backend):
    assert_array_equal(sweep(backend, [-1, 0, 1, -1], 3)[3:], [0, 2, 2, 1])


def test_every_rival_fails_on_the_papers_two_bars(backend):
    bars = np.repeat([0, 1, 0, 1, 0], 4)
    curves = {name: sweep(backend, bars, 16, measure=name)[16:] for name in MEASURES}
    for name in ("correlation", "lp", "mutual-information"):
        assert np.diff(curves[name]).min() < -0.01
    assert curves["bhattacharyya"][1] == 0
    assert_array_equal(curves["discrepancy"][::4], [0, 4, 4, 8, 8])


@pytest.mark.parametrize("measure", ["discrepancy", "lp"])
@pytest.mark.parametrize("dtype", ["?", "u1", "u8"])
def test_unsigned_differences_do_not_wrap(backend, measure, dtype):
    pattern = np.array([1, 0, 200, 3]).astype(dtype)
    expected = by_definition(pattern.astype(int), (2,), measure)
    assert_allclose(sweep(backend, pattern, 2, measure=measure), expected)


@every_measure
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_extreme_floats(backend, measure, scale):
    pattern = np.array([1.0, 0, 3, 2])
    expected = by_definition(pattern, (2,), measure)
    expected *= scale if measure in ("discrepancy", "lp") else 1
    assert_allclose(sweep(backend, pattern * scale, 2, measure=measure), expected)


@every_measure
def test_a_blank_pattern_is_never_misaligned(backend, measure):
    assert not sweep(backend, np.zeros((3, 5)), 2, measure=measure).any()


def test_a_flat_pattern_has_no_information_to_lose(backend):
    assert not sweep(backend, np.ones((3, 5)), 2, measure="mutual-information").any()


@every_measure
def test_memory_does_not_grow_with_shifts_times_pixels(measure):
    pattern = np.random.default_rng(0).random((48, 48))
    tracemalloc.start()
    try:
        misalignment(pattern, 24, measure=measure)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8e6


@pytest.mark.parametrize(
    ("pattern", "max_shift", "options", "error", "message"),
    [
        ([1, 2], -1, {}, ValueError, "max_shift has the value -1"),
        ([1, 2], 1.5, {}, TypeError, "max_shift is 1.5"),
        ([1, 2], (1, 1), {}, ValueError, "one value per axis"),
        ([1, 2], 1, {"measure": "ncc"}, ValueError, "'ncc'; pass one of 'discrepancy'"),
        ([1, 2], 1, {"kind": "boxes"}, ValueError, "kind is 'boxes'"),
        ([1, 2], 1, {"p": 1}, ValueError, "p=1 has no effect with measure='discrepancy'"),
        ([1, 2], 1, {"measure": "lp", "p": np.nan}, ValueError, "p is nan"),
        ([1, 2], 1, {"measure": "lp", "p": "2"}, TypeError, "p is '2'"),
        ([1, 2], 1, {"measure": "bhattacharyya", "bins": 1}, ValueError, "bins is 1"),
        ([1, np.nan], 1, {}, ValueError, r"pattern has nan at \(1,\)"),
        ([2**62, 0], 1, {}, ValueError, "overflow int64"),
        (np.ones((5, 5, 3)), 1, {}, ValueError, "looks like colour"),
        (np.ones((5, 0)), 1, {}, ValueError, "at least one pixel"),
    ],
)
def test_bad_misalignment_input(backend, pattern, max_shift, options, error, message):
    with pytest.raises(error, match=message):
        sweep(backend, pattern, max_shift, **options)


@pytest.mark.parametrize("dtypes", [("u1", "u1"), ("u8", "i1"), ("?", "f4")])
def test_similarity_of_all_pairs_is_equation_1(backend, dtypes):
    rng = np.random.default_rng(0)
    patterns = rng.integers(0, 3, (4, 1, 70, 80)).astype(dtypes[0])
    others = (rng.integers(0, 3, (5, 70, 80)) * np.arange(5)[:, None, None]).astype(dtypes[1])
    distances = oracle.norm(patterns.astype(float) - others, "corner", ndim=2)
    expected = np.clip(1 - distances / patterns.sum(axis=(2, 3)), 0, 1)
    assert_allclose(score(backend, patterns, others), expected, atol=1e-15, strict=True)


def test_similarity_falls_to_zero_as_a_copy_moves_clear_sideways(backend):
    pattern = np.pad(np.ones((4, 4), int), [(0, 0), (0, 5)])
    copies = np.stack([np.roll(pattern, shift, axis=1) for shift in range(6)])
    assert_array_equal(score(backend, pattern, copies), [1, 0.75, 0.5, 0.25, 0, 0])


def test_similarity_pools_channels(backend):
    pattern, other = np.random.default_rng(0).random((2, 3, 5, 6))
    expected = 1 - oracle.norm(pattern - other, "corner", ndim=2).sum() / pattern.sum()
    assert_allclose(score(backend, pattern, other, channel_axis=0), expected)


@pytest.mark.parametrize(
    ("pattern", "other", "message"),
    [
        ([1, -2], [1, 1], r"pattern has -2 at \(1,\)"),
        ([1, 1], [-0.5, 1], r"other has -0.5 at \(0,\)"),
        ([1, 1], [1, np.inf], "other has inf"),
        ([0, 0], [1, 1], "pattern is all zeros"),
        ([[[1, 1]], [[0, 0]]], [[1, 1]], r"pattern\[1\] is all zeros"),
        ([1, 1], [1], r"shape \(2,\) but other has shape \(1,\)"),
        (np.ones((2, 5, 5)), np.ones((3, 5, 5)), "do not broadcast"),
        (np.ones((5, 5, 3)), np.ones((5, 5, 3)), "looks like colour"),
    ],
)
def test_bad_similarity_input(backend, pattern, other, message):
    with pytest.raises(ValueError, match=message):
        score(backend, pattern, other)


def test_tensors_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    pattern = torch.tensor([1, 0, 1])
    assert torch.equal(misalignment(pattern, 1), torch.tensor([1, 0, 1]))
    assert torch.equal(similarity(pattern, pattern), torch.tensor(1.0, dtype=torch.float64))
