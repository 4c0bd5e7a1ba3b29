import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator

from benchmarks import point_sets
from gpuweyl.cluster import eigenpairs, eigensolver, normalized_cut, spectral_embedding
from gpuweyl.graph import knn_graph
from tests.cluster import graphs
from tests.cluster.graphs import clique, gaussian, ncut, path, same_partition
from tests.cluster.test_chameleon import agreement


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _iterate_on_small_graphs(monkeypatch):
    monkeypatch.setattr(eigensolver, "SMALL_FOR_VECTORS", 96)


def assert_eigenpairs(weights, values, vectors):
    assert_allclose(values, graphs.eigenvalues(weights)[: len(values)], rtol=1e-8, atol=1e-12)
    degrees = weights.sum(axis=1)
    masses = np.where(degrees > 0, degrees, degrees.max())[:, None]
    assert_allclose(vectors.T @ (masses * vectors), np.eye(len(values)), atol=1e-7)
    residuals = degrees[:, None] * vectors - weights @ vectors - masses * vectors * values
    assert np.linalg.norm(residuals / np.sqrt(masses), axis=0).max() < 1e-5


@pytest.mark.parametrize("count", [2, 9])
@pytest.mark.parametrize("family", graphs.FAMILIES)
def test_eigenpairs_equal_the_dense_solvers(family, count, rng, monkeypatch):
    weights = graphs.FAMILIES[family](rng)
    for most_dense in 0, 1000:
        monkeypatch.setattr(eigensolver, "SMALL_FOR_VECTORS", most_dense)
        pairs = eigenpairs(scipy.sparse.coo_array(weights), count)
        assert_eigenpairs(weights, pairs.values, pairs.vectors)


def test_an_asymmetry_within_the_tolerance_does_not_stop_a_cut(rng):
    points, truth = graphs.blobs(rng, apart=12)
    weights = gaussian(points, 0.7, 1e-300)
    weights *= 1 + np.triu(rng.uniform(-4e-6, 4e-6, weights.shape))
    assert same_partition(normalized_cut(weights, n_clusters=4).labels, truth)


def test_no_single_move_improves_a_cut(rng):
    weights = gaussian(rng.uniform(0, 5, (60, 2)), 1) + np.diag(rng.random(60))
    cuts = normalized_cut(weights, n_clusters=4)
    for node, label in np.ndindex(60, 4):
        moved = np.where(np.arange(60) == node, label, cuts.labels)
        assert ncut(weights, moved) >= cuts.ncut * (1 - 1e-8)


@pytest.mark.parametrize("family", ["grid", "blobs", "disjoint", "loops"])
def test_a_matrix_free_operator(family, rng):
    weights = graphs.FAMILIES[family](rng)
    operator = aslinearoperator(scipy.sparse.csr_array(weights))
    pairs = eigenpairs(operator, 5)
    assert_eigenpairs(weights, pairs.values, pairs.vectors)
    cuts = normalized_cut(operator)
    assert_allclose(cuts.ncut, ncut(weights, cuts.labels), atol=1e-12)
    assert cuts.n_clusters == normalized_cut(weights).n_clusters


def test_a_symmetric_graph_hides_no_eigenpair():
    corners = np.arange(512)
    cube = (np.bitwise_count(corners ^ corners[:, None]) == 1) * 1.0
    pairs = eigenpairs(cube, 20)
    assert_eigenpairs(cube, pairs.values, pairs.vectors)


@pytest.mark.parametrize(
    ("part", "count", "weight"), [(graphs.star(40), 10, 1), (clique(3), 90, 1e-300)]
)
def test_repeated_eigenvalues_have_orthogonal_vectors(part, count, weight):
    weights = np.kron(np.eye(count), part)
    weights += weight * path(len(weights)) * np.kron(path(count), np.ones_like(part))
    pairs = eigenpairs(weights, 20)
    assert_eigenpairs(weights, pairs.values, pairs.vectors)


@pytest.mark.parametrize("petal", [clique(4), [[9]]])
def test_crumbs_are_not_cut_one_by_one(petal):
    weights = scipy.sparse.block_diag([scipy.sparse.coo_array([[50_000]]), *[petal] * 1000]).tolil()
    weights[0, 1 :: len(petal)] = weights[1 :: len(petal), 0] = 1e-3
    cuts = normalized_cut(weights)
    assert_array_equal(cuts.labels[1:], np.repeat(np.arange(1, 1001), len(petal)))
    assert cuts.tree.ncuts[cuts.tree.labels < 0].max() <= 0.01
    assert np.count_nonzero(cuts.tree.labels < 0) < 100


def test_the_default_similarity_follows_thin_spirals():
    turns, truth = np.tile(np.linspace(1, 7.5, 100), 3), np.repeat(range(3), 100)
    points = turns * np.exp(1j * (turns + 2 * np.pi / 3 * truth))
    graph = knn_graph(np.c_[points.real, points.imag])
    assert_array_equal(normalized_cut(graph, n_clusters=3).labels, truth)


def test_scattered_outliers_get_no_cluster():
    points, truth = point_sets.draw(point_sets.blobs_and_outliers)
    assert agreement(truth, normalized_cut(knn_graph(points), n_clusters=4).labels) > 0.95


def test_the_embedding_leaves_the_constant_vector_out():
    embedding = spectral_embedding(path(200), 1)[:, 0]
    assert_allclose(abs(embedding), abs(np.cos(np.linspace(0, np.pi, 200))) / 199**0.5, atol=1e-6)


def test_no_unconverged_answer_is_returned(monkeypatch):
    monkeypatch.setattr(eigensolver, "MOST_STEPS", 2)
    with pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        eigenpairs(path(500), 3)


@pytest.mark.parametrize("count", [2, 3])
def test_small_cuts_are_near_the_exhaustive_optimum(count, rng):
    ratios = []
    for _ in range(6):
        weights = gaussian(rng.uniform(0, 4, (7, 2)), 1)
        cuts = normalized_cut(weights, n_clusters=count)
        assert_allclose(cuts.ncut, ncut(weights, cuts.labels))
        ratios.append(cuts.ncut / graphs.least_ncut(weights, count))
    assert np.median(ratios) == pytest.approx(1)
    assert max(ratios) < 1.1


@pytest.mark.parametrize("split", ["ncut", "zero", "median"])
@pytest.mark.parametrize("size", [9, 60])
def test_each_split_rule_follows_its_definition(split, size, rng):
    weights = gaussian(rng.uniform(0, (6, 2), (size, 2)), 1)
    degrees = np.diag(weights.sum(axis=1))
    y = scipy.linalg.eigh(degrees - weights, degrees)[1][:, 1]
    y *= -np.sign(y[0])
    thresholds = {"ncut": np.sort(y)[1:], "zero": [0], "median": [np.sort(y)[size // 2]]}[split]
    expected = min(ncut(weights, y < threshold) for threshold in thresholds)
    assert_allclose(normalized_cut(weights, split=split).tree.ncuts[0], expected)


def test_the_tree_accounts_for_every_cut(rng):
    points, truth = graphs.blobs(rng, apart=8)
    weights = scipy.linalg.block_diag(gaussian(points, 1), [[0]])
    cuts = normalized_cut(weights)
    assert same_partition(cuts.labels, [*truth, 9])
    tree, leaf = cuts.tree, cuts.tree.labels >= 0
    assert (tree.parents[0], tree.sizes[0], tree.ncuts[0]) == (-1, 401, 0)
    assert (tree.parents < np.arange(len(leaf))).all()
    assert_array_equal(tree.ncuts > 0.01, leaf)
    assert_array_equal(tree.sizes[leaf], np.bincount(cuts.labels)[tree.labels[leaf]])
    below = np.bincount(tree.parents[1:], tree.sizes[1:], len(leaf))
    assert_array_equal(below, tree.sizes * ~leaf)


def test_the_recursion_can_go_down_to_single_nodes():
    assert normalized_cut(path(300), max_ncut=2).n_clusters == 300


def test_components_are_the_first_cuts():
    weights = scipy.linalg.block_diag(clique(4), [[0]], path(6), clique(4), clique(2))
    truth = np.repeat(range(5), [4, 1, 6, 4, 2])
    for options in {}, {"n_clusters": 5}:
        cuts = normalized_cut(weights, **options)
        assert_array_equal(cuts.labels, truth)
        assert cuts.ncut == 0
    assert (normalized_cut(weights, n_clusters=3).ncut, cuts.n_clusters) == (0, 5)
    assert normalized_cut(weights, n_clusters=6).labels[5:11].tolist() == [2, 2, 2, 3, 3, 3]


def test_thousands_of_small_components():
    dumbbell = np.kron([[1, 1e-4], [1e-4, 1]], np.ones((3, 3)))
    weights = scipy.sparse.block_diag([scipy.sparse.coo_array(dumbbell), clique(3), path(3)] * 1000)
    assert_array_equal(normalized_cut(weights).labels, np.arange(12_000) // 3)


@pytest.mark.parametrize("family", graphs.FAMILIES)
def test_k_way_gives_so_many_clusters_and_the_same_twice(family, rng):
    weights = graphs.FAMILIES[family](rng)
    cuts = normalized_cut(weights, n_clusters=6)
    assert cuts.n_clusters == len(set(cuts.labels)) == 6
    assert_allclose(cuts.ncut, ncut(weights, cuts.labels), atol=1e-15)
    assert_array_equal(cuts.labels, normalized_cut(weights, n_clusters=6).labels)


def test_a_far_outlier_joins_its_nearest_cluster(rng):
    points, truth = graphs.blobs(rng, 2, 40, 7)
    weights = gaussian(np.vstack([points, [(-20, 0), (27, 0)]]), 1, 1e-300)
    for options in {}, {"n_clusters": 2}:
        assert same_partition(normalized_cut(weights, **options).labels, [*truth, 0, 1])


@pytest.mark.parametrize("size", [0, 1, 2])
def test_the_smallest_graphs(size):
    cuts = normalized_cut(clique(size))
    assert (cuts.labels.tolist(), cuts.n_clusters, cuts.ncut) == ([0] * size, min(size, 1), 0)
    if size:
        assert normalized_cut(clique(size), n_clusters=size).labels.tolist() == list(range(size))


def test_a_matrix_is_left_as_it_was():
    parts = np.float32([1, 1, 0, 2]), np.int64([1, 1, 2, 0]), np.int64([0, 3, 4, 4])
    matrix = scipy.sparse.csr_matrix(tuple(part.copy() for part in parts), shape=(3, 3))
    assert normalized_cut(matrix).labels.tolist() == [0, 0, 1]
    for found, given in zip((matrix.data, matrix.indices, matrix.indptr), parts, strict=True):
        assert_array_equal(found, given)


def test_threads_change_nothing(threads, rng):
    line = scipy.sparse.diags_array([1.0] * 6, offsets=[-3, -2, -1, 1, 2, 3], shape=(70_000,) * 2)
    found = []
    for count in 1, 3:
        threads(count)
        found.append(normalized_cut(line, n_clusters=2).labels)
    assert_array_equal(*found)
    assert abs(found[0].mean() - 0.5) < 0.01


def test_on_cuda(cuda, rng):
    weights = gaussian(graphs.blobs(rng, each=110, apart=7)[0], 0.8, 1e-7)
    matrix = cuda.put_matrix(weights)
    pairs = eigenpairs(matrix, 3)
    assert_eigenpairs(weights, cuda.get(pairs.values), cuda.get(pairs.vectors))
    for given, options in (matrix, {"n_clusters": 4}), (cuda.put(weights), {}):
        found = cuda.get(normalized_cut(given, **options).labels)
        assert_array_equal(found, normalized_cut(weights, **options).labels)


@pytest.mark.parametrize(
    ("affinity", "options", "message"),
    [
        (path(3) - 2 * np.eye(3, k=2), {}, r"negative weight -2.0 at \(0, 2\)"),
        (path(3) + np.eye(3, k=2), {}, r"not symmetric: it has 1 at \(0, 2\) but 0 at \(2, 0\)"),
        (np.roll(np.eye(4), 1, 0), {}, "not symmetric"),
        (aslinearoperator(np.roll(np.eye(4), 1, 0)), {}, "not symmetric"),
        (aslinearoperator(-path(3)), {}, "negative"),
        (np.diag([1, np.nan]), {}, r"nan at \(1, 1\)"),
        (np.ones((5, 2)), {}, r"shape \(5, 2\).*knn_graph"),
        (path(3), {"n_clusters": 4}, "n_clusters is 4 but the graph has 3 nodes"),
        (path(3), {"n_clusters": 0}, "at least 1"),
        (path(3), {"n_clusters": 2, "split": "zero"}, "steer the recursion"),
        (path(3), {"max_ncut": -1}, "max_ncut is -1"),
        (path(3), {"split": "mean"}, "split is 'mean'"),
    ],
)
def test_bad_input(affinity, options, message):
    with pytest.raises(ValueError, match=message):
        normalized_cut(affinity, **options)
