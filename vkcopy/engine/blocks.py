"""Encodes and decodes ggml's blocks. An operand here ends in an axis that holds one block."""

from vkcopy.core.formats import BlockFormat
from vkcopy.core.layout import dense
from vkcopy.engine.copies import contiguous_copy, copy_views
from vkcopy.engine.views import View, run
from vkcopy.planner.blocks import VALUE_ALIGNMENT, plan_dequantize, plan_quantize


def encode(blocks: View, values: View, form: BlockFormat, check_finite: bool) -> None:
    device = blocks.device
    if not _suits_kernel(values, VALUE_ALIGNMENT) or values.overlaps(blocks):
        values = contiguous_copy(values)
    result = _direct_or_temporary(blocks, 1)
    arguments = (result.layout, values.layout, form, check_finite, result.address % 4)
    run(device.program(plan_quantize, *arguments), result, values, device.status_address)
    if result is not blocks:
        copy_views(blocks, result)


def decode(values: View, blocks: View, form: BlockFormat) -> None:
    if not _suits_kernel(blocks, 1) or blocks.overlaps(values):
        blocks = contiguous_copy(blocks)
    result = _direct_or_temporary(values, VALUE_ALIGNMENT)
    run(values.device.program(plan_dequantize, result.layout, blocks.layout, form), result, blocks)
    if result is not values:
        copy_views(values, result)


def _suits_kernel(view: View, alignment: int) -> bool:
    *outer, inner = view.layout.strides
    steps = [stride for stride, extent in zip(outer, view.layout.shape) if extent > 1]
    return inner == view.layout.itemsize and not any(x % alignment for x in [view.address, *steps])


def _direct_or_temporary(dst: View, alignment: int) -> View:
    if _suits_kernel(dst, alignment):
        return dst
    return View.allocate(dst.device, dense(dst.layout.shape, dst.layout.dtype))
