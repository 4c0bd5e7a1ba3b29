"""The targets' arrays, and the launches that take them through a frame."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from gpuweyl._backend import cuda, memory, threads
from gpuweyl._backend.arrays import Array, Place, to_host
from gpuweyl._kernels.tracking import field, geometry, room
from gpuweyl._kernels.tracking.option import Preset
from gpuweyl._kernels.tracking.variant import FOLLOW, REGAIN, REPORT, SCOUT, SEED, Variant

READABLE = {"cpu": (np.uint8, np.uint16, np.float32, np.float64), "cuda": (np.uint8, np.float32)}

_MOST_ASPECT = 3  # of a template; a longer target gets longer units
_MOST_BLOCKS = 528  # four for each multiprocessor of an H100
_SLACK = 32  # values that a vector may read past a model's end
_PIECE = 400_000  # cells and placements that are worth waking a thread for


class Frame(NamedTuple):
    """A frame as the kernel reads it: flat, on the CPU as bytes, and with its `view` numbers."""

    pixels: Array
    view: Array


class Engine:
    """Holds targets, and runs one preset on frames of one width.

    A target's state names the row of its model, so that models stay where they are when other
    targets come and go.
    """

    def __init__(self, place: Place, preset: Preset, width: int, coloured: bool) -> None:
        self._place, self._preset = place, preset
        self._options = place.upload(preset, np.float32)
        self._states = place.empty((0, field.COUNT), np.float32)
        self._models = place.empty((0, _model_size(preset, coloured)), np.float32)
        self._model_rows = np.empty(0, int)
        self._findings = self._works = place.empty((0, 0), np.float32)
        self._workspace = threads.Workspace((room.ROW + 4 * width + _SLACK, np.float32))
        self._grain = _PIECE // (preset.side * preset.reach) ** 2 + 1

    def seed(self, frame: Frame, boxes: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Append targets, unless some meet NaN or infinity. Returns the indices of those."""
        place, model_rows = self._place, self._free_rows(len(boxes))
        states = np.zeros((len(boxes), field.COUNT), np.float32)
        centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]
        shapes = np.transpose(template_shapes(sizes[:, 0] / sizes[:, 1], self._preset.side))
        units = np.maximum(geometry.CONTEXT, geometry.LEAST_EXTENT / sizes) / shapes
        pairs = {field.X: centres, field.WIDTH: sizes, field.COLUMNS: shapes, field.UNIT_X: units}
        for first, pair in pairs.items():
            states[:, first : first + 2] = pair
        states[:, field.MODEL] = model_rows
        self._run((SEED,), frame, seeded := place.upload(states))
        spoilt = np.flatnonzero(~np.isfinite(to_host(seeded[:, field.EDGES])))
        if not spoilt.size:
            self._states = place.xp.concat([self._states, seeded])
            self._model_rows = np.concatenate([self._model_rows, model_rows])
        return spoilt

    def keep(self, rows: np.ndarray[Any, Any]) -> None:
        """Only these targets, in this order."""
        self._states = self._place.xp.take(self._states, self._place.upload(rows), axis=0)
        self._model_rows = self._model_rows[rows]

    def report(self, frame: Frame) -> tuple[Array, Array, Array]:
        """The boxes, confidence and status."""
        return self._run((REPORT,), frame, self._states)

    def follow(self, frame: Frame) -> tuple[Array, Array, Array]:
        return self._run((FOLLOW, SCOUT, REGAIN), frame, self._states)

    def _free_rows(self, count: int) -> np.ndarray[Any, Any]:
        held, needed = self._models.shape[0], len(self._model_rows) + count
        if needed > held:
            self._grow(max(needed, held + held // 2))
        free = np.ones(self._models.shape[0], bool)
        free[self._model_rows] = False
        return np.flatnonzero(free)[:count]

    def _grow(self, count: int) -> None:
        place, (held, size) = self._place, self._models.shape
        models = place.empty((count, size), np.float32)
        models[:held, :] = self._models
        findings = place.empty((count, self._preset.scouts * field.FOUND_COUNT), np.float32)
        if place.target == "cuda":
            most = min(_MOST_BLOCKS, memory.items_that_fit(place, 4 * room.ROW))
            blocks = min(max(count, self._preset.scouts), most)
            self._works = place.empty((blocks, room.ROW), np.float32)
        self._models, self._findings = models, findings

    def _run(
        self, steps: tuple[int, ...], frame: Frame, states: Array
    ) -> tuple[Array, Array, Array]:
        place, count = self._place, states.shape[0]
        boxes, confidence = place.empty(4 * count, np.float32), place.empty(count, np.float32)
        status = place.empty(count, np.uint8)
        targets = states, self._models, self._findings
        arguments = *frame, self._options, *targets, boxes, confidence, status
        for step in steps if count else ():
            if place.target == "cuda":  # asking whether any target is lost would make it wait
                self._on_cuda(step, arguments, states)
                continue
            self._on_cpu(step, arguments, count)
            if step == FOLLOW and not np.count_nonzero(status):
                break
        return place.reshape(boxes, (count, 4)), confidence, status

    def _on_cpu(self, step: int, arguments: tuple[Array, ...], count: int) -> None:
        kernel = _cpu_kernel()

        def work(start: int, stop: int) -> None:
            kernel(step, *arguments, *self._workspace.arrays(), start, stop)

        if count <= self._grain:
            work(0, count)
        else:
            threads.share(work, count, self._grain, threads.get_num_threads())

    def _on_cuda(self, step: int, arguments: tuple[Array, ...], states: Array) -> None:
        from gpuweyl._kernels.tracking import cuda_driver

        arguments = step, *arguments, self._works, self._place.reshape(states, (-1,))
        variant, blocks = Variant(TEAM=cuda.BLOCK, ALONE=False), self._works.shape[0]
        cuda.launch(cuda_driver.advance, variant, (blocks,), (cuda.BLOCK,), arguments)


@functools.cache
def _cpu_kernel() -> Any:
    from gpuweyl._backend import cpu
    from gpuweyl._kernels.tracking import cpu_driver

    return cpu.compiled(cpu_driver.advance, Variant())


@functools.cache
def _model_size(preset: Preset, coloured: bool) -> int:
    columns, rows = template_shapes(np.geomspace(1 / _MOST_ASPECT, _MOST_ASPECT, 99), preset.side)
    has_terms = preset.filter_share + preset.colour_share > 0
    planes = 2 + (geometry.FILTER + has_terms) * (room.CHANNELS if coloured else room.ORIENTATIONS)
    return planes * int((-(-columns // 16) * 16 * rows).max()) + 2 * room.BINS * has_terms + _SLACK


def template_shapes(aspects: np.ndarray[Any, Any], side: int) -> tuple[np.ndarray[Any, Any], ...]:
    """Even numbers of columns and rows, with about `side`² units that are nearly square."""
    stretch = np.sqrt(aspects.clip(1 / _MOST_ASPECT, _MOST_ASPECT))
    columns = 2 * np.rint(side * stretch / 2)
    return columns, 2 * np.rint(side * side / columns / 2)
