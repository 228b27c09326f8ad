"""Plans for shaders/quantize.comp, dequantize.comp and row_variance.comp.

A layout here ends in two axes: the blocks of a row, and one block. The last is dense, and for
values and their importance it is aligned to 16 bytes.
"""

import struct
from collections.abc import Callable
from itertools import pairwise

from vkcopy.core import dtypes
from vkcopy.core.abi.blocks import (
    DEQUANTIZE,
    QUANTIZE,
    ROW_VARIANCE,
    DequantizeJob,
    QuantizeJob,
    RowVarianceJob,
)
from vkcopy.core.arithmetic import common_alignment
from vkcopy.core.formats import BlockFormat, Importance, codebook
from vkcopy.core.layout import Layout, broadcast, dense
from vkcopy.planner.axes import Box, parts, simplified
from vkcopy.planner.conversion import conversion_of, pipeline_for
from vkcopy.planner.plan import Dispatch, KernelPlan, Pipeline, encode_axes, encode_table
from vkcopy.planner.tuning import Tuning

VALUE_ALIGNMENT = 16
# Invocations in a group, where each has a block or a row to itself, and where several share one.
SOLO_GROUP_SIZE = 64
SHARING_GROUP_SIZE = 128
# A search takes about as long as moving its bytes this many times, and a watchdog counts time.
SEARCH_COST = 32
# One invocation sums a row, so a dispatch takes only as much of it as that one can do quickly.
MOST_SUMMED_BLOCKS = 4096


def plan_quantize(
    tuning: Tuning,
    blocks: Layout,
    values: Layout,
    form: BlockFormat,
    check: bool,
    phase: int,
    importance: Layout | None = None,
) -> KernelPlan:
    """`importance` is float32 of the values' shape. `phase` is the blocks' address modulo 4."""
    weighted = importance is not None
    by_row = weighted and form.importance is Importance.BY_ROW
    searches = weighted or form.importance is Importance.BY_BLOCK
    # Loading together costs a little time, which a search hides. It pays where a sub-block is long,
    # and where the values come over the bus. But it takes a register or two that a search may need.
    many_registers = tuning.limits.many_registers
    together = form.sub_length == 32 and (many_registers if searches else values.itemsize == 4)
    lanes = form.length // form.sub_length
    pipeline = pipeline_for(
        tuning,
        QUANTIZE,
        conversion_of(dtypes.UINT8, values.dtype),
        1,
        1,
        *(form.ggml_type, form.nbytes, form.length, form.sub_length, together, weighted, by_row),
        many_registers,
        variant=form.family,
        group_size=SOLO_GROUP_SIZE if lanes == 1 else SHARING_GROUP_SIZE,
    )

    def job(part: Box) -> QuantizeJob:
        strides = [axis.dst for axis in part.axes]
        in_a_row = all(b.dst == a.dst * a.extent for a, b in pairwise(part.axes))
        end_to_end = in_a_row and strides[:1] == [form.nbytes]
        start = phase + part.offsets[0]
        widest = 4 if end_to_end and start % 4 == 0 else common_alignment(start, strides, 2)
        return QuantizeJob(part.size, len(part.axes), check, widest)

    extras = [] if importance is None else [importance]
    if by_row:
        extras.append(broadcast(variances_of(values), values.shape))
    box = _without_last(1, blocks, values, *extras)
    traffic = (form.nbytes + form.length * values.itemsize) * (SEARCH_COST if searches else 1)
    return _plan(tuning, pipeline, box, job, lanes, traffic, needs_table=weighted)


def plan_dequantize(
    tuning: Tuning, values: Layout, blocks: Layout, form: BlockFormat
) -> KernelPlan:
    conversion = conversion_of(values.dtype, dtypes.UINT8)
    pack = conversion.widest_pack
    own = form.ggml_type, form.nbytes, form.length
    spans = _spans(form, values.itemsize)
    pipeline = pipeline_for(tuning, DEQUANTIZE, conversion, pack, spans, *own, variant=form.family)

    def job(part: Box) -> DequantizeJob:
        return DequantizeJob(part.size, len(part.axes))

    box, lanes = _without_last(1, values, blocks), form.length // pack // 2
    traffic = form.nbytes + form.length * values.itemsize
    return _plan(tuning, pipeline, box, job, lanes, traffic, tail=codebook(form))


def _spans(form: BlockFormat, itemsize: int) -> int:
    """Narrow values leave the least time for each, so an invocation takes more of a long block.

    Only under four bits an element does that outweigh having fewer invocations.
    """
    return 2 if form.length == 256 and 2 * form.nbytes < form.length and itemsize == 2 else 1


def variances_of(values: Layout) -> Layout:
    """The layout of the rows' mean squares, which the encoders of some formats read."""
    return dense((*values.shape[:-2], 1, 1), dtypes.FLOAT32)


def summed_runs(values: Layout) -> list[range]:
    """The blocks of a row that each `plan_row_variance` takes. They must run in this order."""
    blocks = range(values.shape[-2])
    return [blocks[first : first + MOST_SUMMED_BLOCKS] for first in blocks[::MOST_SUMMED_BLOCKS]]


def plan_row_variance(tuning: Tuning, values: Layout, run: range) -> KernelPlan:
    """The rows must be dense."""
    *_, blocks, length = values.shape
    conversion = conversion_of(dtypes.UINT8, values.dtype)  # only its source matters
    pipeline = pipeline_for(tuning, ROW_VARIANCE, conversion, group_size=SOLO_GROUP_SIZE)
    (divisor,) = struct.unpack("I", struct.pack("f", blocks * length if run.stop == blocks else 1))

    def job(part: Box) -> RowVarianceJob:
        return RowVarianceJob(part.size, len(part.axes), len(run) * length, run.start > 0, divisor)

    box, block_bytes = _without_last(2, variances_of(values), values), length * values.itemsize
    box = box._replace(offsets=(0, run.start * block_bytes, 0, 0))
    return _plan(tuning, pipeline, box, job, 1, len(run) * block_bytes)


def _without_last(count: int, *layouts: Layout) -> Box:
    outer = range(len(layouts[0].shape) - count)
    return simplified(*[each.select_axes(outer) for each in layouts])


def _plan(
    tuning: Tuning,
    pipeline: Pipeline,
    box: Box,
    job: Callable[[Box], tuple],
    lanes: int,
    traffic: int,
    *,
    needs_table: bool = False,
    tail: bytes = b"",
) -> KernelPlan:
    """`lanes` and `traffic` are for one element of the box. `tail` follows the table's axes."""
    kernel, dispatches = pipeline.kernel, []
    for part in parts(tuning.limits, box, traffic):
        has_table = needs_table or tail or len(part.axes) > kernel.axes
        dispatch = Dispatch(
            pipeline,
            pipeline.groups_for(part.size * lanes),
            part.offsets,
            kernel.parameters(job(part), encode_axes(part.axes)),
            encode_table(part.axes) + tail if has_table else b"",
            part.size * traffic,
        )
        dispatches.append(dispatch)
    return KernelPlan(kernel.name, box.axes, dispatches)
