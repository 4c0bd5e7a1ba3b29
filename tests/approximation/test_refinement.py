import numpy as np
import pytest
import skimage.data

from gpuweyl.approximation import refine


def error(rows, labels):
    rows = np.asarray(rows, float).reshape(np.size(labels), -1)
    members = (rows[np.ravel(labels) == label] for label in np.unique(labels))
    return sum(((part - part.mean(axis=0)) ** 2).sum() for part in members)


def assert_settled(image, given, labels):
    """Try every move of one pixel and of all its equals, summing the error afresh."""
    assert (labels.dtype, labels.shape) == (given.dtype, given.shape)
    np.testing.assert_array_equal(np.unique(labels), np.unique(given))
    rows, flat = image.reshape(labels.size, -1), labels.ravel()
    reached = error(rows, flat)
    assert reached <= error(rows, given) * (1 + 1e-12)
    for at in range(len(flat)):
        equals = np.flatnonzero((rows == rows[at]).all(axis=1) & (flat == flat[at]))
        for group in [at], equals:
            for target in np.unique(flat):
                moved = flat.copy()
                moved[group] = target
                assert error(rows, moved) >= reached * (1 - 1e-12)


def k_means(rows, centres):
    labels = None
    while True:
        nearest = ((rows[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        if np.array_equal(nearest, labels):
            return labels
        labels = nearest
        centres = np.array([rows[labels == label].mean(axis=0) for label in range(len(centres))])


@pytest.mark.parametrize(("channels", "levels"), [(1, 9), (1, 250), (3, 3), (3, 250), (9, 250)])
def test_no_move_is_left(channels, levels):
    rng = np.random.default_rng(channels * levels)
    for count in 2, 5:
        image = rng.integers(0, levels, (6, 7, channels), np.uint8)
        given = rng.integers(0, count, (6, 7))
        assert_settled(image, given, refine(image, given, channel_axis=-1))


def test_goes_on_where_k_means_has_stopped():
    image = skimage.data.astronaut()[::8, ::8]
    rows = image.reshape(-1, 3).astype(float)
    stopped = k_means(rows, np.unique(rows, axis=0)[::400])
    labels = refine(image, stopped.reshape(64, 64), channel_axis=-1).ravel()
    assert error(rows, labels) < 0.999 * error(rows, stopped)
    means = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])
    np.testing.assert_array_equal(k_means(rows, means), labels)


def test_equal_pixels_move_together_where_one_would_not():
    image = np.repeat([0, 4, 7], 10)
    given = np.repeat([0, 0, 1], 10)
    assert error(image, np.repeat([0, 1], [19, 11])) > error(image, given)
    np.testing.assert_array_equal(refine(image, given, ndim=1), np.repeat([0, 1, 1], 10))


def test_a_cluster_is_merged_away_to_split_another():
    truth = np.repeat([0, 1, 2], [40, 20, 20])
    image = np.array([0, 100, 130])[truth] + np.random.default_rng(0).normal(size=80)
    given = np.where(truth > 0, 2, image > 0)
    labels = refine(image, given, ndim=1)
    assert error(image, labels) == pytest.approx(error(image, truth))


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_labels_stay_with_their_pixels(dtype):
    image = skimage.data.camera()[::4, ::4]
    given = np.array([70_000, -1, 5, 0], dtype)[image // 64]
    labels = refine(image, given)
    assert labels.dtype == dtype
    assert np.unique(labels).tolist() == [-1, 0, 5, 70_000]
    assert (labels == given).mean() > 0.6


@pytest.mark.parametrize("count", [40, 1100])
def test_many_clusters_leave_every_pixel_with_the_nearest_mean(count):
    image = np.random.default_rng(0).random((3000, 2))
    labels = refine(image, np.arange(3000) % count, ndim=1, channel_axis=-1)
    means = np.array([image[labels == label].mean(axis=0) for label in range(count)])
    np.testing.assert_array_equal(((image[:, None] - means) ** 2).sum(axis=2).argmin(1), labels)


@pytest.mark.parametrize("values", [[3], [3, 3, 3, 3], [1, 1, 2, 2, 1, 2], [0, 0, 0, 5, 9, 0]])
def test_more_labels_than_values(values):
    image, given = np.array([values]), np.arange(len(values), dtype=np.uint8)[None] % 3
    labels = refine(image, given)
    assert_settled(image, given, labels)
    assert error(image, labels) == 0


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x + 2**62,
        lambda x: x + 1e15,
        lambda x: np.ldexp(x - 100.0, 1016),
        lambda x: np.ldexp(x, -1060),
        lambda x: x.astype(">u2"),
        lambda x: x.astype(np.float16),
    ],
)
def test_offsets_scales_and_dtypes_change_nothing(convert):
    rng = np.random.default_rng(1)
    image, given = rng.integers(0, 200, (9, 9)), rng.integers(0, 4, (9, 9))
    np.testing.assert_array_equal(refine(convert(image), given), refine(image, given))


def test_negative_zero_equals_zero():
    image = np.repeat([-4, 0, -0.0, 3], [10, 5, 5, 10])
    labels = refine(image, np.repeat([0, 0, 1], 10), ndim=1)
    np.testing.assert_array_equal(labels, np.repeat([0, 1, 1], 10))


def test_a_huge_no_data_value_does_not_drown_the_rest():
    rng = np.random.default_rng(2)
    image, given = rng.random(40, np.float32), rng.integers(0, 4, 40)
    image[:3] = np.finfo(np.float32).min
    labels = refine(image, given, ndim=1)
    assert not np.isin(labels[3:], labels[:3]).any()
    assert_settled(image[3:], labels[3:], labels[3:])


def test_batches_broadcast_and_channels_may_come_first():
    rng = np.random.default_rng(3)
    images, given = rng.random((2, 3, 5, 6)), rng.random((5, 6)) > 0.5
    each = [refine(np.moveaxis(image, 0, -1), given, channel_axis=-1) for image in images]
    labels = refine(images, given, channel_axis=1)
    assert labels.dtype == bool
    np.testing.assert_array_equal(labels, each)


def test_threads_change_nothing(threads):
    image = skimage.data.astronaut()[::2, ::2]
    results = []
    for count in 1, 3:
        threads(count)
        results.append(refine(image, image[..., 1] // 16, channel_axis=-1))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("divided", [False, True])
def test_every_device_settles_and_repeats_itself(backend, monkeypatch, divided):
    # With few parts, most moves are left to the device.
    monkeypatch.setattr("gpuweyl.approximation.refinement_parts._PARTS", 12)
    monkeypatch.setattr("gpuweyl._kernels.reclassification.launch._POINTS_PER_WARP", 20)
    rng = np.random.default_rng(4)
    image = rng.integers(0, 256, (150, 3), np.uint8)[rng.integers(0, 150, (12, 13))]
    given = rng.integers(0, 4, (12, 13), np.int32) if divided else image[..., 0] % 4
    first, second = (
        backend.get(refine(backend.put(image), backend.put(given), channel_axis=-1)) for _ in "12"
    )
    assert_settled(image, given, first)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("image", "labels", "kind", "message"),
    [
        (np.ones((2, 5)), np.eye(2, 5) / 2, ValueError, r"labels has 0.5 at \(0, 0\)"),
        (np.ones((2, 5)), np.full((2, 5), np.inf), ValueError, "labels has inf"),
        (np.ones((2, 5)), None, TypeError, "labels is None"),
        (np.ones((2, 5)), np.ones((5, 2), int), ValueError, r"labels has shape \(5, 2\)"),
        (np.ones((2, 5)), 1, ValueError, r"labels has shape \(\)"),
        (np.ones((2, 5, 3)), np.ones((2, 5), int), ValueError, "channel_axis"),
        (np.ones((2, 5, 5)), np.ones((3, 5, 5), int), ValueError, "do not broadcast"),
        (np.full((2, 5), np.nan), np.ones((2, 5), int), ValueError, "image has nan"),
    ],
)
def test_bad_input(image, labels, kind, message):
    with pytest.raises(kind, match=message):
        refine(image, labels)
