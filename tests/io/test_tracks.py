import errno
from io import FileIO
from pathlib import Path

import numpy as np
import pytest

from gpuweyl import Tracks, io

TRACKS = Tracks(
    ids=np.arange(3),
    boxes=np.float32([[-0.001, 2.5, 30, 40.126], [5, 6, 7, 8], [-50, 6, 7, 8]]),
    confidence=np.float32([0.98765, 0.1, 0]),
    status=np.uint8([0, 1, 2]),
)


def written(folder, **options):
    with io.write_tracks(folder / "out.csv", **options) as write:
        write(4, TRACKS)
        return (folder / "out.csv").read_text("utf-8").splitlines()  # before the file is closed


def test_csv(tmp_path):
    assert written(tmp_path) == [
        "frame,id,x,y,width,height,confidence,status",
        "4,0,0.00,2.50,30.00,40.13,0.988,tracked",
        "4,1,5.00,6.00,7.00,8.00,0.100,lost",
        "4,2,-50.00,6.00,7.00,8.00,0.000,out_of_frame",
    ]


@pytest.mark.parametrize(("ids", "first"), [(None, 1), ([7, 1, 2], 7), ([7, 0, 2], 8)])
def test_mot_counts_from_one_and_has_only_tracked_targets(tmp_path, ids, first):
    expected = f"5,{first},1.00,3.50,30.00,40.13,0.988,-1,-1,-1"
    assert written(tmp_path, format="mot", ids=ids) == [expected]


def test_names_stay_text_and_are_read_back(tmp_path):
    names = ["=1+1", 'é, "100%s"', ""]
    assert written(tmp_path, ids=[5, 3, 9], names=names)[1].endswith(",tracked,'=1+1")
    again = io.read_boxes(tmp_path / "out.csv", frame=4)
    assert (again.ids, again.names) == ([5, 3, 9], names)


def test_a_full_disk_leaves_whole_frames(tmp_path, monkeypatch):
    class Small(FileIO):
        def write(self, data):
            if self.tell() >= 200:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: 200 - self.tell()])

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, *_, **__: Small(path, "w"))
        with io.write_tracks(tmp_path / "out.csv") as write:
            write(0, TRACKS)
            with pytest.raises(OSError, match="No space left on device at frame 1"):
                write(1, TRACKS)
    assert (tmp_path / "out.csv").read_text().endswith("out_of_frame\n")


def test_a_formula_behind_white_space_stays_text(tmp_path):
    assert written(tmp_path, names=["\t=1+1", " @a", "b"])[1].endswith(",'\t=1+1")
