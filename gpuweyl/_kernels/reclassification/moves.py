"""What one point would gain by a move, and the move itself.

`points` holds `size` values of one channel after another, and then padding for spare lanes. A row
of `clusters`, `width` long, has a cluster's weight and then its mean.
"""

from gpuweyl._kernels.increments import correction_increment, merge_increment, split_increment
from gpuweyl._kernels.portable import (
    INFINITY,
    Buffer,
    Lanes,
    fill,
    float64,
    gather,
    int32,
    int64,
    load,
    load_first,
    minus_product,
    select,
)

NO_RIVAL = -1


def rival_of(
    points: Buffer,
    weights: Buffer,
    labels: Buffer,
    clusters: Buffer,
    count: int,
    width: int,
    size: int,
    reach: float,
    at: int,
) -> Lanes:
    """The cluster that is cheapest to join, if that costs under `reach` times what leaving saves.

    Lanes are neighbouring points.
    """
    weight, own = load_first(weights, at, size - at), load_first(labels, at, size - at)
    mine, rival, least = float64(own), fill(float64(NO_RIVAL)), fill(float64(INFINITY))
    from_own = fill(float64(0))
    for cluster in range(count):
        distance = fill(float64(0))
        for column in range(1, width):
            step = load(points, int64(column - 1) * size + at) - clusters[cluster * width + column]
            distance = minus_product(distance, step, step)
        distance = float64(0) - distance
        cost = merge_increment(distance, weight, clusters[cluster * width])
        from_own = select(mine == float64(cluster), distance, from_own)
        cost = select(mine == float64(cluster), float64(INFINITY), cost)
        rival, least = select(cost < least, float64(cluster), rival), min(cost, least)
    held = gather(clusters, own * width)
    close = least + split_increment(reach, weight, held) * from_own < float64(0)
    return int32(select(close & (weight < held), rival, float64(NO_RIVAL)))


def gains(
    points: Buffer,
    weights: Buffer,
    labels: Buffer,
    rivals: Buffer,
    clusters: Buffer,
    width: int,
    size: int,
    at: int,
) -> bool:
    """Whether moving a point to its rival lowers the error and leaves something behind."""
    own, rival = labels[at] * width, rivals[at] * width
    from_own, from_rival = float64(0), float64(0)
    for column in range(1, width):
        value = points[int64(column - 1) * size + at]
        first, second = value - clusters[own + column], value - clusters[rival + column]
        from_own += first * first
        from_rival += second * second
    if weights[at] >= clusters[own]:
        return False
    change = correction_increment(from_own, from_rival, weights[at], clusters[own], clusters[rival])
    return change < float64(0)  # type: ignore[no-any-return]


def move(
    points: Buffer,
    weights: Buffer,
    labels: Buffer,
    rivals: Buffer,
    clusters: Buffer,
    width: int,
    size: int,
    at: int,
) -> None:
    """The cluster that the point leaves becomes its rival."""
    left, joined = labels[at], rivals[at]
    labels[at] = joined
    rivals[at] = left
    _add(points, clusters, left * width, width, size, at, -weights[at])
    _add(points, clusters, joined * width, width, size, at, weights[at])


def half_of(points: Buffer, labels: Buffer, cuts: Buffer, size: int, at: int) -> int:
    """`cuts` has for each label a channel, a level, and the label of what lies above it."""
    row = 3 * labels[at]
    above = points[int64(cuts[row]) * size + at] > cuts[row + 1]
    return select(above, int32(cuts[row + 2]), labels[at])  # type: ignore[no-any-return]


def _add(
    points: Buffer, clusters: Buffer, row: int, width: int, size: int, at: int, weight: float
) -> None:
    clusters[row] += weight
    share = weight / clusters[row]
    for column in range(1, width):
        value = points[int64(column - 1) * size + at]
        clusters[row + column] += (value - clusters[row + column]) * share
