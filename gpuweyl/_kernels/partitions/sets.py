"""The components of a list of edges."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.disjoint_sets import root_of
from gpuweyl._kernels.portable import int64


def components(count: int, first: Array, second: Array) -> tuple[Array, int]:
    """The labels of `count` nodes once the pairs are joined, by first member, and their number."""
    labels, ends = np.arange(count, dtype=np.int32), np.array([first, second], np.int32)
    count = on_cpu(_components)(ends, labels)
    return labels.astype(np.int64), count


def _components(ends: Any, parents: Any) -> int:
    for edge in range(ends.shape[1]):
        join(parents, int64(ends[0, edge]), int64(ends[1, edge]))
    return number_sets(parents)


def join(parents: Any, one: int, other: int) -> None:
    own, theirs = root_of(parents, one), root_of(parents, other)
    parents[max(own, theirs)] = min(own, theirs)


def number_sets(parents: Any) -> int:
    """Replace each parent by its set's number, and count the sets."""
    count = 0
    for node in range(len(parents)):  # a parent comes earlier, so it holds its number by now
        is_root = parents[node] == node
        parents[node] = count if is_root else parents[parents[node]]
        count += is_root
    return count
