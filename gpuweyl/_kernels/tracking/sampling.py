"""Resample a region of the frame, averaging over each sample's footprint.

Samples are stored by *phase*, their place within a unit: each phase has a plane of its own, so
that later steps read neighbouring units with neighbouring lanes.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    KEEPS_ROWS,
    LANES,
    Buffer,
    Lanes,
    barrier,
    fill,
    float32,
    floor,
    gather_of_four,
    int32,
    load,
    load_of_four,
    load_of_three,
    minus_product,
    prefetch,
    store,
)
from gpuweyl._kernels.tracking import room
from gpuweyl._kernels.tracking.team import clamp, counting_from, member, run_of, runs
from gpuweyl._kernels.tracking.variant import DEPTH, ROW_STRIDE, TEAM, VALUE_BYTES, WIDTH

TENT_WIDTH = 3.5  # the pixels that a tent of four averages well
_ENTRY = 5 * room.SPAN  # for each unit, the first of four pixels and then their weights


def lay_taps(
    work: Buffer, table: int, first: Any, unit: Any, units: int, phases: int, most: int, size: int
) -> Any:
    """Fill the table for one axis, whose first sample is at `first`. Returns the tents in each."""
    step = unit / float32(phases)
    tents = int32(min(int32(step * float32(1 / TENT_WIDTH)) + 1, most))
    spacing = step / float32(tents)
    slope = float32(1) / clamp(spacing * float32(0.8), float32(1), float32(2))
    for task in range(member(), phases * tents * runs(units), TEAM):
        entry, column = run_of(task, units)
        offset = (float32(entry) - float32(tents - 1) * float32(0.5)) * spacing - float32(0.5)
        place = clamp(
            counting_from(column) * unit + (first + offset), float32(0), float32(size - 1)
        )
        start = clamp(floor(place) - float32(1), float32(0), float32(size - 4))
        a, b = _tent(place - start, 0, slope), _tent(place - start, 1, slope)
        c, d = _tent(place - start, 2, slope), _tent(place - start, 3, slope)
        gain = float32(1) / ((a + b + c + d) * float32(tents))
        at = table + entry * _ENTRY + column
        store(work, at, start)
        store(work, at + room.SPAN, a * gain)
        store(work, at + 2 * room.SPAN, b * gain)
        store(work, at + 3 * room.SPAN, c * gain)
        store(work, at + 4 * room.SPAN, d * gain)
    return tents


def _tent(place: Lanes, pixel: int, slope: Any) -> Lanes:
    return max(minus_product(float32(1), abs(place - float32(pixel)), slope), float32(0))


def sample(
    frame: Any,
    view: Buffer,
    work: Buffer,
    out: int,
    columns: int,
    rows: int,
    phases: int,
    across: int,
    down: int,
    red: Any,
    green: Any,
    blue: Any,
) -> None:
    """A mix of the frame's channels, at the taps that were laid with so many tents.

    On the CPU, `frame` is its address as uint8, uint16, float32 and float64.
    """
    barrier()
    if KEEPS_ROWS:
        width = view[WIDTH]
        start = min(int32(work[room.COLUMN_TAPS]), width - LANES)
        stop = int32(work[room.COLUMN_TAPS + (phases * across - 1) * _ENTRY + columns - 1]) + 4
        halved = phases - 1  # there are one or two, and a division is slow
        # All rows are blended one step ahead, so that gathers need not wait for fresh stores.
        for line in range(rows * phases + 1):
            if line < rows * phases:
                kept = room.ROW + (line & 1) * width
                taps = room.ROW_TAPS + (line & halved) * down * _ENTRY + (line >> halved)
                if view[VALUE_BYTES] == 1:
                    _keep_row(frame[0], view, work, kept, taps, down, start, stop, red, green, blue)
                elif view[VALUE_BYTES] == 2:
                    _keep_row(frame[1], view, work, kept, taps, down, start, stop, red, green, blue)
                elif view[VALUE_BYTES] == 4:
                    _keep_row(frame[2], view, work, kept, taps, down, start, stop, red, green, blue)
                else:
                    _keep_row(frame[3], view, work, kept, taps, down, start, stop, red, green, blue)
            if line > 0:
                kept = room.ROW + (~line & 1) * width
                first = out + (~line & halved) * 2 * room.PLANE + (line - 1 >> halved) * columns
                for phase in range(phases):
                    for column in range(0, columns, LANES):
                        total = fill(float32(0))
                        for tent in range(across):
                            at = room.COLUMN_TAPS + (phase * across + tent) * _ENTRY + column
                            left = int32(load(work, at)) + kept
                            total += (
                                _weigh(work, at, 0, gather_of_four(work, left, 0))
                                + _weigh(work, at, 1, gather_of_four(work, left, 1))
                            ) + (
                                _weigh(work, at, 2, gather_of_four(work, left, 2))
                                + _weigh(work, at, 3, gather_of_four(work, left, 3))
                            )
                        store(work, first + phase * room.PLANE + column, total)
    else:
        for task in range(member(), phases * phases * rows * columns, TEAM):
            plane, place = task // (rows * columns), task % (rows * columns)
            taps = room.ROW_TAPS + plane // phases * down * _ENTRY + place // columns
            total = float32(0)
            for tent in range(across):
                at = room.COLUMN_TAPS + (plane % phases * across + tent) * _ENTRY + place % columns
                for entry in range(taps, taps + down * _ENTRY, _ENTRY):
                    top, a, b, c, d = _row_taps(view, work, entry)
                    for pixel in range(4):
                        x = int32(work[at]) + pixel
                        value = _blend(frame, view, top, x, a, b, c, d, red, green, blue)
                        total += _weigh(work, at, pixel, value)
            work[out + plane * room.PLANE + place] = total
    barrier()


def _keep_row(
    frame: Buffer,
    view: Buffer,
    work: Buffer,
    kept: int,
    taps: int,
    down: int,
    start: int,
    stop: int,
    red: Any,
    green: Any,
    blue: Any,
) -> None:
    """Blend the frame's rows under one line of samples."""
    width, depth, stride = view[WIDTH], view[DEPTH], view[ROW_STRIDE]
    cache_line = 64 if view[VALUE_BYTES] == 1 else 16  # values, near enough
    for tent in range(down):
        top, a, b, c, d = _row_taps(view, work, taps + tent * _ENTRY)
        at = top + start * depth
        while at < top + stop * depth + cache_line - 1:  # too short for the processor to foresee
            for row in range(10, 13):
                prefetch(frame, at + row * stride)
            at += cache_line
        for run in range(start, stop, LANES):
            x = min(run, width - LANES)
            value = _blend(frame, view, top, x, a, b, c, d, red, green, blue)
            # The last run can overlap the one before, so sums alternate between rows.
            if tent > 0:
                value += load(work, kept + (down - tent & 1) * 2 * width + x)
            store(work, kept + (down - 1 - tent & 1) * 2 * width + x, value)


def _weigh(work: Buffer, at: int, pixel: int, value: Lanes) -> Lanes:
    return load(work, at + (pixel + 1) * room.SPAN) * value


def _row_taps(view: Buffer, work: Buffer, at: int) -> tuple[Any, Any, Any, Any, Any]:
    """Where the first of a tent's four rows starts in the frame, and their weights."""
    a, b = work[at + room.SPAN], work[at + 2 * room.SPAN]
    c, d = work[at + 3 * room.SPAN], work[at + 4 * room.SPAN]
    return int32(work[at]) * view[ROW_STRIDE], a, b, c, d


def _blend(
    frame: Buffer,
    view: Buffer,
    top: int,
    x: int,
    a: Any,
    b: Any,
    c: Any,
    d: Any,
    red: Any,
    green: Any,
    blue: Any,
) -> Lanes:
    """The weighted sum of four pixels down a column of the frame."""
    depth, stride = view[DEPTH], view[ROW_STRIDE]
    at = top + x * depth
    total = _mix(frame, at, depth, red, green, blue) * a
    total = minus_product(total, _mix(frame, at + stride, depth, red, green, blue), -b)
    total = minus_product(total, _mix(frame, at + 2 * stride, depth, red, green, blue), -c)
    return minus_product(total, _mix(frame, at + 3 * stride, depth, red, green, blue), -d)


def _mix(frame: Buffer, at: int, depth: int, red: Any, green: Any, blue: Any) -> Lanes:
    if depth == 1:
        return float32(load(frame, at))
    if depth == 3:
        first, second = load_of_three(frame, at, 0), load_of_three(frame, at, 1)
        third = load_of_three(frame, at, 2)
    else:
        first, second = load_of_four(frame, at, 0), load_of_four(frame, at, 1)
        third = load_of_four(frame, at, 2)
    return minus_product(
        minus_product(float32(first) * red, float32(second), -green), float32(third), -blue
    )
