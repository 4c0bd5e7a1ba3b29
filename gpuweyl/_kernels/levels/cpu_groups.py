"""Find equal rows with a hash table."""

from typing import Any

import numpy as np

from gpuweyl._backend.specialise import on_cpu
from gpuweyl._backend.threads import Workspace
from gpuweyl._kernels.portable import Buffer, address, int64, opaque, prefetch, uint64

_AHEAD = 16
_BASE, _SHORT = 257, 7  # a row's bytes are the digits of its key, which holds so many
_MIXER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio


def equal_rows(rows: Any) -> tuple[Any, Any, Any]:
    """The distinct rows in order of appearance, their counts, and each row's place among them."""
    size = len(rows)
    rows = rows + 0 if rows.dtype.kind == "f" else rows  # -0.0 becomes 0.0
    raw = np.ascontiguousarray(rows).view(np.uint8).reshape(size, -1)
    raw.setflags(write=False)
    bits = (size + size // 2).bit_length()
    slots = 1 << bits, np.int32 if size < 2**31 else np.int64
    table, keys, firsts, counts = Workspace(slots, *[(size, np.int64)] * 3).arrays()
    table.fill(0)
    index = np.empty(size, np.int64)
    found = on_cpu(_group)(raw, table, bits, keys, firsts, counts, index)
    return rows.take(firsts[:found], axis=0), counts[:found].astype(np.float64), index


def _group(raw: Any, table: Any, bits: int, keys: Any, firsts: Any, counts: Any, index: Any) -> int:
    """The table holds 1 more than the number of a group, or 0. Short rows have unique `keys`."""
    found, length = 0, raw.shape[1]
    slots, groups, known = address(table), address(index), address(keys)
    for at in range(len(raw)):
        mixed, row = uint64(0), address(raw, at)
        for byte in range(length):
            mixed = mixed * uint64(_BASE) + uint64(row[opaque(byte)])
        groups[at] = int64(mixed)
    for at in range(len(raw)):
        prefetch(slots, _slot(groups[min(at + _AHEAD, len(raw) - 1)], bits))
        key, slot = groups[at], _slot(groups[at], bits)
        group = slots[slot] - 1
        while group >= 0 and (
            known[group] != key
            or (length > _SHORT and _differ(address(raw, firsts[group]), address(raw, at), length))
        ):
            slot = (slot + 1) & (table.size - 1)
            group = slots[slot] - 1
        if group < 0:
            group, found = found, found + 1
            slots[slot], known[group], firsts[group], counts[group] = found, key, at, 0
        groups[at] = group
        address(counts)[group] += 1
    return found


def _slot(key: int, bits: int) -> Any:
    mixed = uint64(key) * uint64(_MIXER)
    return int64((mixed ^ mixed >> uint64(32)) * uint64(_MIXER) >> uint64(64 - bits))


def _differ(first: Buffer, second: Buffer, length: int) -> bool:
    byte = 0
    while byte < length and first[byte] == second[byte]:
        byte += 1
    return byte < length
