"""The CPU's loops over rows and over chosen pixels."""

from typing import Any

from gpuweyl._kernels.comparison.pixels import MEASURES, WIDTH, is_suspect, measure
from gpuweyl._kernels.comparison.smoothing import COLUMNS, smooth_run
from gpuweyl._kernels.portable import (
    LANES,
    address,
    all_lanes,
    int32,
    lane,
    load_first,
    select,
    store_first,
    unchanging,
)


def smooth(
    source: Any, shifts: Any, levels: Any, sizes: Any, out: Any, start: int, stop: int
) -> None:
    for y in range(start, stop):
        for x in range(0, sizes[COLUMNS], LANES):
            smooth_run(
                address(source),
                address(shifts),
                unchanging(levels),
                unchanging(sizes),
                address(out),
                y,
                x,
            )


def screen(
    master: Any,
    test: Any,
    spread: Any,
    clipped: Any,
    light: Any,
    levels: Any,
    sizes: Any,
    out: Any,
    start: int,
    stop: int,
) -> None:
    width = sizes[WIDTH]
    for channel in range(len(master)):
        for y in range(start, stop):
            for x in range(0, width, LANES):
                suspect = is_suspect(
                    address(master, channel),
                    address(test, channel),
                    address(spread, channel),
                    address(clipped, channel),
                    address(light, channel),
                    unchanging(levels, channel),
                    unchanging(sizes),
                    y,
                    x,
                )
                flags = select(suspect, int32(1), int32(0))
                if not all_lanes(flags == 0):  # untouched pages of zeros cost nothing
                    flags = flags | int32(load_first(address(out), y * width + x, width - x))
                    store_first(address(out), y * width + x, flags, width - x)


def probe(
    master: Any,
    test: Any,
    spread: Any,
    clipped: Any,
    light: Any,
    levels: Any,
    sizes: Any,
    points: Any,
    out: Any,
    start: int,
    stop: int,
) -> None:
    for channel in range(len(master)):
        item = start
        while item < stop:
            y, x = points[0, item], points[1, item]
            measures = measure(
                address(master, channel),
                address(test, channel),
                address(spread, channel),
                address(clipped, channel),
                address(light, channel),
                unchanging(levels, channel),
                unchanging(sizes),
                y,
                x,
            )
            # The other lanes hold the pixels that follow, which are often wanted next.
            while item < stop and points[0, item] == y and 0 <= points[1, item] - x < LANES:
                for index in range(MEASURES):
                    out[index, channel, item] = lane(measures[index], points[1, item] - x)
                item += 1
