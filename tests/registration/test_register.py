import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import gpuweyl as gw
from gpuweyl._backend.arrays import HOST
from gpuweyl._kernels.resampling.launch import Transforms
from gpuweyl.registration.pyramids import build_frames
from gpuweyl.registration.references import References, Settings
from gpuweyl.registration.refinement import step
from tests.cuda_host.counting import counting
from tests.registration.scenes import CAMERA, CAT, about_centre, counts, seen_through, view

REFERENCE = view(CAT, seed=1)


def assert_shift(result, shift, tolerance=0.05):
    assert np.all(result.ok)
    np.testing.assert_allclose(result.shift, shift, atol=tolerance)


def test_shifts_up_to_a_quarter_and_to_a_fraction(kernel_backend):
    shifts = [(0, 0), (0.5, -0.5), (0.1, 17.3), (-39.2, 43.6), (25.75, 0)]
    frames = np.stack([view(CAT, shift) for shift in shifts])
    result = gw.register(kernel_backend.put(REFERENCE), kernel_backend.put(frames))
    assert kernel_backend.get(result.ok).all()
    np.testing.assert_allclose(kernel_backend.get(result.shift), shifts, atol=0.05)
    assert kernel_backend.get(result.distance).max() < 0.02


def test_shift_and_matrix_mean_what_scipy_means():
    moving = view(CAT, (6.4, -11.2))
    result, inner = gw.register(REFERENCE, moving), np.s_[15:-15, 15:-15]
    for aligned in (
        ndimage.shift(moving, result.shift),
        ndimage.affine_transform(moving, result.matrix),
    ):
        assert np.abs(aligned[inner] - REFERENCE[inner].astype(float)).mean() < 300


def test_blurred_crops_do_not_stick_at_zero():
    blurred = ndimage.gaussian_filter(CAMERA, 3)
    assert_shift(gw.register(view(blurred, sigma=0), view(blurred, (5, 3), sigma=0)), (5, 3), 0.01)


def test_a_shift_past_half_the_width_does_not_wrap():
    reference, moving = (view(CAT, (0, x), (100, 100)) for x in (0, 60))
    assert_shift(gw.register(reference, moving, max_shift=70), (0, 60), 0.1)


def test_max_shift_is_per_axis_and_settles_a_repeating_pattern():
    scene = np.tile(CAT[:, 170:194], (1, 20))
    reference, moving = view(scene), view(scene, (30.3, 5.2))
    assert_shift(gw.register(reference, moving, max_shift=(35, 8)), (30.3, 5.2))
    assert not gw.register(REFERENCE, view(CAT, (30.3, 5.2)), max_shift=(8, 35)).ok


def test_gain_offset_and_uneven_light():
    light = np.linspace(0.3, 1, CAT.shape[1])
    assert_shift(
        gw.register(REFERENCE, view(CAT * light + 40, (3.3, -8.6), sigma=1)), (3.3, -8.6), 0.1
    )


def test_a_featureless_centre():
    scene = CAT.copy()
    scene[95:205, 155:280] = 120
    assert_shift(gw.register(view(scene), view(scene, (-7.4, 9.1), seed=3)), (-7.4, 9.1))


@pytest.mark.parametrize("model", ["translation", "rigid"])
@pytest.mark.parametrize("motion", [(14, -9), (1, 2)])
def test_a_bold_moving_foreground(model, motion):
    def with_foreground(y, x):
        scene = CAT / 2
        scene[y : y + 64, x : x + 64] = CAMERA[100:164, 220:284]
        return scene

    moving = view(with_foreground(118 + motion[0], 186 + motion[1]), (4.5, 6.2), seed=3)
    assert_shift(
        gw.register(view(with_foreground(118, 186)), moving, model=model), (4.5, 6.2), 0.15
    )


@pytest.mark.parametrize("shift", [(11.5, -6.2), (-2.4, 3.1)])
def test_a_fixed_field_stop_is_not_followed(shift):
    y, x = np.indices(REFERENCE.shape)
    hole = np.hypot(y - 79.5, x - 87.5) < 78
    assert_shift(gw.register(REFERENCE * hole, view(CAT, shift) * hole), shift, 0.1)


@pytest.mark.parametrize("shift", [(9.3, -12.6), (1.6, 2.2)])
@pytest.mark.parametrize("edge", ["stop", "bars"])
def test_fixed_edges_around_a_faint_scene(edge, shift):
    y, x = np.indices(REFERENCE.shape)
    hole = np.hypot(y - 79.5, x - 87.5) < 70 if edge == "stop" else abs(y - 79.5) < 50
    reference, moving, unrelated = (
        view(scene / 3 + 120, by, seed=seed) * hole
        for seed, (scene, by) in enumerate([(CAT, (0, 0)), (CAT, shift), (CAMERA, (0, 0))])
    )
    assert_shift(gw.register(reference, moving), shift, 0.15)
    assert not gw.register(reference, unrelated).ok


@pytest.mark.parametrize("shift", [(8.4, -5.7), (0.3, 0.2)])
def test_plain_shapes_are_not_taken_for_fixed_edges(shift):
    scene = np.full(CAT.shape, 50.0)
    scene[90:150, 150:230] = scene[170:210, 200:280] = 90
    assert_shift(
        gw.register(view(scene, sigma=4), view(scene, shift, sigma=4, seed=1)), shift, 0.15
    )


@pytest.mark.parametrize("side", [32, 64, 100, 256])
def test_a_drawn_square_wherever_its_edges_fall(side):
    for start, stop in side * np.array([(16, 48), (16, 32), (19, 32), (8, 56), (32, 34)]) // 64:
        square = np.zeros((side, side))
        square[start:stop, start:stop] = 1
        shifts = np.array([(0, 0), (3, -2), (0, 4)])
        frames = [np.roll(square, -shift, (0, 1)) for shift in shifts]
        assert_shift(gw.register(square, frames), shifts)


@pytest.mark.parametrize("shift", [(0, 0), (0.4, -0.3), (0, 12)])
def test_one_noisy_shape_that_stays_on_its_row(shift):
    y, x = np.indices(CAT.shape) - np.array([150, 218])[:, None, None]
    disc, square = np.hypot(y, x) < 30, np.maximum(abs(y), abs(x)) < 25
    scenes = disc * 200.0, square * 200.0, 200 * np.exp(-(y * y + x * x) / 800)
    pairs = [(view(scene, sigma=3), view(scene, shift, sigma=3, seed=1)) for scene in scenes]
    assert_shift(gw.register(*zip(*pairs, strict=True)), [shift] * 3, 0.25)


@pytest.mark.parametrize("model", ["translation", "similarity"])
def test_a_copy_is_in_place_however_little_shows_it(model):
    y, x = np.indices((64, 64))
    images = np.stack([(y // 8 + x // 8) % 2, x % 7, (y == 31) & (x == 40), x * 0]).astype("f4")
    result = gw.register(images, images * 2 + 1, model=model)
    assert result.ok.tolist() == [True, True, True, False]
    np.testing.assert_allclose(result.shift[[0, 2]], 0, atol=0.02)


def test_noise_does_not_drag_a_small_hard_shape_away():
    rng, scene = np.random.default_rng(0), np.zeros((70, 70))
    scene[33:38, 33:38] = 200
    shifts = rng.uniform(-8, 8, (40, 2))
    references, frames = (
        [view(scene, by, (50, 50), (10, 10), sigma=3, seed=i + seed) for i, by in enumerate(moves)]
        for seed, moves in [(0, shifts * 0), (100, shifts)]
    )
    assert_shift(gw.register(references, frames), shifts, 0.7)


def test_three_faint_beads_in_a_large_frame():
    rng, beads = np.random.default_rng(0), np.zeros((4, 512, 512), "f4")
    rows, columns = rng.integers(50, 460, (2, 4, 3))
    beads[np.arange(4)[:, None], rows, columns] = 1200
    beads = ndimage.gaussian_filter(beads, (0, 2, 2))
    pair = counts(beads, 3), counts(np.roll(beads, (-10, 7), (1, 2)), 3, seed=1)
    assert_shift(gw.register(*pair), [(10, -7)] * 4, 0.8)


@pytest.mark.parametrize("motion", [(12, -9), (0, 0)])
def test_a_foreground_over_a_third_of_the_frame(motion):
    reference, moving = view(CAT / 2), view(CAT / 2, (-6.5, 7.2), seed=1)
    y, x = np.add((34, 42), motion)
    reference[34:130, 42:138] = moving[y : y + 96, x : x + 96] = counts(CAMERA[90:186, 210:306])
    assert_shift(gw.register(reference, moving), (-6.5, 7.2), 0.15)


@pytest.mark.parametrize(
    ("kernel_backend", "period"),
    [("numpy", 6.3), ("numpy", 11), ("numpy", 23.7), ("cuda", 23.7)],
    indirect=["kernel_backend"],
)
def test_a_pattern_is_settled_by_what_does_not_repeat(kernel_backend, period):
    y, x = np.indices(CAT.shape) * (2 * np.pi / period)
    pattern, shift = 120 + 60 * np.sin(y) * np.sin(x), (21.3, -17.6)
    pairs = [(view(scene), view(scene, shift, seed=1)) for scene in (pattern + CAT / 4, pattern)]
    result = gw.register(*map(kernel_backend.put, zip(*pairs, strict=True)))
    assert kernel_backend.get(result.ok).tolist() == [True, False]
    np.testing.assert_allclose(kernel_backend.get(result.shift), [shift, (0, 0)], atol=0.05)


@pytest.mark.parametrize("side", [16, 24, 32])
def test_small_images_are_right_or_flagged(side):
    rng = np.random.default_rng(side)
    corners, shifts = rng.integers(20, 240, (60, 2)), rng.uniform(-side / 4, side / 4, (60, 2))
    references, frames = (
        [view(CAT, by, (side, side), at, seed=seed) for by, at in zip(moves, corners, strict=True)]
        for seed, moves in enumerate([shifts * 0, shifts])
    )
    result = gw.register(references, frames)
    assert result.ok.mean() > 0.75
    np.testing.assert_allclose(result.shift[result.ok], shifts[result.ok], atol=0.6)
    assert not gw.register(references, frames[::-1]).ok.any()


def test_a_step_holds_the_directions_that_one_edge_leaves_loose():
    x = np.indices((96, 96))[1]
    reference, moving = (counts(100 + 50 * np.tanh(x - at), 0) for at in (46, 46.5))
    settings = Settings("similarity", None, 0, 32, None)
    blocks = References(HOST, reference[None], (96, 96), settings).blocks(0)
    frames, choices = build_frames(HOST, moving[None], []), np.zeros((1, 2), int)
    matrices, memory = np.eye(3)[None], None
    for _ in range(4):
        transforms = Transforms(matrices, None, False)
        sums = blocks.measure(moving[None], frames.scalings, transforms, choices, 4)
        matrices, moved, memory = step(blocks, sums, choices[:, 1], matrices, "similarity", memory)
    assert moved < 0.1
    row, column, _ = matrices[0] @ (48, 46, 1)
    assert (row, column) == (pytest.approx(48, abs=0.01), pytest.approx(46.5, abs=0.1))
    np.testing.assert_allclose(matrices[0, :2, :2], np.eye(2), atol=0.01)


def test_large_frames_use_as_many_rows_as_their_noise_needs(kernel_backend):
    shifts, shape = [(4.3, -11.6), (-20.2, 0.4)], (331, 349)
    frames = [
        view(CAMERA, by, shape, (90, 90), sigma=sigma, seed=1)
        for by, sigma in zip(shifts, (2, 60), strict=True)
    ]
    reference, mask = view(CAMERA, (0, 0), shape, (90, 90)), np.ones(shape, bool)
    mask[100:150, 40:200] = False
    result = gw.register(
        *map(kernel_backend.put, (reference * mask, frames)), mask=kernel_backend.put(mask)
    )
    np.testing.assert_allclose(kernel_backend.get(result.shift), shifts, atol=0.06)


def test_two_small_spots_in_noise():
    spots = np.zeros((6, *CAT.shape))
    for scene, places in zip(
        spots, np.random.default_rng(0).integers(25, 135, (6, 2, 2)), strict=True
    ):
        scene[places[0] + 70, places[1] + 130] = 3000
    references, frames = (
        [view(ndimage.gaussian_filter(scene, 2), by, seed=seed) for scene in spots]
        for seed, by in enumerate([(0, 0), (7.5, -12.2)])
    )
    assert_shift(gw.register(references, frames), [(7.5, -12.2)] * 6, 0.3)


def test_a_limit_of_zero_holds_its_axis_still():
    assert_shift(gw.register(REFERENCE, view(CAT, (0.8, 6.3)), max_shift=(0, 10)), (0, 6.3))
    assert gw.register(REFERENCE, view(CAT, (0, 6.3)), max_shift=6).shift[1] == pytest.approx(6)


def test_a_volume_of_one_slice():
    result = gw.register(REFERENCE[None], view(CAT, (4.5, -3))[None], ndim=3)
    assert_shift(result, (0, 4.5, -3))


def test_a_texture_with_no_coarse_detail():
    noise = np.random.default_rng(0).integers(0, 65536, (600, 600), dtype=np.uint16)
    assert_shift(gw.register(noise[40:552, 40:552], noise[44:556, 12:524]), (4, -28), 0.02)


def test_a_few_photons_a_pixel():
    rng = np.random.default_rng(0)
    reference, moving = (
        rng.poisson(CAMERA[y : y + 256, 150:406] / 50).astype("u2") for y in (60, 69)
    )
    assert_shift(gw.register(reference, moving), (9, 0), 0.3)


def test_a_faint_scene_at_two_photons_a_pixel():
    rng, scene = np.random.default_rng(0), skimage.data.moon() / 55
    frames = rng.poisson(scene[40:296, 30:286], (8, 256, 256)).astype("u2")
    result = gw.register(rng.poisson(scene[31:287, 35:291]).astype("u2"), frames)
    assert result.ok.sum() >= 6  # the moon's contrast is a tenth of the noise
    assert abs(result.shift[result.ok] - (9, -5)).max() < 1.5


def test_bad_frames_alone_are_flagged(kernel_backend):
    good = view(CAT, (2.5, 3.5))
    noise = np.random.default_rng(0).integers(0, 65536, good.shape, dtype=np.uint16)
    frames = np.stack([good, good * 0, view(CAMERA), noise, good])
    result = gw.register(kernel_backend.put(REFERENCE), kernel_backend.put(frames))
    assert kernel_backend.get(result.ok).tolist() == [True, False, False, False, True]
    expected = [(2.5, 3.5), *[(0, 0)] * 3, (2.5, 3.5)]
    np.testing.assert_allclose(kernel_backend.get(result.shift), expected, atol=0.05)
    distances = kernel_backend.get(result.distance)
    assert distances[1:4].min() > 5 * distances[0]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_frame_with_nan_is_flagged_in_a_batch_and_refused_alone(dtype):
    frames = np.stack([view(CAT, (2, 3))] * 3).astype(dtype)
    frames[1, 40, 7], frames[2, -1, -1] = np.nan, np.inf
    assert gw.register(REFERENCE, frames).ok.tolist() == [True, False, False]
    with pytest.raises(ValueError, match=r"moving has nan at \(40, 7\)"):
        gw.register(REFERENCE, frames[1])


def test_nan_is_excused_where_the_mask_excludes_it(kernel_backend):
    mask, frames = np.ones(REFERENCE.shape, bool), np.stack([view(CAT, (6, 9))] * 3).astype("f4")
    mask[40:70, 50:90] = False
    frames[0, ~mask], frames[1, 34:40, 41:50], frames[2, 100, 100] = np.nan, np.inf, np.nan
    put, get = kernel_backend.put, kernel_backend.get
    result = gw.register(put(REFERENCE), put(frames), mask=put(mask))
    assert get(result.ok).tolist() == [True, True, False]
    np.testing.assert_allclose(get(result.shift), [(6, 9), (6, 9), (0, 0)], atol=0.05)
    assert gw.register(REFERENCE, frames[0], mask=mask).ok
    with pytest.raises(ValueError, match=r"moving has nan at \(100, 100\)"):
        gw.register(REFERENCE, frames[2], mask=mask)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x * 1e-200,
        lambda x: x + 1e12,
        lambda x: x.astype("f4") * np.float32(1e-9),
        lambda x: x.astype(">i4"),
        lambda x: x > 17000,
    ],
)
def test_any_dtype_and_range(convert):
    assert_shift(gw.register(convert(REFERENCE), convert(view(CAT, (8, -5)))), (8, -5), 0.1)


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("rigid", about_centre(-10, shift=(20, -25))),
        ("rigid", about_centre(19)),
        ("similarity", about_centre(11, np.eye(2) * 1.1, (-5, 8))),
        ("affine", about_centre(-10, [[1.05, 0.04], [-0.02, 0.96]], (12, 3))),
    ],
)
def test_turning_models(kernel_backend, model, truth):
    arguments = map(kernel_backend.put, (REFERENCE, seen_through(CAT, truth)))
    matrix = kernel_backend.get(gw.register(*arguments, model=model).matrix)
    corners = np.array([[0, 0, 159, 159], [0, 175, 0, 175], [1, 1, 1, 1]])
    np.testing.assert_allclose(matrix @ corners, truth @ corners, atol=0.1)
    if model == "rigid":
        np.testing.assert_allclose(matrix[:2, :2] @ matrix[:2, :2].T, np.eye(2), atol=1e-12)


def test_max_angle_widens_the_search():
    truth = about_centre(125)
    result = gw.register(REFERENCE, seen_through(CAT, truth), model="rigid", max_angle=180)
    np.testing.assert_allclose(result.matrix, truth, atol=0.1)


def test_piecewise_undoes_a_smooth_warp(kernel_backend):
    def true_place(y, x):
        return y + 5 + 3 * np.sin(x / 45), x - 8 + 2.5 * np.cos(y / 40)

    moving = CAT[40:232, 100:324]
    y, x = np.indices(moving.shape)
    reference = ndimage.map_coordinates(CAT, np.add(true_place(y, x), [[[40]], [[100]]]))
    moving = kernel_backend.put(counts(moving, 1))
    result = gw.register(
        kernel_backend.put(counts(reference, 1, seed=1)), moving, model="piecewise"
    )
    centres = y[::32, ::32] + 15.5, x[::32, ::32] + 15.5
    found = kernel_backend.get(result.field) - kernel_backend.get(result.shift) + np.dstack(centres)
    assert np.abs(found - np.dstack(true_place(*centres)))[:-1, 1:].mean() < 0.1
    residual = kernel_backend.get(result.apply(moving)) - counts(reference, 0).astype(float)
    assert np.abs(residual[15:-15, 15:-15]).mean() < 150


@pytest.mark.parametrize("shape", [(40, 48, 56), (6, 64, 64)])
def test_volumes(kernel_backend, shape):
    scene = (
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(64, 90, 90)), 1.5) * 400 + 120
    )
    shift = (shape[0] / 5 + 0.1, -6.5, 9.2)
    reference, moving = (view(scene, s, shape, (12, 12, 12)) for s in ((0, 0, 0), shift))
    result = gw.register(kernel_backend.put(reference), kernel_backend.put(moving), ndim=3)
    np.testing.assert_allclose(kernel_backend.get(result.shift), shift, atol=0.06)


def test_a_mask_picks_what_is_followed(kernel_backend):
    moving, mask = view(CAT, (9, 4)), np.zeros(REFERENCE.shape, bool)
    moving[:, :70], mask[10:-10, 10:55] = view(CAT, (-3.5, 2.5))[:, :70], True
    reference = np.where(mask, REFERENCE, np.nan).astype("f4")
    result = gw.register(
        *map(kernel_backend.put, (reference, moving)), mask=kernel_backend.put(mask)
    )
    np.testing.assert_allclose(kernel_backend.get(result.shift), (-3.5, 2.5), atol=0.06)


@pytest.mark.parametrize("region", [np.s_[64:96, 160:192], np.s_[:, :30]])
def test_a_mask_no_wider_than_a_usual_block(region):
    shifts, mask = [(3.4, 5.2), (-4, -2.5)], np.zeros((288, 288), bool)
    mask[region] = True
    frames = np.stack([view(CAMERA, shift, mask.shape, (60, 60)) for shift in shifts])
    reference = view(CAMERA, (0, 0), mask.shape, (60, 60), seed=1)
    assert_shift(gw.register(reference, frames, mask=mask), shifts, 0.1)


def test_a_scattered_mask():
    mask = np.random.default_rng(0).random(REFERENCE.shape) < 0.5
    assert_shift(
        gw.register(REFERENCE * mask, view(CAT, (12.3, -7.7)), mask=mask), (12.3, -7.7), 0.1
    )


def test_unequal_sizes_either_way():
    small = view(CAT, (70.4, 90.2), (72, 64))
    result = gw.register(REFERENCE, small)
    assert_shift(result, (70.4, 90.2))
    assert result.apply(small).shape == REFERENCE.shape
    assert_shift(gw.register(small, REFERENCE), (-70.4, -90.2))


def test_colour():
    photograph = skimage.data.chelsea()
    reference, moving = photograph[50:200, 100:260], photograph[57:207, 91:251]
    assert_shift(gw.register(reference, moving[None], channel_axis=-1), [(7, -9)])
    with pytest.raises(ValueError, match="channel_axis"):
        gw.register(reference, moving)


@pytest.mark.parametrize("spare", [2**30, 2**22])
def test_references_broadcast_however_the_batch_is_cut(spare, spare_memory, threads):
    frames = np.stack([view(CAT, (i, -2 * i)) for i in range(3)])
    alone = gw.register(frames[1], frames[2])
    spare_memory(spare)
    threads(3)
    result = gw.register(frames[:2, None], frames)
    assert_shift(result, [[(j - i, 2 * (i - j)) for j in range(3)] for i in range(2)])
    np.testing.assert_allclose(result.shift[1, 2], alone.shift, atol=1e-5)


def test_a_reference_is_not_affected_by_the_others_in_its_batch(kernel_backend):
    references = np.stack([REFERENCE * 0, REFERENCE, REFERENCE * 0, REFERENCE[::-1]])
    references[0, 40:120, 44:132] = references[2, 53:107, 59:117] = 1000
    shifts = [(3, -2), (-5, 1), (0, 6), (7, 7)]
    frames = np.stack([np.roll(a, by, (0, 1)) for a, by in zip(references, shifts, strict=True)])
    found = gw.register(kernel_backend.put(references), kernel_backend.put(frames)).shift
    alone = [gw.register(*pair).shift for pair in zip(references, frames, strict=True)]
    np.testing.assert_allclose(kernel_backend.get(found), alone, atol=1e-3)
    np.testing.assert_allclose(alone, np.negative(shifts), atol=0.05)


def test_launches_do_not_grow_with_the_batch(cuda):
    def count(frames):
        arguments = cuda.put(REFERENCE), cuda.put(np.stack([view(CAT, (2, 3))] * frames))
        with counting() as counts:
            gw.register(*arguments)
        return counts.launches, counts.stalls

    assert count(2) == count(6)


def test_clipping_does_not_wait_for_the_gpu(cuda, monkeypatch):
    monkeypatch.setattr("array_api_strict.clip", None)  # for CuPy it indexes with masks
    result = gw.register(cuda.put(REFERENCE), cuda.put(view(CAT, (2.4, 3))), model="piecewise")
    np.testing.assert_allclose(cuda.get(result.shift), (2.4, 3), atol=0.05)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    moving = torch.tensor(view(CAT, (2, 3)).astype("f4"))
    result = gw.register(torch.tensor(REFERENCE.astype("f4")), moving)
    assert result.shift.round().tolist() == [2, 3]
    assert isinstance(result.apply(moving), torch.Tensor)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "homography"}, "model is 'homography'"),
        ({"max_shift": -1}, "max_shift is -1"),
        ({"max_shift": (1, 2, 3)}, "max_shift is"),
        ({"max_angle": 400}, "max_angle is 400"),
        ({"max_angle": None}, "max_angle is None"),
        ({"block_size": 2}, "block_size is 2"),
        ({"ndim": 1}, "ndim is 1"),
        ({"reference": REFERENCE * 0}, "reference is constant"),
        ({"reference": REFERENCE * np.nan}, r"reference has nan at \(0, 0\)"),
        ({"moving": REFERENCE[:5]}, "at least 8 pixels"),
        ({"mask": np.ones((9, 9), bool)}, "mask has shape"),
        ({"mask": np.pad(np.ones((2, 176), bool), ((79, 79), (0, 0)))}, "mask leaves under 8"),
        (
            {"reference": REFERENCE[None], "moving": REFERENCE[None], "ndim": 3, "model": "rigid"},
            "only be translated",
        ),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises(ValueError, match=message):
        gw.register(**{"reference": REFERENCE, "moving": REFERENCE} | changes)


@pytest.mark.parametrize("model", ["translation", "affine", "piecewise"])
@pytest.mark.parametrize("shape", [(8, 8), (9, 200), (23, 17)])
def test_tiny_and_thin_images_align_with_themselves(model, shape):
    image = view(CAT, shape=shape, sigma=0)
    assert_shift(gw.register(image, image, model=model), (0, 0), 0.02)
