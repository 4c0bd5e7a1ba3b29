"""Cuts, clusterings and objects beside scikit-learn and SciPy."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy import ndimage
from sklearn import manifold
from sklearn.cluster import HDBSCAN, spectral_clustering
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

import gpuweyl as gw
from benchmarks.cuts import ncut, put_matrix
from benchmarks.drawings import counts, mixture
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, picture
from benchmarks.survey._table import Job
from benchmarks.survey.graphs import delaunay
from gpuweyl import cluster
from gpuweyl._backend.arrays import to_host

NODES, POINTS = counts(200, 1_500, 15_000), counts(200, 4_000, 40_000)
_ARPACK, _LABEL = "scikit-learn, ARPACK", "`ndimage.label`"
_MOST_FOR_HDBSCAN = 5_000  # its time grows nearly with the square


def jobs(bench):
    grouped = partial(cluster.chameleon, n_clusters=2)
    for work, peer, sizes, make, *options in (
        ("`normalized_cut` into 8", _ARPACK, NODES, _k_way),
        ("The same with its graph, 64-D", _ARPACK, counts(200, 500, 5_000), _embeddings),
        ("`normalized_cut` into 8, dense", _ARPACK, counts(100, 450, 1_400), _dense),
        ("`normalized_cut`, recursive", "A recursion of `eigsh`", NODES, _recursive),
        ("`spectral_embedding`, 3-D points", _ARPACK, counts(200, 700, 7_000), _embedding),
        ("`eigenpairs`, 10", "`eigsh`, inverted", NODES, _pairs),
        ("`chameleon`", "HDBSCAN", POINTS, _moons, grouped),
        ("`shared_nearest_neighbors`", "HDBSCAN", NODES, _moons, cluster.shared_nearest_neighbors),
        ("`reduced_delaunay`", "SciPy's `Delaunay`", POINTS, _reduced),
        ("`extract_objects`, `max_gap=0`", _LABEL, SHAPES, _objects, {"max_gap": 0}),
        ("`extract_objects`", f"{_LABEL}, which links nothing", SHAPES, _objects, {}),
        ("`extract_objects`, Delaunay", "The same", SHAPES, _objects, {"method": "delaunay"}),
    ):
        yield Job(work, peer, sizes, partial(make, bench, *options))


def _affinity(count, dimensions=2):
    return gw.graph.knn_graph(mixture(dimensions, count))


def _spectral(affinity):
    with warnings.catch_warnings(action="ignore"):  # of graphs that are not connected
        return spectral_clustering(affinity, n_clusters=8, random_state=0)


def _no_worse(affinity):
    def check(cuts, theirs):
        assert cuts.n_clusters == 8
        assert ncut(affinity, cuts.labels) <= 1.05 * ncut(affinity, theirs) + 1e-9

    return check


def _k_way(bench, count):
    affinity = _affinity(count)
    ours = partial(cluster.normalized_cut, put_matrix(bench, affinity), n_clusters=8)
    return Trial(ours, partial(_spectral, affinity), _no_worse(affinity))


def _embeddings(bench, count):
    resident = bench.put(points := mixture(64, count, spread=0.6))

    def ours():
        graph = gw.graph.knn_graph(resident, weight="connectivity")
        return cluster.normalized_cut(graph, n_clusters=8)

    def graph():
        return (directed := kneighbors_graph(points, 10, n_jobs=bench.threads)).maximum(directed.T)

    peer = (lambda: _spectral(graph())) if count <= 500 else None  # its factors fill in
    truth = np.arange(count) % 8

    def check(cuts, theirs):
        _no_worse(graph())(cuts, truth if theirs is None else theirs)

    return Trial(ours, peer, check)


def _dense(bench, count):
    weights = rbf_kernel(mixture(2, count), gamma=2)
    np.fill_diagonal(weights, 0)
    ours = partial(cluster.normalized_cut, bench.put(weights), n_clusters=8)
    return Trial(ours, partial(_spectral, weights), _no_worse(scipy.sparse.coo_array(weights)))


def _least_pairs(affinity, count):
    degrees = scipy.sparse.diags_array(affinity.sum(axis=1))
    start = np.random.default_rng(0).random(affinity.shape[0])
    values, vectors = scipy.sparse.linalg.eigsh(degrees - affinity, count, degrees, -1e-6, v0=start)
    return np.sort(values), vectors[:, np.argsort(values)]


def _parts(affinity, max_ncut):
    """How many are left by Shi and Malik's recursion."""
    if affinity.shape[0] < 4:
        return 1
    order = np.argsort(_least_pairs(affinity, 2)[1][:, 1])
    affinity = affinity[order][:, order]
    degrees = affinity.sum(axis=1)
    cuts = np.cumsum(degrees - 2 * scipy.sparse.tril(affinity).sum(axis=1))[:-1]
    volumes = np.cumsum(degrees)[:-1]
    ncuts = cuts / volumes + cuts / (degrees.sum() - volumes)
    if ncuts.min() > max_ncut:
        return 1
    at = ncuts.argmin() + 1
    return _parts(affinity[:at, :at], max_ncut) + _parts(affinity[at:, at:], max_ncut)


def _recursive(bench, count):
    affinity = _affinity(count)

    def check(cuts, theirs):
        assert 0.8 < cuts.n_clusters / theirs < 1.25

    ours = partial(cluster.normalized_cut, put_matrix(bench, affinity), max_ncut=0.03)
    return Trial(ours, partial(_parts, affinity, 0.03), check)


def _embedding(bench, count):
    affinity = _affinity(count, 3)

    def check(ours, theirs):
        ours, degrees = to_host(ours), affinity.sum(axis=1)[:, None]
        np.testing.assert_allclose(
            *(
                np.sum(y * (affinity @ y))
                for y in (ours, theirs / np.sqrt((degrees * theirs**2).sum(0)))
            )
        )

    ours = partial(cluster.spectral_embedding, put_matrix(bench, affinity), 4)
    peer = partial(manifold.spectral_embedding, affinity, n_components=4, random_state=0)
    return Trial(ours, peer, check)


def _pairs(bench, count):
    affinity = _affinity(count)

    def check(ours, theirs):
        np.testing.assert_allclose(to_host(ours.values), theirs[0], atol=1e-10)

    ours = partial(cluster.eigenpairs, put_matrix(bench, affinity), 10)
    return Trial(ours, partial(_least_pairs, affinity, 10), check)


def _moons(bench, method, count):
    points, truth = make_moons(count, noise=0.06, random_state=1)

    def check(ours, _):
        assert adjusted_rand_score(truth, to_host(ours.labels)) > 0.9

    peer = partial(HDBSCAN(copy=True).fit_predict, points) if count <= _MOST_FOR_HDBSCAN else None
    return Trial(partial(method, bench.put(points)), peer, check)


def _reduced(bench, count):
    points = mixture(2, count)

    def peer():
        graph = delaunay(points)
        closest, edges = np.minimum.reduceat(graph.data, graph.indptr[:-1]), graph.tocoo()
        graph.data = edges.data <= 2 * np.sqrt(closest[edges.row] * closest[edges.col])
        graph.eliminate_zeros()
        return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]

    def check(ours, theirs):
        np.testing.assert_array_equal(to_host(ours.labels), theirs)

    return Trial(partial(cluster.reduced_delaunay, bench.put(points), threshold=2), peer, check)


def _objects(bench, options, shape):
    image = picture(shape) > 150

    def check(ours, theirs):
        """Objects are unions of pieces, and with no gap the pieces themselves."""
        (pieces, count), ours = theirs, to_host(ours)
        objects = np.zeros(count + 1, int)
        objects[pieces] = ours
        np.testing.assert_array_equal(objects[pieces], ours)
        fewest = ndimage.label(ndimage.maximum_filter(image, 13))[1]
        assert ours.max() == count if "max_gap" in options else fewest <= ours.max() < count

    ours = partial(gw.extract_objects, bench.put(image), **options)
    return Trial(ours, partial(ndimage.label, image, np.ones((3, 3))), check)
