"""The kernel for transposes. vkcopy/planner/transposes.py explains its terms."""

from typing import NamedTuple

from vkcopy.core.abi.common import SCALING_VARIANTS
from vkcopy.core.abi.records import BitFields, Byte, Kernel, Short, Uint

WAY = BitFields(
    "way",
    goes_down=1,  # a group's tiles lie below each other; else one tile has all rows
    across_first=1,  # neighbouring groups lie across from each other, and not down
    odd_rows=1,  # a row may start within a word
)


class TransposeJob(NamedTuple):
    """Tiles are numbered, or where groups go down, their strips of tiles."""

    rows: Uint
    columns: Uint
    total: Uint  # of numbers
    near_count: Uint  # of them in a matrix, along the direction that comes first
    near_reciprocal: Uint
    far_count: Uint  # along the other
    far_reciprocal: Uint
    height: Short  # the rows in a tile
    pitch: Short  # the words of shared memory from line to line
    lanes: Byte  # the invocations that load one row
    packs: Byte  # the invocations that store one line
    boundary: Byte  # the elements in an aligned piece of a line, or 1 if all lines are aligned
    steps: Byte  # the tiles that a group takes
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
    constants=("shared_words",),
    variants=SCALING_VARIANTS,
)
