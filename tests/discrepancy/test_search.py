"""`find_template` and `find_all` on whole pictures and hard inputs."""

import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import gpuweyl as gw
from gpuweyl.discrepancy import problem, suppression
from tests.cuda_host.counting import counting

CAMERA = skimage.data.camera()
CAT = skimage.data.chelsea()[..., 1].copy()


def noisy(image, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return np.clip(np.rint(image + noise), 0, 255).astype(np.uint8)


def assert_is_minimum(match, image, template, **options):
    distances = gw.discrepancy_map(image, template, **{"cells": "auto"} | options)
    assert tuple(match.position) == np.unravel_index(distances.argmin(), distances.shape)
    assert match.distance == distances.min()


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("seed", range(6))
def test_the_minimum_over_many_tiles_on_any_threads(dtype, seed, threads):
    rng = np.random.default_rng(seed)
    source, size = [CAMERA, CAT][seed % 2], rng.integers(21, 30, 2)
    image = noisy(np.hstack([CAMERA, CAMERA[::-1, :300]]), [1, 15, 40][seed % 3]).astype(dtype)
    y, x = rng.integers(0, 250, 2)
    template = source[y : y + size[0], x : x + size[1]].astype(dtype)
    threads(1 + seed % 3)
    assert_is_minimum(gw.find_template(image, template), image, template)


@pytest.mark.parametrize("options", [{}, {"mask": CAT[:24, :24] > 110}], ids=["plain", "masked"])
def test_many_templates_equal_one_at_a_time(options, threads):
    rng, image = np.random.default_rng(0), noisy(CAMERA[:300], 8)
    corners = rng.integers(0, 270, (40, 2))
    templates = np.stack([[CAMERA, CAT][y % 2][y : y + 24, x : x + 24] for y, x in corners])
    templates[::7] = [image[y : y + 24, x : x + 24] for y, x in corners[::7]]
    threads(2)
    together = gw.find_template(image, templates, **options)
    assert together.position.shape == (40, 2)
    for index, (match, template) in enumerate(zip(together, templates, strict=True)):
        alone = gw.find_template(image, template, **options)
        assert match.item == index
        for field in "position", "distance", "score", "subpixel":
            np.testing.assert_array_equal(getattr(match, field), getattr(alone, field))


@pytest.mark.parametrize("job_size", [problem.JOB_SIZE, 1])
def test_batches_keep_their_axes(backend, job_size, monkeypatch):
    monkeypatch.setattr(problem, "JOB_SIZE", job_size)
    frames = np.stack([CAMERA[100 + i : 140 + i, 200:250] for i in range(3)])
    templates = np.stack([CAMERA[110:131, 205 + j : 226 + j] for j in range(2)])[:, None]
    match = gw.find_template(backend.put(frames), backend.put(templates))
    expected = [[(10 - i, 5 + j) for i in range(3)] for j in range(2)]
    np.testing.assert_array_equal(backend.get(match.position), expected)
    np.testing.assert_array_equal(backend.get(match.item), [[0, 1, 2], [3, 4, 5]])
    np.testing.assert_array_equal(backend.get(match[1, 2].box), [6, 8, 21, 21])
    np.testing.assert_array_equal(backend.get(match[match.item > 3].position), expected[1][1:])


@pytest.mark.parametrize("dtype", ["u1", "f4"])  # sums that are exact, and that are rounded
def test_ties_go_to_the_first_placement(kernel_backend, dtype):
    tile = np.random.default_rng(0).integers(0, 250, (5, 7))
    image = np.tile(tile, (14, 12)).astype(dtype)
    if image.dtype.kind == "f":
        image /= 3.7
    exact = image[13:34, 30:52].copy()
    rough = exact + (CAT[:21, :22] % 3).astype(dtype)
    match = gw.find_template(
        kernel_backend.put(image), kernel_backend.put(np.stack([exact, rough]))
    )
    np.testing.assert_array_equal(kernel_backend.get(match.position), [(3, 2), (3, 2)])
    assert kernel_backend.get(match.distance)[0] < 1e-7 < kernel_backend.get(match.distance)[1]


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_copy_is_at_exactly_zero(dtype):
    match = gw.find_template(CAMERA.astype(dtype), CAMERA[300:341, 250:287].astype(dtype))
    assert (match.distance, match.score, *match.position) == (0, 1, 300, 250)
    np.testing.assert_allclose(match.subpixel, (300, 250), atol=1e-9)


def test_gain_and_offset_do_not_matter():
    match = gw.find_template(noisy(CAMERA * 0.7 + 20, 1), CAMERA[100:148, 200:248])
    assert tuple(match.position) == (100, 200)
    assert 0.95 < match.score < 1


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_flat_image_scores_zero(kernel_backend, dtype):
    arguments = np.full((40, 70), 9, dtype), CAT[:22, :22].astype(dtype)
    match = gw.find_template(*map(kernel_backend.put, arguments))
    assert kernel_backend.get(match.score) == pytest.approx(0, abs=1e-6)
    np.testing.assert_array_equal(kernel_backend.get(match.subpixel), (0, 0))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("seed", range(4))
def test_flat_windows_tie_but_hide_no_better_one(dtype, seed):
    image, template = np.full((70, 90), 9, dtype), CAT[100:122, 100 + seed : 122].astype(dtype)
    image[30:, :45] = 50
    image[60:, 70:] = template[:10, :1] // (1 + seed % 2)
    assert_is_minimum(gw.find_template(image, template), image, template)


@pytest.mark.parametrize("options", [{}, {"mask": CAT[:64, :64] > 110}], ids=["plain", "masked"])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_noise_in_noise_where_the_bounds_are_close_to_the_limit(dtype, options):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (90, 110)).astype("u1" if options else dtype)
    for template in rng.integers(0, 256, (5, 64, 64)).astype(dtype):
        assert_is_minimum(gw.find_template(image, template, **options), image, template, **options)


def test_a_blank_template_scores_one_or_zero():
    blank, image = np.zeros((21, 21), np.uint8), CAT[:60, :60].copy()
    assert gw.find_template(image, blank, normalize="none", cells=1).score == 0
    image[30:51, 8:29] = 0
    found = gw.find_all(image, blank, normalize="none", cells=1)
    assert (found.position.tolist(), found.score.tolist()) == ([[30, 8]], [1])


def test_a_large_offset_in_float32(kernel_backend):
    image = (30000 + np.random.default_rng(0).normal(0, 10, (256, 256))).astype(np.float32)
    match = gw.find_template(kernel_backend.put(image), kernel_backend.put(image[77:93, 140:156]))
    assert tuple(kernel_backend.get(match.position)) == (77, 140)
    assert kernel_backend.get(match.distance) < 1e-7


@pytest.mark.parametrize("outlier", [1e9, -3e38])
def test_detail_below_the_quantisation_is_still_found(kernel_backend, outlier):
    image = (CAT[100:150, 100:180] / 255).astype(np.float32)
    image[0, 0], image[:, 60:] = outlier, 0
    template = noisy(CAT[120:141, 125:146], 2).astype(np.float32)
    match = gw.find_template(kernel_backend.put(image), kernel_backend.put(template))
    assert tuple(kernel_backend.get(match.position)) == (20, 25)


@pytest.mark.parametrize("normalize", ["contrast", "none"])
@pytest.mark.parametrize("factor", [1e-100, 1e-41, 1e45, 1e100])
def test_values_beyond_float32(normalize, factor):
    image, template = noisy(CAT[100:160, 100:180], 3) * factor, CAT[120:141, 125:146] * factor
    match = gw.find_template(image, template, normalize=normalize)
    assert tuple(match.position) == (20, 25)
    assert_is_minimum(match, image, template, normalize=normalize)


@pytest.mark.parametrize("factor", [1e-145, 1e-163, 1e-170])
def test_search_and_map_agree_where_squares_underflow(factor):
    image, template = CAT[100:160, 100:180] * factor, CAT[120:141, 125:146].astype(float)
    assert_is_minimum(gw.find_template(image, template), image, template)


def test_a_large_bright_uint16_template_does_not_overflow():
    coarse = np.random.default_rng(0).integers(60000, 65536, (128, 128), dtype=np.uint16)
    image = coarse.repeat(32, 0).repeat(32, 1)
    match = gw.find_template(image, image[1500:2524, 2900:3924])
    assert (match.distance, *match.position) == (0, 1500, 2900)


def test_subpixel_positions(backend):
    for shift in (0.3, -0.45), (-0.1, 0.25):
        image = ndimage.shift(CAT[80:140, 140:200].astype(np.float32), shift, order=5) * 0.8 + 9
        template = CAT[90:130, 150:190].astype(np.float32)
        match = gw.find_template(backend.put(image), backend.put(template))
        np.testing.assert_allclose(backend.get(match.subpixel), np.add(shift, 10), atol=0.03)


def test_subpixel_positions_in_a_signal_and_a_volume():
    for shape, shift, dtype, normalize in (
        ((90,), (0.35,), "i2", "mean"),
        ((22, 22, 22), (0.2, -0.3, 0.4), "f4", "contrast"),
    ):
        smooth = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 2e4, shape), 2)
        image, template = ndimage.shift(smooth, shift), smooth[(slice(4, -4),) * len(shape)]
        match = gw.find_template(
            image.astype(dtype), template.astype(dtype), normalize=normalize, ndim=len(shape)
        )
        np.testing.assert_allclose(match.subpixel, np.add(shift, 4), atol=0.02)


def symbols(corners, shape=(90, 160)):
    symbol = ndimage.gaussian_filter(np.pad(np.tri(13) * 180.0, 4), 1) + 30
    image = np.full(shape, 30.0)
    for y, x in corners:
        image[y : y + 21, x : x + 21] = symbol
    return noisy(image, 4), noisy(symbol, 0)


def test_eight_copies_give_eight_matches(kernel_backend):
    corners = [(y, x) for y in (0, 69) for x in (0, 21, 80, 139)]
    found = gw.find_all(*map(kernel_backend.put, symbols(corners)))
    assert sorted(map(tuple, kernel_backend.get(found.position).tolist())) == corners
    assert np.all(np.diff(kernel_backend.get(found.score)) <= 0)


def test_max_matches_counts_for_each_item():
    first, template = symbols([(5, 5), (40, 50), (60, 100)])
    images = np.stack([first, symbols([])[0], symbols([(40, 50)])[0]])
    everything, limited = (gw.find_all(images, template, max_matches=most) for most in (None, 2))
    assert sorted(everything.item) == [0, 0, 0, 2]
    assert sorted(limited.item) == [0, 0, 2]
    assert list(limited.score[limited.item == 0]) == list(
        everything.score[everything.item == 0][:2]
    )


@pytest.mark.parametrize("max_matches", [None, 2])
def test_suppression_equals_comparing_every_pair(max_matches):
    rng = np.random.default_rng(0)
    items, corners = rng.integers(0, 3, 300), rng.integers(0, (9, 60, 25), (300, 3))
    sizes, expected = rng.integers(1, 12, (300, 3)), []
    for i, item in enumerate(items):
        rivals = [j for j in expected if items[j] == item]
        ends = np.minimum(corners[rivals] + sizes[rivals], corners[i] + sizes[i])
        common = (ends - np.maximum(corners[rivals], corners[i])).clip(0).prod(axis=1)
        smaller = np.minimum(sizes[rivals].prod(axis=1), sizes[i].prod())
        if len(rivals) != max_matches and np.all(common <= smaller / 4):
            expected.append(i)
    kept = suppression.distinct(items, corners + sizes / 2, sizes, np.zeros(300), 0.25, max_matches)
    assert list(kept) == expected


def test_nothing_found_is_an_empty_match(backend):
    found = gw.find_all(backend.put(CAMERA[:40, :50]), backend.put(CAT[90:112, 150:172]))
    assert (len(found), bool(found), list(found)) == (0, False, [])
    assert backend.get(found.position).shape == backend.get(found.subpixel).shape == (0, 2)


@pytest.mark.parametrize(("max_overlap", "step"), [(0, 24), (0.3, 20), (0.5, 12), (1, 4)])
def test_overlap_is_a_share_of_the_area(max_overlap, step):
    image = np.tile(CAT[:24, :4], (1, 2500))
    found = gw.find_all(image, image[:, :24], max_overlap=max_overlap, min_score=0.99)
    np.testing.assert_array_equal(found.position[:, 1], np.arange(0, 9977, step))


def test_launches_and_stalls_do_not_grow_with_the_batch(cuda):
    def count(frames):
        arguments = (
            cuda.put(np.stack([CAMERA[100:140, 200:250]] * frames)),
            cuda.put(CAMERA[110:131, 205:226]),
        )
        with counting() as counts:
            gw.find_template(*arguments)
            gw.discrepancy_map(*arguments)
        return counts.launches, counts.stalls

    launches, stalls = count(1)
    assert count(9) == (launches, stalls)
    assert len(launches) <= 14
    assert len(stalls) <= 2  # each call checks that its templates are not flat


def test_little_device_memory_changes_no_match(cuda, spare_memory):
    frames = cuda.put(np.stack([noisy(CAMERA[100 + i : 140 + i, 200:250], 3) for i in range(5)]))
    template = cuda.put(CAMERA[110:131, 205:226])

    def results():
        with counting() as counts:
            matches = gw.find_template(frames, template), gw.find_all(frames, template)
        fields = [x for m in matches for x in (m.subpixel, m.distance, m.item)]
        return [*map(cuda.get, [*fields, gw.discrepancy_map(frames, template)])], counts.launches

    whole, few = results()
    spare_memory(900_000)
    chunked, many = results()
    np.testing.assert_equal(chunked, whole)
    assert many.count("prepare") == 3 * few.count("prepare")


def test_a_grey_template_in_a_colour_image_is_explained():
    with pytest.raises(ValueError, match=r"template has shape \(9, 9\).* no axis for channel_axis"):
        gw.find_template(skimage.data.chelsea(), CAT[:9, :9], channel_axis=-1)


def test_mixed_devices_are_refused(cuda):
    with pytest.raises(ValueError, match=r"image is on .* but template is on cpu"):
        gw.find_template(cuda.put(CAMERA), CAMERA[:9, :9])


def test_torch_tensors_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    image = torch.tensor(CAMERA, dtype=torch.float32, requires_grad=True)
    template = image[100:148, 200:248]
    match = gw.find_template(image, template)
    assert torch.equal(match.position, torch.tensor([100, 200]))
    assert torch.equal(match.box, torch.tensor([200, 100, 48, 48]))
    assert torch.equal(gw.find_all(image, template, min_score=0.99)[0].corners, match.corners)
    assert isinstance(gw.discrepancy_map(image[:60, :60], template), torch.Tensor)


def test_any_dlpack_exporter_works():
    class Exporter:
        __dlpack__, __dlpack_device__ = CAT.__dlpack__, CAT.__dlpack_device__

    assert tuple(gw.find_template(Exporter(), CAT[100:148, 200:248]).position) == (100, 200)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"min_score": 80}, ValueError),
        ({"min_score": float("nan")}, ValueError),
        ({"min_score": "high"}, TypeError),
        ({"max_overlap": -0.1}, ValueError),
        ({"max_matches": 0}, ValueError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=f"{next(iter(options))} is"):
        gw.find_all(CAT, CAT[:20, :20], **options)
