"""Devices: listing, opening and choosing them."""

import os
import threading
import weakref
from dataclasses import replace
from typing import Any, Self

from vkcopy.engine.operands import refuse_while_recording
from vkcopy.runtime import discovery
from vkcopy.runtime.context import Context
from vkcopy.runtime.discovery import DeviceInfo

DeviceName = int | str | DeviceInfo | None

_open: "weakref.WeakValueDictionary[int, Device]" = weakref.WeakValueDictionary()
_shared: dict[DeviceName, "Device"] = {}
_lock = threading.RLock()


class Device(Context):
    """An open Vulkan device, chosen by index or by part of its name.

    Each `Device` has memory and a queue of its own, and threads may share it. As a context
    manager it closes on exit. `limits` overrides fields of `vkcopy.limits.Limits`, for tests.
    """

    def __init__(self, index_or_name: DeviceName = None, **limits: Any) -> None:
        if isinstance(index_or_name, DeviceInfo):
            index_or_name = index_or_name.index
        elif index_or_name is None:
            index_or_name = os.environ.get("VKCOPY_DEVICE") or None
        manager = discovery.start_vulkan()
        info = discovery.choose(discovery.list_devices(manager), index_or_name)
        super().__init__(manager, info, replace(info.limits, **limits))
        _open[id(self)] = self

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def index(self) -> int:
        return self.info.index

    @property
    def max_array_bytes(self) -> int:
        """The size of the largest array that the device can allocate."""
        return self.limits.allocation_bytes

    def synchronize(self) -> None:
        """Waits for the queued work, and raises any error that the GPU found in it."""
        refuse_while_recording("a wait")
        self.wait()

    def memory_stats(self) -> dict[str, int]:
        """Bytes in live arrays and bytes held from the driver, on the device and pinned."""
        self.stream.check_usable()
        used, reserved = self.pool.statistics()
        pinned_used, pinned_reserved = self.host_pool.statistics()
        return {
            "used_bytes": used,
            "reserved_bytes": reserved,
            "pinned_used_bytes": pinned_used,
            "pinned_reserved_bytes": pinned_reserved,
            "allocations": len(self.pool.slabs) + len(self.host_pool.slabs),
        }

    def empty_cache(self) -> None:
        """Returns unused memory to the driver."""
        self.stream.wait()
        self._spare_receipts.clear()
        self.pool.trim()
        self.host_pool.trim()

    def close(self) -> None:
        """Finishes the queued work and frees the device's arrays. Pinned arrays stay valid."""
        _open.pop(id(self), None)
        self.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<vkcopy.Device {self.index}: {self.name}>"

    def __reduce__(self) -> tuple:
        return resolve, (self.index,)


def devices() -> list[DeviceInfo]:
    """Describes every Vulkan device, usable or not, without opening any."""
    return discovery.list_devices(discovery.start_vulkan())


def default_device() -> Device:
    """The device that `VKCOPY_DEVICE` names, else a discrete GPU, an integrated one or a CPU."""
    return resolve(None)


def synchronize() -> None:
    """Waits for the queued work of every open device."""
    for reference in _open.valuerefs():
        if device := reference():
            device.synchronize()


def resolve(device: "Device | DeviceName") -> Device:
    """The device for a `device=` argument. All names of one GPU share one `Device`."""
    if isinstance(device, Device):
        return device
    if id(known := _shared.get(device)) not in _open:
        discovery.refuse_if_forked()
        with _lock:
            if id(known := _shared.get(device)) not in _open:
                opened = Device(device)
                twins = (each for each in _shared.values() if id(each) in _open)
                known = next((each for each in twins if each.index == opened.index), opened)
                if known is not opened:
                    opened.close()
                _shared[device] = known
    assert known is not None
    return known
