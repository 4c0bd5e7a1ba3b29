"""Where to look for a lost target, and at what size."""

from typing import Any

from gpuweyl._kernels.portable import Buffer, float32, int32
from gpuweyl._kernels.tracking import field, option
from gpuweyl._kernels.tracking.geometry import unit_of
from gpuweyl._kernels.tracking.team import clamp
from gpuweyl._kernels.tracking.variant import HEIGHT, WIDTH

_AROUND = 9  # the window on the target's estimated place, and those that touch it
_SIZE_STEP = 1.33


def window_to_search(
    view: Buffer, preset: Buffer, state: Buffer, scout: int
) -> tuple[Any, Any, Any]:
    """The centre of a scout's window in this frame, and its multiple of the target's size.

    The first scout stays on the estimate. The others go once around it, and then tile the whole
    frame; every third turn they go around it again, where a return is most likely. Every fourth
    window belongs to the same sweep at one of four other sizes.
    """
    turn, size = int32(0 if scout == 0 else int32(state[field.SWEEP]) + scout), float32(1)
    if turn % 4 == 3:
        size = float32(_SIZE_STEP if turn & 8 == 0 else _SIZE_STEP**2)
        size = size if turn & 4 == 0 else float32(1) / size
        turn = int32(turn // 16)
    else:
        turn = int32(turn - turn // 4)
    unit_x, unit_y = unit_of(state)
    units = (preset[option.REACH] - float32(2)) * size
    step_x, step_y = units * unit_x, units * unit_y
    width, height = float32(view[WIDTH]), float32(view[HEIGHT])
    x, y = clamp(state[field.X], float32(0), width), clamp(state[field.Y], float32(0), height)
    if (turn < _AROUND) | (turn % 3 == 0):
        neighbour = int32(((turn if turn < _AROUND else turn // 3) + 4) % _AROUND)
        x, y = x + float32(neighbour % 3 - 1) * step_x, y + float32(neighbour // 3 - 1) * step_y
        return clamp(x, float32(0), width), clamp(y, float32(0), height), size
    across, down = int32(width / step_x) + 1, int32(height / step_y) + 1
    number = int32(y / step_y) * across + turn - turn // 3
    tile, sweep = number % (across * down), number // (across * down)
    # Sweeps differ by half a unit, or a target between two placements would always fit badly.
    shift = float32(0.5) / (preset[option.REACH] - float32(2))
    column = float32(tile % across) + float32(0.5) + shift * float32(sweep + (sweep >> 1) & 1)
    row = float32(tile // across) + float32(0.5) + shift * float32(sweep & 1)
    return column * step_x, row * step_y, size
