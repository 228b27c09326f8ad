"""Dispatches for the kernels that copy along runs: shaders/contiguous.comp and strided.comp."""

from collections.abc import Sequence
from enum import IntEnum

from vkcopy.layout import Layout
from vkcopy.limits import Limits
from vkcopy.planner import tuning
from vkcopy.planner.axes import Axis, Box, common_alignment, merged
from vkcopy.planner.plan import (
    ALIGNMENT,
    NO_AXIS,
    PUSHED_AXES,
    Conversion,
    Dispatch,
    Plan,
    Scaling,
    encode_axes,
    encode_parameters,
    shape_of,
)


class Mode(IntEnum):
    PLAIN = 0
    GATHER = 1
    SCATTER = 2
    RESHAPE = 3


def element_traffic(axes: Sequence[Axis], conversion: Conversion) -> int:
    """Bytes moved for an element, with the unused part of its sectors."""
    dst_step = min((abs(axis.dst) for axis in axes if axis.dst), default=conversion.dst_size)
    src_step = min((abs(axis.src) for axis in axes if axis.src), default=conversion.src_size)
    return min(dst_step, tuning.SECTOR_BYTES) + min(src_step, tuning.SECTOR_BYTES)


def contiguous(
    limits: Limits, box: Box, conversion: Conversion, addresses: Sequence[int]
) -> Dispatch:
    pack = conversion.widest_pack
    full_loads = conversion.moves_bits or conversion.src_size >= max(4, conversion.dst_size)
    unroll = max(1 if full_loads else tuning.CONTIGUOUS_UNROLL, 4 // pack)
    pipeline = conversion.pipeline("contiguous", limits, pack, unroll)
    lead = (addresses[0] + box.offsets[0]) % ALIGNMENT // conversion.dst_size
    packs = -(-(lead + box.size) // pack)
    parameters = encode_parameters(packs, [box.size, 0, 0, ALIGNMENT - 1])
    traffic = box.size * element_traffic(box.axes, conversion)
    return Dispatch(pipeline, pipeline.groups_for(packs), box.offsets, parameters, b"", traffic)


def strided(
    limits: Limits,
    box: Box,
    conversion: Conversion,
    addresses: Sequence[int],
    option: int = Mode.PLAIN,
    row_stride: int = 0,
) -> Dispatch:
    """`row_stride` is the destination's along a scatter's axis, which the box leaves out."""
    size = conversion.dst_size
    axes = box.axes
    if not axes or axes[0].indexed:
        axes = (Axis(1, 0, 0), *axes)
    inner, *outer = axes

    # Long runs start their packs on a sector; in short ones the idle lanes would cost more.
    pack = conversion.widest_pack if inner.dst == size else 1
    boundary = size if pack == 1 else pack * size
    if inner.dst == size and inner.extent * size >= 16 * ALIGNMENT:
        boundary = tuning.SECTOR_BYTES
    strides = [row_stride, *[axis.dst for axis in outer]]
    aligned = common_alignment(addresses[0] + box.offsets[0], strides, boundary)
    packs = -(-((boundary - aligned) // size + inner.extent) // pack)

    walked = [Axis(packs, 0, 0), *outer]
    count = packs * (box.size // inner.extent)
    marked = next((number for number, axis in enumerate(walked) if axis.indexed), NO_AXIS)
    args = [inner.extent, inner.dst, inner.src, boundary - 1]
    needs_table = option or len(walked) > PUSHED_AXES or conversion.scaling is Scaling.ARRAYS
    pipeline = conversion.pipeline("strided", limits, pack, tuning.STRIDED_UNROLL, option)
    return Dispatch(
        pipeline,
        pipeline.groups_for(count),
        box.offsets,
        encode_parameters(count, args, walked, marked),
        encode_axes(walked, (inner.scale, inner.bias)) if needs_table else b"",
        max(box.size * element_traffic(axes, conversion), count * tuning.SECTOR_BYTES // 2),
    )


def can_reshape_in_one_pass(limits: Limits, dst: Layout, src: Layout) -> bool:
    """The sides of a reshape share no axis to cut along, so it must fit one dispatch."""
    spans_fit = max(dst.high - dst.low, src.high - src.low) < limits.span_bytes
    return spans_fit and dst.size * 2 * tuning.SECTOR_BYTES <= limits.submit_bytes


def plan_reshape(limits: Limits, dst: Layout, src: Layout, conversion: Conversion) -> Plan:
    dst_axes = merged(Axis(n, s, 0) for n, s in zip(dst.shape[::-1], dst.strides[::-1]))
    src_axes = merged(Axis(n, 0, s) for n, s in zip(src.shape[::-1], src.strides[::-1]))
    axes = [Axis(1, 0, 0), *dst_axes, *src_axes]
    pipeline = conversion.pipeline("strided", limits, 1, tuning.STRIDED_UNROLL, Mode.RESHAPE)
    dispatch = Dispatch(
        pipeline,
        pipeline.groups_for(dst.size),
        Box(()).offsets,
        encode_parameters(dst.size, [1], axes, mark=1 + len(dst_axes)),
        encode_axes(axes) if len(axes) > PUSHED_AXES else b"",
        dst.size * 2 * tuning.SECTOR_BYTES,
    )
    return Plan("strided", shape_of(dst_axes), (dispatch,))
