"""`discrepancy_map`: batches, layouts, dtypes, tiles and bad input."""

import tracemalloc

import array_api_strict
import numpy as np
import pytest
import skimage.data

import gpuweyl as gw
from gpuweyl.discrepancy import problem
from tests.discrepancy.cases import assert_map_equal, expected_map, expected_norm

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (3, 20, 37), dtype=np.uint8)
TEMPLATES = RNG.integers(0, 256, (3, 6, 7), dtype=np.uint8)


def check(backend, image, template, **options):
    found = backend.get(gw.discrepancy_map(backend.put(image), backend.put(template), **options))
    scale = expected_norm(template, **options | {"probe_step": 1})
    assert_map_equal(found, expected_map(image, template, **options), scale)
    return found


@pytest.mark.parametrize("job_size", [problem.JOB_SIZE, 2000, 1])
@pytest.mark.parametrize(
    ("images", "templates"),
    [
        (IMAGES, TEMPLATES[0]),
        (IMAGES[0], TEMPLATES),
        (IMAGES, TEMPLATES),
        (IMAGES[:2, None], TEMPLATES),
        (IMAGES[:2], TEMPLATES[:, None]),
    ],
    ids=["images", "templates", "pairs", "all", "all-transposed"],
)
def test_batches_broadcast_however_they_are_cut(backend, images, templates, job_size, monkeypatch):
    monkeypatch.setattr(problem, "JOB_SIZE", job_size)
    found = backend.get(gw.discrepancy_map(backend.put(images), backend.put(templates)))
    batch = np.broadcast_shapes(images.shape[:-2], templates.shape[:-2])
    assert found.shape == (*batch, 15, 31)
    for index in np.ndindex(batch):
        pair = (np.broadcast_to(x, batch + x.shape[-2:])[index] for x in (images, templates))
        assert_map_equal(found[index], expected_map(*pair), 1)


@pytest.mark.parametrize("job_size", [4000, 10_000, 30_000])
def test_a_batch_is_cut_along_any_of_its_axes(backend, job_size, monkeypatch):
    images = np.random.default_rng(0).integers(0, 256, (2, 3, 1, 4, 20, 37), np.uint8)
    arguments = backend.put(images), backend.put(TEMPLATES[:1, None])
    monkeypatch.setattr(problem, "JOB_SIZE", job_size)
    found = backend.get(gw.discrepancy_map(*arguments, channel_axis=-4))
    for index in np.ndindex(2, 3, 4):
        assert_map_equal(found[index], expected_map(images[:, :, 0][index], TEMPLATES[0]), 1)


def test_a_batch_whose_axes_do_not_merge_is_not_copied_whole(monkeypatch):
    images = np.broadcast_to(np.tile(IMAGES, (1, 5, 3)), (40, 3, 100, 111))
    gw.discrepancy_map(images[0, 0], images[0, 0, 1:, 1:])
    monkeypatch.setattr(problem, "JOB_SIZE", 400_000)
    tracemalloc.start()
    gw.discrepancy_map(images, images[0, 0, 1:, 1:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.size / 2


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_long_rows_are_summed_in_segments(cuda, dtype, monkeypatch):
    monkeypatch.setattr("gpuweyl._kernels.discrepancy.cuda_engine._LONGEST_SCAN", 40)
    image, template = np.hstack([*IMAGES]).astype(dtype), IMAGES[1, 3:18, 9:30].astype(dtype)
    match = gw.find_template(cuda.put(image), cuda.put(template))
    assert cuda.get(match.position).tolist() == [3, 46]
    check(cuda, image, template, cells=3)


@pytest.mark.parametrize("images", [IMAGES, IMAGES[:2, None]], ids=["pairs", "all"])
def test_each_template_may_have_its_own_mask(images):
    masks = np.random.default_rng(1).random(TEMPLATES.shape) < 0.7
    found = gw.discrepancy_map(images, TEMPLATES, mask=masks, cells=3)
    for index in np.ndindex(found.shape[:-2]):
        image, own = IMAGES[index[0]], index[-1]
        assert_map_equal(
            found[index], expected_map(image, TEMPLATES[own], mask=masks[own], cells=3), 1
        )


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (13, 17), (20, 37), (1, 2)])
@pytest.mark.parametrize("options", [{}, {"normalize": "none"}, {"cells": 4}], ids=str)
def test_thin_prime_and_full_size_templates(kernel_backend, shape, options):
    check(kernel_backend, IMAGES[0], IMAGES[1, : shape[0], : shape[1]], **options)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">u2", "i4", "u4", "u8", "f2", ">f4", "f8"])
def test_every_dtype_and_byte_order(dtype):
    image, template = (
        (x % 2 if dtype == "?" else x // 2).astype(dtype) for x in (IMAGES[0], TEMPLATES[0])
    )
    found = gw.discrepancy_map(image, template)
    assert found.dtype == (np.float64 if dtype in ("i4", "u4", "u8", "f8") else np.float32)
    assert_map_equal(found, expected_map(image, template), 1)


def test_views_lists_and_memory_maps_equal_plain_arrays(tmp_path):
    image, template = IMAGES[0], TEMPLATES[0]
    expected = gw.discrepancy_map(image, template)
    np.save(tmp_path / "image.npy", image)
    views = (
        np.asfortranarray(image),
        image[::-1, ::-1].copy()[::-1, ::-1],
        np.repeat(image, 2, 1)[:, ::2],
    )
    for other in *views, np.load(tmp_path / "image.npy", mmap_mode="r"):
        np.testing.assert_array_equal(gw.discrepancy_map(other, template), expected)
    np.testing.assert_allclose(
        gw.discrepancy_map(image.tolist(), template.tolist()), expected, 1e-6
    )


def test_inputs_stay_writable_and_unchanged():
    image, template = IMAGES[0].astype(float), TEMPLATES[0].astype(float)
    gw.discrepancy_map(image, template)
    assert image.flags.writeable
    assert template.flags.writeable
    np.testing.assert_array_equal(image, IMAGES[0])


def test_channels_may_lie_on_any_axis():
    expected = expected_map(IMAGES, TEMPLATES, channel_axis=0)
    last = [np.moveaxis(x, 0, -1) for x in (IMAGES, TEMPLATES)]
    for image, template, axis in (
        (IMAGES, TEMPLATES, 0),
        (*last, 2),
        (IMAGES[None], TEMPLATES, 1),
        (IMAGES, TEMPLATES[None], 0),
        (last[0][None], last[1], 3),
    ):
        assert_map_equal(
            gw.discrepancy_map(image, template, channel_axis=axis).squeeze(), expected, 1
        )


@pytest.mark.parametrize("options", [{}, {"normalize": "none"}, {"probe_step": 3}], ids=str)
def test_tiles_and_threads_leave_no_seams(options, threads):
    image = np.tile(skimage.data.camera()[100:160, 150:250], (8, 11))
    template = image[20:32, 40:53]
    threads(1)
    found = gw.discrepancy_map(image, template, **options)
    period = expected_map(image[:71, :112], template, **options)
    assert_map_equal(found, np.tile(period, (8, 11))[:469, :1088], 1)
    np.testing.assert_array_equal(found[:-60, :-100], found[60:, 100:])
    threads(3)
    np.testing.assert_array_equal(gw.discrepancy_map(image, template, **options), found)


def test_a_template_too_large_for_shared_memory(kernel_backend):
    image = skimage.data.camera()[:105, :135]
    check(kernel_backend, image, image[2:102, 30:130], normalize="none")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_probed_float_maps(kernel_backend, dtype):
    """float32 may come from quantised sums, but only where those are accurate."""
    image = (skimage.data.camera()[60:110, 180:250] / 255).astype(dtype)
    image[:25] = image[:25] * 1e-4 + 0.5
    template = image[28:44, 20:41]
    found = gw.discrepancy_map(*map(kernel_backend.put, (image, template)), probe_step=3, cells=2)
    expected = expected_map(image, template, probe_step=3, cells=2)
    np.testing.assert_allclose(
        kernel_backend.get(found), expected, atol=2e-5 if dtype == "f4" else 1e-12
    )


def test_probes_give_a_lower_bound():
    image = skimage.data.camera()[:150, 100:300]
    exact, bound = (gw.discrepancy_map(image, image[60:124, 90:154], probe_step=s) for s in (1, 8))
    assert np.all(bound <= exact)
    assert np.median(bound / np.maximum(exact, 1e-9)) > 0.9


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("masked", [False, True])
def test_a_half_black_image_has_finite_distances(dtype, masked):
    image = IMAGES[0].astype(dtype)
    image[:, :18] = 0
    options = {"mask": TEMPLATES[1] > 60, "cells": 3} if masked else {}
    found = gw.discrepancy_map(image, TEMPLATES[0], **options)
    assert_map_equal(found, expected_map(image, TEMPLATES[0], **options), 1)
    assert np.ptp(found[:, :12]) == 0


def test_nearly_flat_bright_windows_keep_their_precision():
    image = np.full((40, 60), 254, np.uint8)
    image[::17, ::23] = 255
    assert_map_equal(
        gw.discrepancy_map(image, IMAGES[0, :, :20]), expected_map(image, IMAGES[0, :, :20]), 1
    )


def test_no_range_of_floats_cancels(kernel_backend):
    y, x = np.indices((30, 40))
    image = np.exp(-((y - 5) ** 2 + (x - 8) ** 2) / 8.0)
    image[0, 0] = 1e30
    check(kernel_backend, image, image[2:9, 4:11])


def test_the_largest_float32_that_is_accepted_does_not_overflow():
    image = np.full((9, 9), 1.9e36, "f4")
    found = gw.discrepancy_map(
        array_api_strict.asarray(image), array_api_strict.asarray(-image[:6, :7]), normalize="none"
    )
    np.testing.assert_allclose(np.from_dlpack(found), 2 * 42 * 1.9e36, rtol=1e-6)


def test_extreme_integers_stay_exact():
    white, black = np.full((140, 150), 65535, np.uint16), np.zeros((128, 128), np.uint16)
    assert np.all(gw.discrepancy_map(white, black, normalize="none") == 65535 * 128**2)
    huge = IMAGES[0, :8, :9].astype(np.int64) + 2**54
    raw = gw.discrepancy_map(huge, TEMPLATES[0], normalize="none")
    assert_map_equal(raw, expected_map(huge, TEMPLATES[0], normalize="none"), 0)
    assert_map_equal(
        gw.discrepancy_map(huge, TEMPLATES[0]), expected_map(IMAGES[0, :8, :9], TEMPLATES[0]), 1
    )
    with pytest.raises(ValueError, match="overflow int64; convert"):
        gw.discrepancy_map(huge * 256, TEMPLATES[0], normalize="none")


def test_memory_does_not_grow_with_placements_times_area():
    image = skimage.data.camera()[:90, :90]
    tracemalloc.start()
    gw.discrepancy_map(image, image[:24, 60:84], kind="box")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 67**2 * 24**2 * 8 / 4


@pytest.mark.parametrize("normalize", ["none", "mean"])
def test_a_constant_template_works_without_contrast(normalize):
    template = np.full((5, 6), 7, np.uint8)
    found = gw.discrepancy_map(IMAGES[0], template, normalize=normalize)
    assert_map_equal(found, expected_map(IMAGES[0], template, normalize=normalize), 100)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_pixel_is_named(backend, value):
    image = np.moveaxis(IMAGES, 0, -1).astype(np.float32)
    spoiled = image.copy()
    spoiled[11, 5, 2] = value
    with pytest.raises(ValueError, match=rf"image has {value} at \(11, 5, 2\)"):
        gw.discrepancy_map(backend.put(spoiled), backend.put(image[:4, :5]), channel_axis=-1)
    with pytest.raises(ValueError, match=rf"template has {value} at \(1, 5, 2\)"):
        gw.find_template(backend.put(image), backend.put(spoiled[10:14, :7]), channel_axis=-1)


def test_pixels_that_a_mask_never_uses_may_be_nan(backend):
    image, template, mask = IMAGES[0].astype("f4"), TEMPLATES[0].astype("f4"), np.ones((6, 7), bool)
    mask[0, :2] = False
    expected = expected_map(image, template, mask=mask)
    image[0, :2] = template[0, :2] = np.nan
    found = gw.discrepancy_map(backend.put(image), backend.put(template), mask=backend.put(mask))
    assert_map_equal(backend.get(found), expected, 1)
    image[0, 2] = np.nan
    with pytest.raises(ValueError, match=r"image has nan at \(0, 2\)"):
        gw.discrepancy_map(backend.put(image), backend.put(template), mask=backend.put(mask))


def test_masks_as_opencv_users_write_them():
    image, template = (np.moveaxis(x, 0, -1) for x in (IMAGES, TEMPLATES))
    mask = TEMPLATES[1] > 60
    expected = expected_map(image, template, mask=mask, channel_axis=-1)
    for form in mask * np.uint8(255), np.dstack([mask] * 3):
        assert_map_equal(
            gw.discrepancy_map(image, template, mask=form, channel_axis=-1), expected, 1
        )


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"template": np.full((4, 5), 9)}, ValueError, "template is constant"),
        (
            {"template": [TEMPLATES[0], TEMPLATES[0] * 0]},
            ValueError,
            r"template \(1,\) is constant",
        ),
        ({"template": np.eye(21)}, ValueError, r"\(21, 21\).*\(20, 37\).*must fit"),
        ({"template": np.zeros((0, 5))}, ValueError, "at least one pixel"),
        ({"template": None}, TypeError, "template is None"),
        ({"image": IMAGES[0].astype(complex)}, TypeError, "image has dtype complex128"),
        ({"image": "scene.png"}, TypeError, "read_image"),
        ({"image": IMAGES[0] * 1e200}, ValueError, "too large"),
        (
            {"image": np.full((9, 9), 1e37, "f4"), "normalize": "none"},
            ValueError,
            r"image has 1e\+37 at \(0, 0\), too large.*convert it to float64",
        ),
        ({"image": np.ones((20, 20, 3))}, ValueError, "looks like colour.*channel_axis"),
        ({"image": IMAGES[:2], "template": TEMPLATES}, ValueError, "do not broadcast"),
        ({"image": IMAGES[:2], "template": TEMPLATES, "channel_axis": 0}, ValueError, "channels"),
        ({"image": np.ma.masked_equal(IMAGES[0], IMAGES[0, 0, 0])}, TypeError, "masked array"),
        ({"mask": np.ones((3, 3), bool)}, ValueError, r"mask has shape \(3, 3\)"),
        ({"mask": np.zeros((6, 7), bool)}, ValueError, "False everywhere"),
        ({"mask": TEMPLATES[0] / 255}, ValueError, "weights are not supported"),
        ({"normalize": "ncc"}, ValueError, "normalize is 'ncc'; pass one of"),
        ({"kind": "l2"}, ValueError, "kind is 'l2'"),
        ({"cells": 0}, ValueError, "cells is 0"),
        ({"cells": [2, 2, 2]}, ValueError, "cells is"),
        ({"cells": 2.5}, TypeError, "cells is 2.5"),
        ({"probe_step": 0}, ValueError, "probe_step is 0"),
        ({"ndim": 4}, ValueError, "ndim is 4"),
        ({"ndim": 3}, ValueError, "ndim is 3 but image"),
    ],
)
def test_bad_arguments(changes, error, message):
    with pytest.raises(error, match=message):
        gw.discrepancy_map(**{"image": IMAGES[0], "template": TEMPLATES[0]} | changes)
