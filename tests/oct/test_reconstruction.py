import numpy as np
import pytest
from scipy import ndimage

import gpuweyl as gw
from gpuweyl import oct
from tests.oct.scenes import spectra, wavelengths

N = 256
CALIBRATION, DISPERSION = wavelengths(N), (8e-4, 2e-6)
MIRROR = spectra([40.3], CALIBRATION)


@pytest.mark.parametrize(("n", "oversample"), [(64, 1), (67, 3)])
@pytest.mark.parametrize("dispersion", [None, (2e-3, 1e-5)])
def test_equals_the_inverse_transform(backend, n, oversample, dispersion):
    rng, p = np.random.default_rng(0), np.arange(n)
    counts, dark, window = rng.integers(0, 4096, (2, 3, n), "u2"), rng.random((5, n)), rng.random(n)
    excess = 2e-3 * (p - n / 2) ** 2 + 1e-5 * (p - n / 2) ** 3 if dispersion else 0 * p
    depths = np.arange(n * oversample // 2) / oversample
    waves = np.exp(1j * (2 * np.pi * np.outer(p, depths) / n + excess[:, None]))
    expected = (counts - dark.mean(axis=0)) * window @ waves * 2 / window.sum()
    options = {"background": backend.put(dark), "window": window, "oversample": oversample}
    field = oct.reconstruct(backend.put(counts), dispersion=dispersion, output="complex", **options)
    np.testing.assert_allclose(backend.get(field), expected, atol=5e-3)
    scans = oct.reconstruct(backend.put(counts), dispersion=backend.put(excess), **options)
    np.testing.assert_allclose(backend.get(scans), np.abs(expected), atol=5e-3)


@pytest.mark.parametrize("calibration", [CALIBRATION, CALIBRATION[::-1]])
def test_reflectors_are_placed_within_a_tenth_of_a_sample(backend, calibration):
    depths = np.linspace(20, 105, 60).reshape(3, 20)
    counts = spectra(depths[..., None], calibration, dispersion=DISPERSION)
    counts = np.random.default_rng(0).normal(counts, 5).astype("u2")
    scans = oct.reconstruct(backend.put(counts), wavelengths=calibration, dispersion=DISPERSION)
    np.testing.assert_allclose(backend.get(oct.surface(scans)), depths, atol=0.1)


@pytest.mark.parametrize("batch", [(), (1,), (7,), (2, 3)])
@pytest.mark.parametrize("window", ["hann", "hamming", "blackman"])
def test_the_default_background_keeps_a_flat_mirror(batch, window):
    options = {"wavenumbers": 1 / CALIBRATION, "window": window}
    scans = oct.reconstruct(np.broadcast_to(MIRROR, (*batch, N)), **options)
    expected = oct.reconstruct(MIRROR, background=spectra([], CALIBRATION), **options)
    np.testing.assert_allclose(scans, np.broadcast_to(expected, scans.shape), atol=0.5)
    assert expected.max() > 90
    np.testing.assert_allclose(oct.surface(scans), np.full(batch, 40.3), atol=0.02)


def test_the_mean_background_removes_what_all_spectra_share(backend):
    depths = np.linspace(60, 100, 50)
    counts = MIRROR + spectra(depths[:, None], CALIBRATION)
    scans = oct.reconstruct(backend.put(counts), wavelengths=CALIBRATION, background="mean")
    assert backend.get(scans)[:, :50].max() < 1
    np.testing.assert_allclose(backend.get(oct.surface(scans)), depths, atol=0.1)


@pytest.mark.parametrize(("dtype", "offset"), [(">u2", 0), ("f2", 0), ("i8", 2**40), ("f8", 1e12)])
def test_dtypes_and_offsets(dtype, offset):
    counts = np.round(MIRROR / 2)
    scans = oct.reconstruct((counts + offset).astype(dtype))
    np.testing.assert_allclose(scans, oct.reconstruct(counts), atol=1e-3)


def test_pieces_and_threads_change_nothing(threads, spare_memory):
    counts = np.random.default_rng(0).random((N, 1100)).T
    threads(1)
    scans = oct.reconstruct(counts, wavelengths=CALIBRATION)
    threads(3)
    np.testing.assert_array_equal(oct.reconstruct(counts, wavelengths=CALIBRATION), scans)
    spare_memory(1)
    alone = oct.reconstruct(counts[-3:], wavelengths=CALIBRATION)
    np.testing.assert_allclose(alone, scans[-3:], 0, 1e-6)


def test_resampling_and_the_depth_step_are_physical(backend):
    k = 2 * np.pi / CALIBRATION
    depth = 70 * oct.depth_step(wavelengths=CALIBRATION)
    even = backend.get(oct.resample(backend.put(np.cos(2 * k * depth)), wavenumbers=k))
    expected = np.cos(2 * np.linspace(k[0], k[-1], N) * depth)
    np.testing.assert_allclose(even[8:-8], expected[8:-8], atol=5e-3)
    assert oct.surface(oct.reconstruct(even)) == pytest.approx(70, abs=0.01)


def test_surface_takes_the_first_peak_and_none_from_noise(backend):
    counts = spectra([30.2, 80.6], CALIBRATION, strengths=[[0.02, 0.05], [0, 0]])
    counts = np.random.default_rng(0).normal(counts, 3)
    scans = oct.reconstruct(backend.put(counts), wavelengths=CALIBRATION)
    for options, depth in ({}, 30.2), ({"threshold": 1}, 80.6), ({"min_depth": 50}, 80.6):
        found = backend.get(oct.surface(scans, **options))
        np.testing.assert_allclose(found, [depth, np.nan], atol=0.05)
    assert np.isnan(backend.get(oct.surface(backend.put(np.zeros(9, "u1")))))


def test_surface_passes_over_clutter_at_zero_delay():
    scan = np.full(400, 0.1)
    scan[:40] = np.random.default_rng(0).uniform(10, 25, 40)
    scan[99:102] = 20, 40, 20
    assert oct.surface(scan) == 100


def test_two_volumes_register():
    rng, shift = np.random.default_rng(0), np.array([2, -3, 4.4])
    density = np.exp(6 * ndimage.gaussian_filter(rng.normal(size=(40, 40, 10)), (2, 2, 0)))

    def volume(y, x, z):
        strengths = density[4 + y : 36 + y, 4 + x : 36 + x] / 200
        depths = 24 + np.array([0, 5, 9, 16, 22, 26, 31, 38, 43, 50]) - z
        counts = spectra(depths, CALIBRATION, strengths=strengths)
        scans = oct.reconstruct(rng.normal(counts, 2), wavelengths=CALIBRATION, oversample=2)
        return (100 * scans[..., 20:170]).astype(np.uint16)

    result = gw.register(volume(0, 0, 0), volume(2, -3, 4.4), ndim=3)
    assert result.ok
    np.testing.assert_allclose(result.shift / [1, 1, 2], shift, atol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelengths": CALIBRATION[1:]}, r"wavelengths has shape \(255,\); pass 256 values"),
        (
            {"wavelengths": np.roll(CALIBRATION, 9)},
            "wavelengths is not monotone: it has 940.0 at 8",
        ),
        ({"wavenumbers": np.ones(N)}, "wavenumbers is not monotone"),
        ({"wavelengths": np.arange(N)}, "wavelengths has 0.0"),
        ({"wavelengths": CALIBRATION * np.nan}, "wavelengths has nan"),
        ({"wavelengths": CALIBRATION, "wavenumbers": CALIBRATION}, "both given"),
        ({"background": "mean"}, "would erase a single spectrum"),
        ({"background": "median"}, "background is 'median'"),
        ({"background": np.ones(9)}, r"background has shape \(9,\)"),
        ({"dispersion": np.ones(N - 1)}, "dispersion has 255 values"),
        ({"window": np.zeros(N)}, "window sums to 0"),
        ({"oversample": 0}, "oversample is 0"),
        ({"spectra": np.ones((N, 4))}, "at least 16 samples"),
        ({"spectra": np.ones((0, N))}, r"shape \(0, 256\)"),
        ({"spectra": MIRROR * np.inf}, r"spectra has inf at \(0,\)"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        oct.reconstruct(**{"spectra": MIRROR} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scans": -MIRROR}, "not decibels"),
        ({"min_depth": N}, "at most 254"),
        ({"threshold": 2}, "0 to 1"),
    ],
)
def test_bad_surface_input(options, message):
    with pytest.raises(ValueError, match=message):
        oct.surface(**{"scans": MIRROR} | options)
