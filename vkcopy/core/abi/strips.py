"""The kernel that walks strips of tiles. vkcopy/planner/tiles/strips explains its terms."""

from enum import IntEnum
from typing import NamedTuple

from vkcopy.core.abi.common import SCALING_VARIANTS
from vkcopy.core.abi.records import Byte, Kernel, Short, Uint

ROW_WORDS = 4  # of shared memory for each row: an offset and a place, in each of two steps
NO_SKEW = 31
MAX_RANK = 32  # a part has under 2 ** 31 elements, and no axis has fewer than two
MAX_STEPS = 8
HEADER_QUADS = 3 + 2 * MAX_STEPS + MAX_RANK  # of shared memory: see shaders/tile/strips/strip.glsl


class Sharing(IntEnum):
    """How a word of narrow elements goes from a register into shared memory."""

    BY_ELEMENTS = 0
    BY_WORDS = 1  # its elements are neighbours in a line too
    BY_TRANSPOSING = 2  # neighbouring rows are neighbours in a line, so their words swap elements


class StripsJob(NamedTuple):
    strips: Uint
    tiles_across: Uint
    width: Short  # how many times a row holds its core
    period: Short  # the source's bytes from one of those to the next
    lanes: Short  # the invocations that load one row
    core_rows: Short  # for each unit down
    core_lines: Short  # for each place across
    core_length: Short  # the elements of a line for each place down
    height: Short  # the units down in one step
    pitch: Short  # the words of shared memory from line to line
    dst_step: Short  # the bytes from element to element in a line
    # The axes are listed by role. Each of these is the number of the axis after a role's last.
    columns_end: Byte
    across_end: Byte
    rows_end: Byte
    down_end: Byte
    rank: Byte
    steps: Byte  # in a strip
    halo: Byte  # the units that a strip shares with the one before
    boundary: Byte  # the elements in an aligned piece of a line; if past a pack, tails are carried
    slack: Byte  # the most elements by which a step starts past a boundary
    skew: Byte  # each 2 ** skew lines are followed by a spare word
    sharing: Byte
    across_first: Byte  # whether neighbouring groups lie across from each other, and not down


# With arrays as factors, the table's head holds the number of the one axis of a line along which
# they vary, that axis's step in elements (or 0 if there is none), and the step's reciprocal.
STRIPS = Kernel(
    "strips",
    operands=("dst", "src", "scale", "bias"),
    job=StripsJob,
    axes=3,
    constants=("shared_words",),
    variants=SCALING_VARIANTS,
)
