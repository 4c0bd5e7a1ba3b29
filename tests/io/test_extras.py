"""A base install: each call either works, or names the extra that it needs."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gpuweyl as gw
from gpuweyl import io

EXTRAS = "PIL", "tifffile", "imagecodecs", "av", "bs4", "matplotlib", "typer", "rich"
DECODERS = "gpuweyl.io._tiff", "gpuweyl.io._video", "gpuweyl.io._pillow"
LABELS = np.eye(8, dtype=np.uint8)


@pytest.fixture(autouse=True)
def base_install(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", LABELS)
    for name in "a.png", "a.tif", "a.mkv", "a.csv":
        Path(name).write_bytes(b"II*\0" if name == "a.tif" else b"1,2,3,4")
    for name in [*sys.modules, *EXTRAS]:
        if name.partition(".")[0] in EXTRAS:
            monkeypatch.setitem(sys.modules, name, None)
        elif name.startswith(DECODERS):
            monkeypatch.delitem(sys.modules, name)
            monkeypatch.delattr(io, name.rpartition(".")[2])


def copy_frames(path):
    with io.read_frames("a.npy") as frames, io.write_frames(path, frames) as write:
        write(frames[:])


def report(path, picture=LABELS):
    with io.write_report(path, ["a.png"]) as written:
        written.add("unreadable", picture)


@pytest.mark.parametrize(
    ("call", "paths"),
    [
        (io.read_image, "a.png a.tif"),
        (io.read_picture, "a.png a.tif"),
        (io.read_frames, "a.png a.tif a.mkv ."),
        (io.read_points, "a.csv"),
        (io.read_boxes, "a.csv"),
        (io.read_transforms, "a.csv"),
        (copy_frames, "b.tif b.mkv b/"),
        (partial(io.write_labels, labels=LABELS), "b.png b.tif"),
        (report, "b"),
    ],
)
def test_missing_extra_is_named(call, paths):
    for path in paths.split():
        with pytest.raises(ModuleNotFoundError, match=r"needs [\w.]+; .* gpuweyl\[cli\]$"):
            call(path)


def test_arrays_and_written_text_need_no_extra():
    copy_frames("b.npy")
    io.write_labels("c.npy", io.read_image("a.npy"))
    assert np.array_equal(io.read_points("c.npy").points, np.load("b.npy")[0])
    io.write_labels("labels.csv", np.arange(1))
    with io.write_transforms("transforms.csv", 1) as write:
        write(gw.Registration.from_matrices(np.eye(3)[None], (8, 8)))
    with io.write_tracks("tracks.csv") as write:
        write(0, gw.Tracks(np.arange(1), np.ones((1, 4)), np.ones(1), np.zeros(1, np.uint8)))
    report("b", None)
    for name in "labels.csv", "transforms.csv", "tracks.csv", "b/report.csv":
        assert len(Path(name).read_text().splitlines()) == 2
