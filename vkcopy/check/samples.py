"""Inputs that find faults: every narrow bit pattern, and rounding boundaries."""

from functools import cache

import numpy as np

from vkcopy.check.oracle import cast
from vkcopy.core import dtypes

Rng = np.random.Generator


def random_bits(rng: Rng, shape: int | tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    count = int(np.prod(shape))
    data = np.frombuffer(rng.bytes(count * dtype.itemsize), np.uint8)[: count * dtype.itemsize]
    return (data & 1 if dtype.kind == "b" else data.copy()).view(dtype).reshape(shape)


def _patterns(dtype: np.dtype) -> np.ndarray:
    count = 2 if dtype.kind == "b" else 1 << 8 * dtype.itemsize
    return np.arange(count, dtype=f"u{dtype.itemsize}").view(dtype)


def _boundaries(rng: Rng) -> np.ndarray:
    """Each tie of the narrow floats, some of float32 and float64, and each integer type's ends."""
    points = [np.ldexp(1.0, np.arange(-152, 130)), np.array([0, 0.5, 1.5, np.inf, np.nan])]
    with np.errstate(all="ignore"):
        for dtype in dtypes.castable():
            if dtypes.is_float(dtype) and dtype.itemsize <= 2:
                steps = np.unique(abs(_patterns(dtype).astype(np.float64)))
                steps = steps[np.isfinite(steps)]
                points.append(steps + np.diff(steps, append=2 * steps[-1] - steps[-2]) / 2)
        singles = np.append(random_bits(rng, 4096, dtypes.FLOAT32), np.finfo(np.float32).max)
        exponents = np.maximum(np.frexp(singles)[1] - 25, -150)
        points.append(abs(singles.astype(np.float64)) + np.ldexp(1.0, exponents))
    points.append(np.ldexp(rng.integers(1 << 23, 1 << 24, 2048) + 0.5, rng.integers(1, 41, 2048)))
    return np.concatenate(points)


@cache
def hard_values(dtype: np.dtype) -> np.ndarray:
    """Every value of a narrow type; for a wide one, boundaries with neighbours, and random bits."""
    if dtype.itemsize <= 2:
        return _patterns(dtype)
    rng = np.random.default_rng(dtype.itemsize)
    points = _boundaries(rng)
    exact = cast(np.concatenate([points, -points]), dtype).view(f"u{dtype.itemsize}")
    exact = np.unique(exact)
    noise = random_bits(rng, 20000, exact.dtype)
    shifts = rng.integers(0, 8 * dtype.itemsize, noise.size).astype(noise.dtype)
    ties = noise | 0x7FF  # one above these is a tie of int64 to float64, or close to one
    parts = [exact - 1, exact, exact + 1, noise, noise >> shifts, ties - 0x3FF, ties - 0x1FF >> 1]
    return np.concatenate(parts).view(dtype)
