"""Find the best placement of a template, or all the good ones."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._backend.cuda import on_input_device
from gpuweyl._kernels.discrepancy.job import Described, Job
from gpuweyl._kernels.discrepancy.matches import FAR, TINY, score_of
from gpuweyl.discrepancy.engines import choose_engine
from gpuweyl.discrepancy.match import Match
from gpuweyl.discrepancy.patterns import as_integer
from gpuweyl.discrepancy.poses import Pose, list_poses, posed_job
from gpuweyl.discrepancy.options import Cells
from gpuweyl.discrepancy.problem import Problem, pose_problem
from gpuweyl.discrepancy.suppression import distinct, local_minima

# A match's fields as a list, in the order of `Match`, so that they are handled alike.
Fields = list[Array]
_DISTANCE, _SCORE = 2, 3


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
        As for `discrepancy_map`. "auto" is 6 per axis, and fewer for small templates.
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
    parts, slots = [], []
    for job, job_slots in problem.jobs():
        parts.append(_best_pose(problem, job, job_slots, poses))
        slots.append(job_slots)
    return Match(*problem.assemble(parts, slots))


@on_input_device
def find_all(
    image: Array,
    template: Array,
    *,
    min_score: float = 0.5,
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
    if max_matches is not None and as_integer("max_matches", max_matches) < 1:
        raise ValueError(f"max_matches is {max_matches}; pass at least 1, or None for all")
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
        found += _distinct_matches(problem, job, slots, poses, min_score, max_overlap, max_matches)
    fields = [xp.concat(field) for field in zip(*found, strict=True)]
    fields[_DISTANCE] = place.cast(fields[_DISTANCE], _distance_dtype(problem, poses))
    positions, items, scores = (to_host(fields[i]) for i in (0, -1, _SCORE))
    order = place.upload(np.lexsort((*positions.T[::-1], items, -scores)))
    return Match(*(place.export(xp.take(field, order, axis=0)) for field in fields))


def _best_pose(
    problem: Problem, job: Job, slots: np.ndarray[Any, Any], poses: list[Pose]
) -> Fields:
    place, xp = problem.place, problem.place.xp
    items = place.upload(slots)
    # A quick look at every pose first, so that the wrong ones face the right one's score.
    floor = None
    if len(poses) > 1:
        for pose in poses:
            engine = choose_engine(posed_job(problem, job, pose))
            scores = _scores(place, engine.incumbents(), engine.norms)
            floor = scores if floor is None else xp.maximum(floor, scores)

    best: Fields = []
    for pose in poses:
        posed = posed_job(problem, job, pose)
        engine = choose_engine(posed)
        limits = None if floor is None else _limits(place, floor, engine.norms)
        found = _fields(posed, pose, engine.best(limits), items)
        if best:
            wins = found[_SCORE] > best[_SCORE]
            found = [
                xp.where(wins if new.ndim == 1 else wins[:, None], new, old)
                for new, old in zip(found, best, strict=True)
            ]
        best = found
    best[_DISTANCE] = place.cast(best[_DISTANCE], _distance_dtype(problem, poses))
    return best


def _distinct_matches(
    problem: Problem,
    job: Job,
    slots: np.ndarray[Any, Any],
    poses: list[Pose],
    min_score: float,
    max_overlap: float,
    max_matches: int | None,
) -> list[Fields]:
    place, xp, ndim = problem.place, problem.place.xp, problem.options.ndim
    candidates, rows = [], []
    for number, pose in enumerate(poses):
        posed = posed_job(problem, job, pose)
        engine = choose_engine(posed)
        flat, distances = engine.within(_limits(place, float(min_score), engine.norms))
        flat, distances = local_minima(place, flat, distances, posed.form.placements)
        candidates.append((flat, distances))
        pairs, *where = np.unravel_index(to_host(flat), (slots.size, *posed.form.placements))
        scores = to_host(_scores(place, distances, xp.take(engine.norms, place.upload(pairs))))
        centres = (np.transpose(where) + np.divide(pose.extent, 2))[:, -ndim:]
        same = np.tile([number, pose.angle, *pose.size[-ndim:]], (len(pairs), 1))
        rows.append(np.column_stack([scores, np.arange(len(pairs)), pairs, same, centres]))

    table = np.concatenate(rows)
    table = table[np.argsort(-table[:, 0], kind="stable")]
    table = table[table[:, 0] >= min_score]
    own, pairs, numbers = table[:, 1:4].astype(np.int64).T
    sizes, centres = np.hsplit(table[:, 5:], 2)
    kept = distinct(pairs, centres, sizes, table[:, 4], max_overlap, max_matches)

    # Only now, for the few that are left, is the sub-pixel step worth taking.
    found = []
    for number in sorted({*numbers[kept].tolist(), len(poses) - 1}, reverse=True):
        if number < len(poses) - 1:
            posed = posed_job(problem, job, poses[number])
            engine = choose_engine(posed)
        chosen = place.upload(own[kept[numbers[kept] == number]])
        flat, distances = (xp.take(array, chosen) for array in candidates[number])
        count = math.prod(posed.form.placements)
        items = xp.take(place.upload(slots), flat // count)
        described = engine.describe(flat // count, flat % count, distances)
        found.append(_fields(posed, poses[number], described, items))
    return found


def _fields(job: Job, pose: Pose, described: Described, items: Array) -> Fields:
    place, ndim, (position, subpixel, distance, score) = job.place, job.form.ndim, described
    if pose.extent != pose.size:
        margins = place.upload(np.subtract(pose.extent, pose.size)[-ndim:])
        position, subpixel = position + margins // 2, subpixel + place.cast(margins, "float64") / 2
    return [
        position,
        subpixel,
        distance,
        score,
        place.full(items.shape, pose.angle, "float64"),
        place.full(items.shape, pose.scale, "float64"),
        place.upload([pose.size[-ndim:]] * items.shape[0], "int64") if items.shape[0] else position,
        items,
    ]


def _distance_dtype(problem: Problem, poses: list[Pose]) -> np.dtype[Any]:
    """That of the map, but resampled templates leave no integers."""
    result, shape = problem.options.result, problem.templates.shape[2:]
    plain = all(pose.size == shape and pose.angle % 360 == 0 for pose in poses)
    return result if plain else np.result_type(result, np.float32)


def _scores(place: Place, distances: Array, norms: Array) -> Array:
    return score_of(place.xp.minimum(place.cast(distances, "float64"), FAR), norms, TINY)


def _limits(place: Place, scores: Array, norms: Array) -> Array:
    """Distances that are sure to admit the scores, however those were rounded."""
    xp = place.xp
    limits = (1 + 1e-12 - scores) * norms * (1 + 1e-12)
    return xp.where((norms > 0) | (scores > 0), limits, math.inf)


def _require_between(name: str, value: Any, low: float, high: float) -> None:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; pass a number")
    if not low <= float(value) <= high:
        allowed = f"from {low} to {high}" if math.isfinite(low) else f"of at most {high}"
        raise ValueError(f"{name} is {value}; pass a number {allowed}")
