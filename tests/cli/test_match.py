import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import gpuweyl as gw
from gpuweyl._backend import cuda
from gpuweyl.cli import devices

EXAMPLE = Path(__file__).parents[2] / "docs" / "images"
MATCH = ("match", "scene.png", "part.png")


def texture(*shape, seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1, axes=(0, 1))
    return np.uint8(255 * (smooth - smooth.min()) / np.ptp(smooth))


SCENE = texture(60, 80, 3)
PART = SCENE[11:31, 37:61]


def save(name, pixels, mode=None):
    Image.fromarray(pixels).convert(mode).save(name)


@pytest.fixture(autouse=True)
def files(run):
    save("scene.png", SCENE)
    save("part.png", PART)


@pytest.fixture
def result(run):
    def parse(*options):
        status, out, err = run(*MATCH, "--json", *options)
        assert (status, err) == (0, "")
        return json.loads(out)

    return parse


def test_the_example(run):
    status, out, err = run("match", EXAMPLE / "scene.jpg", EXAMPLE / "part.png", "--plot", "m.png")
    assert (status, err) == (0, "")
    assert out.startswith("Found")
    assert "x = 318, y = 232  (row 232, column 318)" in out
    with Image.open("m.png") as drawn:
        assert drawn.width > 600


def test_json(result):
    found = result("--threads", 1, "--cells", 2, "--device", "cpu")
    assert (found["found"], found["x"], found["y"]) == (True, 37, 11)
    assert (found["position"], found["box"]) == ([11, 37], [37, 11, 24, 20])
    assert found["score"] == pytest.approx(1, abs=1e-3)
    assert gw.get_num_threads() == 1


def test_names_are_printed_as_they_are(run):
    os.rename("part.png", name := "[bold]Teil $1$ ä 図.png")
    assert name in run("match", "scene.png", name, "--plot", "a b.svg").out
    assert "[red]no.png: No such file" in run("match", "[red]no.png", name).error


def test_absent_part(run, result):
    save("part.png", texture(20, 24, 3, seed=1))
    assert "probably not in" in run(*MATCH, "--plot", "m.png").out
    assert result()["found"] is False
    assert result("--min-score", -5)["found"] is True
    assert "look-alike" in run(*MATCH, "--min-score", -5).out
    assert result("--all", "--plot", "m.png")["matches"] == []


def test_all(run, result):
    save("scene.png", np.tile(SCENE, (2, 2, 1)))
    places = {(match["x"], match["y"]) for match in result("--all")["matches"]}
    assert places == {(37, 11), (117, 11), (37, 71), (117, 71)}
    assert len(result("--max-matches", 3)["matches"]) == 3
    assert "at 4 places" in run(*MATCH, "--all").out


def test_angles_and_scales(run, result):
    save("part.png", np.rot90(PART))
    found = result("--angles", "-90:90:90", "--scales", "1,1.2")
    assert (found["angle"], found["scale"]) == (-90, 1)
    assert np.min(found["corners"], axis=0) == pytest.approx([10.5, 36.5], abs=0.01)
    assert "-90 degrees" in run(*MATCH, "--angles", "-90").out


@pytest.mark.parametrize(
    ("scene_mode", "part_mode"), [("RGB", "L"), ("L", "RGB"), ("RGBA", "LA"), ("RGB", "grey RGB")]
)
def test_grey_and_colour(result, scene_mode, part_mode):
    save("scene.png", SCENE, scene_mode)
    if part_mode == "grey RGB":
        Image.fromarray(PART).convert("L").convert("RGB").save("part.png")
    else:
        save("part.png", PART, part_mode)
    found = result()
    assert found["position"] == [11, 37]
    assert found["score"] > 0.97


def test_different_bit_depths(run, result):
    save("scene.png", np.asarray(Image.fromarray(SCENE).convert("L")) * np.uint16(16))
    assert result()["position"] == [11, 37]
    assert "16-bit but the part is 8-bit" in run(*MATCH, "--normalize", "mean").error


@pytest.mark.parametrize("source", ["alpha", "file", "file of ones"])
def test_masks(result, source):
    used = np.ones(PART.shape[:2], np.uint8)
    used[:, :10] = 0
    spoilt = PART * used[..., None]
    save("part.png", np.dstack([spoilt, used * 255]) if source == "alpha" else spoilt)
    save("mask.png", used * 255 if source == "file" else used)
    found = result("--plot", "m.png", *(() if source == "alpha" else ("--mask", "mask.png")))
    assert found["position"] == [11, 37]
    assert found["score"] > 0.999


def test_bad_inputs(run):
    assert "name the scene first" in run("match", "part.png", "scene.png").error
    assert "80 wide, 60 high" in run(*MATCH, "--mask", "scene.png").error
    save("black.png", 0 * PART)
    assert "every pixel" in run(*MATCH, "--mask", "black.png").error
    assert "all one colour" in run("match", "scene.png", "black.png").error
    assert "--min-score" in run(*MATCH, "--min-score", 80).error
    assert "--threads" in run(*MATCH, "--threads", 0).error
    os.truncate("part.png", 200)
    assert "part.png is cut short or damaged" in run(*MATCH).error


@pytest.mark.parametrize(
    "target", ["scene.png", "./part.png", "mask.png", "link.png", "no/m.png", ".", "m.txt", "m"]
)
def test_bad_plot_path_fails_before_the_work(run, monkeypatch, target):
    monkeypatch.delattr(gw.io, "read_picture")
    save("mask.png", PART)
    os.link("scene.png", "link.png")
    assert "--plot" in run(*MATCH, "--mask", "mask.png", "--plot", target).error


def test_plot_without_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "gpuweyl[cli]" in run(*MATCH, "--plot", "m.png").error
    assert run(*MATCH).status == 0


def test_without_cuda(run, result, monkeypatch):
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status((), "no driver"))
    monkeypatch.setattr(devices, "LARGE_JOB", 0)
    assert "no driver" in run(*MATCH, "--device", "cuda").error
    assert result()["device"] == "cpu"


def test_auto_takes_cuda_for_large_jobs_only(result, monkeypatch):
    moved = []
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status(("Card",), "ready"))
    monkeypatch.setattr(cuda, "to_device", lambda host: moved.append(host.shape) or host)
    assert (result()["device"], moved) == ("cpu", [])
    monkeypatch.setattr(devices, "LARGE_JOB", SCENE.size)
    assert (result()["device"], moved) == ("cuda", [SCENE.shape, PART.shape])
    assert result("--device", "cpu")["device"] == "cpu"
