"""NumPy's rules for an index with one integer array in it."""

from typing import Any, NamedTuple

import numpy as np

from vkcopy.core import layout as layouts
from vkcopy.core.layout import Shape, dense
from vkcopy.engine import general
from vkcopy.engine.copies import contiguous_copy
from vkcopy.engine.operands import Operand, layout_of, with_layout
from vkcopy.engine.views import View
from vkcopy.ops import arguments


class Selection(NamedTuple):
    """Rows of `table` along `axis`, chosen by 1-D `indices` that had the shape `index_shape`."""

    table: Operand
    axis: int
    indices: Operand
    index_shape: Shape

    @property
    def shape(self) -> Shape:
        whole = layout_of(self.table).shape
        return layouts.as_shape((*whole[: self.axis], *self.index_shape, *whole[self.axis + 1 :]))

    @property
    def flat_shape(self) -> Shape:
        whole = layout_of(self.table).shape
        return (*whole[: self.axis], layout_of(self.indices).size, *whole[self.axis + 1 :])


def select(table: Operand, axis: int, indices: Operand) -> Selection:
    layout = layout_of(indices)
    return Selection(table, axis, reshaped(indices, (layout.size,)), layout.shape)


def reshaped(operand: Operand, shape: Shape) -> Operand:
    """A view if there is one, else a copy on the same side of the bus."""
    if layout := layouts.reshaped(layout_of(operand), shape):
        return with_layout(operand, layout)
    if isinstance(operand, np.ndarray):
        return operand.reshape(shape)
    return contiguous_copy(operand).with_layout(dense(shape, operand.layout.dtype))


def _is_array(item: Any) -> bool:
    if type(item) in (slice, int):
        return False
    if isinstance(item, np.ndarray):
        return item.ndim > 0 or item.dtype.kind not in "iu"
    return isinstance(item, View | list | tuple | range) or hasattr(item, "__dlpack__")


def parse(array: View, key: Any) -> Selection | None:
    """None for a basic index."""
    written = key if isinstance(key, tuple) else (key,)
    count = sum(map(_is_array, written))
    if not count:
        return None
    if count > 1:
        raise IndexError("only one axis can be indexed by an array")
    items = layouts.expanded_key(key, len(array.layout.shape))
    position = next(i for i, item in enumerate(items) if _is_array(item))
    table = array.sliced((*items[:position], slice(None), *items[position + 1 :]))
    axis = sum(item is None or isinstance(item, slice) for item in items[:position])
    indices = _indices(items[position], table.layout.shape[axis])

    # NumPy counts integers as arrays too, and puts the indexed axis first if they lie apart.
    places = [
        i for i, x in enumerate(written) if not (x is None or x is ... or isinstance(x, slice))
    ]
    if places[-1] - places[0] >= len(places):
        others = [i for i in range(len(table.layout.shape)) if i != axis]
        table, axis = table.with_layout(table.layout.select_axes([axis, *others])), 0
    return select(table, axis, general.reachable(array.device, indices))


def _indices(item: Any, extent: int) -> Operand:
    try:
        return arguments.index_array(item, mask_length=extent)
    except TypeError as error:
        raise IndexError(f"{error}; a mask must be on the host and as long as its axis") from None
