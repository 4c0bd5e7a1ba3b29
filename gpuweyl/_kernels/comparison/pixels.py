"""How a pixel deviates. Most are settled by one subtraction, so the rest is done on demand.

The arguments are one channel of what `launch` describes.
"""

from gpuweyl._kernels.portable import (
    INFINITY,
    Buffer,
    Lanes,
    all_lanes,
    fill,
    float32,
    int32,
    load,
    select,
)

PAD = 8
MOST_JITTER = PAD - 4
AROUND = 7  # pixels over which an edge rings; JPEG's blocks are 8 wide

HEIGHT, WIDTH, STRIDE, BAND, HAS_SPREAD, HAS_CLIPPED = range(6)  # the items of `sizes`
JITTER, CURVE, BLACK, WHITE, TOP, HIDING, LEAST, SHARE, RINGING, UNEVEN = range(10)  # of `levels`
MEASURES = 5
_AT_EDGES = 1.5  # times the local range counts as brightness; the gain is unsure too
_BOTH_WAYS = 0.12  # of the local range, for the overshoot of interpolation and sharpening


def is_suspect(
    master: Buffer,
    test: Buffer,
    spread: Buffer,
    clipped: Buffer,
    light: Buffer,
    levels: Buffer,
    sizes: Buffer,
    y: int,
    x: int,
) -> Lanes:
    at, least = (y + PAD) * sizes[STRIDE] + x + PAD, levels[LEAST]
    gain, offset = _light_at(light, sizes, y, x)
    residual = load(test, at) - _lit(load(master, at), gain, offset, levels)
    if all_lanes(abs(residual) <= least):
        return abs(residual) > least
    extent, slack, _leeway = _allowances(
        master, spread, clipped, sizes, levels, at, gain, offset, residual
    )
    return abs(residual) - extent * levels[SHARE] - slack > least


def measure(
    master: Buffer,
    test: Buffer,
    spread: Buffer,
    clipped: Buffer,
    light: Buffer,
    levels: Buffer,
    sizes: Buffer,
    y: int,
    x: int,
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """See `launch.Measures`."""
    at, never = (y + PAD) * sizes[STRIDE] + x + PAD, float32(INFINITY)
    gain, offset = _light_at(light, sizes, y, x)
    expected = _lit(load(master, at), gain, offset, levels)
    residual = load(test, at) - expected
    extent, slack, leeway = _allowances(
        master, spread, clipped, sizes, levels, at, gain, offset, residual
    )
    allowed = slack + leeway + levels[LEAST]
    limit = select(abs(residual) - extent * levels[SHARE] > allowed, allowed, never)
    left = _unless_shifted(master, test, sizes, levels, at, gain, offset, limit)
    return expected, residual, extent, slack, select(left > limit, never, leeway)


def _light_at(light: Buffer, sizes: Buffer, y: int, x: int) -> tuple[Lanes, Lanes]:
    at = (y >> sizes[BAND]) * 2 * sizes[STRIDE] + x
    return load(light, at), load(light, at + sizes[STRIDE])


def _lit(value: Lanes, gain: Lanes, offset: Lanes, levels: Buffer) -> Lanes:
    return (value * levels[CURVE] + gain) * value + offset


def _range(master: Buffer, first: int, stride: int, side: int) -> tuple[Lanes, Lanes]:
    """The least and the greatest value in a square."""
    low, high = fill(float32(INFINITY)), fill(float32(-INFINITY))
    for row in range(side):
        for column in range(side):
            value = load(master, first + row * stride + column)
            low, high = min(low, value), max(high, value)
    return low, high


def _contrast_around(master: Buffer, at: int, stride: int) -> Lanes:
    low, high = load(master, at), load(master, at)
    for away in range(3, AROUND + 1, AROUND - 3):
        for turn in range(9):
            value = load(master, at + away * ((turn // 3 - 1) * stride + turn % 3 - 1))
            low, high = min(low, value), max(high, value)
    return high - low


def _allowances(
    master: Buffer,
    spread: Buffer,
    clipped: Buffer,
    sizes: Buffer,
    levels: Buffer,
    at: int,
    gain: Lanes,
    offset: Lanes,
    residual: Lanes,
) -> tuple[Lanes, Lanes, Lanes]:
    stride, jitter, zero = sizes[STRIDE], int32(levels[JITTER]), float32(0)
    low, high = _range(master, at - jitter * (stride + 1), stride, 2 * jitter + 1)
    darkest, brightest = _lit(low, gain, offset, levels), _lit(high, gain, offset, levels)
    own, brighter = _lit(load(master, at), gain, offset, levels), residual > zero
    extent = select(brighter, brightest - own, own - darkest)
    extent += (brightest - darkest) * float32(_BOTH_WAYS)
    # What clipping took from either image is missing from the residual.
    slack = max(select(brighter, levels[BLACK] - darkest, brightest - levels[WHITE]), zero)
    if sizes[HAS_CLIPPED] != 0 and levels[HIDING] > zero:
        hidden = levels[TOP] - _lit(fill(levels[HIDING]), gain, offset, levels)
        slack = select(brighter & (int32(load(clipped, at)) > 0), max(slack, hidden), slack)
    if levels[RINGING] > zero:
        slack += _contrast_around(master, at, stride) * levels[RINGING] * abs(gain)
    if sizes[HAS_SPREAD] != 0:
        slack += load(spread, at) * gain
    return extent, slack, (high + (high - low) * float32(_AT_EDGES)) * abs(gain) * levels[UNEVEN]


def _unless_shifted(
    master: Buffer,
    test: Buffer,
    sizes: Buffer,
    levels: Buffer,
    at: int,
    gain: Lanes,
    offset: Lanes,
    limit: Lanes,
) -> Lanes:
    """The limit, or infinity where some shift of the master fits the whole neighbourhood.

    A moved edge passes this test, and a spot on a texture does not. Each square of 2 × 2 pixels
    stands for all the fractional shifts within it.
    """
    stride, jitter = sizes[STRIDE], int32(levels[JITTER])
    for down in range(-jitter, jitter):
        for across in range(-jitter, jitter):
            if all_lanes(limit == float32(INFINITY)):
                return limit
            # Lanes that are settled count as misfits, so that they never hold the others up.
            worst = select(limit < float32(INFINITY), float32(0), float32(INFINITY))
            for turn in range(9):
                tap = at + 2 * (((turn + 4) // 3 % 3 - 1) * stride + (turn + 4) % 3 - 1)
                low, high = _range(master, tap + down * stride + across, stride, int32(2))
                value = load(test, tap)
                over = max(
                    value - _lit(high, gain, offset, levels),
                    _lit(low, gain, offset, levels) - value,
                )
                worst = max(worst, over)
                if all_lanes(worst >= limit):
                    break
            limit = select(worst < limit, float32(INFINITY), limit)
    return limit
