"""Show how far a command has come, and say so if it is stopped."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import typer


class Interrupted(typer.TyperException):
    exit_code = 130


class Meter:
    """A bar on stderr if that is a terminal. It leaves nothing behind."""

    def __init__(self) -> None:
        from rich import console, progress

        terminal = console.Console(stderr=True)
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,.0f} of {task.total:,.0f} frames"),
            progress.TimeRemainingColumn(),
            console=terminal,
            transient=True,
            refresh_per_second=4,
            disable=not terminal.is_interactive,
        )
        self._task = self.bar.add_task("Opening", total=None)
        self.done = 0

    def stage(self, description: str, total: int | None = None) -> None:
        self.bar.reset(self._task, description=description, total=total)

    def advance(self, frames: int) -> None:
        self.done += frames
        self.bar.advance(self._task, frames)


@contextmanager
def metered(source: Path) -> Iterator[Meter]:
    """Within it, a request to terminate unwinds as Ctrl-C does, so that drafts are removed."""
    meter = Meter()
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
