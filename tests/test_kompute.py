"""One test or more for each patch in kompute/patches."""

import struct
import threading
import time

import numpy as np
import pytest
from support import compile_glsl, run_python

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
def manager(device):
    opened = kp.Manager.without_device()
    opened.create_device(device.index, ["bufferDeviceAddress"])
    return opened


@pytest.fixture
def counter(manager, tmp_path):
    """A mapped word, and a function that makes the commands to increment it."""
    tensor = manager.empty(2, kp.TensorTypes.host, True)
    tensor.data()[:] = 0
    algorithm = manager.algorithm(
        [], compile_glsl(COUNT_UP, tmp_path), (1, 1, 1), np.uint32([]), np.uint32([0] * 3)
    )

    def commands(times=1, steps=0):
        ops = kp.OpDispatchList()
        for _ in range(times):
            ops.add(algorithm, struct.pack("QI", tensor.device_address(), steps), 1, 1, 1, True)
        return ops

    return tensor.data(), commands


def test_failures_raise():
    run_python(
        """
        from vkcopy.runtime import kp
        with pytest.raises(RuntimeError, match="vkCreateInstance"):
            kp.Manager()
        """,
        VK_DRIVER_FILES="/absent.json",
        VK_ICD_FILENAMES="/absent.json",
    )


@pytest.mark.slow  # the validation layer rightly objects
def test_sizes_do_not_wrap_and_exhaustion_is_a_memory_error(manager):
    with pytest.raises(MemoryError):
        manager.empty((1 << 48) + 4, kp.TensorTypes.storage, True)
    assert manager.empty(4, kp.TensorTypes.storage, True).size() == 4


def test_import_leaves_logging_alone():
    run_python("import logging; from vkcopy.runtime import kp; assert not logging.root.handlers")


def test_host_tensors_map_where_a_cached_type_exists(manager):
    types = manager.list_devices()[0]["memory_types"]
    assert any(flags & 0b1110 == 0b1110 for flags, _ in types)
    data = manager.empty(1000, kp.TensorTypes.host, False).data()
    data[:] = np.arange(1000)
    assert data.sum() == 499500


def test_features_are_described_and_named(manager):
    assert manager.list_devices()[0]["features"]["bufferDeviceAddress"]
    with pytest.raises(IndexError):
        kp.Manager.without_device().create_device(0, ["noSuchFeature"])
    with pytest.raises(RuntimeError, match="no device address"):
        manager.empty(1, kp.TensorTypes.host, False).device_address()


def test_dispatches_by_address_run_in_order(manager, counter):
    word, commands = counter
    ops = commands(100)
    ops.extend(commands(20))
    manager.sequence().eval(ops)
    assert word[0] == 120


def test_a_sequence_is_reusable(manager, counter):
    word, commands = counter
    sequence = manager.sequence()
    for _ in range(3):
        sequence.eval(commands())
    sequence.eval()
    sequence.clear()
    sequence.eval()
    assert word[0] == 4


def test_waits_time_out_safely_and_release_the_gil(manager, counter):
    word, commands = counter
    sequence = manager.sequence().record(commands(1500, 60_000)).eval_async()
    assert not sequence.wait(0, 1000) and sequence.is_running()
    waiter = threading.Thread(target=sequence.wait, args=(0, 10**11))
    waiter.start()
    time.sleep(0.002)
    assert sequence.is_running()
    waiter.join()
    assert word[0] == 1500


def test_destroying_a_running_sequence_waits(manager, counter):
    word, commands = counter
    manager.sequence().eval_async(commands(50, 60_000))
    manager.clear()
    assert word[0] == 50


def test_a_tensor_keeps_its_manager(device):
    manager = kp.Manager.without_device()
    manager.create_device(device.index, [])
    data = manager.empty(4, kp.TensorTypes.host, False).data()
    del manager
    data[:] = 3
    assert data.sum() == 12


def test_abandoned_objects_are_left_alone():
    run_python("""
        from vkcopy.runtime import kp
        manager = kp.Manager()
        tensor = manager.tensor(np.ones(4, "f4"))
        kp.abandon()
        tensor.destroy()
        assert tensor.is_init()
    """)
