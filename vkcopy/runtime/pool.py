"""A pool that carves arrays out of few Vulkan allocations, and stays near its peak use.

Arrays cannot move, so one small survivor pins a whole slab. Each tier of sizes therefore has
slabs of its own, and a large array has a slab to itself. Empty slabs go back to the driver when
the pool would otherwise outgrow twice its peak.

A freed block first waits among the spares of its size, from which the next array of that size
takes it with no lock and no search. Spares merge back into gaps only when the pool would grow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from vkcopy.core.arithmetic import round_up
from vkcopy.runtime.gaps import Gaps
from vkcopy.runtime.storage import GRAIN, LOCK, Block, Lease, Slab, Storage, new_token, unpooled

if TYPE_CHECKING:
    from vkcopy.runtime.context import Context

SLAB_GRAIN = 2 << 20  # a GPU's large page, and what CUDA can map
# The largest array of each tier that shares slabs, and the least slab of that tier.
TIERS = ((64 << 10, 2 << 20), (1 << 20, 8 << 20), (8 << 20, 32 << 20))
LARGEST_SHARED_SLAB = 64 << 20
CACHE_BYTES = 96 << 20  # what the pool may hold beyond twice its peak


def block_size(nbytes: int) -> int:
    """Sizes come in steps of at most 1/16, so that a growing array finds spares."""
    step = 1 << nbytes.bit_length() >> 5
    step = GRAIN if step < GRAIN else step if step < SLAB_GRAIN else SLAB_GRAIN
    return nbytes + -nbytes % step or GRAIN


def _least_served(size: int) -> int:
    """The bound is on what arrays asked for, which a block's size overstates."""
    return size - min(size // 16, SLAB_GRAIN)


class Pool:
    """`new_slab` asks the driver. `wait` drains the queue, which must precede freeing a slab."""

    context: Context

    def __init__(
        self,
        new_slab: Callable[[int], Slab],
        wait: Callable[[], None],
        limit: int,
        on_host: bool = False,
        coherent: bool = True,
    ) -> None:
        self.limit = limit
        self.on_host = on_host
        self.coherent = coherent
        self._new_slab = new_slab
        self._wait = wait
        # Called before the pool grows. It frees what others have let go, and says if it did.
        self.reclaim: Callable[[], bool] = bool
        self._editing = False
        self._peak_bytes = 0
        self.clear()

    def clear(self) -> None:
        """Forgets all memory, which then lasts only as long as something else holds it."""
        self.slabs: dict[Slab, int] = {}  # with the tier of each
        self._doomed: list[Slab] = []  # empty, but queued work may still use them
        self._gaps = [Gaps() for _ in range(len(TIERS) + 1)]
        self._lent: dict[Block, int] = {}  # spares included, each with the least that it serves
        self._lent_bytes = self._needed_bytes = 0
        self._spares: defaultdict[int, list[Lease]] = defaultdict(list)

    def allocate(self, nbytes: int, size: int = 0) -> Storage:
        """`size` is `block_size(nbytes)`, for a caller that knows it."""
        if nbytes > self.limit:
            raise MemoryError(
                f"cannot allocate {nbytes:,} bytes: the device's limit is {self.limit:,} an array"
            )
        size = size or block_size(nbytes)
        spares = self._spares[size]
        try:
            block = spares.pop().block
        except IndexError:
            block = self._new_block(size)
        token = new_token()
        lease = Lease(token, spares.append)  # runs no Python, so it is safe wherever memory dies
        lease.block, lease.marks, block.lease = block, None, lease
        return Storage(self, lease, token, nbytes)

    def find(self, host_address: int, nbytes: int, holder: object) -> Storage | None:
        """These bytes of the host as the device sees them, if they lie in this pool."""
        for slab in list(self.slabs):
            if 0 <= (offset := host_address - slab.host_address) < slab.size:
                return unpooled(self, Block(slab, slab.address + offset, nbytes), holder, nbytes)
        return None

    def statistics(self) -> tuple[int, int]:
        """The bytes in use and the bytes reserved."""
        self._edit(self._merge_spares)
        return self._lent_bytes, self._reserved_bytes()

    def trim(self, reserve: float = 0) -> None:
        """Frees empty slabs, largest first, until the pool holds at most `reserve` bytes."""

        def take_out() -> None:
            self._merge_spares()
            excess = self._reserved_bytes() - reserve
            empty = [slab for gaps in self._gaps for slab in gaps.empty_slabs()]
            for slab in sorted(empty, key=lambda slab: -slab.size):
                if excess > 0:
                    self._doomed.append(slab)
                    self._gaps[self.slabs.pop(slab)].forget(slab)
                    excess -= slab.size

        before = len(self._doomed)
        self._edit(take_out)
        if (freed := self._doomed[:]) and (len(freed) != before or not reserve):
            self._wait()
            for slab in freed:
                slab.let_go()
                with suppress(ValueError):  # a signal handler got there first
                    self._doomed.remove(slab)

    def _reserved_bytes(self) -> int:
        return sum([slab.size for slab in list(self.slabs)])

    def _edit(self, change: Callable[[], Block | None]) -> Block | None:
        """Changes the gaps, unless a signal handler or a finalizer has cut into a change."""
        with LOCK:
            if self._editing:
                return None
            try:
                self._editing = True
                return change()
            finally:
                self._editing = False

    def _new_block(self, size: int) -> Block:
        size = min(size, round_up(self.limit, GRAIN))
        tier = sum([size > largest for largest, _ in TIERS])
        from_gaps = partial(self._from_gaps, size, tier)
        block = self._edit(from_gaps) or (self.reclaim() and self._edit(from_gaps))
        return block or self._from_driver(size, tier)

    def _from_gaps(self, size: int, tier: int) -> Block | None:
        alone = tier == len(TIERS)
        largest = size + size // 4 if alone else inf
        block = self._gaps[tier].take(size, largest, alone)
        if not block:
            self._merge_spares()
            block = self._gaps[tier].take(size, largest, alone)
        if not block and self._reserved_bytes() > 2 * self._peak_bytes + CACHE_BYTES // 2:
            # Sooner than grow further, mix the tiers. A loop then finds few spares, and is slow.
            others = (gaps.take(size, inf, False) for gaps in self._gaps[:-1])
            block = next(filter(None, others), None)
        return block and self._lend(block, size)

    def _from_driver(self, size: int, tier: int) -> Block:
        self._peak_bytes = max(self._peak_bytes, self._needed_bytes + _least_served(size))
        roomy = round_up(size, SLAB_GRAIN)
        if tier < len(TIERS):  # slabs grow with their tier, as a driver allows only so many
            held = sum(slab.size for slab, own in list(self.slabs.items()) if own == tier)
            roomy = min(max(TIERS[tier][1], round_up(held // 4, SLAB_GRAIN)), LARGEST_SHARED_SLAB)
        roomy = max(min(roomy, self.limit), size)
        self.trim(2 * self._peak_bytes + CACHE_BYTES - roomy)
        try:
            slab = self._new_slab(roomy)
        except MemoryError:
            self._wait()  # finished work lets go of staging and tables
            self.trim()
            slab = self._new_slab(min(roomy, round_up(size, SLAB_GRAIN)))
        with LOCK:
            self.slabs[slab] = tier

            def split() -> Block:
                if slab.size > size:
                    self._gaps[tier].give(slab.address + size, slab.size - size, slab)
                return Block(slab, slab.address, size)

            block = self._edit(split) if tier < len(TIERS) else None
            return self._lend(block or Block(slab, slab.address, slab.size), size)

    def _lend(self, block: Block, size: int) -> Block:
        self._lent[block] = _least_served(size)
        self._needed_bytes += self._lent[block]
        self._lent_bytes += block.size
        return block

    def _merge_spares(self) -> None:
        for spares in list(filter(None, self._spares.values())):
            while spares:
                try:
                    block = spares.pop().block
                except IndexError:  # another thread took it
                    break
                if block.slab in self.slabs:  # or the pool was cleared since
                    self._needed_bytes -= self._lent.pop(block)
                    self._lent_bytes -= block.size
                    block.lease = None
                    self._gaps[self.slabs[block.slab]].give(block.address, block.size, block.slab)
