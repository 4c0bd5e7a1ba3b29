"""Run the command in a fresh process, as a user does."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

# The kernel's own figure for a child would include the memory of the process that started it.
_PROGRAM = """
import pathlib, re, sys
from gpuweyl.cli import main
code, status = main(), pathlib.Path("/proc/self/status")
print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else "nan")
sys.exit(code)
"""


class Run(NamedTuple):
    printed: str
    remarks: str
    seconds: float
    processor_seconds: float
    peak_megabytes: float

    def figures(self, frames_a_second):
        rate, peak = f"{frames_a_second:.0f}", f"{self.peak_megabytes:.0f}"
        return f"{self.seconds:.1f}", f"{self.processor_seconds:.1f}", rate, peak


def gpuweyl(bench, *words, status=0):
    hardware = "--device", bench.device, "--threads", bench.threads
    command = [sys.executable, "-c", _PROGRAM, *map(str, (*words, *hardware))]
    start, processor = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    seconds, processor = time.perf_counter() - start, sum(os.times()[2:4]) - processor
    assert done.returncode == status, done.stderr
    printed, _, peak = done.stdout.rstrip().rpartition("\n")
    return Run(printed, done.stderr, seconds, processor, float(peak) * 1024 / 1e6)
