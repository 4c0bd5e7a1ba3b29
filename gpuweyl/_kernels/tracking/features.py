"""Describe each unit of a region by its edges' directions and by its colour."""

from typing import Any

from gpuweyl._kernels.portable import (
    LANES,
    Buffer,
    Lanes,
    barrier,
    fill,
    first_lanes,
    float32,
    floor,
    int32,
    inverse_sqrt,
    load,
    minus_product,
    select,
    store,
)
from gpuweyl._kernels.tracking import field, option, room
from gpuweyl._kernels.tracking.geometry import MARGIN, shape_of, unit_of
from gpuweyl._kernels.tracking.sampling import lay_taps, sample
from gpuweyl._kernels.tracking.team import clamp, member, run_of, runs, team_sum
from gpuweyl._kernels.tracking.variant import COLOURED, HEIGHT, REVERSED, TEAM, WIDTH

_EDGES = room.GRADIENTS + room.ORIENTATIONS * room.PLANE
_RED, _GREEN, _BLUE = 0.299, 0.587, 0.114  # in brightness
_ROUNDING = 2e-6  # of a resampled float32, as a share of its value
_TINY = 1e-30
_FAINT = 0.3  # of the target's usual gradient; weaker edges count less
_DIM = 0.3  # of the target's usual brightness; in less, weaker edges are expected
_SPREAD = 0.18  # of a unit's edges to each neighbouring row and column
_CHROMA_WEIGHT = 0.15


def describe(
    frame: Any,
    view: Buffer,
    preset: Buffer,
    state: Buffer,
    work: Buffer,
    x: Any,
    y: Any,
    wide: bool,
) -> tuple[Any, Any]:
    """Write the channels of the patch on (x, y), or of the window whose middle placement is there.

    Returns their mean gradient and brightness. Neither is finite if a pixel is not.
    """
    out = int32(room.WINDOW if wide else room.PATCH)
    plane = int32(room.PLANE if wide else room.SMALL_PLANE)
    reach = int32(preset[option.REACH] if wide else float32(1))
    columns, rows, _pitch, _area = shape_of(state)
    unit_x, unit_y = unit_of(state)
    left = x - float32(columns // 2 + reach // 2 + 1) * unit_x
    top = y - float32(rows // 2 + reach // 2 + 1) * unit_y
    columns, rows = int32(columns + reach - 1), int32(rows + reach - 1)
    stride, most = int32(columns + MARGIN), int32(preset[option.MOST_TENTS])
    # The first pass is for brightness, and two more, at one sample to a unit, are for chroma.
    for mix in range(1 + 2 * view[COLOURED]):
        fine = int32(room.PHASES if mix == 0 else 1)
        inset = float32(0.0 if mix == 0 else 0.5)
        start_x, start_y, lines = left + inset * unit_x, top + inset * unit_y, int32(rows + MARGIN)
        across_at, down_at = int32(room.COLUMN_TAPS), int32(room.ROW_TAPS)
        barrier()
        across = lay_taps(work, across_at, start_x, unit_x, stride, fine, most, view[WIDTH])
        down = lay_taps(work, down_at, start_y, unit_y, lines, fine, most, view[HEIGHT])
        red, green, blue = _mixture(view, mix)
        to = int32(room.SAMPLES if mix == 0 else room.CHROMA + (mix - 1) * room.PLANE)
        sample(frame, view, work, to, stride, lines, fine, across, down, red, green, blue)

    _pool_gradients(work, stride, rows + 2)
    barrier()
    if view[COLOURED] != 0:
        _add_colour_edges(work, stride, rows + 2)
    edges = _mean(work, int32(_EDGES), stride, columns, rows)
    level = _mean(work, int32(room.BRIGHTNESS), stride, columns, rows)
    seeded = state[field.LESSONS] > 0
    usual_edges = state[field.EDGES] if seeded else edges
    usual_level = state[field.LEVEL] if seeded else level
    if state[field.STATUS] != field.TRACKED:  # perhaps because the light has gone down
        light = min(level / (float32(_DIM) * usual_level + float32(_TINY)), float32(1))
        usual_edges, usual_level = usual_edges * light, usual_level * light
    faint = float32(_FAINT) * usual_edges + noise_floor(usual_level)
    _normalise(work, out, plane, stride, rows, faint)
    if preset[option.COLOUR_SHARE] > 0:
        _describe_colours(view, work, out, plane, stride, rows, usual_level)
    barrier()
    return edges + float32(0) * level, level  # min and max have dropped any NaN from the edges


def noise_floor(level: Any) -> Any:
    """The gradient that rounding alone can cause."""
    return float32(_TINY) + float32(_ROUNDING) * level


def _mixture(view: Buffer, mix: int) -> tuple[Any, Any, Any]:
    """The channels' shares in brightness, in red less brightness, or in blue less brightness."""
    sign = float32(1.0 if mix == 0 else -1.0)
    red = sign * float32(_RED) + float32(1.0 if mix == 1 else 0.0)
    blue = sign * float32(_BLUE) + float32(1.0 if mix == 2 else 0.0)
    if view[REVERSED] != 0:
        return blue, sign * float32(_GREEN), red
    return red, sign * float32(_GREEN), blue


def _pool_gradients(work: Buffer, stride: int, rows: int) -> None:
    """Split each gradient between the nearest axis and diagonal, and average over the unit."""
    zero, share = float32(0), float32(1 / room.PHASES**2)
    for at in range(member() * LANES, rows * stride, TEAM * LANES):
        right, down, left, up = fill(zero), fill(zero), fill(zero), fill(zero)
        right_down, left_down, left_up, right_up = fill(zero), fill(zero), fill(zero), fill(zero)
        brightness = fill(zero)
        for row in range(room.PHASES):
            upper = room.SAMPLES + at + row * room.PHASES * room.PLANE
            lower = (
                upper + room.PHASES * room.PLANE
                if row + 1 < room.PHASES
                else room.SAMPLES + at + stride
            )
            a, c = load(work, upper), load(work, lower)
            for column in range(1, room.PHASES + 1):
                step = column * room.PLANE if column < room.PHASES else 1
                b, d = load(work, upper + step), load(work, lower + step)
                falling, rising = d - a, b - c
                dx, dy = falling + rising, falling - rising
                # The lesser of the two diagonal differences lies along an axis, and vice versa.
                low, high = min(falling, rising), max(falling, rising)
                right += max(low, zero)
                left -= min(high, zero)
                down += max(min(falling, zero - rising), zero)
                up -= min(max(falling, zero - rising), zero)
                right_down += max(min(dx, dy), zero)
                left_up -= min(max(dx, dy), zero)
                left_down += max(min(zero - dx, dy), zero)
                right_up -= min(max(zero - dx, dy), zero)
                brightness += a + d
                a, c = b, d
        axial, diagonal = share, share * float32(0.70710678)
        to = room.GRADIENTS + at
        store(work, to, right * axial)
        store(work, to + room.PLANE, down * axial)
        store(work, to + 2 * room.PLANE, left * axial)
        store(work, to + 3 * room.PLANE, up * axial)
        store(work, to + 4 * room.PLANE, right_down * diagonal)
        store(work, to + 5 * room.PLANE, left_down * diagonal)
        store(work, to + 6 * room.PLANE, left_up * diagonal)
        store(work, to + 7 * room.PLANE, right_up * diagonal)
        total = (right + down + left + up) * axial
        store(work, _EDGES + at, total + (right_down + left_down + left_up + right_up) * diagonal)
        store(work, room.BRIGHTNESS + at, brightness * (share * float32(0.5)))


def _add_colour_edges(work: Buffer, stride: int, rows: int) -> None:
    """A target that differs from its surroundings in colour alone is not flat."""
    for at in range(member() * LANES, rows * stride, TEAM * LANES):
        red, blue = room.CHROMA + at, room.CHROMA + room.PLANE + at
        change = abs(load(work, red + stride + 1) - load(work, red))
        change += abs(load(work, blue + stride + 1) - load(work, blue))
        store(work, _EDGES + at, load(work, _EDGES + at) + change * float32(0.05))
    barrier()


def _mean(work: Buffer, plane: int, stride: int, columns: int, rows: int) -> Any:
    """The mean size of the values in the region and its border."""
    total = fill(float32(0))
    for task in range(member(), (rows + 2) * runs(columns + 2), TEAM):
        row, column = run_of(task, columns + 2)
        values = abs(load(work, plane + row * stride + column))
        total += select(first_lanes(columns + 2 - column), values, float32(0))
    return team_sum(work, total) / float32((columns + 2) * (rows + 2))


def _normalise(work: Buffer, out: int, plane: int, stride: int, rows: int, faint: Any) -> None:
    """Each direction's share of the gradients around a unit. The root evens out strong edges."""
    for at in range(member() * LANES, rows * stride, TEAM * LANES):
        gain = float32(1) / (_smooth(work, _EDGES + at, stride, float32(1 / 3)) + faint)
        for channel in range(room.ORIENTATIONS):
            source = room.GRADIENTS + channel * room.PLANE + at
            share = _smooth(work, source, stride, float32(_SPREAD)) * gain
            store(work, out + channel * plane + at, share * inverse_sqrt(share + float32(1e-4)))


def _smooth(work: Buffer, at: int, stride: int, side: Any) -> Lanes:
    """The weighted mean of the 3 × 3 units from `at` on; `side` weighs each outer row or column."""
    middle, lower = at + stride, at + 2 * stride
    corners = (load(work, at) + load(work, at + 2)) + (load(work, lower) + load(work, lower + 2))
    sides = (load(work, at + 1) + load(work, lower + 1)) + (
        load(work, middle) + load(work, middle + 2)
    )
    centre = float32(1) - side - side
    outer = minus_product(corners * (side * side), sides, -side * centre)
    return minus_product(outer, load(work, middle + 1), -centre * centre)


def _describe_colours(
    view: Buffer, work: Buffer, out: int, plane: int, stride: int, rows: int, level: Any
) -> None:
    """Chroma and a histogram bin, both relative to brightness so that gain changes neither."""
    dark = float32(0.3) * level + float32(_TINY)
    for at in range(member() * LANES, rows * stride, TEAM * LANES):
        brightness = abs(load(work, room.BRIGHTNESS + at + stride + 1))
        tone = brightness / (brightness + level + float32(_TINY))
        if view[COLOURED] != 0:
            first, gain = out + room.ORIENTATIONS * plane + at, float32(4) / (brightness + dark)
            chroma = room.CHROMA + at + stride + 1
            red = clamp(load(work, chroma) * gain, float32(-4), float32(4))
            blue = clamp(load(work, chroma + room.PLANE) * gain, float32(-4), float32(4))
            store(work, first, red * float32(_CHROMA_WEIGHT))
            store(work, first + plane, blue * float32(_CHROMA_WEIGHT))
            index = (
                _bin(tone, 8) * float32(256) + _chroma_bin(red) * float32(16) + _chroma_bin(blue)
            )
        else:
            index = _bin(tone, 32)
        store(work, out + room.CHANNELS * plane + at, index)


def _chroma_bin(chroma: Lanes) -> Lanes:
    """Finer near grey, where most colours are."""
    return _bin(chroma / (abs(chroma) + float32(1.5)) * float32(0.65) + float32(0.53), 16)


def _bin(share: Lanes, count: int) -> Lanes:
    return clamp(floor(share * float32(count)), float32(0), float32(count - 1))
