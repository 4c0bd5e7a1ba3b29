"""Nearest-neighbour classification, and the experiment that ranks the metrics by it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import Array, Place, Shape, adopt, require_finite, to_host
from gpuweyl._backend.checks import as_count
from gpuweyl._backend.cuda import on_input_device
from gpuweyl.texture.description import describe
from gpuweyl.texture.filters import joined
from gpuweyl.texture.metrics import METRICS, checked_metric, checked_rows, pairwise
from gpuweyl.texture.pictures import SMALLEST, Pictures, as_pictures

_PAIR_BYTES = 40  # its distance, copies of that, and its rank


@dataclass(frozen=True, eq=False)
class MetricRanking:
    """Metrics, best first. Equally good ones keep the order in which they were given.

    Attributes
    ----------
    metrics : tuple of str
    accuracies : tuple of float
        The share of tiles that their nearest other tiles assign to the right texture.
    n_tiles : int
    """

    metrics: tuple[str, ...]
    accuracies: tuple[float, ...]
    n_tiles: int

    def __str__(self) -> str:
        pairs = zip(self.metrics, self.accuracies, strict=True)
        return "\n".join(f"{metric:<14}{accuracy:.3f}" for metric, accuracy in pairs)


@on_input_device
def classify(
    train_images: Array,
    train_labels: Any,
    test_images: Array,
    *,
    k: int = 1,
    metric: str = "l1",
    p: float | None = None,
    kind: str = "full",
    prototypes: Array | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Array:
    """Give each test image the commonest label of its `k` nearest training images.

    A tied vote goes to the label with the nearest image. Images and the other options are those
    of `features` and `distances`; training and test images may differ in size.

    Parameters
    ----------
    train_labels : array with the batch shape of `train_images`
        Numbers or strings.

    Returns
    -------
    array with the batch shape of `test_images`
        Numbers are on the images' device; strings are in a NumPy array.
    """
    train = as_pictures("train_images", train_images, ndim, channel_axis)
    test = as_pictures("test_images", test_images, ndim, channel_axis)
    adopt(train_images=train.stacks[0], test_images=test.stacks[0])
    labels, voting = _checked_labels(train_labels, train.batch), _voting(k, metric, p, train.batch)
    rows = {
        "train_images": describe(train, kind, prototypes),
        "test_images": describe(test, kind, prototypes),
    }
    return _predicted(test.place, rows, labels, voting, test.batch)


@on_input_device
def classify_rows(
    train_rows: Array,
    train_labels: Any,
    test_rows: Array,
    *,
    k: int = 1,
    metric: str = "l1",
    p: float | None = None,
) -> Array:
    """`classify` for (..., columns) rows: features that were computed before, or histograms."""
    place, (train, test) = adopt(train_rows=train_rows, test_rows=test_rows)
    labels = _checked_labels(train_labels, train.shape[:-1])
    voting, rows = _voting(k, metric, p, train.shape[:-1]), {"train_rows": train, "test_rows": test}
    return _predicted(place, rows, labels, voting, test.shape[:-1])


@on_input_device
def compare_metrics(
    images: Array,
    *,
    grid: int = 3,
    metrics: Sequence[str] | None = None,
    k: int = 1,
    p: float | None = None,
    kind: str = "full",
    prototypes: Array | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> MetricRanking:
    """Cut each texture into `grid` × `grid` tiles, and rank metrics by leave-one-out accuracy.

    Each image is one class. Rows and columns that are left over by the cut are dropped. By
    default all metrics compete, "lp" only if `p` is given. The other options are `classify`'s.
    """
    textures = as_pictures("images", images, ndim, channel_axis)
    place, grid, count = textures.place, as_count("grid", grid, 2), math.prod(textures.batch)
    if count < 2:
        raise ValueError("images holds one texture; pass at least two to tell apart")
    if metrics is None:
        metrics = [metric for metric in METRICS if metric != "lp" or p is not None]
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names or (p is not None and "lp" not in names):
        raise ValueError(f"metrics is {metrics!r} and p is {p}; name at least one, and 'lp' for p")
    n_tiles = count * grid**2
    votings = [_voting(k, name, p if name == "lp" else None, (n_tiles - 1,)) for name in names]
    tiles = Pictures(place, [_tiles(place, stack, grid) for stack in textures.stacks], (n_tiles,))
    rows, classes = describe(tiles, kind, prototypes), place.arange(n_tiles) // grid**2
    accuracies = []
    for voting in votings:
        (table,) = checked_rows(place, voting.metric, images=rows)
        found = voting.winners(place, table, classes, None) // grid**2
        accuracies.append(int(place.xp.count_nonzero(found == classes)) / n_tiles)
    order = sorted(range(len(names)), key=lambda i: -accuracies[i])
    return MetricRanking(
        tuple(names[i] for i in order), tuple(accuracies[i] for i in order), n_tiles
    )


def _tiles(place: Place, stack: Array, grid: int) -> Array:
    channels, (height, width) = stack.shape[1], (length // grid for length in stack.shape[2:])
    if min(height, width) < SMALLEST:
        raise ValueError(
            f"grid is {grid}, which cuts images of {stack.shape[2:]} pixels into tiles smaller "
            f"than the filters; pass at least {SMALLEST * grid} pixels on each side"
        )
    kept = stack[..., : grid * height, : grid * width]
    cut = place.reshape(kept, (-1, channels, grid, height, grid, width))
    cut = place.xp.permute_dims(cut, (0, 2, 4, 1, 3, 5))
    return place.reshape(cut, (-1, channels, height, width))


@dataclass(frozen=True)
class _Voting:
    k: int
    metric: str
    p: float

    def winners(self, place: Place, train: Array, classes: Array, test: Array | None) -> Array:
        """For each test row, the nearest training row of the class with the most votes.

        Without `test`, each training row is tested against the others.
        """
        xp, count, found = place.xp, train.shape[0], []
        queries = train if test is None else test
        for run in memory.chunks(place, queries.shape[0], _PAIR_BYTES * max(count, self.k**2)):
            table = pairwise(place, queries[run, :], train, self.metric, self.p)
            if test is None:
                own = place.arange(run.start, run.stop)[:, None] == place.arange(count)
                table = xp.where(own, math.inf, table)
            if self.k == 1:
                found.append(xp.argmin(table, axis=1))
                continue
            nearest = xp.argsort(table, axis=1, stable=True)[:, : self.k]
            votes = place.reshape(xp.take(classes, place.reshape(nearest, (-1,))), nearest.shape)
            support = xp.count_nonzero(votes[:, :, None] == votes[:, None, :], axis=2)
            best = xp.argmax(support, axis=1, keepdims=True)
            found.append(xp.take_along_axis(nearest, best, axis=1)[:, 0])
        return joined(place, found, axis=0)


def _voting(k: int, metric: str, p: float | None, batch: Shape) -> _Voting:
    if (k := as_count("k", k)) > (count := math.prod(batch)):
        raise ValueError(f"k is {k} but there are {count} examples to vote; pass at most that many")
    return _Voting(k, *checked_metric(metric, p))


def _checked_labels(labels: Any, batch: Shape) -> np.ndarray[Any, Any]:
    if not isinstance(labels, np.ndarray) and hasattr(labels, "__dlpack__"):
        labels = to_host(adopt(train_labels=labels)[1][0])
    labels = np.asarray(labels)
    if labels.shape != tuple(batch):
        raise ValueError(
            f"train_labels has shape {labels.shape}; pass one label for each example, "
            f"in the shape {tuple(batch)}"
        )
    if labels.dtype.kind == "f":
        require_finite("train_labels", labels)
    return np.ravel(labels)


def _predicted(
    place: Place, rows: dict[str, Array], labels: Array, voting: _Voting, batch: Shape
) -> Array:
    train, test = checked_rows(place, voting.metric, **rows)
    codes: dict[Any, int] = {}
    classes = place.upload([codes.setdefault(label, len(codes)) for label in labels.tolist()])
    winners = voting.winners(place, train, classes, test)
    if labels.dtype.kind not in "biuf":
        return labels[to_host(winners)].reshape(batch)[()]
    return place.export(place.reshape(place.xp.take(place.upload(labels), winners), batch))
