"""The methods of `gpuweyl cluster`: which options each takes, and how it is called."""

from __future__ import annotations

from typing import Any

import gpuweyl as gw
from gpuweyl._backend.arrays import Array
from gpuweyl.cli.options import flag, refusal
from gpuweyl.cluster import Clustering

Given = dict[str, Any]  # the options on the command line, by their keywords

_NEIGHBORS = 10
_FEW_DIMENSIONS = 3  # in more, a triangulation joins nearly all points, and soon cannot be made

# Without --method, the first that takes all the given options is used.
_FOR_POINTS = {
    "snn": {"neighbors"},
    "chameleon": {"clusters"},
    "delaunay": {"max_ratio"},
    "ncut": {"clusters", "max_ncut", "split", "neighbors", "sigma"},
}
_FOR_PICTURES = {"ncut": {"max_gap", "sigma", "max_ncut"}, "delaunay": {"max_gap"}}
_RIVALS = (
    ("clusters", "max_ncut"),
    ("clusters", "split"),
    ("sigma", "neighbors"),
    ("sigma", "max_gap"),
)
_DRAWN_BY = {"graph": ("delaunay", "ncut"), "knee": ("delaunay",), "cuts": ("ncut",)}


def choose(asked: str | None, given: Given, show: str, columns: int | None) -> str:
    """The method for points, or without `columns` a picture. It must take every given option."""
    picture = columns is None
    methods, kind = (_FOR_PICTURES, "a picture") if picture else (_FOR_POINTS, "points")
    if asked is not None and asked not in methods:
        raise refusal("method", f"{asked} is not for {kind}; choose {' or '.join(methods)}")
    fitting = [asked] if asked else list(methods)
    limit = f"--method {asked}"
    for keyword in given:
        takers = [name for name in methods if keyword in methods[name]]
        if not takers:
            raise refusal(keyword, f"it has no effect on {kind}; leave it out")
        if not set(fitting) & set(takers):
            raise refusal(keyword, f"it is for --method {' or '.join(takers)}, not for {limit}")
        fitting = [name for name in fitting if name in takers]
        limit = limit if asked else f"the method of {flag(keyword)}"
    for first, second in _RIVALS:
        if first in given and second in given:
            raise refusal(second, f"it has no effect with {flag(first)}; leave one out")
    drawing = [name for name in fitting if name in _DRAWN_BY.get(show, ())]
    many = (columns or 0) > _FEW_DIMENSIONS
    method = drawing[-1 if many else 0] if drawing else fitting[0]
    if method == "chameleon" and "clusters" not in given:
        raise refusal("method", "chameleon needs the number of clusters; give --clusters")
    if show in _DRAWN_BY and (picture or method not in _DRAWN_BY[show]):
        raise refusal("show", f"{show} is for points and --method {' or '.join(_DRAWN_BY[show])}")
    if show == "cuts" and "clusters" in given:
        raise refusal("show", "--clusters finds all clusters at once, so there is no tree of cuts")
    return method


def cluster_points(points: Array, method: str, given: Given) -> tuple[Clustering, Any]:
    """The result, and the graph if the method has one to show."""
    if given.get("clusters", 0) > points.shape[0]:
        raise refusal("clusters", f"{given['clusters']} is more than the {points.shape[0]} points")
    if method == "snn":
        return gw.cluster.shared_nearest_neighbors(points, k=given.get("neighbors")), None
    if method == "chameleon":
        return gw.cluster.chameleon(points, n_clusters=given["clusters"]), None
    if method == "delaunay":
        reduced = gw.cluster.reduced_delaunay(points, threshold=given.get("max_ratio"))
        return reduced, reduced.graph
    if "sigma" in given:
        graph = gw.graph.gaussian_affinity(points, given["sigma"])
    else:
        usual = max(1, min(_NEIGHBORS, points.shape[0] - 1))
        graph = gw.graph.knn_graph(points, given.get("neighbors", usual))
    options = {keyword: given[keyword] for keyword in ("max_ncut", "split") if keyword in given}
    return gw.cluster.normalized_cut(graph, n_clusters=given.get("clusters"), **options), graph
