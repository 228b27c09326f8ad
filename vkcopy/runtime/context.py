"""An open device, as the sum of its parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any

from vkcopy.core.limits import Limits
from vkcopy.errors import DeviceError, DriverError
from vkcopy.planner.tuning import Tuning
from vkcopy.runtime.capabilities import DeviceInfo
from vkcopy.runtime.discovery import FORKED
from vkcopy.runtime.faults import Faults
from vkcopy.runtime.memory import Memory
from vkcopy.runtime.programs import Programs
from vkcopy.runtime.queue import Queue

if TYPE_CHECKING:
    from vkcopy.runtime import kp

# Waking from a sleep costs about 0.15 ms, so a wait polls until that is a hundredth of it. But a
# polling thread takes power from an integrated GPU, and a core from a CPU driver.
SPIN_NS = {"discrete": 15_000_000, "cpu": 20_000}
DEFAULT_SPIN_NS = 1_000_000
GENERATION_WEIGHT = 8192
REMEMBERED_FIRST_USES = 4096


class RouteCache:
    """Two generations: when the recent one is full, what was not used again since is dropped.

    No route gets in at its first use. Where shapes never repeat, keeping each one
    would cost the garbage collector a third of the time that planning takes.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.recent: dict[Hashable, Any] = {}
        self.older: dict[Hashable, Any] = {}
        self._seen_once: set[int] = set()
        self._bundles_seen_once: set[int] = set()
        self._weight = 0
        # For engine/growth: its families, and what yields a route for as many uses as it is worth.
        self.kinds: dict[Hashable, Any] = {}
        self.interpolated: dict[Hashable, Iterator[Any]] = {}

    def is_first_use(self, signature: Hashable, members: int) -> bool:
        """`members` counts the inputs in its bundle. The cache holds few such routes, so only as
        many of their first uses are remembered, and apart from the others."""
        seen, code = self._bundles_seen_once if members else self._seen_once, hash(signature)
        if code in seen:
            return False
        most = 2 + 2 * GENERATION_WEIGHT // members if members else REMEMBERED_FIRST_USES
        if len(seen) >= most:
            seen.clear()
        seen.add(code)
        return True

    def add(self, signature: Hashable, route: Any, weight: int) -> None:
        self._weight += weight
        if self._weight > GENERATION_WEIGHT:
            self.older, self.recent, self._weight = self.recent, {}, weight
        self.recent[signature] = route


class Context:
    """`owner` gives the public device, which must be free to die before this does."""

    def __init__(
        self, gpu: kp.Gpu, info: DeviceInfo, limits: Limits, owner: Callable[[], Any]
    ) -> None:
        assert info._capabilities
        self.info = info
        self.capabilities = able = info._capabilities
        self.limits = limits
        self.owner = owner
        try:
            gpu.open(info.index, able.queue_family, able.extensions, able.features)
        except DriverError as error:
            raise DeviceError(str(error)) from error
        self._gpu: kp.Gpu | None = gpu
        self.tuning = Tuning.for_device(limits)
        self.faults = Faults()
        spin_ns = SPIN_NS.get(info.kind, DEFAULT_SPIN_NS)
        self.queue = Queue(gpu, self.faults, limits.submit_bytes, spin_ns)
        self.memory = Memory(self)
        self.programs = Programs(self)
        self.routes = RouteCache()
        self.cuda: Any = None  # the bridge to CUDA, once something has been shared

    def open_gpu(self) -> kp.Gpu:
        gpu = self._gpu
        self.queue.check_usable()
        assert gpu
        return gpu

    def empty_cache(self) -> None:
        self.queue.wait()
        self.routes.clear()  # they hold tables
        self.programs.drop_memory()
        self.faults.spare_statuses.clear()
        self.memory.arrays.reclaim()
        for pool in self.memory.pools:
            pool.trim()

    def close(self) -> None:
        """Finishes the queued work, and frees all that no pinned array or CUDA tensor needs."""
        if self.queue.failure == FORKED:
            return
        self.queue.close()
        self.memory.arrays.reclaim()
        self.routes.clear()
        self.programs.close()
        self.faults.spare_statuses.clear()
        self.memory.close()
        self._gpu = None
