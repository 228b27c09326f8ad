"""The main job: a change of layout, a cast and a scale in one pass."""

from __future__ import annotations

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
from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.refs import Ref
from vkcopy.ops import scaling
from vkcopy.ops.arguments import (
    PYTHON_SCALARS,
    check_byte_order,
    context_of,
    destination,
    frozen,
    is_scalar,
    sized,
    source,
    typed_number,
)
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
    call(*_copy_call(dst, src, casting, where, scale, bias, reshape, saturate, rounding), progress)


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
    arguments = _copy_call(dst, src, casting, where, scale, bias, reshape, saturate, rounding)
    return plan_of(explained_steps(*arguments))


def _copy_call(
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
    dst, given = destination(dst, where is True), src
    src, mask = source(src), None if where is True else _mask(where)
    unscaled = scale is None and bias is None
    if not unscaled:
        scale, bias = scaling.factor(scale), scaling.factor(bias)
    context = context_of(dst, src, scale, bias, mask)
    if src is not given and is_scalar(given):
        to = layout_of(dst).dtype
        if unscaled:
            src = number_for(given, to, casting, saturate)
        if unscaled and mask is None and not reshape:
            return fill_call(context, dst, src, casting, scaling.effects_of(saturate, rounding))
        src = frozen(context, src)
    if casting == "no":
        check_byte_order(dst, src)
    if unscaled and mask is None:
        return (
            context,
            copy_checked,
            (casting, reshape, scaling.effects_of(saturate, rounding)),
            [dst, src],
        )
    types = layout_of(dst).dtype, layout_of(src).dtype
    effects, *factors = scaling.scaled(context, *types, scale, bias, saturate, rounding)
    if is_scalar(where) and mask is not None:
        mask = frozen(context, mask)
    return context, _copy_with_more, (casting, reshape, effects), [dst, src, *factors, mask]


def number_for(number: Any, to: np.dtype, casting: str, saturate: bool = False) -> np.ndarray:
    """A scalar as a 0-d array. A Python number takes the type `to`, as in NumPy.

    But clamping and rounding a float are ours to do, so there it stays as wide as it is.
    """
    if type(number) not in PYTHON_SCALARS:
        return np.asarray(number)
    if type(number) is float and to.kind in "iu":
        return np.asarray(number)
    if saturate and dtypes.is_float(to) and type(number) is not complex:
        return np.asarray(float(number))
    if saturate and type(number) is int and to.kind in "iu":
        number = min(max(number, np.iinfo(to).min), np.iinfo(to).max)
    return typed_number(number, to, casting)


def _mask(where: Any) -> Operand:
    mask = source(where, dtypes.BOOL)
    dtypes.check_cast(dtypes.BOOL, layout_of(mask).dtype, "safe")
    return mask


def words_of(value: Any) -> tuple[int, int]:
    """The bits of a 0-d host array. They travel with the job, so every value shares one route."""
    high, low = divmod(int.from_bytes(value.tobytes(), "little"), 1 << 64)
    return low, high


def fill_call(context: Context, dst: Any, value: Any, casting: str, effects: Effects) -> Call:
    options = dtypes.element_type(value.dtype), casting, effects
    return context, _fill, options, [dst, *words_of(value)]


def _fill(
    b: Builder, dst: Ref, low: Ref, high: Ref, dtype: np.dtype, casting: str, effects: Effects
) -> None:
    dtypes.check_cast(dst.layout.dtype, dtype, casting)
    copies.fill(b, dst, low, high, dtype, effects)


def copy_checked(
    b: Builder,
    dst: Ref,
    src: Ref,
    casting: str,
    reshape: bool = False,
    effects: Effects = NO_EFFECTS,
) -> None:
    copies.copy(b, dst, _paired(dst, src, casting, reshape, effects), effects)


def _copy_with_more(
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
        call(
            *_copy_call(dst, src, casting, True, factor, bias, False, saturate, rounding), progress
        )
        return out
    context, of = context_of(src, factor, bias), layout_of(src).dtype
    wanted = dtypes.scaled_type(of) if wanted is None else wanted
    effects, *factors = scaling.scaled(context, wanted, of, factor, bias, saturate, rounding)
    return call(context, scaled_result, (wanted, effects), [None, src, *factors], progress)


def scaled_result(
    b: Builder, _: None, src: Ref, scale: Ref, bias: Ref, dtype: np.dtype, effects: Effects
) -> None:
    dst = b.result(sized(layouts.common_shape([src.shape, scale.shape, bias.shape]), dtype))
    _copy_with_more(b, dst, src, scale, bias, None, "unsafe", False, effects)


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
    axes = None if order == "C" else layouts.axis_order(order, len(of.shape), of)
    copies.copy(b, b.result(layouts.dense(of.shape, dtype, axes)), src, effects)


def has_order(layout: Layout, order: str | None) -> bool:
    """Whether an array needs no copy to be in one of NumPy's orders."""
    letter = layouts.order_letter(order, "K", "CFAK")
    return letter in "KA" or (layout if letter == "C" else layout.reversed_axes).c_contiguous


def where(condition: Any, x: Any, y: Any, /) -> Array:
    """Elements of `x` where `condition` is true, and of `y` elsewhere. All three broadcast."""
    given = [each if type(each) in PYTHON_SCALARS else source(each) for each in (x, y)]
    mask = source(condition)
    context = context_of(*given, mask)
    dtype = _common_type(*[a if type(a) in PYTHON_SCALARS else layout_of(a).dtype for a in given])
    operands = [mask, *given]
    for number, obj in enumerate((condition, x, y)):
        if type(obj) in PYTHON_SCALARS and number:
            with np.errstate(all="ignore"):  # NumPy casts it unchecked too
                operands[number] = frozen(context, np.asarray(obj).astype(dtype))
        elif operands[number] is not obj and is_scalar(obj):
            operands[number] = frozen(context, operands[number])
    return call(context, _where, (dtype,), [None, *operands])


def _common_type(first: Any, second: Any) -> np.dtype:
    return (
        first
        if first is second and isinstance(first, np.dtype)
        else dtypes.element_type(np.result_type(first, second))
    )


def _where(b: Builder, _: None, mask: Ref, first: Ref, second: Ref, dtype: np.dtype) -> None:
    for to, each in ((dtypes.BOOL, mask), (dtype, first), (dtype, second)):
        dtypes.check_cast(to, each.layout.dtype, "unsafe")
    shape = layouts.common_shape([mask.shape, first.shape, second.shape])
    operands = [each.broadcast(shape) for each in (mask, first, second)]
    masks.select(b, b.result(sized(shape, dtype)), *operands)
