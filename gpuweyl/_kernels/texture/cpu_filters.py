"""Correlate images with small filters, and sum products of planes. Lanes are adjacent pixels."""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    address,
    fill,
    first_lanes,
    float32,
    lane_sum,
    load,
    load_first,
    minus_product,
    select,
    store,
)

GROUP = 5  # filters that share each load of pixels
RUN = 320  # pixels whose vectors stay in the first cache, and whose float32 sums stay accurate
RESPONSES = 8
ENTRIES = 2 * RESPONSES + 3  # of a pixel's vector
LEAST_ENERGY = 0.001
SCALAR_GAIN = 0.3  # brings contrast and brightness to the spread of the directions
RAMP = 0.1  # pixels change their kind gradually, so that rounding cannot move many at once


def correlate(
    images: Any, bank: Any, offsets: Any, out: Any, width: int, rows: int, columns: int
) -> None:
    """`bank` has a row for each `GROUP` of filters, which are interleaved and negated.

    The last filter is repeated to fill its group, and so are the stores of its response.
    `offsets` leads from a window's first pixel to each tap's. `columns` is at least `LANES`.
    """
    plane = rows * columns
    last = out.shape[1] - plane
    for item in range(len(images)):
        pixels, responses = address(images, item), address(out, item)
        for group in range(len(bank)):
            taps, first = address(bank, group), group * GROUP * plane
            for y in range(rows):
                for start in range(0, columns, LANES):
                    x = min(start, columns - LANES)  # the last vector overlaps the one before
                    a = b = c = d = e = fill(float32(0))
                    for tap in range(len(offsets)):
                        value = load(pixels, y * width + x + offsets[tap])
                        a = minus_product(a, value, taps[tap * GROUP])
                        b = minus_product(b, value, taps[tap * GROUP + 1])
                        c = minus_product(c, value, taps[tap * GROUP + 2])
                        d = minus_product(d, value, taps[tap * GROUP + 3])
                        e = minus_product(e, value, taps[tap * GROUP + 4])
                    at = y * columns + x
                    store(responses, at + first, a)
                    store(responses, at + min(first + plane, last), b)
                    store(responses, at + min(first + 2 * plane, last), c)
                    store(responses, at + min(first + 3 * plane, last), d)
                    store(responses, at + min(first + 4 * plane, last), e)


def add_products(filtered: Any, scalars: Any, levels: Any, scratch: Any, out: Any) -> None:
    """Lower triangles of the sums of the vectors' outer products: plain, and under three weights.

    `scratch` has a row of `RUN` pixels for each entry and each weight.
    """
    length, run = scalars.shape[1] // 3, address(scratch)
    for item in range(len(filtered)):
        responses, own, sums = address(filtered, item), address(scalars, item), address(out, item)
        for start in range(0, length, RUN):
            count = min(RUN, length - start)
            for at in range(0, count, LANES):
                write_vectors(responses, own, address(levels, item), length, start + at, run, at)
            for i in range(ENTRIES):
                # Two columns at once give the processor eight independent sums.
                for j in range(0, i + 1, 2):
                    a = b = c = d = e = f = g = h = fill(float32(0))
                    for at in range(0, count, LANES):
                        entry = load(run, i * RUN + at)
                        first = entry * load(run, j * RUN + at)
                        second = entry * load(run, (j + 1) * RUN + at)
                        a, e = a - first, e - second
                        weight = load(run, ENTRIES * RUN + at)
                        b, f = minus_product(b, first, weight), minus_product(f, second, weight)
                        weight = load(run, (ENTRIES + 1) * RUN + at)
                        c, g = minus_product(c, first, weight), minus_product(g, second, weight)
                        weight = load(run, (ENTRIES + 2) * RUN + at)
                        d, h = minus_product(d, first, weight), minus_product(h, second, weight)
                    at = 4 * (i * (ENTRIES + 1) + j)
                    subtract_sums(sums, at, a, b, c, d)
                    subtract_sums(sums, at + 4, e, f, g, h)


def write_vectors(
    filtered: Buffer, scalars: Buffer, levels: Buffer, length: int, pixel: int, run: Buffer, at: int
) -> None:
    """The vectors of `statistics._products`, which are zero beyond the last pixel."""
    count, zero, one = length - pixel, fill(float32(0)), fill(float32(1))
    scale = one / (load_first(scalars, pixel, count) + float32(LEAST_ENERGY))
    for k in range(RESPONSES):
        direction = load_first(filtered, k * length + pixel, count) * scale
        store(run, k * RUN + at, direction)
        store(run, (RESPONSES + k) * RUN + at, abs(direction))
    contrast = load_first(scalars, length + pixel, count)
    brightness = load_first(scalars, 2 * length + pixel, count)
    mean = load_first(filtered, RESPONSES * length + pixel, count)
    store(run, (ENTRIES - 3) * RUN + at, contrast * float32(SCALAR_GAIN))
    store(run, (ENTRIES - 2) * RUN + at, brightness * float32(SCALAR_GAIN))
    store(run, (ENTRIES - 1) * RUN + at, select(first_lanes(count), one, zero))
    store(run, ENTRIES * RUN + at, ramp(levels[0] - contrast))
    store(run, (ENTRIES + 1) * RUN + at, ramp(contrast - levels[1]))
    store(run, (ENTRIES + 2) * RUN + at, ramp(levels[2] - mean))


def ramp(margin: Lanes) -> Lanes:
    return min(max(margin * float32(1 / RAMP) + float32(0.5), float32(0)), float32(1))


def subtract_sums(sums: Buffer, at: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    sums[at] -= lane_sum(a)
    sums[at + 1] -= lane_sum(b)
    sums[at + 2] -= lane_sum(c)
    sums[at + 3] -= lane_sum(d)
