import csv
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import gpuweyl as gw
from gpuweyl import io
from gpuweyl._backend import cuda, streams
from gpuweyl.cli import progress
from tests.io.videos import panning, save

FRAMES = panning(20)
BOX = "--box", "20,24,40,40"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return save(tmp_path_factory.mktemp("video") / "in.mkv", FRAMES, crf="10")


@pytest.fixture(autouse=True)
def _input(run, video):
    shutil.copy(video, "in.mkv")


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def saved(path):
    return rows(Path(path).read_text("utf-8"))


def assert_follows(found, frames=range(20), x=20):
    assert [int(row["frame"]) for row in found] == list(frames)
    places = [[float(row["x"]), float(row["y"])] for row in found]
    np.testing.assert_allclose(places, [[x + i, 24] for i in range(len(frames))], atol=2.5)
    assert {row["status"] for row in found} == {"tracked"}


def pictures(path):
    with io.read_frames(path) as frames:
        return frames[:]


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_rows_go_to_standard_output(run, preset):
    status, out, err = run("track", "in.mkv", *BOX, "--preset", preset)
    assert status == 0
    assert out.startswith("frame,id,x,y,width,height,confidence,status\n0,0,20.00,24.00,40.00,")
    assert_follows(rows(out))
    assert err.startswith("Followed 1 target through frames 0 to 19 of in.mkv, at ")
    assert run("track", "in.mkv", *BOX, "--preset", preset, "--overlay", "o.mp4").out == out


def test_the_library_gives_the_same(run):
    found = rows(run("track", "in.mkv", *BOX).out)
    with io.read_frames("in.mkv") as frames:
        boxes = [tracks.boxes[0] for tracks in gw.track(frames, [[20, 24, 40, 40]])]
    np.testing.assert_allclose([float(row["x"]) for row in found], np.array(boxes)[:, 0], atol=0.01)


def test_stacks_folders_and_turned_video(run):
    os.mkdir("day.1")
    for index, frame in enumerate(FRAMES[:12]):
        Image.fromarray(frame).save(f"day.1/{index}.bmp")
    tifffile.imwrite("stack.tif", FRAMES[:12, ..., 1])
    save("phone.mp4", np.rot90(FRAMES[:12], 1, (1, 2)), turn=-90, crf="10")
    status, out, err = run("track", "day.1", "stack.tif", "phone.mp4", *BOX, "-o", "out/")
    assert (status, out) == (0, "")
    assert err.endswith("Finished 3 of 3 videos\n")
    for name in ("day.1", "stack", "phone"):
        assert_follows(saved(f"out/{name}.csv"), range(12))


def test_one_channel(run):
    np.save("two.npy", np.stack([FRAMES[::-1, ..., 0], FRAMES[..., 1]], 1))
    words = "track", "two.npy", *BOX, "--axes", "TCYX", "--channel"
    assert_follows(rows(run(*words, 1).out))
    assert "has 2 channels" in run(*words, 2).error
    assert "holds volumes" in run("track", "two.npy", *BOX, "--axes", "TZYX").error


def test_start_stop_and_going_on_from_saved_rows(run):
    Path("boxes.txt").write_text("Name;ID;Left;Top;W;H\n=face;7;25,0;24;40;40\n", "utf-16")
    run("track", "in.mkv", "--boxes", "boxes.txt", "--start", 5, "--stop", 9, "-o", "a.csv")
    assert_follows(saved("a.csv"), range(5, 9), 25)
    later = rows(run("track", "in.mkv", "--boxes", "a.csv", "--start", 8, "--stop", 99).out)
    assert_follows(later, range(8, 20), 28)
    assert {(row["id"], row["name"]) for row in later} == {("7", "'=face")}


def test_mot(run):
    run("track", "in.mkv", *BOX, "--format", "mot", "-o", ".", "--start", 2)
    lines = Path("in.txt").read_text().splitlines()
    assert lines[0].startswith("3,1,21.00,25.00,40.00,40.00,")
    assert [line.split(",")[7:] for line in lines] == [["-1"] * 3] * 18


@pytest.mark.parametrize("name", ["o.mp4", "o.webm"])
def test_overlay(run, name):
    np.save("odd.npy", FRAMES[:4, :95, :127, 1])
    assert run("track", "odd.npy", *BOX, "--overlay", name).status == 0
    shown = pictures(name).astype(int)
    assert shown.shape == (4, 96, 128, 3)
    greenness = shown[0, ..., 1] - shown[0, ..., 0]
    assert greenness[30:60, 19].mean() > 30 > abs(greenness[30:60, 40]).mean()


def test_overlay_keeps_uneven_times(run):
    save("uneven.mp4", FRAMES[:6], stamps=[0, 1, 2, 5, 6, 7])
    run("track", "uneven.mp4", *BOX, "--overlay", "o.mkv", "--start", 1)
    with io.read_frames("o.mkv") as frames:
        assert [frame.time * 10 for frame in frames.stream()] == [0, 1, 4, 5, 6]


@pytest.mark.parametrize(
    "boxes", ["--boxes {dir}/{name}.txt", "--boxes a/in.txt --boxes b/in.txt", "--boxes all.txt"]
)
def test_each_video_has_its_own_boxes(run, boxes):
    for folder, x in ("a", 20), ("b", 30):
        os.mkdir(folder)
        shutil.copy("in.mkv", folder)
        Path(folder, "in.txt").write_text(f"{x} 24 40 40")
    Path("all.txt").write_text("video,x,y,w,h\nb/in.mkv,30,24,40,40\na/in,20,24,40,40")
    assert run("track", "a/in.mkv", "b/in.mkv", *boxes.split(), "-o", "{parent}.csv").status == 0
    assert_follows(saved("a.csv"))
    assert_follows(saved("b.csv"), x=30)


def test_bad_videos_do_not_stop_the_others(run):
    Path("text.mp4").write_text("no video")
    np.save("tiny.npy", FRAMES[:3, :16, :16])
    status, _, err = run(
        "track", "absent.mp4", "text.mp4", "tiny.npy", "in.mkv", *BOX, "-o", "out/"
    )
    assert status == 1
    failures = [line.split()[2] for line in err.splitlines() if line.startswith("gpuweyl: error")]
    assert failures == ["absent.mp4:", "text.mp4", "tiny.npy:"]
    assert os.listdir("out") == ["in.csv"]
    assert_follows(saved("out/in.csv"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in.mkv", "either --box"),
        ("in.mkv --box 1,2,3,4 --boxes b.csv", "either --box"),
        ("in.mkv --box 1,2,3", "not four numbers"),
        ("in.mkv --box 1,2,0,4", "is empty"),
        ("in.mkv --box 500,2,30,40 -o old.csv -f", "in.mkv: .*outside"),
        ("in.mkv --boxes absent.csv", "absent.csv: No such file"),
        ("in.mkv --boxes b.csv --start 20", "in.mkv has frames 0 to 19, not 20"),
        ("in.mkv --boxes b.csv --start 5 --stop 5", "not after --start"),
        ("in.mkv --boxes b.csv -o b.csv -f", "one of the inputs"),
        ("in.mkv --boxes b.csv --overlay in.mkv -f", "one of the inputs"),
        ("in.mkv --boxes b.csv -o old.csv", "exists already"),
        ("in.mkv --boxes b.csv -o out.mp4", "give a video to --overlay"),
        ("in.mkv --boxes b.csv --overlay out.gif", "must end in"),
        ("in.mkv --boxes b.csv -o {stem}.csv", "none of {name}"),
        ("in.mkv --boxes b.csv -o no/such/out.csv", "does not exist"),
        ("in.mkv --boxes b.csv --boxes b.csv", "once for each video"),
        ("in.mkv x.mp4 --boxes b.csv", "an output each"),
        ("in.mkv x.mp4 --boxes b.csv -o out.csv", "also the --output of in.mkv"),
        ("in.mkv IN.mp4 --boxes b.csv -o out/", "also the --output of in.mkv"),
    ],
)
def test_refusals_change_nothing(run, words, message):
    Path("b.csv").write_text("20,24,40,40")
    Path("old.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(ValueError, match=message):
        raise ValueError(run("track", *words.split()).error)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_cut_video_keeps_its_rows_and_overlay(run):
    os.truncate("in.mkv", os.path.getsize("in.mkv") * 9 // 10)
    outcome = run("track", "in.mkv", *BOX, "-o", "out.csv", "--overlay", "o.mp4")
    count = len(pictures("o.mp4"))
    assert (outcome.status, 5 < count < 20) == (1, True)
    assert f"at frame {count}; the rows of frames 0 to {count - 1} are in out.csv" in outcome.error
    assert_follows(saved("out.csv"), range(count))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interruption_keeps_rows_and_overlay(run, monkeypatch, interruptible, number):
    update, frames = gw.Tracker.update, iter(range(1, 20))

    def interrupted(tracker, frame):
        if next(frames) == 7:
            signal.raise_signal(number)
        return update(tracker, frame)

    monkeypatch.setattr(gw.Tracker, "update", interrupted)
    outcome = run("track", "in.mkv", "next.mp4", *BOX, "-o", ".", "--overlay", "{name}-seen.mp4")
    assert outcome.status == 130
    assert "at frame 7 of in.mkv; the rows of frames 0 to 6 are in in.csv" in outcome.error
    assert_follows(saved("in.csv"), range(7))
    assert len(pictures("in-seen.mp4")) == 7


def test_progress_in_a_log(run, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    assert "in.mkv: 20 of 20 frames" in run("track", "in.mkv", *BOX).err


def test_cuda_takes_the_uploading_path(run, monkeypatch):
    sent = []
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status(("Card",), "ready"))
    monkeypatch.setattr(
        streams, "uploaded", lambda frames: streams.prefetched(sent.append(f) or f for f in frames)
    )
    assert_follows(rows(run("track", "in.mkv", *BOX, "--device", "cuda", "--preset", "fast").out))
    assert [frame.shape for frame in sent] == [(96, 128)] * 20
