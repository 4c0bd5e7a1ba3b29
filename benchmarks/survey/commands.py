"""Each command in a fresh process, beside a short script that does the same job.

Starting Python takes most of a small job's time.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks import fresh
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, picture
from benchmarks.survey._table import Job
from gpuweyl import io

SHAPE = SHAPES["487×541"]

MATCH = """
import cv2
scores = cv2.matchTemplate(cv2.imread("scene.png"), cv2.imread("part.png"), cv2.TM_CCOEFF_NORMED)
print(*cv2.minMaxLoc(scores)[3])
"""
REGISTER = """
import cv2, numpy as np, tifffile
frames = tifffile.imread("stack.tif")
first, size = np.float32(frames[0]), frames.shape[:0:-1]
for frame in frames:
    (x, y), _ = cv2.phaseCorrelate(np.float32(frame), first)
    frame[:] = cv2.warpAffine(frame, np.array([[1, 0, x], [0, 1, y]]), size, flags=cv2.INTER_CUBIC)
tifffile.imwrite("theirs.tif", frames)
"""
TRACK = """
import cv2, numpy as np, tifffile
frames, boxes = tifffile.imread("stack.tif"), np.loadtxt("boxes.txt", int)
parts = [frames[0, y : y + h, x : x + w] for x, y, w, h in boxes]
for number, frame in enumerate(frames):
    for box, part in zip(boxes, parts):
        x, y, w, h = box
        near = frame[y - 24 : y + h + 24, x - 24 : x + w + 24]
        box[:2] += cv2.minMaxLoc(cv2.matchTemplate(near, part, cv2.TM_CCOEFF_NORMED))[3]
        box[:2] -= 24
        print(number, *box)
"""
INSPECT = """
import cv2, glob, numpy as np
master = cv2.imread("master.png", 0)
for name in glob.glob("parts/*.png"):
    part = cv2.imread(name, 0)
    warp = cv2.findTransformECC(master, part, np.eye(2, 3, dtype="f4"), cv2.MOTION_EUCLIDEAN)[1]
    size, border = part.shape[::-1], cv2.BORDER_TRANSPARENT
    seen = cv2.warpAffine(master, warp, size, part.copy(), borderMode=border)
    for box in cv2.connectedComponentsWithStats(np.uint8(cv2.absdiff(seen, part) > 40))[2][1:]:
        print(name, *box)
        cv2.rectangle(part, box[:4], 255)
    cv2.imwrite("theirs.jpg", part)
"""
CLUSTER = """
import numpy as np, sklearn.cluster
labels = sklearn.cluster.HDBSCAN(50, copy=True).fit_predict(np.loadtxt("points.txt"))
np.savetxt("theirs.csv", labels, "%d")
"""
SEGMENT = """
import cv2, numpy as np, skimage.filters
grey = cv2.imread("scene.png", 0)
labels = np.digitize(grey, skimage.filters.threshold_multiotsu(grey, 4), right=True)
means = np.bincount(labels.ravel(), grey.ravel()) / np.bincount(labels.ravel())
cv2.imwrite("theirs.png", np.uint8(means.round())[labels])
"""


def jobs(bench):
    rows = (
        ("match`, colour", "OpenCV matchTemplate", SHAPES, _match),
        ("register`, 448² TIFF frames", "OpenCV phaseCorrelate", _counts(10, 100), _register),
        (
            "track --preset fast`, 25 boxes, frames",
            "OpenCV matchTemplate",
            _counts(10, 100),
            _track,
        ),
        ("inspect`, 448² parts", "OpenCV ECC and difference", _counts(2, 10), _inspect),
        ("cluster`, points", "scikit-learn HDBSCAN", _counts(300, 3000), _cluster),
        ("segment -n 4`, grey", "scikit-image multi-Otsu", SHAPES, _segment),
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for work, peer, sizes, make in rows:
            yield Job(f"`gpuweyl {work}", f"script: {peer}", sizes, partial(make, bench))


def _counts(small, usual):
    return {f"{count:,}": count for count in (small, usual, 10 * usual)}


def _trial(bench, line, script, check, status=0):
    script = f"import os; os.environ['OPENCV_FOR_THREADS_NUM'] = '{bench.threads}'" + script
    return Trial(
        partial(fresh.gpuweyl, bench, *line.split(), status=status),
        partial(subprocess.check_output, [sys.executable, "-c", script], text=True),
        check,
    )


def _drifting(count):
    """Frames, and how far their content has moved since the first, as (y, x)."""
    turns = np.arange(count) / 9
    moves = np.rint(15 * np.sin([turns, 0.7 * turns])).astype(int).T
    return np.stack([picture(SHAPE)[19 - y :, 40 - x :][:448, :448] for y, x in moves]), moves


def _match(bench, shape):
    scene, (y, x) = picture(shape, colour=True), np.floor_divide(shape, 3)
    cv2.imwrite("scene.png", scene)
    cv2.imwrite("part.png", scene[y:, x:][: shape[0] // 6, : shape[0] // 6] // 2 + 40)

    def check(ours, theirs):
        assert json.loads(ours.printed)["position"] == [y, x]
        assert theirs.split() == [str(x), str(y)]

    return _trial(bench, "match scene.png part.png --json", MATCH, check)


def _register(bench, count):
    frames = _drifting(count)[0]
    tifffile.imwrite("stack.tif", frames)

    def check(ours, theirs):
        for name in "ours.tif", "theirs.tif":
            errors = cv2.absdiff(tifffile.imread(name)[-1], frames[0])[20:-20, 20:-20]
            assert errors.mean() < 1

    return _trial(bench, "register stack.tif --reference 0 -o ours.tif -f", REGISTER, check)


def _track(bench, count):
    frames, moves = _drifting(count)
    tifffile.imwrite("stack.tif", frames)
    boxes = [(60 + 70 * x, 60 + 70 * y, 48, 48) for y, x in np.ndindex(5, 5)]
    np.savetxt("boxes.txt", boxes, "%d")

    def check(ours, theirs):
        last = np.loadtxt(ours.printed.splitlines()[-25:], delimiter=",", usecols=(2, 3))
        assert np.median(np.abs(last - np.array(boxes)[:, :2] - moves[-1, ::-1])) < 1

    return _trial(bench, "track stack.tif --boxes boxes.txt --preset fast", TRACK, check)


def _inspect(bench, count):
    master, rng = picture(SHAPE)[19:467, 40:488], np.random.default_rng(0)
    cv2.imwrite("master.png", master)
    Path("parts").mkdir(exist_ok=True)
    for index, (y, x) in enumerate(rng.integers(-3, 4, (count, 2))):
        part = picture(SHAPE)[19 + y :, 40 + x :][:448, :448].copy()
        part[200:208, 300:308] ^= 128 * (index % 2)
        cv2.imwrite(f"parts/{index:03}.png", part)

    def check(ours, theirs):
        parts = json.loads(Path("report/report.json").read_text())["parts"]
        assert [len(part["defects"]) for part in parts] == [index % 2 for index in range(count)]

    return _trial(bench, "inspect -m master.png --report report -f parts", INSPECT, check, 3)


def _cluster(bench, count):
    truth = np.arange(count) % 3
    np.savetxt("points.txt", np.random.default_rng(0).random((count, 2)) + 2 * truth[:, None], "%f")

    def check(ours, theirs):
        assert (np.loadtxt("ours.csv", skiprows=1) == truth).mean() > 0.95

    return _trial(bench, "cluster points.txt -o ours.csv -f", CLUSTER, check)


def _segment(bench, shape):
    cv2.imwrite("scene.png", grey := picture(shape))

    def check(ours, theirs):
        errors = [cv2.norm(io.read_image(name), grey) for name in ("ours.png", "theirs.png")]
        assert errors[0] <= 1.001 * errors[1]

    return _trial(bench, "segment scene.png -n 4 -o ours.png -f", SEGMENT, check)
