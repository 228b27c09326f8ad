"""A pool that carves arrays out of a few large Vulkan allocations, best fit first."""

from __future__ import annotations

import threading
import weakref
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from vkcopy.runtime import kp

GRAIN = 256
LARGE_GRAIN = 2 << 20

T = TypeVar("T")


class Slab:
    """One Vulkan allocation. `mapped` is its bytes, where the host can reach them."""

    def __init__(self, tensor: kp.Tensor, size: int, on_host: bool) -> None:
        self.tensor = tensor
        self.size = size
        self.address = tensor.device_address()
        self.mapped = tensor.data().view(np.uint8) if on_host else None
        self.host_address = 0 if self.mapped is None else self.mapped.ctypes.data


class Block:
    """Memory that returns to its pool when the last reference goes."""

    __slots__ = ("__weakref__", "address", "nbytes", "slab_address")

    def __init__(self, address: int, nbytes: int, slab_address: int) -> None:
        self.address = address
        self.nbytes = nbytes
        self.slab_address = slab_address


class Pool:
    """Arrays up to `slab_bytes` share slabs, and a larger one has a slab to itself.

    `wait` must drain the device's queue: a slab goes back to the driver only when that is idle.
    """

    def __init__(
        self, new_slab: Callable[[int], Slab], wait: Callable[[], None], slab_bytes: int, limit: int
    ) -> None:
        self.slabs: dict[int, Slab] = {}
        self.used_bytes = 0
        self._new_slab = new_slab
        self._wait = wait
        self._slab_bytes = min(slab_bytes, limit)
        self._limit = limit
        self._lock = threading.RLock()
        self._editing = False
        self._gaps_by_size: list[tuple[int, int, int]] = []  # size, address, slab's address
        self._gaps_by_address: list[tuple[int, int, int]] = []  # address, size, slab's address
        self._live: dict[weakref.ref, tuple[int, int, int]] = {}
        # A block can die in any thread, even inside `allocate`, so it only leaves a note here.
        self._dead: deque[weakref.ref] = deque()

    def allocate(self, nbytes: int) -> Block:
        if nbytes > self._limit:
            raise MemoryError(
                f"cannot allocate {nbytes:,} bytes: the device's limit is {self._limit:,} an array"
            )
        size = -(-max(nbytes, 1) // GRAIN) * GRAIN
        with self._lock:
            address, size, slab_address = self._edit(self._take_gap, size) or self._add_slab(size)
            block = Block(address, nbytes, slab_address)
            self._live[weakref.ref(block, self._dead.append)] = (address, size, slab_address)
            self.used_bytes += size
            return block

    def mapped(self, block: Block) -> np.ndarray:
        """The block's bytes. They stay mapped while the result lives."""
        slab = self.slabs[block.slab_address]
        assert slab.mapped is not None
        start = block.address - slab.address
        return slab.mapped[start : start + block.nbytes]

    def device_address(self, host_address: int) -> int | None:
        """Where the device sees a host address, if that lies in this pool."""
        for slab in list(self.slabs.values()):
            if 0 <= host_address - slab.host_address < slab.size:
                return slab.address + host_address - slab.host_address
        return None

    def statistics(self) -> tuple[int, int]:
        """The bytes in use and the bytes reserved."""
        with self._lock:
            self._edit(lambda _: None, 0)
            return self.used_bytes, sum(slab.size for slab in list(self.slabs.values()))

    def trim(self) -> None:
        """Frees the empty slabs."""
        with self._lock:
            self._edit(self._trim, 0)

    def close(self) -> None:
        with self._lock:
            self._gaps_by_size, self._gaps_by_address, self._live = [], [], {}
            self._dead.clear()
            self.slabs, self.used_bytes = {}, 0

    def _edit(self, change: Callable[[int], T], nbytes: int) -> T | None:
        """Takes back dead blocks and changes the gaps, unless a signal handler cut into that."""
        if self._editing:
            return None
        try:
            self._editing = True
            self._collect()
            return change(nbytes)
        finally:
            self._editing = False

    def _take_gap(self, size: int) -> tuple[int, int, int]:
        gap_size, address, slab_address = self._best_gap(size) or self._grow(size)
        self._remove_gap(address, gap_size, slab_address)
        if gap_size > self._slab_bytes:
            size = gap_size  # a small array must not pin a large slab
        elif gap_size > size:
            self._insert_gap(address + size, gap_size - size, slab_address)
        return address, size, slab_address

    def _add_slab(self, size: int) -> tuple[int, int, int]:
        slab = self._new_slab(size)
        self.slabs[slab.address] = slab
        return slab.address, size, slab.address

    def _trim(self, keep_bytes: int) -> None:
        """Frees empty slabs, largest first, until they hold at most `keep_bytes`."""
        empty = [gap for gap in self._gaps_by_size if gap[0] == self.slabs[gap[2]].size]
        excess = sum(size for size, _, _ in empty) - keep_bytes
        if excess > 0:
            self._wait()
        while excess > 0:
            size, address, _ = empty.pop()
            self._remove_gap(address, size, address)
            del self.slabs[address]
            excess -= size

    def _best_gap(self, size: int) -> tuple[int, int, int] | None:
        gaps = self._gaps_by_size
        position = bisect_left(gaps, (size,))
        if position < len(gaps) and gaps[position][0] <= max(self._slab_bytes, size + size // 4):
            return gaps[position]
        return None

    def _grow(self, size: int) -> tuple[int, int, int]:
        # The cache may match what is in use, so the pool stays within twice its peak.
        self._trim(max(self.used_bytes + size, 2 * self._slab_bytes))
        roomy = self._slab_bytes if 2 * size <= self._slab_bytes else size + -size % LARGE_GRAIN
        try:
            address, size, _ = self._add_slab(min(roomy, self._limit))
        except MemoryError:
            self._wait()
            self._collect()
            self._trim(0)
            address, size, _ = self._add_slab(size)
        self._insert_gap(address, size, address)
        return size, address, address

    def _collect(self) -> None:
        gaps = self._gaps_by_address
        while self._dead:
            address, size, slab_address = self._live.pop(self._dead.popleft())
            self.used_bytes -= size
            position = bisect_left(gaps, (address,))
            for start, length, owner in gaps[max(position - 1, 0) : position + 1]:
                if owner == slab_address and (start + length == address or start == address + size):
                    self._remove_gap(start, length, owner)
                    address, size = min(address, start), size + length
            self._insert_gap(address, size, slab_address)

    # Each of these changes both lists with no call in between, so Ctrl-C cannot part them.

    def _insert_gap(self, address: int, size: int, slab_address: int) -> None:
        i = bisect_left(self._gaps_by_size, (size, address))
        j = bisect_left(self._gaps_by_address, (address,))
        self._gaps_by_size[i:i] = [(size, address, slab_address)]
        self._gaps_by_address[j:j] = [(address, size, slab_address)]

    def _remove_gap(self, address: int, size: int, slab_address: int) -> None:
        i = bisect_left(self._gaps_by_size, (size, address, slab_address))
        j = bisect_left(self._gaps_by_address, (address,))
        del self._gaps_by_size[i], self._gaps_by_address[j]
