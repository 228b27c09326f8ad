"""Queued work, and its encoding into lists of dispatches with barriers between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vkcopy.runtime.faults import Status
from vkcopy.runtime.hazards import Hazards, Range
from vkcopy.runtime.storage import Lease

if TYPE_CHECKING:
    from vkcopy.runtime import kp

MAX_DISPATCHES = 4096  # in one submit


class Launch:
    """A planned dispatch, ready for one device but for its addresses. `table` is its memory."""

    __slots__ = ("algorithm", "grid", "table", "traffic")

    def __init__(
        self, algorithm: kp.Algorithm, grid: tuple[int, ...], traffic: int, table: Any = None
    ) -> None:
        self.algorithm = algorithm
        self.grid = grid
        self.traffic = traffic
        self.table = table


class Batch:
    """Work that was encoded once and can run many times. It fits one submit."""

    def __init__(self, works: Sequence[Work], dispatches: kp.DispatchList, traffic: int) -> None:
        self.works = works
        self.dispatches = dispatches
        self.traffic = traffic
        self.can_fail = any(work[5] for work in works)


# One dispatch, as a plain tuple because every call makes one:
#   a launch, and its push constants; or a batch, and the thread that replays it
#   the ranges that its operation writes; and all that it touches, which start with those
#   the leases of the touched ranges
#   its operation's status word, if that can fail and this is its last dispatch
#   what must stay alive until it has run
# The dispatches of one operation need no order, and show it by sharing their list of writes.
Work = tuple[
    Launch | Batch, Any, Sequence[Range], Sequence[Range], Sequence[Lease], Status | None, Any
]


def encode(
    works: Sequence[Work], max_traffic: int, new_list: type[kp.DispatchList]
) -> tuple[int, list[kp.DispatchList], int]:
    """Encodes as many of the works as fit one submit: how many, their lists, and their traffic."""
    lists, dispatches, hazards = [], [], Hazards()
    count = traffic = 0
    admitted = None
    for launch, push, writes, touched, _, _, _ in works:
        if (total := traffic + launch.traffic) > max_traffic and count:
            break
        count, traffic = count + 1, total
        if isinstance(launch, Launch):
            barrier = writes is not admitted and hazards.admit(touched, writes)
            dispatches.append((launch.algorithm, push, launch.grid, barrier))
            admitted = writes
        else:  # every list ends with a barrier, so nothing before a batch can meet what follows
            lists += [new_list(dispatches)] if dispatches else []
            lists.append(launch.dispatches)
            dispatches, hazards, admitted = [], Hazards(), None
    if dispatches:
        lists.append(new_list(dispatches))
    return count, lists, traffic
