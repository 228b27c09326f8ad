"""A copy between any two operands: on the host or any device, scaled, or of another shape."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from vkcopy.core import layout as layouts
from vkcopy.core.dtypes import working_type
from vkcopy.core.layout import Shape, dense
from vkcopy.engine import pieces, transfer
from vkcopy.engine.copies import Scalars, contiguous_copy, copy_views
from vkcopy.engine.operands import (
    Operand,
    broadcast,
    layout_of,
    refuse_while_recording,
    sliced,
    with_layout,
)
from vkcopy.engine.views import View, constant
from vkcopy.planner.runs import can_reshape_in_one_pass
from vkcopy.runtime.context import CACHED_TABLE_BYTES, Context


def copy(
    device: Context,
    dst: Operand,
    src: Operand,
    factors: Scalars | Sequence[Operand] = (),
    saturate: bool = False,
    progress: bool = False,
) -> None:
    """Factors have the destination's shape. A source of another shape pairs up in C order."""
    src = reachable(device, src)
    to, of = layout_of(dst), layout_of(src)
    scalars, arrays = (factors, ()) if isinstance(factors, Scalars) else ((), factors)
    if arrays:
        arrays = [_near_factor(device, each, working_type(to.dtype, of.dtype)) for each in arrays]
    if to.shape != of.shape:
        dst, src = matched_by_views(dst, src, not arrays)
        if layout_of(dst).shape != layout_of(src).shape:
            _copy_reshaped(device, dst, src, scalars, arrays, saturate)
            return
    if isinstance(dst, View) and isinstance(src, View) and not arrays:
        copy_views(dst, src, scalars, saturate)
    elif factors or saturate or not transfer.move_directly(device, dst, src, progress):

        def copy_piece(dst_part: View, src_part: View, *factor_parts: View) -> None:
            copy_views(dst_part, src_part, scalars or factor_parts, saturate)

        transfer.stream(
            device, copy_piece, dst, [src, *arrays], progress=progress, one_pass=not arrays
        )


def reachable(device: Context, operand: Operand) -> Operand:
    """An array on another device comes over by way of the host."""
    if isinstance(operand, np.ndarray) or operand.device is device:
        return operand
    refuse_while_recording("a copy between devices")
    distinct = operand.with_layout(operand.layout.unbroadcast)
    host = host_array(distinct.layout.compact)
    copy(operand.device, host, distinct)
    transfer.raise_faults(operand.device, host)
    return broadcast(host, operand.layout.shape)


def on_device(device: Context, operand: Operand) -> View:
    """The operand itself, or an upload of it in which broadcast axes stay broadcast."""
    operand = reachable(device, operand)
    if isinstance(operand, View):
        return operand
    layout = layout_of(operand)
    result = View.allocate(device, layout.compact)
    copy(device, result, with_layout(operand, layout.unbroadcast))
    return result.with_layout(layouts.broadcast(layout.compact, layout.shape))


def frozen(device: Context, array: np.ndarray) -> View:
    """A small host array as a constant, which a recording may hold."""
    layout = dense(array.shape, layout_of(array).dtype)
    return constant(device, array.astype(layout.dtype, copy=False).tobytes(), layout)


def host_array(layout: layouts.Layout) -> np.ndarray:
    """A new NumPy array with a dense layout."""
    if layout.c_contiguous:
        return np.empty(layout.shape, layout.dtype)
    return np.ndarray(layout.shape, layout.dtype, strides=layout.strides)


def _near_factor(device: Context, factor: Operand, dtype: np.dtype) -> Operand:
    factor = reachable(device, factor)
    layout = layout_of(factor)
    if isinstance(factor, View) or not 0 < layout.unbroadcast.size * 8 <= CACHED_TABLE_BYTES:
        return factor
    refuse_while_recording("a host array")
    with np.errstate(all="ignore"):
        values = np.asarray(with_layout(factor, layout.unbroadcast), dtype)
    return broadcast(frozen(device, values), layout.shape)


def matched_by_views(dst: Operand, src: Operand, may_reshape_dst: bool) -> tuple[Operand, Operand]:
    """Gives one side the other's shape, if a view can."""
    to, of = layout_of(dst), layout_of(src)
    if layout := layouts.reshaped(of, to.shape):
        return dst, with_layout(src, layout)
    if may_reshape_dst and (layout := layouts.reshaped(to, of.shape)):
        return with_layout(dst, layout), src
    return dst, src


def _copy_reshaped(
    device: Context,
    dst: Operand,
    src: Operand,
    scalars: Scalars | tuple[()],
    arrays: Sequence[Operand],
    saturate: bool,
) -> None:
    to, of = layout_of(dst), layout_of(src)
    if isinstance(dst, View) and isinstance(src, View) and not arrays:
        if not can_reshape_in_one_pass(device.tuning, to, of):
            src = contiguous_copy(src).with_layout(dense(to.shape, of.dtype))
        copy_views(dst, src, scalars, saturate)
        return

    src, *arrays = (pieces.apart_from(dst, each) for each in (src, *arrays))
    length = max(1, device.limits.buffer_bytes // of.itemsize)
    flat = View.allocate(device, dense((min(length, to.size),), of.dtype))
    for start in range(0, to.size, length):
        stop = min(start + length, to.size)
        for key, part in _flat_parts(flat, of.shape, start, stop):
            copy(device, part, sliced(src, key))
        for key, part in _flat_parts(flat, to.shape, start, stop):
            parts = scalars or [sliced(each, key) for each in arrays]
            copy(device, sliced(dst, key), part, parts, saturate)


def _flat_parts(flat: View, shape: Shape, start: int, stop: int) -> Iterator[tuple[tuple, View]]:
    """The boxes that make up elements [start, stop) in C order, each with its part of `flat`."""
    sizes = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    position = start
    while position < stop:
        index = [position // size % extent for size, extent in zip(sizes, shape)]
        axis = next(i for i, n in enumerate(sizes) if position % n == 0 and position + n <= stop)
        count = min(shape[axis] - index[axis], (stop - position) // sizes[axis])
        box = dense((count, *shape[axis + 1 :]), flat.layout.dtype)
        key = (*index[:axis], slice(index[axis], index[axis] + count))
        yield key, flat.with_layout(box, (position - start) * box.itemsize)
        position += box.size
