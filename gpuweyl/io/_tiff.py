"""Decode TIFF, whose samples tifffile returns as stored."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    TiffFile,
    TiffFrame,
    TiffPage,
    TiffPageSeries,
)

from gpuweyl.io.picture import Picture, Pixels, assemble
from gpuweyl.io.refusals import Refused, SeveralPictures, TooLarge, require_size

_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_AS_STORED = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_MOST_EXTRA_CHANNELS = 4
_MOST_PLANES = 10_000_000


def decode(file: BinaryIO, all_bands: bool) -> Picture:
    with TiffFile(file) as tiff:
        pages = list(full_pages(tiff))
        if not pages:
            raise Refused("holds no full-size picture; it may be cut short, or a camera's raw file")
        count = max(sum(page.imagedepth for page in pages), _imagej_count(tiff))
        if count == 1:
            return decode_page(pages[0], all_bands, alone=True)
        if not (all_bands and count == len(pages) and _are_bands(tiff, pages)):
            raise SeveralPictures(count)
        require_size(*pages[0].shape, count)
        bands = [decode_page(page) for page in pages]
        return Picture(np.dstack([band.pixels for band in bands]), None, bands[0].bits)


def decode_page(page: TiffPage, all_bands: bool = False, *, alone: bool = False) -> Picture:
    """The page as a viewer shows it. `alone` says that it is most of its file."""
    require_readable(page)
    channels, alpha_channel = _layout(page, all_bands)
    if not has_data(page):
        raise Refused("is cut short or damaged (some of its pixel data is missing)")
    whole_bytes = page.dtype is not None and page.bitspersample == 8 * page.dtype.itemsize
    plain = whole_bytes and page.photometric in _AS_STORED and page.planarconfig == 1
    if alone and plain and page.compression == COMPRESSION.LZW:  # libtiff is twice as quick
        page.parent.filehandle.seek(0)
        stored = imagecodecs.tiff_decode(page.parent.filehandle.read(), page.index)
    else:  # one of the first and last axes holds the channels, and the other has length 1
        stored = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, 2)
    samples = stored.reshape(page.imagelength, page.imagewidth, -1)
    colour, bits = _as_displayed(page, samples[..., :channels])
    alpha = None if alpha_channel is None else samples[..., alpha_channel]
    return assemble(colour, alpha, bits, page.tags.valueof("Orientation"))


def full_pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """Without masks and previews. Not every program marks those, but they are later and smaller."""
    first = None
    for page in (page.aspage() for page in tiff.pages):
        if not (page.is_reduced or page.is_mask):
            first = first or page
            if page.imagelength >= first.imagelength or page.imagewidth >= first.imagewidth:
                yield page


def is_stack(tiff: TiffFile) -> bool:
    """Whether the file holds more than a picture and its previews."""
    return any(itertools.islice(full_pages(tiff), 1, None)) or _imagej_count(tiff) > 1


def is_shown_as_stored(page: TiffPage) -> bool:
    coded = page.photometric in _CHANNELS and page.photometric not in _AS_STORED
    return not coded and page.bitspersample >= 8 and page.tags.valueof("Orientation", 1) == 1


def has_data(page: TiffPage | TiffFrame) -> bool:
    """tifffile would fill what is missing with zeros."""
    ends = [sum(piece) for piece in zip(page.dataoffsets, page.databytecounts, strict=False)]
    return len(ends) >= math.prod(page.chunked) and max(ends) <= page.parent.filehandle.size


def require_readable(page: TiffPage) -> None:
    require_size(page.imagelength, page.imagewidth, page.imagedepth, page.samplesperpixel)
    require_size(page.tilelength, page.tilewidth, page.tiledepth, page.samplesperpixel)
    if page.dtype is None or page.dtype.kind == "c" or isinstance(page.bitspersample, tuple):
        raise Refused("has an unusual sample format; save it with 8, 16 or 32 bits per value")


def series_of(tiff: TiffFile) -> list[TiffPageSeries]:
    """tifffile makes room for all that an OME description declares, so that is checked first."""
    for image in re.split(r"<(?:\w+:)?Pixels\b", tiff.ome_metadata or "")[1:]:
        found = re.findall(r"""\b(Size[XYZCT]|PlaneCount)\s*=\s*["'](\d+)""", image)
        sizes = dict(sorted((name, int(size)) for name, size in found))  # each name's largest
        require_size(sizes.get("SizeY", 1), sizes.get("SizeX", 1))
        planes = math.prod(sizes.get(f"Size{axis}", 1) for axis in "ZCT")
        if max(planes, sizes.get("PlaneCount", 1)) > _MOST_PLANES:
            raise TooLarge(f"{_MOST_PLANES:,} planes")
    return tiff.series


def _imagej_count(tiff: TiffFile) -> int:
    """ImageJ lists only the first page of a large stack."""
    return int((tiff.imagej_metadata or {}).get("images", 1))


def _are_bands(tiff: TiffFile, pages: list[TiffPage]) -> bool:
    """Whether the pages are grey and alike, and the file does not say that they are a recording."""
    kinds = {(page.shape, page.dtype, page.photometric) for page in pages}
    if kinds != {(pages[0].shape[:2], pages[0].dtype, PHOTOMETRIC.MINISBLACK)}:
        return False
    series = series_of(tiff)[0]
    return series.ndim <= 3 and "T" not in series.axes


def _layout(page: TiffPage, all_bands: bool) -> tuple[int, int | None]:
    """The number of colour channels, and the index of alpha."""
    channels = _CHANNELS.get(page.photometric)
    # The JPEG decoder turns YCbCr into RGB; no other does.
    luma_and_chroma = page.photometric == PHOTOMETRIC.YCBCR and not (
        page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG) and page.planarconfig == 1
    )
    if channels is None or luma_and_chroma:
        space = getattr(page.photometric, "name", page.photometric)
        raise Refused(f"has the colour space {space}; save it as grey or RGB")
    alphas = [i for i, kind in enumerate(page.extrasamples) if kind != EXTRASAMPLE.UNSPECIFIED]
    extra = page.samplesperpixel - channels
    if all_bands and extra > 0 and page.photometric in _AS_STORED and alphas in ([], [extra - 1]):
        bands = page.samplesperpixel - len(alphas)
        return bands, bands if alphas else None
    # Grey with further channels is a multispectral picture, whose first band is no stand-in.
    if not 0 <= extra <= (len(alphas[:1]) if channels == 1 else _MOST_EXTRA_CHANNELS):
        raise Refused(f"has {page.samplesperpixel} bands; save one of them, or three as RGB")
    return channels, channels + alphas[0] if alphas else None


def _as_displayed(page: TiffPage, values: Pixels) -> tuple[Pixels, int]:
    """Grey or RGB in which more means brighter, and its bits per value."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = _palette(page)
        return np.take(palette, values[..., 0], axis=0), 8 * palette.itemsize
    bits = page.bitspersample
    if bits < 8:
        levels = np.linspace(0, 255, 2**bits).round().astype(np.uint8)
        values, bits = levels[values.view(np.uint8)], 8
    # For signed integers, -1 - value mirrors the range.
    white = {"f": 1, "i": -1}.get(values.dtype.kind, 2**bits - 1)
    if page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED):
        values = white - values
    if page.photometric == PHOTOMETRIC.SEPARATED:
        rgb = values[..., :3] * (values[..., 3:] / np.float32(white))
        values = (rgb if values.dtype.kind == "f" else rgb.round()).astype(values.dtype)
    return values, bits


def _palette(page: TiffPage) -> Pixels:
    if page.colormap is None:
        raise Refused("is damaged (its palette is missing)")
    palette = page.colormap.T
    # Palettes have 16 bits, and programs store an 8-bit value v in them as v, 256 v or 257 v.
    high, low = np.divmod(palette, 256)
    if not high.any():
        palette = low.astype(np.uint8)
    elif ((low == 0) | (low == high)).all():
        palette = high.astype(np.uint8)
    return palette[:, :1] if (palette == palette[:, :1]).all() else palette
