"""Decode the formats whose headers Pillow reads. imagecodecs is quicker on PNG and JPEG."""

from __future__ import annotations

import logging
import threading
import warnings
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from gpuweyl.io.picture import Picture, Pixels, assemble
from gpuweyl.io.refusals import MAX_PIXELS, Refused, SeveralPictures, TooLarge

# A fixed list, because some of Pillow's other plugins run outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP")

_JPEG_END = b"\xff\xd9"
_settings = threading.Lock()

# libpng remarks on valid files, such as every interlaced one. Keep that off stderr by default.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def decode(file: BinaryIO) -> Picture:
    with _open(file) as image:
        # A phone's JPEG may carry a depth or gain map as a second frame.
        if image.format != "MPO" and (count := getattr(image, "n_frames", 1)) > 1:
            raise SeveralPictures(count)
        grey_palette = _has_grey_palette(image)
        bits, tagged = None, True
        if image.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
            file.seek(0)
            samples = imagecodecs.png_decode(data := file.read())
            tagged = b"eXIf" in data  # to look for it, Pillow would decode the pixels again
        elif (largest := _pnm_largest_value(image)) > 255:  # and here it would also rescale
            file.seek(image.tile[0].offset)
            shape = (image.height, image.width, len(image.getbands()))
            samples = np.frombuffer(file.read(2 * int(np.prod(shape))), ">u2").reshape(shape)
            bits = largest.bit_length()
        else:
            samples = _samples(image, file)
        orientation = _orientation(image) if tagged else None
    samples = np.atleast_3d(samples)
    channels = samples.shape[2]
    colour = samples[..., : 1 if channels < 3 or grey_palette else 3]
    alpha = samples[..., -1] if channels in (2, 4) else None
    return assemble(colour, alpha, bits or 8 * samples.itemsize, orientation)


def _open(file: BinaryIO) -> ImageFile.ImageFile:
    # Pillow's size limit is a global. It warns above that value and refuses above twice it.
    with _settings, warnings.catch_warnings(action="ignore"):
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2
        try:
            return Image.open(file, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise TooLarge from None
        except UnidentifiedImageError:
            raise Refused(
                "is not a PNG, JPEG, TIFF, BMP, GIF, WebP or PNM picture, or its start is damaged"
            ) from None
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _orientation(image: Image.Image) -> object:
    with _settings, warnings.catch_warnings(action="ignore"):
        try:
            return image.getexif().get(ExifTags.Base.Orientation)
        except Exception:  # broken metadata is no reason to refuse good pixels
            return None


def _has_grey_palette(image: Image.Image) -> bool:
    if image.mode != "P" or image.palette is None:
        return False
    entry = len(image.palette.rawmode or image.palette.mode)
    colours = np.frombuffer(bytes(image.palette.palette), np.uint8).reshape(-1, entry)[:, :3]
    return bool((colours == colours[:, :1]).all())


def _pnm_largest_value(image: ImageFile.ImageFile) -> int:
    """The declared maximum of a binary PGM or PPM that Pillow would rescale, or else 0."""
    if image.format != "PPM" or image.tile[0].codec_name != "ppm":
        return 0
    arguments = image.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 0


def _samples(image: Image.Image, file: BinaryIO) -> Pixels:
    if image.format == "JPEG" and image.mode in ("L", "RGB"):
        file.seek(0)
        if (data := file.read()).endswith(_JPEG_END):  # only Pillow notices a missing end
            return imagecodecs.jpeg8_decode(data)
    if image.mode == "I":  # how Pillow holds 16-bit PGM
        return np.asarray(image).astype(np.uint16)
    if image.mode in ("F", "I;16", "I;16B"):
        return np.asarray(image)
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))
