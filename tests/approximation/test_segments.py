import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from skimage import data

from gpuweyl._kernels.regions.graph import Graph
from gpuweyl._kernels.regions.greedy import Rule, merged
from gpuweyl.approximation import segments

RULES = {"mumford-shah": Rule(), "flsa": Rule(1.0), "additive": Rule(0.0, 0.05)}


def faces(shape):
    index = np.arange(np.prod(shape)).reshape(shape)
    lines = [np.moveaxis(index, axis, 0) for axis in range(len(shape))]
    return np.concatenate([[line[:-1].ravel(), line[1:].ravel()] for line in lines], axis=1)


def means_of(pixels, labels):
    sizes = np.bincount(labels)
    sums = np.stack([np.bincount(labels, channel) for channel in pixels.T], axis=1)
    return sizes, sums / np.maximum(sizes, 1)[:, None]


def error_of(pixels, labels):
    return np.sum((pixels - means_of(pixels, labels)[1][labels]) ** 2)


def all_costs(pixels, touching, labels, criterion, weight=0.05):
    """Every pair of adjacent segments and its cost, from nothing but the labels."""
    ones, others = labels.take(touching)
    ends = np.minimum(ones, others), np.maximum(ones, others)
    keys = (ends[0] * len(labels) + ends[1])[ends[0] != ends[1]]
    keys, lengths = np.unique(keys, return_counts=True)
    a, b = np.divmod(keys, len(labels))
    sizes, means = means_of(pixels, labels)
    rise = sum((row.take(a) - row.take(b)) ** 2 for row in means.T) / (1 / sizes[a] + 1 / sizes[b])
    costs = {"mumford-shah": rise, "flsa": rise / lengths, "additive": rise - weight * lengths}
    return a, b, costs[criterion]


def check_every_count(image, result, shape):
    pixels, touching = image.reshape(np.prod(shape), -1).astype(float), faces(shape)
    assert len(result) == len(pixels)
    assert np.all(np.diff(result.errors) <= 0)
    for count in range(1, len(pixels) + 1):
        labels = result.labels(count).ravel()
        inner = touching[:, labels[touching[0]] == labels[touching[1]]]
        links = sparse.coo_array((np.ones(inner.shape[1]), inner), shape=(len(pixels),) * 2)
        assert csgraph.connected_components(links, directed=False)[0] == count
        assert np.array_equal(np.unique(labels), np.arange(count))
        assert result.errors[count - 1] == pytest.approx(error_of(pixels, labels), 1e-9, 1e-12)


@pytest.mark.parametrize("criterion", RULES)
@pytest.mark.parametrize("shape", [(40,), (9, 11), (1, 7), (4, 5, 3)])
def test_merges_follow_the_naive_greedy_order(criterion, shape):
    image = np.random.default_rng(0).random((*shape, 2))
    options = {"boundary_weight": 0.05} if criterion == "additive" else {}
    result = segments(image, criterion=criterion, ndim=len(shape), channel_axis=-1, **options)
    pixels, labels = image.reshape(-1, 2), np.arange(np.prod(shape))
    for count in range(len(labels) - 1, 0, -1):
        a, b, costs = all_costs(pixels, faces(shape), labels, criterion)
        labels[labels == b[costs.argmin()]] = a[costs.argmin()]
        assert len(set(zip(labels, result.labels(count).ravel(), strict=True))) == count
        assert result.errors[count - 1] == pytest.approx(error_of(pixels, labels))


def crowded(kind):
    """Large regions with over a hundred small neighbours."""
    rng = np.random.default_rng(1)
    image = np.zeros((28, 32, 2))
    if kind == "dots":
        image[:, 22:] = 0.3
        image[::2, ::2] += rng.normal(size=(14, 16, 2))
    elif kind == "salt":
        image[rng.random((28, 32)) < 0.25] = 1
    elif kind == "grains":
        image += 0.01 * rng.normal(size=image.shape)
        grains = rng.random((28, 32)) < 0.3
        image[grains] += rng.choice([-1, 1], (grains.sum(), 2))
    else:
        image[np.indices((28, 32)).sum(axis=0) % 2 == 0] = 1
    return image


@pytest.mark.parametrize("criterion", RULES)
@pytest.mark.parametrize("kind", ["dots", "salt", "grains", "chequers"])
def test_each_merge_is_a_cheapest_one_in_a_crowd(criterion, kind):
    image = crowded(kind)
    shape, pixels = image.shape[:2], image.reshape(-1, 2)
    touching, labels = faces(shape), np.arange(len(pixels))
    pairs = merged(Graph.of_pixels(pixels, shape), RULES[criterion]).pairs
    assert len(pairs) == len(pixels) - 1
    for kept, gone in pairs:
        a, b, costs = all_costs(pixels, touching, labels, criterion)
        (cost,) = costs[(a == min(kept, gone)) & (b == max(kept, gone))]
        assert cost <= costs.min() + 1e-11
        labels[labels == gone] = kept
        touching = touching.compress(np.not_equal(*labels.take(touching)), axis=1)


@pytest.mark.parametrize(
    ("criterion", "shape", "levels"),
    [
        ("mumford-shah", (18, 20), 256),
        ("mumford-shah", (12, 12), 3),
        ("flsa", (5, 6, 7), 256),
        ("additive", (120,), 256),
    ],
)
def test_refined_segments_are_connected_and_no_worse_at_every_count(criterion, shape, levels):
    image = np.random.default_rng(2).integers(0, levels, shape)
    options = {"criterion": criterion, "ndim": len(shape)}
    plain, result = segments(image, **options), segments(image, refine=True, **options)
    check_every_count(image, result, shape)
    assert np.all(result.errors <= plain.errors)
    assert np.any(result.errors < 0.99 * plain.errors)


def test_refining_lowers_the_error_of_a_photograph():
    image = data.astronaut()[::5, ::5]
    plain, result = (segments(image, refine=flag, channel_axis=-1) for flag in (False, True))
    assert np.all(result.errors <= plain.errors)
    assert np.all(np.diff(result.errors) <= 0)
    for count in (7, 10, 100, 333, 1000):
        labels = result.labels(count)
        assert result.errors[count - 1] < 0.98 * plain.errors[count - 1]
        assert result.errors[count - 1] == pytest.approx(np.sum((image - result.image(count)) ** 2))
        assert [ndimage.label(labels == label)[1] for label in range(count)] == [1] * count


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("criterion", RULES)
@pytest.mark.parametrize("image", [np.full((1, 1), 7), np.full((4, 5), 0.1), np.eye(5, dtype=bool)])
def test_degenerate_images(image, criterion, refine):
    check_every_count(image, segments(image, criterion=criterion, refine=refine), image.shape)


@pytest.mark.parametrize("criterion", RULES)
def test_offset_and_scale_change_nothing(criterion):
    image = np.random.default_rng(3).integers(0, 10**6, (8, 9))
    expected = segments(image, criterion=criterion)
    for other, gain in (image + 2**62, 1), (image * 2.0**400, 2.0**800), (image * 2.0**-900, 0):
        result = segments(other, criterion=criterion)
        np.testing.assert_allclose(result.errors, expected.errors * gain)
        np.testing.assert_array_equal(result.labels(6), expected.labels(6))


def test_flat_segments_keep_their_values_beside_a_far_one(kernel_backend):
    image = np.repeat([[-3e38, 0.1, 1e15 + 0.25]], 37, axis=0)
    result = segments(kernel_backend.put(image))
    np.testing.assert_array_equal(kernel_backend.get(result.image(3)), image)


def test_result_outlives_the_image():
    image = np.arange(12.0).reshape(3, 4)
    result = segments(image)
    image[:] = 0
    assert np.all(result.image(1) == 5.5)


@pytest.mark.parametrize("refine", [False, True])
def test_results_stay_on_the_device(backend, refine):
    image = np.random.default_rng(4).integers(0, 256, (3, 8, 9), np.uint8)
    moved = backend.put(image)
    expected, result = (segments(x, refine=refine, channel_axis=0) for x in (image, moved))
    for read in (lambda r: r.errors, lambda r: r.labels(5), lambda r: r.image(5)):
        np.testing.assert_array_equal(backend.get(read(result)), read(expected))


@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        (np.eye(3), {"criterion": "ward"}, ValueError, "criterion is 'ward'"),
        (np.eye(3), {"refine": "yes"}, TypeError, "refine is 'yes'"),
        (np.eye(3), {"boundary_weight": 1}, ValueError, "criterion='additive'"),
        (np.eye(3), {"criterion": "additive", "boundary_weight": -1}, ValueError, "weight is -1"),
        (np.eye(3) * 1e200, {}, ValueError, "scale or clip it"),
        (np.full((2, 2), np.nan), {}, ValueError, "image has nan"),
        (np.zeros((5, 5, 3)), {}, ValueError, "channel_axis"),
        (np.zeros((0, 5)), {}, ValueError, "at least one pixel"),
    ],
)
def test_bad_input(image, options, error, message):
    with pytest.raises(error, match=message):
        segments(image, **options)
