"""Learn from several good parts what they look like on average, and where they differ."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from gpuweyl._backend.arrays import Array, Place
from gpuweyl.inspection.masters import Master
from gpuweyl.inspection.pictures import cropped, unusual
from gpuweyl.inspection.sheets import View
from gpuweyl.inspection.warps import Warp


def learn(master: Master, views: Iterable[View]) -> None:
    """Give the master the mean and the spread of itself and the views."""
    place, xp, own = master.place, master.place.xp, cropped(master.planes, master.shape)
    total, low, high = (xp.zeros_like(own) for _ in range(3))
    counts = xp.ones_like(own[:1, ...])
    for view in views:
        seen = _in_view(place, view.warp)
        change = view.lighting.difference(place, cropped(view.planes, master.shape), own)
        change *= seen
        total += change
        counts += seen
        low, high = xp.minimum(low, change), xp.maximum(high, change)
    total /= counts
    cropped(master.planes, master.shape)[...] = own + total
    master.replace(master.planes, unusual(place, xp.maximum(high - total, total - low)))


def _in_view(place: Place, warp: Warp) -> Array:
    """1 or 0 for each of the master's pixels."""
    inner = place.full((1, *warp.moving_shape), 0, np.uint8)
    inner[:, 1:-1, 1:-1] = 1
    return place.cast(cropped(warp.apply(place, inner), warp.shape) > 0.98, np.float32)
