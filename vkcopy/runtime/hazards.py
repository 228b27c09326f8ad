"""Decides where barriers go, from the address ranges that work has touched since the last one."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

Range = tuple[int, int]
EVERYTHING: Range = (0, 1 << 64)


class Hazards:
    """Each set of addresses is a sorted list of bounds, so an odd position lies inside a range.

    The latest work waits outside the sets, as the next most often depends on just that one.
    """

    def __init__(self) -> None:
        self._read: list[int] = []
        self._written: list[int] = []
        self._latest: tuple[Sequence[Range], Sequence[Range]] | None = None

    def admit(self, touched: Sequence[Range], writes: Sequence[Range]) -> bool:
        """Notes new work, and returns whether a barrier must come before it.

        `touched` is its writes, and then its reads.
        """
        latest, self._latest = self._latest, (touched, writes)
        if not latest:
            return False
        for low, high in latest[1]:
            for start, end in touched:
                if low < end and start < high:
                    if self._read or self._written:
                        self._read, self._written = [], []
                    return True
        read, written = self._read, self._written
        _add(read, latest[0][len(latest[1]) :])
        _add(written, latest[1])
        if _meets(written, touched) or _meets(read, writes):
            self._read, self._written = [], []
            return True
        return False


def _meets(bounds: list[int], ranges: Sequence[Range]) -> bool:
    for low, high in ranges:
        position = bisect_right(bounds, low)
        if position & 1 or (position < len(bounds) and bounds[position] < high):
            return True
    return False


def _add(bounds: list[int], ranges: Sequence[Range]) -> None:
    for low, high in ranges:
        first, last = bisect_left(bounds, low), bisect_right(bounds, high)
        bounds[first:last] = (low, high)[first & 1 : 2 - (last & 1)]
