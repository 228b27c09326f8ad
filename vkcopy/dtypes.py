"""The element types, and the codes that describe them to shaders/cast.glsl."""

from enum import IntEnum
from functools import lru_cache

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike


class Kind(IntEnum):
    RAW = 0
    BOOL = 1
    UNSIGNED = 2
    SIGNED = 3
    FLOAT = 4


class Specials(IntEnum):
    IEEE = 0
    NO_INFINITY = 1
    NO_NEGATIVE_ZERO = 2


def _code(dtype: np.dtype, kind: Kind, specials: Specials = Specials.IEEE) -> int:
    code = dtype.itemsize | kind << 8
    if kind is Kind.FLOAT:
        info = ml_dtypes.finfo(dtype)
        code |= info.nmant << 12 | specials << 18 | (1 - info.minexp) << 20
    return code


_TABLE: list[tuple] = [
    (np.bool_, Kind.BOOL),
    *((f"uint{bits}", Kind.UNSIGNED) for bits in (8, 16, 32, 64)),
    *((f"int{bits}", Kind.SIGNED) for bits in (8, 16, 32, 64)),
    *((f"float{bits}", Kind.FLOAT) for bits in (16, 32, 64)),
    (ml_dtypes.bfloat16, Kind.FLOAT),
    (ml_dtypes.float8_e5m2, Kind.FLOAT),
    (ml_dtypes.float8_e4m3fn, Kind.FLOAT, Specials.NO_INFINITY),
    (ml_dtypes.float8_e4m3fnuz, Kind.FLOAT, Specials.NO_NEGATIVE_ZERO),
    (ml_dtypes.float8_e5m2fnuz, Kind.FLOAT, Specials.NO_NEGATIVE_ZERO),
    (np.complex64, Kind.RAW),
    (np.complex128, Kind.RAW),
]

CODES = {np.dtype(name): _code(np.dtype(name), *rest) for name, *rest in _TABLE}
KINDS = {np.dtype(name): kind for name, kind, *_ in _TABLE}
CASTABLE = [dtype for dtype, kind in KINDS.items() if kind is not Kind.RAW]
FLOAT32, FLOAT64, UINT8 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint8)

_NATIVE = {dtype: dtype for dtype in CODES} | {
    dtype.newbyteorder(): dtype for dtype in CODES if dtype.itemsize > 1
}


def element_type(dtype: DTypeLike | None) -> np.dtype:
    """The supported type with this meaning, in native byte order."""
    dtype = np.dtype(dtype)
    try:
        return _NATIVE[dtype]
    except KeyError:
        known = ", ".join(each.name for each in CODES)
        raise TypeError(f"unsupported dtype {dtype}; vkcopy has {known}") from None


def is_float(dtype: np.dtype) -> bool:
    return KINDS[dtype] is Kind.FLOAT


def working_type(dst: np.dtype, src: np.dtype) -> np.dtype:
    """The type in which scale and bias are applied."""
    return FLOAT64 if FLOAT64 in (dst, src) else FLOAT32


def scaled_type(src: np.dtype) -> np.dtype:
    """The natural type of a scaled array."""
    return src if is_float(src) else FLOAT32


@lru_cache(maxsize=4096)
def check_cast(dst: np.dtype, src: np.dtype, casting: str, scaled: bool = False) -> None:
    if (scaled or dst != src) and Kind.RAW in (KINDS[dst], KINDS[src]):
        raise TypeError(f"complex arrays can be copied but not cast or scaled ({src} to {dst})")
    if scaled:
        src = scaled_type(src)
    if not np.can_cast(src, dst, casting):  # type: ignore[arg-type]
        raise TypeError(
            f"Cannot cast array data from {src!r} to {dst!r} according to the rule {casting!r}"
        )
