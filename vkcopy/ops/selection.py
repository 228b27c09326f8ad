"""NumPy's rules for an index with arrays in it.

Each array, and each axis of a mask, indexes one axis. The other items make a view first. The
arrays broadcast together, and their axes take the place of the indexed ones if those are
neighbours in the index. Otherwise they come first.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from vkcopy.core import dtypes, slicing
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Bounds
from vkcopy.core.layout import Layout, Shape
from vkcopy.core.slicing import ALL, INVALID_INDEX
from vkcopy.engine import copies, masks
from vkcopy.engine.calls import call
from vkcopy.engine.indexing import Indexing, check_bounds
from vkcopy.engine.operands import Operand, layout_of, with_layout
from vkcopy.engine.view import View, constant
from vkcopy.ops.arguments import source
from vkcopy.runtime.context import Context
from vkcopy.runtime.recording import refuse_while_recording

RAISE = Bounds.RAISE

Selection = tuple[Operand, list[Operand], Indexing]  # a table, and its indices


@dataclass(frozen=True, slots=True)
class Outline:
    """What follows from the kinds of an index's items alone."""

    axes: Shape  # in the view, the first axis of each array
    rank: int  # the view's
    together: bool  # the arrays and integers are neighbours
    position: int  # where the indices' axes go among the others
    masks: bool
    has_ellipsis: bool
    as_numbers: bool  # every array is one integer on the device
    bounds: Bounds
    on_device: Indexing | None  # if the arrays are integers that only the device will see


# What the basic items make, where a 0-d mask gets a new axis; the index arrays and masks; the rest.
Parsed = tuple[Operand, list[Any], Outline]

# The kinds of item. That of a mask is its shape.
_SLICE, _INTEGER, _NEW, _ELLIPSIS = "slice", "integer", "new", "ellipsis"
_HOST_ARRAY, _DEVICE_ARRAY, _DEVICE_NUMBER = _ARRAYS = "host array", "device array", "device number"


def parse(array: Operand, items: Sequence[Any], bounds: Bounds) -> Parsed:
    key: list[Any] = []
    arrays, kinds, is_whole = [], [], True
    for item in items:
        if type(item) is slice:
            kind: Any = _SLICE
            is_whole = is_whole and item.start is item.stop is item.step is None
        elif item is ...:
            kind = _ELLIPSIS
        elif item is None:
            kind, is_whole = _NEW, False
        elif not isinstance(item, View) and type(item := _integer_or_array(item)) is int:
            kind, is_whole = _INTEGER, False
        else:
            arrays.append(item)
            if isinstance(item, View):
                form = item._layout
                kind = _DEVICE_ARRAY if form.shape else _DEVICE_NUMBER
            else:
                form, kind = item, _HOST_ARRAY
            if form.dtype.kind not in "iu":
                kinds.append(shape := _mask_shape(form))
                key += [ALL] * len(shape) or [None]
                is_whole = is_whole and bool(shape)
                continue
            item = ALL
        key.append(item)
        kinds.append(kind)
    layout = layout_of(array)
    outline = _outline(layout.shape, bounds, *kinds)
    view = array if is_whole else with_layout(array, *slicing.sliced(layout, tuple(key)))
    return view, arrays, outline


def _mask_shape(form: Layout | np.ndarray) -> Shape:
    if form.dtype.kind != "b":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return form.shape


def _integer_or_array(item: Any) -> Any:
    if type(item) is int or type(item) is np.ndarray:
        return item
    if not isinstance(item, np.ndarray):
        is_flag = isinstance(item, bool) or "bool" in str(getattr(item, "dtype", ""))
        if hasattr(item, "__index__") and not is_flag and not getattr(item, "ndim", 0):
            with suppress(TypeError):
                return int(operator.index(item))
    operand = source(item)
    if operand.dtype.kind in "iub" or isinstance(item, np.ndarray):  # type: ignore[union-attr]
        return operand
    if hasattr(item, "dtype") or np.size(operand):  # type: ignore[arg-type]
        raise IndexError(INVALID_INDEX)
    return np.asarray(operand, np.intp)  # an empty sequence


@lru_cache(maxsize=1024)
def _outline(shape: Shape, bounds: Bounds, *kinds: Any) -> Outline:
    widths = [len(k) if isinstance(k, tuple) else int(k not in (_NEW, _ELLIPSIS)) for k in kinds]
    if kinds.count(_ELLIPSIS) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if sum(widths) > len(shape):
        raise slicing.too_many_indices(len(shape), sum(widths))
    axes, advanced, axis, old_axis = [], [], 0, 0
    for number, (kind, width) in enumerate(zip(kinds, widths)):
        is_mask = isinstance(kind, tuple)
        if is_mask:
            _check_mask(kind, shape, old_axis)
        if is_mask or kind in _ARRAYS:
            axes.append(axis)
        if is_mask or kind in (*_ARRAYS, _INTEGER):
            advanced.append(number)
        if kind is _ELLIPSIS:
            width = len(shape) - sum(widths)
            axis += width
        elif kind is not _INTEGER:
            axis += width or 1
        old_axis += width
    together = not advanced or advanced[-1] - advanced[0] < len(advanced)
    masks = any(isinstance(kind, tuple) for kind in kinds)
    as_numbers = kinds.count(_DEVICE_NUMBER) == len(axes)
    rank, position = axis + len(shape) - old_axis, axes[0] if axes and together else 0
    is_settled = axes and not masks and _HOST_ARRAY not in kinds
    how = _indexing(rank, tuple(axes), position, bounds, False, ()) if is_settled else None
    return Outline(
        tuple(axes), rank, together, position, masks, _ELLIPSIS in kinds, as_numbers, bounds, how
    )


def _check_mask(mask: Shape, shape: Shape, first_axis: int) -> None:
    for axis, extent in enumerate(mask, first_axis):
        if extent != shape[axis] and 0 not in mask:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {extent}"
            )


def select(context: Context, parsed: Parsed) -> Selection:
    """A mask on the device costs a wait for its count."""
    view, arrays, outline = parsed
    if outline.on_device and isinstance(view, View):
        return view, arrays, outline.on_device
    first_axes, position, bounds = outline.axes, outline.position, outline.bounds
    if not outline.masks:
        return checked_selection(view, first_axes, arrays, position, bounds)
    axes: list[int] = []
    indices: list[Operand] = []
    dropped = 0  # axes of masks that have been merged
    for axis, item in zip(first_axes, arrays):
        axis -= dropped
        if item.dtype.kind != "b":
            own = [item]
        elif isinstance(item, View):
            rank = len(item._layout.shape) or 1
            merged = _merged(layout_of(view), axis, rank) if item._layout.size else None
            own = _positions(item, (item._layout.size,) if merged else item._layout.shape or (1,))
            if merged:
                view, dropped = with_layout(view, merged), dropped + rank - 1
        elif not item.ndim:
            own = [constant(context, bytes(8), layouts.dense((int(item),), dtypes.INT64))]
        else:
            own = list(item.nonzero())
        axes += range(axis, axis + len(own))
        indices += own
    return checked_selection(view, tuple(axes), indices, position, bounds)


def checked_selection(
    table: Operand,
    axes: Shape,
    indices: list[Operand],
    position: int,
    bounds: Bounds,
    counted: Shape = (),
) -> Selection:
    """Checks the indices that are on the host. Those for a table on the host all come there."""
    shape, on_host = layout_of(table).shape, True
    for number, each in enumerate(indices):
        if isinstance(each, View):
            if isinstance(table, View):
                on_host = False
                continue
            each = indices[number] = copies.downloaded(each)
        if bounds is RAISE and (len(indices) == 1 or all([layout_of(a).size for a in indices])):
            check_bounds(each, shape[axes[number]], axes[number])
    return table, indices, _indexing(len(shape), axes, position, bounds, on_host, counted)


@lru_cache(maxsize=1024)
def _indexing(
    rank: int, axes: Shape, position: int, bounds: Bounds, on_host: bool, counted: Shape
) -> Indexing:
    order = (*axes, *[axis for axis in range(rank) if axis not in axes])
    checked = on_host if bounds is RAISE else bounds is not Bounds.DROP
    return Indexing(order, position, bounds, checked, counted)


def _merged(layout: Layout, axis: int, count: int) -> Layout | None:
    shape = layout.shape
    return layouts.reshaped(
        layout, (*shape[:axis], prod(shape[axis : axis + count]), *shape[axis + count :])
    )


def _positions(mask: View, shape: Shape) -> list[Operand]:
    """For each axis of `shape`, the coordinates at which a mask of that size is set."""
    refuse_while_recording("the wait for a mask's count")
    context = mask._context
    counts = call(context, masks.count_mask, (), [None, mask])
    last = counts._with(layouts.dense((), dtypes.INT64), counts._layout.nbytes - 8)
    count = int(copies.downloaded(last))
    return [
        call(
            context, masks.list_mask, (count, prod(shape[axis + 1 :]), extent), [None, mask, counts]
        )
        for axis, extent in enumerate(shape)
    ]
