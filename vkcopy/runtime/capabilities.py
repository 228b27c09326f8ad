"""Judges a device by its report: whether it can serve, its limits, and what to enable. Pure."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vkcopy.core.limits import Limits
from vkcopy.runtime.memory_types import MemoryChoice, MemoryType, choose_memory

KINDS = ("discrete", "integrated", "virtual", "cpu", "other")  # in order of preference
_KIND_OF_TYPE = ("other", "integrated", "discrete", "virtual", "cpu")  # VkPhysicalDeviceType
_VULKAN_1_2 = 1 << 22 | 2 << 12
_COMPUTE, _SPARSE_BINDING = 2, 8  # VkQueueFlagBits
_DEDICATED_ONLY, _EXPORTABLE, _IMPORTABLE = 1, 2, 4  # VkExternalMemoryFeatureFlagBits
_NOT_INDEPENDENT = 2  # VkShaderFloatControlsIndependence: all float widths share one mode
_INTEL = 0x8086  # Vulkan does not report registers, and Intel's GPUs have 128 for an invocation
_NVIDIA = 0x10DE
_LARGEST_SUBMIT_BYTES = 8 << 30

_EXTERNAL_MEMORY = "VK_KHR_external_memory_fd"
_EXTENSIONS = (
    _EXTERNAL_MEMORY,
    "VK_KHR_workgroup_memory_explicit_layout",
    "VK_KHR_portability_subset",  # a device that has it demands it
)
_NARROW_STORAGE = {"storageBuffer8BitAccess", "storageBuffer16BitAccess"}
_NATIVE_TYPES = {
    "workgroupMemoryExplicitLayout",
    "workgroupMemoryExplicitLayout8BitAccess",
    "workgroupMemoryExplicitLayout16BitAccess",
    "shaderInt8",
    "shaderInt16",
    "shaderInt64",
    "shaderFloat16",
}


def ieee_controls(width: int) -> tuple[str, ...]:
    """The float controls under which arithmetic of this width gives the bits that we need."""
    names = ["shaderRoundingModeRTEFloat", "shaderSignedZeroInfNanPreserveFloat"]
    # Wider subnormals are handled in integers, but float16's are converted by the hardware.
    return tuple(f"{name}{width}" for name in names + ["shaderDenormPreserveFloat"] * (width == 16))


class Capabilities(NamedTuple):
    """What the runtime needs to know of a usable device."""

    limits: Limits
    memory: MemoryChoice
    queue_family: int
    extensions: tuple[str, ...]
    features: tuple[str, ...]
    float32_controls: tuple[str, ...]  # those of `ieee_controls` that it has
    max_group_counts: tuple[int, ...]
    max_group_shape: tuple[int, ...]
    device_uuid: bytes
    driver_uuid: bytes


@dataclass(frozen=True)
class DeviceInfo:
    """A Vulkan device, opened or not.

    Attributes:
        index: Its place in Vulkan's list.
        name: The name that its driver gives it.
        kind: "discrete", "integrated", "virtual", "cpu" or "other".
        driver: The driver's version.
        problem: Why vkcopy cannot use it, or None.
        memory_bytes: The memory that arrays can take.
    """

    index: int
    name: str
    kind: str
    driver: str
    problem: str | None
    memory_bytes: int = 0
    _capabilities: Capabilities | None = field(default=None, repr=False, compare=False)


def describe(index: int, report: dict[str, Any]) -> DeviceInfo:
    """`report` is what kompute/src/report.hpp gives."""
    name, kind = report["name"], _KIND_OF_TYPE[report["type"]]
    if report["api_version"] < _VULKAN_1_2:
        return DeviceInfo(index, name, kind, "", "it lacks Vulkan 1.2")
    families = [n for n, flags in enumerate(report["queue_families"]) if flags & _COMPUTE]
    if "bufferDeviceAddress" not in report["features"] or not families:
        lack = "bufferDeviceAddress" if families else "a compute queue"
        return DeviceInfo(index, name, kind, report["driver"], f"it lacks {lack}")

    types = [MemoryType(*each) for each in report["memory_types"]]
    memory = choose_memory(types, shares_host_memory=kind in ("integrated", "cpu"))
    capabilities = Capabilities(
        _limits(report, kind, memory, report["queue_families"][families[0]]),
        memory,
        families[0],
        tuple(each for each in _EXTENSIONS if each in report["extensions"]),
        tuple(report["features"]),
        tuple(filter(report.get, ieee_controls(32))),
        report["maxComputeWorkGroupCount"],
        report["maxComputeWorkGroupSize"],
        report["device_uuid"],
        report["driver_uuid"],
    )
    return DeviceInfo(index, name, kind, report["driver"], None, memory.array_bytes, capabilities)


def _limits(report: dict[str, Any], kind: str, memory: MemoryChoice, queue_flags: int) -> Limits:
    features = set(report["features"])
    # Where all widths share a rounding mode, ours can be declared only beside float32's.
    may_round = report["shaderRoundingModeRTEFloat32"] or (
        report["roundingModeIndependence"] != _NOT_INDEPENDENT
    )

    def has_ieee(width: int) -> bool:
        return may_round and all(map(report.get, ieee_controls(width)))

    one_allocation = min(report["maxMemoryAllocationSize"], memory.largest_heap_bytes)
    allocation_bytes = min(one_allocation, report["maxBufferSize"] or one_allocation)
    sparse_bytes = 0
    # Arrays in unified memory are mapped, and a sparse one has no single mapping.
    if "sparseBinding" in features and queue_flags & _SPARSE_BINDING and not memory.unified:
        room = report["maxBufferSize"], report["sparseAddressSpaceSize"], memory.array_bytes
        sparse_bytes = min(room) >> 21 << 21  # in whole large pages
    # A card's bandwidth grows with its memory, so this takes each a small fraction of a second.
    submit_bytes = min(memory.array_bytes // 8, _LARGEST_SUBMIT_BYTES) if kind == "discrete" else 0
    sharing = report["external_memory"] & (_DEDICATED_ONLY | _EXPORTABLE | _IMPORTABLE)
    return Limits(
        group_size=min(
            report["maxComputeWorkGroupInvocations"], report["maxComputeWorkGroupSize"][0]
        ),
        group_count=report["maxComputeWorkGroupCount"][0],
        shared_bytes=report["maxComputeSharedMemorySize"],
        push_bytes=report["maxPushConstantsSize"],
        allocations=report["maxMemoryAllocationCount"],
        allocation_bytes=allocation_bytes // 256 * 256,
        sparse_bytes=sparse_bytes,
        submit_bytes=max(submit_bytes, Limits.submit_bytes),
        unified_memory=memory.unified,
        coherent_transfers=memory.transfers_are_coherent,
        external_memory=_EXTERNAL_MEMORY in report["extensions"]
        and sharing == _EXPORTABLE | _IMPORTABLE,
        narrow_storage=features >= _NARROW_STORAGE,
        may_meet_cuda=report["vendor"] == _NVIDIA and not memory.unified,
        native_types=features >= _NATIVE_TYPES
        and has_ieee(16)
        and report["denormBehaviorIndependence"] != _NOT_INDEPENDENT,
        doubles="shaderFloat64" in features and has_ieee(64),
        many_registers=report["vendor"] != _INTEL,
    )
