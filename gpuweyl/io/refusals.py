"""Why a file is not read, and the limits on what it may declare."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

from gpuweyl._backend.extras import needing_extra

MAX_PIXELS = 1_000_000_000
MAX_VALUES = 8 * MAX_PIXELS


class Refused(ValueError):
    """A file that is not read, and why. The message follows the file's name."""


class TooLarge(Refused):
    def __init__(self, limit: str = f"{MAX_PIXELS:,} pixels") -> None:
        super().__init__(f"declares more than {limit}, which is the limit")


class BadVideoSize(Refused):
    def __init__(self) -> None:
        limit = "the limit for video, about 260,000,000 pixels"
        super().__init__(f"is damaged, or declares frames over {limit}")


class SeveralPictures(Refused):
    def __init__(self, count: int) -> None:
        super().__init__(f"holds {count} pictures; save the one you want as a file of its own")


class CutShort(Refused):
    def __init__(self, frame: int | None = None) -> None:
        super().__init__(
            "is cut short or damaged" + ("" if frame is None else f" at frame {frame}")
        )


class TooFew(Refused):
    def __init__(self, count: int, wanted: int) -> None:
        super().__init__(f"has frames 0 to {count - 1}, not {wanted}")


class Unreadable(ValueError):
    """An error whose message already names the file."""


def require_size(height: int, width: int, *others: int) -> None:
    """Refuse a picture or frame before its memory is taken. `others` count slices and channels."""
    if height * width > MAX_PIXELS:
        raise TooLarge
    if height * width * math.prod(others) > MAX_VALUES:
        raise TooLarge(f"{MAX_VALUES:,} values in one picture")


@contextmanager
def explained(path: str | os.PathLike[str], frame: int | None = None) -> Iterator[None]:
    """Give whatever a decoder raises the name of the file, and of the frame if that is known."""
    try:
        with needing_extra(f"reading {path}"):
            yield
    except Refused as error:
        raise Unreadable(f"{path} {error}") from None
    except (Unreadable, ImportError, MemoryError):
        raise
    except Exception as error:  # on damaged data, decoders raise nearly every type
        if isinstance(error, OSError) and error.filename and type(error).__module__ == "builtins":
            raise
        detail = " ".join(str(error).split()) or type(error).__name__
        raise Unreadable(f"{path} {CutShort(frame)} ({detail})") from error
