"""Figures, and pictures of any dtype and size on their axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from gpuweyl._backend.arrays import adopt, to_host
from gpuweyl._backend.extras import needing_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Pixels: TypeAlias = np.ndarray[Any, Any]

INK = "#30343b"
FAINT = "#8a909a"
SURE = "#2ee6a6"
DOUBTFUL = "#ffc233"

_MOST_SHOWN = 1600  # pixels along one side; Matplotlib needs dozens of bytes for each


def new_figure(width: float, height: float) -> Figure:
    with needing_extra("plotting"):
        from matplotlib.figure import Figure
    return Figure((width, height), dpi=120, facecolor="white")


def host_array(name: str, value: Any) -> Pixels:
    return to_host(adopt(**{name: value})[1][0])


def host_picture(name: str, value: Any, *, alpha: bool = False) -> Pixels:
    """A grey or RGB picture from any device. With `alpha`, a fourth channel is dropped."""
    pixels = host_array(name, value)
    if alpha and pixels.shape[2:] == (4,):
        pixels = pixels[..., :3]
    if pixels.size == 0 or not (pixels.ndim == 2 or pixels.shape[2:] == (3,)):
        raise ValueError(
            f"{name} has shape {pixels.shape}; pass one picture, grey (H, W) or RGB (H, W, 3)"
        )
    return pixels


def show(
    axes: Axes, pixels: Pixels, *, origin: tuple[int, int] = (0, 0), mask: Pixels | None = None
) -> None:
    """Draw a picture whose first pixel is centred on `origin` (row, column)."""
    shown = _shrink(pixels)
    low, high = levels(pixels if pixels.dtype == np.uint8 else shown)
    rgba = np.ones((*shown.shape[:2], 4), np.float32)
    rgba[..., :3] = np.atleast_3d(np.clip(np.nan_to_num((shown - low) / (high - low)), 0, 1))
    if mask is not None:
        rgba[..., 3] = _shrink(mask != 0)
    top, left = origin[0] - 0.5, origin[1] - 0.5
    bottom, right = top + pixels.shape[0], left + pixels.shape[1]
    axes.imshow(rgba, origin="upper", extent=(left, right, bottom, top))
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _shrink(pixels: Pixels) -> Pixels:
    """Means of blocks, a band of rows at a time so that no large copy is made."""
    step = -(-max(pixels.shape[:2]) // _MOST_SHOWN)
    if step == 1:
        return pixels.astype(np.float64)
    starts = np.arange(0, pixels.shape[1], step)
    widths = np.diff(starts, append=pixels.shape[1]).reshape(-1, *[1] * (pixels.ndim - 2))
    bands = (pixels[top : top + step] for top in range(0, len(pixels), step))
    return np.stack([np.add.reduceat(b.mean(0, np.float64), starts) / widths for b in bands])


def levels(values: Pixels) -> tuple[float, float]:
    """Black and white levels that a few hot pixels do not set."""
    if values.dtype == np.uint8:
        return 0, 255
    finite = values[np.isfinite(values)].astype(np.float64, copy=False)
    for percentiles in ((0.1, 99.9), (0, 100)) if finite.size else ():
        low, high = np.percentile(finite, percentiles)
        if high > low:
            return float(low), float(high)
    return 0, 1
