"""Choose the regularisation parameter from the data's spectrum, on the host.

The data are taken in a basis that makes the problem diagonal. An eigenvalue is a squared singular
value over the penalty, and `counts` says how many coefficients share it. Their `power` is the sum
of their squares, and their `energy` the same over the penalty.
"""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl._backend.checks import as_positive

STEPS_PER_DECADE = 10
_RULES = "quasi-optimal", "gcv"
_TILT = 0.2  # a fall slower than alpha ** -_TILT is the valley's floor, and no longer noise


def checked_alpha(alpha: float | str) -> float | str:
    if not isinstance(alpha, str):
        return as_positive("alpha", alpha)
    if alpha not in _RULES:
        raise ValueError(f"alpha is {alpha!r}; pass 'quasi-optimal', 'gcv' or a number above 0")
    return alpha


def candidates(first_decade: int, last_decade: int) -> Array:
    steps = np.arange(first_decade * STEPS_PER_DECADE, last_decade * STEPS_PER_DECADE + 1)
    return 10.0 ** (steps / STEPS_PER_DECADE)


class Ladder:
    """Rising `alphas`, and the share of each eigenvalue's coefficients that is `damped` at each."""

    def __init__(self, eigenvalues: Array, alphas: Array) -> None:
        self.alphas, self._eigenvalues, column = alphas, eigenvalues, alphas[:, None]
        self.damped = column / (eigenvalues + column)
        self._squares = self.damped**2
        # Times the energy, the tilted square of alpha * dx/dalpha: the step between two solutions.
        self._changes = self._squares**2 * eigenvalues * column ** (2 * _TILT - 2)

    def quasi_optimal(self, energy: Array, start: int) -> int:
        """The first rung from `start` on where the solution changes least."""
        changes = self._changes[start:] @ energy
        return start + int(np.argmax(np.append(changes[1:] >= changes[:-1], True)))

    def cross_validated(self, counts: Array, power: Array, method: str = "tikhonov") -> int:
        removed, squares = self.damped, self._squares
        if method == "cutoff":
            removed = squares = self._eigenvalues < self.alphas[:, None]
        freedom = removed @ counts
        scores = squares @ power / np.where(freedom > 0, freedom, 1) ** 2
        return int(np.argmin(np.where(freedom > 0, scores, np.inf)))
