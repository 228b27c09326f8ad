"""NumPy's rules for a join: its checks, its result, and the part that each input fills."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from vkcopy.core import dtypes
from vkcopy.core.layout import MAX_RANK, Layout, Shape, dense, make_layout

_MEMO_ENTRIES = 16384


class Joining(NamedTuple):
    axis: int | None  # None flattens the inputs
    stacks: bool = False  # the axis is a new one
    dtype: np.dtype | None = None
    casting: str = "unsafe"


class Joined(NamedTuple):
    shape: Shape
    dtype: np.dtype
    axis: int
    extents: Sequence[int]  # of each input along the axis
    types: Sequence[np.dtype]  # those that the inputs have
    again: Joining  # joins any of the same inputs, into their part of the result

    def part(self, dst: Layout, src: Layout, start: int) -> tuple[Layout, int]:
        """What an input fills from `start` along the axis, in its own shape, and the offset."""
        strides, step = dst.strides, dst.strides[self.axis]
        if self.again.stacks:
            strides = strides[: self.axis] + strides[self.axis + 1 :]
        elif self.again.axis is None:
            strides = tuple([each * step for each in dense(src.shape, dtypes.UINT8).strides])
        return make_layout(src.shape, strides, dst.dtype), start * step


class Memo(dict):
    """A function's results for layouts. Mapping a thousand through it runs no Python at all."""

    def __init__(self, function: Callable[[Layout], Any]) -> None:
        self.function = function

    def __missing__(self, layout: Layout) -> Any:
        if len(self) >= _MEMO_ENTRIES:
            self.clear()
        result = self[layout] = self.function(layout)
        return result


def _frame(src: Layout, axis: int | None, stacks: bool) -> Layout:
    """What inputs must agree on: the shape of the result with none of them in it."""
    shape = src.shape
    if axis is None:
        return dense((0,), src.dtype)
    if len(shape) + stacks <= axis:
        return dense((), src.dtype)
    return dense((*shape[:axis], 0, *shape[axis + (not stacks) :]), src.dtype)


@cache
def _frames(axis: int | None, stacks: bool) -> Memo:
    return Memo(partial(_frame, axis=axis, stacks=stacks))


def _extents(inputs: Sequence[Layout], axis: int | None, stacks: bool) -> list[int]:
    if axis is None:
        return [each.size for each in inputs]
    return [1] * len(inputs) if stacks else [each.shape[axis] for each in inputs]


def checked(inputs: Sequence[Layout], how: Joining, out: Layout | None) -> Joined:
    axis, rank = how.axis, len(inputs[0].shape) + how.stacks
    if axis is not None:
        if not rank:
            raise ValueError("zero-dimensional arrays cannot be concatenated")
        if rank > MAX_RANK:
            raise IndexError(f"an array has at most {MAX_RANK} dimensions, not {rank}")
        axis = normalize_axis_index(axis, rank)
    frames = list(map(_frames(axis, how.stacks).__getitem__, inputs))
    frame = frames[0].shape
    types: dict[np.dtype, None] = {}
    for each in frames[:1] if frames.count(frames[0]) == len(frames) else dict.fromkeys(frames):
        types[each.dtype] = None
        if each.shape != frame:
            raise _mismatch(inputs, frames.index(each), how.stacks)

    if out:
        dtype = out.dtype
    elif how.dtype is not None:
        dtype = how.dtype
    else:
        dtype = inputs[0].dtype if len(types) == 1 else dtypes.element_type(np.result_type(*types))
    at, extents = axis or 0, _extents(inputs, axis, how.stacks)
    shape = (*frame[:at], sum(extents), *frame[at + 1 :])
    if out and out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    for each_type in types:
        dtypes.check_cast(dtype, each_type, how.casting)
    return Joined(shape, dtype, at, extents, list(types), Joining(axis, how.stacks))


def _mismatch(inputs: Sequence[Layout], number: int, stacks: bool) -> ValueError:
    rule = "all the input array dimensions except for the concatenation axis must match exactly"
    if stacks:
        rule = "all input arrays must have the same shape"
    elif len(inputs[number].shape) != len(inputs[0].shape):
        rule = "all the input arrays must have same number of dimensions"
    return ValueError(
        f"{rule}, but array 0 has shape {inputs[0].shape} "
        f"and array {number} has shape {inputs[number].shape}"
    )
