"""Searches over angles and scales."""

import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import gpuweyl as gw
from gpuweyl.discrepancy import problem

CAT = skimage.data.chelsea()[60:180, 110:230, 1]
PART = CAT[45:75, 40:80]  # about the centre, where turning and scaling leave it


def posed(angle, scale):
    turned = ndimage.rotate(CAT.astype(float), angle, reshape=False)
    return ndimage.zoom(turned, scale, grid_mode=True, mode="reflect").clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("angle", "scale"), [(0, 1), (20, 1), (-135, 1), (0, 0.6), (20, 1.5)])
def test_the_pose_and_place_are_found(angle, scale):
    image = posed(angle, scale)
    match = gw.find_template(image, PART, angles=[-135, -20, 0, 15, 20], scales=[0.6, 1, 1.5, 9])
    assert (match.angle, match.scale) == (angle, scale)
    assert match.score > 0.9
    np.testing.assert_allclose(match.center, (np.array(image.shape) - 1) / 2, atol=0.15)
    np.testing.assert_allclose(match.position, np.multiply((45, 40), scale), atol=0.5)
    np.testing.assert_array_equal(match.size, np.multiply(PART.shape, scale))


def test_each_item_of_a_batch_gets_its_own_pose(backend):
    images = np.stack([posed(angle, 1)[35:85, 33:87] for angle in (-20, 20)])
    match = gw.find_template(backend.put(images), backend.put(PART), angles=[20, 0, -20])
    np.testing.assert_array_equal(backend.get(match.angle), [-20, 20])
    np.testing.assert_array_equal(backend.get(match.position), [(10, 7), (10, 7)])


@pytest.mark.parametrize("job_size", [problem.JOB_SIZE, 0])
def test_the_winner_is_the_best_of_the_poses_searched_alone(job_size, monkeypatch):
    monkeypatch.setattr(problem, "JOB_SIZE", job_size)
    image, angles = skimage.data.camera()[100:220, 200:320], [0, 10, 45, 90, 200]
    alone = max((gw.find_template(image, PART, angles=[a]) for a in angles), key=lambda m: m.score)
    together = gw.find_template(image, PART, angles=angles)
    assert (together.angle, together.score) == (alone.angle, alone.score)
    np.testing.assert_array_equal(together.position, alone.position)


def test_right_angles_are_exact_and_corners_follow_the_part():
    match = gw.find_template(np.rot90(CAT), CAT[10:31, 20:60], angles=[0, 90, 180, 270])
    assert match.angle == 90
    assert match.score == pytest.approx(1)
    expected = [(99.5, 9.5), (59.5, 9.5), (59.5, 30.5), (99.5, 30.5)]
    np.testing.assert_allclose(match.corners, expected, atol=1e-6)


def test_poses_may_come_from_any_iterable():
    match = gw.find_template(np.rot90(CAT), PART, angles=(90 * i for i in range(4)), scales={1})
    assert match.angle == 90


def test_a_mask_turns_with_its_template():
    mask = np.ones(PART.shape, bool)
    mask[:12, :15] = False
    match = gw.find_template(posed(20, 1), np.where(mask, PART, 255), mask=mask, angles=[0, 20])
    assert (match.angle, *match.position) == (20, 45, 40)
    assert match.score > 0.9


@pytest.mark.parametrize(("size", "options"), [(24, {"scales": [0.5]}), (60, {"angles": [180]})])
def test_nan_under_a_posed_mask_is_refused(size, options):
    image, mask = CAT[:size, :size].astype("f4"), np.ones(PART.shape, bool)
    image[0, 0], mask[0, 0] = np.nan, False
    with pytest.raises(ValueError, match=r"image has nan at \(0, 0\)"):
        gw.find_template(image, PART, mask=mask, **options)


def test_find_all_gives_one_match_for_each_turned_copy():
    image = np.hstack([posed(angle, 1) for angle in (0, 30, 90)])
    found = gw.find_all(image, PART, angles=range(0, 95, 5), min_score=0.7)
    assert sorted(zip(found.position[:, 1], found.angle, strict=True)) == [
        (40, 0),
        (160, 30),
        (280, 90),
    ]


@pytest.mark.parametrize("angle", [180, 270])
def test_turned_copies_that_only_touch_do_not_overlap(angle):
    part, image = CAT[45:75, 40:70], np.zeros((90, 90), np.uint8)
    for y, x in (0, 0), (30, 17), (60, 0), (13, 47):
        image[y : y + 30, x : x + 30] = np.rot90(part, angle // 90)
    assert len(gw.find_all(image, part, angles=[angle], max_overlap=0, min_score=0.99)) == 4


def test_a_template_larger_than_the_image_may_shrink_to_fit():
    match = gw.find_template(posed(0, 0.5), CAT[10:110, 10:110], scales=[0.5, 1])
    assert (match.scale, *match.position) == (0.5, 5, 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scales": [0, 1]}, "scales holds 0"),
        ({"scales": [1e300]}, "fits at none"),
        ({"angles": []}, "angles is"),
        ({"angles": [np.nan]}, "finite"),
        ({"angles": range(1000), "scales": range(1, 1000)}, "larger steps"),
        ({"angles": [5], "ndim": 1}, "angles are for ndim=2"),
    ],
)
def test_bad_poses(options, message):
    with pytest.raises(ValueError, match=message):
        gw.find_template(CAT[:30], PART, **options)
