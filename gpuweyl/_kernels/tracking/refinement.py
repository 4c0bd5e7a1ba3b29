"""Compare the patch with the template: how well it fits, and how to move it to fit better."""

from typing import Any

from gpuweyl._kernels.portable import Buffer, Lanes, fill, first_lanes, float32, load, select, store
from gpuweyl._kernels.tracking import room
from gpuweyl._kernels.tracking.cells import cell_at, cell_distance
from gpuweyl._kernels.tracking.geometry import (
    GAPS,
    MARGIN,
    SHARES,
    TEMPLATE,
    channels_of,
    in_frame,
    planes_at,
    shape_of,
    unit_of,
)
from gpuweyl._kernels.tracking.search import unseen_distance
from gpuweyl._kernels.tracking.team import clamp, counting_from, member, run_of, runs, team_sum
from gpuweyl._kernels.tracking.variant import TEAM

_DAMPING = 1.01
_TINY = 1e-12


def cells_seen(view: Buffer, state: Buffer, x: Any, y: Any, row: int, left: int) -> Lanes:
    """Whether cells exist and are in the frame. Here they overlap: one starts at every unit."""
    columns, rows, _pitch, _area = shape_of(state)
    unit_x, unit_y = unit_of(state)
    cell_x = counting_from(left + 1 - columns // 2) * unit_x + x
    cell_y = float32(row + 1 - rows // 2) * unit_y + y
    return first_lanes(columns - 1 - left) & in_frame(view, cell_x, cell_y)


def compare(
    view: Buffer, state: Buffer, model: Buffer, work: Buffer, x: Any, y: Any
) -> tuple[Any, Any]:
    """Store each cell's discrepancy. Returns the patch's distance, and the cells' plain mean."""
    columns, rows, pitch, area = shape_of(state)
    stride, channels, zero = columns + MARGIN, channels_of(view), fill(float32(0))
    template_at, gaps = planes_at(TEMPLATE, view, area), planes_at(GAPS, view, area)
    distance, clutter, plain, count = zero, zero, zero, zero
    for task in range(member(), (rows - 1) * runs(columns - 1), TEAM):
        row, left = run_of(task, columns - 1)
        unit, weighted, summed = row * pitch + left, zero, zero
        for channel in range(channels):
            a, b, c, d = cell_at(model, template_at + channel * area + unit, pitch)
            at = room.PATCH + channel * room.SMALL_PLANE + row * stride + left
            misfit = cell_distance(work, at, stride, a, b, c, d)
            store(work, room.MISFITS + channel * area + unit, misfit)
            weighted += misfit * max(load(model, gaps + channel * area + unit), zero)
            summed += misfit
        seen = cells_seen(view, state, x, y, row, left)
        share = select(first_lanes(columns - 1 - left), load(model, SHARES * area + unit), zero)
        distance += select(seen, weighted, share * unseen_distance(state))
        clutter += share
        plain += select(seen, summed, zero)
        count += select(seen, float32(1), zero)
    relative = team_sum(work, distance) / (team_sum(work, clutter) + float32(_TINY))
    return relative, team_sum(work, plain) / (team_sum(work, count) + float32(_TINY))


def refine(
    view: Buffer, state: Buffer, model: Buffer, work: Buffer, x: Any, y: Any, mean_misfit: Any
) -> tuple[Any, Any, Any]:
    """After `compare`, a least-squares step: the move along each axis in units, and the growth.

    Cells with a large discrepancy count little, so that a part that is hidden does not pull.
    """
    columns, rows, pitch, area = shape_of(state)
    stride, channels, zero = columns + MARGIN, channels_of(view), fill(float32(0))
    template_at, gaps = planes_at(TEMPLATE, view, area), planes_at(GAPS, view, area)
    usual = mean_misfit + float32(1e-3)
    xx, xy, yy, xs, ys, ss, xr, yr, sr = zero, zero, zero, zero, zero, zero, zero, zero, zero
    for task in range(member(), (rows - 1) * runs(columns - 1), TEAM):
        row, left = run_of(task, columns - 1)
        unit, misfit = row * pitch + left, zero
        across, mixed, down, pull_x, pull_y = zero, zero, zero, zero, zero
        for channel in range(channels):
            a, b, c, d = cell_at(model, template_at + channel * area + unit, pitch)
            e, f, g, h = cell_at(
                work, room.PATCH + channel * room.SMALL_PLANE + row * stride + left, stride
            )
            falling, rising = (d + h) - (a + e), (b + f) - (c + g)
            dx, dy = falling + rising, falling - rising
            residual = ((a + b) + (c + d)) - ((e + f) + (g + h))
            weight = max(load(model, gaps + channel * area + unit), zero)
            weighted_x, weighted_y = dx * weight, dy * weight
            across += weighted_x * dx
            mixed += weighted_x * dy
            down += weighted_y * dy
            pull_x += weighted_x * residual
            pull_y += weighted_y * residual
            misfit += load(work, room.MISFITS + channel * area + unit)
        seen = cells_seen(view, state, x, y, row, left)
        trust = usual / (misfit + float32(0.3) * usual)
        trust = trust * trust
        across, mixed = select(seen, across * trust, zero), select(seen, mixed * trust, zero)
        down = select(seen, down * trust, zero)
        pull_x, pull_y = select(seen, pull_x * trust, zero), select(seen, pull_y * trust, zero)
        u, v = counting_from(left + 1 - columns // 2), float32(row + 1 - rows // 2)
        outward_x, outward_y = across * u + mixed * v, mixed * u + down * v
        xx, xy, yy = xx + across, xy + mixed, yy + down
        xs, ys, ss = xs + outward_x, ys + outward_y, ss + outward_x * u + outward_y * v
        xr, yr, sr = xr + pull_x, yr + pull_y, sr + pull_x * u + pull_y * v
    return _solve(
        team_sum(work, xx),
        team_sum(work, xy),
        team_sum(work, yy),
        team_sum(work, xs),
        team_sum(work, ys),
        team_sum(work, ss),
        team_sum(work, xr),
        team_sum(work, yr),
        team_sum(work, sr),
    )


def _solve(
    xx: Any, xy: Any, yy: Any, xs: Any, ys: Any, ss: Any, xr: Any, yr: Any, sr: Any
) -> tuple[Any, Any, Any]:
    """The normal equations by elimination. The ridge holds a straight edge still along itself."""
    ridge = (xx + yy) * float32(0.005) + float32(_TINY)
    xx, yy, ss = xx + ridge, yy + ridge, ss * float32(_DAMPING) + ridge
    y_on_x, s_on_x = xy / xx, xs / xx
    yy, ys, yr = yy - y_on_x * xy, ys - y_on_x * xs, yr - y_on_x * xr
    growth = (sr - s_on_x * xr - ys / yy * yr) / (ss - s_on_x * xs - ys / yy * ys)
    dy = (yr - ys * growth) / yy
    dx = (xr - xy * dy - xs * growth) / xx
    return dx, dy, clamp(growth, float32(-0.1), float32(0.1))
