"""The quasi-optimality criterion on solutions from any method."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from gpuweyl._backend import memory
from gpuweyl._backend.arrays import Array, Place, adopt, numpy_dtype, require_finite, to_host
from gpuweyl._backend.cuda import device_of
from gpuweyl.inverse.result import Choice

_FORMING = 0.4  # of the pace: a first step that is this much of the solution is still building it
_FASTEST_PACE = 1.5
_HUMP_WIDTH = 8.0  # in the logarithm of the parameter
_ENTRY_BYTES, _CACHED_ENTRIES = 32, 4096
_TINY = 1e-300
_NOISE_PER_STEP, _NOISE_PER_RISE = 0.3, 0.07
_GROWTH_WEIGHT = 3.0
_DEEP_VALLEY = 3.0  # a later rise by more than this factor is no further evidence


def quasi_optimal(solutions: Iterable[Array]) -> Choice:
    """Pick the regularised solution that differs least from the next, knowing no noise level.

    `solutions` are arrays of one shape, or one array with them along its first axis. Their
    parameters, or iteration counts, should form a geometric sequence, rising or falling.

    Differences also vanish where there is no regularisation left, and where there is nothing
    else. So each is weighed with the noise that the steps before it have let in.

    >>> quasi_optimal([[0.0], [0.8], [1.0], [1.1], [3.0], [9.0], [9.01]]).index
    2
    """
    if not isinstance(solutions, Iterable) and not getattr(solutions, "ndim", 0):
        raise TypeError(f"solutions is {solutions!r}; pass a sequence of arrays")
    if hasattr(solutions, "shape"):
        stack: Array = solutions
        solutions = [stack[i, ...] for i in range(stack.shape[0] if stack.ndim else 0)]
    named = {f"solutions[{i}]": solution for i, solution in enumerate(solutions)}
    if len(named) < 3:
        raise ValueError(f"solutions has {len(named)} entries; pass at least 3")
    place, arrays = adopt(**named)
    for name, array in zip(named, arrays, strict=True):
        if array.shape != arrays[0].shape or 0 in array.shape:
            raise ValueError(
                f"{name} has shape {array.shape} and solutions[0] has {arrays[0].shape}; "
                "pass arrays of one shape that are not empty"
            )
    with device_of(arrays[0]):
        products = _products(place, arrays)
        if not np.isfinite(products).all():
            for name, array in zip(named, arrays, strict=True):
                require_finite(name, array)
            raise ValueError("solutions are too large to square; scale them down")
        sizes, steps, overlaps = np.sqrt(products[0]), np.sqrt(products[1, 1:]), products[2, 1:]
        differences = place.upload(steps)
    digits = np.result_type(np.float32, *{numpy_dtype(array) for array in arrays})
    rounding = float(np.finfo(digits).eps) ** 0.6  # an ill-posed solve loses many digits
    if sizes[0] <= sizes[-1]:  # regularisation shrinks, so the strongest comes first
        index = _best(sizes, steps, overlaps, rounding)
    else:
        index = len(steps) - _best(sizes[::-1], steps[::-1], overlaps[::-1], rounding)
    return Choice(index, place.export(arrays[index]), place.export(differences))


def _products(place: Place, arrays: list[Array]) -> Array:
    """Each solution with itself, and the step to it with itself and with its shift by one entry."""
    xp, lines = place.xp, [place.reshape(array, (-1,)) for array in arrays]
    count, size = len(lines), lines[0].shape[0]
    run = memory.items_that_fit(place, _ENTRY_BYTES * count)
    run = min(run, _CACHED_ENTRIES) if place.target == "cpu" else run
    sums = place.full((3, count), 0, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, size, run):
            own, seen = min(run, size - start), slice(start, min(start + run + 1, size))
            values = xp.stack([place.cast(line[seen], np.float64) for line in lines])
            steps = values[1:, :] - values[:-1, :]
            sums[0, :] += xp.vecdot(values[:, :own], values[:, :own])
            sums[1, 1:] += xp.vecdot(steps[:, :own], steps[:, :own])
            sums[2, 1:] += xp.vecdot(steps[:, 1:], steps[:, :-1])
    return to_host(sums)


def _best(sizes: Array, steps: Array, overlaps: Array, rounding: float) -> int:
    """The chosen solution's index, where the most regularised comes first."""
    moves = np.flatnonzero(steps > rounding * sizes[1:])  # a repeat is no evidence of stability
    if moves.size < 2:
        return int(moves[0]) + 1 if moves.size else 0
    steps, before, after = steps[moves], sizes[moves], sizes[moves + 1]
    roughness = np.sqrt(1 - overlaps[moves] / steps**2)
    rises, highest_ahead = np.diff(steps, prepend=0), np.maximum.accumulate(steps[::-1])[::-1]
    formed = np.logical_or.accumulate(rises < 0)
    # About the logarithm of the parameters' ratio, which makes the rule the same for any ratio.
    pace = min(np.sort(np.abs(np.diff(np.log(steps))))[3 * (len(steps) - 1) // 4], _FASTEST_PACE)
    reach = math.ceil(_HUMP_WIDTH / max(pace, _HUMP_WIDTH / len(steps)))
    ahead = np.arange(len(steps))[:, None] + np.arange(reach + 1)
    highest_near = steps.take(ahead, mode="clip").max(axis=1)

    errors = np.where(formed, steps, 2 * steps) / np.minimum(highest_ahead / steps, _DEEP_VALLEY)
    # Noise comes with the roughest steps, with the last hump, and with every rise.
    noise = formed * steps * (roughness / roughness.max()) ** 4 * (steps / highest_near)
    lowest = np.minimum.accumulate(np.where(formed, steps, np.inf))
    noise *= np.minimum(steps / lowest - 0.5, 1)  # steps that stay level may be fine detail
    errors += _NOISE_PER_STEP * pace * (np.cumsum(noise) - noise)
    errors += _NOISE_PER_RISE * np.cumsum(formed * np.maximum(rises, 0))
    # A step along the solution is still undoing bias, and a rough one has more components to share.
    cosines = ((after - before) * (after + before) + steps**2) / (2 * steps * after + _TINY)
    errors *= (1 + _GROWTH_WEIGHT * np.abs(cosines)) / roughness
    errors[~formed & (steps > _FORMING * pace * (before + steps))] = np.inf
    best = len(steps) - 1 - int(np.argmin(errors[::-1]))
    return int(moves[best]) + (best == len(steps) - 1)
