"""What happens to a target in a frame: it is seeded, scouted for, or followed."""

from typing import Any

from gpuweyl._kernels.portable import INFINITY, Buffer, barrier, float32, int32
from gpuweyl._kernels.tracking import field, option
from gpuweyl._kernels.tracking.features import noise_floor
from gpuweyl._kernels.tracking.geometry import resize, unit_of
from gpuweyl._kernels.tracking.lessons import learn
from gpuweyl._kernels.tracking.looks import DONE, MEET, SCAN, SEARCH, first_stage, has_lesson, look
from gpuweyl._kernels.tracking.sweep import window_to_search
from gpuweyl._kernels.tracking.team import member
from gpuweyl._kernels.tracking.variant import FOLLOW, REGAIN, SCOUT, SEED, TEAM
from gpuweyl._kernels.tracking.verdicts import (
    WEAK_SIGN,
    accept,
    fit_needed,
    give_up,
    is_taken,
    visible_share,
)

_FIRST_FIT = 0.5  # expected in the second frame
_PROMISING = 0.6  # of the needed fit, before refinement
_INERTIA = 0.8  # the share of the speed that predicts the next place
_NEARNESS = 0.35  # the fit lost by a move of one template's side


def take_step(
    step: int,
    frame: Any,
    view: Buffer,
    preset: Buffer,
    states: Buffer,
    count: int,
    target: int,
    state: Buffer,
    model: Buffer,
    findings: Buffer,
    work: Buffer,
    scout: int,
    scouts: int,
) -> None:
    """`state`, `model` and `findings` are the target's own. A scout changes only the claim."""
    if (step == FOLLOW) & (member() == 0):
        state[field.CLAIM + field.WIDTH] = float32(0)
    draft = work  # starts with a copy of the state, which is kept only if the target is found
    _copy(state, draft)
    stage, guess_x, guess_y, size = _start(
        step, view, preset, states, count, target, state, findings, scout
    )
    resize(draft, size)
    unit_x, unit_y = unit_of(draft)
    nearness = float32(_NEARNESS if scout == 0 else 0.0)
    x, y, fit, edges, level, has_window = look(
        frame, view, preset, draft, model, work, stage, guess_x, guess_y, nearness
    )
    needed = fit_needed(preset, state, x, y, size)
    found = (fit >= needed) & (edges > noise_floor(level)) & (visible_share(view, draft, x, y) > 0)
    if step == SCOUT:
        promise = fit / needed if edges < INFINITY else float32(0)
        _report_finding(states, count, target, state, findings, scout, promise, x, y, size)
        if (scout == 0) & (member() == 0):
            findings[field.FOUND_SCOUTS] = float32(scouts)
    elif (step == SEED) | found:
        learns = (step == SEED) | has_lesson(preset, draft)
        if step != SEED:
            accept(draft, x, y, fit, edges, level)
        if learns:
            middle = preset[option.REACH] * float32(0.5)
            column, row = middle + (x - guess_x) / unit_x, middle + (y - guess_y) / unit_y
            learn(view, preset, draft, model, work, column, row, step == SEED, has_window)
        if step == SEED:
            _judge_seed(draft, edges, level)
        _copy(draft, state)
    else:
        give_up(view, state, findings, step == REGAIN)


def _copy(state: Buffer, to: Buffer) -> None:
    barrier()
    for at in range(member(), field.COUNT, TEAM):
        to[at] = state[at]
    barrier()


def _start(
    step: int,
    view: Buffer,
    preset: Buffer,
    states: Buffer,
    count: int,
    target: int,
    state: Buffer,
    findings: Buffer,
    scout: int,
) -> tuple[Any, Any, Any, Any]:
    """The first stage of looking, where to look, and at how many times the target's size."""
    stage, x, y, size = int32(MEET), state[field.X], state[field.Y], float32(1)
    if step == FOLLOW:
        stage = first_stage(preset, state)
        x += float32(_INERTIA) * state[field.SPEED_X]
        y += float32(_INERTIA) * state[field.SPEED_Y]
    elif step == SCOUT:
        stage = int32(SCAN)
        x, y, size = window_to_search(view, preset, state, scout)
    elif step == REGAIN:
        stage, promise = int32(DONE), float32(_PROMISING)
        for number in range(int32(findings[field.FOUND_SCOUTS])):
            at = number * field.FOUND_COUNT
            if findings[at + field.FOUND_PROMISE] > promise:
                stage, promise = int32(SEARCH), findings[at + field.FOUND_PROMISE]
                x, y = findings[at + field.FOUND_X], findings[at + field.FOUND_Y]
                size = findings[at + field.FOUND_SIZE]
        if (stage == SEARCH) & _is_far(state, x, y, size):
            stage = int32(DONE if is_taken(states, count, target, x, y, size, True) else SEARCH)
    return stage, x, y, size


def _report_finding(
    states: Buffer,
    count: int,
    target: int,
    state: Buffer,
    findings: Buffer,
    scout: int,
    promise: Any,
    x: Any,
    y: Any,
    size: Any,
) -> None:
    if member() == 0:
        far, taken = _is_far(state, x, y, size), False
        if far & (promise > WEAK_SIGN):
            taken = is_taken(states, count, target, x, y, size, False)
        if scout == 0:
            claim = field.CLAIM
            state[claim + field.X], state[claim + field.Y] = x, y
            state[claim + field.WIDTH] = float32(0) if far | (promise < 1) else state[field.WIDTH]
            state[claim + field.HEIGHT] = state[field.HEIGHT]
        at = scout * field.FOUND_COUNT
        findings[at + field.FOUND_PROMISE] = float32(0) if taken else max(promise, float32(0))
        findings[at + field.FOUND_X], findings[at + field.FOUND_Y] = x, y
        findings[at + field.FOUND_SIZE] = size
    barrier()


def _is_far(state: Buffer, x: Any, y: Any, size: Any) -> Any:
    across = abs(x - state[field.X]) / state[field.WIDTH]
    down = abs(y - state[field.Y]) / state[field.HEIGHT]
    return (max(across, down) > 0.25) | (size != 1)


def _judge_seed(state: Buffer, edges: Any, level: Any) -> None:
    if member() == 0:
        usable = (edges > noise_floor(level)) & (state[field.SEARCH_GAIN] < 1e4)
        state[field.EDGES] = edges if usable else float32(0) * edges
        state[field.STATUS] = float32(field.TRACKED if usable else field.LOST)
        state[field.CONFIDENCE] = float32(1.0 if usable else 0.0)
        state[field.USUAL_FIT] = float32(_FIRST_FIT)
