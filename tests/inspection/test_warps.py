import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from gpuweyl._backend.arrays import HOST
from gpuweyl.inspection.pictures import cropped
from gpuweyl.inspection.warps import Warp, smoothed


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_picture_in_place_gets_the_binomial_filter(dtype):
    planes = np.random.default_rng(0).integers(0, 256, (3, 21, 37)).astype(dtype)
    binomial = np.outer([1, 2, 1], [1, 2, 1])[None] / 16
    expected = ndimage.correlate(planes / 2, binomial, mode="nearest")
    assert_allclose(cropped(smoothed(HOST, planes, 0.5), (21, 37)), expected, atol=1e-3)


@pytest.mark.parametrize("variance", [0, 0.5])
@pytest.mark.parametrize("turn", [0.004, 0.2])
def test_a_cubic_is_moved_exactly_and_gains_the_variance(variance, turn):
    def cubic(y, x):
        return (x - 50) ** 3 / 500 + (y - 40) ** 2 / 5 + x * y / 40

    matrix = np.array([[1, turn, 9.3], [-turn, 1, 17.6], [0, 0, 1]])
    field = np.random.default_rng(0).uniform(-1, 1, (3, 4, 2))
    warp = Warp(matrix, field, (45, 61), (80, 100))
    y, x = warp.forward(np.indices((45, 61)).reshape(2, -1))
    expected = cubic(y, x) + variance / 2 * (6 * (x - 50) / 500 + 2 / 5)
    found = warp.apply(HOST, cubic(*np.indices((80, 100))).astype(np.float32)[None], variance)
    assert_allclose(cropped(found, (45, 61)).ravel(), expected, atol=2e-3)
