"""The graphs beside scikit-learn's, and beside what SciPy's triangulation and tree give."""

from functools import partial

import numpy as np
import scipy.sparse
import scipy.spatial
from sklearn.feature_extraction.image import img_to_graph
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from benchmarks.drawings import counts, mixture
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, picture
from benchmarks.survey._table import Job
from gpuweyl import graph

POINTS, FEWER = counts(300, 4_000, 40_000), counts(100, 800, 8_000)


def jobs(bench):
    def job(work, peer, sizes, draw, build, rival, same=_same_edges):
        def make(size):
            given = draw(size)
            return Trial(partial(build, bench.put(given)), partial(rival, given), same)

        return Job(work, peer, sizes, make)

    def nearest(points):
        return kneighbors_graph(points, 10, n_jobs=bench.threads)

    def knn(points):
        return (directed := nearest(points)) + directed.T

    def shared(points):
        directed = nearest(points)
        return (directed @ directed.T).multiply(directed.maximum(directed.T))

    def near(points, radius):
        return radius_neighbors_graph(points, radius, mode="distance", n_jobs=bench.threads)

    def gaussian(points):
        matrix = near(points, 4 * 1.1)
        matrix.data = np.exp(matrix.data**2 / (-2 * 1.1**2))
        return matrix

    learn, plane, space = "scikit-learn", partial(mixture, 2), partial(mixture, 3)
    yield job("`knn_graph`, 2-D", learn, POINTS, plane, graph.knn_graph, knn)
    yield job("`knn_graph`, 64-D", learn, FEWER, partial(mixture, 64), graph.knn_graph, knn)
    build, rival = (partial(f, radius=9) for f in (_with_lengths(graph.radius_graph), near))
    yield job("`radius_graph`, 64-D float32", learn, FEWER, _embeddings, build, rival, _nearly)
    build = partial(graph.gaussian_affinity, sigma=1.1)
    work = "`gaussian_affinity`, 3-D int16 with copies, strided"
    yield job(work, learn, POINTS, _rounded, build, gaussian, _same_weights)
    build, sizes = partial(build, radius=np.inf), counts(100, 600, 1_900)
    yield job(
        "`gaussian_affinity`, full", "`rbf_kernel` as CSR", sizes, plane, build, _full, _nearly
    )
    build = graph.shared_neighbor_graph
    yield job("`shared_neighbor_graph`", learn, POINTS, plane, build, shared, _same_weights)
    for build, rival, draw, sizes in (
        (graph.minimum_spanning_tree, _spanning_tree, plane, POINTS),
        (graph.relative_neighborhood_graph, _empty_lunes, plane, counts(300, 2_000, 20_000)),
        (graph.gabriel_graph, _empty_balls, plane, POINTS),
        (graph.delaunay_graph, delaunay, plane, POINTS),
        (graph.delaunay_graph, delaunay, space, FEWER),
    ):
        work = f"`{build.__name__}`, {draw.args[0]}-D"
        yield job(
            work, "SciPy's `Delaunay`", sizes, draw, _with_lengths(build), rival, _same_weights
        )
    build = partial(graph.image_graph, radius=1)
    yield job("`image_graph`, radius 1", learn, SHAPES, picture, build, _pixels)


def _with_lengths(build):
    return partial(build, weight="distance")


def _embeddings(count):
    return mixture(64, count).astype(np.float32)


def _rounded(count):
    return np.rint(mixture(6, count) * count ** (1 / 3) / 1.5).astype(np.int16)[:, ::2]


def on_host(matrix):
    return matrix if scipy.sparse.issparse(matrix) else matrix.get()


def _same_edges(ours, theirs):
    assert ((on_host(ours) > 0) != scipy.sparse.csr_array(theirs > 0)).nnz == 0


def _same_weights(ours, theirs):
    assert abs(on_host(ours) - scipy.sparse.csr_array(theirs)).max() < 1e-9


def _nearly(ours, theirs):
    """scikit-learn's distances come from products, which can put a pair on the wrong side."""
    assert (abs(on_host(ours) - scipy.sparse.csr_array(theirs)) > 1e-4).nnz <= 4


def _full(points):
    weights = rbf_kernel(points, gamma=0.5 / 1.1**2)
    np.fill_diagonal(weights, 0)
    return scipy.sparse.csr_array(weights)


def delaunay(points):
    starts, others = scipy.spatial.Delaunay(points).vertex_neighbor_vertices
    steps = np.repeat(points, np.diff(starts), axis=0) - points[others]
    return scipy.sparse.csr_array((np.linalg.norm(steps, axis=1), others, starts))


def _spanning_tree(points):
    tree = scipy.sparse.csgraph.minimum_spanning_tree(delaunay(points))
    return tree + tree.T


def _empty_balls(points):
    edges = scipy.sparse.triu(delaunay(points))
    nearest = scipy.spatial.KDTree(points).query((points[edges.row] + points[edges.col]) / 2)[1]
    edges.data *= (nearest == edges.row) | (nearest == edges.col)
    return edges + edges.T


def _empty_lunes(points):
    edges = scipy.sparse.triu(_empty_balls(points))
    radii = edges.data * (1 - 1e-12)
    found = scipy.spatial.KDTree(points).query_ball_point(points[edges.row], radii)
    owners = np.repeat(np.arange(edges.nnz), list(map(len, found)))
    steps = points[np.concatenate(found)] - points[edges.col[owners]]
    edges.data[owners[np.linalg.norm(steps, axis=1) < radii[owners]]] = 0
    return edges + edges.T


def _pixels(image):
    matrix = img_to_graph(image.astype(float))
    matrix.data = np.exp(-matrix.data / matrix.data.std()) * (matrix.row != matrix.col)
    return matrix.tocsr()
