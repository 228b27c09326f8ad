"""One device's side of the sharing: which CUDA device it is, and what it has lent."""

from __future__ import annotations

import weakref
from typing import Any

from vkcopy.engine.view import View
from vkcopy.errors import DeviceError
from vkcopy.interop.cuda import driver
from vkcopy.runtime.context import Context
from vkcopy.runtime.hazards import Range
from vkcopy.runtime.storage import Kind, Storage

bridges: weakref.WeakSet[Bridge] = weakref.WeakSet()


class Loan:
    """The handover of a storage that CUDA may be using. It keeps the memory from the pool.

    It lasts until the last CUDA tensor is gone and its kernels have been waited for.
    """

    def __init__(self, bridge: Bridge, storage: Storage) -> None:
        self.bridge = bridge
        self.token: object = storage.token
        self.start = bridge.pointer(storage, storage.address)
        self.nbytes = storage.nbytes
        self.borrowers: weakref.WeakSet[Any] = weakref.WeakSet()

    def __bool__(self) -> bool:
        return self.token is not None

    def before(self) -> None:
        self.bridge.synchronize()

    def after(self, written: Range | None) -> None:
        pass


class Bridge:
    def __init__(self, context: Context) -> None:
        name, uuid = context.info.name, context.capabilities.device_uuid
        if uuid not in driver.uuids():
            raise DeviceError(f"{name} is not one of the GPUs that CUDA sees")
        if not context.limits.external_memory:
            raise DeviceError(f"{name} cannot share memory: it lacks VK_KHR_external_memory_fd")
        self.context = context
        self.ordinal = driver.uuids().index(uuid)
        self.loans: set[Loan] = set()
        context.memory.arrays.reclaim = self.reclaim
        bridges.add(self)

    def pointer(self, storage: Storage, address: int) -> int:
        """Where CUDA sees an address. Mapping takes a millisecond or two, once for each slab."""
        slab = storage.slab
        self.context.queue.check_usable()
        if slab.kind is Kind.IMPORTED or not (
            slab.kind is Kind.SHARED or self.context.limits.may_meet_cuda
        ):
            raise DeviceError("CUDA cannot map this array's memory; copy it to a shared array")
        slab.cuda = slab.cuda or driver.Mapping(self.ordinal, slab)
        return slab.cuda.address + address - slab.address

    def synchronize(self) -> None:
        """Waits for CUDA, and ends the loans whose tensors were gone by then."""
        returned = self._returned()
        driver.synchronize(self.ordinal)
        for loan in returned:
            if not loan.borrowers:
                self.loans.discard(loan)
                loan.token = None

    def reclaim(self) -> bool:
        if returned := bool(self._returned()):
            self.synchronize()
        return returned

    def move(self, view: View, target: Context) -> View | None:
        """A copy for another `Device`, made without the host if that is the same GPU."""
        origin, (low, high) = view._context, view._span
        same_gpu = origin.capabilities.device_uuid == target.capabilities.device_uuid
        mappable = origin.limits.may_meet_cuda and target.limits.may_meet_cuda
        if not same_gpu or not mappable or view._storage.slab.kind is Kind.IMPORTED or low == high:
            return None
        storage = target.memory.arrays.allocate(high - low)
        for context in (origin, target):
            context.queue.wait()
        origin.faults.raise_marked([(view._storage.lease, view._span)])
        dst = bridge_of(target).pointer(storage, storage.address)
        src = bridge_of(origin).pointer(view._storage, low)
        self.synchronize()
        with driver.on_gpu(self.ordinal):
            driver.copy_rows(dst, 0, src, 0, high - low, 1)
        self.synchronize()
        return View(storage, storage.address - view._layout.low, view._layout)

    def _returned(self) -> list[Loan]:
        return [loan for loan in list(self.loans) if not loan.borrowers]


def bridge_of(context: Context) -> Bridge:
    context.cuda = context.cuda or Bridge(context)
    return context.cuda
