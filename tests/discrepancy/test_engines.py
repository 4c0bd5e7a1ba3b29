"""Every engine against the oracle, and every search against its own map."""

import numpy as np
from scipy import ndimage

import gpuweyl as gw
from tests.discrepancy.cases import assert_map_equal, every_case, expected_map, expected_norm, on


def seeds(backend):
    return range(20 if backend.name == "numpy" else 5)


@every_case
def test_map_equals_the_oracle(backend, case):
    for seed in seeds(backend):
        image, template, options = case.draw(seed)
        scale = expected_norm(template, **options)
        if case.dtype[0] != "f" and not case.masked and case.ndim < 3:
            options["probe_step"] = [1, 1, 2, 3, 50][seed % 5]
        found = gw.discrepancy_map(
            backend.put(image), backend.put(template), **on(backend, options)
        )
        expected = expected_map(image, template, **options)
        assert_map_equal(backend.get(found), expected, scale)


@every_case
def test_search_returns_the_first_minimum_of_the_map(backend, case):
    for seed in seeds(backend):
        image, template, options = case.draw(seed)
        arguments = backend.put(image), backend.put(template)
        distances = backend.get(gw.discrepancy_map(*arguments, **on(backend, options)))
        match = gw.find_template(*arguments, **on(backend, options))
        position = np.unravel_index(distances.argmin(), distances.shape)
        assert tuple(backend.get(match.position)) == position
        assert backend.get(match.distance) == distances.min()
        assert backend.get(match.distance).dtype == distances.dtype
        score = 1 - distances.min() / expected_norm(template, **options)
        np.testing.assert_allclose(backend.get(match.score), score, rtol=1e-5, atol=1e-5)


@every_case
def test_find_all_returns_the_maps_local_minima(backend, case):
    for seed in seeds(backend)[::2]:
        image, template, options = case.draw(seed)
        arguments = backend.put(image), backend.put(template)
        distances = backend.get(gw.discrepancy_map(*arguments, **on(backend, options)))
        scores = 1 - distances / expected_norm(template, **options)
        least = np.quantile(scores, 0.9) - 1e-3
        found = gw.find_all(*arguments, min_score=least, max_overlap=1, **on(backend, options))
        minima = distances == ndimage.minimum_filter(distances, 3, mode="nearest")
        expected = np.argwhere(minima & (scores >= least))
        expected = expected[np.argsort(distances[tuple(expected.T)], kind="stable")]
        np.testing.assert_array_equal(backend.get(found.position), expected)
        np.testing.assert_array_equal(backend.get(found.distance), distances[tuple(expected.T)])
