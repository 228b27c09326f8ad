"""Routes that encode and decode ggml's blocks. A ref here ends in an axis that holds one block."""

from __future__ import annotations

from vkcopy.core import dtypes
from vkcopy.core.formats import BlockFormat
from vkcopy.core.layout import dense
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.host.transfer import stream
from vkcopy.engine.refs import Place, Ref
from vkcopy.planner.blocks import VALUE_ALIGNMENT, plan_dequantize, plan_quantize

# The kernels read and write these. Other float types pass through float32.
DIRECT_TYPES = ("float32", "float16", "bfloat16")


def encode(b: Builder, blocks: Ref, values: Ref, form: BlockFormat, check_finite: bool) -> None:
    if Place.HOST in (blocks.place, values.place):
        stream(b, encode, (form, check_finite), blocks, values, rank=len(blocks.shape) - 1)
        return
    if values.layout.dtype.name not in DIRECT_TYPES:
        values = copies.contiguous_copy(b, values, dtypes.FLOAT32)
    elif not _suits_kernel(values, VALUE_ALIGNMENT) or b.overlaps(values, blocks):
        values = copies.contiguous_copy(b, values)
    direct = blocks if _suits_kernel(blocks, 1) else b.temporary(dense(blocks.shape, dtypes.UINT8))
    plan = plan_quantize(b.tuning, direct.layout, values.layout, form, check_finite, direct.phase)
    b.run(plan, direct, values, *[b.status()] * check_finite)
    copies.write_back(b, blocks, direct)


def decode(b: Builder, values: Ref, blocks: Ref, form: BlockFormat) -> None:
    if Place.HOST in (blocks.place, values.place):
        stream(b, decode, (form,), values, blocks, rank=len(blocks.shape) - 1)
        return
    if not _suits_kernel(blocks, 1) or b.overlaps(blocks, values):
        blocks = copies.contiguous_copy(b, blocks)
    direct, dtype = values, values.layout.dtype
    if dtype.name not in DIRECT_TYPES:
        direct = b.temporary(dense(values.shape, dtypes.FLOAT32))
    elif not _suits_kernel(values, VALUE_ALIGNMENT):
        direct = b.temporary(dense(values.shape, dtype))
    b.run(plan_dequantize(b.tuning, direct.layout, blocks.layout, form), direct, blocks)
    copies.write_back(b, values, direct)


def _suits_kernel(ref: Ref, alignment: int) -> bool:
    *outer, inner = ref.layout.strides
    steps = [stride for stride, extent in zip(outer, ref.shape) if extent > 1]
    return inner == ref.layout.itemsize and not any(x % alignment for x in [ref.phase, *steps])
