"""Reduces several operands' layouts to one short list of axes, and cuts that into parts.

A copy does not care in which order it visits elements. So the axes are sorted by the
destination's strides, and neighbours that every operand walks as one are merged: a dense array
of any rank becomes a single axis.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import prod
from operator import itemgetter
from typing import NamedTuple

from vkcopy.core.layout import Layout
from vkcopy.core.limits import Limits

Offsets = tuple[int, ...]

NO_OFFSETS: Offsets = (0, 0, 0, 0)


class Axis(NamedTuple):
    """An extent and each operand's stride in bytes."""

    extent: int
    dst: int
    src: int
    first: int = 0  # of two more operands, such as a scale and a bias
    second: int = 0

    def resized(self, extent: int, step: int = 1) -> "Axis":
        _, dst, src, first, second = self
        return Axis(extent, dst * step, src * step, first * step, second * step)


class Box(NamedTuple):
    axes: tuple[Axis, ...]  # fastest first
    size: int  # in elements
    offsets: Offsets = NO_OFFSETS  # of each operand's first element


def box_of(axes: Iterable[Axis], offsets: Offsets = NO_OFFSETS) -> Box:
    axes = tuple(axes)
    return Box(axes, prod([axis.extent for axis in axes]), offsets)


def axes_of(*layouts: Layout) -> list[Axis]:
    return list(map(Axis, layouts[0].shape, *[layout.strides for layout in layouts]))


def moved(offsets: Offsets, axis: Axis, steps: int) -> Offsets:
    return tuple([offset + stride * steps for offset, stride in zip(offsets, axis[1:])])


def merged(axes: Iterable[Sequence[int]]) -> tuple[Axis, ...]:
    """Drops axes of one element, and joins neighbours that all operands walk as one."""
    result: list[Axis] = []
    continuation = None  # the strides of an axis that would carry on the last one
    for extent, dst, src, first, second in axes:
        if extent == 1:
            continue
        if (dst, src, first, second) == continuation:
            inner, dst, src, first, second = result.pop()
            extent *= inner
        # tuple.__new__ takes half the time of Axis(), and a new shape comes through here.
        result.append(tuple.__new__(Axis, (extent, dst, src, first, second)))
        continuation = dst * extent, src * extent, first * extent, second * extent
    return tuple(result)


def simplified(
    dst: Layout, src: Layout, first: Layout | None = None, second: Layout | None = None
) -> Box:
    """Walks layouts of one shape with the destination forwards and in memory order."""
    still = (0,) * len(dst.shape)
    extras = first.strides if first else still, second.strides if second else still
    axes: list[tuple[int, ...]] = list(zip(dst.shape, dst.strides, src.strides, *extras))
    offsets = NO_OFFSETS
    if dst.low:
        for number, axis in enumerate([Axis(*each) for each in axes]):
            if axis.dst < 0:
                offsets = moved(offsets, axis, axis.extent - 1)
                axes[number] = axis.resized(axis.extent, -1)
    axes.sort(key=_destination_stride)
    return tuple.__new__(Box, (merged(axes), dst.size, offsets))


_destination_stride = itemgetter(1)


def halves(extent: int) -> tuple[int, int]:
    """The first half is round where it can be, so that the second starts as well aligned."""
    quantum = 1 << min(8, max(0, extent.bit_length() - 4))
    first = extent // 2 // quantum * quantum
    return first, extent - first


def parts(limits: Limits, box: Box, element_traffic: int) -> list[Box]:
    """Boxes that each fit one dispatch: its 32-bit offsets, and a driver's watchdog."""
    max_elements = min(limits.submit_bytes // element_traffic or 1, limits.span_bytes)
    reach = 0
    for extent, dst, src, first, second in box.axes:
        reach += extent * (abs(dst) | abs(src) | abs(first) | abs(second))
    if box.size <= max_elements and reach < limits.span_bytes:  # a quick bound on every span
        return [box]

    def axis_to_cut(whole: Box) -> int | None:
        extents, *operands = zip(*whole.axes) if whole.axes else [()]
        for strides in filter(any, operands):
            spans = [(extent - 1) * abs(stride) for extent, stride in zip(extents, strides)]
            if sum(spans) >= limits.span_bytes:
                return spans.index(max(spans))
        return _gentlest_cut(whole.axes) if whole.size > max_elements else None

    return [
        box_of([axis for axis in part.axes if axis.extent > 1], part.offsets)
        for part in _bisected(box, axis_to_cut)
    ]


def _bisected(box: Box, axis_to_cut: Callable[[Box], int | None]) -> Iterator[Box]:
    """Halves a box along the axis that the function names, until it names none."""
    cut = axis_to_cut(box)
    if cut is None:
        yield box
        return
    axis, start = box.axes[cut], 0
    for extent in halves(axis.extent):
        axes = (*box.axes[:cut], axis.resized(extent), *box.axes[cut + 1 :])
        yield from _bisected(box_of(axes, moved(box.offsets, axis, start)), axis_to_cut)
        start = extent


def _gentlest_cut(axes: Sequence[Axis]) -> int:
    """The axis whose halves leave the longest runs on both sides."""

    def shorter_run(i: int) -> int:
        strides = [abs(stride) for stride in (axes[i].dst, axes[i].src) if stride]
        return axes[i].extent * min(strides, default=0)

    return max((i for i, axis in enumerate(axes) if axis.extent > 1), key=shorter_run)
