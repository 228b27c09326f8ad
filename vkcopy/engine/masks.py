"""Routes that take a mask: choosing between two sources, and listing where a mask is set."""

from __future__ import annotations

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.abi.indices import MaskPass
from vkcopy.core.arithmetic import ceil_div
from vkcopy.core.layout import dense
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.host.transfer import stream
from vkcopy.engine.refs import Place, Ref
from vkcopy.planner.conversion import NO_EFFECTS, Effects
from vkcopy.planner.indices import MASK_CHUNK_BYTES, plan_mask
from vkcopy.planner.runs import plan_select


def select(b: Builder, dst: Ref, mask: Ref, first: Ref, second: Ref) -> None:
    """All have one shape. `dst` is aligned, and `second` may be `dst` itself."""
    if not dst.layout.size:
        return
    if Place.HOST in (mask.place, first.place, second.place):
        stream(b, select, (), dst, mask, first, second)
        return
    mask = _along_runs(b, mask, dst, dtypes.BOOL)
    first = _along_runs(b, first, dst, dst.layout.dtype)
    second = second if second is dst else _along_runs(b, second, dst, dst.layout.dtype)
    plan = plan_select(b.tuning, dst.layout, mask.layout, first.layout, second.layout, dst.phase)
    b.run(plan, dst, mask, first, second)


def masked_copy(
    b: Builder, dst: Ref, mask: Ref, src: Ref, scale: Ref, bias: Ref, effects: Effects
) -> None:
    """A copy of the elements at which `mask` is set. The factors are words or arrays."""
    if not dst.layout.size:
        return
    if Place.HOST in (dst.place, mask.place, src.place, scale.place, bias.place):
        stream(b, masked_copy, (effects,), dst, mask, src, scale, bias, keeps=True)
        return
    direct = copies.writable(b, dst, keep=True)
    if effects != NO_EFFECTS:
        converted = b.temporary(dst.layout.compact)
        copies.copy_with_factors(b, converted, src, scale, bias, effects)
        src = converted
    select(b, direct, mask, src, direct)
    copies.write_back(b, dst, direct)


def _along_runs(b: Builder, src: Ref, dst: Ref, dtype: np.dtype) -> Ref:
    """`src` in this type, and if it is large, in the destination's order of axes."""
    order, layout = dst.layout.axis_order, src.layout
    large = dst.layout.nbytes >= b.tuning.small_copy_bytes
    if large and not layout.has_repeats and layout.axis_order != order:
        turned = b.temporary(dense(dst.shape, dtype, order))
        copies.copy(b, turned, src)
        return turned
    return copies.readable(b, src, dst, dtype)


def count_mask(b: Builder, _: None, mask: Ref) -> None:
    """The result has where each chunk's share of a list starts, and then the whole count."""
    size = mask.layout.size
    counts = b.result(dense((ceil_div(size, MASK_CHUNK_BYTES) + 1,), dtypes.INT64))
    if size:
        b.run(plan_mask(b.tuning, MaskPass.COUNT, size), counts, _dense(b, mask))
    b.run(plan_mask(b.tuning, MaskPass.SUM, size), counts)


def list_mask(
    b: Builder, _: None, mask: Ref, counts: Ref, count: int, divisor: int, extent: int
) -> None:
    """The result has `position // divisor % extent` for each flat position that is set."""
    dtype = np.dtype(np.uint32 if extent < 1 << 32 else np.int64)
    listed = b.result(dense((count,), dtype))
    if count:
        plan = plan_mask(b.tuning, MaskPass.LIST, mask.layout.size, dtype, divisor, extent)
        b.run(plan, listed, _dense(b, mask), counts)


def _dense(b: Builder, mask: Ref) -> Ref:
    return (
        mask
        if mask.layout.c_contiguous and not mask.phase % 16
        else copies.contiguous_copy(b, mask)
    )
