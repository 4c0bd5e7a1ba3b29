"""Check answers, then time gpuweyl and a peer in turn."""

import os
import platform
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import gpuweyl as gw
from gpuweyl._backend import cuda


@dataclass(frozen=True)
class Trial:
    """One input. `check` gets both results, and raises if ours is wrong."""

    ours: Callable
    peer: Callable | None
    check: Callable


class Bench:
    def __init__(self, device, threads, data, quick, matching):
        self.device, self.threads, self.data, self.quick = device, threads, data, quick
        self.matching = matching
        self._transfer_seconds = 0.0
        if device == "cuda" and not (status := cuda.status()).devices:
            sys.exit(f"--device cuda: {status.reason}")
        gw.set_num_threads(threads)
        cv2.setNumThreads(threads)
        threadpool_limits(threads)
        # For libraries that are not loaded yet, and for child processes.
        os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))

    def machine(self):
        listing = Path("/proc/cpuinfo")
        lines = listing.read_text().splitlines() if listing.exists() else []
        names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
        hardware = [*(names[:1] or [platform.machine()]), f"{self.threads} thread(s)"]
        if self.device == "cuda":
            hardware.append(cuda.status().devices[0])
        packages = [f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-image")]
        return ", ".join([*hardware, *packages, f"OpenCV {cv2.__version__}"])

    def put(self, array):
        """The array on the device. The time goes to the next row's transfer column."""
        if self.device == "cpu":
            return array
        moved = []
        self._transfer_seconds += self.seconds(lambda: moved.append(cuda.to_device(array)))
        return moved[0]

    def seconds(self, call):
        self._wait()
        start = time.perf_counter()
        call()
        self._wait()
        return time.perf_counter() - start

    def header(self):
        self.row(
            "Work",
            "Peer",
            "gpuweyl, ms",
            "Peer, ms",
            "Speed-up",
            "Worst",
            "First call, s",
            "Transfer, ms",
        )
        self.row(*["---"] * 8)

    def row(self, *cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    def compare(self, work, peer, trials, *, percentile=50, repeats=5):
        """Print the trials' times at a percentile, each trial being the median of its repeats.

        "Worst" is the least speed-up of any trial. The first call, which may compile, is shown
        apart. Returns our time in seconds.
        """
        first_call, times = None, []
        for trial in trials:
            first_call = first_call or self.seconds(trial.ours)
            trial.check(trial.ours(), trial.peer())
            turns = range(1 if self.quick else repeats)
            pairs = [(self.seconds(trial.ours), self.seconds(trial.peer)) for _ in turns]
            times.append(np.median(pairs, axis=0))
            if self.quick and len(times) == 2:
                break
        ours, theirs = np.percentile(times, percentile, axis=0)
        worst = min(peer_time / our_time for our_time, peer_time in times)
        transfer = (
            f"{1e3 * self._transfer_seconds / len(times):.2f}" if self._transfer_seconds else "–"
        )
        self._transfer_seconds = 0.0
        figures = (
            figure(ours * 1e3),
            figure(theirs * 1e3),
            f"{theirs / ours:.3g}×",
            f"{worst:.3g}×",
        )
        self.row(work, peer, *figures, f"{first_call:.2f}", transfer)
        return ours

    def _wait(self):
        if self.device == "cuda":
            cuda.import_cupy().cuda.Device().synchronize()


def figure(value, digits=3):
    return np.format_float_positional(value, digits, fractional=False, trim="-")
