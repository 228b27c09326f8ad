"""Numbers as operands. Their bits travel with the job or in a constant, so both can be recorded."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.layout import Layout, dense
from vkcopy.engine.view import View, constant
from vkcopy.ops.arguments import PYTHON_SCALARS, typed_number
from vkcopy.runtime.context import Context

# Stand in place of a casting rule.
ASSIGNED = "as in a[key] = number"
FORCED = "as in np.where"
OWN_TYPE = "as in np.asarray"


class Scalar(NamedTuple):
    layout: Layout
    data: bytes
    low: int  # the same bits as two words
    high: int

    def as_constant(self, context: Context) -> View:
        return constant(context, self.data, self.layout)


def scalar(
    number: Any, to: np.dtype | None = None, rule: str = OWN_TYPE, saturate: bool = False
) -> Scalar:
    """A Python number takes the type `to` by NumPy's rule. A NumPy scalar keeps its own."""
    if not isinstance(number, (float, int)):
        return _converted.__wrapped__(number, to, rule, saturate, None)
    return _converted(number, to, rule, saturate, number or repr(number))  # as -0.0 equals 0.0


@lru_cache(maxsize=1024, typed=True)
def _converted(
    number: Any, to: np.dtype | None, rule: str, saturate: bool, _sign: object
) -> Scalar:
    value = _typed(number, to, rule, saturate)
    data, layout = value.tobytes(), dense((), dtypes.element_type(value.dtype))
    high, low = divmod(int.from_bytes(data, "little"), 1 << 64)
    return Scalar(layout, data, low, high)


def _typed(number: Any, to: np.dtype | None, rule: str, saturate: bool) -> np.ndarray:
    if to is None or type(number) not in PYTHON_SCALARS:
        return np.asarray(number)
    if rule is ASSIGNED:
        return np.asarray(number, to)
    if rule is FORCED:
        with np.errstate(all="ignore"):
            return np.asarray(number).astype(to)
    # Clamping and rounding a float are ours to do, so there it stays as wide as it is.
    if type(number) is float and to.kind in "iu":
        return np.asarray(number)
    if saturate and dtypes.is_float(to) and type(number) is not complex:
        return np.asarray(float(number))
    if saturate and type(number) is int and to.kind in "iu":
        number = min(max(number, np.iinfo(to).min), np.iinfo(to).max)
    return typed_number(number, to, rule)
