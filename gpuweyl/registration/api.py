"""`register`: check the arguments, and feed the frames to an aligner a chunk at a time."""

from __future__ import annotations

import math
import numbers
from typing import Any, cast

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
    require_finite,
    to_host,
)
from gpuweyl._backend.checks import as_integer, require_choice, require_given
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.layout import Layout, common_channel_axis, require_layout
from gpuweyl._kernels.resampling.launch import MOST_PIXELS
from gpuweyl.discrepancy.pixels import checked_masks
from gpuweyl.registration import gaps, lazy, models
from gpuweyl.registration.aligner import Aligned, Aligner
from gpuweyl.registration.indexing import picked, rows
from gpuweyl.registration.pyramids import bounding_box, to_grey
from gpuweyl.registration.references import References, Settings
from gpuweyl.registration.result import Registration, assembled

SMALLEST_SIDE = 8
# Pixels at once. A CPU wants them near its cache, and a GPU wants few launches.
_CHUNK = {"cpu": 2**24, "cuda": 2**27}
_BYTES_A_VALUE, _BYTES_A_FRAME = 24, 500_000  # of temporaries; the second are for many rivals


@on_input_device
def register(
    reference: Array,
    moving: Array,
    *,
    model: str = "translation",
    max_shift: Any = None,
    max_angle: float = 20,
    block_size: int = 32,
    mask: Array | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Registration:
    """Find the transforms that align images with a reference, to a fraction of a pixel.

    Tiles of the reference vote on a shift, the discrepancy search finds larger turns, and robust
    least squares refines the result. Gain and offset may differ, also across the image.

    Parameters
    ----------
    reference : array of shape (..., h, w)
    moving : array of shape (..., H, W)
        Leading axes are batches, and broadcast. A Dask array gives lazy results.
    model : {"translation", "rigid", "similarity", "affine", "piecewise"}, optional
        "piecewise" is a translation plus a smooth field of block shifts.
    max_shift : float or one per axis, optional
        The largest shift to accept; 0 holds an axis still. By default a quarter of the image is
        searched, plus any difference in size.
    max_angle : float, optional
        How far, in degrees, to look for the rotation of the models that have one.
    block_size : int, optional
        The spacing of the field of "piecewise", in pixels.
    mask : boolean array of shape (h, w), optional
        True for the reference's pixels that count. The others may be NaN, also in `moving`.
    ndim : {2, 3}, optional
        Volumes can only be translated.
    channel_axis : int, optional
        The axis of colour channels, whose mean is aligned.

    Returns
    -------
    Registration
        A frame that is blank, unrelated, ambiguous or not finite gets ``ok=False``, and the rest
        go on.

    Examples
    --------
    >>> scene = np.random.default_rng(0).integers(0, 256, (80, 80), dtype=np.uint16)
    >>> result = register(scene[8:72, 8:72], scene[13:77, 5:69])
    >>> result.shift.round(1), bool(result.ok)
    (array([ 5., -3.]), True)
    """
    options: dict[str, Any] = {"model": model, "max_shift": max_shift, "max_angle": max_angle}
    options |= {"block_size": block_size, "mask": mask, "ndim": ndim, "channel_axis": channel_axis}
    if lazy.is_lazy(moving):
        return cast(Registration, lazy.register(register, Registration, reference, moving, options))
    require_given(reference=reference, moving=moving)
    place, (reference, moving, mask) = adopt(reference=reference, moving=moving, mask=mask)
    if place.target is None:
        raise TypeError(f"moving is on {place.device}; pass arrays that are on the CPU or on CUDA")
    fixed, loose = _layouts(reference, moving, ndim, channel_axis)
    settings = _settings(fixed, model, max_shift, max_angle, block_size, mask)
    batch = broadcast_batches(reference=fixed.batch, moving=loose.batch)
    references = _checked_references(place, fixed, reference, settings.mask)
    if not batch and settings.mask is None:
        require_finite("moving", moving)
    frames = loose.arrange(place, moving)
    reference_of, frame_of = (broadcast_items(own, batch) for own in (fixed.batch, loose.batch))

    size = _chunk_size(place, fixed, loose, settings.mask)
    parts: list[Aligned] = []
    done: list[Host] = []
    held: list[int] = []
    with np.errstate(all="ignore"):  # frames that are not finite are flagged instead
        for start in range(0, len(frame_of), size):
            wanted = reference_of[start : start + size]
            if (needed := sorted(set(wanted.tolist()))) != held:
                grey = to_grey(place, picked(place, references, needed))
                held, groups = needed, _prepared(place, grey, loose.spatial, settings)
                if not fixed.batch and not groups[0][1].usable[0]:
                    raise ValueError(
                        "reference is constant, so nothing can be aligned with it; "
                        "pass one with detail"
                    )
            wanted = np.array(needed).searchsorted(wanted)
            for members, prepared in groups:
                own = members.searchsorted(wanted)
                (items,) = (members.take(own, mode="clip") == wanted).nonzero()
                chunk, holes = picked(place, frames, frame_of[start + items].tolist()), None
                if settings.mask is not None:
                    chunk, holes = gaps.mended(place, chunk)
                aligner = Aligner(place, prepared, to_grey(place, chunk), settings)
                parts.append(aligner.align(own[items], holes))
                done.append(start + items)

    def joined(arrays: tuple[Array, ...]) -> Array:
        if arrays[0] is None:
            return None
        whole = arrays[0]
        if len(arrays) > 1:
            whole = rows(place, place.xp.concat(arrays), np.concatenate(done).argsort())
        return place.reshape(whole, batch + whole.shape[1:])

    matrix, field, distance, ok = map(joined, zip(*parts, strict=True))
    if not batch and settings.mask is not None and not ok:
        require_finite("moving", moving)
    return assembled(place, matrix, distance, ok, fixed.spatial, loose.spatial, field)


def _prepared(
    place: Place, grey: Array, moving_shape: Shape, settings: Settings
) -> list[tuple[Host, References]]:
    """The references in groups that are cut into blocks alike, each with its members' indices."""
    together = References(place, grey, moving_shape, settings)
    if (together.layouts == together.layouts[0]).all():
        return [(np.arange(grey.shape[0]), together)]
    kinds = np.unique(together.layouts, axis=0, return_inverse=True)[1].ravel()
    groups = (np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1))
    return [(g, References(place, rows(place, grey, g), moving_shape, settings)) for g in groups]


def _chunk_size(place: Place, fixed: Layout, loose: Layout, mask: Host | None) -> int:
    pixels, own = math.prod(loose.spatial), math.prod(fixed.spatial) * bool(fixed.batch)
    values = pixels * loose.channels + own * fixed.channels
    used = fixed.spatial if mask is None else -np.subtract(*bounding_box(mask))
    # A small frame or mask cuts the whole reference into small blocks.
    views = math.prod(fixed.spatial) // int(math.prod(map(min, used, loose.spatial)))
    fitting = memory.items_that_fit(place, _BYTES_A_VALUE * (values + own) + _BYTES_A_FRAME * views)
    return min(max(1, _CHUNK[str(place.target)] // (pixels + 8 * own)), fitting)


def _layouts(
    reference: Array, moving: Array, ndim: int, channel_axis: int | None
) -> tuple[Layout, Layout]:
    if as_integer("ndim", ndim) not in (2, 3):
        raise ValueError(f"ndim is {ndim}; pass 2 or 3")
    channel_axis = common_channel_axis(channel_axis, ndim, moving.ndim, reference.ndim)
    fixed = require_layout("reference", reference.shape, ndim, channel_axis)
    loose = require_layout("moving", moving.shape, ndim, channel_axis)
    for layout in fixed, loose:
        if min(layout.spatial[-2:]) < SMALLEST_SIDE or math.prod(layout.spatial) > MOST_PIXELS:
            raise ValueError(
                f"{layout.name} has shape {layout.shape}; registration needs at least "
                f"{SMALLEST_SIDE} pixels along rows and columns, and at most {MOST_PIXELS:,} in all"
            )
    return fixed, loose


def _settings(
    layout: Layout,
    model: str,
    max_shift: Any,
    max_angle: float,
    block_size: int,
    mask: Array | None,
) -> Settings:
    require_choice("model", model, models.MODELS)
    ndim, limit = len(layout.spatial), None
    if ndim == 3 and model != "translation":
        raise ValueError(f"model is {model!r}, but volumes can only be translated")
    if max_shift is not None:
        limit = to_host(adopt(max_shift=max_shift)[1][0]).astype(float)
        if limit.shape not in ((), (ndim,)) or not np.all(limit >= 0):
            raise ValueError(
                f"max_shift is {max_shift!r}; pass one distance of at least 0, or {ndim} of them"
            )
        limit = np.broadcast_to(limit, ndim)
    if not isinstance(max_angle, numbers.Real) or not 0 <= float(max_angle) <= 180:
        raise ValueError(f"max_angle is {max_angle}; pass degrees from 0 to 180")
    if as_integer("block_size", block_size) < SMALLEST_SIDE:
        raise ValueError(f"block_size is {block_size}; pass at least {SMALLEST_SIDE}")
    if mask is not None:
        mask = checked_masks(mask, layout._replace(batch=()))[0].reshape(layout.spatial)
        if min(-np.subtract(*bounding_box(mask))[-2:]) < SMALLEST_SIDE:
            raise ValueError(
                f"mask leaves under {SMALLEST_SIDE} rows or columns; make more of it True"
            )
    mask = None if mask is None or mask.all() else mask
    return Settings(model, limit, max_angle, block_size, mask, unique=True)


def _checked_references(place: Place, layout: Layout, reference: Array, mask: Host | None) -> Array:
    """(count, channels, *spatial), with a used pixel in the place of each unused one."""
    values = layout.arrange(place, reference)
    if mask is not None:
        first = (slice(int(i), int(i) + 1) for i in np.unravel_index(mask.argmax(), mask.shape))
        values = place.xp.where(place.upload(mask), values, values[(..., *first)])
    if not layout.batch:
        require_finite("reference", layout.restore(place, values))
    return values
