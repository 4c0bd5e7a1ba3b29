"""Choose what computes a job: the CPU's kernels, CUDA's, or the array code."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Protocol

from gpuweyl._backend.arrays import Array, numpy_dtype
from gpuweyl._kernels.discrepancy.job import Described, Job, extremes
from gpuweyl.discrepancy.general import GeneralEngine


class Engine(Protocol):
    """Limits, norms and results have one entry for each of the job's pairs."""

    @property
    def norms(self) -> Array:
        """The distance of a flat window, as float64."""

    def distances(self) -> Array:
        """Every distance, as (pairs, placements)."""

    def within(self, limits: Array) -> tuple[Array, Array]:
        """The ascending flat indices into `distances` that are within the limits, and those."""

    def incumbents(self) -> Array:
        """A quick upper bound on the least distance."""

    def best(self, limits: Array | None) -> Described:
        """The first placement at the least distance. Past its limit it may be left unfound."""

    def describe(self, pairs: Array, placements: Array, distances: Array) -> Described:
        """The same for any list of placements."""


def choose_engine(job: Job) -> Engine:
    if not _fits_float64(job) or job.place.target is None:
        return GeneralEngine(job)
    if job.form.kind == "box":
        return _GuidedEngine(job)
    return _kernel_engine(job.place.target)(job)


@functools.cache
def _kernel_engine(target: str) -> Callable[[Job], Engine]:
    """Importing a compiler is slow, so it waits until one is needed."""
    if target == "cuda":
        from gpuweyl._kernels.discrepancy.cuda_engine import CudaEngine

        return CudaEngine
    from gpuweyl._kernels.discrepancy.cpu_engine import CpuEngine

    return CpuEngine


class _GuidedEngine(GeneralEngine):
    """The "box" norm is never below the "corner" norm, so the kernels can pick its candidates."""

    @functools.cached_property
    def _guide(self) -> Engine:
        return choose_engine(self._job._replace(form=self._job.form._replace(kind="corner")))

    def within(self, limits: Array) -> tuple[Array, Array]:
        xp = self._xp
        flat, _ = self._guide.within(limits + (limits + self.norms) * 1e-5)  # float32's rounding
        distances = self.distances_at(flat)
        keep = self._place.cast(distances, "float64") <= xp.take(limits, flat // self._placements)
        return flat[keep], distances[keep]

    def incumbents(self) -> Array:
        form, flat = self._job.form, self._place.arange(self._job.partners.size)
        position = self._guide.best(None).position
        for axis, size in enumerate(form.placements[-form.ndim :]):
            flat = flat * size + position[:, axis]
        return self._place.cast(self.distances_at(flat), "float64")

    def best(self, limits: Array | None) -> Described:
        xp, every_pair = self._xp, self._place.arange(self._job.partners.size)
        flat, distances = self.within(self.incumbents())
        # The list is in order of pairs and has some of each, so sort within pairs.
        order, pairs = xp.argsort(distances, stable=True), flat // self._placements
        order = xp.take(order, xp.argsort(xp.take(pairs, order), stable=True))
        best = xp.take(order, xp.searchsorted(pairs, every_pair))
        return self.describe(
            every_pair, xp.take(flat, best) % self._placements, xp.take(distances, best)
        )


def _fits_float64(job: Job) -> bool:
    """Whether the kernels' sums are exact, where exact integers are promised."""
    if job.form.result.kind != "i":
        return True
    values, peak = math.prod(job.templates.shape[1:]), 0.0
    for array in job.images, job.templates:
        if numpy_dtype(array).itemsize <= 2:
            peak += 2**16
        else:
            low, high = extremes(job.place, array)
            peak += float(job.place.xp.max(job.place.xp.maximum(high, -low)))
    if values * peak > 9e18:
        raise ValueError(
            f"image and template differ by up to {peak:.3g}, so sums of {values} differences "
            "could overflow int64; convert them to float64"
        )
    return values * peak < 2**53
