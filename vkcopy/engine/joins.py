"""Copies many inputs into neighbouring parts of one destination."""

from array import array
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from vkcopy.dtypes import UINT8
from vkcopy.engine import general, pieces
from vkcopy.engine.copies import contiguous_copy, copy_program, readable
from vkcopy.engine.operands import (
    Operand,
    along,
    layout_of,
    refuse_while_recording,
    sliced,
    with_layout,
)
from vkcopy.engine.views import View
from vkcopy.engine.workers import move
from vkcopy.layout import Layout
from vkcopy.planner import joins, tuning
from vkcopy.planner.plan import ALIGNMENT
from vkcopy.runtime.commands import Launch
from vkcopy.runtime.context import Context


def join(
    device: Context, dst: Operand, inputs: Sequence[Operand], layouts: tuple[Layout, ...], axis: int
) -> None:
    """`layouts` give the inputs the destination's shape, except along `axis`.

    They stand apart because a new view of each of a thousand inputs takes longer than the join.
    """
    to = layout_of(dst)
    if isinstance(dst, View) and all([isinstance(a, View) and a.device is device for a in inputs]):
        _join_views(dst, inputs, layouts, axis)  # type: ignore[arg-type]
        return
    refuse_while_recording("a host array or an array on another device")
    inputs = [general.reachable(device, each) for each in map(with_layout, inputs, layouts)]
    from_host = sum(each.nbytes for each in inputs if isinstance(each, np.ndarray))
    extra = max(from_host, 0 if isinstance(dst, View) else to.nbytes)
    if extra <= device.limits.buffer_bytes:
        result = dst if isinstance(dst, View) else View.allocate(device, to.compact)
        views = _uploaded_together(device, inputs)
        _join_views(result, views, tuple(each.layout for each in views), axis)
        if result is not dst:
            general.copy(device, dst, result)
        return
    inputs = [pieces.apart_from(dst, each) for each in inputs]
    bounds = list(accumulate((layout_of(each).shape[axis] for each in inputs), initial=0))
    for src, start, stop in zip(inputs, bounds, bounds[1:]):
        general.copy(device, sliced(dst, along(axis, slice(start, stop))), src)


def _uploaded_together(device: Context, inputs: Sequence[Operand]) -> list[View]:
    """Small host arrays share one transfer."""
    small = {
        number: layout_of(each).compact
        for number, each in enumerate(inputs)
        if isinstance(each, np.ndarray) and 0 < each.nbytes <= tuning.SMALL_COPY_BYTES
    }
    small = {n: layout for n, layout in small.items() if layout.shape == layout_of(inputs[n]).shape}
    starts = list(accumulate((-(-each.nbytes // 16) * 16 for each in small.values()), initial=0))
    packed = np.empty(starts[-1], UINT8)
    for (number, layout), start in zip(small.items(), starts):
        part = np.ndarray(layout.shape, layout.dtype, packed, start, layout.strides)
        move(part, np.asarray(inputs[number]))
    whole = general.on_device(device, packed)
    views = {
        n: whole.with_layout(layout, start) for (n, layout), start in zip(small.items(), starts)
    }
    return [views.get(n) or general.on_device(device, each) for n, each in enumerate(inputs)]


def _join_views(dst: View, inputs: Sequence[View], layouts: tuple[Layout, ...], axis: int) -> None:
    device = dst.device
    if not dst.layout.size:
        device.stream.check_usable()
        return
    if not dst.aligned:
        result = View.allocate(device, dst.layout.compact)
        _join_views(result, inputs, layouts, axis)
        general.copy(device, dst, result)
        return
    low, high = dst.span
    if not all([a.aligned and (a.span[1] <= low or a.span[0] >= high) for a in inputs]):
        inputs = [readable(each, dst) for each in map(View.with_layout, inputs, layouts)]
        layouts = tuple(each.layout for each in inputs)

    launches, rest = device.large_program(
        joins.plan_join, dst.layout, layouts, axis, dst.address % ALIGNMENT
    )
    if rest.to_gather_first:
        inputs = list(map(View.with_layout, inputs, layouts))
        for number in rest.to_gather_first:
            inputs[number] = contiguous_copy(inputs[number], rest.common_type)
        _join_views(dst, inputs, tuple(each.layout for each in inputs), axis)
        return

    calls: list[tuple[Launch, bytes]] = []
    if launches:
        addresses = device.table(array("Q", [each.address for each in inputs]).tobytes())
        for launch in launches:
            holding = launch._replace(table=(launch.table, addresses))
            calls.append((holding, launch.push_constants(dst.address, addresses.address, 0, 0)))
    for number, slot, offset in rest.separate:
        part, src = dst.with_layout(slot, offset), inputs[number].with_layout(layouts[number])
        for launch in copy_program(part, src, False):
            calls.append((launch, launch.push_constants(part.address, src.address, 0, 0)))

    reads = [each.span for each in inputs]
    if len(reads) > tuning.SEPARATE_INPUTS:
        reads = [(min([span[0] for span in reads]), max([span[1] for span in reads]))]
    device.target().run(calls, reads, [dst.span], [dst, inputs])
