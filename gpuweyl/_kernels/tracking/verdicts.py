"""Decide whether a place is the target, and keep the state of one that was not found."""

from typing import Any

from gpuweyl._kernels.portable import Buffer, barrier, float32, int32, sqrt
from gpuweyl._kernels.tracking import field, option
from gpuweyl._kernels.tracking.team import clamp, member
from gpuweyl._kernels.tracking.variant import HEIGHT, WIDTH

_LOSE_BELOW, _REGAIN_NEAR, _REGAIN_FAR = 0.6, 0.68, 0.8  # of the usual fit
_LEAST_FIT = 0.15
_GOOD_FIT, _BEST_FIT = 0.6, 0.75  # a higher usual fit asks no more nearby, or far away
_LEAST_CLUTTER = 0.85  # bland surroundings do not make a target look worse than this
WEAK_SIGN = 0.6  # a promise that moves a lost target's estimate
_COASTING = 0.9  # of its speed that a lost target keeps in a frame
_MOSTLY_VISIBLE = 0.6
_SAME_PLACE = 0.3  # of a target's size
_MOST_TURNS = 1 << 23  # counted exactly in float32


def fit_of(preset: Buffer, state: Buffer, distance: Any, support: Any) -> Any:
    """1 for an unchanged target, and 0 for a place like any other in its window.

    A colour can be about half way above its window's mean.
    """
    perfect = float32(1) + preset[option.FILTER_SHARE] + float32(0.5) * preset[option.COLOUR_SHARE]
    relative = distance / clamp(state[field.CLUTTER], float32(_LEAST_CLUTTER), float32(1))
    return (float32(1) - relative + support) / perfect


def fit_needed(preset: Buffer, state: Buffer, x: Any, y: Any, size: Any) -> Any:
    """The least fit that is believed. A lost target needs more, and most far away or resized."""
    usual = min(state[field.USUAL_FIT], float32(_GOOD_FIT))
    if state[field.STATUS] == field.TRACKED:
        return max(float32(_LOSE_BELOW) * usual, float32(_LEAST_FIT))
    dx, dy = x - state[field.X], y - state[field.Y]
    sizes = sqrt((dx * dx + dy * dy) / (state[field.WIDTH] * state[field.HEIGHT]))
    far = clamp((sizes - float32(0.5)) * float32(0.5), float32(0), float32(1))
    far = far if size == 1 else float32(1)
    near_need = max(float32(_REGAIN_NEAR) * usual, float32(_LEAST_FIT))
    far_need = float32(_REGAIN_FAR) * min(state[field.USUAL_FIT], float32(_BEST_FIT))
    far_need = max(far_need, preset[option.LEAST_FAR_FIT])
    return near_need + far * (far_need - near_need)


def is_taken(
    states: Buffer, count: int, target: int, x: Any, y: Any, size: Any, claims: bool
) -> bool:
    """Whether another target of about this size is tracked there, or else has a claim there."""
    own, box = target * field.COUNT, int32(field.CLAIM if claims else 0)
    width, height = size * states[own + field.WIDTH], size * states[own + field.HEIGHT]
    reach_x, reach_y = float32(_SAME_PLACE) * width, float32(_SAME_PLACE) * height
    taken = False
    for other in range(0, count * field.COUNT, field.COUNT):
        at = other + box
        across = max(abs(states[at + field.X] - x), abs(states[at + field.WIDTH] - width))
        down = max(abs(states[at + field.Y] - y), abs(states[at + field.HEIGHT] - height))
        there = (other != own) & (across < reach_x) & (down < reach_y)
        if there & (claims | (states[other + field.STATUS] == field.TRACKED)):
            taken = True
    return taken


def visible_share(view: Buffer, state: Buffer, x: Any, y: Any) -> Any:
    """How much of the box is in the frame, as a share of the most that could be."""
    across = _inside(x, state[field.WIDTH], view[WIDTH])
    return across * _inside(y, state[field.HEIGHT], view[HEIGHT])


def _inside(centre: Any, size: Any, length: int) -> Any:
    half, limit = float32(0.5) * size, float32(length)
    overlap = min(centre + half, limit) - max(centre - half, float32(0))
    return max(overlap, float32(0)) / min(size, limit)


def accept(state: Buffer, x: Any, y: Any, fit: Any, edges: Any, level: Any) -> None:
    barrier()
    if member() == 0:
        # A jump to where a target turns up after missing frames is no motion.
        moved = float32(1.0 if state[field.SWEEP] == 0 else 0.0)
        state[field.SPEED_X] = _mean_speed(state[field.SPEED_X], moved * (x - state[field.X]))
        state[field.SPEED_Y] = _mean_speed(state[field.SPEED_Y], moved * (y - state[field.Y]))
        state[field.X], state[field.Y] = x, y
        state[field.JUMPED] = float32(0.0 if state[field.STATUS] == field.TRACKED else 1.0)
        state[field.USUAL_FIT] += (fit - state[field.USUAL_FIT]) * mean_rate(state, float32(0.05))
        state[field.EDGES] += (edges - state[field.EDGES]) * float32(0.3)
        state[field.LEVEL] += (level - state[field.LEVEL]) * float32(0.05)
        lessons = int32(state[field.LESSONS]) + 1
        state[field.LESSONS] = float32(lessons if lessons < _MOST_TURNS else _MOST_TURNS // 2)
        state[field.STATUS], state[field.SWEEP] = float32(field.TRACKED), float32(0)
        state[field.CONFIDENCE] = clamp(fit, float32(0), float32(1))
    barrier()


def mean_rate(state: Buffer, least: Any) -> Any:
    """Of a running mean that starts as a plain mean."""
    return max(float32(1) / state[field.LESSONS], least)


def give_up(view: Buffer, state: Buffer, findings: Buffer, scouted: bool) -> None:
    """The target was not found. If scouts have looked too, its box coasts."""
    barrier()
    if member() == 0:
        if scouted:
            scouts = int32(findings[field.FOUND_SCOUTS])
            state[field.SWEEP] = float32((int32(state[field.SWEEP]) + scouts - 1) % _MOST_TURNS)
            # One jump is too little to go by, and would throw the box out of the frame.
            kept = float32(_COASTING) * (float32(1) - state[field.JUMPED])
            state[field.SPEED_X] = _settled(state[field.SPEED_X] * kept)
            state[field.SPEED_Y] = _settled(state[field.SPEED_Y] * kept)
            state[field.X] += state[field.SPEED_X]
            state[field.Y] += state[field.SPEED_Y]
            if findings[field.FOUND_PROMISE] > WEAK_SIGN:
                state[field.X], state[field.Y] = findings[field.FOUND_X], findings[field.FOUND_Y]
        inside = visible_share(view, state, state[field.X], state[field.Y]) > _MOSTLY_VISIBLE
        state[field.STATUS] = float32(field.LOST if inside else field.OUT_OF_FRAME)
        state[field.CONFIDENCE] = float32(0)
    barrier()


def _mean_speed(speed: Any, move: Any) -> Any:
    return _settled(float32(0.5) * (speed + move))


def _settled(speed: Any) -> Any:
    """Zero in place of a speed that would decay into denormals."""
    return speed if abs(speed) > 1e-4 else float32(0)
