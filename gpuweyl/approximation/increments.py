"""The change in the total squared error from merging, splitting and moving pixels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, adopt, broadcast_batches, require_finite, to_host
from gpuweyl._backend.checks import as_integer
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels import increments


@on_input_device
def merge_increment(
    mean: Any, count: Any, other_mean: Any, other_count: Any, *, channel_axis: int | None = None
) -> Array:
    """The rise in the total squared error when two clusters merge: Kharinov's formula (1).

    Arguments broadcast, one answer for each pair. Colour means need `channel_axis`.

    >>> float(merge_increment(0, 2, 3, 1))
    6.0
    """
    means = {"mean": mean, "other_mean": other_mean}
    counts = {"count": count, "other_count": other_count}
    return _evaluate(increments.merge_increment, means, counts, channel_axis)


@on_input_device
def split_increment(
    part_mean: Any, part_count: Any, mean: Any, count: Any, *, channel_axis: int | None = None
) -> Array:
    """The change, never positive, when a part becomes a cluster of its own: formula (2).

    `mean` and `count` are those of the whole cluster, with the part.

    >>> float(split_increment(3, 1, 1, 3))
    -6.0
    """
    means = {"part_mean": part_mean, "mean": mean}
    counts = {"part_count": part_count, "count": count}
    return _evaluate(increments.split_increment, means, counts, channel_axis)


@on_input_device
def correction_increment(
    part_mean: Any,
    part_count: Any,
    source_mean: Any,
    source_count: Any,
    target_mean: Any,
    target_count: Any,
    *,
    channel_axis: int | None = None,
) -> Array:
    """The change when a part moves from one cluster to another: formula (3).

    The source's mean and count include the part, and the target's do not.

    >>> float(correction_increment(3, 1, 1, 3, 5, 1))
    -4.0
    """
    means = {"part_mean": part_mean, "source_mean": source_mean, "target_mean": target_mean}
    counts = {"part_count": part_count, "source_count": source_count, "target_count": target_count}
    return _evaluate(increments.correction_increment, means, counts, channel_axis)


def _evaluate(
    formula: Callable[..., Array],
    means: dict[str, Any],
    counts: dict[str, Any],
    channel_axis: int | None,
) -> Array:
    """The formula of the squared distances from the first mean to the others, and the counts."""
    named = means | counts
    # Python's numbers suit any device.
    arrays = {name: value for name, value in named.items() if not isinstance(value, int | float)}
    place, adopted = adopt(**(arrays or named))
    xp, given = place.xp, dict(zip(arrays or named, adopted, strict=True))
    for name, value in named.items():
        if value is None:
            raise TypeError(f"{name} is None; pass a number or an array")
        named[name] = place.cast(given[name] if name in given else place.upload(value), np.float64)
        if name in counts and xp.any(named[name] <= 0):
            raise ValueError(f"{name} has {float(xp.min(named[name])):g}; pass counts above 0")
    shape = full = broadcast_batches(**{name: named[name].shape for name in means})
    if channel_axis is not None:
        if not -len(shape) <= as_integer("channel_axis", channel_axis) < len(shape):
            raise ValueError(
                f"channel_axis is {channel_axis} but the means have shape {shape}; "
                "pass one of their axes"
            )
        channel_axis = channel_axis % len(shape) - len(shape)
        shape = shape[:channel_axis] + shape[channel_axis:][1:]
    broadcast_batches(means=shape, **{name: named[name].shape for name in counts})
    part, whole, *_ = counts
    if part == "part_count" and xp.any(named[part] >= named[whole]):
        raise ValueError(
            f"part_count is {to_host(named[part])} but {whole} is {to_host(named[whole])}; "
            "pass a part that is smaller than its cluster"
        )
    first, *others = (named[name] for name in means)
    with np.errstate(invalid="ignore"):
        squares = [(first - other) ** 2 for other in others]
        if channel_axis is not None:  # a product is far quicker than a sum over a short axis
            squares = [xp.moveaxis(xp.broadcast_to(x, full), channel_axis, -1) for x in squares]
            squares = [each @ place.full(each.shape[-1], 1, np.float64) for each in squares]
        change = formula(*squares, *(named[name] for name in counts))
    if not xp.all(xp.isfinite(change)):  # as it is whenever an argument is not
        for name, value in named.items():
            require_finite(name, value)
    return place.export(change)
