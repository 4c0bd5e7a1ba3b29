"""Readers and writers beside the usual ones, which make fewer checks. Files are in the OS cache."""

import csv
import importlib.util
import json
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import gpuweyl as gw
from benchmarks.harness import Trial
from benchmarks.survey._inputs import SHAPES, as_dtype, picture
from benchmarks.survey._table import Job
from gpuweyl import io

FRAMES = {"5": 5, "30": 30, "300": 300}
ROWS = {"100": 100, "10,000": 10_000, "100,000": 100_000}
FEW_ROWS = {"10": 10, "1,000": 1000, "10,000": 10_000}


def jobs(bench):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for work, name, dtype in (
            ("PNG", "a.png", "uint8"),
            ("JPEG", "a.jpg", "uint8"),
            ("16-bit LZW TIFF", "a.tif", "uint16"),
        ):
            make = partial(_read_image, name, dtype)
            yield Job(f"`read_image`, colour {work}", "cv2.imread", SHAPES, make)
        yield Job("`read_picture`, PNG with alpha", "cv2.imread", SHAPES, _read_picture)
        yield Job("`read_frames`, TIFF", "tifffile.imread", FRAMES, _read_stack)
        if importlib.util.find_spec("av"):
            yield Job("`read_frames`, H.264", "cv2.VideoCapture", FRAMES, _read_video)
        yield Job("`write_frames`, TIFF", "tifffile.imwrite", FRAMES, _write_stack)
        yield Job("`read_points`", "np.loadtxt", ROWS, partial(_read_points, ",", "."))
        make = partial(_read_points, ";", ",")
        yield Job("`read_points`, decimal commas", "str.replace, np.loadtxt", ROWS, make)
        yield Job("`read_boxes`", "np.genfromtxt", FEW_ROWS, _read_boxes)
        yield Job("`read_transforms`", "np.genfromtxt", FEW_ROWS, _read_transforms)
        yield Job("`write_transforms`", "np.savetxt", FEW_ROWS, partial(_write_transforms, bench))
        yield Job("`write_tracks`, 100 boxes", "np.savetxt", FRAMES, partial(_write_tracks, bench))
        yield Job("`write_labels`, PNG", "cv2.imwrite", SHAPES, partial(_write_labels, bench))
        yield Job("`write_report`", "csv and json", FRAMES, partial(_write_report, bench))


def _equal(ours, theirs):
    assert np.array_equal(ours, theirs)


def _read_image(name, dtype, shape):
    cv2.imwrite(name, as_dtype(picture(shape, colour=True), dtype))
    peer = partial(cv2.imread, name, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)

    def check(ours, theirs):  # JPEG decoders may round differently
        assert cv2.absdiff(ours, theirs).max() <= 2 * name.endswith("jpg")

    return Trial(partial(io.read_image, name), peer, check)


def _read_picture(shape):
    cv2.imwrite("a.png", np.dstack([picture(shape, colour=True), picture(shape) | 1]))

    def peer():
        stored = cv2.imread("a.png", cv2.IMREAD_UNCHANGED)
        alpha = stored[..., 3]
        return cv2.cvtColor(stored, cv2.COLOR_BGRA2RGB), alpha >= alpha.max() / 2

    def check(ours, theirs):
        _equal(ours.pixels, theirs[0])
        _equal(ours.mask, theirs[1])

    return Trial(partial(io.read_picture, "a.png"), peer, check)


def _panning(count, *, colour=False):
    scene = picture(SHAPES["487×541"], colour=colour)
    return np.stack([scene[:240, index % 200 :][:, :320] for index in range(count)])


def _all_frames(name):
    with io.read_frames(name) as frames:
        return frames[:]


def _read_stack(count):
    tifffile.imwrite("in.tif", as_dtype(_panning(count), "uint16"))
    return Trial(partial(_all_frames, "in.tif"), partial(tifffile.imread, "in.tif"), _equal)


def _read_video(count):
    np.save("in.npy", frames := _panning(count, colour=True))
    with io.read_frames("in.npy") as like, io.write_frames("a.mp4", like, overwrite=True) as write:
        write(frames)

    def ours():
        with io.read_frames("a.mp4") as video:
            return [frame[::16, ::16].copy() for frame in video]

    def peer():
        video = cv2.VideoCapture("a.mp4")
        frames = (video.read()[1] for _ in range(count))
        return [frame[::16, ::16, ::-1].copy() for frame in frames]

    return Trial(ours, peer, partial(assert_allclose, atol=4))


def _write_stack(count):
    np.save("in.npy", frames := as_dtype(_panning(count), "uint16"))

    def ours():
        with (
            io.read_frames("in.npy") as like,
            io.write_frames("a.tif", like, overwrite=True) as write,
        ):
            write(frames)

    peer = partial(tifffile.imwrite, "b.tif", frames)
    return Trial(ours, peer, lambda *_: _equal(tifffile.imread("a.tif"), frames))


def _table(header, count, delimiter=",", mark="."):
    values = np.random.default_rng(0).uniform(1, 900, (count, len(header)))
    np.savetxt("a.csv", values, "%.4f", delimiter, header=delimiter.join(header), comments="")
    Path("a.csv").write_text(Path("a.csv").read_text().replace(".", mark))


def _read_points(delimiter, mark, count):
    _table("xyz", count, delimiter, mark)

    def peer():
        source = "a.csv" if mark == "." else Path("a.csv").read_text().replace(mark, ".").split()
        return np.loadtxt(source, delimiter=delimiter, skiprows=1)

    return Trial(lambda: io.read_points("a.csv").points, peer, _equal)


def _by_name(*names):
    columns = np.genfromtxt("a.csv", delimiter=",", names=True)
    return np.stack([columns[name] for name in names], axis=1)


def _read_boxes(count):
    _table("xywh", count)
    return Trial(lambda: io.read_boxes("a.csv").boxes, partial(_by_name, *"xywh"), _equal)


def _shifted(count):
    matrix = np.tile(np.eye(3), (count, 1, 1))
    matrix[:, :2, 2] = np.random.default_rng(0).normal(0, 9, (count, 2))
    return matrix


def _save(result):
    with io.write_transforms("a.csv", result.ok.shape[0], linear=False, overwrite=True) as write:
        write(result)


def _read_transforms(count):
    _save(gw.Registration.from_matrices(_shifted(count), (240, 320)))
    peer = partial(_by_name, "shift_y", "shift_x")
    return Trial(
        lambda: io.read_transforms("a.csv").shift, peer, partial(assert_allclose, atol=1e-9)
    )


def _write_transforms(bench, count):
    result = gw.Registration.from_matrices(bench.put(_shifted(count)), (240, 320))
    shift = -_shifted(count)[:, :2, 2]
    rows = np.column_stack([np.arange(count), shift, np.ones((count, 7))])
    peer = partial(np.savetxt, "b.csv", rows, "%d,%.17g,%.17g" + ",%d" * 7)

    def check(*_):
        assert_allclose(_by_name("shift_y", "shift_x"), shift, atol=1e-9)

    return Trial(partial(_save, result), peer, check)


def _write_tracks(bench, count):
    boxes = np.random.default_rng(0).uniform(9, 900, (100, 4)).astype(np.float32)
    arrays = np.arange(100), boxes, np.ones(100, np.float32), np.zeros(100, np.uint8)
    tracks = gw.Tracks(*map(bench.put, arrays))

    def ours():
        with io.write_tracks("a.csv", overwrite=True) as write:
            for frame in range(count):
                write(frame, tracks)

    def peer():
        with open("b.csv", "w") as file:
            for frame in range(count):
                pattern = f"{frame},%d,%.2f,%.2f,%.2f,%.2f,%.3f,tracked"
                np.savetxt(file, np.column_stack(arrays[:3]), pattern)

    return Trial(
        ours, peer, lambda *_: assert_allclose(_by_name(*"xy")[-100:], boxes[:, :2], 0, 0.01)
    )


def _write_labels(bench, shape):
    labels = cv2.connectedComponents(np.uint8(cv2.blur(picture(shape), (5, 5)) > 110))[1]
    ours = partial(io.write_labels, "a.png", bench.put(labels), overwrite=True)
    return Trial(
        ours,
        lambda: cv2.imwrite("b.png", labels.astype(np.uint16)),
        lambda *_: _equal(cv2.imread("a.png", cv2.IMREAD_UNCHANGED), labels),
    )


def _write_report(bench, count):
    master = picture(SHAPES["487×541"])[100:228, 200:328]
    part = master.copy()
    part[60:68, 60:68] ^= 128
    found = gw.find_defects(bench.put(master), bench.put(part))
    names = [f"parts/{index}.png" for index in range(count)]

    def ours():
        with io.write_report("report", names, overwrite=True) as report:
            for _ in names:
                report.add(found)

    ours()
    parts = json.loads(Path("report/report.json").read_text())["parts"]

    def peer():
        Path("b.json").write_text(json.dumps(parts, indent=1))
        with open("b.csv", "w", newline="") as file:
            rows = ([*entry.values(), *entry["defects"][0].values()] for entry in parts)
            csv.writer(file).writerows(rows)

    def check(*_):
        with open("report/report.csv", newline="") as file:
            rows = [(row["file"], row["status"]) for row in csv.DictReader(file)]
        assert_array_equal(rows, [(name, "defective") for name in names])

    return Trial(ours, peer, check)
