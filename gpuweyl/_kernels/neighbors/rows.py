"""Compressed rows from lists of edges, on either device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuweyl._backend import memory, threads
from gpuweyl._backend.arrays import Array, Place
from gpuweyl._backend.sparse import Csr, as_matrix, from_scipy, row_numbers, row_spans
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.neighbors import cpu_rows

_PIECE = 16_384  # rows that are worth waking a thread for
_LONGEST_RANKED = 256  # in whole vectors; transposing sorts longer rows sooner
_SORT_BYTES = 80  # of a GPU's temporaries for each entry


class Edges(NamedTuple):
    """Undirected edges, each listed once."""

    first: Array  # int32
    second: Array  # int32
    values: Array  # float64


def no_edges(place: Place, count: int) -> Csr:
    return Csr(place.full(count + 1, 0, np.int32), place.empty(0, np.int32), place.empty(0, float))


def symmetric(place: Place, count: int, parts: Sequence[Edges]) -> Csr:
    """The sorted rows of `count` nodes, with every edge in both directions."""
    if not (entries := 2 * sum(part.first.shape[0] for part in parts)):
        return no_edges(place, count)
    if place.target == "cuda":
        return _symmetric_by_sorting(place, count, parts, entries)
    starts = np.zeros(count + 1, np.int32)
    for part in parts:
        on_cpu(cpu_rows.count_ends)(part.first, part.second, starts[1:])
    np.cumsum(starts, out=starts)
    csr, cursors = Csr(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1])), starts.copy()
    for part in parts:
        on_cpu(cpu_rows.scatter)(*part, cursors, csr.columns, csr.weights)
    return sort_rows(place, csr)


def _symmetric_by_sorting(place: Place, count: int, parts: Sequence[Edges], entries: int) -> Csr:
    xp, done = place.xp, 0
    starts = place.full(count + 1, entries, np.int32)
    csr = Csr(starts, place.empty(entries, np.int32), place.empty(entries, np.float64))
    both_ways = [*parts, *(Edges(part.second, part.first, part.values) for part in parts)]
    for span in memory.chunks(place, count, -(-_SORT_BYTES * entries // count)):
        taken: list[Sequence[Array]] = list(both_ways)
        if span.stop - span.start < count:
            inside = ((part.first >= span.start) & (part.first < span.stop) for part in both_ways)
            taken = [[x[kept] for x in part] for part, kept in zip(both_ways, inside, strict=True)]
        rows, columns, values = (xp.concat(arrays) for arrays in zip(*taken, strict=True))
        order = xp.argsort(place.cast(rows, np.int64) * count + columns)
        numbers = place.cast(place.arange(span.start, span.stop), np.int32)
        starts[span] = place.cast(xp.searchsorted(xp.take(rows, order), numbers) + done, np.int32)
        if rows.shape[0]:
            filled = slice(done, done := done + rows.shape[0])
            csr.columns[filled], csr.weights[filled] = (
                xp.take(x, order) for x in (columns, values)
            )
    return csr


def sort_rows(place: Place, csr: Csr) -> Csr:
    """A symmetric matrix with each row's columns ascending. The argument may be overwritten."""
    xp = place.xp
    if place.target == "cuda":
        for start, stop, span in row_spans(csr, memory.items_that_fit(place, _SORT_BYTES)):
            order = xp.argsort(row_numbers(place, csr, start, stop) * csr.rows + csr.columns[span])
            for part in csr.columns, csr.weights:
                part[span] = xp.take(part[span], order)
        return csr
    if np.diff(csr.starts).max() > _LONGEST_RANKED:
        return from_scipy(as_matrix(csr).T)

    def sort(start: int, stop: int) -> None:
        scratch = np.empty((2, _LONGEST_RANKED), np.int32), np.empty(_LONGEST_RANKED)
        on_cpu(cpu_rows.sort_short_rows)(*csr, *scratch, start, stop)

    threads.share(sort, csr.rows, _PIECE, threads.get_num_threads())
    return csr
