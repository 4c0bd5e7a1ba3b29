from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure

from gpuweyl import Registration, plot


def test_shifts_with_a_gap():
    matrix = np.tile(np.eye(3), (4, 1, 1))
    matrix[:, 0, 2] = [1, 2, 0, 4]
    ok = np.array([True, True, False, True])
    figure = plot.registration(
        Registration.from_matrices(matrix, (9, 9), ok=ok, distance=np.ones(4))
    )
    shifts, distance = figure.axes
    np.testing.assert_array_equal(shifts.lines[0].get_ydata(), [-1, -2, np.nan, -4])
    assert shifts.get_title("left") == "3 of 4 frames aligned"
    assert distance.get_ylabel() == "distance"
    figure.savefig(BytesIO())


def test_rotation_and_scale_of_one_pair():
    cos, sin = 2 * np.cos(np.radians(10)), 2 * np.sin(np.radians(10))
    result = Registration.from_matrices(
        np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), (9, 9)
    )
    _, angle, scale = plot.registration(result).axes
    assert angle.lines[0].get_ydata() == pytest.approx([10])
    assert scale.lines[0].get_ydata() == pytest.approx([2])


def test_volumes_on_given_axes():
    axes = Figure().subplots()
    result = Registration.from_matrices(np.tile(np.eye(4), (2, 1, 1)), (9, 9, 9))
    assert plot.registration(result, ax=axes) is axes.figure
    assert len(axes.lines) == 3


def test_several_batch_axes():
    with pytest.raises(ValueError, match="batch shape"):
        plot.registration(Registration.from_matrices(np.tile(np.eye(3), (2, 2, 1, 1)), (9, 9)))
