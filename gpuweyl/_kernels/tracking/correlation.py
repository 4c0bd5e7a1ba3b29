"""A linear filter on the channels, trained to peak on the target and on nothing around it."""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    barrier,
    fill,
    first_lanes,
    float32,
    int32,
    load,
    minus_product,
    select,
    store,
)
from gpuweyl._kernels.tracking import option, room
from gpuweyl._kernels.tracking.cells import cell_at
from gpuweyl._kernels.tracking.geometry import (
    FILTER,
    FOCUS,
    channels_of,
    planes_at,
    shape_of,
    window_stride,
)
from gpuweyl._kernels.tracking.team import counting_from, member, run_of, runs, team_sum
from gpuweyl._kernels.tracking.variant import TEAM

_FORGETTING = 0.01
_PEAK_WIDTH = 1.2  # its σ, in units
_PEAK_WEIGHT = 3.0  # the extra weight of errors on the target


def correlate(
    preset: Buffer,
    state: Buffer,
    work: Buffer,
    planes: int,
    kernel: Buffer,
    kernel_at: int,
    channels: int,
    out: int,
) -> None:
    """The product of a template-shaped kernel with each placement, less the products' mean."""
    columns, rows, pitch, area = shape_of(state)
    reach, stride = int32(preset[option.REACH]), window_stride(state, preset)
    zero = fill(float32(0))
    total = zero
    for task in range(member(), reach * runs(reach), TEAM):
        top, left = run_of(task, reach)
        product = zero
        for channel in range(channels):
            at = planes + channel * room.PLANE + top * stride + left
            first = int32(kernel_at + channel * area)
            product += _product(work, at, stride, kernel, first, pitch, columns, rows)
        store(work, out + top * reach + left, product)
        total += product
    _shift(work, out, reach, team_sum(work, total))


def _product(
    work: Buffer,
    at: int,
    stride: int,
    kernel: Buffer,
    first: int,
    pitch: int,
    width: int,
    rows: int,
) -> Lanes:
    """The sum of the products of a kernel with the values from `at` on."""
    zero = fill(float32(0))
    sum_a, sum_b, sum_c, sum_d = zero, zero, zero, zero  # so that no addition waits for the last
    for row in range(0, rows, 2):
        unit = first + row * pitch
        for column in range(0, width, 2):
            a, b, c, d = cell_at(work, at + row * stride + column, stride)
            sum_a = minus_product(sum_a, a, kernel[unit + column])
            sum_b = minus_product(sum_b, b, kernel[unit + column + 1])
            sum_c = minus_product(sum_c, c, kernel[unit + column + pitch])
            sum_d = minus_product(sum_d, d, kernel[unit + column + pitch + 1])
    return zero - ((sum_a + sum_b) + (sum_c + sum_d))


def train_filter(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    column: Any,
    row: Any,
    pace: Any,
) -> None:
    """One step of steepest descent on the window, where the target is at that placement."""
    reach, area = int32(preset[option.REACH]), shape_of(state)[3]
    channels = channels_of(view)
    total = fill(float32(0))
    for task in range(member(), reach * runs(reach), TEAM):
        top, left = run_of(task, reach)
        wanted, at = _peak(counting_from(left) - column, float32(top) - row), top * reach + left
        error = (wanted - load(work, room.RESPONSES + at)) * _weight(wanted)
        store(work, room.ERRORS + at, error)
        total += error
    _shift(work, int32(room.ERRORS), reach, team_sum(work, total))
    _find_direction(preset, state, model, work, channels)
    window, step, changes = int32(room.WINDOW), int32(room.FILTER_STEP), int32(room.CHANGES)
    correlate(preset, state, work, window, work, step, channels, changes)

    slope, curvature = fill(float32(0)), fill(float32(0))
    for task in range(member(), reach * runs(reach), TEAM):
        top, left = run_of(task, reach)
        wanted, at = _peak(counting_from(left) - column, float32(top) - row), top * reach + left
        change = load(work, room.CHANGES + at)
        slope += change * load(work, room.ERRORS + at)
        curvature += change * change * _weight(wanted)
    length = pace * team_sum(work, slope) / (team_sum(work, curvature) + float32(1e-20))

    for at in range(member() * LANES, reach * reach, TEAM * LANES):
        response = load(work, room.RESPONSES + at) + load(work, room.CHANGES + at) * length
        store(work, room.RESPONSES + at, response * float32(1 - _FORGETTING))
    columns, rows, pitch, area = shape_of(state)
    for task in range(member(), channels * rows * runs(columns), TEAM):
        line, left = run_of(task, columns)
        at, to = line * pitch + left, planes_at(FILTER, view, area) + line * pitch + left
        moved = load(model, to) + load(work, room.FILTER_STEP + at) * length
        store(model, to, moved * float32(1 - _FORGETTING))
    barrier()


def _find_direction(
    preset: Buffer, state: Buffer, model: Buffer, work: Buffer, channels: int
) -> None:
    """The error's gradient for each of the filter's values, damped away from the centre."""
    columns, rows, pitch, area = shape_of(state)
    reach, stride = int32(preset[option.REACH]), window_stride(state, preset)
    zero = fill(float32(0))
    for task in range(member(), channels * rows * runs(columns), TEAM):
        line, left = run_of(task, columns)
        channel, row = line // rows, line % rows
        at = room.WINDOW + channel * room.PLANE + row * stride + left
        product = _product(work, at, stride, work, int32(room.ERRORS), reach, reach, reach)
        focus = load(model, FOCUS * area + row * pitch + left)
        step = select(first_lanes(columns - left), product * focus, zero)
        store(work, room.FILTER_STEP + line * pitch + left, step)
    barrier()


def _shift(work: Buffer, at: int, reach: int, total: Any) -> None:
    """Take the mean off a map whose sum is `total`."""
    for place in range(at + member() * LANES, at + reach * reach, TEAM * LANES):
        store(work, place, load(work, place) - total / float32(reach * reach))
    barrier()


def _peak(dx: Lanes, dy: Any) -> Lanes:
    return bell((dx * dx + dy * dy) * float32(0.125 / (_PEAK_WIDTH * _PEAK_WIDTH)))


def bell(square: Lanes) -> Lanes:
    """Close to exp(-4 × square), and zero from 1 on."""
    root = max(float32(1) - square, float32(0))
    return (root * root) * (root * root)


def _weight(wanted: Lanes) -> Lanes:
    return wanted * float32(_PEAK_WEIGHT) + float32(1)
