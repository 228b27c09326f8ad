"""The array class: its views, copies and indexing."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from vkcopy.core import dtypes, slicing
from vkcopy.core import layout as layouts
from vkcopy.core.layout import Layout, Shape, ShapeLike, dense
from vkcopy.device import Device, resolve
from vkcopy.engine.calls import call
from vkcopy.engine.view import View
from vkcopy.interop.protocols import Exchangeable
from vkcopy.ops import copying, indexing, rearranging, scaling


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool
    writeable: bool
    aligned: bool

    def __getitem__(self, name: str) -> bool:  # type: ignore[override]
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "A": "aligned"}
        return self._asdict()[short.get(name, name.lower())]


class Array(Exchangeable):
    """A view of device memory, with the attributes and methods of a NumPy array.

    Make one with `asarray`, `empty`, `zeros` or `full`.
    """

    __slots__ = ()

    @property
    def device(self) -> Device:
        return self._storage.owner

    @property
    def address(self) -> int:
        """That of the first element, valid in shaders on `device` while the array lives."""
        return self._address

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def strides(self) -> Shape:
        """The step along each axis, in bytes."""
        return self._layout.strides

    @property
    def dtype(self) -> np.dtype:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def itemsize(self) -> int:
        return self._layout.itemsize

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def ne(self) -> Shape:
        """The shape in ggml's order, fastest axis first."""
        return self.shape[::-1]

    @property
    def nb(self) -> Shape:
        """The strides in ggml's order."""
        return self.strides[::-1]

    @property
    def flags(self) -> Flags:
        own = self._layout
        writeable = self._writable and not own.overlaps_itself
        return Flags(own.c_contiguous, own.reversed_axes.c_contiguous, writeable, self._aligned)

    @property
    def T(self) -> Array:
        return Array(self._storage, self._address, self._layout.reversed_axes, self._writable)

    @property
    def mT(self) -> Array:
        """The view with the last two axes swapped."""
        if len(self._layout.shape) < 2:
            raise ValueError("matrix transpose with ndim < 2 is undefined")
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Array:
        """The view with its axes in this order, given singly or as a sequence, or else reversed."""
        if len(axes) == 1 and type(axes[0]) is not int:
            if axes[0] is None:
                return self.T
            axes = axes[0] if type(axes[0]) is tuple else layouts.as_integers(axes[0])
        elif not axes:
            return self.T
        layout = layouts.transposed(
            self._layout, layouts.permutation(len(self._layout.shape), *axes)
        )
        return Array(self._storage, self._address, layout, self._writable)

    def swapaxes(self, axis1: int, axis2: int) -> Array:
        """The view with these two axes exchanged."""
        layout = _swapped(self._layout, operator.index(axis1), operator.index(axis2))
        return Array(self._storage, self._address, layout, self._writable)

    def squeeze(self, axis: ShapeLike | None = None) -> Array:
        """The view without the axes of one element at `axis`, or without all of them."""
        return self._with(
            layouts.squeezed(self._layout, None if axis is None else layouts.as_integers(axis))
        )

    def reshape(self, *shape: Any, order: str | None = "C", copy: bool | None = None) -> Array:
        """A view if one exists, else a copy.

        Args:
            shape: The extents, singly or as a sequence. One may be -1.
            order: "C", "F" or "A": the order in which elements keep their places.
            copy: True demands a copy, and False forbids one.
        """
        if len(shape) == 1 and type(shape[0]) is not int:
            shape = shape[0] if type(shape[0]) is tuple else layouts.as_integers(shape[0])
        if order != "C":
            letter = layouts.order_letter(order, "C", "CFA")
            if letter == "F" or (letter == "A" and layouts.is_only_fortran(self._layout)):
                return self.T.reshape(shape[::-1], copy=copy).T
        view, extents = _reshaped(self._layout, *shape)
        if view and not copy:
            return Array(self._storage, self._address, view, self._writable)
        if copy is False:
            raise ValueError("Unable to avoid creating a copy while reshaping.")
        return self.copy()._with(dense(extents, self.dtype))

    def ravel(self, order: str | None = "C") -> Array:
        """The elements in one dense axis, in `order` "C", "F", "A" or "K". A view if it can be."""
        turned = self if order == "C" else self._in_order(order)
        return turned.reshape(-1, copy=not turned._layout.c_contiguous)

    def flatten(self, order: str | None = "C") -> Array:
        """As `ravel`, but always a copy."""
        return (self if order == "C" else self._in_order(order)).reshape(-1, copy=True)

    def _in_order(self, order: str | None) -> Array:
        axes = layouts.axis_order(order or "C", self.ndim, self._layout)
        return self.transpose(axes) if axes else self

    def view(self, dtype: DTypeLike | None = None) -> Array:
        """The same bytes as another type."""
        return self._with(
            self._layout
            if dtype is None
            else _reinterpreted(self._layout, dtypes.element_type(dtype), np.dtype(dtype))
        )

    def astype(
        self,
        dtype: DTypeLike,
        order: str | None = "C",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
        *,
        saturate: bool = False,
        rounding: str = "truncate",
    ) -> Array:
        """A copy of another type.

        Args:
            dtype: The result's type.
            order: As for `asarray`, but "C" by default.
            casting: NumPy's rule for which casts are allowed.
            subok: Has no effect.
            copy: False returns this array if it has the type and order already.
            saturate, rounding: As for `copyto`.
        """
        dtype, own = dtypes.element_type(dtype), self._layout
        if not copy and not saturate and dtype == own.dtype and copying.has_order(own, order):
            return self
        options = dtype, order, casting, scaling.effects_of(saturate, rounding)
        return call(self._storage.pool.context, copying.converted, options, [None, self])

    def copy(self, order: str | None = "C") -> Array:
        """A copy. `order` is as for `asarray`, but "C" by default."""
        return call(
            self._storage.pool.context, copying.converted, (None, order or "C"), [None, self]
        )

    def fill(self, value: Any) -> None:
        """Sets every element to one value."""
        indexing.write(self, ..., value)

    take = indexing.take
    repeat = rearranging.repeat

    def __getitem__(self, key: Any) -> Array:
        items = key if type(key) is tuple else (key,)
        part = slicing.sliced_if_basic(self._layout, items)
        if not part:
            return indexing.read(self, key)
        layout, offset = part
        view = Array(self._storage, self._address + offset, layout, self._writable)
        return view if layout.shape or ... in items else indexing.element(view)

    __setitem__ = indexing.write

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")

    def __len__(self) -> int:
        if not self._layout.shape:
            raise TypeError("len() of unsized object")
        return self._layout.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple:
        return _unpickled, (self.numpy(),)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: dict) -> Array:
        return self.copy()


View._public = Array


@lru_cache(maxsize=4096, typed=True)
def _reshaped(layout: Layout, *shape: int) -> tuple[Layout | None, Shape]:
    extents = layouts.inferred_shape(layout.size, shape)
    return layouts.reshaped(layout, extents), extents


@lru_cache(maxsize=1024)
def _swapped(layout: Layout, *axes: int) -> Layout:
    order = list(range(len(layout.shape)))
    first, second = [normalize_axis_index(axis, len(order)) for axis in axes]
    order[first], order[second] = second, first
    return layouts.transposed(layout, tuple(order))


@lru_cache(maxsize=1024)
def _reinterpreted(layout: Layout, native: np.dtype, dtype: np.dtype) -> Layout:
    if native != dtype:
        raise TypeError(f"device arrays are in native byte order, and {dtype} is not")
    return layouts.reinterpreted(layout, dtype)


def _unpickled(values: np.ndarray) -> Array:
    """Stored pickles name this function, so it keeps its name, its module and its argument."""
    return call(resolve(None)._context, copying.converted, (None, "C"), [None, values])
