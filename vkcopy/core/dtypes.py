"""The element types, NumPy's rules for them, and the codes that describe them to the shaders."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core.abi.common import TYPE, Kind, Specials
from vkcopy.errors import UnsupportedType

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
        raise UnsupportedType(f"unsupported dtype {dtype}; vkcopy has {known}")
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


def working_type(
    dst: np.dtype, src: np.dtype, integer_factors: bool = False, saturate: bool = False
) -> np.dtype:
    """The type in which scale and bias are applied."""
    if integer_factors and is_integer(dst) and not is_float(src):
        # The low bits of a product need only those of its factors.
        return INT64 if dst.itemsize == 8 or saturate else INT32
    wide_integer = is_integer(dst) and dst.itemsize >= 4
    return FLOAT64 if wide_integer or FLOAT64 in (dst, src) else FLOAT32


@cache
def scaled_type(src: np.dtype) -> np.dtype:
    """The natural type of a scaled array."""
    return src if is_float(src) and src.itemsize > 1 else FLOAT32


@lru_cache(maxsize=4096)
def check_cast(dst: np.dtype, src: np.dtype, casting: str, work: np.dtype | None = None) -> None:
    """`work` is the working type of a scaled copy."""
    if (work is not None or dst != src) and Kind.RAW in (KINDS[dst], KINDS[src]):
        raise UnsupportedType(
            f"complex arrays can be copied but not cast or scaled ({src} to {dst})"
        )
    if work is not None and is_float(work) and not is_float(src):
        src = FLOAT32
    if not np.can_cast(src, dst, casting):  # type: ignore[arg-type]
        raise cast_error(dst, src, casting)


def cast_error(dst: np.dtype, src: np.dtype, casting: str) -> TypeError:
    return TypeError(
        f"Cannot cast array data from {src!r} to {dst!r} according to the rule {casting!r}"
    )
