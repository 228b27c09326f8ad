"""Recognises signatures that differ only in one length."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import gcd
from typing import Any, TypeVar

from vkcopy.core.layout import Layout, make_layout
from vkcopy.engine.builder import Route, RouteFunction
from vkcopy.engine.growth.ranges import Call, RouteRange, grows_along_one_axis, plan_range
from vkcopy.engine.host.staging import Pinned
from vkcopy.engine.view import View
from vkcopy.runtime.context import Context

MOST_KINDS = 256
MOST_FAMILIES = 8  # of one kind; and as many signatures wait for a second of their family
MOST_RANGES = 256  # of one family
LEAST_RANGE_BITS = 4  # fewer lengths would not repay planning two ends

_GROWABLE: set[RouteFunction] = set()
_Function = TypeVar("_Function", bound=RouteFunction)

Figures = list[int]  # the shape and the strides of each operand in turn


def growable(function: _Function) -> _Function:
    """Declares that a route function's checks and views are straight lines in the extents."""
    _GROWABLE.add(function)
    return function


class Family:
    """The signatures of one kind whose figures are `base + slope * length`."""

    def __init__(self, figures: Figures, slopes: Figures, lead: int) -> None:
        self.lead, self.lead_slope = lead, slopes[lead]  # an extent that grows
        length = figures[lead] // slopes[lead]
        self.bases = [figure - slope * length for figure, slope in zip(figures, slopes)]
        self.slopes = [(place, slope) for place, slope in enumerate(slopes) if slope]
        self.ranges: dict[range, RouteRange | None] = {}  # None where no line joins the ends
        self.latest: RouteRange | None = None

    def figures_at(self, length: int) -> Figures:
        figures = self.bases.copy()
        for place, slope in self.slopes:
            figures[place] += slope * length
        return figures

    def range_around(self, length: int, call: Call) -> RouteRange | None:
        """An octave, or where the route changes within that, a half of it, and so on."""
        ranges = self.ranges
        for bits in range(max(length.bit_length() - 1, LEAST_RANGE_BITS), LEAST_RANGE_BITS - 1, -1):
            start = length - length % 2**bits
            lengths = range(max(start, 2), start + 2**bits)  # an axis of one element is no axis
            if length not in lengths:
                break
            if lengths not in ranges:
                if len(ranges) >= MOST_RANGES:
                    ranges.clear()
                first, last = (self.figures_at(lengths[end]) for end in (0, -1))
                ends = _operands_with(call.operands, first), _operands_with(call.operands, last)
                ranges[lengths] = plan_range(call, *ends, lengths)
            if found := ranges.get(lengths):
                return found
        return None


class Kind:
    """The signatures that agree in all but their figures."""

    def __init__(self) -> None:
        self.families: list[Family] = []
        self.strays: list[Figures] = []

    def adopt(self, figures: Figures, operands: Sequence[Any]) -> Family | None:
        """Starts a family, if an earlier signature differs from this one only in a length."""
        for earlier in self.strays:
            if family := _family_through(figures, earlier, operands):
                self.strays = [each for each in self.strays if each is not earlier]
                self.families = [family, *self.families[: MOST_FAMILIES - 1]]
                return family
        self.strays = [figures, *self.strays[: MOST_FAMILIES - 1]]
        return None


def grown_route(
    context: Context,
    function: RouteFunction,
    options: tuple[Hashable, ...],
    operands: list[Any],
    relations: dict[int, int],
    signature: Sequence[Any],
) -> Route | None:
    """The route for a new signature with no host array or bundle, if its family has one."""
    if function not in _GROWABLE:
        return None
    figures: Figures = []
    rest = []
    for each in signature:
        if type(each) is Layout:
            figures += each.shape
            figures += each.strides
            rest += each.dtype, len(figures)
        else:
            rest.append(each)
    kinds = context.routes.kinds
    if not (kind := kinds.get(key := tuple(rest))):
        views = [each for each in operands if isinstance(each, View)]
        if any([type(each) is Pinned or each._context is not context for each in views]):
            return None
        if len(kinds) >= MOST_KINDS:
            kinds.clear()
        kind = kinds[key] = Kind()

    for family in kind.families:
        length = figures[family.lead] // family.lead_slope
        if family.figures_at(length) == figures:
            break
    else:
        if not (family := kind.adopt(figures, operands)):
            return None
        length = figures[family.lead] // family.lead_slope
    routes = family.latest
    if not routes or length not in routes.lengths:
        call = Call(context, function, options, operands, relations)
        routes = family.latest = family.range_around(length, call)
    return routes.route_at(length) if routes else None


def _family_through(figures: Figures, earlier: Figures, operands: Sequence[Any]) -> Family | None:
    changes = [now - then for now, then in zip(figures, earlier)]
    grown: list[int] = []  # the places of the extents that differ
    stride_changes = start = 0  # in elements
    for each in operands:
        if isinstance(each, View):
            rank, itemsize = len(each._layout.shape), each._layout.itemsize
            grown += [place for place in range(start, start + rank) if changes[place]]
            strides = gcd(*changes[start + rank : start + 2 * rank])
            stride_changes = gcd(stride_changes, 1 if strides % itemsize else strides // itemsize)
            start += 2 * rank
    distance = gcd(*[changes[place] for place in grown])
    if not grown or stride_changes % distance:
        return None
    for now, then in zip(operands, _operands_with(operands, earlier)):
        if isinstance(now, View) and not grows_along_one_axis(now._layout, then._layout):
            return None
    distance *= 1 if changes[grown[0]] > 0 else -1
    return Family(figures, [change // distance for change in changes], grown[0])


def _operands_with(operands: Sequence[Any], figures: Figures) -> list[Any]:
    """Views that only a planner may see, as they need not lie in their memory."""
    changed, start = [], 0
    for each in operands:
        if isinstance(each, View):
            rank, dtype = len(each._layout.shape), each._layout.dtype
            own = tuple(figures[start : start + 2 * rank])
            each = View(each._storage, each._address, make_layout(own[:rank], own[rank:], dtype))
            start += 2 * rank
        changed.append(each)
    return changed
