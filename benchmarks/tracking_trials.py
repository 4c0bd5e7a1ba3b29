"""Targets in a photograph that sways, and OpenCV's trackers for them."""

import itertools

import numpy as np

import gpuweyl as gw
from benchmarks.harness import Trial
from benchmarks.pictures import patch
from gpuweyl._backend.arrays import to_host

PEERS = {"fast": "MOSSE", "accurate": "CSRT"}
SWAY = np.array([(0, 0), (2, 1), (5, 2), (6, 4), (4, 5), (2, 3)])
MOST_FOR_CSRT = 20
_BORDER = 8


def opencv(name, frame, boxes):
    """The function that updates a tracker for each box, or None without OpenCV's contrib modules.

    A lost target keeps its last box.
    """
    try:
        from cv2 import TrackerCSRT, legacy
    except ImportError:
        return None
    create = legacy.TrackerMOSSE.create if name == "MOSSE" else TrackerCSRT.create
    trackers, latest, frame = [create() for _ in boxes], np.array(boxes, float), _readable(frame)
    for tracker, box in zip(trackers, boxes, strict=True):
        tracker.init(frame, tuple(map(int, box)))

    def update(frame):
        frame = _readable(frame)
        for index, tracker in enumerate(trackers):
            found, box = tracker.update(frame)
            if found:
                latest[index] = box
        return latest.copy()

    return update


def _readable(frame):
    """OpenCV takes two dtypes, and would copy an odd layout again for each target."""
    dtype = np.uint8 if frame.dtype == np.uint8 else np.float32
    return (
        frame if frame.dtype == dtype and frame[0].flags.c_contiguous else frame.astype(dtype, "C")
    )


class Swaying:
    """Textured squares in a cycle of noisy 8-bit frames, to which `convert` is then applied."""

    def __init__(self, scene, count, side, convert=np.asarray):
        rng, inner = np.random.default_rng(0), scene[_BORDER:-_BORDER, _BORDER:-_BORDER]
        inner = inner[..., 0] if inner.ndim == 3 else inner
        places = np.add([patch(inner, side, rng, 15)[1] for _ in range(count)], _BORDER)
        self.boxes = np.array([(x, y, side, side) for y, x in places])
        frames = (
            np.roll(scene, shift, (1, 0)).clip(3, 252)
            - 3
            + rng.integers(7, size=scene.shape, dtype="u1")
            for shift in SWAY
        )
        self.frames = [convert(frame) for frame in frames]

    def peer(self, preset):
        if preset == "fast" or len(self.boxes) <= MOST_FOR_CSRT:
            return opencv(PEERS[preset], self.frames[0], self.boxes)
        return None

    def check(self, tracks, turn=0):
        found, side = to_host(tracks.boxes), self.boxes[0, 2]
        errors = found[:, :2] + (found[:, 2:] - side) / 2 - self.boxes[:, :2] - SWAY[turn]
        assert (abs(errors).max(axis=1) < side / 20).mean() >= 0.85

    def updates(self, bench, preset, **options):
        """A trial, and its number of frames: as many as "fast" needs to do every kind of work."""
        resident, length = [*map(bench.put, self.frames)], 24 if preset == "fast" else 1
        tracker, peer = (
            gw.Tracker(resident[0], self.boxes, preset=preset, **options),
            self.peer(preset),
        )
        our_turns, peer_turns = (itertools.cycle(range(len(SWAY))) for _ in range(2))

        def ours():
            for turn in itertools.islice(our_turns, length):
                tracks = tracker.update(resident[turn])
            return tracks, turn

        def theirs():
            return [peer(self.frames[turn]) for turn in itertools.islice(peer_turns, length)]

        next(our_turns), next(peer_turns)
        return Trial(ours, peer and theirs, lambda result, _: self.check(*result)), length
