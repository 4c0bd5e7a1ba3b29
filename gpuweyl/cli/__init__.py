"""The `gpuweyl` command. This module imports no extra, so that it can name a missing one."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. An error is one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names in any locale
    for chatty in ("imagecodecs", "tifffile", "PIL", "matplotlib"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        import typer

        from gpuweyl.cli.app import app
    except ModuleNotFoundError as error:
        return _fail(f"the command needs {error.name}; install the cli extra, gpuweyl[cli]")
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return int(app(words or ["--help"], prog_name="gpuweyl", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except (ValueError, TypeError, ImportError) as error:
        return _fail(str(error))
    except Exception as error:  # a CUDA failure, say: its type is half of the message
        return _fail(f"{type(error).__name__}: {error}")


def _fail(message: str, status: int = 1) -> int:
    print("gpuweyl: error:", *message.strip().splitlines(), file=sys.stderr)
    return status
