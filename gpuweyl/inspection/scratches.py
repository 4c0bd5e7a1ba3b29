"""Scratches: tell a faint one by its shape, and join the stretches of a long one."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.cluster.pieces import pieces_of
from gpuweyl.inspection.sheets import Deviations, Sheet

_LEAST_LENGTH = 24  # of a stretch whose direction can be relied on
_SLENDER = 8  # its length over its width
_OFF_LINE, _OFF_ANGLE = 1.5, 0.03  # pixels, and more for each pixel of the gap
_GAP = 1.5  # times the two lengths
_MOST_LINES = 64  # the longest; it bounds the time
_FEWEST, _MOST_PIXELS = 3, 50_000  # of a stretch; the second bounds the memory
_SHORTEST, _WIDEST, _CURVED = 12, 3.0, 0.08  # of a faint one; a curve widens with its length
_LEAST_SCORE = 0.77  # its mean
_MOST_ACROSS = 0.25, 60  # times the piece's own energy, if it follows an edge and if not
_STEADY = 0.5  # of that across it, if the same all along
_ASIDE, _FOLLOWS = 2.5, 5.0  # pixels; and the master's energy across an edge, over that along it


def piece_numbers(points: Array) -> Array:
    """For (2, n) rows and columns in row-major order, each one's connected piece."""
    if not points.shape[1]:
        return np.zeros(0, np.int32)
    runs, of_runs, _ = pieces_of(points.T.astype(np.int64, copy=False))
    return np.repeat(of_runs, runs.lasts - runs.firsts + 1)


def faint(found: Deviations, sheet: Sheet, gain: float, pieces: Array) -> Array:
    """Which pixels lie in thin, long pieces that follow no edge of the master.

    Uneven light makes wide pieces, and jitter and blur make ones that follow edges.
    """
    areas = np.bincount(pieces)
    in_line = ((areas >= _FEWEST) & (areas <= _MOST_PIXELS))[pieces]
    if not (long := np.flatnonzero(in_line)).size:
        return in_line
    # Noise and texture break a scratch up. At half the size, small gaps close.
    rows, columns = found.points.take(long, axis=1).astype(np.int64) >> 1
    cells, of_pixels = np.unique(rows << 32 | columns, return_inverse=True)
    pieces = piece_numbers(np.stack(np.divmod(cells, 1 << 32)))[of_pixels]
    sums = _moments(found.points.take(long, axis=1), pieces, pieces.max() + 1)
    _, directions, lengths, widths = _segments(sums)
    lines = (lengths >= _SHORTEST) & (widths <= _WIDEST + _CURVED * lengths)
    lines &= np.bincount(pieces, found.line_scores[long]) >= _LEAST_SCORE * sums[0]
    in_line[long] = thin = lines[pieces]
    if thin.any():
        long, pieces = long[thin], pieces[thin]
        steps = np.outer([0, 1, -1, 1j, -1j], _ASIDE * directions[pieces])
        steps = np.rint([steps.imag, steps.real]).astype(np.int64)
        values = sheet.read(found.points[:, long], steps)[found.channels[long], :, range(len(long))]
        changes = (values[:, 1:] - values[:, :1]).T
        along, across = (np.bincount(pieces, c[0] ** 2 + c[1] ** 2) for c in np.split(changes, 2))
        steady = sum(np.bincount(pieces, c) ** 2 for c in changes[2:]) / sums[0, : len(along)]
        own = np.bincount(pieces, np.square(found.residuals[long] / gain))
        follows = (across > _FOLLOWS * along) | (steady > _STEADY * across)
        in_line[long] = (across < own * np.where(follows, *_MOST_ACROSS))[pieces]
    return in_line


def joined(points: Array, objects: Array) -> Array:
    """The objects' numbers, made equal for thin ones that continue a long and straight one.

    A scratch vanishes wherever it crosses its own shade.
    """
    areas = np.bincount(objects)
    slight = (areas <= _MOST_PIXELS)[objects]
    if np.count_nonzero(areas) < 2 or areas.max() < _LEAST_LENGTH:
        return objects
    sums = _moments(points.compress(slight, axis=1), objects[slight], len(areas))
    centres, directions, lengths, widths = _segments(sums)
    lines = np.flatnonzero((lengths >= _LEAST_LENGTH) & (lengths >= _SLENDER * widths))
    numbers, free = np.arange(len(areas), dtype=objects.dtype), lengths >= 2 * widths
    for line in lines[np.argsort(-lengths[lines])][:_MOST_LINES]:
        if not free[line]:
            continue
        free[line], members = False, numbers == line
        while True:
            centre, direction, length, width = _segments(sums[:, members].sum(axis=1))
            away, turn = (centres - centre) / direction, directions / direction
            gaps = (abs(away.real) - (length + lengths) / 2).clip(0)
            off = abs(away.imag) + abs(turn.imag) * lengths / 2
            more = free & (gaps <= _GAP * (length + lengths)) & (widths <= width + 1)
            more &= off <= _OFF_LINE + width / 2 + _OFF_ANGLE * gaps
            if not more.any():
                break
            members, free = members | more, free & ~more
        numbers[members] = line
    return numbers[objects]


def _moments(points: Array, groups: Array, count: int) -> Array:
    rows, columns = points.astype(np.float64)
    terms = None, rows, columns, rows * rows, rows * columns, columns * columns
    return np.stack([np.bincount(groups, term, count) for term in terms])


def _segments(sums: Array) -> tuple[Array, Array, Array, Array]:
    """From moments: centres and directions as complex numbers, lengths, and widths."""
    y, x, yy, xy, xx = sums[1:] / np.maximum(sums[0], 1)
    total, slant = xx - x * x + yy - y * y, (xx - x * x) - (yy - y * y) + 2j * (xy - x * y)
    lengths, widths = (np.sqrt(6 * abs(total + sign * abs(slant)) + 1) for sign in (1, -1))
    return x + 1j * y, np.exp(0.5j * np.angle(slant)), lengths, widths
