"""The compile-time constants of the discrepancy kernels."""

from typing import Any, NamedTuple

import numpy as np


class Variant(NamedTuple):
    """Each combination is compiled apart, with the other cases' code left out."""

    CHANNELS: int = 1
    CENTRED: bool = True  # normalize is "mean" or "contrast"
    CONTRAST: bool = True
    CORNER: bool = False  # kind="corner"
    MASKED: bool = False
    VOLUME: bool = False
    QUANTISED: bool = False  # the integral images hold rounded pixels, as the pixels do not fit
    EXACT: bool = True  # the integral images give the distances; otherwise the pixels do
    ROUGH: bool = False  # not exact, but the integral images may give a map with probe_step > 1
    WHOLE: bool = False  # exact and not normalised: all arithmetic is in integers
    LAZY: bool = False  # whole, and a band's sums fit, so what lies left can be taken off later
    REBASED: bool = False  # the table's row at the top of the window is all zeros
    TAPS: bool = False  # masked or 3-D: region sums are read through lists of offsets
    FEW_CELLS: bool = False  # too few for their sums to make a useful bound
    SQUARE_UNIONS: bool = True  # the first bound's grid is 3 × 3, so its loops unroll
    SHARED: bool = False  # several templates meet each image, so its unions' sums are kept
    PROBED: bool = False  # not exact, and probe_step > 1
    Entry: Any = np.uint32  # the type of the integral image
    Signed: Any = np.int32  # the type of its differences
    Square: Any = np.uint32  # the type of the integral image of squares
    Spread: Any = np.int32  # on the way to float32, as AVX2 converts no unsigned type directly
    Rounded: Any = np.float32  # the precision of distances
    Result: Any = np.float32  # the dtype of maps


# Helpers import these names, and each compiled copy gets its own variant's values.
CHANNELS, CENTRED, CONTRAST, CORNER, MASKED, VOLUME, QUANTISED, EXACT, ROUGH = Variant()[:9]
WHOLE, LAZY, REBASED, TAPS, FEW_CELLS, SQUARE_UNIONS, SHARED, PROBED = Variant()[9:17]
Entry, Signed, Square, Spread, Rounded, Result = Variant()[17:]
