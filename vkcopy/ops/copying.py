"""The main job: a change of layout, a cast and a scale in one pass."""

from functools import lru_cache
from typing import Any

from numpy.typing import DTypeLike

from vkcopy.array import Array, result_array
from vkcopy.core import dtypes
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Scaling
from vkcopy.core.layout import Layout
from vkcopy.engine import general
from vkcopy.engine.copies import Scalars, copy_views
from vkcopy.engine.operands import Operand, layout_of, with_layout
from vkcopy.engine.transfer import raise_faults
from vkcopy.engine.views import View
from vkcopy.ops import arguments
from vkcopy.planner.conversion import Effects
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import ALIGNMENT
from vkcopy.planner.plan import KernelPlan as Plan
from vkcopy.planner.runs import can_reshape_in_one_pass
from vkcopy.runtime.context import Context


def copyto(
    dst: Any,
    src: Any,
    casting: str = "same_kind",
    *,
    scale: Any = None,
    bias: Any = None,
    reshape: bool = False,
    saturate: bool = False,
    progress: bool = False,
) -> None:
    """Writes `src * scale + bias` to `dst`, as if `src` were read first.

    `src`, `scale` and `bias` broadcast to `dst`. With `reshape`, `src` may have any shape of the
    same size, and elements pair up in C order. With `saturate`, a value past a float type's range
    becomes its largest finite value. `progress` shows a bar while host operands stream.
    """
    on_one_device = type(dst) is Array and type(src) is Array and dst.device is src.device
    unscaled = scale is None and bias is None
    if on_one_device and unscaled and dst.writable and _is_plain(dst.layout, src.layout, casting):
        copy_views(dst, src, (), saturate)
        return
    device, dst, src, factors = _checked(dst, src, casting, scale, bias, reshape, saturate)
    general.copy(device, dst, src, factors, saturate, progress)
    raise_faults(device, dst)


@lru_cache(maxsize=4096)
def _is_plain(dst: Layout, src: Layout, casting: str) -> bool:
    dtypes.check_cast(dst.dtype, src.dtype, casting)
    return dst.shape == src.shape and not dst.overlaps_itself


def _checked(
    dst: Any, src: Any, casting: str, scale: Any, bias: Any, reshape: bool, saturate: bool
) -> tuple[Context, Operand, Operand, Scalars | list[Operand]]:
    dst = arguments.destination(dst)
    to = layout_of(dst)
    scaled, scalar = scale is not None or bias is not None, arguments.is_scalar(src)
    # Clamping and saturating are ours to do, so there a Python number stays as wide as it is.
    narrowed_by_us = (
        saturate if dtypes.is_float(to.dtype) else type(src) is float and to.dtype.kind in "iu"
    )
    if type(src) in arguments.PYTHON_SCALARS and not scaled and not narrowed_by_us:
        src = arguments.typed_number(src, to.dtype, casting)
    src = arguments.source(src)
    of = layout_of(src)
    dtypes.check_cast(to.dtype, of.dtype, casting, scaled)
    if reshape and of.size != to.size:
        raise ValueError(f"cannot reshape array of size {of.size} into shape {to.shape}")
    paired = of if reshape else layouts.broadcast(of, to.shape)
    device = arguments.device_of([dst, src, scale, bias])
    if scalar:
        src = general.frozen(device, src)
    return device, dst, with_layout(src, paired), arguments.factors(device, scale, bias, to, of)


def scale(
    a: Any,
    factor: Any,
    bias: Any = None,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    saturate: bool = False,
    progress: bool = False,
) -> Any:
    """Returns `a * factor + bias`. `dtype` defaults to `a`'s if that is a float, else float32."""
    src = arguments.source(a)
    wanted = None if dtype is None else dtypes.element_type(dtype)
    if out is None:
        factors = [
            arguments.source(x)
            for x in (factor, bias)
            if x is not None and not arguments.is_scalar(x)
        ]
        shapes = [layout_of(each).shape for each in (src, *factors)]
        natural = dtypes.scaled_type(layout_of(src).dtype)
        device = arguments.device_of([src, *factors])
        out, _ = result_array(
            device, None, layouts.common_shape(shapes), natural if wanted is None else wanted
        )
    elif wanted is not None and wanted != layout_of(arguments.destination(out)).dtype:
        raise TypeError(f"dtype is {wanted}, but out is {out.dtype}")
    casting = "same_kind" if wanted is None else "unsafe"
    factor = 1.0 if factor is None else factor
    copyto(out, src, casting, scale=factor, bias=bias, saturate=saturate, progress=progress)
    return out


def explain(
    dst: Any,
    src: Any,
    casting: str = "same_kind",
    *,
    scale: Any = None,
    bias: Any = None,
    reshape: bool = False,
    saturate: bool = False,
) -> Plan:
    """The plan that `copyto` would run. A host operand is planned as it lies in staging."""
    device, dst, src, factors = _checked(dst, src, casting, scale, bias, reshape, saturate)
    arrays = [] if isinstance(factors, Scalars) else factors
    dst, src = general.matched_by_views(dst, src, not arrays)
    to, of, *rest = (_planned_layout(each) for each in (dst, src, *arrays))
    if to.shape != of.shape and (arrays or not can_reshape_in_one_pass(device.tuning, to, of)):
        of = layouts.dense(to.shape, of.dtype)
    addresses = [a.address % ALIGNMENT if _is_direct(a) else 0 for a in (dst, src)]
    scaling = Scaling.BY_ARRAYS if arrays else Scaling(bool(factors))
    return plan_copy(
        device.tuning,
        to,
        of,
        (addresses[0], addresses[1]),
        Effects(scaling, dtypes.working_type(to.dtype, of.dtype), saturate),
        *rest,
    )


def _is_direct(operand: Operand) -> bool:
    return isinstance(operand, View) and operand.aligned


def _planned_layout(operand: Operand) -> Layout:
    layout = layout_of(operand)
    return layout if _is_direct(operand) else layouts.broadcast(layout.compact, layout.shape)
