"""Chooses among the memory types that a device reports. Pure, so that any report can be tested."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# VkMemoryPropertyFlagBits. Any higher bit marks memory for a special purpose.
LOCAL, VISIBLE, COHERENT, CACHED = 1, 2, 4, 8
_ORDINARY = LOCAL | VISIBLE | COHERENT | CACHED


class MemoryType(NamedTuple):
    flags: int
    heap: int
    heap_bytes: int


class MemoryChoice(NamedTuple):
    """For each use, the numbers of the types that serve it, best first."""

    arrays: tuple[int, ...]
    transfers: tuple[int, ...]  # staging and pinned arrays
    signals: tuple[int, ...]  # status words, which the host reads with no flush
    transfers_are_coherent: bool
    unified: bool  # the host reads and writes arrays at full speed
    array_bytes: int  # in the heaps of `arrays`
    largest_heap_bytes: int
    types: tuple[MemoryType, ...]  # all of them


def choose_memory(types: Sequence[MemoryType], shares_host_memory: bool) -> MemoryChoice:
    def having(flags: int, preference: Callable[[MemoryType], tuple]) -> tuple[int, ...]:
        ordinary = [n for n, each in enumerate(types) if not each.flags & ~_ORDINARY]
        found = [n for n in ordinary if types[n].flags & flags == flags]
        return tuple(sorted(found, key=lambda n: preference(types[n])))

    def for_the_host(each: MemoryType) -> tuple:
        # A card's own memory is on the far side of the bus, and little of it can be mapped.
        far = bool(each.flags & LOCAL) != shares_host_memory
        return not each.flags & CACHED, far, -each.heap_bytes

    def for_the_device(each: MemoryType) -> tuple:
        # The first local heap may be a small window for the host.
        return -each.heap_bytes, each.flags & VISIBLE

    coherent = having(VISIBLE | COHERENT, for_the_host)  # Vulkan promises one
    ideal = having(VISIBLE | COHERENT | CACHED, for_the_host)
    # The host reads uncached memory many times slower than it flushes cached memory.
    transfers = ideal or having(VISIBLE | CACHED, for_the_host) or coherent
    unified = shares_host_memory and bool(ideal)
    arrays = ideal if unified else having(LOCAL, for_the_device) or having(0, for_the_device)
    heaps = {types[n].heap: types[n].heap_bytes for n in arrays}.values()
    is_coherent = bool(types[transfers[0]].flags & COHERENT)
    return MemoryChoice(
        arrays, transfers, coherent, is_coherent, unified, sum(heaps), max(heaps), tuple(types)
    )
