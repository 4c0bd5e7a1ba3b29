import signal
from typing import NamedTuple

import pytest

import gpuweyl as gw
from gpuweyl.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The message, after checking that the command failed in one line."""
        assert self.status != 0
        assert self.out == ""
        assert self.err.startswith("gpuweyl: error: ")
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    yield lambda *words: Outcome(main([str(word) for word in words]), *capfd.readouterr())
    gw.set_num_threads(None)


@pytest.fixture
def interruptible():
    """A suite that was started in the background would ignore Ctrl-C."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)
