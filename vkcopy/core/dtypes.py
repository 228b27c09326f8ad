"""The element types, NumPy's rules for them, and the codes that describe them to the shaders."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core.abi.common import TYPE, Kind, Specials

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
    "float8_e8m0fnu": Specials.POWERS_OF_TWO,
}

# These hold every type that `element_type` has returned.
CODES: dict[np.dtype, int] = {}
KINDS: dict[np.dtype, Kind] = {}
_NATIVE: dict[np.dtype, np.dtype] = {}
FLOAT32, FLOAT64, UINT8 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint8)
BOOL, INT32, INT64 = np.dtype(bool), np.dtype(np.int32), np.dtype(np.int64)


def _register(
    name: str, kind: Kind, specials: Specials = Specials.IEEE, finfo: Callable = np.finfo
) -> None:
    dtype = np.dtype(name)
    code = TYPE.pack(size=dtype.itemsize, kind=kind)
    if kind is Kind.FLOAT:
        info = finfo(dtype)
        bias = (specials is not Specials.POWERS_OF_TWO) - info.minexp  # that one has no subnormals
        code |= TYPE.pack(fraction=info.nmant, specials=specials, bias=bias)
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


def is_integer(dtype: np.dtype) -> bool:
    return KINDS[dtype] in (Kind.SIGNED, Kind.UNSIGNED)


def size_of_code(code: int) -> int:
    shift, mask = TYPE.parts["size"]
    return code >> shift & mask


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
