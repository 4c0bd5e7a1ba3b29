"""The sizes of a target's template, window and model.

The target and a little of its surroundings are cut into *units*, about as wide as high, and 2 × 2
units make a *cell*. A *patch* is the template's extent in a frame. A *window* holds `reach` ×
`reach` placements of the template, one unit apart. Their rows have `MARGIN` spare values.
"""

from typing import Any

from gpuweyl._kernels.portable import Buffer, Lanes, barrier, float32, int32, prefetch
from gpuweyl._kernels.tracking import field, option, room
from gpuweyl._kernels.tracking.team import member
from gpuweyl._kernels.tracking.variant import COLOURED, HEIGHT, WIDTH

MARGIN = 3
CONTEXT = 1.1  # the template's extent over the box's
LEAST_EXTENT = 12.0  # pixels; a target that starts smaller takes in more of its surroundings

# A model's planes. FOCUS and SHARES are single, and the others have one for each channel.
FOCUS, SHARES = 0, 1
TEMPLATE, GAPS, CLUTTER, FIRST_LOOK, FILTER = range(5)


def shape_of(state: Buffer) -> tuple[Any, Any, Any, Any]:
    """The template's columns and rows, and the values in a row and in a plane of the model."""
    columns, rows = int32(state[field.COLUMNS]), int32(state[field.ROWS])
    pitch = int32((columns + 15) // 16 * 16)
    return columns, rows, pitch, int32(pitch * rows)


def channels_of(view: Buffer) -> Any:
    return int32(room.ORIENTATIONS + 2 * view[COLOURED])


def planes_at(kind: int, view: Buffer, area: int) -> Any:
    """Where the model keeps the first channel of one of those kinds."""
    return int32((2 + kind * channels_of(view)) * area)


def fetch_template(view: Buffer, state: Buffer, model: Buffer) -> None:
    """With its weights. Hundreds of models do not stay in the CPU's nearer caches."""
    area = shape_of(state)[3]
    for at in range(SHARES * area, planes_at(CLUTTER, view, area), 16):
        prefetch(model, at)


def histograms_at(view: Buffer, area: int) -> Any:
    return planes_at(FILTER + 1, view, area)


def window_stride(state: Buffer, preset: Buffer) -> Any:
    return int32(int32(preset[option.REACH]) + int32(state[field.COLUMNS]) - 1 + MARGIN)


def unit_of(state: Buffer) -> tuple[Any, Any]:
    """A unit's width and height in pixels. It must follow the box, or the size would run away."""
    return state[field.WIDTH] * state[field.UNIT_X], state[field.HEIGHT] * state[field.UNIT_Y]


def resize(state: Buffer, factor: Any) -> None:
    barrier()
    if member() == 0:
        state[field.WIDTH] *= factor
        state[field.HEIGHT] *= factor
    barrier()


def in_frame(view: Buffer, x: Lanes, y: Any) -> Lanes:
    width = float32(view[WIDTH]) if (y >= 0) & (y <= view[HEIGHT]) else float32(-1)
    return (x >= float32(0)) & (x <= width)
