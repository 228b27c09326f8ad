"""Makes arrays and views."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.array import Array
from vkcopy.core import dtypes
from vkcopy.core import layout as layouts
from vkcopy.core.layout import Layout, Shape, ShapeLike, as_shape, dense, make_layout
from vkcopy.device import Device, DeviceName, resolve
from vkcopy.engine import general
from vkcopy.engine.operands import layout_of
from vkcopy.ops import arguments
from vkcopy.ops.copying import copyto
from vkcopy.runtime.memory import Block

DeviceLike = Device | DeviceName


def _axis_order(order: str | None, rank: int, like: Layout | None = None) -> Shape | None:
    order = order.upper() if order else "K" if like else "C"
    if order == "A" and like:
        order = (
            "F" if not like.c_contiguous and layouts.transposed(like, None).c_contiguous else "C"
        )
    if order == "K" and like:
        return like.axis_order
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C', 'F'{', A or K' if like else ''}, not {order!r}")
    return None if order == "C" else tuple(range(rank))[::-1]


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

    Order "K" keeps the source's axis order, so that a dense source travels as one linear run.
    """
    wanted = None if dtype is None else dtypes.element_type(dtype)
    src = arguments.source(obj, wanted)
    of = layout_of(src)
    target = arguments.device_of([src]) if device is None else resolve(device)
    to = dense(
        of.shape, of.dtype if wanted is None else wanted, _axis_order(order, len(of.shape), of)
    )
    reusable = (
        not copy
        and to.dtype == of.dtype
        and (order in ("K", "A", None) or not of.size or to.same_steps(of))
    )
    if reusable and isinstance(src, Array) and src.device is target:
        return src
    if copy is False:
        raise ValueError("Unable to avoid a copy: the type, order or device differs")
    dtypes.check_cast(to.dtype, of.dtype, "unsafe")
    result = Array.allocate(target, to)
    general.copy(target, result, src, progress=progress)
    return result


def ascontiguousarray(a: Any, dtype: DTypeLike | None = None) -> Array:
    """`a` in C order, with at least one axis. It is copied only if it must be."""
    result = asarray(a, dtype, "C")
    return result if result.ndim else result.reshape(1)


def from_dlpack(obj: Any, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """Uploads a CPU tensor of PyTorch, JAX, NumPy or any other DLPack producer."""
    if not hasattr(obj, "__dlpack__"):
        raise AttributeError(f"{type(obj).__name__} has no __dlpack__ method")
    if copy is False and not isinstance(obj, Array):
        raise BufferError("moving a tensor from the host to the device needs a copy")
    return asarray(obj, device=device, copy=copy)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = float,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array with arbitrary contents."""
    dtype = dtypes.element_type(dtype)
    extents = as_shape(shape, dtype.itemsize)
    layout = dense(extents, dtype, _axis_order(order, len(extents)))
    return Array.allocate(resolve(device), layout)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of `fill_value`, which broadcasts."""
    if dtype is None:
        dtype = layout_of(arguments.source(fill_value)).dtype
    result = empty(shape, dtype, order, device=device)
    value = (
        fill_value
        if arguments.is_scalar(fill_value)
        else arguments.source(fill_value, result.dtype)
    )
    copyto(result, value, "unsafe")
    return result


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = float,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of zeros."""
    return full(shape, 0, dtypes.element_type(dtype), order, device=device)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = float,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """A new array of ones."""
    return full(shape, 1, dtypes.element_type(dtype), order, device=device)


def empty_like(
    prototype: Any,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike = None,
) -> Array:
    """A new array with the shape, type, axis order and device of `prototype`."""
    like = layout_of(arguments.source(prototype))
    extents = like.shape if shape is None else as_shape(shape)
    axis_order = _axis_order(order, len(extents), like)
    if len(axis_order or extents) != len(extents):
        axis_order = None
    layout = dense(extents, like.dtype if dtype is None else dtypes.element_type(dtype), axis_order)
    target = arguments.device_of([prototype]) if device is None else resolve(device)
    return Array.allocate(target, layout)


def zeros_like(
    prototype: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """Zeros with the shape, type, axis order and device of `prototype`."""
    result = empty_like(prototype, dtype, device=device)
    result[...] = 0
    return result


class _PinnedMemory:
    """The base of a pinned array: it keeps the block out of the pool, and its slab mapped."""

    def __init__(self, block: Block, mapped: np.ndarray) -> None:
        self._held = block, mapped
        self.__array_interface__ = mapped.__array_interface__


def pinned_empty(
    shape: ShapeLike, dtype: DTypeLike | None = float, *, device: DeviceLike = None
) -> np.ndarray:
    """A NumPy array that the device reads and writes directly. It outlives `close()`."""
    target = resolve(device)
    layout = dense(as_shape(shape), dtypes.element_type(dtype))
    block = target.allocate_host(layout.nbytes)
    memory = np.asarray(_PinnedMemory(block, target.host_pool.mapped(block)))
    return np.ndarray(layout.shape, np.dtype(dtype), memory)


def broadcast_to(array: Any, shape: ShapeLike) -> Array:
    """A read-only view that repeats `array`."""
    array, extents = asarray(array), as_shape(shape)
    if array.ndim > len(extents):
        raise ValueError(f"cannot broadcast shape {array.shape} to {extents}, which has fewer axes")
    result = array.with_layout(layouts.broadcast(array.layout, extents))
    result.writable = False
    return result


def as_strided(a: Array, shape: ShapeLike, strides: ShapeLike, offset: int = 0) -> Array:
    """A view that starts `offset` bytes from `a`'s first element and stays in its allocation."""
    if not isinstance(a, Array):
        raise TypeError(f"as_strided takes an Array, not {type(a).__name__}")
    extents, steps = as_shape(shape), layouts.as_integers(strides)
    if len(extents) != len(steps):
        raise ValueError(f"shape {extents} and strides {steps} differ in length")
    steps = tuple(step if n > 1 or abs(step) >> 62 == 0 else 0 for n, step in zip(extents, steps))
    view = a.with_layout(make_layout(extents, steps, a.dtype), operator.index(offset))
    low, high = (address - a.block.address for address in view.span)
    if low < 0 or high > a.block.nbytes:
        raise ValueError(
            f"the view is out of bounds: it spans bytes {low} to {high} "
            f"of an allocation of {a.block.nbytes}"
        )
    return view
