import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage import draw

import gpuweyl as gw
from gpuweyl._backend.arrays import HOST
from gpuweyl._kernels.partitions.pieces import gaps
from gpuweyl.cluster.pieces import pieces_of
from gpuweyl.cluster.pixels import PixelGraph
from tests.cluster.graphs import gaussian, same_partition

Y, X = np.indices((128, 128))


def away(y, x):
    return np.hypot(Y - y, X - x)


def numbered(*shapes):
    return sum(number * shape for number, shape in enumerate(shapes, 1))


def compact(rng):
    """Raiser's first kind of picture: ragged clusters."""
    centres = (20, 20), (22, 48), (30, 100), (64, 64), (95, 22), (105, 70), (90, 108)
    return numbered(
        *((away(*c) < 10) & (rng.random(Y.shape) < 0.9 - away(*c) / 14) for c in centres)
    )


def shapes(rng):
    """The second: solid shapes, some inside others."""
    return numbered(
        abs(away(35, 35) - 24) < 2,
        away(35, 35) < 9,
        (abs(Y - 20) < 10) & (abs(X - 95) < 20),
        (Y == 38) & (abs(X - 95) < 25),
        (abs(Y - 95 - 12 * np.sin(X / 7)) < 2) & (X < 60),
        (abs(Y - X) < 2) & (Y > 65),
        (abs(Y - 65) + abs(X - 108)) < 12,
    )


def dotted(rng):
    """The third: two arcs and a disc, of pixels that do not touch."""
    dots = (Y % 2 == 0) & (X % 2 == 0) & (rng.random(Y.shape) < 0.6)
    ring = abs(away(64, 64) - 42) < 5
    return numbered(ring & (X + Y < 105), away(64, 64) < 18, ring & (X + Y > 151)) * dots


def assert_objects(truth, **options):
    labels = gw.extract_objects(truth > 0, **options)
    assert labels.dtype == np.int32
    assert_array_equal(labels > 0, truth > 0)
    assert same_partition(labels[truth > 0], truth[truth > 0])
    assert (np.diff(np.unique(labels[truth > 0], return_index=True)[1]) > 0).all()


@pytest.fixture(params=["ncut", "delaunay"])
def method(request):
    return request.param


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("picture", [compact, shapes, dotted])
def test_the_papers_kinds_of_picture(picture, seed, method):
    assert_objects(picture(np.random.default_rng(seed)), method=method)


@pytest.mark.parametrize("picture", [compact, dotted])
def test_the_papers_own_settings(picture):
    assert_objects(picture(np.random.default_rng(0)), sigma=2, max_ncut=0.005)


@pytest.mark.parametrize(("on", "period"), [(1, 1), (1, 3), (1, 8), (12, 15), (40, 47)])
def test_a_long_scratch_is_whole_even_if_dotted_or_broken(on, period, method):
    truth = np.zeros((300, 1000), int)
    rows, columns = draw.line(10, 0, 250, 999)
    kept = columns % period < on
    truth[rows[kept], columns[kept]] = 1
    truth[rows[kept] + 16, columns[kept]] = 2
    assert_objects(truth, method=method)


def test_large_blobs_stay_whole_and_apart(method):
    truth = np.zeros((400, 700), int)
    truth[:, :300], truth[:, 305:600], truth[5, 650], truth[300, 690] = 1, 2, 3, 4
    assert_objects(truth, method=method)


def test_max_gap_counts_missing_pixels(method):
    truth = np.zeros((9, 60), int)
    truth[:, :5] = truth[:, 15:20] = 1
    truth[:, 31:40] = 2
    assert_objects(truth, max_gap=10, method=method)


def test_ncut_parts_two_crowds_that_a_stray_dot_joins():
    image = np.zeros((40, 90), bool)
    image[::2, :36:2] = image[::2, 46::2] = image[21, 40] = True
    labels = gw.extract_objects(image, max_gap=5.2)
    assert (labels[0, 0], labels[0, 88], labels.max()) == (1, 2, 2)
    assert gw.extract_objects(image, max_gap=5.2, method="delaunay").max() == 1


@pytest.mark.parametrize("density", [0.05, 0.3, 0.6])
def test_pieces_and_gaps_equal_brute_force(density):
    image = np.random.default_rng(0).random((30, 40)) < density
    expected, count = ndimage.label(image, np.ones((3, 3)))
    assert_array_equal(gw.extract_objects(image, max_gap=0), expected)
    points, least = np.argwhere(image), np.full((count, count), np.inf)
    np.minimum.at(least, np.ix_(*[expected[image] - 1] * 2), cdist(points, points))
    near = gaps(*pieces_of(points)[:2], np.full(count, 9.5))
    found = np.zeros_like(least)
    found[np.repeat(range(count), np.diff(near.starts)), near.columns] = near.weights
    assert_allclose(found, np.where(least <= 9.5, least, 0))


def test_memory_follows_the_white_pixels():
    image = np.zeros((3000, 3000), bool)
    image[::30, :100:3] = image[-12:, -12:] = True
    graph = PixelGraph(HOST, np.argwhere(image), 2)
    assert graph.is_thin()
    sides = np.arange(image.sum(), dtype=np.int32) // 34
    list(graph.split(sides))  # compiles
    tracemalloc.start()
    nodes = sum(len(batch.nodes) for batch in graph.split(sides))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert nodes == image.sum()
    assert peak < 10e6


@pytest.mark.parametrize("sigma", [2, 7.3, 25])
def test_the_separable_product_is_the_gaussian_affinity(sigma):
    rng = np.random.default_rng(0)
    points = np.argwhere(rng.random((60, 90)) < 0.1)
    x = rng.random((len(points), 2))
    assert_allclose(
        PixelGraph(HOST, points, sigma).times(x), gaussian(points, sigma) @ x, atol=1e-3
    )


@pytest.mark.parametrize("options", [{}, {"method": "delaunay"}, {"sigma": 2}, {"sigma": 0.5}])
@pytest.mark.parametrize(
    "image", [np.zeros((3, 4)), np.ones((1, 1)), np.ones((1, 5)), np.ones((4, 4))]
)
def test_the_simplest_pictures(image, options):
    assert_array_equal(gw.extract_objects(255 * image, **options), image)


@pytest.mark.parametrize("options", [{}, {"sigma": 2.5}])
def test_every_backend(backend, options):
    truth = numbered(away(12, 12) < 7, away(12, 34) < 7)[:25, :50]
    assert_array_equal(backend.get(gw.extract_objects(backend.put(truth > 0), **options)), truth)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.arange(6).reshape(2, 3), {}, "values from 1 to 5 besides 0"),
        (np.ones((4, 4, 3)), {}, r"shape \(4, 4, 3\)"),
        (np.ones((0, 3)), {}, r"shape \(0, 3\)"),
        ([[0, np.nan]], {}, r"nan at \(0, 1\)"),
        ([[1]], {"method": "mst"}, "method is 'mst'"),
        ([[1]], {"method": "delaunay", "sigma": 2}, "belong to"),
        ([[1]], {"max_gap": 3, "sigma": 2}, "only one"),
        ([[1]], {"sigma": 0}, "sigma is 0"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises(ValueError, match=message):
        gw.extract_objects(image, **options)
