"""Every command line in the manual runs as typed, and writes what it names."""

import glob
import itertools
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from gpuweyl import io
from tests.io.videos import save

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(r"(?:^\$ |&& )gpuweyl (.*)\n((?:[^$`].*\n)*)", re.MULTILINE)
OUTPUTS = {"-o", "--plot", "--shifts", "--labels", "--overlay", "--report"}
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if COMMAND.search(p.read_text("utf-8"))
]
SCENE = io.read_image(ROOT / "docs/images/scene.jpg")
GREY = np.asarray(Image.fromarray(SCENE).convert("L"))


def for_match():
    shutil.copytree(ROOT / "docs/images", "docs/images")


def for_segment():
    shutil.copy(ROOT / "docs/images/scene.jpg", ".")


def for_cluster():
    points = np.random.default_rng(0).normal(np.repeat([0, 9, 18], 80), 1)
    np.savetxt("cells.csv", points.reshape(-1, 2), delimiter=",", header="x,y", comments="")
    Image.fromarray(np.eye(40, dtype=bool)).save("scratches.png")


def for_register():
    frames = np.stack([GREY[100 + 3 * i : 228 + 3 * i, 250:378] for i in range(5)])
    tifffile.imwrite("cell.tif", frames)
    tifffile.imwrite("labels.tif", frames // 64)


def for_track():
    Path("night").mkdir()
    save(Path("street.mp4"), np.stack([SCENE[:240, i : 320 + i] for i in range(3)]))
    shutil.copy("street.mp4", "night/a.mp4")
    Path("night/a.txt").write_text("80,96,40,32\n")


def for_inspect():
    good = GREY[100:260, 250:410]
    spotted = good.copy()
    spotted[40:46, 40:46] ^= 128
    spotted[100:106, 90:96] ^= 128
    for folder in "good", "parts":
        Path(folder).mkdir()
    for name in *(f"good/{letter}" for letter in "abcde"), "parts/0001", "001", "002":
        Image.fromarray(good).save(f"{name}.png")
    for name in "parts/0002", "003":
        Image.fromarray(spotted).save(f"{name}.png")
    Path("parts/0003.png").touch()


def as_a_shell_would(line):
    for word in shlex.split(line, posix=False):
        yield from [word[1:-1]] if word[0] in "'\"" else sorted(glob.glob(word)) or [word]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_command_lines(run, page):
    examples = COMMAND.findall(page.read_text("utf-8"))
    globals()[f"for_{examples[0][0].split()[0]}"]()
    for line, shown in examples:
        words = list(as_a_shell_would(line))
        status, out, err = run(*words)
        assert "error" not in err, line
        assert status == 0 or words[0] == "inspect", line  # whose status is its verdict
        # The manual's own figures are from other files, unless it names the bundled photograph.
        digits = "(?!)" if "scene.jpg" in line or words[0] == "inspect" else r"-?[\d.]+"
        assert re.sub(digits, "", shown) in re.sub(digits, "", out)
        for option, path in itertools.pairwise(words):
            assert option not in OUTPUTS or Path(path).exists(), line
        shutil.rmtree("out", ignore_errors=True)  # several examples name this report
