import inspect
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from gpuweyl._backend import cuda, streams


def test_the_next_item_is_made_while_one_is_in_use():
    made = [threading.Event() for _ in range(4)]
    with closing(streams.prefetched(event.set() for event in made)) as items:
        assert next(items) is None
        assert made[1].wait(10)
    assert not made[2].is_set()


def test_errors_reach_the_caller_in_order():
    items = streams.prefetched(1 / x for x in (1, 2, 0))
    assert [next(items), next(items)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(items)
    with pytest.raises(ZeroDivisionError), streams.in_background(lambda x: 1 / x) as submit:
        submit(0)


def test_background_work_does_not_block():
    go, done = threading.Event(), []
    with streams.in_background(lambda item: go.wait(10) and done.append(item)) as submit:
        submit(1)
        go.set()
        submit(2)
    assert done == [1, 2]


class FakeCupy(threading.local):
    """Copies happen only when their stream is synchronised, and each thread starts on device 0."""

    device, stream = 0, None

    def modules(self, log):
        state = self

        class Pinned(np.ndarray):
            pass

        class Device:
            def __init__(self, device=None):
                self.id = state.device if device is None else device

            def __enter__(self):
                state.device = self.id

            def __exit__(self, *error):
                state.device = 0

        class Stream:
            def __init__(self, non_blocking):
                assert non_blocking
                self.queue, self.awaited = [], []
                self.wait_event = self.awaited.append

            def __enter__(self):
                state.stream = self

            def __exit__(self, *error):
                state.stream = None

            def synchronize(self):
                while self.queue:
                    np.copyto(*self.queue.pop())

        class DeviceArray(np.ndarray):
            def set(self, arr, stream):
                assert isinstance(arr, Pinned)
                assert (state.device, state.stream) == (1, stream)
                stream.queue.append((self, arr))

            def get(self, stream, out):
                assert isinstance(out, Pinned)
                assert (state.device, stream.awaited.pop()) == (1, "computed")
                out[...] = self
                return out

        current = SimpleNamespace(
            synchronize=lambda: log.append("waited"), record=lambda: "computed"
        )
        cuda = SimpleNamespace(Device=Device, Stream=Stream, get_current_stream=lambda: current)
        return {
            "cupy": SimpleNamespace(cuda=cuda, empty=lambda *a: np.zeros(*a).view(DeviceArray)),
            "cupyx": SimpleNamespace(empty_pinned=lambda *a: np.zeros(*a).view(Pinned)),
        }


def test_uploads(monkeypatch):
    fake, log = FakeCupy(), []
    fake.device = 1
    for name, module in fake.modules(log).items():
        monkeypatch.setitem(sys.modules, name, module)
    chunks = np.arange(1, 37, dtype=np.uint16).reshape(3, 3, 4).transpose(0, 2, 1)
    for array in streams.uploaded(chunks):
        log.append(array.tolist())
    assert log == [entry for chunk in chunks for entry in (chunk.tolist(), "waited")]


def test_downloads(monkeypatch):
    fake, log = FakeCupy(), []
    fake.device = 1
    for name, module in fake.modules(log).items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(streams, "contiguous", lambda array: array)
    with streams.downloading(lambda pinned: log.append(pinned.tolist())) as send:
        for value in 1, 2:
            send(sys.modules["cupy"].empty(2, int) + value)
    assert log == [[1, 1], [2, 2]]


def test_there_and_back_on_a_gpu():
    if not cuda.status().devices:
        pytest.skip("needs a GPU")
    chunks, back = np.arange(3 * 512 * 512).reshape(3, 512, 512), []
    with streams.downloading(lambda pinned: back.append(pinned.copy())) as send:
        for array in streams.uploaded(chunks):
            send((array + 1).T)
    np.testing.assert_array_equal(back, chunks.transpose(0, 2, 1) + 1)


def test_the_double_has_cupys_names():
    cupy, cupyx = pytest.importorskip("cupy"), pytest.importorskip("cupyx")
    assert list(inspect.signature(cupyx.empty_pinned).parameters)[:2] == ["shape", "dtype"]
    assert "set(self, arr, stream=None)" in cupy.ndarray.set.__doc__
    assert "get(self, stream=None, order='C', out=None, blocking=True)" in cupy.ndarray.get.__doc__
    assert "non_blocking" in inspect.signature(cupy.cuda.Stream.__init__).parameters
    assert {"__enter__", "synchronize", "record", "wait_event"} <= set(dir(cupy.cuda.Stream))
    assert {"__enter__", "id"} <= set(dir(cupy.cuda.Device))
    assert callable(cupy.cuda.get_current_stream)
