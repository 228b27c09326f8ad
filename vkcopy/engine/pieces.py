"""Cuts an operation with host operands into pieces, in an order that is safe where they overlap."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod

import numpy as np

from vkcopy.core.layout import Layout, Shape
from vkcopy.engine.copies import snapshot
from vkcopy.engine.operands import Operand, broadcast, layout_of, sliced, with_layout
from vkcopy.engine.views import View
from vkcopy.planner.axes import halves


def cut(
    operands: Sequence[Operand], rank: int | None, piece_bytes: int
) -> Iterator[tuple[list[Operand], float]]:
    """Matching parts of the destination and the sources, and their share of the job."""
    operands, direction = _safe_from_overlap(operands)
    shape = layout_of(operands[0]).shape[:rank]
    hosts = tuple([layout_of(each) for each in operands if isinstance(each, np.ndarray)])
    for key in _keys([slice(0, extent) for extent in shape], hosts, piece_bytes, direction):
        share = prod([part.stop - part.start for part in key]) / prod(shape)
        yield [sliced(each, key) for each in operands], share


def _keys(
    key: list[slice], hosts: tuple[Layout, ...], piece_bytes: int, direction: int
) -> Iterator[tuple[slice, ...]]:
    extents = tuple([part.stop - part.start for part in key])
    axis = _axis_to_halve(extents, hosts, piece_bytes, direction)
    if axis is None:
        yield tuple(key)
        return
    middle = key[axis].start + halves(extents[axis])[0]
    parts = [slice(key[axis].start, middle), slice(middle, key[axis].stop)]
    for part in parts[::-1] if direction * hosts[0].strides[axis] < 0 else parts:
        yield from _keys([*key[:axis], part, *key[axis + 1 :]], hosts, piece_bytes, direction)


@lru_cache(maxsize=1024)
def _axis_to_halve(
    extents: Shape, hosts: tuple[Layout, ...], piece_bytes: int, direction: int
) -> int | None:
    """The one that leaves the host's runs longest, or keeps the order of addresses."""
    staged = 0
    for host in hosts:
        whole = [*extents, *host.shape[len(extents) :]]
        staged += host.itemsize * prod([n for n, stride in zip(whole, host.strides) if stride])
    if staged <= piece_bytes:
        return None
    steps = {
        axis: [abs(host.strides[axis]) for host in hosts if host.strides[axis]]
        for axis, extent in enumerate(extents)
        if extent > 1
    }
    runs = {axis: min(each) * extents[axis] for axis, each in steps.items() if each}
    return max(runs, key=lambda i: abs(hosts[0].strides[i]) if direction else runs[i], default=None)


def _safe_from_overlap(operands: Sequence[Operand]) -> tuple[list[Operand], int]:
    """Operands for which no piece overwrites what a later one reads.

    A host source that is the destination shifted needs no copy if the pieces go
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
