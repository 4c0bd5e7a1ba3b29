from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuweyl import io
from gpuweyl._backend import cuda

_rng = np.random.default_rng(0)
TRUTH = np.concatenate([[0, 1, 2], _rng.integers(0, 3, 237)])
POINTS = np.array([(0, 0), (9, 1), (4, 8)])[TRUTH] + _rng.uniform(-1, 1, (240, 2))

OBJECTS = np.zeros((48, 64), np.int32)
OBJECTS[5:16, 6:19] = 1
OBJECTS[27:42, 35:58] = 2
WHITE = np.uint8(255 * (OBJECTS > 0))


@pytest.fixture
def run(run):
    rows = (f"=p{index},{x},{y}\n" for index, (x, y) in enumerate(POINTS))
    Path("in.csv").write_text("name,x,y\n" + "".join(rows))
    Image.fromarray(WHITE).save("in.png")
    return lambda *words: run("cluster", *words)


def objects_of(run, *words):
    outcome = run(*words, "-o", "out.tif", "--force")
    assert outcome.status == 0, outcome.err
    return io.read_image("out.tif")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-n 3",
        "--method delaunay",
        "--method ncut -n 3",
        "--neighbors 15 --max-ncut 0.001 --split zero",
        "--sigma 1 --threads 1",
    ],
)
def test_labels_follow_the_rows(run, options):
    status, out, err = run("in.csv", *options.split())
    assert status == 0, err
    assert out.splitlines() == ["name,label", *(f"'=p{i},{n}" for i, n in enumerate(TRUTH))]
    assert err.startswith("in.csv: 3 clusters of 240 points")


def test_npy_with_chosen_columns(run):
    np.save("in.npy", np.column_stack([np.arange(240), POINTS]))
    assert "--columns 2,3" in run("in.npy").error
    assert run("in.npy", "--columns", "2-3", "-n", 3, "-o", "out.npy")[:2] == (0, "")
    assert (np.load("out.npy") == TRUTH).all()


@pytest.mark.parametrize(
    "words",
    [
        "in.png",
        "in.csv",
        "in.csv --show graph",
        "in.csv --show knee",
        "in.csv --show cuts --method ncut",
    ],
)
def test_plots(run, words):
    assert run(*words.split(), "--plot", "plot.png").status == 0
    assert io.read_picture("plot.png").has_colour()


def test_a_picture_is_printed_as_pixels(run):
    header, *rows = run("in.png").out.splitlines()
    assert header == "x,y,label"
    assert rows == [f"{x},{y},{OBJECTS[y, x]}" for y, x in np.argwhere(OBJECTS)]


def test_binary_pictures_as_people_save_them(run):
    white = Image.fromarray(WHITE)
    ink = np.zeros((*WHITE.shape, 4), np.uint8)
    ink[..., 3] = WHITE
    pictures = {
        "ones.png": Image.fromarray(WHITE // 255),
        "bits.tif": white.convert("1"),
        "deep.png": Image.fromarray(WHITE * np.uint16(257)),
        "red.bmp": Image.fromarray(WHITE[..., None] * np.uint8([1, 0, 0])),
        "palette.gif": white.convert("P"),
        "noisy.jpg": white.convert("RGB"),
        "ink.png": Image.fromarray(ink),
    }
    for name, picture in pictures.items():
        picture.save(name, **({"quality": 40} if name.endswith("jpg") else {}))
    np.save("flags.npy", OBJECTS > 0)
    np.save("floats.npy", WHITE / 255)
    Path("unnamed").write_bytes(Path("in.png").read_bytes())
    for name in (*pictures, "flags.npy", "floats.npy", "unnamed"):
        assert (objects_of(run, name) == OBJECTS).all(), name


def test_dark_objects_need_invert(run):
    Image.fromarray(~WHITE).save("dark.png")
    assert "--invert" in run("dark.png").error
    assert (objects_of(run, "dark.png", "--invert") == OBJECTS).all()
    assert (objects_of(run, "dark.png", "--no-invert") == (OBJECTS == 0)).all()


def test_grey_pictures_need_a_threshold(run):
    dim = np.uint8([0, 60, 255])[OBJECTS]
    for grey in dim, np.uint8(dim + np.arange(64) * (OBJECTS == 0) // 2):
        Image.fromarray(grey).save("grey.png")
        assert "--threshold" in run("grey.png").error
        assert (objects_of(run, "grey.png", "--threshold", 40) == OBJECTS).all()
    assert "from 0 to 255" in run("grey.png", "--threshold", 300).error


def test_picture_options_reach_the_method(run):
    assert objects_of(run, "in.png", "--max-gap", 30).max() == 1
    assert (objects_of(run, "in.png", "--method", "delaunay") == OBJECTS).all()
    assert objects_of(run, "in.png", "--sigma", 2, "--max-ncut", 0.3).max() > 2
    Image.fromarray(0 * WHITE).save("blank.png")
    assert run("blank.png")[:2] == (0, "x,y,label\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in.csv --method snn -n 3", "--clusters: it is for --method chameleon or ncut"),
        ("in.csv --method chameleon", "give --clusters"),
        ("in.csv -n 3 --max-ncut 0.1", "no effect with --clusters"),
        ("in.csv -n 3 --max-ratio 2", "--max-ratio"),
        ("in.csv -n 601", "more than the 240 points"),
        ("in.csv --sigma 1 --neighbors 5", "no effect with --sigma"),
        ("in.csv --sigma nan", "--sigma is nan"),
        ("in.csv --invert", "no effect on points"),
        ("in.csv --max-gap 3", "no effect on points"),
        ("in.csv --columns x,z", "no column 'z'"),
        ("in.csv --show knee", "give --plot"),
        ("in.csv --show cuts -n 3 --plot p.png", "no tree"),
        ("in.csv --show knee -n 3 --plot p.png", "--method delaunay"),
        ("in.csv -o out.png", ".csv, .tsv or .npy"),
        ("in.csv -o in.csv --force", "one of the inputs"),
        ("in.csv --plot in.png", "--force"),
        ("in.png -n 2", "no effect on a picture"),
        ("in.png --columns 1,2", "no effect on a picture"),
        ("in.png --method snn", "not for a picture"),
        ("in.png --max-ncut 0.1 --method delaunay", "for --method ncut"),
        ("in.png --sigma 2 --max-gap 3", "no effect with --sigma"),
        ("in.png --plot in.png --force", "one of the inputs"),
        ("in.png -o in.csv", "--force"),
        ("in.png -o out.jpg", "cannot hold"),
        ("in.png -o out.png --plot out.png", "also the --output"),
        ("missing.csv", "No such file"),
    ],
)
def test_refusals_write_nothing(run, words, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(*words.split()).error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_without_cuda(run, monkeypatch):
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status((), "no driver"))
    assert "no driver" in run("in.csv", "--device", "cuda").error


@pytest.mark.parametrize("words", ["in.csv -n 3", "in.png"])
@pytest.mark.usefixtures("cuda")
def test_cuda_gives_the_same(run, monkeypatch, words):
    moved, to_device = [], cuda.to_device
    monkeypatch.setattr(cuda, "to_device", lambda host: moved.append(host.shape) or to_device(host))
    assert run(*words.split()) == run(*words.split(), "--device", "cuda")
    assert moved == [WHITE.shape if words == "in.png" else POINTS.shape]


def test_the_graph_of_many_dimensions_is_of_neighbours(run):
    np.save("wide.npy", np.hstack([POINTS, _rng.random((240, 8)) / 9]))
    status, out, err = run("wide.npy", "--show", "graph", "--plot", "plot.png")
    assert (status, "by ncut" in err) == (0, True)
    assert out.split()[1:] == list(map(str, TRUTH))
