"""Turn the lengths of edges into their weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import Array, Place
from gpuweyl._backend.checks import as_positive, require_choice
from gpuweyl._backend.sparse import Csr, row_numbers, row_spans
from gpuweyl.graph.neighbors import Nearest

SCALE_NEIGHBOR = 7  # whose distance is a point's scale, after Zelnik-Manor and Perona
# Similarities stop falling at these exponents, so that no edge is lost to underflow. The local one
# also keeps an outlier's degree, by which eigensolvers divide, within reach of the others'.
_STEEPEST_LOCAL, _STEEPEST = 25.0, 700.0
_BYTES = 160  # of temporaries for each entry of a block


@dataclass(frozen=True)
class Weighting:
    """The checked `weight` and `sigma` of a call."""

    weight: str
    sigma: Any = None

    def __post_init__(self) -> None:
        require_choice("weight", self.weight, ("similarity", "distance", "connectivity"))
        if self.sigma is not None:
            as_positive("sigma", self.sigma)
            if self.weight != "similarity":
                raise ValueError(
                    f"sigma is {self.sigma} but weight is {self.weight!r}; "
                    "leave sigma out, or pass weight='similarity'"
                )

    @property
    def is_local(self) -> bool:
        return self.weight == "similarity" and self.sigma is None

    def scales(self, place: Place, points: Array) -> Array | None:
        """Each point's scale, if the weights need it."""
        if not self.is_local:
            return None
        if points.shape[0] < 2:
            return place.full(points.shape[0], 0, np.float64)
        nearest = Nearest.of(place, points, SCALE_NEIGHBOR)
        return nearest.search.by_id(nearest.distances(SCALE_NEIGHBOR))

    def plain(self, place: Place, lengths: Array) -> Array:
        """The weights that are not similarities."""
        return lengths if self.weight == "distance" else place.xp.ones_like(lengths)

    def of_edges(
        self, place: Place, first: Array, second: Array, lengths: Array, scales: Array | None
    ) -> Array:
        """The same bits whichever end comes first."""
        xp = place.xp
        if self.weight != "similarity":
            return self.plain(place, lengths)
        if scales is None:
            return gaussian(place, lengths, float(self.sigma))
        with np.errstate(over="ignore", under="ignore"):
            one, other = xp.take(scales, first), xp.take(scales, second)
            small, large = xp.minimum(one, other), xp.maximum(one, other)
            # A point with many copies has no scale. It takes its partner's, or the edge's length.
            if place.target == "cuda" or not xp.all(small):
                large = xp.where(large > 0, large, xp.where(lengths > 0, lengths, 1.0))
                small = xp.where(small > 0, small, large)
            return _decay(place, (lengths / small) * (lengths / large), _STEEPEST_LOCAL)

    def of_rows(self, place: Place, csr: Csr, scales: Array | None) -> Csr:
        """Overwrite rows of lengths with their weights, a block at a time."""
        for start, stop, span in row_spans(csr, block_size(place)):
            rows = None if scales is None else row_numbers(place, csr, start, stop)
            lengths = csr.weights[span]
            csr.weights[span] = self.of_edges(place, rows, csr.columns[span], lengths, scales)
        return csr


def gaussian(place: Place, lengths: Array, sigma: Array, plus: float = 0) -> Array:
    """With `plus` added to its exponent."""
    with np.errstate(over="ignore", under="ignore"):
        return _decay(place, (lengths / sigma) ** 2 * 0.5 + plus, _STEEPEST)


def block_size(place: Place) -> int:
    """Entries to work on at once. A CPU wants them in cache, and a GPU wants few launches."""
    return min(2**24 if place.target == "cuda" else 2**15, memory.items_that_fit(place, _BYTES))


def _decay(place: Place, exponents: Array, steepest: float) -> Array:
    return place.xp.exp(-place.xp.minimum(exponents, steepest))
