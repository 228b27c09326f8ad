"""Reads and writes by index arrays and masks."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from vkcopy.core import dtypes, slicing
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Bounds, Scaling
from vkcopy.engine import copies, indexed
from vkcopy.engine.calls import call
from vkcopy.engine.operands import Operand, layout_of, sliced, with_layout
from vkcopy.engine.view import View
from vkcopy.ops import copying, scaling, selection
from vkcopy.ops.arguments import context_of, destination, frozen, is_scalar, source
from vkcopy.ops.selection import Selection, is_array, is_mask
from vkcopy.planner.conversion import NO_EFFECTS
from vkcopy.runtime import recording
from vkcopy.runtime.context import Context

if TYPE_CHECKING:
    from vkcopy.array import Array

_TAKE_MODES = {"raise": Bounds.RAISE, "wrap": Bounds.WRAP, "clip": Bounds.CLIP}
_ASSIGN_MODES = {"raise": Bounds.RAISE, "drop": Bounds.DROP}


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
    if (
        type(key) is View._public
        and key._layout.shape
        and key._layout.dtype.kind in "iu"
        and array._layout.shape
    ):
        return _gather(
            context, None, selection.checked_selection(array, (0,), [key], 0, Bounds.RAISE)
        )
    items = selection.items_of(key)
    arrays = [each for each in items if is_array(each)]
    as_numbers = all(
        [isinstance(a, View) and not a._layout.shape and not is_mask(a) for a in arrays]
    )
    if as_numbers and not (arrays and recording.current()):
        return array[tuple([operator.index(each) if is_array(each) else each for each in items])]
    chosen = selection.select(context, *selection.masked_view(array, items), Bounds.RAISE)
    result = _gather(context, None, chosen)
    # In a recording this copy stands for a view, so a write to it would be lost.
    result._writable = not as_numbers and bool(
        result._layout.shape or any([a is ... for a in items])
    )
    return result


def _gather(context: Context, dst: Operand | None, chosen: Selection) -> Any:
    return call(context, indexed.gather, (chosen.how,), [dst, chosen.table, *chosen.indices])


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
    dst, bounds = destination(a), _bounds(mode, _ASSIGN_MODES)
    if not (dst._writable if isinstance(dst, View) else dst.flags.writeable):
        raise ValueError("assignment destination is read-only")
    converts = scale is not None or bias is not None or saturate or rounding != "truncate"
    layout, given = layout_of(dst), values
    values = source(values, None if converts else layout.dtype)
    scalar = values is not given and is_scalar(given)
    items = selection.items_of(key)
    view, arrays, together = selection.masked_view(dst, items)
    options = {"scale": scale, "bias": bias, "saturate": saturate, "rounding": rounding}
    if not arrays:
        if not any([each is ... for each in items]):
            check_element(layout_of(view), values)
        copying.copyto(view, values[()] if scalar else values, "unsafe", **options)  # type: ignore[index]
        return

    context = context_of(dst, values, *[each for _, each in arrays])
    if scalar:
        values = frozen(context, values)
    axis, first = arrays[0]
    if len(items) == 1 and is_mask(first) and layout_of(first).shape == layout.shape != ():
        _check_mask_values(layout_of(values).shape)
    if len(arrays) == 1 and together and is_mask(first) and isinstance(first, View):
        trailing = len(layout_of(view).shape) - axis - (len(first._layout.shape) or 1)
        rows_alike = len(layout_of(values).shape) <= trailing or layout_of(values).size == 1
        if rows_alike and np.ndim(scale) == np.ndim(bias) == 0 and first._layout.size:
            # Every chosen row gets the same values, so nothing depends on the mask's count.
            mask = sliced(first, (..., *[None] * trailing))
            copying.copyto(view, values, "unsafe", mask, **options)
            return
    _scatter(context, selection.select(context, view, arrays, together, bounds), values, options)


def check_element(dst: layouts.Layout, values: Operand) -> None:
    if not dst.shape and layout_of(values).shape:
        raise ValueError("setting an array element with a sequence.")


def _check_mask_values(shape: layouts.Shape) -> None:
    if len(shape) > 1:
        raise TypeError(
            "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input, "
            f"input has {len(shape)} dimensions"
        )


def _scatter(context: Context, chosen: Selection, values: Operand, options: dict[str, Any]) -> None:
    effects, words = NO_EFFECTS, [0, 0]
    if options:
        scale, bias = scaling.factor(options["scale"]), scaling.factor(options["bias"])
        dtype, rest = layout_of(chosen.table).dtype, (options["saturate"], options["rounding"])
        effects, *words = scaling.scaled(
            context, dtype, layout_of(values).dtype, scale, bias, *rest
        )
        if effects.scaling is Scaling.BY_ARRAYS:  # the scatter's kernel takes only scalars
            values = call(context, copying.scaled_result, (dtype, effects), [None, values, *words])
            effects, words = NO_EFFECTS, [0, 0]
    operands = [chosen.table, values, *words, *chosen.indices]
    call(context, indexed.scatter, (chosen.how, effects), operands)


def write(array: Array, key: Any, given: Any) -> None:
    """`array[key] = given`."""
    context, layout = array._storage.pool.context, array._layout
    part = slicing.sliced_if_basic(layout, key if type(key) is tuple else (key,))
    if not part:
        assign(array, key, given)
        return
    dst, values = array._with(*part), source(given, layout.dtype)
    if not part[0].shape and key is not ... and not (type(key) is tuple and ... in key):
        check_element(part[0], values)
    if values is not given and is_scalar(given):
        call(*copying.fill_call(context, dst, values, "unsafe", NO_EFFECTS))
    else:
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
        chosen.indices[0] = frozen(context, index)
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
    return np.asarray(index).astype(np.intp)  # NumPy makes integers of Python's own numbers


def _flat(context: Context, table: Operand) -> Operand:
    """A view if there is one, else a copy on the same side of the bus."""
    layout = layout_of(table)
    if flat := layouts.reshaped(layout, (layout.size,)):
        return with_layout(table, flat)
    if isinstance(table, np.ndarray):
        return table.reshape(-1)
    return call(context, copying.converted, (None, "C"), [None, table]).reshape(-1)


def _along_axis(table: Operand, indices: Any, axis: int) -> Selection:
    index, rank = source(indices), len(layout_of(table).shape)
    axis = normalize_axis_index(axis, rank)
    if layout_of(index).dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if len(layout_of(index).shape) != rank:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    others = (*range(axis), *range(axis + 1, rank))
    return selection.checked_selection(table, (axis,), [index], 0, Bounds.RAISE, others)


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
    """The inverse of `take_along_axis`: writes `values`, which broadcast, into `arr`."""
    dst, index = destination(arr), source(indices)
    rows = source(values, layout_of(dst).dtype)
    context = context_of(dst, rows, index)
    table = dst if axis is not None else _flat(context, dst)
    if rows is not values and is_scalar(values):
        rows = frozen(context, rows)
    _scatter(context, _along_axis(table, index, axis or 0), rows, {})
    if axis is None and not layouts.reshaped(layout_of(dst), layout_of(table).shape):
        call(context, copies.copy, (), [dst, table])
