"""Make array-api-strict arrays on one extra device pass for CUDA memory."""

import sys
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import scipy.sparse
from array_api_strict import _devices, _fft
from array_api_strict._array_object import Array

from gpuweyl._backend import arrays, cuda

# Huge values of both signs, as in the scheduler. NaN would not do: fmin and fmax drop it.
_POISON = np.repeat(np.uint8([0x7F, 0xFE]), 8)


class _CudaDevice(strict.Device):
    """A device of our own, because the spare built-in one defaults to float32 and CuPy does not."""

    def __init__(self):
        self._device = "cuda"


DEVICE = _CudaDevice()


def holds(array):
    return isinstance(array, Array) and array.device == DEVICE


class CsrArray:
    """All that the package may use of CuPy's `csr_array`."""

    def __init__(self, parts, shape):
        assert all(map(holds, parts))
        (self.data, self.indices, self.indptr), self.shape = parts, shape
        assert self.data.dtype in (strict.bool, strict.float32, strict.float64)

    def tocsr(self):
        return self

    def get(self):
        parts = (part._array.copy() for part in (self.data, self.indices, self.indptr))
        return scipy.sparse.csr_array(tuple(parts), shape=self.shape)


def install(monkeypatch, launcher):
    """Send all that the package would ask of a GPU to the stand-in."""
    import cupy
    from cupyx.jit._interface import _JitRawKernel

    for module in (_devices, _fft):
        monkeypatch.setattr(module, "ALL_DEVICES", (*module.ALL_DEVICES, DEVICE))
    for name in ("empty", "empty_like"):
        monkeypatch.setattr(strict, name, _poisoning(getattr(strict, name)))
    status = cuda.Status(("Host stand-in, 1 GiB",), "kernels run on the host", cupy.__version__)
    monkeypatch.setattr(cuda, "status", lambda: status)
    monkeypatch.setattr(cuda, "free_bytes", lambda: 2**30)
    monkeypatch.setattr(cuda, "holds", holds)
    monkeypatch.setattr(cuda, "to_device", lambda x: strict.asarray(np.array(x), device=DEVICE))
    monkeypatch.setattr(cuda, "sparse_module", lambda: SimpleNamespace(csr_array=CsrArray))
    monkeypatch.setattr(_JitRawKernel, "__call__", lambda *a, **k: launcher.launch(*a, **k))
    _teach_contiguous(monkeypatch)
    _teach_scatter(monkeypatch)


def _poisoning(allocate):
    def poisoned(*arguments, **options):
        array = allocate(*arguments, **options)
        if holds(array):
            memory = array._array
            raw = np.tile(_POISON, memory.nbytes // _POISON.size + 1)[: memory.nbytes]
            values = raw % 2 if memory.dtype == bool else raw.view(memory.dtype)
            memory[...] = values.reshape(memory.shape)
        return array

    return poisoned


def _teach_scatter(monkeypatch):
    """CuPy assigns through an array of indices, which is undefined if they repeat or stray."""
    original = Array.__setitem__

    def assign(array, key, value):
        if not (holds(key) and key.dtype == strict.int64 and array.ndim == key.ndim == 1):
            return original(array, key, value)
        assert len(np.unique(key._array)) == key.size
        assert key._array.min(initial=0) >= 0
        assert holds(value)
        return array._array.__setitem__(key._array, value._array)

    monkeypatch.setattr(Array, "__setitem__", assign)


def _teach_contiguous(monkeypatch):
    """The array API cannot ask for C order, so the package's `contiguous` needs a hand."""
    original = arrays.contiguous

    def contiguous(array):
        if holds(array):
            return Array._new(np.asarray(array._array, order="C"), DEVICE)
        return original(array)

    for name, module in list(sys.modules.items()):
        if name.startswith("gpuweyl.") and vars(module).get("contiguous") is original:
            monkeypatch.setattr(module, "contiguous", contiguous)
