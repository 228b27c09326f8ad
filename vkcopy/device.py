"""Devices: listing, opening and choosing them."""

import os
import threading
import weakref
from dataclasses import replace
from typing import Any, Self

from vkcopy.engine.probe import rounds_correctly
from vkcopy.errors import DeviceError
from vkcopy.runtime import discovery
from vkcopy.runtime.capabilities import DeviceInfo, ieee_controls
from vkcopy.runtime.context import Context
from vkcopy.runtime.recording import refuse_while_recording
from vkcopy.runtime.storage import new_token

DeviceName = int | str | DeviceInfo | None

_open: "weakref.WeakValueDictionary[int, Device]" = weakref.WeakValueDictionary()
_by_name: dict[DeviceName, "Device"] = {}
_by_index: dict[int, "Device"] = {}


class Device:
    """An open Vulkan device, with memory and a queue of its own. Threads may share it.

    As a context manager it closes on exit.

    Args:
        index_or_name: Its index, part of its name, or its `DeviceInfo`. The default is as for
            `default_device`.
        limits: For tests, lower values for the fields of `vkcopy.core.limits.Limits`.
    """

    __slots__ = ("__weakref__", "_context", "_token")

    def __init__(self, index_or_name: DeviceName = None, **limits: Any) -> None:
        if isinstance(index_or_name, DeviceInfo):
            index_or_name = index_or_name.index
        elif index_or_name is None:
            index_or_name = os.environ.get("VKCOPY_DEVICE") or None
        self._context = _open_best(index_or_name, limits, weakref.ref(self))
        self._token = new_token()
        weakref.finalize(self._token, self._context.close).atexit = False
        _open[id(self)] = self

    @property
    def name(self) -> str:
        return self._context.info.name

    @property
    def index(self) -> int:
        return self._context.info.index

    @property
    def max_array_bytes(self) -> int:
        """The size of the largest array that the device can allocate."""
        return self._context.memory.arrays.limit

    def synchronize(self) -> None:
        """Waits for the queued work, and raises the oldest fault in what this thread queued."""
        refuse_while_recording("a wait")
        context = self._context
        context.queue.wait()
        if context.faults.unreported:
            context.faults.raise_oldest(threading.get_ident())

    def memory_stats(self) -> dict[str, int]:
        """Bytes in live arrays and bytes held from the driver, on the device and pinned."""
        self._context.queue.check_usable()
        return self._context.memory.statistics()

    def empty_cache(self) -> None:
        """Returns unused memory to the driver."""
        self._context.empty_cache()

    def close(self) -> None:
        """Finishes the queued work and frees the device's arrays.

        Pinned arrays and CUDA tensors stay valid. Then it raises the oldest fault that nothing
        has raised yet.
        """
        _open.pop(id(self), None)
        faults = self._context.faults
        self._context.close()
        try:
            faults.raise_oldest(None)
        finally:
            faults.unreported.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<vkcopy.Device {self.index}: {self.name}>"

    def __reduce__(self) -> tuple:
        return resolve, (self.index,)


DeviceLike = Device | DeviceName


def _open_best(wanted: int | str | None, limits: dict[str, Any], owner: Any) -> Context:
    gpu, passed_over = discovery.start_vulkan(), False
    problems: list[str] = []
    for info in discovery.candidates(discovery.list_devices(gpu), wanted):
        problem = info.problem
        if info._capabilities:
            try:
                context = Context(gpu, info, replace(info._capabilities.limits, **limits), owner)
                promised = context.capabilities.float32_controls == ieee_controls(32)
                if promised or rounds_correctly(context):
                    if passed_over and info.kind == "cpu":
                        discovery.warn_of_fallback("; ".join(problems), info.name)
                    return context
                context.close()
                problem = "its float32 arithmetic does not round as IEEE 754 does"
            except DeviceError as error:
                problem = str(error)
            gpu = discovery.start_vulkan()  # an instance opens one device
        problems.append(f"cannot use {info.name}: {problem}")
        passed_over = passed_over or info.kind != "cpu"
    raise DeviceError("; ".join(problems))


def devices() -> list[DeviceInfo]:
    """Describes every Vulkan device, usable or not, without opening any."""
    return discovery.list_devices(discovery.start_vulkan())


def default_device() -> Device:
    """The device that `VKCOPY_DEVICE` names, else a discrete GPU, an integrated one or a CPU."""
    return resolve(None)


def synchronize() -> None:
    """Waits for every open device, as `Device.synchronize` does."""
    for reference in _open.valuerefs():
        if device := reference():
            try:
                device.synchronize()
            except DeviceError:
                if id(device) in _open:  # or another thread has just closed it
                    raise


def resolve(device: DeviceLike) -> Device:
    """The device for a `device=` argument. All names of one GPU share one `Device`."""
    if isinstance(device, Device):
        return device
    known = _by_name.get(device)
    if known and not known._context.queue.failure:
        return known
    discovery.refuse_if_forked()
    if known and id(known) in _open:
        return known  # it is lost, and says so when it is used
    # Threads that get here together each open one, and all but the first close theirs again.
    opened = Device(device)
    while id(first := _by_index.setdefault(opened.index, opened)) not in _open:
        if _by_index.get(opened.index) is first:
            _by_index.pop(opened.index, None)
    if first is not opened:
        opened.close()
    _by_name[device] = first
    return first
