"""Plans for shaders/quantize.comp and dequantize.comp.

A layout here ends in an axis that holds one block. That axis is dense, and on the side of the
values it is aligned to 16 bytes.
"""

from collections.abc import Callable

from vkcopy import dtypes
from vkcopy.formats import BlockFormat
from vkcopy.layout import Layout
from vkcopy.limits import Limits
from vkcopy.planner import tuning
from vkcopy.planner.axes import axes_of, pieces, simplified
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
    limits: Limits,
    blocks: Layout,
    values: Layout,
    form: BlockFormat,
    check: bool,
    odd_address: bool,
) -> Plan:
    source = dtypes.CODES[values.dtype]
    pipeline = Pipeline("quantize", tuning.ENCODE_GROUP_SIZE, 1, source, option=form.code)
    outer_bits = blocks.select_axes(range(len(blocks.shape) - 1)).stride_bits
    args = [check, not odd_address and outer_bits % 2 == 0]
    return _plan(limits, blocks, values, pipeline, args, pipeline.groups_for)


def plan_dequantize(limits: Limits, values: Layout, blocks: Layout, form: BlockFormat) -> Plan:
    conversion = Conversion(dtypes.CODES[values.dtype], 1)
    pack = conversion.widest_pack
    pipeline = conversion.pipeline("dequantize", limits, pack, tuning.DECODE_UNROLL, form.code)
    packs = form.length // pack
    return _plan(limits, values, blocks, pipeline, [0], lambda n: pipeline.groups_for(n * packs))


def _plan(
    limits: Limits,
    dst: Layout,
    src: Layout,
    pipeline: Pipeline,
    args: list,
    groups_for_blocks: Callable[[int], int],
) -> Plan:
    box = simplified(axes_of(dst, src)[:-1])
    traffic = dst.shape[-1] * dst.itemsize + src.shape[-1] * src.itemsize
    dispatches = (
        Dispatch(
            pipeline,
            groups_for_blocks(piece.size),
            piece.offsets,
            encode_parameters(piece.size, args, piece.axes),
            encode_axes(piece.axes) if len(piece.axes) > PUSHED_AXES else b"",
            piece.size * traffic,
        )
        for piece in pieces(box, limits.submit_bytes // traffic, limits.span_bytes)
    )
    return Plan(pipeline.shader, shape_of(box.axes), tuple(dispatches))
