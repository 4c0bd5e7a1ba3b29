import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuweyl import graph
from gpuweyl._backend.arrays import HOST
from gpuweyl._kernels.neighbors import host_pairs, scan
from gpuweyl._kernels.neighbors.scan import Scan, searcher
from gpuweyl._kernels.neighbors.tree import Tree
from gpuweyl.graph import neighbors
from gpuweyl.graph.points import as_points
from tests.graph import definitions
from tests.graph.definitions import checked

_rng = np.random.default_rng(0)
_cloud = _rng.normal(size=(301, 24))
HARD = {
    "cloud": _cloud,
    "offset": _cloud[:150] + 1e9,
    "far clusters": _cloud[:150] + 1e5 * _rng.normal(size=(3, 24))[np.arange(150) % 3],
    "outlier": np.vstack([_cloud[:140], _cloud[-1] * 1e30]),
    "bits": _rng.integers(0, 2, (200, 7)) * 1.0,
    "tiny": _cloud[:40] * 1e-120,
    "two": _cloud[:2],
}


@pytest.fixture
def search_by(monkeypatch):
    def force(make):
        for module in neighbors, host_pairs:
            monkeypatch.setattr(module, "searcher", make)

    return force


def scanning(dtype):
    return lambda place, points, k=1, **_: Scan(place, points, dtype, k)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 30])
def test_a_scan_is_exact_however_blunt_its_bounds(search_by, dtype, k):
    search_by(scanning(dtype))
    for points in HARD.values():
        found, lengths = neighbors.nearest(*as_points(points), k)
        assert_array_equal(found, definitions.nearest(points, k))
        distances = definitions.distances(points)
        assert_allclose(lengths, np.take_along_axis(distances, found, 1))
        pattern, _ = checked(graph.radius_graph(points, radius := lengths[0, -1]))
        assert_array_equal(pattern, distances <= radius)


@pytest.mark.parametrize(
    "build",
    [
        graph.knn_graph,
        graph.gaussian_affinity,
        graph.shared_neighbor_graph,
        graph.minimum_spanning_tree,
    ],
)
def test_scan_and_tree_give_the_same_bits(search_by, threads, spare_memory, build):
    search_by(lambda place, points, *_, **__: Tree(place, points))
    expected = [checked(build(points)) for points in HARD.values()]
    search_by(scanning(np.float32))
    threads(2)
    spare_memory(500_000)
    assert_array_equal(
        np.concatenate([checked(build(points)) for points in HARD.values()], axis=None),
        np.concatenate(expected, axis=None),
    )


def test_a_scan_on_cuda(cuda, monkeypatch):
    monkeypatch.setattr(scan, "_TRIFLE", 0)
    points = _cloud[:150]
    place, resident = as_points(cuda.put(points))
    assert isinstance(searcher(place, resident, 5), Scan)
    found, _ = neighbors.nearest(place, resident, 5)
    assert_array_equal(cuda.get(found), definitions.nearest(points, 5))
    for radius in 0.1, 5:
        pattern, _ = checked(cuda.get_matrix(graph.radius_graph(resident, radius)))
        assert_array_equal(pattern, definitions.distances(points) <= radius)


def test_the_tree_is_kept_where_it_prunes_or_the_bounds_do_not():
    cloud = np.random.default_rng(1).normal(size=(4000, 48))
    for points in cloud, cloud + 1e5 * (np.arange(4000) % 2)[:, None]:
        assert isinstance(searcher(HOST, points, 10), Scan)
    blobs = cloud + 5 * cloud[np.arange(4000) % 11]
    for points in cloud[:, :2] @ cloud[:2], cloud[np.arange(4000) % 3], cloud[:, :3], blobs:
        assert isinstance(searcher(HOST, points, 10), Tree)
