"""Converts between floats and the tensor types of a GGUF file."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.core.formats import PLAIN_TYPES, BlockFormat, Importance, block_format, name_of
from vkcopy.core.layout import Shape, make_layout
from vkcopy.engine import blocks as codec
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import call
from vkcopy.engine.operands import Operand, layout_of, with_layout
from vkcopy.engine.refs import Ref
from vkcopy.ops.arguments import context_of, destination, result_ref, source

_LARGEST_IMPORTANCE = float(np.finfo(np.float32).max)


def quantize(
    a: Any,
    qtype: Any,
    *,
    importance: Any = None,
    out: Any = None,
    check_finite: bool = True,
    progress: bool = False,
) -> Any:
    """Encodes the last axis into ggml's blocks, with the bytes that llama-quantize writes.

    Args:
        a: An array of floats, whose last axis is a whole number of blocks.
        qtype: A format's name in either case, or a `gguf.GGMLQuantizationType`.
        importance: How much each element's error counts: finite numbers that are not negative,
            and broadcast to `a`. Usually there is one for each column.
        out: Where to write the result.
        check_finite: Makes a NaN, an infinity or a scale past float16 raise `ValueError`, when
            the result is downloaded or waited for.
        progress: Shows a bar while host operands stream.

    Returns:
        A uint8 array whose last axis holds the blocks. As in `gguf`, F32 and F16 give floats.
    """
    name, src = name_of(qtype), source(a)
    dst = None if out is None else destination(out, True)
    weights = None if importance is None else _checked_importance(source(importance))
    context, operands = context_of(dst, src, weights), [dst, src, weights]
    if name in PLAIN_TYPES:
        result = call(context, _quantize_plain, (name,), operands, progress)
    else:
        options = block_format(name, to_encode=True), bool(check_finite)
        result = call(context, _quantize, options, operands, progress)
    return result if out is None else out


def _checked_importance(weights: Operand) -> Operand:
    """The kernel checks the values of one that is on the device."""
    layout = layout_of(weights)
    if not dtypes.is_float(layout.dtype) and not dtypes.is_integer(layout.dtype):
        raise TypeError(f"importance must be real numbers, not {layout.dtype}")
    if isinstance(weights, np.ndarray) and weights.size:
        distinct = np.asarray(with_layout(weights, layout.unbroadcast))
        with np.errstate(invalid="ignore"):
            extremes = float(distinct.min()), float(distinct.max())
        for each in extremes:
            if not 0 <= each <= _LARGEST_IMPORTANCE:
                raise ValueError(f"importance must be finite and not negative, but it holds {each}")
    return weights


def _quantize(
    b: Builder,
    out: Ref | None,
    src: Ref,
    importance: Ref | None,
    form: BlockFormat,
    check_finite: bool,
) -> None:
    importance = _checked_source(src, importance)
    shape = _converted_shape(src, form.length, form.nbytes, f"elements of a {form.name} block")
    dst = _encoded_result(b, out, shape, dtypes.UINT8)
    if not src.layout.size:
        return
    blocks, values = _split(dst, form.nbytes), _split(src, form.length)
    if importance and form.importance is not Importance.IGNORED:
        codec.encode_weighted(
            b, blocks, values, _split(importance, form.length), form, check_finite
        )
    else:
        codec.encode(b, blocks, values, form, check_finite)


def _quantize_plain(
    b: Builder, out: Ref | None, src: Ref, importance: Ref | None, name: str
) -> None:
    _checked_source(src, importance)
    stored = dtypes.element_type(PLAIN_TYPES[name])
    if stored.kind == "f":
        copies.copy(b, _encoded_result(b, out, src.shape, stored), src)
        return
    # gguf gives the bytes of a type that NumPy lacks.
    shape = _converted_shape(src, 1, stored.itemsize, f"element of {name}")
    dst = _encoded_result(b, out, shape, dtypes.UINT8)
    if src.layout.size:
        codec.encode_plain(b, _split(dst, stored.itemsize), _split(src, 1), stored)


def _checked_source(src: Ref, importance: Ref | None) -> Ref | None:
    """Returns the importance, broadcast to the source."""
    dtype = src.layout.dtype
    if not dtypes.is_float(dtype):
        raise TypeError(f"quantize takes floats, not {dtype}; for raw bfloat16 bits use .view")
    if importance is None:
        return None
    try:
        return importance.broadcast(src.shape)
    except ValueError:
        message = f"importance of shape {importance.shape} does not broadcast to shape {src.shape}"
        raise ValueError(message) from None


def _encoded_result(b: Builder, out: Ref | None, shape: Shape, dtype: np.dtype) -> Ref:
    if out and out.layout.dtype != dtype:
        raise TypeError(f"out must be {dtype}, not {out.layout.dtype}")
    return result_ref(b, out, shape, dtype)


def dequantize(
    blocks: Any,
    qtype: Any,
    dtype: DTypeLike | None = None,
    *,
    out: Any = None,
    progress: bool = False,
) -> Any:
    """Decodes a tensor of a GGUF file, with the values that `gguf` gives.

    Args:
        blocks: A uint8 array whose last axis holds whole blocks. For F32, F16 and BF16 it may
            also be an array of that type.
        qtype: A format's name in either case, or a `gguf.GGMLQuantizationType`.
        dtype: The result's float type. It defaults to that of `out`, else to float32.
        out: Where to write the result.
        progress: Shows a bar while host operands stream.
    """
    name, wanted = name_of(qtype), None if dtype is None else dtypes.element_type(dtype)
    src, dst = source(blocks), None if out is None else destination(out, True)
    context = context_of(dst, src)
    if name in PLAIN_TYPES:
        result = call(context, _dequantize_plain, (name, wanted), [dst, src], progress)
    else:
        result = call(context, _dequantize, (block_format(name), wanted), [dst, src], progress)
    return result if out is None else out


def _dequantize(
    b: Builder, out: Ref | None, src: Ref, form: BlockFormat, dtype: np.dtype | None
) -> None:
    if src.layout.dtype != dtypes.UINT8:
        raise TypeError(f"blocks must be uint8, not {src.layout.dtype}")
    shape = _converted_shape(src, form.nbytes, form.length, f"bytes of a {form.name} block")
    dst = _decoded_result(b, out, shape, dtype)
    if src.layout.size:
        codec.decode(b, _split(dst, form.length), _split(src, form.nbytes), form)


def _dequantize_plain(
    b: Builder, out: Ref | None, src: Ref, name: str, dtype: np.dtype | None
) -> None:
    stored = dtypes.element_type(PLAIN_TYPES[name])
    if src.layout.dtype == stored:
        copies.copy(b, _decoded_result(b, out, src.shape, dtype), src)
        return
    if src.layout.dtype != dtypes.UINT8:
        raise TypeError(f"an {name} tensor must be uint8 or {stored}, not {src.layout.dtype}")
    shape = _converted_shape(src, stored.itemsize, 1, f"bytes of a {stored}")
    dst = _decoded_result(b, out, shape, dtype)
    if src.layout.size:
        codec.decode_plain(b, _split(dst, 1), _split(src, stored.itemsize), stored)


def _decoded_result(b: Builder, out: Ref | None, shape: Shape, dtype: np.dtype | None) -> Ref:
    natural = out.layout.dtype if out else dtypes.FLOAT32
    wanted = natural if dtype is None else dtype
    if not dtypes.is_float(wanted):
        raise TypeError(f"dequantize gives floats, not {wanted}")
    if out and wanted != natural:
        raise TypeError(f"dtype is {wanted}, but out is {natural}")
    return result_ref(b, out, shape, wanted)


def _converted_shape(src: Ref, unit: int, new_unit: int, what: str) -> Shape:
    if not src.shape or src.shape[-1] % unit:
        raise ValueError(f"the last axis of shape {src.shape} is no multiple of the {unit} {what}")
    return (*src.shape[:-1], src.shape[-1] // unit * new_unit)


def _split(ref: Ref, unit: int) -> Ref:
    """Makes the last axis two, the blocks and one block, and drops other axes of one element."""
    *outer, (extent, stride) = zip(ref.shape, ref.layout.strides)
    axes = [
        *[axis for axis in outer if axis[0] > 1],
        (extent // unit, stride * unit),
        (unit, stride),
    ]
    return ref.with_layout(make_layout(*zip(*axes), ref.layout.dtype))
