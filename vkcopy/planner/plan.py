"""What a planner returns, and its encoding for shaders/common.glsl."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from vkcopy import dtypes
from vkcopy.layout import Layout
from vkcopy.limits import Limits
from vkcopy.planner import tuning
from vkcopy.planner.axes import Axis, Offsets

ALIGNMENT = 64  # plans depend on addresses only modulo this
PUSHED_AXES = 4
NO_AXIS = 255
PARAMETER_BYTES = 88


class Scaling(IntEnum):
    NONE = 0
    SCALARS = 1
    ARRAYS = 2


class Pipeline(NamedTuple):
    """A shader and its specialization constants, in the order of their ids."""

    shader: str  # with its conversion variant from build_shaders.py
    group_size: int
    dst_type: int
    src_type: int
    pack: int = 1
    unroll: int = 1
    scaling: int = Scaling.NONE
    saturate: int = False
    option: int = 0

    def groups_for(self, items: int) -> int:
        return -(-items // (self.group_size * self.unroll))


class Conversion(NamedTuple):
    """What happens to each element. A type's low byte is its size."""

    dst_type: int
    src_type: int
    scaling: Scaling = Scaling.NONE
    saturate: bool = False

    @property
    def dst_size(self) -> int:
        return self.dst_type & 255

    @property
    def src_size(self) -> int:
        return self.src_type & 255

    @property
    def moves_bits(self) -> bool:
        return self.src_type == self.src_size

    @property
    def widest_pack(self) -> int:
        return 16 // max(self.dst_size, self.src_size)

    @property
    def variant(self) -> str:
        wide = "64" if 8 in (self.dst_size, self.src_size) else ""
        return "bits" if self.moves_bits else ("scale" if self.scaling else "cast") + wide

    def pipeline(
        self,
        shader: str,
        limits: Limits,
        pack: int,
        unroll: int,
        option: int = 0,
        variant: str = "",
    ) -> Pipeline:
        group_size = min(tuning.GROUP_SIZE, limits.group_size)
        types, effects = self[:2], self[2:]
        return Pipeline(
            f"{shader}.{variant or self.variant}",
            group_size,
            *types,
            pack,
            unroll,
            *effects,
            option,
        )


def conversion_of(
    dst: Layout, src: Layout, scaling: Scaling = Scaling.NONE, saturate: bool = False
) -> Conversion:
    saturate = saturate and dtypes.is_float(dst.dtype)
    if dst.dtype == src.dtype and not scaling and not saturate:
        return Conversion(dst.itemsize, dst.itemsize)
    return Conversion(dtypes.CODES[dst.dtype], dtypes.CODES[src.dtype], scaling, saturate)


class Dispatch(NamedTuple):
    pipeline: Pipeline
    groups: int
    offsets: Offsets  # added to the addresses of dst, src and the two auxiliary operands
    parameters: bytes  # the job, after its addresses
    table: bytes
    traffic: int  # about how many bytes it moves


@dataclass(frozen=True)
class Plan:
    """The kernel that runs a job, and the shape left after merging axes (slowest axis first)."""

    kernel: str
    shape: tuple[int, ...]
    dispatches: tuple[Dispatch, ...] = field(repr=False)

    def __str__(self) -> str:
        count, groups = len(self.dispatches), sum(each.groups for each in self.dispatches)
        return f"{self.kernel} over {self.shape}: {groups} group(s) in {count} dispatch(es)"


def shape_of(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.extent for axis in reversed(axes))


def reciprocal(extent: int) -> int:
    """The multiplier with which `divide` in shaders/axes.glsl divides by `extent`."""
    return (((1 << (extent - 1).bit_length()) - extent) << 32) // extent + 1


def _axis_words(axis: Axis) -> list[int]:
    return [axis.extent, reciprocal(axis.extent), axis.dst, axis.src]


def encode_parameters(
    count: int, args: Sequence[int], axes: Sequence[Axis] = (), mark: int = NO_AXIS
) -> bytes:
    words = [*args, 0, 0, 0, 0][:4]
    for axis in axes[:PUSHED_AXES]:
        words += _axis_words(axis)
    return _encode_words([count, len(axes) | mark << 8, *words]).ljust(PARAMETER_BYTES, b"\0")


def encode_axes(axes: Sequence[Axis], factor_steps: tuple[int, int] = (0, 0)) -> bytes:
    """The table of all axes that shaders/axes.glsl reads."""
    words = []
    for axis in axes:
        words += [*_axis_words(axis), axis.scale, axis.bias, *factor_steps]
    return _encode_words([*words, 0, 0, 0, 0])


def _encode_words(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *[word & 0xFFFFFFFF for word in words])
