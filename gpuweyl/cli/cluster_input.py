"""Tell points from pictures for `gpuweyl cluster`, and find a picture's object pixels."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpuweyl import io
from gpuweyl._backend.arrays import require_finite
from gpuweyl.io._folder import SUFFIXES as PICTURE_SUFFIXES
from gpuweyl.io._npy import read_array
from gpuweyl.io.images import TIFF_SIGNATURES
from gpuweyl.io.picture import Pixels

_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", *TIFF_SIGNATURES)
_RINGING = 8  # pixels: JPEG's noise stays within a block of an edge
_FEWEST_NOISY = 8  # fewer values than this were chosen, and are not noise
_FLAT = 0.05  # of the contrast: what other pixels may stray from their level
_UNDECIDED = 0.1  # of the rarer level's pixels: how many may be in the middle third


def picture_in(path: Path, *, meant: bool | None) -> io.Picture | None:
    """None for points. `meant` is whether the options are a picture's, which .npy may need."""
    if path.suffix.lower() == ".npy":
        meant = _looks_like_picture(read_array(path)) if meant is None else meant
        return io.read_picture(path) if meant else None
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return io.read_picture(path)
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        return io.read_picture(path) if file.read(4).startswith(_SIGNATURES) else None


def _looks_like_picture(array: Pixels) -> bool:
    if array.ndim != 2 or not array.size:
        return array.ndim > 2
    of_pixels = array.dtype.kind == "u" and array.itemsize <= 2 and array.shape[1] > 16
    return array.dtype == bool or of_pixels or (array.shape[1] > 3 and _has_two_values(array))


def _has_two_values(values: Pixels) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


def object_pixels(
    path: Path, picture: io.Picture, threshold: float | None, invert: bool | None
) -> Pixels:
    """True on the objects. Transparent pixels are background."""
    grey, opaque = picture.grey().pixels, picture.mask
    require_finite(str(path), grey)
    seen = grey if opaque is None else grey[opaque]
    if opaque is not None and not seen.size:
        return opaque
    low, high = float(seen.min()), float(seen.max())
    if threshold is not None:
        if low < high and not low <= threshold < high:
            raise ValueError(
                f"--threshold {threshold:g} divides nothing: {path} has values from {low:g} to "
                f"{high:g}"
            )
    elif low == high:
        if opaque is not None:  # a drawing in one colour on nothing
            return opaque
        threshold = 0
    else:
        threshold = (low + high) / 2
        flat = grey if opaque is None else np.where(opaque, grey, seen.min())
        if not (_has_two_values(seen) or _is_noisy_binary(flat, threshold)):
            raise ValueError(
                f"{path} is not a binary picture; give --threshold, between {low:g} and {high:g}, "
                "and brighter pixels are the objects"
            )
    bright: Pixels = grey > np.float64(threshold)
    if invert is None and opaque is None and _is_background(bright):
        raise ValueError(
            f"{path} seems to have dark objects on a bright background; give --invert, or "
            "--no-invert if the bright pixels are the objects"
        )
    chosen = ~bright if invert else bright
    return chosen if opaque is None else chosen & opaque


def _is_noisy_binary(grey: Pixels, middle: float) -> bool:
    """Whether there are two levels, which only the surroundings of edges stray from."""
    from scipy.ndimage import maximum_filter

    bright = grey > middle
    dark_level, bright_level = float(np.median(grey[~bright])), float(np.median(grey[bright]))
    contrast = bright_level - dark_level
    undecided = np.count_nonzero((grey > middle - contrast / 6) & (grey < middle + contrast / 6))
    if undecided > _UNDECIDED * min(np.count_nonzero(bright), np.count_nonzero(~bright)):
        return False
    reach = _RINGING if len(np.unique(grey)) >= _FEWEST_NOISY else 0
    for other, level in (bright, dark_level), (~bright, bright_level):
        far = grey[~maximum_filter(other, 2 * reach + 1)]
        if far.size and max(float(far.max()) - level, level - float(far.min())) > _FLAT * contrast:
            return False
    return True


def _is_background(bright: Pixels) -> bool:
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    return bool(0.5 < bright.mean() < 1 and border.mean() > 0.9)
