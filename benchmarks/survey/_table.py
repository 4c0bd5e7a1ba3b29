"""Time a job at its three sizes, and print its row."""

import statistics
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import fresh
from benchmarks.harness import figure
from gpuweyl._backend import cuda

_SECONDS = 0.15  # spent on repeats of one size, if they are that quick
_MOST_REPEATS = 25


@dataclass(frozen=True)
class Job:
    """`sizes` maps three labels to what `make` turns into a `Trial`.

    A trial's `peer` is None where the peer would take too long. Its `check` then gets None.
    """

    work: str
    peer: str
    sizes: dict
    make: Callable


def header(bench):
    bench.row("Work", "Sizes", "gpuweyl, ms", "Peer", "Speed-up", "Peak, MB")
    bench.row(*["---"] * 6)


def print_rows(bench, jobs):
    for job in jobs:
        if bench.matching not in job.work:
            continue
        sizes = dict(list(job.sizes.items())[: 2 if bench.quick else None])
        times, ratios = [], []
        for size in sizes.values():
            trial = job.make(size)
            # Tracing memory is slow, and only the largest size's figure is shown.
            last = len(times) == len(sizes) - 1
            answer, peak = _with_peak_bytes(bench, trial.ours) if last else (trial.ours(), 0)
            ours, theirs = _seconds(bench, trial, answer)
            times.append(figure(ours * 1e3, 2))
            ratios.append(f"{figure(theirs / ours, 2)}×" if theirs else "–")
        labels, times, ratios = map(" / ".join, (sizes, times, ratios))
        bench.row(job.work, labels, times, job.peer, ratios, figure(peak / 1e6, 2))


def _seconds(bench, trial, answer):
    """Ours and the peer's, after checking the answer of a first call."""
    peer, answers = trial.peer, []
    try:
        peers = [bench.seconds(lambda: answers.append(peer()))] if peer else []
    except ImportError:  # a peer that is not installed leaves its cell empty
        peer, peers = None, []
    trial.check(answer, answers[0] if answers else None)
    answers.clear()
    ours = [bench.seconds(trial.ours)]
    if peers and peers[0] < 10 * _SECONDS:  # the first call of a quick peer may be mostly imports
        peers = [bench.seconds(peer)]
    while sum(ours + peers) < _SECONDS and len(ours) < _MOST_REPEATS:
        ours.append(bench.seconds(trial.ours))
        peers += [bench.seconds(peer)] if peer else []
    return statistics.median(ours), peers and statistics.median(peers)


def _with_peak_bytes(bench, call):
    """The result, and the most that the call's arrays held at once, the result included."""
    if bench.device == "cuda":
        pool = cuda.import_cupy().get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        return call(), pool.total_bytes() - before
    tracemalloc.start()
    try:
        answer = call()
        if isinstance(answer, fresh.Run):  # the whole of another process
            return answer, answer.peak_megabytes * 1e6
        return answer, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
