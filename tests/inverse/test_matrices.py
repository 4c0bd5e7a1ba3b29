"""`solve` and `quasi_optimal` against normal equations and the best parameter."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

from gpuweyl.inverse import quasi_optimal, solve

T = (np.arange(64) + 0.5) / 64
TRUTH = np.sin(np.pi * T) + 0.5 * np.sin(2 * np.pi * T)
MATRICES = {
    "integral": np.tri(64) / 64,
    "blur": np.exp(-((T[:, None] - T) ** 2) / 0.002),
    "gravity": (0.0625 + (T[:, None] - T) ** 2) ** -1.5,
}


def noisy(exact, level):
    noise = np.random.default_rng(0).normal(size=exact.shape)
    return exact + level * np.sqrt(np.mean(exact**2)) * noise


def tikhonov(matrix, data, alpha):
    columns = matrix.shape[1]
    stacked = np.vstack([matrix, np.sqrt(alpha) * np.eye(columns)])
    return np.linalg.lstsq(stacked, np.append(data, np.zeros(columns)))[0]


@pytest.mark.parametrize("shape", [(9, 5), (5, 9)])
def test_a_given_alpha_matches_the_definitions(backend, shape):
    rng = np.random.default_rng(0)
    matrix, data = rng.normal(size=shape), rng.normal(size=(2, 1, shape[0]))
    arguments = backend.put(matrix), backend.put(data)
    found = backend.get(solve(*arguments, alpha=4).solution)
    np.testing.assert_allclose(found, [[tikhonov(matrix, side, 4)] for side in data])
    found = backend.get(solve(*arguments, alpha=4, method="cutoff").solution)
    inverse = np.linalg.pinv(matrix, rcond=2 / np.linalg.norm(matrix, 2))
    np.testing.assert_allclose(found, data @ inverse.T)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("level", [1e-3, 3e-2])
@pytest.mark.parametrize("method", ["tikhonov", "cutoff"])
def test_solve_is_near_the_best_over_many_draws(name, level, method):
    matrix = MATRICES[name]
    data = noisy(np.tile(matrix @ TRUTH, (20, 1)), level)
    left, values, right = np.linalg.svd(matrix)
    alphas = values[0] ** 2 * np.logspace(-12, 0, 40)[:, None, None]
    best = np.linalg.norm((data @ left * values / (values**2 + alphas)) @ right - TRUTH, axis=2)
    errors = np.linalg.norm(solve(matrix, data, method=method).solution - TRUTH, axis=1)
    assert np.median(errors / best.min(axis=0)) < 1.5


@pytest.mark.parametrize("size", [12, 16, 40])
@pytest.mark.parametrize("level", [1e-8, 1e-5])
def test_almost_exact_data_keep_their_detail(size, level):
    rng, lags = np.random.default_rng(0), np.arange(size)
    truths = np.array([lags, lags > size // 3, rng.normal(size=size).cumsum()])
    for matrix in scipy.linalg.toeplitz(np.exp(-(lags**2) / 2)), rng.normal(size=(size, size)):
        data = noisy(truths @ matrix.T, level)
        exact = np.linalg.norm(np.linalg.solve(matrix, data.T).T - truths, axis=1)
        assert np.all(np.linalg.norm(solve(matrix, data).solution - truths, axis=1) < 2 * exact)


@pytest.mark.parametrize(("name", "level"), [("integral", 1e-4), ("integral", 0.1), ("blur", 0.01)])
def test_landweber_s_iterations_are_stopped_in_time(name, level):
    matrix = MATRICES[name] / np.linalg.norm(MATRICES[name], 2)
    left, values, right = np.linalg.svd(matrix)
    kept = -np.expm1(np.log1p(-0.99 * values**2) * 2.0 ** np.arange(36)[:, None])
    solutions = (noisy(matrix @ T, level) @ left * kept / values) @ right
    errors = np.linalg.norm(solutions - T, axis=1)
    assert errors[quasi_optimal(solutions).index] < 2 * errors.min()


def test_a_sequence_from_almost_exact_data_is_followed_to_its_end():
    t = T[::2]
    matrix, truth = np.exp(-((t[:, None] - t) ** 2) / 0.002), 1.0 * (np.abs(t - 0.4) < 0.2)
    data = noisy(matrix @ truth, 1e-8)
    solutions = np.array([tikhonov(matrix, data, alpha) for alpha in np.logspace(2, -20, 60)])
    np.testing.assert_allclose(quasi_optimal(solutions).solution, truth, atol=1e-4)


def test_a_gap_in_the_spectrum_is_no_valley():
    matrix = 1.0 * (np.abs(T[:, None] - T) < 0.1)
    left, values, right = np.linalg.svd(matrix)
    values[-8:] *= 1e-7
    coefficients = noisy(left * values @ right @ TRUTH, 0.05) @ left
    solutions = coefficients * values / (values**2 + np.logspace(4, -20, 37)[:, None]) @ right
    errors = np.linalg.norm(solutions - TRUTH, axis=1)
    assert errors[quasi_optimal(solutions).index] < 2 * errors.min()


@pytest.mark.parametrize("name", MATRICES)
def test_a_sequence_s_false_minima_are_passed_over(name):
    matrix = MATRICES[name] / np.linalg.norm(MATRICES[name], 2)
    data = noisy(matrix @ TRUTH, 0.03)
    solutions = np.array([tikhonov(matrix, data, alpha) for alpha in np.logspace(4, -20, 37)])
    choice, errors = quasi_optimal(solutions), np.linalg.norm(solutions - TRUTH, axis=1)
    assert errors[choice.differences.argmin()] > 5 * errors.min()
    assert errors[choice.index] < 2 * errors.min()
    assert quasi_optimal(solutions[::-1]).index == 36 - choice.index


@pytest.mark.parametrize(("dtype", "jitter"), [("f8", 1e-12), ("f4", 1e-5)])
def test_rounding_at_vanishing_regularisation_is_no_valley(dtype, jitter):
    tail = 9 + jitter * np.array([0, 3, 2, 5, 1])
    assert quasi_optimal(np.array([0, 0.8, 1, 1.1, 3, *tail], dtype)[:, None]).index == 2


def test_long_solutions_go_in_runs(backend, spare_memory):
    solutions = np.random.default_rng(0).normal(size=(6, 5, 7)).cumsum(axis=0)
    whole = quasi_optimal(solutions)
    spare_memory(1000)
    choice = quasi_optimal(backend.put(solutions))
    lengths = np.linalg.norm(np.diff(solutions, axis=0), axis=(1, 2))
    np.testing.assert_allclose(backend.get(choice.differences), lengths)
    assert choice.index == whole.index


def test_cross_validation_minimises_its_score():
    matrix = MATRICES["blur"][:, ::2]
    data = noisy(matrix @ TRUTH[::2], 0.01)

    def score(alpha):
        rest = np.eye(64) - matrix @ np.linalg.solve(
            matrix.T @ matrix + alpha * np.eye(32), matrix.T
        )
        return np.sum((rest @ data) ** 2) / np.trace(rest) ** 2

    chosen = solve(matrix, data, alpha="gcv").alpha
    assert score(chosen) <= 1.001 * min(map(score, np.logspace(-8, 2, 30)))


@pytest.mark.parametrize("row", [[1], [4, -1], [2, -1]])
def test_well_posed_systems_are_left_alone(backend, row):
    matrix = scipy.linalg.toeplitz(np.pad(row, (0, 64 - len(row))))
    result = solve(backend.put(matrix), backend.put([matrix @ TRUTH, np.zeros(64)]))
    np.testing.assert_allclose(backend.get(result.solution), [TRUTH, 0 * TRUTH], atol=1e-6)
    assert backend.get(result.alpha).shape == (2,)


def test_units_do_not_matter():
    data = noisy(MATRICES["blur"] @ TRUTH, 0.01)
    plain, scaled = solve(MATRICES["blur"], data), solve(MATRICES["blur"] * 1e-20, data * 1e30)
    np.testing.assert_allclose(scaled.solution, plain.solution * 1e50)
    np.testing.assert_allclose(scaled.alpha, plain.alpha * 1e-40)


@pytest.mark.parametrize(
    ("values", "index"),
    [
        ([0, 80, 100, 100, 103, 150, 250, 251], 3),  # a repeated solution
        ([1, 10, 70, 95, 99, 100], 5),  # converges
        ([100, 101, 110, 170, 250, 251], 0),  # noise from the start
        ([50, 90, 100, 105, 900, 5000, 5001, 9000], 2),  # a pause in the noise
        ([7, 7, 7], 0),
    ],
)
def test_sequences(backend, values, index):
    result = quasi_optimal(backend.put(np.array(values, np.uint16)[:, None]))
    assert result.index == index
    assert backend.get(result.solution) == values[index]
    np.testing.assert_array_equal(backend.get(result.differences), np.diff(values))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(np.zeros((2, 2)), [1, 2]), "matrix is all zero"),
        (lambda: solve([1, 2], [1, 2]), "matrix has shape"),
        (lambda: solve(np.eye(2), [[1], [2]]), "matrix has 2 rows"),
        (lambda: solve(np.eye(2), [1, np.nan]), "data has nan"),
        (lambda: solve(scipy.sparse.eye_array(2), [1, 2]), "matrix is sparse"),
        (lambda: solve(np.eye(2), [1, 2], alpha=-1), "alpha is -1"),
        (lambda: solve(np.eye(2), [1, 2], method="qr"), "method is 'qr'"),
        (lambda: quasi_optimal(3), "solutions is 3"),
        (lambda: quasi_optimal([[1], [2]]), "at least 3"),
        (lambda: quasi_optimal([[1], [2], [3, 4]]), r"solutions\[2\] has shape"),
        (lambda: quasi_optimal([[1], [np.inf], [3]]), r"solutions\[1\] has inf"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
