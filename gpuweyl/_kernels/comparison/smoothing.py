"""Move a picture and smooth it in one step, as both need 4 × 4 pixels.

The weights reproduce cubics, but for a chosen variance that is the same at every fraction of a
pixel. For a variance of 1/2 and a whole shift they are (1, 2, 1) / 4.
"""

from gpuweyl._kernels.portable import (
    Buffer,
    Lanes,
    all_lanes,
    float32,
    floor,
    gather,
    gather_of_four,
    int32,
    lane_min,
    lane_numbers,
    load,
    minus_product,
    store,
)

CHANNELS, HEIGHT, WIDTH, ROWS, COLUMNS, STRIDE, LINES = range(7)  # of the source, and the output
PER_ROW, FIRST, VARIANCE, SCALE = range(4)  # row y is at line `y * PER_ROW + FIRST` of the shifts


def smooth_run(
    source: Buffer, shifts: Buffer, levels: Buffer, sizes: Buffer, out: Buffer, y: int, x: int
) -> None:
    """`shifts` is (lines, 2, stride): how far down and across the source is read."""
    height, width, stride = sizes[HEIGHT], sizes[WIDTH], sizes[STRIDE]
    line = float32(y) * levels[PER_ROW] + levels[FIRST]
    above = max(min(floor(line), float32(sizes[LINES] - 2)), float32(0))
    at = int32(above) * 2 * stride + x
    down = _between(shifts, at, 2 * stride, line - above)
    across = _between(shifts, at + stride, 2 * stride, line - above)
    rows, columns = int32(floor(down)) + (y - 1), int32(floor(across)) + lane_numbers() + (x - 1)
    v0, v1, v2, v3 = _weights(down - floor(down), levels[VARIANCE], levels[SCALE])
    h0, h1, h2, h3 = _weights(across - floor(across), levels[VARIANCE], float32(1))
    inside = all_lanes((rows >= 0) & (rows < height - 3) & (columns >= 0) & (columns < width - 3))
    corners = rows * width + columns
    corner = lane_min(corners - lane_numbers())
    in_step = inside and all_lanes(corners - lane_numbers() == corner)
    for channel in range(sizes[CHANNELS]):
        start = channel * height * width
        if in_step:
            first = _run(source, start + corner, h0, h1, h2, h3)
            second = _run(source, start + corner + width, h0, h1, h2, h3)
            third = _run(source, start + corner + 2 * width, h0, h1, h2, h3)
            fourth = _run(source, start + corner + 3 * width, h0, h1, h2, h3)
        else:
            first, second, third, fourth = v0, v0, v0, v0
            for row in range(4):
                starts = int32(min(max(rows + row, 0), height - 1)) * width + start
                first, second, third = second, third, fourth
                fourth = _scattered(source, starts, columns, width, h0, h1, h2, h3)
        value = _dot(first, second, third, fourth, v0, v1, v2, v3)
        store(out, (channel * sizes[ROWS] + y) * stride + x, value)


def _between(shifts: Buffer, at: int, step: int, share: float) -> Lanes:
    return minus_product(load(shifts, at), load(shifts, at) - load(shifts, at + step), share)


def _weights(t: Lanes, variance: float, scale: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Linear ones, and multiples of the two second differences."""
    s, sixth = float32(1) - t, float32(1 / 6)
    base = variance * float32(0.5) - sixth
    before, after = s * (s * s * sixth + base), t * (t * t * sixth + base)
    near, far = s - before - before + after, t - after - after + before
    return before * scale, near * scale, far * scale, after * scale


def _dot(
    a: Lanes, b: Lanes, c: Lanes, d: Lanes, w0: Lanes, w1: Lanes, w2: Lanes, w3: Lanes
) -> Lanes:
    """Negated, which a second one undoes."""
    rest = minus_product(minus_product(float32(0), float32(a), w0), float32(b), w1)
    return minus_product(minus_product(rest, float32(c), w2), float32(d), w3)


def _run(source: Buffer, at: int, w0: Lanes, w1: Lanes, w2: Lanes, w3: Lanes) -> Lanes:
    a, b, c, d = load(source, at), load(source, at + 1), load(source, at + 2), load(source, at + 3)
    return _dot(a, b, c, d, w0, w1, w2, w3)


def _scattered(
    source: Buffer,
    starts: Lanes,
    columns: Lanes,
    width: int,
    w0: Lanes,
    w1: Lanes,
    w2: Lanes,
    w3: Lanes,
) -> Lanes:
    if all_lanes((columns >= 0) & (columns < width - 3)):
        at = starts + columns
        a, b = gather_of_four(source, at, 0), gather_of_four(source, at, 1)
        c, d = gather_of_four(source, at, 2), gather_of_four(source, at, 3)
    else:
        a, b = _edged(source, starts, columns, width), _edged(source, starts, columns + 1, width)
        c = _edged(source, starts, columns + 2, width)
        d = _edged(source, starts, columns + 3, width)
    return _dot(a, b, c, d, w0, w1, w2, w3)


def _edged(source: Buffer, starts: Lanes, columns: Lanes, width: int) -> Lanes:
    return gather(source, starts + int32(min(max(columns, 0), width - 1)))
