"""The pool, and memory that must stay flat."""

import gc
import sys

import numpy as np
import pytest
from support import run_python, same

import vkcopy as vk
from vkcopy.runtime.commands import MAX_DISPATCHES
from vkcopy.runtime.queue import MAX_IN_FLIGHT


def test_past_the_limit(device):
    size = device.max_array_bytes + 1
    with pytest.raises(MemoryError, match=f"{size:,}.*{device.max_array_bytes:,}"):
        vk.empty(size, "u1")


def test_running_out_gives_back_the_cache_and_then_raises():
    with vk.Device(allocations=5) as device:
        kept = vk.full(10, 3, device=device)
        kept.numpy()  # staging and status words take an allocation each
        cached = [vk.empty(40 << 20, "u1", device=device) for _ in range(2)]
        del cached
        held = [vk.empty(80 << 20, "u1", device=device) for _ in range(2)]
        with pytest.raises(MemoryError, match="out of memory"):
            vk.empty(80 << 20, "u1", device=device)
        held.clear()
        same(vk.full(90 << 20, 1, "u1", device=device)[-2:], np.uint8([1, 1]))
        same(kept, np.full(10, 3))


def test_a_hundred_thousand_small_arrays():
    with vk.Device(allocations=4096) as device:
        arrays = [vk.empty(1 + i % 1000, "f4", device=device) for i in range(100_000)]
        assert device.memory_stats()["allocations"] < 24
        spans = sorted(array._span for array in arrays)
        assert all(first[1] <= second[0] for first, second in zip(spans, spans[1:]))  # noqa: RUF007
        del arrays
        device.empty_cache()
        assert device.memory_stats()["reserved_bytes"] == 0


def test_downloads_leave_no_host_memory_in_use():
    with vk.Device(unified_memory=False, piece_bytes=10**5) as device:
        a = vk.ones(10**5, device=device)
        device.empty_cache()
        before = device.memory_stats()["pinned_used_bytes"]
        same(a, np.ones(10**5))
        device.empty_cache()
        assert device.memory_stats()["pinned_used_bytes"] == before


def test_freed_memory_is_not_reused_too_early(any_device):
    results = vk.zeros((200, 5000), "i4")
    for value in range(200):
        results[value] = vk.full(5000, value, "i4")[::-1].copy()
    same(results, np.repeat(np.arange(200, dtype="i4")[:, None], 5000, 1))


def test_a_growing_array_leaves_no_trail_of_slabs():
    with vk.Device() as device:
        kept = []
        for i in range(1000):
            growing = vk.empty(i << 16, "u1", device=device)
            kept.append(vk.empty(200 << 10, "u1", device=device))
            del growing
        assert device.memory_stats()["reserved_bytes"] <= (2 * 257 + 128) << 20


def test_a_forgotten_device_closes_itself():
    queue = vk.ones((500, 500), device=vk.Device()).T.copy()._context.queue
    gc.collect()
    assert queue.failure == "the device is closed"


def test_a_loop_that_never_waits_has_few_submits_in_flight():
    with vk.Device(submit_bytes=1 << 20) as device:
        a, queue = vk.zeros((2, 1 << 19), "u1", device=device), device._context.queue
        for _ in range(MAX_DISPATCHES + 1):
            vk.copyto(a[0], a[1])
            assert len(queue._in_flight) <= MAX_IN_FLIGHT and len(queue._pending) < MAX_DISPATCHES


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_a_million_operations():
    run_python("""
        import os
        device, rng = vk.default_device(), np.random.default_rng(0)
        src = vk.zeros((300, 300), "u1")
        for number in range(20_000):  # fills the cache of layouts, which would pass for a leak
            src[: number // 300, : number % 300]

        def usage_after(operations):
            for rows, columns in rng.integers(1, 300, (operations // 40, 2)).tolist():
                view = src[:rows, :columns]
                vk.full(rows, columns + rows / 512, "f4")
                dst = (view.T if rows % 16 == 0 else view)[:2].copy()
                for _ in range(38):
                    vk.copyto(dst, dst)
                if rows < 12:  # a full queue has a bound too, but when it fills depends on timing
                    vk.synchronize()
            vk.synchronize()
            resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            return resident, device.memory_stats()["reserved_bytes"]

        early, late = usage_after(400_000), usage_after(600_000)
        assert late[0] - early[0] < 8 << 20 and late[1] == early[1], (early, late)
    """)
