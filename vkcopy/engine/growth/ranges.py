"""Plans the two ends of a range of lengths, and gives any route between them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, NoReturn

from vkcopy.core.abi.common import Scaling
from vkcopy.core.layout import Layout, make_layout
from vkcopy.engine.builder import Builder, Route, RouteFunction
from vkcopy.engine.refs import Ref
from vkcopy.engine.steps import Allocate, Run
from vkcopy.engine.view import View
from vkcopy.planner.conversion import Effects
from vkcopy.planner.growth import End, Parameters, plan_ends
from vkcopy.runtime.context import Context


class Call(NamedTuple):
    context: Context
    function: RouteFunction
    options: tuple[Hashable, ...]
    operands: list[Any]
    relations: dict[int, int]


class _NoLine(Exception):
    """The route has something besides allocations and plain copies, or its ends differ in form."""


class _EndBuilder(Builder):
    """Notes the copies, whose kernels can be planned only when both ends are known."""

    is_exact = False

    def __init__(self, call: Call, operands: list[Any]) -> None:
        super().__init__(call.context, operands, call.relations, False, False)
        self.copies: list[tuple[End, Run, tuple[Ref, ...]]] = []
        call.function(self, *self.refs, *call.options)

    def run_copy(
        self, dst: Ref, src: Ref, effects: Effects, factors: Sequence[Ref], step: Run | None
    ) -> None:
        if effects.scaling is Scaling.BY_ARRAYS:
            raise _NoLine
        end = End(dst.layout, src.layout, (dst.phase, src.phase), effects)
        self.copies.append((end, step or self.step(dst), (dst, src, *factors)))

    def needs_exact_extents(self, *_: Any, **__: Any) -> NoReturn:
        raise _NoLine

    run = needs_exact_extents  # any other kernel is planned for its exact extents


def grows_along_one_axis(first: Layout, second: Layout) -> bool:
    """Whether all that follows from a layout, such as its span, is a straight line between them."""
    grown = [axis for axis, (a, b) in enumerate(zip(first.shape, second.shape)) if a != b]
    return (
        len(first.shape) == len(second.shape)
        and first.dtype == second.dtype
        and len(grown) <= 1
        and all([min(first.shape[a], second.shape[a]) > 1 for a in grown])
        and all([first.strides[axis] == second.strides[axis] for axis in grown])
        and all([a * b > 0 or a == b for a, b in zip(first.strides, second.strides)])
        and first.axis_order == second.axis_order
    )


def plan_range(call: Call, first: list[Any], last: list[Any], lengths: range) -> RouteRange | None:
    """Takes the operands at both ends, which lie an odd distance apart."""
    try:
        for a, b in zip(first, last):
            _require(not isinstance(a, View) or grows_along_one_axis(a._layout, b._layout))
        for dst in (first[0], last[0]):  # so that no length between overlaps itself
            _require(dst is None or dst._layout.nested)
        low, high = _EndBuilder(call, first), _EndBuilder(call, last)
        _require(len(low.copies) == len(high.copies))
        pairs = list(zip(low.copies, high.copies))
        for (a, _, _), (b, _, _) in pairs:
            _require(grows_along_one_axis(a.dst, b.dst) and grows_along_one_axis(a.src, b.src))
        planned = [plan_ends(low.tuning, a[0], b[0]) for a, b in pairs]
        _require(all(planned))
        for plans, copies in zip(filter(None, planned), pairs):
            for builder, plan, (_, step, refs) in zip((low, high), plans, copies):
                Builder.run(builder, plan, *refs, step=step)
        return RouteRange(low.finish(), high.finish(), lengths)
    except (_NoLine, ValueError, TypeError):  # the call's own planning raises any error of its own
        return None


def _require(condition: bool) -> None:
    if not condition:
        raise _NoLine


def _lines(first: Sequence[int], last: Sequence[int], distance: int) -> list[tuple[int, int]]:
    """Each figure's base and slope."""
    pairs = list(zip(first, last))
    _require(not any([(b - a) % distance for a, b in pairs]))
    return [(a, (b - a) // distance) for a, b in pairs]


class _GrowingAllocate:
    def __init__(self, first: Allocate, last: Allocate, distance: int) -> None:
        a, b = first.layout, last.layout
        _require(first.slot == last.slot and grows_along_one_axis(a, b))
        self.slot, self.dtype, self.rank = first.slot, a.dtype, len(a.shape)
        self.figures = _lines(a.shape + a.strides, b.shape + b.strides, distance)

    def at(self, position: int) -> Allocate:
        figures, rank = tuple([a + slope * position for a, slope in self.figures]), self.rank
        return Allocate(self.slot, make_layout(figures[:rank], figures[rank:], self.dtype))


class _GrowingRun:
    """Its launches suit the longest copy, so a shorter one leaves some groups idle."""

    def __init__(self, first: Run, last: Run, distance: int) -> None:
        _require([each[0] for each in first.touched] == [each[0] for each in last.touched])
        _require([each[:2] for each in first.moved] == [each[:2] for each in last.moved])
        self.last = last
        self.touched = [
            (a[0], *low, *high)
            for a, b in zip(first.touched, last.touched)
            for low, high in [_lines(a[1:], b[1:], distance)]
        ]
        self.moved = [
            (*a[:2], *offset)
            for a, b in zip(first.moved, last.moved)
            for offset in _lines(a[2:], b[2:], distance)
        ]
        kernels = [plan.dispatches[0].pipeline.kernel for plan in last.plans]
        self.calls = [
            (*b[:3], Parameters(kernel, a[3], b[3], distance).at)
            for kernel, a, b in zip(kernels, first.calls, last.calls)
        ]

    def at(self, position: int) -> Run:
        last = self.last
        run = Run(last.writes)
        run.staged, run.traffic = last.staged, last.traffic
        for slot, low, low_slope, high, high_slope in self.touched:
            run.touched.append((slot, low + low_slope * position, high + high_slope * position))
        for slot, origin, offset, slope in self.moved:
            run.moved.append((slot, origin, offset + slope * position))
        for launch, bind, pick, parameters_at in self.calls:
            run.calls.append((launch, bind, pick, parameters_at(position)))
        return run


class RouteRange:
    def __init__(self, first: Route, last: Route, lengths: range) -> None:
        _require(len(first[0]) == len(last[0]) and first[1] == last[1])
        self.lengths, self.temporaries, distance = lengths, last[1], len(lengths) - 1
        self.traffic = sum([step.traffic for step in last[0] if type(step) is Run])
        self.steps: list[_GrowingAllocate | _GrowingRun] = []
        for a, b in zip(first[0], last[0]):
            if type(a) is Allocate and type(b) is Allocate:
                self.steps.append(_GrowingAllocate(a, b, distance))
            elif type(a) is Run and type(b) is Run:
                self.steps.append(_GrowingRun(a, b, distance))
            else:
                raise _NoLine

    def route_at(self, length: int) -> Route:
        position = length - self.lengths.start
        return [step.at(position) for step in self.steps], self.temporaries, False
