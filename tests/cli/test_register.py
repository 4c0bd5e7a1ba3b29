import errno
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

import gpuweyl as gw
from gpuweyl import io
from gpuweyl._backend import cuda, streams
from gpuweyl.cli import stack_job
from gpuweyl.io._raw import RawArray

SCENE = skimage.data.camera().astype(np.uint16) * 200
DRIFT = np.array([[0, 0], [2, -1], [3, 4], [-2, 5], [-4, 1], [1, -3], [5, 0]])
INNER = np.s_[..., 8:-8, 8:-8]


def drifting(drift=DRIFT, top=100, left=200):
    return np.stack([SCENE[top + y : top + y + 64, left + x : left + x + 80] for y, x in drift])


def shifts(path="s.csv"):
    return io.read_transforms(path).shift


@pytest.fixture(autouse=True)
def stack(run, monkeypatch):
    """in.tif, which takes three chunks."""
    monkeypatch.setattr(stack_job, "_MOST_FRAMES", 3)
    tifffile.imwrite("in.tif", drifting())


def test_all_outputs(run):
    status, out, err = run(
        "register", "in.tif", "-o", "out.tif", "--shifts", "s.csv", "--plot", "p.png"
    )
    assert (status, err) == (0, "")
    assert "Aligned 7 frames of in.tif" in out
    assert sorted(os.listdir()) == ["in.tif", "out.tif", "p.png", "s.csv"]
    np.testing.assert_allclose(shifts() - shifts()[0], DRIFT, atol=0.1)
    steady = tifffile.imread("out.tif")
    assert steady.dtype == np.uint16
    assert steady[INNER].std(0).mean() < drifting()[INNER].std(0).mean() / 20

    assert run("register", "in.tif", "--apply", "s.csv", "-o", "again.npy").status == 0
    np.testing.assert_array_equal(np.load("again.npy"), steady)


def test_a_channel_leads_and_all_follow(run):
    data = np.stack([drifting(-DRIFT, 300), drifting()], 1)
    tifffile.imwrite("two.tif", data, imagej=True, metadata={"axes": "TCYX"})
    words = "--channel", 1, "--reference", 0, "--interpolation", "nearest", "--border", "reflect"
    assert run("register", "two.tif", "-o", "out.tif", *words).status == 0
    expected = np.stack([drifting(-2 * DRIFT, 300), drifting(0 * DRIFT)], 1)
    np.testing.assert_array_equal(tifffile.imread("out.tif")[INNER], expected[INNER])


def test_folder_with_a_smaller_reference_a_mask_and_a_blank_frame(run):
    os.mkdir("in")
    for index, frame in enumerate([*drifting(), np.zeros((64, 80), np.uint16)]):
        Image.fromarray(frame).save(f"in/{5 * index}.png")
    Image.fromarray(drifting()[0, :60, :72]).save("reference.png")
    Image.fromarray(np.pad(np.ones((56, 68), bool), 2)).save("mask.png")
    words = "--reference", "reference.png", "--mask", "mask.png", "--max-shift", "8,9"
    out = run("register", "in", "-o", "out", "--shifts", "s.csv", *words).out
    assert "Aligned 7 of 8 frames" in out
    assert "frame 7, left unmoved" in out
    np.testing.assert_allclose(shifts()[:7], DRIFT, atol=0.1)
    assert io.read_image("out/30.png").shape == (60, 72)


def test_volumes(run):
    from scipy.ndimage import gaussian_filter

    scene = gaussian_filter(np.random.default_rng(0).normal(2e4, 2e4, (24, 48, 48)), 1.5).astype(
        "u2"
    )
    moves = [(0, 0, 0), (2, 1, 3), (1, 4, 0)]
    data = np.stack([scene[z : z + 20, y : y + 40, x : x + 40] for z, y, x in moves])
    tifffile.imwrite("volumes.tif", data, imagej=True, metadata={"axes": "TZYX"})
    tifffile.imwrite("first.tif", data[0])
    assert (
        "3 volumes"
        in run("register", "volumes.tif", "--shifts", "s.csv", "--reference", "first.tif").out
    )
    np.testing.assert_allclose(shifts(), moves, atol=0.1)
    assert (
        "only be translated"
        in run("register", "volumes.tif", "-o", "o.tif", "--model", "rigid").error
    )


def test_cuda_chunks_fit_its_memory(run, monkeypatch, spare_memory):
    sent = []
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status(("Card",), "ready"))
    monkeypatch.setattr(cuda, "to_device", np.array)
    monkeypatch.setattr(
        streams, "uploaded", lambda chunks: (sent.append(len(c)) or c for c in chunks)
    )
    monkeypatch.setattr(streams, "downloading", streams.in_background)
    assert run("register", "in.tif", "-o", "out.npy", "--device", "cuda").status == 0
    spare_memory(8 * drifting()[0].nbytes)
    assert run("register", "in.tif", "-o", "less.npy", "--device", "cuda").status == 0
    assert sent == [3, 3, 1, 2, 2, 2, 1]
    np.testing.assert_array_equal(np.load("less.npy"), np.load("out.npy"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "nothing to write"),
        ("-o in.tif --force", "one of the inputs"),
        ("--shifts in.tif --force", "one of the inputs"),
        ("-o . --force", "holds one of the inputs"),
        ("-o a.tif --plot a.tif", "also the --output"),
        ("-o a.png", "must end in"),
        ("-o absent/a.tif", "does not exist"),
        ("-o a.tif --reference 7", "frames 0 to 6"),
        ("-o a.tif --reference absent.png", "absent.png: No such file"),
        ("-o a.tif --reference in.tif", "several pictures"),
        ("-o a.tif --channel 1", "1 channel,"),
        ("-o a.tif --max-shift far", "not a distance"),
        ("-o a.tif --max-shift 1,2,3", "or Y,X"),
        ("-o a.tif --apply s.csv --model rigid", "finds no transforms"),
        ("-o a.tif --axes CYX", "holds one frame"),
    ],
)
def test_wrong_options(run, words, message):
    assert message in run("register", "in.tif", *words.split()).error
    assert os.listdir() == ["in.tif"]


def test_replaces_only_when_asked(run):
    Path("s.csv").write_text("mine")
    assert "--force" in run("register", "in.tif", "--shifts", "s.csv").error
    assert Path("s.csv").read_text() == "mine"
    assert run("register", "in.tif", "--shifts", "s.csv", "--force").status == 0


@pytest.mark.parametrize("other", [drifting()[:6], drifting()[:, 1:]])
def test_saved_transforms_must_fit(run, other):
    run("register", "in.tif", "--shifts", "s.csv", "--reference", 0)
    np.save("other.npy", other)
    error = run("register", "other.npy", "--apply", "s.csv", "-o", "out.npy").error
    assert "s.csv is for 7 frames, 80 wide, 64 high, but other.npy has" in error


def failure(run, source="in.tif"):
    """The outcome of a run that must leave an earlier output, and nothing else, behind."""
    Path("out.tif").write_text("earlier")
    before = sorted(os.listdir())
    words = "-o", "out.tif", "--shifts", "s.csv", "--plot", "p.png", "--reference", 0, "--force"
    outcome = run("register", source, *words)
    assert (sorted(os.listdir()), Path("out.tif").read_text()) == (before, "earlier")
    return outcome


def test_truncated_file(run):
    os.truncate("in.tif", 45_000)
    assert "in.tif is cut short or damaged at frame 4" in failure(run).error


def test_frame_of_another_size(run):
    os.mkdir("in")
    for index, frame in enumerate([*drifting(), SCENE]):
        Image.fromarray(frame).save(f"in/{index}.png")
    assert "7.png (frame 7) is 512 wide" in failure(run, "in").error


def test_full_disk(run, monkeypatch):
    def write(self, index, frame):
        if index == 6:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(RawArray, "write", write)
    assert "out.tif: No space left on device at frame 6" in failure(run).error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interruption(run, monkeypatch, interruptible, number):
    register = gw.register

    def interrupted(reference, chunk, **options):
        if len(chunk) == 1:
            signal.raise_signal(number)
        return register(reference, chunk, **options)

    monkeypatch.setattr(gw, "register", interrupted)
    outcome = failure(run)
    assert "interrupted at frame 6 of in.tif" in outcome.error
    assert outcome.status == 130
