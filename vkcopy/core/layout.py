"""Shapes, strides and the arithmetic of views. Pure: nothing here touches memory."""

import operator
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import zip_longest
from math import prod
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]

MAX_RANK = 64
EXACT_OVERLAP_ELEMENTS = 1 << 20


class Layout:
    """Where the elements lie, in bytes from the first. Immutable.

    Get one from `make_layout`, which reuses instances. Layouts hash by identity, and that keeps
    the lookup of a cached plan cheap.
    """

    def __init__(self, shape: Shape, strides: Shape, dtype: np.dtype) -> None:
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.itemsize: int = dtype.itemsize
        self.size = prod(shape)
        self.nbytes = self.size * self.itemsize
        # The bytes touched lie in [low, high); `stride_bits` shows the strides' common alignment.
        self.low = self.high = self.stride_bits = 0
        if self.size:
            self.high = self.itemsize
            for extent, stride in zip(shape, strides):
                if stride < 0:
                    self.low += (extent - 1) * stride
                else:
                    self.high += (extent - 1) * stride
                self.stride_bits |= stride if extent > 1 else 0

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides}, {self.dtype})"

    @cached_property
    def c_contiguous(self) -> bool:
        return not self.size or self.same_steps(dense(self.shape, self.dtype))

    @cached_property
    def _steps(self) -> list[tuple[int, int]]:
        return sorted((abs(s), n) for n, s in zip(self.shape, self.strides) if n > 1 and self.size)

    @cached_property
    def nested(self) -> bool:
        """Whether each axis steps over the whole of the faster ones."""
        span = self.itemsize
        for stride, extent in self._steps:
            if stride < span:
                return False
            span += (extent - 1) * stride
        return True

    @cached_property
    def overlaps_itself(self) -> bool:
        if self.nested:
            return False
        # Axes can interleave without colliding, and only listing the offsets shows it.
        if self.size > EXACT_OVERLAP_ELEMENTS or self.nbytes > self.high - self.low:
            return True
        offsets = np.zeros(1, np.int64)
        for stride, extent in self._steps:
            offsets = np.add.outer(offsets, np.arange(extent) * stride).ravel()
        return bool(np.diff(np.sort(offsets)).min() < self.itemsize)

    @cached_property
    def compact(self) -> "Layout":
        """A dense layout of the same axis order, with each broadcast axis cut to one element."""
        return dense(self.unbroadcast.shape, self.dtype, self.axis_order)

    @cached_property
    def unbroadcast(self) -> "Layout":
        shape = tuple(n if s else min(n, 1) for n, s in zip(self.shape, self.strides))
        return make_layout(shape, self.strides, self.dtype)

    @cached_property
    def has_repeats(self) -> bool:
        return self.unbroadcast.size < self.size

    @cached_property
    def axis_order(self) -> Shape:
        """The axes from slowest to fastest. Those whose stride means nothing keep their places."""
        telling = [i for i, n in enumerate(self.shape) if n > 1 and self.strides[i]]
        ranked = dict(zip(telling, sorted(telling, key=lambda i: -abs(self.strides[i]))))
        return tuple(ranked.get(i, i) for i in range(len(self.shape)))

    def same_steps(self, other: "Layout") -> bool:
        """Whether each element has the same offset in both."""
        return self.shape == other.shape and all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, other.strides)
        )

    def select_axes(self, axes: Sequence[int]) -> "Layout":
        shape, strides = self.shape, self.strides
        return make_layout(
            tuple([shape[i] for i in axes]), tuple([strides[i] for i in axes]), self.dtype
        )


make_layout = lru_cache(maxsize=16384)(Layout)


def as_integers(values: ShapeLike) -> Shape:
    integers = tuple(map(operator.index, values if np.iterable(values) else [values]))
    if len(integers) > MAX_RANK:
        raise ValueError(f"an array has at most {MAX_RANK} dimensions, not {len(integers)}")
    return integers


def as_shape(values: ShapeLike, itemsize: int = 1) -> Shape:
    shape = as_integers(values)
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: {shape}")
    if prod(filter(None, shape)) * itemsize >> 63:
        raise ValueError(f"array is too big: {shape}")
    return shape


@lru_cache(maxsize=4096)
def dense(shape: Shape, dtype: np.dtype, order: Shape | None = None) -> Layout:
    """A layout without gaps; `order` lists its axes from slowest to fastest."""
    strides = [0] * len(shape)
    step = dtype.itemsize
    for axis in reversed(order or range(len(shape))):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return make_layout(shape, tuple(strides), dtype)


def transposed(layout: Layout, axes: ShapeLike | None) -> Layout:
    rank = len(layout.shape)
    order = range(rank)[::-1] if axes is None else normalize_axis_tuple(as_integers(axes), rank)
    if len(order) != rank:
        raise ValueError("axes don't match array")
    return layout.select_axes(order)


def squeezed(layout: Layout, axis: ShapeLike | None) -> Layout:
    shape = layout.shape
    if axis is None:
        return layout.select_axes([i for i, n in enumerate(shape) if n != 1])
    dropped = normalize_axis_tuple(as_integers(axis), len(shape))
    if any(shape[i] != 1 for i in dropped):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return layout.select_axes([i for i in range(len(shape)) if i not in dropped])


def broadcast(layout: Layout, shape: Shape) -> Layout:
    """Leading axes of one element may be dropped, as in an assignment."""
    if layout.shape == shape:
        return layout
    extra = len(layout.shape) - len(shape)
    axes = [(1, 0)] * -extra + list(zip(layout.shape, layout.strides))
    wanted = (1,) * extra + shape
    if any(n not in (1, target) for (n, _), target in zip(axes, wanted)):
        raise ValueError(
            f"could not broadcast input array from shape {layout.shape} into shape {shape}"
        )
    strides = tuple(s if n == target else 0 for (n, s), target in zip(axes, wanted))
    return make_layout(shape, strides[max(extra, 0) :], layout.dtype)


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """What these shapes broadcast to, if they do; `broadcast` finds out if they do not."""
    columns = zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1)
    return tuple(next((n for n in column if n != 1), 1) for column in columns)[::-1]


def inferred_shape(size: int, values: ShapeLike) -> Shape:
    """Fills in a negative extent, as `reshape` does."""
    shape = as_integers(values)
    if sum(n < 0 for n in shape) > 1:
        raise ValueError("can only specify one unknown dimension")
    known = prod(n for n in shape if n >= 0)
    result = tuple(size // known if n < 0 and known else n for n in shape)
    if prod(result) != size or min(result, default=0) < 0:
        raise ValueError(f"cannot reshape array of size {size} into shape {shape}")
    return as_shape(result)


def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements in C order under a shape of equal size, or None if that needs a copy."""
    if layout.c_contiguous:
        return dense(shape, layout.dtype)
    old = [(n, s) for n, s in zip(layout.shape, layout.strides) if n > 1]
    strides = []
    available, step = 1, layout.itemsize
    for extent in reversed(shape):
        while available % extent:
            more, stride = old.pop()
            if available == 1:
                step = stride
            elif stride != step * available:
                return None
            available *= more
        strides.append(step)
        available //= extent
        step *= extent
    return make_layout(shape, tuple(reversed(strides)), layout.dtype)


def reinterpreted(layout: Layout, dtype: np.dtype) -> Layout:
    if dtype.itemsize == layout.itemsize:
        return make_layout(layout.shape, layout.strides, dtype)
    if not layout.shape:
        raise ValueError("changing the dtype of a 0-d array needs an unchanged itemsize")
    if layout.size and layout.shape[-1] > 1 and layout.strides[-1] != layout.itemsize:
        raise ValueError("to change to a dtype of another size, the last axis must be contiguous")
    extent, rest = divmod(layout.shape[-1] * layout.itemsize, dtype.itemsize)
    if rest:
        raise ValueError(f"the last axis is not a whole number of {dtype} elements")
    return make_layout((*layout.shape[:-1], extent), (*layout.strides[:-1], dtype.itemsize), dtype)


def expanded_key(key: Any, rank: int) -> list:
    """The items of an index with the ellipsis written out, so that one stands for each axis."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    used = sum(item is not None for item in items) - len(ellipses)
    if used > rank:
        raise IndexError(
            f"too many indices for array: array is {rank}-dimensional, but {used} were indexed"
        )
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * (rank - used)
    return items


def indexed(layout: Layout, key: Any) -> tuple[Layout, int]:
    """Basic indexing: the new layout, and the offset of its first element."""
    shape, strides, offset = [], [], 0
    axes = enumerate(zip(layout.shape, layout.strides))
    for item in expanded_key(key, len(layout.shape)):
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(item, slice):
            chosen = range(extent)[item]
            shape.append(len(chosen))
            strides.append(stride * chosen.step if len(chosen) > 1 else stride)
            offset += chosen.start * stride if chosen else 0
        elif isinstance(item, bool | np.bool_) or not hasattr(item, "__index__"):
            raise IndexError(
                "only integers, slices, ellipsis, None and one integer array are valid indices"
            )
        elif -extent <= (index := operator.index(item)) < extent:
            offset += index % extent * stride
        else:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    if len(shape) > MAX_RANK:
        raise IndexError(f"an array has at most {MAX_RANK} dimensions, not {len(shape)}")
    return make_layout(tuple(shape), tuple(strides), layout.dtype), offset
