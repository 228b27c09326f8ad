"""Routes that encode and decode ggml's blocks.

A ref here ends in two axes: the blocks of a row, and one block.
"""

from __future__ import annotations

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.formats import DIRECT_TYPES, BlockFormat, Importance
from vkcopy.core.layout import dense, reinterpreted
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.host.transfer import stream
from vkcopy.engine.refs import Place, Ref
from vkcopy.planner import blocks as plans
from vkcopy.planner.blocks import VALUE_ALIGNMENT


def encode(b: Builder, blocks: Ref, values: Ref, form: BlockFormat, check_finite: bool) -> None:
    if _on_host(blocks, values):
        stream(b, encode, (form, check_finite), blocks, values, rank=len(blocks.shape) - 1)
    else:
        _encode(b, blocks, _readable_values(b, values, blocks), form, check_finite)


def encode_weighted(
    b: Builder, blocks: Ref, values: Ref, importance: Ref, form: BlockFormat, check_finite: bool
) -> None:
    """`importance` has the shape of the values."""
    by_row = form.importance is Importance.BY_ROW
    if _on_host(blocks, values, importance):
        rank = len(blocks.shape) - (2 if by_row else 1)
        stream(b, encode_weighted, (form, check_finite), blocks, values, importance, rank=rank)
        return
    values = _readable_values(b, values, blocks)
    importance = _readable_importance(b, importance, blocks)
    variances = None
    if by_row:
        if values.place is Place.STAGING:  # they are read twice
            values = copies.contiguous_copy(b, values)
        variances = b.temporary(plans.variances_of(values.layout))
        for run in plans.summed_runs(values.layout):
            b.run(plans.plan_row_variance(b.tuning, values.layout, run), variances, values)
    _encode(b, blocks, values, form, check_finite, importance, variances)


def _encode(
    b: Builder,
    blocks: Ref,
    values: Ref,
    form: BlockFormat,
    check_finite: bool,
    importance: Ref | None = None,
    variances: Ref | None = None,
) -> None:
    direct = _writable_bytes(b, blocks)
    weights = importance.layout if importance else None
    plan = plans.plan_quantize(
        b.tuning, direct.layout, values.layout, form, check_finite, direct.phase, weights
    )
    unused = b.zero_word()
    status = b.status() if check_finite or importance else unused
    b.run(plan, direct, values, importance or unused, variances or unused, status)
    copies.write_back(b, blocks, direct)


def decode(b: Builder, values: Ref, blocks: Ref, form: BlockFormat) -> None:
    if _on_host(blocks, values):
        stream(b, decode, (form,), values, blocks, rank=len(blocks.shape) - 1)
        return
    if not _suits_kernel(blocks, 1) or b.overlaps(blocks, values):
        blocks = copies.contiguous_copy(b, blocks)
    direct, dtype = values, values.layout.dtype
    if dtype.name not in DIRECT_TYPES:
        direct = b.temporary(dense(values.shape, dtypes.FLOAT32))
    elif not _suits_kernel(values, VALUE_ALIGNMENT):
        direct = b.temporary(dense(values.shape, dtype))
    b.run(plans.plan_dequantize(b.tuning, direct.layout, blocks.layout, form), direct, blocks)
    copies.write_back(b, values, direct)


def encode_plain(b: Builder, blocks: Ref, values: Ref, dtype: np.dtype) -> None:
    """Here a block is the bytes of one float of `dtype`."""
    if _on_host(blocks, values):
        stream(b, encode_plain, (dtype,), blocks, values, rank=len(blocks.shape) - 1)
        return
    if values.layout.dtype.name not in DIRECT_TYPES:
        values = copies.contiguous_copy(b, values, dtypes.FLOAT32)
    direct = _writable_bytes(b, blocks)
    copies.copy(b, direct.with_layout(reinterpreted(direct.layout, dtype)), values)
    copies.write_back(b, blocks, direct)


def decode_plain(b: Builder, values: Ref, blocks: Ref, dtype: np.dtype) -> None:
    if _on_host(blocks, values):
        stream(b, decode_plain, (dtype,), values, blocks, rank=len(blocks.shape) - 1)
        return
    if not _suits_kernel(blocks, 1):
        blocks = copies.contiguous_copy(b, blocks)
    copies.copy(b, values, blocks.with_layout(reinterpreted(blocks.layout, dtype)))


def _on_host(*refs: Ref) -> bool:
    return any([ref.place is Place.HOST for ref in refs])


def _writable_bytes(b: Builder, blocks: Ref) -> Ref:
    return blocks if _suits_kernel(blocks, 1) else b.temporary(dense(blocks.shape, dtypes.UINT8))


def _readable_values(b: Builder, values: Ref, blocks: Ref) -> Ref:
    if values.layout.dtype.name not in DIRECT_TYPES:
        return copies.contiguous_copy(b, values, dtypes.FLOAT32)
    if not _suits_kernel(values, VALUE_ALIGNMENT) or b.overlaps(values, blocks):
        return copies.contiguous_copy(b, values)
    return values


def _readable_importance(b: Builder, importance: Ref, blocks: Ref) -> Ref:
    """Every row reads it, so it must be on the device. A copy holds no repeats of a block."""
    layout = importance.layout
    in_place = importance.place is Place.DEVICE and not b.overlaps(importance, blocks)
    if in_place and layout.dtype == dtypes.FLOAT32 and _suits_kernel(importance, VALUE_ALIGNMENT):
        return importance
    distinct = importance.with_layout(layout.unbroadcast)
    distinct = distinct.broadcast((*distinct.shape[:-1], layout.shape[-1]))
    return copies.contiguous_copy(b, distinct, dtypes.FLOAT32).broadcast(layout.shape)


def _suits_kernel(ref: Ref, alignment: int) -> bool:
    *outer, inner = ref.layout.strides
    steps = [stride for stride, extent in zip(outer, ref.shape) if extent > 1]
    return inner == ref.layout.itemsize and not any(x % alignment for x in [ref.phase, *steps])
