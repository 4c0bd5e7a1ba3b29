"""Normalized Cut beside scikit-learn and scikit-image, and how it scales."""

import importlib.util
import subprocess
import sys
import warnings

import numpy as np
import scipy.sparse
import skimage.data
import skimage.graph
import skimage.segmentation
import sklearn.cluster
from networkx import to_scipy_sparse_array
from scipy import ndimage
from sklearn.feature_extraction.image import img_to_graph
from sklearn.neighbors import kneighbors_graph

import gpuweyl as gw
from benchmarks import drawings
from benchmarks.harness import Trial
from gpuweyl._backend.arrays import to_host
from gpuweyl._backend.sparse import Csr, as_matrix, from_scipy

_MEASURE = """
import pathlib, re, time, gpuweyl as gw
from benchmarks import drawings
gw.set_num_threads({threads})
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
for size in {warm}, {size}:
    given = drawings.{make}(size)
    before, start = peak(), time.perf_counter()
    {call}
print(time.perf_counter() - start, peak(), before)
"""
_CUT = "gw.cluster.normalized_cut(gw.graph.knn_graph(given, 10), n_clusters=8)"


def ncut(affinity, labels):
    edges, labels = affinity.tocoo(), to_host(labels)
    crossing = edges.data * (labels[edges.row] != labels[edges.col])
    cut, volumes = (np.bincount(labels[edges.row], w) for w in (crossing, edges.data))
    return (cut / volumes).sum()


def put_matrix(bench, matrix):
    return as_matrix(Csr(*map(bench.put, from_scipy(matrix))))


def run(bench):
    values, count = [], 10_000 if bench.quick else 100_000
    with warnings.catch_warnings(action="ignore"):
        bench.header()
        if importlib.util.find_spec("pyamg"):
            for make in drawings.blobs, drawings.uniform:
                work = f"Graph and 8 clusters of {count:,} points, {make.__name__}"
                trial = _points(bench, make(count), work, values)
                bench.compare(work, "scikit-learn", [trial], repeats=1)
            bench.compare("`coins` into 8", "scikit-learn", [_coins(bench, values)], repeats=1)
        work = "Recursive cut of 400 superpixels"
        bench.compare(work, "scikit-image", [_superpixels()], repeats=1)
    print()
    bench.row("Ncut on the same graph", "gpuweyl", "scikit-learn")
    bench.row(*["---"] * 3)
    for work, ours, theirs in values:
        bench.row(work, f"{ours:.3g}", f"{theirs:.3g}")
    print()
    if bench.device == "cpu":
        _scaling(bench, count)


def _spectral(affinity):
    """scikit-learn's fastest solver."""
    return sklearn.cluster.spectral_clustering(
        affinity, n_clusters=8, eigen_solver="amg", random_state=0
    )


def _points(bench, points, work, values):
    resident = bench.put(points)

    def ours():
        graph = gw.graph.knn_graph(resident, 10, weight="connectivity")
        return gw.cluster.normalized_cut(graph, n_clusters=8).labels

    def peer():
        graph = kneighbors_graph(points, 10)
        return (graph := graph.maximum(graph.T)), _spectral(graph)

    def check(labels, theirs):
        values.append((work, ncut(theirs[0], labels), ncut(*theirs)))

    return Trial(ours, peer, check)


def _coins(bench, values):
    """The affinity of scikit-learn's own example, on the whole photograph."""
    graph = img_to_graph(ndimage.gaussian_filter(skimage.data.coins() / 255, 2)).tocsr()
    graph.setdiag(0)
    graph.data = np.exp(-10 * graph.data / graph.data.std()) + 1e-6
    graph.setdiag(0)
    resident = put_matrix(bench, graph)

    def check(cuts, theirs):
        values.append(("`coins`", ncut(graph, cuts.labels), ncut(graph, theirs)))

    return Trial(
        lambda: gw.cluster.normalized_cut(resident, n_clusters=8), lambda: _spectral(graph), check
    )


def _superpixels():
    """Both start from scikit-image's graph, and stop at its threshold."""
    image = skimage.data.coffee()
    segments = skimage.segmentation.slic(image, compactness=30, n_segments=400)
    graph = skimage.graph.rag_mean_color(image, segments, mode="similarity")

    def ours():
        affinity = to_scipy_sparse_array(graph, sorted(graph)) + scipy.sparse.eye_array(len(graph))
        return gw.cluster.normalized_cut(affinity, max_ncut=0.001).labels[segments - 1]

    def check(labels, theirs):
        assert 0.5 < len(np.unique(labels)) / len(np.unique(theirs)) < 2

    return Trial(
        ours, lambda: skimage.graph.cut_normalized(segments, graph, in_place=False, rng=0), check
    )


def _scaling(bench, count):
    bench.row("On the CPU, in a fresh process", "Time, s", "Peak memory, MB", "Before the call, MB")
    bench.row(*["---"] * 4)
    for work, make, size, call in (
        *(
            (f"Graph and 8 clusters of {n:,} points, blobs", "blobs", n, _CUT)
            for n in (count, 10 * count)
        ),
        (
            f"Recursive cut of {count:,} points, blobs",
            "blobs",
            count,
            _CUT.replace(", n_clusters=8", ""),
        ),
        (
            f"`chameleon` of {10 * count:,} points, blobs",
            "blobs",
            10 * count,
            "gw.cluster.chameleon(given, n_clusters=8)",
        ),
        (
            "50,000 white pixels in 512², σ = 25",
            "speckles",
            50_000,
            "gw.extract_objects(given, sigma=25)",
        ),
        ("The same, σ = 2", "speckles", 50_000, "gw.extract_objects(given, sigma=2)"),
        ("The same, default options", "speckles", 50_000, "gw.extract_objects(given)"),
    ):
        code = _MEASURE.format(threads=bench.threads, warm=3000, size=size, make=make, call=call)
        printed = subprocess.check_output([sys.executable, "-c", code])
        seconds, *kilobytes = map(float, printed.split())
        bench.row(work, f"{seconds:.2f}", *(f"{k * 1024 / 1e6:.0f}" for k in kilobytes))
