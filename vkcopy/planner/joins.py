"""Plans that join many inputs in few dispatches: shaders/join.comp and interleave.comp.

Both see the destination as rows and columns, where the columns are the joined axis and all faster
ones. Each input fills some columns of every row. The inputs' addresses come at run time, so
one plan serves any arrays of these layouts.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.abi.joins import (
    COLUMN,
    INTERLEAVE,
    JOIN,
    JOIN_INPUT,
    MOST_LISTED,
    Column,
    InterleaveJob,
    JoinInput,
    JoinJob,
)
from vkcopy.core.arithmetic import ceil_div, round_up
from vkcopy.core.layout import Layout, reshaped
from vkcopy.planner.axes import NO_OFFSETS, Axis, merged
from vkcopy.planner.conversion import conversion_of, pipeline_for
from vkcopy.planner.plan import Dispatch, KernelPlan, Pipeline, reciprocal
from vkcopy.planner.tuning import Tuning

MAX_COLUMNS = 1 << 14
_UNIT = Axis(1, 0, 0)


def as_rows(layout: Layout, split: int) -> Layout | None:
    """The layout as (rows, columns), if it has such a view. Columns start at axis `split`."""
    return reshaped(layout, (prod(layout.shape[:split]), prod(layout.shape[split:])))


def grid_of(dst: Layout, split: int) -> Layout | None:
    """A destination as (rows, dense columns), if it has such a view."""
    grid = as_rows(dst, split)
    return grid if grid and (grid.shape[1] < 2 or grid.strides[1] == grid.itemsize) else None


class Target(NamedTuple):
    """All that an input's row in the table depends on, besides the input's own layout."""

    tuning: Tuning
    split: int
    dtype: np.dtype
    long_runs: bool  # so long that their packs start on a sector


def target_of(tuning: Tuning, dst: Layout, split: int, input_count: int) -> Target:
    """`dst` is a `grid_of`."""
    long_runs = dst.shape[1] * dst.itemsize >= input_count * tuning.sector_run_bytes
    return Target(tuning, split, dst.dtype, long_runs)


@lru_cache(maxsize=256)
def _packing(target: Target, dtype: np.dtype) -> tuple[Pipeline, int]:
    """The pipeline for inputs of one type, and the bytes at a multiple of which packs start."""
    tuning, conversion = target.tuning, conversion_of(target.dtype, dtype)
    pack = conversion.widest_pack
    boundary = SECTOR_BYTES if target.long_runs else pack * conversion.dst_size
    return pipeline_for(tuning, JOIN, conversion, pack, tuning.strided_unroll), boundary


def skipped_row(src: Layout, split: int) -> bytes:
    """The `table_row` of an input that takes its columns, but is not copied: it has no runs."""
    return JOIN_INPUT.pack(*JoinInput(prod(src.shape[split:]), 0, 1, 0, 1, 0, 1, 0, 1, 0, 0))


def table_row(target: Target, src: Layout) -> bytes | None:
    """An input's JoinInput, or None if it needs a copy to itself.

    Until `plan_join` knows the first column and group, those fields hold how many there are.
    """
    tuning, split = target.tuning, target.split
    if not src.size:
        return skipped_row(src, split)
    axes = [(extent, 0, stride, 0, 0) for extent, stride in zip(src.shape, src.strides)]
    rows, columns = merged(axes[:split][::-1]), merged(axes[split:][::-1])
    # Only a small transpose is served from the cache.
    along_runs = not columns or abs(columns[0].src) <= src.itemsize
    largest = tuning.batched_input_bytes if along_runs else tuning.batched_transpose_bytes
    limits = tuning.limits
    if (
        max(len(rows), len(columns)) > 2
        or src.nbytes > min(largest, limits.submit_bytes // 16)
        or src.high - src.low >= limits.span_bytes
        or src.stride_bits % src.itemsize
    ):
        return None
    (run, across, *_), (inner, outer, *_) = (*columns, _UNIT, _UNIT), (*rows, _UNIT, _UNIT)
    pipeline, boundary = _packing(target, src.dtype)
    most_lead = boundary // target.dtype.itemsize - 1  # elements before a run, in its first packs
    runs, packs = src.size // run.extent, ceil_div(most_lead + run.extent, pipeline.constants.pack)
    return JOIN_INPUT.pack(
        *JoinInput(
            run.extent * across.extent,
            pipeline.groups_for(packs * runs),
            packs,
            runs,
            run.extent,
            run.src,
            across.extent,
            across.src,
            inner.extent,
            inner.src,
            outer.src,
        )
    )


def plan_join(
    target: Target, dst: Layout, dtype: np.dtype, rows: Sequence[bytes], listed: bool = False
) -> KernelPlan:
    """`dst` is a `grid_of`. `rows` are the `table_row`s of inputs of type `dtype`."""
    pipeline, boundary = _packing(target, dtype)
    table = np.frombuffer(bytearray().join(rows), JOIN_INPUT.dtype)
    _counts_to_starts(table["first_column"])
    total = _counts_to_starts(table["first_group"])

    data, elements = table.tobytes(), pipeline.items_a_group * pipeline.constants.pack
    group_traffic = elements * (dst.itemsize + dtype.itemsize)
    at_once, dispatches = max(1, target.tuning.limits.submit_bytes // group_traffic), []
    for first in range(0, total, at_once):
        count = min(at_once, total - first)
        job = JoinJob(dst.strides[0], len(table), first, first + count - 1, boundary - 1, listed)
        dispatches.append(
            Dispatch(pipeline, count, NO_OFFSETS, JOIN.parameters(job), data, count * group_traffic)
        )
    return KernelPlan("join", [Axis(n, 0, 0) for n in dst.shape[::-1]], dispatches)


def plan_listed(
    tuning: Tuning, dst: Layout, inputs: Sequence[Layout], split: int
) -> KernelPlan | None:
    """A join whose operands are its inputs, where a dispatch for each would be most of its cost."""
    are_few = tuning.least_batched_inputs <= len(inputs) <= MOST_LISTED
    if not are_few or dst.nbytes > tuning.batched_input_bytes:
        return None
    grid, (dtype, *other_types) = grid_of(dst, split), {each.dtype for each in inputs}
    if not grid or other_types:
        return None
    target = target_of(tuning, grid, split, len(inputs))
    rows = [row for each in inputs if (row := table_row(target, each))]
    return plan_join(target, grid, dtype, rows, True) if len(rows) == len(inputs) else None


def _counts_to_starts(field: np.ndarray) -> int:
    """Works in place, and returns the total."""
    ends = np.add.accumulate(field, dtype=np.int64)
    field[0], field[1:] = 0, ends[:-1]
    return int(ends[-1])


def wants_interleave(tuning: Tuning, dst: Layout, input_count: int, split: int) -> bool:
    """Whether the inputs would each write only a sliver of every cache line."""
    if dst.nbytes < tuning.small_copy_bytes or input_count < 2:
        return False
    columns = prod(dst.shape[split:])
    narrow = columns * dst.itemsize < tuning.narrow_input_bytes * input_count
    return narrow and dst.size >= 16 * columns and columns <= MAX_COLUMNS and dst.c_contiguous


@lru_cache(maxsize=1024)
def interleavable(tuning: Tuning, src: Layout, split: int) -> Layout | None:
    """An input as (rows, columns), if it has such a view with rows that follow closely."""
    rows = as_rows(src, split)
    if rows is None or rows.high - rows.low > max(4 * rows.nbytes, tuning.small_copy_bytes):
        return None
    return rows if (rows.shape[1] - 1) * abs(rows.strides[1]) < 1 << 31 else None


def plan_interleave(tuning: Tuning, dst: Layout, inputs: Sequence[Layout]) -> KernelPlan:
    """The inputs are (rows, columns), and all of one type."""
    conversion = conversion_of(dst.dtype, inputs[0].dtype)
    pack = min(conversion.widest_pack, tuning.gathered_pack)
    pipeline = pipeline_for(tuning, INTERLEAVE, conversion, pack, tuning.interleave_unroll)
    entries = [
        COLUMN.pack(*Column(number, column * src.strides[1], src.strides[0]))
        for number, src in enumerate(inputs)
        for column in range(src.shape[1])
    ]
    table, rows, columns = b"".join(entries), inputs[0].shape[0], len(entries)

    period = lcm(lcm(columns, pack) // pack, 8)  # in packs: whole rows and whole sectors
    spacing = round_up(tuning.group_size, period)
    row_traffic = columns * (conversion.dst_size + conversion.src_size)
    limits, dispatches = tuning.limits, []
    rows_at_once = max(1, min(limits.submit_bytes, limits.span_bytes) // row_traffic)
    for first in range(0, rows, rows_at_once):
        count = min(rows_at_once, rows - first)
        size = count * columns
        invocations = ((size + pack) // (pack * spacing * tuning.interleave_unroll) + 1) * spacing
        job = InterleaveJob(
            first,
            invocations,
            size,
            spacing,
            reciprocal(spacing),
            spacing * pack // columns,
            columns,
            reciprocal(columns),
        )
        dispatches.append(
            Dispatch(
                pipeline,
                ceil_div(invocations, tuning.group_size),
                (first * columns * dst.itemsize, 0),
                INTERLEAVE.parameters(job),
                table,
                count * row_traffic,
            )
        )
    return KernelPlan("interleave", [Axis(columns, 0, 0), Axis(rows, 0, 0)], dispatches)
