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

    # The cached properties live in `__dict__`, whose use would slow the other attributes down.
    __slots__ = (
        *("shape", "strides", "dtype", "itemsize", "size", "nbytes"),
        *("low", "high", "stride_bits", "__dict__"),
    )

    def __init__(self, shape: Shape, strides: Shape, dtype: np.dtype) -> None:
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.itemsize = itemsize = dtype.itemsize
        self.size = size = prod(shape)
        self.nbytes = size * itemsize
        low = high = bits = 0
        if size:
            high = itemsize
            for extent, stride in zip(shape, strides):
                if extent > 1:
                    bits |= stride
                    if stride < 0:
                        low += (extent - 1) * stride
                    else:
                        high += (extent - 1) * stride
        # The bytes touched lie in [low, high); `stride_bits` shows the strides' common alignment.
        self.low, self.high, self.stride_bits = low, high, bits

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides}, {self.dtype})"

    @cached_property
    def c_contiguous(self) -> bool:
        step = self.itemsize
        for extent, stride in zip(self.shape[::-1], self.strides[::-1]):
            if extent > 1 and stride != step:
                return not self.size
            step *= extent
        return True

    @cached_property
    def reversed_axes(self) -> "Layout":
        return make_layout(self.shape[::-1], self.strides[::-1], self.dtype)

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
        if not self.size or all(self.strides):
            return self
        shape = tuple(n if s else 1 for n, s in zip(self.shape, self.strides))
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
    if type(values) is int:
        return (values,)
    listed: Any = values if type(values) is tuple or np.iterable(values) else [values]
    integers = tuple(map(operator.index, listed))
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
        step *= shape[axis] or 1
    return make_layout(shape, tuple(strides), dtype)


def axis_order(order: str | None, rank: int, like: Layout | None = None) -> Shape | None:
    """The argument of `dense` for one of NumPy's orders. "A" and "K" follow `like`."""
    letter = order_letter(order, "K" if like else "C", "CFAK" if like else "CF")
    if like and letter == "K":
        return like.axis_order if len(like.shape) == rank else None
    fortran = letter == "F" or (like and letter == "A" and is_only_fortran(like))
    return tuple(range(rank))[::-1] if fortran else None


def order_letter(order: str | None, default: str, allowed: str) -> str:
    if order is not None and not isinstance(order, str):
        raise TypeError(f"order must be str, not {type(order).__name__}")
    letter = default if order is None else order.upper()
    if len(letter) != 1 or letter not in allowed:
        raise ValueError(f"order must be one of {', '.join(map(repr, allowed))}, not {order!r}")
    return letter


def is_only_fortran(layout: Layout) -> bool:
    return layout.reversed_axes.c_contiguous and not layout.c_contiguous


@lru_cache(maxsize=1024, typed=True)
def permutation(rank: int, *axes: SupportsIndex) -> Shape:
    order = normalize_axis_tuple(as_integers(axes), rank) if len(axes) == rank else None
    if order is None:
        raise ValueError("axes don't match array")
    return order


def transposed(layout: Layout, order: Shape) -> Layout:
    if len(order) < 2:
        return layout
    pick = operator.itemgetter(*order)
    return make_layout(pick(layout.shape), pick(layout.strides), layout.dtype)


@lru_cache(maxsize=1024)
def squeezed(layout: Layout, axis: Shape | None) -> Layout:
    shape = layout.shape
    if axis is None:
        return layout.select_axes([i for i, n in enumerate(shape) if n != 1])
    dropped = normalize_axis_tuple(axis, len(shape)) if shape or axis not in ((0,), (-1,)) else ()
    if any(shape[i] != 1 for i in dropped):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return layout.select_axes([i for i in range(len(shape)) if i not in dropped])


@lru_cache(maxsize=4096)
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


@lru_cache(maxsize=1024)
def common_shape(*shapes: Shape) -> Shape:
    """What these shapes broadcast to."""
    extents = []
    for column in zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1):
        others = set(column) - {1}
        if len(others) > 1:
            listed = " ".join(map(str, shapes))
            raise ValueError(f"operands could not be broadcast together with shapes {listed}")
        extents.append(others.pop() if others else 1)
    return as_shape(extents[::-1])


def inferred_shape(size: int, values: ShapeLike) -> Shape:
    """Fills in a negative extent, as `reshape` does."""
    shape = as_integers(values)
    given = [n for n in shape if n >= 0]
    if len(given) < len(shape) - 1:
        raise ValueError("can only specify one unknown dimension")
    known = prod(given)
    result = tuple([size // known if n < 0 and known else n for n in shape])
    if prod(result) != size or (not known and len(given) < len(shape)):
        raise ValueError(f"cannot reshape array of size {size} into shape {shape}")
    return result if size else as_shape(result)  # only an empty array can have any extents


@lru_cache(maxsize=4096)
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
