"""Plans for shaders/quantize.comp and dequantize.comp.

A layout here ends in an axis that holds one block. That axis is dense, and on the side of the
values it is aligned to 16 bytes.
"""

from collections.abc import Callable
from itertools import pairwise

from vkcopy.core import dtypes
from vkcopy.core.abi.blocks import DEQUANTIZE, QUANTIZE, DequantizeJob, QuantizeJob
from vkcopy.core.arithmetic import common_alignment
from vkcopy.core.formats import BlockFormat
from vkcopy.core.layout import Layout
from vkcopy.planner.axes import Box, parts, simplified
from vkcopy.planner.conversion import conversion_of, pipeline_for
from vkcopy.planner.plan import Dispatch, KernelPlan, Pipeline, encode_axes, encode_table
from vkcopy.planner.tuning import Tuning

VALUE_ALIGNMENT = 16
ENCODE_GROUP_SIZE = 64


def plan_quantize(
    tuning: Tuning, blocks: Layout, values: Layout, form: BlockFormat, check: bool, phase: int
) -> KernelPlan:
    conversion = conversion_of(dtypes.UINT8, values.dtype)
    own = form.ggml_type, form.nbytes, form.length
    pipeline = pipeline_for(tuning, QUANTIZE, conversion, 1, 1, *own, group_size=ENCODE_GROUP_SIZE)

    def job(part: Box) -> QuantizeJob:
        strides = [axis.dst for axis in part.axes]
        in_a_row = all(b.dst == a.dst * a.extent for a, b in pairwise(part.axes))
        dense = in_a_row and strides[:1] == [form.nbytes]
        start = phase + part.offsets[0]
        widest = 4 if dense and start % 4 == 0 else common_alignment(start, strides, 2)
        return QuantizeJob(part.size, len(part.axes), check, widest)

    return _plan(tuning, blocks, values, pipeline, job, 1)


def plan_dequantize(
    tuning: Tuning, values: Layout, blocks: Layout, form: BlockFormat
) -> KernelPlan:
    conversion = conversion_of(values.dtype, dtypes.UINT8)
    pack = conversion.widest_pack
    own = form.ggml_type, form.nbytes, form.length
    pipeline = pipeline_for(tuning, DEQUANTIZE, conversion, pack, 1, *own)

    def job(part: Box) -> DequantizeJob:
        return DequantizeJob(part.size, len(part.axes))

    return _plan(tuning, values, blocks, pipeline, job, form.length // pack // 2)


def _plan(
    tuning: Tuning,
    dst: Layout,
    src: Layout,
    pipeline: Pipeline,
    job: Callable[[Box], tuple],
    lanes_per_block: int,
) -> KernelPlan:
    outer = range(len(dst.shape) - 1)
    box, kernel = simplified(dst.select_axes(outer), src.select_axes(outer)), pipeline.kernel
    traffic = dst.shape[-1] * dst.itemsize + src.shape[-1] * src.itemsize
    dispatches = [
        Dispatch(
            pipeline,
            pipeline.groups_for(part.size * lanes_per_block),
            part.offsets,
            kernel.parameters(job(part), encode_axes(part.axes)),
            encode_table(part.axes) if len(part.axes) > kernel.axes else b"",
            part.size * traffic,
        )
        for part in parts(tuning.limits, box, traffic)
    ]
    return KernelPlan(kernel.name, box.axes, dispatches)
