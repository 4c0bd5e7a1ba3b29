"""Files as people have them give what clean ones give, in every command."""

import os
import shlex
import struct
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from gpuweyl import approximation, io
from gpuweyl.io import _lossless

SCENE = skimage.data.camera()
DRIFT = np.array([[0, 0], [2, -1], [3, 4], [-2, 5], [-4, 1]])
FRAMES = np.stack([SCENE[100 + y : 164 + y, 200 + x : 280 + x] for y, x in DRIFT])
BOX = "--box", "20,14,32,32"


def save_pages(path, frames, **options):
    with tifffile.TiffWriter(path) as tiff:
        for frame in frames:
            tiff.write(frame, metadata=None, **options)


def with_palettes(path, frames):
    """Each page has the greys in another order."""
    with tifffile.TiffWriter(path) as tiff:
        for seed, frame in enumerate(frames):
            greys = np.random.default_rng(seed).permutation(256).astype(np.uint16)
            indices = np.argsort(greys).astype(np.uint8)[frame]
            tiff.write(indices, colormap=np.stack([greys * 257] * 3), metadata=None)


FORMS = {
    "palette": with_palettes,
    "min-is-white": lambda path, frames: save_pages(path, ~frames, photometric="miniswhite"),
    "turned": lambda path, frames: save_pages(
        path, np.rot90(frames, 1, (1, 2)), extratags=[(274, "H", 1, 6, False)]
    ),
}


def shifts(run, *words):
    outcome = run("register", *words, "--shifts", "s.csv", "-f")
    assert outcome.status == 0, outcome.err
    return io.read_transforms("s.csv").shift


@pytest.mark.parametrize("form", FORMS)
def test_tiff_frames_are_taken_as_they_are_shown(run, form):
    FORMS[form]("odd.tif", FRAMES)
    FORMS[form]("first.tif", FRAMES[:1])
    np.save("clean.npy", FRAMES)
    assert run("track", "odd.tif", *BOX).out == run("track", "clean.npy", *BOX).out != ""
    assert_allclose(shifts(run, "clean.npy", "--reference", "first.tif"), DRIFT, atol=0.1)
    assert_allclose(shifts(run, "odd.tif", "--reference", 0, "-o", "a.tif"), DRIFT, atol=0.1)
    run("register", "clean.npy", "--reference", 0, "-o", "b.tif")
    with io.read_frames("a.tif") as written:
        assert_array_equal(written, tifffile.imread("b.tif"), strict=True)


def test_alpha_in_a_stack_is_moved_but_not_followed(run):
    still = np.broadcast_to(np.uint8(255) * (SCENE[300:364, 200:280] > 99), FRAMES.shape)
    faint = FRAMES // 4
    both = np.stack([faint, still], -1)
    save_pages("alpha.tif", both, photometric="minisblack", extrasamples=["unassalpha"])
    np.save("clean.npy", faint)
    assert_allclose(shifts(run, "alpha.tif", "--reference", 0, "-o", "out.npy"), DRIFT, atol=0.1)
    assert np.load("out.npy").shape == both.shape
    assert run("track", "alpha.tif", *BOX).out == run("track", "clean.npy", *BOX).out


def test_four_frames_that_were_saved_as_colour_and_alpha(run):
    tifffile.imwrite("four.tif", FRAMES[:4], photometric="rgb", planarconfig="separate")
    assert "--axes" in run("register", "four.tif", "-o", "out.tif").error
    assert_allclose(shifts(run, "four.tif", "--axes", "TYX", "--reference", 0), DRIFT[:4], atol=0.1)


@pytest.mark.parametrize("name", ["cut.png", "cut.tif"])
def test_what_is_transparent_in_a_reference_is_left_out(run, name):
    np.save("frames.npy", frames := FRAMES * np.uint16(200))
    opaque = np.broadcast_to(np.arange(80) < 34, (64, 80))
    _lossless.save(Path(name), np.where(opaque, frames[0], frames[2]), opaque)
    assert_allclose(shifts(run, "frames.npy", "--reference", name), DRIFT, atol=0.1)


@pytest.mark.parametrize("options", [{"metadata": None}, {"imagej": True}, {"ome": True}])
def test_pages_are_bands_for_segment(run, options):
    planes = FRAMES[:, ::4, ::4] * np.uint16(9)
    tifffile.imwrite("bands.tif", planes, **{"metadata": {"axes": "CYX"}, **options})
    assert run("segment", "bands.tif", "-n", 3, "--labels", "out.npy").status == 0
    expected = approximation.hierarchical(np.dstack(planes), channel_axis=-1).labels(3)
    assert_array_equal(np.load("out.npy"), expected + 1)
    tifffile.imwrite("film.tif", planes, imagej=True, metadata={"axes": "TYX"})
    assert "holds 5 pictures" in run("segment", "film.tif").error


def test_awkward_names(run):
    os.mkdir(folder := "-lot [2] größe 図")
    os.chdir(folder)
    Image.fromarray(SCENE[80:240, 180:340]).save("-a [1] ä.png")
    Image.fromarray(np.uint8(255) * np.eye(9, dtype=np.uint8)).save("=dots.png")
    tifffile.imwrite("-b %d @1.tif", FRAMES)
    Path("-c ß.csv").write_text("20,14,32,32")
    assert "write ./-a [1] ä.png" in run("segment", "-a [1] ä.png").error
    for line in (
        "segment -n 2 -o '-o [1].png' -- '-a [1] ä.png'",
        "cluster =dots.png -o -o.csv",
        "register './-b %d @1.tif' -o '-o %d.mkv' --shifts '-s é.csv'",
        "track './-o %d.mkv' --boxes '-c ß.csv' -o '-t [].csv' --overlay 'a:b %d.mp4'",
        f"inspect -m '../{folder}/-a*.png' --report '-r ü' './-a [1] ä.png'",
    ):
        outcome = run(*shlex.split(line))
        assert outcome.status == 0, outcome.err
    written = {"-o [1].png", "-o.csv", "-o %d.mkv", "-s é.csv", "-t [].csv", "a:b %d.mp4", "-r ü"}
    assert written <= set(os.listdir())


def absurd_npy(*shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    with open("big.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    return "big.npy"


def absurd_tiff(tags=(), old="", new="", **options):
    tifffile.imwrite("big.tif", FRAMES, **options)
    with tifffile.TiffFile("big.tif", mode="r+b") as tiff:
        page = tiff.pages.first
        for name, value in (dict(tags) or {270: page.description.replace(old, new)}).items():
            page.tags[name].overwrite(value)
    return "big.tif"


def absurd_gif():
    Image.fromarray(FRAMES[0]).save("big.gif")
    with open("big.gif", "r+b") as file:
        file.seek(6)
        file.write(struct.pack("<HH", 65535, 65535))
    return "big.gif"


@pytest.mark.parametrize(
    "make",
    [
        lambda: absurd_npy(10**6, 10**6),
        lambda: absurd_npy(2, 10**30, 10**6),
        lambda: absurd_tiff({"TileWidth": 2**20, "TileLength": 2**20}, tile=(16, 16)),
        lambda: absurd_tiff(old='SizeC="5"', new='SizeC="20000000000000"', ome=True),
        lambda: absurd_tiff(old='SizeX="80"', new='SizeX="2000000000000000"', ome=True),
        absurd_gif,
    ],
)
def test_absurd_sizes_are_refused_by_a_limit(run, make):
    name = make()
    for words in ("segment",), ("register", "-o", "out.npy"), ("track", *BOX):
        error = run(*words, name).error
        assert name in error
        assert "limit" in error


def test_sizes_within_the_limit_must_be_in_the_file(run):
    assert "big.npy is cut short" in run("cluster", absurd_npy(10**8, 2)).error


def test_absurd_size_in_saved_transforms(run):
    np.save("in.npy", FRAMES[:1])
    Path("s.csv").write_text(
        "frame,shift_y,shift_x,frames,height,width,reference_height,reference_width\n"
        "0,0,0,1,64,80,900000,900000\n"
    )
    assert "line 2 declares more" in run("register", "in.npy", "--apply", "s.csv", "-o", "o").error
