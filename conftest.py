"""Fixtures that run one test on every backend."""

import array_api_strict
import numpy as np
import pytest

from tests.backends import Backend


@pytest.fixture(params=["numpy", "strict"])
def backend(request):
    if request.param == "numpy":
        return Backend("numpy", np, "cpu")
    return Backend("strict", array_api_strict, array_api_strict.Device("device1"))
