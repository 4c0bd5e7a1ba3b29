"""The CPU's loops over leaves and points."""

from typing import Any

from gpuweyl._kernels.neighbors.walks import LEAF, nearest_of, pair_square, within_of
from gpuweyl._kernels.portable import LANES, address, unchanging


def nearest(
    coordinates: Any,
    ids: Any,
    boxes: Any,
    axes: Any,
    least_ids: Any,
    sizes: Any,
    k: int,
    found: Any,
    squares: Any,
    start: int,
    stop: int,
) -> None:
    for point in range(start * LEAF, stop * LEAF, LANES):
        nearest_of(
            unchanging(coordinates),
            unchanging(ids),
            unchanging(boxes),
            unchanging(axes),
            unchanging(least_ids),
            unchanging(sizes),
            k,
            address(found),
            address(squares),
            point,
        )


def within(
    coordinates: Any,
    ids: Any,
    boxes: Any,
    sizes: Any,
    scales: Any,
    widest: Any,
    limits: Any,
    columns: Any,
    distances: Any,
    stride: int,
    slots: Any,
    start: int,
    stop: int,
) -> None:
    for task in range(start, stop):
        slots[task] = within_of(
            unchanging(coordinates),
            unchanging(ids),
            unchanging(boxes),
            unchanging(sizes),
            unchanging(scales),
            unchanging(widest),
            unchanging(limits),
            columns,
            distances,
            slots[task],
            task * stride,
        )


def measure(
    points: Any, dimensions: int, first: Any, second: Any, squares: Any, start: int, stop: int
) -> None:
    for pair in range(start, stop):
        squares[pair] = pair_square(unchanging(points), dimensions, first[pair], second[pair])
