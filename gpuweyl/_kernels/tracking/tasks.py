"""Which targets a step concerns, and what is reported of them."""

from typing import Any

from gpuweyl._kernels.portable import Buffer, float32, int32, uint8
from gpuweyl._kernels.tracking import field, option
from gpuweyl._kernels.tracking.team import combine, member
from gpuweyl._kernels.tracking.variant import FOLLOW, REPORT, SEED, TEAM


def scouts_each(preset: Buffer, states: Buffer, count: int, work: Buffer) -> Any:
    """The windows that each lost target gets in this frame."""
    lost = float32(0)
    for at in range(member() * field.COUNT, count * field.COUNT, TEAM * field.COUNT):
        lost += float32(1.0 if _is_sought(states, at) else 0.0)
    share = preset[option.SCOUTS] / max(combine(work, lost, False), float32(1))
    return int32(max(share, float32(2)))


def concerns(step: int, state: Buffer) -> Any:
    if step == FOLLOW:
        return state[field.STATUS] == field.TRACKED
    return (step == SEED) | ((step != REPORT) & _is_sought(state, 0))


def _is_sought(states: Buffer, at: int) -> Any:
    return (states[at + field.STATUS] != field.TRACKED) & (states[at + field.EDGES] > 0)


def report(state: Buffer, target: int, boxes: Buffer, confidence: Buffer, status: Buffer) -> None:
    if member() == 0:
        boxes[4 * target] = state[field.X] - float32(0.5) * state[field.WIDTH]
        boxes[4 * target + 1] = state[field.Y] - float32(0.5) * state[field.HEIGHT]
        boxes[4 * target + 2], boxes[4 * target + 3] = state[field.WIDTH], state[field.HEIGHT]
        confidence[target] = state[field.CONFIDENCE]
        status[target] = uint8(state[field.STATUS])
