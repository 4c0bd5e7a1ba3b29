"""Take NumPy maps through the fused loop, in the order in which they lie in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.threads import get_num_threads, share
from gpuweyl._kernels.tnorms.launch import Formula, fused_loop

MOST_MAPS = 32

_PARTS = 8  # of a long axis, which is combined in rounds: fewer steps, and less rounding
_BLOCK = 1 << 16  # values of the result, which stay in cache from one map to the next
_PIECE = 4 * _BLOCK  # that are worth waking a thread for
_FLAGS: Any = "external_loop", "buffered", "ranged", "delay_bufalloc"
_READ: Any = ("readonly", "contig", "aligned")


def combine_fused(formula: Formula, maps: Sequence[Array], dtype: np.dtype[Any]) -> Array | None:
    """None if a value is outside [0, 1]."""
    loop, faults = fused_loop(dtype), []
    roles = [_READ] * len(maps) + [("writeonly", "allocate")]
    whole = np.nditer([*maps, None], _FLAGS, roles, [dtype] * len(roles), buffersize=_BLOCK)

    def work(start: int, stop: int) -> None:
        part: Any = whole if stop - start == whole.itersize else whole.copy()
        part.iterrange = start, stop
        for first, *others, out in part:
            for other in others:
                if not loop(*formula, first, other, out):
                    faults.append(start)
                    return
                first = out

    if whole.itersize <= _PIECE:
        work(0, whole.itersize)
    else:
        share(work, whole.itersize, _PIECE, get_num_threads())
    return None if faults else whole.operands[-1]


def reduce_fused(formula: Formula, stack: Array, dtype: np.dtype[Any]) -> Array | None:
    """The same along the first axis, which has at least two maps."""
    while len(stack) > MOST_MAPS:
        length = len(stack) // _PARTS
        parts = [stack[i * length : (i + 1) * length] for i in range(_PARTS)]
        rest = stack[_PARTS * length :]
        if (stack := combine_fused(formula, parts, dtype)) is None:
            return None
        if len(rest):
            # NaN is refused in the next round.
            first = combine_fused(formula, [stack[0], *rest], dtype)
            stack[0] = np.nan if first is None else first
    return combine_fused(formula, list(stack), dtype)
