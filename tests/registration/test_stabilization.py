import numpy as np
import pytest

import gpuweyl as gw
from tests.registration.scenes import CAMERA, CAT, view

SHIFTS = np.random.default_rng(0).uniform(-6, 6, (10, 2))
STACK = np.stack([view(CAT, shift, (96, 112), sigma=25, seed=i) for i, shift in enumerate(SHIFTS)])


def test_the_reference_is_sharp_and_skips_bad_frames(kernel_backend):
    stack = np.concatenate([STACK[:1] * 0, STACK, view(CAMERA, shape=(96, 112))[None]])
    result = gw.stabilize(kernel_backend.put(stack))
    assert kernel_backend.get(result.ok).tolist() == [False, *[True] * 10, False]
    errors = kernel_backend.get(result.shift)[1:-1] - SHIFTS
    assert errors.std(axis=0).max() < 0.1
    clean = view(CAT, -errors.mean(axis=0), (96, 112), sigma=0)
    left = (kernel_backend.get(result.reference) - clean)[12:-12, 12:-12]
    assert left.std() < 1.1 * 2500 / np.sqrt(len(STACK))


def test_a_given_reference_or_frame_is_used():
    for reference in 3, STACK[3]:
        result = gw.stabilize(STACK, reference=reference, max_shift=15)
        np.testing.assert_allclose(result.shift, SHIFTS - SHIFTS[3], atol=0.4)


def test_more_frames_than_sixteen_bits_count():
    scene = view(CAT, shape=(17, 16), sigma=0)
    stack = np.lib.stride_tricks.sliding_window_view(scene, (16, 16))[:, 0][np.arange(65_540) % 2]
    result = gw.stabilize(stack, reference=0)
    np.testing.assert_allclose(result.shift[:, 0], np.arange(65_540) % 2, atol=0.05)


@pytest.mark.parametrize(
    ("stack", "options", "message"),
    [
        (STACK[0], {}, "one leading axis"),
        (STACK * 0, {}, "only constant"),
        (STACK, {"reference": 10}, "has 10"),
    ],
)
def test_bad_arguments(stack, options, message):
    with pytest.raises(ValueError, match=message):
        gw.stabilize(stack, **options)


def test_frames_are_not_ok_for_matching_their_own_noise():
    stack = np.random.default_rng(0).integers(0, 999, (20, 64, 64), dtype=np.uint16)
    assert gw.stabilize(stack).ok.sum() == 1  # the one that became the reference


def test_wide_integers_keep_their_detail():
    result = gw.stabilize(STACK.astype(np.int64) + 2**45)
    assert result.ok.all()
    assert (result.shift - SHIFTS).std(axis=0).max() < 0.1
