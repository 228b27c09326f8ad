"""The kernel that pads, rolls and picks columns."""

from enum import IntEnum
from typing import NamedTuple

from vkcopy.core.abi.records import Int, Kernel, Quad, Record, SignedWide, Uint


class Beyond(IntEnum):
    """What a source's axis holds beyond its ends."""

    CONSTANT = 0
    EDGE = 1
    PERIODIC = 2  # the axis again, and backwards where the period is longer than the axis
    LISTED = 3  # there are no ends: the indices give each coordinate


class AxisRow(NamedTuple):
    """Coordinate c of the destination takes the source's c + shift."""

    extent: Uint
    reciprocal: Uint
    shift: Int
    src_extent: Uint
    stride: Int
    beyond: Uint
    mirror: Uint  # in the backward part of a period, x stands for mirror - x
    period: Uint
    period_reciprocal: Uint
    unused: Uint
    index_stride: SignedWide
    before: Quad  # the constants, each repeated to fill a pack
    after: Quad


AXIS_ROW = Record(AxisRow)


class RemapJob(NamedTuple):
    """The table has an AxisRow for each axis, fastest first."""

    src_spacing: Int  # the bytes between the sources of an invocation's packs
    origin: Uint  # how far the source's first element is above its lowest byte, where `src` points
    total: Uint  # of invocations
    size: Uint  # in elements
    rank: Uint
    packs_each: Uint
    spacing: Uint  # the packs between an invocation's packs
    spacing_reciprocal: Uint
    walked_axis: Uint  # the one along which they advance
    walked_step: Uint
    bounds: Uint


REMAP = Kernel(
    "remap", operands=("dst", "src", "indices", "status"), job=RemapJob, constants=("index_type",)
)
