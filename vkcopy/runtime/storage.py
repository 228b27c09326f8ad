"""Memory, from the driver's allocations to what one array holds.

A `Slab` is one Vulkan buffer. A pool cuts it into `Block`s, and lends a block as a `Storage`,
which an array and all its views share. When the last of them goes, the block returns.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vkcopy.errors import CLOSED, DeviceError

if TYPE_CHECKING:
    from vkcopy.runtime import kp
    from vkcopy.runtime.faults import Marks
    from vkcopy.runtime.pool import Pool

GRAIN = 256  # blocks are multiples of this, as is every device's unit of flushing

# The one lock of the runtime. Nothing waits for the GPU or for a thread while it holds this.
LOCK = threading.RLock()

# Makes an object whose death means that memory is free. The garbage collector does not track an
# ndarray, so one dies only after every finalizer in a cycle that holds it has run.
new_token = np.empty(0).view


class Kind(Enum):
    POOLED = "pooled"
    PINNED = "pinned"  # host memory that the device reaches
    SHARED = "shared"  # an allocation to itself, which can be exported
    IMPORTED = "imported"
    SPARSE = "sparse"  # several allocations behind one range of addresses


class Slab:
    """`parts` are the sizes of its allocations. `mapped` is its bytes, if the host reaches them."""

    def __init__(self, buffer: kp.Buffer, kind: Kind, parts: Sequence[int], mapped: bool) -> None:
        self.buffer = buffer
        self.kind = kind
        self.parts = parts
        self.size = sum(parts)
        self.address = buffer.bind()
        self.mapped = buffer.map() if mapped else None
        self.host_address = 0 if self.mapped is None else self.mapped.ctypes.data
        self.cuda: Any = None  # CUDA's mapping of it, once there is one

    def let_go(self) -> None:
        """Gives up the memory, although arrays of a closed device may still name this slab."""
        self.buffer = self.mapped = self.cuda = None  # type: ignore[assignment]


class Block:
    __slots__ = ("address", "lease", "size", "slab")

    def __init__(self, slab: Slab, address: int, size: int) -> None:
        self.slab = slab
        self.address = address
        self.size = size
        self.lease: Lease | None = None  # the latest; a weak reference must live to call back


class Lease(weakref.ref):
    """One loan of a block. Queued work holds this, which outlives the loan, in place of memory."""

    __slots__ = ("block", "marks")
    block: Block
    marks: Marks | None


class Handover(Protocol):
    """Keeps program order with another API that uses the same memory."""

    def before(self) -> None: ...
    def after(self, written: tuple[int, int] | None) -> None:
        """Called when our work has run, with the addresses of this storage that it wrote."""


class Storage:
    """The memory behind an array.

    `pool` says on which device and side of the bus it lies, and `lease.marks` which faults it
    carries. `owner` is the public device, which lives as long as a user's array does.
    """

    __slots__ = ("address", "handover", "lease", "nbytes", "owner", "pool", "token")

    def __init__(self, pool: Pool, lease: Lease, token: object, nbytes: int) -> None:
        self.pool = pool
        self.lease = lease
        self.token = token
        self.address = lease.block.address
        self.nbytes = nbytes
        self.owner: Any = None
        self.handover: Handover | None = None

    @property
    def slab(self) -> Slab:
        return self.lease.block.slab

    @property
    def staging_bytes(self) -> int:
        """What it adds to the host memory that queued work holds. A user's own counts nothing."""
        return self.nbytes if self.lease.block.lease and self.pool.on_host else 0

    def mapped(self) -> np.ndarray:
        """The bytes, which stay mapped while the result lives."""
        slab = self.lease.block.slab
        start, whole = self.address - slab.address, slab.mapped
        if whole is None:
            raise DeviceError(CLOSED)
        return whole[start : start + self.nbytes]

    def flush(self) -> None:
        """Makes the host's writes visible to the device."""
        if not self.pool.coherent and (buffer := self.slab.buffer):
            buffer.flush(*self._whole_grains())

    def invalidate(self) -> None:
        """Makes the device's writes visible to the host."""
        if not self.pool.coherent and (buffer := self.slab.buffer):
            buffer.invalidate(*self._whole_grains())

    def _whole_grains(self) -> tuple[int, int]:
        start = self.address - self.slab.address
        end = start + max(self.nbytes, 1)
        return start - start % GRAIN, end + -end % GRAIN - (start - start % GRAIN)


def unpooled(pool: Pool, block: Block, token: object, nbytes: int) -> Storage:
    """A storage whose block goes back to no pool. `token` is what keeps its memory alive."""
    lease = Lease(token)
    lease.block, lease.marks = block, None
    return Storage(pool, lease, token, nbytes)
