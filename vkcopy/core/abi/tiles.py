"""The kernel that copies through shared memory."""

from typing import NamedTuple

from vkcopy.core.abi.common import SCALING_VARIANTS
from vkcopy.core.abi.records import Byte, Int, Kernel, Short, Uint

RECIPROCAL_BITS = 20  # for dividing by a row's chunks and lanes


class TiledJob(NamedTuple):
    total: Uint  # of groups
    rank: Uint
    step: Int  # the destination's without packs; else the columns to an overlapping next tile
    chunks_reciprocal: Uint  # of chunks_per_row
    lanes_reciprocal: Uint
    src_rows: Short
    chunks_per_row: Short
    dst_rows: Short
    columns: Short
    lanes_per_row: Short
    factor_count: Short
    ragged_axes: Byte
    has_edges: Byte
    tiles_per_group: Byte


TILED = Kernel(
    "tiled",
    operands=("dst", "src", "scale", "bias"),
    job=TiledJob,
    axes=3,
    constants=("shared_words", "one_factor_a_row"),
    variants=SCALING_VARIANTS,
)
