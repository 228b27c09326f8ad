"""The kernels that copy many inputs at once. They get the address of each one's first element."""

from typing import NamedTuple

from vkcopy.core.abi.common import CASTING_VARIANTS
from vkcopy.core.abi.records import Int, Kernel, Record, SignedWide, Uint


class JoinInput(NamedTuple):
    """An input as rows and columns, each of which may take two axes. A run is the fastest."""

    first_column: SignedWide  # in the destination
    first_group: Uint
    packs: Uint  # in a run
    runs: Uint
    run_length: Int
    src_step: Int
    runs_a_row: Uint
    run_stride: Int
    inner_rows: Uint
    inner_row_stride: Int
    outer_row_stride: Int


JOIN_INPUT = Record(JoinInput)


class JoinJob(NamedTuple):
    """The table has a JoinInput for each input."""

    dst_row_stride: SignedWide
    inputs: Uint
    first_group: Uint  # those of this dispatch
    last_group: Uint
    align_mask: Uint
    are_listed: Uint  # the listed operands are the inputs; else the first is a table of addresses


MOST_LISTED = 8
JOIN = Kernel("join", operands=("dst",), listed=MOST_LISTED, job=JoinJob, variants=CASTING_VARIANTS)


class Column(NamedTuple):
    input_number: Uint
    offset: Int
    row_stride: Int
    unused: Uint = 0


COLUMN = Record(Column)


class InterleaveJob(NamedTuple):
    """The table has a Column for each column."""

    first_row: SignedWide
    total: Uint  # of invocations
    size: Uint  # in elements
    spacing: Uint  # the packs between an invocation's packs
    spacing_reciprocal: Uint
    row_spacing: Uint  # the same in rows
    columns: Uint
    columns_reciprocal: Uint


INTERLEAVE = Kernel(
    "interleave", operands=("dst", "addresses"), job=InterleaveJob, variants=CASTING_VARIANTS
)
