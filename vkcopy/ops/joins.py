"""Joins arrays."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.core.abi.joins import MOST_LISTED
from vkcopy.engine.calls import call
from vkcopy.engine.joins import join
from vkcopy.engine.operands import Bundle, Operand, layout_of, sliced
from vkcopy.engine.view import View
from vkcopy.ops.arguments import (
    PYTHON_SCALARS,
    check_byte_order,
    context_of,
    destination,
    source,
    typed_number,
)


def concatenate(
    arrays: Iterable[Any],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    """Joins arrays along an existing axis.

    Args:
        arrays: Any number of arrays, whose shapes agree except along `axis`.
        axis: The axis to join along. None flattens the arrays first.
        out: Where to write the result.
        dtype: The result's type, in place of the one that NumPy would promote to.
        casting: NumPy's rule for which casts are allowed.
    """
    dst, wanted = _target(out, dtype)
    if axis is None:
        inputs, wanted = _with_typed_numbers(
            arrays, wanted if dst is None else layout_of(dst).dtype, casting
        )
    else:
        inputs, axis = _sources(arrays), operator.index(axis)
    result = _join(dst, inputs, axis, False, wanted, casting)
    return result if out is None else out


concat = concatenate


def stack(
    arrays: Iterable[Any],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
) -> Any:
    """Joins arrays of one shape along a new axis. The arguments are those of `concatenate`."""
    dst, wanted = _target(out, dtype)
    result = _join(dst, _sources(arrays), operator.index(axis), True, wanted, casting)
    return result if out is None else out


def hstack(
    tup: Iterable[Any], *, dtype: DTypeLike | None = None, casting: str = "same_kind"
) -> Any:
    """Joins arrays along their second axis, or 1-D ones end to end. See `concatenate`."""
    inputs = _sources(tup, 1)
    axis = 1 if inputs and len(layout_of(inputs[0]).shape) > 1 else 0
    return _join(None, inputs, axis, False, _target(None, dtype)[1], casting)


def vstack(
    tup: Iterable[Any], *, dtype: DTypeLike | None = None, casting: str = "same_kind"
) -> Any:
    """Joins arrays along their first axis, with 1-D ones as rows. See `concatenate`."""
    return _join(None, _sources(tup, 2), 0, False, _target(None, dtype)[1], casting)


def _target(out: Any, dtype: DTypeLike | None) -> tuple[Operand | None, np.dtype | None]:
    if out is None:
        return None, None if dtype is None else dtypes.element_type(dtype)
    if dtype is not None:
        raise TypeError("a join takes `out` or `dtype`, but both were provided")
    return destination(out, True), None


def _sources(arrays: Iterable[Any], least_rank: int = 0) -> list[Operand]:
    inputs, array_class = list(arrays), View._public
    for each in inputs:
        if type(each) is not array_class or (least_rank and len(each._layout.shape) < least_rank):
            operands = list(map(source, inputs))
            return [_with_rank(a, least_rank) for a in operands] if least_rank else operands
    return inputs


def _with_rank(operand: Operand, least: int) -> Operand:
    lack = least - len(layout_of(operand).shape)
    return sliced(operand, (None,) * lack) if lack > 0 else operand


def _join(
    dst: Operand | None,
    inputs: list[Operand],
    axis: int | None,
    stacks: bool,
    dtype: np.dtype | None,
    casting: str,
) -> Any:
    if not inputs:
        raise ValueError(f"need at least one array to {'stack' if stacks else 'concatenate'}")
    if casting == "no":
        check_byte_order(inputs[0] if dst is None else dst, *inputs)
    operands: list[Any] = [dst, *inputs]
    context = context_of(*operands)
    if len(inputs) > MOST_LISTED:
        operands = [dst, Bundle(inputs)]
    return call(context, join, (axis, stacks, dtype, casting), operands)


def _with_typed_numbers(
    arrays: Iterable[Any], dtype: np.dtype | None, casting: str
) -> tuple[list[Operand], np.dtype | None]:
    """The inputs of a flat join, and the result's type, which a Python number takes too."""
    given: list[Any] = [each if type(each) in PYTHON_SCALARS else source(each) for each in arrays]
    if dtype is None and given:
        # Before NumPy 2.6, promotion with ml_dtypes depends on order, and dtypes would go first.
        alike = [a if type(a) in PYTHON_SCALARS else np.empty(0, layout_of(a).dtype) for a in given]
        dtype = dtypes.element_type(np.result_type(*alike))
    return [
        typed_number(a, dtype, casting) if type(a) in PYTHON_SCALARS else a for a in given
    ], dtype
