"""The right answers, from NumPy, ml_dtypes and gguf, and the comparison with them."""

import ml_dtypes
import numpy as np

from vkcopy.core import dtypes


class Mismatch(AssertionError):
    pass


def bits(array: np.ndarray) -> np.ndarray:
    """The elements' bits as unsigned integers, in one flat row."""
    return np.ascontiguousarray(array).reshape(-1).view(f"u{min(array.itemsize, 8)}")


def require_same(actual: np.ndarray, expected: np.ndarray, any_nan: bool = False) -> None:
    """Bit for bit; with `any_nan`, one NaN may stand for another."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise Mismatch(f"got {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}")
    wrong = bits(actual) != bits(expected)
    if any_nan and dtypes.is_float(expected.dtype):
        with np.errstate(all="ignore"):
            wrong &= ~(np.isnan(actual) & np.isnan(expected)).reshape(-1)
    if wrong.any():
        first = int(wrong.argmax())
        raise Mismatch(
            f"{wrong.sum()} of {wrong.size} differ; at {first}, "
            f"got {bits(actual)[first]:#x} for {bits(expected)[first]:#x}"
        )


def cast(
    values: np.ndarray, dtype: np.dtype, saturate: bool = False, rounding: str = "truncate"
) -> np.ndarray:
    """NumPy's cast, with vkcopy's rules where NumPy has none."""
    with np.errstate(all="ignore"):
        if dtypes.is_float(values.dtype) and dtype.kind in "iu":
            wide, info = np.nan_to_num(values.astype(np.float64), nan=0), np.iinfo(dtype)
            wide = np.rint(wide) if rounding == "nearest" else wide
            high, low = wide >= float(info.max + 1), wide <= info.min
            result = np.where(high | low, 0, wide).astype(dtype)
            result[high], result[low] = info.max, info.min
            return result
        if saturate and dtypes.is_integer(values.dtype) and dtypes.is_integer(dtype):
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        result = values.astype(dtype)
        if saturate and dtypes.is_float(dtype):
            wide, largest = values.astype(np.float64), float(ml_dtypes.finfo(dtype).max)
            result[wide > largest], result[wide < -largest] = largest, -largest
        return result


def scaled(
    values: np.ndarray,
    scale: object,
    bias: object,
    dtype: np.dtype,
    saturate: bool = False,
    rounding: str = "truncate",
) -> np.ndarray:
    """Exact among integers; otherwise a product and a sum, each rounded to the working type."""
    operands = [values, 1 if scale is None else scale, 0 if bias is None else bias]
    if dtype.kind in "iu" and all(np.asarray(each).dtype.kind in "iub" for each in operands):
        x, factor, offset = (np.asarray(each).astype(object) for each in operands)
        exact, info = np.array(x * factor + offset, object, ndmin=1), np.iinfo(dtype)
        exact = exact.clip(info.min, info.max) if saturate else exact
        shape = np.broadcast_shapes(x.shape, factor.shape, offset.shape)
        return (exact % (1 << 64)).astype(np.uint64).astype(dtype).reshape(shape)

    is_wide = np.float64 in (dtype, values.dtype) or (dtype.kind in "iu" and dtype.itemsize >= 4)
    work = np.float64 if is_wide else np.float32
    with np.errstate(all="ignore"):
        result = values.astype(work)
        if scale is not None:
            result = result * np.asarray(scale).astype(work)
        if bias is not None:
            result = result + np.asarray(bias).astype(work)
    return cast(np.asarray(result), dtype, saturate, rounding)
