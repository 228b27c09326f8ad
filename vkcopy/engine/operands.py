"""An operand is a view on a device or a NumPy array. These functions treat both alike."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from vkcopy.core import layout as layouts
from vkcopy.core import slicing
from vkcopy.core.dtypes import element_type
from vkcopy.core.layout import Layout, Shape, make_layout
from vkcopy.engine.view import View
from vkcopy.runtime.pool import Pool

Operand = View | np.ndarray

_MULTIPLES_OF_16 = bytes(range(0, 256, 16))


class Bundle:
    """Many operands as one, whose signature is only their layouts.

    A thousand inputs then cost a few passes over lists, and not a thousand planned operands.
    """

    def __init__(self, members: Sequence[Any]) -> None:
        self.members = members
        self.pools: frozenset[Pool] | None = None  # where they lie, if a kernel can read them there
        try:
            self.storages = [each._storage for each in members]
        except AttributeError:  # some are on the host
            self.layouts = tuple(map(layout_of, members))
            self.storages = [each._storage for each in members if isinstance(each, View)]
            return
        self.layouts = tuple([each._layout for each in members])
        self.addresses = address_table([each._address for each in members])
        self.leases = [each.lease for each in self.storages]
        pools = frozenset({each.pool for each in self.storages})
        self.staged = set(self.storages) if any([pool.on_host for pool in pools]) else ()
        odd_starts = self.addresses[::8].translate(None, _MULTIPLES_OF_16)
        if not odd_starts or all([each._aligned for each in members]):
            self.pools = pools


def address_table(addresses: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(addresses)}Q", *addresses)


def layout_of(operand: Operand) -> Layout:
    if isinstance(operand, View):
        return operand._layout
    return host_layout(operand.shape, operand.strides, operand.dtype)


@lru_cache(maxsize=4096)
def host_layout(shape: Shape, strides: Shape, dtype: np.dtype) -> Layout:
    return make_layout(shape, strides, element_type(dtype))


def with_layout(operand: Operand, layout: Layout, offset: int = 0) -> Operand:
    """The operand's memory under other extents and strides, `offset` bytes from its start."""
    if isinstance(operand, View):
        return operand._with(layout, offset)
    if not offset and (layout.shape, layout.strides) == (operand.shape, operand.strides):
        return operand
    # The array interface, which as_strided goes through, cannot name the types of ml_dtypes.
    bits = operand.view(f"V{operand.itemsize}")
    if offset:
        bits = as_strided(bits, (2,), (offset,))[1:]
    return as_strided(bits, layout.shape, layout.strides).view(operand.dtype)


def broadcast(operand: Operand, shape: Shape) -> Operand:
    return with_layout(operand, layouts.broadcast(layout_of(operand), shape))


def sliced(operand: Operand, key: tuple[Any, ...]) -> Operand:
    if isinstance(operand, View):
        return operand._with(*slicing.sliced(operand._layout, key))
    return operand[(*key, ...)]


def host_array(layout: Layout) -> np.ndarray:
    """A new NumPy array with a dense layout."""
    return np.ndarray(layout.shape, layout.dtype, strides=layout.strides)


def host_bytes(operand: Operand) -> int:
    """The bytes that an operand takes in staging."""
    return 0 if isinstance(operand, View) else layout_of(operand).unbroadcast.nbytes
