"""The stand-in for a GPU computes what one would, and catches what one would let through.

Tests on the `cuda` fixture also run on a real GPU, which checks the stand-in's semantics.
"""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays as st_arrays
from numpy.testing import assert_array_equal

from gpuweyl._backend import arrays
from gpuweyl._backend import cuda as runtime
from tests.cuda_host import KernelError, require_toolchain
from tests.cuda_host.counting import counting

try:
    import cupy
    from cupyx import jit
except ImportError:
    require_toolchain()

ALL_LANES = 0xFFFFFFFF


class Plain(NamedTuple):
    pass


def launch(kernel, grid, block, *arguments, shared_bytes=0):
    runtime.launch(kernel, Plain(), grid, block, arguments, shared_bytes)


def empty(backend, shape, dtype):
    return arrays.place_of(backend.put(0)).empty(shape, dtype)


def divide(a, b):
    return a // b, a % b


def order(a, b):
    return min(a, b), max(a, b), abs(a)


def arithmetic(left, right, out):
    column, row = jit.grid(2)
    rows = left.shape[0]  # CuPy 14.2 cannot unpack a shape of two lengths
    columns = left.shape[1]
    if row < rows and column < columns:
        a, b = left[row, column], right[row][column]
        out[0, row, column], out[1][row, column] = divide(a, b)
        out[2, row][column], out[3, row, column], out[4, row, column] = order(a, b)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_arithmetic_matches_numpy(cuda, dtype):
    rng = np.random.default_rng(0)
    left = rng.integers(-99, 99, (13, 45)).astype(dtype)
    right = rng.choice([-7, -1, 2, 5], left.shape).astype(dtype)
    out = empty(cuda, (5, *left.shape), dtype)
    launch(arithmetic, (2, 2), (32, 8), cuda.put(left), cuda.put(right), out)
    expected = [*divmod(left, right), np.minimum(left, right), np.maximum(left, right), abs(left)]
    assert_array_equal(cuda.get(out), expected)


def rounding(x, scale, out):
    a, b = x[0], x[1]
    out[0] = a * a - b
    out[1] = x[2] * scale
    out[2] = cupy.floor(cupy.sqrt(x[3]))
    out[3] = cupy.fmin(cupy.sqrt(-x[3]), np.inf)


def test_floats_are_fused_and_flushed(cuda):
    x = np.float32([1 + 2**-13, 1 + 2**-12, 1e-30, 17])
    out = empty(cuda, 4, "float32")
    launch(rounding, (1,), (1,), cuda.put(x), 1e-10, out)
    fused, *rest = cuda.get(out)
    assert rest == [0, 4, np.inf]
    assert fused == 2**-26 or not np._core._multiarray_umath.__cpu_features__.get("FMA3")
    assert x[2] * np.float32(1e-10) > 0  # the host's own mode is restored


def shuffles(x, out):
    i = np.int32(jit.threadIdx.y * jit.blockDim.x + jit.threadIdx.x)
    out[0, i] = jit.shfl_sync(ALL_LANES, x[i], 3, width=8)
    out[1, i] = jit.shfl_up_sync(ALL_LANES, x[i], 2)
    out[2, i] = jit.shfl_down_sync(ALL_LANES, x[i], 5, width=16)
    if jit.laneid() < 16:
        out[3, i] = jit.shfl_xor_sync(0xFFFF, x[i], 9)
    else:
        out[3, i] = jit.shfl_xor_sync(0xFFFF0000, x[i], 1)


@pytest.mark.parametrize("dtype", ["uint64", "float32"])
def test_shuffles(cuda, dtype):
    i = np.arange(64)
    x = (i * (2**40 + 1)).astype(dtype)
    out = empty(cuda, (4, 64), dtype)
    launch(shuffles, (1,), (16, 4), cuda.put(x), out)
    up, down = np.where(i % 32 < 2, i, i - 2), np.where(i % 16 > 10, i, i + 5)
    sources = [i // 8 * 8 + 3, up, down, i ^ np.where(i % 32 < 16, 9, 1)]
    assert_array_equal(cuda.get(out), x[np.array(sources)])


def warp_sum(value):
    for step in range(5):
        value += jit.shfl_xor_sync(ALL_LANES, value, 1 << step)
    return value


def reduce(x, total, least):
    partial = jit.shared_memory(np.int32, 8)
    i = jit.grid(1)
    value = np.int32(0)
    if i < x.size:
        value = x[i]
        jit.atomic_min(least, 0, np.uint64(value) << np.uint64(32) | np.uint64(i))
    partial[jit.threadIdx.x // 32] = warp_sum(value)
    jit.syncthreads()
    if jit.threadIdx.x < 8:
        jit.atomic_add(total, 0, partial[jit.threadIdx.x])


def check_reduction(cuda, x):
    total, least = cuda.put(np.int32([0])), cuda.put(np.uint64([2**64 - 1]))
    launch(reduce, (-(-x.size // 256),), (256,), cuda.put(x), total, least)
    assert cuda.get(total)[0] == x.sum(dtype=np.int32)
    assert divmod(int(cuda.get(least)[0]), 2**32) == (x.min(), x.argmin())


@settings(max_examples=20)
@given(x=st_arrays(np.int32, st.integers(1, 600), elements=st.integers(0, 2**31 - 1)))
def test_reduction_wraps_like_numpy(cuda, x):
    check_reduction(cuda, x)


def test_reduction_over_half_a_million_threads(cuda):
    check_reduction(cuda, np.random.default_rng(0).integers(0, 999, 500_000, np.int32))


def test_resources_are_recorded(host_cuda, launcher):
    check_reduction(host_cuda, np.int32([1]))
    (compiled,) = launcher.named("reduce")
    assert set(compiled.resources) == {"sm_75", "sm_90"}
    for used in compiled.resources.values():
        assert 0 < used.registers <= 32
        assert (used.spilled_bytes, used.static_shared_bytes) == (0, 32)


def shifted_copy(x, down, right, out):
    column, row = np.int32(jit.threadIdx.x), np.int32(jit.threadIdx.y)
    out[row, column] = x[row + down, column + right]


@pytest.mark.parametrize(("down", "right", "index"), [(-1, 0, -1), (0, 1, 4), (2, 0, 3)])
def test_wrong_index_is_caught(host_cuda, down, right, index):
    x, out = host_cuda.put(np.ones((3, 4))), empty(host_cuda, (2, 4), "float64")
    with pytest.raises(KernelError, match=rf"shifted_copy: block .* index {index} is .* in x"):
        launch(shifted_copy, (1,), (4, 2), x, down, right, out)


def test_unwritten_output_is_poison(host_cuda):
    x, out = host_cuda.put(np.zeros((3, 4))), empty(host_cuda, (3, 4), "float64")
    launch(shifted_copy, (1,), (4, 2), x, 0, 0, out)
    assert not host_cuda.get(out)[:2].any()
    assert host_cuda.get(out)[2].min() < -1e300 < 1e300 < host_cuda.get(out)[2].max()


@pytest.mark.parametrize(
    ("grid", "block", "shared_bytes", "message"),
    [
        ((0,), (1,), 0, "grid .* is empty"),
        ((1, 65536), (1,), 0, "grid .* exceeds"),
        ((1,), (1, 1, 65), 0, "block .* exceeds"),
        ((1,), (64, 32), 0, "2048 threads"),
        ((1,), (256,), 48 * 1024 - 31, "32 static and 49121 dynamic bytes"),
    ],
)
def test_limits_are_enforced(host_cuda, grid, block, shared_bytes, message):
    arguments = [host_cuda.put(np.zeros(1, dtype)) for dtype in ("int32", "int32", "uint64")]
    with pytest.raises(KernelError, match=f"reduce: .*{message}"):
        launch(reduce, grid, block, *arguments, shared_bytes=shared_bytes)


def test_arguments_must_be_contiguous_and_on_the_device(host_cuda):
    x, out = host_cuda.put(np.arange(6.0).reshape(2, 3)), empty(host_cuda, (3, 2), "float64")
    with pytest.raises(KernelError, match="x is neither"):
        launch(shifted_copy, (1,), (2, 3), np.ones((3, 2)), 0, 0, out)
    with pytest.raises(KernelError, match="x is not C-contiguous"):
        launch(shifted_copy, (1,), (2, 3), x.T, 0, 0, out)
    launch(shifted_copy, (1,), (2, 3), arrays.contiguous(x.T), 0, 0, out)
    assert_array_equal(host_cuda.get(out), host_cuda.get(x).T)


def sums(x, out):
    narrow = 0.0
    wide = np.float64(0)
    for i in range(len(x)):
        narrow += x[i]
        wide += x[i]
    out[0], out[1] = narrow, wide


def test_narrowed_accumulator_shows(cuda):
    out = empty(cuda, 2, "float64")
    launch(sums, (1,), (1,), cuda.put([2.0**24, 1]), out)
    assert_array_equal(cuda.get(out), [2**24, 2**24 + 1])


def rotate(step, barriers, out):
    ring = jit.shared_memory(np.int32, None)
    i = np.int32(jit.threadIdx.x)
    ring[i] = i
    if barriers == 1:
        jit.syncthreads()
    if barriers == 2:
        if i < 32:
            jit.syncthreads()
        else:
            jit.syncthreads()
    if barriers == 3:
        if i == 0:
            jit.syncthreads()
        else:
            jit.syncwarp()
    out[i] = ring[min(max(i + step, 0), 63)]


def rotated(backend, step, barriers, shared_bytes=256):
    out = empty(backend, 64, "int32")
    launch(rotate, (1,), (64,), step, barriers, out, shared_bytes=shared_bytes)
    return backend.get(out)


@pytest.mark.parametrize("step", [-1, 1])
def test_missing_barrier_shows(host_cuda, step):
    expected = np.clip(np.arange(64) + step, 0, 63)
    assert_array_equal(rotated(host_cuda, step, barriers=1), expected)
    assert (rotated(host_cuda, step, barriers=0) != expected).any()


@pytest.mark.parametrize(
    ("barriers", "shared_bytes", "message"),
    [
        (1, 252, "index 63 .* in dynamic shared memory"),
        (2, 256, "deadlock: threads wait at different barriers"),
        (3, 256, "deadlock: a shuffle waits"),
    ],
)
def test_failed_block_is_reported_and_the_next_runs(host_cuda, barriers, shared_bytes, message):
    with pytest.raises(KernelError, match=message):
        rotated(host_cuda, 0, barriers, shared_bytes)
    assert_array_equal(rotated(host_cuda, 0, barriers=1), np.arange(64))


def peek(index, out):
    table = jit.shared_memory(np.int32, 4)
    out[jit.blockIdx.x] = (table + 1)[index]
    table[1] = 0


def test_static_shared_memory_is_poisoned_and_bounded(host_cuda):
    out = empty(host_cuda, 2, "int32")
    launch(peek, (2,), (1,), 0, out)
    assert host_cuda.get(out).all()
    with pytest.raises(KernelError, match=r"index 4 .* in static shared memory"):
        launch(peek, (2,), (1,), 3, out)


def test_launches_are_counted(cuda):
    with counting() as counts:
        rotated(cuda, 0, barriers=1)
        rotated(cuda, 1, barriers=1)
    assert counts.launches == ["rotate", "rotate"]


def test_stalls_are_counted(host_cuda):
    xp, x = host_cuda.xp, host_cuda.put([1, 2, 3])
    with counting() as counts:
        xp.sum(xp.where(x > 1, x[0], x[::-1]))
        assert counts.stalls == []
        bool(x[0]), int(x[0]), arrays.to_host(x), xp.nonzero(x), x[x > 1]
    assert counts.stalls == ["__bool__", "__int__", "__dlpack__", "nonzero", "__getitem__"]


def test_each_backend_has_its_own_target(backend):
    targets = {"numpy": "cpu", "strict": None, "cuda": "cuda"}
    assert arrays.place_of(backend.put([1.0])).target == targets[backend.name]


def test_the_device_is_found(cuda):
    assert runtime.status().devices
    assert_array_equal(cuda.get(runtime.to_device(np.arange(3))), [0, 1, 2])
