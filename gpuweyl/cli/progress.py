"""Show how far a command has come, and say so if it is stopped."""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import typer

_SECONDS_BETWEEN_LINES = 30


class Interrupted(typer.TyperException):
    exit_code = 130


class Meter:
    """A bar on stderr if that is a terminal. It leaves nothing behind.

    `logged` prints a line now and then where stderr is no terminal. `quiet` shows nothing.
    """

    def __init__(self, *, quiet: bool = False, logged: bool = False) -> None:
        from rich import console, progress

        terminal = console.Console(stderr=True)
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[state]}"),
            progress.TimeRemainingColumn(),
            console=terminal,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=quiet or not terminal.is_interactive,
        )
        self._logged = logged and not quiet and not terminal.is_interactive
        self._task = self.bar.add_task("Opening", total=None, state="")
        self._last_line = time.monotonic()
        self.done = 0

    def stage(self, description: str, total: int | None = None) -> None:
        self.bar.reset(self._task, description=description, total=total, state="")
        self._last_line = time.monotonic()

    def advance(self, frames: int) -> None:
        self.done += frames
        self.bar.advance(self._task, frames)
        if self.bar.disable and not self._logged:
            return
        now = time.monotonic()
        if now - self._last_line >= (_SECONDS_BETWEEN_LINES if self._logged else 0.25):
            self._last_line = now
            self._show()

    def _show(self) -> None:
        task = self.bar.tasks[0]
        state = f"{task.completed:,.0f}"
        if task.total is not None and task.total >= task.completed:  # a header may miscount
            state += f" of {task.total:,.0f}"
        state += f" frames, {task.speed:,.1f} frames/s" if task.speed else " frames"
        self.bar.update(self._task, state=state)
        if self._logged:
            print(f"{task.description}: {state}", file=sys.stderr)


@contextmanager
def metered(source: Path, *, quiet: bool = False, logged: bool = False) -> Iterator[Meter]:
    """Within it, a request to terminate unwinds as Ctrl-C does, so that drafts are removed."""
    meter = Meter(quiet=quiet, logged=logged)
    with ExitStack() as stack:
        for name in (
            ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
        ):
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(
                    signal.signal, number, signal.signal(number, signal.default_int_handler)
                )
        if not meter.bar.disable:
            stack.enter_context(meter.bar)
        try:
            yield meter
        except KeyboardInterrupt:
            raise Interrupted(
                f"interrupted at frame {meter.done} of {source}; no partial output was kept"
            ) from None
