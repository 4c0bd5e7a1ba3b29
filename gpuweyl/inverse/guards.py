"""Where quasi-optimality starts its search, clear of the false minimum at a vanishing alpha.

Both guards fit models of a signal that sinks into white noise. A picture has enough coefficients
for the likeliest model to do. A small matrix leaves many models open, so they are all weighed.
"""

from __future__ import annotations

import numpy as np

from gpuweyl._backend.arrays import Array
from gpuweyl.inverse.rules import Ladder

_DOUBT = 6.0  # the deviance that chance can explain
# A solution's coefficients may fall with these powers of the eigenvalue and of the roughness.
_DECAYS = np.array([(0, 0), (0.5, 0), (1, 0), (2, 0), (0, 1), (0, 2), (0, 3)])
_DECADES = np.arange(1.0, 31)  # by which the strongest coefficient's power may exceed the noise
_QUANTILES = (np.arange(64) + 0.5) / 64
_MISFIT_ROWS = 150  # no model is exact, so the evidence stops growing at about this many rows
_DECADE_DEVIANCE = 0.2  # very exact data are a little rarer
_REGRET_POWER = 0.05  # a logarithm would let an unlikely disaster count for too little


class Models:
    """Of signal and white noise. Each row has noise's share of each coefficient's variance."""

    def __init__(self, noise_shares: Array) -> None:
        self.shares, self._logs = noise_shares, np.log(noise_shares)

    def fit(self, counts: Array, power: Array) -> tuple[Array, Array]:
        """Each model's deviance, or -2 log(likelihood), and its variance of the noise."""
        variances = self.shares @ power / counts.sum()
        return counts.sum() * np.log(variances) - self._logs @ counts, variances


class PictureGuard:
    """Each rung's alpha is the best for one model. The start is the least that is plausible."""

    def __init__(self, ladder: Ladder) -> None:
        # In the last model the data grow where the blur shrinks, and show no noise at all.
        self._models = Models(np.vstack([ladder.damped, 1 / ladder.damped[0]]))

    def start(self, counts: Array, power: Array) -> int:
        deviances, _ = self._models.fit(counts, power)
        return int(np.argmax(deviances[:-1] <= deviances.min() + _DOUBT))


class MatrixGuard:
    """The start is the rung whose error, over that of each model's best, is least on average."""

    def __init__(self, ladder: Ladder, eigenvalues: Array, roughness: Array) -> None:
        shapes = eigenvalues ** (1 + _DECAYS[:, :1]) / roughness ** _DECAYS[:, 1:]
        shapes /= shapes.max(axis=1, keepdims=True)
        ratios = (10 ** _DECADES[:, None, None] * shapes).reshape(-1, len(eigenvalues))
        self._models, self._prior = Models(1 / (1 + ratios)), np.repeat(_DECADES, len(shapes))
        self._inverses = 1 / np.where(eigenvalues > 0, eigenvalues, np.inf)
        # What is kept is computed apart from what is removed, as 1 minus that would round it away.
        self._kept = ladder.damped * eigenvalues / ladder.alphas[:, None]
        self._best_kept = ratios * self._models.shares

    def start(self, counts: Array, power: Array) -> int:
        from scipy.spatial.distance import cdist

        deviances, variances = self._models.fit(counts, power)
        deviances += _DECADE_DEVIANCE * self._prior
        odds = np.cumsum(
            np.exp((deviances.min() - deviances) / (2 + 2 * counts.sum() / _MISFIT_ROWS))
        )
        votes = np.bincount(np.searchsorted(odds, _QUANTILES * odds[-1]))
        likely = np.flatnonzero(votes)
        best, sizes = self._best_kept[likely], np.sqrt(power * self._inverses)
        errors = cdist(best * sizes, self._kept * sizes, "sqeuclidean")
        errors += (variances[likely] * (best @ self._inverses))[:, None]
        regrets = (errors / errors.min(axis=1, keepdims=True)) ** _REGRET_POWER
        return int(np.argmin(votes[likely] @ regrets))
