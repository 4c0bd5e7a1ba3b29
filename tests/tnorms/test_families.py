"""The families against their definitions, and how operations take arrays."""

import functools
import itertools
import pickle

import array_api_strict
import numpy as np
import pytest

from gpuweyl import tnorms as tn
from tests.tnorms import definitions

EDGES = [0, 1e-9, 0.01, 0.3, 0.5, 0.75, 0.999, 1 - 2**-23, 1]
PARAMETERS = {
    "hamacher": [0, 5e-324, 1e-17, 0.3, 2, 1e17, 1e40, 1.7e308],
    "frank": [1e-60, 1e-17, 0.01, 0.5, 1 - 1e-15, 1 + 1e-9, 7, 1e17, 1e40, 1.7e308],
    "yager": [1e-3, 0.1, 0.5, 2, 30, 1e4, 1e12],
}
ALL = [tn.minimum, tn.product, tn.lukasiewicz, tn.drastic, tn.hamacher(0), tn.frank(0.01)]
ALL += [tn.yager(3), tn.frank(1e30), tn.ordinal_sum([(0.2, 0.9, tn.yager(2))])]


@pytest.mark.parametrize(
    ("family", "p"), [(family, p) for family, values in PARAMETERS.items() for p in values]
)
def test_families_match_their_definitions(family, p):
    pairs = [*itertools.combinations_with_replacement(EDGES, 2)]
    x, y = np.float32([*pairs, *np.random.default_rng(0).random((10, 2))]).T
    formula = getattr(definitions, family)
    expected = [definitions.exactly(formula, p, *pair) for pair in zip(x, y, strict=True)]
    for dtype in (np.float32, np.float64):
        result, eps = getattr(tn, family)(p)(x.astype(dtype), y), np.finfo(dtype).eps
        assert result.dtype == dtype
        np.testing.assert_allclose(result, expected, rtol=0, atol=4 * eps)
        if family != "yager" and p < 10:
            np.testing.assert_allclose(result, expected, rtol=8 * eps, atol=1e-30)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("family", [tn.hamacher, tn.frank, tn.yager])
def test_bounds_symmetry_and_neutrality_are_exact_for_any_parameter(family, dtype):
    x = np.array([np.finfo(dtype).smallest_subnormal, *EDGES, 1 - np.finfo(dtype).epsneg], dtype)
    for p in [0, 5e-324, *10.0 ** np.arange(-300, 301, 6), np.finfo(float).max, np.inf]:
        table = family(p)(x[:, None], x)
        assert np.array_equal(table, table.T)
        assert np.array_equal(table[-2], x)
        assert np.all((table >= 0) & (table <= np.minimum.outer(x, x)))


@pytest.mark.parametrize(
    ("family", "limit", "near", "expected", "within"),
    [
        (tn.hamacher, 1, 1 + 1e-15, tn.product, 1e-14),
        (tn.hamacher, np.inf, 1e300, tn.drastic, 1e-14),
        (tn.frank, 0, 5e-324, tn.minimum, np.log(2) / 744),
        (tn.frank, 1, 1 + 1e-15, tn.product, 1e-14),
        (tn.frank, np.inf, 1e308, tn.lukasiewicz, np.log(2) / 709),
        (tn.yager, 0, 1e-300, tn.drastic, 1e-14),
        (tn.yager, 1, 1 + 1e-15, tn.lukasiewicz, 1e-14),
        (tn.yager, np.inf, 1e300, tn.minimum, 1e-14),
    ],
)
def test_families_tend_to_their_limits(family, limit, near, expected, within):
    x, y = np.meshgrid(EDGES, EDGES)
    assert family(limit) is expected
    np.testing.assert_allclose(family(near)(x, y), expected(x, y), rtol=0, atol=within)


def test_basic_values():
    results = [tnorm([0.75, 1, 0.25], 0.5).tolist() for tnorm in ALL[:4]]
    assert results == [[0.5, 0.5, 0.25], [0.375, 0.5, 0.125], [0.25, 0.5, 0], [0, 0.5, 0]]


@pytest.mark.parametrize("tnorm", ALL, ids=repr)
def test_many_maps(backend, tnorm):
    maps = np.random.default_rng(0).random((5, 4, 6), np.float32) ** 0.2
    maps[1:, 0] = 1
    expected = functools.reduce(tnorm, maps.astype(float))
    for result in (
        tnorm(*map(backend.put, maps), 1),
        tnorm.reduce(backend.put(np.moveaxis(maps, 0, -1)), axis=-1),
    ):
        assert backend.get(result).dtype == np.float32
        np.testing.assert_allclose(backend.get(result), expected, atol=1e-6)
    assert np.array_equal(backend.get(tnorm.reduce(backend.put(maps[:1]))), maps[0])
    assert np.array_equal(pickle.loads(pickle.dumps(tnorm)).reduce(maps), tnorm.reduce(maps))


def test_blocks_threads_and_long_axes(threads):
    threads(3)
    x = np.random.default_rng(0).random((701, 803))
    assert np.array_equal(tn.product(x.T, x[:, 0]), x.T * x[:, 0])
    assert np.array_equal(tn.minimum(*x), x.min(axis=0))
    assert tn.lukasiewicz.reduce(np.full(100_001, 1 - 2**-20)) == 1 - 100_001 * 2**-20
    x[300, 7] = 2
    with pytest.raises(ValueError, match=r"maps\[1\] has 2.0 at \(300, 7\)"):
        tn.product(0.5, x)


@pytest.mark.parametrize("length", [2, 32, 33, 40, 301])
def test_every_value_of_an_axis_counts_and_is_checked(length):
    maps = 1 - np.eye(length) / 2
    for axis in 0, 1:
        assert np.array_equal(tn.product.reduce(maps, axis=axis), np.full(length, 0.5))
    for place in 0, length - 1:
        with pytest.raises(ValueError, match=rf"maps has 1.5 at \({place},\)"):
            tn.product.reduce(2 - maps[place])


def test_device_work_is_chunked(cuda, spare_memory):
    maps = cuda.put(np.random.default_rng(0).random((3, 50)) ** 0.2)
    sizes = []
    tnorm = tn.from_generator(lambda x: sizes.append(x.size) or 1 - x, lambda total: 1 - total)
    expected = cuda.get(tnorm.reduce(maps))
    spare_memory(2000)
    assert np.array_equal(cuda.get(tnorm.reduce(maps)), expected)
    assert sizes[-1] < 50


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("tnorm", [tn.frank(1e-17), tn.frank(0.6), tn.frank(1e17), tn.yager(0.3)])
def test_the_fused_loop_agrees_with_the_libraries_functions(tnorm, dtype):
    maps = (np.random.default_rng(0).random((2, 20_001)) ** 0.3).astype(dtype)
    expected = np.from_dlpack(tnorm.reduce(array_api_strict.asarray(maps.astype(float))))
    np.testing.assert_allclose(tnorm(*maps), expected, rtol=0, atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("?", "f4"), ("u1", "f4"), ("i8", "f8"), ("f2", "f4"), (">f4", "f4"), (">f8", "f8")],
)
def test_dtypes(dtype, expected):
    result = tn.yager(2)(np.array([0, 1], dtype), 0.5)
    assert (result.dtype, result.tolist()) == (expected, [0, 0.5])


@pytest.mark.parametrize("value", [-1e-9, 1.0000001, np.nan, np.inf])
def test_values_outside_the_unit_interval(backend, value):
    good, bad = backend.put([0.5, 0.5]), backend.put([0.5, value])
    with pytest.raises(ValueError, match=r"maps\[2\] has .* at \(1,\), which is outside \[0, 1\]"):
        tn.minimum(good, good, bad)
    with pytest.raises(ValueError, match=r"maps\[0\] has .* at \(1,\)"):
        tn.minimum(bad, good)
    with pytest.raises(ValueError, match=r"maps\[0\] has .* outside \[0, 1\]"):
        tn.minimum(value, good)
    with pytest.raises(ValueError, match=r"maps has .* outside \[0, 1\]"):
        tn.minimum.reduce(bad)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tn.product([0.5, 0.5]), TypeError, "reduce"),
        (lambda: tn.product([0.5], None), TypeError, r"maps\[1\] is None"),
        (lambda: tn.product([0.5j], 1), TypeError, "complex"),
        (lambda: tn.product([], 1), ValueError, "at least one value"),
        (lambda: tn.product([0, 1], [0, 1, 1]), ValueError, "do not broadcast"),
        (lambda: tn.product.reduce([0, 1], axis=1), ValueError, "axis is 1"),
        (lambda: tn.yager(-1), ValueError, "p is -1"),
        (lambda: tn.frank(np.nan), ValueError, "p is nan"),
        (lambda: tn.hamacher([1, 2]), TypeError, "one number"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
