"""Routes for gather and scatter.

Both move `rows` to or from a `table`. Here the table has its indexed axes first, and the rows
have the indices' axes first, whatever order the user sees. Several index arrays become one array
of keys, so one kernel does the moving. Only a gather takes a pair of them as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

from vkcopy.core import dtypes
from vkcopy.core import layout as layouts
from vkcopy.core.abi.common import SECTOR_BYTES, Bounds
from vkcopy.core.abi.indices import COMBINED_ARRAYS
from vkcopy.core.abi.remap import Beyond
from vkcopy.core.layout import Shape, dense, make_layout
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.delegation import delegate
from vkcopy.engine.host import rows as host_rows
from vkcopy.engine.indexing import Indexing, index_shape
from vkcopy.engine.keys import check_only, combine, find_winners, status_for
from vkcopy.engine.refs import Place, Ref
from vkcopy.planner import indices as plans
from vkcopy.planner import remap
from vkcopy.planner.conversion import Effects
from vkcopy.planner.indices import IndexedAxis

MAX_KEYS = 1 << 30  # of one scatter, whose duplicates are told apart by 32-bit positions


def gather(b: Builder, out: Ref | None, table: Ref, *rest: Any) -> None:
    """Takes the index arrays, and then an `Indexing`."""
    *indices, how = rest
    arranged, indices, shape, order = _arranged(table, indices, how)
    dtype = table.layout.dtype
    if out is None:
        dst = b.result(dense(layouts.as_shape(shape, dtype.itemsize), dtype))
    else:
        dst = out
        if dst.shape != shape:
            raise ValueError(f"out has shape {dst.shape}, but the result has shape {shape}")
        dtypes.check_cast(dst.layout.dtype, dtype, "same_kind")
    may_skip = out is not None and not how.checked
    if not may_skip and _picks_columns(b, dst, table, indices, how):
        _pick_columns(b, dst, table, indices[0], how)
        return
    rows = dst.transposed(order)
    if host_rows.must_be_cut(b, rows, arranged, indices):
        in_parts = partial(host_rows.gather, move=_gather_part, how=how, keeps=may_skip)
        delegate(b, "gather a part at a time", in_parts, rows, arranged, *indices)
    else:
        _gather_part(b, rows, arranged, *indices, how, may_skip)


def _gather_part(b: Builder, rows: Ref, table: Ref, *rest: Any) -> None:
    *indices, how, keeps = rest
    direct = copies.writable(b, rows, keeps)
    table = copies.readable(b, table, direct)
    if table.place is Place.STAGING and direct.layout.nbytes > table.layout.nbytes:
        table = copies.snapshot(b, table)
    indices = [copies.readable(b, each, direct) for each in indices]
    axes = _indexed_axes(table, len(indices))
    if not rows.layout.size:
        check_only(b, direct, indices, axes, how)
        return
    along, keys, bounds = axes[0], indices, how.bounds
    if len(indices) > 2 or indices[0].layout.dtype != indices[-1].layout.dtype:
        (along, combined), bounds = combine(b, indices, axes, how), Bounds.DROP
        keys = [combined]
    walked, keys = _walked(b, table, len(indices), keys, rows.shape, how.counted)
    layouts = direct.layout, walked, keys[0].layout
    more = (keys[1].layout, axes[1]) if keys[1:] else None
    plan = plans.plan_indexed(
        b.tuning, *layouts, along, bounds, direct.phase, zeroes_skipped=not keeps, more=more
    )
    b.run(plan, direct, table, *keys, *[b.zero_word()] * (not more), *status_for(b, how, bounds))
    copies.write_back(b, rows, direct)


def scatter(b: Builder, table: Ref, values: Ref, scale: Ref, bias: Ref, *rest: Any) -> None:
    """Takes the index arrays, and then an `Indexing` and `Effects`. The factors are words."""
    *indices, how, effects = rest
    arranged, indices, shape, order = _arranged(table, indices, how)
    dtypes.check_cast(table.layout.dtype, values.layout.dtype, "unsafe", effects.scaled_in)
    try:
        rows = values.broadcast(shape).transposed(order)
    except ValueError:
        raise ValueError(
            f"shape mismatch: value array of shape {values.shape} could not be broadcast to "
            f"indexing result of shape {shape}"
        ) from None
    b.keep_destination()
    if host_rows.must_be_cut(b, rows, arranged, indices) or indices[0].layout.size > MAX_KEYS:
        in_parts = partial(host_rows.scatter, move=_scatter_part, how=how, effects=effects)
        delegate(b, "scatter a part at a time", in_parts, arranged, rows, scale, bias, *indices)
    else:
        _scatter_part(b, arranged, rows, scale, bias, *indices, how, effects)


def _scatter_part(b: Builder, table: Ref, rows: Ref, scale: Ref, bias: Ref, *rest: Any) -> None:
    *indices, how, effects = rest
    direct = copies.writable(b, table, keep=True)
    rows, *indices = (copies.readable(b, each, direct) for each in (rows, *indices))
    axes, shape = _indexed_axes(direct, len(indices)), indices[0].shape
    if not rows.layout.size:
        check_only(b, direct, indices, axes, how)
        return
    along, keys, bounds = axes[0], indices[0], how.bounds
    counted = how.counted
    counts_apart = all(direct.shape[n] > 1 or shape[axis] == 1 for n, axis in enumerate(counted, 1))
    rivals = None
    if len(indices) == 1 and counts_apart and (keys.place is Place.DEVICE or keys.layout.size == 1):
        rivals = plans.few_rivals(b.tuning, keys.layout, counted, rows.layout.size)
    if not rivals:
        counters = [b.zero_word(plans.counter(shape, axis)) for axis in how.counted]
        for number, counter in enumerate(counters, len(indices)):
            extent = direct.shape[number]
            axes.append(IndexedAxis(extent, direct.layout.strides[number]))
            if extent == 1:  # the table is broadcast along this axis
                counter.layout = plans.counter(shape, -1)
        indices += counters
        if _scatter_by_gathering(b, direct, rows, indices, axes, how, effects, (scale, bias)):
            copies.write_back(b, table, direct)
            return
        along, keys = combine(b, indices, axes, how, drops_repeats=True)
        bounds, counted, rivals = Bounds.DROP, (), plans.NO_RIVALS
    walked, (keys,) = _walked(b, direct, len(axes), [keys], rows.shape, counted)
    layouts = walked, rows.layout, keys.layout
    plan = plans.plan_indexed(
        b.tuning,
        *layouts,
        along,
        bounds,
        direct.phase,
        scatters=True,
        effects=effects,
        rivals=rivals,
    )
    unused = b.zero_word()
    status = status_for(b, how, bounds) or [unused]
    b.run(plan, direct, rows, keys, unused, *status, scale, bias)
    copies.write_back(b, table, direct)


def _scatter_by_gathering(
    b: Builder,
    table: Ref,
    rows: Ref,
    indices: Sequence[Ref],
    axes: Sequence[IndexedAxis],
    how: Indexing,
    effects: Effects,
    factors: Sequence[Ref],
) -> bool:
    """Where it pays, each row of the table fetches the last row that names it. Says if it did."""
    along, count, dtype = plans.combined_axis(axes), indices[0].layout.size, table.layout.dtype
    row_shape, row_strides = table.shape[len(axes) :], table.layout.strides[len(axes) :]
    listed = layouts.reshaped(rows.layout, (count, *row_shape))
    pays = plans.suits_gathering(b.tuning, along, count, prod(row_shape) * dtype.itemsize)
    at_hand = rows.place is Place.DEVICE and len(indices) <= COMBINED_ARRAYS
    if not (listed and pays and at_hand):
        return False
    winners, shape = find_winners(b, indices, axes, how), (along.extent, *row_shape)
    dst = table.with_layout(make_layout(shape, (along.stride, *row_strides), dtype), along.start)
    walked, (winners,) = _walked(b, rows.with_layout(listed), 1, [winners], shape, ())
    sides, source = (dst.layout, walked, winners.layout), IndexedAxis(count, listed.strides[0])
    plan = plans.plan_indexed(b.tuning, *sides, source, Bounds.DROP, dst.phase, effects=effects)
    unused = b.zero_word()
    b.run(plan, dst, rows, winners, unused, unused, *factors)
    return True


def _arranged(
    table: Ref, indices: Sequence[Ref], how: Indexing
) -> tuple[Ref, list[Ref], Shape, Shape]:
    """The table and the indices as this file wants them, the shape of the rows as the user sees
    them, and the order of axes that arranges those."""
    table = table.transposed(how.order)
    common = index_shape([each.shape for each in indices], table.shape, how)
    others, at = table.shape[len(indices) + len(how.counted) :], how.position
    end = at + len(common)
    if len(others) + len(common) > layouts.MAX_RANK:
        raise IndexError(f"an array has at most {layouts.MAX_RANK} dimensions")
    if 0 not in common and how.bounds is not Bounds.DROP and 0 in table.shape[: len(indices)]:
        raise IndexError(f"cannot index axis {how.order[table.shape.index(0)]} with size 0")
    order = (*range(at, end), *range(at), *range(end, len(others) + len(common)))
    return (
        table,
        [each.broadcast(common) for each in indices],
        (*others[:at], *common, *others[at:]),
        order,
    )


def _indexed_axes(table: Ref, count: int) -> list[IndexedAxis]:
    axes = list(zip(table.shape, table.layout.strides))[:count]
    return [IndexedAxis(extent, stride if extent > 1 else 0) for extent, stride in axes]


def _walked(
    b: Builder, table: Ref, indexed: int, keys: Sequence[Ref], shape: Shape, counted: Shape
) -> tuple[layouts.Layout, list[Ref]]:
    """The table's layout and the keys, both in the rows' shape. Counters become plain strides."""
    rank, strides = len(keys[0].shape), table.layout.strides
    steps = [0] * rank
    for number, axis in enumerate(counted, indexed):
        steps[axis] = strides[number] if table.shape[number] > 1 else 0
    walked = make_layout(shape, (*steps, *strides[indexed + len(counted) :]), table.layout.dtype)
    still = (0,) * (len(shape) - rank)
    spread = [make_layout(shape, each.layout.strides + still, each.layout.dtype) for each in keys]
    return walked, [copies.resident(b, each.with_layout(to)) for each, to in zip(keys, spread)]


def _picks_columns(b: Builder, dst: Ref, table: Ref, indices: Sequence[Ref], how: Indexing) -> bool:
    """Whether many rows each give up the same short runs, which one pack gathers several of."""
    to, axis = dst.layout, how.order[0]
    if to.nbytes < b.tuning.small_copy_bytes or len(indices) > 1 or how.counted:
        return False
    if len(indices[0].shape) != 1 or how.position != axis or to.dtype != table.layout.dtype:
        return False
    narrow = to.strides[axis] < SECTOR_BYTES and to.size >= 8 * to.shape[axis]
    fits = remap.fits(b.tuning, to, table.layout)
    on_device = Place.HOST not in (dst.place, table.place, indices[0].place)
    return (
        narrow
        and fits
        and on_device
        and to.c_contiguous
        and dst.aligned
        and how.bounds is not Bounds.DROP
    )


def _pick_columns(b: Builder, dst: Ref, table: Ref, indices: Ref, how: Indexing) -> None:
    maps = [remap.AxisMap()] * len(dst.shape)
    maps[how.position] = remap.AxisMap(beyond=Beyond.LISTED)
    table = copies.readable(b, table, dst)
    indices = (
        copies.snapshot(b, indices)
        if indices.place is Place.STAGING
        else copies.readable(b, indices, dst)
    )
    plan = remap.plan_remap(b.tuning, dst.layout, table.layout, maps, indices.layout, how.bounds)
    b.run(plan, dst, table, indices, *status_for(b, how, how.bounds))
