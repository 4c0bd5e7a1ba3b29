"""Read a single picture from a local file."""

from __future__ import annotations

import os
from io import BytesIO
from typing import BinaryIO

from gpuweyl.io import _npy
from gpuweyl.io.picture import Picture, Pixels
from gpuweyl.io.refusals import Refused, explained

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Read a picture as grey `(H, W)` or RGB `(H, W, 3)`, the right way up.

    PNG, JPEG, TIFF, BMP, GIF, WebP, PNM and .npy are recognised by their content. Values keep
    their bit depth, except that fewer than 8 bits are stretched to 0..255. Palettes, CMYK and
    min-is-white become RGB or grey. Transparency is left out: `read_picture` returns it.

    Raises
    ------
    OSError
        If the file cannot be opened. `path` is never taken for a URL.
    ValueError
        If it is not a picture, is damaged, holds several pictures, or declares more than
        `MAX_PIXELS` (a billion) pixels.
    """
    return read_picture(path).pixels


def read_picture(path: str | os.PathLike[str], *, all_bands: bool = False) -> Picture:
    """Like `read_image`, with the file's transparency as a mask, and its bit depth.

    With `all_bands`, a multispectral TIFF or .npy gives `(H, W, bands)`. The bands of a TIFF may
    be its pages.
    """
    name = os.fspath(path)  # open() alone would take an integer for a descriptor
    with explained(name), open(name, "rb") as file:
        return _decode(file if file.seekable() else BytesIO(file.read()), all_bands)


def _decode(file: BinaryIO, all_bands: bool) -> Picture:
    signature = file.read(4)
    file.seek(0)
    if not signature:
        raise Refused("is empty")
    if signature == _npy.SIGNATURE:
        return _npy.decode(file, all_bands)
    if signature in TIFF_SIGNATURES:
        from gpuweyl.io import _tiff

        return _tiff.decode(file, all_bands)
    from gpuweyl.io import _pillow

    return _pillow.decode(file)
