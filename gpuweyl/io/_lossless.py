"""Write one picture exactly, as PNG, TIFF or .npy."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpuweyl.io.picture import Pixels


def as_png(pixels: Pixels) -> bytes:
    import imagecodecs  # Pillow cannot write 16-bit colour

    png = imagecodecs.PNG
    # Searching for repeats or for each row's best filter takes far longer, and gains little.
    options = {"level": 1, "strategy": png.STRATEGY.RLE, "filter": png.FILTER.UP}
    rows = pixels.ravel().reshape(pixels.shape)  # it checks the strides even of axes of length 1
    return bytes(imagecodecs.png_encode(rows, **options))


def save(path: Path, pixels: Pixels, mask: Pixels | None = None) -> None:
    """The name's ending chooses the format. PNG and TIFF are transparent outside the mask."""
    suffix = path.suffix.lower()
    colour = "rgb" if pixels.shape[2:] == (3,) else "minisblack"
    extras = ["unspecified"] * (0 if colour == "rgb" else np.atleast_3d(pixels).shape[2] - 1)
    if mask is not None and suffix != ".npy":
        opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        pixels = np.dstack([pixels, mask * pixels.dtype.type(opaque)])
    with path.open("wb") as file:
        if suffix == ".npy":
            np.save(file, pixels)
        elif suffix == ".png":
            file.write(as_png(pixels))
        else:
            import tifffile

            tifffile.imwrite(
                file,
                pixels,
                photometric=colour,
                planarconfig="contig" if pixels.ndim == 3 else None,
                extrasamples=extras + ["unassalpha"] * (mask is not None),
                compression="zlib",
                compressionargs={"level": 1},
            )
