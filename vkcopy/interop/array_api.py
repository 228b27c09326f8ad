"""The array API standard's names for moving data, with its keywords. There is no arithmetic."""

from typing import Any

import numpy as np

import vkcopy
from vkcopy import (
    Array,
    asarray,
    astype,
    broadcast_arrays,
    broadcast_to,
    concat,
    empty,
    empty_like,
    expand_dims,
    flip,
    from_dlpack,
    full,
    full_like,
    matrix_transpose,
    moveaxis,
    ones,
    ones_like,
    permute_dims,
    repeat,
    reshape,
    roll,
    squeeze,
    stack,
    take_along_axis,
    tile,
    unstack,
    where,
    zeros,
    zeros_like,
)

__all__ = [
    "asarray", "astype", "broadcast_arrays", "broadcast_to", "concat", "empty", "empty_like",
    "expand_dims", "flip", "from_dlpack", "full", "full_like", "matrix_transpose", "moveaxis",
    "ones", "ones_like", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack", "take",
    "take_along_axis", "tile", "unstack", "where", "zeros", "zeros_like",
]  # fmt: skip

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
__array_api_version__ = VERSIONS[-1]

newaxis = None
bool, complex64, complex128 = map(np.dtype, ("bool", "complex64", "complex128"))
int8, int16, int32, int64 = map(np.dtype, ("i1", "i2", "i4", "i8"))
uint8, uint16, uint32, uint64 = map(np.dtype, ("u1", "u2", "u4", "u8"))
float32, float64 = map(np.dtype, ("f4", "f8"))


def take(x: Array, indices: Any, /, *, axis: int | None = None) -> Array:
    """Unlike NumPy's, this flattens nothing."""
    if axis is None and x.ndim != 1:
        raise ValueError("axis must be given unless the array is 1-D")
    return vkcopy.take(x, indices, axis)
