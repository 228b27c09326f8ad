"""The right answers, from NumPy, ml_dtypes and gguf, and the comparison with them."""

import gguf
import ml_dtypes
import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.formats import BlockFormat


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


def cast(values: np.ndarray, dtype: np.dtype, saturate: bool = False) -> np.ndarray:
    """NumPy's cast, with vkcopy's rules where NumPy has none."""
    with np.errstate(all="ignore"):
        if dtypes.is_float(values.dtype) and dtype.kind in "iu":
            wide, info = np.nan_to_num(values.astype(np.float64), nan=0), np.iinfo(dtype)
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
    values: np.ndarray, scale: object, bias: object, dtype: np.dtype, saturate: bool = False
) -> np.ndarray:
    work = dtypes.working_type(dtype, values.dtype)
    with np.errstate(all="ignore"):
        result = values.astype(work)
        if scale is not None:
            result = result * np.asarray(scale).astype(work)
        if bias is not None:
            result = result + np.asarray(bias).astype(work)
    return cast(np.asarray(result), dtype, saturate)


def dequantized(blocks: np.ndarray, form: BlockFormat) -> np.ndarray:
    with np.errstate(all="ignore"):
        return gguf.quants.dequantize(blocks, gguf.GGMLQuantizationType(form.ggml_type))


def quantized(values: np.ndarray, form: BlockFormat) -> np.ndarray:
    """The sign of a zero minimum is the one free bit, so compare `without_free_bits`."""
    with np.errstate(all="ignore"):
        values = values.astype(np.float32)
        if form.name == "iq4_nl":
            return _iq4_nl(values.reshape(-1, 32)).reshape(*values.shape[:-1], -1)
        return gguf.quants.quantize(values, gguf.GGMLQuantizationType(form.ggml_type))


def without_free_bits(blocks: np.ndarray, form: BlockFormat) -> np.ndarray:
    rows = blocks.reshape(-1, form.nbytes).copy()
    if form.name in ("q4_1", "q5_1"):
        rows[(rows[:, 2] == 0) & (rows[:, 3] == 0x80), 3] = 0
    return rows.reshape(blocks.shape)


def _iq4_nl(x: np.ndarray) -> np.ndarray:
    """The encoder that ggml uses for copies, which gguf lacks."""
    levels = np.array(gguf.quants.IQ4_NL.kvalues, np.float32)
    scale = np.take_along_axis(x, abs(x).argmax(axis=1, keepdims=True), axis=1) / levels[0]
    in_steps = x * np.where(scale == 0, 0, 1 / scale)
    codes = np.searchsorted((levels[1:] + levels[:-1]) / 2, in_steps, side="right").astype(np.uint8)
    weighted = x * x * levels[codes]
    numerator, denominator = (np.cumsum(weighted * y, axis=1)[:, -1:] for y in (x, levels[codes]))
    scale = np.where(abs(x).max(axis=1, keepdims=True) < 1e-15, scale, numerator / denominator)
    return np.hstack([scale.astype(np.float16).view(np.uint8), codes[:, :16] | codes[:, 16:] << 4])
