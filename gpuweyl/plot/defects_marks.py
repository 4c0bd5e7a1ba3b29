"""What the figure and the report's picture of an inspection have in common."""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.inspection import Defects
from gpuweyl.plot._canvas import Pixels, host_array, host_picture
from gpuweyl.plot.clusters_labels import counted

DEFECTIVE = "#ff6b81"
_BRIGHTER = "#4cc9ff"


def inspected(test: Array, defects: Defects) -> Pixels:
    picture = host_picture("test", test)
    if picture.shape[:2] != tuple(defects.labels.shape):
        raise ValueError(
            f"test has shape {picture.shape} but the defects were found in one of "
            f"{tuple(defects.labels.shape)}; pass the picture that was checked"
        )
    return picture


def frames(defects: Defects, margin: float) -> Pixels:
    """Left, top, right and bottom of frames that stand clear of the defects, and so hide none."""
    corner, size = np.hsplit(host_array("defects", defects.boxes), 2)
    return np.hstack([corner - margin, corner + size + margin])


def colours(defects: Defects) -> list[str]:
    signs = host_array("defects", defects.polarities).tolist()
    return [_BRIGHTER if sign > 0 else DEFECTIVE for sign in signs]


def verdict(defects: Defects) -> str:
    found = counted(len(defects), "defect")
    if defects.problem is None:
        return found if len(defects) else "Passed"
    return (f"{found}, and not wholly" if len(defects) else "Not") + f" checked: {defects.problem}"
