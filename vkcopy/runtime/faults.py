"""Errors that only the GPU sees, and the arrays that they ruin.

An operation that can fail gets a status word of its own. Nobody knows what is in it until the
work has run, and by then later work may have copied the result. So when a submit has finished,
`settle` goes over its work in order: a set word marks the range that was written, and work that
read a marked range marks what it wrote. While nothing is wrong, that costs almost nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from vkcopy.core.abi.common import Fault as Code
from vkcopy.runtime.hazards import Range
from vkcopy.runtime.storage import LOCK, Lease, Storage

if TYPE_CHECKING:
    from vkcopy.runtime.commands import Work

ERRORS: dict[int, tuple[type[Exception], str]] = {
    Code.BAD_INDEX: (IndexError, "an index on the device was out of bounds; its row was skipped"),
    Code.NOT_FINITE: (
        ValueError,
        "quantize met a NaN, an infinity or a block whose scale is past float16",
    ),
    Code.BAD_IMPORTANCE: (ValueError, "quantize met a negative, infinite or NaN importance"),
}

_serials = count()


class Fault:
    def __init__(self, code: int, thread: int) -> None:
        self.code = code
        self.thread = thread
        self.serial = next(_serials)
        self.forgiven = False  # a wait has raised it, so its marks count no longer

    def error(self) -> Exception:
        kind, message = ERRORS[self.code]
        return kind(message)


Marks = dict[Fault, Range]  # the addresses that each fault has reached in one storage
Place = tuple[Lease, Range]


class Status:
    """The word in which one operation reports, and the thread that answers for it."""

    __slots__ = ("address", "storage", "thread", "word")

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.address = storage.address
        self.thread = 0
        self.word = storage.mapped().data
        self.word[0] = 0


class Faults:
    def __init__(self) -> None:
        self.unreported: dict[Fault, None] = {}  # oldest first; only these still spread
        self.spare_statuses: list[Status] = []  # the queue returns those that it has settled

    def settle(self, works: Iterable[Work], thread: int = 0) -> None:
        """Takes in work that has run. A graph's answers to `thread`, which replayed it."""
        for _, _, writes, touched, leases, status, _ in works:
            if status and status.word[0]:
                with LOCK:
                    if code := status.word[0]:  # unless another thread has just taken it
                        self._add(code, thread or status.thread, leases[0], writes[0])
                        status.word[0] = 0
            if self.unreported:
                first_read = len(writes)
                with LOCK:
                    self._spread(
                        leases[:first_read], writes, leases[first_read:], touched[first_read:]
                    )

    def raise_marked(self, places: Iterable[Place]) -> None:
        """For a download: raises the oldest fault on these ranges, and unmarks all of its kind."""
        marked = [(lease.marks, span) for lease, span in places if lease.marks]
        if not marked:
            return
        with LOCK:
            found = [
                (fault, marks)
                for marks, span in marked
                for fault, reach in list(marks.items())
                if _meet(reach, span) and not fault.forgiven
            ]
            oldest = min((fault for fault, _ in found), key=lambda each: each.serial, default=None)
            for fault, marks in found:
                if oldest and fault.code == oldest.code:
                    marks.pop(fault, None)
                    self.unreported.pop(fault, None)
        if oldest:
            raise oldest.error()

    @staticmethod
    def is_marked(lease: Lease) -> bool:
        return any(not fault.forgiven for fault in list(lease.marks or ()))

    def raise_oldest(self, thread: int | None) -> None:
        """For a wait: raises the oldest unreported fault of one thread, or with None of any."""
        for fault in list(self.unreported):
            if thread in (None, fault.thread):
                fault.forgiven = True
                self.unreported.pop(fault, None)
                raise fault.error()

    def _add(self, code: int, thread: int, lease: Lease, span: Range) -> None:
        """One fault stands for all that are alike in one storage, however long a loop goes on."""
        alike = (
            each
            for each in lease.marks or ()
            if (each.code, each.thread) == (code, thread) and each in self.unreported
        )
        if not (fault := next(alike, None)):
            fault = Fault(code, thread)
            self.unreported[fault] = None
        _mark(lease, fault, span)

    def _spread(
        self,
        written: Sequence[Lease],
        writes: Sequence[Range],
        read: Sequence[Lease],
        reads: Sequence[Range],
    ) -> None:
        for source in read:
            for fault, reach in list((source.marks or {}).items()):
                if fault in self.unreported and any(_meet(reach, span) for span in reads):
                    for lease, span in zip(written, writes):
                        _mark(lease, fault, span)


def _mark(lease: Lease, fault: Fault, span: Range) -> None:
    marks = lease.marks = {f: r for f, r in (lease.marks or {}).items() if not f.forgiven}
    low, high = marks.get(fault, span)
    marks[fault] = min(low, span[0]), max(high, span[1])


def _meet(first: Range, second: Range) -> bool:
    """An empty range counts as its first byte, so that an empty result can carry a fault."""
    return first[0] < max(second[1], second[0] + 1) and second[0] < max(first[1], first[0] + 1)
