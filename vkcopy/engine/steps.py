"""What a route consists of. Each step can run, and can say what it does.

While a route runs, each operand and temporary has a slot. `values` holds what is in the slots,
and `addresses` the address of each one's first element, or the bits of a word.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from vkcopy.core.layout import Layout
from vkcopy.engine.operands import Bundle, address_table, with_layout
from vkcopy.engine.refs import Place, Ref
from vkcopy.engine.view import View
from vkcopy.planner.plan import KernelPlan
from vkcopy.runtime import faults, recording
from vkcopy.runtime.commands import Launch, Work
from vkcopy.runtime.context import Context
from vkcopy.runtime.hazards import EVERYTHING
from vkcopy.runtime.pool import block_size

Downloaded = list[faults.Place]  # what a step has brought to the host, which may carry faults


class Step:
    __slots__ = ()

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> Downloaded | None:
        raise NotImplementedError

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        raise NotImplementedError


def described(layout: Layout) -> str:
    return f"{layout.dtype}{layout.shape}"


def real(ref: Ref, values: list[Any]) -> Any:
    """What a ref stands for in this run."""
    value = values[ref.slot]
    if ref.place in (Place.WORD, Place.BUNDLE):
        return value
    return with_layout(value, ref.layout, ref.offset)


class Allocate(Step):
    """Slot 0 is the result. Any other is a temporary, which goes when the route ends."""

    __slots__ = ("layout", "nbytes", "size", "slot")

    def __init__(self, slot: int, layout: Layout) -> None:
        self.slot = slot
        self.layout = layout
        self.nbytes = layout.high
        self.size = block_size(layout.high)

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        storage = context.memory.arrays.allocate(self.nbytes, self.size)
        address = addresses[self.slot] = storage.address
        if self.slot:
            values[self.slot] = View(storage, address, self.layout)
        else:
            storage.owner = context.owner()
            values[0] = View._public(storage, address, self.layout)

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return [
            f"allocate {'a temporary' if self.slot else 'the result'}, {described(self.layout)}"
        ]


class Free(Step):
    """Lets a temporary go before the route ends."""

    def __init__(self, slot: int) -> None:
        self.slot = slot

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        values[self.slot] = None

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return ["free a temporary"]


class Hold(Step):
    """Fills a slot with a constant that the route keeps."""

    def __init__(self, slot: int, view: View) -> None:
        self.slot = slot
        self.view = view

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        values[self.slot], addresses[self.slot] = self.view, self.view._address

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return [f"use a constant, {described(self.view._layout)}"]


class ListAddresses(Step):
    """Fills a slot with a table of some refs' addresses, or those of a bundle's members."""

    def __init__(self, slot: int, refs: Sequence[Ref]) -> None:
        self.slot = slot
        self.refs = refs

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        if isinstance(bundle := values[self.refs[0].slot], Bundle):
            listed = bundle.addresses
        else:
            listed = address_table([addresses[ref.slot] + ref.offset for ref in self.refs])
        table = context.programs.table(listed)
        values[self.slot] = View(table, table.address, self.refs[0].layout)
        addresses[self.slot] = table.address

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return ["list the inputs' addresses"]


# One dispatch: its launch; what packs its operands' addresses; what picks those from the slots';
# and the push constants that follow them.
Call = tuple[Launch, Callable[..., bytes], Callable[[list[int]], Sequence[int]], bytes]


class Run(Step):
    """Queues dispatches that need no order among themselves. No other step queues a user's data."""

    __slots__ = (
        *("plans", "calls", "moved", "touched", "writes"),
        *("staged", "bundle", "status", "traffic"),
    )

    def __init__(self, writes: int) -> None:
        self.plans: list[KernelPlan] = []
        self.calls: list[Call] = []
        self.moved: list[tuple[int, int, int]] = []  # a slot gets another's address plus an offset
        self.touched: list[tuple[int, int, int]] = []  # a slot, and a range around its address
        self.writes = writes  # how many of those are written; they come first
        self.staged: tuple[int, ...] = ()  # the slots of memory that must outlive the work
        self.bundle = 0  # the slot of one, if any is read
        self.status = 0  # the slot for a status word, if the work can fail
        self.traffic = 0

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> None:
        touched, leases = [], []
        for slot, low, high in self.touched:
            storage = values[slot]._storage
            if storage.pool.context is not context:
                raise AssertionError("a dispatch cannot mix the memory of two devices")
            address = addresses[slot]
            touched.append((address + low, address + high))
            leases.append(storage.lease)
        writes = touched[: self.writes]
        held = status = None
        staging = 0
        if self.staged or self.bundle:
            held = [values[slot]._storage for slot in self.staged]
            if self.bundle:
                touched.append(EVERYTHING)
                leases += values[self.bundle].leases
                held += values[self.bundle].staged
            for storage in held:
                staging += storage.staging_bytes
        if self.status:
            status = _new_status(context)
            addresses[self.status] = status.address
        for slot, origin, offset in self.moved:
            addresses[slot] = addresses[origin] + offset

        works: list[Work] = []
        for launch, bind, pick, parameters in self.calls:
            push = bind(*pick(addresses)) + parameters
            works.append((launch, push, writes, touched, leases, None, held))
        if status and works:  # the last dispatch reports
            works[-1] = launch, push, writes, touched, leases, status, held
        if recording.active.get() and (active := recording.current()):
            storages = [values[slot]._storage for slot, _, _ in self.touched]
            storages += values[self.bundle].storages if self.bundle else ()
            active.add(context, works, storages[: self.writes], storages)
        else:
            context.queue.add(works, self.traffic, staging)

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return list(self.plans)


def _new_status(context: Context) -> faults.Status:
    try:
        status = context.faults.spare_statuses.pop()
    except IndexError:
        status = faults.Status(context.memory.signals.allocate(4))
    status.thread = threading.get_ident()
    return status
