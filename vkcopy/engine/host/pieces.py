"""Cuts an operation with host operands into pieces, in an order that is safe where they overlap."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod

import numpy as np

from vkcopy.core.layout import Layout, Shape
from vkcopy.engine.calls import Subcalls
from vkcopy.engine.host.overlap import may_overlap, shift_between
from vkcopy.engine.operands import Operand, layout_of, sliced
from vkcopy.planner.axes import halves

Key = tuple[slice, ...]


def cut(
    subcall: Subcalls, operands: Sequence[Operand], rank: int | None, piece_bytes: int
) -> Iterator[tuple[list[Operand], float]]:
    """Matching parts of the destination and the sources, and their share of the job."""
    operands, direction = _safe_from_overlap(subcall, operands)
    size = prod(layout_of(operands[0]).shape[:rank])
    for key in keys(operands, rank, piece_bytes, direction):
        yield parts_at(operands, key), prod([part.stop - part.start for part in key]) / size


def keys(
    operands: Sequence[Operand], rank: int | None, piece_bytes: int, direction: int = 0
) -> Iterator[Key]:
    whole = [slice(0, extent) for extent in layout_of(operands[0]).shape[:rank]]
    hosts = tuple([layout_of(each) for each in operands if isinstance(each, np.ndarray)])
    return _keys(whole, hosts, piece_bytes, direction)


def parts_at(operands: Sequence[Operand], key: Key) -> list[Operand]:
    return [sliced(each, key) for each in operands]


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


def _safe_from_overlap(subcall: Subcalls, operands: Sequence[Operand]) -> tuple[list[Operand], int]:
    """Operands for which no piece overwrites what a later one reads.

    A host source that is the destination shifted needs no copy if the pieces go
    in the direction that is returned: +1 for rising addresses, -1 for falling, 0 for any.
    """
    dst, *sources = operands
    direction = 0
    for position, src in enumerate(sources):
        if not may_overlap(dst, src):
            continue
        on_host = isinstance(dst, np.ndarray) and isinstance(src, np.ndarray)
        shift = shift_between(np.asarray(dst), np.asarray(src)) if on_host else None
        if shift is not None and shift * direction >= 0:
            direction = direction or shift
        else:
            from vkcopy.engine.copies import apart_from  # whose own copies stream through here

            sources[position] = apart_from(subcall, dst, src)
    return [dst, *sources], direction
