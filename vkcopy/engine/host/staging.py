"""Makes host arrays visible to the device. The CPU moves only runs, in order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from vkcopy.core import layout as layouts
from vkcopy.core.layout import Layout, make_layout
from vkcopy.engine.host import workers
from vkcopy.engine.operands import layout_of
from vkcopy.engine.steps import Downloaded, Step, described
from vkcopy.engine.view import View
from vkcopy.planner.plan import KernelPlan
from vkcopy.runtime.context import Context

# Host operands up to this size are staged whole, by the calling thread.
STAGED_AT_ONCE = 2 * workers.MIN_SHARE_BYTES - 1
# A pinned array below this size is staged like any other, which spares an upload its wait.
LEAST_PINNED_BYTES = 128 << 10

StagingLayouts = tuple[Layout, Layout, tuple | None]


def pinned_view(context: Context, array: np.ndarray) -> View | None:
    """The device's view of an array from `pinned_empty`.

    One with repeats is left to be staged, so that each element crosses the bus once.
    """
    if array.base is None or (layout := layout_of(array)).has_repeats or not array.dtype.isnative:
        return None
    first = array.ctypes.data
    storage = context.memory.transfers.find(first + layout.low, layout.high - layout.low, array)
    return View(storage, storage.address - layout.low, layout) if storage else None


def with_pinned_views(context: Context, operands: Sequence[Any]) -> list[Any]:
    views = [pinned_view(context, a) if isinstance(a, np.ndarray) else None for a in operands]
    seen = [operand if view is None else view for operand, view in zip(operands, views)]
    context.queue.check_usable()  # a device that another thread has closed knows no pinned arrays
    return seen


def mapped_array(view: View) -> np.ndarray:
    """The host's view of an array on a device with unified memory."""
    layout, offset = view._layout, view._address - view._storage.address
    return np.ndarray(layout.shape, layout.dtype, view._storage.mapped(), offset, layout.strides)


@lru_cache(maxsize=1024)
def staging_layouts(host: Layout) -> StagingLayouts:
    """A layout with the host's order and directions but no gaps or repeats; the same one
    broadcast to the host's shape; and the index that drops the host's repeats, if it has any."""
    compact = host.compact
    strides = tuple(-s if old < 0 else s for s, old in zip(compact.strides, host.strides))
    stored = make_layout(compact.shape, strides, host.dtype)
    key = (*map(slice, compact.shape), ...) if host.has_repeats else None
    return stored, layouts.broadcast(stored, host.shape), key


class Staged(View):
    """Staging for a host array. `mirror` is the host's view of it, for the elements `host`."""

    __slots__ = ("host", "mirror")

    def __init__(self, context: Context, host: np.ndarray, layouts: StagingLayouts) -> None:
        stored, seen, key = layouts
        storage = context.memory.transfers.allocate(stored.nbytes)
        View.__init__(self, storage, storage.address - stored.low, seen)
        self.host = host if key is None else host[key]
        self.mirror = np.ndarray(
            stored.shape, stored.dtype, storage.mapped(), -stored.low, stored.strides
        )

    def _with(self, layout: Layout, offset: int = 0) -> Any:
        return View(self._storage, self._address + offset, layout)


class Pinned(View):
    """A call's only host operand, which is its own staging. `host` is the user's array."""

    __slots__ = ("host",)

    def __init__(self, view: View, host: np.ndarray) -> None:
        View.__init__(self, view._storage, view._address, view._layout, host.flags.writeable)
        self.host = host

    _with = Staged._with  # type: ignore[assignment]


class LendPinned(Step):
    def __init__(self, slot: int) -> None:
        self.slot = slot

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        values[self.slot]._storage.flush()

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return ["run on pinned memory"]


class ReturnPinned(LendPinned):
    """Waits, as the user may touch the array once the call returns."""

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> Any:
        if self.slot:
            context.queue.wait()
            return None
        wait_for_results(context)
        storage = values[0]._storage
        storage.invalidate()
        return [(storage.lease, values[0]._span)]

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return ["wait"]


class StageIn(Step):
    """Replaces a host array in its slot by staging, which `fills` says to copy it to."""

    def __init__(self, slot: int, layout: Layout, fills: bool) -> None:
        self.slot = slot
        self.layout = layout
        self.layouts = staging_layouts(layout)
        self.fills = fills

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        staged = values[self.slot] = Staged(context, values[self.slot], self.layouts)
        addresses[self.slot] = staged._address
        if self.fills:
            workers.copy_alone(staged.mirror, staged.host)
            staged._storage.flush()

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return [f"{'copy to' if self.fills else 'reserve'} staging, {described(self.layout)}"]


class StageOut(Step):
    """Waits, and copies the destination from its staging."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> Downloaded:
        staged, storage = values[0], values[0]._storage
        wait_for_results(context)
        storage.invalidate()
        workers.copy_alone(staged.host, staged.mirror)
        return [(storage.lease, staged._span)] if storage.lease.marks else []

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return [f"wait, and copy from staging, {described(self.layout)}"]


def wait_for_results(context: Context) -> None:
    check_receipt = context.programs.request_receipt()
    context.queue.wait()
    check_receipt()
