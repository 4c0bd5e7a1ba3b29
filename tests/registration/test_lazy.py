import os

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import gpuweyl as gw
from tests.registration.scenes import CAT, view

SHIFTS = np.random.default_rng(0).uniform(-9, 9, (12, 2))
STACK = np.stack([view(CAT, shift, (96, 112), seed=i) for i, shift in enumerate(SHIFTS)])


@pytest.mark.parametrize("model", ["translation", "piecewise"])
@pytest.mark.parametrize("chunks", [(5, -1, -1), (12, 50, 40)])
def test_results_are_lazy_and_equal_the_eager_ones(model, chunks):
    read = []
    stack = da.from_array(STACK, chunks).map_blocks(lambda x: read.append(x) or x, meta=STACK[:0])
    lazy, eager = (gw.register(STACK[0], frames, model=model) for frames in (stack, STACK))
    aligned = lazy.apply(stack, border="nearest")
    assert not read
    for name in "shift", "matrix", "distance", "ok":
        assert getattr(lazy, name).dtype == getattr(eager, name).dtype
        np.testing.assert_allclose(getattr(lazy, name).compute(), getattr(eager, name), atol=1e-5)
    np.testing.assert_allclose(aligned.compute(), eager.apply(STACK, border="nearest"), atol=1)


def test_eager_transforms_apply_to_lazy_colour_frames_of_another_size():
    result, colour = gw.register(STACK[0, :80], STACK), np.stack([STACK, STACK // 2], 1)
    aligned = result.apply(da.from_array(colour, (5, 1, -1, -1)), channel_axis=1)
    assert aligned.shape == (12, 2, 80, 112)
    np.testing.assert_array_equal(aligned.compute(), result.apply(colour, channel_axis=1))


def test_bad_options_are_reported_before_any_work():
    stack = da.from_array(STACK, (5, -1, -1))
    with pytest.raises(ValueError, match="model is"):
        gw.register(STACK[0], stack, model="other")
    with pytest.raises(ValueError, match="border is"):
        gw.register(STACK[0], stack).apply(stack, border="other")


# A killed worker leaves its sockets to the garbage collector.
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_survives_the_death_of_a_worker(tmp_path):
    armed = tmp_path / "armed"

    def die_once(chunk, block_id=None):
        if block_id[0] == 2 and armed.exists():
            armed.unlink()
            os._exit(1)
        return chunk

    eager = gw.stabilize(STACK)
    stack = da.from_array(STACK, (3, -1, -1)).map_blocks(die_once, meta=STACK[:0])
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        lazy = gw.stabilize(stack)
        armed.touch()
        shifts, aligned = da.compute(lazy.shift, lazy.apply(stack))
    assert not armed.exists()
    np.testing.assert_allclose(shifts, eager.shift, atol=1e-5)
    np.testing.assert_allclose(aligned, eager.apply(STACK), atol=1)


def test_a_filtered_stack():
    keep = np.arange(len(STACK)) // 4 != 1
    stack = da.from_array(STACK, (4, -1, -1))[da.from_array(keep, 4)]
    with pytest.raises(ValueError, match=r"moving has shape .* compute_chunk_sizes"):
        gw.register(STACK[0], stack)
    assert 0 in stack.compute_chunk_sizes().chunks[0]
    np.testing.assert_array_equal(
        gw.register(STACK[0], stack).apply(stack),
        gw.register(STACK[0], STACK[keep]).apply(STACK[keep]),
    )
