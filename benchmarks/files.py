"""`gpuweyl register` from file to file, in a fresh process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import skimage.data
import tifffile

from gpuweyl import io

SIDE, REACH = 512, 20

# The kernel's own figure for a child would include the memory of the process that started it.
COMMAND = """
import pathlib, re, sys
from gpuweyl.cli import main
assert main(sys.argv[1:]) == 0
status = pathlib.Path("/proc/self/status")
print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else "nan")
"""


def write_stack(path, count):
    """A noisy photograph that wanders. Returns the shifts that align it with its first frame."""
    rng = np.random.default_rng(0)
    scene = np.pad(skimage.data.camera().astype(np.uint16) * 200, REACH, "reflect")
    noise = rng.normal(4000, 1000, (31, SIDE, SIDE)).clip(0).astype(np.uint16)
    places = rng.integers(0, 2 * REACH + 1, (count, 2))
    frames = (
        scene[y : y + SIDE, x : x + SIDE] + noise[i % len(noise)] for i, (y, x) in enumerate(places)
    )
    tifffile.imwrite(path, frames, shape=(count, SIDE, SIDE), dtype=np.uint16, bigtiff=True)
    return places - places[0]


def run(bench):
    bench.row(
        "Work", "Time, s", "Processor time, s", "Frames/s", "Peak memory, MB", "Worst error, px"
    )
    bench.row(*["---"] * 6)
    count = 300 if bench.quick else 10_000
    with tempfile.TemporaryDirectory() as folder:
        source, output, table = (Path(folder, name) for name in ("in.tif", "out.tif", "shifts.csv"))
        command = [sys.executable, "-c", COMMAND, "register", source, "-o", output, "--force"]
        command += ["--shifts", table, "--device", bench.device, "--threads", str(bench.threads)]
        for frames in 70, count:  # the first run fills the compiler's cache
            truth = write_stack(source, frames)
            start, processor = time.perf_counter(), sum(os.times()[2:4])
            peak = float(subprocess.check_output(command).split()[-1]) * 1024 / 1e6
            seconds, processor = time.perf_counter() - start, sum(os.times()[2:4]) - processor
        found = io.read_transforms(table)
    error = np.abs(found.shift - np.median(found.shift - truth, axis=0) - truth).max()
    assert found.ok.all()
    assert error < 0.5
    figures = f"{seconds:.1f}", f"{processor:.1f}", f"{count / seconds:.0f}", f"{peak:.0f}"
    bench.row(f"{count:,} frames of 512² uint16, TIFF to TIFF", *figures, f"{error:.3f}")
