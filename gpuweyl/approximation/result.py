"""A sequence of piecewise-constant approximations of one image."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._backend.checks import as_integer, as_positive
from gpuweyl._backend.layout import Layout
from gpuweyl._kernels.reclassification.launch import Cloud, means_of
from gpuweyl.approximation.partitions import Partitions
from gpuweyl.approximation.pictures import Picture
from gpuweyl.approximation.values import Values


@dataclass(frozen=True, repr=False, eq=False)
class Approximations:
    """An image's approximations by 1, 2, ... `len(result)` clusters or segments.

    Attributes
    ----------
    errors
        `errors[g - 1]` is the squared error with g clusters, summed over pixels and channels.
        It is float64, on the image's device.
    """

    errors: Array
    _host_errors: Array
    _place: Place
    _layout: Layout
    _leaves: Values  # sets of equal pixels that no approximation divides
    _partitions: Partitions

    @classmethod
    def of(
        cls, picture: Picture, leaves: Values, partitions: Partitions, errors: Array
    ) -> Approximations:
        """For the package's own methods, which have the `errors` on the host."""
        place = picture.place
        exported = place.export(place.upload(np.array(errors, np.float64)))
        return cls(exported, errors, place, picture.layout, leaves, partitions)

    def __len__(self) -> int:
        return len(self._host_errors)

    def __repr__(self) -> str:
        return f"Approximations(1 to {len(self)} clusters, image of shape {self._layout.shape})"

    @property
    def sigmas(self) -> Array:
        """`sigmas[g - 1]` is the root mean square error of one channel of one pixel."""
        with cuda.device_of(self.errors):
            return self._place.export(self._place.upload(self._host_sigmas()))

    def labels(self, count: int) -> Array:
        """Each pixel's cluster, from 0 to `count - 1`: int32, with no channel axis."""
        place = self._place
        with cuda.device_of(self.errors):
            flat = self._at_pixels(self._leaf_labels(count))
            return place.export(place.reshape(flat, self._layout.spatial))

    def image(self, count: int) -> Array:
        """The image with each pixel replaced by its cluster's mean, as float64."""
        place, xp = self._place, self._place.xp
        with cuda.device_of(self.errors):
            labels = self._leaf_labels(count)
            means = means_of(self._cloud, labels if place.target else to_host(labels), count)
            pixels = self._at_pixels(xp.take(place.upload(means), labels, axis=0))
            return place.export(self._layout.restore(place, pixels.T))

    def count_for(self, error: float | None = None, *, sigma: float | None = None) -> int:
        """The fewest clusters whose total squared error, or else whose sigma, is at most this."""
        if (error is None) == (sigma is None):
            raise TypeError(f"error is {error} and sigma is {sigma}; pass exactly one of them")
        name, limit, reached = "error", error, self._host_errors
        if error is None:
            name, limit, reached = "sigma", sigma, self._host_sigmas()
        if getattr(limit, "shape", None) == ():  # such as an element of `errors`
            limit = float(limit)  # type: ignore[arg-type]
        enough = reached <= as_positive(name, limit, or_zero=True)
        if not enough.any():
            raise ValueError(
                f"{name} is {limit} but {len(self)} clusters reach only {reached.min():g}; "
                "pass at least that, or compute more clusters"
            )
        return int(enough.argmax()) + 1

    @functools.cached_property
    def _cloud(self) -> Cloud:
        return Cloud.of(self._place, self._leaves.distinct, self._leaves.counts)

    def _at_pixels(self, of_leaves: Array) -> Array:
        """Leaves without an index are the pixels themselves."""
        index = self._leaves.index
        return of_leaves if index is None else self._place.xp.take(of_leaves, index, axis=0)

    def _host_sigmas(self) -> Array:
        return np.sqrt(self._host_errors / math.prod(self._layout.shape))

    def _leaf_labels(self, count: int) -> Array:
        if not 1 <= as_integer("count", count) <= len(self):
            raise ValueError(f"count is {count}; pass 1 to {len(self)}")
        return self._partitions.labels(int(count))
