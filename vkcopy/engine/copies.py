"""Routes for copies and fills, and the temporaries that other routes need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

import numpy as np

from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Scaling
from vkcopy.core.arithmetic import common_alignment
from vkcopy.core.layout import Layout, Shape, dense, make_layout
from vkcopy.engine import operands
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import Subcalls, call
from vkcopy.engine.delegation import delegate
from vkcopy.engine.host.overlap import may_overlap
from vkcopy.engine.host.transfer import stream
from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.refs import HOST, STAGING, Ref
from vkcopy.engine.steps import Run
from vkcopy.engine.view import View
from vkcopy.planner import runs
from vkcopy.planner.conversion import NO_EFFECTS, Effects, conversion_of

# Reading staging again costs a trip over the bus each time, but a copy of it costs a dispatch.
_REREAD_BYTES = 16 << 10


def copy(
    b: Builder,
    dst: Ref,
    src: Ref,
    effects: Effects = NO_EFFECTS,
    factors: Sequence[Ref] = (),
    step: Run | None = None,
) -> None:
    """Copies between any places. A source of another shape pairs up in C order.

    `factors` are words, or arrays of the destination's shape. The dispatches join `step` if the
    operands need no preparation.
    """
    if dst.layout.shape != src.layout.shape:
        _copy_reshaped(b, dst, src, effects, factors)
    elif not dst.layout.size:
        return
    elif dst.place is HOST or src.place is HOST or (factors and HOST in [f.place for f in factors]):
        plain = effects == NO_EFFECTS and dst.layout.dtype == src.layout.dtype
        one_pass = effects.scaling is not Scaling.BY_ARRAYS
        function = copy_with_factors if factors else copy
        stream(b, function, (effects,), dst, src, *factors, one_pass=one_pass, plain=plain)
    elif not (dst.aligned and src.aligned):
        _copy_unaligned(b, dst, src, effects, factors)
    else:
        _dispatch(b, dst, src, effects, factors, step)


def copy_with_factors(
    b: Builder, dst: Ref, src: Ref, scale: Ref, bias: Ref, effects: Effects
) -> None:
    copy(b, dst, src, effects, (scale, bias) if effects.scaling else ())


def _dispatch(
    b: Builder,
    dst: Ref,
    src: Ref,
    effects: Effects,
    factors: Sequence[Ref],
    step: Run | None = None,
) -> None:
    steps = len(b.steps)
    if b.overlaps(src, dst) and not b.same_elements(src, dst):
        src = snapshot(b, src)
    elif src.place is STAGING:
        src = resident(b, src)
    if factors and effects.scaling is Scaling.BY_ARRAYS:
        factors = [readable(b, each, dst, effects.work_type) for each in factors]
    b.run_copy(dst, src, effects, factors, step if len(b.steps) == steps else None)


def fill(b: Builder, dst: Ref, low: Ref, high: Ref, dtype: np.dtype, effects: Effects) -> None:
    """Writes one value of `dtype`, whose bits are in two words, to every element."""
    if not dst.layout.size:
        return
    if dst.place is HOST:
        stream(b, fill, (dtype, effects), dst, low, high, one_pass=True)
        return
    direct = dst if dst.aligned else b.temporary(dense((), dst.layout.dtype))
    conversion = conversion_of(dst.layout.dtype, dtype, effects)
    b.run(
        runs.plan_fill(b.tuning, direct.layout, conversion, direct.phase),
        direct,
        b.zero_word(),
        low,
        high,
    )
    if direct is not dst:
        copy(b, dst, direct.broadcast(dst.shape))


def fill_with_zero_bits(b: Builder, dst: Ref) -> None:
    zero = b.zero_word()
    fill(b, dst, zero, zero, dst.layout.dtype, NO_EFFECTS)


def snapshot(b: Builder, src: Ref, dtype: np.dtype | None = None) -> Ref:
    """The same values in fresh, aligned memory on the device. Broadcast axes stay broadcast."""
    compact = src.layout.compact
    if dtype is not None:
        compact = dense(compact.shape, dtype, compact.axis_order)
    result = b.temporary(compact)
    copy(b, result, src.with_layout(src.layout.unbroadcast))
    return result.broadcast(src.shape)


def contiguous_copy(b: Builder, src: Ref, dtype: np.dtype | None = None) -> Ref:
    result = b.temporary(dense(src.shape, src.layout.dtype if dtype is None else dtype))
    copy(b, result, src)
    return result


def resident(b: Builder, src: Ref) -> Ref:
    """`src`, or a snapshot of it if its repeats would cross the bus many times."""
    rereads = src.place is STAGING and src.layout.has_repeats and src.layout.nbytes > _REREAD_BYTES
    return snapshot(b, src) if rereads else src


def readable(b: Builder, src: Ref, dst: Ref, dtype: np.dtype | None = None) -> Ref:
    """`src` in a form, and perhaps of a type, that a kernel can read while it writes `dst`."""
    other_type = dtype is not None and dtype != src.layout.dtype
    if other_type or src.place is HOST or not src.aligned or b.overlaps(src, dst):
        return snapshot(b, src, dtype)
    return resident(b, src)


def writable(b: Builder, dst: Ref, keep: bool = False) -> Ref:
    """`dst` if a kernel can write it. Else a temporary, for `write_back`, with `keep` a copy."""
    if keep and not dst.slot:
        b.keep_destination()
    if dst.place is not HOST and dst.aligned:
        return dst
    return snapshot(b, dst) if keep else b.temporary(dst.layout.compact)


def write_back(b: Builder, dst: Ref, direct: Ref) -> None:
    if direct is not dst:
        copy(b, dst, direct)


def _copy_unaligned(
    b: Builder, dst: Ref, src: Ref, effects: Effects, factors: Sequence[Ref]
) -> None:
    """Bits move in smaller units. Anything more goes through aligned temporaries."""
    b.needs_exact_extents()
    to, of = dst.layout, src.layout
    if conversion_of(to.dtype, of.dtype, effects).moves_bits:
        unit = common_alignment(
            dst.phase | src.phase, [to.stride_bits, of.stride_bits], to.itemsize
        )
        copy(b, dst.with_layout(_in_units(to, unit)), src.with_layout(_in_units(of, unit)))
        return
    src = src if src.aligned else snapshot(b, src)
    direct = writable(b, dst)
    copy(b, direct, src, effects, factors)
    write_back(b, dst, direct)


def _in_units(layout: Layout, unit: int) -> Layout:
    shape, strides = (*layout.shape, layout.itemsize // unit), (*layout.strides, unit)
    return make_layout(shape, strides, np.dtype(f"u{unit}"))


def _copy_reshaped(
    b: Builder, dst: Ref, src: Ref, effects: Effects, factors: Sequence[Ref]
) -> None:
    b.needs_exact_extents()
    to, of = dst.layout, src.layout
    by_arrays = effects.scaling is Scaling.BY_ARRAYS
    if layout := layouts.reshaped(of, to.shape):
        copy(b, dst, src.with_layout(layout), effects, factors)
    elif not by_arrays and (layout := layouts.reshaped(to, of.shape)):
        copy(b, dst.with_layout(layout), src, effects, factors)
    elif HOST in [each.place for each in (dst, src, *factors)]:
        by_buffer = partial(_reshape_through_buffer, effects=effects)
        delegate(b, "reshape through a buffer on the device", by_buffer, dst, src, *factors)
    elif by_arrays or not (
        dst.aligned and src.aligned and runs.can_reshape_in_one_pass(b.tuning, to, of)
    ):
        copy(
            b, dst, contiguous_copy(b, src).with_layout(dense(to.shape, of.dtype)), effects, factors
        )
    else:
        _dispatch(b, dst, src, effects, factors)


def _reshape_through_buffer(
    subcall: Subcalls, dst: Operand, src: Operand, *factors: Operand, effects: Effects
) -> None:
    to, of = layout_of(dst), layout_of(src)
    src = apart_from(subcall, dst, src)
    by_arrays = effects.scaling is Scaling.BY_ARRAYS
    if by_arrays:
        factors = tuple(apart_from(subcall, dst, each) for each in factors)
    length = max(1, subcall.context.limits.buffer_bytes // of.itemsize)
    flat = subcall(allocate, (dense((min(length, to.size),), of.dtype),), None)
    for start in range(0, to.size, length):
        stop = min(start + length, to.size)
        for key, part in _flat_parts(flat, of.shape, start, stop):
            subcall(copy, (), part, operands.sliced(src, key))
        for key, part in _flat_parts(flat, to.shape, start, stop):
            own = [operands.sliced(each, key) for each in factors] if by_arrays else factors
            subcall(
                copy_with_factors if own else copy,
                (effects,),
                operands.sliced(dst, key),
                part,
                *own,
            )


def _flat_parts(flat: View, shape: Shape, start: int, stop: int) -> Iterator[tuple[tuple, View]]:
    """The boxes that make up elements [start, stop) in C order, each with its part of `flat`."""
    sizes = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    position = start
    while position < stop:
        index = [position // size % extent for size, extent in zip(sizes, shape)]
        axis = next(i for i, n in enumerate(sizes) if position % n == 0 and position + n <= stop)
        count = min(shape[axis] - index[axis], (stop - position) // sizes[axis])
        box = dense((count, *shape[axis + 1 :]), flat._layout.dtype)
        key = (*index[:axis], slice(index[axis], index[axis] + count))
        yield key, flat._with(box, (position - start) * box.itemsize)
        position += box.size


def allocate(b: Builder, _: None, layout: Layout) -> None:
    b.result(layout)


def _compact_copy(b: Builder, _: None, src: Ref) -> None:
    copy(b, b.result(src.layout.compact), src)


def apart_from(subcall: Subcalls, dst: Operand, src: Operand) -> Operand:
    """`src`, or a copy of it on the same side of the bus if writing `dst` could change it."""
    if not may_overlap(dst, src):
        return src
    layout = layout_of(src)
    distinct = operands.with_layout(src, layout.unbroadcast)
    on_device = isinstance(src, View)
    fresh = (
        subcall(_compact_copy, (), None, distinct) if on_device else np.array(distinct, order="K")
    )
    return operands.broadcast(fresh, layout.shape)


def downloaded(view: View) -> np.ndarray:
    """The same values on the host. Broadcast axes stay broadcast."""
    distinct = view._with(view._layout.unbroadcast)
    host = operands.host_array(distinct._layout.compact)
    call(view._context, copy, (), [host, distinct])
    return np.asarray(operands.broadcast(host, view._layout.shape))
