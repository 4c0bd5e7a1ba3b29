"""All that a target learns from a frame in which it was seeded or found."""

from typing import Any

from gpuweyl._kernels.portable import Buffer, barrier, float32, int32
from gpuweyl._kernels.tracking import field, option, room
from gpuweyl._kernels.tracking.colours import learn_colours
from gpuweyl._kernels.tracking.correlation import train_filter
from gpuweyl._kernels.tracking.geometry import FILTER, histograms_at, planes_at, shape_of
from gpuweyl._kernels.tracking.learning import lay_focus, learn_template, learn_weights
from gpuweyl._kernels.tracking.team import clear, member
from gpuweyl._kernels.tracking.verdicts import mean_rate

_FIRST_LESSONS, _FIRST_STEPS = 8, 12  # the first frame's worth of rivals, and of the filter's steps
_TEMPLATE_RATE, _WEIGHT_RATE, _COLOUR_RATE, _FILTER_PACE = 0.02, 0.03, 0.03, 0.5


def learn(
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    column: Any,
    row: Any,
    is_new: bool,
    has_window: bool,
) -> None:
    """From the patch, and from the window, in which the target is at placement (column, row)."""
    period, whole = preset[option.PERIOD], float32(1)
    if is_new:
        area = shape_of(state)[3]
        size = planes_at(FILTER, view, area)
        if preset[option.FILTER_SHARE] + preset[option.COLOUR_SHARE] > 0:
            size = int32(histograms_at(view, area) + 2 * room.BINS)
        clear(model, int32(0), size)
        clear(work, int32(room.MISFITS), int32(room.CHANNELS * area))
        clear(work, int32(room.RESPONSES), int32(room.MAP))
        lay_focus(state, model, work)
    learn_template(view, state, model, work, whole if is_new else float32(_TEMPLATE_RATE) * period)
    if has_window:
        rivals = int32(preset[option.RIVALS] * float32(_FIRST_LESSONS if is_new else 1))
        rate = mean_rate(state, float32(_WEIGHT_RATE) * period)
        gain = learn_weights(view, preset, state, model, work, column, row, rivals, rate)
        if preset[option.FILTER_SHARE] > 0:
            pace = whole if is_new else float32(_FILTER_PACE)
            for _step in range(_FIRST_STEPS if is_new else 1):
                train_filter(view, preset, state, model, work, column, row, pace)
        if preset[option.COLOUR_SHARE] > 0:
            rate = whole if is_new else float32(_COLOUR_RATE)
            learn_colours(view, preset, state, model, work, column, row, rate)
        barrier()
        if member() == 0:
            state[field.SEARCH_GAIN] = gain
        barrier()
