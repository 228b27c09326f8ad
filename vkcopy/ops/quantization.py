"""Converts between floats and ggml's block formats."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.core.formats import BlockFormat, block_format
from vkcopy.core.layout import Layout, Shape, make_layout
from vkcopy.engine import blocks as codec
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import call
from vkcopy.engine.refs import Ref
from vkcopy.ops.arguments import context_of, destination, result_ref, source


def quantize(
    a: Any, qtype: Any, *, out: Any = None, check_finite: bool = True, progress: bool = False
) -> Any:
    """Encodes the last axis into blocks: a uint8 array with the bytes that `gguf` gives."""
    options = block_format(qtype, to_encode=True), bool(check_finite)
    src, dst = source(a), None if out is None else destination(out, True)
    result = call(context_of(dst, src), _quantize, options, [dst, src], progress)
    return result if out is None else out


def _quantize(b: Builder, out: Ref | None, src: Ref, form: BlockFormat, check_finite: bool) -> None:
    of = src.layout
    if not dtypes.is_float(of.dtype):
        raise TypeError(f"quantize takes floats, not {of.dtype}; for raw bfloat16 bits use .view")
    shape = _converted_shape(of, form.length, form.nbytes, f"elements of a {form.name} block")
    if out and out.layout.dtype != dtypes.UINT8:
        raise TypeError(f"out must be uint8, not {out.layout.dtype}")
    dst = result_ref(b, out, shape, dtypes.UINT8)
    if of.size:
        codec.encode(b, _split(dst, form.nbytes), _split(src, form.length), form, check_finite)


def dequantize(
    blocks: Any,
    qtype: Any,
    dtype: DTypeLike | None = None,
    *,
    out: Any = None,
    progress: bool = False,
) -> Any:
    """Decodes a uint8 array of blocks. `dtype` defaults to that of `out`, else float32."""
    options = block_format(qtype), None if dtype is None else dtypes.element_type(dtype)
    src, dst = source(blocks), None if out is None else destination(out, True)
    result = call(context_of(dst, src), _dequantize, options, [dst, src], progress)
    return result if out is None else out


def _dequantize(
    b: Builder, out: Ref | None, src: Ref, form: BlockFormat, dtype: np.dtype | None
) -> None:
    of = src.layout
    if of.dtype != dtypes.UINT8:
        raise TypeError(f"blocks must be uint8, not {of.dtype}")
    shape = _converted_shape(of, form.nbytes, form.length, f"bytes of a {form.name} block")
    natural = out.layout.dtype if out else dtypes.FLOAT32
    wanted = natural if dtype is None else dtype
    if not dtypes.is_float(wanted):
        raise TypeError(f"dequantize gives floats, not {wanted}")
    if out and wanted != natural:
        raise TypeError(f"dtype is {wanted}, but out is {natural}")
    dst = result_ref(b, out, shape, wanted)
    if of.size:
        codec.decode(b, _split(dst, form.length), _split(src, form.nbytes), form)


def _converted_shape(layout: Layout, unit: int, new_unit: int, what: str) -> Shape:
    if not layout.shape or layout.shape[-1] % unit:
        raise ValueError(
            f"the last axis of shape {layout.shape} is no multiple of the {unit} {what}"
        )
    return (*layout.shape[:-1], layout.shape[-1] // unit * new_unit)


def _split(ref: Ref, unit: int) -> Ref:
    """Makes the last axis two, the blocks and one block, and drops other axes of one element."""
    *outer, (extent, stride) = zip(ref.shape, ref.layout.strides)
    axes = [
        *[axis for axis in outer if axis[0] > 1],
        (extent // unit, stride * unit),
        (unit, stride),
    ]
    return ref.with_layout(make_layout(*zip(*axes), ref.layout.dtype))
