"""Read the picture of `gpuweyl segment`, and write its approximation in the same bit depth."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from gpuweyl import io
from gpuweyl._backend.arrays import require_finite
from gpuweyl.cli.options import refusal
from gpuweyl.io import _lossless
from gpuweyl.io._folder import TIFF_SUFFIXES
from gpuweyl.io.picture import Pixels


def read(path: Path, *, grey: bool = False) -> io.Picture:
    """Grey `(H, W)`, even if it was saved as RGB, or `(H, W, C)` with any number of bands."""
    picture = io.read_picture(path, all_bands=True)
    pixels, mask = picture.pixels, picture.mask
    if mask is not None and not mask.any():
        raise ValueError(f"every pixel of {path} is transparent")
    require_finite(str(path), pixels if mask is None else pixels[mask])
    if pixels.ndim == 3 and not picture.has_colour():
        return replace(picture, pixels=pixels[..., 0])
    if grey and pixels.shape[2:] not in ((), (3,)):
        raise refusal("grey", f"{path} has {pixels.shape[2]} channels and is not RGB; leave it out")
    return picture.grey() if grey else picture


def require_format(path: Path, picture: io.Picture) -> None:
    """Lossy formats would add colours, and so undo the work."""
    pixels = picture.pixels
    if pixels.dtype.kind != "f" and max(int(pixels.max()), -int(pixels.min())) > 2**53:
        raise refusal("output", "means above 2⁵³ are not exact; subtract an offset from the input")
    fits_png = pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2:] in ((), (3,))
    endings = (*[".png"] * fits_png, *TIFF_SUFFIXES, ".npy")
    if path.suffix.lower() not in endings:
        raise refusal(
            "output",
            f"{path} cannot hold this {picture.depth} approximation exactly; "
            f"end its name in {'.png, ' * fits_png}.tif or .npy",
        )


def write(path: Path, picture: io.Picture, means: Pixels) -> None:
    """`means` has the values of the opaque pixels. The others stay transparent."""
    pixels, mask = picture.pixels.copy(), picture.mask
    pixels[... if mask is None else mask] = means if pixels.dtype.kind == "f" else np.rint(means)
    _lossless.save(path, pixels, mask)
