"""What a master offers to align by, and how wide its range is. On the host."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Place, Shape, to_host
from gpuweyl.inspection.pictures import COARSE, Picture, halved, halvings, whole_blocks

_MOST_NOISE = 0.1  # of the brightness; more is a fine texture
_SHADED_BLOCKS, _SHADED = 700, 8  # bent by more steps of 8 bits than light would be
_LEAST_SPAN = 32.0  # steps of 8 bits
_MOST_FEATURES, _AROUND_FEATURES = 0.06, 16  # their share of the picture, and their margin
_COMPACT = 0.35  # of the picture's sides
_PLAIN = 0.2  # of the picture's range


class Features(NamedTuple):
    is_plain: bool  # it has no detail, or just a few small features
    landmark: Array | None  # masks those few
    can_be_aligned: bool
    has_tones: bool  # the white of a binary picture is a level like any other, not a clipped one
    span: float  # its range, from black or its darkest


def features_of(place: Place, picture: Picture, used: Array | None) -> Features:
    coarse = halved(place, picture.planes, COARSE)
    whole, small = whole_blocks(picture.shape, used, 2**COARSE), to_host(coarse)
    shown = small[:, whole] if used is not None and whole.any() else small
    level = abs(picture.zero / picture.unit + float(shown.mean()))
    step = max(picture.shape[0] // 128, 1)
    rows = to_host(picture.planes[:, ::step, :]).astype(np.float32)
    noise = float(abs(np.diff(rows)).mean())
    detail = (_bends(small) > 6 * noise + 2) & whole | (noise > _MOST_NOISE * level + 2)
    landmark = _around_features(detail, small, picture.shape, 2**COARSE)
    is_plain, can_be_aligned = landmark is not None or not detail.any(), bool(detail.any())
    if not can_be_aligned:
        wide = halved(place, coarse, halvings(small.shape[1:], _SHADED_BLOCKS, 8))
        can_be_aligned = bool(_bends(to_host(wide)).max() > 2 * noise + _SHADED)
    span = max(float(np.ptp(shown)), 0.25 * float(shown.max()), _LEAST_SPAN)
    if is_plain:
        span = max(span, 0.25 * level, 20 * noise)
    else:  # shrinking flattens a fine pattern
        sample = rows[:, ::5] if used is None else rows[:, ::5][:, used[:: 5 * step]]
        span = max(span, 2 * float(sample.std())) if sample.size else span
    tones = abs(rows[..., ::3] - (picture.low + picture.high) / 2) < 0.4 * (
        picture.high - picture.low
    )
    return Features(is_plain, landmark, can_be_aligned, bool(tones.mean() > 0.15), span)


def _bends(planes: Array) -> Array:
    """The greatest curvature of any channel, and 0 at the border."""
    bends = np.diff(planes, 2, axis=1)[:, :, 1:-1] + np.diff(planes, 2, axis=2)[:, 1:-1]
    return np.pad(abs(bends).max(axis=0), 1)


def _around_features(detail: Array, coarse: Array, shape: Shape, size: int) -> Array | None:
    """A mask of `shape` if the picture is plain but for a few small features.

    `detail` marks them in `coarse`, which is shrunk by `size`.
    """
    if not 0 < detail.mean() < _MOST_FEATURES:
        return None
    from scipy import ndimage

    near = ndimage.maximum_filter(detail, 2 * (_AROUND_FEATURES // size) + 1)
    if not is_compact(detail) and (
        near.mean() > 0.5 or np.ptp(coarse[:, ~near], axis=1).max() > _PLAIN * np.ptp(coarse)
    ):
        return None
    near = near.repeat(size, axis=0).repeat(size, axis=1)
    return np.pad(near, [(0, side % size) for side in shape], "edge")


def is_compact(mask: Array) -> bool:
    """Whether all of it lies in one place, too small to tell a turn by."""
    spans = (np.ptp(np.flatnonzero(mask.any(axis=axis))) for axis in (1, 0))
    return all(span <= _COMPACT * side for span, side in zip(spans, mask.shape, strict=True))
