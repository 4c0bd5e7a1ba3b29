"""Turn and scale templates."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend.arrays import Array, Shape, adopt, to_host
from gpuweyl._kernels.discrepancy.job import Job
from gpuweyl.discrepancy.pixels import require_contrast
from gpuweyl.discrepancy.problem import Problem

MOST_POSES = 100_000
_EXACT_ENOUGH = 9  # decimals; right angles then move pixels without blurring them


class Pose(NamedTuple):
    angle: float
    scale: float
    size: Shape  # of the scaled template
    extent: Shape  # of the box around it once it is turned

    def is_plain(self, shape: Shape) -> bool:
        return self.size == shape and self.angle % 360 == 0


def list_poses(
    problem: Problem, angles: Iterable[float] | None, scales: Iterable[float] | None
) -> list[Pose]:
    """The combinations that fit in the image, in the order that settles ties."""
    shape = tuple(problem.templates.shape[2:])
    if angles is None and scales is None:
        return [Pose(0.0, 1.0, shape, shape)]
    turns, factors = _numbers("angles", angles, 0), _numbers("scales", scales, 1)
    if angles is not None and problem.options.ndim != 2:
        raise ValueError(
            f"angles are for ndim=2, but ndim is {problem.options.ndim}; leave them out"
        )
    if min(factors) <= 0:
        raise ValueError(f"scales holds {min(factors)}; pass positive factors")
    if len(turns) * len(factors) > MOST_POSES:
        raise ValueError(
            f"{len(turns):,} angles and {len(factors):,} scales make over {MOST_POSES:,} "
            "combinations; use larger steps"
        )
    room, poses = problem.image_shape[1:], []
    for scale, angle in itertools.product(factors, turns):
        spatial = (max(1, round(min(n * scale, 1e18))) for n in shape[-problem.options.ndim :])
        size = *shape[: -problem.options.ndim], *spatial
        extent = _extent(size, angle)
        if all(inner <= outer for inner, outer in zip(extent, room, strict=True)):
            poses.append(Pose(angle, scale, size, extent))
    if not poses:
        raise ValueError(
            f"template has shape {shape[-problem.options.ndim :]} and image has shape "
            f"{room[-problem.options.ndim :]}; it fits at none of the angles and scales, "
            "so pass smaller scales"
        )
    return poses


def posed_job(problem: Problem, job: Job, pose: Pose) -> Job:
    """The job with its templates resampled, and masked where they leave their box empty."""
    shape, place, xp = job.form.geometry.shape, job.place, job.place.xp
    if pose.is_plain(shape):
        return job
    used = job.form.geometry.used_pixels().ravel()
    flat = place.cast(xp.reshape(job.templates, (*job.templates.shape[:2], -1)), "float64")
    total: Array = 0.0
    coverage: Any = 0.0
    # A shrunken pixel is the mean of samples spread over all that it covers.
    samples = [math.ceil(old / new - 0.1) or 1 for old, new in zip(shape, pose.size, strict=True)]
    centres = _source_points(shape, pose)
    for offset in itertools.product(*((np.arange(n) + 0.5) / n - 0.5 for n in samples)):
        points = centres + (np.divide(shape, pose.size) * offset)[:, None]
        for index, weight in _linear_taps(points, shape):
            weight = weight * used[index]
            total = total + xp.take(flat, place.upload(index), axis=2) * place.upload(weight)
            coverage = coverage + weight

    mask = np.all((centres >= -0.5) & (centres <= np.array(shape)[:, None] - 0.5), axis=0)
    mask &= coverage >= min(math.prod(samples) / 2, coverage[mask].max())
    # Unused pixels repeat a used one, as in any checked template.
    source = np.where(mask, np.arange(mask.size), mask.argmax())
    total = xp.take(total, place.upload(source), axis=2) / place.upload(
        np.maximum(coverage[source], 1e-9)
    )
    templates = xp.reshape(total, (*flat.shape[:2], *pose.extent))
    if job.form.normalize == "contrast":
        require_contrast(
            place, templates, (), f"template at angle {pose.angle:g} and scale {pose.scale:g}"
        )
    result = np.result_type(job.form.result, np.float32)
    geometry = problem.options.geometry(pose.extent, mask.reshape(pose.extent))
    form = job.form._replace(template_dtype=np.dtype(float), geometry=geometry, result=result)
    return job._replace(form=form, templates=templates)


def _numbers(name: str, values: Any, default: float) -> list[float]:
    if values is None:
        return [float(default)]
    if isinstance(values, Iterator | Set):  # NumPy would wrap these as one object
        values = list(itertools.islice(values, MOST_POSES + 1))
    _, (array,) = adopt(**{name: values})
    numbers = to_host(array).astype(float)
    if numbers.ndim > 1 or numbers.size == 0 or not np.isfinite(numbers).all():
        raise ValueError(f"{name} is {values!r}; pass a list of finite numbers")
    return list(dict.fromkeys(numbers.ravel().tolist()))


def _cos_sin(angle: float) -> tuple[float, float]:
    radians = math.radians(angle % 360)
    return round(math.cos(radians), 15), round(math.sin(radians), 15)


def _extent(size: Shape, angle: float) -> Shape:
    cos, sin = map(abs, _cos_sin(angle))
    depth, height, width = size
    spans = cos * height + sin * width, sin * height + cos * width
    if cos * sin == 0:
        return depth, *map(round, spans)
    # Growing by whole pixels on both sides keeps the centre where the upright template has it.
    return depth, *(
        max(n + 2 * round((span - n) / 2), 2 - n % 2)
        for n, span in zip(size[1:], spans, strict=True)
    )


def _source_points(shape: Shape, pose: Pose) -> np.ndarray[Any, Any]:
    """Where in the template each pixel of the posed box comes from, as (3, pixels)."""
    cos, sin = _cos_sin(pose.angle)
    old, new, extent = np.array([shape, pose.size, pose.extent])[..., None]
    points = np.indices(pose.extent).reshape(3, -1) - (extent - 1) / 2
    upright = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ points
    return np.asarray((upright * (old / new) + (old - 1) / 2).round(_EXACT_ENOUGH))


def _linear_taps(points: np.ndarray[Any, Any], shape: Shape) -> list[tuple[Any, Any]]:
    """The flat indices and weights of each corner of linear interpolation."""
    taps: list[tuple[Any, Any]] = [(0, 1.0)]
    for along, size in zip(points, shape, strict=True):
        inside = along.clip(0, size - 1)
        below = inside.astype(np.int64)
        fraction = inside - below
        ends = [(below, 1 - fraction), (np.minimum(below + 1, size - 1), fraction)]
        taps = [
            (index * size + line, weight * share)
            for index, weight in taps
            for line, share in ends[: 2 if fraction.any() else 1]
        ]
    return taps
