"""Makes arrays."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.core.layout import Layout, ShapeLike, as_integers, as_shape, axis_order, dense
from vkcopy.device import DeviceLike, resolve
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import call
from vkcopy.engine.operands import layout_of
from vkcopy.engine.refs import Ref
from vkcopy.engine.view import View, result_view
from vkcopy.interop import tensors
from vkcopy.ops import copying, scaling
from vkcopy.ops.arguments import context_of, is_scalar, sized, source
from vkcopy.ops.scalars import scalar
from vkcopy.planner.conversion import NO_EFFECTS
from vkcopy.runtime.context import Context
from vkcopy.runtime.storage import Storage

if TYPE_CHECKING:
    from vkcopy.array import Array


def asarray(
    obj: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    progress: bool = False,
) -> Array:
    """Uploads `obj`. An `Array` that already has this type, order and device is returned as is.

    Args:
        obj: Any array, tensor, sequence or number.
        dtype: The result's type. It defaults to that of `obj`.
        order: "C", "F", "A", or "K", which keeps the source's order of axes, so that a dense
            source travels as one linear run.
        device: A `Device`, or its index or name. It defaults to `obj`'s, else the default device.
        copy: True always copies, and False raises `ValueError` sooner than copy.
        progress: Shows a bar while a host array streams.
    """
    wanted = None if dtype is None else dtypes.element_type(dtype)
    src = source(obj, wanted)
    context = context_of(src) if device is None else resolve(device)._context
    if copy is False and src is not obj and not tensors.is_lent(obj):
        raise ValueError("Unable to avoid a copy: the data is not in an array's memory")
    if not copy and isinstance(src, View._public) and src._context is context:
        layout = src._layout
        if (wanted is None or wanted == layout.dtype) and copying.has_order(layout, order):
            return src  # type: ignore[return-value]
    if copy is False:
        raise ValueError("Unable to avoid a copy: the type, order or device differs")
    return call(context, copying.converted, (wanted, order), [None, src], progress)


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: DeviceLike = None,
) -> Array:
    """As `asarray`, but a copy by default, with leading axes added up to `ndmin` in all.

    `subok` has no effect.
    """
    result = asarray(object, dtype, order, device=device, copy=copy)
    return (
        result.reshape((1,) * (ndmin - result.ndim) + result.shape)
        if ndmin > result.ndim
        else result
    )


def copy(a: Any, order: str | None = "K", subok: bool = False) -> Array:
    """A new array with the values of `a`. `order` is as for `asarray`; `subok` has no effect."""
    return asarray(a, None, order, copy=True)


def astype(
    x: Any,
    dtype: DTypeLike,
    /,
    *,
    copy: bool = True,
    device: DeviceLike = None,
    saturate: bool = False,
    rounding: str = "truncate",
) -> Array:
    """`x` as another type, in C order. Without `copy`, an `Array` of that type is returned as is.

    `device` is as for `asarray`, and `saturate` and `rounding` are as for `copyto`.
    """
    src, wanted = source(x), dtypes.element_type(dtype)
    if not copy and not saturate and layout_of(src).dtype == wanted:
        return asarray(src, device=device)
    context = context_of(src) if device is None else resolve(device)._context
    options = wanted, "C", "unsafe", scaling.effects_of(saturate, rounding)
    return call(context, copying.converted, options, [None, src])


def ascontiguousarray(a: Any, dtype: DTypeLike | None = None) -> Array:
    """`a` as `dtype` in C order, with at least one axis. It is copied only if it must be."""
    result = asarray(a, dtype, "C")
    return result if result._layout.shape else result.reshape(1)


def from_dlpack(obj: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """An `Array` of a tensor from PyTorch, JAX, CuPy, NumPy or any other DLPack producer.

    It is a copy, unless the tensor's memory came from `Array.cuda`. `device` and `copy` are as
    for `asarray`, but a copy that is forbidden raises `BufferError`.
    """
    if not hasattr(obj, "__dlpack__"):
        raise AttributeError(f"{type(obj).__name__} has no __dlpack__ method")
    if copy is False and not isinstance(obj, View) and not tensors.is_lent(obj):
        raise BufferError("moving this tensor to the device needs a copy")
    return asarray(obj, device=device, copy=copy)


def _new_layout(
    shape: ShapeLike, dtype: DTypeLike | None, order: str | None, like: Layout | None = None
) -> Layout:
    extents = shape if type(shape) is tuple else as_integers(shape)
    return _dense(dtype, order, like, *extents)  # type: ignore[arg-type]


@lru_cache(maxsize=1024, typed=True)
def _dense(dtype: DTypeLike | None, order: str | None, like: Layout | None, *shape: int) -> Layout:
    extents, wanted = (
        as_shape(shape),
        like.dtype if like and dtype is None else dtypes.element_type(dtype),
    )
    return sized(extents, wanted, None if order == "C" else axis_order(order, len(extents), like))


def _layout_like(
    prototype: Any,
    dtype: DTypeLike | None,
    order: str | None,
    shape: ShapeLike | None,
    device: DeviceLike,
) -> tuple[Context, Layout]:
    like = (
        tensors.outline(prototype) if tensors.is_tensor(prototype) else layout_of(source(prototype))
    )
    context = context_of(prototype) if device is None else resolve(device)._context
    return context, _new_layout(like.shape if shape is None else shape, dtype, order, like)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = float,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    shared: bool = False,
) -> Array:
    """A new array with arbitrary contents.

    Args:
        shape: An integer, or a sequence of them.
        dtype: Its type.
        order: "C" or "F".
        device: A `Device`, or its index or name. It defaults to the default device.
        shared: Gives it an allocation to itself, so that `Array.export` can share it.
    """
    context, layout = resolve(device)._context, _new_layout(shape, dtype, order)
    if shared:
        return result_view(context.memory.allocate_alone(layout.nbytes), layout)  # type: ignore[return-value]
    return call(context, copies.allocate, (layout,), [None])


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of `fill_value`, which broadcasts and gives the default type. See `empty`."""
    if dtype is None:
        fill_value = fill_value if is_scalar(fill_value) else source(fill_value)
        dtype = layout_of(source(fill_value)).dtype
    return _filled(resolve(device)._context, _new_layout(shape, dtype, order), fill_value)


def _filled(context: Context, layout: Layout, value: Any) -> Array:
    if not is_scalar(value):
        return call(context, _from_array, (layout,), [None, source(value, layout.dtype)])
    own, _, low, high = scalar(value, layout.dtype, "unsafe")
    return call(context, _from_value, (layout, own.dtype), [None, low, high])


def _from_array(b: Builder, _: None, src: Ref, layout: Layout) -> None:
    copying.copy_checked(b, b.result(layout), src, "unsafe")


def _from_value(b: Builder, _: None, low: Ref, high: Ref, layout: Layout, dtype: np.dtype) -> None:
    dtypes.check_cast(layout.dtype, dtype, "unsafe")
    copies.fill(b, b.result(layout), low, high, dtype, NO_EFFECTS)


def _zeroed(context: Context, layout: Layout) -> Array:
    return call(context, _from_value, (layout, layout.dtype), [None, 0, 0])


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = float,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of zeros. The arguments are those of `empty`."""
    return _zeroed(resolve(device)._context, _new_layout(shape, dtype, order))


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = float,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of ones. The arguments are those of `empty`."""
    return _filled(resolve(device)._context, _new_layout(shape, dtype, order), 1)


def empty_like(
    prototype: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array with arbitrary contents.

    It has the shape, type, order of axes and device of `prototype`, except where `shape`,
    `dtype`, `order` or `device` say otherwise. `subok` has no effect.
    """
    context, layout = _layout_like(prototype, dtype, order, shape, device)
    return call(context, copies.allocate, (layout,), [None])


def zeros_like(
    prototype: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of zeros. The arguments are those of `empty_like`."""
    return _zeroed(*_layout_like(prototype, dtype, order, shape, device))


def ones_like(
    a: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of ones. The arguments are those of `empty_like`."""
    return _filled(*_layout_like(a, dtype, order, shape, device), 1)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of `fill_value`, which broadcasts. The rest is as for `empty_like`."""
    return _filled(*_layout_like(a, dtype, order, shape, device), fill_value)


class _PinnedMemory:
    """The base of a pinned array: it keeps the block out of the pool, and its slab mapped."""

    def __init__(self, storage: Storage) -> None:
        self._held = storage, storage.mapped()
        self.__array_interface__ = self._held[1].__array_interface__


def pinned_empty(
    shape: ShapeLike, dtype: DTypeLike | None = float, *, device: DeviceLike = None
) -> np.ndarray:
    """A NumPy array that `device` reads and writes with no staging. It outlives `close()`.

    `shape` and `dtype` are as for `empty`.
    """
    context, layout = resolve(device)._context, dense(as_shape(shape), dtypes.element_type(dtype))
    context.queue.check_usable()
    memory = np.asarray(_PinnedMemory(context.memory.transfers.allocate(layout.nbytes)))
    return np.ndarray(layout.shape, np.dtype(dtype), memory)
