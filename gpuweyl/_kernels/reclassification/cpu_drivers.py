"""The CPU's loops over points."""

from typing import Any

from gpuweyl._kernels.portable import LANES, address, opaque, store_first, unchanging
from gpuweyl._kernels.reclassification.moves import gains, half_of, move, rival_of


def tally(points: Any, weights: Any, labels: Any, origins: Any, width: int, out: Any) -> None:
    size, values, sums = weights.size, unchanging(points), address(out)
    own, weight, origin = unchanging(labels), unchanging(weights), unchanging(origins)
    for at in range(size):
        row = own[at] * width
        sums[2 * row] += weight[at]
        for column in range(1, width):
            entry = opaque(row + column)
            offset = values[(column - 1) * size + at] - origin[entry]
            sums[2 * entry] += weight[at] * offset
            sums[2 * entry + 1] += weight[at] * offset * offset


def survey(
    points: Any,
    weights: Any,
    labels: Any,
    clusters: Any,
    count: int,
    width: int,
    reach: float,
    rivals: Any,
    start: int,
    stop: int,
) -> None:
    values, weight, own = address(points), address(weights), address(labels)
    for at in range(start, stop, LANES):
        rival = rival_of(
            values, weight, own, address(clusters), count, width, weights.size, reach, at
        )
        store_first(address(rivals), at, rival, stop - at)


def transfer(given: Any, band: Any, room: Any, pairs: Any, sweeps: int) -> None:
    """The band is packed into (width, band) of `room` and (2, band) of `pairs`, for the cache."""
    points, weights, labels, rivals, clusters = given
    (width, size), rows = room.shape, address(clusters)
    weight, values, own, rival = address(room), address(room, 1), address(pairs), address(pairs, 1)
    for at in range(size):
        weight[at], own[at], rival[at] = weights[band[at]], labels[band[at]], rivals[band[at]]
        for channel in range(width - 1):
            values[opaque(channel) * size + at] = points[channel * weights.size + band[at]]
    for _ in range(sweeps):
        moved = False
        for at in range(size):
            if gains(values, weight, own, rival, rows, width, size, at):
                move(values, weight, own, rival, rows, width, size, at)
                labels[band[at]], moved = own[at], True
        if not moved:
            break


def halve(points: Any, labels: Any, cuts: Any, out: Any) -> None:
    for at in range(out.size):
        address(out)[at] = half_of(address(points), address(labels), address(cuts), out.size, at)
