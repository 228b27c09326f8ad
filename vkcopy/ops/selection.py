"""NumPy's rules for an index with arrays in it.

Each array, and each axis of a mask, indexes one axis. The other items make a view first. The
arrays broadcast together, and their axes take the place of the indexed ones if those are
neighbours in the index. Otherwise they come first.
"""

from __future__ import annotations

import operator
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from vkcopy.core import dtypes, slicing
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import Bounds
from vkcopy.core.layout import Layout, Shape
from vkcopy.core.slicing import ALL, INVALID_INDEX
from vkcopy.engine import copies, masks
from vkcopy.engine.calls import call
from vkcopy.engine.indexing import Indexing, check_bounds
from vkcopy.engine.operands import Operand, layout_of, sliced, with_layout
from vkcopy.engine.view import View
from vkcopy.ops.arguments import frozen, source
from vkcopy.runtime.context import Context


class Selection(NamedTuple):
    table: Operand
    indices: list[Operand]
    how: Indexing


def items_of(key: Any) -> list[Any]:
    """The items of an index as integers, slices, None, an ellipsis and operands."""
    return [_item(each) for each in (key if isinstance(key, tuple) else (key,))]


def _item(item: Any) -> Any:
    if type(item) in (slice, int) or item is None or item is ...:
        return item
    if not isinstance(item, View | np.ndarray | list | bool | np.bool_):
        try:
            is_flag = "bool" in str(getattr(item, "dtype", ""))
            if not is_flag and not getattr(item, "ndim", 0):
                return operator.index(item)
        except TypeError:
            pass
    operand = source(item)
    if isinstance(operand, np.ndarray) and not operand.size and not hasattr(item, "dtype"):
        return operand.astype(np.intp)
    dtype = operand.dtype if isinstance(operand, np.ndarray) else operand._layout.dtype
    if dtype.kind not in "iub":
        typed = isinstance(item, View | np.ndarray)
        raise IndexError(
            "arrays used as indices must be of integer (or boolean) type"
            if typed
            else INVALID_INDEX
        )
    return operand


def is_array(item: Any) -> bool:
    return isinstance(item, View | np.ndarray)


def is_mask(item: Any) -> bool:
    return is_array(item) and layout_of(item).dtype.kind == "b"


def masked_view(array: Operand, items: list[Any]) -> tuple[Operand, list[tuple[int, Any]], bool]:
    """The view that the basic items make, each array with its first axis in that view, and
    whether the arrays and integers are neighbours. A 0-d mask gets a new axis of its own."""
    shape = layout_of(array).shape
    widths = [
        len(layout_of(a).shape) if is_mask(a) else a is not None and a is not ... for a in items
    ]
    ellipses = [number for number, each in enumerate(items) if each is ...]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if sum(widths) > len(shape):
        raise slicing.too_many_indices(len(shape), sum(widths))
    key: list[Any] = []
    arrays, advanced, axis, old_axis = [], [], 0, 0
    for number, (item, width) in enumerate(zip(items, widths)):
        if item is ...:
            width = len(shape) - sum(widths)
            own: list[Any] = [ALL] * width
        elif is_array(item):
            own = [ALL] * width or [None]
            arrays.append((axis, item))
            if is_mask(item):
                _check_mask(layout_of(item).shape, shape, old_axis)
        else:
            own = [item]
        if is_array(item) or type(item) is int:
            advanced.append(number)
        key += own
        axis, old_axis = axis + len(own) - (type(item) is int), old_axis + width
    if isinstance(array, np.ndarray):  # our rules for errors, and never a scalar
        return (
            with_layout(array, *slicing.sliced(layout_of(array), tuple(key))),
            arrays,
            _in_a_row(advanced),
        )
    return sliced(array, tuple(key)), arrays, _in_a_row(advanced)


def _in_a_row(numbers: list[int]) -> bool:
    return not numbers or numbers[-1] - numbers[0] < len(numbers)


def _check_mask(mask: Shape, shape: Shape, first_axis: int) -> None:
    for axis, extent in enumerate(mask, first_axis):
        if extent != shape[axis] and 0 not in mask:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {extent}"
            )


def select(
    context: Context, view: Operand, arrays: list[tuple[int, Any]], together: bool, bounds: Bounds
) -> Selection:
    """Takes what `masked_view` gives. A mask on the device costs a wait for its count."""
    axes: list[int] = []
    indices: list[Operand] = []
    dropped = 0  # axes of masks that have been merged
    for axis, item in arrays:
        axis -= dropped
        if not is_mask(item):
            own = [item]
        elif isinstance(item, View):
            rank = len(item._layout.shape) or 1
            merged = _merged(layout_of(view), axis, rank) if item._layout.size else None
            own = _positions(item, (item._layout.size,) if merged else item._layout.shape or (1,))
            if merged:
                view, dropped = with_layout(view, merged), dropped + rank - 1
        elif not item.ndim:
            own = [frozen(context, np.zeros(int(item), np.intp))]
        else:
            own = list(item.nonzero())
        axes += range(axis, axis + len(own))
        indices += own
    return checked_selection(view, tuple(axes), indices, axes[0] if together else 0, bounds)


def checked_selection(
    table: Operand,
    axes: Shape,
    indices: list[Operand],
    position: int,
    bounds: Bounds,
    counted: Shape = (),
) -> Selection:
    """Checks the indices that are on the host. Those for a table on the host all come there."""
    shape, checked = layout_of(table).shape, True
    for number, each in enumerate(indices):
        if isinstance(each, View) and isinstance(table, np.ndarray):
            each = indices[number] = copies.downloaded(each)
        if isinstance(each, View):
            checked = False
        elif bounds is Bounds.RAISE and (
            len(indices) == 1 or all([layout_of(a).size for a in indices])
        ):
            check_bounds(each, shape[axes[number]], axes[number])
    checked = (checked and bounds is Bounds.RAISE) or bounds in (Bounds.WRAP, Bounds.CLIP)
    return Selection(
        table, indices, _indexing(len(shape), axes, position, bounds, checked, counted)
    )


@lru_cache(maxsize=1024)
def _indexing(
    rank: int, axes: Shape, position: int, bounds: Bounds, checked: bool, counted: Shape
) -> Indexing:
    order = (*axes, *[axis for axis in range(rank) if axis not in axes])
    return Indexing(order, position, bounds, checked, counted)


def _merged(layout: Layout, axis: int, count: int) -> Layout | None:
    shape = layout.shape
    return layouts.reshaped(
        layout, (*shape[:axis], prod(shape[axis : axis + count]), *shape[axis + count :])
    )


def _positions(mask: View, shape: Shape) -> list[Operand]:
    """For each axis of `shape`, the coordinates at which a mask of that size is set."""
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
