"""Basic indexing, as arithmetic on a layout."""

import operator
from typing import Any

import numpy as np

from vkcopy.core.layout import MAX_RANK, Layout, make_layout

ALL = slice(None)
INVALID_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices"
)


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one axis."""
    return (*[ALL] * axis, item)


def out_of_bounds(index: int, axis: int, extent: int) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def too_many_indices(rank: int, used: int) -> IndexError:
    return IndexError(
        f"too many indices for array: array is {rank}-dimensional, but {used} were indexed"
    )


def sliced(layout: Layout, key: tuple[Any, ...]) -> tuple[Layout, int]:
    """The new layout, and the offset of its first element."""
    part = sliced_if_basic(layout, key)
    assert part
    return part


def sliced_if_basic(layout: Layout, key: tuple[Any, ...]) -> tuple[Layout, int] | None:
    """None if the key holds more than integers, slices, an ellipsis and None."""
    old_shape, old_strides = layout.shape, layout.strides
    shape: list[int] = []
    strides: list[int] = []
    axis = offset = 0
    for item in key:
        kind = type(item)
        if kind is not slice and kind is not int:
            if item is None:
                shape.append(1)
                strides.append(0)
                continue
            if item is ...:
                if (used := _axes_used(key)) is None:
                    return None
                end = axis + _ellipsis_length(key, used, len(old_shape))
                shape += old_shape[axis:end]
                strides += old_strides[axis:end]
                axis = end
                continue
            if not isinstance(item, np.integer):
                return None
            item = operator.index(item)
        if axis == len(old_shape):
            if (used := _axes_used(key)) is None:
                return None
            raise too_many_indices(axis, used)
        extent, stride = old_shape[axis], old_strides[axis]
        if kind is slice and item.stop is None and item.start is None and item.step is None:
            shape.append(extent)
            strides.append(stride)
        elif kind is slice:
            start, stop, step = item.indices(extent)
            count = stop - start if step == 1 else len(range(start, stop, step))
            shape.append(count if count > 0 else 0)
            strides.append(stride * step if count > 1 else stride)
            if count > 0:
                offset += start * stride
        elif -extent <= item < extent:
            offset += item % extent * stride
        else:
            raise out_of_bounds(item, axis, extent)
        axis += 1
    shape += old_shape[axis:]
    strides += old_strides[axis:]
    if len(shape) > MAX_RANK:
        raise IndexError(f"an array has at most {MAX_RANK} dimensions, not {len(shape)}")
    return make_layout(tuple(shape), tuple(strides), layout.dtype), offset


def _axes_used(key: tuple[Any, ...]) -> int | None:
    """None if the key is not basic."""
    used = 0
    for item in key:
        if type(item) in (slice, int) or isinstance(item, np.integer):
            used += 1
        elif item is not None and item is not ...:
            return None
    return used


def _ellipsis_length(key: tuple[Any, ...], used: int, rank: int) -> int:
    if sum([item is ... for item in key]) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > rank:
        raise too_many_indices(rank, used)
    return rank - used
