"""The free ranges of some slabs: best fit first, and merged with their neighbours."""

from bisect import bisect_left

from vkcopy.runtime.storage import Block, Slab


class Gaps:
    def __init__(self) -> None:
        self._by_size: list[tuple[int, int, Slab]] = []  # size, address
        self._by_address: list[tuple[int, int, Slab]] = []  # address, size

    def take(self, size: int, largest: float, whole: bool) -> Block | None:
        """The start of the least gap from `size` to `largest`, or with `whole` all of it."""
        position = bisect_left(self._by_size, (size,))
        if position == len(self._by_size) or self._by_size[position][0] > largest:
            return None
        length, address, slab = self._by_size[position]
        self._remove(address, length)
        if length > size and not whole:
            self._insert(address + size, length - size, slab)
        return Block(slab, address, length if whole else size)

    def give(self, address: int, size: int, slab: Slab) -> None:
        position = bisect_left(self._by_address, (address,))
        for start, length, owner in self._by_address[max(position - 1, 0) : position + 1]:
            if owner is slab and (start + length == address or start == address + size):
                self._remove(start, length)
                address, size = min(address, start), size + length
        self._insert(address, size, slab)

    def empty_slabs(self) -> list[Slab]:
        return [slab for size, _, slab in self._by_size if size == slab.size]

    def forget(self, empty: Slab) -> None:
        self._remove(empty.address, empty.size)

    # Each of these changes both lists with no call in between, so Ctrl-C cannot part them.

    def _insert(self, address: int, size: int, slab: Slab) -> None:
        i, j = self._positions(address, size)
        self._by_size[i:i] = [(size, address, slab)]
        self._by_address[j:j] = [(address, size, slab)]

    def _remove(self, address: int, size: int) -> None:
        i, j = self._positions(address, size)
        del self._by_size[i], self._by_address[j]

    def _positions(self, address: int, size: int) -> tuple[int, int]:
        return bisect_left(self._by_size, (size, address)), bisect_left(
            self._by_address, (address,)
        )
