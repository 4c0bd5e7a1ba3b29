"""Nested approximations with convex errors: Kharinov's algorithm F_u v."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import HOST, Array, adopt
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.regions.greedy import Merges
from gpuweyl.approximation.partitions import Nested
from gpuweyl.approximation.pictures import Picture, read_picture, require_squarable
from gpuweyl.approximation.result import Approximations
from gpuweyl.approximation.trees import best_tree, tree_through
from gpuweyl.approximation.values import Values, centred, distinct_values

_ON_GRID = 1e-10  # in steps: how far rounding may have moved a rescaled integer


@on_input_device
def hierarchical(
    image: Any, *, initial: Any = None, ndim: int = 2, channel_axis: int | None = None
) -> Approximations:
    """Nested clusters of one grey, colour or multispectral image, for every count.

    Each approximation splits one cluster of the one before, the last is the image itself, and no
    split lowers the error by more than an earlier one did.

    Parameters
    ----------
    image
        One image.
    initial
        Labels, or an approximation of the image, whose equal pixels form g clusters.
        These are split downward and merged upward, and restructured only where convexity
        needs it, so `errors[g - 1]` is at most their error.
    ndim
        The number of spatial axes.
    channel_axis
        The axis of the channels, if there is one.

    Examples
    --------
    >>> result = hierarchical([[0, 2], [10, 14]])
    >>> result.errors
    array([131.,  10.,   2.,   0.])
    >>> result.image(2)
    array([[ 1.,  1.],
           [12., 12.]])
    """
    picture = read_picture(image, ndim, channel_axis)
    values = distinct_values(picture.place, picture.pixels)
    require_squarable(values.distinct)
    points, unit = _standardised(centred(values.distinct))
    if initial is None:
        leaves, tree = values, _tree_of_values(points, values.counts)
    else:
        leaves, tree = _through(picture, values, points, _read_initial(picture, image, initial))
    partitions = Nested.from_merges(picture.place, tree.pairs)
    return Approximations.of(picture, leaves, partitions, tree.errors() * unit * unit)


def _standardised(points: Array) -> tuple[Array, float]:
    """The points in a unit of their own, and that unit.

    Points on a grid become the same integers whatever their scale, so that ties fall alike.
    """
    span = float(max(points.max(), -points.min()))
    if span == 0:
        return points, 1.0
    gaps = (np.diff(np.sort(channel)) for channel in points.T)
    if span < 2**32 * (step := min(each.min(initial=span, where=each > 0) for each in gaps)):
        step = span / round(span / step)
        steps = points / step
        if np.abs((whole := np.rint(steps)) - steps).max() < _ON_GRID:
            return whole, step
    points /= span
    return points, span


def _tree_of_values(points: Array, counts: Array) -> Merges:
    """An image and its negative are turned the same way first, so that ties fall alike."""
    heights = points[:, 0] - (points[0, 0] + points[-1, 0]) / 2
    turned = heights @ counts > 0
    if turned:
        points, counts = points[::-1], counts[::-1].copy()
    middle = points[len(points) // 2]
    tree = best_tree(middle - points if turned else points - middle, counts)
    return Merges(len(counts) - 1 - tree.pairs, tree.increments) if turned else tree


def _read_initial(picture: Picture, image: Any, initial: Any) -> Values:
    _, (_, array) = adopt(image=image, initial=initial)
    layout, shape = picture.layout, tuple(array.shape)
    if shape not in (layout.spatial, layout.shape):
        raise ValueError(
            f"initial has shape {shape} but image has shape {layout.shape}; "
            f"pass labels of shape {layout.spatial}, or an approximation of the image"
        )
    channel_axis = None if shape == layout.spatial else layout.channel_axis
    own = read_picture(array, len(layout.spatial), channel_axis, "initial")
    return distinct_values(picture.place, own.pixels)


def _through(
    picture: Picture, values: Values, points: Array, clusters: Values
) -> tuple[Values, Merges]:
    """A leaf is now the pixels of one value in one initial cluster."""
    place, size = picture.place, len(values.counts)
    keys = place.cast(clusters.index, np.int64) * size + place.cast(values.index, np.int64)
    parts = distinct_values(place, keys[:, None])
    owners, members = np.divmod(parts.distinct[:, 0], size)
    if len(members) == size:  # no value is divided, so this may be a level of the image's own tree
        tree, count = _tree_of_values(points, values.counts), len(clusters.counts)
        labels = Nested.from_merges(HOST, tree.pairs).labels(count)[members]
        if not np.diff(labels)[np.diff(owners) == 0].any():
            return values, tree
    leaves = Values(values.distinct[members], parts.counts, parts.index)
    return leaves, _tree_around(points[members], parts.counts, owners)


def _tree_around(points: Array, counts: Array, owners: Array) -> Merges:
    """The tree of the clusters' means above, and each cluster's own splits below."""
    sizes = np.bincount(owners, counts)
    means = np.stack([np.bincount(owners, row * counts) / sizes for row in points.T], axis=1)
    order = np.argsort(means[:, 0], kind="stable")
    above = Nested.from_merges(HOST, order[best_tree(means[order], sizes[order]).pairs])
    positions = above.positions[owners]
    line = np.argsort(positions, kind="stable")
    starts = np.flatnonzero(np.diff(positions[line], prepend=-1))
    tree = tree_through(points[line], counts[line], starts[np.argsort(above.births)[1:]])
    return Merges(line[tree.pairs], tree.increments)
