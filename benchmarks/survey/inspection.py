"""Inspection beside OpenCV's alignment and difference, which allow for neither light nor edges."""

from functools import partial

import cv2
import numpy as np

import gpuweyl as gw
from benchmarks.harness import Trial
from benchmarks.inspection import aligned_by_ecc, opened_difference
from benchmarks.parts import as_bytes
from benchmarks.survey._inputs import SHAPES, as_dtype, picture
from benchmarks.survey._table import Job
from gpuweyl._backend.arrays import to_host

_PEER = "ECC and a difference"
_SIDE = 6  # of the planted spot


def jobs(bench):
    for work, options in {
        "`find_defects`": {"prepared": False},
        "`find_defects`, colour": {"prepared": False, "colour": True},
        "`Inspector` of four masters, and a part": {"prepared": False, "masters": 4},
        "`Inspector.check`": {},
        "`Inspector.check`, colour": {"colour": True},
        "`Inspector.check`, uint16, transposed": {"dtype": "uint16", "order": "F"},
        "`Inspector.check`, four masters, `ignore`": {"masters": 4, "ignoring": True},
    }.items():
        yield Job(work, _PEER, SHAPES, partial(_inspect, bench, **options))
    work = '`find_defects`, `method="difference"`, in place'
    yield Job(work, "OpenCV's difference and components", SHAPES, partial(_difference, bench))


def _retaken(master, rng):
    """The same part, a little moved, darker, and with more noise."""
    matrix = cv2.getRotationMatrix2D((master.shape[1] / 2, master.shape[0] / 2), 0.2, 1)
    matrix[:, 2] += rng.uniform(-2, 2, 2)
    options = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REPLICATE}
    moved = cv2.warpAffine(master, matrix, master.shape[1::-1], **options)
    return as_bytes(moved * np.float32(0.9) + rng.integers(-2, 3, master.shape, np.int8))


def _spot(test):
    """Plants one, and returns what checks that it alone was found."""
    y, x = test.shape[0] // 3, test.shape[1] // 2
    test[y : y + _SIDE, x : x + _SIDE] = 255 * (test[y : y + _SIDE, x : x + _SIDE].mean() < 128)

    def check(found, _):
        assert found.problem is None
        np.testing.assert_allclose(to_host(found.boxes), [(x, y, _SIDE, _SIDE)], atol=2)

    return check


def _inspect(
    bench,
    shape,
    *,
    prepared=True,
    colour=False,
    masters=1,
    dtype="uint8",
    order="C",
    ignoring=False,
):
    rng, first = np.random.default_rng(0), picture(shape, colour=colour)
    test, *others = (_retaken(first, rng) for _ in range(masters))
    check, ignore = _spot(test), np.zeros(shape, bool)
    ignore[-shape[0] // 4 :, : shape[1] // 4] = True
    test, *good = (np.asarray(as_dtype(a, dtype), order=order) for a in (test, first, *others))
    part, given = bench.put(test), [bench.put(master) for master in good]
    options = {"ignore": bench.put(ignore)} if ignoring else {}

    def peer():
        master = good[0]
        if masters > 1 and not prepared:
            master = as_bytes(np.mean([master, *(aligned_by_ecc(master, a) for a in good[1:])], 0))
        return opened_difference(master, aligned_by_ecc(master, test))

    if not prepared:
        return Trial(lambda: gw.find_defects(given, part, **options), peer, check)
    return Trial(partial(gw.Inspector(given, **options).check, part), peer, check)


def _difference(bench, shape):
    master, test = picture(shape), picture(shape).copy()
    check, pair = _spot(test), (bench.put(master), bench.put(test))
    ours = partial(gw.find_defects, *pair, method="difference", threshold=10, align=False)

    def peer():
        binary = cv2.threshold(cv2.absdiff(master, test), 10, 1, cv2.THRESH_BINARY)[1]
        return cv2.connectedComponentsWithStats(binary)

    return Trial(ours, peer, check)
