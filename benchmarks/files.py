"""`gpuweyl register` from file to file, in a fresh process."""

import tempfile
from pathlib import Path

import numpy as np
import skimage.data
import tifffile

from benchmarks import fresh
from gpuweyl import io

SIDE, REACH = 512, 20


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
        for frames in 70, count:  # the first run fills the compiler's cache
            truth = write_stack(source, frames)
            done = fresh.gpuweyl(bench, "register", source, "-o", output, "--shifts", table, "-f")
        found = io.read_transforms(table)
    error = np.abs(found.shift - np.median(found.shift - truth, axis=0) - truth).max()
    assert found.ok.all()
    assert error < 0.5
    bench.row(
        f"{count:,} frames of 512² uint16, TIFF to TIFF",
        *done.figures(count / done.seconds),
        f"{error:.3f}",
    )
