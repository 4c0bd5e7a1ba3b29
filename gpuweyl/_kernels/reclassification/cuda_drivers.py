"""A GPU thread for each point, and a warp for what must be done in a fixed order."""

from gpuweyl._kernels.cuda_warps import WARP, thread_index, warp_lane, warp_min, warp_sum
from gpuweyl._kernels.portable import Buffer, barrier, float64, int32, int64
from gpuweyl._kernels.reclassification.moves import gains, half_of, move, rival_of


def tally(
    points: Buffer,
    weights: Buffer,
    order: Buffer,
    starts: Buffer,
    origins: Buffer,
    width: int,
    warps: int,
    out: Buffer,
) -> None:
    """So many warps for each entry of `origins`. Atomic sums would round differently every time."""
    warp, team, size = thread_index() // WARP, int64(WARP) * warps, int64(weights.size)
    entry = warp // warps
    if entry >= origins.size:
        return
    cluster, column = entry // width, entry % width
    first, second = float64(0), float64(0)
    for rank in range(starts[cluster] + thread_index() % team, starts[cluster + 1], team):
        at, offset = order[rank], float64(1)
        if column > 0:
            offset = points[(column - 1) * size + at] - origins[entry]
        first += weights[at] * offset
        second += weights[at] * offset * offset
    first, second = warp_sum(first), warp_sum(second)
    if warp_lane() == 0:
        out[2 * warp] = first
        out[2 * warp + 1] = second


def survey(
    points: Buffer,
    weights: Buffer,
    labels: Buffer,
    clusters: Buffer,
    count: int,
    width: int,
    reach: float,
    rivals: Buffer,
) -> None:
    at, size = thread_index(), int64(weights.size)
    if at < size:
        rivals[at] = rival_of(points, weights, labels, clusters, count, width, size, reach, at)


def transfer(
    points: Buffer,
    weights: Buffer,
    labels: Buffer,
    rivals: Buffer,
    clusters: Buffer,
    width: int,
    band: Buffer,
    sweeps: int,
) -> None:
    """One warp looks ahead for the next point that gains, so that moves are made in order."""
    size = int64(weights.size)
    for _ in range(sweeps):
        start, moved = int64(0), False
        while start < band.size:
            at, first = int64(0), int32(WARP)
            if start + warp_lane() < band.size:
                at = band[start + warp_lane()]
                if gains(points, weights, labels, rivals, clusters, width, size, at):
                    first = warp_lane()
            first = warp_min(first)
            if first == warp_lane():
                move(points, weights, labels, rivals, clusters, width, size, at)
            barrier()
            moved = moved or first < WARP
            start += min(first + 1, WARP)
        if not moved:
            return


def halve(points: Buffer, labels: Buffer, cuts: Buffer, out: Buffer) -> None:
    if thread_index() < out.size:
        out[thread_index()] = half_of(points, labels, cuts, int64(out.size), thread_index())
