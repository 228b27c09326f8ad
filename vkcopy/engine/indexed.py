"""Gather and scatter along one axis."""

from collections.abc import Iterator

import numpy as np

from vkcopy.core.abi.indices import Bounds
from vkcopy.core.dtypes import UINT8
from vkcopy.core.layout import dense, make_layout
from vkcopy.engine import general
from vkcopy.engine.copies import contiguous_copy, copy_views, readable, snapshot
from vkcopy.engine.operands import (
    Operand,
    along,
    layout_of,
    refuse_while_recording,
    sliced,
)
from vkcopy.engine.pieces import apart_from
from vkcopy.engine.transfer import raise_faults
from vkcopy.engine.views import View, constant, run
from vkcopy.planner import indices as plans
from vkcopy.planner.plan import ALIGNMENT
from vkcopy.runtime.context import Context

WORD = np.dtype(np.uint32)


def check_bounds(indices: np.ndarray, extent: int, axis: int) -> None:
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not -extent <= index < extent:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def gather(device: Context, dst: Operand, src: Operand, indices: Operand, axis: int) -> None:
    """`indices` is 1-D, and `dst` has an element along `axis` for each."""
    if isinstance(src, np.ndarray):
        _upload_rows(device, dst, src, indices, axis)
    elif isinstance(dst, View) and dst.device is device and dst.aligned and not dst.overlaps(src):
        _move_rows(False, readable(src, dst), dst, indices, axis)
    else:
        keeps_skipped_rows = isinstance(indices, View)
        for part, chosen in _in_chunks(src, dst, indices, axis):
            result = View.allocate(device, layout_of(part).compact)
            if keeps_skipped_rows:
                general.copy(device, result, part)
            gather(device, result, src, chosen, axis)
            general.copy(part.device if isinstance(part, View) else device, part, result)


def scatter(dst: View, src: Operand, indices: Operand, axis: int) -> None:
    """`indices` is 1-D, and `src` has an element along `axis` for each."""
    if not dst.aligned:
        result = snapshot(dst)
        scatter(result, src, indices, axis)
        copy_views(dst, result)
        return
    for part, chosen in _in_chunks(dst, src, indices, axis):
        _move_rows(True, dst, readable(general.on_device(dst.device, part), dst), chosen, axis)


def _in_chunks(
    table: View, rows: Operand, indices: Operand, axis: int
) -> Iterator[tuple[Operand, Operand]]:
    """Rows on the host pass through the device a buffer at a time, in order."""
    layout, room = layout_of(rows), table.device.limits.buffer_bytes
    if isinstance(rows, View) or layout.unbroadcast.nbytes <= room:
        yield rows, indices
        return
    if isinstance(indices, np.ndarray):
        check_bounds(indices, table.layout.shape[axis], axis)
    indices = apart_from(rows, apart_from(table, indices))
    step = max(1, room * layout.shape[axis] // layout.nbytes)
    for start in range(0, layout.shape[axis], step):
        chosen = slice(start, start + step)
        yield sliced(rows, along(axis, chosen)), sliced(indices, (chosen,))


def _move_rows(scatters: bool, table: View, rows: View, indices: Operand, axis: int) -> None:
    device = table.device
    extent = table.layout.shape[axis]
    if isinstance(indices, np.ndarray):
        check_bounds(indices, extent, axis)
    elif not extent and indices.layout.size:
        raise IndexError(f"cannot index axis {axis} with size 0")
    indices = general.on_device(device, indices)
    written = table if scatters else rows
    if not indices.layout.c_contiguous or not indices.aligned or indices.overlaps(written):
        indices = contiguous_copy(indices)

    if not rows.layout.size:
        if indices.layout.size:  # nothing moves, but a bad index is still an error
            nothing = constant(device, bytes(1), make_layout((extent,), (0,), UINT8))
            _move_rows(
                False,
                nothing,
                View.allocate(device, dense(indices.layout.shape, UINT8)),
                indices,
                0,
            )
        return

    shape, strides = rows.layout.shape, table.layout.strides
    walked = table.with_layout(
        make_layout(shape, (*strides[:axis], 0, *strides[axis + 1 :]), table.layout.dtype)
    )
    if scatters:
        indices = _without_repeats(indices, extent)
    steps = tuple(indices.layout.itemsize * (i == axis) for i in range(len(shape)))
    dst, src = (walked, rows) if scatters else (rows, walked)
    layouts = dst.layout, src.layout, make_layout(shape, steps, indices.layout.dtype)
    options = scatters, Bounds.DROP if scatters else Bounds.RAISE, False, dst.address % ALIGNMENT
    launches = device.program(
        plans.plan_indexed, *layouts, plans.IndexedAxis(extent, strides[axis]), *options
    )
    device.stream.barrier()
    run(launches, dst, src, indices, device.status_address)
    device.stream.barrier()


def _without_repeats(indices: View, extent: int) -> View:
    device, shape = indices.device, (plans.slot_count(indices.layout.size, extent),)
    keys = View.allocate(device, dense(indices.layout.shape, np.dtype(np.int64)))
    arguments = (
        keys.layout,
        (indices.layout,),
        (plans.IndexedAxis(extent, 1),),
        0,
        Bounds.RAISE,
        False,
    )
    run(device.program(plans.plan_combine, *arguments), keys, indices, 0, 0, device.status_address)
    slots = View.allocate(device, dense(shape, WORD))
    copy_views(slots, constant(device, bytes(4), make_layout(shape, (0,), WORD)))
    run(device.program(plans.plan_duplicates, keys.layout, extent), keys, slots)
    return keys


def _upload_rows(
    device: Context, dst: Operand, src: np.ndarray, indices: Operand, axis: int
) -> None:
    """Only the chosen rows of a host array travel, so it may be far larger than the device."""
    refuse_while_recording("a host array")
    chosen = np.empty(layout_of(indices).shape, layout_of(indices).dtype)
    if isinstance(indices, View):
        general.copy(indices.device, chosen, indices)
        raise_faults(indices.device, chosen)
    else:
        chosen[:] = indices
    check_bounds(chosen, src.shape[axis], axis)
    src = np.asarray(apart_from(dst, src))
    row_bytes = src.nbytes // max(src.shape[axis], 1)
    step = max(1, device.limits.buffer_bytes // max(row_bytes, 1))
    for start in range(0, chosen.size, step):
        # A row that fills the buffer alone is streamed from where it lies.
        part = slice(start, start + step) if step > 1 else start
        rows = sliced(src, along(axis, chosen[part] if step > 1 else int(chosen[part])))
        general.copy(device, sliced(dst, along(axis, part)), rows)
