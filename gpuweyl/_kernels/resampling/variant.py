"""The compile-time constants of the resampling kernels, and the fields of their `sizes` array."""

from typing import Any, NamedTuple

import numpy as np


class Variant(NamedTuple):
    TAPS: int = 4  # pixels that one interpolation reads along an axis
    SHIFT: bool = True  # the transform is a translation, so rows are read whole
    ROLLING: bool = True  # a 2-D translation: a block keeps its last rows as it goes down
    FIELD: bool = False  # a grid of further displacements is added
    VOLUME: bool = False
    REFLECT: bool = False  # at the borders; otherwise the edge repeats
    INTEGER: bool = False  # a warp's output is rounded and clipped
    Real: Any = np.float32
    Pixel: Any = np.float32  # a warp's output
    ON_GPU: bool = False
    exchange: Any = None  # the GPU's shuffle, which only its drivers may import


TAPS, SHIFT, ROLLING, FIELD, VOLUME, REFLECT, INTEGER, Real, Pixel, ON_GPU, exchange = Variant()

# Each is the first of three values, for z, y and x.
SOURCE, TARGET, GRID, BLOCKS = 0, 3, 6, 9
BANDED = 14  # whether a block is only the BAND of rows in its middle
BAND = 8
STRIP = BAND + 2  # a band with its margins
