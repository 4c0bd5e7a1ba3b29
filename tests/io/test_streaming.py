import av
import numpy as np
import pytest

from gpuweyl import io
from gpuweyl.io import _video_decoder
from tests.io.videos import panning, save

FRAMES = panning(60, 48, 64)
REORDERED = {"x264-params": "b-adapt=0:bframes=3:scenecut=0"}


@pytest.fixture
def decoded(monkeypatch):
    """The time of every frame that is decoded."""
    stamps, intact = [], _video_decoder._intact

    def counting(frames):
        stamps.extend(frame.pts for frame in frames)
        return intact(frames)

    monkeypatch.setattr(_video_decoder, "_intact", counting)
    return stamps


def test_iterating_decodes_a_video_once(tmp_path, decoded):
    with io.read_frames(save(tmp_path / "in.mp4", FRAMES)) as frames:
        assert frames.likely_count == 60
        assert "(60, 48, 64, 3)" in repr(frames)
        assert len(decoded) == 1
        streamed = np.stack(list(iter(frames)))
        assert len(decoded) == 61
        np.testing.assert_array_equal(streamed, frames[:])


def assert_starts_exactly(path, starts):
    with io.read_frames(path) as frames:
        every = frames[:]
        for start in starts:
            found = list(frames.stream(start, start + 3))
            assert [frame.number for frame in found] == list(range(len(every))[start : start + 3])
            np.testing.assert_array_equal([f.pixels() for f in found], every[start : start + 3])
        with pytest.raises(ValueError, match=f"has frames 0 to {len(every) - 1}, not {len(every)}"):
            next(frames.stream(len(every)))


@pytest.mark.parametrize(
    ("name", "codec", "options", "seeks"),
    [
        ("in.mp4", "libx264", REORDERED, True),
        ("open.mp4", "libx264", {"x264-params": "b-adapt=0:open-gop=1:scenecut=0"}, True),
        ("trimmed.mp4", "libx264", {"stamps": range(-4, 56)}, True),
        ("uneven.mkv", "libx264", {"stamps": [i + i // 7 * 3 for i in range(60)]}, True),
        ("in.webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}, True),
        ("in.ts", "libx264", {}, False),
        ("in.h264", "libx264", {}, False),
        ("in.avi", "mpeg4", {"bf": "2"}, False),
    ],
)
def test_every_start_is_exact(tmp_path, decoded, name, codec, options, seeks):
    path = save(tmp_path / name, FRAMES, codec, **options)
    assert_starts_exactly(path, (0, 5, 38, 39, 40, 41, 55))
    with io.read_frames(path) as frames:
        decoded.clear()
        next(frames.stream(52))
    assert (len(decoded) < 30) == seeks


def test_a_recording_that_begins_between_key_frames(tmp_path):
    whole = save(tmp_path / "whole.mkv", FRAMES, **REORDERED)
    with av.open(str(whole)) as source, av.open(str(tmp_path / "in.mkv"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][5:]:
            packet.stream = stream
            target.mux(packet)
    assert_starts_exactly(tmp_path / "in.mkv", (35, 44))


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(
    ("name", "muxer"), [("in.mkv", None), ("in.mp4", {"movflags": "faststart"})]
)
def test_a_cut_video_gives_only_true_frames(tmp_path, threads, name, muxer, count):
    path = save(tmp_path / name, FRAMES, muxer=muxer, crf="8", **REORDERED)
    with io.read_frames(path) as frames:
        every, data = frames[:], path.read_bytes()
    threads(count)
    for part in np.linspace(0.5, 0.9, 9):
        path.write_bytes(data[: int(part * len(data))])
        found = []
        with io.read_frames(path) as frames, pytest.raises(ValueError, match="cut short") as error:
            found.extend(frames.stream())
        assert str(error.value) == f"{path} is cut short or damaged at frame {len(found)}"
        assert len(found) > 10
        np.testing.assert_array_equal([frame.pixels() for frame in found], every[: len(found)])


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("place", [20, -3, -2, -1])
def test_a_spoilt_packet_is_noticed(tmp_path, threads, place, count):
    path = save(tmp_path / "in.mp4", FRAMES[:30], **REORDERED)
    with io.read_frames(path) as frames, av.open(str(path)) as container:
        every, starts = frames[:], [packet.pos for packet in container.demux() if packet.size]
    with path.open("r+b") as file:
        file.seek(starts[place])
        file.write(b"\x7f" * 4)
    threads(count)
    found = []
    with io.read_frames(path) as frames, pytest.raises(ValueError, match="damaged at frame"):
        found.extend(iter(frames))
    np.testing.assert_array_equal(found, every[: len(found)])


@pytest.mark.parametrize("turn", [0, 90, 180, -90])
@pytest.mark.parametrize("form", ["yuv420p", "yuv420p10le"])
def test_luma_and_colour_are_upright(tmp_path, turn, form):
    upright = panning(2, 44, 70)
    stored = np.rot90(upright, -turn // 90, (1, 2))
    with io.read_frames(save(tmp_path / "in.mp4", stored, turn=turn, form=form, crf="5")) as frames:
        frame = next(frames.stream(1))
    deep = form != "yuv420p"
    assert abs(frame.pixels() / (257 if deep else 1) - upright[1]).mean() < 4
    luma = 16 + upright[1] @ [0.299, 0.587, 0.114] * 219 / 255
    assert abs(frame.luma() / (4 if deep else 1) - luma).mean() < 2


def test_other_stacks_stream_too(tmp_path):
    np.save(tmp_path / "in.npy", FRAMES)
    with io.read_frames(tmp_path / "in.npy") as frames:
        found = list(frames.stream(57, 99))
        assert [(frame.number, frame.time * 25) for frame in found] == [
            (n, n) for n in (57, 58, 59)
        ]
        np.testing.assert_array_equal([frame.luma() for frame in found], FRAMES[57:])
        with pytest.raises(ValueError, match="0 <= start < stop"):
            frames.stream(3, 3)
    assert_starts_exactly(tmp_path / "in.npy", (0, 58))


def test_an_oversized_y4m_names_the_limit(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W40000 H40000 F25:1 C420jpeg\nFRAME\n")
    with pytest.raises(ValueError, match="over the limit for video"):
        io.read_frames(tmp_path / "a.y4m")
