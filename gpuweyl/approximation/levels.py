"""The optimal clusters of grey levels: multilevel Otsu thresholds."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import Array, Shape
from gpuweyl._backend.checks import as_count
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.layout import Layout
from gpuweyl.approximation.histograms import Histograms, as_keys, histograms
from gpuweyl.approximation.least_squares import (
    best_runs,
    best_runs_of_each,
    errors_of_runs,
    pooled,
)
from gpuweyl.approximation.partitions import Runs
from gpuweyl.approximation.pictures import read_batch, read_picture, require_squarable
from gpuweyl.approximation.result import Approximations
from gpuweyl.approximation.values import differences, distinct_values

LONGEST_SEQUENCE = 4096  # its thresholds take memory that is quadratic in the length
_BYTES_PER_PIXEL = 128  # for sorting, or for the emptiest table of counts
_MOST_PIXELS = {"cuda": 2**24, "cpu": 2**20, None: 2**20}  # in a chunk, for the host's sake


@on_input_device
def thresholds(
    image: Any,
    n_clusters: int,
    *,
    bins: int | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Array:
    """The thresholds that divide a grey image into clusters with the least squared error.

    This is the exact optimum of Otsu's multilevel criterion, for every dtype.

    Parameters
    ----------
    image
        A grey image. Leading axes are a batch, with thresholds for each image.
    n_clusters
        At most the number of distinct values.
    bins
        Cut only between this many bins of equal width.
    ndim
        The number of spatial axes.
    channel_axis
        An axis of length 1, if the image has one for its channel.

    Returns
    -------
    array
        `(*batch, n_clusters - 1)` rising values of the image's dtype. As in scikit-image,
        `image > threshold` selects the clusters above. An integer threshold is the largest value
        of the cluster below it, and a float one lies midway between the two clusters.

    Examples
    --------
    >>> thresholds([[1, 2, 10], [11, 12, 30]], 3)
    array([ 2, 12])
    """
    count = as_count("n_clusters", n_clusters)
    place, layout, items = read_batch(image, ndim, channel_axis)
    _require_grey(layout)
    total, width = items.shape[0], items.shape[1] + 2048  # an image's own table counts too
    step = memory.items_that_fit(place, _BYTES_PER_PIXEL * width) if total > 1 else 1
    step = min(step, _MOST_PIXELS[place.target] // width + 1)
    found = []
    for first in range(0, total, step):
        rows = items[first : min(first + step, total), :, 0]
        levels = histograms(place, rows, as_keys(place, rows))
        groups = _Groups(levels, bins)
        groups.require(count, first, layout.batch)
        cuts = best_runs_of_each(groups.gaps, groups.counts, groups.bounds, count)
        starts = groups.in_values(cuts[:, 1:-1] + groups.bounds[:-1, None])
        found.append(_between(levels.levels[starts - 1], levels.levels[starts]))
    return place.export(place.upload(np.concatenate(found).reshape(*layout.batch, count - 1)))


def _require_grey(layout: Layout) -> None:
    if layout.channels > 1:
        raise ValueError(
            f"image has {layout.channels} channels, but only grey levels have "
            "thresholds; convert it to grey, or use hierarchical and refine"
        )


def _between(below: Array, above: Array) -> Array:
    """No pixel equals a float threshold, so `>` and `np.digitize` agree, as with scikit-image's."""
    if below.dtype.kind != "f":
        return below
    middle = below / 2 + above / 2
    return np.where((below < middle) & (middle < above), middle, below)


@on_input_device
def optimal(
    image: Any,
    max_clusters: int | None = None,
    *,
    bins: int | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Approximations:
    """The best approximations of one grey image by 1 to `max_clusters` levels.

    The sequence ends sooner if the image has fewer distinct values, and None asks for all of it.
    Its errors are convex, but its clusters are not nested. Labels rise with the grey level. The
    options are those of `thresholds`.

    >>> optimal([[0, 2], [10, 12]], 3).errors
    array([104.,   4.,   2.])
    """
    picture = read_picture(image, ndim, channel_axis)
    _require_grey(picture.layout)
    values = distinct_values(picture.place, picture.pixels)
    size = len(values.counts)
    groups = _Groups(Histograms(values.distinct[:, 0], values.counts, np.array([0, size])), bins)
    most = len(groups.counts)
    if max_clusters is not None:
        most = min(most, as_count("max_clusters", max_clusters))
    if most > LONGEST_SEQUENCE:
        raise ValueError(
            f"max_clusters is {max_clusters} and image has {size} distinct values; pass at "
            f"most {LONGEST_SEQUENCE}, or use thresholds for one count or hierarchical for all"
        )
    cuts = groups.in_values(best_runs(groups.gaps, groups.counts, 1, most))
    errors = errors_of_runs(groups.value_gaps, values.counts, cuts)
    runs = Runs(picture.place, size, [row[1:g] for g, row in enumerate(cuts, 1)])
    return Approximations.of(picture, values, runs, errors)


class _Groups:
    """What is never cut: single values, or bins. Each image's lie between two of `bounds`."""

    def __init__(self, found: Histograms, bins: int | None) -> None:
        levels, self.counts, self.bounds = found
        require_squarable(levels)
        self.gaps = self.value_gaps = np.empty(len(levels))
        differences(levels[1:], levels[:-1], self.gaps[1:])
        self._bins, self._starts = bins, None
        if bins is not None:
            sizes = np.diff(self.bounds)
            heights = differences(levels, levels[self.bounds[:-1]].repeat(sizes))
            tops = heights[self.bounds[1:] - 1]
            heights /= np.where(tops > 0, tops, 1).repeat(sizes)
            numbers = np.minimum(np.floor(heights * as_count("bins", bins)), bins - 1)
            self._starts = np.union1d(np.flatnonzero(np.diff(numbers)) + 1, self.bounds)
            self.gaps[self.bounds[:-1]] = 0
            self.gaps, self.counts = pooled(self.gaps, self.counts, self._starts)[:2]
            self.bounds = self._starts.searchsorted(self.bounds)
        self.gaps[self.bounds[:-1]] = 0

    def in_values(self, cuts: Array) -> Array:
        return cuts if self._starts is None else self._starts[cuts]

    def require(self, count: int, first: int, batch: Shape) -> None:
        """That many groups in each image, from number `first` of the batch on."""
        sizes = self.bounds[1:] - self.bounds[:-1]
        if count > (size := sizes[item := sizes.argmin()]):
            which = list(map(int, np.unravel_index(first + item, batch))) if batch else ""
            kind = "distinct values" if self._bins is None else f"of its {self._bins} bins in use"
            raise ValueError(
                f"n_clusters is {count} but image{which} has only {size} {kind}; "
                f"pass at most {size}"
            )
