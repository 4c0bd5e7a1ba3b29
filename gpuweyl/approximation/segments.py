"""Connected segments, by merging neighbours."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from gpuweyl._backend.arrays import Array, to_host
from gpuweyl._backend.checks import as_positive, require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.increments import merge_increment
from gpuweyl._kernels.regions.graph import Graph
from gpuweyl._kernels.regions.greedy import Rule, merged
from gpuweyl._kernels.regions.tables import MEAN
from gpuweyl.approximation.partitions import Nested
from gpuweyl.approximation.pictures import read_picture, require_squarable
from gpuweyl.approximation.result import Approximations
from gpuweyl.approximation.segments_refinement import refined
from gpuweyl.approximation.values import Values, centred

CRITERIA = ("mumford-shah", "additive", "flsa")
_MOST_EDGES = 2**31 - 1


@on_input_device
def segments(
    image: Any,
    *,
    criterion: Literal["mumford-shah", "additive", "flsa"] = "mumford-shah",
    refine: bool = False,
    boundary_weight: float | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Approximations:
    """Approximate an image by every number of connected segments, from one to one for each pixel.

    Starting from single pixels, the two adjacent segments that cost least are merged, again and
    again. Pixels are adjacent if they share a face.

    Parameters
    ----------
    image
        One signal, picture or volume.
    criterion
        The cost of a merge that raises the squared error by ΔE and removes a boundary
        of length l: ΔE for "mumford-shah", ΔE - `boundary_weight` * l for "additive", and
        ΔE / l for "flsa". The last two give smoother outlines.
    refine
        Also split segments and move parts between them. The error is never higher than
        without, but the approximations are no longer all nested.
    boundary_weight
        For "additive" only, in squared intensity. The default is the mean ΔE of
        two adjacent pixels.
    ndim
        The number of spatial axes.
    channel_axis
        The axis of colours or bands, if there is one.

    Returns
    -------
    Approximations
        Its `labels(g)` has exactly g connected segments.

    Examples
    --------
    >>> result = segments([[0, 0, 6], [8, 8, 0]])
    >>> result.image(3).tolist()
    [[0.0, 0.0, 3.0], [8.0, 8.0, 3.0]]
    >>> float(result.errors[3 - 1])
    18.0

    References
    ----------
    M. Kharinov, "Image segmentation by optimal and hierarchical piecewise constant
    approximations".
    """
    require_choice("criterion", criterion, CRITERIA)
    if not isinstance(refine, bool | np.bool_):
        raise TypeError(f"refine is {refine!r}; pass True or False")
    if boundary_weight is not None:
        boundary_weight = as_positive("boundary_weight", boundary_weight, or_zero=True)
        if criterion != "additive":
            raise ValueError(
                f"boundary_weight is {boundary_weight} but criterion is {criterion!r}; "
                "pass criterion='additive', or leave boundary_weight out"
            )
    picture = read_picture(image, ndim, channel_axis)
    place, shape = picture.place, picture.layout.spatial
    count = math.prod(shape)
    if count > (most := _MOST_EDGES // (2 * len(shape) + 1)):
        raise ValueError(f"image has {count} pixels; pass a part of it with at most {most}")
    pixels = to_host(picture.pixels).copy()  # the caller may overwrite theirs
    points, unit = _normalised(pixels)
    graph = Graph.of_pixels(points, shape)
    rule = Rule(per_length=float(criterion == "flsa"))
    if criterion == "additive":
        rule = Rule(length_reward=_reward(graph, boundary_weight, unit))
    merges = merged(graph, rule)
    leaves = Values(pixels, np.broadcast_to(1.0, count), None)
    if refine:
        partitions, errors = refined(place, graph, rule, merges)
        return Approximations.of(picture, leaves, partitions, errors * unit * unit)
    nested = Nested.from_merges(place, merges.pairs)
    return Approximations.of(picture, leaves, nested, merges.errors() * unit * unit)


def _normalised(pixels: Array) -> tuple[Array, float]:
    """Centred, and divided by a power of two so that no square overflows or vanishes."""
    require_squarable(pixels)
    points = centred(pixels)
    reach = max(float(points.max()), -float(points.min()))
    unit = math.ldexp(1.0, math.frexp(reach)[1])
    points /= unit
    return points, unit


def _reward(graph: Graph, weight: float | None, unit: float) -> float:
    if weight is not None:
        return min(weight / unit / unit, 1e100)  # far beyond any rise in error, yet finite
    ones, others = graph.ends.T
    total = sum(np.sum((row.take(ones) - row.take(others)) ** 2) for row in graph.regions.T[MEAN:])
    return float(merge_increment(total / max(len(ones), 1), 1.0, 1.0))
