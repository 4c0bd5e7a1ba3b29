import statistics

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from benchmarks import point_sets
from gpuweyl.cluster import shared_nearest_neighbors
from tests.cluster.test_chameleon import agreement


def by_definition(points, k, min_similarity, min_density):
    ranks = cdist(points, points).argsort().argsort()
    near = ((ranks > 0) & (ranks <= k)).astype(int)
    shared = (near @ near.T) * near * near.T
    strong = shared >= min_similarity * np.median(shared[shared > 0])
    densities, groups = shared.sum(axis=1), connected_components(strong)[1]
    usual = [statistics.median_low(densities[groups == group]) for group in groups]
    dense = densities >= min_density * np.minimum(usual, np.median(densities))
    labels = connected_components(strong & dense & dense[:, None])[1]
    labels[np.bincount(labels)[labels] < k / 2] = -1
    for _ in range(2):
        links = shared * (labels >= 0)
        labels = np.where((labels < 0) & links.any(axis=1), labels[links.argmax(axis=1)], labels)
    return labels


def test_follows_the_definition(kernel_backend):
    points = np.random.default_rng(0).standard_t(2, (150, 2))
    expected = by_definition(points, 10, 0.9, 1.1)
    assert len(set(expected)) > 3
    for _ in range(2):
        result = shared_nearest_neighbors(
            kernel_backend.put(points), k=10, min_similarity=0.9, min_density=1.1
        )
        labels = kernel_backend.get(result.labels)
        np.testing.assert_array_equal(labels < 0, expected < 0)
        np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)
        assert result.n_clusters == labels.max() + 1


@pytest.mark.parametrize("name", ["unbalanced", "linked_rings", "face", "blobs_and_outliers"])
def test_defaults_find_the_count_and_the_noise(name):
    points, truth = point_sets.draw(getattr(point_sets, name), seed=20)
    result = shared_nearest_neighbors(points)
    assert result.n_clusters == truth.max()
    assert agreement(truth, result.labels) > 0.95
    assert np.all(result.labels[truth == 0] == -1)


@pytest.mark.parametrize("seed", range(4))
def test_chance_does_not_break_a_curve(seed):
    angles = np.linspace(0, np.pi, 250)
    moon = np.c_[np.cos(angles), np.sin(angles)]
    points = np.vstack([moon, (1, 0.5) - moon]) + np.random.default_rng(seed).normal(
        0, 0.05, (500, 2)
    )
    result = shared_nearest_neighbors(points)
    assert result.n_clusters == 2
    assert agreement(np.repeat([1, 2], 250), result.labels) > 0.98


@pytest.mark.parametrize(
    "points",
    [
        np.empty((0, 2)),
        [[1, 2]],
        [[1, 2], [3, 4]],
        np.eye(3),
        np.ones((50, 2)),
        np.arange(200)[:, None] * [1, 2],
        np.argwhere(np.ones((40, 40))),
        np.random.default_rng(1).random((500, 2)),
    ],
)
def test_one_object_stays_whole(points):
    result = shared_nearest_neighbors(points)
    assert result.n_clusters == min(len(points), 1)
    np.testing.assert_array_equal(result.labels, np.zeros(len(points)))


@pytest.mark.parametrize("count", [90, 150, 240, 400])
def test_small_blobs_stay_whole(count):
    truth = np.arange(count) % 3
    for seed in range(5):
        points = np.random.default_rng(seed).random((count, 2)) + 4 * truth[:, None]
        np.testing.assert_array_equal(shared_nearest_neighbors(points).labels, truth)


def test_copies_share_a_label():
    points, _ = point_sets.draw(point_sets.compound)
    np.testing.assert_array_equal(
        shared_nearest_neighbors(np.repeat(points, 30, axis=0)).labels,
        np.repeat(shared_nearest_neighbors(points).labels, 30),
    )


@pytest.mark.parametrize("option", [{"k": 1}, {"min_similarity": -1}, {"min_density": np.nan}])
def test_bad_options(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} is"):
        shared_nearest_neighbors(np.eye(5), **option)
