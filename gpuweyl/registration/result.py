"""Transforms that align frames, and applying them."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import (
    Array,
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
        item, transform = (
            broadcast_items(own, batch)[:, None] for own in (layout.batch, matrix.shape[:-2])
        )
        planes = item * layout.channels + np.arange(layout.channels)
        choices = place.upload(np.stack(np.broadcast_arrays(planes, transform), -1).reshape(-1, 2))

        dtype = numpy_dtype(images)
        working = {"b": "uint8", "f": np.result_type(dtype, np.float32)}.get(dtype.kind, dtype)
        values = place.reshape(
            place.cast(layout.arrange(place, images), working), (-1, *layout.spatial)
        )
        transforms = _transforms(place, matrix, field)
        if border == "constant":
            _check_fill(fill, dtype)

        def warp(values: Array, fill: float) -> Array:
            return launch.warp(
                place,
                values,
                transforms,
                choices,
                self.shape,
                taps=_TAPS[interpolation],
                reflect=border == "reflect",
                fill=float(fill) if border == "constant" else None,
            )

        if interpolation == "nearest" and dtype.kind != "f" and dtype.itemsize == 8:
            # The kernels compute in float64, which holds only half of such a label.
            high, low = divmod(int(fill), 2**32) if border == "constant" else (0, 0)
            warped = warp(values >> 32, high) << 32 | warp(values & (2**32 - 1), low)
        else:
            warped = warp(values, fill)
        if channel_axis is None:
            return place.export(place.reshape(place.cast(warped, dtype), batch + self.shape))
        warped = place.reshape(place.cast(warped, dtype), (*batch, layout.channels, *self.shape))
        return place.export(place.xp.moveaxis(warped, len(batch), layout.channel_axis))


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
