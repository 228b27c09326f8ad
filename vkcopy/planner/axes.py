"""Reduces several operands' layouts to one short list of axes, and cuts that into pieces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import prod
from typing import NamedTuple

from vkcopy.layout import Layout

Offsets = tuple[int, ...]


class Axis(NamedTuple):
    """An extent and each operand's stride in bytes."""

    extent: int
    dst: int
    src: int
    scale: int = 0
    bias: int = 0
    indexed: int = 0  # 1 along the axis of a gather or scatter

    def resized(self, extent: int, step: int = 1) -> "Axis":
        return Axis(extent, *[stride * step for stride in self[1:]])


class Box(NamedTuple):
    axes: tuple[Axis, ...]  # fastest first
    offsets: Offsets = (0,) * 5  # of each operand's first element

    @property
    def size(self) -> int:
        return prod(axis.extent for axis in self.axes)


def axes_of(*layouts: Layout) -> list[Axis]:
    return list(map(Axis, layouts[0].shape, *[layout.strides for layout in layouts]))


def moved(offsets: Offsets, axis: Axis, steps: int) -> Offsets:
    return tuple([offset + stride * steps for offset, stride in zip(offsets, axis[1:])])


def merged(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Drops axes of one element, and joins neighbours that all operands walk as one."""
    result: list[Axis] = []
    for axis in axes:
        if axis.extent == 1:
            continue
        if result and result[-1].resized(axis.extent, result[-1].extent) == axis:
            result[-1] = result[-1].resized(result[-1].extent * axis.extent)
        else:
            result.append(axis)
    return tuple(result)


def simplified(axes: Iterable[Axis]) -> Box:
    """Walks the destination forwards and in memory order."""
    offsets = Box(()).offsets
    forward = []
    for axis in axes:
        if axis.dst < 0:
            offsets = moved(offsets, axis, axis.extent - 1)
            axis = axis.resized(axis.extent, -1)
        forward.append(axis)
    return Box(merged(sorted(forward, key=lambda axis: axis.dst)), offsets)


def common_alignment(address: int, strides: Iterable[int], at_most: int) -> int:
    """The largest power of two that divides all of these."""
    bits = address | at_most
    for stride in strides:
        bits |= stride
    return bits & -bits


def halves(extent: int) -> tuple[int, int]:
    """The first half is round where it can be, so that the second starts as well aligned."""
    quantum = 1 << min(8, max(0, extent.bit_length() - 4))
    first = extent // 2 // quantum * quantum
    return first, extent - first


def bisected(box: Box, axis_to_cut: Callable[[Sequence[Axis]], int | None]) -> Iterator[Box]:
    """Halves a box along the axis that the function names, until it names none."""
    cut = axis_to_cut(box.axes)
    if cut is None:
        yield box
        return
    axis, start = box.axes[cut], 0
    for extent in halves(axis.extent):
        axes = (*box.axes[:cut], axis._replace(extent=extent), *box.axes[cut + 1 :])
        yield from bisected(Box(axes, moved(box.offsets, axis, start)), axis_to_cut)
        start = extent


def gentlest_cut(axes: Sequence[Axis]) -> int:
    """The axis whose halves leave the longest runs on both sides."""

    def shorter_run(i: int) -> int:
        strides = [abs(stride) for stride in (axes[i].dst, axes[i].src) if stride]
        return axes[i].extent * min(strides, default=0)

    return max((i for i, axis in enumerate(axes) if axis.extent > 1), key=shorter_run)


def pieces(box: Box, max_elements: int, max_span: int) -> Iterator[Box]:
    """Boxes that each fit one dispatch."""

    def axis_to_cut(axes: Sequence[Axis]) -> int | None:
        extents, *operands = zip(*axes) if axes else [()]
        for strides in filter(any, operands):
            spans = [(extent - 1) * abs(stride) for extent, stride in zip(extents, strides)]
            if sum(spans) >= max_span:
                return spans.index(max(spans))
        return gentlest_cut(axes) if prod(extents) > max(max_elements, 1) else None

    for axes, offsets in bisected(box, axis_to_cut):
        yield Box(tuple(axis for axis in axes if axis.extent > 1), offsets)
