"""Other libraries' tensors as operands: those on the CPU as NumPy arrays, and CUDA's as views."""

from typing import Any

import numpy as np

from vkcopy.core.layout import Layout
from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.view import View
from vkcopy.interop import dlpack

# What producers raise for a tensor that DLPack cannot describe, such as a sharded one.
_REFUSALS = (BufferError, TypeError, ValueError, NotImplementedError)
# PyTorch leaves these pending on a view, and DLPack has no way to say so.
_LAZY = {"is_neg": "resolve_neg", "is_conj": "resolve_conj"}


def is_tensor(obj: Any) -> bool:
    return not isinstance(obj, (View, np.ndarray)) and hasattr(obj, "__dlpack__")


def is_lent(obj: Any) -> bool:
    """Whether it is a CUDA tensor in an array's own memory."""
    if not is_tensor(obj) or not _is_on_cuda(obj):
        return False
    from vkcopy.interop.cuda import Borrowed

    return Borrowed(obj).lent_view() is not None


def _is_on_cuda(obj: Any) -> bool:
    try:
        kind = obj.__dlpack_device__()[0]
    except _REFUSALS:
        return False
    if kind != dlpack.CUDA and kind not in dlpack.HOST_READABLE:
        raise BufferError(
            f"a tensor on DLPack's device {int(kind)} cannot be read; move it to the CPU"
        )
    return kind == dlpack.CUDA


def _pending(obj: Any) -> list[str]:
    return [resolve for test, resolve in _LAZY.items() if getattr(obj, test, bool)()]


def source(obj: Any) -> Operand:
    for resolve in _pending(obj):
        obj = getattr(obj, resolve)()
    if _is_on_cuda(obj):
        from vkcopy.interop.cuda import Borrowed

        return Borrowed(obj).as_view(reads=True, writes=False)
    try:
        return dlpack.to_numpy(obj)
    except _REFUSALS:
        if not hasattr(obj, "__array__"):
            raise
    return np.asarray(obj)


def destination(obj: Any, overwritten: bool) -> Operand:
    if _pending(obj):
        raise ValueError("a tensor with a lazy negation or conjugation cannot be a destination")
    if _is_on_cuda(obj):
        from vkcopy.interop.cuda import Borrowed

        return Borrowed(obj).as_view(reads=not overwritten, writes=True)
    return dlpack.to_numpy(obj)


def outline(obj: Any) -> Layout:
    """A tensor's layout, for which none of its data moves."""
    if _is_on_cuda(obj):
        from vkcopy.interop.cuda import Borrowed

        return Borrowed(obj).layout
    return layout_of(source(obj))
