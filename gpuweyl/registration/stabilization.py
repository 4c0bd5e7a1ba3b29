"""Align a stack with a reference that is built from the stack itself."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, adopt, numpy_dtype, to_host
from gpuweyl._backend.checks import as_integer
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._backend.layout import Layout, require_layout
from gpuweyl.registration import lazy, pyramids
from gpuweyl.registration.api import register
from gpuweyl.registration.indexing import picked
from gpuweyl.registration.result import Registration

_MOST_SAMPLES = 128
_SAMPLE_VALUES = 2**24
_ROUNDS = 3
_SETTLED = 0.05  # pixels; if no frame has moved that far, another mean would be no sharper


@on_input_device
def stabilize(
    stack: Array,
    *,
    reference: Array | int | None = None,
    model: str = "translation",
    ndim: int = 2,
    channel_axis: int | None = None,
    **options: Any,
) -> Registration:
    """Align the frames of a stack with each other.

    Parameters
    ----------
    stack : array of shape (frames, H, W)
        A Dask array gives lazy results, though the reference is built at once.
    reference : array or int, optional
        An image, or the number of a frame. By default it is the mean of up to 128 frames, aligned
        with the most typical of them.
    model, ndim, channel_axis, **options
        As for `register`.

    Returns
    -------
    Registration
        Its `reference` is the one that was used, and ``apply(stack)`` gives the steady stack.
    """
    stack = stack if hasattr(stack, "shape") else adopt(stack=stack)[1][0]
    layout = _layout(stack, ndim, channel_axis)
    options |= {"model": model, "ndim": ndim, "channel_axis": layout.channel_axis}
    (count,) = layout.batch
    if reference is None:
        indices = sample_indices(count, math.prod(layout.shape[1:]))
        step = indices[1] - indices[0] if len(indices) > 1 else 1
        reference = build_reference(lazy.computed(stack[indices[0] :: step, ...]), **options)
    elif isinstance(reference, int | np.integer):
        if not -count <= as_integer("reference", reference) < count:
            raise ValueError(f"reference is frame {reference}, but the stack has {count}")
        reference = lazy.computed(stack[int(reference), ...])
    return dataclasses.replace(register(reference, stack, **options), reference=reference)


def sample_indices(count: int, values_per_frame: int) -> list[int]:
    """Evenly spaced frames that are enough for a reference, and fit in memory."""
    step = -(-count // min(_MOST_SAMPLES, max(3, _SAMPLE_VALUES // values_per_frame)))
    return list(range((count - 1) % step // 2, count, step))


@on_input_device
def build_reference(
    frames: Array, *, ndim: int = 2, channel_axis: int | None = None, **options: Any
) -> Array:
    """The mean of some frames, aligned with the most typical one and then with that mean."""
    place, (frames,) = adopt(frames=frames)
    xp, layout = place.xp, _layout(frames, ndim, channel_axis)
    options |= {"ndim": ndim, "channel_axis": layout.channel_axis}
    frames = place.cast(frames, np.result_type(numpy_dtype(frames), np.float32))
    ranking = _typical_first(place, layout, frames)
    reference = frames[ranking[0], ...]
    before = math.nan
    for round_ in range(_ROUNDS):
        found = register(reference, frames, **options)
        good = np.flatnonzero(to_host(found.ok))
        if round_ == 0 and 2 * len(good) < len(ranking):
            # One frame may be too noisy to align with; the mean of its look-alikes is less so.
            members = ranking[: max(2, len(ranking) // 5)]
            alike = xp.mean(xp.take(frames, place.upload(members), axis=0), axis=0)
            other = register(alike, frames, **options)
            # Those in the mean match their own noise there, wherever they really lie.
            others = np.setdiff1d(np.flatnonzero(to_host(other.ok)), members)
            if len(others) > len(good):
                found, good = other, others
        matrices = to_host(found.matrix)[:, :-1]
        places = matrices[..., :-1] @ np.array(layout.spatial) + matrices[..., -1]
        settled = found.field is None and abs(places - before).max() < _SETTLED
        if settled or not good.size:
            break
        before = places
        aligned = found.apply(frames, fill=math.nan, channel_axis=layout.channel_axis)
        aligned = picked(place, aligned, good.tolist())
        seen = xp.isfinite(aligned)
        count = xp.sum(place.cast(seen, "uint8"), axis=0, dtype=frames.dtype)
        mean = xp.sum(xp.where(seen, aligned, 0.0), axis=0) / xp.maximum(count, 1.0)
        reference = xp.where(count > 0, mean, reference)
    return place.export(reference)


def _layout(stack: Array, ndim: int, channel_axis: int | None) -> Layout:
    layout = require_layout("stack", tuple(stack.shape), ndim, channel_axis)
    if len(layout.batch) != 1 or layout.channel_axis == -len(layout.shape):
        raise ValueError(
            f"stack has shape {layout.shape}; with ndim={ndim}, pass one leading axis of frames"
        )
    return layout


def _typical_first(place: Place, layout: Layout, frames: Array) -> list[int]:
    """The usable frames: the one that most resembles many others, and then those most like it."""
    xp = place.xp
    with np.errstate(all="ignore"):
        grey = pyramids.to_grey(place, layout.arrange(place, frames))
        small = pyramids.build_frames(place, grey, pyramids.choose_steps(layout.spatial, 48, False))
        rows = place.reshape(
            pyramids.normalised(place, small.levels[-1], small.scalings), (grey.shape[0], -1)
        )
        finite = xp.all(xp.isfinite(place.reshape(grey, (grey.shape[0], -1))), axis=1)
    usable = np.flatnonzero(to_host(small.usable & finite))
    if not usable.size:
        raise ValueError("stack has only constant or non-finite frames; pass some with detail")
    products = to_host(rows @ rows.T)[np.ix_(usable, usable)]
    sizes = np.sqrt(products.diagonal()) + 1e-12
    likeness = products / np.outer(sizes, sizes) + np.eye(len(usable))
    typical = np.sort(likeness, axis=1)[:, -(len(usable) // 2 + 1) :].sum(axis=1).argmax()
    return list(usable[np.argsort(-likeness[typical], kind="stable")].tolist())
