import gc
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuweyl as gw
from gpuweyl import Status
from tests.tracking.scenes import (
    BADGE,
    FACE,
    OTHER,
    SHAPE,
    SPRITE,
    centres,
    grey,
    view,
    with_sprite,
)

FIRST, SECOND = view(), view(4, -3)


@pytest.fixture(params=["fast", "accurate"])
def preset(request):
    return request.param


def last(frames, boxes, **options):
    return list(gw.track(frames, boxes, **options))[-1]


def assert_same(tracks, other, rows=slice(None)):
    for name in "ids", "boxes", "confidence", "status":
        assert_array_equal(getattr(tracks, name), getattr(other, name)[rows])


@pytest.mark.parametrize("convert", [grey, np.asarray])
def test_follows_sub_pixel_motion(preset, convert):
    shifts = np.cumsum(np.random.default_rng(0).uniform(-4, 4, (12, 2)), axis=0)
    shifts[0] = 0
    history = list(gw.track((convert(view(*s)) for s in shifts), [FACE, BADGE], preset=preset))
    assert_array_equal(history[0].boxes, [FACE, BADGE])
    errors = centres([t.boxes for t in history]) - centres([FACE, BADGE]) - shifts[:, None]
    assert np.median(abs(errors)) < 0.25
    assert abs(errors).max() < 1
    assert all((t.status == Status.TRACKED).all() and t.confidence.min() > 0.5 for t in history)


def test_sharp_edges_are_placed_to_half_a_pixel(preset):
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        (width, height), margin = rng.integers(16, 50, 2), rng.integers(0, 7)
        frame, shift = np.zeros((160, 160), np.uint8), rng.integers(-6, 7, 2)
        frame[50 : 50 + height, 50 : 50 + width] = 200
        box = 50 - margin, 50 - margin, width + 2 * margin, height + 2 * margin
        tracks = last([frame, np.roll(frame, shift, (1, 0))], [box], preset=preset)
        errors.append(centres(tracks.boxes[0]) - centres(box) - shift)
    assert np.quantile(np.abs(errors), 0.9) < 0.5


@pytest.mark.parametrize("zoom", [0.7, 1.4])
def test_follows_scale(preset, zoom):
    zooms = [*np.geomspace(1, zoom, 25), *[zoom] * 5]  # the size is smoothed, so it lags a little
    tracks = last((view(zoom=z) for z in zooms), [FACE], preset=preset)
    assert_allclose(tracks.boxes[0, 2:], zoom * np.array(FACE[2:]), rtol=0.04)


def test_predicts_motion_beyond_its_window(preset):
    places = np.cumsum([0, 10, 20, 30, 40, 45, 45])
    history = list(gw.track((with_sprite(x, 60) for x in places), [0, 60, 48, 48], preset=preset))
    assert_allclose([t.boxes[0, 0] for t in history], places, atol=3)


def test_ignores_a_change_of_light(preset):
    frames = (view(i, 0) // 1 * np.float32(1 - 0.05 * i) + 3 * i for i in range(10))
    tracks = last((frame.astype(np.uint8) for frame in frames), [FACE], preset=preset)
    assert_allclose(centres(tracks.boxes), centres([FACE]) + np.array([9, 0]), atol=1)


@pytest.mark.parametrize("box", [(60, 60, 8, 8), (10, 90, 200, 14), (100, 5, 12, 180)])
def test_boxes_of_any_shape(preset, box):
    tracks = last([FIRST, view(1, 1), view(2, 2)], [box], preset=preset)
    assert_allclose(centres(tracks.boxes), centres([box]) + 2, atol=1)


@pytest.mark.parametrize("zoom", [0.87, 1.15])
def test_the_size_of_a_tiny_target_does_not_run_away(preset, zoom):
    squares = ((np.indices((64, 64)) - 31.5) ** 2).sum(axis=0)
    zooms = [*np.linspace(1, zoom, 10), *[zoom] * 40]
    frames = (20 + 150 * np.exp(-squares / (8 * z * z)) for z in zooms)
    tracks = last(frames, [(28, 28, 8, 8)], preset=preset)
    assert_allclose(tracks.boxes[0, 2:], 8 * zoom, rtol=0.1)


def test_is_found_when_the_light_drops_at_once(preset):
    frames = [FIRST] * 3 + [view(i, 0) // 20 for i in range(10)]
    tracks = last(frames, [FACE], preset=preset)
    assert tracks.status[0] == Status.TRACKED
    assert_allclose(centres(tracks.boxes), centres([FACE]) + np.array([9, 0]), atol=2)


def test_a_target_hidden_after_one_jump_stays_where_it_was_seen(preset):
    frames = [with_sprite(x, 10) for x in [10] * 3 + [110] + [300] * 10]
    tracks = last(frames, [(10, 10, 48, 48)], preset=preset)
    assert tracks.status[0] == Status.LOST
    assert_allclose(tracks.boxes[0, :2], (110, 10), atol=5)


def test_a_box_partly_outside(preset):
    box = (-20, 140, 70, 80)
    tracks = last([view(2 * i, -2 * i) for i in range(6)], [box], preset=preset)
    assert_allclose(centres(tracks.boxes), centres([box]) + np.array([10, -10]), atol=2)


def test_a_target_that_differs_only_in_colour():
    def frame(x):
        pixels = np.full((*SHAPE, 3), (0, 102, 0), np.uint8)
        pixels[50:80, x : x + 30] = 200, 0, 0
        return pixels

    tracks = last(map(frame, range(40, 70, 3)), [(36, 46, 38, 38)])
    assert tracks.status[0] == Status.TRACKED
    assert_allclose(centres(tracks.boxes), [[82, 65]], atol=2)


def test_a_scene_cut_is_a_loss_and_nothing_is_learnt_meanwhile(preset):
    tracker = gw.Tracker(FIRST, [FACE], preset=preset)
    for _ in range(5):
        before = tracker.update(FIRST)
    for _ in range(60):
        tracks = tracker.update(view(scene=OTHER))
        assert (tracks.status[0], tracks.confidence[0]) == (Status.LOST, 0)
    tracks = tracker.update(FIRST)
    assert tracks.status[0] == Status.TRACKED
    assert tracks.confidence[0] > 0.9 * before.confidence[0]
    assert_allclose(tracks.boxes[0], FACE, atol=2)


def test_leaving_the_frame_and_coming_back_elsewhere(preset):
    tracker = gw.Tracker(with_sprite(150, 20), [(150, 20, 48, 48)], preset=preset)
    for x in range(156, 300, 6):
        tracks = tracker.update(with_sprite(x, 20))
    assert tracks.status[0] == Status.OUT_OF_FRAME
    for _ in range(4):
        tracks = tracker.update(with_sprite(15, 140))
    assert tracks.status[0] == Status.TRACKED
    assert_allclose(centres(tracks.boxes), [[39, 164]], atol=2)


def test_a_perfect_target_is_taken_back_on_other_backgrounds():
    places = np.random.default_rng(0).integers(0, (190, 150), (20, 2))
    for x, y in places:
        frames = [with_sprite(150, 20)] * 8 + [with_sprite(300, 20)] + [with_sprite(x, y)] * 20
        tracks = last(frames, [(150, 20, 48, 48)], preset="fast")
        assert_allclose(tracks.boxes[0, :2], (x, y), atol=2)


@pytest.mark.parametrize("zoom", [0.55, 0.7, 1.45, 1.9])
def test_coming_back_elsewhere_at_another_size(preset, zoom):
    resized = ndimage.zoom(SPRITE, (zoom, zoom, 1), order=1)
    frames = [with_sprite(150, 20)] * 5 + [with_sprite(300, 20)] * 3
    frames += [with_sprite(30, 90, resized)] * 100
    tracks = last(frames, [(150, 20, 48, 48)], preset=preset)
    assert tracks.status[0] == Status.TRACKED
    assert_allclose(tracks.boxes[0], (30, 90, *resized.shape[:2]), atol=3)


def test_a_jolt_after_calm_frames_is_followed_at_once(preset):
    for jolt in range(2, 30, 3):
        frames = [with_sprite(60, 60)] * 8 + [with_sprite(60 + jolt, 60 - jolt // 2)]
        tracks = last(frames, [(60, 60, 48, 48)], preset=preset)
        assert_allclose(tracks.boxes[0, :2], (60 + jolt, 60 - jolt // 2), atol=1)


@pytest.mark.parametrize("black_frames", [0, 1])
def test_a_lost_target_does_not_take_its_twin(preset, black_frames):
    both = with_sprite(20, 20)
    both[130:178, 170:218] = SPRITE
    boxes = [(20, 20, 48, 48), (170, 130, 48, 48)]
    frames = [both] * 3 + [0 * both] * black_frames + [with_sprite(20, 20)] * 8
    tracks = last(frames, boxes, preset=preset)
    assert tracks.status.tolist() == [Status.TRACKED, Status.LOST]


def test_a_flat_target_is_lost_and_disturbs_no_other(preset):
    frames = [FIRST.copy(), SECOND.copy()]
    for frame in frames:
        frame[:60, 180:] = 90
    tracks = last(frames, [FACE, (200, 10, 24, 24)], preset=preset)
    assert (tracks.status[1], tracks.confidence[1]) == (Status.LOST, 0)
    assert_array_equal(tracks.boxes[1], (200, 10, 24, 24))
    assert_same(last(frames, [FACE], preset=preset), tracks, [0])


def test_removing_and_adding_keep_ids_and_tracks(preset):
    boxes = [BADGE, (150, 140, 50, 50), FACE]
    tracker = gw.Tracker(FIRST, boxes, preset=preset)
    tracker.remove([1])
    assert_same(tracker.update(SECOND), last([FIRST, SECOND], boxes, preset=preset), [0, 2])
    tracker.remove({0, 2})
    assert len(tracker.update(FIRST)) == 0
    assert tracker.add([FACE]).tolist() == [3]
    assert_array_equal(
        tracker.update(SECOND).boxes, last([FIRST, SECOND], [FACE], preset=preset).boxes
    )


def test_a_new_target_inherits_nothing_from_a_removed_or_refused_one(preset):
    first, second = np.float32([FIRST, SECOND])
    first[5, 5] = np.nan
    tracker = gw.Tracker(first, [(100, 100, 90, 30), BADGE], preset=preset)
    tracker.remove([0])
    with pytest.raises(ValueError, match="NaN"):
        tracker.add([(0, 0, 20, 60)])
    tracker.add([(170, 120, 40, 40)])
    expected = last([first, second], [BADGE, (170, 120, 40, 40)], preset=preset)
    assert_array_equal(tracker.update(second).boxes, expected.boxes)


def test_reseeding_uses_the_latest_frame_even_if_its_array_is_reused():
    buffer = FIRST.copy()
    tracker = gw.Tracker(buffer, [FACE, FACE])
    buffer[:] = 0
    tracker.reseed([1], [BADGE])
    assert_same(tracker.update(SECOND), last([FIRST, SECOND], [FACE, BADGE]))


def test_ten_thousand_updates_neither_grow_nor_drift():
    angles = np.linspace(0, 2 * np.pi, 9)[1:]
    frames = [grey(view(3 * np.sin(angle), 3 - 3 * np.cos(angle))) for angle in angles]
    tracker = gw.Tracker(frames[-1], [FACE, BADGE], preset="fast")
    tracemalloc.start()
    for index in range(10_000):
        tracks = tracker.update(frames[index % 8])
    gc.collect()  # empties Python's free lists
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 20_000
    assert_allclose(centres(tracks.boxes), centres([FACE, BADGE]), atol=1)
    assert_allclose(tracks.boxes[:, 2:], [FACE[2:], BADGE[2:]], rtol=0.04)


def test_threads_and_stale_scratch_change_nothing(preset, threads):
    rng = np.random.default_rng(0)
    boxes = np.hstack([rng.uniform(0, 150, (40, 2)), rng.uniform(12, 80, (40, 2))])
    frames = [FIRST, SECOND, view(scene=OTHER), SECOND]
    threads(3)
    expected = last(frames, boxes, preset=preset)
    threads(1)
    tracker = gw.Tracker(FIRST, boxes, preset=preset)
    for frame in frames[1:]:
        tracker._engine._workspace.arrays()[0][:] = np.nan
        tracks = tracker.update(frame)
    assert_same(tracks, expected)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., ::-1].copy()[..., ::-1],
        lambda frame: np.pad(frame, ((0, 0), (0, 9), (0, 0)))[:, :-9],
        np.asfortranarray,
        lambda frame: np.dstack([frame, frame[::-1, :, 0]]),
        lambda frame: (frame.astype(np.uint16) * 257).astype(">u2"),
        lambda frame: frame / 255,
        lambda frame: np.pad(frame / 255, ((0, 0), (0, 9), (0, 1)))[:, :-9],
        lambda frame: frame.astype(np.int16)[::-1].copy()[::-1],
        lambda frame: frame * np.float32(1e-12),
    ],
    ids=["BGR view", "padded", "Fortran", "alpha", "uint16", "float64", "crop", "flip", "tiny"],
)
@pytest.mark.parametrize("copy", [False, True])
def test_any_layout_and_dtype(convert, copy):
    tracks = gw.Tracker(convert(FIRST), [FACE, BADGE], copy=copy).update(convert(SECOND))
    assert_allclose(tracks.boxes, last([FIRST, SECOND], [FACE, BADGE]).boxes, atol=0.01)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_loses_only_the_target_that_meets_it(preset, value):
    boxes, spoilt = [(190, 10, 30, 30), BADGE], SECOND.astype(np.float32)
    spoilt[160, 40] = value
    tracker = gw.Tracker(FIRST.astype(np.float32), boxes, preset=preset)
    assert tracker.update(spoilt).status.tolist() == [Status.TRACKED, Status.LOST]
    tracks = tracker.update(SECOND.astype(np.float32))
    assert_allclose(centres(tracks.boxes), centres(boxes) + np.array([4, -3]), atol=1)
    with pytest.raises(ValueError, match=r"NaN or infinity in or near box 1 \(20, 150"):
        gw.Tracker(spoilt, boxes, preset=preset)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.add([FACE, (5, 5, 0, 9)]), r"box 1 \(5, 5, 0, 9\) is empty"),
        (lambda t: t.add([(240, 5, 9, 9)]), r"box 0 \(240, 5, 9, 9\) lies wholly outside"),
        (lambda t: t.add([(np.nan, 5, 9, 9)]), "not finite"),
        (lambda t: t.add([(0, 0, 1e6, 9)]), "times the size"),
        (lambda t: t.add([(1, 2, 3)]), r"shape \(1, 3\)"),
        (lambda t: t.remove([0, 7]), "no target has id 7"),
        (lambda t: t.remove([0.5]), "pass integers"),
        (lambda t: t.reseed([0], [FACE, BADGE]), "1 distinct ids and 2 boxes"),
        (lambda t: t.update(FIRST[1:]), r"\(199, 240, 3\) but the first had \(200, 240, 3\)"),
        (lambda t: t.update(FIRST / 255), "float64 but the first had uint8"),
        (lambda t: t.update(None), "frame is None"),
    ],
)
def test_bad_input_leaves_the_tracker_usable(call, message):
    tracker = gw.Tracker(FIRST, [FACE])
    with pytest.raises((ValueError, TypeError), match=message):
        call(tracker)
    assert_same(tracker.update(SECOND), last([FIRST, SECOND], [FACE]))


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([], {}, "frames is empty"),
        ("street.mp4", {}, "is the path street.mp4; pass gpuweyl.io.read_frames"),
        ([FIRST[:8]], {}, "at least 16 × 16"),
        ([FIRST[None]], {}, "pass one picture"),
        ([FIRST], {"preset": "quick"}, "preset"),
    ],
)
def test_bad_start(frames, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        last(frames, [(0, 0, 5, 5)], **options)
