"""Cut work into chunks whose temporaries fit the device."""

from __future__ import annotations

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Place

_HOST_BYTES = 256 << 20
_ROOM = 2  # on a GPU, the other half is left for results, FFT plans and a fragmented pool


def spare_bytes(place: Place) -> int:
    """What one chunk's temporaries may take. Results must not depend on it, as it varies."""
    return cuda.free_bytes() // _ROOM if place.target == "cuda" else _HOST_BYTES


def items_that_fit(place: Place, item_bytes: int) -> int:
    """How many items one chunk may hold if each needs that many bytes; at least one."""
    return max(1, spare_bytes(place) // max(1, item_bytes))


def chunks(place: Place, count: int, item_bytes: int) -> list[slice]:
    """Slices that cover `range(count)`, each of as many items as fit."""
    size = items_that_fit(place, item_bytes)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
