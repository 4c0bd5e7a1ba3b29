"""The CPU's loop over two rows."""

from typing import Any

from gpuweyl._kernels.portable import LANES, address, all_lanes, load_first, store_first
from gpuweyl._kernels.tnorms.formulas import conjunction


def combine(kind: int, p: float, log_p: float, first: Any, second: Any, out: Any) -> bool:
    """Returns whether all values were in [0, 1], and stops at the first that is not."""
    for at in range(0, len(out), LANES):
        left = len(out) - at
        x, y = load_first(address(first), at, left), load_first(address(second), at, left)
        if not all_lanes((x >= 0) & (y >= 0) & (max(x, y) <= 1)):
            return False
        store_first(address(out), at, conjunction(kind, p, log_p, x, y), left)
    return True
