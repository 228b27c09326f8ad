"""Host operands that are larger than the staging, or that share a file."""

import tracemalloc

import numpy as np
import pytest
from support import same

import vkcopy as vk

ROWS, WIDTH = 80_000, 500  # 320 MB of int64
VALUES = 50_000


def mapped_twice(path, size, offset=0):
    writable = np.memmap(path, "i4", "w+", 0, size)
    writable[:] = np.arange(size)
    return writable, np.memmap(path, "i4", "r", 4 * offset)


def test_one_file_mapped_twice(tmp_path):
    writable, readable = mapped_twice(tmp_path / "file", 16 << 20)
    vk.copyto(writable, readable[::-1])
    same(writable, np.arange(16 << 20, dtype="i4")[::-1])


@pytest.mark.parametrize(
    "statement",
    [
        "m.copyto(w[2000:], r[:-1000])",
        "m.copyto(w[:-1000], r)",
        "m.copyto(w[1000:], np.asarray(r)[::-1])",
        "m.copyto(w[1000:], np.frombuffer(r, 'i4')[::-1])",
        "m.concatenate([r[30_000:], r[:30_000]], out=w[1000:])",
        "m.take(r, np.arange(60_000)[::-1], out=w[1000:])",
    ],
)
def test_mappings_overlap_as_their_offsets_do(statement, tmp_path, tiny_device, monkeypatch):
    monkeypatch.setitem(vk.device._by_name, None, tiny_device)
    writable, readable = mapped_twice(tmp_path / "file", 61_000, offset=1000)
    expected = np.array(writable)
    exec(statement, {"np": np, "m": np, "w": expected, "r": expected[1000:].copy()})
    exec(statement, {"np": np, "m": vk, "w": writable, "r": readable})
    same(writable, expected)


def flat_join(table, order):
    out = np.empty(table[:, ::-1].size, "i8")
    vk.concatenate([table[:, ::-1]], axis=None, out=out)
    return out.reshape(table.shape)[:, ::-1]


def take_by_host_indices(table, order):
    out = np.empty(table.shape, "i8")
    return vk.take(np.arange(VALUES), table, 0, out)


def take_into_a_transposed_out(table, order):
    out = np.empty((ROWS // 200, 200, WIDTH), "i8")
    vk.take(table, order.reshape(-1, 200).T, 0, out.transpose(1, 0, 2))
    return out.reshape(table.shape)[::-1]


def scatter_of_transposed_rows(table, order):
    a = vk.empty(table.shape, "i8")
    a[order.reshape(-1, 200).T] = table.reshape(-1, 200, WIDTH).transpose(1, 0, 2)
    return a[::-1]


def scatter_of_one_row(table, order):
    a = vk.empty((1, *table.shape), "i8")
    a[[[0]]] = table[None, None]
    return a[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [
        flat_join,
        take_by_host_indices,
        take_into_a_transposed_out,
        scatter_of_transposed_rows,
        scatter_of_one_row,
    ],
)
def test_staging_is_bounded(path, monkeypatch, rng):
    """Each path gives back a view that equals the table, and may take that much for it."""
    noise = rng.integers(0, VALUES, ROWS + WIDTH, "i8")
    table = np.lib.stride_tricks.sliding_window_view(noise, WIDTH)[:ROWS]
    with vk.Device(unified_memory=False) as device:
        monkeypatch.setitem(vk.device._by_name, None, device)
        tracemalloc.start()
        result = path(table, np.arange(ROWS)[::-1])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        stats = device.memory_stats()
        same(result[::499], table[::499])
    extra = peak + stats["pinned_reserved_bytes"] + stats["reserved_bytes"] - table.nbytes
    assert extra < 256 << 20
