"""`Tracker` and `track` beside one of OpenCV's trackers for each target."""

from functools import partial

import numpy as np

import gpuweyl as gw
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, as_dtype, picture
from benchmarks.survey._table import Job
from benchmarks.tracking_trials import PEERS, SWAY, Swaying, opencv
from gpuweyl._backend.arrays import to_host

SIZES = {
    f"{count} in {label}": (count, shape)
    for count, (label, shape) in zip((1, 20, 200), SHAPES.items(), strict=True)
}
FORMS = {
    "RGB": np.asarray,
    "reversed BGR": lambda frame: frame[..., ::-1].copy()[..., ::-1],
    "uint16 crops": lambda frame: as_dtype(frame[..., 1], "uint16")[:, :-1],
    "float64": lambda frame: as_dtype(frame[..., 1], "float64"),
    "one channel of RGB": lambda frame: frame[..., 1],
}


def jobs(bench):
    for form in list(FORMS)[1:]:
        work = f'24 `update`s, `"fast"`, `copy=False`, {form}'
        yield Job(work, "MOSSE", SIZES, partial(_updates, bench, "fast", form, copy=False))
    for preset, peer in PEERS.items():
        calls = "24 `update`s" if preset == "fast" else "`update`"
        yield Job(
            f'{calls}, `"{preset}"`, RGB', peer, SIZES, partial(_updates, bench, preset, "RGB")
        )
        yield Job(f'`Tracker`, `"{preset}"`, RGB', peer, SIZES, partial(_start, bench, preset))
    yield Job('`add` and `remove` one, `"fast"`', "MOSSE", SIZES, partial(_one, bench, _replace))
    yield Job('`reseed` one, `"fast"`', "MOSSE", SIZES, partial(_one, bench, _reseed))
    yield Job('`track`, `"fast"`, six frames', "MOSSE", SIZES, partial(_track, bench))


def _clip(size, form="RGB"):
    count, shape = size
    return Swaying(picture(shape, colour=True), count, 40, FORMS[form])


def _updates(bench, preset, form, size, **options):
    return _clip(size, form).updates(bench, preset, **options)[0]


def _start(bench, preset, size):
    clip = _clip(size)
    first, second = map(bench.put, clip.frames[:2])
    return Trial(
        partial(gw.Tracker, first, clip.boxes, preset=preset),
        clip.peer(preset) and partial(clip.peer, preset),
        lambda tracker, _: clip.check(tracker.update(second), 1),
    )


def _one(bench, change, size):
    """The last target starts in a wrong place, and is put right."""
    clip = _clip(size)
    first, box = bench.put(clip.frames[0]), clip.boxes[-1:]
    tracker = gw.Tracker(first, [*clip.boxes[:-1], (0, 0, 20, 20)], preset="fast")
    ids = [len(clip.boxes) - 1]

    def check(*_):
        np.testing.assert_array_equal(to_host(tracker.update(first).boxes)[-1:].round(), box)

    peer = partial(opencv, "MOSSE", clip.frames[0], box)
    return Trial(partial(change, tracker, ids, box), peer() and peer, check)


def _replace(tracker, ids, box):
    tracker.remove(ids[-1])
    ids.append(ids[-1] + len(tracker.add(box)))


def _reseed(tracker, ids, box):
    tracker.reseed(ids, box)


def _track(bench, size):
    clip = _clip(size)
    frames = [*map(bench.put, clip.frames)]
    return Trial(
        lambda: list(gw.track(frames, clip.boxes, preset="fast")),
        clip.peer("fast") and (lambda: [*map(clip.peer("fast"), clip.frames[1:])]),
        lambda history, _: clip.check(history[-1], len(SWAY) - 1),
    )
