"""Distances between feature rows and between histograms."""

from __future__ import annotations

import math

import numpy as np

from gpuweyl._backend.arrays import Array, Place, adopt, first_true, require_finite
from gpuweyl._backend.checks import as_positive, require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.texture import cpu_pairs as kernel
from gpuweyl._kernels.texture.launch import reduce_pairs
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.discrepancy.patterns import blocks

_SAFE = 1e100  # within this factor of 1, sums of squares stay in float64's range
_POWER = -1  # a reduction that has no kernel
_REDUCTIONS = {
    "l1": kernel.ABSOLUTE,
    "l2": kernel.SQUARED,
    "linf": kernel.LARGEST,
    "lp": _POWER,
    "cosine": kernel.SQUARED,
    "chi2": kernel.CHI_SQUARED,
    "bhattacharyya": kernel.SQUARED,
    "emd": kernel.TRANSPORT,
    "discrepancy": kernel.RANGE,
}
METRICS = tuple(_REDUCTIONS)
_OF_HISTOGRAMS = "chi2", "bhattacharyya", "emd"
_SCALE_FREE = "cosine", "bhattacharyya", "emd"


@on_input_device
def distances(
    a: Array, b: Array | None = None, *, metric: str = "l1", p: float | None = None
) -> Array:
    """The distance from every row of `a` to every row of `b`.

    Parameters
    ----------
    a, b : (..., columns) arrays
        Feature rows or histograms. Without `b`, the rows of `a` are compared with each other.
    metric : str
        "l1", "l2", "linf", or "lp" with `p`: that norm of `a - b`.
        "cosine": one minus the cosine of the angle.
        "discrepancy": the largest absolute sum of `a - b` over a run of columns.
        "chi2": half the sum of `(a - b)² / (a + b)`.
        "bhattacharyya": one minus the sum of `sqrt(a * b)`, with rows scaled to sum to 1.
        "emd": the earth mover's distance in bins, with rows scaled to sum to 1.
        The last three need non-negative rows.
    p : float, optional
        The exponent of "lp", above 0. The default is 2.

    Returns
    -------
    float64 array of shape `a.shape[:-1] + b.shape[:-1]`

    Examples
    --------
    >>> distances([1, 0, 0], [[0, 1, 0], [0, 0, 1]], metric="emd")
    array([1., 2.])
    """
    metric, p = checked_metric(metric, p)
    place, (a, b) = adopt(a=a, b=a if b is None else b)
    first, second = checked_rows(place, metric, a=a, b=b)
    table = pairwise(place, first, second, metric, p)
    return place.export(place.reshape(table, (*a.shape[:-1], *b.shape[:-1])))


def checked_metric(metric: str, p: float | None) -> tuple[str, float]:
    require_choice("metric", metric, METRICS)
    if metric != "lp" and p is not None:
        raise ValueError(f"p is {p} but metric is {metric!r}; pass metric='lp', or leave p out")
    p = 2.0 if p is None else math.inf if p == math.inf else as_positive("p", p)
    return {1.0: "l1", 2.0: "l2", math.inf: "linf"}.get(p, "lp") if metric == "lp" else metric, p


def checked_rows(place: Place, metric: str, **named: Array) -> list[Array]:
    """Float64 tables, scaled row by row if the metric asks for it."""
    xp, tables = place.xp, []
    for name, array in named.items():
        if array.ndim == 0 or 0 in array.shape:
            raise ValueError(f"{name} has shape {array.shape}; pass at least one row of numbers")
        require_finite(name, array)
        rows = place.cast(array, "float64")
        if metric in _OF_HISTOGRAMS and xp.any(rows < 0):
            index = first_true(rows < 0)
            raise ValueError(
                f"{name} has {float(rows[index])} at {index}, but {metric!r} compares histograms; "
                "pass non-negative rows, or choose another metric"
            )
        if metric in _SCALE_FREE:
            rows = _normalised(place, name, rows, metric)
        tables.append(place.reshape(rows, (-1, rows.shape[-1])))
    if len({table.shape[1] for table in tables}) > 1:
        listed = " and ".join(f"{name} has {array.shape[-1]}" for name, array in named.items())
        raise ValueError(f"the numbers of columns differ: {listed}; pass rows of one length")
    return tables


def _normalised(place: Place, name: str, rows: Array, metric: str) -> Array:
    xp = place.xp
    with np.errstate(over="ignore"):
        sizes = xp.sqrt(xp.vecdot(rows, rows)) if metric == "cosine" else xp.sum(rows, axis=-1)
    if not xp.all((sizes > 1 / _SAFE) & (sizes < _SAFE)):
        peaks = xp.max(xp.abs(rows), axis=-1, keepdims=True)
        if xp.any(peaks == 0):
            raise ValueError(
                f"{name} has a row of zeros at {first_true(peaks == 0)[:-1]}, which {metric!r} "
                "cannot normalise; drop it, or choose another metric"
            )
        return _normalised(place, name, rows / peaks, metric)
    rows = rows / sizes[..., None]
    return xp.sqrt(rows) if metric == "bhattacharyya" else rows


def pairwise(place: Place, a: Array, b: Array, metric: str, p: float) -> Array:
    """The distances between tables from `checked_rows`."""
    xp, reduction, unit = place.xp, _REDUCTIONS[metric], 1.0
    if metric not in _SCALE_FREE:
        peak = max(max(float(xp.max(rows)), -float(xp.min(rows))) for rows in (a, b))
        if peak and not 1 / _SAFE < peak < _SAFE:
            a, b, unit = a / peak, b / peak, peak
    if place.target == "cpu" and reduction != _POWER:
        table = reduce_pairs(reduction, a, b)
    else:
        table = place.empty((a.shape[0], b.shape[0]), "float64")
        for run in blocks(place, b.shape[0], b.shape[1]):
            for some in blocks(place, a.shape[0], (run.stop - run.start) * b.shape[1]):
                table[some, run] = _reduced(place, reduction, a[some, None, :], b[run, :], p)
    if metric == "l2":
        table **= 0.5
    # Between unit vectors, half the squared distance is 1 - cosine, and does not cancel.
    unit /= 2 if metric in ("cosine", "bhattacharyya", "chi2") else 1
    if unit != 1:
        table *= unit
    return table


def _reduced(place: Place, reduction: int, a: Array, b: Array, p: float) -> Array:
    xp, steps = place.xp, a - b
    if reduction == kernel.RANGE:
        return norm_of_sums(partial_sums(steps, 1), "integral", 1)
    if reduction == kernel.SQUARED:
        return xp.sum(steps * steps, axis=-1)
    if reduction == kernel.CHI_SQUARED:
        return xp.sum(steps * steps / xp.maximum(a + b, kernel.TINY), axis=-1)
    sizes = xp.abs(xp.cumulative_sum(steps, axis=-1) if reduction == kernel.TRANSPORT else steps)
    if reduction in (kernel.ABSOLUTE, kernel.TRANSPORT):
        return xp.sum(sizes, axis=-1)
    largest = xp.max(sizes, axis=-1)
    if reduction == kernel.LARGEST:
        return largest
    shares = sizes / xp.maximum(largest[..., None], kernel.TINY)  # whose powers cannot overflow
    return largest * xp.sum(shares**p, axis=-1) ** (1 / p)
