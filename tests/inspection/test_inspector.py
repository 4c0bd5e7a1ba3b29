from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import draw

import gpuweyl as gw
from benchmarks.parts import as_bytes, as_jpeg, counts, moved, photographed

CAMERA = skimage.data.camera()[60:300, 140:380]
SCENES = {
    "camera": CAMERA,
    "gravel": skimage.data.gravel()[:240, :240],
    "brick": skimage.data.brick()[:240, :240],
    "cat": skimage.data.chelsea()[:240, 100:420],
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def board(grown=0):
    copper = np.zeros((240, 260), bool)
    copper[30:200:34, 20:170] = copper[20:220, 200] = copper[210, 60:200] = True
    copper = ndimage.binary_dilation(copper, np.ones((9, 9)))
    copper[60:110, 215:250] = True
    return ndimage.binary_dilation(copper, iterations=grown) if grown else copper


def noisy(image, rng, sigma=3):
    return as_bytes(image + rng.normal(0, sigma, image.shape))


def marked(image, value, *boxes):
    image = image.copy()
    for x, y, width, height in boxes:
        image[y : y + height, x : x + width] = value
    return image


@pytest.mark.parametrize("name", SCENES)
def test_planted_defects_are_found_and_clean_parts_pass(name, rng):
    for _ in range(3):
        master, test, truth = photographed(SCENES[name], rng, contrast=(55, 90))
        assert counts(gw.find_defects(master, test).boxes, truth).tolist() == [4, 0, 0]
        assert gw.find_defects(*photographed(SCENES[name], rng, 0)[:2]).passed


def test_the_result_is_in_the_test_images_coordinates(rng):
    test = ndimage.rotate(np.pad(CAMERA, ((30, 5), (0, 40)), "reflect"), 3, reshape=False)
    test = marked(marked(test, 255, (60, 170, 7, 4)), 90, (190, 60, 5, 9))
    found = gw.find_defects(CAMERA, test)
    assert_allclose(found.boxes, [(60, 170, 7, 4), (190, 60, 5, 9)], atol=1)
    assert found.polarities.tolist() == [1, -1]
    assert found.scores[0] > found.scores[1] > 1
    assert found.labels.shape == test.shape
    assert_array_equal(np.bincount(found.labels.ravel())[1:], found.areas)
    assert ndimage.find_objects(found.labels) == [
        np.s_[y : y + height, x : x + width] for x, y, width, height in found.boxes
    ]
    aligned = found.registration.apply(test).astype(float)
    assert np.median(abs(aligned - CAMERA)) <= 1


def test_a_part_far_out_of_place():
    scene = skimage.data.camera()
    found = gw.find_defects(
        scene[100:400, 100:400], marked(scene[65:365, 120:420], 255, (20, 200, 5, 5))
    )
    assert found.boxes.tolist() == [[20, 200, 5, 5]]
    assert_allclose(found.registration.shift, (-35, 20), atol=0.2)
    assert found.coverage == pytest.approx(265 * 280 / 300**2, abs=0.02)


@pytest.mark.parametrize("grown", [1, 2])
def test_edges_may_move_but_a_break_and_a_bridge_show(grown):
    assert gw.find_defects(board(), board(grown)).passed
    assert gw.find_defects(board(grown), board()).passed
    test = marked(marked(board(grown), False, (90, 55, 3, 18)), True, (120, 102, 2, 28))
    found = gw.find_defects(board(), test)
    by_polarity = found.boxes[np.argsort(found.polarities)]
    assert_allclose(
        by_polarity[:, :2] + by_polarity[:, 2:] / 2, [(91.5, 64.5), (121, 115.5)], atol=2
    )


def test_a_missing_stretch_of_a_thin_track_among_moved_edges():
    master, test = (marked(board(grown), True, (20, 228, 170, 6)) for grown in (0, 2))
    found = gw.find_defects(master, marked(test, False, (80, 224, 25, 14)))
    assert_allclose(found.boxes[:, :2] + found.boxes[:, 2:] / 2, [(92.5, 231)], atol=2)


def test_one_moved_edge_in_an_exact_picture_is_jitter():
    master = np.where(board(), 200, 60).astype(np.uint8)
    assert gw.find_defects(master, marked(master, 200, (215, 110, 35, 2))).passed
    assert len(gw.find_defects(master, marked(master, 200, (215, 110, 35, 6)))) == 1
    assert len(gw.find_defects(master, marked(master, 200, (215, 110, 35, 2)), jitter=0)) == 1


def test_a_smooth_distortion_and_another_tone_curve(rng):
    y, x = np.indices(CAMERA.shape)
    places = y + 1.5 * np.sin(x / 70), x + 1.5 * np.cos(y / 60)
    bent = ndimage.map_coordinates(CAMERA.astype(float), places, mode="nearest").clip(0)
    assert gw.find_defects(noisy(CAMERA, rng), noisy(255 * (bent / 255) ** 1.2, rng)).passed


@pytest.mark.parametrize("gains", [(1, 1.4), (1.4, 1), (1, 0.3)])
def test_exposure_and_clipping_are_no_defect(gains, rng):
    assert gw.find_defects(*(noisy(CAMERA * gain, rng, 1) for gain in gains)).passed


def test_a_faint_stain_under_heavy_noise(rng):
    test = CAMERA - 14.0 * marked(np.zeros(CAMERA.shape), 1, (190, 20, 16, 16))
    found = gw.find_defects(noisy(CAMERA, rng, 8), noisy(test, rng, 8))
    assert_allclose(found.boxes, [(190, 20, 16, 16)], atol=5)


@pytest.mark.parametrize("side", [40, 90])
def test_a_large_defect_is_not_taken_for_light(side, rng):
    test = CAMERA + 45.0 * marked(np.zeros(CAMERA.shape), 1, (10, 130, side, side))
    found = gw.find_defects(noisy(CAMERA, rng), noisy(test, rng))
    assert (found.labels[130 : 130 + side, 10 : 10 + side] == 1).mean() > 0.9
    assert found.areas.sum() < 1.2 * side**2


def test_a_change_of_hue_alone():
    master = SCENES["cat"]
    test = master.copy()
    test[100:106, 50:56] = test[100:106, 50:56, ::-1]
    assert_allclose(gw.find_defects(master, test).boxes, [(50, 100, 6, 6)], atol=1)


def test_red_on_a_green_that_is_as_bright(rng):
    master = np.where(board()[..., None], (180, 40, 60), (40, 180, 60))
    inspector, part = gw.Inspector(noisy(master, rng)), moved(master, rng, 4, 0.5)
    assert inspector.check(noisy(part, rng)).passed
    found = inspector.check(noisy(marked(part, (180, 40, 60), (220, 150, 6, 6)), rng))
    assert_allclose(found.boxes, [(220, 150, 6, 6)], atol=1)


def test_grey_against_colour():
    grey = marked(as_bytes(SCENES["cat"] @ (0.299, 0.587, 0.114)), 255, (50, 100, 6, 6))
    assert gw.find_defects(SCENES["cat"], grey).polarities.tolist() == [1]
    assert gw.find_defects(grey, SCENES["cat"]).polarities.tolist() == [-1]


@pytest.mark.parametrize(
    "convert", [lambda a: a.astype(">u2") * 257, lambda a: a / 255, lambda a: a + 1e9]
)
def test_any_dtype_against_any_other(convert):
    test = marked(CAMERA, 255, (60, 170, 7, 4))
    for pair in (convert(CAMERA), convert(test)), (CAMERA, convert(test)):
        assert gw.find_defects(*pair).boxes.tolist() == [[60, 170, 7, 4]]
    edges = board().astype(np.uint8) * 255
    assert gw.find_defects(edges, convert(edges)).passed


def test_ignore_min_area_and_threshold():
    test = marked(marked(CAMERA, 255, (60, 170, 7, 4), (30, 200, 2, 2)), 180, (200, 10, 6, 6))
    ignore = marked(np.zeros(CAMERA.shape, bool), True, (50, 160, 30, 30))

    def lefts(**options):
        return sorted(gw.find_defects(CAMERA, test, **options).boxes[:, 0])

    assert lefts() == [60, 200]
    assert lefts(min_area=4) == [30, 60, 200]
    assert lefts(ignore=ignore) == [200]
    assert lefts(threshold=60) == [60]


def test_the_papers_difference_equals_its_definition(rng):
    test = noisy(CAMERA, rng, 8)
    found = gw.find_defects(
        CAMERA, test, method="difference", threshold=20, align=False, min_area=1
    )
    expected = gw.extract_objects(abs(test.astype(int) - CAMERA) > 20)
    assert_array_equal(found.labels > 0, expected > 0)
    assert len(found) == expected.max()


def test_several_masters_teach_where_good_parts_differ(rng):
    def part(shade):
        return noisy(moved(marked(CAMERA, shade, (180, 20, 20, 20)), rng, 2, 0.2), rng)

    masters = [part(shade) for shade in (100, 130, 160, 115)]
    inspector, test = gw.Inspector(masters), marked(part(170), 255, (60, 170, 7, 4))
    assert len(gw.find_defects(masters[0], test)) == 2
    assert_allclose(inspector.check(test).boxes, [(60, 170, 7, 4)], atol=1)
    assert len(inspector.check(part(0))) == 1
    assert gw.Inspector(np.stack(masters)).check(part(90)).passed


@pytest.mark.parametrize("master", [CAMERA, board()], ids=["camera", "board"])
@pytest.mark.parametrize(
    "make",
    [
        lambda m, rng: np.zeros_like(m),
        lambda m, rng: noisy(np.full(m.shape, 128), rng),
        lambda m, rng: SCENES["gravel"],
        lambda m, rng: ~m,
        lambda m, rng: m.T,
        lambda m, rng: m[:100],
        lambda m, rng: noisy(m * (200 / m.max()), rng, 150),
    ],
    ids=["black", "grey", "other", "negative", "transposed", "cropped", "drowned"],
)
def test_what_cannot_be_checked_never_passes(master, make, rng):
    found = gw.find_defects(master, make(master, rng))
    assert found.problem
    assert not found.passed
    assert not found.registration.ok or found.coverage < 0.8


FADE = np.linspace(2, -1, 240).clip(0, 1)


@pytest.mark.parametrize(
    ("name", "spoil", "problem"),
    [
        ("camera", lambda m: ndimage.gaussian_filter(m, 3), "out of focus"),
        ("gravel", lambda m: 128 + (m - 128.0) * FADE, "washed out"),
        ("gravel", lambda m: m * 2.4, "overexposed"),
        ("cat", lambda m: m * (1, 1, 0), "another colour"),
    ],
)
def test_a_picture_that_would_hide_defects_does_not_pass(name, spoil, problem, rng):
    found = gw.find_defects(noisy(SCENES[name], rng), noisy(spoil(SCENES[name]), rng))
    assert problem in found.problem


def test_a_plain_master_is_not_matched_by_any_plain_picture(rng):
    ramp, red = np.tile(np.linspace(60, 200, 120), (100, 1)), np.full((100, 120, 3), (180, 60, 60))
    assert gw.find_defects(noisy(ramp, rng), noisy(ramp * 0.8, rng)).passed
    assert not gw.find_defects(noisy(ramp, rng), noisy(ramp * 0 + 130, rng)).passed
    assert not gw.find_defects(noisy(red, rng), noisy(red[..., ::-1], rng)).passed
    assert "blank" in gw.find_defects(noisy(red, rng), np.full(red.shape, 100, np.uint8)).problem


@pytest.mark.parametrize("side", [5, 20])
def test_a_master_with_one_small_feature(side, rng):
    plain = np.full((240, 240), 120)
    master = marked(plain, 200, (90, 130, side, side))
    inspector, part = gw.Inspector(noisy(master, rng)), np.roll(master, (5, 7), axis=(0, 1))
    assert inspector.check(noisy(part * 0.9, rng)).passed
    assert not inspector.check(noisy(plain, rng)).passed
    found = inspector.check(noisy(marked(part, 60, (30, 40, 5, 5)), rng))
    assert_allclose(found.boxes, [(30, 40, 5, 5)], atol=1)


@pytest.mark.parametrize("shade", [5, 250])
def test_a_missing_darkest_or_brightest_feature_is_not_taken_for_clipping(shade, rng):
    scene = 100 + CAMERA / 4
    master = marked(scene, shade, (190, 20, 12, 12))
    found = gw.find_defects(noisy(master, rng, 1), noisy(scene, rng, 1))
    assert_allclose(found.boxes[:, :2] + found.boxes[:, 2:] / 2, [(196, 26)], atol=1)


def test_a_plain_master_with_a_few_dots(rng):
    dots = [(30, 40, 5, 5), (200, 60, 5, 5), (110, 190, 5, 5)]
    master = marked(np.full((240, 240), 120), 200, *dots)
    inspector = gw.Inspector(noisy(master, rng))
    assert inspector.check(noisy(moved(master, rng, 3, 0.5), rng)).passed
    assert not inspector.check(noisy(marked(master, 120, dots[0]), rng)).passed


def test_light_that_clips_between_fine_print(rng):
    page = skimage.data.page()
    lit = page * np.linspace(0.7, 1.3, page.shape[1])
    assert gw.find_defects(noisy(page, rng), noisy(lit, rng)).passed


def test_a_pool_of_light_is_no_defect_but_a_soft_stain_is(rng):
    away = np.square(np.indices(CAMERA.shape) - np.reshape([70, 170], (2, 1, 1))).sum(axis=0)
    pool, stain = (CAMERA * (1 - 0.3 * np.exp(-away / (2 * width**2))) for width in (36, 9))
    assert gw.find_defects(noisy(CAMERA, rng), noisy(pool, rng)).passed
    assert len(gw.find_defects(noisy(CAMERA, rng), noisy(stain, rng))) == 1


def test_a_long_scratch_is_one_defect_and_a_parallel_one_another(rng):
    scratches = np.zeros(CAMERA.shape)
    scratches[draw.line(20, 10, 120, 230)] = scratches[draw.line(60, 10, 160, 230)] = 1
    scratches[:, 70:100] = scratches[:, 150:175] = 0
    found = gw.find_defects(CAMERA, noisy(CAMERA + 70 * scratches * (CAMERA < 185), rng, 1))
    assert len(found) == 2


def test_a_faint_scratch_on_a_texture_softened_by_interpolation(rng):
    master = skimage.data.grass()[:240, :240]
    test = ndimage.shift(master.astype(float), 0.5, order=1, mode="nearest")
    test[draw.line(100, 100, 120, 130)] += 45
    assert len(gw.find_defects(noisy(master, rng), noisy(test, rng))) == 1


@pytest.mark.parametrize("name", ["camera", "gravel", "cat"])
def test_faint_scratches_one_pixel_wide(name, rng):
    test = moved(SCENES[name], rng, 2, 0.2)
    lines = (20, 150, 50, 180), (200, 30, 200, 70), (110, 200, 150, 215)
    for ends in lines:
        test[draw.line(*ends)] += 25 if test[draw.line(*ends)].mean() < 128 else -25
    found = gw.find_defects(noisy(SCENES[name], rng, 2), noisy(test, rng, 2))
    truth = np.array(lines)[:, [1, 0, 3, 2]] + (-2, -2, 3, 3)
    assert counts(found.boxes, truth).tolist() == [3, 0, 0]


def test_blurred_print_is_no_scratch(rng):
    page = skimage.data.page()
    assert gw.find_defects(
        noisy(page, rng, 1), noisy(ndimage.gaussian_filter(page, 0.8), rng, 1)
    ).passed


@pytest.mark.parametrize("white", [235, 248, 255])
def test_a_bright_spot_where_the_master_is_white(white, rng):
    master = marked(CAMERA, white, (160, 10, 70, 60))
    inspector, part = gw.Inspector(noisy(master, rng, 2)), master * 0.75
    assert inspector.check(noisy(part, rng, 2)).passed
    found = inspector.check(noisy(marked(part, 0.75 * white + 45, (190, 35, 5, 5)), rng, 2))
    assert_allclose(found.boxes, [(190, 35, 5, 5)], atol=1)


@pytest.mark.parametrize("left", [11, 12, 16, 17, 18])
def test_a_spot_beside_the_only_edge_of_a_tiny_picture(left, rng):
    master = marked(np.full((32, 32), 70), 170, (16, 0, 16, 32))
    inspector = gw.Inspector(noisy(master, rng, 2))
    assert inspector.check(noisy(master, rng, 2)).passed
    found = inspector.check(noisy(marked(master, 120, (left, 10, 4, 4)), rng, 2))
    assert_allclose(found.boxes, [(left, 10, 4, 4)], atol=2)


def test_what_is_ignored_or_outside_does_not_bleed_in(rng):
    ignore = marked(np.zeros(CAMERA.shape, bool), True, (60, 60, 80, 80))
    inspector = gw.Inspector(noisy(CAMERA, rng), ignore=ignore)

    def check(part):
        return inspector.check(noisy(ndimage.shift(part / 1, (4.5, -3.5), order=1), rng))

    covered = np.where(ignore, 255, CAMERA)
    assert check(covered).passed
    assert len(check(marked(covered, 255, (55, 100, 5, 6)))) == 1


@pytest.mark.parametrize(("name", "quality"), [("astronaut", 75), ("rocket", 75), ("rocket", 50)])
def test_jpeg_blurs_colours_without_making_defects(name, quality, rng):
    master = getattr(skimage.data, name)()[140:400, :260]
    inspector, part = gw.Inspector(master), moved(master, rng, 3, 0.3)
    assert inspector.check(as_jpeg(noisy(part, rng, 1), quality)).passed
    spotted = marked(noisy(part, rng, 1), (0, 160, 0), (150, 60, 6, 6))
    found = inspector.check(as_jpeg(spotted, quality))
    assert_allclose(found.boxes, [(150, 60, 6, 6)], atol=4)


def test_threads_may_share_an_inspector(rng):
    tests = [photographed(CAMERA, rng).test[: 240 - crop] for crop in (0, 8) * 3]
    alone, shared = gw.Inspector(CAMERA), gw.Inspector(CAMERA)
    with ThreadPoolExecutor(3) as pool:
        for found, test in zip(pool.map(shared.check, tests), tests, strict=True):
            assert_array_equal(found.labels, alone.check(test).labels)


@pytest.mark.parametrize(
    "shade",
    [
        lambda y, x: y >= 0,
        lambda y, x: (0.6 * y + 0.8 * x).clip(0, 1),
        lambda y, x: 0.5 + np.tanh(x / 12) / 2,
    ],
    ids=["between blocks", "slanted", "smooth"],
)
@pytest.mark.parametrize(("shift", "sigma"), [(0, 0), (12, 2)])
def test_a_master_of_one_straight_edge(shade, shift, sigma, rng):
    y, x = np.indices((192, 192)) - 96
    master, part = (60 + 120 * shade(y - by, x - by) for by in (0, shift))
    inspector = gw.Inspector(noisy(master, rng, sigma))
    assert inspector.check(noisy(part, rng, sigma)).passed
    found = inspector.check(noisy(marked(part, 120, (30, 40, 5, 5)), rng, sigma))
    assert_allclose(found.boxes, [(30, 40, 5, 5)], atol=1)
    assert not inspector.check(noisy(part.T[::-1], rng, sigma)).passed


@pytest.mark.parametrize(
    "shade",
    [
        *(lambda y, x, n=n: np.sin(2 * np.pi * x / n + 0.4) for n in (4, 5, 8, 30)),
        lambda y, x: np.sin(np.pi * (x + y) / 3 + 0.4),
        lambda y, x: (np.sin(np.pi * x / 2) + np.sin(np.pi * y / 2)) / 2,
        lambda y, x: (5 - 2 * abs(y + 20)).clip(0, 2) - 1,
    ],
    ids=["period 4", "period 5", "period 8", "period 30", "slanted", "mesh", "one line"],
)
@pytest.mark.parametrize(
    ("shift", "degrees"), [(0, 0), (0.25j, 0), (1.3 + 2.1j, 0.3), (-7 + 3j, -2.5)]
)
def test_gratings_and_lines_are_placed(shade, shift, degrees, rng):
    y, x = np.ogrid[-120:120, -150:150]
    master, part = (
        130 + 70 * shade(at.real, at.imag)
        for at in (y + 1j * x, (y + 1j * x) * np.exp(1j * np.radians(degrees)) + shift)
    )
    inspector = gw.Inspector(noisy(master, rng, 2))
    assert inspector.check(noisy(0.9 * part, rng, 2)).passed
    found = inspector.check(noisy(marked(0.9 * part, 255, (60, 40, 7, 7)), rng, 2))
    assert_allclose(found.boxes, [(60, 40, 7, 7)], atol=2)
    assert not inspector.check(noisy(marked(part, 130, (60, 80, 30, 30)), rng, 2)).passed


@pytest.mark.parametrize("shift", [3, 13, 21])
def test_a_mark_on_a_grating_tells_its_periods_apart(shift, rng):
    grating = np.tile(130 + 60 * np.sin(np.arange(340) * np.pi / 5), (240, 1))
    scene = marked(grating, 20, (150, 100, 14, 14))
    master, part = (noisy(scene[:, left : left + 300], rng, 2) for left in (0, shift))
    assert gw.find_defects(master, part).passed


@pytest.mark.parametrize("step", [16, 256, 257])
def test_clipping_shows_in_eight_bits_stored_as_more(step, rng):
    pair = (noisy(CAMERA * gain, rng, 1).astype(np.uint16) * step for gain in (1, 1.4))
    assert gw.find_defects(*pair).passed


def test_a_drawn_chequerboard_whose_edges_run_between_the_blocks():
    master = as_bytes(np.kron(np.indices((8, 8)).sum(axis=0) % 2, np.full((32, 32), 120)) + 60)
    assert gw.find_defects(master, master).passed
    assert gw.find_defects(master, np.roll(master, 2, axis=0)).passed


def test_the_result_does_not_depend_on_the_memory(spare_memory, rng):
    master, test, _ = photographed(SCENES["cat"], rng)
    expected = gw.find_defects(master, test)
    spare_memory(50_000)
    found = gw.find_defects(master, test)
    assert len(found) == 4
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(found.scores, expected.scores)


def test_a_plain_surface_needs_no_alignment(rng):
    plain = np.full((100, 120), 150)
    inspector = gw.Inspector(noisy(plain, rng))
    assert inspector.check(noisy(plain - 10, rng)).passed
    assert_allclose(
        inspector.check(noisy(marked(plain, 100, (30, 40, 5, 5)), rng)).boxes,
        [(30, 40, 5, 5)],
        atol=1,
    )
    assert "darker" in inspector.check(noisy(plain * 0, rng)).problem
    exact = plain.astype(np.uint8)
    assert gw.find_defects(exact, marked(exact, 190, (30, 40, 5, 5))).boxes.tolist() == [
        [30, 40, 5, 5]
    ]


@pytest.mark.parametrize("shape", [(16, 16), (24, 200), (50, 41)])
def test_small_pictures(shape):
    master = SCENES["gravel"][: shape[0], : shape[1]]
    assert gw.find_defects(master, master).passed
    assert not gw.find_defects(master, marked(master, 255, (6, 6, 4, 4))).passed


def test_cuda_agrees_with_the_cpu(cuda, rng):
    scene = SCENES["cat"][:96, 40:140] * 1.4
    masters, test = (
        [noisy(scene, rng, 5) for _ in range(2)],
        noisy(marked(scene, 0, (30, 50, 5, 4)), rng, 5),
    )
    expected = gw.Inspector(masters).check(test)
    found = gw.Inspector(list(map(cuda.put, masters))).check(cuda.put(test))
    assert len(expected) == 1
    assert_array_equal(cuda.get(found.labels), expected.labels)
    assert_allclose(cuda.get(found.scores), expected.scores, rtol=0.02)
    options = {"method": "difference", "threshold": 60, "align": False}
    found = gw.find_defects(cuda.put(masters[0]), cuda.put(test), **options)
    assert cuda.get(found.boxes).tolist() == [[30, 50, 5, 4]]
    grating = np.tile(130 + 70 * np.sin(np.arange(65) * np.pi / 2), (48, 1))
    pair = (cuda.put(noisy(grating[:, left : left + 64], rng)) for left in (0, 1))
    assert gw.find_defects(*pair).passed


@pytest.mark.parametrize(
    ("master", "test", "options", "message"),
    [
        (CAMERA[:9], CAMERA, {}, "at least 16 × 16"),
        (CAMERA, CAMERA[None], {}, r"test has shape \(1, 240, 240\)"),
        (CAMERA, marked(CAMERA / 1, np.nan, (3, 4, 1, 1)), {}, r"test has nan at \(4, 3\)"),
        (CAMERA, None, {}, "test is None"),
        ([None, CAMERA], CAMERA, {}, r"masters\[0\] is None"),
        ([], CAMERA, {}, "masters is empty"),
        ([CAMERA, SCENES["gravel"]], CAMERA, {}, r"masters\[1\] does not match"),
        (CAMERA, CAMERA[1:], {"align": False}, "not aligned"),
        (CAMERA, CAMERA, {"ignore": np.ones((3, 3), bool)}, r"ignore has shape \(3, 3\)"),
        (CAMERA, CAMERA, {"ignore": CAMERA >= 0}, "True everywhere"),
        (CAMERA, CAMERA, {"method": "difference"}, "needs a threshold"),
        (CAMERA, CAMERA, {"jitter": 9}, "jitter is 9"),
        (CAMERA, CAMERA, {"threshold": -1}, "threshold is -1"),
    ],
)
def test_bad_input(master, test, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gw.find_defects(master, test, **options)
