"""The tracker, and the loop over frames."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array
from gpuweyl._backend.checks import require_choice
from gpuweyl._kernels.tracking.launch import Engine
from gpuweyl.tracking.boxes import as_boxes, name_box, rows_of
from gpuweyl.tracking.frames import FrameReader
from gpuweyl.tracking.presets import PRESETS, fitted
from gpuweyl.tracking.result import Tracks

PresetName: TypeAlias = Literal["accurate", "fast"]


class Tracker:
    """Follows any number of targets, of any sizes, in one pass over each frame.

    Parameters
    ----------
    frame : (H, W) or (H, W, 3) array
        The first frame, grey or RGB; a fourth channel is ignored. It picks the device.
    boxes : (n, 4) array
        (x, y, width, height) of each target, 0-based. A box may lie partly outside the frame.
    preset : {"accurate", "fast"}
        "fast" uses only brightness, a coarser template, and a smaller search that it skips where
        the target fits near its predicted place.
    copy : bool
        Keep a copy of the latest frame, for `add` and `reseed`. False saves that time, but then
        they need the caller's array to be unchanged.

    Examples
    --------
    >>> import numpy as np, gpuweyl as gw
    >>> frame = np.zeros((120, 160), np.uint8)
    >>> frame[40:60, 50:80] = 200
    >>> tracker = gw.Tracker(frame, [(45, 35, 40, 30)])
    >>> tracks = tracker.update(np.roll(frame, (3, 7), axis=(0, 1)))
    >>> tracks.boxes.round().tolist(), gw.Status(tracks.status[0]).name
    ([[52.0, 38.0, 40.0, 30.0]], 'TRACKED')
    """

    @cuda.on_input_device
    def __init__(
        self, frame: Any, boxes: Any, *, preset: PresetName = "accurate", copy: bool = True
    ) -> None:
        require_choice("preset", preset, tuple(PRESETS))
        self._reader = reader = FrameReader(frame, PRESETS[preset].colour_share > 0, copy)
        self._place, options = reader.place, fitted(PRESETS[preset], reader.shape)
        self._engine = Engine(self._place, options, reader.shape[1], reader.coloured)
        self._frame = self._reader.read(frame)
        self._next_id, self._host_ids = 0, np.empty(0, np.int64)
        self.add(boxes)

    @property
    def tracks(self) -> Tracks:
        """The targets in the latest frame, with any that were added or re-seeded since."""
        with cuda.device_of(self._frame.pixels):
            return self._result(self._engine.report(self._frame))

    def update(self, frame: Any) -> Tracks:
        """Find every target in the next frame, which has the first one's shape and dtype."""
        with cuda.device_of(self._frame.pixels):
            self._frame = self._reader.read(frame)
            return self._result(self._engine.follow(self._frame))

    def add(self, boxes: Any) -> Array:
        """Start to follow boxes in the latest frame. Returns their ids."""
        with cuda.device_of(self._frame.pixels):
            self._seed(boxes := as_boxes(boxes, self._reader.shape))
            ids = self._next_id + np.arange(len(boxes))
            self._next_id += len(ids)
            self._set_ids(np.concatenate([self._host_ids, ids]))
            return self._place.export(self._place.upload(ids, np.int64))

    def remove(self, ids: Any) -> None:
        """Forget these targets. The others keep their ids."""
        with cuda.device_of(self._frame.pixels):
            kept = np.ones(len(self._host_ids), bool)
            kept[rows_of(ids, self._host_ids)] = False
            self._engine.keep(np.flatnonzero(kept))
            self._set_ids(self._host_ids[kept])

    def reseed(self, ids: Any, boxes: Any) -> None:
        """Start these targets afresh from boxes in the latest frame, under the same ids."""
        with cuda.device_of(self._frame.pixels):
            rows, boxes = rows_of(ids, self._host_ids), as_boxes(boxes, self._reader.shape)
            if not len(set(rows)) == len(rows) == len(boxes):
                raise ValueError(
                    f"got {len(set(rows))} distinct ids and {len(boxes)} boxes; "
                    "pass one box for each id"
                )
            self._seed(boxes)
            order = np.arange(len(self._host_ids))
            order[rows] = len(order) + np.arange(len(rows))
            self._engine.keep(order)

    def _seed(self, boxes: np.ndarray[Any, Any]) -> None:
        if (spoilt := self._engine.seed(self._frame, boxes)).size:
            raise ValueError(
                f"frame has NaN or infinity in or near {name_box(boxes, int(spoilt[0]))}; "
                "replace it with a finite value, for example with nan_to_num"
            )

    def _set_ids(self, ids: np.ndarray[Any, Any]) -> None:
        self._host_ids, self._ids = ids, self._place.upload(ids, np.int64)

    def _result(self, report: tuple[Array, ...]) -> Tracks:
        ids = self._place.xp.asarray(self._ids, copy=True)
        return Tracks(*map(self._place.export, (ids, *report)))


def track(
    frames: Iterable[Any], boxes: Any, *, preset: PresetName = "accurate"
) -> Iterator[Tracks]:
    """Yield a `Tracks` for each frame, starting with the first, in which the boxes are given.

    `frames` is any iterable of pictures, such as an array, a generator or
    `gpuweyl.io.read_frames(path)`. One frame is taken for each result.
    """
    if isinstance(frames, str | os.PathLike):
        raise TypeError(f"frames is the path {frames}; pass gpuweyl.io.read_frames(path)")
    tracker = None
    for frame in frames:
        if tracker is None:
            tracker = Tracker(frame, boxes, preset=preset, copy=False)
            yield tracker.tracks
        else:
            yield tracker.update(frame)
    if tracker is None:
        raise ValueError("frames is empty; pass at least the frame in which the boxes are given")
