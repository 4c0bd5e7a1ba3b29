"""Run a job's kernels on the CPU.

Work is counted in entries of an integral image, which take about 0.15 ns each.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import cpu, threads
from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.discrepancy import cpu_maps, cpu_search, cpu_tasks
from gpuweyl._kernels.discrepancy.cpu_tiles import PATCH_ROWS, Tiling, choose_tiling, pieces
from gpuweyl._kernels.discrepancy.job import Described, Form, Job, kernel_weights, listed
from gpuweyl._kernels.discrepancy.matches import FEATURES
from gpuweyl._kernels.discrepancy.pixel_norm import scratch_slots
from gpuweyl._kernels.discrepancy.plan import REGION_COUNT, build_plan
from gpuweyl._kernels.discrepancy.templates import work_size
from gpuweyl._kernels.discrepancy.variant import Variant

_LEAST_PIECE = 1.5e6  # less work is not worth waking a thread for
_MOST_PIECE = 1e8  # more would leave threads idle at the end, and delay Ctrl-C
_LEAST_SHARED = 3  # partners, from which keeping the unions' sums pays
_PARTNERS_A_TASK = 32  # enough to make a tile's tables cheap for each
_TABLE_BYTES = 2**30  # of all threads together, unless one alone needs more
_NO_QUANTISATION = np.zeros((1, 2))
_TABLES_READ = {
    cpu_tasks.prepare: slice(2, 5),
    cpu_tasks.describe: slice(4, 5),
    cpu_maps.fill_map: slice(5),
    cpu_maps.fill_within: slice(4),
    cpu_search.search: slice(None),
}
_NOWHERE = np.iinfo(np.int64).max


class _Setup(NamedTuple):
    """What follows from a job's form and size. A small search is shorter than working it out."""

    variant: Variant
    shared: Variant  # for the search
    group: int
    tiling: Tiling
    plan: Array
    tables: threads.Workspace
    threads: int
    cost: float  # of one placement's distance
    stored: np.dtype[Any]
    blank: Array


class CpuEngine:
    def __init__(self, job: Job) -> None:
        self._job, form = job, job.form
        self._surveyed: tuple[Array, ...] = ()
        self._key = form, job.partners.shape, threads.get_num_threads()
        self._setup = setup = _set_up(*self._key, False)
        variant, count = setup.variant, job.templates.shape[0]
        images = cpu.read_only(job.images, setup.stored)
        quantisation = job.quantisation() if variant.QUANTISED else _NO_QUANTISATION
        self._scene = images, quantisation, job.partners, setup.plan, setup.tiling.fields
        pixels = cpu.read_only(job.templates, np.float64)
        values = pixels.shape[1]
        self._models = (
            np.empty((count, 2 * variant.CHANNELS * setup.plan.item(REGION_COUNT)), np.float32),
            np.empty((count, values), np.int32 if variant.WHOLE else np.float32),
            np.empty((count, values + 1)),
            kernel_weights(form.geometry),
            np.empty(count),
        )
        arguments = pixels, setup.blank, setup.plan, self._models
        _run(setup, cpu_tasks.prepare, arguments, count, 15 * values + 16 * setup.cost)

    @property
    def norms(self) -> Array:
        return self._models[4][self._job.partners.ravel()]

    def distances(self) -> Array:
        setup = _set_up(*self._key, True)
        out = self._new_map(self._job.form.result)
        scene = *self._scene[:3], setup.plan, setup.tiling.fields
        self._run_tiles(setup, cpu_maps.fill_map, scene, setup.group, (out,), setup.tiling.work)
        return out

    def within(self, limits: Array) -> tuple[Array, Array]:
        setup = self._setup
        out, work = self._new_map(setup.variant.Rounded), 4 * setup.tiling.work
        self._run_tiles(setup, cpu_maps.fill_within, self._scene, setup.group, (limits, out), work)
        return listed(out, out < np.inf)

    def incumbents(self) -> Array:
        return self._race()[1].copy()

    def best(self, limits: Array | None) -> Described:
        setup, race = self._setup, self._race()
        bounds, incumbents, _, distances, placements, postponed = race
        if limits is not None:
            np.minimum(incumbents, limits, out=incumbents)
        # Only an estimate of the work: the kernel allows for rounding, and decides for itself.
        left = 0
        if distances.size > 1:  # one task cannot be shared
            left = int(np.count_nonzero(bounds.reshape(len(incumbents), -1) <= incumbents[:, None]))
        for round_, cost in (cpu_search.SIFT, 20), (cpu_search.FINISH, 20 + setup.cost / 8):
            work = (
                left * PATCH_ROWS * cpu.LANES * cost + min(left, distances.size) * 16 * setup.cost
            ) / distances.size
            self._run_tiles(setup, cpu_search.search, self._scene, 1, (round_, race), work)
            if not np.count_nonzero(postponed):
                break
        return self._describe(np.arange(len(incumbents)), placements, distances)

    def describe(self, pairs: Array, placements: Array, distances: Array) -> Described:
        return self._describe(
            pairs, placements.reshape(-1, 1), distances.astype(float).reshape(-1, 1)
        )

    def _describe(self, pairs: Array, placements: Array, distances: Array) -> Described:
        count, shape = len(pairs), (len(pairs), self._job.form.ndim)
        out = np.empty(shape, np.int64), np.empty(shape), np.empty(count), np.empty(count)
        arguments = self._scene, self._models[2:], pairs, placements, distances, out
        _run(self._setup, cpu_tasks.describe, arguments, count, 12 * self._models[1].shape[1])
        return Described(*out)

    def _race(self) -> tuple[Array, ...]:
        """The state of the search, surveyed on first use."""
        if self._surveyed:
            return self._surveyed
        setup, pairs = self._setup, self._job.partners.size
        self._surveyed = race = (
            np.empty((pairs * setup.tiling.tiles, setup.tiling.patches), np.float32),
            np.array([math.inf] * pairs),
            np.array([_NOWHERE] * pairs),
            np.empty((pairs, setup.tiling.tiles)),
            np.empty((pairs, setup.tiling.tiles), np.int64),
            np.empty((pairs, setup.tiling.tiles), np.int64),
        )
        work = setup.tiling.work + setup.group * 64 * setup.cost
        self._run_tiles(
            setup, cpu_search.search, self._scene, setup.group, (cpu_search.SURVEY, race), work
        )
        return race

    def _new_map(self, dtype: Any) -> Array:
        return np.empty((self._job.partners.size, math.prod(self._job.form.placements)), dtype)

    def _run_tiles(
        self,
        setup: _Setup,
        kernel: Callable[..., None],
        scene: tuple[Array, ...],
        group: int,
        rest: tuple[Any, ...],
        work: float,
    ) -> None:
        images, partners = self._job.partners.shape
        tasks = images * pieces(partners, group) * setup.tiling.tiles
        _run(setup, kernel, (scene, self._models, group, *rest), tasks, work)


def _run(
    setup: _Setup, kernel: Callable[..., None], arguments: tuple[Any, ...], count: int, work: float
) -> None:
    """Share `count` tasks, each of that `work`, among threads that bring their own tables."""
    compiled = cpu.compiled(kernel, setup.shared if kernel is cpu_search.search else setup.variant)
    tables, read = setup.tables.arrays, _TABLES_READ[kernel]
    if count * work < 2 * _LEAST_PIECE:
        compiled(*arguments, tables()[read], 0, count)
    else:
        grain = math.ceil(_piece(count * work, setup.threads) / work)
        threads.share(
            lambda *span: compiled(*arguments, tables()[read], *span), count, grain, setup.threads
        )


def _piece(total: float, workers: int) -> float:
    return min(max(total / (4 * workers), _LEAST_PIECE) if workers > 1 else math.inf, _MOST_PIECE)


@functools.lru_cache(maxsize=128)
def _set_up(form: Form, pairs: tuple[int, int], workers: int, dense: bool) -> _Setup:
    variant, geometry, values = form.variant(), form.geometry, form.template_values
    bound_cost = variant.CHANNELS * (30 if variant.TAPS else 3)
    if variant.EXACT or variant.ROUGH:
        cost = bound_cost + values / (3 * geometry.probe_step ** min(form.ndim, 2))
    else:
        cost = values * (3 if variant.VOLUME else 1.5)
    # Fewer partners in a task, where the tasks would otherwise be too few to share.
    group = min(_PARTNERS_A_TASK, pieces(pairs[1], pieces(workers, pairs[0])))
    each = cost if dense else bound_cost
    piece = _piece(each * math.prod(pairs) * math.prod(form.placements), workers)
    tiling = choose_tiling(form.placements, geometry.shape, variant.VOLUME, each * group, piece)

    spare: tuple[Any, Any] = max(work_size(geometry.shape), FEATURES**2), np.float64
    if dense:
        variant = _rebased(form, variant)
        strip = (geometry.shape[1] + 1) * cpu_maps.strip_row(geometry.shape[2], cpu.LANES)
        spare = variant.CHANNELS * strip if variant.REBASED else 1, variant.Entry
    plan = build_plan(geometry, tiling.strides, form.image_strides)
    shared = group >= _LEAST_SHARED and not geometry.few_cells and not dense
    fields = cpu_search.window_fields(plan, variant.CHANNELS, shared)
    plane, cell = tiling.strides[0] + 2 * cpu.LANES, geometry.largest_cell
    kept = cell[2] + variant.CHANNELS * math.prod(geometry.cells)
    tables = threads.Workspace(
        (plane * variant.CHANNELS, np.uint32),
        (plane if variant.CONTRAST else 1, variant.Square),
        (kept * cpu.LANES, np.int32 if variant.WHOLE else np.float32),
        (scratch_slots(cell, variant.CHANNELS, variant.VOLUME) * cpu.LANES, np.float64),
        spare,
        ((group, max(tiling.patches, cpu_search.SEEDS)), np.int32),
        ((group, cpu_search.SEEDS), np.float32),
        (cpu_search.BAND * PATCH_ROWS * fields * cpu.LANES, np.float32),
    )
    workers = min(workers, max(1, _TABLE_BYTES // tables.nbytes))
    return _Setup(
        variant,
        variant._replace(SHARED=shared),
        group,
        tiling,
        plan,
        tables,
        workers,
        cost,
        form.stored_dtype,
        np.zeros(geometry.shape[2] + cpu.LANES, np.uint32 if variant.EXACT else form.stored_dtype),
    )


def _rebased(form: Form, variant: Variant) -> Variant:
    """The variant that reads strips, where they save more than they cost and stay exact."""
    _, height, width = form.geometry.shape
    largest = height * cpu_maps.strip_row(width, cpu.LANES) * form.span
    if not variant.EXACT or form.geometry.cells[1] > 1:
        return variant
    if variant.WHOLE:
        return variant._replace(REBASED=True, LAZY=largest < 2**30)
    if largest < 2**23:
        return variant._replace(REBASED=True, Entry=np.float32, Signed=np.float32)
    return variant
