"""Turns the options of a copy into its effects, and its scale and bias into operands."""

from __future__ import annotations

import struct
from functools import cache
from typing import Any

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.abi.common import Scaling
from vkcopy.engine.operands import layout_of
from vkcopy.ops import arguments
from vkcopy.planner.conversion import Effects
from vkcopy.runtime.context import Context
from vkcopy.runtime.recording import refuse_while_recording

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_PLAIN = (float, int, type(None))
_AS_FLOATS = {4: struct.Struct("<2f").pack, 8: struct.Struct("<2d").pack}
_AS_WORDS = {4: struct.Struct("<2I").unpack, 8: struct.Struct("<2Q").unpack}


@cache
def effects_of(
    saturate: bool,
    rounding: str,
    scaling: Scaling = Scaling.UNSCALED,
    work_type: np.dtype = dtypes.FLOAT32,
) -> Effects:
    if rounding not in ("truncate", "nearest"):
        raise ValueError(f"rounding must be 'truncate' or 'nearest', not {rounding!r}")
    return Effects(scaling, work_type, bool(saturate), rounding == "nearest")


def factor(obj: Any) -> Any:
    """An operand, or a number or None as it is."""
    return obj if type(obj) in _PLAIN or arguments.is_scalar(obj) else arguments.source(obj)


def scaled(
    context: Context,
    dst: np.dtype,
    src: np.dtype,
    scale: Any,
    bias: Any,
    saturate: bool,
    rounding: str,
) -> tuple[Effects, Any, Any]:
    """The effects, and two operands: both words or both arrays. The factors come from `factor`."""
    if scale is None and bias is None:
        return effects_of(saturate, rounding), 0, 0
    integers = type(scale) is not float and _is_integer(scale) and _is_integer(bias)
    work = _working_type(dst, src, integers, bool(saturate))
    # Multiplying by 1 and adding -0.0 change no value, so they stand in for a missing one.
    scale = 1 if scale is None else scale
    bias = (-0.0 if work.kind == "f" else 0) if bias is None else bias
    plain = type(scale) in _PLAIN and type(bias) in _PLAIN and work.kind == "f"
    if plain and abs(scale) <= _LARGEST_FLOAT32 >= abs(bias):
        words = _AS_WORDS[work.itemsize](_AS_FLOATS[work.itemsize](scale, bias))
        return effects_of(saturate, rounding, Scaling.BY_SCALARS, work), *words  # type: ignore[return-value]

    operands = [_in_work_type(each, work, saturate) for each in (scale, bias)]
    if all([isinstance(each, np.generic) for each in operands]):
        words = tuple(int.from_bytes(each.tobytes(), "little") for each in operands)
        return effects_of(saturate, rounding, Scaling.BY_SCALARS, work), *words  # type: ignore[return-value]
    arrays = [arguments.frozen(context, a) if isinstance(a, np.generic) else a for a in operands]
    return effects_of(saturate, rounding, Scaling.BY_ARRAYS, work), *arrays  # type: ignore[return-value]


_working_type = cache(dtypes.working_type)


def _is_integer(given: Any) -> bool:
    if given is None or isinstance(given, int | float | complex):
        return given is None or isinstance(given, int)
    dtype = given.dtype if isinstance(given, np.generic) else layout_of(given).dtype
    return dtype.kind in "iub"


def _in_work_type(given: Any, work: np.dtype, saturate: bool) -> Any:
    """A NumPy scalar of the working type, or an array that can be cast to it."""
    if type(given) is int and work.kind == "i":
        if not -(1 << 63) <= given < 1 << (63 if saturate else 64):
            raise OverflowError(f"Python integer {given} is too large for a scale or bias")
        return np.array(given % (1 << 64), np.uint64).astype(work)[()]
    if isinstance(given, np.ndarray):
        refuse_while_recording("a host array")
    operand = (
        np.asarray(float(given) if type(given) is int else given)
        if arguments.is_scalar(given)
        else given
    )
    dtype = layout_of(operand).dtype
    dtypes.check_cast(work, dtype, "unsafe")
    if saturate and work.kind == "i" and dtype == np.uint64:
        raise TypeError("with saturate, integer factors must fit int64, and uint64 may not")
    if isinstance(operand, np.ndarray) and not operand.ndim:
        with np.errstate(all="ignore"):
            return operand.astype(work)[()]
    return operand
