"""Tests the float32 arithmetic of a device that promises nothing about it."""

import numpy as np

from vkcopy.core.abi.common import Scaling
from vkcopy.engine import copies
from vkcopy.engine.calls import call
from vkcopy.planner.conversion import Effects
from vkcopy.runtime import recording
from vkcopy.runtime.context import Context

_ULP = 2.0**-23
# Each row is x, scale and bias.
_CASES = [
    *[(sign * (1 + n * _ULP), 1, sign * _ULP / 2) for sign in (1, -1) for n in (0, 1)],  # ties
    *[(sign, 1, sign * _ULP * part) for sign in (1, -1) for part in (0.25, 0.75)],
    *[(sign * (1 + n * _ULP), 1.5, -0.0) for sign in (1, -1) for n in (1, 3)],  # ties of products
    (1 + 2.0**-12, 1 + 2.0**-12, -1),  # a fused multiply-add keeps a bit more
    (-0.0, 1, -0.0),
    (0.0, -1, 0.0),
    (np.inf, -2, 1),
    (3e38, 2, 0),
    (np.inf, 1, -np.inf),
    (np.nan, 1, 0),
]


def rounds_correctly(context: Context) -> bool:
    """Whether it rounds to nearest even, and keeps signed zeros, infinities and NaNs."""
    x, scale, bias = np.array(_CASES, np.float32).T
    result = np.empty_like(x)
    suspended = recording.active.set(None)
    try:
        effects = Effects(Scaling.BY_ARRAYS)
        call(context, copies.copy_with_factors, (effects,), [result, x, scale, bias])
    finally:
        recording.active.reset(suspended)
    with np.errstate(all="ignore"):
        expected = x * scale + bias
    same = result.view(np.uint32) == expected.view(np.uint32)
    return bool(np.all(same | (np.isnan(result) & np.isnan(expected))))
