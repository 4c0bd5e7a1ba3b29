"""Build generated CUDA, and the scheduler that runs it, as host libraries."""

import ctypes
import re
import subprocess
from functools import cache
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

from tests.cuda_host import KernelError
from tests.cuda_host.disk import cached

_HERE = Path(__file__).parent
_FLAGS = (
    *("-std=c++17", "-O1", "-shared", "-fPIC", "-pipe", "-fno-exceptions", "-w"),
    *("-fwrapv", "-fno-strict-aliasing", "-fno-math-errno"),
    # Contract to fused multiply-adds as NVRTC does; -O1 alone leaves that pass out.
    *("-ffp-contract=fast", "-fexpensive-optimizations"),
    *(["-mfma"] if __cpu_features__.get("FMA3") else []),
    # Fibers jump between stacks, and two kernels of one name must not share statics.
    *("-fcf-protection=none", "-fno-gnu-unique", "-fno-semantic-interposition", "-Wl,-Bsymbolic"),
)
_SCALAR = r"(?:(?:un)?signed )?(?:long long|int|short|char|float|double|bool)"
_REWRITES = {
    r"#include .*": "",
    r"__device__ __forceinline__ unsigned int LaneId[^}]*}": "",
    rf"\b({_SCALAR})\*": r"cuda_host::Pointer<\1>",
    r"extern .*__shared__ (.+) (\w+)\[\];": r"auto \2 = cuda_host::dynamic_shared<\1>();",
    r".*__shared__ (.+) (\w+)\[(\d+)\];": (
        r"auto \2 = cuda_host::static_shared<\1, \3, __LINE__>();"
    ),
}


def scheduler(folder):
    """The scheduler's `launch` function."""
    launch = ctypes.CDLL(_scheduler_library(folder)).launch
    launch.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int] * 2
    launch.restype = ctypes.c_char_p
    return launch


def entry_point(transpiled, types, folder):
    """A function that runs one CUDA thread, given the addresses of the kernel's arguments."""
    code = transpiled.code
    for pattern, replacement in _REWRITES.items():
        code = re.sub(pattern, replacement, code)
    arguments = ", ".join(f"*({ctype}*)addresses_[{i}]" for i, ctype in enumerate(types))
    source = (
        f'#include "cuda.hpp"\n{code}\n'
        f'extern "C" void run_thread_(void** addresses_) {{ {transpiled.func_name}({arguments}); }}'
    )
    return ctypes.CDLL(_build(source, folder, _scheduler_library(folder))).run_thread_


@cache
def _scheduler_library(folder):
    return _build((_HERE / "scheduler.cpp").read_text(), folder)


def _build(source, folder, *libraries):
    def make(path):
        command = ["g++", *_FLAGS, "-I", _HERE, "-o", path, "-xc++", "-", "-xnone", *libraries]
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if done.returncode:
            raise KernelError(f"g++ failed; cuda.hpp may lack a built-in:\n{done.stderr}")

    return str(cached(folder, (source, libraries, _FLAGS, _toolchain()), ".so", make))


@cache
def _toolchain():
    version = subprocess.check_output(["g++", "--version"])
    return version, [header.read_text() for header in sorted(_HERE.glob("*.hpp"))]
