"""Gather and scatter with large host operands, a part at a time and in order.

The operands are arranged as in engine/indexed.py. A table on the host stays there: the CPU picks
or places its rows, and only those travel, so it may be far larger than the device.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vkcopy.core.abi.common import Bounds
from vkcopy.core.layout import Layout
from vkcopy.core.slicing import along
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder, RouteFunction
from vkcopy.engine.calls import Subcalls
from vkcopy.engine.indexing import Indexing
from vkcopy.engine.operands import Operand, layout_of, sliced
from vkcopy.engine.refs import Place, Ref
from vkcopy.planner.axes import halves
from vkcopy.planner.conversion import Effects

_BYTES_AN_INDEX = 32  # with its key and its slots

Part = tuple[Operand, Operand, list[Operand]]  # rows, table, indices


def _load(rows: Layout, rows_travel: bool, indices: Layout, count: int) -> int:
    return rows.nbytes * rows_travel + indices.size * count * _BYTES_AN_INDEX


def must_be_cut(b: Builder, rows: Ref, table: Ref, indices: Sequence[Ref]) -> bool:
    if not b.on_host or Place.HOST not in [each.place for each in (rows, table, *indices)]:
        return False
    load = _load(rows.layout, rows.place is Place.HOST, indices[0].layout, len(indices))
    return table.place is Place.HOST or load > b.context.limits.buffer_bytes


def gather(
    subcall: Subcalls,
    rows: Operand,
    table: Operand,
    *indices: Operand,
    move: RouteFunction,
    how: Indexing,
    keeps: bool,
) -> None:
    table, *apart = (copies.apart_from(subcall, rows, each) for each in (table, *indices))
    for part, source, chosen in _parts(subcall, (rows, table, apart), how):
        if isinstance(source, np.ndarray):
            subcall(copies.copy, (), part, np.asarray(source[_host_key(source, chosen, how)[0]]))
        else:
            subcall(move, (how, keeps), part, source, *chosen)


def scatter(
    subcall: Subcalls,
    table: Operand,
    rows: Operand,
    scale: int,
    bias: int,
    *indices: Operand,
    move: RouteFunction,
    how: Indexing,
    effects: Effects,
) -> None:
    rows, *apart = (copies.apart_from(subcall, table, each) for each in (rows, *indices))
    for part, target, chosen in _parts(subcall, (rows, table, apart), how):
        if not isinstance(target, np.ndarray):
            subcall(move, (how, effects), target, part, scale, bias, *chosen)
            continue
        converted = np.empty(layout_of(part).shape, layout_of(target).dtype)
        subcall(copies.copy_with_factors, (effects,), converted, part, scale, bias)
        key, valid = _host_key(target, chosen, how)
        target[key] = converted[valid]


def _parts(subcall: Subcalls, whole: Part, how: Indexing) -> Iterator[Part]:
    """Halves the rows' slowest axis, so that parts come in the order of the indices."""
    rows, table, indices = whole
    layout, common = layout_of(rows), layout_of(indices[0])
    travels = isinstance(rows, np.ndarray) or isinstance(table, np.ndarray)
    load = _load(layout, travels, common, len(indices))
    # Half a buffer, as one part is staged while others are still in flight.
    if load <= subcall.context.limits.buffer_bytes // 2 or max(layout.shape, default=1) <= 1:
        yield whole
        return
    axis = next(i for i, extent in enumerate(layout.shape) if extent > 1)
    if axis >= len(common.shape):
        table_axes = [len(indices) + len(how.counted) + axis - len(common.shape)]
    else:
        table_axes = [
            len(indices) + n for n, followed in enumerate(how.counted) if followed == axis
        ]
    middle = halves(layout.shape[axis])[0]
    for half in (slice(middle), slice(middle, None)):
        key, part = along(axis, half), table
        for each in table_axes:
            part = sliced(table, along(each, half)) if layout_of(table).shape[each] > 1 else table
        chosen = [sliced(each, key) for each in indices] if axis < len(common.shape) else indices
        yield from _parts(subcall, (sliced(rows, key), part, chosen), how)


def _host_key(table: np.ndarray, indices: Sequence[Any], how: Indexing) -> tuple[tuple, Any]:
    """NumPy's index for these rows of a table, and the index of the rows that are not dropped."""
    key: list[np.ndarray] = []
    valid: Any = True
    for each, extent in zip(indices, table.shape):
        if how.bounds is Bounds.DROP:
            valid = valid & (each >= 0) & (each < extent)
        elif how.bounds is not Bounds.RAISE:
            wide = each.astype(np.uint64 if each.dtype.kind == "u" else np.int64)
            each = wide % extent if how.bounds is Bounds.WRAP else wide.clip(0, extent - 1)
        key.append(np.array(each, np.intp, order="C"))
    for extent, axis in zip(table.shape[len(key) :], how.counted):
        counter = np.arange(extent).reshape(-1, *[1] * (key[0].ndim - 1 - axis))
        key.append(np.broadcast_to(counter, key[0].shape))
    if how.bounds is Bounds.DROP:
        return tuple(each[valid] for each in key), valid
    return tuple(key), ...
