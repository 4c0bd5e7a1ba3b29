"""Choose how many blocks to cut a reference into."""

from __future__ import annotations

import functools

import numpy as np

from gpuweyl._backend.arrays import Array, Host, Place, Shape, to_host

SMALLEST_BLOCK = 5
_BLOCK = {2: 32, 3: 16}  # pixels of any level, unless that would leave too few blocks
_FEWEST_BLOCKS = {2: 8, 3: 6}  # along each axis
_FEWEST_IN_MASK = 4  # a verdict needs several
_CLEARLY_LESS = 0.15  # of the steps' energy


@functools.lru_cache(64)
def usual_counts(shape: Shape, moving_shape: Shape, used: Shape, factors: Shape) -> Shape:
    """For the level that is shrunk by `factors`."""
    ndim, common = len(shape), np.minimum(shape, moving_shape)
    sizes = np.minimum(common / _FEWEST_BLOCKS[ndim], np.divide(used, _FEWEST_IN_MASK))
    smallest = (1, SMALLEST_BLOCK, SMALLEST_BLOCK)[-ndim:]  # a volume may be thin
    sizes = np.clip(sizes / factors, smallest, _BLOCK[ndim])
    return tuple(max(1, round(count)) for count in np.floor_divide(shape, factors) / sizes)


def clear_of_edges(place: Place, images: Array, counts: Shape) -> Host:
    """Nearly those counts for each image, but such that its edges do not run between the blocks.

    There a block's own offset would hide an edge, and a pixel further in its gain would.
    """
    xp, images, chosen = place.xp, place.cast(images, "float32"), []
    for axis, count in enumerate(counts, 1):
        size, others = images.shape[axis], (a for a in range(1, images.ndim) if a != axis)
        steps = to_host(xp.sum(xp.square(xp.diff(images, axis=axis)), axis=tuple(others)))
        steps = np.pad(steps / (steps.sum(axis=1, keepdims=True) + 1e-30), ((0, 0), (2, 2)))
        hidden = steps[:, 1:-1] + 0.6 * (steps[:, :-2] + steps[:, 2:])
        nearby = (n for n in range(count - 2, count + 4) if 1 < n <= size / (SMALLEST_BLOCK - 1))
        options = count, *nearby
        losses = [
            hidden[:, np.arange(1, n) * size // n].sum(axis=1)
            + _CLEARLY_LESS * (n != count) * (1 + abs(n - count) / 10)
            for n in options
        ]
        chosen.append(np.take(options, np.argmin(losses, axis=0)))
    return np.column_stack(chosen)
