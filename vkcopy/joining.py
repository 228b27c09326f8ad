"""Joins arrays."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from vkcopy import arguments, dtypes, selection
from vkcopy.array import Array, result_array
from vkcopy.engine.joins import join
from vkcopy.engine.operands import Operand, along, layout_of, sliced
from vkcopy.layout import Layout, Shape


def concatenate(
    arrays: Iterable[Any],
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    """Joins arrays along an existing axis; with `axis=None`, flattened."""
    inputs = _inputs(arrays)
    if axis is None:
        inputs, axis = [selection.reshaped(each, (layout_of(each).size,)) for each in inputs], 0
    if out is not None:
        if dtype is not None:
            raise TypeError("concatenate() only takes `out` or `dtype`, but both were provided")
        dtype = layout_of(arguments.destination(out)).dtype
    wanted = None if dtype is None else dtypes.element_type(dtype)
    layouts = tuple([a.layout if type(a) is Array else layout_of(a) for a in inputs])
    shape, wanted, axis = _joined(layouts, axis, wanted, casting)
    device = arguments.device_of([out, *inputs])
    result, dst = result_array(device, out, shape, wanted)
    join(device, dst, inputs, axis)
    return result


def stack(
    arrays: Iterable[Any],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    """Joins arrays of one shape along a new axis."""
    inputs = _inputs(arrays)
    shapes = {layout_of(each).shape for each in inputs}
    if len(shapes) > 1:
        raise ValueError(f"all input arrays must have the same shape, not {sorted(shapes)}")
    axis = normalize_axis_index(axis, len(shapes.pop()) + 1)
    widened = [sliced(each, along(axis, None)) for each in inputs]
    return concatenate(widened, axis, out, dtype=dtype, casting=casting)


def _inputs(arrays: Iterable[Any]) -> list[Operand]:
    inputs = [each if type(each) is Array else arguments.source(each) for each in arrays]
    if not inputs:
        raise ValueError("need at least one array to join")
    return inputs


@lru_cache(maxsize=16)
def _joined(
    inputs: tuple[Layout, ...], axis: int, dtype: np.dtype | None, casting: str
) -> tuple[Shape, np.dtype, int]:
    """The result's shape and type, and the axis made positive."""
    first = inputs[0].shape
    if not first:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, len(first))
    before, after = first[:axis], first[axis + 1 :]
    for number, each in enumerate(inputs):
        if len(each.shape) != len(first) or (each.shape[:axis], each.shape[axis + 1 :]) != (
            before,
            after,
        ):
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match: "
                f"array 0 has shape {first} and array {number} has shape {each.shape}"
            )
    types = list(dict.fromkeys(each.dtype for each in inputs))
    dtype = dtypes.element_type(np.result_type(*types)) if dtype is None else dtype
    for each_type in types:
        dtypes.check_cast(dtype, each_type, casting)
    return (*before, sum(each.shape[axis] for each in inputs), *after), dtype, axis
