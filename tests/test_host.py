"""Transfers, and host arrays in every form."""

import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from support import MINIMUM_LIMITS, same

import vkcopy as vk
from vkcopy.check.samples import random_bits
from vkcopy.core.limits import Limits
from vkcopy.engine.host.workers import MIN_SHARE_BYTES
from vkcopy.runtime.queue import MAX_PENDING_STAGING, Queue


def forms(clean, folder):
    """Arrays that equal `clean`."""
    unaligned = np.zeros(clean.nbytes + 1, "u1")[1:].view(clean.dtype).reshape(clean.shape)
    field = np.zeros(clean.shape, [("before", "u1"), ("value", clean.dtype)])["value"]
    mapped = np.memmap(folder / "array", clean.dtype, "w+", 0, clean.shape)
    gaps = np.zeros((2 * clean.shape[0], 3 * clean.shape[1]), clean.dtype)[::-2, 1::3]
    pinned = vk.pinned_empty((clean.shape[1] + 1, clean.shape[0]), clean.dtype)[:0:-1].T
    others = [np.zeros_like(clean, order="F"), unaligned, field, mapped, gaps, pinned]
    if clean.dtype.isbuiltin == 1:
        others += [np.zeros(clean.shape, clean.dtype.newbyteorder())]
    for each in others:
        each[...] = clean
    return others


@pytest.mark.parametrize("dtype", ["f4", "i8", "c8", ml_dtypes.bfloat16])
def test_every_form_both_ways(dtype, any_device, rng, tmp_path):
    clean = rng.integers(-100, 100, (130, 77)).astype(dtype)
    negated = vk.asarray(-clean)
    for form in forms(clean, tmp_path):
        same(vk.asarray(form), clean)
        same(vk.asarray(form, order="C"), clean)
        negated.numpy(form)
        same(form.astype(dtype), -clean)
        vk.copyto(form, form[::-1])
        same(form.astype(dtype), -clean[::-1])


def test_read_only_and_broadcast(any_device):
    row = np.arange(9000, dtype="f4")
    repeated = np.broadcast_to(row, (7, 9000))
    same(vk.asarray(repeated), repeated)
    same(vk.scale(repeated, repeated[::-1], row[:7, None]), repeated * repeated + row[:7, None])
    for dst in (
        repeated,
        np.frombuffer(row.tobytes(), "f4"),
        np.lib.stride_tricks.as_strided(row, (2, 2), (4, 4)),
    ):
        with pytest.raises(ValueError, match="read-only"):
            vk.copyto(dst, np.float32(0))
    with pytest.raises(TypeError, match="list"):
        vk.copyto([0], [1])


def test_a_download_does_not_broadcast():
    out = np.zeros((2, 3))
    with pytest.raises(ValueError, match=r"out has shape \(2, 3\)"):
        vk.ones(3).numpy(out)
    same(out, np.zeros((2, 3)))


def test_gaps_in_a_destination_stay(any_device):
    d = np.full(60000, -1.0)
    vk.copyto(d[::2], vk.asarray(np.arange(60000.0))[::2])
    same(d, np.where(np.arange(60000) % 2, -1.0, np.arange(60000)))


def test_negative_strides():
    same(vk.asarray(np.arange(6).reshape(2, 3)[::-1, ::-1]), [[5, 4, 3], [2, 1, 0]])


@pytest.mark.parametrize("last", [1, 2])
@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::5])
def test_a_dense_upload_is_linear_in_any_order(last, order, minimum_device, rng):
    host = random_bits(rng, (1024, 1024, 3, last), np.dtype("f4"))
    stored = np.ascontiguousarray(host.transpose(order)).transpose(np.argsort(order))
    array = vk.asarray(stored, device=minimum_device)
    assert vk.explain(array, stored).kernel == "contiguous"
    same(array, host)


@pytest.mark.parametrize("shift", [-700, -1, 0, 1, 700])
def test_host_overlap(shift, any_device, rng):
    a = rng.standard_normal((900, 1000), np.float32).ravel()[
        : 700_000 if any_device._context.limits.group_count > 3 else 60_000
    ]
    to, of = slice(1000, -1000), slice(1000 + shift, shift - 1000)
    expected = a.copy()
    expected[to] = a[of] * 2
    vk.scale(a[of], 2, out=a[to])
    same(a, expected)


def test_host_reshape(any_device, rng):
    src, dst = rng.random((77, 6, 50)).transpose(2, 0, 1), np.zeros((105, 220), "f4").T
    factor = rng.random(105)
    vk.copyto(dst, src, reshape=True, scale=factor)
    same(dst, (src.reshape(220, 105) * factor).astype("f4"))


def test_the_host_may_change_a_source_at_once(minimum_device):
    for host in (np.zeros(1000, "i4"), vk.pinned_empty(1000, "i4", device=minimum_device)):
        arrays = []
        for value in range(300):
            host[:] = value
            arrays.append(vk.asarray(host, device=minimum_device))
        same(vk.stack(arrays)[:, -1], np.arange(300, dtype="i4"))


def test_pinned_arrays_need_no_staging():
    with vk.Device(**MINIMUM_LIMITS) as device:
        pinned = vk.pinned_empty((3000, 3000), "f4", device=device)
        pinned[:] = np.arange(3000)
        before = device.memory_stats()["pinned_reserved_bytes"]
        vk.copyto(pinned[1:], vk.asarray(pinned, device=device).T[1:])
        assert device.memory_stats()["pinned_reserved_bytes"] <= before + (4 << 20)  # for tables
    same(pinned[:, 5], np.append(np.float32(5), np.arange(1, 3000, dtype="f4")))


def test_pinned_operands_keep_temporaries_small(monkeypatch):
    limits = {"allocation_bytes": 2 << 20, "piece_bytes": 10**5}
    with vk.Device(**limits) as device:
        monkeypatch.setitem(vk.device._by_name, None, device)
        pinned = vk.pinned_empty(500_000, "i4")
        pinned[:] = np.arange(500_000)
        monkeypatch.setattr(device._context.memory.arrays, "limit", 10**5)
        vk.copyto(pinned[1:], pinned[:-1])
        same(pinned[1:], np.arange(499_999, dtype="i4"))

        src, dst = pinned[1:150_001], pinned[200_000:350_000]
        unaligned = pinned.view("u1")[-600_001:-1].view("i4")
        vk.copyto(unaligned, src, scale=2, casting="unsafe")
        same(unaligned, 2 * src)
        factor = unaligned.view("u1")[::4]
        vk.copyto(dst, src, scale=factor, casting="unsafe")
        same(dst, src * factor)


def test_pinned_pieces_are_queued_without_waits(monkeypatch, rng):
    waits, wait_for = [], Queue.wait_for
    with vk.Device(**MINIMUM_LIMITS | {"bus_bytes": 10**5}) as device:
        src, dst = vk.pinned_empty((2, 400, 400), "f4", device=device)
        src[:], dst[:] = rng.random(src.shape), 0
        array = vk.empty(src.shape, "f4", device=device)
        monkeypatch.setattr(Queue, "wait_for", lambda *args: waits.append(wait_for(*args)))
        vk.copyto(array, src.T)
        array.numpy(dst)
        assert len(waits) == 2
    same(dst, src.T)


def test_a_broadcast_pinned_source_crosses_the_bus_once(minimum_device):
    row = vk.pinned_empty(100_000, "i4", device=minimum_device)
    row[:] = np.arange(100_000)
    dst = vk.empty((50, 100_000), "i4", device=minimum_device)
    steps = [step.split(":")[0] for step in vk.explain(dst, row).steps]
    assert steps[-3:] == ["contiguous over (100000,)", "strided over (50, 100000)", "wait"]
    vk.copyto(dst, row)
    same(dst, np.tile(row, (50, 1)))


def test_uploads_in_a_row_take_bounded_staging():
    with vk.Device(**MINIMUM_LIMITS) as device:
        hosts = [np.ones(n, "u1") for n in (MAX_PENDING_STAGING - 1, 2 * Limits.piece_bytes)]
        dst = vk.empty(hosts[1].size, "f2", device=device)  # the GPU falls behind the CPU
        for host in hosts * 8:
            vk.copyto(dst[: host.size], host)
        assert device.memory_stats()["pinned_reserved_bytes"] <= 160 << 20


@pytest.mark.parametrize(
    "handover", [2 * MIN_SHARE_BYTES, Limits.piece_bytes, 2 * Limits.piece_bytes]
)
def test_both_sides_of_each_handover(handover, minimum_device, rng):
    for nbytes in (handover - 1, handover, handover + 1):
        host = rng.integers(0, 256, nbytes, "u1")
        same(vk.asarray(host, device=minimum_device), host)


def test_progress(any_device, capfd):
    vk.copyto(np.empty(50000, "f2"), np.ones(50000, "f4"), progress=True)
    assert "100%" in capfd.readouterr().err


@pytest.mark.slow
def test_streaming_takes_bounded_memory(tmp_path, monkeypatch):
    src = np.memmap(tmp_path / "src", "f4", "w+", 0, (12000, 12000))
    src[:] = np.arange(12000, dtype="f4")
    dst = np.memmap(tmp_path / "dst", "f2", "w+", 0, src.shape)
    with vk.Device(allocation_bytes=64 << 20, unified_memory=False) as device:
        monkeypatch.setitem(vk.device._by_name, None, device)
        tracemalloc.start()
        vk.copyto(dst, src.T)
        vk.scale(src[:-1], -1, out=src[1:])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        stats = device.memory_stats()
    assert stats["pinned_reserved_bytes"] + peak < 256 << 20
    assert stats["reserved_bytes"] < 256 << 20
    same(dst[:, ::97], np.broadcast_to(np.arange(12000).astype("f2")[:, None], (12000, 124)))
    assert (src[1:, 7] == -7).all()
