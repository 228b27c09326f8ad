"""Recognises signatures that differ only in one length."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import repeat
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
# A decoder's layers all use its newest length, which is gone before a plan of its own would pay.
# So a family that has met this many lengths serves the newest, up to this often.
LEAST_LENGTHS_MET = 8
MOST_USES = 256
MOST_REPEATING = MOST_KINDS * MOST_FAMILIES  # each family has one, but may leave it behind

_GROWABLE: set[RouteFunction] = set()
_Function = TypeVar("_Function", bound=RouteFunction)
_Value = TypeVar("_Value")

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
        self.newest, self.lengths_met = length, 0
        self.repeating: Hashable = None  # the newest length's signature, once it has come again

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
                first, last = (self.figures_at(lengths[end]) for end in (0, -1))
                ends = _operands_with(call.operands, first), _operands_with(call.operands, last)
                _put(ranges, lengths, plan_range(call, *ends, lengths), MOST_RANGES)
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
    signature: tuple[Any, ...],
    is_new: bool,
) -> Route | None:
    """The route for a signature with no host array or bundle, if its family should serve it."""
    if function not in _GROWABLE:
        return None
    cache = context.routes
    if not is_new and (uses := cache.interpolated.get(signature)):
        return next(uses, None)
    figures: Figures = []
    rest: list[Any] = []
    for each in signature:
        if type(each) is Layout:
            figures += each.shape
            figures += each.strides
            rest += each.dtype, len(figures)
        else:
            rest.append(each)
    if not (kind := cache.kinds.get(key := tuple(rest))):
        views = [each for each in operands if isinstance(each, View)]
        if any([type(each) is Pinned or each._context is not context for each in views]):
            return None
        kind = _put(cache.kinds, key, Kind(), MOST_KINDS)

    for family in kind.families:
        length = figures[family.lead] // family.lead_slope
        if family.figures_at(length) == figures:
            break
    else:
        if not (is_new and (family := kind.adopt(figures, operands))):
            return None
        length = figures[family.lead] // family.lead_slope
    if is_new:
        family.newest, family.lengths_met = length, family.lengths_met + 1
        if family.repeating:
            cache.interpolated.pop(family.repeating, None)
            family.repeating = None
    elif length != family.newest or family.lengths_met < LEAST_LENGTHS_MET:
        return None  # a length that returns later, or one of a few, has come to stay

    routes = family.latest
    if not routes or length not in routes.lengths:
        call = Call(context, function, options, operands, relations)
        if not (routes := family.range_around(length, call)):
            return None
        family.latest = routes
    if is_new:
        return routes.route_at(length)
    count = min(context.tuning.growing_bytes // max(routes.traffic, 1), MOST_USES) - 1
    uses, family.repeating = repeat(routes.route_at(length), count), signature
    return next(_put(cache.interpolated, signature, uses, MOST_REPEATING), None)


def _put(entries: dict, key: Hashable, value: _Value, most: int) -> _Value:
    if len(entries) >= most:
        entries.clear()
    entries[key] = value
    return value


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
