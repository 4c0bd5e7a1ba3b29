from functools import partial

import numpy as np
import pytest

from gpuweyl.approximation import correction_increment, merge_increment, split_increment
from tests.approximation.level_oracle import error_of


def test_increments_are_the_changes_in_error(backend):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 3))
    part, rest, target = pixels[:2], pixels[2:7], pixels[7:]
    apart, before, after = (
        error_of(pixels, np.repeat(labels, [2, 5, 5]))
        for labels in ([0, 1, 2], [1, 1, 2], [2, 1, 2])
    )
    part, rest, source, target = (
        (backend.put(cluster.mean(axis=0)), len(cluster))
        for cluster in (part, rest, pixels[:7], target)
    )
    changes = (
        merge_increment(*part, *rest, channel_axis=-1),
        split_increment(*part, *source, channel_axis=-1),
        correction_increment(*part, *source, *target, channel_axis=-1),
    )
    expected = before - apart, apart - before, after - before
    np.testing.assert_allclose([backend.get(change) for change in changes], expected)


def test_arguments_broadcast_and_bytes_do_not_wrap():
    changes = merge_increment(np.uint8([0, 100]), np.uint8(200), np.uint8([[200], [100]]), 200)
    np.testing.assert_array_equal(changes, [[4e6, 1e6], [1e6, 0]])


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_a_grey_mean_counts_in_every_channel(shape):
    part, source = np.zeros(shape), np.ones(shape)
    assert correction_increment(part, 1, source, 2, [2, 2, 4], 1, channel_axis=-1) == 12 - 6


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (merge_increment, (1, 0, 2, 1), "count has 0"),
        (merge_increment, (np.nan, 1, 2, 1), "mean has nan"),
        (merge_increment, (1, np.inf, 1, 1), "count has inf"),
        (merge_increment, ([1, 2], [1, 2, 3], 2, 1), r"means \(2,\) and count \(3,\)"),
        (partial(merge_increment, channel_axis=1), ([1, 2], 1, 2, 1), "channel_axis is 1"),
        (split_increment, (1, 3, 2, 3), "part_count is 3.0 but count is 3.0"),
        (correction_increment, (1, 4, 2, 3, 0, 1), "source_count is 3.0"),
    ],
)
def test_bad_arguments(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
