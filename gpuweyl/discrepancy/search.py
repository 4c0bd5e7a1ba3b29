"""Find the best placement of a template, or all the good ones."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, to_host
from gpuweyl._backend.checks import as_count
from gpuweyl._backend.cuda import on_input_device
from gpuweyl.discrepancy.contest import Contest, Rows
from gpuweyl.discrepancy.match import Match
from gpuweyl.discrepancy.options import Cells
from gpuweyl.discrepancy.poses import list_poses
from gpuweyl.discrepancy.problem import pose_problem


@on_input_device
def find_template(
    image: Array,
    template: Array,
    *,
    normalize: str = "contrast",
    kind: str = "integral",
    cells: Cells = "auto",
    mask: Array | None = None,
    angles: Iterable[float] | None = None,
    scales: Iterable[float] | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Match:
    """Find where a template fits an image best.

    The result is exactly the minimum of `discrepancy_map` with the same options, and the first in
    row-major order among equals, but most placements are ruled out by cheap bounds. There is
    always a best place: its `score` tells whether the template is really there.

    Parameters
    ----------
    image : array of shape (..., H, W)
    template : array of shape (..., h, w)
        Leading axes are batches, and broadcast against each other.
    normalize, kind, mask, ndim, channel_axis
        As for `discrepancy_map`.
    cells : int, one int per axis, or "auto", optional
        As for `discrepancy_map`. "auto" is 7 per axis, and fewer for small templates.
    angles : sequence of float, optional
        Also turn the template by each of these, in degrees anticlockwise.
    scales : sequence of float, optional
        Also enlarge it by each of these. Combinations that do not fit in the image are left out,
        and the one with the best score wins.

    Returns
    -------
    Match
        With the batch's leading axes on every field.

    Raises
    ------
    ValueError
        If the template does not fit, is flat under "contrast", or a used pixel is not finite.

    Examples
    --------
    >>> image = np.random.default_rng(0).integers(0, 256, (90, 120), dtype=np.uint8)
    >>> find_template(image, image[30:54, 70:102])
    Match(position=(30, 70), subpixel=(30.0, 70.0), score=1.000)
    """
    problem = pose_problem(
        image,
        template,
        normalize=normalize,
        kind=kind,
        cells=cells,
        mask=mask,
        ndim=ndim,
        channel_axis=channel_axis,
        must_fit=angles is None and scales is None,
    )
    poses = list_poses(problem, angles, scales)
    parts = ((Contest(problem, job, slots, poses).best(), slots) for job, slots in problem.jobs())
    return Match(*problem.assemble(parts))


@on_input_device
def find_all(
    image: Array,
    template: Array,
    *,
    min_score: float = 0.6,
    max_matches: int | None = None,
    max_overlap: float = 0.3,
    normalize: str = "contrast",
    kind: str = "integral",
    cells: Cells = "auto",
    mask: Array | None = None,
    angles: Iterable[float] | None = None,
    scales: Iterable[float] | None = None,
    ndim: int = 2,
    channel_axis: int | None = None,
) -> Match:
    """Find every place where a template occurs, best first.

    A match is a local minimum of `discrepancy_map` that scores well enough and does not overlap
    a better match too much.

    Parameters
    ----------
    image, template, normalize, kind, cells, mask, angles, scales, ndim, channel_axis
        As for `find_template`.
    min_score : float, optional
        The least `Match.score`, at most 1.
    max_matches : int, optional
        The most matches for each item of the batch.
    max_overlap : float, optional
        The share of the smaller one's area that two matches may have in common.

    Returns
    -------
    Match
        With one leading axis, possibly empty. For a batch, `item` tells whose each match is.

    Examples
    --------
    >>> signal = [0, 1, 3, 1, 0, 0, 0, 2, 6, 2, 0, 5, 5, 0]
    >>> find_all(signal, [0, 1, 3, 1, 0], min_score=0.9, ndim=1).position
    array([[0],
           [6]])
    """
    _require_between("min_score", min_score, -math.inf, 1)
    _require_between("max_overlap", max_overlap, 0, 1)
    if max_matches is not None:
        as_count("max_matches", max_matches)
    problem = pose_problem(
        image,
        template,
        normalize=normalize,
        kind=kind,
        cells=cells,
        mask=mask,
        ndim=ndim,
        channel_axis=channel_axis,
        must_fit=angles is None and scales is None,
    )
    poses = list_poses(problem, angles, scales)
    place, xp = problem.place, problem.place.xp
    found = []
    for job, slots in problem.jobs():
        found += Contest(problem, job, slots, poses).distinct(
            float(min_score), max_overlap, max_matches
        )
    rows = Rows(*map(xp.concat, zip(*found, strict=True)))
    positions, items, scores = map(to_host, (rows.position, rows.item, rows.score))
    order = place.upload(np.lexsort((*positions.T[::-1], items, -scores)))
    return Match(*(place.export(xp.take(field, order, axis=0)) for field in rows))


def _require_between(name: str, value: Any, low: float, high: float) -> None:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; pass a number")
    if not low <= float(value) <= high:
        allowed = f"from {low} to {high}" if math.isfinite(low) else f"of at most {high}"
        raise ValueError(f"{name} is {value}; pass a number {allowed}")
