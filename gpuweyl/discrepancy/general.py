"""Distances by the definition, in array operations: for every option and any namespace.

Windows are gathered a block at a time, normalised, and integrated with `cumulative_sum`.
"""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._kernels.discrepancy.job import Described, Job, listed, pixel_weights
from gpuweyl._kernels.discrepancy.matches import (
    FEATURES,
    REACH,
    TINY,
    score_of,
    slope,
    solve_shift,
    unravel,
)
from gpuweyl._kernels.discrepancy.plan import cell_edges
from gpuweyl.discrepancy.norms import norm_of_sums, partial_sums
from gpuweyl.discrepancy.patterns import blocks


class GeneralEngine:
    """An `Engine` that bounds nothing. Windows are (count, channels, pixels)."""

    def __init__(self, job: Job) -> None:
        self._job, self._place, self._xp = job, job.place, job.place.xp
        place, shape = job.place, job.form.geometry.shape
        self._accumulator = "int64" if job.form.result.kind == "i" else "float64"
        self._placements = math.prod(job.form.placements)
        self._pixels = self._xp.reshape(job.images, (-1,))
        self._partners = place.upload(job.partners.ravel())
        offsets = np.tensordot(
            (*job.form.image_strides, 1), np.indices((job.images.shape[1], *shape)), 1
        )
        self._offsets = place.upload(offsets.reshape(len(offsets), -1), np.int64)
        self._weights = pixel_weights(job.form.geometry)
        self._used = place.upload(self._weights[0], self._accumulator)
        templates = self._xp.reshape(job.templates, (*job.templates.shape[:2], -1))
        self._templates = self._normalised(place.cast(templates, self._accumulator))

    @functools.cached_property
    def norms(self) -> Array:
        norms = self._place.cast(self._norm(-self._templates), "float64")
        return self._xp.take(norms, self._partners)

    def distances(self) -> Array:
        count = self._job.partners.size * self._placements
        out = self._place.empty(count, self._job.form.result)
        for block in blocks(self._place, count, self._offsets.size):
            out[block] = self._evaluate(self._place.arange(block.start, block.stop))
        return self._xp.reshape(out, (-1, self._placements))

    def distances_at(self, flat: Array) -> Array:
        """The distances at some indices into the flattened result of `distances`."""
        out = self._place.empty(flat.shape[0], self._job.form.result)
        for block in blocks(self._place, flat.shape[0], self._offsets.size):
            out[block] = self._evaluate(flat[block])
        return out

    def within(self, limits: Array) -> tuple[Array, Array]:
        distances = self.distances()
        return listed(distances, self._place.cast(distances, "float64") <= limits[:, None])

    def incumbents(self) -> Array:
        return self._place.full(self._job.partners.size, math.inf, "float64")

    def best(self, limits: Array | None) -> Described:
        distances, pairs = self.distances(), self._place.arange(self._job.partners.size)
        return self.describe(
            pairs, self._xp.argmin(distances, axis=1), self._xp.min(distances, axis=1)
        )

    def describe(self, pairs: Array, placements: Array, distances: Array) -> Described:
        place, xp, form = self._place, self._xp, self._job.form
        position = xp.stack(unravel(placements, *form.placements[1:]), axis=1)
        subpixel = place.cast(position, "float64")
        for block in blocks(place, pairs.shape[0], FEATURES * self._offsets.size):
            matrix = self._covariances(pairs[block], placements[block])
            solve_shift(matrix, TINY)
            subpixel[block, :] += xp.stack(matrix[:3], axis=1)
        scores = score_of(place.cast(distances, "float64"), xp.take(self.norms, pairs), TINY)
        return Described(position[:, -form.ndim :], subpixel[:, -form.ndim :], distances, scores)

    def _evaluate(self, flat: Array) -> Array:
        windows, templates = self._gather(flat // self._placements, flat % self._placements)
        return self._norm(self._normalised(windows) - templates)

    def _gather(self, pairs: Array, placements: Array) -> tuple[Array, Array]:
        job, xp = self._job, self._xp
        plane, slice_, row = job.form.image_strides
        z, y, x = unravel(placements, *job.form.placements[1:])
        start = pairs // job.partners.shape[1] * (plane * job.images.shape[1])
        start += z * slice_ + y * row + x
        indices = start[:, None, None] + self._offsets
        windows = xp.reshape(xp.take(self._pixels, xp.reshape(indices, (-1,))), indices.shape)
        templates = xp.take(self._templates, xp.take(self._partners, pairs), axis=0)
        return self._place.cast(windows, self._accumulator), templates

    def _normalised(self, windows: Array) -> Array:
        xp, count = self._xp, float(self._weights[0].sum())
        if self._job.form.normalize == "none":
            return windows * self._used
        # Taking a pixel off first leaves a flat window at exactly zero.
        anchor = int(self._weights[0].argmax())
        windows = (windows - windows[..., anchor : anchor + 1]) * self._used
        windows = windows - xp.sum(windows, axis=-1, keepdims=True) / count * self._used
        if self._job.form.normalize == "mean":
            return windows
        spread = xp.sum(windows * windows, axis=(1, 2), keepdims=True)
        unit = xp.sqrt(spread) * math.sqrt(count / windows.shape[1])
        return windows / xp.where(unit > 0, unit, 1.0)

    def _norm(self, residuals: Array) -> Array:
        job, xp = self._job, self._xp
        shape = job.form.geometry.shape[-job.form.ndim :]
        sums = partial_sums(xp.reshape(residuals, (*residuals.shape[:2], *shape)), job.form.ndim)
        # Each axis becomes (cell, line); the cells then join the batch.
        for axis, lines in enumerate(self._probe_lines, 2):
            sums = xp.take(sums, xp.reshape(lines, (-1,)), axis=axis)
        sizes = (size for lines in self._probe_lines for size in lines.shape)
        sums = xp.reshape(sums, (*sums.shape[:2], *sizes))
        order = 0, 1, *range(2, sums.ndim, 2), *range(3, sums.ndim, 2)
        norms = norm_of_sums(xp.permute_dims(sums, order), job.form.kind, job.form.ndim)
        # A running sum adds in one order whatever the layout, so equal windows tie exactly.
        totals = xp.cumulative_sum(xp.reshape(norms, (norms.shape[0], -1)), axis=1)
        return self._place.cast(totals[:, -1], job.form.result)

    @functools.cached_property
    def _probe_lines(self) -> list[Array]:
        """For each axis, every cell's grid lines. Smaller cells repeat their last line."""
        geometry, lines = self._job.form.geometry, []
        for size, count, largest in zip(
            geometry.shape, geometry.cells, geometry.largest_cell, strict=True
        ):
            edges = np.array(cell_edges(size, count))
            steps = np.arange(0, largest + geometry.probe_step, geometry.probe_step)
            lines.append(self._place.upload(np.minimum(edges[:-1, None] + steps, edges[1:, None])))
        return lines[-self._job.form.ndim :]

    def _covariances(self, pairs: Array, placements: Array) -> list[Array]:
        place, xp, shape = self._place, self._xp, self._job.form.geometry.shape
        windows, templates = (
            place.cast(part, "float64") for part in self._gather(pairs, placements)
        )
        interior = place.upload(self._weights[1])
        features = []
        for axis in range(3):
            stride = math.prod(shape[axis + 1 :])
            near, far = (
                xp.roll(templates, -step, axis=2) - xp.roll(templates, step, axis=2)
                for step in (stride, 2 * stride)
            )
            features.append(slope(near, far) * float(shape[axis] > 2 * REACH))
        count = max(float(self._weights[1].sum()), 1.0)
        centred = [
            (feature - xp.sum(feature * interior, axis=2, keepdims=True) / count) * interior
            for feature in (*features, templates, windows)
        ]
        return [xp.sum(a * b, axis=(1, 2)) for a, b in itertools.product(centred, repeat=2)]
