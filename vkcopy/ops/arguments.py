"""Turns what users pass into operands, before anything is written."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.layout import Layout, Shape, dense
from vkcopy.device import resolve
from vkcopy.engine.builder import Builder
from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.refs import Ref
from vkcopy.engine.view import View
from vkcopy.interop import tensors
from vkcopy.runtime.context import Context

PYTHON_SCALARS = (bool, int, float, complex)
SCALARS = (*PYTHON_SCALARS, np.generic)
_UNTYPED = (*PYTHON_SCALARS, list, tuple, range)


def source(obj: Any, dtype: np.dtype | None = None) -> Operand:
    """`dtype` applies only to Python's own numbers and sequences, which have none yet."""
    if isinstance(obj, View) or type(obj) is np.ndarray:
        return obj
    if type(obj) in _UNTYPED:
        if type(obj) not in PYTHON_SCALARS and "numpy.ma" in sys.modules:
            _refuse_masked_items(obj)
        return np.asarray(obj, dtype)
    if isinstance(obj, np.ndarray):
        _refuse_masked(obj)
    elif tensors.is_tensor(obj):
        return tensors.source(obj)
    return np.asarray(obj)


def destination(obj: Any, overwritten: bool = False) -> Operand:
    """`overwritten` promises that the operation writes every element."""
    if isinstance(obj, View) or type(obj) is np.ndarray:
        return obj
    if isinstance(obj, np.ndarray):
        _refuse_masked(obj)
        return np.asarray(obj)
    if not tensors.is_tensor(obj):
        raise TypeError(f"a destination must be an array, not {type(obj).__name__}")
    return tensors.destination(obj, overwritten)


def on_host(obj: Any, dtype: np.dtype | None = None) -> np.ndarray:
    """For counts and other small arguments that the host itself reads."""
    if isinstance(obj, np.ndarray):
        _refuse_masked(obj)
    return np.asarray(obj, dtype)


def _refuse_masked(obj: np.ndarray) -> None:
    if "numpy.ma" in sys.modules and np.ma.is_masked(obj):
        raise TypeError("vkcopy has no masks, and this array has masked elements; pass .filled()")


def _refuse_masked_items(items: Any) -> None:
    kinds = set() if type(items) is range else set(map(type, items))
    if not kinds.issubset(PYTHON_SCALARS):
        for item in items:
            if type(item) in (list, tuple):
                _refuse_masked_items(item)
            elif isinstance(item, np.ndarray):
                _refuse_masked(item)


def is_scalar(obj: Any) -> bool:
    return not isinstance(obj, View) and isinstance(obj, SCALARS)  # the first test is the quicker


def typed_number(number: Any, dtype: np.dtype | None, casting: str) -> np.ndarray:
    """A Python number has no type yet, so NumPy judges its cast by its kind and value."""
    array = np.empty((), dtype)
    np.copyto(array, number, casting)  # type: ignore[arg-type]
    return array


def context_of(*operands: Any) -> Context:
    """That of the first operand on a device, or of the default device."""
    for each in operands:
        if isinstance(each, View):
            return each._storage.pool.context
    return resolve(None)._context


def check_byte_order(dst: Operand, *sources: Operand) -> None:
    """For casting="no". The routes themselves see only native types."""
    types = [a.dtype if isinstance(a, np.ndarray) else layout_of(a).dtype for a in (dst, *sources)]
    for each in types[1:]:
        if each != types[0]:
            raise dtypes.cast_error(types[0], each, "no")


def result_ref(b: Builder, out: Ref | None, shape: Shape, dtype: np.dtype) -> Ref:
    """A new dense result, or `out` if it has this shape."""
    if out is None:
        return b.result(sized(shape, dtype))
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    return out


def sized(shape: Shape, dtype: np.dtype, order: Shape | None = None) -> Layout:
    """A dense layout, for a shape that may be too large for any array."""
    layout = dense(shape, dtype, order)
    if max((layout.nbytes, *layout.strides)) >> 63:
        raise ValueError(f"array is too big: {shape}")
    return layout
