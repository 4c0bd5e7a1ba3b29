import numpy as np
import pytest

from gpuweyl.approximation.pictures import read_picture
from gpuweyl.approximation.values import distinct_values


@pytest.mark.parametrize(
    ("dtype", "channels"),
    [("?", 1), ("i1", 1), ("i2", 1), ("f4", 1), ("u1", 3), ("u1", 7), ("u2", 2), ("f8", 40)],
)
def test_distinct_values(backend, dtype, channels):
    rng = np.random.default_rng(0)
    palette = rng.integers(-4, 5, (30, channels)).astype(dtype)
    palette[:10, :-1] = 0  # only the last channel orders these
    pixels = palette[np.repeat(rng.integers(0, 30, 63), 3)]
    image = backend.put(pixels.T.reshape(channels, 9, 21))
    picture = read_picture(image, 2, 0)
    values = distinct_values(picture.place, picture.pixels)
    distinct, index, counts = np.unique(pixels, axis=0, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal(values.distinct, distinct, strict=True)
    np.testing.assert_array_equal(values.counts, counts)
    np.testing.assert_array_equal(backend.get(values.index), index)
