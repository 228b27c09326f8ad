"""A device's memory: its pools, and the slabs that they get from the driver."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from vkcopy.core.arithmetic import round_up
from vkcopy.errors import DeviceError, DriverError, DriverExhausted
from vkcopy.runtime.pool import SLAB_GRAIN, Pool
from vkcopy.runtime.storage import Block, Kind, Slab, Storage, new_token, unpooled

if TYPE_CHECKING:
    from vkcopy.runtime.context import Context

SPARSE_PART_BYTES = 1 << 30  # every device can allocate this much at once
# On an H100 a transpose of gigabytes runs at half speed in exportable memory, unless that is bound
# sparsely. Binding takes time, so smaller slabs go without.
SPARSE_FROM_BYTES = 256 << 20


class Memory:
    def __init__(self, context: Context) -> None:
        self._context = context
        limits, types = context.limits, context.capabilities.memory
        self._alone: set[Slab] = set()  # those of shared and imported arrays

        wait, largest = context.queue.wait, limits.allocation_bytes
        pinned = partial(self._slab, Kind.PINNED, mapped=True)
        self.arrays = Pool(self._array_slab, wait, max(largest, limits.sparse_bytes))
        self.transfers = Pool(
            partial(pinned, types.transfers), wait, largest, True, limits.coherent_transfers
        )
        self.signals = Pool(partial(pinned, types.signals), wait, largest, True)
        self.pools = self.arrays, self.transfers, self.signals
        for pool in self.pools:
            pool.context = context

    def slabs(self) -> list[Slab]:
        return [*self._alone, *[slab for pool in self.pools for slab in list(pool.slabs)]]

    def statistics(self) -> dict[str, int]:
        alone = sum(slab.size for slab in list(self._alone))
        (used, reserved), *pinned = [pool.statistics() for pool in self.pools]
        return {
            "used_bytes": used + alone,
            "reserved_bytes": reserved + alone,
            "pinned_used_bytes": sum(each[0] for each in pinned),
            "pinned_reserved_bytes": sum(each[1] for each in pinned),
            "allocations": sum(len(slab.parts) for slab in self.slabs()),
        }

    def allocate_alone(self, nbytes: int, fd: int | None = None) -> Storage:
        """An allocation that holds nothing else: a new one, or the import of a descriptor."""
        context = self._context
        if not context.limits.external_memory:
            raise DeviceError(
                f"{context.info.name} cannot share memory: it lacks VK_KHR_external_memory_fd"
            )
        if nbytes > context.limits.allocation_bytes:
            raise MemoryError(
                f"cannot share {nbytes:,} bytes: one descriptor holds at most "
                f"{context.limits.allocation_bytes:,}"
            )
        # Both sides must use one memory type, so there is no second choice.
        kind, types = Kind.SHARED if fd is None else Kind.IMPORTED, context.capabilities.memory
        size = nbytes  # an import must name the exact size
        if fd is None:
            size = min(round_up(max(nbytes, 1), SLAB_GRAIN), context.limits.allocation_bytes)
        slab = self._slab(kind, types.arrays[:1], size, context.limits.unified_memory, fd)
        self._alone.add(slab)
        token = new_token()
        weakref.finalize(token, self._free_alone, slab).atexit = False
        return unpooled(self.arrays, Block(slab, slab.address, slab.size), token, nbytes)

    def close(self) -> None:
        """Frees the arrays' memory now, although arrays may live on. Pinned memory stays mapped,
        and CUDA's mappings stay valid, for as long as their own users hold them."""
        for slab in self.slabs():
            slab.let_go()
        self._alone.clear()
        for pool in self.pools:
            pool.clear()

    def _free_alone(self, slab: Slab) -> None:
        self._alone.discard(slab)
        self._context.queue.after_queued_work(slab)

    def _array_slab(self, size: int) -> Slab:
        limits, types = self._context.limits, self._context.capabilities.memory.arrays
        gains = limits.may_meet_cuda and limits.sparse_bytes and size >= SPARSE_FROM_BYTES
        if gains or size > limits.allocation_bytes:
            return self._slab(Kind.SPARSE, types, size, False)
        return self._slab(Kind.POOLED, types, size, limits.unified_memory)

    def _slab(
        self, kind: Kind, types: Sequence[int], size: int, mapped: bool, fd: int | None = None
    ) -> Slab:
        context = self._context
        gpu, limits = context.open_gpu(), context.limits
        external = limits.external_memory and (
            kind in (Kind.SHARED, Kind.IMPORTED)
            or (kind is not Kind.PINNED and limits.may_meet_cuda)
        )
        step = min(SPARSE_PART_BYTES, limits.allocation_bytes) if kind is Kind.SPARSE else size
        parts = [min(step, size - start) for start in range(0, size, step)]
        try:
            if sum(len(slab.parts) for slab in self.slabs()) + len(parts) > limits.allocations:
                raise DriverExhausted(f"it allows {limits.allocations} allocations")
            known = context.capabilities.memory.types
            types = [each for each in types if known[each].heap_bytes >= step]
            if not types:  # Vulkan forbids even asking
                raise DriverExhausted("no heap is that large")
            buffer = gpu.buffer(size, external, kind is Kind.SPARSE)
            allowed = [each for each in types if buffer.allowed_types >> each & 1]
            for part in parts:
                nbytes = part if kind in (Kind.SPARSE, Kind.IMPORTED) else buffer.needed_bytes
                _allocate(partial(buffer.allocate, nbytes), allowed, fd)
            return Slab(buffer, kind, parts, mapped)
        except DriverError as error:
            if kind is Kind.IMPORTED:  # a wrong size is reported as a lack of memory
                raise DeviceError(f"cannot import {size:,} bytes: {error}") from None
            if not isinstance(error, DriverExhausted):
                raise DeviceError(f"{context.info.name}: {error}") from error
            message = f"out of memory on {context.info.name} for {size:,} bytes: {error}"
            raise MemoryError(message) from None


def _allocate(allocate: Callable[[int, int], None], types: Sequence[int], fd: int | None) -> None:
    """Takes the first memory type whose heap has room."""
    failure = DriverError("no memory type suits a storage buffer")
    for memory_type in types:
        copy = -1 if fd is None else os.dup(fd)  # an import that succeeds takes it
        try:
            allocate(memory_type, copy)
            return
        except DriverError as error:
            failure = error
            with suppress(OSError):  # NVIDIA's driver takes it after a failure too
                if fd is not None and os.path.sameopenfile(copy, fd):
                    os.close(copy)
    raise failure
