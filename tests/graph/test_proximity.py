import itertools

import numpy as np
import pytest
import scipy.sparse.csgraph
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

from gpuweyl import graph
from tests.graph import definitions
from tests.graph.definitions import ALL, COPIES, ROUNDED, SCATTERED, TIED, checked

CHAIN = (
    graph.minimum_spanning_tree,
    graph.relative_neighborhood_graph,
    graph.gabriel_graph,
    graph.delaunay_graph,
)


@pytest.mark.parametrize("name", ALL)
def test_each_graph_holds_the_one_before(name):
    patterns = [checked(build(ALL[name]))[0] for build in (lambda x: graph.knn_graph(x, 1), *CHAIN)]
    for inner, outer in itertools.pairwise(patterns):
        assert outer[inner].all()


@pytest.mark.parametrize("name", SCATTERED | TIED)
def test_empty_regions_match_their_definitions(name):
    for build, ball in (graph.relative_neighborhood_graph, False), (graph.gabriel_graph, True):
        assert_array_equal(checked(build(ALL[name]))[0], definitions.empty_regions(ALL[name], ball))


@pytest.mark.parametrize("name", ALL)
def test_spanning_tree_is_minimal(name):
    points = ALL[name]
    pattern, weights = checked(graph.minimum_spanning_tree(points, weight="distance"))
    lengths, reached, expected = definitions.distances(points), np.arange(len(points)) == 0, []
    while not reached.all():  # Prim
        exits = np.where(reached, np.inf, lengths[reached].min(axis=0))
        expected.append(exits.min())
        reached[exits.argmin()] = True
    assert_allclose(np.sort(weights[np.triu(pattern)]), np.sort(expected))
    assert scipy.sparse.csgraph.connected_components(pattern)[0] == 1


@pytest.mark.parametrize("count", [3, 4, 5, 6, 7, 24])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_delaunay_edges_are_those_of_empty_spheres(count, dimensions):
    points = np.random.default_rng(count).random((count, dimensions))
    size, squares = min(dimensions + 1, count), (points**2).sum(axis=1)
    expected = np.zeros((count, count), bool)
    lifted = np.column_stack([points, np.ones(count)])
    simplices = np.array(list(itertools.combinations(range(count), size)))
    planes = np.linalg.pinv(lifted[simplices]) @ squares[simplices, None]
    for corners in simplices[(squares >= (lifted @ planes)[..., 0] - 1e-9).all(axis=1)]:
        expected[np.ix_(corners, corners)] = True
    assert_array_equal(
        checked(graph.delaunay_graph(points))[0], expected & ~np.eye(count, dtype=bool)
    )


def test_delaunay_agrees_with_qhull_even_beside_an_outlier():
    points = np.random.default_rng(0).random((3001, 2))
    starts, others = scipy.spatial.Delaunay(points).vertex_neighbor_vertices
    expected = scipy.sparse.csr_array((np.ones(len(others)), others, starts))
    assert (graph.delaunay_graph(points, weight="connectivity") != expected).nnz == 0
    beside = graph.delaunay_graph(np.vstack([points, [1e14, 1e14]]), weight="connectivity")
    assert (beside[:-1, :-1] != expected).nnz == 0


@pytest.mark.parametrize("scale", [1, 0.1])
def test_a_grid_has_its_sides_and_one_diagonal_for_each_cell(scale):
    points = TIED["grid"] * scale + 1000
    lengths = definitions.distances(TIED["grid"])
    for build in CHAIN[1:3]:
        assert_array_equal(checked(build(points))[0], lengths == 1)
    pattern, _ = checked(graph.delaunay_graph(points))
    assert pattern.sum() == (lengths == 1).sum() + 2 * 8 * 10
    assert lengths[pattern].max() == np.sqrt(2)


def test_rounding_breaks_no_lattice():
    for name in "turned grid", "hexagons":
        sides = np.isclose(definitions.distances(ROUNDED[name]), 1)
        for build in CHAIN[1:3]:
            assert_array_equal(checked(build(ROUNDED[name]))[0], sides)


@pytest.mark.parametrize("build", CHAIN)
def test_a_line_is_a_path(kernel_backend, build):
    steps = np.random.default_rng(0).permutation(50)
    points = steps[:, None] * np.array([0.1, 0.7, -0.3]) + 1e6
    pattern, _ = checked(kernel_backend.get_matrix(build(kernel_backend.put(points))))
    assert_array_equal(pattern, np.abs(steps[:, None] - steps) == 1)


@pytest.mark.parametrize("build", CHAIN)
def test_copies_hang_on_their_first_occurrence(build):
    pattern, weights = checked(build(COPIES["all the same"]))
    assert pattern.sum() == 2 * 36
    assert (weights[0, 1:] == 1).all()


@pytest.mark.parametrize("levels", [2, 1000])
def test_empty_regions_in_nine_dimensions(levels):
    points = np.unique(np.random.default_rng(0).integers(0, levels, (70, 9)), axis=0) * 1.0
    for build, ball in (graph.relative_neighborhood_graph, False), (graph.gabriel_graph, True):
        assert_array_equal(checked(build(points))[0], definitions.empty_regions(points, ball))


def test_many_dimensions_refuse_only_the_triangulation():
    points = np.random.default_rng(0).random((60, 30))
    pattern, _ = checked(graph.relative_neighborhood_graph(points))
    assert_array_equal(pattern, definitions.empty_regions(points, ball=False))
    with pytest.raises(ValueError, match="span 30 dimensions"):
        graph.delaunay_graph(points)
