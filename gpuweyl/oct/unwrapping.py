"""Two-dimensional phase unwrapping."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuweyl._backend import cuda
from gpuweyl._backend.arrays import Array, Place, adopt, numpy_dtype, require_finite, to_host
from gpuweyl._kernels.unwrapping.launch import turns_along_tree
from gpuweyl.oct.inputs import exact_float, in_pieces, require_images
from gpuweyl.oct.planes import TINY

_TURN = 2 * math.pi
_CELL = 8  # five of them span more than the tangles of true jumps, which a filter would only blur
_NOISY_TWIST = 1.2  # the mean that noise of 0.8 radians gives
_FILTER_PASSES = 2
_HALO = 8  # rows beyond a strip that its links depend on
_ALL, _HEAD, _TAIL, _INNER = slice(None), slice(None, -1), slice(1, None), slice(1, -1)
# For each axis, the first and the second pixels of all pairs of neighbours.
_PAIRS: Any = ((..., _HEAD, _ALL), (..., _TAIL, _ALL)), ((..., _HEAD), (..., _TAIL))
_MIDDLES = (..., _INNER, _ALL), (..., _INNER)


@cuda.on_input_device
def unwrap(phase: Array, *, mask: Array | None = None) -> Array:
    """Add to each pixel of phases (..., rows, columns) the multiple of 2π that fits best.

    Noise is kept, not smoothed, and does not spread. `mask` is True for the pixels to use, and the
    others come back as NaN. The first pixel of each connected region keeps its value.

    >>> unwrap([[0.0, 2.0, 4.0 - 2 * np.pi]])
    array([[0., 2., 4.]])
    """
    place, (phase, mask) = adopt(phase=phase, mask=mask)
    xp = place.xp
    require_images("phase", phase)
    dtype, (height, width) = exact_float(phase), phase.shape[-2:]
    if mask is not None:
        if mask.shape not in (phase.shape, (height, width)):
            raise ValueError(f"mask has shape {mask.shape}; pass the phase's shape, {phase.shape}")
        mask = xp.broadcast_to(place.cast(mask, bool), phase.shape)
        phase = xp.where(mask, place.cast(phase, dtype), 0.0)
        mask = place.reshape(mask, (-1, height, width))
    require_finite("phase", phase)
    images = place.reshape(phase, (-1, height, width))
    out = place.empty(images.shape, dtype)

    def work(some: slice) -> None:
        own = None if mask is None else mask[some, ...]
        out[some, ...] = _unwrap(place, place.cast(images[some, ...], dtype), own)

    in_pieces(place, work, images.shape[0], 4 * height * width)
    return place.export(place.reshape(out, phase.shape))


def _unwrap(place: Place, phase: Array, mask: Array | None) -> Array:
    xp = place.xp
    whole = xp.round(phase / _TURN)
    wrapped = place.cast(phase - _TURN * whole, np.float32)
    down, along = (xp.round((wrapped[a] - wrapped[b]) / _TURN) for a, b in _PAIRS)
    # If the steps cancel around every square of four pixels, all paths give the same answer.
    (top, bottom), (left, right) = _PAIRS
    if mask is None and xp.all(down[left] + along[bottom] == down[right] + along[top]):
        turns = xp.cumulative_sum(along, axis=2, include_initial=True)
        turns += xp.cumulative_sum(down[..., :1], axis=1, include_initial=True)
        return phase + _TURN * (turns - whole + whole[:, :1, :1])

    used = xp.ones_like(wrapped) if mask is None else place.cast(mask, np.float32)
    noisy, (items, height, width) = _noisy(place, wrapped, used), phase.shape
    steps = place.empty((items, 2, height, width), np.int32)
    costs = place.empty((items, 2, height, width), np.float32)

    def work(rows: slice) -> None:
        first, stop = max(0, rows.start - _HALO), min(height, rows.stop + _HALO)
        strips = _links(place, *(x[:, first:stop, :] for x in (wrapped, whole, used, noisy)))
        kept = slice(rows.start - first, rows.stop - first)
        steps[..., rows, :], costs[..., rows, :] = (strip[..., kept, :] for strip in strips)

    in_pieces(place, work, height, 2 * items * width, least=4 * _HALO)
    turns = place.upload(turns_along_tree(to_host(steps), to_host(costs)))
    unwrapped = phase + _TURN * place.cast(turns, numpy_dtype(phase))
    return unwrapped if mask is None else xp.where(mask, unwrapped, np.nan)


def _noisy(place: Place, wrapped: Array, used: Array) -> Array:
    """Where the mixed second difference, which no slope affects, is large on average."""
    xp, ((top, bottom), (left, right)) = place.xp, _PAIRS
    down, pairs = wrapped[bottom] - wrapped[top], used[bottom] * used[top]
    twist = down[right] - down[left]
    twist = xp.abs(twist - _TURN * xp.round(twist / _TURN))
    items, height, width = wrapped.shape
    rows, columns = -(-height // _CELL), -(-width // _CELL)
    excess = place.full((items, rows * _CELL, columns * _CELL), 0, np.float32)
    excess[:, : height - 1, : width - 1] = (twist - _NOISY_TWIST) * pairs[right] * pairs[left]
    excess = xp.sum(place.reshape(excess, (items, rows, _CELL, -1)), axis=2)
    excess = xp.sum(place.reshape(excess, (items, rows, columns, _CELL)), axis=3)
    cells = xp.repeat(_window_sums(place, excess) > 0, _CELL, axis=2)
    return xp.repeat(cells, _CELL, axis=1)[:, :height, :width]


def _links(
    place: Place, wrapped: Array, whole: Array, used: Array, noisy: Array
) -> tuple[Array, Array]:
    """The turns of `wrapped + 2π whole` to the next pixel down and along, and their costs.

    They are read from a filtered copy where the phase is noisy. A link costs more as its step nears
    π, and as the phase bends at its two pixels.
    """
    xp, guide, (items, height, width) = place.xp, wrapped, wrapped.shape
    if xp.any(noisy):
        guide = xp.where(noisy, _filtered(place, wrapped, used), wrapped)
        whole = whole - xp.round((guide - wrapped) / _TURN)
    steps = place.full((items, 2, height, width), 0, np.int32)
    costs = place.full((items, 2, height, width), np.inf, np.float32)
    bends, links = xp.zeros_like(guide), []
    for axis, (a, b) in enumerate(_PAIRS):
        drop, pair = (guide[a] - guide[b]) / _TURN, used[a] * used[b]
        turns = xp.round(drop)
        steps[(_ALL, axis, *a)] = place.cast(turns + (whole[a] - whole[b]), np.int32)
        rise = _TURN * (turns - drop)
        if rise.shape[1 + axis] > 1:
            bends[_MIDDLES[axis]] += xp.square(rise[b] - rise[a]) * pair[a] * pair[b]
        links.append((rise, pair))
    for axis, ((a, b), (rise, pair)) in enumerate(zip(_PAIRS, links, strict=True)):
        cost = bends[a] + bends[b] + 2 * xp.square(rise * rise)
        costs[(_ALL, axis, *a)] = xp.where(pair > 0, cost, np.inf)
    return steps, costs


def _filtered(place: Place, wrapped: Array, used: Array) -> Array:
    """Add neighbours, turned back by the local slope so that steep fringes survive."""
    xp, rotations = place.xp, []
    # The real functions are several times quicker than the complex exponential.
    field = xp.cos(wrapped) * used + 1j * place.cast(xp.sin(wrapped) * used, np.complex64)
    for a, b in _PAIRS:
        total = _window_sums(place, field[b] * xp.conj(field[a]))
        rotations.append(total * (1 / (xp.abs(total) + TINY)))
    for _ in range(_FILTER_PASSES):
        for (a, b), rotation in zip(_PAIRS, rotations, strict=True):
            ahead, behind = field[b] * xp.conj(rotation), field[a] * rotation
            field[a] += ahead
            field[b] += behind
        field *= used
    # Within 0.08 of the angle, which will do for a guide, and several times quicker.
    x, y = xp.real(field), xp.imag(field)
    return xp.copysign(math.pi / 2 * (1 - x / (xp.abs(x) + xp.abs(y) + TINY)), y)


def _window_sums(place: Place, images: Array) -> Array:
    """Over the 5 × 5 square around each pixel, as far as it lies inside."""
    xp, (items, height, width) = place.xp, images.shape
    stride = width + 4
    padded = xp.zeros((items, height + 5, stride), dtype=images.dtype, device=place.device)
    padded[:, 2 : 2 + height, 2 : 2 + width] = images
    lines = place.reshape(padded, (items, -1))  # slices of lines are quicker to add than rectangles
    for step in (stride, 1):
        pairs = lines[:, :-step] + lines[:, step:]
        lines = pairs[:, : -3 * step] + pairs[:, 2 * step : -step] + lines[:, 4 * step :]
    return place.reshape(lines[:, : height * stride], (items, height, stride))[..., :width]
