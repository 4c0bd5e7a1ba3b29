"""The kernel against the definition of its distance, and on CUDA against the CPU."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import gpuweyl as gw
from gpuweyl._kernels.tracking import field, geometry, launch, room
from gpuweyl.tracking.presets import PRESETS
from tests import oracle
from tests.cuda_host.counting import counting
from tests.tracking.scenes import BADGE, FACE, OTHER, grey, view


@pytest.mark.parametrize("box", [(100, 80, 30, 30), (90, 80, 44, 22)])
def test_the_search_adds_up_weighted_box_discrepancies(box):
    tracker = gw.Tracker(grey(view()), [box], preset="fast")
    state, model = tracker._engine._states[0].copy(), tracker._engine._models[0].copy()
    tracker.update(grey(view(5, -9)))
    (work,) = tracker._engine._workspace.arrays()
    columns, rows, reach = int(state[field.COLUMNS]), int(state[field.ROWS]), PRESETS["fast"].reach
    planes = model[2 * 16 * rows :][: 2 * 8 * rows * 16].reshape(2, 8, rows, 16)
    template, weights = planes[geometry.TEMPLATE], planes[geometry.GAPS].clip(0)
    height, stride = reach + rows - 1, reach + columns - 1 + geometry.MARGIN
    window = work[room.WINDOW :][: 8 * room.PLANE].reshape(8, -1)[:, : height * stride]
    window = window.reshape(8, height, stride)
    placements = sliding_window_view(window, (rows, columns), axis=(1, 2))[:, :, :reach]
    residuals = placements - template[:, None, None, :, :columns]
    cells = sliding_window_view(residuals, (2, 2), axis=(3, 4))[:, :, :, ::2, ::2]
    cell_weights = weights[:, None, None, ::2, :columns:2] * state[field.SEARCH_GAIN]
    expected = (oracle.norm(cells, "box", ndim=2) * cell_weights).sum(axis=(0, 3, 4))
    found = work[room.DISTANCES :][: reach * reach].reshape(reach, reach)
    assert_allclose(found[reach // 2], expected[reach // 2], rtol=1e-4)  # no bound applies there
    assert found.argmin() == expected.argmin()
    assert_allclose(found.min(), expected.min(), rtol=1e-4)


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_every_template_shape_has_room(preset):
    columns, rows = launch.template_shapes(np.geomspace(1e-3, 1e3, 9999), preset.side)
    width, height = (side + preset.reach - 1 + geometry.MARGIN for side in (columns, rows))
    assert max(width.max(), height.max()) <= room.SPAN
    assert (width * height).max() + 32 <= room.PLANE
    assert (np.ceil(columns / 16) * 16 * rows).max() <= room.SMALL_PLANE
    assert ((columns + geometry.MARGIN) * rows).max() + 16 <= room.SMALL_PLANE


@pytest.mark.parametrize(
    ("preset", "convert"), [("accurate", np.asarray), ("fast", lambda f: grey(f) / 255)]
)
def test_cuda_agrees_with_the_cpu(cuda, preset, convert):
    calm = [view(3, 2)] * (4 if preset == "fast" else 1)  # long enough to glance
    frames = [convert(f) for f in (view(), *calm, view(scene=OTHER), view(30, -20))]
    boxes = [FACE, (-10, 150, 70, 30)]
    on_device = gw.track(map(cuda.put, frames), boxes, preset=preset)
    for found, expected in zip(on_device, gw.track(frames, boxes, preset=preset), strict=True):
        assert_array_equal(cuda.get(found.status), expected.status)
        assert_allclose(cuda.get(found.boxes), expected.boxes, atol=0.05)
        assert_allclose(cuda.get(found.confidence), expected.confidence, atol=0.01)


def test_the_blocks_that_fit_in_memory_change_nothing(cuda, spare_memory):
    frames, boxes = [cuda.put(view()), cuda.put(view(3, 2))], [FACE, BADGE, FACE]
    *_, expected = gw.track(frames, boxes, preset="fast")
    spare_memory(2 * 4 * room.ROW)
    tracker = gw.Tracker(frames[0], boxes, preset="fast")
    assert tracker._engine._works.shape[0] == 2
    assert_array_equal(cuda.get(tracker.update(frames[1]).boxes), cuda.get(expected.boxes))


def test_a_cuda_frame_takes_three_launches_and_no_wait(cuda):
    first, second = cuda.put(view()), cuda.put(view(3, 2))
    tracker = gw.Tracker(first, [FACE], preset="fast")
    tracker.add([BADGE, FACE, FACE])
    tracker.remove([2])
    tracker.reseed([0], [BADGE])
    with counting() as counts:
        tracks = tracker.update(second)
    assert (len(counts.launches), counts.stalls) == (3, [])
    assert cuda.get(tracks.ids).tolist() == [0, 1, 3]
    assert_allclose(cuda.get(tracks.boxes), np.add([BADGE, BADGE, FACE], (3, 2, 0, 0)), atol=1)
