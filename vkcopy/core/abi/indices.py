"""The kernels that gather and scatter, and those that prepare their indices."""

from enum import IntEnum
from typing import NamedTuple

from vkcopy.core.abi.common import SCALING_VARIANTS
from vkcopy.core.abi.records import Byte, Int, Kernel, Record, SignedWide, Uint, Wide


class IndexedJob(NamedTuple):
    """A RunsJob, with the indices as the axes' third and fourth operand.

    The table's head holds the extent and the stride of the axis that they index, 64 bits each.
    """

    total: Uint
    rank: Uint
    packs: Uint
    packs_reciprocal: Uint
    run_length: Int
    dst_step: Int
    src_step: Int
    align_mask: Uint


class IndexRule(NamedTuple):
    """How to read the indices. It follows the axes in the table."""

    bounds: Uint
    zeroes_skipped: Uint  # a gather writes zeros for an index that it skips
    more_extent: Wide  # of the axis that `more_indices` index, in a gather that has them
    more_stride: SignedWide
    # A scatter leaves out each index that a later one repeats, in their line of this many.
    rivals: Uint
    rival_step: Uint  # the bytes between the indices of a line
    first_offset: Uint  # of this dispatch's first index, in their dense array
    unused: Uint = 0
    also_unused: Wide = 0


INDEX_RULE = Record(IndexRule)


class Movement(IntEnum):
    GATHER = 0
    GATHER_BY_PAIRS = 1  # two arrays of one type index two axes
    SCATTER = 2


INDEXED = Kernel(
    "indexed",
    operands=("dst", "src", "indices", "more_indices", "status", "scale", "bias"),
    job=IndexedJob,
    axes=2,
    constants=("movement", "index_type"),
    variants=SCALING_VARIANTS,
)

COMBINED_ARRAYS = 3


class CombineJob(NamedTuple):
    """After its axes, the table has an IndexArray for each of the index arrays."""

    total: Uint
    rank: Uint
    origin: Wide  # the key of indices that are all zero
    arrays: Byte
    bounds: Byte
    accumulates: Byte  # the keys of earlier arrays are in dst already
    drops_repeats: Byte  # one group holds all keys, and skips each that a later one repeats
    # No key is stored: each one's slot in `winners` comes to hold its last position. `dst` is then
    # a counter, whose address is the position.
    finds_winners: Byte
    window_bits: Byte  # if not 0, only the keys count that, shifted right by this, are `window`
    window: Byte


class IndexArray(NamedTuple):
    extent: Wide  # of the axis that it indexes
    step: SignedWide  # what one index along that adds to the key
    type: Uint  # or 0 for a counter, which has no memory: its address is its value
    unused: Uint = 0
    also_unused: Wide = 0


INDEX_ARRAY = Record(IndexArray)

COMBINE = Kernel(
    "combine",
    operands=("dst", "src", "first", "second", "status", "winners"),
    job=CombineJob,
    axes=3,
)


class DuplicatesJob(NamedTuple):
    start: Uint  # the positions that this dispatch looks at
    stop: Uint
    slot_bits: Uint
    hashed: Uint  # there are fewer slots than keys


DUPLICATES = Kernel("duplicates", operands=("keys", "slots"), job=DuplicatesJob)

# A group takes this many rounds of 16 bytes an invocation.
MASK_GROUP, MASK_ROUNDS = 128, 4


class MaskPass(IntEnum):
    COUNT = 0
    SUM = 1
    LIST = 2


class MaskJob(NamedTuple):
    size: Wide  # of the mask
    divisor: Wide  # a listed coordinate is position / divisor % extent
    extent: Wide
    first_chunk: Uint  # a chunk is what one group takes
    chunks: Uint  # where this dispatch ends


MASK = Kernel("mask", operands=("dst", "mask", "counts"), job=MaskJob, constants=("pass",))
