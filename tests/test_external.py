"""Sharing by file descriptor, with another device and with another process."""

import dataclasses
import gc
import os
import pickle
import sys

import numpy as np
import pytest
from support import run, same

import vkcopy as vk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs file descriptors")

TWO_PROCESSES = """
import multiprocessing, os
import numpy as np
import vkcopy as vk

def descriptors():
    return len(os.listdir("/proc/self/fd"))

def worker(inbox, outbox):
    while memory := inbox.get():
        with memory:
            a = vk.from_external(memory)
        vk.scale(a, 2, out=a)
        vk.synchronize()
        del a
        vk.default_device().empty_cache()
        outbox.put(descriptors())

if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    process = context.Process(target=worker, args=(inbox, outbox))
    process.start()
    counts = []
    for size in range(1000, 1012):
        a = vk.empty((3, size), "f4", shared=True)
        a[...] = np.arange(size)
        inbox.put(a[1:].T.export())
        theirs = outbox.get(timeout=120)
        assert np.array_equal(a, np.outer([1, 2, 2], np.arange(size)))
        del a
        vk.default_device().empty_cache()
        counts.append((descriptors(), theirs))
    inbox.put(None)
    process.join()
    # The queue's own threads may hold one or two for a moment.
    assert (np.min(counts[-3:], 0) <= np.min(counts[1:4], 0)).all(), counts
    assert process.exitcode == 0
"""


def test_two_processes_share_and_leak_no_descriptor(tmp_path):
    (tmp_path / "program.py").write_text(TWO_PROCESSES)
    run(sys.executable, tmp_path / "program.py", PYTHONPATH=os.pathsep.join(sys.path))


def test_an_import_outlives_its_exporter_and_descriptor():
    with vk.Device() as exporter:
        a = vk.empty((4, 6), "bfloat16", device=exporter, shared=True)
        a[...] = np.arange(6)
        with a[::-1, 2:].export() as memory:
            imported = vk.from_external(memory)
    same(imported.astype("f4"), np.tile(np.float32([2, 3, 4, 5]), (4, 1)))
    with pytest.raises(ValueError, match="closed"):
        vk.from_external(memory)


def test_a_dropped_export_closes_its_descriptor():
    fd = vk.empty(5, shared=True).export().fd
    gc.collect()
    with pytest.raises(OSError):
        os.fstat(fd)


def test_only_writable_shared_arrays_export():
    shared = vk.empty(3, "i8", shared=True)
    with pytest.raises(ValueError, match="shared=True"):
        vk.empty(3).export()
    with pytest.raises(BufferError, match="read-only"):
        vk.broadcast_to(shared, (2, 3)).export()
    with pytest.raises(TypeError, match="multiprocessing"):
        pickle.dumps(shared.export())
    shared[vk.asarray([7])] = 1
    with pytest.raises(IndexError):
        shared.export()


@pytest.mark.parametrize(
    ("error", "message", "change"),
    [
        (vk.DeviceError, "another GPU", {"device_uuid": bytes(16)}),
        (vk.DeviceError, "another driver", {"driver_uuid": bytes(16)}),
        (ValueError, "within an allocation", {"shape": (1 << 20,)}),
        (ValueError, "within an allocation", {"offset": -8}),
        ((ValueError, vk.DeviceError), "bytes", {"allocation_bytes": 64 << 20}),
    ],
)
def test_a_wrong_description_is_refused(error, message, change):
    with vk.empty(3, shared=True).export() as memory:
        wrong = dataclasses.replace(memory, fd=os.dup(memory.fd), **change)
    with pytest.raises(error, match=message):
        vk.from_external(wrong)


def test_a_device_without_the_extension_says_so(minimum_device):
    with pytest.raises(vk.DeviceError, match="VK_KHR_external_memory_fd"):
        vk.empty(3, device=minimum_device, shared=True)
    with pytest.raises(vk.DeviceError, match=r"CUDA|cuda|external_memory"):
        vk.empty(3, device=minimum_device).cuda()
