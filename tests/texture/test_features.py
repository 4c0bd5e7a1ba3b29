import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg
from skimage import data

from gpuweyl._backend.arrays import HOST
from gpuweyl.texture import features, learn_prototypes, statistics

GRASS = data.grass()
TILE = GRASS[:45, :38]


def same(first, second):
    np.testing.assert_allclose(first, second, atol=5e-3)


def s1_by_definition(image):
    patches = sliding_window_view(image, (7, 7))
    y, x = np.mgrid[-3:4, -3:4]
    for angle in np.radians([0, 45, 90, 135]):
        u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        envelope = np.exp(-(u**2 + 0.09 * v**2) / (2 * 2.8**2))
        gabor = envelope * np.cos(2 * np.pi * u / 3.5)
        gabor -= envelope * gabor.sum() / envelope.sum()
        responses = (patches * gabor).sum((2, 3)) / np.linalg.norm(gabor)
        yield abs(responses) / (7 * np.sqrt(patches.var((2, 3)) + 0.01))


def c2_by_definition(image, prototypes):
    fine, best = (image - image.mean()) / image.std(), np.zeros(len(prototypes))
    while min(fine.shape) >= 32:
        coarse = sliding_window_view(fine, (2, 2))[::2, ::2].mean((2, 3))
        small, large = (np.array(list(s1_by_definition(octave))) for octave in (fine, coarse))
        c1 = np.maximum(
            sliding_window_view(small[:, 3:-3, 3:-3], (8, 8), (1, 2))[:, ::4, ::4].max((3, 4)),
            sliding_window_view(large, (4, 4), (1, 2))[:, ::2, ::2].max((3, 4)),
        )
        for patch in sliding_window_view(c1, (4, 4, 4)).reshape(-1, 4, 4, 4):
            best = np.maximum(best, np.exp(-((patch - prototypes) ** 2).sum((1, 2, 3))))
        fine = coarse
    return best


def test_c2_matches_its_definition(backend):
    image, prototypes = GRASS[:67, :77], learn_prototypes(data.brick()[:64, :64], 5)
    rows = features(backend.put(image), kind="c2", prototypes=backend.put(prototypes))
    np.testing.assert_allclose(backend.get(rows), c2_by_definition(image, prototypes), rtol=1e-4)


def test_log_covariance_matches_its_definition():
    image = (TILE - TILE.mean()) / TILE.std()
    responses = np.einsum(
        "fij,yxij->fyx", statistics._bank()[:, 0], sliding_window_view(image, (3, 3))
    )
    energy = np.linalg.norm(responses[:8], axis=0)
    directions, contrast = responses[:8] / (energy + 0.001), np.log(energy + 0.01)
    vectors = np.array([*directions, *abs(directions), 0.3 * contrast, 0.3 * image[1:-1, 1:-1]])
    groups = statistics.statistics(HOST, image[None].astype(np.float32))
    smooth = np.clip(10 * (np.quantile(contrast, 0.5, method="higher") - contrast) + 0.5, 0, 1)
    for name, weights in ("all", None), ("smooth", smooth.ravel()):
        covariance = np.cov(vectors.reshape(18, -1), bias=True, aweights=weights)
        entries = linalg.logm(covariance + 1e-4 * np.eye(18))[np.triu_indices(18)]
        same(groups[name][0], entries / np.sqrt(abs(entries) + 0.01) + np.sqrt(np.log(1e4)))


def test_backends_agree_on_images_cut_into_strips(backend):
    images = np.stack([GRASS[:140, :141], data.brick()[:140, :141]])
    rows = backend.get(features([backend.put(image) for image in images]))
    assert rows.dtype == np.float32
    same(rows, features(images))


def test_learnt_prototypes_match_their_source(backend):
    images = backend.put(GRASS[:128, :64].reshape(2, 64, 64))
    rows = features(images, kind="c2", prototypes=learn_prototypes(images, 6))
    np.testing.assert_allclose(backend.get(rows).max(axis=0), np.ones(6), atol=1e-4)


def test_a_row_depends_on_its_image_alone(threads, spare_memory):
    images = GRASS[:270, :380].reshape(6, 45, 10, 38).swapaxes(1, 2)
    threads(2)
    rows = features(images)
    threads(1)
    spare_memory(2_000_000)
    np.testing.assert_array_equal(rows[0, 0], features(TILE))
    np.testing.assert_array_equal(rows[4], features([*images[4], GRASS[:32, :50]])[:-1])


@pytest.mark.parametrize(
    "changed",
    [
        TILE.astype(np.float16),
        np.asfortranarray(TILE).astype(">u2"),
        TILE.astype(np.int64) - 2**62,
        TILE.astype(np.uint64) + 2**63,
        TILE + 1e12,
        (TILE - 128.0) * 1e306,
        TILE * 1e-300,
    ],
)
def test_dtype_brightness_and_contrast_do_not_matter(changed):
    same(features(changed), features(TILE))


def test_colour_is_turned_to_grey():
    colour = data.coffee()[100:140, 100:150]
    expected = features(colour @ [0.299, 0.587, 0.114])
    same(features(colour, channel_axis=-1), expected)
    same(features(np.moveaxis(colour, -1, 0), channel_axis=0), expected)


def test_a_hot_pixel_changes_little():
    image, other = GRASS[:96, :96].astype(float), GRASS[96:192, :96]
    row = features(image)
    image[40, 40] = 1e30
    assert abs(features(image) - row).sum() < abs(features(other) - row).sum() / 2


def test_degenerate_images_have_usable_rows():
    y, x = np.indices((32, 32))
    rows = features(np.stack([y < 0, y + x == 0, y * x == 49, (y + x) % 2 == 0, y < 16, x % 2 > 0]))
    assert np.all(np.isfinite(rows) & (rows >= 0))
    assert len(np.unique(rows, axis=0)) == len(rows)


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (TILE[:31], {}, "smaller than the filters"),
        ([TILE, TILE[:9]], {}, r"images\[1\] has \(9, 38\)"),
        (TILE[0], {}, "two axes"),
        (np.zeros((0, 40, 40)), {}, "at least one pixel"),
        (np.zeros((40, 40, 3)), {}, "looks like colour"),
        (np.zeros((40, 40, 2)), {"channel_axis": -1}, "2 channels"),
        (np.full((40, 40), np.nan), {}, "images has nan"),
        (TILE, {"ndim": 3}, "ndim is 3"),
        (TILE, {"kind": "c1"}, "kind is 'c1'"),
        (TILE, {"prototypes": np.ones((2, 64))}, "prototypes has shape"),
        (TILE, {"prototypes": np.full((2, 4, 4, 4), 9)}, "prototypes reaches 9"),
    ],
)
def test_bad_input(images, options, message):
    with pytest.raises(ValueError, match=message):
        features(images, **options)
