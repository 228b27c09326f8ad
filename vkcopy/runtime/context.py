"""An open device: its stream, its memory, and the caches that make plans ready to run."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from vkcopy.core.dtypes import UINT8
from vkcopy.core.layout import dense
from vkcopy.core.limits import Limits
from vkcopy.errors import DeviceError
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import Dispatch, Pipeline
from vkcopy.planner.plan import KernelPlan as Plan
from vkcopy.planner.tuning import Tuning
from vkcopy.runtime import shaders
from vkcopy.runtime.commands import Launch, Recording, capture
from vkcopy.runtime.discovery import DeviceInfo
from vkcopy.runtime.hazards import EVERYTHING
from vkcopy.runtime.memory import Block, Pool, Slab
from vkcopy.runtime.stream import Stream

if TYPE_CHECKING:
    from vkcopy.runtime import kp

DEVICE_SLAB_BYTES = 64 << 20
HOST_SLAB_BYTES = 32 << 20
CACHED_TABLE_BYTES = 64 << 10
JOB_BYTES = 128
_ONE_BYTE = dense((1,), UINT8)
GRID_ROWS = 65535
# Waking from a sleep costs about 0.15 ms, so a wait polls until that is a hundredth of it. But a
# polling thread takes power from an integrated GPU, and a core from a CPU driver.
SPIN_NS = {"discrete": 15_000_000, "cpu": 20_000}
DEFAULT_SPIN_NS = 1_000_000

Receipt = tuple[memoryview, list[tuple[Launch, bytes]]]  # a byte, and the work that sets it

# The bits of the status word in shaders/memory.glsl.
FAULTS: dict[int, tuple[type[Exception], str]] = {
    1: (IndexError, "an index on the device was out of bounds; its row was skipped"),
    2: (ValueError, "quantize met a NaN, an infinity or a block whose scale is past float16"),
    3: (ValueError, "quantize met a negative or non-finite importance"),
}


class Context:
    def __init__(self, manager: kp.Manager, info: DeviceInfo, limits: Limits) -> None:
        try:
            manager.create_device(info.index, list(info.features))
        except RuntimeError as error:
            raise DeviceError(f"cannot open {info.name}: {error}") from error
        self.info = info
        self.limits = limits
        self.tuning = Tuning.for_device(limits)
        self.stream = Stream(manager, limits.submit_bytes, SPIN_NS.get(info.kind, DEFAULT_SPIN_NS))
        weakref.finalize(self, self.stream.close).atexit = False  # runs before any memory goes
        self._manager: kp.Manager | None = manager

        self.pool = self._new_pool(DEVICE_SLAB_BYTES, limits.unified_memory)
        self.host_pool = self._new_pool(HOST_SLAB_BYTES, True)
        self._status = self.allocate_host(4)
        self._faults = self.host_pool.mapped(self._status).view(np.uint32).data
        self._faults[0] = 0
        self._spare_receipts: list[Receipt] = []

        self.program = lru_cache(maxsize=2048)(self._program)
        self.large_program = lru_cache(maxsize=16)(self._large_program)
        self._algorithm = lru_cache(maxsize=1024)(self._specialize)
        self._cached_table = lru_cache(maxsize=512)(self._upload_table)

    @property
    def status_address(self) -> int:
        return self._status.address

    @property
    def has_faults(self) -> bool:
        return bool(self._faults[0])

    def allocate(self, nbytes: int) -> Block:
        self.stream.check_usable()
        return self.pool.allocate(nbytes)

    def allocate_host(self, nbytes: int) -> Block:
        self.stream.check_usable()
        return self.host_pool.allocate(nbytes)

    def target(self) -> Stream | Recording:
        """Where this thread's work goes."""
        recordings = capture.recordings
        if recordings is None:
            return self.stream
        self.stream.check_usable()
        if self not in recordings:
            recordings[self] = Recording(self.limits.submit_bytes)
        return recordings[self]

    def wait(self) -> None:
        """Waits for the queued work, and raises what the GPU found wrong in it."""
        self.stream.wait()
        if self._faults[0]:
            with self.stream.paused():
                faults = self._faults[0]
                first = faults
                self._faults[0] = faults - first
            if first:
                error, message = FAULTS[first]
                raise error(message)

    def request_receipt(self) -> Callable[[], None]:
        """Returns a function that, after a wait, raises unless all work so far has really run.

        Vulkan lets a lost device report that it has finished. So the GPU itself must move a byte.
        """
        try:
            memory, launches = receipt = self._spare_receipts.pop()
        except IndexError:
            memory, launches = receipt = self._new_receipt()
        memory[0] = 0
        self.stream.run(launches, [EVERYTHING], ())

        def check() -> None:
            if not memory[0]:
                self.stream.fail(RuntimeError("it dropped queued work"))
            self._spare_receipts.append(receipt)

        return check

    def table(self, data: bytes) -> Block:
        """Read-only device memory with these bytes. The work that reads it must hold it."""
        return (
            self._cached_table(data)
            if len(data) <= CACHED_TABLE_BYTES
            else self._upload_table(data)
        )

    def bind(self, plan: Plan) -> tuple[Launch, ...]:
        tables = {
            data: self.table(data) for data in {each.table for each in plan.dispatches} if data
        }
        return tuple(self._launch(each, tables.get(each.table)) for each in plan.dispatches)

    def compile(self, spirv: bytes, constants: tuple[int, ...], push_bytes: int) -> kp.Algorithm:
        push = np.zeros(push_bytes // 4, np.uint32)
        spec = np.array(constants, np.uint32)
        return self._create(lambda manager: manager.algorithm([], spirv, (1, 1, 1), spec, push))

    def release(self) -> None:
        """Finishes the queued work and frees all that no pinned array still needs."""
        self.stream.close()
        if self.stream.disowned:
            return
        for each in (self.program, self.large_program, self._algorithm, self._cached_table):
            each.cache_clear()
        self._spare_receipts.clear()
        self.pool.close()
        self.host_pool.close()
        self._faults = np.zeros(1, np.uint32).data
        self._manager = None

    def _new_receipt(self) -> Receipt:
        block = self.allocate_host(32)
        memory = self.host_pool.mapped(block).data
        memory[16] = 1
        (launch,) = self.program(plan_copy, _ONE_BYTE, _ONE_BYTE)
        push = launch.push_constants(block.address, block.address + 16, 0, 0)
        return memory, [(launch._replace(table=block), push)]

    def _program(self, planner: Callable[..., Plan], *args: Any) -> tuple[Launch, ...]:
        return self.bind(planner(self.tuning, *args))

    def _large_program(
        self, planner: Callable[..., tuple[Plan, Any]], *args: Any
    ) -> tuple[tuple[Launch, ...], Any]:
        """For planners whose tables grow with their arguments, and that return more than a plan."""
        plan, rest = planner(self.tuning, *args)
        return self.bind(plan), rest

    def _launch(self, dispatch: Dispatch, table: Block | None) -> Launch:
        rows = -(-dispatch.groups // self.limits.group_count)
        assert rows <= GRID_ROWS
        grid = (-(-dispatch.groups // rows), rows, 1)
        parameters = (table.address if table else 0).to_bytes(8, "little") + dispatch.parameters
        algorithm = self._algorithm(dispatch.pipeline)
        return Launch(
            algorithm,
            grid,
            dispatch.offsets,
            parameters,
            dispatch.traffic,
            table,
            dispatch.pipeline.kernel,
        )

    def _specialize(self, pipeline: Pipeline) -> kp.Algorithm:
        kind = self.limits.shader_class
        controls = ["shaderRoundingModeRTEFloat32", "shaderSignedZeroInfNanPreserveFloat32"]
        if kind == "native":
            controls += [name[:-2] + "16" for name in controls] + ["shaderDenormPreserveFloat16"]
        spirv = shaders.load(f"{pipeline.kernel}.{pipeline.variant}.{kind}", tuple(controls))
        return self.compile(spirv, (*pipeline.constants, *pipeline.own), JOB_BYTES)

    def _upload_table(self, data: bytes) -> Block:
        # Rounded up to a power of two, so that tables of any size share a few plans.
        size = max(4096, 1 << (len(data) - 1).bit_length())
        staging, table = self.allocate_host(size), self.allocate(size)
        self.host_pool.mapped(staging)[: len(data)] = np.frombuffer(data, np.uint8)
        layout = dense((size,), UINT8)
        launches = [
            (
                launch._replace(table=(staging, table)),
                launch.push_constants(table.address, staging.address, 0, 0),
            )
            for launch in self.program(plan_copy, layout, layout)
        ]
        self.stream.run(launches, (), [(table.address, table.address + size)])
        self.stream.hold(staging, size)  # counts its bytes
        self.stream.barrier()  # readers of a table do not declare it
        return table

    def _new_pool(self, slab_bytes: int, on_host: bool) -> Pool:
        from vkcopy.runtime.kp import TensorTypes

        kind = TensorTypes.host if on_host else TensorTypes.storage

        def new_slab(size: int) -> Slab:
            try:
                if len(self.pool.slabs) + len(self.host_pool.slabs) >= self.limits.allocations:
                    raise MemoryError(f"it allows {self.limits.allocations} allocations")
                tensor = self._create(lambda manager: manager.empty(size // 4, kind, True))
            except MemoryError as error:
                message = f"out of memory on {self.info.name} for {size:,} bytes: {error}"
                raise MemoryError(message) from None
            return Slab(tensor, size, on_host)

        return Pool(new_slab, self.stream.wait, slab_bytes, self.limits.allocation_bytes)

    def _create(self, make: Callable[[kp.Manager], Any]) -> Any:
        manager = self._manager
        self.stream.check_usable()
        assert manager is not None
        try:
            manager.clear()
            return make(manager)
        except RuntimeError as error:
            raise DeviceError(f"{self.info.name}: {error}") from error
