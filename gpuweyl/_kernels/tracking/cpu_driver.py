"""The CPU's loop over tasks."""

from typing import Any

import numpy as np

from gpuweyl._kernels.portable import address, int32, unchanging
from gpuweyl._kernels.tracking import field
from gpuweyl._kernels.tracking.steps import take_step
from gpuweyl._kernels.tracking.tasks import concerns, report, scouts_each
from gpuweyl._kernels.tracking.variant import SCOUT


def advance(
    step: int,
    frame_bytes: Any,
    view: Any,
    preset: Any,
    states: Any,
    models: Any,
    findings: Any,
    boxes: Any,
    confidence: Any,
    status: Any,
    work: Any,
    start: int,
    stop: int,
) -> None:
    first = frame_bytes[:8]
    frame = (  # as each dtype that it may have, so that one compilation serves them all
        address(first),
        address(first.view(np.uint16)),
        address(first.view(np.float32)),
        address(first.view(np.float64)),
    )
    count, options, room = len(states), unchanging(preset), address(work)
    scouts = scouts_each(options, address(states), count, room) if step == SCOUT else int32(1)
    for target in range(start, stop):
        state = address(states, target)
        for scout in range(scouts if concerns(step, state) else 0):
            take_step(
                step,
                frame,
                unchanging(view),
                options,
                address(states),
                count,
                target,
                state,
                address(models, int32(state[field.MODEL])),
                address(findings, target),
                room,
                scout,
                scouts,
            )
        if step != SCOUT:
            report(state, target, address(boxes), address(confidence), address(status))
