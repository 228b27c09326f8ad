"""Makes planned dispatches ready to run: compiles their pipelines and uploads their tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from vkcopy.core.abi.records import JOB_BYTES
from vkcopy.core.arithmetic import ceil_div
from vkcopy.core.dtypes import UINT8
from vkcopy.core.layout import dense
from vkcopy.errors import DeviceError, DriverError
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import Dispatch, Pipeline
from vkcopy.runtime import shaders
from vkcopy.runtime.capabilities import ieee_controls
from vkcopy.runtime.commands import Launch, Work
from vkcopy.runtime.hazards import EVERYTHING
from vkcopy.runtime.pool import block_size
from vkcopy.runtime.storage import Storage

if TYPE_CHECKING:
    from vkcopy.runtime import kp
    from vkcopy.runtime.context import Context

SMALL_TABLE_BYTES = 1 << 10
CACHED_TABLE_BYTES = 64 << 10
GRID_ROWS = 65535
_NO_TABLE = bytes(8)


class Programs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._group_count = context.limits.group_count
        self._algorithm = lru_cache(maxsize=1024)(self._specialize)
        # Large tables seldom come again, and the pool is quickest when old ones soon return to it.
        self._small_table = lru_cache(maxsize=512)(self._upload)
        self._large_table = lru_cache(maxsize=16)(self._upload)
        self._byte_copy = lru_cache(maxsize=256)(self._plan_byte_copy)
        self._spare_receipts: list[tuple[memoryview, list[Work]]] = []

    def launch(self, dispatch: Dispatch) -> tuple[Launch, bytes]:
        """The launch, and the push constants that follow its operands' addresses."""
        pipeline, groups, _, parameters, data, traffic = dispatch
        grid = groups, 1, 1
        if groups > self._group_count:
            rows = ceil_div(groups, self._group_count)
            assert rows <= GRID_ROWS
            grid = ceil_div(groups, rows), rows, 1
        table = self.table(data) if data else None
        address = table.address.to_bytes(8, "little") if table else _NO_TABLE
        return Launch(self._algorithm(pipeline), grid, traffic, table), address + parameters

    def table(self, data: bytes) -> Storage:
        """Device memory with these bytes, uploaded outside any recording. It is never written."""
        if len(data) <= SMALL_TABLE_BYTES:
            return self._small_table(data)
        return self._large_table(data) if len(data) <= CACHED_TABLE_BYTES else self._upload(data)

    def compile(self, spirv: bytes, constants: Sequence[int], push_bytes: int) -> kp.Algorithm:
        gpu = self._context.open_gpu()
        try:
            return gpu.compile(spirv, constants, push_bytes)
        except DriverError as error:
            raise DeviceError(f"{self._context.info.name}: {error}") from error

    def request_receipt(self) -> Callable[[], None]:
        """Returns a function that, after a wait, raises unless all work so far has really run.

        Vulkan lets a lost device report that it has finished. So the GPU itself must move a byte.
        """
        try:
            memory, works = receipt = self._spare_receipts.pop()
        except IndexError:
            memory, works = receipt = self._new_receipt()
        memory[0] = 0
        self._context.queue.add(works, 0)

        def check() -> None:
            if not memory[0]:
                self._context.queue.fail(RuntimeError("it dropped queued work"))
            self._spare_receipts.append(receipt)

        return check

    def drop_memory(self) -> None:
        self._small_table.cache_clear()
        self._large_table.cache_clear()
        self._spare_receipts.clear()

    def close(self) -> None:
        self.drop_memory()
        self._algorithm.cache_clear()
        self._byte_copy.cache_clear()

    def _specialize(self, pipeline: Pipeline) -> kp.Algorithm:
        kind = self._context.limits.shader_class
        controls = self._context.capabilities.float32_controls
        controls += ieee_controls(16) if kind == "native" else ()
        controls += ieee_controls(64) if pipeline.variant == "double" else ()
        spirv = shaders.load(f"{pipeline.kernel}.{pipeline.variant}.{kind}", controls)
        return self.compile(spirv, (*pipeline.constants, *pipeline.own), JOB_BYTES)

    def _plan_byte_copy(self, nbytes: int) -> list[tuple[Dispatch, Launch, bytes]]:
        layout = dense((nbytes,), UINT8)
        plan = plan_copy(self._context.tuning, layout, layout)
        return [(each, *self.launch(each)) for each in plan.dispatches]

    def _copy_bytes(self, dst: int, src: int, nbytes: int, held: object) -> list[Work]:
        """Work with a barrier on both sides, as those who read a table do not declare it."""
        writes, works = [EVERYTHING], []
        for dispatch, launch, parameters in self._byte_copy(nbytes):
            addresses = dst + dispatch.offsets[0], src + dispatch.offsets[1], 0, 0
            push = dispatch.pipeline.kernel.bind(*addresses) + parameters
            works.append((launch, push, writes, writes, (), None, held))
        return works  # type: ignore[return-value]

    def _upload(self, data: bytes) -> Storage:
        memory, size = self._context.memory, block_size(len(data))
        staging, table = memory.transfers.allocate(size, size), memory.arrays.allocate(size, size)
        staging.mapped().data[: len(data)] = data
        staging.flush()
        works = self._copy_bytes(table.address, staging.address, size, (staging, table))
        self._context.queue.add(works, 2 * size, size)
        return table

    def _new_receipt(self) -> tuple[memoryview, list[Work]]:
        storage = self._context.memory.signals.allocate(128)
        memory = storage.mapped()
        memory[64] = 1
        return memory.data, self._copy_bytes(storage.address, storage.address + 64, 1, storage)
