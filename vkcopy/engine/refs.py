"""The symbolic operands with which a route is built."""

from __future__ import annotations

from enum import Enum
from typing import Any

from vkcopy.core import layout as layouts
from vkcopy.core import slicing
from vkcopy.core.layout import Layout, Shape
from vkcopy.planner.plan import ALIGNMENT


class Place(Enum):
    DEVICE = "device"
    STAGING = "staging"  # host memory that kernels reach, across the bus
    HOST = "host"  # memory that they do not reach
    WORD = "word"  # no memory: the slot holds 64 bits for the job
    BUNDLE = "bundle"


# Looking a member up on its class takes several times as long.
DEVICE, STAGING, HOST, WORD = Place.DEVICE, Place.STAGING, Place.HOST, Place.WORD


class Ref:
    """A view of whatever a slot will hold when the route runs, `offset` bytes from its start.

    It knows only what the signature says, so the route serves every call with that signature.
    """

    __slots__ = ("layout", "offset", "phase", "place", "slot")

    def __init__(
        self, slot: int, layout: Layout, place: Place, phase: int = 0, offset: int = 0
    ) -> None:
        self.slot = slot
        self.layout = layout
        self.place = place
        self.phase = phase  # of its first element's address
        self.offset = offset

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def aligned(self) -> bool:
        return not (self.phase | self.layout.stride_bits) % self.layout.itemsize

    def with_layout(self, layout: Layout, offset: int = 0) -> Ref:
        phase = (self.phase + offset) % ALIGNMENT
        return Ref(self.slot, layout, self.place, phase, self.offset + offset)

    def broadcast(self, shape: Shape) -> Ref:
        if shape == self.layout.shape:
            return self
        return self.with_layout(layouts.broadcast(self.layout, shape))

    def sliced(self, key: tuple[Any, ...]) -> Ref:
        return self.with_layout(*slicing.sliced(self.layout, key))

    def transposed(self, order: Shape) -> Ref:
        return self.with_layout(layouts.transposed(self.layout, order))


class BundleRef(Ref):
    """`readable` says that kernels reach every member, and that none overlaps the destination."""

    __slots__ = ("layouts", "readable")

    def __init__(self, slot: int, members: tuple[Layout, ...], readable: bool) -> None:
        super().__init__(slot, members[0], Place.BUNDLE)
        self.layouts = members
        self.readable = readable
