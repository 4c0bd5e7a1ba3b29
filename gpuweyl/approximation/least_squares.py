"""The exact least-squares runs of sorted values, on the host.

`gaps` has the step up to each value, 0 for an item's first. Runs are given by their bounds.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.specialise import on_cpu
from gpuweyl._kernels.levels import runs

_WORTH_SIFTING = 2**14  # values times cuts
_VALUES_PER_BLOCK = 6  # with fewer, sifting saves less than it takes
_ROUNDING = 1e-11  # of the explained error


class Pooled(NamedTuple):
    """Runs as values of their own. `offsets` leads from a run's first value to its mean."""

    gaps: Array
    counts: Array
    offsets: Array
    spans: Array


def pooled(gaps: Array, counts: Array, bounds: Array) -> Pooled:
    sizes, offsets, spans = out = np.empty((3, len(bounds) - 1))
    on_cpu(runs.pool)(gaps, counts, bounds, out)
    return Pooled(np.append(0, (spans - offsets)[:-1] + offsets[1:]), sizes, offsets, spans)


def errors_of_runs(gaps: Array, counts: Array, cuts: Array) -> Array:
    errors = np.empty(len(cuts))
    on_cpu(runs.run_errors)(gaps, counts, cuts, errors)
    return errors


def best_runs_of_each(gaps: Array, counts: Array, bounds: Array, count: int) -> Array:
    """The `count + 1` bounds of the best runs of each item, counted from its start."""
    items = len(bounds) - 1
    if len(counts) * (count - 1) < _WORTH_SIFTING * items:
        cuts, sure, _ = _solve(gaps, counts, bounds, count, count)
    else:
        cuts, sure = np.empty((items, 1, count + 1), np.int64), np.zeros(items, bool)
    for item in (~sure).nonzero()[0]:
        own = slice(bounds[item], bounds[item + 1])
        cuts[item] = best_runs(gaps[own], counts[own], count, count)
    return cuts[:, 0]


def best_runs(gaps: Array, counts: Array, fewest: int, most: int) -> Array:
    """A row for each count g from `fewest` to `most`, which starts with the best g + 1 bounds."""
    if 0 < (largest := gaps.max()) < 2**-100:  # squares might underflow
        gaps, largest = np.ldexp(gaps, -math.frexp(largest)[1]), math.frexp(largest)[0]
    left, kept = (gaps, counts), _sifted(gaps, counts, fewest, most)
    if kept is not None:
        left = pooled(gaps, counts, kept)[:2]
    (cuts,), (sure,), _ = _solve(*left, np.array([0, len(left[0])]), fewest, most)
    cuts = cuts if kept is None else kept[cuts]
    if not sure:
        # A far value, such as a mark for missing data, drowns the others' differences. No good
        # run spans a gap that alone costs more than a known answer, so such gaps can be narrowed.
        errors = errors_of_runs(gaps, counts, cuts)
        (total,) = errors_of_runs(gaps, counts, np.array([[0, len(counts)]]))
        for row in np.flatnonzero((errors > 0) & (errors < runs.DOUBTFUL * total)):
            if (widest := 2 * math.sqrt(errors[row])) < largest / 16:
                cuts[row:] = best_runs(np.minimum(gaps, widest), counts, fewest + int(row), most)
                break
    return cuts


def _solve(
    gaps: Array, counts: Array, bounds: Array, fewest: int, most: int, layers: int = 2
) -> tuple[Array, Array, Array]:
    """Each item's cuts and whether they are sure, and the last layers of the programme."""
    items = len(bounds) - 1
    width = 1 + (len(counts) if items == 1 else int(np.diff(bounds).max()))
    room, trail = np.zeros((2 + layers, width)), np.empty((most, width // 4 + 1), np.uint8)
    cuts, sure = np.zeros((items, most - fewest + 1, most + 1), np.int64), np.empty(items, bool)
    tables = room, np.empty(width, np.int64), trail
    on_cpu(runs.best_cuts)(gaps, counts, bounds, tables, cuts, sure)
    return cuts, sure, room[2:]


def _sifted(gaps: Array, counts: Array, fewest: int, most: int) -> Array | None:
    """The few bounds that the best runs may have, found from blocks of values.

    Cutting only between blocks explains no more error than the optimum. Sharing each block's
    weight between its ends, so that the mean stays, explains no less, because the square of the
    distance to the nearest centre is a square plus a concave function. So a block has no cut
    if the best runs of the shared weights that are cut there explain less than the former.
    """
    size = len(counts)
    step = int(2 * math.sqrt(size) / most)
    if size * (most - 1) < _WORTH_SIFTING or step < _VALUES_PER_BLOCK:
        return None
    wide = np.flatnonzero(gaps > 2 * math.sqrt(step) * gaps.mean())  # each is a block of its own
    bounds = np.sort(np.concatenate([np.arange(0, size, step), wide - 1, wide, [size - 1, size]]))
    bounds = bounds[np.diff(bounds, prepend=-1) > 0]
    blocks = pooled(gaps, counts, bounds)
    upper = blocks.counts[:-1] * blocks.offsets[:-1] / blocks.spans[:-1]
    weights, spans = blocks.counts - np.diff(upper, prepend=0, append=0), blocks.spans[:-1]
    reached = _explained(blocks.gaps, blocks.counts, most)[:, -1] * (1 - _ROUNDING)
    below = _explained(np.append(0, spans), weights, most)[:, 1:-1]
    above = _explained(np.append(0, spans[::-1]), weights[::-1].copy(), most)[:, -2:0:-1]
    possible = np.zeros(len(spans), bool)
    for count in range(max(fewest, 2), most + 1):
        possible |= (below[: count - 1] + above[count - 2 :: -1]).max(axis=0) >= reached[count - 1]
    inner = np.flatnonzero(np.repeat(possible, np.diff(bounds[:-1]))) + 1
    return np.concatenate([[0], inner, [size]]) if 2 * len(inner) < size else None


def _explained(gaps: Array, counts: Array, most: int) -> Array:
    """[g - 1, n] is the most error that up to g runs explain of the first n values."""
    layers = _solve(gaps, counts, np.array([0, len(counts)]), 1, most, most)[2]
    return np.maximum.accumulate(layers)
