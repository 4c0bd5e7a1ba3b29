"""Files are made here, by other encoders than the decoders under test where that is possible."""

import os
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from gpuweyl.io import Picture, read_image, read_picture


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_reads_as(path, expected):
    image = read_image(path)
    assert_array_equal(image, expected, strict=True)
    assert image.flags.c_contiguous
    assert image.flags.writeable


def refusal(path, text):
    with pytest.raises(ValueError, match=text) as caught:
        read_image(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.fixture
def tiff(tmp_path):
    def write(data, **options):
        tifffile.imwrite(tmp_path / "a.tif", data, **options)
        return tmp_path / "a.tif"

    return write


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "pnm"])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (1, 1), (3, 4), (1, 3, 3)])
def test_plain_pictures(tmp_path, suffix, shape):
    path = tmp_path / f"Größe [1] 図.{suffix}"
    Image.fromarray(noise(*shape)).save(path)
    assert_reads_as(path, noise(*shape))
    assert_reads_as(str(path), noise(*shape))


@pytest.mark.parametrize("kind", ["png", "tiff", "webp"])
def test_content_decides_the_format(tmp_path, kind):
    Image.fromarray(noise(5, 7, 3)).save(tmp_path / "a.jpg", kind, lossless=True)
    assert_reads_as(tmp_path / "a.jpg", noise(5, 7, 3))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_alpha_becomes_the_mask(tmp_path, tiff, kind, channels, dtype):
    data = noise(5, 7, channels, dtype=dtype)
    data[..., -1] = np.iinfo(dtype).max
    data[0, :2, -1] = 0, 20
    if kind == "png":
        (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(data))
    else:
        photometric = "rgb" if channels == 4 else "minisblack"
        path = tiff(data, photometric=photometric, extrasamples=["unassalpha"])
    assert_reads_as(path, data[..., :3] if channels == 4 else data[..., 0])
    assert_array_equal(read_picture(path).mask, data[..., -1] > 20)


def test_even_alpha_is_no_mask(tmp_path):
    Image.new("RGBA", (4, 4), (1, 2, 3, 90)).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").mask is None


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
@pytest.mark.parametrize("grey", [False, True])
def test_palettes(tmp_path, suffix, grey):
    palette = np.repeat(noise(16, 1), 3, axis=1) if grey else noise(16, 3)
    indices = noise(5, 7) % 16
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(path := tmp_path / f"a.{suffix}")
    assert_reads_as(path, palette[indices, 0] if grey else palette[indices])


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_transparent_palette_entry(tmp_path, suffix):
    indices = noise(5, 7) % 4
    picture = Image.fromarray(indices)
    picture.putpalette(noise(4, 3).tobytes())
    picture.save(path := tmp_path / f"a.{suffix}", transparency=2)
    assert_array_equal(read_picture(path).mask, indices != 2)


def test_16_bit_palette(tiff):
    palette = noise(3, 256, dtype=np.uint16)
    path = tiff(noise(5, 7), photometric="palette", colormap=palette)
    assert_reads_as(path, palette.T[noise(5, 7)])


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "pbm"])
def test_one_bit(tmp_path, suffix):
    white = noise(5, 11) > 127
    Image.fromarray(white).save(path := tmp_path / f"a.{suffix}")
    assert_reads_as(path, white * np.uint8(255))


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize(("magic", "shape"), [(b"P5", (5, 7)), (b"P6", (5, 7, 3))])
def test_deep_pnm(tmp_path, magic, shape, bits):
    data = noise(*shape, dtype=np.uint16) >> (16 - bits)
    header = magic + b" 7 5 %d\n" % (2**bits - 1)
    (path := tmp_path / "a.pnm").write_bytes(header + data.astype(">u2").tobytes())
    assert_reads_as(path, data)
    assert read_picture(path).depth == f"{bits}-bit"


@pytest.mark.parametrize("orientation", range(9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_orientation(tmp_path, suffix, orientation):
    stored = Image.fromarray(noise(8, 16, 3))
    stored.save(plain := tmp_path / f"plain.{suffix}")
    stored.save(turned := tmp_path / f"turned.{suffix}", exif=exif(orientation))
    expected = Image.fromarray(read_image(plain))
    expected.getexif()[274] = orientation
    assert_reads_as(turned, np.asarray(ImageOps.exif_transpose(expected)))


def test_orientation_after_the_pixels_turns_the_mask_too(tmp_path):
    data = noise(5, 7, 4)
    png = imagecodecs.png_encode(data)
    late = chunk(b"eXIf", exif(8).tobytes()[6:])
    (path := tmp_path / "a.png").write_bytes(png[:-12] + late + png[-12:])
    assert_reads_as(path, np.rot90(data[..., :3]))
    assert read_picture(path).mask.shape == (7, 5)


def test_broken_exif_is_ignored(tmp_path):
    Image.new("L", (7, 5)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff")
    assert read_image(tmp_path / "a.jpg").shape == (5, 7)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk(tmp_path, suffix):
    Image.new("CMYK", (8, 8), (255, 102, 0, 51)).save(path := tmp_path / f"a.{suffix}")
    assert_allclose(read_image(path), np.broadcast_to([0, 122, 204], (8, 8, 3)), atol=2)


@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
def test_planar_tiff_of_any_dtype(tiff, dtype, byteorder):
    planes = noise(3, 5, 7).astype(dtype)
    path = tiff(planes, photometric="rgb", planarconfig="separate", byteorder=byteorder)
    assert_reads_as(path, np.moveaxis(planes, 0, -1))


def test_jpeg_in_tiff(tiff):
    data = np.full((32, 32, 3), (200, 90, 30), np.uint8)
    assert_allclose(read_image(tiff(data, compression="jpeg")), data, atol=2)


def test_min_is_white(tiff):
    data = noise(5, 7, dtype=np.uint16)
    assert_reads_as(tiff(data, photometric="miniswhite"), 65535 - data)
    assert_reads_as(tiff(data > 30000, photometric="miniswhite"), (data <= 30000) * np.uint8(255))


def test_previews_are_skipped(tiff, tmp_path):
    tiff(noise(8, 8))
    assert_reads_as(tiff(noise(4, 4), append=True), noise(8, 8))
    tiff(noise(4, 4), subfiletype=1)
    assert_reads_as(tiff(noise(8, 8), append=True), noise(8, 8))
    photo = Image.new("RGB", (7, 5))
    photo.save(tmp_path / "a.jpg", "mpo", save_all=True, append_images=[photo])
    assert read_image(tmp_path / "a.jpg").shape == (5, 7, 3)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_several_pictures(tmp_path, suffix):
    first, *rest = map(Image.fromarray, noise(3, 8, 8))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest)
    refusal(path, "holds 3 pictures")


def test_tiffs_that_are_no_single_picture(tiff):
    refusal(tiff(noise(5, 8, 8), imagej=True, truncate=True), "holds 5 pictures")
    refusal(tiff(noise(8, 8, 5), photometric="minisblack", planarconfig="contig"), "5 bands")
    refusal(tiff(noise(8, 8, 3), photometric="cielab"), "CIELAB")
    refusal(tiff(np.ones((8, 8), np.complex64)), "sample format")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "gif", "webp", "ppm"])
@pytest.mark.parametrize("kept", [0.002, 0.5, 0.95])
def test_truncated(tmp_path, suffix, kept):
    Image.fromarray(noise(64, 64, 3)).save(path := tmp_path / f"a.{suffix}")
    os.truncate(path, int(kept * path.stat().st_size))
    refusal(path, "damaged|cut short")


def test_no_picture(tmp_path):
    (path := tmp_path / "a.png").touch()
    refusal(path, "is empty")
    path.write_text("<html>Not found</html>")
    refusal(path, "is not a PNG, JPEG")


def test_a_url_is_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=r"a\.png"):
        read_image("imageio:a.png")
    Image.new("L", (4, 4)).save("a.png")
    with pytest.raises(OSError, match=r"a\.png"):
        read_image((tmp_path / "a.png").as_uri())


def test_absurd_sizes(tmp_path, tiff):
    usual = Image.MAX_IMAGE_PIXELS
    png = imagecodecs.png_encode(noise(4, 4))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 40_000, 40_000, 8, 0, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(png[:8] + header + png[33:])
    refusal(tmp_path / "a.png", "more than 1,000,000,000 pixels")
    assert usual == Image.MAX_IMAGE_PIXELS
    with tifffile.TiffFile(path := tiff(noise(4, 4)), mode="r+b") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(40_000)
    refusal(path, "more than 1,000,000,000 pixels")


def test_100_megapixels_without_a_warning(tmp_path):
    Image.new("L", (10_000, 10_000)).save(tmp_path / "a.jpg")
    assert read_image(tmp_path / "a.jpg").shape == (10_000, 10_000)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.int64])
def test_grey_keeps_white_and_dtype(dtype):
    white = np.iinfo(dtype).max
    picture = Picture(np.array([[[white] * 3, [100, 0, 0]]], dtype), None, 8)
    assert picture.has_colour()
    assert picture.grey().pixels.dtype == dtype
    assert_allclose(picture.grey().pixels, [[white, 30]], rtol=1e-6)
    assert not Picture(picture.pixels[:, :1], None, 8).has_colour()


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("dtype", ["u1", ">u2", "<i2", ">f4"])
@pytest.mark.parametrize("shape", [(21, 35), (21, 35, 3)])
def test_lzw(tiff, shape, dtype, tile):
    data = noise(*shape).astype(dtype)
    colour = "rgb" if len(shape) == 3 else "minisblack"
    path = tiff(data, photometric=colour, compression="lzw", predictor=True, tile=tile)
    assert_reads_as(path, data.astype(data.dtype.newbyteorder("=")))


def test_npy(tmp_path):
    np.save(path := tmp_path / "a.npy", np.asfortranarray(noise(5, 7, 3), ">u2"))
    assert_reads_as(path, noise(5, 7, 3).astype(np.uint16))
    np.save(path, noise(5, 7, 6))
    refusal(path, r"shape \(5, 7, 6\)")
    assert_array_equal(read_picture(path, all_bands=True).pixels, noise(5, 7, 6))
