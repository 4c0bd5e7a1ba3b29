"""Say how to get a package that a base install lacks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing_extra(work: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{work} needs {error.name}; install the cli extra, gpuweyl[cli]", name=error.name
        ) from None
