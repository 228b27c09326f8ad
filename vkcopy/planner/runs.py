"""Dispatches for the kernels that copy along runs: shaders/contiguous.comp and strided.comp.

A run is the innermost axis. An invocation takes a pack of it: up to 16 bytes that are aligned in
the destination. So a run that starts inside a pack has one pack more than its length suggests.
"""

import struct
from collections.abc import Sequence

from vkcopy.core.abi.common import SECTOR_BYTES, Scaling
from vkcopy.core.abi.copies import CONTIGUOUS, SELECT, STRIDED, ContiguousJob, RunsJob, Source
from vkcopy.core.arithmetic import ceil_div
from vkcopy.core.layout import Layout, make_layout
from vkcopy.planner.axes import NO_OFFSETS, Axis, Box, merged, parts, simplified
from vkcopy.planner.conversion import Conversion, moving_bits, pipeline_for
from vkcopy.planner.plan import (
    ALIGNMENT,
    Dispatch,
    KernelPlan,
    encode_axes,
    encode_table,
    reciprocal,
)
from vkcopy.planner.tuning import Tuning

ONE_ELEMENT = Axis(1, 0, 0)


def element_traffic(axes: Sequence[Axis], conversion: Conversion) -> int:
    """Bytes moved for an element, with the unused part of its sectors, or their worth in work."""
    dst_step = src_step = SECTOR_BYTES
    for _, dst, src, _, _ in axes:
        if 0 < abs(dst) < dst_step:
            dst_step = abs(dst)
        if 0 < abs(src) < src_step:
            src_step = abs(src)
    repeats = src_step == SECTOR_BYTES and not any([axis.src for axis in axes])
    return max(dst_step + (conversion.src_size if repeats else src_step), conversion.least_traffic)


def contiguous(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int], traffic: int
) -> Dispatch:
    """`traffic` is that of one element."""
    pack = conversion.widest_pack
    full_loads = conversion.moves_bits or conversion.src_size >= max(4, conversion.dst_size)
    unroll = max(1 if full_loads else tuning.contiguous_unroll, 4 // pack)
    pipeline = pipeline_for(tuning, CONTIGUOUS, conversion, pack, unroll)
    lead = (phases[0] + box.offsets[0]) % ALIGNMENT // conversion.dst_size
    groups = pipeline.groups_for(ceil_div(lead + box.size, pack))
    parameters = CONTIGUOUS.parameters(ContiguousJob(box.size, ALIGNMENT - 1))
    return Dispatch(pipeline, groups, box.offsets, parameters, b"", box.size * traffic)


def divide_into_packs(
    tuning: Tuning,
    run: Axis,
    outer: Sequence[Axis],
    size: int,
    conversion: Conversion,
    start: int,
    as_if_small: bool = False,
) -> tuple[int, RunsJob]:
    """The pack, and the job for `size` elements. `start` has the low bits of where runs start."""
    element = conversion.dst_size
    pack, boundary = conversion.widest_pack, SECTOR_BYTES
    if run.extent * element < tuning.sector_run_bytes:
        boundary = pack * element
    for axis in outer:
        start |= axis.dst
    is_large = size * element >= tuning.small_copy_bytes and not as_if_small
    if run.dst != element or (is_large and _suits_elements(tuning, run, outer, pack, start)):
        pack, boundary = 1, element
    start |= boundary
    lead = (boundary - (start & -start)) // element  # the most that any run has
    packs = ceil_div(lead + run.extent, pack)
    count = packs * (size // run.extent)
    return pack, RunsJob(
        count, len(outer), packs, reciprocal(packs), run.extent, run.dst, run.src, boundary - 1
    )


def _suits_elements(
    tuning: Tuning, run: Axis, outer: Sequence[Axis], pack: int, start: int
) -> bool:
    """Whether packs would keep neighbouring invocations from sharing their sectors.

    They do where the source is sparse, and where most are partial, as those go a word at a time.
    """
    run_bytes = run.extent * run.dst
    adjoins = bool(outer) and outer[0].dst == run_bytes
    is_short = run.extent <= (tuning.short_run if adjoins else tuning.short_lone_run)
    is_ragged = (start | run_bytes) % (pack * run.dst) != 0
    return (is_short and is_ragged) or abs(run.src) >= SECTOR_BYTES


def strided(
    tuning: Tuning,
    box: Box,
    conversion: Conversion,
    phases: Sequence[int],
    traffic: int,
    source: Source = Source.SAME_SHAPE,
    room: Box | None = None,
) -> Dispatch:
    """`traffic` is that of one element. With `room`, runs have the packs of that larger copy."""
    run, *outer = box.axes or (Axis(1, conversion.dst_size, conversion.src_size),)
    if room and room.axes:
        start, (longest, *others) = phases[0] + room.offsets[0], room.axes
        size = box.size // run.extent * longest.extent
        # A growing length keeps the pipeline that it had when it was short.
        pack, job = divide_into_packs(tuning, longest, others, size, conversion, start, True)
        job = job._replace(run_length=run.extent, dst_step=run.dst, src_step=run.src)
    else:
        start = phases[0] + box.offsets[0]
        pack, job = divide_into_packs(tuning, run, outer, box.size, conversion, start)
    pipeline = pipeline_for(tuning, STRIDED, conversion, pack, tuning.strided_unroll, source)
    table = b""
    if len(outer) > STRIDED.axes or conversion.scaling is Scaling.BY_ARRAYS:
        table = _table_with_steps(run, outer)
    return Dispatch(
        pipeline,
        pipeline.groups_for(job.total),
        box.offsets,
        STRIDED.parameters(job, encode_axes(outer)),
        table,
        max(box.size * traffic, job.total * SECTOR_BYTES // 2),
    )


def plan_fill(tuning: Tuning, dst: Layout, conversion: Conversion, phase: int) -> KernelPlan:
    box = simplified(dst, make_layout(dst.shape, (0,) * len(dst.shape), dst.dtype))
    traffic = element_traffic(box.axes, conversion)
    boxes = parts(tuning.limits, box, traffic)
    dispatches = [strided(tuning, b, conversion, [phase], traffic, Source.IN_JOB) for b in boxes]
    return KernelPlan("strided", box.axes, dispatches)


def plan_select(
    tuning: Tuning, dst: Layout, mask: Layout, first: Layout, second: Layout, phase: int
) -> KernelPlan:
    box, conversion = simplified(dst, mask, first, second), moving_bits(dst.itemsize)
    traffic, dispatches = 2 * element_traffic(box.axes, conversion) + dst.itemsize, []
    for part in parts(tuning.limits, box, traffic):
        run, *outer = part.axes or (Axis(1, dst.itemsize, 1),)
        start = phase + part.offsets[0]
        pack, job = divide_into_packs(tuning, run, outer, part.size, conversion, start)
        pipeline = pipeline_for(tuning, SELECT, conversion, pack)
        dispatches.append(
            Dispatch(
                pipeline,
                pipeline.groups_for(job.total),
                part.offsets,
                SELECT.parameters(job, encode_axes(outer)),
                _table_with_steps(run, outer),
                part.size * traffic,
            )
        )
    return KernelPlan("select", box.axes, dispatches)


def _table_with_steps(run: Axis, outer: Sequence[Axis]) -> bytes:
    return encode_table(outer, struct.pack("<2i", run.first, run.second))


def can_reshape_in_one_pass(tuning: Tuning, dst: Layout, src: Layout) -> bool:
    """The sides of a reshape share no axis to cut along, so it must fit one dispatch."""
    spans_fit = max(dst.high - dst.low, src.high - src.low) < tuning.limits.span_bytes
    return spans_fit and dst.size * 2 * SECTOR_BYTES <= tuning.limits.submit_bytes


def plan_reshape(tuning: Tuning, dst: Layout, src: Layout, conversion: Conversion) -> KernelPlan:
    """Pairs elements in C order: each is a run of its own, located once on each side."""
    dst_axes = merged(Axis(n, s, 0) for n, s in zip(dst.shape[::-1], dst.strides[::-1]))
    src_axes = merged(Axis(n, 0, s) for n, s in zip(src.shape[::-1], src.strides[::-1]))
    axes = [*dst_axes, *src_axes]
    _, job = divide_into_packs(tuning, ONE_ELEMENT, axes, dst.size, conversion, 0)
    pipeline = pipeline_for(tuning, STRIDED, conversion, 1, tuning.strided_unroll, Source.RESHAPED)
    dispatch = Dispatch(
        pipeline,
        pipeline.groups_for(dst.size),
        NO_OFFSETS,
        STRIDED.parameters(job._replace(first_src_axis=len(dst_axes)), encode_axes(axes)),
        encode_table(axes) if len(axes) > STRIDED.axes else b"",
        dst.size * 2 * SECTOR_BYTES,
    )
    return KernelPlan("strided", dst_axes, (dispatch,))
