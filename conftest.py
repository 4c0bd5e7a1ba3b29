"""Fixtures that run one test on every backend, and settings for the whole suite."""

import gc
import tempfile
from functools import cache
from pathlib import Path

import array_api_strict
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gpuweyl import set_num_threads
from gpuweyl._backend import memory
from gpuweyl._backend.cuda import status
from tests.backends import Backend
from tests.cuda_host import device, require_toolchain

_ROOT = Path(__file__).parent
_KERNELS = _ROOT / "gpuweyl" / "_kernels"
_real_status = cache(status)

gc.set_threshold(50_000, 20, 100)  # compilers make many objects; this spares a tenth of their time

# First calls compile, so time says nothing; backends hold no state that examples could share.
settings.register_profile(
    "gpuweyl",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("gpuweyl")


def pytest_ignore_collect(collection_path):
    """Keep the search for doctests from importing CuPy where there may be none."""
    if collection_path == _ROOT / "tests" / "cuda_host":
        return True
    needs_cupy = collection_path.is_relative_to(_KERNELS) and collection_path.match("cuda*.py")
    return True if needs_cupy and _real_status().cupy_version is None else None


def _cache(config, name):
    if hasattr(config, "cache"):
        return config.cache.mkdir(name)
    folder = tempfile.TemporaryDirectory(prefix=name)
    config.add_cleanup(folder.cleanup)
    return Path(folder.name)


@pytest.fixture(params=["numpy", "strict", "cuda"])
def backend(request):
    """Every kind of array. No kernel can read "strict", so it runs the portable code."""
    return _backend(request)


@pytest.fixture(params=["numpy", "cuda"])
def kernel_backend(request):
    """The backends that have kernels."""
    return _backend(request)


def _backend(request):
    if request.param == "numpy":
        return Backend("numpy", np, "cpu")
    if request.param == "strict":
        return Backend("strict", array_api_strict, array_api_strict.Device("device1"))
    return request.getfixturevalue("cuda")


@pytest.fixture
def cuda(request):
    """CuPy if there is a GPU, and otherwise the stand-in."""
    if not _real_status().devices:
        return request.getfixturevalue("host_cuda")
    import array_api_compat.cupy as xp

    return Backend("cuda", xp, xp.empty(0).device)


@pytest.fixture
def host_cuda(monkeypatch, launcher):
    """The stand-in even if there is a GPU, for what only it can see, such as a wrong index."""
    device.install(monkeypatch, launcher)
    return Backend("cuda", array_api_strict, device.DEVICE)


@pytest.fixture(scope="session")
def launcher(pytestconfig):
    """What runs the stand-in's kernels, and knows their sources and registers."""
    require_toolchain()
    from tests.cuda_host.launcher import Launcher

    return Launcher(_cache(pytestconfig, "cuda_host"))


@pytest.fixture
def spare_memory(monkeypatch):
    """Call it with the bytes that a chunk's temporaries may take from then on, on any device."""
    return lambda count: monkeypatch.setattr(memory, "spare_bytes", lambda place: count)


@pytest.fixture
def threads():
    """`set_num_threads`, undone after the test."""
    yield set_num_threads
    set_num_threads(None)
