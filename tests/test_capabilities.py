"""What is chosen from a driver's report: memory, limits, shaders, and the device itself."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import reports
from reports import ARC, GIB, METEOR_LAKE, MIB, MOLTENVK, NVIDIA, RADEON, RENOIR, without
from support import same

import vkcopy as vk
from vkcopy.engine import probe
from vkcopy.runtime import discovery
from vkcopy.runtime.capabilities import describe, ieee_controls


def able(report):
    return describe(0, report)._capabilities


def by_name(value):
    return value["name"] if isinstance(value, dict) else ""


@pytest.mark.parametrize(
    ("report", "arrays", "transfers", "signals", "unified", "coherent"),
    [
        (RADEON, (0, 1, 3, 4), 5, 5, False, True),
        (reports.WINDOW_FIRST, (2, 0), 3, 3, False, True),
        (RENOIR, (5, 6), 5, 5, True, True),
        (ARC, (0, 4, 2, 6), 1, 1, False, True),
        (METEOR_LAKE, (0, 1, 3, 4), 1, 0, False, False),
        (NVIDIA, (1, 4), 3, 3, False, True),
        (MOLTENVK, (1,), 1, 1, True, True),
        (reports.NO_LOCAL_MEMORY, (0,), 0, 0, False, True),
    ],
    ids=by_name,
)
def test_memory_types(report, arrays, transfers, signals, unified, coherent):
    memory, limits = able(report).memory, able(report).limits
    assert (memory.arrays, memory.transfers[0], memory.signals[0]) == (arrays, transfers, signals)
    assert (limits.unified_memory, limits.coherent_transfers) == (unified, coherent)


@pytest.mark.parametrize(
    ("report", "memory_bytes", "allocation_bytes", "sparse_bytes"),
    [
        (RADEON, 16 * GIB, 4 * GIB - 256, 0),  # its compute queues cannot bind sparsely
        (reports.WINDOW_FIRST, 8 * GIB + 256 * MIB, 4 * GIB - 256, 0),
        (ARC, 8 * GIB, 4 * GIB, 4 * GIB),
        (NVIDIA, 8 * GIB + 246 * MIB, 4 * GIB - 256, 8 * GIB + 246 * MIB),
        (NVIDIA | {"maxBufferSize": 0}, 8 * GIB + 246 * MIB, 4 * GIB - 256, 0),  # Vulkan 1.2
        (reports.NO_LOCAL_MEMORY, 2 * GIB, 2 * GIB, 0),
    ],
    ids=by_name,
)
def test_sizes(report, memory_bytes, allocation_bytes, sparse_bytes):
    limits = able(report).limits
    assert describe(0, report).memory_bytes == memory_bytes
    assert (limits.allocation_bytes, limits.sparse_bytes) == (allocation_bytes, sparse_bytes)


def test_submits_grow_with_a_cards_memory():
    def submit_bytes(heap_bytes, kind=reports.DISCRETE):
        types = reports.memory([heap_bytes, GIB], (reports.LOCAL, 0), (reports.HOST, 1))
        return able(RADEON | types | {"type": kind}).limits.submit_bytes

    assert [submit_bytes(n * GIB) / GIB for n in (1, 4, 16, 80)] == [0.25, 0.5, 2, 8]
    assert submit_bytes(80 * GIB, reports.INTEGRATED) == 256 * MIB


@pytest.mark.parametrize(
    ("report", "shaders", "doubles"),
    [
        (RADEON, "native", True),
        (ARC, "native", False),
        (METEOR_LAKE, "native", True),  # all widths round alike, and all may round to nearest
        (MOLTENVK, "portable", False),
        (without(RADEON, "shaderFloat16"), "portable", True),
        (without(RADEON, "storageBuffer8BitAccess"), "words", True),
        (RADEON | {"shaderDenormPreserveFloat16": 0}, "portable", True),
        (RADEON | {"denormBehaviorIndependence": reports.NO_WIDTH}, "portable", True),
        (RADEON | {"shaderRoundingModeRTEFloat64": 0}, "native", False),
        (RADEON | {"shaderRoundingModeRTEFloat32": 0}, "native", True),
        (METEOR_LAKE | {"shaderRoundingModeRTEFloat32": 0}, "portable", False),
    ],
    ids=by_name,
)
def test_shaders(report, shaders, doubles):
    limits = able(report).limits
    assert (limits.shader_class, limits.doubles) == (shaders, doubles)


def test_only_intel_is_short_of_registers():
    many = [able(each).limits.many_registers for each in (RADEON, NVIDIA, ARC, METEOR_LAKE)]
    assert many == [True, True, False, False]


def test_only_what_a_device_has_is_enabled():
    assert able(RADEON).float32_controls == ieee_controls(32)
    assert able(MOLTENVK).float32_controls == ("shaderSignedZeroInfNanPreserveFloat32",)
    assert able(MOLTENVK).extensions == ("VK_KHR_portability_subset",)
    assert able(RADEON).limits.external_memory and not able(MOLTENVK).limits.external_memory
    assert able(RADEON | {"queue_families": [4, 6]}).queue_family == 1


@pytest.mark.parametrize(
    ("report", "lack"),
    [
        ({"name": "old", "type": 2, "api_version": 1 << 22 | 1 << 12}, "Vulkan 1.2"),
        (without(RADEON, "bufferDeviceAddress"), "bufferDeviceAddress"),
        (RADEON | {"queue_families": [1, 4]}, "a compute queue"),
    ],
    ids=by_name,
)
def test_an_unusable_device_says_what_it_lacks(report, lack):
    assert describe(0, report).problem == f"it lacks {lack}" and able(report) is None


def test_the_order_of_preference():
    listed = [RADEON | {"type": reports.CPU}, RENOIR, reports.NO_LOCAL_MEMORY, ARC, NVIDIA]
    devices = [describe(index, report) for index, report in enumerate(listed)]
    assert [each.index for each in discovery.candidates(devices, None)] == [3, 4, 1, 2, 0]
    for wanted in (1, "1", "renoir"):
        assert discovery.candidates(devices, wanted) == [devices[1]]


@pytest.fixture
def listing(device, monkeypatch):
    """Makes Vulkan seem to have these devices. Each is the real one with some fields changed."""
    monkeypatch.delenv("VKCOPY_DEVICE", raising=False)
    discovery.warn_of_fallback.cache_clear()

    def pretend(*changes):
        devices = [replace(device._context.info, **each) for each in changes]
        monkeypatch.setattr(discovery, "list_devices", lambda _: devices)

    return pretend


UNUSABLE = {"name": "Old", "kind": "discrete", "problem": "it lacks X", "_capabilities": None}


def test_a_gpu_that_is_passed_over_for_the_cpu_is_named_once(listing):
    listing({"name": "Soft", "kind": "cpu"}, UNUSABLE)
    with pytest.warns(RuntimeWarning) as said:
        for _ in range(2):
            with vk.Device() as opened:
                assert opened.name == "Soft"
    assert [str(each.message) for each in said] == [
        "vkcopy runs on the CPU (Soft): cannot use Old: it lacks X"
    ]
    with pytest.raises(vk.DeviceError, match="cannot use Old: it lacks X"):
        vk.Device("Old")


@pytest.mark.parametrize(
    ("devices", "wanted"),
    [
        ([{"name": "Good", "kind": "cpu"}], None),
        ([UNUSABLE, {"name": "Good", "kind": "cpu"}], "Good"),
        ([UNUSABLE, {"kind": "cpu"}, {"name": "Good", "kind": "integrated"}], None),
        ([UNUSABLE | {"kind": "cpu"}, {"name": "Good", "kind": "cpu"}], None),
    ],
)
def test_no_other_choice_warns(devices, wanted, listing):
    listing(*devices)
    with warnings.catch_warnings(action="error"), vk.Device(wanted) as opened:
        assert opened.name == "Good"


def _towards_zero(exact):
    nearest = exact.astype("f4")
    return np.where(abs(nearest) > abs(exact), np.nextafter(nearest, np.float32(0)), nearest)


def _ties_away(exact):
    return (exact * (1 + 2.0**-40)).astype("f4")


ARITHMETIC = {
    "sums are cut": lambda x, a, b: _towards_zero((x * a).astype("f8") + b),
    "sums tie away": lambda x, a, b: _ties_away((x * a).astype("f8") + b),
    "products tie away": lambda x, a, b: _ties_away(x.astype("f8") * a) + b,
    "fused": lambda x, a, b: x.astype("f8") * a + b,
    "no negative zero": lambda x, a, b: x * a + b + 0,
    "no infinity": lambda x, a, b: np.nan_to_num(x * a + b, nan=np.nan),
    "no NaN": lambda x, a, b: np.where(np.isnan(x), 0, x * a + b),
}


@pytest.fixture
def promises_nothing(device):
    return {"_capabilities": device._context.capabilities._replace(float32_controls=())}


def test_a_device_that_promises_nothing_may_still_round_well(listing, promises_nothing):
    listing(promises_nothing)
    with vk.Device() as opened:
        same(vk.scale(vk.ones(2, "f4", device=opened), 1.1), np.full(2, 1.1, "f4"))


@pytest.mark.parametrize("fault", ARITHMETIC)
def test_a_device_that_rounds_badly_is_refused(fault, listing, promises_nothing, monkeypatch):
    def faulty(_context, _function, _options, operands):
        with np.errstate(all="ignore"):
            operands[0][...] = ARITHMETIC[fault](*operands[1:])

    monkeypatch.setattr(probe, "call", faulty)
    listing(promises_nothing)
    with pytest.raises(vk.DeviceError, match="does not round as IEEE 754 does"):
        vk.Device()


HOST_TRAFFIC = """
    device = vk.Device(unified_memory=False, coherent_transfers={coherent})
    host = {make}
    array = vk.asarray(host, device=device)
    array.numpy(host)
    print("start")
    vk.copyto(array, host)
    device.synchronize()
    print("spy download")
    array.numpy(host)
"""


@pytest.mark.parametrize(
    "make", ["np.ones(100)", "np.ones(1 << 20)", "vk.pinned_empty(1 << 20, device=device)"]
)
def test_memory_that_is_not_coherent_is_flushed_and_invalidated(make, vulkan_calls):
    calls = vulkan_calls(HOST_TRAFFIC.format(coherent=False, make=make))
    upload, download = calls[: calls.index("download")], calls[calls.index("download") :]
    assert upload.index("flush") < upload.index("dispatch")
    assert upload.count("flush") >= upload.count("dispatch")
    assert download[-1] == "invalidate" and "dispatch" in download


def test_coherent_memory_is_left_alone(vulkan_calls):
    calls = vulkan_calls(HOST_TRAFFIC.format(coherent=True, make="np.ones(1 << 20)"))
    assert "dispatch" in calls and not {"flush", "invalidate"} & set(calls)
