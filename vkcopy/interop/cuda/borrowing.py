"""Makes a CUDA tensor an operand.

Vulkan cannot import memory from the allocators of CUDA's libraries. So unless we lent the
tensor's memory, it gets a mirror in ours, which CUDA copies to and from.
"""

from __future__ import annotations

from itertools import product
from math import prod
from typing import Any

from vkcopy.core.layout import Layout
from vkcopy.device import devices, resolve
from vkcopy.engine.operands import layout_of
from vkcopy.engine.view import View
from vkcopy.errors import DeviceError
from vkcopy.interop import dlpack
from vkcopy.interop.cuda import driver
from vkcopy.interop.cuda.bridge import Bridge, bridge_of, bridges
from vkcopy.planner.axes import Axis, simplified
from vkcopy.runtime import recording
from vkcopy.runtime.hazards import Range
from vkcopy.runtime.storage import Storage

_MOST_PITCHED_COPIES = 1024
_LARGEST_PITCH = (1 << 31) - 1


class Borrowed:
    def __init__(self, tensor: Any) -> None:
        self.ordinal = tensor.__dlpack_device__()[1]
        # It keeps the tensor's memory, which the host must never read, and so never print.
        self._held = dlpack.to_numpy(tensor, dlpack.LEGACY_STREAM)
        self.layout = layout_of(self._held)
        self.pointer = self._held.ctypes.data
        self.writable = self._held.flags.writeable

    def lent_view(self) -> View | None:
        """The array whose memory it is, if there is one on an open device."""
        low, high = self.pointer + self.layout.low, self.pointer + self.layout.high
        for bridge in list(bridges):
            for loan in list(bridge.loans) if not bridge.context.queue.failure else ():
                if loan.start <= low and high <= loan.start + loan.nbytes:
                    for borrower in loan.borrowers:
                        return self._view(borrower._array._storage, loan.start)
        return None

    def as_view(self, reads: bool, writes: bool) -> View:
        """With `writes`, each operation's result goes back to the tensor."""
        if (view := self.lent_view()) is not None:
            return view
        bridge = _bridge_for(self.ordinal)
        if active := recording.current():
            return self._recorded(bridge, active)
        mirror = Mirror(bridge, self, compact=True)
        if reads or mirror.has_gaps:
            mirror.copy_in()
        storage = mirror.storage()
        storage.handover = mirror if writes else None
        return View._public(
            storage, storage.address - mirror.layout.low, mirror.layout, self.writable or not writes
        )

    def _view(self, storage: Storage, start: int) -> View:
        """This tensor within a storage that holds CUDA's memory from `start` on."""
        return View._public(
            storage, storage.address + self.pointer - start, self.layout, self.writable
        )

    def _recorded(self, bridge: Bridge, active: recording.Recording) -> View:
        """A graph has one mirror for each tensor, which every replay fills and empties."""
        low, high = self.pointer + self.layout.low, self.pointer + self.layout.high
        for storage in active.mirrors:
            assert isinstance(storage.handover, Mirror)
            start = storage.handover.start
            if start <= low and high <= start + storage.nbytes:
                return self._view(storage, start)
            if start < high and low < start + storage.nbytes:
                raise ValueError(
                    "a recording cannot hold CUDA tensors that overlap in part; "
                    "make the whole tensor with Array.cuda, or use it before its parts"
                )
        mirror = Mirror(bridge, self, compact=False)
        mirror.refills = True
        storage = mirror.storage()
        storage.handover = mirror
        active.mirrors.append(storage)
        return self._view(storage, low)


class Mirror:
    """Our copy of a tensor. It holds all bytes of the tensor's span, or if that is mostly gaps
    and `compact` allows, the elements alone."""

    def __init__(self, bridge: Bridge, tensor: Borrowed, compact: bool) -> None:
        self.bridge = bridge
        self.tensor = tensor
        self.refills = False
        self.start = tensor.pointer + tensor.layout.low
        self._axes = _pitched_axes(tensor.layout) if compact else None
        self.layout = tensor.layout.compact if self._axes else tensor.layout
        span = self.layout.high - self.layout.low
        self.has_gaps = span > self.layout.nbytes
        self._storage = [bridge.context.memory.arrays.allocate(span)]
        self._pointer = bridge.pointer(self._storage[0], self._storage[0].address)
        self._storage[0].owner = bridge.context.owner()
        self._axes = self._axes or [Axis(span, 1, 1), Axis(1, 0, 0)]

    def storage(self) -> Storage:
        """Hands the storage on. It will hold this mirror, so this must not hold it."""
        return self._storage.pop()

    def before(self) -> None:
        if self.refills:
            self.copy_in()

    def after(self, written: Range | None) -> None:
        if written:
            self._copy(inwards=False)

    def copy_in(self) -> None:
        self.bridge.context.queue.wait()  # earlier work may still use this memory
        self._copy(inwards=True)

    def _copy(self, inwards: bool) -> None:
        assert self._axes
        run, rows, *outer = self._axes
        self.bridge.synchronize()
        with driver.on_gpu(self.bridge.ordinal):
            for index in product(*[range(axis.extent) for axis in outer]) if run.extent else ():
                ours = self._pointer + sum(i * axis.dst for i, axis in zip(index, outer)), rows.dst
                theirs = self.start + sum(i * axis.src for i, axis in zip(index, outer)), rows.src
                dst, src = (ours, theirs) if inwards else (theirs, ours)
                driver.copy_rows(*dst, *src, run.extent * run.dst, rows.extent)
        self.bridge.synchronize()


def _pitched_axes(layout: Layout) -> list[Axis] | None:
    """A run, rows and outer axes, if a few of CUDA's 2-D copies do better than one of the span."""
    if layout.low or layout.high <= 2 * layout.nbytes or not layout.nested or not layout.size:
        return None
    axes = list(simplified(layout.compact, layout).axes)
    if axes[0].src != layout.itemsize:
        axes.insert(0, Axis(1, layout.itemsize, layout.itemsize))
    few = prod(axis.extent for axis in axes[2:]) <= _MOST_PITCHED_COPIES
    return axes if few and axes[1].src <= _LARGEST_PITCH else None


def _bridge_for(ordinal: int) -> Bridge:
    """That of the default device if it is this GPU, else that of the GPU's shared device."""
    uuid, context = driver.uuids()[ordinal], resolve(None)._context
    if context.capabilities.device_uuid == uuid:
        return bridge_of(context)
    for info in devices():
        if info._capabilities and info._capabilities.device_uuid == uuid:
            return bridge_of(resolve(info.index)._context)
    raise DeviceError(f"CUDA's device {ordinal} is not a GPU that Vulkan can use")
