"""Let a job's poses compete: for the best match of each pair, or for all distinct matches."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, to_host
from gpuweyl._kernels.discrepancy.job import Described, Form, Job
from gpuweyl._kernels.discrepancy.matches import FAR, TINY, score_of
from gpuweyl.discrepancy.engines import Engine, choose_engine
from gpuweyl.discrepancy.poses import Pose, posed_job
from gpuweyl.discrepancy.problem import Problem
from gpuweyl.discrepancy.suppression import distinct, local_minima


class Rows(NamedTuple):
    """The fields of `Match`, with one leading axis."""

    position: Array
    subpixel: Array
    distance: Array
    score: Array
    angle: Array
    scale: Array
    size: Array
    item: Array


class Contest:
    def __init__(
        self, problem: Problem, job: Job, slots: np.ndarray[Any, Any], poses: list[Pose]
    ) -> None:
        self._problem, self._job, self._slots, self._poses = problem, job, slots, poses
        self._place, self._xp = job.place, job.place.xp
        self._kept: dict[int, tuple[Form, Engine]] = {}

    def best(self) -> Rows:
        place, xp, items = self._place, self._xp, self._place.upload(self._slots)
        if len(self._poses) == 1:
            job = posed_job(self._problem, self._job, self._poses[0])
            return self._rows(self._poses[0], choose_engine(job).best(None), items, job.form.result)

        # A quick look at every pose first, so that the wrong ones face the right one's score.
        floor = place.full(self._slots.size, -math.inf, "float64")
        for number in range(len(self._poses)):
            _, engine = self._engine(number)
            floor = xp.maximum(floor, self._scores(engine.incumbents(), engine.norms))
        best = None
        for number, pose in enumerate(self._poses):
            _, engine = self._engine(number)
            found = self._rows(
                pose, engine.best(self._limits(floor, engine.norms)), items, "float64"
            )
            if best is not None:
                wins = found.score > best.score
                pairs = zip(found, best, strict=True)
                found = Rows(
                    *(xp.where(wins[:, None] if a.ndim > 1 else wins, a, b) for a, b in pairs)
                )
            best = found
        assert best is not None
        return best._replace(distance=place.cast(best.distance, self._distance_dtype()))

    def distinct(self, min_score: float, max_overlap: float, max_matches: int | None) -> list[Rows]:
        """The matches of each pose that has any; always at least one `Rows`."""
        place, xp = self._place, self._xp
        candidates, columns = [], []
        for number, pose in enumerate(self._poses):
            form, engine = self._engine(number)
            flat, distances = engine.within(self._limits(min_score, engine.norms))
            flat, distances = local_minima(place, flat, distances, form.placements)
            candidates.append((flat, distances))
            pairs, *where = np.unravel_index(to_host(flat), (self._slots.size, *form.placements))
            scores = to_host(self._scores(distances, xp.take(engine.norms, place.upload(pairs))))
            centres = np.transpose(where) + np.divide(pose.extent, 2)
            columns.append(
                (scores, pairs, centres, np.full_like(pairs, number), np.arange(len(pairs)))
            )

        scores, *others = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= min_score)]
        pairs, centres, numbers, own = (column[order] for column in others)
        sizes = np.array([pose.size for pose in self._poses])[numbers]
        angles = np.array([pose.angle for pose in self._poses])[numbers]
        kept = distinct(pairs, centres, sizes, angles, max_overlap, max_matches)

        # Only now, for the few that are left, is the sub-pixel step worth taking.
        found = []
        for number in np.unique(numbers[kept]).tolist() or [0]:
            form, engine = self._engine(number)
            chosen, count = (
                place.upload(own[kept[numbers[kept] == number]]),
                math.prod(form.placements),
            )
            flat, distances = (xp.take(array, chosen) for array in candidates[number])
            described = engine.describe(flat // count, flat % count, distances)
            items = xp.take(place.upload(self._slots), flat // count)
            found.append(self._rows(self._poses[number], described, items, self._distance_dtype()))
        return found

    def _engine(self, number: int) -> tuple[Form, Engine]:
        """A pose's engine. It remembers its survey, so it is kept while memory allows."""
        if number in self._kept:
            return self._kept[number]
        job = posed_job(self._problem, self._job, self._poses[number])
        made = job.form, choose_engine(job)
        size = job.partners.size * (math.prod(job.form.image_shape) + 64 * job.form.template_values)
        if not self._kept or len(self._kept) * size < self._room:
            self._kept[number] = made
        return made

    @functools.cached_property
    def _room(self) -> int:
        return self._problem.job_size()

    def _rows(self, pose: Pose, described: Described, items: Array, dtype: Any) -> Rows:
        place, ndim, (position, subpixel, distance, score) = (
            self._place,
            self._job.form.ndim,
            described,
        )
        if pose.extent != pose.size:
            margins = place.upload(np.subtract(pose.extent, pose.size)[-ndim:])
            position = position + margins // 2
            subpixel = subpixel + place.cast(margins, "float64") / 2
        angle, scale = (place.full(items.shape, value, "float64") for value in pose[:2])
        size = np.empty(position.shape, np.int64)
        size[...] = pose.size[-ndim:]
        return Rows(
            position,
            subpixel,
            place.cast(distance, dtype),
            score,
            angle,
            scale,
            place.upload(size),
            items,
        )

    def _distance_dtype(self) -> np.dtype[Any]:
        """That of the map, but resampled templates leave no integers."""
        result, shape = self._job.form.result, self._job.form.geometry.shape
        upright = all(pose.is_plain(shape) for pose in self._poses)
        return result if upright else np.result_type(result, np.float32)

    def _scores(self, distances: Array, norms: Array) -> Array:
        return score_of(self._xp.minimum(self._place.cast(distances, "float64"), FAR), norms, TINY)

    def _limits(self, scores: Array, norms: Array) -> Array:
        """Distances that are sure to admit the scores, however those were rounded."""
        limits = (1 + 1e-12 - scores) * (norms + TINY) * (1 + 1e-12)
        return self._xp.where((norms > 0) | (scores > 0), limits, math.inf)
