"""Plans that join many inputs in few dispatches: shaders/join.comp and interleave.comp.

The inputs' addresses come in a list at run time, so one plan serves any arrays of these layouts.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from vkcopy.layout import Layout, make_layout, reshaped
from vkcopy.limits import Limits
from vkcopy.planner import runs, tuning
from vkcopy.planner.axes import Axis, Box, axes_of, simplified
from vkcopy.planner.copies import plan_copy
from vkcopy.planner.plan import (
    ALIGNMENT,
    Dispatch,
    Pipeline,
    Plan,
    conversion_of,
    encode_parameters,
)

MAX_COLUMNS = 1 << 14
BATCHED_INPUT_BYTES = 16 << 20
BATCHED_TILES_BYTES = 256 << 10  # a transpose this small is served from the cache

_STORED_JOB = struct.Struct("<5q88s")


class Leftovers(NamedTuple):
    """What a join's plan leaves to its caller."""

    # An input to copy, its slot, and the slot's offset.
    separate: Sequence[tuple[int, Layout, int]] = ()
    # Inputs to make dense and of `common_type`; then plan again.
    to_gather_first: Sequence[int] = ()
    common_type: np.dtype | None = None


def plan_join(
    limits: Limits, dst: Layout, inputs: Sequence[Layout], axis: int, dst_address: int
) -> tuple[Plan, Leftovers]:
    if not _wants_interleave(dst, len(inputs), axis):
        return _plan_batches(limits, dst, inputs, axis, dst_address)
    types = {each.dtype for each in inputs if each.size}
    dtype = types.pop() if len(types) == 1 else dst.dtype
    as_rows = {each: _as_rows(each, axis) for each in set(inputs) if each.dtype == dtype}
    rows = {number: as_rows.get(each) for number, each in enumerate(inputs) if each.size}
    if awkward := [number for number, layout in rows.items() if layout is None]:
        return Plan("interleave", dst.shape, ()), Leftovers((), awkward, dtype)
    return _plan_interleave(limits, dst, {n: each for n, each in rows.items() if each}), Leftovers()


def _slots(dst: Layout, inputs: Sequence[Layout], axis: int) -> list[tuple[Layout, int]]:
    """The part of the destination that each input fills, and its offset."""
    starts = accumulate((each.shape[axis] for each in inputs), initial=0)
    return [
        (make_layout(each.shape, dst.strides, dst.dtype), start * dst.strides[axis])
        for each, start in zip(inputs, starts)
    ]


def _plan_batches(
    limits: Limits, dst: Layout, inputs: Sequence[Layout], axis: int, dst_address: int
) -> tuple[Plan, Leftovers]:
    @cache
    def job(slot: Layout, src: Layout, address: int) -> Dispatch | None:
        if len(inputs) <= tuning.SEPARATE_INPUTS or slot.nbytes > BATCHED_INPUT_BYTES:
            return None
        if max(slot.high - slot.low, src.high - src.low) >= limits.span_bytes:
            return None
        if slot.nbytes > BATCHED_TILES_BYTES and plan_copy(limits, slot, src).kernel == "tiled":
            return None
        conversion = conversion_of(slot, src)
        return runs.strided(limits, simplified(axes_of(slot, src)), conversion, [address])

    batches: dict[Pipeline, _Batch] = defaultdict(_Batch)
    dispatches, separate = [], []
    for number, (src, (slot, offset)) in enumerate(zip(inputs, _slots(dst, inputs, axis))):
        if not src.size:
            continue
        dispatch = job(slot, src, (dst_address + offset) % ALIGNMENT)
        if dispatch is None:
            separate.append((number, slot, offset))
            continue
        batch = batches[dispatch.pipeline]
        batch.add(number, offset, dispatch)
        if batch.traffic >= limits.submit_bytes // 2:
            dispatches.append(batches.pop(dispatch.pipeline).dispatch())
    dispatches += [batch.dispatch() for batch in batches.values()]
    return Plan("join", dst.shape, tuple(dispatches)), Leftovers(separate)


class _Batch:
    def __init__(self) -> None:
        self.jobs: list[tuple[int, int, Dispatch]] = []
        self.traffic = 0

    def add(self, number: int, dst_offset: int, job: Dispatch) -> None:
        self.jobs.append((number, dst_offset, job))
        self.traffic += job.traffic

    def dispatch(self) -> Dispatch:
        counts = np.array([job.groups for *_, job in self.jobs])
        groups = int(counts.sum())
        entries = np.zeros((groups + groups % 2, 2), np.uint32)
        table, starts = bytearray(entries.nbytes), []
        for number, dst_offset, job in self.jobs:
            starts.append(len(table))
            offsets = (dst_offset + job.offsets[0], job.offsets[1])
            axes_at = len(table) + _STORED_JOB.size
            table += _STORED_JOB.pack(*offsets, number, 0, axes_at, job.parameters) + job.table
        entries[:groups, 0] = np.repeat(starts, counts)
        entries[:groups, 1] = np.arange(groups) - np.repeat(counts.cumsum() - counts, counts)
        table[: entries.nbytes] = entries.tobytes()
        strided = self.jobs[0][2].pipeline
        pipeline = strided._replace(shader=strided.shader.replace("strided", "join"))
        parameters = encode_parameters(groups, [])
        return Dispatch(pipeline, groups, Box(()).offsets, parameters, bytes(table), self.traffic)


def _wants_interleave(dst: Layout, input_count: int, axis: int) -> bool:
    """Whether the inputs would each write only a sliver of every cache line."""
    columns = prod(dst.shape[axis:])
    narrow = columns * dst.itemsize < tuning.NARROW_INPUT_BYTES * input_count
    tall = dst.nbytes >= tuning.SMALL_COPY_BYTES and dst.size >= 16 * columns
    return input_count > 1 and narrow and tall and columns <= MAX_COLUMNS and dst.c_contiguous


def _as_rows(src: Layout, axis: int) -> Layout | None:
    """An input as (rows, columns), if it has such a view with rows that follow closely."""
    rows = reshaped(src, (prod(src.shape[:axis]), prod(src.shape[axis:])))
    if rows is None or rows.high - rows.low > max(4 * rows.nbytes, tuning.SMALL_COPY_BYTES):
        return None
    return rows if (rows.shape[1] - 1) * abs(rows.strides[1]) < 1 << 31 else None


def _plan_interleave(limits: Limits, dst: Layout, inputs: dict[int, Layout]) -> Plan:
    """The inputs, by their numbers, are (rows, columns) and all of one type."""
    example = next(iter(inputs.values()))
    conversion = conversion_of(dst, example)
    pack = min(conversion.widest_pack, tuning.INTERLEAVE_MAX_PACK)
    pipeline = conversion.pipeline("interleave", limits, pack, tuning.INTERLEAVE_UNROLL)
    entries = [
        (number, column * src.strides[1], src.strides[0], 0)
        for number, src in inputs.items()
        for column in range(src.shape[1])
    ]
    table = np.array(entries, np.int32).tobytes()
    rows, columns = example.shape[0], len(entries)

    period = lcm(lcm(columns, pack) // pack, 8)  # in packs: whole rows and whole sectors
    spacing = -(-pipeline.group_size // period) * period
    row_traffic = columns * (conversion.dst_size + conversion.src_size)
    rows_at_once = max(1, min(limits.submit_bytes, limits.span_bytes) // row_traffic)
    dispatches = []
    for first in range(0, rows, rows_at_once):
        count = min(rows_at_once, rows - first)
        invocations = ((count * columns + pack) // (pack * spacing * pipeline.unroll) + 1) * spacing
        args = [count * columns, spacing * pack // columns, first, (first + 2**31) >> 32]
        axes = [Axis(spacing, 0, 0), Axis(columns, 0, 0)]
        dispatches.append(
            Dispatch(
                pipeline,
                -(-invocations // pipeline.group_size),
                (first * columns * dst.itemsize, 0, 0, 0),
                encode_parameters(invocations, args, axes),
                table,
                count * row_traffic,
            )
        )
    return Plan("interleave", (rows, columns), tuple(dispatches))
