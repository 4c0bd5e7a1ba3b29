import numpy as np
import pytest
from skimage import data
from skimage.restoration import unwrap_phase

from gpuweyl import oct
from tests.oct.scenes import hill, wrap, wrong_turns

SHAPE = 80, 101


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 2), SHAPE])
@pytest.mark.parametrize("masked", [False, True])
def test_clean_phase_is_exact(backend, shape, masked):
    truth = np.stack([hill(shape, 5), -hill(shape, 3)]) + 20
    mask = backend.put(np.ones(shape, bool)) if masked else None
    unwrapped = backend.get(oct.unwrap(backend.put(truth % (2 * np.pi)), mask=mask))
    first = truth[:, :1, :1]
    np.testing.assert_allclose(unwrapped, truth - first + first % (2 * np.pi))


@pytest.mark.parametrize(("noise", "most"), [(0.5, 0), (0.7, 0.001), (0.9, 0.01), (1.1, 0.1)])
@pytest.mark.parametrize("height", [10, 35])
def test_noise_does_not_spread(backend, noise, most, height):
    truth = np.random.default_rng(0).normal(hill(SHAPE, height), noise)
    unwrapped = backend.get(oct.unwrap(backend.put(wrap(truth).astype("f4"))))
    assert unwrapped.dtype == np.float32
    np.testing.assert_allclose(wrap(unwrapped - truth), 0, atol=1e-4)
    assert wrong_turns(unwrapped, truth) <= min(most, wrong_turns(unwrap_phase(wrap(truth)), truth))


def test_goes_round_a_crack_and_a_patch_of_noise():
    row, column = np.indices(SHAPE)
    truth = np.where(column > 50, 0.4 * np.maximum(row - 30, 0), 0)
    phase, good = wrap(truth), np.hypot(row - 40, column - 20) > 12
    phase[~good] = np.random.default_rng(0).uniform(-np.pi, np.pi, np.sum(~good))
    far = np.hypot(row - 40, column - 20) > 14
    np.testing.assert_allclose(oct.unwrap(phase)[far], truth[far], atol=1e-9)


def test_masked_pixels_are_not_read_and_regions_are_apart(backend):
    truth, mask = np.random.default_rng(0).normal(hill(SHAPE, 30), 0.4), np.ones(SHAPE, bool)
    mask[:, 60], mask[20:50, 20:40] = False, False
    phase = np.where(mask, wrap(truth), np.nan)
    expected = np.where(mask, truth, np.nan)
    for region in np.s_[:, :60], np.s_[:, 61:]:
        expected[region] += phase[region][0, 0] - truth[region][0, 0]
    unwrapped = oct.unwrap(backend.put(phase), mask=backend.put(mask))
    np.testing.assert_allclose(backend.get(unwrapped), expected)
    assert np.isnan(oct.unwrap(phase, mask=np.zeros(SHAPE, bool))).all()


@pytest.mark.parametrize("noise", [0.1, 0.3, 0.5])
def test_true_jumps_do_no_more_harm_than_in_scikit_image(noise):
    truth = np.random.default_rng(0).normal(data.camera()[::2, ::2] / 255 * 6, noise)
    ours, theirs = (wrong_turns(call(wrap(truth)), truth) for call in (oct.unwrap, unwrap_phase))
    assert ours <= min(theirs, 0.004)


def test_batches_strips_and_threads_change_nothing(backend, spare_memory, threads):
    noises = np.reshape([0, 0.6, 1.5], (3, 1, 1))
    phase = wrap(np.random.default_rng(0).normal(hill(SHAPE, 20), noises))
    whole = backend.get(oct.unwrap(backend.put(phase)))
    spare_memory(1)
    threads(3)
    np.testing.assert_array_equal(backend.get(oct.unwrap(backend.put(phase))), whole)


def test_bad_input():
    with pytest.raises(ValueError, match=r"phase has nan at \(0, 1\)"):
        oct.unwrap([[0, np.nan]])
    with pytest.raises(ValueError, match=r"phase has shape \(5,\)"):
        oct.unwrap(np.zeros(5))
    with pytest.raises(ValueError, match=r"mask has shape \(2, 2\)"):
        oct.unwrap(np.zeros(SHAPE), mask=np.ones((2, 2), bool))
