"""Loads Kompute, lists the Vulkan devices and judges whether each can serve."""

from __future__ import annotations

import operator
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from vkcopy.core.limits import Limits
from vkcopy.errors import DeviceError

if TYPE_CHECKING:
    from vkcopy.runtime import kp

FORKED = (
    "Vulkan was in use before this process was forked, and does not survive a fork. "
    "Start workers with the 'spawn' or 'forkserver' method."
)
REQUIRED = (
    "bufferDeviceAddress",
    "storageBuffer8BitAccess",
    "storageBuffer16BitAccess",
    "shaderRoundingModeRTEFloat32",
    "shaderSignedZeroInfNanPreserveFloat32",
)
_FOR_NATIVE_TYPES = (
    "workgroupMemoryExplicitLayout",
    "workgroupMemoryExplicitLayout8BitAccess",
    "workgroupMemoryExplicitLayout16BitAccess",
    "shaderInt8",
    "shaderInt16",
    "shaderInt64",
    "shaderFloat16",
    "shaderRoundingModeRTEFloat16",
    "shaderDenormPreserveFloat16",
    "shaderSignedZeroInfNanPreserveFloat16",
)
# In order of preference.
_KINDS = {
    "DiscreteGpu": "discrete",
    "IntegratedGpu": "integrated",
    "VirtualGpu": "virtual",
    "Cpu": "cpu",
    "Other": "other",
}
_VULKAN_1_2 = 1 << 22 | 2 << 12
_DEVICE_LOCAL, _HOST_CACHED = 0b1, 0b1110  # cached memory here is visible and coherent too
_DISCRETE_SUBMIT_BYTES = 8 << 30

_started_in: int | None = None


@dataclass(frozen=True)
class DeviceInfo:
    """A Vulkan device, opened or not. `problem` says why it is unusable, and is None otherwise."""

    index: int
    name: str
    kind: str
    driver: str
    problem: str | None
    memory_bytes: int = 0
    limits: Limits = field(default=Limits(), repr=False, compare=False)
    features: tuple[str, ...] = field(default=(), repr=False)
    max_group_counts: tuple[int, ...] = field(default=(), repr=False)
    max_group_shape: tuple[int, ...] = field(default=(), repr=False)


def refuse_if_forked() -> None:
    if _started_in not in (None, os.getpid()):
        raise DeviceError(FORKED)


def start_vulkan() -> kp.Manager:
    """A manager with an instance and no device yet."""
    global _started_in
    refuse_if_forked()
    try:
        from vkcopy.runtime import kp
    except ImportError as error:
        raise DeviceError(
            f"cannot load Kompute and the Vulkan loader ({error}). "
            "On Debian or Ubuntu: apt install libvulkan1"
        ) from error
    if _started_in is None:
        os.register_at_fork(after_in_child=kp.abandon)
        _started_in = os.getpid()
    try:
        return kp.Manager.without_device()
    except RuntimeError as error:
        raise _no_driver(error) from error


def _no_driver(cause: object) -> DeviceError:
    return DeviceError(
        f"no working Vulkan driver ({cause}). Install your GPU's driver; on Debian or Ubuntu, "
        "mesa-vulkan-drivers has AMD's, Intel's and one for the CPU."
    )


def list_devices(manager: kp.Manager) -> list[DeviceInfo]:
    try:
        return [describe(index, raw) for index, raw in enumerate(manager.list_devices())]
    except RuntimeError as error:
        raise _no_driver(error) from error


def describe(index: int, raw: dict[str, Any]) -> DeviceInfo:
    name, kind = raw["device_name"], _KINDS[raw["device_type"]]
    if raw["api_version"] < _VULKAN_1_2:
        return DeviceInfo(index, name, kind, "", "it lacks Vulkan 1.2")
    has = raw["features"] | raw["float_controls"]
    missing = [feature for feature in REQUIRED if not has[feature]]

    # Kompute takes the first memory type with the flags that it asks for.
    types = raw["memory_types"]
    memory = next(size for flags, size in types if flags & _DEVICE_LOCAL)
    cached = next((flags for flags, _ in types if flags & _HOST_CACHED == _HOST_CACHED), 0)
    limits = Limits(
        group_size=min(raw["max_work_group_invocations"], raw["max_work_group_size"][0]),
        group_count=raw["max_work_group_count"][0],
        shared_bytes=raw["max_shared_memory"],
        push_bytes=raw["max_push_constants"],
        allocations=raw["max_allocations"],
        allocation_bytes=min(raw["max_buffer"], memory) // 256 * 256,
        submit_bytes=_DISCRETE_SUBMIT_BYTES if kind == "discrete" else Limits.submit_bytes,
        unified_memory=kind != "discrete" and bool(cached & _DEVICE_LOCAL),
        narrow_storage=True,
        native_types=all(has[feature] for feature in _FOR_NATIVE_TYPES)
        and raw["denorm_independence"] != "None",
    )
    features = tuple(feature for feature, present in raw["features"].items() if present)
    problem = f"it lacks {', '.join(missing)}" if missing else None
    grid = raw["max_work_group_count"], raw["max_work_group_size"]
    return DeviceInfo(index, name, kind, raw["driver"], problem, memory, limits, features, *grid)


def choose(devices: list[DeviceInfo], wanted: int | str | None) -> DeviceInfo:
    """The best usable device with this index or part of a name; with None, the best of all."""
    if not devices:
        raise _no_driver("no device found")
    if wanted is None:
        matches = devices
    elif isinstance(wanted, str) and not wanted.isdecimal():
        matches = [each for each in devices if wanted.lower() in each.name.lower()]
    else:
        index = int(wanted) if isinstance(wanted, str) else operator.index(wanted)
        matches = [each for each in devices if each.index == index]
    if not matches:
        known = "; ".join(f"{each.index}: {each.name}" for each in devices)
        raise DeviceError(f"no Vulkan device matches {wanted!r}. The devices are {known}")
    usable = [each for each in matches if not each.problem]
    if not usable:
        raise DeviceError("; ".join(f"cannot use {each.name}: {each.problem}" for each in matches))
    return min(usable, key=lambda each: list(_KINDS.values()).index(each.kind))
