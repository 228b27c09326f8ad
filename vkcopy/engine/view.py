"""Device memory with a layout."""

from typing import ClassVar, Self

from vkcopy.core.layout import Layout
from vkcopy.runtime.context import Context
from vkcopy.runtime.hazards import Range
from vkcopy.runtime.storage import Storage


class View:
    """The engine's part of an `Array`. Its names have underscores because users see them there."""

    __slots__ = ("__weakref__", "_address", "_layout", "_storage", "_writable")
    _public: ClassVar[type["View"]]  # the class of the results that users get

    def __init__(
        self, storage: Storage, address: int, layout: Layout, writable: bool = True
    ) -> None:
        self._storage = storage
        self._address = address
        self._layout = layout
        self._writable = writable

    @property
    def _context(self) -> Context:
        return self._storage.pool.context

    @property
    def _span(self) -> Range:
        return self._address + self._layout.low, self._address + self._layout.high

    @property
    def _aligned(self) -> bool:
        return not (self._address | self._layout.stride_bits) % self._layout.itemsize

    def _with(self, layout: Layout, offset: int = 0) -> Self:
        return type(self)(self._storage, self._address + offset, layout, self._writable)


def result_view(storage: Storage, layout: Layout) -> View:
    """A user's array over all of a storage. It keeps the device open."""
    storage.owner = storage.pool.context.owner()
    return View._public(storage, storage.address - layout.low, layout)


def constant(context: Context, data: bytes, layout: Layout) -> View:
    """A read-only view of bytes that are uploaded once, outside any recording."""
    storage = context.programs.table(data)
    return View(storage, storage.address, layout, False)


def spans_meet(first: Range, second: Range) -> bool:
    return first[0] < second[1] and second[0] < first[1]
