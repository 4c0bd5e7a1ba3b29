"""Histograms of the target's colours and of those around it."""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    add_at,
    barrier,
    fill,
    first_lanes,
    float32,
    gather,
    int32,
    load,
    select,
    store,
)
from gpuweyl._kernels.tracking import field, option, room
from gpuweyl._kernels.tracking.geometry import (
    histograms_at,
    in_frame,
    shape_of,
    unit_of,
    window_stride,
)
from gpuweyl._kernels.tracking.team import clear, counting_from, member, run_of, runs, team_sum
from gpuweyl._kernels.tracking.variant import TEAM

_INDICES = room.WINDOW + room.CHANNELS * room.PLANE
_CORE, _SURROUNDINGS = 0.8, 2.5  # in half-sizes of the box
_PRIOR = 1e-4  # a colour that was never seen counts as not the target's


def rate_colours(view: Buffer, preset: Buffer, state: Buffer, model: Buffer, work: Buffer) -> None:
    """For each unit of the window, how likely its colour is the target's."""
    _columns, rows, _pitch, area = shape_of(state)
    inside = histograms_at(view, area)
    count = (int32(preset[option.REACH]) + rows - 1) * window_stride(state, preset)
    for at in range(member() * LANES, count, TEAM * LANES):
        index = int32(load(work, _INDICES + at)) + inside
        own, other = gather(model, index), gather(model, index + room.BINS)
        store(work, room.LIKELIHOOD + at, own / (own + other + float32(_PRIOR)))
    barrier()


def learn_colours(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    column: Any,
    row: Any,
    rate: Any,
) -> None:
    """Learn from the window, where the target is at that placement."""
    columns, rows, _pitch, area = shape_of(state)
    reach, stride = int32(preset[option.REACH]), window_stride(state, preset)
    unit_x, unit_y = unit_of(state)
    clear(work, int32(room.COUNTS), int32(2 * room.BINS))

    width = reach + columns - 1
    inner, outer = fill(float32(0)), fill(float32(0))
    for task in range(member(), (reach + rows - 1) * runs(width), TEAM):
        top, left = run_of(task, width)
        dx = (counting_from(left) - (column + float32(columns - 1) * float32(0.5))) * unit_x
        dy = (float32(top) - (row + float32(rows - 1) * float32(0.5))) * unit_y
        away = max(abs(dx) / state[field.WIDTH], abs(dy) / state[field.HEIGHT]) * float32(2)
        used = first_lanes(width - left) & in_frame(view, dx + state[field.X], dy + state[field.Y])
        own = select(used & (away < float32(_CORE)), float32(1), float32(0))
        other = select(
            used & (away > float32(1)) & (away < float32(_SURROUNDINGS)), float32(1), float32(0)
        )
        index = select(used, load(work, _INDICES + top * stride + left), float32(0))
        # Counts are whole numbers, so the order of the additions does not matter.
        add_at(work, int32(index + other * float32(room.BINS)) + room.COUNTS, own + other)
        inner += own
        outer += other
    own_gain = rate / max(team_sum(work, inner), float32(1))
    other_gain = rate / max(team_sum(work, outer), float32(1))

    for at in range(member() * LANES, 2 * room.BINS, TEAM * LANES):
        to, gain = histograms_at(view, area) + at, own_gain if at < room.BINS else other_gain
        share = load(model, to) * (float32(1) - rate) + load(work, room.COUNTS + at) * gain
        store(model, to, select(share > float32(1e-9), share, float32(0)))  # denormals are slow
    barrier()
