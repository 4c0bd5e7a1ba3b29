"""Count the grey levels of many images at once, on their device."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, numpy_dtype, to_host
from gpuweyl._kernels.levels.counts import count_keys

_BINS_PER_PIXEL = 16  # sorting is quicker than looking through an emptier table


class Histograms(NamedTuple):
    """On the host, each image's distinct `levels`, rising, between two of `bounds`."""

    levels: Array
    counts: Array  # float64
    bounds: Array


class Keys(NamedTuple):
    """Integers less `least`, as uint8 or uint16 below `span`."""

    keys: Array
    least: Array
    span: int


def as_keys(place: Place, rows: Array) -> Keys | None:
    """For (images, pixels) of integers that lie close enough together to be counted in a table."""
    dtype = numpy_dtype(rows)
    if dtype.kind == "f" or place.target is None:
        return None
    if dtype.itemsize == 1 and dtype.kind != "i":
        return Keys(place.cast(rows, np.uint8), np.uint8(0), 256)
    least, most = int(place.xp.min(rows)), int(place.xp.max(rows))
    if (span := most - least + 1) > min(2**16, 256 + _BINS_PER_PIXEL * rows.shape[1]):
        return None
    bits = 8 if span <= 256 else 16
    keys = place.cast(rows, f"uint{bits}")  # which wraps, and so does the difference
    return Keys(keys - least % 2**bits if least else keys, dtype.type(least), span)


def histograms(place: Place, rows: Array, keys: Keys | None) -> Histograms:
    """Of (images, pixels), whose `keys` are those of `as_keys`."""
    xp, dtype, (items, width) = place.xp, numpy_dtype(rows), rows.shape
    if keys is not None:
        table, width = count_keys(place, keys.keys, keys.span).ravel(), keys.span
        used = (table != 0).nonzero()[0]
        levels = used if items == 1 else used - used // width * width  # % is far slower
        levels, counts = np.add(levels, keys.least, dtype=dtype, casting="unsafe"), table[used]
        counts = counts.astype(np.float64)
    else:
        if dtype.itemsize < 4:  # which sorts slowly
            rows = place.cast(rows, np.float32)
        # CuPy sorts a single row far more quickly without an axis for the rows.
        rows = place.reshape(xp.sort(rows[0, :] if items == 1 else rows, stable=False), rows.shape)
        fresh = place.full(rows.shape, True, bool)
        fresh[:, 1:] = rows[:, 1:] != rows[:, :-1]
        used = xp.nonzero(place.reshape(fresh, (-1,)))[0]
        levels = to_host(xp.take(place.reshape(rows, (-1,)), used)).astype(dtype, copy=False)
        used, counts = to_host(used), np.empty(len(levels))
        np.subtract(used[1:], used[:-1], out=counts[:-1])
        counts[-1] = items * width - used[-1]
    return Histograms(levels, counts, used.searchsorted(np.arange(0, items * width + 1, width)))
