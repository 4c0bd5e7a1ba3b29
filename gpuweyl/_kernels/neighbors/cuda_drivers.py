"""A GPU thread for each point or pair."""

from gpuweyl._kernels.cuda_warps import thread_index
from gpuweyl._kernels.neighbors.walks import nearest_of, pair_square, within_of
from gpuweyl._kernels.portable import Buffer


def nearest(
    coordinates: Buffer,
    ids: Buffer,
    boxes: Buffer,
    axes: Buffer,
    least_ids: Buffer,
    sizes: Buffer,
    k: int,
    found: Buffer,
    squares: Buffer,
) -> None:
    point = thread_index()
    if point < ids.size:
        nearest_of(coordinates, ids, boxes, axes, least_ids, sizes, k, found, squares, point)


def within(
    points: Buffer,
    ids: Buffer,
    boxes: Buffer,
    sizes: Buffer,
    scales: Buffer,
    widest: Buffer,
    limits: Buffer,
    columns: Buffer,
    distances: Buffer,
    stride: int,
    slots: Buffer,
) -> None:
    task = thread_index()
    if task < slots.size:
        at, point = slots[task], task * stride
        slots[task] = within_of(
            points, ids, boxes, sizes, scales, widest, limits, columns, distances, at, point
        )


def measure(
    points: Buffer, dimensions: int, first: Buffer, second: Buffer, squares: Buffer
) -> None:
    pair = thread_index()
    if pair < squares.size:
        squares[pair] = pair_square(points, dimensions, first[pair], second[pair])
