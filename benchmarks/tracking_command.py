"""`gpuweyl track` from a 1080p H.264 file to rows, in a fresh process."""

import importlib.util
import re
import tempfile
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from benchmarks import fresh
from benchmarks.pictures import LARGE, patch

TARGETS, SIDE, REACH, RATE = 200, 48, 20, 30
LOOP = 60  # frames after which the motion repeats, so that only so many need encoding
PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "immunohistochemistry")


def offsets(count):
    """Where the camera's corner is in the scene, as (x, y). It moves up to 4 pixels a frame."""
    angles = 2 * np.pi * np.arange(count) / LOOP
    return np.rint(REACH * (1 + np.stack([np.sin(angles), np.sin(2 * angles)], 1))).astype(int)


def write_loop(path):
    """A noisy mosaic under a swaying camera, at 8 Mbit/s. Returns boxes on its first frame."""
    import av

    rng, (height, width) = np.random.default_rng(0), LARGE
    tile = (width + 2 * REACH) // 4, (height + 2 * REACH) // 2
    tiles = [cv2.resize(getattr(skimage.data, name)(), tile) for name in PHOTOGRAPHS]
    scene = np.vstack([np.hstack(tiles), np.hstack(tiles[::-1])[:, ::-1]])
    noise = rng.integers(0, 6, (7, height, width, 1), np.uint8).repeat(3, -1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", RATE, {"preset": "veryfast"}, width=width, height=height, bit_rate=8_000_000
        )
        for index, (x, y) in enumerate(offsets(LOOP)):
            pixels = cv2.add(scene[y : y + height, x : x + width], noise[index % len(noise)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    inner = scene[2 * REACH : height, 2 * REACH : width, 1]  # always in sight
    places = [patch(inner, SIDE, rng, least_deviation=15)[1] for _ in range(TARGETS)]
    return np.array([(x + REACH, y + REACH, SIDE, SIDE) for y, x in places])


def repeat(loop, path, times):
    import av

    with av.open(str(path), "w") as target:
        for turn in range(times):
            with av.open(str(loop)) as source:
                if not turn:
                    stream = target.add_stream_from_template(source.streams.video[0])
                for packet in source.demux():
                    if packet.size:
                        shift = round(turn * LOOP / RATE / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        target.mux(packet)


def run(bench):
    if not importlib.util.find_spec("av"):
        print("Skipped: it needs av.")
        return
    speed = "Frames/s after start-up"
    bench.row("Work", "Time, s", "Processor time, s", speed, "Peak memory, MB", "Within 3 px")
    bench.row(*["---"] * 6)
    turns = 1 if bench.quick else 10
    with tempfile.TemporaryDirectory() as folder:
        loop, video, table, output, overlay = (
            Path(folder, name) for name in ("loop.mp4", "in.mp4", "in.csv", "out.csv", "out.mp4")
        )
        boxes = write_loop(loop)
        np.savetxt(table, boxes, "%d", ",")
        repeat(loop, video, turns)
        command = "track", video, "--boxes", table, "-o", output, "--force"
        for label, words, count in (
            ("fast", ["--preset", "fast"], turns * LOOP),
            (
                "fast, with an overlay",
                ["--preset", "fast", "--overlay", overlay],
                turns * LOOP // 5,
            ),
            ("accurate", ["--preset", "accurate"], turns * LOOP // 10),
        ):
            for frames in 3, count:  # the first run fills the compiler's cache
                done = fresh.gpuweyl(bench, *command, *words, "--stop", frames)
            found = np.loadtxt(output, delimiter=",", skiprows=1, usecols=range(2, 6))
            centres = (found[:, :2] + found[:, 2:] / 2).reshape(count, TARGETS, 2)
            truth = boxes[:, :2] + SIDE / 2 + REACH - offsets(count)[:, None]
            near = (np.linalg.norm(centres - truth, axis=-1) <= 3).mean()
            rate = float(re.search(r"([\d,.]+) frames/s\n  in", done.remarks)[1].replace(",", ""))
            work = f"{TARGETS} targets, {count:,} frames of 1080p H.264, {label}"
            bench.row(work, *done.figures(rate), f"{near:.1%}")
