"""Count what makes GPU code slow however fast its kernels are: launches and waits."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import array_api_strict as strict
import pytest
from array_api_strict._array_object import Array

_TO_HOST = ("__bool__", "__int__", "__float__", "__complex__", "__index__", "__dlpack__")
_DATA_DEPENDENT = ("nonzero", "unique_all", "unique_counts", "unique_inverse", "unique_values")


@dataclass
class Counts:
    """The names of the kernels launched, and of the operations that wait for the device."""

    launches: list[str] = field(default_factory=list)
    stalls: list[str] = field(default_factory=list)


@contextmanager
def counting():
    """Record launches and stalls inside a `with` block, in a test that has the `cuda` fixture.

    CuPy's array type cannot be patched, so on a real GPU `stalls` stays empty.
    """
    from cupyx.jit._interface import _JitRawKernel

    counts = Counts()
    with pytest.MonkeyPatch.context() as patch:

        def watch(owner, name, record):
            original = getattr(owner, name)

            def watched(*arguments, **options):
                record(name, *arguments)
                return original(*arguments, **options)

            patch.setattr(owner, name, watched)

        def launch(_, kernel, *__):
            counts.launches.append(kernel.__name__)

        def stall(name, *_):
            counts.stalls.append(name)

        def stall_on_mask(name, _, key, *__):
            keys = key if isinstance(key, tuple) else (key,)
            if any(isinstance(k, Array) and k.dtype == strict.bool for k in keys):
                stall(name)

        def stall_on_array(name, _, repeats):
            if isinstance(repeats, Array):
                stall(name)

        watch(_JitRawKernel, "__call__", launch)
        for name in _TO_HOST:
            watch(Array, name, stall)
        for name in _DATA_DEPENDENT:
            watch(strict, name, stall)
        watch(Array, "__getitem__", stall_on_mask)
        watch(Array, "__setitem__", stall_on_mask)
        watch(strict, "repeat", stall_on_array)
        yield counts
