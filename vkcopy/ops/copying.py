"""The main job: a change of layout, a cast and a scale in one pass."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Scaling
from vkcopy.core.layout import Layout
from vkcopy.engine import copies, masks
from vkcopy.engine.builder import Builder, RouteFunction
from vkcopy.engine.calls import Options, call
from vkcopy.engine.explaining import Plan, explained_steps, plan_of
from vkcopy.engine.growth.families import growable
from vkcopy.engine.operands import layout_of
from vkcopy.engine.refs import Ref
from vkcopy.ops import scaling
from vkcopy.ops.arguments import (
    PYTHON_SCALARS,
    check_byte_order,
    context_of,
    destination,
    is_scalar,
    sized,
    source,
)
from vkcopy.ops.scalars import FORCED, Scalar, scalar
from vkcopy.planner.conversion import NO_EFFECTS, Effects
from vkcopy.runtime.context import Context

if TYPE_CHECKING:
    from vkcopy.array import Array

Call = tuple[Context, RouteFunction, Options, list[Any]]


def copyto(
    dst: Any,
    src: Any,
    casting: str = "same_kind",
    where: Any = True,
    *,
    scale: Any = None,
    bias: Any = None,
    reshape: bool = False,
    saturate: bool = False,
    rounding: str = "truncate",
    progress: bool = False,
) -> None:
    """Writes `src * scale + bias` to `dst`, as if `src` were read first.

    Args:
        dst: An `Array`, a NumPy array, or a CPU or CUDA tensor.
        src: Any array or number that broadcasts to `dst`.
        casting: NumPy's rule for which casts are allowed.
        where: Booleans that broadcast to `dst`. Only elements where it is set are written.
        scale: A number or array by which to multiply.
        bias: A number or array to add after that.
        reshape: Lets `src` have any shape of the same size. Elements pair up in C order.
        saturate: Clamps values past the range of `dst`'s type to its largest finite value.
        rounding: How floats become integers: "truncate", or "nearest" with ties to even.
        progress: Shows a bar while host operands stream.
    """
    context, function, options, operands = copy_call(
        dst, src, casting, where, scale, bias, reshape, saturate, rounding
    )
    call(context, function, options, operands, progress)


def explain(
    dst: Any,
    src: Any,
    casting: str = "same_kind",
    where: Any = True,
    *,
    scale: Any = None,
    bias: Any = None,
    reshape: bool = False,
    saturate: bool = False,
    rounding: str = "truncate",
) -> Plan:
    """The steps that `copyto` would run with the same arguments. Nothing is written."""
    arguments = copy_call(dst, src, casting, where, scale, bias, reshape, saturate, rounding)
    return plan_of(explained_steps(*arguments))


def copy_call(
    dst: Any,
    src: Any,
    casting: str,
    where: Any,
    scale: Any,
    bias: Any,
    reshape: bool,
    saturate: bool,
    rounding: str,
) -> Call:
    dst, mask = destination(dst, where is True), None
    if scale is None and bias is None and where is True and not is_scalar(src):
        src, effects = source(src), scaling.effects_of(saturate, rounding)
        if casting == "no":
            check_byte_order(dst, src)
        return context_of(dst, src), copy_checked, (casting, reshape, effects), [dst, src]

    to, unscaled = layout_of(dst).dtype, scale is None and bias is None
    number = scalar(src, to if unscaled else None, casting, saturate) if is_scalar(src) else None
    if number and unscaled and where is True and not reshape:
        return fill_call(
            context_of(dst), dst, number, casting, scaling.effects_of(saturate, rounding)
        )
    src = None if number else source(src)
    if where is not True:
        mask = None if is_scalar(where) else source(where, dtypes.BOOL)
    if not unscaled:
        scale, bias = scaling.factor(scale), scaling.factor(bias)
    context = context_of(dst, src, scale, bias, mask)
    if number:
        src = number.as_constant(context)
    if where is not True and mask is None:
        mask = scalar(bool(where)).as_constant(context)
    if casting == "no":
        check_byte_order(dst, src)
    effects, scale, bias = scaling.scaled(
        context, to, layout_of(src).dtype, scale, bias, saturate, rounding
    )
    return context, copy_with_more, (casting, reshape, effects), [dst, src, scale, bias, mask]


def fill_call(context: Context, dst: Any, number: Scalar, casting: str, effects: Effects) -> Call:
    """The number's bits travel with the job, so every value shares one route."""
    return context, _fill, (number.layout.dtype, casting, effects), [dst, number.low, number.high]


def _fill(
    b: Builder, dst: Ref, low: Ref, high: Ref, dtype: np.dtype, casting: str, effects: Effects
) -> None:
    dtypes.check_cast(dst.layout.dtype, dtype, casting)
    copies.fill(b, dst, low, high, dtype, effects)


@growable
def copy_checked(
    b: Builder,
    dst: Ref,
    src: Ref,
    casting: str,
    reshape: bool = False,
    effects: Effects = NO_EFFECTS,
) -> None:
    copies.copy(b, dst, _paired(dst, src, casting, reshape, effects), effects)


@growable
def copy_with_more(
    b: Builder,
    dst: Ref,
    src: Ref,
    scale: Ref,
    bias: Ref,
    mask: Ref | None,
    casting: str,
    reshape: bool,
    effects: Effects,
) -> None:
    src = _paired(dst, src, casting, reshape, effects)
    if effects.scaling is Scaling.BY_ARRAYS:
        scale, bias = scale.broadcast(dst.shape), bias.broadcast(dst.shape)
    if mask is None:
        copies.copy_with_factors(b, dst, src, scale, bias, effects)
        return
    dtypes.check_cast(dtypes.BOOL, mask.layout.dtype, "safe")
    mask = mask.broadcast(dst.shape)
    if src.shape != dst.shape:
        src = copies.contiguous_copy(b, src).with_layout(layouts.dense(dst.shape, src.layout.dtype))
    masks.masked_copy(b, dst, mask, src, scale, bias, effects)


def _paired(dst: Ref, src: Ref, casting: str, reshape: bool, effects: Effects) -> Ref:
    dtypes.check_cast(dst.layout.dtype, src.layout.dtype, casting, effects.scaled_in)
    if reshape and src.layout.size != dst.layout.size:
        raise ValueError(f"cannot reshape array of size {src.layout.size} into shape {dst.shape}")
    return src if reshape else src.broadcast(dst.shape)


def scale(
    a: Any,
    factor: Any,
    bias: Any = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    saturate: bool = False,
    rounding: str = "truncate",
    progress: bool = False,
) -> Any:
    """Returns `a * factor + bias`, in one pass.

    Args:
        a: Any array.
        factor: A number or array, which broadcasts with `a`.
        bias: The same, or None.
        dtype: The result's type. It defaults to that of `out`, else to `a`'s if that is a float
            of 16 bits or more, else to float32.
        out: Where to write the result. It may be `a`.
        saturate, rounding, progress: As for `copyto`.
    """
    src = source(a)
    wanted = None if dtype is None else dtypes.element_type(dtype)
    factor, bias = scaling.factor(1 if factor is None else factor), scaling.factor(bias)
    if out is not None:
        dst = destination(out, True)
        if wanted is not None and wanted != layout_of(dst).dtype:
            raise TypeError(f"dtype is {wanted}, but out is {layout_of(dst).dtype}")
        casting = "same_kind" if wanted is None else "unsafe"
        call(*copy_call(dst, src, casting, True, factor, bias, False, saturate, rounding), progress)
        return out
    context, of = context_of(src, factor, bias), layout_of(src).dtype
    wanted = dtypes.scaled_type(of) if wanted is None else wanted
    effects, factor, bias = scaling.scaled(context, wanted, of, factor, bias, saturate, rounding)
    return call(context, scaled_result, (wanted, effects), [None, src, factor, bias], progress)


@growable
def scaled_result(
    b: Builder, _: None, src: Ref, scale: Ref, bias: Ref, dtype: np.dtype, effects: Effects
) -> None:
    dst = b.result(sized(layouts.common_shape(src.shape, scale.shape, bias.shape), dtype))
    copy_with_more(b, dst, src, scale, bias, None, "unsafe", False, effects)


@growable
def converted(
    b: Builder,
    _: None,
    src: Ref,
    dtype: np.dtype | None,
    order: str | None,
    casting: str = "unsafe",
    effects: Effects = NO_EFFECTS,
) -> None:
    """The route to a new array with the values of `src`."""
    of = src.layout
    dtype = of.dtype if dtype is None else dtype
    dtypes.check_cast(dtype, of.dtype, casting)
    if order in ("A", "a"):  # a slice is contiguous at just one length
        b.needs_exact_extents()
    axes = None if order == "C" else layouts.axis_order(order, len(of.shape), of)
    copies.copy(b, b.result(layouts.dense(of.shape, dtype, axes)), src, effects)


def has_order(layout: Layout, order: str | None) -> bool:
    """Whether an array needs no copy to be in one of NumPy's orders."""
    letter = layouts.order_letter(order, "K", "CFAK")
    return letter in "KA" or (layout if letter == "C" else layout.reversed_axes).c_contiguous


def where(condition: Any, x: Any, y: Any, /) -> Array:
    """Elements of `x` where `condition` is true, and of `y` elsewhere. All three broadcast."""
    mask = condition if is_scalar(condition) else source(condition)
    x, y = x if is_scalar(x) else source(x), y if is_scalar(y) else source(y)
    context, dtype = context_of(x, y, mask), _common_type(_kind_of(x), _kind_of(y))
    operands = [None, mask, x, y]
    for slot, to in ((1, None), (2, dtype), (3, dtype)):
        if is_scalar(operands[slot]):
            operands[slot] = scalar(operands[slot], to, FORCED).as_constant(context)
    return call(context, _where, (dtype,), operands)


def _kind_of(operand: Any) -> Any:
    """What decides promotion: a type, or a Python number of the same kind."""
    if is_scalar(operand):
        return type(operand)() if type(operand) in PYTHON_SCALARS else np.asarray(operand).dtype
    return layout_of(operand).dtype


@lru_cache(maxsize=256, typed=True)
def _common_type(first: Any, second: Any) -> np.dtype:
    return dtypes.element_type(np.result_type(first, second))


def _where(b: Builder, _: None, mask: Ref, first: Ref, second: Ref, dtype: np.dtype) -> None:
    for to, each in ((dtypes.BOOL, mask), (dtype, first), (dtype, second)):
        dtypes.check_cast(to, each.layout.dtype, "unsafe")
    shape = layouts.common_shape(mask.shape, first.shape, second.shape)
    operands = [each.broadcast(shape) for each in (mask, first, second)]
    masks.select(b, b.result(sized(shape, dtype)), *operands)
