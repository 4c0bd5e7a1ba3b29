"""Thresholds, clusters and segments beside OpenCV, scikit-image, scikit-learn, ckwrap and higra."""

from functools import partial

import cv2
import numpy as np
from skimage import measure
from skimage.filters import threshold_multiotsu, threshold_otsu
from sklearn.cluster import BisectingKMeans, KMeans

from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, picture
from benchmarks.survey._table import Job
from gpuweyl import approximation as ours
from gpuweyl._backend.arrays import to_host

MERGED = {"61×67": (61, 67), "193×217": (193, 217), "613×683": (613, 683)}
REFINED = {"31×37": (31, 37), "97×109": (97, 109), "307×343": (307, 343)}
VOLUMES = {"7×17×19": (7, 17, 19), "13×47×53": (13, 47, 53), "29×101×109": (29, 101, 109)}
TILES = {f"{count:,}": (count, 32, 32) for count in (10, 250, 2500)}
PAIRS = {f"{count:,}": count for count in (100, 100_000, 1_000_000)}
SLOW = 300_000  # pixels from which on a slow peer is left out
COUNT = 16


def jobs(bench):
    otsu, bisecting, ward = "`cv2.threshold`", "`BisectingKMeans` to 16", "higra's Ward tree"
    binned, multiple = "`threshold_otsu`", "`threshold_multiotsu`"
    rows = (
        ("`thresholds`, uint8, 2 classes", otsu, SHAPES, _thresholds, "u1", 2, _otsu),
        ("`thresholds`, uint16, 2 classes", otsu, SHAPES, _thresholds, "u2", 2, _otsu),
        ("`thresholds`, batch of 32², 2 classes", otsu, TILES, _tiles),
        ("`thresholds`, float32, 2 classes", binned, SHAPES, _thresholds, "f4", 2, _binned),
        ("`thresholds`, int32 view, 3 classes", multiple, SHAPES, _thresholds, "i4", 3, _binned),
        ("`optimal`, float32, 1 to 6 clusters", "ckwrap for each", MERGED, _optimal),
        ("`hierarchical`, grey", bisecting, SHAPES, _hierarchical, False),
        ("`hierarchical`, colour", bisecting, MERGED, _hierarchical, True),
        ("`refine`, colour, 16 clusters", "`KMeans`", SHAPES, _refine),
        ("`segments`, colour", ward, MERGED, _segments, True, {}),
        ("`segments`, flsa, volume", ward, VOLUMES, _segments, False, {"criterion": "flsa"}),
        ("`segments`, additive, grey", ward, MERGED, _segments, False, {"criterion": "additive"}),
        ("`segments`, refined, colour", ward, REFINED, _segments, True, {"refine": True}),
        ("`labels` and `image`, colour", "`np.bincount` of given labels", MERGED, _look_ups),
        ("The three increments, colour", "NumPy formulas", PAIRS, _increments),
    )
    for work, peer, sizes, make, *options in rows:
        yield Job(work, peer, sizes, partial(make, bench, *options))


def means_of(rows, labels):
    sums = np.column_stack([np.bincount(labels.ravel(), channel) for channel in rows.T])
    return sums / np.maximum(np.bincount(labels.ravel()), 1)[:, None]


def error_of(image, labels):
    labels = to_host(labels).ravel()
    rows = image.reshape(len(labels), -1)
    return ((rows - means_of(rows, labels).take(labels, axis=0)) ** 2).sum()


def no_worse(image, found, theirs):
    """Without the peer's thresholds, those that part the pixels evenly must do."""
    found = to_host(found)
    if theirs is None:
        theirs = np.quantile(image, np.linspace(0, 1, len(found) + 2)[1:-1])
    reached, bound = (error_of(image, sum(image > t for t in np.ravel(x))) for x in (found, theirs))
    assert reached <= bound * (1 + 1e-10)


def ckwrap_thresholds(image, *counts):
    """Those for the last of the counts."""
    import ckwrap

    if image.dtype.kind == "f":
        values, weights = np.unique(image, return_counts=True)
    else:
        weights = np.bincount(image.ravel())
        values = np.flatnonzero(weights)
        weights = weights[values]
    for count in counts:
        labels = ckwrap.ckmeans(values.astype(float), count, weights=weights.astype(float)).labels
    return values[np.flatnonzero(np.diff(labels))]


def ward_tree(image):
    """The last axis has the channels."""
    import higra

    steps = np.eye(image.ndim - 1, dtype=int)
    grid = higra.get_nd_regular_graph(image.shape[:-1], np.concatenate([steps, -steps]))
    pixels = image.reshape(-1, image.shape[-1]).astype(float)
    return higra.binary_partition_tree_ward_linkage(grid, pixels, altitude_correction="none")


def _deep(shape, dtype):
    """A picture that uses the dtype's finer steps too."""
    fine = picture(shape) + np.random.default_rng(0).random(shape)
    return (fine * (256 if dtype == "u2" else 1)).astype(dtype)


def _otsu(image, _):
    return cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)[0]


def _binned(image, count):
    return threshold_otsu(image) if count == 2 else threshold_multiotsu(image, count)


def _thresholds(bench, dtype, count, rival, shape):
    image = _deep(shape, dtype) if dtype in ("u2", "f4") else picture(shape).astype(dtype)
    moved = bench.put(image)
    if dtype == "i4":
        image, moved = image[::-1, 1:], moved[::-1, 1:]
    call = partial(ours.thresholds, moved, count)
    return Trial(call, partial(rival, image, count), partial(no_worse, image))


def _tiles(bench, shape):
    scene = picture((1600, 1600)).reshape(50, 32, 50, 32).swapaxes(1, 2)
    tiles = scene.reshape(-1, 32, 32)[:: 2500 // shape[0]].copy()

    def check(found, theirs):
        for item in range(0, len(tiles), len(tiles) // 10):
            no_worse(tiles[item], found[item], theirs[item])

    call = partial(ours.thresholds, bench.put(tiles), 2)
    return Trial(call, lambda: [_otsu(tile, 2) for tile in tiles], check)


def _optimal(bench, shape):
    image = _deep(shape, "f4")

    def check(found, theirs):
        labels = to_host(found.labels(6))
        np.testing.assert_allclose(to_host(found.errors)[-1], error_of(image, labels))
        no_worse(image, np.array([image[labels == label].max() for label in range(5)]), theirs)

    peer = partial(ckwrap_thresholds, image, *range(2, 7)) if image.size < SLOW else None
    return Trial(partial(ours.optimal, bench.put(image), 6), peer, check)


def _pixels(shape, colour):
    """With an axis of channels. A volume is cut from a tall picture."""
    image = picture((int(np.prod(shape[:-1])), shape[-1]), colour=colour)
    return image.reshape(*shape, -1)


def _hierarchical(bench, colour, shape):
    image = _pixels(shape, colour)
    rows = image.reshape(-1, image.shape[-1]).astype(np.float32)

    def check(found, theirs):
        error = error_of(image, found.labels(COUNT))
        np.testing.assert_allclose(to_host(found.errors)[COUNT - 1], error)
        assert theirs is None or error < 1.1 * theirs.inertia_

    peer = partial(BisectingKMeans(COUNT, random_state=0).fit, rows) if len(rows) < SLOW else None
    return Trial(partial(ours.hierarchical, bench.put(image), channel_axis=-1), peer, check)


def _refine(bench, shape):
    image = _pixels(shape, True)
    rows = image.reshape(-1, 3).astype(float)
    start = ours.hierarchical(image, channel_axis=-1).labels(COUNT)

    def check(found, theirs):
        assert error_of(image, found) <= (theirs.inertia_ if theirs else error_of(image, start))

    k_means = KMeans(COUNT, init=means_of(rows, start), n_init=1)
    call = partial(ours.refine, bench.put(image), bench.put(start), channel_axis=-1)
    return Trial(call, partial(k_means.fit, rows) if len(rows) < SLOW else None, check)


def _segments(bench, colour, options, shape):
    image = _pixels(shape, colour)

    def check(found, _):
        labels = to_host(found.labels(COUNT))
        assert measure.label(labels + 1, connectivity=1).max() == COUNT
        np.testing.assert_allclose(to_host(found.errors)[COUNT - 1], error_of(image, labels))

    call = partial(ours.segments, bench.put(image), ndim=len(shape), channel_axis=-1, **options)
    return Trial(call, partial(ward_tree, image) if np.prod(shape) < 50_000 else None, check)


def _look_ups(bench, shape):
    image = _pixels(shape, True)
    result = ours.hierarchical(bench.put(image), channel_axis=-1)
    labels = to_host(result.labels(COUNT))

    def check(found, theirs):
        np.testing.assert_allclose(to_host(found[1]), theirs)

    def peer():
        return means_of(image.reshape(-1, 3), labels)[labels]

    return Trial(lambda: (result.labels(COUNT), result.image(COUNT)), peer, check)


def _increments(bench, count):
    rng = np.random.default_rng(0)
    means, sizes = rng.random((3, count, 3)), rng.random((3, count)) + np.array([[1], [2], [1]])
    part, source, target = zip(bench.put(means), bench.put(sizes), strict=True)

    def call():
        return (
            ours.merge_increment(*part, *target, channel_axis=-1),
            ours.split_increment(*part, *source, channel_axis=-1),
            ours.correction_increment(*part, *source, *target, channel_axis=-1),
        )

    def term(other, sign):
        return ((means[0] - means[other]) ** 2).sum(-1) / (sign / sizes[0] + 1 / sizes[other])

    def check(found, theirs):
        np.testing.assert_allclose(list(map(to_host, found)), theirs, 1e-6, 1e-9)

    return Trial(call, lambda: (term(2, 1), term(1, -1), term(2, 1) + term(1, -1)), check)
