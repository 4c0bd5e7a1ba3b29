import json
import subprocess
import sys

import pytest

import gpuweyl as gw
from gpuweyl._backend import cuda


def test_version_as_a_module():
    printed = subprocess.check_output([sys.executable, "-m", "gpuweyl", "--version"], text=True)
    assert printed == f"gpuweyl {gw.__version__}\n"


def test_start_up_imports_nothing_heavy():
    code = "import sys, gpuweyl.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "numba", "cupy", "scipy", "PIL", "tifffile"} & set(loaded)


@pytest.mark.parametrize("words", [(), ("-h",), ("match", "--help")])
def test_help(run, words):
    status, out, _ = run(*words)
    assert status == 0
    assert "Usage" in out


@pytest.mark.parametrize("words", [("mtach",), ("match",), ("match", "a", "b", "--colour")])
def test_usage_errors(run, words):
    outcome = run(*words)
    assert outcome.error
    assert outcome.status == 2


def test_base_install_names_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "typer", None)
    assert "gpuweyl[cli]" in run("info").error


def test_unforeseen_failure_is_one_line(run, monkeypatch):
    def fail():
        raise RuntimeError("first\nsecond")

    monkeypatch.setattr(cuda, "status", fail)
    assert "RuntimeError: first second" in run("info").error


def test_info_without_cuda(run, monkeypatch):
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status((), "no [driver]"))
    gw.set_num_threads(7)
    lines = [" ".join(line.split()) for line in run("info").out.splitlines()]
    expected = {f"gpuweyl {gw.__version__}", "CPU threads 7", "CUDA not in use: no [driver]"}
    assert expected <= set(lines)


def test_info_with_cuda(run, monkeypatch):
    monkeypatch.setattr(cuda, "status", lambda: cuda.Status(("Card, 8 GiB",), "ready", "14.0"))
    assert "Card, 8 GiB" in run("info").out
    report = json.loads(run("info", "--json").out)
    assert report["cuda"] == {"available": True, "devices": ["Card, 8 GiB"], "reason": "ready"}
    assert report["versions"]["cupy"] == "14.0"
