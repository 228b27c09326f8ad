"""Plans for shaders/quantize.comp and dequantize.comp.

A layout here ends in an axis that holds one block. That axis is dense, and on the side of the
values it is aligned to 16 bytes.
"""

from collections.abc import Callable
from itertools import pairwise

from vkcopy import dtypes
from vkcopy.formats import BlockFormat
from vkcopy.layout import Layout
from vkcopy.limits import Limits
from vkcopy.planner import tuning
from vkcopy.planner.axes import Box, axes_of, common_alignment, pieces, simplified
from vkcopy.planner.plan import (
    PUSHED_AXES,
    Conversion,
    Dispatch,
    Pipeline,
    Plan,
    encode_axes,
    encode_parameters,
    shape_of,
)

VALUE_ALIGNMENT = 16


def plan_quantize(
    limits: Limits, blocks: Layout, values: Layout, form: BlockFormat, check: bool, address: int
) -> Plan:
    source = dtypes.CODES[values.dtype]
    pipeline = Pipeline("quantize.all", tuning.ENCODE_GROUP_SIZE, 1, source, option=form.code)

    def args(piece: Box) -> list[int]:
        strides = [axis.dst for axis in piece.axes]
        in_a_row = all(b.dst == a.dst * a.extent for a, b in pairwise(piece.axes))
        dense = in_a_row and strides[:1] == [form.nbytes]
        start = address + piece.offsets[0]
        return [check, 4 if dense and start % 4 == 0 else common_alignment(start, strides, 2)]

    return _plan(limits, blocks, values, pipeline, args, 1)


def plan_dequantize(limits: Limits, values: Layout, blocks: Layout, form: BlockFormat) -> Plan:
    conversion = Conversion(dtypes.CODES[values.dtype], 1)
    pack = conversion.widest_pack
    pipeline = conversion.pipeline(
        "dequantize", limits, pack, tuning.DECODE_UNROLL, form.code, "all"
    )
    return _plan(limits, values, blocks, pipeline, lambda _: [], form.length // pack // 2)


def _plan(
    limits: Limits,
    dst: Layout,
    src: Layout,
    pipeline: Pipeline,
    args: Callable[[Box], list[int]],
    lanes_per_block: int,
) -> Plan:
    box = simplified(axes_of(dst, src)[:-1])
    traffic = dst.shape[-1] * dst.itemsize + src.shape[-1] * src.itemsize
    dispatches = (
        Dispatch(
            pipeline,
            pipeline.groups_for(piece.size * lanes_per_block),
            piece.offsets,
            encode_parameters(piece.size, args(piece), piece.axes),
            encode_axes(piece.axes) if len(piece.axes) > PUSHED_AXES else b"",
            piece.size * traffic,
        )
        for piece in pieces(box, limits.submit_bytes // traffic, limits.span_bytes)
    )
    return Plan(pipeline.shader.partition(".")[0], shape_of(box.axes), tuple(dispatches))
