import pickle

import numpy as np
import pytest
from skimage import data
from skimage.filters import threshold_multiotsu, threshold_otsu

from gpuweyl.approximation import hierarchical, optimal, thresholds
from tests.approximation import level_oracle as oracle

COINS = data.coins()[::3, ::3]


def classes(image, count):
    return (image[..., None] > thresholds(image, count)).sum(axis=-1)


@pytest.mark.parametrize("seed", range(6))
def test_tiny_images_against_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 9, (3, 4)) if seed % 2 else rng.normal(size=(2, 4))
    result = optimal(image)
    assert len(result) == len(np.unique(image))
    for count, error in enumerate(result.errors, 1):
        least = pytest.approx(oracle.least_by_thresholds(image, count))
        assert error == least
        assert oracle.error_of(image, result.labels(count)) == least
        assert oracle.error_above(image, thresholds(image, count)) == least


def test_no_labelling_is_better():
    image = np.array([[3, 9, 4], [3, 14, 8]])
    least = [oracle.least_by_labels(image, count) for count in (1, 2, 3)]
    np.testing.assert_allclose(optimal(image, 3).errors, least)


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i4", "f2", "f4", "f8"])
def test_every_dtype_is_exact(dtype):
    rng = np.random.default_rng(1)
    image = (rng.beta(1, 3, (20, 25)) * (255 if dtype == "u1" else 30000)).astype(dtype)
    least = oracle.least_by_recurrence(image, 30)
    np.testing.assert_allclose(optimal(image, 30).errors, least, rtol=1e-9)
    for count in 2, 8, 30:
        found = thresholds(image, count)
        assert found.dtype == image.dtype.newbyteorder("=")
        assert oracle.error_above(image, found) == pytest.approx(least[count - 1], rel=1e-9)


def many_values(kind, rng):
    if kind == "mirrored":  # two optima tie, far apart
        half = rng.random(400) + rng.integers(0, 2, 400) * 3
        return np.concatenate([half, -half])
    if kind == "saturated":
        return np.clip(rng.normal(size=1000), -1.2, 1.5)
    if kind == "weighted":
        return rng.random(800).repeat(rng.geometric(0.5, 800) ** 2)
    return getattr(rng, kind)(size=800)


@pytest.mark.parametrize(
    "kind", ["random", "lognormal", "standard_cauchy", "mirrored", "saturated", "weighted"]
)
def test_sifting_the_cuts_keeps_the_optimum(monkeypatch, kind):
    monkeypatch.setattr("gpuweyl.approximation.least_squares._WORTH_SIFTING", 1)
    image = many_values(kind, np.random.default_rng(3))
    least = oracle.least_by_recurrence(image, 9)
    np.testing.assert_allclose(optimal(image, 4, ndim=1).errors, least[:4], rtol=1e-9)
    for count, error in enumerate(least, 1):
        found = thresholds(image, count, ndim=1)
        assert oracle.error_above(image, found) == pytest.approx(error, rel=1e-9)


def test_the_complete_sequence_is_convex():
    errors = optimal(COINS).errors
    np.testing.assert_allclose(errors, oracle.least_by_recurrence(COINS, len(errors)), atol=1e-6)
    assert errors[-1] == 0
    assert np.diff(errors, 2).min() > -1e-6


def test_all_sixteen_bit_values():
    ramp = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    np.testing.assert_array_equal(thresholds(ramp, 16), np.arange(1, 16) * 4096 - 1)


def test_scikit_images_convention(backend):
    assert backend.get(thresholds(backend.put(COINS), 2)) == threshold_otsu(COINS)
    found = backend.get(thresholds(backend.put(COINS), 3))
    np.testing.assert_array_equal(found, threshold_multiotsu(COINS, 3))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_thresholds_suit_digitize_as_scikit_images_do(dtype):
    image = np.array([[0, 0.5, 60000, 65000]], dtype)
    assert np.digitize(image, thresholds(image, 4)).tolist() == [[0, 1, 2, 3]]
    assert classes(image, 4).tolist() == [[0, 1, 2, 3]]
    neighbours = 1 + np.finfo(dtype).eps * np.arange(4, dtype=dtype)[None]
    assert classes(neighbours, 4).tolist() == [[0, 1, 2, 3]]


def test_results_stay_on_the_device(backend):
    result = optimal(backend.put(COINS), 5)
    labels, image = backend.get(result.labels(4)), backend.get(result.image(4))
    np.testing.assert_array_equal(labels, np.digitize(COINS, thresholds(COINS, 4), right=True))
    assert ((image - COINS) ** 2).sum() == pytest.approx(backend.get(result.errors)[3])
    assert (image - COINS).std() == pytest.approx(backend.get(result.sigmas)[3])


@pytest.mark.parametrize("offset", [np.float64(1e15), np.int64(-(2**62)), np.uint64(2**64 - 256)])
def test_a_large_offset_changes_nothing(offset):
    np.testing.assert_array_equal(classes(COINS + offset, 6), classes(COINS, 6))
    np.testing.assert_allclose(optimal(COINS + offset, 6).errors, optimal(COINS, 6).errors)
    np.testing.assert_allclose(hierarchical(COINS + offset).errors, hierarchical(COINS).errors)


def test_tiny_values():
    np.testing.assert_array_equal(classes(COINS * 1e-200, 6), classes(COINS, 6))


def test_far_values_do_not_drown_the_rest():
    image = np.append(COINS, [-3e38, 1e15]).astype(np.float32)
    np.testing.assert_array_equal(thresholds(image, 7, ndim=1)[1:-1], thresholds(COINS, 5) + 0.5)
    many = np.append(COINS + np.random.default_rng(0).random(COINS.shape), -1e30)
    np.testing.assert_array_equal(thresholds(many, 5, ndim=1)[1:], thresholds(many[:-1], 4, ndim=1))
    np.testing.assert_allclose(optimal(image, 9, ndim=1).errors[2:], optimal(COINS, 7).errors)
    assert hierarchical(image, ndim=1).errors[2] == pytest.approx(optimal(COINS, 1).errors[0])


def test_bins_allow_cuts_only_between_them():
    image = np.random.default_rng(2).random((9, 9))
    image[0, :2] = 0, 1
    edges = np.arange(1, 6) / 6
    least = min(oracle.error_above(image, [a, b]) for a in edges for b in edges if a < b)
    assert oracle.error_above(image, thresholds(image, 3, bins=6)) == pytest.approx(least)
    assert optimal(image, bins=6).errors[2] == pytest.approx(least)


def test_batches_volumes_and_single_channels():
    stack = np.stack([COINS, COINS // 2])
    each = [thresholds(image, 4) for image in stack]
    np.testing.assert_array_equal(thresholds(stack, 4), each)
    np.testing.assert_array_equal(thresholds(stack[..., None], 4, channel_axis=-1), each)
    np.testing.assert_array_equal(thresholds(stack, 4, ndim=3), thresholds(np.vstack(stack), 4))
    assert optimal(stack, 4, ndim=3).labels(4).shape == stack.shape


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("u1", 1, 0), ("i1", 1, -128), ("i4", 2, -70_000), ("u2", 250, 0), ("f8", 1e-170, 0)],
)
def test_a_batch_in_any_chunks(backend, spare_memory, dtype, gain, offset):
    stack = np.random.default_rng(4).integers(0, 250, (7, 5, 7))
    stack[1], stack[2] = stack[1] % 3, stack[2] // 9 + 222
    stack[3, 0], stack[2, -1] = 222, 222  # a run of equal pixels from one image into the next
    images = (stack * gain + offset).astype(dtype)
    found, binned = thresholds(images, 3), [thresholds(image, 3, bins=5) for image in images]
    for plain, image, cuts in zip(stack, images, found, strict=True):
        error = oracle.error_of(plain, np.digitize(image, cuts, right=True))
        assert error == pytest.approx(oracle.least_by_recurrence(plain, 3)[-1], abs=1e-9)
    for spare in 2**30, 2**20, 1:
        spare_memory(spare)
        np.testing.assert_array_equal(backend.get(thresholds(backend.put(images), 3)), found)
        np.testing.assert_array_equal(thresholds(images, 3, bins=5), binned)
    images[5] = images[5, 0, 0]
    with pytest.raises(ValueError, match=r"image\[5\] has only 1 "):
        thresholds(images, 3)


@pytest.mark.parametrize("image", [np.full((4, 5), 0.1), np.uint8([[7]]), np.ones((2, 2), bool)])
def test_a_single_value(image):
    assert thresholds(image, 1).shape == (0,)
    for result in optimal(image, 5), hierarchical(image), hierarchical(image, initial=image):
        assert result.errors.tolist() == [0]
        np.testing.assert_array_equal(result.image(1), image)
        assert not result.labels(1).any()


def test_a_result_can_pass_between_processes():
    for result in optimal(COINS, 5), hierarchical(COINS):
        image = result.image(4)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).image(4), image)


def test_the_count_for_an_error():
    result = optimal([[0, 2], [10, 12]], 3)
    assert [result.count_for(error=error) for error in (1000, 4, 3.9)] == [1, 2, 3]
    assert result.count_for(sigma=result.sigmas[1]) == 2
    with pytest.raises(ValueError, match="error is 1 but 3 clusters reach only 2"):
        result.count_for(error=1)
    with pytest.raises(TypeError, match="exactly one"):
        result.count_for()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: thresholds([[1, 2], [2, 3]], 5), "n_clusters is 5 but image has only 3 distinct"),
        (lambda: thresholds([[[1, 2]], [[2, 2]]], 2), r"image\[1\] has only 1"),
        (lambda: thresholds(COINS, 5, bins=4), "only 4 of its 4 bins"),
        (lambda: thresholds(COINS, 0), "n_clusters is 0"),
        (lambda: thresholds(COINS, 2, bins=0), "bins is 0"),
        (lambda: thresholds([[1, np.nan]], 2), r"image has nan at \(0, 1\)"),
        (lambda: thresholds([[-1e308, 1e308]], 2), "overflow"),
        (lambda: thresholds(np.zeros((0, 5)), 2), "at least one pixel"),
        (lambda: thresholds(np.zeros((5, 5, 3)), 2), "looks like colour"),
        (lambda: optimal(np.zeros((5, 5, 3)), 2, channel_axis=-1), "3 channels"),
        (lambda: optimal(np.zeros((2, 5, 5)), 2), "is a batch"),
        (lambda: optimal(np.arange(5000), ndim=1), "5000 distinct values; pass at most 4096"),
        (lambda: optimal([[1, 2]], 5).labels(3), "count is 3; pass 1 to 2"),
        (lambda: optimal([[1, 2]], 2).image(0), "count is 0"),
        (lambda: hierarchical(COINS, initial=COINS[1:]), "initial has shape"),
        (lambda: hierarchical([[1, 2]], initial=[[0, np.inf]]), "initial has inf"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
