"""Sparse matrices: SciPy's on the host and CuPy's on a CUDA device, as plain arrays in between."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import HOST, Array, Place, place_of, to_host

ENTRY_BYTES = 12
_MOST_INDEXED = 2**31 - 1


class Csr(NamedTuple):
    """Compressed rows: row i has `columns` and `weights` from `starts[i]` to `starts[i + 1]`."""

    starts: Array  # int32
    columns: Array  # int32
    weights: Array  # float64

    @property
    def rows(self) -> int:
        return int(self.starts.shape[0]) - 1

    def trimmed(self) -> Csr:
        """Without spare room at the end. This and the next three methods are for the host."""
        return Csr(self.starts, self.columns[: self.starts[-1]], self.weights[: self.starts[-1]])

    def block(self, first: int, stop: int) -> Csr:
        """Those rows, whose entries all lie in the same columns."""
        if stop - first == self.rows:
            return self
        entries = slice(self.starts[first], self.starts[stop])
        starts = self.starts[first : stop + 1] - self.starts[first]
        return Csr(starts, self.columns[entries] - np.int32(first), self.weights[entries])

    def row_sums(self) -> Array:
        sums, filled = np.zeros(self.rows), np.flatnonzero(np.diff(self.starts))
        sums[filled] = np.add.reduceat(self.weights, self.starts[filled])
        return sums

    def transposed(self) -> Csr:
        import scipy.sparse

        return from_scipy(scipy.sparse.csr_array((self.weights, self.columns, self.starts)).T)

    def on_host(self) -> Csr:
        return Csr(*map(to_host, self))

    def on(self, place: Place) -> Csr:
        """From the host."""
        return Csr(*map(place.upload, self))


def as_matrix(csr: Csr) -> Any:
    """A square `csr_array` on the arrays' device. Each row's columns must ascend."""
    parts, shape = (csr.weights, csr.columns, csr.starts), (csr.rows, csr.rows)
    if place_of(csr.weights).target == "cuda":
        return cuda.sparse_module().csr_array(parts, shape=shape)
    import scipy.sparse

    return scipy.sparse.csr_array(parts, shape=shape)


def from_scipy(given: Any) -> Csr:
    """From a sparse float64 matrix on the host."""
    import scipy.sparse

    matrix = scipy.sparse.csr_array(given)
    starts, columns = scipy.sparse.safely_cast_index_arrays(matrix, np.int32)[::-1]
    # Numba would compile again for read-only arrays.
    return Csr(
        *(np.require(part, requirements=("C", "W")) for part in (starts, columns, matrix.data))
    )


def from_dense(matrix: Array) -> Csr:
    """From a float64 matrix on the host. SciPy would take ten times as long, by way of COO."""
    stored = matrix != 0
    starts = np.cumulative_sum(np.count_nonzero(stored, axis=1), include_initial=True)
    if starts[-1] > _MOST_INDEXED:
        raise ValueError(f"affinity has {starts[-1]:,} entries; pass a sparser one")
    columns = np.broadcast_to(np.arange(len(matrix), dtype=np.int32), matrix.shape)
    return Csr(starts.astype(np.int32), columns[stored], matrix[stored])


def place_of_operator(operator: Any) -> Place:
    """Where a `LinearOperator` takes its vectors."""
    of_cupy = any(kind.__module__.startswith("cupyx.") for kind in type(operator).__mro__)
    return place_of(cuda.to_device(np.zeros(1))) if of_cupy else HOST


def on_matrix_device(function: cuda.Function) -> cuda.Function:
    """Run the function on the device of its argument `affinity`, which comes first."""

    @functools.wraps(function)
    def wrapper(affinity: Any, *args: Any, **kwargs: Any) -> Any:
        with cuda.device_of(getattr(affinity, "data", None) if is_sparse(affinity) else affinity):
            return function(affinity, *args, **kwargs)

    return cast(cuda.Function, wrapper)


def is_sparse(value: Any) -> bool:
    """Of any format, on either device."""
    return hasattr(value, "tocsr")


def row_numbers(place: Place, csr: Csr, start: int, stop: int) -> Array:
    """The row of each entry in the rows from `start` to `stop`, as int64."""
    starts = csr.starts[start : stop + 1]
    if place.target == "cpu":
        return place.xp.repeat(place.arange(start, stop), starts[1:] - starts[:-1])
    # CuPy's repeat wants its counts on the host.
    entries = place.arange(int(starts[0]), int(starts[-1]))
    return place.xp.searchsorted(place.cast(starts, "int64"), entries, side="right") + (start - 1)


def row_spans(csr: Csr, entries: int) -> Iterator[tuple[int, int, slice]]:
    """Runs of rows that have about so many entries, each with the slice of those."""
    step = max(entries * csr.rows // max(csr.columns.shape[0], 1), 1)
    for start in range(0, csr.rows, step):
        stop = min(start + step, csr.rows)
        if (first := int(csr.starts[start])) < (last := int(csr.starts[stop])):
            yield start, stop, slice(first, last)


def most_entries(place: Place) -> int:
    """The most that one matrix may hold: what int32 can index and a third of the host's memory.

    A GPU needs no such limit, as it refuses an allocation that it cannot back.
    """
    if place.target == "cuda" or not hasattr(os, "sysconf"):
        return _MOST_INDEXED
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(_MOST_INDEXED, memory // 3 // ENTRY_BYTES)
