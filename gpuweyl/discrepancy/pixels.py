"""Check the values of images, templates and masks."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import (
    Array,
    Place,
    Shape,
    first_true,
    numpy_dtype,
    require_finite,
    to_host,
)
from gpuweyl._backend.layout import Layout
from gpuweyl._kernels.discrepancy.job import extremes
from gpuweyl.discrepancy.options import LARGEST, Options

_LEAST_CONTRAST = 1 / LARGEST


def checked_masks(mask: Array, layout: Layout) -> np.ndarray[Any, Any]:
    """Booleans on the host, where regions are planned: (1 or templates, *three axes)."""
    mask = to_host(mask)
    spatial, given = layout.spatial, mask.shape
    if mask.dtype != bool:
        levels = np.unique(mask[mask != 0])
        if levels.size > 1 or np.any(np.isnan(levels)):
            raise ValueError(
                f"mask holds the values {levels[0]} to {levels[-1]}, but weights are not "
                "supported; pass booleans, such as mask > 0"
            )
        mask = mask != 0
    axis = layout.channel_axis
    if given not in (spatial, layout.batch + spatial):
        colour = axis is not None and mask.ndim >= -axis
        if colour and np.array_equal(mask.all(axis), mask.any(axis)):
            mask = np.asarray(mask.all(axis))
        if mask.shape not in (spatial, layout.batch + spatial):
            raise ValueError(
                f"mask has shape {given} but template has shape {layout.shape}; "
                f"pass one mask for all channels, of shape {spatial}"
            )
    masks = mask.reshape(-1, *(1, 1, *spatial)[-3:])
    if not masks.any(axis=(1, 2, 3)).all():
        raise ValueError("mask is False everywhere; True marks the pixels to use")
    return np.asarray(masks[:1] if (masks == masks[0]).all() else masks)


def checked_templates(
    place: Place, options: Options, template: Array, masks: np.ndarray[Any, Any] | None
) -> Array:
    """The templates, with unused pixels replaced by a used one so that they cannot matter."""
    xp, layout, normalize = place.xp, options.template, options.normalize
    values = layout.arrange(place, template, 3)
    if masks is not None:
        flat = xp.reshape(values, (*values.shape[:2], -1))
        used = masks.reshape(len(masks), 1, -1)
        source = np.where(used, np.arange(used.shape[2]), used.argmax(axis=2, keepdims=True))
        flat = xp.take_along_axis(flat, xp.broadcast_to(place.upload(source), flat.shape), axis=2)
        values = xp.reshape(flat, values.shape)
    dtype = numpy_dtype(values)
    if dtype.kind == "f" and not _peak(place, values) < options.largest:
        if masks is not None:
            values = xp.where(place.upload(masks[:, None]), values, 0.0)
        raise _refusal(place, layout, values, options.largest)
    if normalize != "none":
        values = _near_zero(place, values)
    if normalize == "contrast":
        require_contrast(place, values, layout.batch)
    return values


def require_contrast(place: Place, templates: Array, batch: Shape, name: str = "template") -> None:
    xp, first = place.xp, templates[:, :, :1, :1, :1]
    if numpy_dtype(templates) == np.float64:
        varies = xp.abs(templates - first) > _LEAST_CONTRAST
    else:
        varies = templates != first
    if varies.shape[0] == 1 and xp.count_nonzero(varies):
        return  # counting is the quickest test, which small calls notice
    varies = xp.any(varies, axis=(1, 2, 3, 4))
    if not xp.all(varies):
        which = f" {first_true(xp.reshape(~varies, batch))}" if batch else ""
        raise ValueError(
            f"{name}{which} is constant (flat), so it has no contrast to normalise; "
            "choose a part with some detail, or pass normalize='none'"
        )


def checked_images(
    place: Place, options: Options, image: Array, values: Array, masks: np.ndarray[Any, Any] | None
) -> tuple[Array, tuple[Array, Array] | None]:
    """Some items of `image`, with their extremes if those were needed to check them."""
    dtype = numpy_dtype(values)
    if dtype.kind != "f":
        return values if options.normalize == "none" else _near_zero(place, values), None
    if dtype == np.float16:  # NumPy is slow to compare these
        values = place.cast(values, "float32")
    xp, (low, high) = place.xp, extremes(place, values)
    if xp.all(xp.maximum(high, -low) < options.largest):
        return values, (low, high)
    if masks is not None:
        # Under a round mask, say, no placement ever reads the image's corners.
        reached = place.upload(_reached(np.asarray(masks.any(axis=0)), values.shape[2:]))
        anchor = np.unravel_index(masks.any(axis=0).argmax(), masks.shape[1:])
        spare = values[(slice(None), slice(None), *(slice(i, i + 1) for i in map(int, anchor)))]
        values = xp.where(reached, values, spare)
        if _peak(place, values) < options.largest:
            return values, None
    whole = options.image.arrange(place, image, 3)
    whole = whole if masks is None else xp.where(reached, whole, 0.0)
    raise _refusal(place, options.image, whole, options.largest)


def _reached(mask: np.ndarray[Any, Any], shape: Shape) -> np.ndarray[Any, Any]:
    """The pixels that lie under the mask in some placement."""
    for axis, size in enumerate(shape):
        extent, index = mask.shape[axis], np.arange(size)
        counts = np.cumulative_sum(mask, axis=axis, dtype=np.int32, include_initial=True)
        first, last = np.maximum(index - (size - extent), 0), np.minimum(index + 1, extent)
        mask = counts.take(last, axis) > counts.take(first, axis)
    return mask


def _peak(place: Place, values: Array) -> float:
    return float(place.xp.max(place.xp.abs(values)))


def _refusal(place: Place, layout: Layout, values: Array, largest: float) -> ValueError:
    values = place.cast(layout.restore(place, values), "float64")
    require_finite(layout.name, values)
    index = first_true(place.xp.abs(values) >= largest)
    remedy = "" if largest == LARGEST else ", or convert it to float64"
    return ValueError(
        f"{layout.name} has {float(values[index]):.3g} at {index}, too large for its distances; "
        f"scale it to below {largest:.3g}{remedy}"
    )


def _near_zero(place: Place, values: Array) -> Array:
    """64-bit integers as floats, less an offset that would otherwise round their low bits away."""
    if numpy_dtype(values).kind == "f" or numpy_dtype(values).itemsize < 8:
        return values
    least = place.xp.min(values, axis=(2, 3, 4), keepdims=True)
    return place.cast(place.cast(values - least, "uint64"), "float64")
