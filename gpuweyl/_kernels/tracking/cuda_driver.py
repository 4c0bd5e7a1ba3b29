"""A GPU block for each task."""

from cupyx import jit

from gpuweyl._kernels.portable import Buffer, int32
from gpuweyl._kernels.tracking import field
from gpuweyl._kernels.tracking.steps import take_step
from gpuweyl._kernels.tracking.tasks import concerns, report, scouts_each
from gpuweyl._kernels.tracking.variant import SCOUT


def advance(
    step: int,
    frame: Buffer,
    view: Buffer,
    preset: Buffer,
    states: Buffer,
    models: Buffer,
    findings: Buffer,
    boxes: Buffer,
    confidence: Buffer,
    status: Buffer,
    works: Buffer,
    flat_states: Buffer,
) -> None:
    count, work = int32(states.shape[0]), works[int32(jit.blockIdx.x)]
    scouts = scouts_each(preset, flat_states, count, work) if step == SCOUT else int32(1)
    for task in range(int32(jit.blockIdx.x), count * scouts, int32(jit.gridDim.x)):
        target = task // scouts
        state = states[target]
        if concerns(step, state):
            take_step(
                step,
                frame,
                view,
                preset,
                flat_states,
                count,
                target,
                state,
                models[int32(state[field.MODEL])],
                findings[target],
                work,
                task % scouts,
                scouts,
            )
        if step != SCOUT:
            report(state, target, boxes, confidence, status)
