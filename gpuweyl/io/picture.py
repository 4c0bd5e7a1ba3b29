"""What every decoder returns, whatever the file's format."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

Pixels: TypeAlias = np.ndarray[Any, Any]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in JPEG


@dataclass(frozen=True)
class Picture:
    """The contents of a picture file.

    Attributes
    ----------
    pixels
        Grey `(H, W)` or RGB `(H, W, 3)`, or `(H, W, bands)` if all bands were asked for.
    mask
        `(H, W)`, False where a pixel is less than half as opaque as the most opaque one.
        None if there is no such pixel.
    bits
        Bits per value: 12 for a 12-bit file, although its dtype is uint16.
    """

    pixels: Pixels
    mask: Pixels | None
    bits: int

    @property
    def depth(self) -> str:
        """The range of the values, in words such as "8-bit" or "floating-point"."""
        kind = self.pixels.dtype.kind
        if kind == "f":
            return "floating-point"
        return f"signed {self.bits}-bit" if kind == "i" else f"{self.bits}-bit"

    def has_colour(self) -> bool:
        """False for a grey picture, even one that was saved as RGB."""
        # Row by row, because a photograph answers in its first.
        return self.pixels.ndim == 3 and any((row != row[:, :1]).any() for row in self.pixels)

    def grey(self) -> Picture:
        """The picture's luma, in the same dtype."""
        if self.pixels.ndim == 2:
            return self
        luma = np.einsum("ijk,k", self.pixels, _LUMA)  # unlike @, it casts piece by piece
        if self.pixels.dtype.kind != "f":
            # The weights' rounding errors must not carry white past the end of the range.
            limits = np.iinfo(self.pixels.dtype)
            low, high = np.nextafter([float(limits.min), float(limits.max)], 0)
            np.rint(np.clip(luma, low, high, out=luma), out=luma)
        return replace(self, pixels=luma.astype(self.pixels.dtype, copy=False))


def assemble(colour: Pixels, alpha: Pixels | None, bits: int, orientation: object) -> Picture:
    """An upright picture from `(H, W, channels)` values in the order they were stored."""
    mask = None
    if alpha is not None:
        alpha = np.ascontiguousarray(alpha)
        opaque = (alpha > 0) & (alpha >= alpha.max() / 2)
        mask = None if opaque.all() else upright(opaque, orientation)
    pixels = colour[..., 0] if colour.shape[2] == 1 else colour
    return Picture(upright(pixels, orientation), mask, bits)


def upright(stored: Pixels, orientation: object) -> Pixels:
    """Undo an EXIF orientation. Values outside 1 to 8 are common and mean upright."""
    if orientation in (5, 6, 7, 8):
        stored = stored.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        stored = stored[:, ::-1]
    if orientation in (3, 4, 7, 8):
        stored = stored[::-1]
    if stored.ndim == 3 and stored.strides[2] == stored.itemsize:
        # With a pixel's channels as one item, NumPy copies several times faster.
        whole = stored.view(f"V{stored.shape[2] * stored.itemsize}")
        stored = np.ascontiguousarray(whole).view(stored.dtype)
    return np.require(stored, stored.dtype.newbyteorder("="), ["C", "W"])
