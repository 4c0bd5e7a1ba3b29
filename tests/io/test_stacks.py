import errno
import os
import shutil
import sys
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from gpuweyl import io


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 4096, shape).astype(dtype)


def read(path, **options):
    with io.read_frames(path, **options) as frames:
        return frames[:]


def copy(source, target, axes=None, **options):
    with (
        io.read_frames(source, axes=axes) as frames,
        io.write_frames(target, frames, **options) as write,
    ):
        for chunk in frames.chunks(2):
            write(chunk)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def save_pages(path, frames, **options):
    with tifffile.TiffWriter(path) as tiff:
        for frame in frames:
            tiff.write(frame, **options)


def save_video(path, frames, codec, stamps=None, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "gray" if codec in ("ffv1", "gif") else "yuv420p"
        for pixels, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "gray")
            frame.pts, frame.time_base = stamp, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


LENGTHS = {"T": 5, "Z": 6, "C": 2, "Y": 12, "X": 14, "S": 3}


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("flavour", "axes", "order"),
    [
        ("imagej", "TYX", "TYX"),
        ("imagej", "ZYX", "ZYX"),
        ("imagej", "TCYX", "TYXC"),
        ("imagej", "ZCYX", "ZYXC"),
        ("imagej", "TZCYX", "TZYXC"),
        ("imagej", "TYXS", "TYXS"),
        ("ome", "TCYX", "TYXC"),
        ("ome", "CTYX", "TYXC"),
        ("ome", "ZTYX", "TZYX"),
        ("ome", "TSYX", "TYXS"),
        ("bigtiff", "TZYX", "TZYX"),
        ("bigtiff", "TYXS", "TYXS"),
    ],
)
def test_tiff_keeps_axes_and_resolution(flavour, axes, order, compression):
    data = noise(*map(LENGTHS.get, axes), dtype=np.uint8 if "S" in axes else np.uint16)
    extra = {"PhysicalSizeX": 0.25} if flavour == "ome" else {"spacing": 1.5, "unit": "um"}
    tifffile.imwrite(
        "in.tif",
        data,
        photometric="rgb" if "S" in axes else "minisblack",
        planarconfig="separate" if "SY" in axes else None,
        compression=compression,
        byteorder=">",
        resolution=((7, 3), (5, 2)),
        resolutionunit="centimeter",
        metadata={"axes": axes, **extra},
        **{flavour: True},
    )
    np.testing.assert_array_equal(read("in.tif"), np.einsum(f"{axes}->{order}", data), strict=True)
    copy("in.tif", "out.tif")
    with tifffile.TiffFile("in.tif") as old, tifffile.TiffFile("out.tif") as new:
        np.testing.assert_array_equal(new.asarray(), data, strict=True)
        assert (new.series[0].axes, new.series[0].kind) == (axes, old.series[0].kind)
        assert new.pages[0].tags["XResolution"].value == (7, 3)
        assert new.pages[0].resolutionunit == old.pages[0].resolutionunit
        assert (new.is_bigtiff, new.imagej_metadata) == (old.is_bigtiff, old.imagej_metadata)
        assert new.shaped_metadata == old.shaped_metadata
        assert flavour != "ome" or 'PhysicalSizeX="0.25"' in new.ome_metadata


def test_channels_are_never_frames():
    tifffile.imwrite("in.tif", noise(5, 12, 14), imagej=True, metadata={"axes": "CYX"})
    assert read("in.tif").shape == (1, 12, 14, 5)
    assert read("in.tif", axes="tyx").shape == (5, 12, 14)


def test_imagej_lookup_table_and_labels():
    data, colours = noise(5, 12, 14, dtype=np.uint8), noise(3, 256)
    labels = {"axes": "TYX", "Labels": list("abcdé")}
    tifffile.imwrite("in.tif", data, imagej=True, colormap=colours, metadata=labels)
    copy("in.tif", "out.tif")
    with tifffile.TiffFile("out.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), data)
        np.testing.assert_array_equal(tiff.pages[0].colormap, colours)
        assert tiff.imagej_metadata["Labels"] == labels["Labels"]


@pytest.mark.parametrize("imagej", [False, True])
def test_beyond_classic_tiff(monkeypatch, imagej):
    monkeypatch.setattr("gpuweyl.io._tiff_writer._CLASSIC_BYTES", 100)
    tifffile.imwrite("in.tif", data := noise(5, 12, 14), imagej=imagej, metadata={"axes": "TYX"})
    copy("in.tif", "out.tif")
    np.testing.assert_array_equal(read("out.tif"), data)
    with tifffile.TiffFile("out.tif") as tiff:
        assert (tiff.is_bigtiff, len(tiff.pages)) == ((False, 1) if imagej else (True, 5))


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"compression": "lzw"}])
@pytest.mark.parametrize("shape", [(10, 12, 14), (2, 5, 12, 14)])
def test_appended_pages(options, shape):
    save_pages("in.tif", data := noise(*shape), **options)
    copy("in.tif", "out.tif")
    np.testing.assert_array_equal(read("out.tif"), data.reshape(10, 12, 14))


def test_ome_in_several_files():
    data = noise(2, 5, 12, 14)
    places = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="5">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"'
            ' xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
            '<Image ID="Image:0"><Pixels DimensionOrder="XYTCZ" Type="uint16" SizeX="14" SizeY="12"'
            f' SizeT="5" SizeC="2" SizeZ="1">{places}</Pixels></Image></OME>'
        )
        tifffile.imwrite(f"{c}.ome.tif", data[c], description=xml, metadata=None)
    copy("0.ome.tif", "out.tif")
    with pytest.raises(ValueError, match="the input"):
        copy("0.ome.tif", "1.ome.tif", overwrite=True)
    os.remove("1.ome.tif")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), data)
    with pytest.raises(ValueError, match=r"0\.ome\.tif lacks frame 0"):
        read("0.ome.tif")


def test_twelve_bits_stay_in_range():
    data = noise(5, 12, 14)
    with av.open("in.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=14, height=12, pix_fmt="gray12le")
        for frame in [*(av.VideoFrame.from_ndarray(x, "gray12le") for x in data), None]:
            container.mux(stream.encode(frame))
    with io.read_frames("in.mkv") as frames, io.write_frames("out.mkv", frames) as write:
        write(frames[:] + 1000)
    np.testing.assert_array_equal(read("out.mkv"), np.minimum(data + 1000, 4095))


@pytest.mark.parametrize(
    "options",
    [{}, {"imagej": True}, {"ome": True}, {"metadata": None}, {"compression": "zlib"}, "pages"],
)
def test_every_cut_of_a_tiff_is_noticed(tmp_path, options):
    path, data = tmp_path / "in.tif", noise(6, 32, 32)
    if options == "pages":
        save_pages(path, data, metadata=None)
    else:
        tifffile.imwrite(path, data, **{"metadata": {"axes": "TYX"}, **options})
    whole = path.read_bytes()
    with tifffile.TiffFile(path) as tiff:
        in_frame_3 = tiff.pages[3].dataoffsets[0] + 100
    for size in range(4, len(whole) - 40, 97):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"in\.tif is cut short"):
            read(path)
    path.write_bytes(whole[:in_frame_3])
    with pytest.raises(ValueError, match=r"in\.tif is cut short or damaged at frame 3"):
        read(path)


def test_page_of_another_size():
    save_pages("in.tif", [*noise(3, 12, 14), noise(12, 15), noise(12, 14)])
    with pytest.raises(ValueError, match=r"in\.tif changes at frame 3, which is 15 wide"):
        read("in.tif")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("shape", "axes", "moved"),
    [
        ((5, 12, 14), None, "tyx->tyx"),
        ((5, 12, 14, 3), None, "tyxs->tyxs"),
        ((12, 14, 5), "YXT", "yxt->tyx"),
        ((2, 5, 12, 14), "CTYX", "ctyx->tyxc"),
        ((5, 6, 12, 14), "TZYX", "tzyx->tzyx"),
    ],
)
@pytest.mark.parametrize("target", ["out.npy", "out.tif", "out.ome.tif"])
def test_npy(shape, axes, moved, order, target):
    np.save("in.npy", np.asarray(data := noise(*shape, dtype=">f4"), order=order))
    np.testing.assert_array_equal(read("in.npy", axes=axes), np.einsum(moved, data))
    copy("in.npy", target, axes)
    kept = axes if target == "out.npy" and axes != "YXT" else None
    np.testing.assert_array_equal(read(target, axes=kept), np.einsum(moved, data))


def test_bad_npy(tmp_path):
    np.save("in.npy", noise(5, 2, 12, 14))
    with pytest.raises(ValueError, match="does not say which axis is time"):
        read("in.npy")
    with pytest.raises(ValueError, match="give 4 different letters"):
        read("in.npy", axes="TYX")
    cut(tmp_path / "in.npy", -700)
    with pytest.raises(ValueError, match=r"in\.npy is cut short or damaged at frame 3"):
        read("in.npy", axes="TCYX")
    np.save("in.npy", np.full((2, 9, 9), None))
    with pytest.raises(ValueError, match="dtype object"):
        read("in.npy")


def test_folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    names, data = ["f1.png", "F2.PNG", "f10.tif", "f011.png"], noise(4, 12, 14)
    for name, frame in zip(names, data, strict=True):
        Image.fromarray(frame).save(folder / name)
    for clutter in ("notes.txt", "._f1.png"):
        (folder / clutter).write_text("x")
    copy("in", "out")
    with io.read_frames("out") as frames:
        assert frames.names == names
        np.testing.assert_array_equal(list(frames), data)
    Image.fromarray(noise(12, 15)).save(folder / "f3.png")
    with pytest.raises(ValueError, match=r"f3\.png \(frame 2\) is 15 wide"):
        read("in")
    cut(folder / "f3.png", 200)
    with pytest.raises(ValueError, match=r"frame 2: in.f3\.png is cut short"):
        read("in")


def test_folder_of_pieces_of_a_recording():
    os.mkdir("in")
    data = noise(12, 12, 14)
    for number, piece in zip((8, 9, 10), np.split(data, [6, 11]), strict=True):
        save_pages(f"in/{number}.tif", piece, metadata=None, resolution=(3, 3))
    copy("in", "out.tif")
    with tifffile.TiffFile("out.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), data)
        assert tiff.pages[0].resolution == (3, 3)
    save_pages("in/11.tif", noise(2, 12, 15))
    with pytest.raises(ValueError, match=r"11\.tif \(frame 12\) is 15 wide"):
        read("in")


@pytest.mark.parametrize("axes", ["CYX", "ZYX"])
def test_folder_of_time_points(axes):
    np.save("in.npy", noise(3, 5, 12, 14))
    copy("in.npy", "out", "T" + axes)
    if axes == "ZYX":
        with pytest.raises(ValueError, match="--axes ZYX if each is a volume, or TYX"):
            read("out")
    found = read("out", axes="ZYX" if axes == "ZYX" else None)
    np.testing.assert_array_equal(found, read("in.npy", axes="T" + axes))


def test_photographs_are_not_compressed_again(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.jpg", "a.png", "b.jpg"):
        Image.fromarray(noise(12, 14, 3, dtype=np.uint8)).save(f"in/{name}")
    copy("in", "out/")
    assert sorted(os.listdir("out")) == ["a.jpg.png", "a.png.png", "b.jpg.png"]
    np.testing.assert_array_equal(read("out"), read("in"))


@pytest.mark.parametrize("target", ["out.mkv", "out.avi", "out"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(5, 13, 15), (5, 13, 15, 3)])
def test_lossless_round_trip(target, dtype, shape):
    np.save("in.npy", data := noise(*shape, dtype=dtype))
    copy("in.npy", target)
    with io.read_frames(target) as frames:
        np.testing.assert_array_equal(frames.take([3, 0, 3, -1]), data[[3, 0, 3, 4]], strict=True)
        np.testing.assert_array_equal(frames, data)


@pytest.mark.parametrize("target", ["out.mp4", "out.webm"])
@pytest.mark.parametrize("width", [32, 33])
def test_lossy_video_keeps_times_and_levels(tmp_path, target, width):
    data = np.broadcast_to(np.uint8([10, 70, 130, 190, 250])[:, None, None], (5, 32, width)).copy()
    save_video("in.mkv", data, "ffv1", [0, 1, 2, 5, 6])
    copy("in.mkv", target)
    with io.read_frames(target) as frames:
        np.testing.assert_allclose(frames[:].mean(-1), data, atol=3)
        assert [stamp * frames.time_base * 10 for stamp in frames.stamps] == [0, 1, 2, 5, 6]


def test_lossy_video_refuses_deep_frames():
    np.save("in.npy", noise(5, 12, 14))
    with pytest.raises(ValueError, match=r"out\.mp4 would lose"):
        copy("in.npy", "out.mp4")
    assert os.listdir() == ["in.npy"]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("in.mkv", "ffv1", {}),
        ("in.avi", "ffv1", {}),
        ("in.gif", "gif", {}),
        ("in.mp4", "libx264", {}),
        ("in.mp4", "libx264", {"movflags": "faststart"}),
    ],
)
def test_cut_video(tmp_path, name, codec, options):
    save_video(name, noise(20, 64, 64, dtype=np.uint8), codec, **options)
    assert len(read(name)) == 20
    cut(tmp_path / name, os.path.getsize(name) * 2 // 3)
    with pytest.raises(ValueError, match=rf"{name} .*cut short.* frame \d"):
        read(name)


def test_files_that_are_no_stacks(tmp_path):
    with pytest.raises(FileNotFoundError):
        read("absent.tif")
    with pytest.raises(ValueError, match="holds no PNG"):
        read(tmp_path)
    (tmp_path / "in.mp4").write_text("no video\n" * 50)
    with pytest.raises(ValueError, match="is not a TIFF stack"):
        read("in.mp4")


@pytest.mark.parametrize("target", ["out.tif", "out.npy"])
def test_seventy_thousand_frames(target):
    np.save("in.npy", data := noise(70_000, 2, 5))
    with io.read_frames("in.npy") as frames, io.write_frames(target, frames) as write:
        write(data)
    with io.read_frames(target) as frames:
        np.testing.assert_array_equal(frames[65_530:], data[65_530:])


@pytest.mark.parametrize("name", ["in.tif", "in.npy"])
def test_memory_is_flat(name):
    (np.save if name == "in.npy" else tifffile.imwrite)(name, noise(200, 128, 128))
    copy(name, "warm.tif")
    tracemalloc.start()
    copy(name, "out.tif")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < os.path.getsize(name) / 8


def test_outputs_are_protected(tmp_path):
    np.save("in.npy", noise(5, 12, 14))
    os.link("in.npy", "link.npy")
    with pytest.raises(ValueError, match="the input"):
        copy("in.npy", "link.npy", overwrite=True)
    for target in ("out.tif", "out"):
        copy("in.npy", target)
        with pytest.raises(FileExistsError):
            copy("in.npy", target)
        copy("in.npy", target, overwrite=True)
    (tmp_path / "out/thesis.txt").write_text("x")
    with pytest.raises(FileExistsError, match="thesis"):
        copy("in.npy", "out", overwrite=True)
    with (
        pytest.raises(ValueError, match="got 2 of its 5"),
        io.read_frames("in.npy") as frames,
        io.write_frames("out.tif", frames, overwrite=True) as write,
    ):
        write(frames[:2])
    assert len(read("out.tif")) == 5
    assert sorted(os.listdir()) == ["in.npy", "link.npy", "out", "out.tif"]


def test_too_little_room(monkeypatch):
    np.save("in.npy", noise(5, 12, 14))
    usage = shutil.disk_usage(".")._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(OSError, match=r"needs .* free: 'out\.tif'"):
        copy("in.npy", "out.tif")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
@pytest.mark.parametrize("target", ["out.tif", "out.npy", "out.mkv", "out"])
def test_disk_that_fills_up(target):
    import resource

    np.save("in.npy", noise(5, 800, 800))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=rf"at frame \d: '{target}'") as caught:
            copy("in.npy", target)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert os.listdir() == ["in.npy"]


@pytest.mark.parametrize("marked", [False, True])
def test_a_picture_with_a_preview_is_one_frame(marked):
    pages = [(noise(6, 7), int(marked)), (noise(12, 14), 0)]
    with tifffile.TiffWriter("in.tif") as tiff:
        for page, kind in pages if marked else pages[::-1]:
            tiff.write(page, subfiletype=kind, metadata=None)
    np.testing.assert_array_equal(read("in.tif"), [noise(12, 14)])


def test_named_axes_keep_the_indices_of_a_palette():
    data = noise(5, 12, 14, dtype=np.uint8)
    save_pages("in.tif", data, colormap=noise(3, 256), metadata=None)
    np.testing.assert_array_equal(read("in.tif"), noise(3, 256).T[data])
    np.testing.assert_array_equal(read("in.tif", axes="TYX"), data)


def test_planes_of_colour_come_last_in_an_array():
    data = noise(5, 3, 12, 14)
    tifffile.imwrite("in.tif", data, photometric="rgb", planarconfig="separate")
    copy("in.tif", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), np.moveaxis(data, 1, -1))
