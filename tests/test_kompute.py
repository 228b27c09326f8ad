"""Kompute with our patches, and the plumbing in kompute/src."""

import struct
import threading
import time

import numpy as np
import pytest
from support import compile_glsl, run_python

from vkcopy.errors import DriverExhausted
from vkcopy.runtime import kp

COUNT_UP = """#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 1) in;
layout(buffer_reference) buffer Words { uint at[]; };
layout(push_constant) uniform P { Words words; uint steps; };
void main() {
    uint x = 0;
    for (uint i = 0; i < steps; i++) x = x * x + i;
    words.at[1] = x;
    if (gl_GlobalInvocationID.x == 0) words.at[0] += 1;
}
"""


@pytest.fixture
def gpu(device):
    opened = kp.Gpu([], 0)
    opened.open(
        device.index, device._context.capabilities.queue_family, [], ["bufferDeviceAddress"]
    )
    return opened


def host_buffer(gpu, device, nbytes):
    buffer = gpu.buffer(nbytes, False, False)
    buffer.allocate(buffer.needed_bytes, device._context.capabilities.memory.signals[0], -1)
    return buffer.bind(), buffer.map()


@pytest.fixture
def counter(gpu, device, tmp_path):
    """A mapped word, and a function that makes the commands to increment it."""
    address, memory = host_buffer(gpu, device, 8)
    memory[:] = 0
    algorithm = gpu.compile(compile_glsl(COUNT_UP, tmp_path), [], 12)

    def commands(times=1, steps=0):
        dispatch = algorithm, struct.pack("QI", address, steps), (1, 1, 1), True
        return [kp.DispatchList([dispatch] * times)]

    return memory.view(np.uint32), commands


def test_failures_raise():
    run_python(
        """
        from vkcopy.runtime import kp
        with pytest.raises(RuntimeError, match="Instance"):
            kp.Gpu([], 0)
        """,
        VK_DRIVER_FILES="/absent.json",
        VK_ICD_FILENAMES="/absent.json",
    )


@pytest.mark.slow  # the validation layer rightly objects
def test_sizes_do_not_wrap_and_exhaustion_raises(gpu):
    with pytest.raises(DriverExhausted):
        gpu.buffer(256, False, False).allocate((1 << 48) + 256, 0, -1)


def test_features_go_by_name():
    with pytest.raises(IndexError):
        kp.Gpu([], 0).open(0, 0, [], ["noSuchFeature"])


def test_a_sequence_runs_lists_in_order_and_is_reusable(gpu, counter):
    word, commands = counter
    sequence = gpu.sequence()
    for total in (120, 240):
        sequence.submit(commands(100) + commands(20))
        assert sequence.wait(0, 10**11) and word[0] == total


def test_waits_time_out_safely_and_release_the_gil(gpu, counter):
    word, commands = counter
    sequence = gpu.sequence()
    sequence.submit(commands(1500, 60_000))
    assert not sequence.wait(0, 1000)
    waiter = threading.Thread(target=sequence.wait, args=(0, 10**11))
    waiter.start()
    time.sleep(0.002)
    assert not sequence.wait(0, 0)
    waiter.join()
    assert word[0] == 1500


def test_destroying_a_running_sequence_waits(gpu, counter):
    word, commands = counter
    gpu.sequence().submit(commands(50, 60_000))
    assert word[0] == 50


def test_mapped_memory_keeps_its_device(device):
    gpu = kp.Gpu([], 0)
    gpu.open(device.index, device._context.capabilities.queue_family, [], ["bufferDeviceAddress"])
    _, memory = host_buffer(gpu, device, 4)
    del gpu
    memory[:] = 3
    assert memory.sum() == 12
