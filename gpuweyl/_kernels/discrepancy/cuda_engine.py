"""Run a job's kernels on a GPU. The launches do not depend on the size of the batch."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from gpuweyl._backend import cuda, memory
from gpuweyl._backend.arrays import Array, contiguous
from gpuweyl._backend.cuda import BLOCK
from gpuweyl._kernels.cuda_warps import WARP
from gpuweyl._kernels.discrepancy import cuda_drivers as drivers
from gpuweyl._kernels.discrepancy import cuda_tables
from gpuweyl._kernels.discrepancy.job import Described, Job, kernel_weights, listed
from gpuweyl._kernels.discrepancy.pixel_norm import scratch_slots
from gpuweyl._kernels.discrepancy.plan import REGION_COUNT, build_plan
from gpuweyl._kernels.discrepancy.templates import work_size

_SHARED_BYTES = 48 << 10  # what every CUDA device gives a block without being asked
_SCRATCH_BYTES = 256 << 20
_LONGEST_SCAN = 8192  # by one warp; longer rows are summed in segments
_MOST_BLOCKS = 8192  # of a kernel that strides; several for each multiprocessor


class CudaEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._form, self._variant = job, job.form, job.form.variant()
        self._place, self._xp = place, xp = job.place, job.place.xp
        channels, depth, height, width = job.images.shape[1:]
        # Rows start on a warp's boundary, so that their stores coalesce.
        self._segments = width // _LONGEST_SCAN + 1
        grain = self._segments * WARP
        self._table_shape = depth + self._variant.VOLUME, height + 1, (width // grain + 1) * grain
        slices, rows, row = self._table_shape
        if channels * slices * rows * row >= 2**31:
            raise ValueError(
                f"image has {channels * depth * height * width:,} values, and CUDA takes under "
                f"{2**31:,} with its rows padded to {WARP}; search it in parts, or on the CPU"
            )
        strides = slices * rows * row, rows * row * self._variant.VOLUME, row
        plan = build_plan(job.form.geometry, strides, job.form.image_strides)
        images = place.cast(job.images, job.form.stored_dtype)
        self._images = contiguous(xp.reshape(images, (images.shape[0], -1)))
        self._layout = tuple(
            place.upload(x, np.int32) for x in (job.partners, plan, job.form.placements)
        )
        self._pairs = job.partners.size

        count, values = job.templates.shape[0], math.prod(job.templates.shape[1:])
        self._models = (
            place.empty((count, 2 * channels * int(plan[REGION_COUNT])), np.float32),
            place.empty((count, values), np.int32 if self._variant.WHOLE else np.float32),
            place.empty((count, values + 1), np.float64),
            place.upload(kernel_weights(job.form.geometry)),
        )
        pixels = contiguous(xp.reshape(place.cast(job.templates, np.float64), (count, values)))
        work = place.empty((count, work_size(job.form.geometry.shape)), np.float64)
        self._launch(drivers.prepare, count, pixels, self._layout[1], work, *self._models)

    @property
    def norms(self) -> Array:
        return self._xp.take(self._norms, self._xp.reshape(self._layout[0], (-1,)))

    @functools.cached_property
    def _norms(self) -> Array:
        place = self._place
        length, count = self._form.geometry.shape[2] + 1, self._job.templates.shape[0]
        blank = place.full(length, 0, np.uint32 if self._variant.EXACT else self._form.stored_dtype)
        norms = place.empty(count, np.float64)
        self._stride(drivers.measure_norms, count, (blank, self._layout[1], *self._models), norms)
        return norms

    def distances(self) -> Array:
        form, variant = self._form, self._variant
        count = math.prod(form.placements)
        out = self._place.empty((self._pairs, count), form.result)
        _, height, width = form.geometry.shape
        tile_bytes = 4 * variant.CHANNELS * (height + drivers.WARPS) * (width + WARP)
        # Sparse probes would read too little of a tile to repay loading it.
        if variant.EXACT and tile_bytes <= _SHARED_BYTES and form.geometry.probe_step < 8:
            _, down, across = form.placements
            blocks = self._pairs * -(-down // drivers.WARPS) * -(-across // WARP)
            arguments = *self._tables, *self._layout, *self._models[:2], out
            self._launch(drivers.fill_map_from_tiles, blocks, *arguments, shared_bytes=tile_bytes)
        else:
            tables = (
                self._tables if variant.EXACT or variant.ROUGH else (self._images, self._images)
            )
            arguments = self._images, *tables, self._quantisation, *self._layout, *self._models
            self._stride(drivers.fill_map, self._pairs * count, arguments, out)
        return out

    def within(self, limits: Array) -> tuple[Array, Array]:
        shape = self._pairs, math.prod(self._form.placements)
        out = self._place.full(shape, math.inf, self._variant.Rounded)
        self._sweep(limits, out)
        return listed(out, out < math.inf)

    def incumbents(self) -> Array:
        return self._incumbents

    @functools.cached_property
    def _incumbents(self) -> Array:
        found = self._place.empty((self._pairs, drivers.WARPS), np.float64)
        self._stride(
            drivers.examine_seeds, self._pairs * BLOCK, self._scene, self._survey[1], found
        )
        return self._xp.min(found, axis=1)

    def best(self, limits: Array | None) -> Described:
        xp, incumbents = self._xp, self.incumbents()
        limits = incumbents if limits is None else xp.minimum(limits, incumbents)
        least, winners = self._sweep(limits, self._place.empty((1, 0), self._variant.Rounded))
        first = xp.argmin(least, axis=1, keepdims=True)  # runs are in row-major order
        distances, placements = (
            xp.take_along_axis(x, first, axis=1)[:, 0] for x in (least, winners)
        )
        return self.describe(self._place.arange(self._pairs), placements, distances)

    def describe(self, pairs: Array, placements: Array, distances: Array) -> Described:
        place, count = self._place, pairs.shape[0]
        shape = count, self._form.ndim
        out = Described(
            place.empty(shape, np.int64),
            *(place.empty(n, np.float64) for n in (shape, count, count)),
        )
        if count:
            matches = pairs, place.cast(placements, np.int64), place.cast(distances, np.float64)
            arguments = self._images, *self._layout, *self._models[2:], self._norms
            self._launch(
                drivers.describe, count, *arguments, *map(contiguous, matches), *out, block=WARP
            )
        return out

    @functools.cached_property
    def _quantisation(self) -> Array:
        quantised = self._variant.QUANTISED
        return self._job.quantisation() if quantised else self._place.empty((1, 2), np.float64)

    @functools.cached_property
    def _tables(self) -> tuple[Array, Array]:
        """The integral images of values and of squares, a row for each image."""
        place, variant, count = self._place, self._variant, self._images.shape[0]
        slices, rows, row = self._table_shape
        sums = place.empty((count, variant.CHANNELS * slices * rows * row), np.uint32)
        squares = place.empty(
            (count, slices * rows * row if variant.CONTRAST else 1), variant.Square
        )
        xp, segments = self._xp, self._segments
        arguments = self._images, self._quantisation, self._layout[1], sums, squares
        blocks = _blocks(count * slices * rows * segments * WARP)
        self._launch(cuda_tables.sum_rows, blocks, *arguments, slices, rows, segments)
        for table in (sums, squares) if variant.CONTRAST else (sums,):
            if segments > 1:
                parts = xp.reshape(table, (-1, segments, row // segments), copy=False)
                parts[:, 1:, :] += xp.cumulative_sum(parts[:, :-1, -1:], axis=1, dtype=table.dtype)
            for shape in [(-1, rows, row), (-1, slices, rows * row)][: 1 + variant.VOLUME]:
                lines = xp.reshape(table, shape, copy=False)
                self._launch(cuda_tables.sum_middle_axis, _blocks(lines.shape[0] * shape[2]), lines)
        return sums, squares

    @property
    def _scene(self) -> tuple[Array, ...]:
        return self._images, *self._tables, self._quantisation, *self._layout, *self._models

    @functools.cached_property
    def _survey(self) -> tuple[Array, Array]:
        """Each run's lower bound, and each pair's seeds."""
        depth, down, across = self._form.placements
        runs = depth * down * -(-across // WARP)
        bounds = self._place.empty((self._pairs, runs), np.float32)
        seeds = self._place.full((self._pairs, BLOCK), drivers.NO_SEED, np.uint64)
        arguments = (
            *self._tables,
            self._quantisation,
            *self._layout,
            *self._models[:2],
            bounds,
            seeds,
        )
        self._launch(drivers.survey, _blocks(self._pairs * runs * WARP), *arguments)
        return bounds, seeds

    def _sweep(self, limits: Array, out: Array) -> tuple[Array, Array]:
        bounds = self._survey[0]
        least = self._place.full(bounds.shape, math.inf, np.float64)
        winners = self._place.full(bounds.shape, 0, np.int32)
        rest = bounds, contiguous(limits), least, winners, out
        self._stride(drivers.sweep, math.prod(bounds.shape) * WARP, self._scene, *rest)
        return least, winners

    def _stride(
        self, kernel: Callable[..., None], threads: int, before: tuple[Array, ...], *after: Array
    ) -> None:
        """Launch a kernel whose blocks stride over `threads`, with scratch amid its arguments."""
        variant, cell = self._variant, self._form.geometry.largest_cell
        size = 1 if variant.EXACT else BLOCK * scratch_slots(cell, variant.CHANNELS, variant.VOLUME)
        blocks = min(_blocks(threads), _MOST_BLOCKS)
        if not variant.EXACT:
            room = min(_SCRATCH_BYTES, memory.spare_bytes(self._place) // 4)
            blocks = min(blocks, max(1, room // (8 * size)))
        self._launch(kernel, blocks, *before, self._place.empty((blocks, size), np.float64), *after)

    def _launch(
        self,
        kernel: Callable[..., None],
        blocks: int,
        *arguments: Array,
        block: int = BLOCK,
        shared_bytes: int = 0,
    ) -> None:
        cuda.launch(kernel, self._variant, (blocks,), (block,), arguments, shared_bytes)


def _blocks(threads: int) -> int:
    return -(-threads // BLOCK)
