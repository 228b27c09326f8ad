"""Joins arrays."""

import operator
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from vkcopy.array import Array, result_array
from vkcopy.core import dtypes
from vkcopy.core.layout import Layout, Shape, indexed
from vkcopy.engine.joins import join
from vkcopy.engine.operands import Operand, along, layout_of
from vkcopy.engine.transfer import raise_faults
from vkcopy.ops import arguments, selection


def concatenate(
    arrays: Iterable[Any],
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    """Joins arrays along an existing axis; with `axis=None`, flattened."""
    wanted = _wanted_type(out, dtype)
    if axis is None:
        inputs, wanted = _flattened(arrays, wanted, casting)
    else:
        inputs = _inputs(arrays)
    return _join(inputs, _layouts(inputs), 0 if axis is None else axis, out, wanted, casting)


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
    layouts = _layouts(inputs)
    shapes = {each.shape for each in set(layouts)}
    if len(shapes) > 1:
        raise ValueError(f"all input arrays must have the same shape, not {sorted(shapes)}")
    axis = normalize_axis_index(axis, len(shapes.pop()) + 1)
    widened = {each: indexed(each, along(axis, None))[0] for each in set(layouts)}
    layouts = tuple(map(widened.__getitem__, layouts))
    return _join(inputs, layouts, axis, out, _wanted_type(out, dtype), casting)


def _wanted_type(out: Any, dtype: DTypeLike | None) -> np.dtype | None:
    if out is None:
        return None if dtype is None else dtypes.element_type(dtype)
    if dtype is not None:
        raise TypeError("a join takes `out` or `dtype`, but both were provided")
    return layout_of(arguments.destination(out)).dtype


def _layouts(inputs: list[Operand]) -> tuple[Layout, ...]:
    return tuple([each.layout if type(each) is Array else layout_of(each) for each in inputs])


def _join(
    inputs: list[Operand],
    layouts: tuple[Layout, ...],
    axis: int,
    out: Any,
    wanted: np.dtype | None,
    casting: str,
) -> Any:
    shape, wanted, axis = _joined(layouts, operator.index(axis), wanted, casting)
    device = arguments.device_of([out, *inputs])
    result, dst = result_array(device, out, shape, wanted)
    join(device, dst, inputs, layouts, axis)
    raise_faults(device, dst)
    return result


def _inputs(arrays: Iterable[Any]) -> list[Operand]:
    inputs = [each if type(each) is Array else arguments.source(each) for each in arrays]
    if not inputs:
        raise ValueError("need at least one array to join")
    return inputs


def _flattened(
    arrays: Iterable[Any], dtype: np.dtype | None, casting: str
) -> tuple[list[Operand], np.dtype | None]:
    """The inputs in one dimension, and the result's type, which a Python number takes too."""
    weak = arguments.PYTHON_SCALARS
    given: list[Any] = [each if type(each) in weak else arguments.source(each) for each in arrays]
    if dtype is None and given:
        # Before NumPy 2.6, promotion with ml_dtypes depends on order, and dtypes would go first.
        alike = [
            each if type(each) in weak else np.empty(0, layout_of(each).dtype) for each in given
        ]
        dtype = dtypes.element_type(np.result_type(*alike))
    inputs = _inputs(
        arguments.typed_number(each, dtype, casting) if type(each) in weak else each
        for each in given
    )
    return [selection.reshaped(each, (layout_of(each).size,)) for each in inputs], dtype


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
