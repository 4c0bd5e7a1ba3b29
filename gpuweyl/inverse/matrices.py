"""Regularised solutions of a linear system, from its singular value decomposition."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from gpuweyl._backend.arrays import Array, adopt, numpy_dtype, require_finite, to_host
from gpuweyl._backend.checks import require_choice
from gpuweyl._backend.cuda import on_input_device
from gpuweyl.inverse.guards import MatrixGuard
from gpuweyl.inverse.result import Regularized
from gpuweyl.inverse.rules import Ladder, candidates, checked_alpha


@on_input_device
def solve(
    matrix: Array,
    data: Array,
    *,
    alpha: float | Literal["quasi-optimal", "gcv"] = "quasi-optimal",
    method: Literal["tikhonov", "cutoff"] = "tikhonov",
) -> Regularized:
    """Solve `matrix @ x = data` for noisy data and a dense, ill-conditioned matrix.

    `matrix` is (m, n), `data` is (..., m) and the solution is (..., n). `"tikhonov"` minimises
    `|matrix @ x - data|² + alpha |x|²`, and `"cutoff"` drops the singular values whose square is
    below `alpha`. That is a number, or the rule that chooses one for each right-hand side.

    >>> solve([[2.0, 0.0], [0.0, 1.0]], [2.0, 2.0], alpha=1).solution.round(6).tolist()
    [0.8, 1.0]
    """
    require_choice("method", method, ("tikhonov", "cutoff"))
    rule = checked_alpha(alpha)
    if hasattr(matrix, "toarray"):
        raise TypeError("matrix is sparse; pass matrix.toarray()")
    place, (matrix, data) = adopt(matrix=matrix, data=data)
    xp = place.xp
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"matrix has shape {matrix.shape}; pass two axes that are not empty")
    rows, columns = matrix.shape
    if data.shape[-1:] != (rows,) or 0 in data.shape:
        raise ValueError(
            f"data has shape {data.shape} but matrix has {rows} rows; "
            f"pass shape (..., {rows}), with several right-hand sides as rows"
        )
    require_finite("matrix", matrix)
    require_finite("data", data)
    dtype = np.result_type(numpy_dtype(matrix), numpy_dtype(data), np.float32)
    left, singular, right = xp.linalg.svd(place.cast(matrix, np.float64), full_matrices=False)
    largest = float(singular[0])
    if largest == 0:
        raise ValueError("matrix is all zero, so the data say nothing; pass a nonzero matrix")
    values = to_host(singular) / largest
    values[values < np.finfo(float).eps * math.sqrt(max(rows, columns))] = 0  # rounding only
    sides = place.reshape(place.cast(data, np.float64), (-1, rows))
    coefficients = sides @ left
    if isinstance(rule, str):
        outside = xp.linalg.vector_norm(sides - coefficients @ left.T, axis=1)
        steps = xp.sum((right[:, 1:] - right[:, :-1]) ** 2, axis=1)
        roughness = to_host(steps) + (np.pi / columns) ** 2  # that of half a wave is the floor
        amplitudes = np.column_stack([to_host(coefficients), to_host(outside)])
        relative = _choose(values**2, roughness, amplitudes, rows, rule, method)
        alphas = relative * largest * largest
    else:
        alphas = np.full(sides.shape[0], rule)
        relative = alphas / largest / largest
    if method == "tikhonov":
        gains = values / (values**2 + relative[:, None])
    else:
        gains = (values**2 >= relative[:, None]) / np.where(values > 0, values, np.inf)
    solution = place.cast((coefficients * place.upload(gains / largest)) @ right, dtype)
    batch = data.shape[:-1]
    return Regularized(
        place.export(place.reshape(solution, (*batch, columns))),
        place.export(place.upload(alphas.reshape(batch))),
    )


def _choose(
    eigenvalues: Array, roughness: Array, amplitudes: Array, rows: int, rule: str, method: str
) -> Array:
    """An alpha for each row of amplitudes, whose last is that of what no solution can fit."""
    counts = np.append(np.ones(len(eigenvalues)), rows - len(eigenvalues))
    eigenvalues = np.append(eigenvalues, 0)
    # The least candidate leaves the least-squares solution as it is.
    alphas = candidates(math.floor(math.log10(eigenvalues[eigenvalues > 0][-1])) - 12, 1)
    ladder = Ladder(eigenvalues, alphas)
    guard = MatrixGuard(ladder, eigenvalues, np.append(roughness, 1))

    def rung(sizes: Array) -> int:
        if not sizes.any():
            return 0
        power = (sizes / sizes.max()) ** 2
        if rule == "gcv":
            return ladder.cross_validated(counts, power, method)
        return ladder.quasi_optimal(power, guard.start(counts, power))

    return alphas[[rung(sizes) for sizes in np.abs(amplitudes) * (counts > 0)]]
