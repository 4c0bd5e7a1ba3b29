import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from gpuweyl.discrepancy.norms import (
    KINDS,
    discrepancy_norm,
    integral_image,
    norm_of_sums,
    partial_sums,
)
from tests import oracle

quick = settings(max_examples=20)
every_kind = pytest.mark.parametrize("kind", KINDS)
shapes = array_shapes(max_dims=3, max_side=4)


def integers(shape, low=-9):
    return arrays(np.int64, shape, elements=st.integers(low, 9), fill=st.nothing())


def norm(backend, x, **options):
    options.setdefault("ndim", np.ndim(x))
    return backend.get(discrepancy_norm(backend.put(x), **options))


@every_kind
@quick
@given(x=integers(shapes))
def test_the_oracle_agrees_with_the_literal_definition(kind, x):
    assert oracle.norm(x, kind) == oracle.literal_norm(x, kind)


@every_kind
@pytest.mark.parametrize("normalize", ["none", "mean", "contrast"])
def test_the_oracles_map_agrees_with_the_literal_definition(kind, normalize):
    rng = np.random.default_rng(0)
    image, template = rng.integers(0, 256, (2, 6, 7)), rng.integers(0, 256, (2, 4, 5))
    image[:, :4, :5] = 7
    mask = rng.random((4, 5)) < 0.8

    def normalised(x):
        if normalize != "none":
            x = x - x[:, mask].mean(axis=1)[:, None, None]
        if normalize == "contrast" and x.any():
            x = x / (x[:, mask].std() * mask.sum())
        return x * mask

    def distance(window):
        residual = normalised(window) - normalised(template)
        cells = [r[y : y + 2, x] for r in residual for y in (0, 2) for x in np.s_[:2, 2:]]
        return sum(oracle.literal_norm(cell, kind) for cell in cells)

    options = {"normalize": normalize, "kind": kind, "cells": 2, "mask": mask, "colour": True}
    expected = [[distance(image[:, y : y + 4, x : x + 5]) for x in range(3)] for y in range(3)]
    assert_allclose(oracle.discrepancy_map(image, template, **options), expected)
    assert_allclose(oracle.template_norm(template, **options), distance(0 * template))


@every_kind
@pytest.mark.parametrize("batch", [(), (2,), (3, 4)])
@pytest.mark.parametrize("shape", [(1,), (7,), (1, 5), (5, 1), (6, 5), (3, 5, 2), (2, 3, 2, 2)])
def test_norms_equal_the_oracle(backend, kind, batch, shape):
    x = np.random.default_rng(0).normal(0, 50, batch + shape)
    for values in (x, x.astype(int)):
        result = norm(backend, values, kind=kind, ndim=len(shape))
        assert_allclose(result, oracle.norm(values, kind, ndim=len(shape)), 1e-12, strict=True)


@every_kind
@pytest.mark.parametrize("shape", [(3, 8), (5, 16), (9, 17), (4, 31), (40, 33)])
def test_rows_of_whole_and_partial_vectors(kind, shape):
    x = np.random.default_rng(0).integers(-9, 10, (20, *shape))
    x[::2, :, -1] *= 20
    for values in x, x / 8:
        assert_array_equal(
            discrepancy_norm(values, kind=kind, ndim=2), oracle.norm(values, kind, ndim=2)
        )


def test_little_memory_changes_nothing(backend, spare_memory):
    x = np.random.default_rng(0).normal(size=(7, 5, 6))

    def results():
        calls = integral_image, discrepancy_norm
        return [backend.get(call(backend.put(x), ndim=2)) for call in calls]

    whole = results()
    spare_memory(4000)
    np.testing.assert_equal(results(), whole)


def test_a_batch_larger_than_one_block(backend):
    x = np.random.default_rng(0).integers(-9, 9, (3000, 5, 6))
    assert_array_equal(norm(backend, x, ndim=2), oracle.norm(x, ndim=2))


@every_kind
@quick
@given(pair=shapes.flatmap(lambda shape: integers((2, *shape))), factor=st.integers(-5, 5))
def test_norm_axioms(backend, kind, pair, factor):
    x, y = pair
    size = norm(backend, x, kind=kind)
    assert (size > 0) == x.any()
    assert norm(backend, factor * x, kind=kind) == abs(factor) * size
    assert norm(backend, x + y, kind=kind) <= size + norm(backend, y, kind=kind)


@every_kind
@quick
@given(x=integers(shapes))
def test_norms_ignore_mirroring_transposing_and_zero_padding(backend, kind, x):
    size = norm(backend, x, kind=kind)
    assert all(norm(backend, same, kind=kind) == size for same in (x[::-1], x.T, np.pad(x, 1)))


def test_the_papers_example(backend):
    x = np.pad(np.full((2, 2), 3), 1, constant_values=-1)
    assert [norm(backend, x, kind=kind) for kind in ("integral", "corner", "box")] == [11, 7, 12]


def test_proposition_1_needs_the_empty_prefix(backend):
    assert np.ptp(np.cumsum([1, 1])) == 1
    assert norm(backend, [1, 1]) == 2


def test_the_corner_norm_differs_even_in_one_dimension(backend):
    x = [-1, 2, -1]
    assert [norm(backend, x, kind=kind) for kind in ("integral", "box", "corner")] == [2, 2, 1]


@quick
@given(x=integers(st.integers(1, 12)))
def test_integral_and_box_agree_in_one_dimension(backend, x):
    assert norm(backend, x) == norm(backend, x, kind="box") == oracle.literal_norm(x, "box")


@every_kind
def test_part_of_a_grid_gives_a_block_or_a_lower_bound(backend, kind):
    x = np.random.default_rng(0).integers(-9, 9, (20, 8, 7))
    sums = partial_sums(backend.put(x), 2)
    block = backend.get(norm_of_sums(sums[:, 2:7, 3:], kind, 2))
    assert_array_equal(block, oracle.norm(x[:, 2:6, 3:], kind, ndim=2))
    probes = backend.get(sums)[:, [0, 3, 6, 8]][:, :, [0, 3, 6, 7]]
    bound = backend.get(norm_of_sums(backend.put(probes), kind, 2))
    assert_array_equal(bound, oracle.norm(x, kind, ndim=2, probe_step=3))
    assert (bound <= oracle.norm(x, kind, ndim=2)).all()


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_integral_image_sums_what_comes_before(backend, ndim):
    x = np.random.default_rng(0).integers(0, 256, (2, 3, 5), np.uint8)
    sums = backend.get(integral_image(backend.put(x), ndim=ndim))
    assert sums.shape == x.shape[:-ndim] + tuple(size + 1 for size in x.shape[-ndim:])
    for point in np.ndindex(sums.shape[-ndim:]):
        expected = x[(..., *map(slice, point))].sum(axis=tuple(range(-ndim, 0)))
        assert_array_equal(sums[(..., *point)], expected)


@pytest.mark.parametrize("channel_axis", [0, 1, -1])
def test_channels_are_summed_apart_and_their_norms_added(backend, channel_axis):
    planes = np.random.default_rng(0).integers(-9, 9, (3, 2, 5, 6))
    x = np.moveaxis(planes, 0, channel_axis)
    sums = backend.get(integral_image(backend.put(x), ndim=2, channel_axis=channel_axis))
    assert_array_equal(np.moveaxis(sums, channel_axis, 0), integral_image(planes, ndim=2))
    norms = norm(backend, x, ndim=2, channel_axis=channel_axis)
    assert_array_equal(norms, oracle.norm(planes, ndim=2).sum(axis=0))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4"])
def test_integers_are_exact_at_their_limits(backend, dtype):
    value = True if dtype == "?" else np.iinfo(dtype).min or np.iinfo(dtype).max
    x = np.full((30, 30), value, dtype)
    assert_array_equal(norm(backend, x), np.int64(900 * abs(value)), strict=True)
    assert backend.get(integral_image(backend.put(x)))[-1, -1] == 900 * value


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_wide_integers_are_exact_or_refused(backend, dtype):
    assert norm(backend, np.array([2**62, 2**61, 1], dtype)) == 2**62 + 2**61 + 1
    for x in ([2**62, 2**62], [np.iinfo(dtype).min or np.iinfo(dtype).max]):
        with pytest.raises(ValueError, match="overflow int64; convert it to float64"):
            norm(backend, np.array(x, dtype))


def test_floats_are_summed_in_float64(backend):
    x = np.array([2**24, 1, 1, 1], np.float32)
    assert_array_equal(norm(backend, x), np.float64(2**24 + 3), strict=True)


@pytest.mark.parametrize("dtype", ["f2", ">f4", ">i2"])
def test_half_floats_and_any_layout(dtype):
    x = np.asfortranarray(np.full((9, 9), 2000, dtype))[::-2]
    assert discrepancy_norm(x) == 90_000


@pytest.mark.parametrize("function", [integral_image, discrepancy_norm])
@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.ones((2, 5, 5)), {}, ValueError, "ndim=3 for a volume or ndim=2 for a batch"),
        (np.ones((5, 5, 3)), {}, ValueError, "channel_axis=-1 for colour"),
        (np.ones((5, 5, 4)), {"ndim": 2}, ValueError, "looks like colour"),
        (np.ones((5, 5)), {"ndim": 3}, ValueError, "ndim is 3"),
        (np.ones((5, 5)), {"ndim": 0}, ValueError, "ndim is 0"),
        (np.ones((5, 5)), {"ndim": 1.0}, TypeError, "ndim is 1.0"),
        (np.ones((5, 5)), {"channel_axis": 2}, ValueError, "channel_axis is 2"),
        (np.ones((0, 5)), {}, ValueError, r"shape \(0, 5\)"),
        (1.0, {}, ValueError, r"shape \(\)"),
        ([[0, 1], [np.nan, 2]], {}, ValueError, r"x has nan at \(1, 0\)"),
        ([0, -np.inf], {}, ValueError, r"x has -inf at \(1,\)"),
        ([1e308, 1e308], {}, ValueError, "overflow float64"),
        ([1j], {}, TypeError, "complex128"),
    ],
)
def test_bad_input(backend, function, x, options, error, message):
    with pytest.raises(error, match=message):
        function(backend.put(x), **options)


def test_an_unknown_kind_lists_the_choices():
    with pytest.raises(ValueError, match="'boxes'; pass one of 'integral', 'corner', 'box'"):
        discrepancy_norm([1], kind="boxes")
