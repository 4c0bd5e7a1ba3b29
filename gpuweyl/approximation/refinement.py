"""Lower the error of any labelling by exact reclassification."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import (
    Array,
    Place,
    adopt,
    broadcast_batches,
    broadcast_items,
    first_true,
    numpy_dtype,
    to_host,
)
from gpuweyl._kernels.reclassification.launch import Cloud
from gpuweyl.approximation.pictures import read_batch
from gpuweyl.approximation.refinement_descent import descend, measured
from gpuweyl.approximation.refinement_parts import move_parts
from gpuweyl.approximation.values import Values, centred, distinct_values


@cuda.on_input_device
def refine(image: Array, labels: Array, *, ndim: int = 2, channel_axis: int | None = None) -> Array:
    """Move pixels between clusters for as long as that lowers the total squared error.

    Each move is priced by Kharinov's exact formula (3), which allows for the shift of both means,
    so it goes on where k-means stops. Large parts of clusters move first, and a cluster may be
    merged away to split another. At the end no pixel, and no group of equal pixels, can gain by a
    move. That is a local minimum; `optimal` finds the global one of a grey image.

    Parameters
    ----------
    image
        Grey, or with `channel_axis` colour or multispectral. Leading axes are a batch.
    labels
        A whole number of any dtype for each pixel, without the channel axis. Every value is a
        cluster, 0 and -1 too. Clusters need not be connected, and do not stay so.
    ndim
        How many of the last axes are spatial.
    channel_axis
        The image's axis of channels.

    Returns
    -------
    array
        New labels in the dtype of `labels`. Each value is still in use, and no other.

    Examples
    --------
    The 4 is nearer to the mean of its own cluster, 2, than to 7. Yet the error falls from 8 to 4.5:

    >>> refine([[0, 4, 7]], [[0, 0, 1]])
    array([[0, 1, 1]])
    """
    place, (_, given) = adopt(image=image, labels=labels)
    _, layout, items = read_batch(image, ndim, channel_axis)
    _require_whole(place, given)
    own_batch = tuple(given.shape[: -len(layout.spatial)])
    if tuple(given.shape[len(own_batch) :]) != layout.spatial or 0 in own_batch:
        raise ValueError(
            f"labels has shape {tuple(given.shape)} but the image's pixels have shape "
            f"{layout.spatial}; pass one label for each pixel"
        )
    batch = broadcast_batches(image=layout.batch, labels=own_batch)
    rows = place.reshape(given, (-1, items.shape[1]))
    pairs = zip(
        broadcast_items(layout.batch, batch), broadcast_items(own_batch, batch), strict=True
    )
    refined = [_refined(place, items[int(item), ...], rows[int(row), :]) for item, row in pairs]
    return place.export(place.reshape(place.xp.stack(refined), (*batch, *layout.spatial)))


def _require_whole(place: Place, labels: Array) -> None:
    if labels is None:
        raise TypeError("labels is None; pass a whole number for each pixel")
    if numpy_dtype(labels).kind == "f":
        whole = place.xp.isfinite(labels) & (labels == place.xp.floor(labels))
        if not place.xp.all(whole):
            at = first_true(~whole)
            raise ValueError(
                f"labels has {float(labels[at])} at {at}; pass a whole number for each pixel"
            )


def _refined(place: Place, pixels: Array, labels: Array) -> Array:
    names = distinct_values(place, labels[:, None])
    if (count := len(names.counts)) == 1:
        return labels
    values = distinct_values(place, pixels, any_order=True)
    numbers = _reclassified(place, values, names.index, count)
    return place.xp.take(place.upload(names.distinct[:, 0]), numbers)


def _reclassified(place: Place, values: Values, labels: Array, count: int) -> Array:
    """Labels from 0 for the pixels. The points that move are the equal pixels of one cluster."""
    points, most_groups = _scaled(values), None
    while True:
        groups, rows, owners = _grouped(place, values, labels, count)
        if len(rows) == most_groups:
            return labels
        whole = groups is values
        cloud = Cloud.of(place, points if whole else points[rows], groups.counts)
        guess = np.zeros((count, 1 + points.shape[1]))
        found = measured(cloud, cloud.place.upload(owners, np.int32), guess)
        if most_groups is None:
            found = move_parts(cloud, found)
        moved = descend(cloud, found, reach=0.25).labels
        moved = moved if cloud.place is place else place.upload(to_host(moved))
        labels = place.xp.take(moved, groups.index)
        if whole:
            return labels
        most_groups = len(rows)  # equal pixels that have met may now gain by moving together


def _grouped(
    place: Place, values: Values, labels: Array, count: int
) -> tuple[Values, Array, Array]:
    """The groups, which are `values` unless a label divides one, with their values and labels."""
    size = len(values.counts)
    if place.target == "cpu":  # where the usual case can be told without a second grouping
        owners = np.empty(size, labels.dtype)
        owners[values.index] = labels
        if np.array_equal(owners.take(values.index), labels):
            return values, np.arange(size), owners
    keys = place.cast(values.index, np.int64) * count + place.cast(labels, np.int64)
    groups = distinct_values(place, keys[:, None], any_order=True)
    rows, owners = np.divmod(groups.distinct[:, 0], count)
    return values if len(rows) == size else groups, rows, owners


def _scaled(values: Values) -> Array:
    """A power of two changes no decision, and keeps the squares of any float64 within range."""
    if values.distinct.dtype != np.float64:
        return centred(values.distinct)
    exponent = np.frexp(np.abs(values.distinct).max())[1]
    return centred(np.ldexp(values.distinct, 400 - exponent))
