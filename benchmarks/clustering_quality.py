"""How well the clusterings of points find known clusters."""

import warnings

import numpy as np
from sklearn.cluster import HDBSCAN, SpectralClustering
from sklearn.metrics import adjusted_rand_score

from benchmarks import point_sets
from gpuweyl import cluster
from gpuweyl._backend.arrays import to_host
from gpuweyl.graph import knn_graph

_UNSEEN_SEED = 1000  # the defaults were fitted on lower ones

OURS = {
    "`chameleon`": lambda points, count: cluster.chameleon(points, n_clusters=count),
    "`shared_nearest_neighbors`": lambda points, _: cluster.shared_nearest_neighbors(points),
    "`reduced_delaunay`": lambda points, _: cluster.reduced_delaunay(points),
    "`normalized_cut`": lambda points, count: cluster.normalized_cut(
        knn_graph(points, 10), n_clusters=count
    ),
}


def spectral(points, count):
    with warnings.catch_warnings(action="ignore"):  # of graphs that are not connected
        model = SpectralClustering(count, affinity="nearest_neighbors", random_state=0)
        return model.fit_predict(points)


def hdbscan(points, _):
    return HDBSCAN(copy=True).fit_predict(points)


PEERS = {"scikit-learn spectral": spectral, "HDBSCAN": hdbscan}


def rand_index(truth, labels):
    """True noise is not scored. What a method calls noise counts as one cluster."""
    return adjusted_rand_score(truth[truth > 0], labels[truth > 0])


def public_sets(folder):
    for path in sorted(folder.glob("*.labels.txt")):
        name = path.name.removesuffix(".labels.txt")
        yield name, np.loadtxt(folder / f"{name}.txt"), np.loadtxt(path, int)


def quality(bench, title, sets):
    peers = PEERS if bench.device == "cpu" else {}  # they take most of the time, and use no GPU
    bench.row(title, *OURS, *peers)
    bench.row(*["---"] * (1 + len(OURS) + len(peers)))
    table = []
    for name, points, truth in sets[:2] if bench.quick else sets:
        count = int(truth.max())
        found = [to_host(method(bench.put(points), count).labels) for method in OURS.values()]
        found += [peer(points, count) for peer in peers.values()]
        table.append([rand_index(truth, labels) for labels in found])
        bench.row(name, *(f"{index:.2f}" for index in table[-1]))
    bench.row("Mean", *(f"{index:.3f}" for index in np.mean(table, axis=0)))
    print()


def run(bench):
    if bench.data and (sets := list(public_sets(bench.data / "clustering"))):
        quality(bench, "Public set", sets)
    drawn = [(maker.__name__, *point_sets.draw(maker, _UNSEEN_SEED)) for maker in point_sets.SETS]
    quality(bench, "Drawn set", drawn)
