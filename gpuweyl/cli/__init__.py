"""The `gpuweyl` command. This module imports no extra, so that it can name a missing one."""

from __future__ import annotations

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from gpuweyl._backend.extras import needing_extra
from gpuweyl.cli.errors import explain, fail

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. An error is one line on stderr."""
    if arguments is None:  # the process is ours
        # Going over the imported modules for garbage would take a fifth of a small job's time.
        gc.set_threshold(2000, 100, 100)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # in any locale
    for chatty in ("imagecodecs", "tifffile", "PIL", "matplotlib"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        with needing_extra("the command"):
            import typer

            from gpuweyl.cli.app import app
    except ModuleNotFoundError as error:
        return fail(explain(error))
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return int(app(words or ["--help"], prog_name="gpuweyl", standalone_mode=False) or 0)
    except typer.TyperException as error:
        dashed = [word for word in words if word.startswith("-") and os.path.exists(word)]
        hint = f"; if {dashed[0]} is a file's name, write ./{dashed[0]}" if dashed else ""
        return fail(error.format_message().rstrip(".") + hint, error.exit_code)
    except Exception as error:
        return fail(explain(error))
