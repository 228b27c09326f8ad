"""Loads Kompute, lists the Vulkan devices, and chooses one."""

from __future__ import annotations

import operator
import os
import sys
import warnings
from functools import cache
from typing import TYPE_CHECKING

from vkcopy.errors import DeviceError, DriverError
from vkcopy.runtime.capabilities import KINDS, DeviceInfo, describe

if TYPE_CHECKING:
    from vkcopy.runtime import kp

FORKED = (
    "Vulkan was in use before this process was forked, and does not survive a fork. "
    "Start workers with the 'spawn' or 'forkserver' method."
)
# Without this extension and its flag, the loader hides MoltenVK.
_PORTABILITY, _ENUMERATE_PORTABILITY = "VK_KHR_portability_enumeration", 1

_started_in: int | None = None


def refuse_if_forked() -> None:
    if _started_in not in (None, os.getpid()):
        raise DeviceError(FORKED)


def start_vulkan() -> kp.Gpu:
    """An instance with no device yet."""
    global _started_in
    refuse_if_forked()
    try:
        from vkcopy.runtime import kp
    except ImportError as error:
        raise DeviceError(
            f"cannot load Kompute and the Vulkan loader ({error}). "
            "On Debian or Ubuntu: apt install libvulkan1"
        ) from error
    if _started_in is None and hasattr(os, "fork"):
        os.register_at_fork(after_in_child=kp.abandon)
    _started_in = os.getpid()
    try:
        if _loader_hides_portable_drivers():
            return kp.Gpu([_PORTABILITY], _ENUMERATE_PORTABILITY)
        return kp.Gpu([], 0)
    except DriverError as error:
        raise _no_driver(error) from error


@cache
def _loader_hides_portable_drivers() -> bool:
    from vkcopy.runtime import kp

    # Asking loads every driver once more, which slows the start, so only macOS does.
    return sys.platform == "darwin" and _PORTABILITY in kp.instance_extensions()


def _no_driver(cause: object) -> DeviceError:
    return DeviceError(
        f"no working Vulkan driver ({cause}). Install your GPU's driver; on Debian or Ubuntu, "
        "mesa-vulkan-drivers has AMD's, Intel's and one for the CPU."
    )


def list_devices(gpu: kp.Gpu) -> list[DeviceInfo]:
    try:
        return [describe(index, report) for index, report in enumerate(gpu.reports())]
    except DriverError as error:
        raise _no_driver(error) from error


def candidates(devices: list[DeviceInfo], wanted: int | str | None) -> list[DeviceInfo]:
    """The devices with this index or part of a name, or with None all of them, best first."""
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
    return sorted(matches, key=lambda each: KINDS.index(each.kind))


@cache  # so that it is said once
def warn_of_fallback(reasons: str, chosen: str) -> None:
    warnings.warn(f"vkcopy runs on the CPU ({chosen}): {reasons}", RuntimeWarning, stacklevel=2)
