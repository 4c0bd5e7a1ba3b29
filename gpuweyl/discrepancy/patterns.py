"""Check the arguments of the measures, and lay them out as (items, channels, *pixels)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import (
    Array,
    Place,
    Shape,
    numpy_dtype,
    place_of,
    require_finite,
)
from gpuweyl._backend.layout import require_layout

# Just under 2**63, which leaves room for rounding in the float sum that is compared with it.
_LARGEST_INTEGER_SUM = 9.2e18
_LARGEST_FLOAT_SUM = 1e307
_BYTES_AN_ELEMENT = 64  # of a block, with all its temporaries


@dataclass(frozen=True)
class Patterns:
    """A checked argument. `values` keeps its dtype, to be widened a block at a time."""

    values: Array
    batch: Shape
    accumulator: str

    @property
    def count(self) -> int:
        return math.prod(self.batch)

    @property
    def item_size(self) -> int:
        return math.prod(self.values.shape[1:])

    @property
    def spatial(self) -> Shape:
        return tuple(self.values.shape[2:])


def as_patterns(
    name: str, array: Array, ndim: int | None, channel_axis: int | None, *, copies: int = 1
) -> Patterns:
    """Check an adopted array, of which `copies` must be safe to add up.

    Without `ndim`, the last two axes are spatial, or the only one.
    """
    layout = require_layout(name, tuple(array.shape), ndim, channel_axis)
    values = layout.arrange(place_of(array), array)
    return Patterns(values, layout.batch, _accumulator(name, array, values, copies))


def blocks(place: Place, count: int, size: int) -> Iterator[slice]:
    """Cut `count` pieces of work, each of `size` elements, into runs of bounded memory."""
    # A CPU wants its temporaries in cache; a GPU wants few launches.
    step = max(1, (2**23 if place.target == "cuda" else 2**16) // size)
    if count > 1:
        step = min(step, memory.items_that_fit(place, _BYTES_AN_ELEMENT * size))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _accumulator(name: str, array: Array, values: Array, copies: int) -> str:
    """int64 or float64, after proving that no sum over one item can overflow it."""
    place, dtype = place_of(values), numpy_dtype(values)
    xp, size = place.xp, copies * math.prod(values.shape[1:])
    if dtype.kind == "f" and dtype.itemsize < 8:
        require_finite(name, array)
        return "float64"
    if dtype.kind != "f" and size * 256**dtype.itemsize < _LARGEST_INTEGER_SUM:
        return "int64"
    peak = max(float(xp.max(array)), -float(xp.min(array)))
    if dtype.kind == "f":
        if not peak * size < _LARGEST_FLOAT_SUM:
            require_finite(name, array)
            raise ValueError(
                f"{name} reaches a magnitude of {peak:.3g}, so its sums could overflow float64; "
                "scale it down"
            )
        return "float64"
    if peak * size > _LARGEST_INTEGER_SUM:
        magnitudes = xp.abs(place.cast(values, "float64"))
        total = float(xp.max(xp.sum(magnitudes, axis=tuple(range(1, values.ndim)))))
        if total * copies > _LARGEST_INTEGER_SUM:
            raise ValueError(
                f"the magnitudes in {name} add up to {total:.3g}, so its sums could overflow "
                "int64; convert it to float64"
            )
    return "int64"
