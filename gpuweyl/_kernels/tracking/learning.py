"""Learn the template, and how well each cell of each channel tells it from its surroundings."""

from typing import Any

from gpuweyl._kernels.portable import (
    Buffer,
    barrier,
    fill,
    first_lanes,
    float32,
    int32,
    lane_numbers,
    load,
    select,
    store,
)
from gpuweyl._kernels.tracking import field, option, room
from gpuweyl._kernels.tracking.cells import cell_at, cell_distance, cell_sum
from gpuweyl._kernels.tracking.correlation import bell
from gpuweyl._kernels.tracking.geometry import (
    CLUTTER,
    FIRST_LOOK,
    FOCUS,
    GAPS,
    MARGIN,
    SHARES,
    TEMPLATE,
    channels_of,
    in_frame,
    planes_at,
    shape_of,
    unit_of,
    window_stride,
)
from gpuweyl._kernels.tracking.refinement import cells_seen
from gpuweyl._kernels.tracking.team import counting_from, member, run_of, runs, team_sum
from gpuweyl._kernels.tracking.variant import TEAM

_LEAST_MISS = 3  # units; a placement nearer than this to the target is no rival
_ANCHOR = 0.4  # the first look's lasting share of the template, which stops small errors adding up
_FOCUS = 0.2  # leaves the middle of a side 0.4 of the centre's weight


def lay_focus(state: Buffer, model: Buffer, work: Buffer) -> None:
    """Weights that add up to 1 and favour the middle of the box, where the target surely is."""
    columns, rows, pitch, area = shape_of(state)
    total = fill(float32(0))
    for task in range(member(), rows * runs(columns), TEAM):
        row, left = run_of(task, columns)
        u = (counting_from(left) + float32(0.5)) * (float32(2) / float32(columns)) - float32(1)
        v = (float32(row) + float32(0.5)) * (float32(2) / float32(rows)) - float32(1)
        focus = select(
            first_lanes(columns - left), bell((u * u + v * v) * float32(_FOCUS)), float32(0)
        )
        store(model, FOCUS * area + row * pitch + left, focus)
        total += focus
    gain = float32(1) / team_sum(work, total)
    for task in range(member(), rows * runs(columns), TEAM):
        row, left = run_of(task, columns)
        at = FOCUS * area + row * pitch + left
        store(model, at, load(model, at) * gain)
    barrier()


def learn_template(view: Buffer, state: Buffer, model: Buffer, work: Buffer, rate: Any) -> None:
    """Move the template towards the patch, as far as that lies in the frame."""
    columns, rows, pitch, area = shape_of(state)
    unit_x, unit_y = unit_of(state)
    for task in range(member(), rows * runs(columns), TEAM):
        row, left = run_of(task, columns)
        x = (counting_from(left - columns // 2) + float32(0.5)) * unit_x + state[field.X]
        y = (float32(row - rows // 2) + float32(0.5)) * unit_y + state[field.Y]
        seen = first_lanes(columns - left) & (in_frame(view, x, y) | (fill(rate) == float32(1)))
        for channel in range(channels_of(view)):
            unit = channel * area + row * pitch + left
            to = planes_at(TEMPLATE, view, area) + unit
            first = planes_at(FIRST_LOOK, view, area) + unit
            at = room.PATCH + channel * room.SMALL_PLANE + row * (columns + MARGIN) + left
            look = load(work, at)
            if rate == 1:
                store(model, first, look)
            look += (load(model, first) - look) * float32(_ANCHOR)
            store(model, to, _towards(load(model, to), look, rate, seen))
    barrier()


def learn_weights(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    column: Any,
    row: Any,
    rivals: int,
    rate: Any,
) -> Any:
    """A cell's weight is the gap between its discrepancy on rivals and on the target.

    The rivals are placements in the window, where the target is at (column, row). Returns the
    gain that makes their distance 1.
    """
    columns, rows, pitch, area = shape_of(state)
    stride, zero = window_stride(state, preset), fill(float32(0))
    _choose_rivals(preset, state, work, column, row, rivals)
    searched = zero
    for task in range(member(), (rows - 1) * runs(columns - 1), TEAM):
        top, left = run_of(task, columns - 1)
        unit, share = top * pitch + left, zero
        seen = cells_seen(view, state, state[field.X], state[field.Y], top, left)
        focus = cell_sum(model, FOCUS * area + unit, pitch)
        for channel in range(channels_of(view)):
            at, total = channel * area + unit, zero
            a, b, c, d = cell_at(model, planes_at(TEMPLATE, view, area) + at, pitch)
            corner = room.WINDOW + channel * room.PLANE + top * stride + left
            for rival in range(rivals):
                total += cell_distance(
                    work, corner + int32(work[room.ERRORS + rival]), stride, a, b, c, d
                )
            mean = total * (float32(1) / float32(rivals))
            gap_at = planes_at(GAPS, view, area) + at
            clutter_at = planes_at(CLUTTER, view, area) + at
            fresh_gap = (mean - load(work, room.MISFITS + at)) * focus
            gap = _towards(load(model, gap_at), fresh_gap, rate, seen)
            clutter = _towards(load(model, clutter_at), mean, rate, seen)
            store(model, gap_at, gap)
            store(model, clutter_at, clutter)
            share += max(gap, zero) * clutter
        store(model, SHARES * area + unit, share)
        searched += select(((lane_numbers() + left | top) & 1) == 0, share, zero)
    return float32(1) / (team_sum(work, searched) + float32(1e-12))


def _choose_rivals(
    preset: Buffer, state: Buffer, work: Buffer, column: Any, row: Any, count: int
) -> None:
    """Offsets in the window, along a sequence that covers it evenly as the frames go by."""
    reach = int32(preset[option.REACH])
    for rival in range(member(), count, TEAM):
        turn = (int32(state[field.LESSONS]) & 1023) * count + rival
        x, y = (turn * 773 & 1023) * reach >> 10, (turn * 583 & 1023) * reach >> 10
        if max(abs(float32(x) - column), abs(float32(y) - row)) < _LEAST_MISS:
            x = (x + 2 * _LEAST_MISS) % reach
        work[room.ERRORS + rival] = float32(y * window_stride(state, preset) + x)
    barrier()


def _towards(old: Any, fresh: Any, rate: Any, seen: Any) -> Any:
    """A running mean. The nudge keeps it from decaying into denormals, which are slow."""
    return select(seen, old + (fresh - old + float32(1e-15)) * rate, old)
