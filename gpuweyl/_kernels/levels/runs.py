"""Cut sorted values into the runs with the least squared error, by dynamic programming.

Values are given by the `gaps` between them, so that an offset cannot cancel.
"""

from gpuweyl._kernels.increments import merge_increment
from gpuweyl._kernels.portable import Buffer, uint64

_TIE = 1e-15  # of the total error: a later cut must win by more than rounding
DOUBTFUL = 1e-6  # an error below this share of the total may be lost in the total's rounding
_UNDERFLOW = 1e-200


def _accumulate(gaps: Buffer, counts: Buffer, sizes: Buffer, sums: Buffer) -> float:
    """Cumulative counts, and sums about the mean. Returns the error of a single run."""
    value = moment = size = running = error = sizes[0] = sums[0] = 0.0
    for at in range(len(counts)):
        value += gaps[at]
        moment += value * counts[at]
        sizes[at + 1] = size = size + counts[at]
    value = -moment / size
    for at in range(len(counts)):
        value += gaps[at]
        sums[at + 1] = running = running + value * counts[at]
        error += value * value * counts[at]
    return error


def _add_run(
    sizes: Buffer, sums: Buffer, before: Buffer, after: Buffer, starts: Buffer, span: Buffer
) -> None:
    """The most error that one more run explains, for each end in a span, and where it starts.

    The best start never falls as the end or the number of runs rises. So ends are visited at ever
    halved strides, and each searches only between its neighbours' starts.
    """
    least, first, last, tie = span
    stride = 1
    while 2 * stride <= last - first + 1:
        stride *= 2
    while stride:
        for end in range(first - 1 + stride, last + 1, 2 * stride):
            low = starts[end - stride] if end - stride >= first else least
            high = min(starts[end + stride], end - 1) if end + stride <= last else end - 1
            best, chosen, size, total = -1.0, high, sizes[end], sums[end]
            for start in range(min(max(low, starts[end]), high), high + 1):
                at = uint64(start)  # which spares the test for a negative index
                explained = before[at] + (total - sums[at]) ** 2 / (size - sizes[at])
                if explained > best + tie:
                    best, chosen = explained, start
            after[end], starts[end] = best, chosen
        stride //= 2


def _cut(gaps: Buffer, counts: Buffer, tables: Buffer, cuts: Buffer) -> bool:
    room, starts, trail = tables
    values, most = len(counts), len(trail)
    sizes, sums, explained = room[0], room[1], room[2:]
    total = _accumulate(gaps, counts, sizes, sums)
    fewest, tie = most - len(cuts) + 1, _TIE * total
    for at in range(values):
        explained[0, at + 1], starts[at + 1] = sums[at + 1] ** 2 / sizes[at + 1], 0
    for runs in range(2, most + 1):
        first, last = values if runs == most else runs, values - max(fewest - runs, 0)
        before, after = (
            explained[(runs - 2) % len(explained)],
            explained[(runs - 1) % len(explained)],
        )
        _add_run(sizes, sums, before, after, starts, (runs - 1, first, last, tie))
        for byte in range(values // 4 + 1):
            trail[runs - 1, byte] = 0
        for end in range(first, last + 1):
            bit = starts[end] + end
            trail[runs - 1, bit >> 3] |= 1 << (bit & 7)
    for row in range(len(cuts)):
        cuts[row, 0], cuts[row, fewest + row] = 0, values
    for runs in range(most, 1, -1):
        end = runs
        for bit in range(2 * values if runs < most else 0):  # the last starts are still there
            starts[end] = bit - end
            end += trail[runs - 1, bit >> 3] >> (bit & 7) & 1
            if end > values:
                break
        for row in range(max(runs - fewest, 0), len(cuts)):
            cuts[row, runs - 1] = starts[cuts[row, runs]]
    error = total - explained[(most - 1) % len(explained), values]
    return bool(values == fewest or error > DOUBTFUL * total + _UNDERFLOW)


def best_cuts(
    gaps: Buffer, counts: Buffer, bounds: Buffer, tables: Buffer, cuts: Buffer, sure: Buffer
) -> None:
    """For the values between each two `bounds`, the bounds of their best runs, from 0.

    `tables` is (room, starts, trail). An item's last row of `cuts` has `len(trail)` runs, and each
    other row one fewer than the next. The rows of `room` from the third on take turns to hold
    the most error that 1, 2, ... runs explain of the first so many values. A rising sequence of
    starts takes two bits a value in `trail`: bit `start + end` is set. An item is `sure` if
    rounding cannot have mattered.
    """
    for item in range(len(cuts)):
        first, last = bounds[item], bounds[item + 1]
        sure[item] = _cut(gaps[first:last], counts[first:last], tables, cuts[item])


def pool(gaps: Buffer, counts: Buffer, bounds: Buffer, out: Buffer) -> None:
    """Each run's size, and the steps from its first value to its mean and to the next run."""
    for run in range(len(bounds) - 1):
        value, moment, size = 0.0, 0.0, counts[bounds[run]]
        for at in range(uint64(bounds[run] + 1), uint64(bounds[run + 1])):
            value += gaps[at]
            moment += value * counts[at]
            size += counts[at]
        out[0, run], out[1, run] = size, moment / size
        out[2, run] = value + gaps[bounds[run + 1] % len(gaps)]


def run_errors(gaps: Buffer, counts: Buffer, cuts: Buffer, errors: Buffer) -> None:
    """The error of each row of `cuts`, summed so that nothing cancels."""
    for row in range(len(cuts)):
        error, run = 0.0, 0
        while cuts[row, run] < len(counts):
            start, stop = cuts[row, run], cuts[row, run + 1]
            value, moment, size = 0.0, 0.0, counts[start]
            for at in range(start + 1, stop):
                value += gaps[at]
                error += merge_increment((value - moment / size) ** 2, size, counts[at])
                moment += value * counts[at]
                size += counts[at]
            run += 1
        errors[row] = error
