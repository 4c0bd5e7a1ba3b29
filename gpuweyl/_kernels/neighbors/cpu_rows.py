"""Put edges into compressed rows on the CPU."""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    address,
    fill,
    int32,
    load_first,
    opaque,
    prefetch,
    select,
    store,
)

_AHEAD = 32  # edges; rows lie all over memory, so they are fetched early


def count_ends(first: Any, second: Any, degrees: Any) -> None:
    for edge in range(len(first)):
        degrees[first[edge]] += 1
        degrees[second[edge]] += 1


def scatter(first: Any, second: Any, values: Any, ends: Any, indices: Any, data: Any) -> None:
    """Write each edge at the present `ends` of both its rows."""
    cursors, columns, weights, last = address(ends), address(indices), address(data), len(first) - 1
    for edge in range(len(first)):
        prefetch(cursors, second[min(edge + 2 * _AHEAD, last)])
        soon = cursors[second[min(edge + _AHEAD, last)]]
        prefetch(columns, soon)
        prefetch(weights, soon)
        row, column = first[edge], second[edge]
        for _ in range(2):
            at = cursors[row]
            columns[at], weights[at], cursors[row] = column, values[edge], at + 1
            row, column = column, row


def sort_short_rows(
    starts: Any, indices: Any, data: Any, integers: Any, floats: Any, start: int, stop: int
) -> None:
    """An entry's place is the count of smaller columns, which vectors find without a branch."""
    columns, weights, values = address(indices), address(data), address(floats)
    keys, ranks = address(integers, 0), address(integers, 1)
    for row in range(start, stop):
        first, length = starts[row], starts[row + 1] - starts[row]
        for entry in range(0, length, LANES):
            own, smaller = load_first(columns, first + entry, length - entry), fill(int32(0))
            for other in range(first, first + length):
                smaller += select(own > columns[opaque(other)], int32(1), int32(0))
            store(keys, entry, own)
            store(ranks, entry, smaller)
            store(values, entry, load_first(weights, first + entry, length - entry))
        for entry in range(length):
            at = first + ranks[opaque(entry)]
            columns[at], weights[at] = keys[entry], values[entry]
