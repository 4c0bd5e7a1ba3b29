"""Threads, forks, imports and read-only installs."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data

import gpuweyl as gw
from gpuweyl._backend.threads import share

CAMERA = skimage.data.camera()


def run(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=300)


def test_calls_from_several_threads_at_once(threads):
    threads(2)
    frames = np.stack([CAMERA] * 6)
    corners = [(60 + 9 * i, 180 + 5 * i) for i in range(24)]

    def find(corner):
        y, x = corner
        size = 24 + y % 20
        return gw.find_template(frames, CAMERA[y : y + size, x : x + size] // 2).position.tolist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(find, corners)) == [[list(corner)] * 6 for corner in corners]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_its_own_threads():
    script = """
        import os, threading, numpy as np, gpuweyl as gw
        frames = np.random.default_rng(0).integers(0, 256, (12, 512, 512), dtype=np.uint8)
        def find():
            match = gw.find_template(frames, frames[:, 450:482, 60:92])
            print(np.unique(match.position, axis=0).tolist(), threading.active_count(), flush=True)
        find()
        if os.fork() == 0:
            find()
            os._exit(0)
        os.wait()
    """
    lines = run(script, NUMBA_NUM_THREADS="2", PYTHONWARNINGS="ignore").splitlines()
    assert [line.rsplit(" ", 1)[0] for line in lines] == ["[[450, 60]]"] * 2
    assert all(int(line.split()[-1]) > 1 for line in lines)


@pytest.mark.parametrize("count", [1, 3])
def test_no_more_threads_than_allowed(count):
    seen, done, everyone = set(), [], threading.Barrier(count, timeout=30)

    def work(start, stop):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            everyone.wait()
        done.extend(range(start, stop))

    share(work, 100, 7, count)
    assert (len(seen), sorted(done)) == (count, list(range(100)))


def test_an_error_in_any_thread_reaches_the_caller():
    def work(start, _):
        if start == 5:
            raise KeyError(start)

    with pytest.raises(KeyError):
        share(work, 50, 1, 3)


def test_the_limit_comes_from_the_call_or_the_environment(threads, monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert gw.get_num_threads() == 5
    threads(2)
    assert gw.get_num_threads() == 2
    with pytest.raises(ValueError, match="count is 0"):
        threads(0)


def test_importing_loads_no_compiler():
    script = (
        "import sys, gpuweyl; print(*sorted({'numba', 'cupy', 'scipy', 'PIL'} & set(sys.modules)))"
    )
    assert run(script).split() == []


def test_another_instruction_set_with_nowhere_to_cache():
    """Eight lanes, and a cache locator that accepts no file, as on a read-only disk."""
    script = """
        import skimage.data, gpuweyl as gw
        image = skimage.data.camera()
        match = gw.find_template(image, image[100:131, 200:235] // 2)
        print(match.position.tolist(), round(float(match.distance), 5))
    """
    expected = gw.find_template(CAMERA, CAMERA[100:131, 200:235] // 2).distance
    environment = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator",
    }
    assert run(script, **environment).strip() == f"[100, 200] {round(float(expected), 5)}"
