"""Start-up times and peak memory, each in a fresh process."""

import os
import subprocess
import sys
import tempfile

IMPORT = "import time; t = time.perf_counter(); import gpuweyl; print(time.perf_counter() - t)"

FIRST_MATCH = """
import sys, time
start = time.perf_counter()
import numpy as np, gpuweyl as gw
from gpuweyl._backend import cuda
image = np.random.default_rng(0).integers(0, 256, (512, 512), dtype=np.uint8)
image = cuda.to_device(image) if sys.argv[1] == "cuda" else image
assert gw.find_template(image, image[99:163, 50:114]).position.tolist() == [99, 50]
print(time.perf_counter() - start)
"""

HUGE_IMAGE = """
import pathlib, re, sys
import numpy as np, gpuweyl as gw
image, rng = np.empty((10_000, 10_000), sys.argv[1]), np.random.default_rng(0)
for rows in np.split(image, 100):
    rows[:] = rng.integers(0, 256, rows.shape)
template = np.maximum(image[9000:9064, 7000:7064], 8)
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
before = peak()
assert np.ravel(getattr(gw, sys.argv[2])(image, template).position).tolist() == [9000, 7000]
print((peak() - before) / 1024)
"""


def run(bench):
    bench.row("Work", "Figure")
    bench.row("---", "---")
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "CUPY_CACHE_DIR": cache}
        environment["NUMBA_NUM_THREADS"] = str(bench.threads)

        def measure(script, *arguments):
            command = [sys.executable, "-c", script, *arguments]
            return float(subprocess.check_output(command, env=environment))

        bench.row("`import gpuweyl`", f"{min(measure(IMPORT) for _ in range(3)):.2f} s")
        for state in "cold", "warm":
            bench.row(f"First match, {state} cache", f"{measure(FIRST_MATCH, bench.device):.2f} s")
        if bench.device == "cpu" and sys.platform == "linux" and not bench.quick:
            for dtype, function in ("uint8", "find_template"), ("float32", "find_all"):
                extra = measure(HUGE_IMAGE, dtype, function)
                bench.row(f"`{function}`, 100 megapixels of {dtype}", f"{extra:.0f} MB more")
