import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuweyl import graph
from gpuweyl.graph.neighbors import nearest
from gpuweyl.graph.points import as_points
from tests.graph import definitions
from tests.graph.definitions import ALL, COPIES, SCATTERED, TIED, checked


@pytest.mark.parametrize("k", [1, 10, 200])
def test_nearest_are_exact_with_ties_to_the_lower_index(kernel_backend, k):
    for points in (SCATTERED | TIED | COPIES).values():
        found = nearest(*as_points(kernel_backend.put(points)), k)
        indices, lengths = map(kernel_backend.get, found)
        assert_array_equal(indices, definitions.nearest(points, k))
        assert_allclose(lengths, np.take_along_axis(definitions.distances(points), indices, 1))


@pytest.mark.parametrize(("k", "mutual"), [(3, False), (10, True), (50, False)])
def test_knn_graph(kernel_backend, k, mutual):
    for points in (SCATTERED | TIED).values():
        matrix = graph.knn_graph(kernel_backend.put(points), k, mutual=mutual)
        pattern, weights = checked(kernel_backend.get_matrix(matrix))
        chosen = definitions.chosen(points, k)
        assert_array_equal(pattern, chosen & chosen.T if mutual else chosen | chosen.T)
        stretches = definitions.distances(points) / definitions.scales(points)[:, None]
        one_sided = np.exp(-np.minimum(stretches**2, 25)) / 50 * (chosen & ~chosen.T)
        both = definitions.local_similarity(points) * (chosen & chosen.T)
        assert_allclose(weights, both if mutual else both + one_sided + one_sided.T)


@pytest.mark.parametrize("radius", [0, 0.3, math.sqrt(2), math.sqrt(3), math.inf])
def test_radius_graph_includes_its_radius(kernel_backend, radius):
    for points in SCATTERED["plane"], TIED["cubes"], COPIES["copies"]:
        matrix = graph.radius_graph(kernel_backend.put(points), radius, weight="distance")
        pattern, weights = checked(kernel_backend.get_matrix(matrix))
        lengths = definitions.distances(points)
        assert_array_equal(pattern, lengths <= min(radius, 1e300))
        assert_allclose(weights[pattern], lengths[pattern])


@pytest.mark.parametrize(("radius", "reach"), [(None, 0.2), (0.1, 0.1), (math.inf, 9)])
def test_gaussian_affinity_with_sigma(radius, reach):
    points = np.random.default_rng(1).random((600, 2))  # full rows are sorted by transposing
    lengths = definitions.distances(points)
    _, weights = checked(graph.gaussian_affinity(points, 0.05, radius=radius))
    assert_allclose(weights, np.exp(-(lengths**2) / (2 * 0.05**2)) * (lengths <= reach))


def test_local_affinity_drops_only_what_is_negligible(kernel_backend):
    for name in "plane", "space", "uneven", "outlier":
        points = SCATTERED[name]
        matrix = graph.gaussian_affinity(kernel_backend.put(points))
        pattern, weights = checked(kernel_backend.get_matrix(matrix))
        full, chosen = definitions.local_similarity(points), definitions.chosen(points, 7)
        needed = (full >= math.exp(-8)) | chosen | chosen.T
        assert pattern[needed].all()
        assert pattern.sum() <= 1.2 * needed.sum()
        assert_allclose(weights, full * pattern)


@pytest.mark.parametrize("mutual", [False, True])
def test_shared_neighbor_graph_counts(kernel_backend, mutual):
    for points in SCATTERED["plane"], SCATTERED["two"], TIED["grid"], COPIES["copies"]:
        matrix = graph.shared_neighbor_graph(kernel_backend.put(points), 5, mutual=mutual)
        pattern, weights = checked(kernel_backend.get_matrix(matrix))
        chosen = definitions.chosen(points, 5).astype(int)
        expected = chosen @ chosen.T * (chosen & chosen.T if mutual else chosen | chosen.T)
        assert_array_equal(weights, expected)
        assert_array_equal(pattern, expected > 0)


POINT_GRAPHS = [getattr(graph, name) for name in graph.__all__ if name[:3] not in ("ima", "rad")]


@pytest.mark.parametrize("build", POINT_GRAPHS)
def test_similarities_are_positive_and_ignore_the_unit(build):
    for points in ALL.values():
        pattern, weights = checked(build(points))
        assert (weights[pattern] > 0).all()
    for unit in 2.0**-800, 2.0**800:
        points = SCATTERED["plane"]
        assert_array_equal(build(points * unit).toarray(), build(points).toarray())


@pytest.mark.parametrize("build", POINT_GRAPHS)
@pytest.mark.parametrize("count", [0, 1])
def test_too_few_points_have_no_edges(kernel_backend, build, count):
    matrix = kernel_backend.get_matrix(build(kernel_backend.put(np.zeros((count, 2)))))
    assert (matrix.shape, matrix.nnz) == ((count, count), 0)


def test_graphs_do_not_depend_on_the_memory_to_spare(kernel_backend, spare_memory):
    image = np.random.default_rng(4).random((9, 13))
    calls = [(graph.image_graph, image), (graph.shared_neighbor_graph, SCATTERED["plane"])]
    for points in SCATTERED["uneven"], np.random.default_rng(4).random((50, 8)):
        calls += [(graph.knn_graph, points), (graph.gaussian_affinity, points)]

    def built():
        matrices = (build(kernel_backend.put(given)) for build, given in calls)
        return [checked(kernel_backend.get_matrix(matrix))[1] for matrix in matrices]

    whole = built()
    spare_memory(20_000)
    for expected, found in zip(whole, built(), strict=True):
        assert_array_equal(found, expected)


def test_many_blocks_and_threads_agree_with_scipy(threads):
    from scipy.spatial import KDTree

    points = np.random.default_rng(2).random((20_000, 2))
    threads(3)
    matrix, tree = graph.knn_graph(points, 4, weight="connectivity").tocoo(), KDTree(points)
    pairs = np.stack(
        np.broadcast_arrays(np.arange(20_000)[:, None], tree.query(points, 5)[1][:, 1:])
    )
    expected = np.union1d(pairs[0] * 20_000 + pairs[1], pairs[1] * 20_000 + pairs[0])
    assert_array_equal(matrix.row * 20_000 + matrix.col, expected)
    near = graph.radius_graph(points, 0.01)
    assert near.nnz == tree.count_neighbors(tree, 0.01) - 20_000
    assert (near != near.T).nnz == 0


@pytest.mark.parametrize("dimensions", [1, 8])
@pytest.mark.parametrize("options", [{"sigma": 1, "radius": math.inf}, {"sigma": 10}])
def test_a_graph_too_large_for_memory_is_refused(options, dimensions):
    points = np.random.default_rng(3).random((100_000, dimensions))
    with pytest.raises(MemoryError, match=r"sparse graph.*knn_graph"):
        graph.gaussian_affinity(points, **options)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([1, 2, 3], {}, r"points has shape \(3,\)"),
        ([[0, np.nan]], {}, r"points has nan at \(0, 1\)"),
        ([[0], [1e308]], {}, "scale it down"),
        ([[0]], {"k": 0}, "k is 0"),
        ([[0]], {"sigma": -1}, "sigma is -1"),
        ([[0]], {"weight": "cost"}, "weight is 'cost'"),
        ([[0]], {"weight": "distance", "sigma": 1}, "leave sigma out"),
    ],
)
def test_bad_input(points, options, message):
    with pytest.raises(ValueError, match=message):
        graph.knn_graph(points, **options)
