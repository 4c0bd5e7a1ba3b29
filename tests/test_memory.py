from types import SimpleNamespace

import pytest

from gpuweyl._backend import cuda, memory
from gpuweyl._backend.arrays import HOST


@pytest.mark.parametrize(("spare", "lengths"), [(1, [1] * 5), (25, [2, 2, 1]), (1000, [5])])
def test_chunks_cover_the_items_and_hold_at_least_one(spare_memory, spare, lengths):
    spare_memory(spare)
    pieces = [range(5)[chunk] for chunk in memory.chunks(HOST, 5, 10)]
    assert [len(piece) for piece in pieces] == lengths
    assert [item for piece in pieces for item in piece] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("limit", "free"), [(0, 130), (90, 40), (1000, 130)])
def test_free_memory_counts_the_pool_and_its_limit(monkeypatch, limit, free):
    pool = SimpleNamespace(free_bytes=lambda: 30, used_bytes=lambda: 50, get_limit=lambda: limit)
    device = SimpleNamespace(Device=lambda: SimpleNamespace(mem_info=(100, 200)))
    cupy = SimpleNamespace(get_default_memory_pool=lambda: pool, cuda=device)
    monkeypatch.setattr(cuda, "import_cupy", lambda: cupy)
    assert cuda.free_bytes() == free
