"""Label the objects in a binary picture."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import HOST, Array, Place, adopt, require_finite, to_host
from gpuweyl._backend.checks import as_positive, require_choice
from gpuweyl._kernels.partitions.pieces import Runs, label_runs
from gpuweyl.cluster.graphs import Graph
from gpuweyl.cluster.pieces import Pieces, group_pieces
from gpuweyl.cluster.pixels import PixelGraph
from gpuweyl.cluster.recursion import MAX_NCUT, cut_recursively


@cuda.on_input_device
def extract_objects(
    binary_image: Any,
    *,
    method: Literal["ncut", "delaunay"] = "ncut",
    max_gap: float | None = None,
    sigma: float | None = None,
    max_ncut: float | None = None,
) -> Array:
    """Group white pixels into objects, which may be dotted or broken.

    Parameters
    ----------
    binary_image : (H, W) array
        Zero is background, and one other value is white.
    method : {"ncut", "delaunay"}
        Normalized Cut, or the Reduced Delaunay Graph. Only the first parts two crowds of dots that
        a stray dot joins.
    max_gap : float, optional
        The most missing pixels inside one object. By default 3 between solid pieces, 8 along a
        broken line, and more between dots as their spacing asks.
    sigma : float, optional
        Raiser's method instead: cut the Gaussian affinity of all white pixels, with this σ. It can
        cut through solid shapes, and does so if they are long.
    max_ncut : float, optional
        The highest value of a cut that is made; 0.01 by default.

    Returns
    -------
    (H, W) int32 array
        0 for the background, and objects from 1 in the order of their first pixels.

    Examples
    --------
    >>> import numpy as np, gpuweyl as gw
    >>> image = np.zeros((40, 60), bool)
    >>> image[5, 5:55:5] = image[20:35, 10:25] = image[20:35, 32:47] = True
    >>> labels = gw.extract_objects(image)
    >>> np.bincount(labels.ravel())[1:].tolist()
    [10, 225, 225]
    """
    require_choice("method", method, ("ncut", "delaunay"))
    if method == "delaunay" and (sigma, max_ncut) != (None, None):
        raise ValueError('sigma and max_ncut belong to method="ncut"; leave them out')
    if sigma is not None and max_gap is not None:
        raise ValueError("sigma and max_gap both say how far apart objects are; pass only one")
    max_ncut = MAX_NCUT if max_ncut is None else as_positive("max_ncut", max_ncut, or_zero=True)
    max_gap = None if max_gap is None else as_positive("max_gap", max_gap, or_zero=True)
    sigma = None if sigma is None else as_positive("sigma", sigma)
    place, (image,) = adopt(binary_image=binary_image)
    white = _white(place, image)
    runs = _runs_of(place, white)
    labels = place.xp.zeros(white.shape, dtype=place.xp.int32, device=place.device)
    if len(runs.rows):
        if sigma is None:
            objects = group_pieces(Pieces(runs, *label_runs(runs)), method, max_gap, max_ncut)
        else:
            objects = cut_recursively(_pixel_graph(place, runs, sigma), max_ncut)[0]
        labels[white] = place.upload(objects + 1, np.int32)
    return place.export(labels)


def _runs_of(place: Place, white: Array) -> Runs:
    """On the host."""
    height, width = white.shape
    padded = place.full((height, width + 2), False, bool)
    padded[:, 1:-1] = white
    flat = place.reshape(padded, (-1,))
    changes = to_host(place.xp.nonzero(flat[1:] != flat[:-1])[0])
    rows = changes[::2] // (width + 2)
    return Runs(rows, changes[::2] - rows * (width + 2), changes[1::2] - rows * (width + 2) - 1)


def _white(place: Place, image: Array) -> Array:
    if image.ndim != 2 or 0 in image.shape:
        raise ValueError(
            f"binary_image has shape {tuple(image.shape)}; pass one picture as (height, width)"
        )
    if image.dtype == place.xp.bool:
        return image
    require_finite("binary_image", image)
    values = image[white := image != 0]
    if values.shape[0] and (least := place.xp.min(values)) != (most := place.xp.max(values)):
        raise ValueError(
            f"binary_image has values from {float(least):g} to {float(most):g} besides 0; "
            "pass image > threshold"
        )
    return white


def _pixel_graph(place: Place, runs: Runs, sigma: float) -> Graph:
    graph = PixelGraph(place if place.target else HOST, np.stack(runs.pixels()).T, sigma)
    return graph.explicit() if graph.is_thin() else graph
