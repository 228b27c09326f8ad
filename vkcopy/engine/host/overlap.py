"""Finds where operands share memory, also through two mappings of one file."""

import os
from collections.abc import Hashable

import numpy as np

from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.view import View, spans_meet
from vkcopy.runtime.hazards import Range


def position_of(array: np.ndarray) -> tuple[Hashable, int]:
    """The space in which an array lies, a file or None for memory, and its first byte there."""
    root = array
    while isinstance(base := _base_of(root), np.ndarray):
        root = base
    # A private mapping sees the file's later changes too, until it writes a page itself.
    if not isinstance(root, np.memmap) or root.offset is None or root._mmap is None:  # type: ignore[attr-defined]
        return None, array.ctypes.data
    return _identity(root.filename), root.offset + array.ctypes.data - root.ctypes.data


def _base_of(array: np.ndarray) -> object:
    base = array.base
    return base if isinstance(base, np.ndarray) else getattr(base, "base", None)  # as_strided's


def _identity(filename: str | os.PathLike | None) -> Hashable:
    try:
        status = os.stat(filename or "")
    except OSError:  # it has no name, or has lost it, so it may be any such file
        return "unnamed"
    return status.st_dev, status.st_ino


def _extent_of(array: np.ndarray) -> tuple[Hashable, Range]:
    (space, first), layout = position_of(array), layout_of(array)
    return space, (first + layout.low, first + layout.high)


def may_overlap(first: Operand, second: Operand) -> bool:
    if isinstance(first, View) and isinstance(second, View):
        return first._context is second._context and spans_meet(first._span, second._span)
    if not isinstance(first, np.ndarray) or not isinstance(second, np.ndarray):
        return False
    if np.may_share_memory(first, second):
        return True
    if first.base is None or second.base is None:
        return False
    (space, span), (other_space, other_span) = _extent_of(first), _extent_of(second)
    return space == other_space and spans_meet(span, other_span)


def shift_between(dst: np.ndarray, src: np.ndarray) -> int | None:
    """If `src` is `dst` moved by some bytes, the sign of that move."""
    to, of = layout_of(dst), layout_of(src)
    (space, start), (src_space, src_start) = position_of(dst), position_of(src)
    shifted = space == src_space != "unnamed" and to.itemsize == of.itemsize and to.same_steps(of)
    return int(np.sign(src_start - start)) if shifted and to.nested else None
