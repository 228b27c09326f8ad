"""What a planner returns, and the encoding of axes for shaders/common/axes.glsl."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from vkcopy.core.abi.common import Constants
from vkcopy.core.abi.records import Kernel
from vkcopy.planner.axes import Axis, Offsets

ALIGNMENT = 64  # plans depend on an address only by its phase: its remainder by this

_pack_axis = struct.Struct("<2I2i").pack
_pack_extras = struct.Struct("<2i8x").pack


class Pipeline:
    """One build of a kernel with its specialization constants. `pipeline_for` makes each once."""

    def __init__(
        self, kernel: Kernel, variant: str, constants: Constants, own: tuple[int, ...]
    ) -> None:
        assert len(own) == len(kernel.constants)
        self.kernel = kernel
        self.variant = variant
        self.constants = constants
        self.own = tuple(map(int, own))
        self.items_a_group = constants.group_size * constants.unroll

    def __repr__(self) -> str:
        return f"{self.kernel}.{self.variant}{(*self.constants, *self.own)}"

    def groups_for(self, items: int) -> int:
        return (items - 1) // self.items_a_group + 1


class Dispatch(NamedTuple):
    pipeline: Pipeline
    groups: int
    offsets: Offsets  # added to the addresses of the kernel's first operands
    parameters: bytes  # the job, after its addresses
    table: bytes  # what the job has no room for; it costs an upload
    traffic: int  # about how many bytes it moves


class KernelPlan(NamedTuple):
    """The dispatches that do one job, in any order, and the axes left after merging."""

    kernel: str
    axes: Sequence[Axis]
    dispatches: Sequence[Dispatch]

    @property
    def shape(self) -> tuple[int, ...]:
        """The merged extents, slowest first."""
        return tuple(axis.extent for axis in reversed(self.axes)) or (1,)

    def __str__(self) -> str:
        count, groups = len(self.dispatches), sum(each.groups for each in self.dispatches)
        return f"{self.kernel} over {self.shape}: {groups} group(s) in {count} dispatch(es)"


def reciprocal(extent: int) -> int:
    """The multiplier with which `divide` in shaders/common/axes.glsl divides by `extent`."""
    return (((1 << (extent - 1).bit_length()) - extent) << 32) // extent + 1


def small_reciprocal(divisor: int, bits: int) -> int:
    """The same for `divide_small` in shaders/common/shared.glsl."""
    return (1 << bits) // divisor + 1


def encode_axes(axes: Sequence[Axis]) -> bytes:
    """The axes as a job holds them."""
    encoded = b""
    for extent, dst, src, _, _ in axes:
        encoded += _pack_axis(extent, reciprocal(extent), dst, src)
    return encoded


def encode_table(axes: Sequence[Axis], head: bytes = b"") -> bytes:
    """All axes with all their strides, after up to 16 bytes of the kernel's own."""
    rows = [encode_axes([axis]) + _pack_extras(axis.first, axis.second) for axis in axes]
    return b"".join([head.ljust(16, b"\0"), *rows, bytes(16)])
