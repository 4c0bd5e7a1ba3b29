"""The connected pieces of a binary picture, and the gaps between them, from its runs of white."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.sparse import Csr
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.partitions.coarsening import members_of
from gpuweyl._kernels.partitions.sets import join, number_sets


class Runs(NamedTuple):
    """In row-major order, as int64. `lasts` are white."""

    rows: Array
    firsts: Array
    lasts: Array

    def pixels(self) -> tuple[Array, Array]:
        """Their rows and columns."""
        lengths = self.lasts - self.firsts + 1
        shifts = np.repeat(self.lasts + 1 - np.cumsum(lengths), lengths)
        return np.repeat(self.rows, lengths), np.arange(len(shifts)) + shifts


def label_runs(runs: Runs) -> tuple[Array, int]:
    """Each run's 8-connected piece, numbered in row-major order, and their count."""
    pieces = np.arange(len(runs.rows), dtype=np.int32)
    return pieces, on_cpu(_label)(*runs, pieces)


def _label(rows: Any, firsts: Any, lasts: Any, parents: Any) -> int:
    above = 0
    for run in range(len(rows)):
        row = rows[run] - 1
        while rows[above] < row or (rows[above] == row and lasts[above] < firsts[run] - 1):
            above += 1
        other = above
        while rows[other] == row and firsts[other] <= lasts[run] + 1:
            join(parents, run, other)
            other += 1
    return number_sets(parents)


def gaps(runs: Runs, pieces: Array, radii: Array) -> Csr:
    """For each piece, the others within its radius, and how far apart they are at the nearest."""
    count, room = len(radii), 16 * len(radii)
    row_starts = np.searchsorted(runs.rows, np.arange(runs.rows[-1] + 2))
    grouped = members_of(pieces, count)
    while True:
        out = Csr(np.zeros(count + 1, np.int32), np.empty(room, np.int32), np.empty(room))
        slots = np.full(count, -1, np.int32)
        if on_cpu(_find_gaps)(*runs, row_starts, pieces, *grouped, radii, slots, *out):
            return out.trimmed()._replace(weights=np.sqrt(out.trimmed().weights))
        room *= 4


def _find_gaps(
    rows: Any,
    firsts: Any,
    lasts: Any,
    row_starts: Any,
    pieces: Any,
    piece_starts: Any,
    members: Any,
    radii: Any,
    slots: Any,
    starts: Any,
    others: Any,
    squares: Any,
) -> bool:
    """False if there was no room."""
    kept = 0
    for piece in range(len(radii)):
        reach = int(radii[piece]) if radii[piece] >= 2 else 0  # no two pieces are closer
        for member in range(piece_starts[piece], piece_starts[piece + 1] if reach else 0):
            run = members[member]
            for row in range(
                max(rows[run] - reach, 0), min(rows[run] + reach + 1, len(row_starts) - 1)
            ):
                other = _first_from(
                    lasts, row_starts[row], row_starts[row + 1], firsts[run] - reach
                )
                while other < row_starts[row + 1] and firsts[other] <= lasts[run] + reach:
                    across = max(firsts[other] - lasts[run], firsts[run] - lasts[other], 0)
                    square, theirs = float(across**2 + (row - rows[run]) ** 2), pieces[other]
                    other += 1
                    if theirs == piece or square > radii[piece] ** 2:
                        continue
                    if slots[theirs] < starts[piece]:
                        if kept == len(others):
                            return False
                        slots[theirs], others[kept], squares[kept] = kept, theirs, square
                        kept += 1
                    squares[slots[theirs]] = min(squares[slots[theirs]], square)
        starts[piece + 1] = kept
    return True


def _first_from(ascending: Any, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
