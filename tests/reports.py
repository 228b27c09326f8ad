"""What drivers report of their GPUs, in the form of kompute/src/report.hpp."""

from vkcopy.runtime.capabilities import ieee_controls
from vkcopy.runtime.memory_types import CACHED, COHERENT, LOCAL, VISIBLE

MIB, GIB = 1 << 20, 1 << 30
OTHER, INTEGRATED, DISCRETE, VIRTUAL, CPU = range(5)  # VkPhysicalDeviceType
ONLY_32_BITS, ALL_WIDTHS, NO_WIDTH = range(3)  # VkShaderFloatControlsIndependence
HOST = VISIBLE | COHERENT
LAZY, PROTECTED, AMD_UNCACHED = 0x10, 0x20, 0xC0
SHARED_LAYOUT = [f"workgroupMemoryExplicitLayout{n}" for n in ("", "8BitAccess", "16BitAccess")]


def without(report, *features):
    return report | {"features": [each for each in report["features"] if each not in features]}


def memory(heaps, *types):
    """Each type is its flags and the number of its heap."""
    return {"memory_types": [(flags, heap, heaps[heap]) for flags, heap in types]}


def _radv_memory(heaps, local, host, window):
    ordinary = [(LOCAL, local), (HOST, host), (LOCAL | HOST, window), (HOST | CACHED, host)]
    uncached = [(flags | AMD_UNCACHED, heap) for flags, heap in ordinary]
    return memory(heaps, *[ordinary[n] for n in (0, 0, 1, 2, 2, 3, 3)], *uncached)


# These four were read from Mesa 25.0.7's drivers, and tests/drivers compares their memory types.
RADEON = {
    "name": "Radeon RX 6800",
    "vendor": 0x1002,
    "type": DISCRETE,
    "api_version": 1 << 22 | 4 << 12,
    "driver": "",
    "device_uuid": bytes(16),
    "driver_uuid": bytes(16),
    "extensions": ["VK_KHR_external_memory_fd", "VK_KHR_workgroup_memory_explicit_layout"],
    "features": [
        *["bufferDeviceAddress", "scalarBlockLayout", "sparseBinding", *SHARED_LAYOUT],
        *["shaderFloat16", "shaderFloat64", "shaderInt8", "shaderInt16", "shaderInt64"],
        *["storageBuffer8BitAccess", "storageBuffer16BitAccess"],
    ],
    "queue_families": [7, 6, 8],
    "maxComputeSharedMemorySize": 65536,
    "maxComputeWorkGroupInvocations": 1024,
    "maxComputeWorkGroupCount": (2**32 - 1, 65535, 65535),
    "maxComputeWorkGroupSize": (1024, 1024, 1024),
    "maxPushConstantsSize": 256,
    "maxMemoryAllocationCount": 2**32 - 1,
    "sparseAddressSpaceSize": 4 * GIB - 4,
    "maxMemoryAllocationSize": 4 * GIB - 4,
    "maxBufferSize": 4 * GIB - 4,
    **dict.fromkeys(ieee_controls(16) + ieee_controls(32) + ieee_controls(64), 1),
    "denormBehaviorIndependence": ONLY_32_BITS,
    "roundingModeIndependence": ONLY_32_BITS,
    "external_memory": 6,
    **_radv_memory([16128 * MIB, 16746784768, 256 * MIB], local=0, host=1, window=2),
}
RENOIR = RADEON | {
    "name": "Renoir",
    "type": INTEGRATED,
    **_radv_memory([1454022656, 2908053504], local=1, host=0, window=1),
}
_INTEL = RADEON | {
    "vendor": 0x8086,
    "queue_families": [31],
    "maxComputeWorkGroupCount": (65535, 65535, 65535),
    "sparseAddressSpaceSize": 16380 * GIB,
    "maxBufferSize": 4 * GIB,
    "denormBehaviorIndependence": ALL_WIDTHS,
    "roundingModeIndependence": NO_WIDTH,
}
_ARC_TYPES = [(LOCAL, 0), (HOST | CACHED, 1), (LOCAL | HOST, 0)]
ARC = without(_INTEL, "shaderFloat64") | {
    "name": "Arc A770",
    "maxMemoryAllocationSize": 8 * GIB,
    **memory([8 * GIB, 4 * GIB], *_ARC_TYPES, (LOCAL | PROTECTED, 0), *_ARC_TYPES),
}
_METEOR_TYPES = [(LOCAL | HOST, 0), (LOCAL | VISIBLE | CACHED, 0)]
METEOR_LAKE = _INTEL | {
    "name": "Meteor Lake",
    "type": INTEGRATED,
    "maxMemoryAllocationSize": 4 * GIB,
    **memory([4 * GIB], *_METEOR_TYPES, (LOCAL | PROTECTED, 0), *_METEOR_TYPES),
}

# The rest are made up, from a Radeon's limits and the kinds of memory that each name stands for.
WINDOW_FIRST = RADEON | {
    "name": "a card whose first local heap is the host's window",
    **memory([256 * MIB, 16 * GIB, 8 * GIB], (LOCAL, 0), (HOST, 1), (LOCAL, 2), (HOST | CACHED, 1)),
}
NO_LOCAL_MEMORY = RADEON | {
    "name": "a device with no local memory",
    "type": VIRTUAL,
    **memory([2 * GIB], (HOST, 0)),
}
# The heaps are those that vulkaninfo lists for an RTX 2070 Super. The first type has no flags.
NVIDIA = RADEON | {
    "name": "NVIDIA",
    "vendor": 0x10DE,
    "queue_families": [15, 12, 14],
    "sparseAddressSpaceSize": 1 << 40,
    "maxBufferSize": 1 << 40,
    **memory(
        [8 * GIB, 25235137536, 246 * MIB],
        *[(0, 1), (LOCAL, 0), (HOST, 1), (HOST | CACHED, 1), (LOCAL | HOST, 2)],
    ),
}
# The flags are those that MoltenVK's source gives Metal's private, shared, managed and memoryless
# storage. Like its older versions, this one promises no rounding mode.
MOLTENVK = without(RADEON, "shaderFloat64", "sparseBinding", *SHARED_LAYOUT) | {
    "name": "MoltenVK",
    "type": INTEGRATED,
    "extensions": ["VK_KHR_portability_subset"],
    "external_memory": 0,
    **{f"shaderRoundingModeRTEFloat{width}": 0 for width in (16, 32, 64)},
    **memory(
        [16 * GIB],
        *[(LOCAL, 0), (HOST | CACHED, 0), (LOCAL | VISIBLE | CACHED, 0), (LOCAL | LAZY, 0)],
    ),
}
