"""Check the boxes and ids that a caller names."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Shape, adopt, to_host

MOST_FRAMES_ACROSS = 4  # a box's side, in sides of the frame


def as_boxes(given: Any, frame_shape: Shape) -> np.ndarray[Any, Any]:
    """As (n, 4) on the host."""
    boxes = to_host(adopt(boxes=given)[1][0]).astype(np.float64)
    if boxes.shape in ((0,), (4,)):
        boxes = boxes.reshape(-1, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"boxes has shape {boxes.shape}; pass rows of (x, y, width, height)")
    height, width = frame_shape[:2]
    corners, sizes, frame = boxes[:, :2], boxes[:, 2:], np.array([width, height])
    _refuse(boxes, ~np.isfinite(boxes), "is not finite; pass numbers")
    _refuse(
        boxes, sizes < 1, "is empty; pass (x, y, width, height), at least a pixel wide and high"
    )
    outside = (corners >= frame) | (corners + sizes <= 0)
    described = f"the frame, which is {width} wide and {height} high"
    _refuse(boxes, outside, f"lies wholly outside {described}; pass (x, y, width, height)")
    too_large = sizes > MOST_FRAMES_ACROSS * frame
    _refuse(boxes, too_large, f"is over {MOST_FRAMES_ACROSS} times the size of {described}")
    return boxes


def _refuse(boxes: np.ndarray[Any, Any], faults: np.ndarray[Any, Any], cause: str) -> None:
    if faults.any():
        raise ValueError(f"{name_box(boxes, int(faults.any(axis=1).argmax()))} {cause}")


def name_box(boxes: np.ndarray[Any, Any], index: int) -> str:
    return f"box {index} ({', '.join(f'{value:g}' for value in boxes[index])})"


def rows_of(given: Any, known: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Where the ids are in the ascending `known`."""
    listed = list(given) if isinstance(given, set | frozenset) else given
    ids = to_host(adopt(ids=listed)[1][0]).ravel()
    if ids.size and ids.dtype.kind not in "iu":
        raise TypeError(f"ids has dtype {ids.dtype}; pass integers, such as tracks.ids[mask]")
    rows = known.searchsorted(ids)
    if (unknown := rows == known.searchsorted(ids, "right")).any():
        raise ValueError(f"no target has id {ids[unknown][0]}; see tracker.tracks.ids")
    return rows
