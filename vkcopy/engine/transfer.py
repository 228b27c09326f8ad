"""Streams an operation with host operands through the device, in pieces of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod

import numpy as np

from vkcopy.engine import workers
from vkcopy.engine.copies import snapshot
from vkcopy.engine.operands import (
    Operand,
    broadcast,
    layout_of,
    refuse_while_recording,
    sliced,
    with_layout,
)
from vkcopy.engine.staging import Staged, mapped_array, move, pinned_view
from vkcopy.engine.views import View
from vkcopy.layout import Layout
from vkcopy.planner.axes import halves
from vkcopy.runtime.context import Context

MIN_PIECE_BYTES = 1 << 20  # a smaller piece costs more to hand over than to copy

Key = tuple[slice, ...]


def stream(
    device: Context,
    operation: Callable[..., None],
    dst: Operand,
    sources: Sequence[Operand],
    *,
    rank: int | None = None,
    progress: bool = False,
) -> None:
    """Calls `operation(dst, *sources)` with views of matching pieces.

    The operands share their first `rank` axes, by default all. Later axes are never cut.
    """
    operands = [dst, *sources]
    if all(isinstance(each, View) for each in operands):
        operation(*operands)
        return
    refuse_while_recording("a host array")
    if not layout_of(dst).size:
        device.stream.check_usable()
        return
    operands = _without_staging(device, operands)
    on_host = isinstance(dst, np.ndarray)
    pinned = [old for old, new in zip([dst, *sources], operands) if new is not old]

    def run_piece(*parts: Operand) -> None:
        staged = {i: Staged(device, x) for i, x in enumerate(parts) if isinstance(x, np.ndarray)}
        views = list(parts)
        try:
            for position, each in staged.items():
                views[position] = each.view
                if position:
                    each.fill()
                    if each.nbytes < each.view.layout.nbytes:
                        views[position] = snapshot(each.view)  # repeats must not cross the bus
            operation(*views)
        finally:
            held = [each.view.block for each in staged.values()] + pinned
            device.stream.hold(held, sum(each.nbytes for each in staged.values()))
        if 0 in staged:
            device.stream.wait()
            staged[0].drain()

    if any(isinstance(each, np.ndarray) for each in operands):
        _in_pieces(device, run_piece, operands, rank, progress)
    else:
        run_piece(*operands)
    if on_host:
        device.wait()
    elif pinned:
        device.stream.wait()


def move_directly(device: Context, dst: Operand, src: Operand, progress: bool) -> bool:
    """Copies with the CPU alone if that is one linear pass through unified memory."""
    to, of = layout_of(dst), layout_of(src)
    if not device.limits.unified_memory or isinstance(dst, View) == isinstance(src, View):
        return False
    if to.dtype != of.dtype or not to.size or not to.compact.same_steps(of.compact):
        return False
    refuse_while_recording("a host array")
    device.stream.wait()
    arrays = [mapped_array(each) if isinstance(each, View) else each for each in (dst, src)]
    _in_pieces(device, move, arrays, None, progress)
    if isinstance(dst, np.ndarray):
        device.wait()
    return True


def _without_staging(device: Context, operands: Sequence[Operand]) -> list[Operand]:
    """Pinned arrays become views. Beside a byte-swapped one, that could hide an overlap."""
    if not all(isinstance(each, View) or each.dtype.isnative for each in operands):
        return list(operands)
    return [
        each if isinstance(each, View) else pinned_view(device, each) or each for each in operands
    ]


def _in_pieces(
    device: Context,
    task: Callable[..., None],
    operands: Sequence[Operand],
    rank: int | None,
    progress: bool,
) -> None:
    shape = layout_of(operands[0]).shape[:rank]
    hosts = [layout_of(each) for each in operands if isinstance(each, np.ndarray)]
    total = sum(each.unbroadcast.nbytes for each in hosts)
    piece_bytes = min(max(total // workers.COUNT, MIN_PIECE_BYTES), device.limits.piece_bytes)
    with _progress_bar(progress, total) as advance:
        if total <= piece_bytes:
            task(*operands)
            advance(total)
            return
        operands, direction = _safe_from_overlap(operands)

        def run_key(key: Key) -> None:
            task(*[sliced(each, key) for each in operands])
            advance(total * prod(part.stop - part.start for part in key) / prod(shape))

        keys = _piece_keys([slice(0, extent) for extent in shape], hosts, piece_bytes, direction)
        workers.run_all(run_key, keys, 1 if direction else -(-total // piece_bytes))


def _piece_keys(
    key: list[slice], hosts: Sequence[Layout], piece_bytes: int, direction: int
) -> Iterator[Key]:
    """Halves the box where that leaves the host's runs longest, in the order of its addresses."""
    extents = [part.stop - part.start for part in key]
    staged = sum(
        host.itemsize
        * prod(n for n, s in zip([*extents, *host.shape[len(key) :]], host.strides) if s)
        for host in hosts
    )
    runs = [
        extent * min((abs(host.strides[i]) for host in hosts if host.strides[i]), default=0)
        for i, extent in enumerate(extents)
    ]
    cuttable = [i for i, extent in enumerate(extents) if extent > 1 and runs[i]]
    if staged <= piece_bytes or not cuttable:
        yield tuple(key)
        return
    slowest = max(cuttable, key=lambda i: abs(hosts[0].strides[i]))
    axis = slowest if direction else max(cuttable, key=runs.__getitem__)
    middle = key[axis].start + halves(extents[axis])[0]
    parts = [slice(key[axis].start, middle), slice(middle, key[axis].stop)]
    for part in parts[::-1] if direction * hosts[0].strides[axis] < 0 else parts:
        yield from _piece_keys([*key[:axis], part, *key[axis + 1 :]], hosts, piece_bytes, direction)


def _safe_from_overlap(operands: Sequence[Operand]) -> tuple[list[Operand], int]:
    """Operands for which no piece overwrites what a later one reads.

    A host source that is the destination shifted needs no copy if the pieces go one at a time,
    in the direction that is returned: +1 for rising addresses, -1 for falling, 0 for any.
    """
    dst, *sources = operands
    direction = 0
    for position, src in enumerate(sources):
        shift = _shift(dst, src)
        if shift is not None and shift * direction >= 0:
            direction = direction or shift
        else:
            sources[position] = apart_from(dst, src)
    return [dst, *sources], direction


def _shift(dst: Operand, src: Operand) -> int | None:
    if isinstance(dst, View) or isinstance(src, View) or not np.may_share_memory(dst, src):
        return None
    to, of = layout_of(dst), layout_of(src)
    shifted = to.itemsize == of.itemsize and to.same_steps(of) and to.nested
    return int(np.sign(src.ctypes.data - dst.ctypes.data)) if shifted else None


def apart_from(dst: Operand, src: Operand) -> Operand:
    """`src`, or a copy of it if writing `dst` could change it."""
    if isinstance(dst, View) and isinstance(src, View):
        return snapshot(src) if dst.device is src.device and dst.overlaps(src) else src
    if isinstance(dst, View) or isinstance(src, View) or not np.may_share_memory(dst, src):
        return src
    distinct = with_layout(src, layout_of(src).unbroadcast)
    return broadcast(np.array(distinct, order="K"), src.shape)


@contextmanager
def _progress_bar(wanted: bool, total: int) -> Iterator[Callable[[float], object]]:
    if not wanted:
        yield bool
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=total, desc="vkcopy", unit="B", unit_scale=True) as bar:
        yield lambda done: bar.update(min(done, total - bar.n))
