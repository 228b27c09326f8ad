"""Collects the steps of a route, while a route function checks and plans a call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vkcopy.core.dtypes import UINT8
from vkcopy.core.layout import Layout, dense
from vkcopy.engine import steps
from vkcopy.engine.host.staging import STAGED_AT_ONCE, StageIn, StageOut, staging_layouts
from vkcopy.engine.operands import Bundle, layout_of
from vkcopy.engine.refs import BundleRef, Place, Ref
from vkcopy.engine.steps import Call, Run, Step
from vkcopy.engine.view import View, constant
from vkcopy.planner.plan import ALIGNMENT, KernelPlan
from vkcopy.runtime.context import Context

# How a source lies to the destination. It is part of the signature.
APART, OVERLAPPING, SAME_START = range(3)
_NO_LAYOUT = dense((), UINT8)

# Takes a builder, the destination or None, the sources, and the options.
RouteFunction = Callable[..., None]


class Route(NamedTuple):
    steps: Sequence[Step]
    temporaries: list[int]  # a zero for each slot after the operands'
    on_host: bool  # whether any operand is


class Builder:
    """Slot 0 is the destination, and the sources follow.

    Small host operands go through staging as a whole, so a route function sees them there. Only
    large ones are left on the host, for it to stream.
    """

    def __init__(
        self,
        context: Context,
        operands: Sequence[Any],
        relations: dict[int, int],
        streams: bool,
        progress: bool,
    ) -> None:
        self.progress = progress
        self.context = context
        self.tuning = context.tuning
        self.steps: list[Step] = []
        self._relations = relations
        self._first_temporary = self._slots = len(operands)
        self._reads_destination = False
        self._hosts: list[Ref] = []
        self.refs = refs = [self._ref(slot, each) for slot, each in enumerate(operands)]
        self.on_host = bool(self._hosts)
        self._staged: list[Ref] = []
        if self._hosts and not streams:
            nbytes = sum([ref.layout.unbroadcast.nbytes for ref in self._hosts])
            if nbytes <= min(STAGED_AT_ONCE, context.limits.piece_bytes):
                self._staged = self._hosts
        for ref in self._staged:
            stored, seen = staging_layouts(ref.layout)[:2]
            refs[ref.slot] = Ref(ref.slot, seen, Place.STAGING, -stored.low % ALIGNMENT)

    def _ref(self, slot: int, operand: Any) -> Any:
        if isinstance(operand, View):
            place = Place.STAGING if operand._storage.pool.on_host else Place.DEVICE
            return Ref(slot, operand._layout, place, operand._address % ALIGNMENT)
        if isinstance(operand, np.ndarray):
            self._hosts.append(Ref(slot, layout_of(operand), Place.HOST))
            return self._hosts[-1]
        if isinstance(operand, Bundle):
            here = operand.pools and all(pool.context is self.context for pool in operand.pools)
            return BundleRef(slot, operand.layouts, bool(here) and slot not in self._relations)
        return None if operand is None else Ref(slot, _NO_LAYOUT, Place.WORD)

    def finish(self) -> Route:
        before: list[Step] = []
        for ref in self._staged:
            before.append(StageIn(ref.slot, ref.layout, bool(ref.slot) or self._reads_destination))
            if not ref.slot:
                self.steps.append(StageOut(ref.layout))
        temporaries = [0] * (self._slots - self._first_temporary)
        return Route(before + self.steps, temporaries, self.on_host)

    def new_slot(self) -> int:
        self._slots += 1
        return self._slots - 1

    def result(self, layout: Layout) -> Ref:
        """Allocates what the call returns. `layout` is dense, and its strides are positive."""
        self.steps.append(steps.Allocate(0, layout))
        return Ref(0, layout, Place.DEVICE)

    def temporary(self, layout: Layout) -> Ref:
        slot = self.new_slot()
        self.steps.append(steps.Allocate(slot, layout))
        return Ref(slot, layout, Place.DEVICE)

    def constant(self, data: bytes, layout: Layout) -> Ref:
        slot = self.new_slot()
        self.steps.append(steps.Hold(slot, constant(self.context, data, layout)))
        return Ref(slot, layout, Place.DEVICE)

    def zero_word(self, layout: Layout = _NO_LAYOUT) -> Ref:
        return Ref(self.new_slot(), layout, Place.WORD)

    def addresses_of(self, refs: Sequence[Ref]) -> Ref:
        """A table for a kernel that reads these. It lasts as long as the work does."""
        slot = self.new_slot()
        self.steps.append(steps.ListAddresses(slot, refs))
        return Ref(slot, _NO_LAYOUT, Place.STAGING)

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
        return Ref(-1, _NO_LAYOUT, Place.WORD)

    def step(self, *written: Ref) -> Run:
        """Starts a step that writes these, for `run` to add to."""
        step = Run()
        step.writes = len(written)
        for ref in written:
            self.touch(step, ref)
        self.steps.append(step)
        return step

    def touch(self, step: Run, ref: Ref) -> None:
        """Declares that a step reads a ref."""
        place = ref.place
        if place is Place.WORD:
            return
        if place is Place.BUNDLE:
            step.bundle = ref.slot
            return
        assert place is not Place.HOST
        layout = ref.layout
        step.touched.append((ref.slot, ref.offset + layout.low, ref.offset + layout.high))
        if place is Place.STAGING:
            step.staged.append(ref.slot)

    def run(self, plan: KernelPlan, dst: Ref, *operands: Ref, step: Run | None = None) -> Run:
        """Adds a plan's dispatches, with the kernel's operands in order. Missing ones are unused.

        They make a step of their own, or join one whose written range holds `dst`.
        """
        step = step or self.step(dst)
        bases = [(dst.slot, dst.offset)]
        for ref in operands:
            if ref.slot < 0:
                step.status = step.status or self.new_slot()
                bases.append((step.status, 0))
            else:
                self.touch(step, ref)
                bases.append((ref.slot, ref.offset))
        step.plans.append(plan)
        for dispatch in plan.dispatches:
            kernel = dispatch.pipeline.kernel
            bound = bases + bases[:1] * (len(kernel.operands) - len(bases))
            if any(dispatch.offsets):
                for number, extra in enumerate(dispatch.offsets[: len(bases)]):
                    bound[number] = bases[number][0], bases[number][1] + extra
            launch, parameters = self.context.programs.launch(dispatch)
            step.calls.append(tuple.__new__(Call, (launch, kernel.bind, bound, parameters)))
            step.traffic += launch.traffic
        return step
