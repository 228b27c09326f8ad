"""An operand is a view on a device or a NumPy array. These functions treat both alike."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from vkcopy.core import layout as layouts
from vkcopy.core.dtypes import element_type
from vkcopy.core.layout import Layout, Shape, make_layout
from vkcopy.engine.views import View
from vkcopy.runtime.commands import capture

Operand = View | np.ndarray


def layout_of(operand: Operand) -> Layout:
    if isinstance(operand, View):
        return operand.layout
    return _host_layout(operand.shape, operand.strides, operand.dtype)


@lru_cache(maxsize=1024)
def _host_layout(shape: Shape, strides: Shape, dtype: np.dtype) -> Layout:
    return make_layout(shape, strides, element_type(dtype))


def with_layout(operand: Operand, layout: Layout) -> Operand:
    """The operand's memory under other extents and strides, from the same first element."""
    if isinstance(operand, View):
        return operand if layout is operand.layout else operand.with_layout(layout)
    if (layout.shape, layout.strides) == (operand.shape, operand.strides):
        return operand
    # The array interface, which as_strided goes through, cannot name the types of ml_dtypes.
    bits = operand.view(f"V{operand.itemsize}")
    return as_strided(bits, layout.shape, layout.strides).view(operand.dtype)


def broadcast(operand: Operand, shape: Shape) -> Operand:
    return with_layout(operand, layouts.broadcast(layout_of(operand), shape))


def sliced(operand: Operand, key: tuple[Any, ...]) -> Operand:
    return operand.sliced(key) if isinstance(operand, View) else operand[(*key, ...)]


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one axis."""
    return (*[slice(None)] * axis, item)


def refuse_while_recording(what: str) -> None:
    if capture.recordings is not None:
        raise ValueError(f"{what} cannot be recorded: a graph holds only work on device arrays")
