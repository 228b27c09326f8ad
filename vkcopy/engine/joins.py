"""Copies many inputs into neighbouring parts of one destination."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from vkcopy.core.dtypes import UINT8
from vkcopy.core.layout import Layout
from vkcopy.engine import general, pieces
from vkcopy.engine.copies import readable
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
        if isinstance(each, np.ndarray) and 0 < each.nbytes <= device.tuning.small_copy_bytes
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

    start = 0
    for src in map(View.with_layout, inputs, layouts):
        stop = start + src.layout.shape[axis]
        general.copy(device, dst.sliced(along(axis, slice(start, stop))), src)
        start = stop
