"""Copies between views on one device."""

from typing import NamedTuple

import numpy as np

from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Scaling
from vkcopy.core.arithmetic import common_alignment
from vkcopy.core.dtypes import working_type
from vkcopy.core.layout import Layout, dense, make_layout
from vkcopy.engine.views import View, run
from vkcopy.planner.conversion import Effects
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import ALIGNMENT
from vkcopy.runtime.commands import Launch


class Scalars(NamedTuple):
    """The bits of a scale and a bias, in the working type."""

    scale: int
    bias: int


Factors = Scalars | tuple[View, ...] | tuple[()]


def copy_views(dst: View, src: View, factors: Factors = (), saturate: bool = False) -> None:
    """All shapes are equal, except that a source of another shape pairs up in C order."""
    if not dst.aligned or not src.aligned:
        _copy_unaligned(dst, src, factors, saturate)
        return
    if dst.overlaps(src) and not _same_elements(dst, src):
        src = snapshot(src)
    if factors:
        _copy_scaled(dst, src, factors, saturate)
    else:
        run(copy_program(dst, src, saturate), dst, src)


def copy_program(
    dst: View, src: View, saturate: bool, scaling: Scaling = Scaling.UNSCALED, *factors: Layout
) -> tuple[Launch, ...]:
    phases = dst.address % ALIGNMENT, src.address % ALIGNMENT
    effects = Effects(scaling, working_type(dst.layout.dtype, src.layout.dtype), saturate)
    return dst.device.program(plan_copy, dst.layout, src.layout, phases, effects, *factors)


def _copy_scaled(dst: View, src: View, factors: Factors, saturate: bool) -> None:
    if isinstance(factors, Scalars):
        run(copy_program(dst, src, saturate, Scaling.BY_SCALARS), dst, src, *factors)
        return
    scale, bias = (_usable_factor(each, dst, src) for each in factors)
    launches = copy_program(dst, src, saturate, Scaling.BY_ARRAYS, scale.layout, bias.layout)
    run(launches, dst, src, scale, bias)


def snapshot(view: View, dtype: np.dtype | None = None) -> View:
    """The same values in fresh, aligned memory. Broadcast axes stay broadcast."""
    compact = view.layout.compact
    if dtype is not None:
        compact = dense(compact.shape, dtype, compact.axis_order)
    copy = View.allocate(view.device, compact)
    copy_views(copy, view.with_layout(view.layout.unbroadcast))
    return copy.with_layout(layouts.broadcast(compact, view.layout.shape))


def contiguous_copy(view: View, dtype: np.dtype | None = None) -> View:
    layout = dense(view.layout.shape, view.layout.dtype if dtype is None else dtype)
    copy = View.allocate(view.device, layout)
    copy_views(copy, view)
    return copy


def readable(src: View, dst: View) -> View:
    """`src` in a form that a kernel can read while it writes `dst`."""
    return src if src.aligned and not src.overlaps(dst) else snapshot(src)


def _same_elements(dst: View, src: View) -> bool:
    """Every kernel reads an element before it writes the same one, so this overlap is safe."""
    same_size = dst.layout.itemsize == src.layout.itemsize
    return dst.address == src.address and same_size and dst.layout.same_steps(src.layout)


def _usable_factor(factor: View, dst: View, src: View) -> View:
    dtype = working_type(dst.layout.dtype, src.layout.dtype)
    return readable(factor, dst) if factor.layout.dtype == dtype else snapshot(factor, dtype)


def _copy_unaligned(dst: View, src: View, factors: Factors, saturate: bool) -> None:
    """Bits move in smaller units. Anything more goes through aligned temporaries."""
    to, of = dst.layout, src.layout
    if to.dtype == of.dtype and to.shape == of.shape and not factors and not saturate:
        strides = [to.stride_bits, of.stride_bits]
        unit = common_alignment(dst.address | src.address, strides, to.itemsize)
        copy_views(dst.with_layout(_in_units(to, unit)), src.with_layout(_in_units(of, unit)))
    elif not src.aligned:
        copy_views(dst, snapshot(src), factors, saturate)
    else:
        result = View.allocate(dst.device, to.compact)
        copy_views(result, src, factors, saturate)
        copy_views(dst, result)


def _in_units(layout: Layout, unit: int) -> Layout:
    shape, strides = (*layout.shape, layout.itemsize // unit), (*layout.strides, unit)
    return make_layout(shape, strides, np.dtype(f"u{unit}"))
