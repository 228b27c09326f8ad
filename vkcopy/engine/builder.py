"""Collects the steps of a route, while a route function checks and plans a call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from operator import add, itemgetter
from typing import Any

import numpy as np

from vkcopy.core.abi.common import Scaling
from vkcopy.core.dtypes import UINT8
from vkcopy.core.layout import Layout, dense
from vkcopy.engine import steps
from vkcopy.engine.host import staging
from vkcopy.engine.host.staging import STAGED_AT_ONCE, Pinned, staging_layouts
from vkcopy.engine.operands import Bundle, layout_of
from vkcopy.engine.refs import DEVICE, HOST, STAGING, WORD, BundleRef, Ref
from vkcopy.engine.steps import Run, Step
from vkcopy.engine.view import View, constant
from vkcopy.planner.conversion import Effects
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import ALIGNMENT, KernelPlan
from vkcopy.runtime.context import Context

# How a source lies to the destination. It is part of the signature.
APART, OVERLAPPING, SAME_START = range(3)
_NO_LAYOUT = dense((), UINT8)
STATUS = Ref(-1, _NO_LAYOUT, WORD)

# Takes a builder, the destination or None, the sources, and the options.
RouteFunction = Callable[..., None]


# Its steps, a zero for each slot after the operands', and whether any operand is on the host.
Route = tuple[Sequence[Step], list[int], bool]


class Builder:
    """Slot 0 is the destination, and the sources follow.

    Small host operands go through staging as a whole, so a route function sees them there. Only
    large ones are left on the host, for it to stream.
    """

    is_exact = True  # the route is for these extents alone, and not one end of a range of lengths

    def __init__(
        self,
        context: Context,
        operands: Sequence[Any],
        relations: dict[int, int],
        streams: bool,
        progress: bool,
    ) -> None:
        self.context = context
        self.tuning = context.tuning
        self.progress = progress
        self.steps: list[Step] = []
        self.on_host = self._reads_destination = False
        self._relations = relations
        self._first_temporary = self._slots = len(operands)
        self._staged: Sequence[Ref] = ()
        self.refs: list[Any] = []
        for slot, operand in enumerate(operands):
            if isinstance(operand, View):
                place = STAGING if operand._storage.pool.on_host else DEVICE
                self.refs.append(Ref(slot, operand._layout, place, operand._address % ALIGNMENT))
            else:
                self.refs.append(None if operand is None else self._other_ref(slot, operand))
        self._pinned = [slot for slot, each in enumerate(operands) if type(each) is Pinned]
        if self.on_host and not streams:
            self._stage_if_small([ref for ref in self.refs if ref and ref.place is HOST])

    def _other_ref(self, slot: int, operand: Any) -> Ref:
        if isinstance(operand, np.ndarray):
            self.on_host = True
            return Ref(slot, layout_of(operand), HOST)
        if isinstance(operand, Bundle):
            here = operand.pools and all(pool.context is self.context for pool in operand.pools)
            return BundleRef(slot, operand.layouts, bool(here) and slot not in self._relations)
        return Ref(slot, _NO_LAYOUT, WORD)

    def _stage_if_small(self, hosts: list[Ref]) -> None:
        nbytes = sum([ref.layout.unbroadcast.nbytes for ref in hosts])
        if nbytes <= min(STAGED_AT_ONCE, self.context.limits.piece_bytes):
            self._staged = hosts
            for ref in hosts:
                stored, seen, _ = staging_layouts(ref.layout)
                self.refs[ref.slot] = Ref(ref.slot, seen, STAGING, -stored.low % ALIGNMENT)

    def finish(self) -> Route:
        for ref in self._staged:
            fills = bool(ref.slot) or self._reads_destination
            self.steps.insert(0, staging.StageIn(ref.slot, ref.layout, fills))
            if not ref.slot:
                self.steps.append(staging.StageOut(ref.layout))
        for slot in self._pinned:
            self.steps = [staging.LendPinned(slot), *self.steps, staging.ReturnPinned(slot)]
        temporaries = [0] * (self._slots - self._first_temporary)
        return self.steps, temporaries, self.on_host or bool(self._pinned)

    def new_slot(self) -> int:
        self._slots += 1
        return self._slots - 1

    def result(self, layout: Layout) -> Ref:
        """Allocates what the call returns. `layout` is dense, and its strides are positive."""
        self.steps.append(steps.Allocate(0, layout))
        return Ref(0, layout, DEVICE)

    def temporary(self, layout: Layout) -> Ref:
        slot = self.new_slot()
        self.steps.append(steps.Allocate(slot, layout))
        return Ref(slot, layout, DEVICE)

    def constant(self, data: bytes, layout: Layout) -> Ref:
        slot = self.new_slot()
        self.steps.append(steps.Hold(slot, constant(self.context, data, layout)))
        return Ref(slot, layout, DEVICE)

    def zero_word(self, layout: Layout = _NO_LAYOUT) -> Ref:
        return Ref(self.new_slot(), layout, WORD)

    def addresses_of(self, refs: Sequence[Ref]) -> Ref:
        """A table for a kernel that reads these. It lasts as long as the work does."""
        slot = self.new_slot()
        self.steps.append(steps.ListAddresses(slot, refs))
        return Ref(slot, _NO_LAYOUT, STAGING)

    def keep_destination(self) -> None:
        """Declares that the route leaves some of the destination's elements as they were."""
        self._reads_destination = True

    def overlaps(self, src: Ref, dst: Ref) -> bool:
        """Whether writing `dst` may change `src`."""
        if src.slot != dst.slot:
            return not dst.slot and src.slot in self._relations
        low, high = src.offset + src.layout.low, src.offset + src.layout.high
        return low < dst.offset + dst.layout.high and dst.offset + dst.layout.low < high

    def same_elements(self, src: Ref, dst: Ref) -> bool:
        """Every kernel reads an element before it writes the same one, so this overlap is safe."""
        same_start = src.slot == dst.slot or self._relations.get(src.slot) == SAME_START
        same_size = src.layout.itemsize == dst.layout.itemsize
        return (
            same_start
            and src.offset == dst.offset
            and same_size
            and dst.layout.same_steps(src.layout)
        )

    def status(self) -> Ref:
        """Stands for the status word among a kernel's operands."""
        return STATUS

    def step(self, *written: Ref) -> Run:
        """Starts a step that writes these, for `run` to add to."""
        step = Run(len(written))
        self.touch(step, *written)
        self.steps.append(step)
        return step

    def touch(self, step: Run, *refs: Ref) -> None:
        """Declares that a step uses these."""
        for ref in refs:
            place = ref.place
            if place is DEVICE or place is STAGING:
                offset, layout = ref.offset, ref.layout
                step.touched.append((ref.slot, offset + layout.low, offset + layout.high))
                if place is STAGING:
                    step.staged += (ref.slot,)
            elif place is not WORD:
                assert isinstance(ref, BundleRef)
                step.bundle = ref.slot

    def needs_exact_extents(self) -> None:
        """Declares that the route depends on its extents in a way that `growth` cannot follow."""

    def run_copy(
        self, dst: Ref, src: Ref, effects: Effects, factors: Sequence[Ref], step: Run | None
    ) -> None:
        """Plans a copy whose operands a kernel can use as they are, and adds it as `run` does."""
        arrays = [each.layout for each in factors] if effects.scaling is Scaling.BY_ARRAYS else ()
        phases = dst.phase, src.phase
        plan = plan_copy(self.tuning, dst.layout, src.layout, phases, effects, *arrays)
        self.run(plan, dst, src, *factors, step=step)

    def run(self, plan: KernelPlan, *operands: Ref, step: Run | None = None) -> Run:
        """Adds a plan's dispatches, with the kernel's operands in order. Missing ones are unused.

        They make a step of their own, or join one whose written range holds the first operand.
        """
        if step:
            self.touch(step, *operands[1:])
        else:
            self.steps.append(step := Run(1))
            self.touch(step, *operands)
        slots, offsets = [], []
        for ref in operands:
            if ref is STATUS:
                step.status = step.status or self.new_slot()
            slots.append(step.status if ref is STATUS else ref.slot)
            offsets.append(ref.offset)
        step.plans.append(plan)
        for dispatch in plan.dispatches:
            kernel, own = dispatch.pipeline.kernel, slots.copy()
            if any(offsets) or any(dispatch.offsets):
                further = chain(dispatch.offsets, repeat(0))
                for number, offset in enumerate(map(add, offsets, further)):
                    if offset:
                        own[number] = self.new_slot()
                        step.moved.append((own[number], slots[number], offset))
            launch, parameters = self.context.programs.launch(dispatch)
            pick = itemgetter(*own, *slots[:1] * (len(kernel.operands) - len(slots)))
            step.calls.append((launch, kernel.bind, pick, parameters))
            step.traffic += launch.traffic
        return step
