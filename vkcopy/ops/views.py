"""Other views of the same memory. Anything that is not yet an `Array` is uploaded first."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from vkcopy.core import layout as layouts
from vkcopy.core import slicing
from vkcopy.core.layout import Layout, Shape, ShapeLike, as_integers, as_shape, make_layout
from vkcopy.core.slicing import ALL, along
from vkcopy.engine.view import View
from vkcopy.ops.creation import asarray
from vkcopy.ops.indexing import element

if TYPE_CHECKING:
    from vkcopy.array import Array

_BACKWARDS = slice(None, None, -1)


def _array(a: Any) -> Array:
    return a if type(a) is View._public else asarray(a)  # type: ignore[return-value]


def transpose(a: Any, axes: ShapeLike | None = None) -> Array:
    """`a` with its axes in the order `axes`, or reversed."""
    return _array(a).transpose(axes)


permute_dims = transpose


def matrix_transpose(x: Any, /) -> Array:
    """`x` with its last two axes swapped."""
    return _array(x).mT


def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    """`a` with two axes swapped."""
    return _array(a).swapaxes(axis1, axis2)


def moveaxis(a: Any, source: ShapeLike, destination: ShapeLike) -> Array:
    """`a` with the axes at `source` moved to `destination`, and the others in their order."""
    a = _array(a)
    return a._with(_moved(a._layout, as_integers(source), as_integers(destination)))


@lru_cache(maxsize=1024)
def _moved(layout: Layout, source: Shape, destination: Shape) -> Layout:
    rank = len(layout.shape)
    old = normalize_axis_tuple(source, rank, "source")
    new = normalize_axis_tuple(destination, rank, "destination")
    if len(old) != len(new):
        raise ValueError(
            "`source` and `destination` arguments must have the same number of elements"
        )
    order = [axis for axis in range(rank) if axis not in old]
    for position, axis in sorted(zip(new, old)):
        order.insert(position, axis)
    return layout.select_axes(order)


def expand_dims(a: Any, axis: ShapeLike = 0) -> Array:
    """`a` with an axis of one element at each position in `axis`."""
    a = _array(a)
    return a._with(_expanded(a._layout, as_integers(axis)))


@lru_cache(maxsize=1024)
def _expanded(layout: Layout, axes: Shape) -> Layout:
    rank = len(as_shape((1,) * (len(layout.shape) + len(axes))))
    new = normalize_axis_tuple(axes, rank)
    return slicing.sliced(layout, tuple(None if axis in new else ALL for axis in range(rank)))[0]


def squeeze(a: Any, axis: ShapeLike | None = None) -> Array:
    """`a` without the axes of one element at `axis`, or without all of them."""
    return _array(a).squeeze(axis)


def reshape(
    a: Any, /, shape: ShapeLike, order: str | None = "C", *, copy: bool | None = None
) -> Array:
    """`a` in another shape; see `Array.reshape`."""
    return _array(a).reshape(shape, order=order, copy=copy)


def ravel(a: Any, order: str | None = "C") -> Array:
    """`a` as one dense axis; see `Array.ravel`."""
    return _array(a).ravel(order)


def flip(m: Any, axis: ShapeLike | None = None) -> Array:
    """`m` reversed along the axes at `axis`, or along all."""
    m = _array(m)
    return m._with(*_flipped(m._layout, None if axis is None else as_integers(axis)))


@lru_cache(maxsize=1024)
def _flipped(layout: Layout, axes: Shape | None) -> tuple[Layout, int]:
    every = range(len(layout.shape))
    chosen = every if axes is None else normalize_axis_tuple(axes, len(every))
    return slicing.sliced(layout, tuple(_BACKWARDS if axis in chosen else ALL for axis in every))


def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """`m` turned `k` quarter turns, from the first of `axes` towards the second."""
    if len(axes := tuple(axes)) != 2:
        raise ValueError("len(axes) must be 2.")
    m, (first, second) = _array(m), as_integers(axes)
    rank = len(m._layout.shape)
    if first == second or abs(first - second) == rank:
        raise ValueError("Axes must be different.")
    if not (-rank <= first < rank and -rank <= second < rank):
        raise ValueError(f"Axes={axes} out of range for array of ndim={rank}.")
    turns = int(k) % 4
    if int(k) != k:
        raise TypeError(f"k must be a whole number, not {k!r}")
    turned = flip(m, [(), (second,), (first, second), (first,)][turns])
    return turned.swapaxes(first, second) if turns % 2 else turned


def broadcast_to(array: Any, shape: ShapeLike, subok: bool = False) -> Array:
    """A read-only view that repeats `array` to fill `shape`. `subok` has no effect."""
    array, extents = _array(array), as_shape(shape)
    if len(array._layout.shape) > len(extents):
        raise ValueError(f"cannot broadcast shape {array.shape} to {extents}, which has fewer axes")
    return _repeated(array, extents)


def _repeated(array: Array, shape: Shape) -> Array:
    return type(array)(
        array._storage, array._address, layouts.broadcast(array._layout, shape), False
    )


def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    """The arrays in their common shape. One that has to repeat becomes a read-only view.

    `subok` has no effect.
    """
    arrays = list(map(_array, args))
    shape = layouts.common_shape(*[each._layout.shape for each in arrays])
    return tuple([a if a._layout.shape == shape else _repeated(a, shape) for a in arrays])


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of the parts of `ary` along `axis`: cut at some indices, or into so many sections.

    Where sections cannot be equal, the first ones are one longer.
    """
    ary = _array(ary)
    return [
        ary._with(*part)
        for part in _parts(ary._layout, _cuts(indices_or_sections), operator.index(axis))
    ]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """As `array_split`, but sections must be equal."""
    ary, cuts = _array(ary), _cuts(indices_or_sections)
    if isinstance(cuts, int) and ary._layout.shape[axis] % cuts:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, cuts, axis)


def _cuts(given: Any) -> int | Shape:
    return (
        tuple(map(operator.index, given))
        if type(given) is not int and np.iterable(given)
        else int(given)
    )


@lru_cache(maxsize=64)
def _parts(layout: Layout, cuts: int | Shape, axis: int) -> list[tuple[Layout, int]]:
    extent = layout.shape[axis]
    if isinstance(cuts, int):
        if cuts <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, longer = divmod(extent, cuts)
        cuts = tuple(accumulate([each + 1] * longer + [each] * (cuts - longer - 1)))
    axis = normalize_axis_index(axis, len(layout.shape))
    return [
        slicing.sliced(layout, along(axis, slice(*ends))) for ends in pairwise([0, *cuts, extent])
    ]


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each index along `axis`, without that axis.

    The elements of a 1-D array are read-only copies, as `x[i]` is.
    """
    x = _array(x)
    if len(x._layout.shape) == 1:
        x = element(x)
    shape, strides = x._layout.shape, x._layout.strides
    if not shape:
        raise ValueError("Input array must be at least 1-d.")
    axis = normalize_axis_index(axis, len(shape))
    layout = x._layout.select_axes([*range(axis), *range(axis + 1, len(shape))])
    return tuple([x._with(layout, index * strides[axis]) for index in range(shape[axis])])


def as_strided(a: Array, shape: ShapeLike, strides: ShapeLike, offset: int = 0) -> Array:
    """Any view of `a`'s allocation. One that overlaps itself is read-only.

    Args:
        a: An `Array`.
        shape: The view's shape.
        strides: Its step along each axis, in bytes.
        offset: The bytes from `a`'s first element to the view's.
    """
    if not isinstance(a, View):
        raise TypeError(f"as_strided takes an Array, not {type(a).__name__}")
    extents, steps = as_shape(shape), as_integers(strides)
    if len(extents) != len(steps):
        raise ValueError(f"shape {extents} and strides {steps} differ in length")
    steps = tuple(step if n > 1 or abs(step) >> 62 == 0 else 0 for n, step in zip(extents, steps))
    view = a._with(make_layout(extents, steps, a.dtype), operator.index(offset))
    low, high = (address - a._storage.address for address in view._span)
    if low < 0 or high > a._storage.nbytes:
        raise ValueError(
            f"the view is out of bounds: it spans bytes {low} to {high} "
            f"of an allocation of {a._storage.nbytes}"
        )
    return view
