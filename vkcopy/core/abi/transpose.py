"""The kernels for transposes. vkcopy/planner/matrices.py explains their terms."""

from typing import NamedTuple

from vkcopy.core.abi.common import SCALING_VARIANTS
from vkcopy.core.abi.records import BitFields, Byte, Int, Kernel, Short, Uint

RECIPROCAL_BITS = 15  # for dividing by the lanes and the packs

WAY = BitFields(
    "way",
    across_first=1,  # neighbouring groups lie across from each other, and not down
    odd_rows=1,  # a row may start within a word
    odd_lines=1,  # a line may start within a pack, or where there is a halo, within a sector
    has_halo=1,
    as_one_run=1,  # a tile's lines follow each other in the destination, and go out together
    steps=3,  # the tiles that a group takes
)


class TransposeJob(NamedTuple):
    """Each group's strip of tiles has a number, or where groups go across, each tile."""

    rows: Uint
    columns: Uint
    total: Uint  # of numbers
    near_count: Uint  # of them in a matrix, along the direction that comes first
    near_reciprocal: Uint
    far_count: Uint  # along the other
    far_reciprocal: Uint
    height: Short  # the rows in a tile
    lanes_reciprocal: Short
    packs_reciprocal: Short
    lanes: Byte  # the invocations that load one row
    packs: Byte  # the invocations that store one line
    way: Byte
    # The axes across come first, then those down, and then those that pick a matrix.
    across_end: Byte
    down_end: Byte
    rank: Byte


TRANSPOSE = Kernel(
    "transpose",
    operands=("dst", "src", "scale", "bias"),
    job=TransposeJob,
    axes=3,
    constants=("shared_words", "halo", "goes_across"),
    variants=SCALING_VARIANTS,
)

PATCH_SQUARES = 32


class SquaresJob(NamedTuple):
    """Tiles are numbered. Rows, columns and axes count squares. The rest is as in TransposeJob."""

    rows: Uint
    columns: Uint
    total: Uint
    near_count: Uint
    near_reciprocal: Uint
    far_count: Uint
    far_reciprocal: Uint
    row_stride: Int  # within a square, in the source
    line_stride: Int  # and in the destination
    patch_width_bits: Byte  # a patch is 2 to this power squares wide
    tile_width_bits: Byte  # and a tile as many patches
    across_first: Byte
    across_end: Byte
    down_end: Byte
    rank: Byte


SQUARES = Kernel("squares", operands=("dst", "src"), job=SquaresJob, axes=3)
