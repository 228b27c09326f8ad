"""The kernels that copy along runs."""

from enum import IntEnum
from typing import NamedTuple

from vkcopy.core.abi.common import SCALING_VARIANTS
from vkcopy.core.abi.records import Int, Kernel, Uint


class ContiguousJob(NamedTuple):
    run_length: Int
    align_mask: Uint  # packs count from the last destination address with these bits clear


CONTIGUOUS = Kernel(
    "contiguous",
    operands=("dst", "src", "scale", "bias"),
    job=ContiguousJob,
    variants=SCALING_VARIANTS,
)


class Source(IntEnum):
    """Where the strided kernel finds its elements."""

    SAME_SHAPE = 0
    RESHAPED = 1
    IN_JOB = 2  # there is one, whose bits stand in place of the scale and the bias


class RunsJob(NamedTuple):
    """Runs of one length, which the axes pick. An invocation's item is one pack of one run."""

    total: Uint  # of items
    rank: Uint
    packs: Uint  # in a run
    packs_reciprocal: Uint
    run_length: Int
    dst_step: Int
    src_step: Int
    align_mask: Uint
    # For a reshape, the axes from this one on are the source's. For the other kernels, 0.
    first_src_axis: Uint = 0


STRIDED = Kernel(
    "strided",
    operands=("dst", "src", "scale", "bias"),
    job=RunsJob,
    axes=3,
    constants=("source",),
    variants=SCALING_VARIANTS,
)

# dst = first where src is set, else second. The table's head holds their steps along the run.
SELECT = Kernel("select", operands=("dst", "src", "first", "second"), job=RunsJob, axes=3)
