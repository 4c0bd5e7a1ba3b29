"""`Tracker` beside OpenCV's MOSSE and CSRT: speed, and with `--data` the overlap with the truth."""

import itertools
from collections import defaultdict

import cv2
import numpy as np

import gpuweyl as gw
from benchmarks.harness import figure
from benchmarks.pictures import LARGE, scenes
from benchmarks.tracking_runs import REPLAYS, runs
from benchmarks.tracking_trials import PEERS, Swaying, opencv
from gpuweyl._backend.arrays import to_host


def run(bench):
    bench.row("Work", "Peer", "gpuweyl, ms", "Peer, ms", "Speed-up", "Worst")
    bench.row(*["---"] * 6)
    for preset, count, side, colour in (
        ("fast", 200, 48, False),
        ("fast", 200, 48, True),
        ("fast", 1, 48, False),
        ("fast", 200, 20, False),
        ("fast", 20, 200, True),
        ("accurate", 20, 48, True),
        ("accurate", 200, 48, True),
    ):
        pictures = [np.dstack([s, s, s // 2]) if colour else s for s in scenes(LARGE)[::2]]
        times = np.array([frame_seconds(bench, Swaying(p, count, side), preset) for p in pictures])
        ours, theirs = times.mean(axis=0)
        compared = ["–"] * 3
        if theirs:
            worst = min(times[:, 1] / times[:, 0])
            compared = figure(theirs * 1e3), f"{theirs / ours:.3g}×", f"{worst:.3g}×"
        work = f'`"{preset}"`, {count} of {side}², {"RGB" if colour else "grey"} 1080p'
        bench.row(work, PEERS[preset], figure(ours * 1e3), *compared)
    if bench.data:
        print()
        _overlaps(bench)


def frame_seconds(bench, clip, preset):
    """Of a frame, for gpuweyl and for the peer, which gets 0 if it is absent or far too slow."""
    trial, length = clip.updates(bench, preset, copy=False)
    trial.check(trial.ours(), None)
    calls = trial.ours, trial.peer
    turns = range(1 if bench.quick else 3)
    return np.median([[bench.seconds(c) if c else 0 for c in calls] for _ in turns], 0) / length


def _overlaps(bench):
    rows = defaultdict(list)
    for replayed in runs(bench.data / "tracking", REPLAYS[: 1 if bench.quick else None]):
        frames, first, means = replayed.frames, replayed.first_box, []
        for preset, name in PEERS.items():
            history = gw.track(map(bench.put, frames), first, preset=preset)
            means.append(replayed.overlaps([to_host(t.boxes)[0] for t in history]).mean())
            if update := opencv(name, _bgr(frames[0]), [first]):
                theirs = [first, *(update(_bgr(frame))[0] for frame in frames[1:])]
            means.append(replayed.overlaps(theirs).mean() if update else np.nan)
        spoilt = "Shaken, occluded, shaded or repeated" if replayed.replay.spoil else "Replayed"
        rows["As published" if replayed.replay is REPLAYS[0] else spoilt].append(means)
    rows["All"] = list(itertools.chain(*rows.values()))
    bench.row("Mean IoU", "Runs", '`"fast"`', "MOSSE", '`"accurate"`', "CSRT")
    bench.row(*["---"] * 6)
    for label, means in rows.items():
        cells = ("–" if np.isnan(mean) else f"{mean:.3f}" for mean in np.mean(means, axis=0))
        bench.row(label, len(means), *cells)


def _bgr(frame):
    return cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) if frame.ndim == 3 else frame
