"""Compile generated CUDA for a real GPU, which needs no driver, and read what it would use."""

import atexit
import re
import shutil
import tempfile
from dataclasses import dataclass

import cupy
from cuda.bindings import nvrtc
from cupy._core import core

from tests.cuda_host import KernelError
from tests.cuda_host.disk import cached

ARCHITECTURES = ("sm_75", "sm_90")

_HEADERS = tempfile.mkdtemp(prefix="nvrtc")
atexit.register(shutil.rmtree, _HEADERS, ignore_errors=True)


@dataclass(frozen=True)
class Resources:
    registers: int
    spilled_bytes: int
    static_shared_bytes: int


def resources(transpiled, architecture, folder):
    source = "".join(f"#include <{header}>\n" for header in core._cupy_header_list)
    source += transpiled.code
    options = core.assemble_cupy_compiler_options(transpiled.options)
    if hasattr(core, "add_cupy_include_dirs"):  # CuPy 14.2 has added them already
        options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(options))
    options += ("-ftz=true", "--device-as-default-execution-space")
    options += (f"-arch={architecture}", "--ptxas-options=-v")
    key = (source, options, cupy.__version__, nvrtc.nvrtcVersion()[1:])
    log = cached(folder, key, ".log", lambda path: path.write_text(_compile(source, options)))
    report = log.read_text()
    return Resources(
        registers=int(re.search(r"Used (\d+) registers", report)[1]),
        spilled_bytes=sum(map(int, re.findall(r"(\d+) bytes spill stores", report))),
        static_shared_bytes=sum(map(int, re.findall(r"(\d+) bytes smem", report))),
    )


def _compile(source, options):
    # CuPy's headers take most of the time unless precompiled, which lasts for one process.
    options += ("--pch", f"--pch-dir={_HEADERS}")
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    report = log.rstrip(b"\0").decode()
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise KernelError(f"NVRTC failed:\n{report}")
    return report
