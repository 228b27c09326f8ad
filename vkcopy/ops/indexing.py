"""Reads and writes by index arrays and masks."""

from __future__ import annotations

import operator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from vkcopy.core import dtypes, slicing
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Bounds, Scaling
from vkcopy.core.layout import Layout, Shape
from vkcopy.engine import copies, indexed
from vkcopy.engine.calls import call
from vkcopy.engine.operands import Operand, layout_of, sliced, with_layout
from vkcopy.engine.view import View
from vkcopy.ops import copying, scaling, selection
from vkcopy.ops.arguments import context_of, destination, is_scalar, source
from vkcopy.ops.scalars import ASSIGNED, scalar
from vkcopy.ops.selection import RAISE, Selection
from vkcopy.planner.conversion import NO_EFFECTS
from vkcopy.runtime import recording
from vkcopy.runtime.context import Context

if TYPE_CHECKING:
    from vkcopy.array import Array

Conversion = tuple[Any, Any, bool, str]  # scale, bias, saturate and rounding

_TAKE_MODES = {"raise": Bounds.RAISE, "wrap": Bounds.WRAP, "clip": Bounds.CLIP}
_ASSIGN_MODES = {"raise": Bounds.RAISE, "drop": Bounds.DROP}
_PLAIN = "unsafe", False, NO_EFFECTS  # the options of a copy that only casts


def _bounds(mode: str, modes: dict[str, Bounds]) -> Bounds:
    if mode not in modes:
        raise ValueError(f"mode must be one of {', '.join(map(repr, modes))}, not {mode!r}")
    return modes[mode]


def element(view: View) -> Array:
    """A read-only copy, which stands for NumPy's scalar."""
    result = call(view._storage.pool.context, copying.converted, (None, "C"), [None, view])
    result._writable = False
    return result


def read(array: Array, key: Any) -> Array:
    """`array[key]`, for a key that is not basic as it stands."""
    context = array._storage.pool.context
    items = key if isinstance(key, tuple) else (key,)
    _, arrays, outline = parsed = selection.parse(array, items, RAISE)
    if outline.as_numbers and not (arrays and recording.current()):
        return array[tuple([operator.index(a) if hasattr(a, "__index__") else a for a in items])]
    result = _gather(context, None, selection.select(context, parsed))
    # In a recording this copy stands for a view, so a write to it would be lost.
    if outline.as_numbers or not (result._layout.shape or outline.has_ellipsis):
        result._writable = False
    return result


def _gather(context: Context, dst: Operand | None, chosen: Selection) -> Any:
    table, indices, how = chosen
    return call(context, indexed.gather, (how,), [dst, table, *indices])


def assign(
    a: Any,
    key: Any,
    values: Any,
    *,
    scale: Any = None,
    bias: Any = None,
    saturate: bool = False,
    rounding: str = "truncate",
    mode: str = "raise",
) -> None:
    """Does `a[key] = values * scale + bias`.

    Args:
        a: An `Array`, a NumPy array, or a CPU or CUDA tensor.
        key: Any of NumPy's indices. Its arrays and masks may be on the host or the device.
        values: Any array or number that broadcasts to `a[key]`.
        scale, bias, saturate, rounding: As for `copyto`.
        mode: With "drop", a negative or too large entry of an index array skips its row and
            raises nothing.
    """
    converts = scale is not None or bias is not None or saturate or rounding != "truncate"
    conversion = (scale, bias, saturate, rounding) if converts else None
    _assign(destination(a), key, values, _bounds(mode, _ASSIGN_MODES), conversion)


def _assign(
    dst: Operand, key: Any, given: Any, bounds: Bounds, conversion: Conversion | None
) -> None:
    if not (dst._writable if isinstance(dst, View) else dst.flags.writeable):
        raise ValueError("assignment destination is read-only")
    layout, items = layout_of(dst), key if isinstance(key, tuple) else (key,)
    view, arrays, outline = parsed = selection.parse(dst, items, bounds)
    to, is_number = None if conversion else layout.dtype, is_scalar(given)
    values = None if is_number else source(given, to)
    context = context_of(dst, values, *arrays)
    if values is None:
        values = scalar(given, to, ASSIGNED).as_constant(context)

    mask = None
    if outline.masks:
        if not is_number and len(items) == 1 and layout.shape and arrays[0].shape == layout.shape:
            _check_mask_values(layout_of(values).shape)
        mask = _as_where(arrays, outline, values, conversion)
    if arrays and mask is None:
        _scatter(context, selection.select(context, parsed), values, conversion)
        return
    if not arrays and not outline.has_ellipsis:
        check_element(layout_of(view), values)
    if conversion:
        where, factors, effects = True if mask is None else mask, conversion[:2], conversion[2:]
        call(*copying.copy_call(view, values, "unsafe", where, *factors, False, *effects))
    else:
        call(context, copying.copy_with_more, _PLAIN, [view, values, 0, 0, mask])


def _as_where(
    arrays: list[Any], outline: selection.Outline, values: Operand, conversion: Conversion | None
) -> Operand | None:
    """A mask for `copyto` if all chosen rows get the same values, which then needs no count."""
    mask = arrays[0]
    if len(arrays) > 1 or not isinstance(mask, View) or not mask._layout.size:
        return None
    trailing = outline.rank - outline.axes[0] - (len(mask._layout.shape) or 1)
    given = layout_of(values)
    if given.size != 1 and not (outline.together and len(given.shape) <= trailing):
        return None
    if conversion and not all([a is None or is_scalar(a) for a in conversion[:2]]):
        return None
    return sliced(mask, (..., *[None] * trailing)) if trailing else mask


def check_element(dst: Layout, values: Operand) -> None:
    if not dst.shape and layout_of(values).shape:
        raise ValueError("setting an array element with a sequence.")


def _check_mask_values(shape: Shape) -> None:
    if len(shape) > 1:
        raise TypeError(
            "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input, "
            f"input has {len(shape)} dimensions"
        )


def _scatter(
    context: Context, chosen: Selection, values: Operand, conversion: Conversion | None
) -> None:
    (table, indices, how), effects, scale, bias = chosen, NO_EFFECTS, 0, 0
    if conversion:
        types = layout_of(table).dtype, layout_of(values).dtype
        factors = scaling.factor(conversion[0]), scaling.factor(conversion[1])
        effects, scale, bias = scaling.scaled(context, *types, *factors, *conversion[2:])
        if effects.scaling is Scaling.BY_ARRAYS:  # the scatter's kernel takes only scalars
            options = types[0], effects
            values = call(context, copying.scaled_result, options, [None, values, scale, bias])
            effects, scale, bias = NO_EFFECTS, 0, 0
    call(context, indexed.scatter, (how, effects), [table, values, scale, bias, *indices])


def write(array: Array, key: Any, given: Any) -> None:
    """`array[key] = given`."""
    context, layout = array._storage.pool.context, array._layout
    if key is ...:
        dst, is_element = array, False
    elif part := slicing.sliced_if_basic(layout, items := key if type(key) is tuple else (key,)):
        dst, is_element = array._with(*part), not part[0].shape and ... not in items
    else:
        _assign(array, key, given, RAISE, None)
        return
    if is_scalar(given):
        number = scalar(given, layout.dtype, ASSIGNED)
        call(*copying.fill_call(context, dst, number, "unsafe", NO_EFFECTS))
        return
    values = source(given, layout.dtype)
    if is_element:
        check_element(dst._layout, values)
    call(context, copying.copy_checked, ("unsafe",), [dst, values])


def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    """Gathers elements along one axis.

    Args:
        a: Any array. From one on the host, only the chosen rows are uploaded.
        indices: Integers of any shape, on the host or the device.
        axis: The axis to index. None indexes the flattened array.
        out: Where to write the result.
        mode: What an index outside the axis does: "raise", "wrap" or "clip".
    """
    table, bounds = source(a), _bounds(mode, _TAKE_MODES)
    dst, index = None if out is None else destination(out), _integers(indices)
    context = context_of(table, dst, index)  # only the chosen rows leave a device
    if axis is None or not layout_of(table).shape:
        table, axis = _flat(context, table), 0 if axis is None else axis
    axis = normalize_axis_index(axis, len(layout_of(table).shape))
    chosen = selection.checked_selection(table, (axis,), [index], axis, bounds)
    if index is not indices and is_scalar(indices) and isinstance(table, View):
        chosen[1][0] = scalar(index[()]).as_constant(context)  # type: ignore[index]
    if not isinstance(dst, View) or dst._context is context:
        result = _gather(context, dst, chosen)
        if out is None and not result._layout.shape:
            result._writable = False
        return result if out is None else out
    # A row that is skipped must keep what `out` has.
    rows = call(context, copying.converted, (None, "C"), [None, dst])
    copying.copyto(dst, _gather(context, rows, chosen))
    return out


def _integers(obj: Any) -> Operand:
    index = source(obj)
    dtype = index.dtype if isinstance(index, np.ndarray) else index._layout.dtype
    if dtype.kind in "iu":
        return index
    if dtype.kind == "b":
        return (
            with_layout(index, layouts.reinterpreted(index._layout, dtypes.UINT8))
            if isinstance(index, View)
            else index.astype(np.uint8)
        )
    if hasattr(obj, "dtype") or dtype.kind != "f":
        raise dtypes.cast_error(np.dtype(np.intp), dtype, "same_kind")
    return np.asarray(obj, np.intp)  # NumPy makes integers of Python's own numbers


def _flat(context: Context, table: Operand) -> Operand:
    """A view if there is one, else a copy on the same side of the bus."""
    layout = layout_of(table)
    if flat := layouts.reshaped(layout, (layout.size,)):
        return with_layout(table, flat)
    if isinstance(table, np.ndarray):
        return table.reshape(-1)
    return call(context, copying.converted, (None, "C"), [None, table]).reshape(-1)


def _along_axis(table: Operand, index: Operand, axis: int) -> Selection:
    indexed_axes, others = _axes_along(
        len(layout_of(table).shape), layout_of(index), operator.index(axis)
    )
    return selection.checked_selection(table, indexed_axes, [index], 0, RAISE, others)


@lru_cache(maxsize=256)
def _axes_along(rank: int, index: Layout, axis: int) -> tuple[Shape, Shape]:
    """The axis that `index` indexes, and those along which it only counts."""
    axis = normalize_axis_index(axis, rank)
    if index.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if len(index.shape) != rank:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return (axis,), (*range(axis), *range(axis + 1, rank))


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    """Takes from each 1-D slice of `arr` along `axis` the elements that `indices` names there.

    `indices` has as many axes as `arr`, and broadcasts with it along the others. With
    `axis=None`, `arr` is flattened first.
    """
    table, index = source(arr), source(indices)
    context = context_of(table, index)
    if axis is None:
        table, axis = _flat(context, table), 0
    return _gather(context, None, _along_axis(table, index, axis))


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """The inverse of `take_along_axis`: writes `values`, which broadcast, into `arr`.

    With None for `axis`, `indices` count through the flattened array.
    """
    dst, index = destination(arr), source(indices)
    rows = source(values, layout_of(dst).dtype)
    context = context_of(dst, rows, index)
    table = dst if axis is not None else _flat(context, dst)
    if rows is not values and is_scalar(values):
        rows = scalar(values, layout_of(dst).dtype, ASSIGNED).as_constant(context)
    _scatter(context, _along_axis(table, index, 0 if axis is None else axis), rows, None)
    if axis is None and not layouts.reshaped(layout_of(dst), layout_of(table).shape):
        call(context, copies.copy, (), [dst, table])
