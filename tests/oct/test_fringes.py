import numpy as np
import pytest

from gpuweyl import oct
from tests.oct.scenes import hill, wrap

SHAPE = 67, 90
ROW, COLUMN = np.indices(SHAPE)
PHASE, LIGHT = hill(SHAPE, 2), 100 + hill(SHAPE, 30)
RINGS = np.cos(((ROW - 33) ** 2 + (COLUMN - 45) ** 2) / 90)


def with_carrier(carrier, phase=PHASE):
    return LIGHT + 40 * np.cos(phase + 2 * np.pi * (carrier[0] * ROW + carrier[1] * COLUMN))


@pytest.mark.parametrize("shifts", [None, [0, 1.1, 2.9], [0.3, 1, 2, 4, 5.5]])
def test_shifted_frames(backend, shifts):
    steps = np.reshape(shifts or np.arange(4) * np.pi / 2, (-1, 1, 1))
    phases = np.stack([PHASE, -9 * PHASE])
    frames = 1e9 + LIGHT + 40 * np.cos(phases[:, None] + steps)
    result = oct.demodulate(backend.put(frames), shifts=shifts)
    np.testing.assert_allclose(wrap(backend.get(result.phase) - phases), 0, atol=1e-7)
    np.testing.assert_allclose(backend.get(result.amplitude), 40)
    np.testing.assert_allclose(backend.get(result.background)[1] - 1e9, LIGHT, atol=1e-5)


def test_pieces_change_nothing(backend, spare_memory):
    frames = backend.put(np.random.default_rng(0).integers(0, 256, (3, 4, 9, 11), np.uint8))
    whole = backend.get(oct.demodulate(frames).amplitude)
    spare_memory(8000)
    np.testing.assert_allclose(backend.get(oct.demodulate(frames).amplitude), whole, atol=1e-4)


@pytest.mark.parametrize("carrier", [(0, 0.15), (-0.11, 0.07), (0.38, 0.02)])
def test_a_known_carrier(backend, carrier):
    result = oct.demodulate(backend.put(with_carrier(carrier) + 1e9), carrier=carrier)
    error = np.abs(wrap(backend.get(result.phase) - PHASE))
    assert error.max() < 0.25
    assert error[10:-10, 10:-10].max() < 0.03
    np.testing.assert_allclose(backend.get(result.amplitude)[10:-10, 10:-10], 40, atol=1.5)
    np.testing.assert_allclose(
        backend.get(result.background)[10:-10, 10:-10] - 1e9, LIGHT[10:-10, 10:-10], atol=4
    )


def test_each_image_finds_its_carrier(backend):
    carriers = np.array([(0.003, 0.152), (0.113, -0.071)])
    images = np.random.default_rng(0).normal([with_carrier(c, 1) for c in carriers], 4)
    result = oct.demodulate(backend.put(images.astype("u1")), carrier="auto")
    np.testing.assert_allclose(backend.get(result.carrier), carriers, atol=2e-4)
    assert np.abs(backend.get(result.phase) - 1).mean() < 0.05


def test_square_fringes_have_a_carrier():
    bars = np.cos(2 * np.pi * (0.03 * ROW + 0.08 * COLUMN)) > 0
    np.testing.assert_allclose(oct.demodulate(bars).carrier, (0.03, 0.08), atol=5e-4)


@pytest.mark.parametrize("period", [3, 8, 40])
def test_straight_fringes_at_any_angle(backend, period):
    angles = np.array([0, 0.4, np.pi / 2, 2.2]).reshape(-1, 1, 1)
    images = 1e9 + np.cos(2 * np.pi / period * (ROW * np.cos(angles) - COLUMN * np.sin(angles)) + 1)
    result = oct.orientation(backend.put(images))
    assert np.abs(wrap(2 * (backend.get(result.angle) - angles))).max() / 2 < np.radians(1)
    assert backend.get(result.coherence).min() > 0.98


def test_noisy_rings_and_a_blank():
    result = oct.orientation(np.random.default_rng(0).normal(RINGS, 0.3))
    error = wrap(2 * (result.angle - np.arctan2(ROW - 33, COLUMN - 45)) - np.pi) / 2
    assert np.median(np.abs(error)) < np.radians(2)
    assert result.coherence[33, 45] < 0.5 < result.coherence[33, 70]
    assert not oct.orientation(np.full(SHAPE, 0.1, "f4"), sigma=2).coherence.any()


@pytest.mark.parametrize(
    ("fringes", "options", "message"),
    [
        (np.ones((2, *SHAPE)), {}, "at least 3 phase-shifted frames"),
        (np.ones((3, *SHAPE)), {"shifts": [0, 1]}, "3 values, one per frame"),
        (np.ones((3, *SHAPE)), {"shifts": [0, 1, 2 * np.pi]}, "distinct modulo"),
        (np.ones((*SHAPE, 3)), {}, "looks like colour"),
        (np.ones((9, 90)), {}, "at least 16 × 16"),
        (np.ones(SHAPE), {}, "no carrier"),
        (np.random.default_rng(0).random(SHAPE), {}, "no carrier"),
        (RINGS, {}, "closed, crossed"),
        (RINGS, {"carrier": (0, 8)}, "cycles per pixel"),
        (RINGS, {"carrier": (0, 0.1), "shifts": [0]}, "both given"),
        (RINGS * np.nan, {}, "fringes has nan"),
    ],
)
def test_bad_input(fringes, options, message):
    with pytest.raises(ValueError, match=message):
        oct.demodulate(fringes, **options)
