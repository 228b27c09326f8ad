"""Turns the options of a copy into its effects, and its scale and bias into operands."""

from __future__ import annotations

import struct
from functools import cache, lru_cache
from typing import Any

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.abi.common import Scaling
from vkcopy.core.layout import dense
from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.view import View, constant
from vkcopy.ops.arguments import PYTHON_SCALARS, SCALARS, is_scalar, source
from vkcopy.planner.conversion import Effects
from vkcopy.runtime.context import Context
from vkcopy.runtime.recording import refuse_while_recording

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_READY_FACTORS = (View, *SCALARS)
_BY_ARRAYS = Scaling.BY_ARRAYS  # looking a member up on its class takes several times as long
_PACK = {4: struct.Struct("<f").pack, 8: struct.Struct("<d").pack}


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
    if obj is None or isinstance(obj, _READY_FACTORS):
        return obj
    operand = source(obj)
    if isinstance(operand, np.ndarray):
        refuse_while_recording("a host array")
        return operand if operand.ndim else operand[()]
    return operand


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
    effects, one, zero = _scaled_effects(dst, src, _kind(scale), _kind(bias), saturate, rounding)
    if effects.scaling is _BY_ARRAYS:
        return effects, _array(context, scale, one, effects), _array(context, bias, zero, effects)
    scale = one if scale is None else _word(scale, effects)
    return effects, scale, zero if bias is None else _word(bias, effects)


def _kind(given: Any) -> Any:
    """A number's class, or an array's type."""
    if isinstance(given, View):
        return given._layout.dtype
    return layout_of(given).dtype if isinstance(given, np.ndarray) else type(given)


def _array(context: Context, given: Any, missing: int, effects: Effects) -> Operand:
    if given is not None and not is_scalar(given):
        return given
    word = missing if given is None else _word(given, effects)
    return constant(context, word.to_bytes(8, "little"), dense((), effects.work_type))


@lru_cache(maxsize=1024, typed=True)
def _scaled_effects(
    dst: np.dtype, src: np.dtype, scale: Any, bias: Any, saturate: bool, rounding: str
) -> tuple[Effects, int, int]:
    """Also the words for a missing scale and bias: times 1 and plus -0.0 change no value."""
    kinds = [each for each in (scale, bias) if each is not type(None)]
    plain = [
        next((t for t in PYTHON_SCALARS if issubclass(k, t)), k) if isinstance(k, type) else k
        for k in kinds
    ]
    types = list(map(dtypes.element_type, plain))
    work = dtypes.working_type(dst, src, all(each.kind in "iub" for each in types), bool(saturate))
    for each in types:
        dtypes.check_cast(work, each, "unsafe")
        if saturate and work.kind == "i" and each == np.uint64:
            raise TypeError("with saturate, integer factors must fit int64, and uint64 may not")
    by_arrays = any(isinstance(each, np.dtype) for each in kinds)
    how = Scaling.BY_ARRAYS if by_arrays else Scaling.BY_SCALARS
    effects = effects_of(saturate, rounding, how, work)
    return effects, _word(1, effects), _word(-0.0, effects)


def _word(number: Any, effects: Effects) -> int:
    """The bits of a number in the working type."""
    work = effects.work_type
    if work.kind == "i":
        if not -(1 << 63) <= int(number) < 1 << (63 if effects.saturate else 64):
            raise OverflowError(f"Python integer {number} is too large for a scale or bias")
        return int(number) % (1 << 64)
    if isinstance(number, np.generic) or not abs(number) <= _LARGEST_FLOAT32:
        with np.errstate(all="ignore"):
            wide = np.asarray(number if isinstance(number, np.generic) else float(number))
            return int.from_bytes(wide.astype(work).tobytes(), "little")
    return int.from_bytes(_PACK[work.itemsize](number), "little")
