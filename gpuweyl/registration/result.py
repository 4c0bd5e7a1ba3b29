"""Transforms that align frames, and applying them."""

from __future__ import annotations

import functools
import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import (
    Array,
    Host,
    Place,
    Shape,
    adopt,
    broadcast_batches,
    broadcast_items,
    numpy_dtype,
    require_finite,
)
from gpuweyl._backend.checks import require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.layout import require_layout
from gpuweyl._kernels.resampling import launch
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration import lazy, models
from gpuweyl.registration.indexing import picked

_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
_BORDERS = ("constant", "nearest", "reflect")


@dataclass(frozen=True, eq=False)
class Registration:
    """How to align each moving image with its reference. Arrays have the batch's leading axes.

    Attributes
    ----------
    shift : float64 array of shape (..., ndim)
        ``scipy.ndimage.shift(moving, shift)`` aligns `moving`; for the models that do more than
        shift, it aligns the reference's centre.
    matrix : float64 array of shape (..., ndim + 1, ndim + 1)
        ``scipy.ndimage.affine_transform(moving, matrix)`` aligns it: the matrix takes a pixel of
        the reference to its place in `moving`.
    distance : float64 array of shape (...)
        The contrast-normalised discrepancy that is left, from 0 to about 1.
    ok : boolean array of shape (...)
        Whether the alignment is beyond chance, and better than any other. Where it is not, the
        transform is the identity.
    shape, moving_shape : tuple of int
        The spatial shapes of the reference and of the moving images.
    field : float64 array of shape (..., rows, columns, 2), or None
        For "piecewise": what is added to the matrix's result at the centres of a grid of equal
        blocks, and linearly between and beyond them.
    reference : array or None
        The reference that `stabilize` used.
    """

    shift: Array
    matrix: Array
    distance: Array
    ok: Array
    shape: Shape
    moving_shape: Shape
    field: Array | None = None
    reference: Array | None = None

    @classmethod
    def from_matrices(
        cls,
        matrix: Array,
        shape: Shape,
        *,
        moving_shape: Shape | None = None,
        field: Array | None = None,
        ok: Array | None = None,
        distance: Array | None = None,
    ) -> Registration:
        """Rebuild a registration from saved transforms."""
        place, (matrix, field, ok, distance) = adopt(
            matrix=matrix, field=field, ok=ok, distance=distance
        )
        shape, batch = tuple(map(int, shape)), matrix.shape[:-2]
        if len(shape) not in (2, 3) or matrix.shape[-2:] != (len(shape) + 1,) * 2:
            raise ValueError(
                f"matrix has shape {matrix.shape} and shape is {shape}; "
                "pass 3 × 3 matrices for pictures or 4 × 4 for volumes"
            )
        if field is not None and (len(shape), field.shape[:-3], field.shape[-1:]) != (
            2,
            batch,
            (2,),
        ):
            raise ValueError(
                f"field has shape {field.shape}; pass {(*batch, 'rows', 'columns', 2)}"
            )
        for name, array in ("matrix", matrix), ("field", field):
            if array is not None:
                require_finite(name, array)
        return assembled(
            place,
            place.cast(matrix, "float64"),
            place.full(batch, math.nan, "float64") if distance is None else distance,
            place.full(batch, True, bool) if ok is None else place.cast(ok, bool),
            shape,
            tuple(moving_shape or shape),
            None if field is None else place.cast(field, "float64"),
        )

    @on_input_device
    def apply(
        self,
        images: Array,
        *,
        interpolation: str = "cubic",
        border: str = "constant",
        fill: float = 0,
        channel_axis: int | None = None,
    ) -> Array:
        """Warp the moving images, or any others of their geometry, onto the reference.

        Parameters
        ----------
        images : array of shape (..., *moving_shape)
            Leading axes broadcast against the registration's.
        interpolation : {"cubic", "linear", "nearest"}, optional
            "nearest" suits labels.
        border : {"constant", "nearest", "reflect"}, optional
            What lies outside the images: `fill`, the nearest edge, or the mirror image.
        fill : float, optional
        channel_axis : int, optional
            The axis of channels. A last axis of 3 or 4 after the pixels needs none.

        Returns
        -------
        array of shape (..., *shape)
            In the dtype of `images`: integers are rounded and clipped.
        """
        require_choice("interpolation", interpolation, tuple(_TAPS))
        require_choice("border", border, _BORDERS)
        ndim, given = len(self.shape), tuple(getattr(images, "shape", None) or np.shape(images))
        if channel_axis is None and given[-ndim:] != self.moving_shape == given[-ndim - 1 : -1]:
            channel_axis = -1 if given[-1] in (3, 4) else None
        if lazy.is_lazy(images) or lazy.is_lazy(self.matrix):
            return lazy.apply(
                self,
                images,
                interpolation=interpolation,
                border=border,
                fill=fill,
                channel_axis=channel_axis,
            )
        place, (images, matrix, field) = adopt(images=images, matrix=self.matrix, field=self.field)
        layout = require_layout("images", given, ndim, channel_axis)
        if layout.spatial != self.moving_shape:
            raise ValueError(
                f"images has shape {given}, but the registration is for pixels of shape "
                f"{self.moving_shape}; pass that size, with channel_axis for any channels"
            )
        batch = broadcast_batches(images=layout.batch, registration=matrix.shape[:-2])
        items, chosen = (broadcast_items(own, batch) for own in (layout.batch, matrix.shape[:-2]))
        dtype, values = numpy_dtype(images), layout.arrange(place, images)
        if border == "constant":
            _check_fill(fill, dtype)
        warp = functools.partial(
            _warped,
            place,
            _transforms(place, matrix, field),
            self.shape,
            _TAPS[interpolation],
            border == "reflect",
            fill if border == "constant" else None,
        )
        # At worst, the input and the output are copied three times.
        pixels = layout.channels * (math.prod(self.shape) + math.prod(self.moving_shape))
        spans = memory.chunks(place, len(items), 3 * max(dtype.itemsize, 2) * pixels)
        if len(spans) == 1:
            out = warp(values, items, chosen)
        else:
            out = place.empty((len(items), layout.channels, *self.shape), dtype)
            for span in spans:
                needed, own = np.unique(items[span], return_inverse=True)
                out[span, ...] = warp(picked(place, values, needed.tolist()), own, chosen[span])
        if channel_axis is None:
            return place.export(place.reshape(out, batch + self.shape))
        out = place.reshape(out, (*batch, layout.channels, *self.shape))
        return place.export(place.xp.moveaxis(out, len(batch), layout.channel_axis))


def assembled(
    place: Place,
    matrix: Array,
    distance: Array,
    ok: Array,
    shape: Shape,
    moving_shape: Shape,
    field: Array | None,
) -> Registration:
    shift = models.shifts_at(place, matrix, (np.array(shape) - 1) / 2)
    shift, matrix, distance, ok = map(place.export, (shift, matrix, distance, ok))
    field = None if field is None else place.export(field)
    return Registration(shift, matrix, distance, ok, shape, moving_shape, field)


def _warped(
    place: Place,
    transforms: Transforms,
    shape: Shape,
    taps: int,
    reflect: bool,
    fill: float | None,
    values: Array,
    items: Host,
    chosen: Host,
) -> Array:
    """(count, channels, *shape): some items of `values`, each by its chosen transform."""
    dtype, channels = numpy_dtype(values), values.shape[1]
    pairs = np.empty((len(items), channels, 2), np.int64)
    pairs[..., 0], pairs[..., 1] = items[:, None] * channels + np.arange(channels), chosen[:, None]
    choices = place.upload(pairs.reshape(-1, 2))
    working = {"b": "uint8", "f": np.result_type(dtype, np.float32)}.get(dtype.kind, dtype)
    values = place.reshape(place.cast(values, working), (-1, *values.shape[2:]))

    def warp(planes: Array, outside: float | None) -> Array:
        options: Any = {"taps": taps, "reflect": reflect, "fill": outside}
        return launch.warp(place, planes, transforms, choices, shape, **options)

    if taps == 1 and dtype.kind != "f" and dtype.itemsize == 8:
        # The kernels compute in float64, which holds only half of such a label.
        high, low = (None, None) if fill is None else divmod(int(fill), 2**32)
        out = warp(values >> 32, high) << 32 | warp(values & (2**32 - 1), low)
    else:
        out = warp(values, fill)
    return place.reshape(place.cast(out, dtype), (-1, channels, *shape))


def _transforms(place: Place, matrix: Array, field: Array | None) -> Transforms:
    ndim = matrix.shape[-1] - 1
    matrices = place.reshape(matrix, (-1, ndim + 1, ndim + 1))
    shift = bool(place.xp.all(matrices[:, :ndim, :ndim] == place.upload(np.eye(ndim))))
    if ndim == 3 and not shift:
        raise ValueError("matrix does more than shift; volumes can only be translated")
    return Transforms(
        matrices, None if field is None else place.reshape(field, (-1, *field.shape[-3:])), shift
    )


def _check_fill(fill: Any, dtype: np.dtype[Any]) -> None:
    if not isinstance(fill, numbers.Real | np.bool):
        raise TypeError(f"fill is {fill!r}; pass a number")
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= float(fill) <= high or float(fill) % 1:
            raise ValueError(
                f"fill is {fill}, which {dtype} cannot hold; pass an integer, {low} to {high}"
            )
