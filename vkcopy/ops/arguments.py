"""Turns what users pass into checked operands, before anything is written."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.layout import Layout
from vkcopy.device import resolve
from vkcopy.engine import general
from vkcopy.engine.copies import Scalars
from vkcopy.engine.operands import Operand, broadcast, layout_of, refuse_while_recording
from vkcopy.engine.views import View
from vkcopy.interop import dlpack
from vkcopy.runtime.context import Context

PYTHON_SCALARS = (bool, int, float, complex)
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def source(obj: Any, dtype: np.dtype | None = None) -> Operand:
    """`dtype` applies only to Python's own numbers and sequences, which have none yet."""
    if isinstance(obj, View):
        return obj
    if not isinstance(obj, np.ndarray) and hasattr(obj, "__dlpack__"):
        obj = dlpack.to_numpy(obj)
    untyped = type(obj) in (*PYTHON_SCALARS, list, tuple, range)
    array = np.asarray(obj, dtype if untyped else None)
    dtypes.element_type(array.dtype)
    return array


def destination(obj: Any) -> Operand:
    if not isinstance(obj, (View, np.ndarray)) and not hasattr(obj, "__dlpack__"):
        raise TypeError(f"a destination must be an array, not {type(obj).__name__}")
    operand = source(obj)
    if layout_of(operand).overlaps_itself:
        raise ValueError("assignment destination is read-only: it overlaps itself")
    if not (operand.writable if isinstance(operand, View) else operand.flags.writeable):
        raise ValueError("assignment destination is read-only")
    return operand


def is_scalar(obj: Any) -> bool:
    return isinstance(obj, (*PYTHON_SCALARS, np.generic))


def typed_number(number: Any, dtype: np.dtype | None, casting: str) -> np.ndarray:
    """A Python number has no type yet, so NumPy judges its cast by its kind and value."""
    array = np.empty((), dtype)
    np.copyto(array, number, casting)  # type: ignore[arg-type]
    return array


def device_of(operands: Iterable[Any]) -> Context:
    """The device of the first operand that has one, or the default."""
    for each in operands:
        if isinstance(each, View):
            return each.device
    return resolve(None)


def assigned_value(device: Context, value: Any, dtype: np.dtype) -> Operand:
    """The right side of `a[...] = value`. A scalar becomes a constant, which can be recorded."""
    operand = source(value, dtype)
    if is_scalar(value) and isinstance(operand, np.ndarray):
        return general.frozen(device, operand)
    return operand


def factors(
    device: Context, scale: Any, bias: Any, dst: Layout, src: Layout
) -> Scalars | list[Operand]:
    """Adding -0.0 and multiplying by 1.0 change no value, so they stand in for a missing one."""
    if scale is None and bias is None:
        return []
    dtype = dtypes.working_type(dst.dtype, src.dtype)
    given = [1.0 if scale is None else scale, -0.0 if bias is None else bias]
    given = [float(each) if type(each) is int else each for each in given]
    if all([type(each) is float and abs(each) <= _LARGEST_FLOAT32 for each in given]):
        floats, integers = ("<2f", "<2I") if dtype.itemsize == 4 else ("<2d", "<2Q")
        return Scalars(*struct.unpack(integers, struct.pack(floats, *given)))
    operands = [source(each) for each in given]
    if any(isinstance(new, np.ndarray) and not is_scalar(old) for old, new in zip(given, operands)):
        refuse_while_recording("a host array")
    for each in operands:
        dtypes.check_cast(dtype, layout_of(each).dtype, "same_kind")
    with np.errstate(all="ignore"):
        scalars = [
            each.astype(dtype) if isinstance(each, np.ndarray) and not each.ndim else None
            for each in operands
        ]
    if all(each is not None for each in scalars):
        return Scalars(*[int.from_bytes(each.tobytes(), "little") for each in scalars])  # type: ignore[union-attr]
    return [
        broadcast(each if scalar is None else general.frozen(device, scalar), dst.shape)
        for each, scalar in zip(operands, scalars)
    ]


def index_array(obj: Any, mask_length: int | None = None) -> Operand:
    """A host mask of `mask_length` gives the positions that it marks."""
    operand = source(obj)
    layout = layout_of(operand)
    if isinstance(obj, list | tuple | range) and not layout.size:
        return np.empty(layout.shape, np.intp)
    if isinstance(operand, np.ndarray) and layout.dtype == bool and layout.shape == (mask_length,):
        return np.flatnonzero(operand)
    if not dtypes.is_integer(layout.dtype):
        raise TypeError(f"indices must be integers, not {layout.dtype}")
    return operand
