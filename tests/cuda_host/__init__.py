"""A stand-in for a CUDA device, so that kernels and their launch code are tested without one.

`device` makes array-api-strict arrays pass for device memory. `launcher` takes over from CuPy
after its transpiler has run: `nvrtc` compiles the generated source for real GPUs, and `gxx`
builds the same source against `cuda.hpp`, for `scheduler.cpp` to run on the host.

Known differences from a GPU:

- There are no float16 arrays.
- On x86, float64 denormals are flushed along with float32's.
- A multiply and an add are fused only if no index check comes between them.
- Out-of-range shifts and float-to-integer casts follow the host.
"""

import importlib
import os
import shutil
from functools import cache

import pytest


class KernelError(Exception):
    """A kernel or its launch would fail, or be undefined, on a GPU."""


def require_toolchain():
    """Skip when the stand-in cannot run; under CI, where a skip would go unseen, fail."""
    if reason := _missing_tool():
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason, allow_module_level=True)


@cache
def _missing_tool():
    if shutil.which("g++") is None:
        return "g++ is not on the PATH"
    try:
        importlib.import_module("cupyx.jit")
        importlib.import_module("cuda.bindings.nvrtc").nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        return f"CuPy or NVRTC is missing ({error}); install the test extra"
    return None
