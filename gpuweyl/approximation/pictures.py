"""Check an image, and lay its pixels out in a row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, adopt, require_finite
from gpuweyl._backend.checks import as_integer
from gpuweyl._backend.layout import Layout, require_layout

_LARGEST = 1e140


class Picture(NamedTuple):
    """`pixels` is (pixels, channels) in row-major order, after one axis of images for a batch."""

    place: Place
    layout: Layout
    pixels: Array


def read_batch(image: Any, ndim: int, channel_axis: int | None, name: str = "image") -> Picture:
    place, (array,) = adopt(**{name: image})
    layout = require_layout(name, tuple(array.shape), as_integer("ndim", ndim), channel_axis)
    require_finite(name, array)
    items = layout.arrange(place, array)
    items = place.reshape(items, (items.shape[0], layout.channels, -1))
    return Picture(place, layout, items.mT)


def read_picture(image: Any, ndim: int, channel_axis: int | None, name: str = "image") -> Picture:
    """The only image. A batch is refused, because its sequences would differ in length."""
    place, layout, items = read_batch(image, ndim, channel_axis, name)
    if layout.batch:
        raise ValueError(
            f"{name} has shape {layout.shape}, which with ndim={ndim} is a batch; pass one image "
            f"at a time, ndim={ndim + len(layout.batch)} to treat all as one volume, or "
            "channel_axis if an axis holds channels"
        )
    return Picture(place, layout, items[0, ...])


def require_squarable(values: Array) -> None:
    if values.dtype == np.float64 and (largest := max(values.max(), -values.min())) > _LARGEST:
        raise ValueError(
            f"image has a value of size {largest:g}, whose squared errors would overflow; "
            f"scale or clip it to within {_LARGEST:g}"
        )
