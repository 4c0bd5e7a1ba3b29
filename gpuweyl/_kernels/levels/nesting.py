"""Choose the first thresholds of a hierarchy of grey levels together.

`table[a, b]` is the error of the run between the bounds a and b, either way round. `cuts` are in
the order in which the hierarchy makes them.
"""

from gpuweyl._kernels.increments import merge_increment
from gpuweyl._kernels.portable import INFINITY, Buffer, address

_MOST_SWEEPS = 30


def fill_table(points: Buffer, counts: Buffer, table: Buffer) -> None:
    for start in range(len(counts)):
        error = moment = size = 0.0
        for at in range(start, len(counts)):
            value = points[at] - points[start]
            if size:
                error += merge_increment((value - moment / size) ** 2, size, counts[at])
            moment += value * counts[at]
            size += counts[at]
            table[start, at + 1] = table[at + 1, start] = error


def _gain(table: Buffer, cuts: Buffer, made: int, cut: int) -> float:
    """What `cut` takes off the error that the others among the first `made` cuts leave."""
    low, high = 0, len(table) - 1
    for rank in range(made):
        if low < cuts[rank] < cut:
            low = cuts[rank]
        if cut < cuts[rank] < high:
            high = cuts[rank]
    return float(table[low, high] - table[low, cut] - table[high, cut])


def _relocate(table: Buffer, weights: Buffer, cuts: Buffer, moved: int, room: Buffer) -> bool:
    """Put one cut where it lowers the weighted errors of its own level and the later ones most."""
    scores, end = address(room), len(table) - 1
    for at in range(end):
        scores[at] = -INFINITY if at == 0 else 0.0
    for rank in range(len(cuts)):
        scores[cuts[rank] if rank != moved else 0] = -INFINITY
    for rank in range(moved, len(cuts)):
        low = 0
        while low < end:
            high = end
            for other in range(rank + 1):
                if other != moved and low < cuts[other] < high:
                    high = cuts[other]
            whole, weight = table[low, high], weights[rank]
            below, above = address(table, low), address(table, high)
            for at in range(low + 1, high):
                scores[at] += weight * (whole - below[at] - above[at])
            low = high
    best = before = cuts[moved]
    most = scores[best]
    for at in range(1, end):
        if scores[at] > most:
            best, most = at, scores[at]
    cuts[moved] = best
    return bool(best != before)


def improve_cuts(table: Buffer, weights: Buffer, cuts: Buffer, given: int, room: Buffer) -> None:
    """Lower the sum of each level's error times its weight, starting from `given` cuts.

    Those are ordered by merging upward, and the others, zeros so far, found by splitting
    downward. Then cuts move, and trade ranks, while that helps. `room` is as long as `table`.
    """
    for made in range(given, 1, -1):
        for rank in range(made - 1):
            if _gain(table, cuts, made, cuts[rank]) < _gain(table, cuts, made, cuts[made - 1]):
                cuts[rank], cuts[made - 1] = cuts[made - 1], cuts[rank]
    for sweep in range(_MOST_SWEEPS):
        changed = sweep == 0
        for rank in range(0 if sweep else given, len(cuts)):
            changed |= _relocate(
                table, weights, cuts[: len(cuts) if sweep else rank + 1], rank, room
            )
        for rank in range(len(cuts) - 1):
            if _gain(table, cuts, rank, cuts[rank + 1]) > _gain(table, cuts, rank, cuts[rank]):
                cuts[rank], cuts[rank + 1] = cuts[rank + 1], cuts[rank]
                changed = True
        if not changed:
            break
