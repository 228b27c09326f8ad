"""Converts between floats and ggml's block formats."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.array import result_array
from vkcopy.core import dtypes
from vkcopy.core.formats import block_format
from vkcopy.core.layout import Layout, Shape, dense, make_layout
from vkcopy.engine import blocks as codec
from vkcopy.engine import general, transfer
from vkcopy.engine.copies import contiguous_copy, copy_views
from vkcopy.engine.operands import Operand, layout_of, with_layout
from vkcopy.engine.views import View
from vkcopy.ops import arguments
from vkcopy.runtime.context import Context

# The kernels read and write these. Other float types pass through float32.
DIRECT_TYPES = ("float32", "float16", "bfloat16")


def quantize(
    a: Any, qtype: Any, *, out: Any = None, check_finite: bool = True, progress: bool = False
) -> Any:
    """Encodes the last axis into blocks: a uint8 array with the bytes that `gguf` gives.

    With `check_finite`, a NaN, an infinity or a scale past float16 raises `ValueError` at the
    next wait.
    """
    form = block_format(qtype, to_encode=True)
    src = arguments.source(a)
    of = layout_of(src)
    if not dtypes.is_float(of.dtype):
        raise TypeError(f"quantize takes floats, not {of.dtype}; for raw bfloat16 bits use .view")
    shape = _converted_shape(of, form.length, form.nbytes, f"elements of a {form.name} block")
    if out is not None and layout_of(arguments.destination(out)).dtype != dtypes.UINT8:
        raise TypeError(f"out must be uint8, not {out.dtype}")
    device = arguments.device_of([out, src])
    result, dst = result_array(device, out, shape, dtypes.UINT8)

    def encode(blocks: View, values: View) -> None:
        if not _is_direct(of.dtype):
            values = contiguous_copy(values, dtypes.FLOAT32)
        codec.encode(blocks, values, form, bool(check_finite))

    _by_blocks(device, encode, dst, form.nbytes, src, form.length, progress)
    return result


def dequantize(
    blocks: Any,
    qtype: Any,
    dtype: DTypeLike | None = None,
    *,
    out: Any = None,
    progress: bool = False,
) -> Any:
    """Decodes a uint8 array of blocks. `dtype` defaults to that of `out`, else float32."""
    form = block_format(qtype)
    src = arguments.source(blocks)
    of = layout_of(src)
    if of.dtype != dtypes.UINT8:
        raise TypeError(f"blocks must be uint8, not {of.dtype}")
    shape = _converted_shape(of, form.nbytes, form.length, f"bytes of a {form.name} block")
    natural = dtypes.FLOAT32 if out is None else layout_of(arguments.destination(out)).dtype
    wanted = natural if dtype is None else dtypes.element_type(dtype)
    if not dtypes.is_float(wanted):
        raise TypeError(f"dequantize gives floats, not {wanted}")
    if out is not None and wanted != natural:
        raise TypeError(f"dtype is {wanted}, but out is {natural}")
    device = arguments.device_of([out, src])
    result, dst = result_array(device, out, shape, wanted)

    def decode_and_cast(values: View, encoded: View) -> None:
        exact = View.allocate(device, dense(values.layout.shape, dtypes.FLOAT32))
        codec.decode(exact, encoded, form)
        copy_views(values, exact)

    decode = partial(codec.decode, form=form) if _is_direct(wanted) else decode_and_cast
    _by_blocks(device, decode, dst, form.length, src, form.nbytes, progress)
    return result


@cache  # NumPy builds a type's name anew at each use
def _is_direct(dtype: np.dtype) -> bool:
    return dtype.name in DIRECT_TYPES


def _converted_shape(layout: Layout, unit: int, new_unit: int, what: str) -> Shape:
    if not layout.shape or layout.shape[-1] % unit:
        raise ValueError(
            f"the last axis of shape {layout.shape} is no multiple of the {unit} {what}"
        )
    return (*layout.shape[:-1], layout.shape[-1] // unit * new_unit)


def _by_blocks(
    device: Context,
    operation: Callable[..., None],
    dst: Operand,
    dst_unit: int,
    src: Operand,
    src_unit: int,
    progress: bool,
) -> None:
    if not layout_of(dst).size:
        device.stream.check_usable()
        return
    dst, src = _split(dst, dst_unit), _split(general.reachable(device, src), src_unit)
    rank = len(layout_of(dst).shape) - 1
    transfer.stream(device, operation, dst, [src], rank=rank, progress=progress)
    transfer.raise_faults(device, dst)


def _split(operand: Operand, unit: int) -> Operand:
    """Makes the last axis two, the blocks and one block, and drops other axes of one element."""
    layout = layout_of(operand)
    *outer, (extent, stride) = zip(layout.shape, layout.strides)
    axes = [
        *[axis for axis in outer if axis[0] > 1],
        (extent // unit, stride * unit),
        (unit, stride),
    ]
    return with_layout(operand, make_layout(*zip(*axes), layout.dtype))
