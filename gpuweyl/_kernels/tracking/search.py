"""Find the best placement of the template in a window.

The search is exact. A placement is given up once the cells so far cost more than the best one.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    INFINITY,
    Buffer,
    Lanes,
    all_lanes,
    barrier,
    fill,
    float32,
    int32,
    load,
    minus_product,
    select,
    store,
)
from gpuweyl._kernels.tracking import field, option, room
from gpuweyl._kernels.tracking.cells import cell_distance
from gpuweyl._kernels.tracking.colours import rate_colours
from gpuweyl._kernels.tracking.correlation import correlate
from gpuweyl._kernels.tracking.geometry import (
    FILTER,
    FOCUS,
    GAPS,
    SHARES,
    TEMPLATE,
    channels_of,
    in_frame,
    planes_at,
    shape_of,
    unit_of,
    window_stride,
)
from gpuweyl._kernels.tracking.team import (
    clamp,
    counting_from,
    member,
    run_of,
    runs,
    team_min,
    team_sum,
)
from gpuweyl._kernels.tracking.variant import TEAM

_ROW = 16  # of the neighbours' fits


def search(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    x: Any,
    y: Any,
    nearness: Any,
) -> tuple[Any, Any, Any, Any]:
    """The best placement in the window whose middle placement is centred on (x, y).

    Returns its centre, its distance, and the filter's and colours' support for it.
    """
    area, channels = shape_of(state)[3], channels_of(view)
    if preset[option.FILTER_SHARE] > 0:
        planes, out = int32(room.WINDOW), int32(room.RESPONSES)
        correlate(preset, state, work, planes, model, planes_at(FILTER, view, area), channels, out)
    if preset[option.COLOUR_SHARE] > 0:
        rate_colours(view, preset, state, model, work)
        planes, out = int32(room.LIKELIHOOD), int32(room.COLOURS)
        correlate(preset, state, work, planes, model, int32(FOCUS * area), int32(1), out)
    barrier()
    best, clutter = _pick(view, preset, state, model, work, x, y, nearness)
    if member() == 0:
        state[field.CLUTTER] = clutter
    reach = int32(preset[option.REACH])
    unit_x, unit_y = unit_of(state)
    _fit_neighbours(view, preset, state, model, work, x, y, best)
    column = float32(best % reach - reach // 2) + _vertex(work, room.NEIGHBOURS + _ROW + 1, 1)
    row = float32(best // reach - reach // 2) + _vertex(work, room.NEIGHBOURS + _ROW + 1, _ROW)
    distance = work[room.DISTANCES + best]
    support = work[room.FITS + best] - (float32(1) - distance)
    return x + column * unit_x, y + row * unit_y, distance, support


def unseen_distance(state: Buffer) -> Any:
    """What a cell outside the frame counts as: worse than the target, better than clutter."""
    return float32(1) - float32(0.3) * min(state[field.USUAL_FIT], float32(0.6))


def _pick(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    x: Any,
    y: Any,
    nearness: Any,
) -> tuple[Any, Any]:
    """Store distances and fits. Returns the best index off the border, and the mean distance."""
    reach = int32(preset[option.REACH])
    penalty = nearness / (preset[option.SIDE] * preset[option.SIDE])
    least, where = fill(float32(INFINITY)), fill(float32(reach // 2 * (reach + 1)))
    everywhere, bound = fill(float32(0)), float32(INFINITY)
    # The middle row sets a bound for its neighbours, and those three for the rest.
    for turn in range(3):
        first, stop = int32(turn * (turn + 1) // 2), int32(2 * turn + 1 if turn < 2 else reach)
        for task in range(first * runs(reach) + member(), stop * runs(reach), TEAM):
            rank, left = run_of(task, reach)
            top = _outwards(rank, reach)
            at, support = top * reach + left, fill(float32(0))
            if preset[option.FILTER_SHARE] > 0:
                support += load(work, room.RESPONSES + at) * preset[option.FILTER_SHARE]
            if preset[option.COLOUR_SHARE] > 0:
                support += load(work, room.COLOURS + at) * preset[option.COLOUR_SHARE]
            dx, dy = counting_from(left - reach // 2), float32(top - reach // 2)
            handicap = (dx * dx + dy * dy) * penalty - support
            distance = _distance(
                view, preset, state, model, work, x, y, top, left, bound - handicap
            )
            store(work, room.DISTANCES + at, distance)
            store(work, room.FITS + at, float32(1) - distance + support)
            everywhere += distance
            cost = distance + handicap
            inner = max(abs(dx + float32(0.5)), abs(dy + float32(0.5))) < float32(reach // 2 - 1)
            better = inner & (cost < least)
            least, where = select(better, cost, least), select(better, counting_from(at), where)
        bound = team_min(work, least)
    best = int32(team_min(work, select(least == bound, where, float32(INFINITY))))
    return best, team_sum(work, everywhere) / float32(reach * reach)


def _outwards(rank: int, count: int) -> Any:
    """The numbers below `count`, from the middle to both ends."""
    return int32(count // 2 + (rank // 2 if rank & 1 == 0 else -1 - rank // 2))


def _distance(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    x: Any,
    y: Any,
    top: int,
    left: int,
    limit: Lanes,
) -> Lanes:
    """The weighted sum of the cells' discrepancies, over all channels.

    Once it is over the limit, the remaining cells count as they do on the surroundings.
    """
    columns, rows, pitch, area = shape_of(state)
    reach, stride = int32(preset[option.REACH]), window_stride(state, preset)
    unit_x, unit_y = unit_of(state)
    template_at, gaps = planes_at(TEMPLATE, view, area), planes_at(GAPS, view, area)
    channels, unseen, gain = channels_of(view), unseen_distance(state), state[field.SEARCH_GAIN]
    first_x = counting_from(left + 1 - (reach + columns) // 2) * unit_x + x
    spare, saved = max(limit / gain, float32(0)), fill(float32(0))
    for rank in range(rows // 2):
        row = 2 * _outwards(rank, rows // 2)  # the middle weighs most
        cell_y = y + float32(top + row + 1 - (reach + rows) // 2) * unit_y
        for column in range(0, columns, 2):
            at, unit = room.WINDOW + (top + row) * stride + left + column, row * pitch + column
            cell, share = fill(float32(0)), model[SHARES * area + unit]
            for channel in range(channels):
                t = template_at + channel * area + unit
                a, b, c, d = model[t], model[t + 1], model[t + pitch], model[t + pitch + 1]
                distance = cell_distance(work, at + channel * room.PLANE, stride, a, b, c, d)
                weight = max(fill(model[gaps + channel * area + unit]), float32(0))
                cell = minus_product(cell, distance, weight)
            seen = in_frame(view, first_x + float32(column) * unit_x, cell_y)
            cell = select(seen, float32(0) - cell, unseen * share)
            saved += select(spare < float32(0), float32(0), share - cell)
            spare -= cell
            if all_lanes(spare < float32(0)):
                return float32(1) - saved * gain
    return float32(1) - saved * gain


def _fit_neighbours(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    x: Any,
    y: Any,
    best: int,
) -> None:
    """The true fits around the best placement, of which some may have been given up."""
    reach = int32(preset[option.REACH])
    for task in range(member(), 3 * runs(3), TEAM):
        row, column = run_of(task, 3)
        top, left = int32(best // reach + row - 1), int32(best % reach + column - 1)
        fit = load(work, room.FITS + top * reach + left)
        if top != reach // 2:
            fit += load(work, room.DISTANCES + top * reach + left)
            fit -= _distance(
                view, preset, state, model, work, x, y, top, left, fill(float32(INFINITY))
            )
        store(work, room.NEIGHBOURS + row * _ROW + column, fit)
    barrier()


def _vertex(work: Buffer, at: int, step: int) -> Any:
    """Where a tent through three fits peaks. A norm has a sharp minimum, unlike a parabola."""
    before, after = work[at - step], work[at + step]
    drop = max(work[at] - min(before, after), float32(1e-9))
    return clamp((after - before) / (drop + drop), float32(-0.5), float32(0.5))
