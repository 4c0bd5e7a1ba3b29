import os
import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

import gpuweyl as gw
from gpuweyl import io
from gpuweyl.cli.inspect_files import require_clear_split
from tests.io.test_reports import rows, whole

SCENE = io.read_image(Path(__file__).parents[2] / "docs/images/scene.jpg")
SPOT = (70, 50, 8, 8)


def shot(seed, *, spot=False, colour=False):
    rng = np.random.default_rng(seed)
    pixels = SCENE[200 + seed % 3 :, 280 + seed % 4 :][:128, :160] * 0.6 + 20
    pixels += rng.normal(0, 1, pixels.shape)
    if spot:
        pixels[50:58, 70:78] = 255
    image = Image.fromarray(pixels.astype(np.uint8))
    return image if colour else image.convert("L")


@pytest.fixture
def inspect(run):
    for folder in "good", "parts":
        Path(folder).mkdir()
    for seed in range(3):
        shot(seed).save(f"good/{seed}.png")
    shot(5).save("parts/clean.png")
    shot(6, spot=True).save("parts/spot.png")
    return lambda line: run("inspect", "--report", "out", *shlex.split(line))


def statuses():
    return {Path(part["file"]).name: part["status"] for part in whole("out")["parts"]}


def test_passed(inspect):
    status, out, err = inspect("--master good/0.png parts/clean.png --threads 1 --device cpu")
    assert (status, err) == (0, "")
    assert "1 passed, 0 defective, 0 unchecked" in out
    assert whole("out")["complete"]


@pytest.mark.parametrize("masters", ["-m good", "-m 'g*/*.png'", "-m good/0.png -m good/ -m good"])
def test_defects(inspect, masters):
    assert inspect(f"{masters} parts").status == 3
    assert whole("out")["masters"] == [f"good/{seed}.png" for seed in range(3)]
    clean, spot = rows("out")
    assert (clean["status"], spot["status"], spot["polarity"]) == (
        "passed",
        "defective",
        "brighter",
    )
    assert [int(spot[key]) for key in ("x", "y", "width", "height")] == pytest.approx(SPOT, abs=4)
    assert io.read_image(f"out/{spot['picture']}").ndim == 3


def test_bad_parts_do_not_stop_the_batch(inspect):
    Path("parts/cut.png").write_bytes(Path("good/0.png").read_bytes()[:200])
    Image.new("L", (160, 128), 40).save("parts/blank.png")
    Image.new("L", (2, 2)).save("parts/dot.png")
    status, out, _ = inspect("--master good/0.png gone.png parts")
    assert status == 4
    assert "cut.png: the file is cut short or damaged" in out
    assert statuses() == {"clean.png": "passed", "spot.png": "defective"} | dict.fromkeys(
        ["gone.png", "blank.png", "cut.png", "dot.png"], "unchecked"
    )
    assert all(row["problem"] for row in rows("out") if row["status"] == "unchecked")


def test_ctrl_c_keeps_what_was_checked(inspect, monkeypatch, interruptible):
    check, seen = gw.Inspector.check, []

    def interrupted(self, test):
        seen.append(test)
        if len(seen) == 2:
            signal.raise_signal(signal.SIGINT)
        return check(self, test)

    monkeypatch.setattr(gw.Inspector, "check", interrupted)
    status, _, err = inspect("--master good/0.png parts")
    assert status == 130
    assert "out has what was checked" in err
    assert statuses() == {"clean.png": "passed", "spot.png": "unchecked"}
    assert not whole("out")["complete"]


def test_replacing(inspect):
    inspect("--master good/0.png parts")
    assert "--force" in inspect("--master good/0.png parts/clean.png").error
    assert inspect("--master good/0.png out/pictures -f").status == 2
    Path("bad.png").touch()
    assert "bad.png is empty" in inspect("--master bad.png parts -f").error
    assert len(os.listdir("out/pictures")) == 2
    assert inspect("--master good/0.png parts/clean.png --force").status == 0
    assert os.listdir("out/pictures") == ["clean.jpg"]


def test_kinds_of_picture(inspect):
    shot(5, colour=True).save("parts/colour.png")
    shot(5).convert("P").save("parts/palette.png")
    shot(5).convert("LA").save("parts/alpha.png")
    exif = Image.Exif()
    exif[274] = 6
    shot(5).transpose(Image.Transpose.ROTATE_90).save("parts/turned.png", exif=exif)
    Path("parts/spot.png").unlink()
    assert inspect("--master good/0.png parts").status == 0
    assert len(statuses()) == 5
    shot(0, colour=True).save("colour.png")
    assert inspect("--master colour.png parts -f").status == 0


def test_mask_and_transparency(inspect):
    mask = np.zeros((128, 160), np.uint8)
    mask[40:70, 60:90] = 1
    Image.fromarray(mask).save("parts/mask.png")
    shutil.copy("good/0.png", "parts/master.png")
    assert inspect("--master parts/master.png parts --ignore parts/mask.png").status == 0
    assert set(statuses()) == {"clean.png", "spot.png"}
    Image.fromarray(np.dstack([shot(0), 255 - 255 * mask])).save("holed.png")
    assert inspect("--master holed.png parts/spot.png -f").status == 0


def test_options_reach_the_check(inspect):
    shot(0, spot=True).save("same.png")
    line = "--master good/0.png same.png -f --method difference --no-align --threshold 20"
    assert inspect(line).status == 3
    assert [int(rows("out")[0][key]) for key in ("x", "y", "width", "height")] == list(SPOT)
    assert inspect(line + " --min-area 65").status == 0
    Image.fromarray(np.asarray(shot(0), np.uint16) * 257).save("same.png")
    assert "is 16-bit but the master is 8-bit" in inspect(line).out
    assert inspect("--master good/0.png parts/clean.png -f --min-coverage 1").status == 4


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("parts", 2, "--master"),
        ("-m good parts --method difference", 2, "--threshold"),
        ("-m good parts --method difference --threshold 9", 2, "single master"),
        ("-m good parts --jitter 99", 2, "--jitter"),
        ("-m good parts --threshold nan", 2, "--threshold"),
        ("-m good parts --min-coverage 80", 2, "from 0 to 1"),
        ("-m 'good/*.tif' parts", 2, "matches no picture"),
        ("-m good good", 2, "only masters"),
        ("-m good ''", 2, "empty"),
        ("-m good empty", 2, "holds no PNG"),
        ("-m good parts --report parts", 2, "inputs"),
        ("--master good/0.png good/1.png parts/spot.png", 2, "pattern in quotes"),
        ("-m good parts --ignore small.png", 1, "must be equal"),
        ("-m good parts --ignore white.png", 1, "nothing is left"),
        ("-m good -m white.png parts", 1, "white.png"),
    ],
)
def test_errors_leave_no_report(inspect, line, status, message):
    Path("empty").mkdir()
    Image.new("L", (9, 9)).save("small.png")
    Image.new("L", (160, 128), 255).save("white.png")
    outcome = inspect(line)
    assert message in outcome.error
    assert outcome.status == status
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("clear", "line"),
    [
        (False, "--master good/a.png good/b.png parts/c.png"),
        (False, "--master good/a.png good/b.png -- parts/"),
        (False, "--master good_a.png good_b.png part_a.png"),
        (False, "--master 1_temp.png 2_temp.png 1_test.png"),
        (False, "--master 01.png 02.png 11.png"),
        (False, "--master mon/good.png tue/good.png parts/a.png"),
        (False, "--master good1/ good2/ parts/"),
        (False, "parts/a.png --master x/a.png y/b.png"),
        (True, "--master 01.png 02.png"),
        (True, "--master 01.png -- 02.png 11.png"),
        (True, "02.png 11.png --master 01.png"),
        (True, "--master master.png missing.png spot.jpg"),
        (True, "--master good_1.png part_1.png part_2.png"),
        (True, "--master good/a.png parts/a.png parts/b.png"),
        (True, "--master good/1.png mon/1.png tue/1.png"),
        (True, "--master lot/a.png lot/a.png lot/b.png"),
        (True, "--master good/ mon/ tue/"),
    ],
)
def test_masters_that_a_shell_expanded(clear, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = line.split()
    names = [word for word in words if not word.startswith("--")]
    for name in names:
        Path(name.rpartition("/")[0]).mkdir(exist_ok=True)
        Path(name).touch()
    names.remove(words[words.index("--master") + 1])
    try:
        require_clear_split(words, names)
    except typer.BadParameter:
        assert not clear
    else:
        assert clear


def test_cuda_reports_the_same(inspect, cuda):
    reports = []
    for device in "cpu", "cuda":
        assert inspect(f"--master good/0.png parts -f --device {device}").status == 3
        assert whole("out")["device"] == device
        reports.append([[row[key] for key in ("status", "x", "y", "area")] for row in rows("out")])
    assert reports[0] == reports[1]
