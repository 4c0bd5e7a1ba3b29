"""Run a job's kernels on the CPU."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuweyl._backend import cpu, threads
from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.discrepancy import cpu_drivers as drivers
from gpuweyl._kernels.discrepancy.cpu_tiles import Tiling, choose_tiling
from gpuweyl._kernels.discrepancy.job import Job, kernel_weights, listed
from gpuweyl._kernels.discrepancy.pixel_norm import scratch_slots
from gpuweyl._kernels.discrepancy.plan import REGION_COUNT, build_plan
from gpuweyl._kernels.discrepancy.subpixel import FEATURES
from gpuweyl._kernels.discrepancy.templates import work_size

# Work is counted in table entries, which take about 0.15 ns each.
_LEAST_PIECE = 1.5e6  # less is not worth waking a thread for
_MOST_PIECE = 1e8  # more would leave threads idle at the end, and delay Ctrl-C
_PARTNERS_A_TASK = 8  # enough to make a tile's tables cheap for each
_TABLE_BYTES = 2**30  # of all threads together, unless one alone needs more
_NO_QUANTISATION = np.zeros((1, 2))
_NOWHERE = np.iinfo(np.int64).max


class CpuEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._variant = job, job.variant()
        self._threads = threads.get_num_threads()
        self._images = cpu.read_only(job.pixels())
        self._quantisation = _NO_QUANTISATION if self._variant.EXACT else job.quantisation()
        self._values = math.prod(job.templates.shape[1:])
        self._group = min(job.partners.shape[1], _PARTNERS_A_TASK)
        self._bound_cost = self._variant.CHANNELS * (40 if self._variant.TAPS else 4)
        self._tiling = self._tiling_for(self._bound_cost)
        self._scene = self._scene_for(self._tiling)

        count, plan = job.templates.shape[0], self._scene[3]
        pixels = cpu.read_only(job.templates.astype(np.float64, "C", copy=False).reshape(count, -1))
        self._models = (
            np.empty((count, 2 * self._variant.CHANNELS * plan[REGION_COUNT]), np.float32),
            np.empty((count, self._values), np.int32 if self._variant.WHOLE else np.float32),
            np.empty((count, self._values + 1)),
            kernel_weights(job.geometry),
        )

        def arguments() -> tuple[Any, ...]:
            work = threads.workspace("template", work_size(job.geometry.shape), np.float64)
            return pixels, plan, self._models, work

        self._run(drivers.prepare, arguments, count, 25 * self._values)

    @functools.cached_property
    def norms(self) -> Array:
        """Each pair's distance from a flat window."""
        length, count = self._job.geometry.shape[2] + cpu.LANES, self._job.templates.shape[0]
        blanks = np.zeros(length, self._images.dtype), np.zeros(length, np.uint32)
        norms = np.empty(count)
        self._run(
            drivers.measure_norms,
            lambda: (blanks, self._scene[3], self._models, self._scratch(), norms),
            count,
            16 * self._distance_cost(),
        )
        return norms[self._job.partners.ravel()]

    def distances(self) -> Array:
        tiling = self._tiling_for(self._distance_cost())
        out = np.empty((self._job.partners.size, math.prod(self._job.placements)), self._job.result)
        self._run_tiles(drivers.fill_map, tiling, self._group, lambda: (out,))
        return out

    def within(self, limits: Array) -> tuple[Array, Array]:
        shape = self._job.partners.size, math.prod(self._job.placements)
        out = np.empty(shape, self._variant.Rounded)
        tiling = self._tiling_for(4 * self._bound_cost)
        self._run_tiles(drivers.fill_within, tiling, self._group, lambda: (limits, out))
        return listed(out, out < np.inf)

    def incumbents(self) -> Array:
        return self._survey(None)[1]

    def minimum(self, limits: Array | None) -> tuple[Array, Array]:
        race = self._survey(limits)
        bounds, incumbents, _, distances, placements = race
        survivors = np.count_nonzero(bounds.reshape(incumbents.size, -1) <= incumbents[:, None])
        work = survivors * 64 * (5 * self._bound_cost + self._distance_cost() / 16)
        self._search(False, race, 1, work / distances.size)
        least = distances.min(axis=1)
        return least, placements.min(axis=1, where=distances == least[:, None], initial=_NOWHERE)

    def shifts(self, pairs: Array, placements: Array) -> Array:
        matrices = np.empty((pairs.size, FEATURES**2))
        arguments = self._scene, self._models, pairs, placements, matrices
        self._run(drivers.fit_shifts, lambda: arguments, pairs.size, 12 * self._values)
        return matrices[:, :3]

    def _survey(self, limits: Array | None) -> tuple[Array, ...]:
        pairs, tiles = self._job.partners.size, self._tiling.count
        race = (
            np.full((pairs * tiles, self._tiling.patches), drivers.DONE, np.float32),
            np.full(pairs, np.inf) if limits is None else limits.copy(),
            np.full(pairs, _NOWHERE),
            np.full((pairs, tiles), np.inf),
            np.zeros((pairs, tiles), np.int64),
        )
        self._search(True, race, self._group, self._tiling.work)
        return race

    def _search(self, surveying: bool, race: tuple[Array, ...], group: int, work: float) -> None:
        def arguments() -> tuple[Any, ...]:
            queue = np.empty(self._tiling.patches, np.int64), np.empty(drivers.SEEDS, np.float32)
            return surveying, race, queue

        self._run_tiles(drivers.search, self._tiling, group, arguments, work)

    def _distance_cost(self) -> float:
        step = self._job.geometry.probe_step
        if self._variant.EXACT:
            return self._bound_cost + self._values / (3 * step ** min(self._job.ndim, 2))
        return self._values * (3 if self._variant.VOLUME else 1.5)

    def _tiling_for(self, cost: float) -> Tiling:
        job = self._job
        total = cost * job.partners.size * math.prod(job.placements)
        most_work = min(max(total / (4 * self._threads), _LEAST_PIECE), _MOST_PIECE)
        volume = self._variant.VOLUME
        return choose_tiling(
            job.placements, job.geometry.shape, volume, cost * self._group, most_work
        )

    def _scene_for(self, tiling: Tiling) -> tuple[Array, ...]:
        plan = build_plan(self._job.geometry, tiling.strides, self._job.image_strides)
        return self._images, self._quantisation, self._job.partners, plan, tiling.fields

    def _scratch(self) -> tuple[Array, Array]:
        cell, variant = self._job.geometry.largest_cell, self._variant
        slots = scratch_slots(cell, variant.CHANNELS, variant.VOLUME)
        return (
            threads.workspace("last_row", cell[2] * cpu.LANES, self._models[1].dtype),
            threads.workspace("partial_sums", slots * cpu.LANES, np.float64),
        )

    def _run_tiles(
        self,
        kernel: Callable[..., None],
        tiling: Tiling,
        group: int,
        rest: Callable[[], tuple[Any, ...]],
        work: float | None = None,
    ) -> None:
        scene = self._scene if tiling is self._tiling else self._scene_for(tiling)
        plane, variant = tiling.strides[0], self._variant

        def arguments() -> tuple[Any, ...]:
            sums = threads.workspace("sums", plane * variant.CHANNELS, np.uint32)
            squares = threads.workspace("squares", plane if variant.CONTRAST else 1, variant.Square)
            return scene, self._models, (sums, squares, *self._scratch()), group, *rest()

        images, partners = self._job.partners.shape
        tasks = images * -(-partners // group) * tiling.count
        fitting = max(1, _TABLE_BYTES // (plane * (4 * variant.CHANNELS + 8)))
        self._run(kernel, arguments, tasks, tiling.work if work is None else work, fitting)

    def _run(
        self,
        kernel: Callable[..., None],
        arguments: Callable[[], tuple[Any, ...]],
        count: int,
        work: float,
        most_threads: int = 1 << 30,
    ) -> None:
        """Share `count` tasks, each of that `work`. A thread makes its own `arguments`."""
        compiled = cpu.compiled(kernel, self._variant)
        workers = min(self._threads, most_threads)
        piece = min(max(count * work / (4 * workers), _LEAST_PIECE), _MOST_PIECE)
        grain = max(1, int(piece / max(work, 1)))
        threads.share(
            lambda start, stop: compiled(*arguments(), start, stop), count, grain, workers
        )
