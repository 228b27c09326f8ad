"""The element types, and the codes that describe them to shaders/cast.glsl."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache, lru_cache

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


_NUMPY_TYPES = {
    "bool": Kind.BOOL,
    **{f"uint{bits}": Kind.UNSIGNED for bits in (8, 16, 32, 64)},
    **{f"int{bits}": Kind.SIGNED for bits in (8, 16, 32, 64)},
    **{f"float{bits}": Kind.FLOAT for bits in (16, 32, 64)},
    "complex64": Kind.RAW,
    "complex128": Kind.RAW,
}
_ML_TYPES = {
    "bfloat16": Specials.IEEE,
    "float8_e5m2": Specials.IEEE,
    "float8_e4m3fn": Specials.NO_INFINITY,
    "float8_e4m3fnuz": Specials.NO_NEGATIVE_ZERO,
    "float8_e5m2fnuz": Specials.NO_NEGATIVE_ZERO,
}

# These hold every type that `element_type` has returned.
CODES: dict[np.dtype, int] = {}
KINDS: dict[np.dtype, Kind] = {}
_NATIVE: dict[np.dtype, np.dtype] = {}
FLOAT32, FLOAT64, UINT8 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint8)


def _register(
    name: str, kind: Kind, specials: Specials = Specials.IEEE, finfo: Callable = np.finfo
) -> None:
    dtype = np.dtype(name)
    code = dtype.itemsize | kind << 8
    if kind is Kind.FLOAT:
        info = finfo(dtype)
        code |= info.nmant << 12 | specials << 18 | (1 - info.minexp) << 20
    CODES[dtype], KINDS[dtype], _NATIVE[dtype] = code, kind, dtype
    if dtype.itemsize > 1:
        _NATIVE[dtype.newbyteorder()] = dtype


for _row in _NUMPY_TYPES.items():
    _register(*_row)


@cache
def _register_ml_types() -> None:
    import ml_dtypes  # takes most of a second with NumPy before 2.5

    for name, specials in _ML_TYPES.items():
        _register(name, Kind.FLOAT, specials, ml_dtypes.finfo)


def element_type(dtype: DTypeLike | None) -> np.dtype:
    """The supported type with this meaning, in native byte order."""
    try:
        return _NATIVE[np.dtype(dtype)]
    except (KeyError, TypeError):
        _register_ml_types()
    dtype = np.dtype(dtype)
    if dtype not in _NATIVE:
        known = ", ".join([*_NUMPY_TYPES, *_ML_TYPES])
        raise TypeError(f"unsupported dtype {dtype}; vkcopy has {known}")
    return _NATIVE[dtype]


def castable() -> list[np.dtype]:
    every = map(element_type, [*_NUMPY_TYPES, *_ML_TYPES])
    return [dtype for dtype in every if KINDS[dtype] is not Kind.RAW]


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
