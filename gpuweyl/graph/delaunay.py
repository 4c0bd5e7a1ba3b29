"""The Delaunay edges of distinct points, on the host."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.neighbors.host_pairs import empty_regions, plane_delaunay
from gpuweyl.graph.copies import with_copies

_ROUNDING = 2e-15  # of a coordinate that came from a few operations
_THINNEST = 1e-3  # a point that leaves a flat at this angle is off it, however coarse its floats
_MOST_DIMENSIONS, _FEW_POINTS = 7, 24
_QHULL_RANGE = 1e5  # of extent to spacing, beyond which its squared coordinates lose edges


def delaunay_pairs(points: Array) -> Array:
    spanned = _in_own_span(points)
    count, dimensions = spanned.shape
    if dimensions == 1:
        order = np.argsort(spanned[:, 0], kind="stable")
        return np.stack([order[:-1], order[1:]])
    if count == dimensions + 1:
        return np.stack(np.triu_indices(count, 1))
    if dimensions > _MOST_DIMENSIONS and count > _FEW_POINTS:
        raise ValueError(
            f"points span {dimensions} dimensions, where a triangulation has too many simplices; "
            f"reduce them to {_MOST_DIMENSIONS} or fewer, or use gabriel_graph or knn_graph"
        )
    join = plane_delaunay if dimensions == 2 else _qhull_pairs
    return join(points) if spanned is points else with_copies(join, spanned)


def _qhull_pairs(points: Array) -> Array:
    import scipy.spatial

    count, centred = len(points), points - np.median(points, axis=0)
    centred = np.ldexp(centred, -np.frexp(np.abs(centred).max())[1])
    # Qhull gives up on what looks flat to it, unless it may jog the points.
    flat = np.linalg.svd(centred - centred[0], compute_uv=False)[-1] < 1e-10
    mesh = scipy.spatial.Delaunay(centred, qhull_options="Qbb QJ" if flat else None)
    starts, others = mesh.vertex_neighbor_vertices
    pairs = np.stack([np.repeat(np.arange(count), np.diff(starts)), others])
    pairs = pairs[:, pairs[0] < pairs[1]]
    shortest = np.abs(centred[pairs[0]] - centred[pairs[1]]).max(axis=1).min()
    if not flat and len(mesh.coplanar) == 0 and shortest * _QHULL_RANGE > 1:
        return pairs
    # Gabriel's edges are in every triangulation, and reach the points that Qhull could not part.
    low, high = np.sort(np.concatenate([pairs, empty_regions(points, ball=True)], axis=1), axis=0)
    return np.stack(np.divmod(np.unique(low * count + high), count))


def _in_own_span(points: Array) -> Array:
    """Without the directions in which only rounding varies, or else the same array.

    Each point has its own tolerance, so that a far outlier does not flatten the rest.
    """
    columns = np.ascontiguousarray(points.T)
    rest = columns - columns[:, [np.abs(columns - _middle(columns)).max(axis=0).argmin()]]
    sizes = np.abs(columns).max(axis=0)
    slack = _ROUNDING * (sizes + _middle(sizes))
    slack = np.minimum(slack, _THINNEST * np.abs(rest).max(axis=0))
    kept: list[Array] = []
    while (off := (heights := np.sqrt(np.einsum("ij,ij->j", rest, rest))) > slack).any():
        if len(kept) + 1 == len(columns):
            return points
        pivot = np.argmax(heights * off)
        direction = rest[:, pivot] / heights[pivot]
        kept.append(direction @ rest)
        rest -= np.outer(direction, kept[-1])
        slack += np.abs(kept[-1]) * (slack[pivot] / heights[pivot])
    return np.stack(kept, axis=1)


def _middle(values: Array) -> Array:
    """The median of a sample along the last axis, which is kept."""
    sample = np.sort(values[..., :: values.shape[-1] // 256 + 1])
    return sample[..., sample.shape[-1] // 2, None]
