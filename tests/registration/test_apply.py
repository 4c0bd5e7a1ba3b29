import numpy as np
import pytest
from scipy import ndimage

import gpuweyl as gw
from tests.registration.scenes import about_centre, translation

IMAGE = np.random.default_rng(0).integers(0, 65536, (21, 45), dtype=np.uint16)
MATRICES = {
    "shift": translation((2.3, -4.6)),
    "far": translation((-50.2, 131.7)),
    "turn": about_centre(33, [[1.2, 0.1], [0, 0.9]], (1, 2), IMAGE.shape),
}


def cubic(image, places, mode):
    """Keys' interpolation, a pixel at a time."""

    def weight(t):
        t = abs(t)
        return np.where(t <= 1, 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2)

    total = 0
    for taps in np.ndindex((4,) * image.ndim):
        at = np.floor(places) + np.reshape(taps, (-1, *[1] * image.ndim)) - 1
        total += weight(places - at).prod(0) * ndimage.map_coordinates(image, at, float, 0, mode)
    return total


def expected(image, matrix, interpolation, border, fill=0, extra=0):
    ndim = image.ndim
    places = np.tensordot(matrix[:ndim, :ndim], np.indices(image.shape), 1) + extra
    places += matrix[:ndim, ndim].reshape(-1, *[1] * ndim)
    mode = "reflect" if border == "reflect" else "nearest"
    if interpolation == "cubic":
        values = cubic(image, places, mode)
    else:
        values = ndimage.map_coordinates(image, places, float, int(interpolation == "linear"), mode)
    inside = [
        (along >= -0.5) & (along <= size - 0.5)
        for along, size in zip(places, image.shape, strict=True)
    ]
    return np.where(np.all(inside, 0), values, fill) if border == "constant" else values


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize(
    ("interpolation", "border"),
    [("cubic", "constant"), ("cubic", "nearest"), ("linear", "reflect"), ("nearest", "constant")],
)
def test_integers_are_rounded_and_clipped(kernel_backend, name, interpolation, border):
    registration = gw.Registration.from_matrices(kernel_backend.put(MATRICES[name]), IMAGE.shape)
    found = registration.apply(
        kernel_backend.put(IMAGE), interpolation=interpolation, border=border, fill=7
    )
    exact = expected(IMAGE, MATRICES[name], interpolation, border, 7)
    assert kernel_backend.get(found).dtype == np.uint16
    np.testing.assert_allclose(kernel_backend.get(found), exact.clip(0, 65535), atol=0.55)


def test_float64_keeps_its_precision_and_may_be_filled_with_nan():
    image = IMAGE + 1e9
    found = gw.Registration.from_matrices(MATRICES["shift"], IMAGE.shape).apply(image, fill=np.nan)
    np.testing.assert_allclose(
        found, expected(image, MATRICES["shift"], "cubic", "constant", np.nan), 1e-13
    )


@pytest.mark.parametrize("dtype", ["?", "i2", ">u2", "i8", "f2"])
def test_whole_shifts_move_any_dtype_unchanged(dtype):
    image = (IMAGE % 2 if dtype == "?" else IMAGE // 64).astype(dtype)
    found = gw.Registration.from_matrices(translation((2, -3)), IMAGE.shape).apply(image)
    assert found.dtype == image.dtype.newbyteorder("=")
    np.testing.assert_array_equal(found[2:, :-3], image[:-2, 3:])


def test_a_field_is_linear_between_block_centres(kernel_backend):
    slopes = np.array([[0.05, -0.02], [0.03, 0.04]])
    centres = np.dstack(np.meshgrid(np.arange(3) * 7 + 3, np.arange(5) * 9 + 4, indexing="ij"))
    field, matrix = kernel_backend.put(centres @ slopes.T), kernel_backend.put(MATRICES["shift"])
    found = gw.Registration.from_matrices(matrix, IMAGE.shape, field=field).apply(
        kernel_backend.put(IMAGE)
    )
    extra = np.tensordot(slopes, np.indices(IMAGE.shape), 1)
    exact = expected(IMAGE, MATRICES["shift"], "cubic", "constant", extra=extra)
    np.testing.assert_allclose(kernel_backend.get(found), exact.clip(0, 65535), atol=0.55)


def test_volumes(kernel_backend):
    volume, matrix = IMAGE.reshape(3, 7, 45), translation((0.7, -1.2, 3.4))
    found = gw.Registration.from_matrices(kernel_backend.put(matrix), volume.shape).apply(
        kernel_backend.put(volume)
    )
    np.testing.assert_allclose(
        kernel_backend.get(found),
        expected(volume, matrix, "cubic", "constant").clip(0, 65535),
        atol=0.55,
    )


@pytest.mark.parametrize(("dtype", "base"), [("uint64", 2**63 + 5), ("int64", -(2**60) - 5)])
def test_64_bit_labels_stay_exact(kernel_backend, dtype, base):
    labels = IMAGE.astype(dtype) + base
    registration = gw.Registration.from_matrices(
        kernel_backend.put(translation((0, 2.2))), IMAGE.shape
    )
    found = registration.apply(kernel_backend.put(labels), interpolation="nearest", fill=base - 1)
    assert kernel_backend.get(found).tolist() == [
        [base - 1] * 2 + row[:-2] for row in labels.tolist()
    ]


@pytest.mark.parametrize("spare", [2**30, 1])
def test_batches_broadcast_and_channels_stay_apart(spare, spare_memory):
    spare_memory(spare)
    registration = gw.Registration.from_matrices([translation((0, i)) for i in (1, 2)], IMAGE.shape)
    channels = np.stack([IMAGE, IMAGE[::-1], IMAGE // 2])
    alone = np.stack([registration.apply(channel) for channel in channels], 1)
    np.testing.assert_array_equal(alone[1, 1, :, 2:], IMAGE[::-1, :-2])
    np.testing.assert_array_equal(registration.apply(channels, channel_axis=0), alone)
    np.testing.assert_array_equal(
        registration.apply(np.dstack(channels)), np.moveaxis(alone, 1, -1)
    )


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (IMAGE[1:], {}, r"pixels of shape \(21, 45\)"),
        (IMAGE, {"interpolation": "sinc"}, "interpolation is"),
        (IMAGE, {"border": "wrap"}, "border is"),
        (IMAGE, {"fill": -1}, "uint16 cannot hold"),
        (IMAGE, {"fill": np.nan}, "uint16 cannot hold"),
    ],
)
def test_bad_arguments(images, options, message):
    with pytest.raises(ValueError, match=message):
        gw.Registration.from_matrices(np.eye(3), IMAGE.shape).apply(images, **options)
