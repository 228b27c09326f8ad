"""Runs an operation with host operands: on pinned memory, through staging, or by the CPU alone."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from vkcopy.engine import pieces, pipeline
from vkcopy.engine.operands import Operand, layout_of, refuse_while_recording
from vkcopy.engine.pipeline import Operation, Piece, StagedPiece
from vkcopy.engine.staging import mapped_array, seen_by
from vkcopy.engine.views import View
from vkcopy.errors import DeviceError
from vkcopy.runtime.context import Context


def stream(
    device: Context,
    operation: Operation,
    dst: Operand,
    sources: Sequence[Operand],
    *,
    rank: int | None = None,
    progress: bool = False,
    one_pass: bool = False,
) -> None:
    """Calls `operation(dst, *sources)` with views of matching pieces.

    The operands share their first `rank` axes, by default all. Later axes are never cut.
    `one_pass` promises that the operation needs no temporary for views that are aligned and apart.
    """
    operands = [dst, *sources]
    hosts, total, native = [], 0, True
    for each in operands:
        if isinstance(each, np.ndarray):
            hosts.append(each)
            total += layout_of(each).unbroadcast.nbytes
            native = native and each.dtype.isnative
    if not hosts:
        operation(*operands)
        return
    refuse_while_recording("a host array")
    if not hosts[0].size:
        device.stream.check_usable()
        return
    # A pinned array needs no staging. Beside a byte-swapped one, its view could hide an overlap.
    seen = seen_by(device, operands) if native else operands
    pinned = [old for old, new in zip(operands, seen) if new is not old]
    try:
        if len(pinned) < len(hosts) or progress or _overlap(hosts):
            new_piece = partial(StagedPiece, device, operation, bool(pinned))
            piece_bytes = _staged_piece_bytes(device, operands, total, one_pass)
            pipeline.run(new_piece, operands, total, piece_bytes, rank, progress)
        elif total <= (piece_bytes := _pinned_piece_bytes(device, seen, one_pass)):
            operation(*seen)
        else:
            for parts, _ in pieces.cut(operands, rank, piece_bytes):
                operation(*seen_by(device, parts))
                device.stream.flush()
        if seen[0] is not dst:
            _wait_for_results(device)
        elif pinned:
            device.stream.wait()
    except BaseException:
        # After Ctrl-C too, the GPU is done with the caller's memory and with the staging.
        device.stream.hold(pinned, 0)
        with suppress(DeviceError):
            device.stream.wait()
        raise


def raise_faults(device: Context, dst: Operand) -> None:
    """Ends an operation. One that wrote host memory has waited, so it reports faults."""
    if isinstance(dst, np.ndarray):
        device.wait()


def move_directly(device: Context, dst: Operand, src: Operand, progress: bool) -> bool:
    """Copies with the CPU alone if that is one linear pass through unified memory."""
    if not device.limits.unified_memory or isinstance(dst, View) == isinstance(src, View):
        return False
    to, of = layout_of(dst), layout_of(src)
    if to.dtype != of.dtype or not to.size or not to.compact.same_steps(of.compact):
        return False
    refuse_while_recording("a host array")
    if isinstance(src, View):
        _wait_for_results(device)
    else:
        device.stream.wait()
    arrays = [mapped_array(each) if isinstance(each, View) else each for each in (dst, src)]
    pipeline.run(Piece, arrays, 2 * to.nbytes, device.limits.piece_bytes, None, progress)
    return True


def _staged_piece_bytes(
    device: Context, operands: Sequence[Operand], total: int, one_pass: bool
) -> int:
    (dst, *sources), usual = operands, device.limits.piece_bytes
    if not usual < total <= 4 * usual:
        return usual
    if isinstance(dst, View):
        # An upload does not wait for the GPU, so in a short one more pieces only cost more.
        return 2 * usual if one_pass and dst.aligned else usual
    # A download's threads idle until its first piece lands, so it has at least four.
    return -(-total // 4) if all([isinstance(each, View) for each in sources]) else usual


def _pinned_piece_bytes(device: Context, views: Sequence[Any], one_pass: bool) -> int:
    """With nothing to stage, pieces need no waits. They only bound temporaries and submits."""
    if one_pass and all([each.aligned for each in views]):
        return device.limits.bus_bytes
    return device.limits.piece_bytes


def _overlap(hosts: Sequence[np.ndarray]) -> bool:
    return len(hosts) > 1 and any(np.may_share_memory(hosts[0], each) for each in hosts[1:])


def _wait_for_results(device: Context) -> None:
    check_receipt = device.request_receipt()
    device.stream.wait()
    check_receipt()
