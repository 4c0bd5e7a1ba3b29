"""Keep compilers' outputs between runs."""

import hashlib
import uuid


def cached(folder, key, suffix, make):
    """The file for a key, written by `make(path)` unless some run has already made it."""
    path = folder / (hashlib.sha256(repr(key).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        draft = path.with_stem(uuid.uuid4().hex)  # parallel workers must never see half a file
        make(draft)
        draft.replace(path)
    return path
