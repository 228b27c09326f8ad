"""Copies many inputs into neighbouring parts of one destination."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from vkcopy.dtypes import UINT8
from vkcopy.engine import general, pieces
from vkcopy.engine.copies import contiguous_copy, copy_program, readable
from vkcopy.engine.operands import Operand, along, layout_of, sliced
from vkcopy.engine.views import View
from vkcopy.engine.workers import move
from vkcopy.layout import Layout, dense
from vkcopy.limits import Limits
from vkcopy.planner import joins, tuning
from vkcopy.planner.plan import ALIGNMENT, Plan
from vkcopy.runtime.commands import Launch
from vkcopy.runtime.context import Context


def join(device: Context, dst: Operand, inputs: Sequence[Operand], axis: int) -> None:
    """`inputs` have the destination's shape, except along `axis`."""
    to = layout_of(dst)
    if isinstance(dst, View) and all([isinstance(a, View) and a.device is device for a in inputs]):
        join_views(dst, inputs, axis)  # type: ignore[arg-type]
        return
    inputs = [general.reachable(device, each) for each in inputs]
    from_host = sum(each.nbytes for each in inputs if isinstance(each, np.ndarray))
    extra = max(from_host, 0 if isinstance(dst, View) else to.nbytes)
    if extra <= device.limits.buffer_bytes:
        result = dst if isinstance(dst, View) else View.allocate(device, to.compact)
        join_views(result, _uploaded_together(device, inputs), axis)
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


def join_views(dst: View, inputs: Sequence[View], axis: int) -> None:
    if not dst.layout.size:
        dst.device.stream.check_usable()
        return
    if not dst.aligned:
        result = View.allocate(dst.device, dst.layout.compact)
        join_views(result, inputs, axis)
        general.copy(dst.device, dst, result)
        return
    low, high = dst.span
    inputs = [
        each
        if each.aligned and (each.span[1] <= low or each.span[0] >= high)
        else readable(each, dst)
        for each in inputs
    ]
    if joins.wants_interleave(dst.layout, len(inputs), axis):
        inputs = _as_rows(dst, inputs, axis)
        planner, arguments = _plan_interleave, ()
    else:
        planner, arguments = joins.plan_batches, (axis, dst.address % ALIGNMENT)  # type: ignore[assignment]
    layouts = tuple([each.layout for each in inputs])
    launches, separate = dst.device.large_program(planner, dst.layout, layouts, *arguments)

    calls: list[tuple[Launch, bytes]] = []
    if launches:
        addresses = dst.device.table(np.array([a.address for a in inputs], np.uint64).tobytes())
        for launch in launches:
            holding = launch._replace(table=(launch.table, addresses))
            calls.append((holding, launch.push_constants(dst.address, addresses.address, 0, 0)))
    for number, slot, offset in separate:
        part, src = dst.with_layout(slot, offset), inputs[number]
        for launch in copy_program(part, src, False):
            calls.append((launch, launch.push_constants(part.address, src.address, 0, 0)))

    reads = [each.span for each in inputs if each.layout.size]
    if len(reads) > tuning.SEPARATE_INPUTS:
        lows, highs = zip(*reads)
        reads = [(min(lows), max(highs))]
    dst.device.target().run(calls, reads, [dst.span], [dst, inputs])


def _plan_interleave(limits: Limits, dst: Layout, inputs: Sequence[Layout]) -> tuple[Plan, list]:
    return joins.plan_interleave(limits, dst, inputs), []


def _as_rows(dst: View, inputs: Sequence[View], axis: int) -> list[View]:
    """Views of (rows, columns) and of one type. An input that has none is copied first."""
    inputs = [each for each in inputs if each.layout.size]
    types = {each.layout.dtype for each in inputs}
    dtype = types.pop() if len(types) == 1 else dst.layout.dtype
    result = []
    for each in inputs:
        rows = joins.as_rows(dst.device.limits, each.layout, axis)
        if rows is None or rows.dtype != dtype:
            each = contiguous_copy(each, dtype)
            rows = dense(joins.rows_and_columns(each.layout, axis), dtype)
        result.append(each.with_layout(rows))
    return result
