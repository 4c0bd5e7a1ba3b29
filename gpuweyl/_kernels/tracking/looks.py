"""Look at the frame until a target is placed.

The looks are stages of one loop because helpers are inlined: each further call of `describe` or
`search` would take seconds to compile.
"""

from typing import Any

from gpuweyl._kernels.portable import Buffer, barrier, float32, int32
from gpuweyl._kernels.tracking import field, option
from gpuweyl._kernels.tracking.features import describe
from gpuweyl._kernels.tracking.geometry import fetch_template, resize, unit_of
from gpuweyl._kernels.tracking.refinement import compare, refine
from gpuweyl._kernels.tracking.search import search
from gpuweyl._kernels.tracking.team import clamp, member
from gpuweyl._kernels.tracking.variant import HEIGHT, WIDTH
from gpuweyl._kernels.tracking.verdicts import fit_of

# A new target: MEET, SURROUND. A scout: SCAN. Otherwise SEARCH, PLACE and perhaps CHECK, unless a
# few turns of GLANCE lead straight to PLACE. The stages from SURROUND on look at a whole window.
DONE, MEET, GLANCE, PLACE, CHECK, SURROUND, SCAN, SEARCH = range(8)

_YOUNG = 4  # first frames, which are all searched and learnt from
_SURE = 0.5  # the confidence from which a glance is tried
_AS_USUAL = 0.8  # of the usual fit, which a glance must reach
_MOST_GLANCES = 4
_NEAR, _STUCK = 0.4, 0.1  # units; a shorter step ends glancing, or the hope of a better fit
_SETTLED, _SETTLED_PIXELS = 0.1, 0.6  # after a step shorter than either, a check gains nothing
_STRIDE = 1.3  # noise in the gradients makes a least-squares step fall short
_SCALE_RATE = 0.5
_LEAST_SIDE = 4.0


def first_stage(preset: Buffer, state: Buffer) -> Any:
    """A target that fitted well needs no search, but for one now and then to learn its weights."""
    lessons = int32(state[field.LESSONS])
    due = (lessons < _YOUNG) | (lessons % int32(preset[option.SEARCH_PERIOD]) == 0)
    return int32(SEARCH if due | (state[field.CONFIDENCE] < _SURE) else GLANCE)


def has_lesson(preset: Buffer, state: Buffer) -> Any:
    lessons = int32(state[field.LESSONS])
    return (lessons < _YOUNG) | (lessons % int32(preset[option.PERIOD]) == 0)


def look(
    frame: Any,
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    model: Buffer,
    work: Buffer,
    first: int,
    guess_x: Any,
    guess_y: Any,
    nearness: Any,
) -> tuple[Any, Any, Any, Any, Any, Any]:
    """The target's centre, fit, mean gradient and brightness, and whether a window was described.

    The gradient is not finite if a pixel was not. The state gets the target's new size.
    """
    x, y, stage, glances = guess_x, guess_y, int32(first), int32(0)
    fit, support, edges, level, spoilt = float32(0), float32(0), float32(0), float32(0), float32(0)
    has_window = False
    fetch_template(view, state, model)
    while stage != DONE:
        wide = stage >= SURROUND
        gradient, brightness = describe(frame, view, preset, state, work, x, y, wide)
        spoilt += float32(0) * gradient
        if wide:
            has_window = True
            if stage != SURROUND:
                x, y, distance, support = search(view, preset, state, model, work, x, y, nearness)
                fit = fit_of(preset, state, distance, support)
            stage = int32(PLACE if stage == SEARCH else DONE)
        elif stage == MEET:
            edges, level, stage = gradient, brightness, int32(SURROUND)
            _meet(state, edges, level)
        else:
            edges, level = gradient, brightness
            distance, misfit = compare(view, state, model, work, x, y)
            fit = fit_of(preset, state, distance, support)
            dx, dy, growth = refine(view, state, model, work, x, y, misfit)
            most = float32(1.0 if stage == GLANCE else 0.5)
            unit_x, unit_y = unit_of(state)
            x += clamp(dx, -most, most) * unit_x * float32(_STRIDE)
            y += clamp(dy, -most, most) * unit_y * float32(_STRIDE)
            move = max(abs(dx), abs(dy))
            if stage == GLANCE:
                glances += 1
                stage = _after_glance(state, fit, move, glances)
            if stage == SEARCH:
                x, y = guess_x, guess_y
            elif stage == PLACE:
                resize(state, _growth_factor(view, state, growth))
                settled = (move < _SETTLED) | (move * max(unit_x, unit_y) < _SETTLED_PIXELS)
                # A patch to learn from must be well placed, or its lag would build up.
                stage = int32(CHECK if has_lesson(preset, state) | (not settled) else DONE)
            elif stage == CHECK:
                stage = int32(DONE)
    return x, y, fit, edges + spoilt, level, has_window


def _meet(state: Buffer, edges: Any, level: Any) -> None:
    if member() == 0:
        state[field.EDGES], state[field.LEVEL], state[field.LESSONS] = edges, level, float32(1)
    barrier()


def _after_glance(state: Buffer, fit: Any, move: Any, glances: int) -> Any:
    if (move < _NEAR) & (fit > float32(_AS_USUAL) * state[field.USUAL_FIT]):
        return int32(PLACE)
    return int32(GLANCE if (glances < _MOST_GLANCES) & (fit > 0) & (move > _STUCK) else SEARCH)


def _growth_factor(view: Buffer, state: Buffer, growth: Any) -> Any:
    width, height = state[field.WIDTH], state[field.HEIGHT]
    least = min(float32(_LEAST_SIDE) / min(width, height), float32(1))
    room = min(float32(view[WIDTH]) / width, float32(view[HEIGHT]) / height)
    most = max(float32(1.5) * room, float32(1))
    return clamp(float32(1) + float32(_SCALE_RATE) * growth, least, most)
